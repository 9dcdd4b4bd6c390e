small_net <- function() {
  net <- mx.symbol.FullyConnected(mx.symbol.Variable("data"), num.hidden = 3, name = "fc")
  mx.symbol.SoftmaxOutput(mx.symbol.BatchNorm(net, name = "bn"), name = "sm")
}

test_that("a symbol lists its parts", {
  net <- small_net()
  expect_identical(class(net), "Rcpp_MXSymbol")
  expect_identical(
    net$arguments, c("data", "fc_weight", "fc_bias", "bn_gamma", "bn_beta", "sm_label")
  )
  expect_identical(net$auxiliary.states, c("bn_moving_mean", "bn_moving_var"))
  expect_identical(net$outputs, "sm_output")
  expect_identical(net$get.children()$outputs, c("bn_output", "sm_label"))
  expect_null(children(mx.symbol.Variable("x")))
  expect_identical(net$get.internals()$get.output(4)$outputs, "fc_output")
  expect_identical(outputs(internals(net)[["fc_output"]]), "fc_output")
  expect_identical(outputs(mx.symbol.Group(list(net, net[[1]]))), rep("sm_output", 2))
  expect_match(net$debug.str(), "num_hidden = 3")
  expect_output(print(net), "Outputs: sm_output")
  expect_error(net[[2]], class = "mxnet_error_argument")
  expect_error(net$argument.names, class = "mxnet_error_argument")
})

test_that("unnamed nodes are counted from 0, and only the user's", {
  names <- in_new_process(function() {
    x <- mxnet::mx.symbol.Variable("x")
    named <- mxnet::mx.symbol.FullyConnected(x, num_hidden = 1, name = "fc") %/% 2
    mxnet::mx.symbol.load.json(named$as.json())
    mxnet::mx.nd.ones(1) / 2
    mxnet::outputs(mxnet::mx.symbol.Group(
      mxnet::mx.symbol.FullyConnected(x, num_hidden = 1),
      mxnet::mx.symbol.FullyConnected(x, num_hidden = 1),
      mxnet::mx.symbol.Softmax(x), x + x, x / 2
    ))
  })
  stems <- c("fullyconnected0", "fullyconnected1", "softmax0", "_plus0", "_divscalar0")
  expect_identical(names, paste0(stems, "_output"))
})

test_that("shapes are inferred in R's order", {
  shapes <- mx.symbol.infer.shape(small_net(), data = c(5, 8))
  expect_identical(shapes$arg.shapes$fc_weight, c(5L, 3L))
  expect_identical(shapes$arg.shapes$sm_label, 8L)
  expect_identical(shapes$out.shapes, list(sm_output = c(3L, 8L)))
  expect_identical(shapes$aux.shapes$bn_moving_var, 3L)
  expect_identical(small_net()$infer.shape(list(data = c(5, 8))), shapes)
  expect_null(mx.symbol.infer.shape(small_net()))
  total <- mx.symbol.Variable("a") + mx.symbol.Variable("b")
  expect_identical(mx.symbol.infer.shape(total, b = c(2, 3))$arg.shapes$a, 2:3)
  expect_error(
    mx.symbol.infer.shape(small_net(), data = c(5, 8), fc_weight = c(4, 3)), "\"fc\".*4 x 3",
    class = "mxnet_error_shape"
  )
})

test_that("attributes can be added", {
  x <- mx.symbol.Variable("x")
  x$attributes <- list(ctx_group = "one")
  x$attributes$note <- 2
  expect_identical(x$attributes, list(ctx_group = "one", note = "2"))
  expect_error(x$arguments <- "y", class = "mxnet_error_argument")
})

test_that("mx.apply() replaces variables in a copy", {
  net <- small_net()
  changed <- mx.apply(net, data = mx.symbol.Variable("image"), name = "top")
  expect_identical(arguments(changed)[[1]], "image")
  expect_identical(outputs(changed), "top_output")
  expect_identical(arguments(net)[[1]], "data")
  layer <- mx.symbol.relu(mx.symbol.Variable("x"))
  expect_identical(arguments(mx.apply(layer, x = mx.symbol.Variable("y"))), "y")
})

test_that("a graph 100,000 nodes deep builds, saves, runs and is freed", {
  net <- mx.symbol.Variable("x")
  for (i in 1:100000) net <- net + 1
  net <- mx.symbol.load.json(net$as.json())
  exec <- mx.simple.bind(net, mx.cpu(), grad.req = "write", x = 1)
  mx.exec.forward(exec)
  mx.exec.backward(exec, 2)
  expect_identical(as.array(exec$outputs[[1]]), 100000)
  expect_identical(as.array(exec$grad.arrays$x), 2)
  rm(net, exec)
  gc()
})
