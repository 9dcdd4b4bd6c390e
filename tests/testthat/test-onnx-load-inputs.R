skip_if_not_installed("RProtoBuf")
mxnet:::need_onnx("This test")

rows_of_4 <- list(x = list("N", 4))
index_tensors <- list(zero = onnx_scalar(0L), one = onnx_scalar(1L), last = -1L)

# "places" is 0, 1, ... for the samples of x.
counting_nodes <- list(
  onnx_op("Shape", "x", "dims"), onnx_op("Gather", c("dims", "zero"), "count"),
  onnx_op("Range", c("zero", "count", "one"), "places")
)

expect_batched <- function(model, x, expected, batch_size = NULL) {
  testthat::expect_identical(mxnet:::input_marks(model$symbol)$batch_size, batch_size)
  actual <- predict(model, x, array.batch.size = 2, array.layout = "colmajor")
  testthat::expect_equal(actual, expected, tolerance = 1e-6)
}

test_that("a reshape is cut into batches only if each sample's elements stay together", {
  x <- array(1:42, c(2, 3, 7))
  by_step <- list(
    onnx_op("Transpose", "x", "steps", perm = c(1L, 0L, 2L)),
    onnx_op("Reshape", c("steps", "flat"), "rows"), onnx_op("Neg", "rows", "y"),
    onnx_op("Reshape", c("y", "back"), "again"),
    onnx_op("Transpose", "again", "restored", perm = c(1L, 0L, 2L)),
    onnx_op("Reshape", c("y", "wrong"), "dealt"),
    onnx_op("Reshape", c("x", "flat"), "own"), onnx_op("Add", c("own", "y"), "both"),
    onnx_op("Reshape", c("x", "across"), "wide"), onnx_op("Transpose", "wide", "turned")
  )
  shapes <- list(flat = c(-1L, 2L), back = c(3L, -1L, 2L), wrong = c(-1L, 6L), across = c(6L, -1L))
  file <- onnx_test_file(by_step, list(x = list("N", 3, 2)), shapes)
  load <- function(output) mx.onnx.load(file, output)
  y <- -matrix(aperm(x, c(1, 3, 2)), 2)
  expect_batched(load("y"), x, y, "all")
  expect_batched(load("dealt"), x, matrix(y, 6), "all")
  expect_batched(load("both"), x, matrix(x, 2) + y, "all")
  expect_batched(load("turned"), x, t(matrix(x, 7)), "all")
  expect_batched(load("own"), x, matrix(x, 2))
  expect_batched(load("restored"), x, -x)
})

test_that("lookups are cut into batches only if each sample reads its own elements", {
  x <- normal_array(4, 7)
  nodes <- c(counting_nodes, list(
    onnx_op("Gather", c("x", "i"), "rows"),
    onnx_op("Unsqueeze", c("i", "last"), "points"), onnx_op("GatherND", c("x", "points"), "picked"),
    onnx_op("Sub", c("places", "one"), "earlier"), onnx_op("Gather", c("x", "earlier"), "lagged"),
    onnx_op("GatherND", c("x", "points"), "within", batch_dims = 1L),
    onnx_op("GatherElements", c("x", "points"), "elements", axis = 1L),
    onnx_op("Unsqueeze", c("places", "last"), "column"),
    onnx_op("Concat", c("column", "points"), "pairs", axis = 1L),
    onnx_op("GatherND", c("x", "pairs"), "paired"),
    onnx_op("Reshape", c("x", "last"), "flat"), onnx_op("Gather", c("flat", "places"), "first"),
    onnx_op("Mul", c("places", "four"), "starts"), onnx_op("Add", c("starts", "one"), "seconds"),
    onnx_op("Gather", c("flat", "seconds"), "second")
  ))
  tensors <- c(index_tensors, four = onnx_scalar(4L))
  file <- onnx_test_file(nodes, c(rows_of_4, list(i = list("N"))), tensors, types = c(i = "int64"))
  load <- function(output) mx.onnx.load(file, output)
  i <- c(1, 0, 0, 1, 1, 0, 1)
  data <- list(x = x, i = i)
  expect_batched(load("rows"), data, x[, i + 1], "all")
  expect_batched(load("picked"), data, x[, i + 1], "all")
  expect_batched(load("lagged"), x, x[, c(7, 1:6)], "all")
  expect_batched(load("first"), x, x[1:7], "all")
  own <- x[cbind(i + 1, 1:7)]
  expect_batched(load("within"), data, own)
  expect_batched(load("elements"), data, matrix(own, 1))
  expect_batched(load("paired"), data, own)
  expect_batched(load("second"), x, x[2, ])
})

test_that("nothing made from a network whose samples interact cuts the data up", {
  nodes <- list(onnx_op("CumSum", c("x", "zero"), "sums"), onnx_op("Neg", "sums", "y"))
  model <- onnx_test_model(nodes, rows_of_4, index_tensors)
  x <- matrix(1, 4, 7)
  with_symbol <- function(symbol) replace(model, "symbol", list(symbol))
  expect_batched(with_symbol(model$symbol * 2), x, -2 * col(x), "all")
  expect_batched(with_symbol(internals(model$symbol)[["sums_output"]]), x, col(x), "all")
  fed <- model$symbol$apply(list(x = mx.symbol.Variable("data") * 3))
  expect_batched(with_symbol(fed), x, -3 * col(x), "all")

  iter <- mx.io.arrayiter(x, numeric(7), batch.size = 2)
  expect_error(predict(model, iter), "cannot be cut into batches")
  net <- mx.symbol.LinearRegressionOutput(mx.symbol.FullyConnected(model$symbol, num.hidden = 1))
  train <- function(...) mx.model.FeedForward.create(net, ..., num.round = 1, verbose = FALSE)
  expect_error(train(x, numeric(7), array.layout = "colmajor"), "cannot be cut into batches")
  whole <- list2env(mxnet:::field_iterator(list(data = x, label = numeric(7)), NULL))
  class(whole) <- "Rcpp_MXArrayDataIter"
  expect_s3_class(train(whole), "MXFeedForwardModel")
  expect_error(train(whole, ctx = list(mx.cpu(0), mx.cpu(1))), "cannot be cut into batches")
})

test_that("inputs may differ in their first dims, unless the file gives those one name", {
  nodes <- list(
    onnx_op("Gemm", c("x", "d"), "scores", transB = 1L), onnx_op("Add", c("x", "d"), "y")
  )
  file <- onnx_test_file(nodes, c(rows_of_4, list(d = list("D", 4))))
  x <- normal_array(4, 3)
  d <- normal_array(4, 5)
  expect_batched(mx.onnx.load(file, "scores"), list(x = x, d = d), crossprod(d, x), "all")
  expect_batched(mx.onnx.load(file), list(x = x, d = d[, 1, drop = FALSE]), x + d[, 1])
  expect_batched(mx.onnx.load(file), list(x = x, d = d[, 1:3]), x + d[, 1:3])
  named <- onnx_test_model(nodes, c(rows_of_4, list(d = list("N", 4))))
  expect_error(
    predict_columns(named, list(x = x, d = d[, 1, drop = FALSE])),
    class = "mxnet_error_shape"
  )
})

test_that("float64 inputs are not rounded", {
  nodes <- list(onnx_op("Sub", c("x", "start"), "y"))
  tensors <- list(start = onnx_scalar(1.7e9, "float64"))
  model <- onnx_test_model(nodes, list(x = list("N", 2)), tensors, types = c(x = "float64"))
  x <- matrix(1.7e9 + 1:10 / 7, 2)
  for (given in list(x, list(x = x), mx.nd.array(x, dtype = "float64"))) {
    expect_identical(predict_columns(model, given, array.batch.size = 2), x - 1.7e9)
  }
  expect_identical(predict(model, t(x)), x - 1.7e9)
  expect_identical(predict(model, as.data.frame(t(x))), x - 1.7e9)
  slope <- mx.grad(function(x) sum(predict_columns(model, x)^2))(x)
  expect_equal(as.array(slope), 2 * (x - 1.7e9))
  expect_error(predict(model, mx.io.arrayiter(x, numeric(5), batch.size = 5)), "round to float32")
})

test_that("an input may have gaps only if the graph looks for them", {
  nodes <- list(
    onnx_op("Neg", "x", "negated"), onnx_op("IsNaN", "negated", "is_gap"),
    onnx_op("Where", c("is_gap", "fill", "x"), "y")
  )
  for (type in c("float32", "float64")) {
    inputs <- list(x = list("N"), fill = list("N"))
    model <- onnx_test_model(nodes, inputs, types = c(x = type, fill = type))
    expect_batched(model, list(x = c(1, NA, NaN), fill = 4:6), c(1, 5, 6))
    expect_error(predict(model, list(x = 1, fill = NA)), "`X\\$fill` has NA")
  }
})

test_that("picking columns of the data does not make weights of their mean and scale", {
  nodes <- list(
    onnx_op("Gather", c("x", "columns"), "a", axis = 1L), onnx_op("Sub", c("a", "mean"), "b"),
    onnx_op("Mul", c("b", "scale"), "c"), onnx_op("MatMul", c("c", "w"), "y")
  )
  tensors <- list(columns = c(0L, 2L), mean = c(3, 4), scale = c(5, 6), w = normal_array(3, 2))
  expect_named(onnx_test_model(nodes, rows_of_4, tensors)$arg.params, "w_weight")
})

test_that("an error of R's within an importer is not blamed on the file", {
  expect_error(
    onnx_test_model(list(onnx_op("Concat", "x", "y")), rows_of_4), "fault is in mxnet.*axis",
    class = "mxnet_error_import"
  )
})
