known_table <- function(rows = 300) {
  withr::local_seed(1)
  table <- data.frame(
    big = rnorm(rows), small = rnorm(rows), noise = rnorm(rows),
    group = factor(sample(c("a", "b"), rows, TRUE)), w = rep_len(c(0, 1, 3), rows)
  )
  table$y <- 3 * table$big + table$small + 4 * (table$group == "b")
  table
}

known <- known_table()
linear <- seeded_fit(y ~ big + small + noise + group, known, hidden = 0, members = 2)
released <- readRDS(test_path("released", "models.rds"))

test_that("importance recovers the size of known effects", {
  set.seed(1)
  result <- mx.importance(linear, known)
  expect_identical(result$variable, c("big", "group", "small", "noise"))
  # Shuffling a term gives an error of twice its variance.
  expected <- sqrt(2) * with(known, c(3 * sd(big), 4 * sd(group == "b"), sd(small), 0))
  expect_equal(result$importance, expected, tolerance = 0.1)
  set.seed(1)
  expect_identical(mx.importance(linear, known), result)
  both <- mx.importance(linear, known, variables = list(both = c("big", "group"), "noise"))
  expect_identical(both$variable, c("both", "noise"))
  expect_equal(both$importance[[1]], sqrt(sum(expected[1:2]^2)), tolerance = 0.1)
})

test_that("importance scores each loss as the fit does, with its weights and offset", {
  table <- transform(known[1:90, ], count = round(exp(small)), time = exp(y / 4), w = w + 1)
  table$big[c(2, 70)] <- NA
  cases <- list(
    list(y ~ big + offset(small)), list(y ~ big + offset(small), loss = "absolute"),
    list(y ~ big + offset(small), loss = "quantile"), list(cbind(y, time) ~ big),
    list(count ~ big + offset(small), loss = "poisson"), list(group ~ big + offset(small)),
    if (requireNamespace("survival", quietly = TRUE)) {
      list(survival::Surv(time, noise > 0) ~ big + offset(small))
    }
  )
  for (case in Filter(length, cases)) {
    fit <- do.call(mx.fit, c(case, list(
      data = table, weights = quote(w), validation.rows = 61:90, epochs = 2, hidden = 3, members = 2
    )))
    result <- mx.importance(fit, table[61:90, ], repeats = 1)
    expect_identical(result$variable, "big")
    expect_identical(attr(result, "metric"), fit$held.out$metric)
    expect_equal(attr(result, "baseline"), fit$held.out$value, tolerance = 1e-4)
  }
})

test_that("importance skips rows without a target, and warns once of new levels", {
  table <- transform(known[1:30, ], group = replace(as.character(group), 1, "c"))
  table$y[2:3] <- NA
  warnings <- capture_warnings(result <- mx.importance(linear, table, weights = w, repeats = 2))
  expect_length(warnings, 1)
  squares <- (table$y - suppressWarnings(predict(linear, table)))^2
  expect_equal(attr(result, "baseline"), sqrt(weighted.mean(squares, table$w, na.rm = TRUE)))
  expect_error(mx.importance(linear, known[-6]), "`data` lacks the target, `y`")
  expect_error(mx.importance(linear, known, known$group), "must be 1 column of numbers")
  expect_error(mx.importance(linear, known, variables = "w"), "has no predictor \"w\"")
  expect_error(mx.importance(linear), "does not keep its predictors")
})

test_that("importance matches several targets by name", {
  fit <- tiny_fit(mtcars["wt"], mtcars[c("mpg", "hp")])
  baseline <- function(y) attr(mx.importance(fit, mtcars, y, repeats = 1), "baseline")
  expect_identical(baseline(mtcars[c("hp", "mpg")]), baseline(cbind(mtcars$mpg, mtcars$hp)))
})

test_that("importance takes a score, and columns by position", {
  x <- unname(as.matrix(known[1:3]))
  net <- mx.symbol.FullyConnected(mx.symbol.Variable("data"), num.hidden = 1)
  loss <- mx.symbol.MakeLoss(abs(mx.symbol.Reshape(net, shape = -1) - mx.symbol.Variable("label")))
  symbol <- mx.symbol.Group(mx.symbol.BlockGrad(net), loss)
  fit <- seeded_fit(x, known$y, symbol = symbol, epochs = 9)
  expect_error(mx.importance(fit, x), "Give the target as `y`")
  expect_error(mx.importance(fit, x, known$y), "give `score`")
  score <- function(y, prediction) mean(abs(y - prediction))
  result <- mx.importance(fit, x, known$y, score = score)
  expect_identical(result$variable, c("V1", "V2", "V3"))
  expect_equal(attr(result, "baseline"), score(known$y, predict(fit, x)))
  expect_error(mx.importance(fit, x, known$y, weights = known$w, score = score), "have weights")
})

test_that("partial dependence is the weighted mean prediction, by column and not by term", {
  table <- transform(mtcars, hp = replace(hp, 2, NA))
  fit <- mx.fit(
    carb ~ poly(wt, 2) + factor(cyl) + hp + offset(log(wt)), table,
    loss = "poisson", weights = gear, epochs = 3, hidden = 4
  )
  result <- mx.partial.dependence(fit, table, c("wt", "cyl"), size = 4)
  expect_identical(result$wt, rep(quantile(table$wt, (1:4 - 0.5) / 4, type = 1, names = FALSE), 3))
  expect_identical(result$cyl, rep(c(4, 6, 8), each = 4))
  expect_equal(result$.fitted, mapply(result$wt, result$cyl, FUN = function(weight, cylinders) {
    weighted.mean(predict(fit, transform(table, wt = weight, cyl = cylinders)), table$gear)
  }))
  expect_warning(mx.partial.dependence(fit, table, list(cyl = 5)), "new level \"5\"")
  expect_error(mx.partial.dependence(fit, table, list(hp = "a")), "must be numeric")
})

test_that("partial dependence recovers known effects, and refuses what it cannot compute", {
  slope <- diff(mx.partial.dependence(linear, known, list(big = 0:1))$.fitted)
  step <- diff(mx.partial.dependence(linear, known, "group", max.rows = 20)$.fitted)
  expect_equal(c(slope, step), c(3, 4), tolerance = 0.05)
  centred <- tiny_fit(y ~ I(big - mean(big)), known[1:30, ])
  expect_error(mx.partial.dependence(centred, known, "big"), "depends on other rows")
  expect_error(mx.partial.dependence(linear, known, names(known)[1:3]), "one or two")
})

test_that("hidden values give the prediction through the output layer", {
  fit <- seeded_fit(Ozone ~ ., airquality, hidden = c(5, 3), members = 2, epochs = 3)
  values <- mx.hidden.values(fit, airquality)
  expect_identical(colnames(values)[3:4], c("member1.unit3", "member2.unit1"))
  outputs <- values %*% c(as.array(fit$arg.params$output_weight)) / 2
  expect_equal(cor(c(outputs), predict(fit, airquality)), 1, tolerance = 1e-6)
  expect_equal(mx.hidden.values(fit, airquality[6, ]), values[6, , drop = FALSE], tolerance = 1e-5)
  expect_identical(dim(mx.hidden.values(fit, airquality[0, ], 1)), c(0L, 10L))
  expect_error(mx.hidden.values(fit, airquality, 3), "from 1 to 2")
  expect_error(mx.hidden.values(linear, known), "no hidden layer")
})

test_that("a symbol's layers are found by name, and must have samples last", {
  body <- mx.symbol.Variable("data") |>
    mx.symbol.FullyConnected(num.hidden = 4, name = "wide") |>
    mx.symbol.transpose(name = "turned") |>
    tanh() |>
    mx.symbol.transpose()
  fit <- mx.fit(mpg ~ ., mtcars, symbol = body, epochs = 1, batch.size = 4)
  cars <- mtcars[1:4, ]
  wide <- mx.hidden.values(fit, cars, "wide")
  expect_equal(mx.hidden.values(fit, cars), tanh(wide), tolerance = 1e-5)
  expect_error(mx.hidden.values(fit, cars, "turned"), "do not have the samples last")
  expect_error(mx.hidden.values(fit, cars, 1), "must be one of \"wide\"")
})

test_that("released fits are explained", {
  fit <- released$numbers$model
  cars <- released$numbers$input
  result <- mx.importance(fit, cars, cars$mpg, repeats = 1)
  expect_setequal(result$variable, c("wt", "hp", "cyl", "day", "name"))
  expect_equal(attr(result, "baseline"), sqrt(mean((cars$mpg - predict(fit, cars))^2)))
  expect_s3_class(mx.partial.dependence(fit, cars, "day")$day, "Date")
  flowers <- transform(iris, Sepal.Width = replace(Sepal.Width, 1, NA))
  chances <- mx.partial.dependence(released$classes$model, flowers, list(Petal.Width = 1))
  expected <- predict(released$classes$model, transform(flowers[-1, ], Petal.Width = 1), "prob")
  expect_equal(chances$.fitted, unname(colMeans(expected)))
  for (case in released[1:4]) {
    expect_equal(
      mx.hidden.values(case$model, case$input), mx.hidden.values(case$model, case$input, "gelu1")
    )
  }
  expect_error(mx.importance(released$array$model, released$array$input), "samples are arrays")
})

test_that("the plots cover their values, and leave the device's settings", {
  withr::local_pdf(NULL)
  before <- par("mai", "mfrow")
  importance <- mx.importance(linear, known, repeats = 1)
  plot(importance, main = "Title")
  expect_gte(par("usr")[[2]], max(importance$importance))
  for (variables in list("big", "group", c("group", "big"))) {
    result <- mx.partial.dependence(linear, known, variables, size = 3)
    plot(result)
    expect_equal(par("usr")[3:4], grDevices::extendrange(result$.fitted, f = 0.04))
  }
  plot(mx.partial.dependence(released$classes$model, iris, names(iris)[3:4], size = 2))
  expect_identical(par("mai", "mfrow"), before)
})
