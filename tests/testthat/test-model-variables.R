test_that("a layer's weight is initialised, trained and needed, whatever its name", {
  expected <- fit(regressor())
  for (name in c("w", "real_estate", "w_state", "metadata", "w_label", "l1.state")) {
    net <- mx.symbol.Variable("data") |>
      mx.symbol.FullyConnected(weight = mx.symbol.Variable(name), num.hidden = 1, name = "fc") |>
      mx.symbol.LinearRegressionOutput()
    model <- expect_silent(fit(net))
    expect_equal(unname(weights_of(model)), unname(weights_of(expected)), info = name)
    expect_equal(predict(model, iris_x), predict(expected, iris_x))
    expect_equal(sum(summary(model)$parameters), 5)
    model$arg.params[[name]] <- NULL
    expect_error(predict(model, iris[1:4]), "no value for", class = "mxnet_error")
  }
})

test_that("a weight outside any layer is trained, though its name ends in state", {
  slopes <- function(name) {
    net <- mx.symbol.dot(mx.symbol.Variable("data"), mx.symbol.Variable(name))
    start <- stats::setNames(list(matrix(0, 1, 4)), name)
    weights_of(fit(mx.symbol.LinearRegressionOutput(net), arg.params = start))[[name]]
  }
  expect_true(all(slopes("w") != 0))
  expect_equal(slopes("real_estate"), slopes("w"))
  expect_equal(slopes("w_state"), slopes("w"))
})

test_that("first states are known by their use, and stay zero at any batch size", {
  steps <- mx.symbol.Reshape(mx.symbol.Variable("data"), shape = c(1, 4, -1)) |>
    mx.symbol.SwapAxis(dim1 = 0, dim2 = 1)
  fused <- mx.symbol.RNN(
    data = steps, state = mx.symbol.Variable("h0"), state_size = 3, num_layers = 1, mode = "gru",
    name = "rnn"
  )
  by_hand <- mx.symbol.tanh(dense(3, "step") + mx.symbol.Variable("hidden_state"))
  networks <- list(h0 = mx.symbol.SequenceLast(fused), hidden_state = by_hand)
  for (state in names(networks)) {
    model <- expect_silent(fit(mx.symbol.SoftmaxOutput(dense(3, "top", networks[[state]]))))
    weights <- weights_of(model)
    expect_true(all(weights[[state]] == 0))
    expect_true(all(weights[[1]] != 0))
    expect_equal(predict(model, iris[1:2, 1:4]), predict(model, iris[1:4])[, 1:2], tolerance = 1e-6)
  }
})

test_that("an input is fed in prediction, though it is also a label or is named like one", {
  inputs <- lapply(c(a = "a", b = "b", c = "class_label"), mx.symbol.Variable)
  total <- inputs$a + inputs$b + inputs$c
  net <- mx.symbol.Group(lapply(inputs[1:2], \(x) mx.symbol.LinearRegressionOutput(total, x)))
  model <- structure(list(symbol = net), class = "MXFeedForwardModel")
  expect_equal(predict(model, list(a = 1:3, b = 4:6, class_label = 7:9)), c(12, 15, 18))
})

test_that("an input that the data lacks is not trained in its place", {
  net <- mx.symbol.LinearRegressionOutput(dense(1) + mx.symbol.Variable("offset_data"))
  expect_error(fit(net), "offset_data", class = "mxnet_error")
})
