shops <- data.frame(
  area = seq(1e6, 2e6, length.out = 90), town = c("Évry", "Oslo", "Pune"),
  is_new = c(TRUE, FALSE), opened = as.Date("2020-01-01") + (1:90 * 37) %% 90, floor = 7
)
shops$sales <- shops$area / 10 + 5e4 * (shops$town == "Oslo") + 2e4 * shops$is_new

test_that("a classifier gives classes and probabilities, a row each", {
  model <- seeded_fit(Species ~ ., data = iris)
  classes <- predict(model, iris)
  expect_identical(levels(classes), levels(iris$Species))
  expect_gt(mean(classes == iris$Species), 0.94)
  chances <- predict(model, iris, type = "prob")
  expect_identical(colnames(chances), levels(iris$Species))
  expect_equal(rowSums(chances), rep(1, 150), tolerance = 1e-6)
  expect_identical(max.col(chances), as.integer(classes))
  expect_equal(predict(model, iris[7, 4:1], "prob"), chances[7, , drop = FALSE], tolerance = 1e-5)
  expect_identical(predict(model, iris[0, ]), classes[0])
  expect_identical(dim(predict(model, iris[0, ], "prob")), c(0L, 3L))
  expect_error(predict(model, iris, "numeric"), "\"class\", \"prob\"")
  expect_output(print(model), "Target: Species\nPredictors: Sepal.Length")
})

test_that("a regression copes with factors, dates, constants and large units", {
  model <- seeded_fit(sales ~ ., shops)
  expect_lt(sqrt(mean((predict(model, shops) - shops$sales)^2)), 0.15 * sd(shops$sales))
  as_factor <- transform(shops[2:3, ], town = factor(town, c("Pune", "Rome", "Oslo")))
  expect_equal(predict(model, as_factor), predict(model, shops)[2:3], tolerance = 1e-6)
  expect_error(predict(model, shops, "prob"), "\"numeric\"")
})

test_that("a formula, a data frame and a matrix give the same fit", {
  expected <- predict(seeded_fit(mpg ~ ., mtcars), mtcars)
  expect_identical(predict(seeded_fit(mtcars[-1], mtcars$mpg), mtcars), expected)
  expect_identical(predict(seeded_fit(x = mtcars[-1], y = mtcars[1]), mtcars), expected)
  bare <- unname(as.matrix(mtcars[-1]))
  model <- seeded_fit(bare, mtcars$mpg)
  expect_identical(predict(model, bare), expected)
  expect_error(predict(model, bare[, -1]), "9 columns, but the training data had 10")
})

test_that("a formula's terms are computed for new rows as they were in training", {
  power <- 2
  model <- seeded_fit(cbind(mpg, qsec) ~ poly(wt, power) + log(hp) * factor(cyl), mtcars)
  all <- predict(model, mtcars)
  expect_identical(colnames(all), c("mpg", "qsec"))
  expect_gt(min(diag(cor(all, mtcars[c("mpg", "qsec")]))), 0.7)
  fifth <- mtcars[5, c("wt", "hp", "cyl")]
  expect_equal(predict(model, fifth), all[5, , drop = FALSE], tolerance = 1e-6)
  expect_length(predict(seeded_fit(mpg ~ . - wt, mtcars), mtcars[-6]), 32)
})

test_that("text, logical and ordered targets keep their kind", {
  classes_for <- function(y) predict(seeded_fit(iris[1:4], y), iris[c(1, 150), ])
  is_first <- iris$Species == "setosa"
  expect_identical(classes_for(is_first), factor(c(TRUE, FALSE)))
  expect_identical(classes_for(ifelse(is_first, "a", "b")), factor(c("a", "b")))
  grades <- ordered(ifelse(is_first, "low", "high"), c("low", "unused", "high"))
  expect_identical(classes_for(grades), grades[c(1, 150)])
})

test_that("what is wrong with new data is named", {
  model <- seeded_fit(sales ~ ., shops, epochs = 1)
  area <- shops$area
  expect_error(predict(model, shops[-(1:2)]), "no column \"area\", \"town\"", class = "mxnet_error")
  expect_error(predict(model, transform(shops, area = "big")), "`area` must be numeric")
  expect_error(predict(model, transform(shops, area = factor(area))), "`area` must be numeric")
  expect_error(predict(model, transform(shops, opened = 1)), "`opened` must be Date")
  expect_error(predict(model, transform(shops[3, ], area = Inf)), "`area` is Inf in row 3")
})

test_that("what is wrong with training data is named", {
  expect_length(predict(seeded_fit(Ozone ~ ., airquality, na.action = na.omit), airquality), 153)
  expect_error(mx.fit(mpg ~ log(am), mtcars), "`log\\(am\\)` is -Inf in row Hornet 4 Drive")
  expect_error(mx.fit(mpg ~ weight, mtcars), "weight", class = "mxnet_error")
  expect_error(mx.fit(~., mtcars), "needs a target")
  expect_error(mx.fit(mpg ~ 1, mtcars), "no predictors")
  expect_error(mx.fit(Species ~ ., iris[1:50, ]), "only one class")
  expect_error(mx.fit(iris[1:4], 1:3), "150 samples, but `y` has 3")
  expect_error(mx.fit(mpg ~ ., mtcars, num.round = 3), "Unused arguments: \"num.round\"")
  expect_error(mx.fit(mtcars, mpg ~ .), "a formula and then `data`")
})

test_that("a named formula may come after the data", {
  usual <- predict(seeded_fit(mpg ~ wt, mtcars), mtcars)
  expect_identical(predict(seeded_fit(data = mtcars, formula = mpg ~ wt), mtcars), usual)
  model <- mtcars |> seeded_fit(formula = mpg ~ wt)
  expect_identical(predict(model, mtcars), usual)
  expect_error(predict(model, mtcars, "numeric", NULL, 1 + 2), "Unused arguments: \"1 \\+ 2\"")
})

test_that("a predictor that was constant has no effect", {
  model <- seeded_fit(sales ~ ., shops)
  expect_identical(predict(model, transform(shops, floor = 1000)), predict(model, shops))
  expect_identical(predict(model, transform(shops, floor = NA)), predict(model, shops))
})

test_that("NA can be a level, and a table is a matrix", {
  x <- data.frame(kind = addNA(factor(rep(c("a", NA), 20))))
  y <- factor(is.na(as.character(x$kind)))
  expect_identical(predict(seeded_fit(x, y), x), y)
  counts <- table(rep(1:20, 3), seq_len(60) %% 7)
  expect_identical(
    predict(seeded_fit(counts, 1:20), counts), predict(seeded_fit(unclass(counts), 1:20), counts)
  )
})

test_that("the history of one target is in its units", {
  model <- seeded_fit(sales ~ ., shops, validation = 0.1)
  held_out <- shops[model$validation.rows, ]
  error <- sqrt(mean((predict(model, held_out) - held_out$sales)^2))
  expect_equal(min(mx.model.history(model)$validation), error, tolerance = 1e-3)
  both <- seeded_fit(cbind(mpg, hp) ~ wt, mtcars, epochs = 1)
  expect_identical(mx.model.history(both)$metric, "scaled rmse")
})

test_that("it stops when patience runs out, and keeps the best epoch's weights", {
  x <- matrix(sin(1:400 * 1e3), 100)
  y <- factor(cos(1:100 * 77) > 0)
  model <- seeded_fit(x, y, epochs = 500, patience = 7, validation = 0.3)
  history <- mx.model.history(model)
  expect_identical(model$best.epoch, which.min(history$validation))
  expect_identical(nrow(history), model$best.epoch + 7L)
  rows <- model$validation.rows
  chances <- predict(model, x[rows, ], "prob")[cbind(seq_along(rows), y[rows])]
  expect_equal(-mean(log(chances)), min(history$validation), tolerance = 1e-5)
})

test_that("the split is even over classes, and leaves each a row to train on", {
  model <- seeded_fit(Species ~ ., iris, validation = 0.2, epochs = 1)
  expect_identical(as.vector(table(iris$Species[model$validation.rows])), rep(10L, 3))
  expect_length(seeded_fit(1:4, letters[1:4], validation = 0.9, epochs = 1)$validation.rows, 0)
  whole <- seeded_fit(mpg ~ ., mtcars, validation = 0, epochs = 9, patience = 1)
  expect_identical(mx.model.history(whole)$validation, rep(NA_real_, 9))
})

test_that("a symbol is completed if it has no loss, and checked if it has", {
  accuracy <- function(symbol, y = iris$Species) {
    mean(predict(seeded_fit(iris[1:4], y, symbol = symbol), iris) == y)
  }
  expect_gt(accuracy(tanh(dense(8, "output"))), 0.9)
  expect_gt(accuracy(classifier()), 0.85)
  expect_gt(accuracy(mx.symbol.LogisticRegressionOutput(dense(1)), iris$Species == "setosa"), 0.95)
  expect_error(accuracy(classifier(5)), "5 outputs for each sample, but there are 3 classes")
  expect_error(accuracy(regressor()), "a factor needs a SoftmaxOutput")

  guess <- mx.symbol.Reshape(dense(1), shape = -1)
  own <- mx.symbol.MakeLoss(abs(guess - mx.symbol.Variable("label")))
  model <- seeded_fit(mpg ~ ., mtcars, symbol = mx.symbol.Group(mx.symbol.BlockGrad(guess), own))
  expect_gt(cor(predict(model, mtcars), mtcars$mpg), 0.8)
  expect_error(mx.fit(mpg ~ ., mtcars, symbol = own), "BlockGrad of the prediction")
})

test_that("a symbol may have the batch size built in", {
  body <- mx.symbol.Reshape(dense(3), shape = c(3, 32))
  for (symbol in list(body, mx.symbol.SoftmaxOutput(body))) {
    model <- seeded_fit(Species ~ ., iris, symbol = symbol, epochs = 3)
    rows <- model$validation.rows
    chances <- predict(model, type = "prob")[cbind(rows, iris$Species[rows])]
    expect_equal(model$held.out$value, -mean(log(chances)), tolerance = 1e-5)
  }
})

test_that("images have their samples last, and words are not scaled", {
  y <- factor(rep(c("dark", "light"), 20))
  images <- array(100 + 20 * sin(1:1440) + 50 * rep(y == "light", each = 36), c(6, 6, 1, 40))
  body <- mx.symbol.Convolution(mx.symbol.Variable("data"), kernel = c(3, 3), num.filter = 2)
  model <- seeded_fit(images, y, symbol = body)
  expect_identical(predict(model, images), y)
  expect_error(predict(model, images[, , 1, ]), "takes 6 x 6 x 1 x n")
  expect_error(mx.fit(replace(images, 8, NA), y), "`x[2, 2, 1, 1]` is NA", fixed = TRUE)

  words <- matrix(c(7, 8), 40)
  body <- mx.symbol.Embedding(mx.symbol.Variable("data"), input_dim = 9, output_dim = 2)
  expect_identical(predict(seeded_fit(words, y, symbol = body), words), y)
})

test_that("every activation trains, with dropout too", {
  for (activation in names(activations)) {
    model <- seeded_fit(Species ~ ., iris, activation = activation, members = 2, epochs = 20)
    expect_gt(mean(predict(model, iris) == iris$Species), 0.85, label = activation)
  }
})

test_that("each member is scored on rows that it has not trained on", {
  noise <- withr::with_seed(1, data.frame(matrix(rnorm(3000), 100), y = rnorm(100)))
  model <- seeded_fit(y ~ ., noise, hidden = 64, dropout = 0, members = 4)
  history <- mx.model.history(model)
  expect_lt(history$train[[40]], 0.2)
  expect_gt(min(history$validation), 0.9 * sd(noise$y))
  expect_identical(as.vector(table(model$split$fold)), rep(25L, 4))
  expect_identical(model$validation.rows, integer())
  expect_identical(model$held.out, list(
    metric = "rmse", value = min(history$validation), count = 100L, is_cross_validated = TRUE
  ))
})

test_that("copies of a row do not vouch for each other", {
  noise <- withr::with_seed(1, data.frame(matrix(rnorm(3000), 100), y = rnorm(100)))
  model <- seeded_fit(y ~ ., noise, hidden = 64, epochs = 15, subset = rep(1:100, 2))
  expect_gt(model$held.out$value, 0.9 * sd(noise$y))
})

test_that("the held-out score is that of the calibrated network, with or without hidden layers", {
  table <- data.frame(shop = factor(rep(1:100, 8)), x = sin(1:800))
  table$y <- table$x + cos(as.integer(table$shop)) + sin(1:800 * 77) > 0
  for (hidden in c(0, 8)) {
    model <- seeded_fit(y ~ ., table, hidden = hidden, epochs = 5, validation = 0.4)
    rows <- model$validation.rows
    chances <- predict(model, type = "prob")[cbind(rows, table$y[rows] + 1)]
    expect_equal(model$held.out$value, -mean(log(chances)), tolerance = 1e-5)
  }
})

test_that("several devices train the ensemble as one does", {
  on <- function(ctx) predict(seeded_fit(sales ~ ., shops, epochs = 2, dropout = 0, ctx = ctx))
  expect_equal(on(list(mx.cpu(0), mx.cpu(1))), on(mx.cpu()), tolerance = 1e-3)
})

test_that("probabilities are calibrated", {
  table <- withr::with_seed(1, data.frame(matrix(rnorm(8 * 6000), 6000), u = runif(6000)))
  table$y <- table$u < plogis(2 * table$X1)
  mx.set.seed(1)
  model <- mx.fit(y ~ . - u, table[1:1000, ], epochs = 20)
  new <- table[-(1:1000), ]
  logits <- qlogis(predict(model, new, "prob")[, "TRUE"])
  expect_lt(max(abs(coef(glm(new$y ~ logits, binomial)) - 0:1)), 0.2)
})

test_that("the fewest rows, and fewer rows than members, give a fit", {
  expect_length(predict(mx.fit(1:2, c(3, 5), epochs = 2)), 2)
  expect_length(predict(mx.fit(1:5, c("a", "b", "a", "a", "c"), epochs = 2)), 5)
})

test_that("a fit that diverges stops at once, with advice that applies", {
  endless <- function(...) mx.fit(mpg ~ ., mtcars, epochs = 1e6, patience = Inf, ...)
  expect_error(
    endless(learning.rate = 1e30), "epoch 1: .*`learning.rate` below 1e\\+30",
    class = "mxnet_error_diverged"
  )
  expect_warning(
    model <- endless(learning.rate = 1, weight.decay = 5, symbol = dense(2)),
    "smaller `weight.decay`.*weights of epoch",
    class = "mxnet_warning_diverged"
  )
  expect_true(all(is.finite(predict(model))))
  expect_error(endless(learning.rate = 300, weight.decay = 0), class = "mxnet_error_diverged")
  expect_error(endless(learning.rate = 1e30, validation = 0), class = "mxnet_error_diverged")
})

test_that("a small table with little noise is trained for longer, unless `epochs` says not", {
  table <- data.frame(x = seq(0, 1, length.out = 300))
  table$y <- sin(40 * table$x)
  mx.set.seed(1)
  model <- mx.fit(y ~ x, table, members = 4)
  expect_gt(model$best.epoch, model$settings$epochs)
  once <- mx.fit(y ~ x, table, members = 4, epochs = model$settings$epochs)
  expect_lte(nrow(mx.model.history(once)), model$settings$epochs)
  expect_lt(model$held.out$value, 0.7 * once$held.out$value)
})

test_that("set.seed() repeats a fit, and saveRDS() keeps it whole", {
  model <- seeded_fit(sales ~ ., shops, epochs = 2)
  results <- in_new_process(function(model, shops) {
    library(mxnet)
    fit_with <- function(seed) {
      set.seed(seed)
      predict(mx.fit(mpg ~ ., mtcars, epochs = 2), mtcars)
    }
    list(predict(model, shops), fit_with(1), fit_with(1), fit_with(2))
  }, model, shops)
  expect_identical(results[[1]], predict(model, shops))
  expect_identical(results[[2]], results[[3]])
  expect_false(identical(results[[2]], results[[4]]))
  expect_identical(predict(mx.serialize(model), shops), results[[1]])
  expect_warning(mx.model.save(model, withr::local_tempfile(), 1), "saveRDS")
})

test_that("the held-out rows are those of the user's data, whatever drops incomplete ones", {
  by_hand <- function(frame) `row.names<-`(frame[stats::complete.cases(frame), ], NULL)
  shuffled <- airquality[153:1, ]
  for (action in list(na.omit, "na.exclude", by_hand)) {
    model <- seeded_fit(Ozone ~ ., shuffled, na.action = action, epochs = 3, validation = 0.1)
    held_out <- shuffled[model$validation.rows, ]
    error <- sqrt(mean((predict(model, held_out) - held_out$Ozone)^2))
    expect_equal(min(mx.model.history(model)$validation), error, tolerance = 1e-4)
  }
})

test_that("an integer64 gives its values, wherever it enters", {
  skip_if_not_installed("bit64")
  plain <- data.frame(revenue = 3e9 + 1:40 * 1e8, cost = (1:40 * 7) %% 11 - 5, profit = 1:40 * 1e9)
  plain$cost[[3]] <- NA
  long <- list2DF(lapply(plain, bit64::as.integer64))
  long_matrix <- function(x) structure(bit64::as.integer64(c(x)), dim = dim(x))
  fitted <- function(..., new) predict(seeded_fit(..., epochs = 2), new)
  for (formula in c(profit ~ ., cbind(profit, cost) ~ poly(revenue, 2) + pmax(0.5, cost))) {
    expect_identical(
      fitted(formula, long, na.action = na.omit, new = long),
      fitted(formula, plain, na.action = na.omit, new = plain)
    )
  }
  x <- unname(as.matrix(plain[-3, ]))
  expect_identical(
    fitted(long_matrix(x), long[-3, 2:3], new = long_matrix(x)), fitted(x, plain[-3, 2:3], new = x)
  )
  x <- array(1:160, c(2, 2, 40))
  expect_identical(
    fitted(long_matrix(x), long$profit, new = long_matrix(x)), fitted(x, plain$profit, new = x)
  )
})

test_that("the named channels of an array are found in any order", {
  x <- array(sin(1:240) * c(1, 100), c(2, 3, 40), list(c("rain", "heat"), NULL, NULL))
  model <- seeded_fit(x, x[1, 3, ], epochs = 2)
  expected <- predict(model, x)
  expect_identical(predict(model, x[2:1, , ]), expected)
  expect_identical(predict(model, unname(x)), expected)
})
