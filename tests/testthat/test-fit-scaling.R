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
    sparse = c(rep(0, 450), qexp(stats::ppoints(50))), two = c(qnorm(quantiles), 1000 + 1:200)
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

test_that("one wild value costs no accuracy", {
  table <- withr::with_seed(1, data.frame(u = rnorm(1500), x = rnorm(1500), noise = rnorm(1500)))
  table$y <- 3 * table$u + table$x
  table$class <- factor(table$y + table$noise > 0)
  test <- table[1001:1500, ]
  train <- table[1:1000, ]
  # The first is a row that a fit holds out.
  for (row in c(seeded_fit(y ~ u + x, train, epochs = 1)$validation.rows[[1]], 7)) {
    wild <- train
    wild$u[[row]] <- 999999
    classes <- predict(seeded_fit(class ~ u + x, wild), test)
    expect_gt(mean(classes == test$class), mean((test$y > 0) == test$class) - 0.03)
    expect_gt(cor(predict(seeded_fit(y ~ u + x, wild), test), test$y), 0.99)
  }
})

test_that("a wild value in new data gives a prediction of the target's size", {
  model <- seeded_fit(mpg ~ wt + hp, mtcars)
  expect_lt(abs(predict(model, data.frame(wt = 3, hp = 999999))), 2 * max(mtcars$mpg))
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
