regression <- function() {
  net <- mx.symbol.FullyConnected(mx.symbol.Variable("data"), num_hidden = 1, name = "fc")
  mx.symbol.LinearRegressionOutput(net, name = "out")
}

test_that("data, labels and fixed arguments get no gradient", {
  exec <- mx.simple.bind(regression(), mx.cpu(), "write", "fc_bias", data = c(2, 4))
  expect_named(exec$ref.grad.arrays, c("data", "fc_weight", "fc_bias", "out_label"))
  expect_named(mx.util.filter.null(exec$grad.arrays), "fc_weight")
  expect_identical(as.array(exec$arg.arrays$fc_weight), matrix(0, 2, 1))
  expect_length(exec$aux.arrays, 0)
  expect_output(print(exec), "out_output")
  expect_error(mx.simple.bind(regression(), mx.cpu()), "data", class = "mxnet_error")
})

test_that("a hand-written loop learns", {
  x <- matrix(c(1, 0, 0, 1, 1, 1, -1, 2), 2)
  exec <- mx.simple.bind(regression(), mx.cpu(), grad.req = "write", data = dim(x))
  batch <- list(data = x, out_label = mx.nd.array(colSums(x * c(2, -3)) + 1))
  batch$out_label <- mx.nd.reshape(batch$out_label, shape = dim(exec$ref.arg.arrays$out_label))
  mx.exec.update.arg.arrays(exec, batch, match.name = TRUE)
  for (step in 1:1000) {
    mx.exec.forward(exec)
    mx.exec.backward(exec)
    weights <- Map(
      function(weight, gradient) if (!is.null(gradient)) weight - 0.1 * gradient,
      exec$ref.arg.arrays, exec$ref.grad.arrays
    )
    mx.exec.update.arg.arrays(exec, weights, skip.null = TRUE)
  }
  expect_equal(as.numeric(exec$arg.arrays$fc_weight), c(2, -3), tolerance = 1e-3)
})

test_that("bind copies by position, and only `ref` fields are live", {
  a <- mx.nd.array(c(1, 2))
  net <- mx.symbol.Variable("a") * mx.symbol.Variable("b")
  exec <- mx.symbol.bind(net, mx.cpu(), list(p = a, q = 3:4), NULL, grad.req = list("add", "null"))
  mx.nd.negative(a, out = a)
  live <- exec$ref.outputs[[1]]
  copy <- exec$outputs[[1]]
  for (i in 1:2) {
    mx.exec.forward(exec)
    mx.exec.backward(exec, anything = mx.nd.ones(2))
  }
  expect_identical(as.array(live), c(3, 8))
  expect_identical(as.array(copy), c(0, 0))
  expect_identical(as.array(exec$grad.arrays$a), c(6, 8))
  mx.exec.update.grad.arrays(exec, list(mx.nd.zeros(2), NULL))
  expect_identical(as.array(exec$grad.arrays$a), c(0, 0))
  rm(exec)
  gc()
  expect_identical(as.array(live), c(3, 8))
})

test_that("auxiliary states can be updated", {
  net <- mx.symbol.BatchNorm(mx.symbol.Variable("data"), name = "bn")
  exec <- mx.simple.bind(net, mx.cpu(), data = c(2, 3))
  mx.exec.update.aux.arrays(exec, list(bn_moving_var = c(4, 9)), match.name = TRUE)
  expect_identical(as.array(exec$ref.aux.arrays$bn_moving_var), c(4, 9))
})

test_that("an update that does not fit writes nothing", {
  exec <- mx.simple.bind(regression(), mx.cpu(), data = c(2, 4))
  update <- function(...) mx.exec.update.arg.arrays(exec, list(fc_bias = 1, ...), match.name = TRUE)
  expect_error(update(data = mx.nd.ones(c(4, 2))), "4 x 2.*2 x 4", class = "mxnet_error_shape")
  expect_error(update(fc_wieght = 1), "fc_weight", class = "mxnet_error_argument")
  expect_error(update(data = NULL), "skip.null", class = "mxnet_error_argument")
  expect_error(mx.exec.update.arg.arrays(exec, list(1)), class = "mxnet_error_argument")
  expect_identical(as.array(exec$arg.arrays$fc_bias), 0)
})

difference <- function() mx.symbol.Variable("a") - mx.symbol.Variable("b")

values_of <- function(arrays) lapply(mx.util.filter.null(arrays), as.array)

test_that("the arguments' names decide, in whatever order they come", {
  bound <- function(...) values_of(mx.symbol.bind(difference(), mx.cpu(), list(...))$arg.arrays)
  expect_identical(bound(b = 1, a = 10), list(a = 10, b = 1))
  expect_identical(bound(b = 1, 10), list(a = 10, b = 1))
  expect_identical(bound(a = 10, other = 1), list(a = 10, b = 1))
  expect_error(bound(b = 1, other = 10), "\"b\" is out of place", class = "mxnet_error_argument")
  expect_error(bound(a = 1, a = 10), "\"a\" is given twice", class = "mxnet_error_argument")

  exec <- mx.simple.bind(difference(), mx.cpu(), a = 1)
  mx.exec.update.arg.arrays(exec, list(b = 2, a = 20))
  expect_identical(values_of(exec$arg.arrays), list(a = 20, b = 2))
  expect_error(mx.exec.update.arg.arrays(exec, list(a = 1, a = 2), TRUE), "\"a\" is given twice")
  expect_identical(values_of(exec$arg.arrays), list(a = 20, b = 2))
})

test_that("requests and the outputs' gradients are matched by name", {
  wanted <- function(...) {
    exec <- mx.symbol.bind(difference(), mx.cpu(), list(b = 1, a = 10), NULL, ...)
    names(values_of(exec$grad.arrays))
  }
  expect_identical(wanted(c(b = "write", a = "null")), "b")
  expect_identical(wanted(list(b = "write")), "b")
  expect_identical(wanted(c("write", "write")), c("a", "b"))
  expect_error(wanted(c("write", "null")), "could follow either", class = "mxnet_error_argument")

  copy <- function(name) mx.symbol.identity(mx.symbol.Variable(name), name = toupper(name))
  exec <- mx.simple.bind(mx.symbol.Group(copy("a"), copy("b")), mx.cpu(), "write", a = 1, b = 1)
  mx.exec.forward(exec)
  mx.exec.backward(exec, B_output = 2, A_output = 1)
  expect_identical(values_of(exec$grad.arrays), list(a = 1, b = 2))
})

test_that("an executor's own arrays can be swapped", {
  exec <- mx.symbol.bind(difference(), mx.cpu(), list(a = 1, b = 10))
  own <- exec$ref.arg.arrays
  mx.exec.update.arg.arrays(exec, list(a = own$b, b = own$a), match.name = TRUE)
  expect_identical(values_of(own), list(a = 10, b = 1))
  mx.exec.update.arg.arrays(exec, list(5, own$a))
  expect_identical(values_of(own), list(a = 5, b = 10))
})

test_that("surplus states are skipped", {
  net <- mx.symbol.BatchNorm(mx.symbol.Variable("data"), name = "bn")
  states <- function(...) {
    values_of(mx.symbol.bind(net, mx.cpu(), list(matrix(3), 1, 0), list(...))$aux.arrays)
  }
  expected <- list(bn_moving_mean = 1, bn_moving_var = 4)
  expect_identical(states(1, 4, 9), expected)
  expect_identical(states(p = 1, q = 4, r = 9), expected)
  expect_identical(states(other = 9, bn_moving_var = 4, bn_moving_mean = 1), expected)
  expect_error(states(p = 9, q = 9, bn_moving_mean = 1), "out of place", class = "mxnet_error")
  expect_error(states(1), "has 1 arrays", class = "mxnet_error_argument")
})

test_that("a weight gets a gradient, whatever its name ends in", {
  net <- mx.symbol.FullyConnected(
    mx.symbol.Variable("data"), mx.symbol.Variable("metadata"), mx.symbol.Variable("b_label"),
    num_hidden = 1
  )
  exec <- mx.simple.bind(net, mx.cpu(), "write", data = c(2, 3))
  expect_named(values_of(exec$grad.arrays), c("metadata", "b_label"))
})

test_that("a fixed BatchNorm normalises, and keeps its statistics only with use_global_stats", {
  run <- function(states, ...) {
    net <- mx.symbol.BatchNorm(mx.symbol.Variable("data"), eps = 0, name = "bn", ...)
    exec <- mx.simple.bind(net, mx.cpu(), "write", c("bn_gamma", "bn_beta"), data = 1:2)
    mx.exec.update.aux.arrays(exec, states, match.name = TRUE)
    mx.exec.update.arg.arrays(exec, list(data = matrix(c(3, 7), 1)), match.name = TRUE)
    mx.exec.forward(exec, is.train = TRUE)
    unname(unlist(values_of(c(exec$outputs, exec$aux.arrays))))
  }
  expect_equal(run(list()), c(-1, 1, 0.5, 0.4), tolerance = 1e-6)
  states <- list(bn_moving_mean = 1, bn_moving_var = 4)
  expect_equal(run(states, use_global_stats = TRUE), c(1, 3, 1, 4))
})
