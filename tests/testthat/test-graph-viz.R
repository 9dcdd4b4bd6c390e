small_network <- function(name = "conv") {
  net <- mx.symbol.Convolution(mx.symbol.Variable("data"),
    kernel = c(3, 5), num_filter = 4, name = name
  )
  net <- mx.symbol.BatchNorm(net, name = "bn")
  net <- mx.symbol.Activation(net, act_type = "relu", name = "act")
  mx.symbol.SoftmaxOutput(mx.symbol.Flatten(net, name = "flat"), name = "out")
}

hostile_name <- "a\"]; b'\\ <script>&lt; @@1 \u00e9"

test_that("layers and inputs are drawn, and weights and states are not", {
  tables <- mxnet:::graph_tables(small_network())
  expect_equal(tables$nodes$label, c(
    "data", "Convolution\nconv\nkernel 3 x 5, num_filter 4", "BatchNorm\nbn",
    "Activation\nact\nrelu", "Flatten\nflat", "out_label", "SoftmaxOutput\nout"
  ))
  expect_equal(match(tables$edges$from, tables$nodes$id), 1:6)
  expect_equal(match(tables$edges$to, tables$nodes$id), c(2:5, 7, 7))
  expect_equal(unique(tables$edges$label), "")
  expect_equal(mxnet:::graph_tables(mx.symbol.Variable("fc_weight"), 3)$nodes$label, "fc_weight")
})

test_that("arrows show dims in R's order, for each output of a layer", {
  expect_equal(
    mxnet:::graph_tables(small_network(), c(10, 10, 1, 1e5))$edges$label,
    c("10 x 10 x 1 x 100000", rep("8 x 6 x 4 x 100000", 3), "192 x 100000", "100000")
  )
  factors <- mx.symbol.linalg_gelqf(mx.symbol.Variable("a"), name = "qr")
  net <- mx.symbol.Group(mx.symbol.exp(factors[[2]], name = "e"), mx.symbol.Variable("b"))
  expect_equal(mxnet:::graph_tables(net, list(a = c(5, 3), b = 2))$edges$label, c("5 x 3", "3 x 3"))
  expect_error(graph.viz(net, c(5, 3)), "every input's dim", class = "mxnet_error_shape")
})

test_that("a layer's name stays text in Graphviz's source and in JSON", {
  net <- mx.symbol.load.json(small_network(hostile_name)$as.json())
  tables <- mxnet:::graph_tables(net)
  expect_match(tables$nodes$label[[2]], hostile_name, fixed = TRUE)
  dot <- mxnet:::format_dot(tables, "LR", list(text = hostile_name, font = "\"", size = 9))
  expect_match(dot, fixed = TRUE, paste0(
    "\"Convolution\\na&#34;]; b&#39;\\\\ &#60;script&#62;&#38;lt; &#64;&#64;1 \u00e9\\nkernel"
  ))
  expect_false(grepl("['<@]", dot))
})

test_that("graph.viz gives widgets, or says what to install", {
  packages <- c(graph = "DiagrammeR", vis = "visNetwork")
  for (type in names(packages)) {
    draw <- function() {
      graph.viz(small_network()$as.json(), c(9, 9, 1, 2), "LR", type, 300, graph.title = "Net")
    }
    if (requireNamespace(packages[[type]], quietly = TRUE)) {
      expect_s3_class(draw(), "htmlwidget")
      expect_equal(draw()$width, 300)
    } else {
      advice <- sprintf("install.packages(\"%s\")", packages[[type]])
      expect_error(draw(), advice, fixed = TRUE, class = "mxnet_error_unsupported")
    }
  }
})

test_that("graph.viz checks its arguments", {
  expect_error(graph.viz(list()), "must be a symbol", class = "mxnet_error_argument")
  expect_error(graph.viz("{"), class = "mxnet_error_file")
  expect_error(graph.viz(small_network(), direction = "up"), "\"TD\", \"LR\"")
  expect_error(graph.viz(small_network(), graph.width.px = NA), "graph.width.px")
})
