# mxnet's side of one run: reads a job as JSON, and answers with the time that it took.
# The whole call is timed, with checking and converting the R arrays, binding and shuffling.
source("networks.R")

job <- jsonlite::fromJSON(file("stdin"))
mx.set.num.threads(job$threads)
Sys.setenv(MXNET_CUDA_ALLOW_TF32 = as.integer(job$tf32))

set.seed(1)
x <- array(runif(prod(job$dim)), job$dim)
y <- sample(job$classes, tail(job$dim, 1), replace = TRUE) - 1
symbol <- networks[[job$network]](mx.symbol.Variable("data")) |>
  mx.symbol.SoftmaxOutput(name = "softmax")

train <- function(epochs) {
  model <- mx.model.FeedForward.create(
    symbol, x, y,
    ctx = if (job$gpu) mx.gpu() else mx.cpu(), num.round = epochs, array.batch.size = job$batch,
    array.layout = "colmajor", initializer = mx.init.Xavier(), learning.rate = 0.01,
    momentum = 0.9, verbose = FALSE
  )
  # Reading a result waits for the device, and shows that training did not diverge.
  stopifnot(is.finite(as.array(model$arg.params[[1]])))
  model
}

model <- train(1)
start <- Sys.time()
model <- train(job$epochs)
seconds <- as.numeric(Sys.time() - start, units = "secs")

weights <- sum(vapply(model$arg.params, length, numeric(1)))
cat(jsonlite::toJSON(list(seconds = seconds, weights = weights), auto_unbox = TRUE, digits = NA))
