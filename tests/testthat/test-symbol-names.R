two_layers <- function(layer, names) {
  net <- mx.symbol.Variable("data")
  for (name in names) net <- layer(net, name = name)
  mx.symbol.LinearRegressionOutput(mx.symbol.FullyConnected(net, num_hidden = 1, name = "out"))
}

fit_rows <- function(net, x, ...) {
  mx.model.FeedForward.create(
    net, x, x[1, ], ...,
    array.layout = "colmajor", array.batch.size = 16, learning.rate = 0.05, verbose = FALSE
  )
}

test_that("one name is one variable, in values, in gradients and in the file", {
  square <- mx.symbol.Variable("x") * mx.symbol.Variable("x")
  expect_identical(arguments(square), "x")
  expect_length(jsonlite::parse_json(square$as.json())$arg_nodes, 1)
  exec <- mx.symbol.bind(square, mx.cpu(), list(x = 3), grad.reqs = "write")
  mx.exec.forward(exec)
  mx.exec.backward(exec, 1)
  expect_identical(as.array(exec$outputs[[1]]), 9)
  expect_identical(lapply(exec$grad.arrays, as.array), list(x = 6))
  expect_identical(arguments(mx.apply(square, x = mx.symbol.Variable("y"))), "y")
})

test_that("layers with one name share their weights, in training and in prediction", {
  withr::local_seed(1)
  x <- matrix(rnorm(4 * 64), 4)
  residual <- function(h, name) mx.symbol.FullyConnected(h, num_hidden = 4, name = name) + h
  model <- fit_rows(two_layers(residual, c("fc", "fc")), x, num.round = 30)
  p <- lapply(model$arg.params, as.array)
  expect_named(p, c("fc_weight", "fc_bias", "out_weight", "out_bias"))
  block <- function(h) crossprod(p$fc_weight, h) + p$fc_bias + h
  predicted <- c(predict(model, x, array.layout = "colmajor"))
  expected <- c(crossprod(p$out_weight, block(block(x)))) + p$out_bias
  expect_equal(predicted, expected, tolerance = 1e-5)
  expect_equal(predicted, x[1, ], tolerance = 0.01)
})

test_that("a name that is repeated with another dim is named", {
  dense <- function(h, name) mx.symbol.FullyConnected(h, num_hidden = 3, name = name)
  expect_error(
    mx.symbol.infer.shape(two_layers(dense, c("fc", "fc")), data = c(4, 2)),
    "shares \"fc_weight\" with every other variable of that name",
    class = "mxnet_error_shape"
  )
})

test_that("statistics that share only a name are refused in training, also after saving", {
  net <- two_layers(mx.symbol.BatchNorm, c("bn", "bn"))
  x <- matrix(1:64, 2)
  for (symbol in list(net, mx.symbol.load.json(net$as.json()))) {
    for (ctx in list(mx.cpu(), list(mx.cpu(0), mx.cpu(1)))) {
      expect_error(fit_rows(symbol, x, ctx = ctx), "\"bn_moving_mean\"", class = "mxnet_error")
    }
  }
  block <- mx.symbol.BatchNorm(mx.symbol.Variable("x"), momentum = 0, name = "bn")
  twins <- mx.symbol.Group(block, mx.apply(block, x = mx.symbol.Variable("y")))
  exec <- mx.symbol.bind(twins, mx.cpu(), list(matrix(1:2, 1), 1, 0, matrix(5:6, 1)))
  mx.exec.forward(exec)
  expect_identical(as.array(exec$aux.arrays$bn_moving_mean), 5.5)
})

test_that("a file that repeats names loads, predicts and gives the gradient of its input", {
  normalise <- function(h, name) mx.symbol.BatchNorm(h, eps = 0, name = name)
  net <- normalise(normalise(mx.symbol.Variable("data"), "bn"), "bn")
  model <- structure(class = "MXFeedForwardModel", list(
    symbol = mx.symbol.load.json(net$as.json()),
    arg.params = lapply(list(bn_gamma = 1, bn_beta = 0), mx.nd.array),
    aux.params = lapply(list(bn_moving_mean = 1, bn_moving_var = 4), mx.nd.array)
  ))
  x <- matrix(c(7, 11), 1)
  expect_equal(c(predict(model, x, array.layout = "colmajor")), 1:2)
  arrays <- c(list(data = x), model$arg.params)
  exec <- mx.symbol.bind(model$symbol, mx.cpu(), arrays, model$aux.params, "write")
  mx.exec.forward(exec, is.train = FALSE)
  mx.exec.backward(exec, mx.nd.ones(dim(x)))
  expect_equal(c(as.array(exec$grad.arrays$data)), c(0.25, 0.25))
})

test_that("an unnamed layer does not take the weights of a loaded one", {
  dense <- function(x, ...) mx.symbol.FullyConnected(x, num_hidden = 2, no_bias = TRUE, ...)
  x <- mx.symbol.Variable("x")
  count <- as.numeric(gsub("\\D", "", outputs(dense(x))))
  names <- paste0("fullyconnected", count + 1:3)
  load <- function(symbol) mx.symbol.load.json(symbol$as.json())
  loaded <- load(dense(dense(x, name = names[[1]]), name = names[[2]]))
  expect_identical(arguments(dense(loaded)), c("x", paste0(names, "_weight")))

  branch <- dense(mx.symbol.Variable("extra"))
  weight <- arguments(branch)[[2]]
  beside <- function(net) mx.symbol.infer.shape(net + branch, x = c(3, 1), extra = c(3, 1))
  expect_error(
    beside(load(dense(x, name = sub("_weight", "", weight)))),
    paste0(weight, ".*Give the new layer a `name`"),
    class = "mxnet_error_argument"
  )
  tied <- dense(x, weight = mx.symbol.Variable(weight))
  expect_named(beside(tied)$arg.shapes, c("x", weight, "extra"))
})

test_that("an output's name must belong to one layer", {
  net <- mx.symbol.exp(mx.symbol.relu(mx.symbol.Variable("x"), name = "a"), name = "a")
  expect_error(internals(net)[["a_output"]], "Several layers", class = "mxnet_error_argument")
  expect_identical(mx.symbol.Group(net, net)[["a_output"]]$as.json(), net$as.json())
})

test_that("a variable given twice is an error", {
  net <- mx.symbol.relu(mx.symbol.Variable("a"))
  twice <- function(call) expect_error(call, "\"a\" is given twice", class = "mxnet_error_argument")
  twice(mx.symbol.infer.shape(net, a = 2, a = 5))
  twice(mx.simple.bind(net, mx.cpu(), a = 2, a = 5))
  twice(mx.apply(net, a = net, a = net + 1))
  expect_identical(mx.symbol.infer.shape(net, a = 2, a = 2)$arg.shapes, list(a = 2L))
})

test_that("the internal functions that scripts call exist", {
  expect_true(mxnet:::is.MXSymbol(mx.symbol.Variable("a")))
  expect_false(mxnet:::is.MXSymbol("a"))
  expect_identical(mxnet:::mx.util.str.endswith(c("a_label", "label_"), "label"), c(TRUE, FALSE))
})
