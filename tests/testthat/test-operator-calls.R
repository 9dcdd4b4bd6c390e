test_that("parameters take dots, underscores or positions", {
  x <- mx.nd.array(c(-5, 0, 5))
  expect_identical(as.array(mx.nd.clip(x, -2, 3)), c(-2, 0, 3))
  expect_identical(as.array(mx.nd.clip(a.max = 3, a_min = -2, data = x)), c(-2, 0, 3))
  expect_error(mx.nd.clip(x, -2, 3, a.min = 0), "given twice", class = "mxnet_error_argument")
})

test_that("integer vectors are in R's order, and a single axis is not", {
  values <- matrix(1:6, 2)
  expect_identical(dim(mx.nd.reshape(values, shape = c(6, 1))), c(6L, 1L))
  expect_equal(as.array(mx.nd.sum(values, axis = 0)), rowSums(values))
  expect_equal(as.array(mx.nd.crop(values, begin = c(NA, 1), end = c(NA, 3))), values[, 2:3])
  layer <- mx.symbol.Pooling(mx.symbol.Variable("x"), kernel = c(2, 3))
  expect_identical(layer$attributes$kernel, "(3, 2)")
})

test_that("variadic operators take a list, or inputs by position", {
  a <- mx.nd.ones(2)
  b <- mx.nd.zeros(2)
  expect_identical(as.array(mx.nd.concat(data = c(a, b), num_args = 2, dim = 0)), c(1, 1, 0, 0))
  expect_identical(as.array(mx.nd.add.n(a, a, a, b)), c(3, 3))
  expect_identical(as.array(b), c(0, 0))

  u <- mx.symbol.Variable("u")
  v <- mx.symbol.Variable("v")
  joined <- list(
    mx.symbol.concat(list(u, v), 2), mx.symbol.Concat(u, v, num_args = 2),
    mx.symbol.concat(data = c(u, v), num.args = 2, dim = 0), mx.symbol.add_n(u, v),
    mx.varg.symbol.Concat(list(u, v, num.args = 2))
  )
  for (symbol in joined) expect_identical(arguments(symbol), c("u", "v"))
})

test_that("several outputs come as a list, and `out` receives them", {
  parts <- mx.nd.split(1:4, num_outputs = 2, axis = 0)
  expect_identical(lapply(parts, as.array), list(c(1, 2), c(3, 4)))
  mx.nd.split(5:8, num_outputs = 2, axis = 0, out = parts)
  expect_identical(as.array(parts[[2]]), c(7, 8))
  expect_error(mx.nd.relu(1:3, out = parts[[1]]), class = "mxnet_error_shape")
})

test_that("mistakes are named", {
  x <- mx.symbol.Variable("x")
  expect_error(
    mx.symbol.FullyConnected(x, num.hiden = 2), "Did you mean \"num_hidden\"",
    class = "mxnet_error_argument"
  )
  expect_error(mx.symbol.Activation(x, act.type = "rleu"), "relu", class = "mxnet_error_argument")
  expect_error(mx.nd.dot(rhs = 1), "`lhs`", class = "mxnet_error_argument")
  expect_error(mx.nd.relu(x), "MXNDArray", class = "mxnet_error_argument")
  expect_error(mx.symbol.relu(mx.nd.ones(1)), "symbol", class = "mxnet_error_argument")
  expect_true(is.mx.symbol(mx.symbol.relu(x, workspace = 512, cudnn.off = TRUE)))
})

test_that("every operator has its wrappers", {
  for (op in operator_table()) {
    names <- sub("^_", "internal.", c(op$name, op$aliases))
    wrappers <- c(paste0("mx.nd.", chartr("_", ".", names)), paste0("mx.varg.symbol.", names))
    expect_identical(setdiff(wrappers, ls(asNamespace("mxnet"))), character())
  }
})
