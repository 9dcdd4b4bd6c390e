# Times PyTorch's default export of ResNet-50 against the benchmark's own definition, and fine-tunes
# it. Usage: Rscript resnet.R FOLDER [speed] [tuning], where exports.py has filled FOLDER.

source("tools/bench/networks.R")
arguments <- commandArgs(TRUE)
parts <- if (length(arguments) > 1) arguments[-1] else c("speed", "tuning")
file <- file.path(arguments[[1]], "resnet50-dynamo-fixed", "model.onnx")
set.seed(1)
images <- function(count) array(rnorm(224 * 224 * 3 * count), c(224, 224, 3, count))

if ("speed" %in% parts) {
  symbol <- networks$resnet50(mx.symbol.Variable("data"))
  shapes <- list(data = c(224, 224, 3, 1))
  own <- mx.model.init.params(symbol, shapes, NULL, mx.init.Xavier(), mx.cpu())
  models <- list(
    own = structure(c(list(symbol = symbol), own), class = "MXFeedForwardModel"),
    imported = mx.onnx.load(file)
  )
  for (count in c(1, 8)) {
    x <- mx.nd.array(images(count))
    time <- function(model) system.time(predict(model, x), gcFirst = FALSE)[["elapsed"]]
    # They take turns, and the first round compiles.
    seconds <- apply(replicate(11, vapply(models, time, 0))[, -1], 1, stats::median)
    cat(sprintf(
      "Batch of %d: %.0f ms imported, %.0f ms for our own definition, a ratio of %.2f\n", count,
      1000 * seconds[[2]], 1000 * seconds[[1]], seconds[[2]] / seconds[[1]]
    ))
  }
}

if ("tuning" %in% parts) {
  body <- mx.onnx.load(file, outputs = "view")
  y <- rep(0:1, 4)
  x <- images(8) + rep(y - 0.5, each = 224 * 224 * 3)
  tuned <- mx.model.FeedForward.create(mx.symbol.SoftmaxOutput(dense(body$symbol, 2)), x, y,
    arg.params = body$arg.params, aux.params = body$aux.params, array.batch.size = 4,
    num.round = 4, optimizer = "adam", learning.rate = 1e-5, verbose = FALSE
  )
  loss <- -mean(log(predict(tuned, x)[cbind(y + 1, seq_along(y))]))
  has_moved <- function(name) {
    any(as.array(tuned$arg.params[[name]]) != as.array(body$arg.params[[name]]))
  }
  moved <- vapply(names(body$arg.params), has_moved, NA)
  cat(sprintf(
    "Fine-tuning: 8 steps take the loss from %.2f to %.2f, and move %d of %d imported weights\n",
    log(2), loss, sum(moved), length(moved)
  ))
  stopifnot(all(moved), loss < log(2) / 2)
}
