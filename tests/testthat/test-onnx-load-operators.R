# tools/onnx/run.sh has ONNX's own tests of every operator. These are for the importers with the
# most to get wrong, and for what those tests leave open.

skip_if_not_installed("RProtoBuf")

# Checks one node on the array `x`, with its dims declared and with them free. `tensors` are its
# further inputs.
expect_node <- function(op, x, expected, tensors = list(), ..., opset = 18) {
  names(tensors) <- sprintf("t%d", seq_along(tensors))
  inputs <- replace(names(tensors), vapply(tensors, is.null, NA), "")
  nodes <- list(onnx_op(op, c("x", inputs), "y", ...))
  for (dims in list(rev(dim(x)), NA * dim(x))) {
    model <- onnx_test_model(nodes, list(x = dims), tensors[nzchar(inputs)], opset = opset)
    result <- mxnet:::run_imported(model, list(x = mx.nd.array(x)))[[1]]
    testthat::expect_equal(as.array(result), expected, tolerance = 1e-5, label = op)
  }
}

row_of <- function(...) array(c(...), c(length(c(...)), 1, 1))

test_that("windows are padded, rounded and dilated as ONNX says", {
  x <- row_of(1, 2, 3, 4, 5, 6)
  ones <- list(row_of(1, 1, 1))
  expect_node("Conv", x, row_of(6, 12, 11), ones, auto_pad = "SAME_UPPER", strides = I(2L))
  expect_node("Conv", x, row_of(3, 9, 15), ones, auto_pad = "SAME_LOWER", strides = I(2L))
  expect_node("MaxPool", -x, row_of(-1, -1, -2, -3, -4, -5), kernel_shape = I(2L), pads = 1:0)
  expect_node("MaxPool", x, row_of(3, 4, 5, 6), kernel_shape = I(2L), dilations = I(2L))
  average <- function(expected, ...) {
    expect_node("AveragePool", x, expected, strides = I(2L), ceil_mode = 1L, ...)
  }
  average(row_of(2, 4, 5.5), kernel_shape = I(3L))
  average(row_of(1, 3, 5, 3), kernel_shape = I(3L), pads = c(1L, 1L), count_include_pad = 1L)
  average(row_of(1.5, 3.5, 5.5), kernel_shape = I(2L), pads = 0:1)
  expect_node("ConvTranspose", row_of(1, 2), row_of(11, 13, 12, 12), c(ones, 10),
    strides = I(2L), pads = 1:0
  )
})

test_that("resizing follows each convention", {
  x <- row_of(0, 3, 6)
  scaled <- function(scale) list(NULL, c(1, 1, scale))
  expect_node("Resize", x, row_of(0, 0.75, 2.25, 3.75, 5.25, 6), scaled(2), mode = "linear")
  expect_node("Resize", x, row_of(0, 2, 4, 6), list(NULL, NULL, c(1L, 1L, 4L)),
    mode = "linear", coordinate_transformation_mode = "align_corners"
  )
  expect_node("Resize", x, row_of(0, 0, 3, 6), scaled(1.5),
    coordinate_transformation_mode = "asymmetric", nearest_mode = "floor"
  )
  image <- normal_array(2, 3, 2, 2)
  doubled <- image[rep(1:2, each = 2), rep(1:3, each = 2), , ]
  expect_node("Resize", image, doubled, list(NULL, c(1, 1, 2, 2)))
})

test_that("slices and pads take negative numbers", {
  x <- matrix(1:10 + 0, 5)
  ends <- function(x) mxnet:::onnx_tensor(x, type = "int64")
  expect_node("Slice", x, x[c(5, 3, 1), ], list(-1L, ends(-2^63), 1L, -2L))
  expect_node("Slice", x, x[4:5, ], list(-2L, ends(2^63), -1L))
  expect_node("Gather", x, x[5, ], list(onnx_scalar(-1L)), axis = 1L)
  expect_node("Pad", x, rbind(x[-1, ], 7), list(c(0L, -1L, 0L, 1L), onnx_scalar(7)))
  expect_node("Pad", x, x[c(5, 1:5, 1:2), ], list(c(0L, 1L, 0L, 2L)), mode = "wrap", opset = 19)
})

test_that("Softmax covers the later axes before opset 13", {
  x <- normal_array(2, 3, 4)
  expect_node("Softmax", x, proportions(exp(x), 3), axis = 1L, opset = 11)
  expect_node("Softmax", x, proportions(exp(x), c(1, 3)), axis = 1L)
})

test_that("products broadcast and contract", {
  x <- normal_array(3, 2, 4)
  w <- normal_array(5, 3, 1)
  expected <- array(w[, , 1] %*% matrix(x, 3), c(5, 2, 4))
  expect_node("MatMul", x, expected, list(w))
  expect_node("Einsum", x, expected, list(w[, , 1]), equation = "...i,ij->...j")
  expect_node("Gemm", x[, , 1], 2 * expected[, , 1] + 1:5 / 2, list(t(w[, , 1]), 1:5 + 0),
    alpha = 2, beta = 0.5, transB = 1L
  )
})

test_that("recurrent layers take their gates in ONNX's order", {
  set.seed(1)
  x <- normal_array(3, 2, 4)
  # `step` gets the input's and the state's terms, with a column for each gate.
  check <- function(op, gates, step, ...) {
    tensors <- lapply(list(c(3, 2 * gates, 2), c(2, 2 * gates, 2), c(4 * gates, 2)), normal_array)
    expected <- array(0, c(2, 2, 2, 4))
    for (sample in 1:2) {
      for (way in 1:2) {
        state <- matrix(0, 2, 2)
        bias <- matrix(tensors[[3]][, way], ncol = 2)
        for (t in list(1:4, 4:1)[[way]]) {
          from_input <- matrix(c(x[, sample, t] %*% tensors[[1]][, , way]) + bias[, 1], 2)
          from_state <- matrix(c(state[, 1] %*% tensors[[2]][, , way]) + bias[, 2], 2)
          state <- step(from_input, from_state, state)
          expected[, sample, way, t] <- state[, 1]
        }
      }
    }
    expect_node(op, x, expected, tensors, direction = "bidirectional", hidden_size = 2L, ...)
  }
  check("LSTM", 4, function(a, b, state) {
    cell <- plogis(a + b)[, 3] * state[, 2] + plogis(a + b)[, 1] * tanh(a + b)[, 4]
    cbind(plogis(a + b)[, 2] * tanh(cell), cell)
  })
  check("GRU", 3, linear_before_reset = 1L, function(a, b, state) {
    update <- plogis(a + b)[, 1]
    cbind((1 - update) * tanh(a[, 3] + plogis(a + b)[, 2] * b[, 3]) + update * state[, 1])
  })
})

test_that("attention agrees with its formula, fused or masked", {
  x <- normal_array(2, 3, 1, 1)
  scores <- crossprod(x[, , 1, 1]) / sqrt(2)
  expected <- array(x[, , 1, 1] %*% proportions(exp(scores) * upper.tri(scores, TRUE), 2), dim(x))
  expect_node("Attention", x, expected, list(x, x), is_causal = 1L, opset = 23)
  expect_node("Attention", x, expected, list(x, x, upper.tri(scores, TRUE)), opset = 23)
})

test_that("formulas in free dims simplify only where that is exact", {
  reckon <- mxnet:::reckon
  n <- "{#1}"
  m <- "{#2}"
  expect_equal(reckon(m * 12 * n / (4 * m)), "{#1 3 *}")
  expect_equal(reckon(n * n * 6 / (n * n)), 6)
  expect_equal(reckon(n * 3 %/% 1 %/% 1), "{#1 3 *}")
  expect_equal(reckon((n * 3) %/% 2), "{#1 3 * 2 / floor}")
  expect_equal(reckon(ifelse(c(n, -1) == 0 - 1, 1, c(n, -1))), c(n, "1"))
  expect_equal(reckon(n == 1), "{#1 1 ==}")
  expect_equal(reckon(pmax(n - 1, 1)), "{#1 1 - 1 pmax}")
})
