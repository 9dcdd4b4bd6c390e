small_network <- function(name = "conv") {
  net <- mx.symbol.Convolution(mx.symbol.Variable("data"),
    kernel = c(3, 5), num_filter = 4, name = name
  )
  net <- mx.symbol.BatchNorm(net, name = "bn")
  net <- mx.symbol.Activation(net, act_type = "relu", name = "act")
  mx.symbol.SoftmaxOutput(mx.symbol.Flatten(net, name = "flat"), name = "out")
}

# The strings that `code` draws, and where.
drawn_text <- function(code) {
  file <- withr::local_tempfile()
  withr::with_pdf(file, code, compress = FALSE, useKerning = FALSE)
  lines <- readLines(file)
  utils::strcapture(
    "(\\S+) (\\S+) Tm \\((.*)\\) Tj", grep(" Tj$", lines, value = TRUE, useBytes = TRUE),
    data.frame(x = 0, y = 0, text = "")
  )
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
  sum <- mx.symbol.broadcast_add(mx.symbol.Variable("data"), mx.symbol.Variable("state"))
  expect_equal(mxnet:::graph_tables(sum, c(3, 2))$edges$label, c("3 x 2", ""))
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

test_that("graph.viz gives widgets, or draws with base graphics", {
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
      expect_message(drawn <- drawn_text(draw()), advice, fixed = TRUE)
      expect_true(all(c("Net", "BatchNorm", "9 x 9 x 1 x 2") %in% drawn$text))
    }
  }
})

test_that("graph.viz checks its arguments", {
  expect_error(graph.viz(list()), "must be a symbol", class = "mxnet_error_argument")
  expect_error(graph.viz("{"), class = "mxnet_error_file")
  expect_error(graph.viz(small_network(), direction = "up"), "\"TD\", \"LR\"")
  expect_error(graph.viz(small_network(), graph.width.px = NA), "graph.width.px")
})

test_that("plot() draws in each direction", {
  signs <- list(TD = c(0, -1), UD = c(0, -1), TB = c(0, -1), DU = 0:1, LR = 1:0, RL = c(-1, 0))
  net <- mx.symbol.exp(mx.symbol.Variable("in"), name = "to")
  for (direction in names(signs)) {
    drawn <- drawn_text(plot(net, direction = direction))
    step <- drawn[drawn$text == "to", 1:2] - drawn[drawn$text == "in", 1:2]
    expect_equal(unname(sign(trunc(unlist(step) / 20))), signs[[direction]], label = direction)
  }
  expect_equal(drawn_text(plot(mx.symbol.Variable("lone")))$text, "lone")
  expect_match(format_dot(graph_tables(net), check_direction("UD"), NULL), "rankdir = TB")
})

test_that("the nodes of a deep network with branches fit the page and do not overlap", {
  net <- mx.symbol.Variable("data")
  for (i in 1:20) net <- mx.symbol.add_n(list(net, mx.symbol.relu(net), mx.symbol.exp(net * 2)))
  tables <- graph_tables(net)
  layout <- layout_graph(tables, cbind(rep(0.5, nrow(tables$nodes)), 1), 0.3, c(7, 7))
  is_near <- function(at, size) as.matrix(stats::dist(at)) < size
  expect_equal(sum(is_near(layout$along, 0.5) & is_near(layout$across, 1)), nrow(tables$nodes))
  expect_lte(max(abs(layout$along) + 0.25, abs(layout$across) + 0.5) * layout$scale, 3.5)
  expect_equal(sum(layout$links$is_last), nrow(tables$edges))
})
