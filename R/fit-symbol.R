# What mx.fit() needs to know about a symbol of the user's.

has_embedding <- function(symbol) {
  !is.null(symbol) && native$symbol_has_operator(symbol, "Embedding")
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

has_loss_layer <- function(symbol) {
  !is.null(symbol) && any(is_loss_operator(native$symbol_columns(symbol)$op))
}

check_prediction_layer <- function(symbol, target) {
  graph <- native$symbol_columns(symbol)
  operator <- graph$op[[parse_links(graph$heads)$node[[1]]]]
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

check_output_size <- function(symbol, feeds, shapes, target) {
  output <- native$network_shapes(symbol, fed_shapes(feeds, shapes))$outputs[[1]]
  size <- prod(output) / last(shapes$data)
  classes <- length(target$levels)
  if (classes > 0 && length(output) > 0 && size != classes && !(size == 1 && classes == 2)) {
    mx_abort(class = "shape", sprintf(
      "`symbol` gives %s for each sample, but there are %d classes.",
      count_of(size, "output"), classes
    ))
  }
}
