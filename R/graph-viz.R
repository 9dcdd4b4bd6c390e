#' Draw a network
#'
#' Each layer is a box with its operator, its name and its main parameters. Weights and states are
#' left out. `plot()` draws with base graphics, and folds a deep network into columns. `graph.viz()`
#' gives a widget from the package DiagrammeR, or for `type = "vis"` from visNetwork. Without that
#' package it draws as `plot()` does.
#'
#' @param symbol A symbol, or its JSON text.
#' @param shape The dim of the input, samples included, or a named list of dims for several inputs.
#'   With it, each arrow shows the dim of what it carries, where that follows.
#' @param direction `"TD"` for top down (also `"TB"` or `"UD"`), `"BT"` for bottom up (also `"DU"`),
#'   `"LR"` for left to right, or `"RL"`.
#' @param type `"graph"` for a still picture, or `"vis"` for one to zoom and drag.
#' @param graph.width.px,graph.height.px A widget's size in pixels. By default it fills the viewer.
#' @param graph.title,graph.title.font.name,graph.title.font.size A title, and its font.
#' @return An htmlwidget, or after drawing with base graphics the symbol, invisibly.
#' @examples
#' net <- mx.symbol.FullyConnected(mx.symbol.Variable("data"), num_hidden = 10, name = "fc")
#' net <- mx.symbol.SoftmaxOutput(net, name = "softmax")
#' plot(net, shape = c(784, 100))
#' graph.viz(net, direction = "LR")
#' @export
graph.viz <- function(symbol, shape = NULL, direction = "TD", type = "graph",
                      graph.width.px = NULL, graph.height.px = NULL, graph.title = NULL,
                      graph.title.font.name = "Helvetica", graph.title.font.size = 30) {
  if (is.character(symbol)) symbol <- mx.symbol.load.json(symbol)
  check_symbol(symbol)
  direction <- check_direction(direction)
  check_choice(type, c("graph", "vis"))
  if (!is.null(graph.width.px)) check_number(graph.width.px, min = 1)
  if (!is.null(graph.height.px)) check_number(graph.height.px, min = 1)
  title <- if (!is.null(graph.title)) {
    list(
      text = check_string(graph.title), font = check_string(graph.title.font.name),
      size = check_number(graph.title.font.size, min = 1)
    )
  }
  tables <- graph_tables(symbol, shape)
  package <- c(graph = "DiagrammeR", vis = "visNetwork")[[type]]
  if (!requireNamespace(package, quietly = TRUE)) {
    message(sprintf("Drawing with base graphics. For a widget, install.packages(\"%s\").", package))
    plot_graph(tables, direction, title$text)
    return(invisible(symbol))
  }
  draw <- if (type == "graph") still_widget else interactive_widget
  draw(tables, direction, title, graph.width.px, graph.height.px)
}

# Scripts use the words of Graphviz and of visNetwork. The result is Graphviz's.
check_direction <- function(direction) {
  words <- c(TD = "TB", LR = "LR", TB = "TB", UD = "TB", BT = "BT", DU = "BT", RL = "RL")
  words[[check_choice(direction, names(words))]]
}

still_widget <- function(tables, direction, title, width, height) {
  DiagrammeR::grViz(format_dot(tables, direction, title), width = width, height = height)
}

# Labels are painted on a canvas as text, but the title is HTML.
interactive_widget <- function(tables, direction, title, width, height) {
  main <- if (!is.null(title)) {
    font <- gsub("[^[:alnum:] ,-]", "", title$font)
    style <- sprintf("font-family:%s;font-size:%spx;text-align:center;", font, title$size)
    list(text = as_entities(title$text), style = style)
  }
  visNetwork::visNetwork(tables$nodes, tables$edges, width = width, height = height, main = main) |>
    visNetwork::visEdges(arrows = "to", color = "gray") |>
    visNetwork::visHierarchicalLayout(
      direction = switch(direction, TB = "UD", BT = "DU", direction), sortMethod = "directed"
    )
}

format_dot <- function(tables, direction, title) {
  nodes <- tables$nodes
  edges <- tables$edges
  lines <- c(
    sprintf("rankdir = %s", direction),
    sprintf(
      "graph [label = %s, fontname = %s, fontsize = %s, labelloc = t]",
      dot_string(title$text), dot_string(title$font), title$size
    ),
    "node [style = filled, fontname = Helvetica]",
    "edge [fontname = Helvetica]",
    sprintf(
      "%d [label = %s, shape = %s, fillcolor = \"%s\"]",
      nodes$id, dot_string(nodes$label), nodes$shape, nodes$color
    ),
    sprintf("%d -> %d [label = %s]", edges$from, edges$to, dot_string(edges$label))
  )
  paste0("digraph {\n", paste0("  ", lines, "\n", collapse = ""), "}\n")
}

# DiagrammeR turns ' into " and runs R code for @@, so escaping as Graphviz asks is not enough.
dot_string <- function(x) {
  x <- as_entities(gsub("\\", "\\\\", x, fixed = TRUE))
  sprintf("\"%s\"", gsub("\n", "\\n", x, fixed = TRUE))
}

# HTML and Graphviz both read these as the characters that they stand for.
as_entities <- function(x) {
  for (character in c("&", "\"", "'", "<", ">", "@")) {
    x <- gsub(character, sprintf("&#%d;", utf8ToInt(character)), x, fixed = TRUE)
  }
  x
}
