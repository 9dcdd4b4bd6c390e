dense <- function(units, name = "fc", data = mx.symbol.Variable("data")) {
  mx.symbol.FullyConnected(data, num.hidden = units, name = name)
}

classifier <- function(classes = 3) {
  mx.symbol.SoftmaxOutput(dense(classes), name = "softmax")
}

regressor <- function(units = 1) {
  mx.symbol.LinearRegressionOutput(dense(units), name = "out")
}

iris_x <- scale(as.matrix(datasets::iris[1:4]))
iris_y <- as.integer(datasets::iris$Species) - 1

# Trains quietly from a fixed seed, by default on iris.
fit <- function(symbol = classifier(), X = iris_x, y = if (!is.mx.dataiter(X)) iris_y, ...,
                num.round = 2) {
  mx.set.seed(1)
  mx.model.FeedForward.create(symbol, X, y, ..., num.round = num.round, verbose = FALSE)
}

weights_of <- function(model) {
  lapply(model$arg.params, as.array)
}

# The callbacks' environment after the last epoch.
final_env <- function(...) {
  kept <- NULL
  fit(..., epoch.end.callback = function(iteration, nbatch, env, verbose) kept <<- env)
  kept
}

# An iterator as users write them, over a list of batches.
list_iterator <- function(batches, padding = rep(0, length(batches))) {
  position <- 0
  structure(class = "Rcpp_MXArrayDataIter", list(
    reset = function() position <<- 0,
    iter.next = function() (position <<- position + 1) <= length(batches),
    value = function() batches[[position]],
    num.pad = function() padding[[position]]
  ))
}

# Losses of the user's that add up or average over samples, in each way that a batch can be split.
sample_losses <- function() {
  weight <- mx.symbol.Variable("fc_weight")
  output <- mx.symbol.Variable("data") |>
    mx.symbol.FullyConnected(weight = weight, num.hidden = 1, name = "fc") |>
    mx.symbol.Reshape(shape = -1)
  error <- output - mx.symbol.Variable("label")
  squares <- mx.symbol.square(error)
  penalty <- mx.symbol.sum(mx.symbol.square(weight - 1))
  loss <- mx.symbol.MakeLoss
  list(
    mean = loss(mx.symbol.mean(squares)),
    old_mean = mx.symbol.make_loss(mx.symbol.mean(squares)),
    batch_mean = loss(mx.symbol.mean(squares), normalization = "batch", grad_scale = 2),
    sum = loss(mx.symbol.sum(squares) / 17),
    batch_sum = loss(mx.symbol.sum(squares) / 17, normalization = "batch"),
    dot = loss(mx.symbol.dot(error, error) / 17),
    norm = loss(mx.symbol.square(mx.symbol.norm(error)) / 17),
    mixed = loss(mx.symbol.mean(squares) + mx.symbol.sum(mx.symbol.abs(error)) / 17 + penalty),
    penalty = mx.symbol.Group(loss(squares / 17), loss(penalty)),
    each = loss(mx.symbol.broadcast_add(squares, penalty) / 17),
    row = loss(mx.symbol.Reshape(squares / 17, shape = c(-1, 1)), normalization = "batch")
  )
}
