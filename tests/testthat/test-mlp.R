test_that("layers follow the arguments", {
  layers <- function(...) {
    nodes <- jsonlite::fromJSON(mlp_symbol(...)$as.json())$nodes
    nodes$op[nodes$op != "null"]
  }
  hidden <- c("FullyConnected", "Activation")
  expect_equal(
    layers(c(4, 3), 2, 0.5, c("relu", "tanh"), "softmax"),
    c(hidden, hidden, "Dropout", "FullyConnected", "SoftmaxOutput")
  )
  expect_equal(layers(0, 1, NULL, "tanh", "rmse"), c("FullyConnected", "LinearRegressionOutput"))
  expect_equal(layers(1, 1, NULL, factor("relu"), "logistic")[[4]], "LogisticRegressionOutput")
  expect_error(layers(1:3, 1, NULL, c("relu", "tanh"), "rmse"), "activation", class = "mxnet_error")
})

test_that("a perceptron learns the irises", {
  withr::local_seed(1)
  x <- scale(iris[1:4])
  y <- as.integer(iris$Species) - 1
  model <- mx.mlp(x, y,
    hidden_node = 8, out_node = 3, device = mx.cpu(), array.layout = "rowmajor", num.round = 30,
    array.batch.size = 10, learning.rate = 0.1, momentum = 0.9, verbose = FALSE
  )
  expect_gt(mean(max.col(t(predict(model, x, array.layout = "rowmajor"))) - 1 == y), 0.9)
})

test_that("errors name the perceptron's own arguments", {
  expect_error(mx.mlp(iris_x, 1:7, 2, 3), "`data` has.*`label` has", class = "mxnet_error_shape")
  expect_s3_class(mx.mlp(iris_x, iris_y, 0, 3, verbose = FALSE), "MXFeedForwardModel")
})
