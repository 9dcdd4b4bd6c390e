small_convnet <- function() {
  mx.symbol.Variable("data") |>
    mx.symbol.Convolution(kernel = c(3, 2), num.filter = 4, name = "conv") |>
    mx.symbol.BatchNorm(name = "norm") |>
    mx.symbol.FullyConnected(num.hidden = 100, name = "fc") |>
    mx.symbol.SoftmaxOutput(name = "softmax")
}

test_that("a summary lists layers, dims and parameters", {
  model <- fit(small_convnet(), array(1:480 / 480, c(6, 5, 2, 8)), 1:8, num.round = 1)
  expect_identical(capture.output(summary(model)), c(
    "Layer    Operator        Settings                    Output         Parameters",
    "conv     Convolution     kernel 3 x 2, num_filter 4  4 x 4 x 4 x 8          52",
    "norm     BatchNorm                                   4 x 4 x 4 x 8           8",
    "fc       FullyConnected  num_hidden 100              100 x 8             6,500",
    "softmax  SoftmaxOutput                               100 x 8                 0",
    "6,560 parameters in all"
  ))
  expect_identical(summary(model$symbol, c(6, 5, 2, 8)), summary(model))
  expect_identical(summary(mx.serialize(model)), summary(model))
  expect_identical(summary(model, c(6, 5, 2, 1))$output[[3]], "100 x 1")
  expect_output(print(summary(model)[c("layer", "parameters")]), "6500")

  attr(model, "training") <- NULL
  expect_output(print(summary(model)), "6,560 parameters in all\nGive `shape`")
})

test_that("a shared weight counts once, and a state not at all", {
  weight <- mx.symbol.Variable("shared_weight")
  layer <- function(x) mx.symbol.FullyConnected(x, weight, num.hidden = 3, no.bias = TRUE)
  expect_identical(summary(layer(layer(mx.symbol.Variable("data"))), c(3, 2))$parameters, c(9, 0))
  net <- mx.symbol.RNN(mx.symbol.Variable("data"), state_size = 2, num_layers = 1, mode = "gru")
  expect_identical(summary(net, c(3, 4, 5))$parameters, 3 * 2 * (3 + 2 + 2))
})

test_that("a summary follows a symbol that was cut short", {
  model <- fit(small_convnet(), array(1:480 / 480, c(6, 5, 2, 8)), 1:8, num.round = 1)
  layers <- internals(model$symbol)
  model$symbol <- layers[[match("conv_output", outputs(layers))]]
  expect_identical(summary(model)$output, "4 x 4 x 4 x 8")
})

test_that("a summary covers a network for each bucket, and lengths are no parameters", {
  unrolled <- function(length) {
    rnn.graph.unroll(
      num_rnn_layer = 1, seq_len = length, input_size = 5, num_embed = 2, num_hidden = 3,
      num_decode = 2, config = "seq-to-one", loss_output = "softmax"
    )
  }
  bucket <- function(length) list(data = matrix(1, length, 4), label = c(0, 1, 0, 1))
  batches <- mx.io.bucket.iter(list(`2` = bucket(2), `3` = bucket(3)), batch.size = 4)
  model <- mx.model.buckets(list(`2` = unrolled(2), `3` = unrolled(3)), batches, verbose = FALSE)
  expect_identical(sum(summary(model)$parameters), 5 * 2 + 4 * 3 * (2 + 3 + 2) + 2 * (3 + 1))
  expect_false(anyNA(summary(model)$output))

  masked <- mx.symbol.Variable("data") |>
    mx.symbol.SequenceMask(mx.symbol.Variable("seq.mask"), use.sequence.length = TRUE)
  expect_identical(summary(masked, c(3, 4, 5))$parameters, 0)
})

test_that("a model prints in a few lines", {
  model <- fit(y = iris$Species, eval.metric = mx.metric.accuracy)
  expect_identical(capture.output(model), c(
    "<MXNet model: 2 layers, 15 parameters>", "Classes: setosa, versicolor, virginica",
    "Weights from epoch 2 of 2",
    paste("accuracy:", signif(mx.model.history(model)$train[[2]], 4), "in training")
  ))
  expect_output(print(structure(list(note = 1), class = "MXFeedForwardModel")), "note")
})

test_that("a symbol prints its layers, with the middle of a long one left out", {
  expect_identical(capture.output(classifier()), c(
    "<MXNet symbol: 2 layers>", "  fc       FullyConnected  num_hidden 3",
    "  softmax  SoftmaxOutput",
    "Arguments: data, fc_weight, fc_bias, softmax_label", "Outputs: softmax_output"
  ))
  expect_output(print(mx.symbol.Variable("x")), "0 layers>\nArguments: x")
  deep <- Reduce(function(net, i) mx.symbol.relu(net), 1:50, mx.symbol.Variable("x"))
  expect_length(capture.output(deep), 16)
  expect_output(print(deep), "... 38 more", fixed = TRUE)
})
