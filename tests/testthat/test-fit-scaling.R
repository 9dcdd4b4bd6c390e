scaled <- function(values) {
  c(standardise(values, learn_scaling(values, 1)))
}

plainly_scaled <- function(values) {
  (values - mean(values)) / sqrt(mean((values - mean(values))^2))
}

test_that("values without outliers get a mean of 0 and a deviation of 1, whatever their shape", {
  quantiles <- stats::ppoints(500)
  shapes <- list(
    normal = qnorm(quantiles), skewed = qlnorm(quantiles), rare = rep(0:1, c(499, 1)),
    sparse = c(rep(0, 450), qexp(stats::ppoints(50))), two = c(qnorm(quantiles), 1000 + 1:200),
    rounded = rep(c(0.3, 0.1 + 0.2, 1), c(200, 200, 100))
  )
  for (name in names(shapes)) {
    expect_equal(scaled(shapes[[name]]), plainly_scaled(shapes[[name]]), label = name)
  }
})

test_that("outliers and codes leave the scale of the rest alone, and keep their order", {
  for (rest in list(qnorm(stats::ppoints(200)), rep(1:5, 40), rep(0:1, 100))) {
    for (wild in list(999999, rep(-999, 300), 1e30)) {
      values <- scaled(c(rest, wild))
      expect_equal(values[1:200], plainly_scaled(rest))
      expect_true(all(abs(values[-(1:200)]) > 4 & abs(values[-(1:200)]) < 40))
    }
  }
  ratings <- scaled(c(rep(1:5, 40), 97, 98, 99))
  expect_equal(ratings[1:200], plainly_scaled(rep(1:5, 40)))
  expect_true(all(diff(ratings[200:203]) > 0))
})

test_that("a spread-out cluster and a nearby common value are data, even beside an outlier", {
  clusters <- c(stats::ppoints(380), seq(50, 100, length.out = 20))
  highways <- rep(c(1:8, 24), c(20, 24, 38, 110, 115, 26, 17, 24, 132))
  for (values in list(clusters, highways, c(rep(0, 395), 3, 20, 100, 150, 250))) {
    expect_equal(scaled(values), plainly_scaled(values))
    expect_equal(utils::head(scaled(c(values, 999999)), -1), plainly_scaled(values))
  }
})

test_that("codes do not erase a column of two values", {
  for (codes in list(99, 97:99, 99998:99999)) {
    for (rest in list(rep(1:2, 200), rep(1:2, c(390, 10)))) {
      expect_equal(scaled(c(rest, codes))[1:400], plainly_scaled(rest))
    }
    table <- data.frame(b = replace(rep(1:2, 200), seq_along(codes), codes), y = rep(1:2, 200))
    mx.set.seed(1)
    model <- mx.fit(y ~ b, table, epochs = 40)
    expect_equal(predict(model, data.frame(b = 1:2)), 1:2, tolerance = 0.02)
  }
})

test_that("far values that the target follows are fitted, however few they are", {
  new <- c(50, 75, 100)
  for (hidden in c(0, 16)) {
    for (count in c(5, 20)) {
      x <- c(stats::ppoints(400 - count), seq(50, 100, length.out = count))
      # Five such targets are themselves outliers.
      expect_warning(
        model <- seeded_fit(x, 3 * x, hidden = hidden, dropout = 0, epochs = 100),
        if (count == 5) "far from the rest" else NA
      )
      expect_equal(predict(model, new), 3 * new, tolerance = 0.03)
    }
  }
})

test_that("a linear fit to a long tail is as good as least squares", {
  animals <- data.frame(body = c(qlnorm(stats::ppoints(60), 1, 2), 2500, 6700))
  animals$brain <- 10 * animals$body^0.75
  model <- seeded_fit(brain ~ body, animals, hidden = 0, validation = 0, epochs = 200)
  error <- sqrt(mean((predict(model, animals) - animals$brain)^2))
  expect_lt(error, 1.02 * sqrt(mean(resid(lm(brain ~ body, animals))^2)))
})

test_that("a column without outliers is extrapolated", {
  model <- seeded_fit(y ~ t, data.frame(t = 1:100, y = 2 * (1:100)), hidden = 0, epochs = 100)
  expect_equal(predict(model, data.frame(t = c(-500, 500))), c(-1000, 1000), tolerance = 0.01)
})

test_that("a network of the user's gets each column once, and an outlier may be missing", {
  table <- data.frame(u = replace(sin(1:100), 7, 999999), x = cos(1:100), y = sin(1:100))
  own <- seeded_fit(y ~ u + x, table, symbol = dense(3), epochs = 1)
  expect_equal(dim(own$arg.params[[1]]), c(2, 3))
  model <- seeded_fit(y ~ u + x, table, epochs = 1)
  expect_equal(is.na(predict(model, data.frame(u = c(NA, 1), x = 0))), c(FALSE, FALSE))
  expect_length(predict(model, table[0, ]), 0)
})

test_that("specks do not outweigh the strokes of a sparse image", {
  y <- factor(rep(1:3, 300))
  x <- array(0, c(12, 12, 900))
  withr::with_seed(1, for (i in 1:900) {
    at <- pmin(pmax(round(rnorm(2, 6, 1.2)), 3), 10)
    steps <- outer(-2:2, list(1:0, 0:1, c(1, 1))[[y[[i]]]])
    x[cbind(t(t(steps) + at), i)] <- runif(5, 100, 255)
    x[cbind(sample(12, 2), sample(12, 2), i)] <- 255 * runif(2)^2
  })
  mx.set.seed(1)
  model <- mx.fit(x[, , 1:300], y[1:300], epochs = 15)
  expect_gt(mean(predict(model, x[, , -(1:300)]) == y[-(1:300)]), 0.93)
})

test_that("a sparse flag still counts beside sparse amounts, and beside a wild value", {
  x <- withr::with_seed(1, array(rbinom(8000, 1, 0.2) * rbind(1, rexp(4000) * 1e4), c(2, 10, 400)))
  y <- factor(x[1, 1, ])
  x[1, 1, 7] <- 999999
  model <- seeded_fit(x[, , 1:200], y[1:200])
  expect_gt(mean(predict(model, x[, , 201:400]) == y[201:400]), 0.97)
})

test_that("one wild value costs no accuracy", {
  table <- withr::with_seed(1, data.frame(u = rnorm(1500), x = rnorm(1500), noise = rnorm(1500)))
  table$y <- 3 * table$u + table$x
  table$class <- factor(table$y + table$noise > 0)
  test <- table[1001:1500, ]
  train <- table[1:1000, ]
  # With a share, the row is one that the fit would otherwise hold out.
  for (share in list(0.1, NULL)) {
    row <- c(seeded_fit(y ~ u + x, train, epochs = 1, validation = share)$validation.rows, 7)[[1]]
    wild <- train
    wild$u[[row]] <- 999999
    classes <- predict(seeded_fit(class ~ u + x, wild, validation = share), test)
    expect_gt(mean(classes == test$class), mean((test$y > 0) == test$class) - 0.03)
    expect_gt(cor(predict(seeded_fit(y ~ u + x, wild, validation = share), test), test$y), 0.99)
  }
})

test_that("a wild value in new data gives a prediction of the target's size", {
  model <- seeded_fit(mpg ~ wt + hp, mtcars)
  expect_warning(guess <- predict(model, data.frame(wt = 3, hp = 999999)), "`hp` in row 1")
  expect_lt(abs(guess), 2 * max(mtcars$mpg))
})

test_that("the units of an array's channels do not matter", {
  expect_same_fit <- function(dim, axis, symbol) {
    x <- withr::with_seed(1, array(rnorm(prod(dim) * 60), c(dim, 60)))
    y <- matrix(x, ncol = 60)[1, ]
    other <- ifelse(slice.index(x, axis) == 2, x * 1e4 + 1e5, x)
    predictions <- lapply(list(x, other), function(x) {
      predict(seeded_fit(x, y, symbol = symbol, epochs = 2), x)
    })
    expect_equal(predictions[[2]], predictions[[1]], tolerance = 1e-3)
  }
  filters <- function(kernel) mx.symbol.Convolution(kernel = kernel, num.filter = 2)
  series <- rnn.graph(1, num_hidden = 4, num_decode = 1, config = "seq-to-one", cell_type = "gru")
  expect_same_fit(c(3, 3), 1, series)
  expect_same_fit(c(3, 3), 2, filters(2))
  expect_same_fit(c(3, 3, 3), 3, filters(c(2, 2)))
  expect_same_fit(c(2, 5), 1, NULL)
  expect_same_fit(c(2, 5), 2, NULL)
})

test_that("values that meet the same weights are scaled together", {
  data <- mx.symbol.Variable("data")
  filters <- function(x, kernel) mx.symbol.Convolution(x, kernel = kernel, num.filter = 2)
  expect_equal(array_groups(c(2, 2, 2), filters(data, c(2, 2))), rep(1:2, each = 4))
  swapped <- mx.symbol.SwapAxis(data, dim1 = 1, dim2 = 2)
  expect_equal(array_groups(c(2, 3), filters(swapped, 2)), rep(1:2, 3))
  grey <- mx.symbol.Reshape(data, shape = c(3, 3, 1, 0))
  expect_equal(array_groups(c(3, 3), filters(grey, c(2, 2))), rep(1, 9))
  unrolled <- rnn.graph.unroll(1, 3, num_hidden = 2, num_decode = 1, config = "seq-to-one")
  expect_equal(array_groups(c(2, 3), unrolled), rep(1:2, 3))
})
