#' Draw a network
#'
#' Each layer is a box with its operator, its name and its main parameters. Weights and states are
#' left out. `type = "graph"` needs the package DiagrammeR, and `type = "vis"` needs visNetwork.
#'
#' @param symbol A symbol, or its JSON text.
#' @param shape The dim of the input, samples included, or a named list of dims for several inputs.
#'   With it, each arrow shows the dim of what it carries.
#' @param direction `"TD"` for top down, or `"LR"` for left to right.
#' @param type `"graph"` for a still picture, or `"vis"` for one to zoom and drag.
#' @param graph.width.px,graph.height.px The size in pixels. By default it fills the viewer.
#' @param graph.title,graph.title.font.name,graph.title.font.size A title, and its font.
#' @return An htmlwidget.
#' @examples
#' net <- mx.symbol.FullyConnected(mx.symbol.Variable("data"), num_hidden = 10, name = "fc")
#' net <- mx.symbol.SoftmaxOutput(net, name = "softmax")
#' if (requireNamespace("DiagrammeR", quietly = TRUE)) graph.viz(net, shape = c(784, 100))
#' @export
graph.viz <- function(symbol, shape = NULL, direction = "TD", type = "graph",
                      graph.width.px = NULL, graph.height.px = NULL, graph.title = NULL,
                      graph.title.font.name = "Helvetica", graph.title.font.size = 30) {
  if (is.character(symbol)) symbol <- mx.symbol.load.json(symbol)
  check_symbol(symbol)
  check_choice(direction, c("TD", "LR"))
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
    mx_abort(sprintf(
      "`type = \"%s\"` needs the package %s. Install it with install.packages(\"%s\").",
      type, package, package
    ), "unsupported")
  }
  draw <- if (type == "graph") still_widget else interactive_widget
  draw(tables, direction, title, graph.width.px, graph.height.px)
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
      direction = if (direction == "TD") "UD" else "LR", sortMethod = "directed"
    )
}

format_dot <- function(tables, direction, title) {
  nodes <- tables$nodes
  edges <- tables$edges
  lines <- c(
    sprintf("rankdir = %s", if (direction == "TD") "TB" else "LR"),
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
