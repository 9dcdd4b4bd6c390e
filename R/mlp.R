#' Train a multi-layer perceptron
#'
#' Builds a network of fully connected layers and trains it with [mx.model.FeedForward.create()].
#'
#' @param data,label The training data and its labels: `X` and `y` there.
#' @param hidden_node The number of units in each hidden layer. 0 means no layer.
#' @param out_node The number of outputs.
#' @param dropout The share of the last hidden layer's units to drop, or `NULL`.
#' @param activation The `act_type` of [mx.symbol.Activation()]: one for all hidden layers, or one
#'   for each.
#' @param out_activation `"softmax"` for classes, `"logistic"` for probabilities, or `"rmse"` for
#'   regression.
#' @param ctx,device Where to train. `device` is the old name.
#' @param ... Passed on to [mx.model.FeedForward.create()].
#' @return An `MXFeedForwardModel`.
#' @examples
#' x <- scale(iris[1:4])
#' model <- mx.mlp(x, as.integer(iris$Species) - 1,
#'   hidden_node = 8, out_node = 3, array.layout = "rowmajor", array.batch.size = 10,
#'   learning.rate = 0.1, momentum = 0.9, eval.metric = mx.metric.accuracy
#' )
#' predict(model, x[c(1, 51, 101), ], array.layout = "rowmajor")
#' @export
mx.mlp <- function(data, label, hidden_node = 1, out_node, dropout = NULL, activation = "tanh",
                   out_activation = "softmax", ctx = mx.ctx.default(), ..., device = NULL) {
  if (missing(out_node)) mx_abort("`out_node`, the number of outputs, is missing.")
  symbol <- mlp_symbol(hidden_node, out_node, dropout, activation, out_activation)
  if (missing(label)) label <- NULL
  if (!is.null(device)) ctx <- device
  withCallingHandlers(
    mx.model.FeedForward.create(symbol, X = data, y = label, ctx = ctx, ...),
    mxnet_error = name_mlp_arguments
  )
}

# Whoever calls mx.mlp() knows `X` and `y` by other names.
name_mlp_arguments <- function(error) {
  error$message <- gsub("`y\\b", "`label", gsub("`X\\b", "`data", error$message))
  stop(error)
}

# Layers are left unnamed: scripts refer to them by the names that the counters give.
mlp_symbol <- function(hidden_node, out_node, dropout, activation, out_activation) {
  check_count(out_node, min = 1)
  if (!is.null(dropout)) check_number(dropout, min = 0, max = 1)
  output <- switch(check_choice(out_activation, c("softmax", "logistic", "rmse")),
    softmax = mx.symbol.SoftmaxOutput,
    logistic = mx.symbol.LogisticRegressionOutput,
    rmse = mx.symbol.LinearRegressionOutput
  )

  activation <- hidden_activations(hidden_node, activation)
  layers <- which(hidden_node > 0)
  net <- mx.symbol.Variable("data")
  for (i in layers) {
    net <- mx.symbol.FullyConnected(net, num_hidden = hidden_node[[i]])
    net <- mx.symbol.Activation(net, act_type = activation[[i]])
  }
  if (length(layers) > 0 && !is.null(dropout)) net <- mx.symbol.Dropout(net, p = dropout)
  output(mx.symbol.FullyConnected(net, num_hidden = out_node))
}

# One for each layer. A grid from expand.grid() holds them as a factor.
hidden_activations <- function(hidden_node, activation) {
  if (!is.null(hidden_node) && !is.numeric(hidden_node) && !is.list(hidden_node)) {
    abort_argument(hidden_node, "hidden_node", "a vector of whole numbers")
  }
  for (units in hidden_node) check_count(units, "hidden_node")
  if (is.factor(activation)) activation <- as.character(activation)
  if (!is.character(activation) || !length(activation) %in% c(1, length(hidden_node))) {
    abort_argument(activation, "activation", "one name, or one for each hidden layer")
  }
  rep_len(activation, length(hidden_node))
}
