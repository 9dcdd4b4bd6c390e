# The network that mx.fit() trains: its own perceptron, or the user's symbol.

has_embedding <- function(symbol) {
  !is.null(symbol) && "Embedding" %in% native$symbol_columns(symbol)$op
}

# The columns of a symbol's nodes, with `inputs_of(node)`, and the `output_of(node)` as a symbol.
network_nodes <- function(symbol) {
  everything <- internals(symbol)
  nodes <- native$symbol_columns(everything)
  links <- parse_links(nodes$inputs)
  outputs <- parse_links(nodes$heads)
  nodes$inputs_of <- function(node) links$node[links$user %in% node]
  nodes$output_of <- function(node) everything[[match(node, outputs$node)]]
  nodes
}

# Operators have several spellings, such as `_Minus` and `_minus`.
matches_operator <- function(operators, patterns) {
  grepl(sprintf("^_?(%s)$", paste(patterns, collapse = "|")), operators, ignore.case = TRUE)
}

# The nodes of the operators `ends` that lead to those in `from`, only `through` these patterns.
origins <- function(nodes, from, ends, through) {
  found <- integer()
  while (length(from) > 0) {
    found <- union(found, from[nodes$op[from] %in% ends])
    from <- unique(nodes$inputs_of(from[matches_operator(nodes$op[from], through)]))
  }
  found
}

# For the first layer with weights, the `channels` of its input, and whether it `is_convolution`.
# NULL if there is none, or if samples of this `dim` do not settle that.
first_layer <- function(symbol, dim) {
  nodes <- network_nodes(symbol)
  node <- which(nodes$op %in% c("FullyConnected", "Convolution", "Deconvolution", "RNN"))[1]
  if (is.na(node)) {
    return(NULL)
  }
  layer <- nodes$output_of(node)
  input <- children(layer)[[1]]
  known <- function() stats::setNames(list(c(dim, 2)), lone_input(variable_kinds(input)))
  # A network that does not fit its data gets a better error when it is bound.
  shapes <- tryCatch(
    mx.symbol.infer.shape(mx.symbol.Group(input, layer), known()),
    mxnet_error = function(error) NULL
  )
  if (is.null(shapes)) {
    return(NULL)
  }
  input_dim <- shapes$out.shapes[[1]]
  channels <- switch(nodes$op[[node]],
    FullyConnected = shapes$arg.shapes[[nodes$name[[nodes$inputs_of(node)[[2]]]]]][1],
    RNN = input_dim[[1]],
    rev(input_dim)[[2]]
  )
  list(channels = channels, is_convolution = grepl("onvolution", nodes$op[[node]]))
}

# Every layer is named, so that the counters behind the user's own layers stay as they were.
perceptron_body <- function(hidden, activation, dropout) {
  if (!is.numeric(hidden) && !is.null(hidden)) abort_argument(hidden, "hidden", "whole numbers")
  for (units in hidden) check_count(units, "hidden")
  plain <- c("relu", "tanh", "sigmoid", "softrelu", "softsign")
  check_choice(activation, c(plain, "elu", "selu", "gelu", "linear"))
  check_number(dropout, min = 0, max = 0.99)
  net <- mx.symbol.Variable("data")
  hidden <- hidden[hidden > 0]
  for (i in seq_along(hidden)) {
    net <- mx.symbol.FullyConnected(net, num_hidden = hidden[[i]], name = paste0("hidden", i))
    name <- paste0(activation, i)
    if (activation %in% plain) {
      net <- mx.symbol.Activation(net, act_type = activation, name = name)
    } else if (activation != "linear") {
      net <- mx.symbol.LeakyReLU(net, act_type = activation, slope = 1, name = name)
    }
    if (dropout > 0) net <- mx.symbol.Dropout(net, p = dropout, name = paste0("dropout", i))
  }
  net
}

with_output <- function(symbol, target) {
  graph <- native$symbol_columns(symbol)
  if (any(is_loss_operator(graph$op))) {
    check_prediction_layer(graph$op[[parse_links(graph$heads)$node[[1]]]], target)
    return(symbol)
  }
  is_classifier <- !is.null(target$levels)
  units <- if (is_classifier) length(target$levels) else nrow(target$label)
  names <- utils::tail(make.unique(c(graph$name, "output", "loss"), sep = ""), 2)
  loss <- if (is_classifier) mx.symbol.SoftmaxOutput else mx.symbol.LinearRegressionOutput
  loss(mx.symbol.FullyConnected(symbol, num_hidden = units, name = names[[1]]), name = names[[2]])
}

check_prediction_layer <- function(operator, target) {
  suitable <- if (is.null(target$levels)) {
    c("LinearRegressionOutput", "MAERegressionOutput")
  } else {
    c("SoftmaxOutput", "Softmax", if (length(target$levels) == 2) "LogisticRegressionOutput")
  }
  if (!operator %in% c(suitable, "BlockGrad", "stop_gradient")) {
    mx_abort(sprintf(
      paste(
        "The first output of `symbol` is a %s, but %s needs a %s, or a BlockGrad of the",
        "prediction grouped with your own loss."
      ),
      operator, if (is.null(target$levels)) "a numeric target" else "a factor", suitable[[1]]
    ))
  }
}

check_output_size <- function(symbol, feeds, source, target) {
  output <- native$network_shapes(symbol, fed_shapes(feeds, source$shapes))$outputs[[1]]
  size <- prod(output) / batch_size_of(source)
  classes <- length(target$levels)
  if (classes > 0 && length(output) > 0 && size != classes && !(size == 1 && classes == 2)) {
    mx_abort(class = "shape", sprintf(
      "`symbol` gives %s for each sample, but there are %d classes.",
      count_of(size, "output"), classes
    ))
  }
}
