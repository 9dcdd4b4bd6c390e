# mxnet's side of one run: reads a job as JSON, and answers with the time that it took.
# Whole calls are timed, with checking and converting the R arrays, binding and shuffling.
source("networks.R")

# A launcher passes its input to rank 0 alone, so ranks are given a file.
job <- jsonlite::fromJSON(file(c(commandArgs(trailingOnly = TRUE), "stdin")[[1]]))
store <- mx.kv.create(c(job$kvstore, "local")[[1]])
mx.set.num.threads(job$threads)
Sys.setenv(MXNET_CUDA_ALLOW_TF32 = as.integer(job$tf32))

set.seed(1)
dims <- c(rev(job$shape), job$samples)
draw_below <- function(limit, n) sample(limit, n, replace = TRUE) - 1
x <- if (job$vocabulary > 0) draw_below(job$vocabulary, prod(dims)) else runif(prod(dims))
dim(x) <- dims
y <- draw_below(job$classes, if (job$labels_steps) length(x) else job$samples)
if (job$labels_steps) dim(y) <- dims

# The loss is the mean over all labels, as in PyTorch.
symbol <- networks[[job$network]](mx.symbol.Variable("data")) |>
  mx.symbol.SoftmaxOutput(
    preserve.shape = job$labels_steps, grad.scale = job$samples / length(y), name = "softmax"
  )

train <- function(epochs, ...) {
  model <- mx.model.FeedForward.create(
    symbol, x, y,
    ctx = if (job$gpu) mx.gpu() else mx.cpu(), num.round = epochs, array.batch.size = job$batch,
    array.layout = "colmajor", initializer = mx.init.Xavier(), verbose = FALSE,
    kvstore = store, precision = job$precision, ...
  )
  # Reading a result waits for the device, and shows that training did not diverge.
  stopifnot(is.finite(as.array(mx.nd.sum(model$arg.params[[1]]))))
  model
}

if (job$predicts) {
  model <- train(0)
  images <- lapply(seq_len(job$samples), function(i) x[, , , i, drop = FALSE])
  run <- function(epochs) for (image in rep(images, epochs)) predict(model, image)
} else if (job$uses_adam) {
  run <- function(epochs) model <<- train(epochs, optimizer = "adam")
} else {
  run <- function(epochs) model <<- train(epochs, learning.rate = 0.01, momentum = 0.9)
}

# R compiles a function on its second call, and loads its compiler to do so.
run(1)
run(0)
# As system.time() does. Collecting what loading has left takes longer than all of a short run.
invisible(gc())
if (!is.null(job$trace)) {
  mx.profiler.config(list(filename = job$trace, profile_imperative = FALSE, profile_memory = FALSE))
  mx.profiler.state(MX.PROF.STATE$RUN)
}
start <- Sys.time()
run(job$epochs)
seconds <- as.numeric(Sys.time() - start, units = "secs")
mx.profiler.state(MX.PROF.STATE$STOP)

is_state <- grepl("_state(_cell)?$", names(model$arg.params))
weights <- sum(vapply(model$arg.params[!is_state], length, numeric(1)))
answer <- list(seconds = seconds, weights = weights, symbol = symbol$as.json())
if (store$rank == 0) cat(jsonlite::toJSON(answer, auto_unbox = TRUE, digits = NA))
