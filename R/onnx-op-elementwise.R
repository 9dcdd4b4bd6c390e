# ONNX's elementwise operators. onnx-load-graph.R says how an importer is written.

# For operators that need no more than an entry in a table.
simple_importers <- local({
  unary <- c(
    Exp = "exp", Log = "log", Sign = "sign", Erf = "erf", Sin = "sin", Cos = "cos", Tan = "tan",
    Asin = "arcsin", Acos = "arccos", Atan = "arctan", Sinh = "sinh", Cosh = "cosh", Tanh = "tanh",
    Asinh = "arcsinh", Acosh = "arccosh", Atanh = "arctanh", Relu = "relu", Sigmoid = "sigmoid",
    Softsign = "softsign"
  )
  binary <- c(
    Sub = "-", Mul = "*", Div = "/", Equal = "==", Less = "<", LessOrEqual = "<=", Greater = ">",
    GreaterOrEqual = ">=", And = "&", Or = "|"
  )
  variadic <- c(Min = "pmin", Max = "pmax", Sum = "+")
  reductions <- list(
    ReduceSum = \(x, over) over("sum", x),
    ReduceProd = \(x, over) over("prod", x),
    ReduceMax = \(x, over) over("max", x),
    ReduceMin = \(x, over) over("min", x),
    ReduceMean = \(x, over) over("mean", x),
    ReduceL1 = \(x, over) over("sum", abs_value(x)),
    ReduceL2 = \(x, over) sqrt_value(over("sum", x * x)),
    ReduceSumSquare = \(x, over) over("sum", x * x),
    ReduceLogSum = \(x, over) unary_value("log", over("sum", x)),
    ReduceLogSumExp = \(x, over) log_sum_exp(x, over)
  )
  c(
    lapply(unary, function(op) function(X) unary_value(op, X)),
    lapply(binary, function(fn) function(A, B) binary_value(fn, A, B)),
    lapply(variadic, function(fn) function(...) Reduce(\(a, b) binary_value(fn, a, b), list(...))),
    lapply(reductions, function(reduce) {
      function(X, AXES = NULL, axes = NULL, keepdims = 1, noop_with_empty_axes = 0) {
        import_reduction(reduce, X, input_or(AXES, axes), keepdims, noop_with_empty_axes)
      }
    })
  )
})

import_Identity <- function(X) {
  # Exporters store equal weights once, such as the zeros of untrained biases. They are not tied.
  if (!is_value(X) || !isTRUE(X$is_weight)) {
    return(X)
  }
  spend_bytes(4 * size_of(X))
  stored_value(mx.nd.copyto(X$array, mx.cpu()), X$dims, X$type, importing$node$outputs, TRUE)
}

import_Cast <- function(X, to, saturate = 1, round_mode = "up") cast_value(X, onnx_type_name(to))

import_CastLike <- function(X, LIKE, saturate = 1, round_mode = "up") cast_value(X, LIKE$type)

import_Neg <- function(X) -X

import_Abs <- function(X) abs_value(X)

import_Sqrt <- function(X) sqrt_value(X)

import_Floor <- function(X) floor_value(X)

import_Ceil <- function(X) ceiling_value(X)

import_Round <- function(X) round_value(X)

import_Reciprocal <- function(X) 1 / X

import_Not <- function(X) !X

import_Xor <- function(A, B) !(A == B)

import_IsNaN <- function(X) !(X == X)

import_IsInf <- function(X, detect_negative = 1, detect_positive = 1) {
  note_gaps(X)
  (X == Inf & detect_positive) | (X == -Inf & detect_negative)
}

import_Add <- function(A, B) {
  biased <- c(with_bias(A, B), with_bias(B, A))
  if (length(biased) > 0) biased[[1]] else A + B
}

import_Mean <- function(...) Reduce(`+`, list(...)) / ...length()

import_Pow <- function(X, Y) {
  if (identical(lone_number(Y), 3) && rank_of(Y) <= rank_of(X)) {
    return(X * X * X)
  }
  type <- if (is_real_type(X$type) || !is_real_type(Y$type)) X$type else "float64"
  cast_value(cast_value(X, type)^cast_value(Y, type), X$type)
}

# With `fmod`, the result has the sign of A, and otherwise that of B.
import_Mod <- function(A, B, fmod = 0) {
  if (!fmod) {
    return(A %% B)
  }
  rest <- abs_value(A) %% abs_value(B)
  if (is_real_type(A$type)) rest <- choose_value(B == 0, NaN, rest)
  rest * unary_value("sign", A)
}

import_Where <- function(CONDITION, X, Y) choose_value(CONDITION, X, Y)

import_Clip <- function(X, MIN = NULL, MAX = NULL, min = NULL, max = NULL) {
  low <- if (is.null(MIN)) min else MIN
  high <- if (is.null(MAX)) max else MAX
  limits <- lapply(list(low, high), function(x) if (is_value(x)) lone_number(x) else x)
  if (is_real_type(X$type) && length(unlist(limits)) == 2 && limits[[1]] <= limits[[2]]) {
    return(unary_value("clip", X, a_min = limits[[1]], a_max = limits[[2]]))
  }
  if (!is.null(low)) X <- binary_value("pmax", X, low)
  if (is.null(high)) X else binary_value("pmin", X, high)
}

# Activations.

import_LeakyRelu <- function(X, alpha = 0.01) {
  unary_value("LeakyReLU", X, act_type = "leaky", slope = alpha)
}

import_PRelu <- function(X, SLOPE) {
  if (node_opset() < 7) refuse_import("Before opset 7, it is left out.")
  choose_value(X < 0, X * SLOPE, X)
}

import_Elu <- function(X, alpha = 1) unary_value("LeakyReLU", X, act_type = "elu", slope = alpha)

import_Selu <- function(X, alpha = 1.6732632423543772, gamma = 1.0507009873554805) {
  import_Elu(X, alpha) * gamma
}

import_Celu <- function(X, alpha = 1) {
  choose_value(X > 0, X, unary_value("expm1", binary_value("pmin", X, 0) / alpha) * alpha)
}

import_ThresholdedRelu <- function(X, alpha = 1) choose_value(X > alpha, X, 0)

import_Shrink <- function(X, bias = 0, lambd = 0.5) {
  x <- if (is_real_type(X$type)) X else cast_value(X, "float64")
  cast_value(choose_value(x < -lambd, x + bias, choose_value(x > lambd, x - bias, 0)), X$type)
}

import_HardSigmoid <- function(X, alpha = 0.2, beta = 0.5) {
  unary_value("hard_sigmoid", X, alpha = alpha, beta = beta)
}

import_HardSwish <- function(X) X * import_HardSigmoid(X, 1 / 6)

import_Softplus <- function(X) unary_value("Activation", X, act_type = "softrelu")

import_Mish <- function(X) X * unary_value("tanh", import_Softplus(X))

import_Swish <- function(X, alpha = 1) X * unary_value("sigmoid", X * alpha)

import_Gelu <- function(X, approximate = "none") {
  if (attribute_choice(approximate, c("none", "tanh")) == "none") {
    return(unary_value("LeakyReLU", X, act_type = "gelu"))
  }
  X * 0.5 * (unary_value("tanh", (X + X * X * X * 0.044715) * sqrt(2 / pi)) + 1)
}

# The file says that it is off, so it stays off in fine-tuning.
import_Dropout <- function(X, RATIO = NULL, TRAINING = NULL, ratio = 0.5, seed = 0) {
  if (input_or(TRAINING, 0) != 0 && input_or(RATIO, ratio) != 0) {
    refuse_import("Dropout in training mode is left out. Export the model for inference.")
  }
  list(X, if (wants_output(2)) full_value(1, X$dims, "bool"))
}

# Quantisation, which is computed in float32.

# A scale or a zero point for each element of `x`.
quantization_parameter <- function(parameter, x, axis, block_size) {
  if (is.null(parameter)) {
    return(0)
  }
  parameter <- cast_value(parameter, "float32")
  if (size_of(parameter) %in% 1) {
    return(reshape_value(parameter, numeric()))
  }
  axis <- resolve_axes(axis, rank_of(x))
  if (block_size == 0) {
    return(along_axis(parameter, x, axis))
  }
  take_value(parameter, axis, range_value(x$dims[[axis + 1]]) / block_size)
}

import_QuantizeLinear <- function(X, SCALE, ZERO = NULL, axis = 1, block_size = 0,
                                  output_dtype = 0, saturate = 1) {
  type <- c(ZERO$type, if (output_dtype == 0) "uint8" else onnx_type_name(output_dtype))[[1]]
  limits <- list(
    uint8 = c(0, 255), int8 = c(-128, 127), uint16 = c(0, 65535), int16 = c(-32768, 32767)
  )
  limits <- limits[[attribute_choice(type, names(limits), "output_dtype")]]
  each <- function(parameter) quantization_parameter(parameter, X, axis, block_size)
  steps <- round_value(cast_value(X, "float32") / each(SCALE)) + each(ZERO)
  cast_value(clamp_value(steps, limits[[1]], limits[[2]]), type)
}

import_DequantizeLinear <- function(X, SCALE, ZERO = NULL, axis = 1, block_size = 0,
                                    output_dtype = 0) {
  each <- function(parameter) quantization_parameter(parameter, X, axis, block_size)
  type <- if (output_dtype == 0) SCALE$type else onnx_type_name(output_dtype)
  cast_value((cast_value(X, "float32") - each(ZERO)) * each(SCALE), type)
}

import_DynamicQuantizeLinear <- function(X) {
  low <- binary_value("pmin", reduce_value("min", X, all_axes(X), FALSE), 0)
  high <- binary_value("pmax", reduce_value("max", X, all_axes(X), FALSE), 0)
  scale <- choose_value(high == low, 1, (high - low) / 255)
  zero <- cast_value(round_value(clamp_value(-low / scale, 0, 255)), "uint8")
  list(import_QuantizeLinear(X, scale, zero), scale, zero)
}
