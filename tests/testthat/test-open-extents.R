open_zeros <- function(shape, ...) mx.varg.symbol.internal.zeros(list(shape = shape, ...))

run_symbol <- function(symbol, ...) {
  exec <- mx.symbol.bind(mx.symbol.load.json(symbol$as.json()), mx.cpu(), list(...))
  mx.exec.forward(exec)
  as.array(exec$outputs[[1]])
}

test_that("a fused layer settles the batch size of its first state", {
  steps <- mx.symbol.SwapAxis(mx.symbol.Variable("data"), dim1 = 0, dim2 = 1)
  net <- mx.symbol.RNN(
    steps, mx.symbol.Variable("w"), open_zeros(c(1, 0, 1)),
    mode = "rnn_tanh", num_layers = 1, state_size = 1
  )
  model <- structure(class = "MXFeedForwardModel", list(
    symbol = mx.symbol.SwapAxis(net, dim1 = 0, dim2 = 1),
    arg.params = list(w = mx.nd.array(c(1, 0.5, 0, 0))), aux.params = list()
  ))
  x <- array(1:10 / 10, c(1, 2, 5))
  first <- tanh(x[1, 1, ])
  expected <- c(rbind(first, tanh(x[1, 2, ] + 0.5 * first)))
  for (size in c(1, 2, 128)) {
    expect_equal(c(predict(model, x, array.batch.size = size)), expected, tolerance = 1e-5)
  }
})

test_that("an extent is found through layers that have no rule for it", {
  ones <- mx.varg.symbol.internal.ones(list(shape = c(3, 0)))
  x <- mx.symbol.Variable("x")
  cell <- x + mx.symbol.FullyConnected(ones, num_hidden = 2, no_bias = TRUE, name = "h2h")
  joined <- mx.symbol.concat(list(x, ones, open_zeros(c(1, 0))))
  for (batch in c(1, 2, 3, 7)) {
    data <- matrix(seq_len(2 * batch), 2)
    expect_equal(run_symbol(cell, x = data, h2h_weight = matrix(1:6, 3)), data + c(6, 15))
    expect_equal(run_symbol(joined, x = data), rbind(data, 1, 1, 1, 0))
  }
})

test_that("open layers may need different extents", {
  x <- mx.symbol.Variable("x")
  wider <- mx.symbol.concat(list(x, open_zeros(c(1, 0))), dim = 1)
  net <- mx.symbol.concat(list(wider, open_zeros(c(0, 1))), dim = 0)
  expect_equal(run_symbol(net, x = matrix(1, 2, 5)), cbind(rbind(matrix(1, 2, 5), 0), 0))
})

test_that("the kin of _zeros take their shape from their users too", {
  x <- mx.symbol.Variable("x")
  data <- matrix(1:6, 2)
  full <- mx.varg.symbol.internal.full(list(shape = c(0, 0), value = 2))
  expect_equal(run_symbol(x * full + open_zeros(NULL), x = data), 2 * data)
  noise <- run_symbol(x + mx.symbol.random_uniform(low = 10, high = 11, shape = c(2, 0)), x = data)
  expect_equal(floor(noise), data + 10)
  range <- mx.varg.symbol.internal.arange(list(start = 1, step = 0.1, infer_range = TRUE))
  expect_equal(run_symbol(x + range, x = numeric(7)), 1 + 0:6 / 10, tolerance = 1e-6)
})

test_that("a variable's declared shape may be open", {
  state <- mx.symbol.Variable("state")
  state$attributes <- list(`__shape__` = "(0, 3)")
  net <- mx.symbol.Variable("x") + mx.symbol.FullyConnected(state, num_hidden = 2, name = "fc")
  shapes <- mx.symbol.infer.shape(net, x = c(2, 5))$arg.shapes
  expect_identical(shapes[c("state", "fc_weight")], list(state = c(3L, 5L), fc_weight = 3:2))
  expect_null(mx.symbol.infer.shape(net))
})

test_that("a network with an open state trains on several devices", {
  withr::local_seed(1)
  dense <- function(x, name) mx.symbol.FullyConnected(x, num_hidden = 1, name = name)
  net <- dense(mx.symbol.Variable("data"), "i2h") + dense(open_zeros(c(3, 0)), "h2h")
  x <- matrix(rnorm(2 * 50), 2)
  model <- mx.model.FeedForward.create(
    mx.symbol.LinearRegressionOutput(net), x, colSums(x * 1:2), list(mx.cpu(0), mx.cpu(1)),
    num.round = 30, array.batch.size = 5, array.layout = "colmajor", learning.rate = 0.1,
    verbose = FALSE
  )
  expect_equal(c(as.array(model$arg.params$i2h_weight)), 1:2, tolerance = 1e-3)
})

test_that("an extent is never guessed", {
  x <- mx.symbol.Variable("x")
  free <- x + mx.symbol.sum(open_zeros(c(2, 0), name = "free"))
  expect_null(mx.symbol.infer.shape(free, x = 1))
  expect_error(run_symbol(free, x = 1), "\"free\"", class = "mxnet_error_shape")
  expect_error(run_symbol(x + open_zeros(c(3, 0)), x = diag(2)), "3 x 0", class = "mxnet_error")
  cell <- x + mx.symbol.FullyConnected(open_zeros(c(3, 0)), num_hidden = 4)
  expect_error(mx.simple.bind(cell, x = c(2, 5)), "2 x 5", class = "mxnet_error_shape")
  expect_error(mx.nd.internal.zeros(shape = c(3, 0)), "shape", class = "mxnet_error")
})
