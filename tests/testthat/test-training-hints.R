# What the saved file gives each variable, which is where MXNet looks.
saved_hint <- function(symbol, key = "__lr_mult__") {
  nodes <- Filter(function(node) node$op == "null", jsonlite::parse_json(symbol$as.json())$nodes)
  values <- lapply(nodes, function(node) node$attrs[[key]])
  unlist(stats::setNames(values, vapply(nodes, `[[`, "", "name")))
}

hinted_layer <- function(...) {
  mx.symbol.FullyConnected(mx.symbol.Variable("x"), num_hidden = 2, name = "fc", ...)
}

test_that("a layer's hints go to its weights, and to nothing else", {
  layer <- hinted_layer(lr.mult = 0, wd_mult = 0.5, `__init__` = '["one", {}]')
  net <- mx.symbol.BatchNorm(layer, name = "bn", lr_mult = 2)
  net <- mx.symbol.SoftmaxOutput(net, name = "out", lr_mult = 3)
  expected <- c(fc_weight = "0", fc_bias = "0", bn_gamma = "2", bn_beta = "2")
  expect_identical(saved_hint(net), expected)
  expect_identical(variable_attribute(net, "__lr_mult__"), expected)
  expect_identical(saved_hint(net, "__wd_mult__"), c(fc_weight = "0.5", fc_bias = "0.5"))
  expect_identical(saved_hint(net, "__init__")[["fc_weight"]], '["one", {}]')
  expect_identical(internals(net)[["fc_bias"]]$attributes$`__lr_mult__`, "0")
})

test_that("a variable's own hint comes first, and a layer does not change a given variable", {
  weight <- mx.symbol.Variable("w")
  bias <- mx.symbol.Variable("b", lr_mult = 2, wd_mult = 0)
  net <- hinted_layer(weight = weight, bias = bias, lr_mult = 0)
  expect_identical(saved_hint(net), c(w = "0", b = "2"))
  expect_identical(saved_hint(net, "__wd_mult__"), c(b = "0"))
  expect_null(saved_hint(hinted_layer(weight = weight)))
  expect_identical(saved_hint(weight * mx.symbol.Variable("w", lr_mult = 0)), c(w = "0"))
  expect_error(mx.symbol.Variable("w", lr_mult = "slow"), "lr_mult", class = "mxnet_error")
})

test_that("hints can be assigned later, and the latest holds", {
  net <- mx.symbol.load.json(hinted_layer(lr_mult = 1)$as.json())
  net$attributes$lr_mult <- 0
  expect_identical(saved_hint(net), c(fc_weight = "0", fc_bias = "0"))
  bias <- internals(net)[["fc_bias"]]
  bias$attributes <- list(lr_mult = 3)
  net$attributes$note <- "unrelated"
  expect_identical(saved_hint(net), c(fc_weight = "0", fc_bias = "3"))
})

test_that("the unmarked hints of early files are read", {
  net <- mx.symbol.load.json('{"nodes": [
    {"op": "null", "name": "x", "inputs": []},
    {"op": "null", "name": "w", "attr": {"wd_mult": "0.3"}, "inputs": []},
    {"op": "null", "name": "b", "inputs": []},
    {"op": "FullyConnected", "name": "fc", "param": {"num_hidden": "2"},
     "attr": {"lr_mult": "0.1", "bias_lr_mult": "2"}, "inputs": [[0, 0], [1, 0], [2, 0]]}
  ], "heads": [[3, 0]]}')
  expect_identical(saved_hint(net), c(w = "0.1", b = "2"))
  expect_identical(saved_hint(net, "__wd_mult__"), c(w = "0.3"))
})
