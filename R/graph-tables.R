# What graph.viz() draws: `nodes` with id, label, shape and color, and `edges` with from, to and
# label. Ids are positions in the symbol's list of nodes.
graph_tables <- function(symbol, shape = NULL) {
  graph <- native$symbol_columns(symbol)
  inputs <- parse_links(graph$inputs)
  is_variable <- graph$op == "null"
  is_shown <- !(is_variable & grepl(parameter_name_pattern, graph$name))
  is_shown[parse_links(graph$heads)$node] <- TRUE
  layers <- paste0(graph$op, "\n", graph$name, layer_details(graph))
  nodes <- data.frame(
    id = seq_along(graph$op), label = ifelse(is_variable, graph$name, layers),
    shape = ifelse(is_variable, "ellipse", "box"), color = layer_colors(graph$op)
  )
  dims <- link_dims(symbol, shape, inputs)
  edges <- data.frame(from = inputs$node, to = inputs$user, label = dims)
  list(nodes = nodes[is_shown, ], edges = edges[is_shown[edges$from], ])
}

parameter_name_pattern <- paste0(
  "[._](weight|bias|gamma|beta|parameters|(moving|running)_(mean|var)|state([._]cell)?)$"
)

# From one JSON list of [node, output, version] for each user. Nodes then count from 1.
parse_links <- function(json) {
  links <- jsonlite::parse_json(paste0("[", toString(json), "]"))
  triples <- matrix(as.integer(unlist(links)), nrow = 3)
  data.frame(
    user = rep(seq_along(links), lengths(links)), node = triples[1, ] + 1L, output = triples[2, ]
  )
}

# A bare dim is that of the data.
input_shapes <- function(symbol, shape) {
  input <- c(intersect("data", arguments(symbol)), arguments(symbol), "data")[[1]]
  if (is.list(shape)) shape else stats::setNames(list(shape), input)
}

# Text such as "784 x 100" for each link, or "" where `shape` does not settle it.
link_dims <- function(symbol, shape, links) {
  if (is.null(shape)) {
    return(character(nrow(links)))
  }
  everything <- internals(symbol)
  dims <- native$symbol_output_shapes(everything, input_shapes(symbol, shape))
  outputs <- parse_links(native$symbol_columns(everything)$heads)
  at <- match(paste(links$node, links$output), paste(outputs$node, outputs$output))
  vapply(unname(dims[at]), function(dim) paste(sprintf("%.0f", dim), collapse = " x "), "")
}

# For each node, a line such as "\nkernel 3 x 5, num_filter 20", or nothing.
layer_details <- function(graph) {
  keys <- c("act_type", "pool_type", "mode", "kernel", "stride", "num_filter", "num_hidden")
  shown <- which(graph$attribute_key %in% keys)
  shown <- shown[order(match(graph$attribute_key[shown], keys))]
  values <- strsplit(gsub("[][() ]", "", graph$attribute_value[shown]), ",", fixed = TRUE)
  values <- vapply(values, function(entries) paste(rev(entries), collapse = " x "), "")
  details <- sub("^(act_type|pool_type|mode) ", "", paste(graph$attribute_key[shown], values))
  nodes <- factor(as.integer(graph$attribute_node[shown]), seq_along(graph$op))
  by_node <- split(details[nzchar(values)], nodes[nzchar(values)])
  sub("^\n$", "", paste0("\n", vapply(by_node, toString, "")))
}

layer_colors <- function(operators) {
  palette <- c(
    "^null$" = "#b8e0d2",
    "^(FullyConnected|Convolution|Deconvolution|Embedding|RNN)$" = "#f7b9a8",
    "^(Activation|LeakyReLU|relu|sigmoid|tanh)$" = "#fdf0b0",
    "Norm|^LRN$" = "#d5cdec",
    "Pooling$" = "#b3d4ee",
    "Output$|Loss$|^Softmax$" = "#c9e7a0"
  )
  colors <- rep("#e4e4e4", length(operators))
  for (pattern in names(palette)) colors[grepl(pattern, operators)] <- palette[[pattern]]
  colors
}
