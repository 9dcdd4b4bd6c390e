test_that("a call of an operator that is left out says so", {
  for (name in names(left_out_functions)) {
    expect_error(
      getExportedValue("mxnet", name)(1, lr = 1),
      sprintf("\"%s\" is left out", left_out_functions[[name]]),
      class = "mxnet_error_unsupported"
    )
  }
  expect_error(mx.nd.cast.storage(1, "csr"), "left out", class = "mxnet_error_unsupported")
})

test_that("a graph that needs an operator that is left out names it", {
  graph <- mx.symbol.relu(mx.symbol.Variable("x"), name = "layer")$as.json()
  load_with <- function(name) mx.symbol.load.json(sub("relu", name, graph))
  for (name in c("_contrib_Proposal", "_npi_add", "_sparse_dot", "Custom", "_foreach")) {
    expect_error(
      load_with(name), sprintf("Node \"layer\".*\"%s\" is left out", name),
      class = "mxnet_error_file"
    )
  }
  expect_error(load_with("Proposal"), "no operator \"Proposal\"", class = "mxnet_error_file")
})
