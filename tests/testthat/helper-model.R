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
fit <- function(symbol = classifier(), X = iris_x, y = iris_y, ..., num.round = 2) {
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
