test_that("every operator has a case", {
  tested <- character()
  record <- function(name, ...) tested <<- c(tested, name)
  visit_op_cases(test_path(), record, record)
  operators <- vapply(mxnet:::operator_table(), `[[`, "", "name")
  expect_setequal(tested, operators)
})

residual_network <- function() {
  unit <- function(x, name, filters, kernel = c(3, 3), stride = c(1, 1)) {
    x <- mx.symbol.Convolution(x,
      kernel = kernel, stride = stride, pad = kernel %/% 2, num_filter = filters, no_bias = TRUE,
      name = name
    )
    mx.symbol.BatchNorm(x, fix_gamma = FALSE, name = paste0(name, "_bn"))
  }
  relu <- function(x, name) mx.symbol.Activation(x, act_type = "relu", name = name)
  x <- mx.symbol.Convolution(mx.symbol.Variable("data"),
    kernel = c(3, 3), num_filter = 8, name = "stem"
  )
  x <- relu(x, "stem_relu")
  x <- relu(unit(relu(unit(x, "a", 8), "a_relu"), "b", 8) + x, "b_relu")
  main <- unit(x, "c", 12, stride = c(2, 2))
  shortcut <- unit(x, "d", 12, kernel = c(1, 1), stride = c(2, 2))
  x <- mx.symbol.Concat(list(relu(main + shortcut, "c_relu"), main), num.args = 2, name = "join")
  x <- mx.symbol.Pooling(x, kernel = c(2, 2), stride = c(2, 2), name = "pool")
  x <- mx.symbol.FullyConnected(x, num_hidden = 9, name = "hidden")
  x <- mx.symbol.Activation(x, act_type = "tanh", name = "hidden_tanh")
  mx.symbol.SoftmaxOutput(mx.symbol.FullyConnected(x, num_hidden = 4, name = "fc"), name = "out")
}

# The prediction, and then all that a training step produces.
run_without <- function(rewrites, symbol, inputs, ctx) {
  before <- Sys.getenv("MXNET_DISABLE_REWRITES")
  on.exit(Sys.setenv(MXNET_DISABLE_REWRITES = before))
  Sys.setenv(MXNET_DISABLE_REWRITES = rewrites)
  exec <- bind_inputs(symbol, inputs, ctx, "write")
  mx.exec.forward(exec, is.train = FALSE)
  predicted <- exec$outputs
  gradients <- run_training(exec, list())
  lapply(c(predicted, exec$outputs, gradients, exec$aux.arrays), as.array)
}

test_that("rewrites do not change what a residual network computes", {
  set.seed(1)
  symbol <- residual_network()
  inputs <- draw_inputs(symbol, c(11, 10, 3, 5), draw_between(-0.3, 0.3))
  positive <- grepl("_(gamma|moving_var)$", names(inputs))
  inputs[positive] <- lapply(inputs[positive], `+`, 1)
  inputs$out_label <- c(0, 3, 1, 2, 1)
  for (ctx in test_contexts()) {
    plain <- run_without("all", symbol, inputs, ctx)
    expect_gt(max(abs(plain$stem_weight)), 0.01)
    for (rewrites in c("", "layout", "epilogue", "fusion", "in_place", "reuse")) {
      expect_close(run_without(rewrites, symbol, inputs, ctx), plain, paste("Without", rewrites))
    }
  }
})
