# Trains LeNet on the Fashion-MNIST files in the folder given, or a perceptron on iris without them.
library(mxnet)

lenet <- function() {
  net <- mx.symbol.Variable("data")
  for (filters in c(20, 50)) {
    net <- net |>
      mx.symbol.Convolution(kernel = c(5, 5), num.filter = filters) |>
      mx.symbol.Activation(act.type = "tanh") |>
      mx.symbol.Pooling(pool.type = "max", kernel = c(2, 2), stride = c(2, 2))
  }
  net |>
    mx.symbol.Flatten() |>
    mx.symbol.FullyConnected(num.hidden = 500) |>
    mx.symbol.Activation(act.type = "tanh") |>
    mx.symbol.FullyConnected(num.hidden = 10) |>
    mx.symbol.SoftmaxOutput(name = "softmax")
}

accuracy <- function(probabilities, labels) {
  mean(max.col(t(probabilities)) - 1 == labels)
}

train_fashion <- function(folder) {
  images <- function(part, shuffle) {
    mx.io.MNISTIter(
      image = file.path(folder, paste0(part, "-images-idx3-ubyte.gz")),
      label = file.path(folder, paste0(part, "-labels-idx1-ubyte.gz")),
      batch.size = 100, shuffle = shuffle
    )
  }
  test <- images("t10k", shuffle = FALSE)
  model <- mx.model.FeedForward.create(
    lenet(), images("train", shuffle = TRUE),
    num.round = 5, learning.rate = 0.05, momentum = 0.9, initializer = mx.init.Xavier(),
    eval.metric = mx.metric.accuracy
  )
  accuracy(predict(model, test), mx.io.extract(test, "label"))
}

train_iris <- function() {
  x <- scale(as.matrix(iris[1:4]))
  y <- as.integer(iris$Species) - 1
  test <- seq(1, nrow(x), by = 3)
  model <- mx.mlp(
    x[-test, ], y[-test],
    hidden_node = 16, out_node = 3, num.round = 20, learning.rate = 0.1, momentum = 0.9,
    initializer = mx.init.Xavier(), array.batch.size = 20, array.layout = "rowmajor",
    eval.metric = mx.metric.accuracy
  )
  accuracy(predict(model, x[test, ], array.layout = "rowmajor"), y[test])
}

mx.set.seed(1)
folder <- commandArgs(trailingOnly = TRUE)[1]
have_images <- dir.exists(folder)
task <- if (have_images) "LeNet on Fashion-MNIST" else "A perceptron on iris"
message(task)
seconds <- system.time(score <- if (have_images) train_fashion(folder) else train_iris())
cat(sprintf("%s: test accuracy %.4f after %.1f s\n", task, score, seconds[["elapsed"]]))
