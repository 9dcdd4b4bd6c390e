# mxnet's side of one run: reads a job as JSON, and answers with the time that it took.
# The whole call is timed, with checking and converting the R arrays, binding and shuffling.
source("networks.R")

job <- jsonlite::fromJSON(file("stdin"))
mx.set.num.threads(job$threads)
Sys.setenv(MXNET_CUDA_ALLOW_TF32 = as.integer(job$tf32))

set.seed(1)
draw_classes <- function(n) sample(job$classes, n, replace = TRUE) - 1
x <- array(if (job$is_text) draw_classes(prod(job$dim)) else runif(prod(job$dim)), job$dim)
y <- if (job$is_text) array(draw_classes(length(x)), job$dim) else draw_classes(tail(job$dim, 1))
# The loss is the mean over all labels, as in PyTorch.
symbol <- networks[[job$network]](mx.symbol.Variable("data")) |>
  mx.symbol.SoftmaxOutput(
    preserve.shape = job$is_text, grad.scale = tail(job$dim, 1) / length(y), name = "softmax"
  )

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

is_state <- grepl("_state(_cell)?$", names(model$arg.params))
weights <- sum(vapply(model$arg.params[!is_state], length, numeric(1)))
cat(jsonlite::toJSON(list(seconds = seconds, weights = weights), auto_unbox = TRUE, digits = NA))
