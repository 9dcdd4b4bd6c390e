# This package's side of against_pytorch.py. The arguments are a task and its settings as JSON, and
# the answer is printed as JSON.
library(mxnet)

language_model <- function(s) {
  embed <- function(x, count, name) {
    mx.symbol.Embedding(x, input_dim = count, output_dim = s$features, name = name)
  }
  data <- mx.symbol.Variable("data")
  positions <- mx.symbol.cumsum(mx.symbol.ones_like(data), axis = -1) - 1
  net <- embed(data, 256, "tokens") + embed(positions, s$steps, "positions")
  for (i in seq_len(s$layers)) {
    net <- mx.symbol.transformer(net, s$features, s$heads, causal = TRUE, name = paste0("layer", i))
  }
  net <- mx.symbol.LayerNorm(net, name = "norm")
  net <- mx.symbol.FullyConnected(net, num_hidden = 256, flatten = FALSE, name = "head")
  mx.symbol.SoftmaxOutput(net, preserve_shape = TRUE, grad_scale = 1 / s$steps, name = "next")
}

# `text` has a column of steps + 1 bytes for each sample. It gives the loss of each batch.
train <- function(s, text, ...) {
  losses <- numeric()
  record <- mx.metric.custom("loss", function(label, pred) {
    label <- c(as.array(label))
    loss <- -mean(log(matrix(as.array(pred), 256)[cbind(label + 1, seq_along(label))]))
    losses <<- c(losses, loss)
    loss
  })
  batches <- mx.io.arrayiter(text[-nrow(text), ], text[-1, ], batch.size = s$batch, shuffle = FALSE)
  mx.model.FeedForward.create(language_model(s), batches,
    ctx = mx.cpu(), num.round = 1, eval.metric = record, verbose = FALSE,
    learning.rate = s$rate, momentum = s$momentum, ...
  )
  losses
}

losses <- function(s) {
  read <- function(name, dim) {
    array(readBin(file.path(s$folder, name), "double", prod(dim), size = 4), dim)
  }
  dims <- lapply(s$shapes, rev)
  weights <- lapply(Map(read, names(dims), dims), mx.nd.array)
  train(s, read("text", c(s$steps + 1, s$batch * s$batches)), arg.params = weights)
}

memory <- function(s) {
  text <- matrix(sample(0:25, (s$steps + 1) * s$batch * s$batches, replace = TRUE), s$steps + 1)
  losses <- train(s, text, initializer = mx.init.normal(0.02))
  list(peak = mx.memory()$peak, losses = losses)
}

least_seconds <- function(run) {
  run()
  times <- numeric()
  while (sum(times) < 0.2) {
    start <- Sys.time()
    run()
    times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
  }
  min(times)
}

speed <- function(s) {
  mx.set.num.threads(s$threads)
  x <- mx.symbol.Variable("x")
  symbol <- switch(s$operator,
    attention = mx.symbol.Attention(x, num.heads = s$heads, causal = s$causal, name = "a"),
    gelu = mx.symbol.LeakyReLU(x, act_type = "gelu"),
    layer_norm = mx.symbol.LayerNorm(x)
  )
  dim <- rev(s$shape)
  dims <- list(x = dim)
  if (s$operator == "attention") dims <- c(dims, list(a_key = dim, a_value = dim))
  bind <- function(gradients) {
    exec <- do.call(mx.simple.bind, c(list(symbol, mx.cpu(), gradients), dims))
    mx.exec.update.arg.arrays(exec, lapply(exec$ref.arg.arrays, function(x) mx.rnorm(dim(x))))
    exec
  }
  predictor <- bind("null")
  trainer <- bind("write")
  incoming <- mx.rnorm(dim)
  forward <- least_seconds(function() mx.exec.forward(predictor, is.train = FALSE))
  both <- least_seconds(function() {
    mx.exec.forward(trainer)
    mx.exec.backward(trainer, incoming)
  })
  c(forward, both)
}

arguments <- commandArgs(TRUE)
task <- list(losses = losses, memory = memory, speed = speed)[[arguments[[1]]]]
cat(jsonlite::toJSON(task(jsonlite::fromJSON(arguments[[2]])), digits = NA, auto_unbox = TRUE))
