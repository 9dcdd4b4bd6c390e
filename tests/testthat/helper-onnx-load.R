# Small ONNX files, written from R. Dims are in ONNX's order, and arrays in R's.

onnx_op <- function(op, inputs, outputs, ...) {
  mxnet:::need_onnx("This test")
  mxnet:::onnx_node(op, inputs, outputs, list(...))
}

onnx_scalar <- function(x, type = NULL) mxnet:::onnx_tensor(x, type = type, dims = numeric())

# `inputs` has the dims of each, with a name for a free one. `types` has those that are not float32.
# `tensors` are arrays or messages. R's integers become int64.
onnx_test_graph <- function(nodes, inputs = list(), tensors = list(), outputs = "y", types = NULL) {
  mxnet:::need_onnx("This test")
  declare <- function(name, dims) {
    mxnet:::onnx_value_info(name, if (name %in% names(types)) types[[name]] else "float32", dims)
  }
  store <- function(name, x) {
    if (!isS4(x)) x <- mxnet:::onnx_tensor(x)
    x$name <- name
    x
  }
  mxnet:::onnx_message("Graph",
    node = nodes, input = Map(declare, names(inputs), inputs),
    initializer = Map(store, names(tensors), tensors), output = lapply(outputs, declare, NULL)
  )
}

onnx_test_file <- function(..., opset = 18, functions = list(), file = tempfile()) {
  model <- mxnet:::onnx_model(onnx_test_graph(...), opset, functions = functions)
  writeBin(mxnet:::onnx_bytes(model), file)
  file
}

onnx_test_model <- function(...) mx.onnx.load(onnx_test_file(...))

predict_columns <- function(model, x, ...) predict(model, x, array.layout = "colmajor", ...)

normal_array <- function(...) array(stats::rnorm(prod(...)), c(...))

# A convolution, a normalisation and a dense layer, with the Reshape that PyTorch writes.
onnx_small_network <- function(batch = "N", target = c(-1L, 8L)) {
  set.seed(1)
  tensors <- list(
    filters = normal_array(3, 3, 1, 2), scale = c(1, 2), shift = c(0.1, -0.1), mean = c(0.3, 0),
    var = c(2, 3), target = target, matrix = normal_array(3, 8), offset = c(1, 2, 3)
  )
  nodes <- list(
    onnx_op("Conv", c("x", "filters"), "a", pads = rep(1L, 4)),
    onnx_op("BatchNormalization", c("a", "scale", "shift", "mean", "var"), "b"),
    onnx_op("Relu", "b", "c"),
    onnx_op("MaxPool", "c", "d", kernel_shape = c(2L, 2L), strides = c(2L, 2L)),
    onnx_op("Reshape", c("d", "target"), "features"),
    onnx_op("MatMul", c("features", "matrix"), "e"),
    onnx_op("Add", c("offset", "e"), "y")
  )
  reference <- function(x) {
    a <- mx.nd.Convolution(x, tensors$filters,
      kernel = c(3, 3), pad = c(1, 1), num_filter = 2, no_bias = TRUE
    )
    each <- function(values) rep(values, each = 16)
    scores <- (as.array(a) - each(tensors$mean)) / sqrt(each(tensors$var) + 1e-5)
    b <- scores * each(tensors$scale) + each(tensors$shift)
    d <- mx.nd.Pooling(pmax(b, 0), kernel = c(2, 2), stride = c(2, 2))
    tensors$matrix %*% matrix(as.array(d), 8) + tensors$offset
  }
  list(file = onnx_test_file(nodes, list(x = list(batch, 1, 4, 4)), tensors), reference = reference)
}
