# Trains a small network with a policy head and a value head, for two_heads.cpp.
# Usage: Rscript two_heads.R PREFIX
library(mxnet)

prefix <- commandArgs(trailingOnly = TRUE)[[1]]
block <- function(x, name) {
  mx.symbol.Convolution(x, kernel = c(3, 3), pad = c(1, 1), num.filter = 32, name = name) |>
    mx.symbol.BatchNorm(name = paste0(name, "_bn")) |>
    mx.symbol.relu()
}
stem <- block(mx.symbol.Variable("data"), "stem")
tower <- stem + block(stem, "tower")
policy <- mx.symbol.FullyConnected(tower, num.hidden = 64, name = "moves") |>
  mx.symbol.SoftmaxOutput(name = "policy")
value <- mx.symbol.FullyConnected(tower, num.hidden = 1, name = "score") |>
  mx.symbol.tanh() |>
  mx.symbol.LinearRegressionOutput(name = "value")

set.seed(1)
boards <- array(runif(8 * 8 * 6 * 32), c(8, 8, 6, 32))
labels <- list(policy_label = sample(64, 32) - 1, value_label = runif(32, -1, 1))
model <- mx.model.FeedForward.create(
  mx.symbol.Group(policy, value), boards, labels,
  num.round = 10, array.batch.size = 8, learning.rate = 0.001, initializer = mx.init.Xavier(),
  verbose = FALSE
)
mx.model.save(model, prefix, 0)

answers <- c(list(data = boards), predict(model, boards, all.outputs = TRUE))
mx.nd.save(lapply(answers, mx.nd.array), paste0(prefix, "-answers.params"))
