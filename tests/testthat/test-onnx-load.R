skip_if_not_installed("RProtoBuf")

test_that("a network predicts at any batch size on each device, and survives being stored", {
  network <- onnx_small_network()
  model <- mx.onnx.load(network$file)
  x <- normal_array(4, 4, 1, 5)
  expected <- network$reference(x)
  expect_equal(model$input.shape, list(x = c(4, 4, 1, NA)))
  for (ctx in test_contexts()) {
    expect_equal(predict(model, x, ctx, array.batch.size = 2), expected, tolerance = 1e-5)
  }
  expect_equal(predict(unserialize(serialize(model, NULL)), x), expected, tolerance = 1e-5)
  prefix <- tempfile()
  mx.model.save(model, prefix, 1)
  expect_equal(predict(mx.model.load(prefix, 1), x), expected, tolerance = 1e-5)
  expect_error(predict(model, normal_array(6, 6, 1, 2)), "needs dim 4 x 4 x 1 x any")
})

test_that("layers become the package's own, with the file's names", {
  model <- mx.onnx.load(onnx_small_network()$file)
  ops <- mxnet:::native$symbol_columns(model$symbol)$op
  expect_equal(
    setdiff(ops, c("null", "_declared")),
    c("Convolution", "BatchNorm", "relu", "Pooling", "Reshape", "FullyConnected")
  )
  weights <- c("filters", "scale", "shift", "matrix", "offset")
  expect_named(model$arg.params, paste0(weights, "_weight"))
  expect_named(model$aux.params, c("mean_moving_mean", "var_moving_var"))
  expect_true("features_output" %in% outputs(internals(model$symbol)))
})

test_that("a batch size that the file fixes is freed", {
  x <- normal_array(4, 4, 1, 5)
  for (size in 1:2) {
    network <- onnx_small_network(size, c(size, 8L))
    seed <- .Random.seed
    model <- mx.onnx.load(network$file)
    expect_identical(.Random.seed, seed)
    expect_equal(model$input.shape$x, c(4, 4, 1, NA))
    expect_equal(predict(model, x), network$reference(x), tolerance = 1e-5)
  }
})

test_that("a batch of one that cannot be freed is fed a sample at a time", {
  nodes <- list(onnx_op("ReduceMax", "x", "top"), onnx_op("Sub", c("x", "top"), "y"))
  model <- onnx_test_model(nodes, list(x = c(1, 3)))
  x <- normal_array(3, 4)
  expect_equal(model$input.shape$x, c(3, 1))
  expect_equal(predict_columns(model, x), sweep(x, 2, apply(x, 2, max)), tolerance = 1e-6)
})

test_that("data whose last dimension holds no samples is not cut into batches", {
  nodes <- list(onnx_op("CumSum", c("x", "axis"), "sums"), onnx_op("Add", c("sums", "start"), "y"))
  inputs <- list(x = list("steps", 2), start = 2)
  model <- onnx_test_model(nodes, inputs, list(axis = onnx_scalar(0L)))
  prefix <- tempfile()
  mx.model.save(model, prefix, 1)
  data <- list(x = matrix(1, 2, 300), start = c(0, 10))
  for (each in list(model, mx.model.load(prefix, 1))) {
    expect_equal(predict_columns(each, data), rbind(1:300, 11:310))
  }
})

test_that("nor is data whose places along that dimension matter", {
  counted <- list(
    onnx_op("Shape", "x", "dims"), onnx_op("Squeeze", "dims", "steps"),
    onnx_op("Range", c("zero", "steps", "one"), "places"), onnx_op("Add", c("x", "added"), "y")
  )
  tensors <- list(zero = onnx_scalar(0L), one = onnx_scalar(1L), zeros = 0L, table = 0:9 + 0)
  for (node in list(
    onnx_op("Cast", "places", "added", to = 1L), onnx_op("Gather", c("table", "places"), "added"),
    onnx_op("Slice", c("table", "zeros", "dims"), "added")
  )) {
    model <- onnx_test_model(append(counted, list(node), 3), list(x = list("steps")), tensors)
    expect_equal(predict(model, numeric(5), array.batch.size = 2), 0:4)
  }
})

test_that("shape arithmetic settles at binding", {
  # y = reshape(x, [N, steps / 2, 2 * 3]) / sqrt(steps) + positions[:steps / 2]
  nodes <- list(
    onnx_op("Shape", "x", "dims"),
    onnx_op("Gather", c("dims", "one"), "steps"),
    onnx_op("Div", c("steps", "two"), "half"),
    onnx_op("Slice", c("dims", "zeros", "ones"), "batch"),
    onnx_op("Unsqueeze", c("half", "zeros"), "halves"),
    onnx_op("Concat", c("batch", "halves", "rest"), "target", axis = 0L),
    onnx_op("Reshape", c("x", "target"), "pairs"),
    onnx_op("Cast", "steps", "real", to = 1L),
    onnx_op("Sqrt", "real", "root"),
    onnx_op("Div", c("pairs", "root"), "scaled"),
    onnx_op("Slice", c("positions", "zeros", "halves"), "used"),
    onnx_op("Add", c("scaled", "used"), "y")
  )
  positions <- normal_array(6, 10)
  model <- onnx_test_model(nodes, list(x = list("N", "steps", 3)), list(
    one = onnx_scalar(1L), two = onnx_scalar(2L), zeros = 0L, ones = 1L, rest = -1L,
    positions = positions
  ))
  for (steps in c(2, 14)) {
    x <- normal_array(3, steps, 5)
    expected <- array(x, c(6, steps / 2, 5)) / sqrt(steps) + c(positions[, seq_len(steps / 2)])
    expect_equal(predict(model, x, array.batch.size = 2), expected, tolerance = 1e-6)
  }
  expect_error(predict(model, normal_array(3, 22, 1)), class = "mxnet_error_shape")
})

test_that("fine-tuning trains the weights, and neither masks nor scales", {
  set.seed(1)
  tensors <- list(
    center = c(0.5, 0.2), w = normal_array(3, 2), b = c(0.1, 0.2, 0.3), mask = c(0, 0, -Inf),
    keep = c(1, 1, 0), half = onnx_scalar(0.5)
  )
  nodes <- list(
    onnx_op("Sub", c("x", "center"), "a"), onnx_op("MatMul", c("a", "w"), "c"),
    onnx_op("Mul", c("c", "half"), "d"), onnx_op("Add", c("d", "b"), "e"),
    onnx_op("Mul", c("e", "keep"), "f"), onnx_op("Add", c("f", "mask"), "y")
  )
  model <- onnx_test_model(nodes, list(x = c(1, 2)), tensors)
  expect_named(model$arg.params, c("w_weight", "b_weight"))
  x <- normal_array(2, 64)
  y <- as.numeric(x[1, ] > x[2, ])
  tuned <- mx.model.FeedForward.create(mx.symbol.SoftmaxOutput(model$symbol), x, y,
    arg.params = model$arg.params, aux.params = model$aux.params, array.layout = "colmajor",
    num.round = 30, array.batch.size = 16, learning.rate = 0.5, verbose = FALSE
  )
  expect_gt(mean(max.col(t(predict(tuned, x))) - 1 == y), 0.9)
  expect_equal(lapply(tuned$aux.params, as.array), lapply(model$aux.params, as.array))
})

test_that("gradients reach the input of an imported network", {
  w <- normal_array(3, 2)
  nodes <- list(onnx_op("MatMul", c("x", "w"), "y"))
  model <- onnx_test_model(nodes, list(x = list("N", 2)), list(w = w))
  slope <- mx.grad(function(x) sum(predict_columns(model, x)))(normal_array(2, 4))
  expect_equal(as.array(slope), matrix(colSums(w), 2, 4), tolerance = 1e-6)
})

test_that("integers stay exact, or are refused", {
  nodes <- list(onnx_op("Add", c("id", "big"), "y"), onnx_op("Gather", c("table", "id"), "row"))
  file <- onnx_test_file(nodes, list(id = list("N")), list(big = 2000000001L, table = diag(3)),
    outputs = c("y", "row"), types = c(id = "int64")
  )
  results <- predict(mx.onnx.load(file), c(2, -3), all.outputs = TRUE)
  expect_identical(results, list(y_output = 2000000001 + c(2, -3), row_output = diag(3)[, c(3, 1)]))
  expect_error(predict(mx.onnx.load(file), 3, all.outputs = TRUE), "outside an axis of length 3")
  sums <- mx.onnx.load(file, outputs = "y")
  expect_error(predict(sums, 0.5), "whole numbers")
  expect_identical(predict(sums, c(2^24 + 1, 2^40 + 1)), 2000000001 + c(2^24 + 1, 2^40 + 1))
  expect_error(predict(sums, 2^53 + 2), "below 9007199254740992")
  expect_error(predict(sums, mx.io.arrayiter(2^24 + 1, 0, batch.size = 1)), "below 16777216")
})

test_that("an input is never left blank", {
  nodes <- list(onnx_op("Add", c("x", "label"), "y"))
  model <- onnx_test_model(nodes, list(x = list("N"), label = list("N")))
  expect_equal(predict(model, list(x = 1:2, label_input = 3:4)), c(4, 6))
  expect_error(predict(model, list(x = 1:2)), "label_input")
})

test_that("inputs can be fixed, and inner tensors chosen", {
  nodes <- list(onnx_op("Reshape", c("x", "dims"), "inner"), onnx_op("NonZero", "inner", "y"))
  file <- onnx_test_file(nodes, list(x = NULL, dims = 2), types = c(dims = "int64"))
  load <- function(...) mx.onnx.load(file, outputs = "inner", ...)
  expect_error(load(), "has no dims")
  expect_error(load(input.shape = list(x = c(2, 3, NA))), "depend on the input \"dims\"")
  model <- load(input.shape = list(x = c(2, 3, NA)), constants = list(dims = c(0, 6)))
  expect_equal(predict(model, array(1:24, c(2, 3, 4))), matrix(1:24, 6))
  expect_error(load(constants = list(dim = 1)), "but the inputs are \"x\", \"dims\"")
  expect_error(load(constants = list(dims = 1:3)), "declares dim 2")
  expect_error(load(input.shape = list(x = 0)), "with NA where it is free")
})

test_that("a branch is chosen by shapes, also within a function", {
  branch <- function(op) onnx_test_graph(list(onnx_op(op, "a", "result")), outputs = "result")
  slope <- mxnet:::onnx_message("Attribute", name = "alpha", type = 1, ref_attr_name = "slope")
  leak <- onnx_op("LeakyRelu", "c", "b")
  leak$attribute <- list(slope)
  body <- list(
    onnx_op("Shape", "a", "width", start = 1L), onnx_op("Constant", NULL, "two", value_int = 2L),
    onnx_op("Equal", c("width", "two"), "is_pair"),
    onnx_op("If", "is_pair", "c", then_branch = branch("Neg"), else_branch = branch("Identity")),
    leak
  )
  functions <- list(mxnet:::onnx_message("Function",
    name = "F", domain = "own", input = "a", output = "b", node = body,
    attribute_proto = list(mxnet:::onnx_attribute("slope", 0.5))
  ))
  nodes <- list(
    mxnet:::onnx_node("F", "x", "once", domain = "own"),
    mxnet:::onnx_node("F", "once", "y", list(slope = 0.25), domain = "own")
  )
  load <- function(width) onnx_test_model(nodes, list(x = list("N", width)), functions = functions)
  expect_equal(predict_columns(load(2), cbind(c(8, -8))), cbind(c(4, -2)))
  expect_equal(predict_columns(load(3), cbind(c(8, -8, 0))), cbind(c(8, -1, 0)))
  expect_error(load("width"), "Fix that with `input.shape`", class = "mxnet_error_unsupported")
})

test_that("what is left out is named, all at once", {
  nodes <- list(
    onnx_op("NonZero", "x", "a"), mxnet:::onnx_node("Relu", "a", "b", domain = "com.example"),
    onnx_op("Unique", "b", "y"), onnx_op("Compress", "x", "unused")
  )
  expect_error(
    onnx_test_model(nodes, list(x = 3)), "left out: NonZero, Unique, com.example.Relu[.]",
    class = "mxnet_error_unsupported"
  )
  relu <- function(...) list(onnx_op("Relu", "x", "y", ...))
  expect_error(onnx_test_model(relu(novel = 1L), list(x = 3)), "attribute \"novel\" is left out")
  expect_error(onnx_test_model(relu(), list(x = 3), opset = 99), "opset 99")
  expect_error(onnx_test_model(relu(), list(x = 3), types = c(x = "string")), "type string")
})
