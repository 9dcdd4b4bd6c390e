# The primitive Map in ONNX: the functions of src/engine/runtime/scalar_functions.h.

write_map <- function(op, inputs, types, graph) {
  registers <- c(inputs, op$constants)
  for (step in op$steps) {
    operands <- lapply(registers[step$registers], function(x) {
      if (is_graph_value(x)) emit_conversion(x, step$dtype) else emit_size(graph, x, step$dtype)
    })
    result <- do.call(elementwise_formula(step$name, is_float_type(step$dtype)), operands)
    registers <- c(registers, list(emit_cast(result, step$dtype)))
  }
  shape <- types[[1]]$shape
  spans <- function(axis) {
    any(vapply(inputs, function(x) {
      axis <= length(x$shape) && is_same_size(rev(x$shape)[[axis]], rev(shape)[[axis]])
    }, NA))
  }
  is_full <- all(vapply(seq_along(shape), spans, NA))
  lapply(registers[op$results], if (is_full) with_shape else emit_expand, shape)
}

# As the engine converts: NaN becomes the integer 0, and narrow integers wrap.
emit_conversion <- function(x, dtype) {
  if (is_float_type(x$dtype) && grepl("int", dtype, fixed = TRUE)) {
    x <- emit_cast(without_nan(emit_cast(x, working_type(x$dtype)), 0), "int64")
  }
  emit_cast(x, dtype)
}

onnx_functions <- c(
  negative = "Neg", reciprocal = "Reciprocal", abs = "Abs", ceil = "Ceil", floor = "Floor",
  sqrt = "Sqrt", exp = "Exp", log = "Log", sin = "Sin", cos = "Cos", tan = "Tan", arcsin = "Asin",
  arccos = "Acos", arctan = "Atan", sinh = "Sinh", cosh = "Cosh", tanh = "Tanh", arcsinh = "Asinh",
  arccosh = "Acosh", arctanh = "Atanh", erf = "Erf", relu = "Relu", sigmoid = "Sigmoid",
  softsign = "Softsign", softrelu = "Softplus", add = "Add", subtract = "Sub", multiply = "Mul",
  divide = "Div", power = "Pow", maximum = "Max", minimum = "Min"
)

# A function of values. A test gives a bool.
elementwise_formula <- function(name, is_real = TRUE) {
  formula <- c(if (!is_real) integer_formulas(), real_formulas())[[name]]
  if (!is.null(formula)) {
    return(formula)
  }
  if (!name %in% names(onnx_functions)) {
    refuse_export(sprintf("ONNX has no function %s", dQuote(name, FALSE)))
  }
  function(...) emit(onnx_functions[[name]], ...)
}

emit_abs <- function(a) emit("Abs", a)

emit_sign <- function(a) emit_cast(a > 0, a$dtype) - emit_cast(a < 0, a$dtype)

emit_trunc <- function(a) emit_where(a < 0, emit("Ceil", a), emit("Floor", a))

emit_cbrt <- function(a) emit_sign(a) * emit_abs(a)^(1 / 3)

emit_truth <- function(a) emit_cast(a, "bool")

real_formulas <- function() {
  list(
    identity = identity, sign = emit_sign, trunc = emit_trunc, fix = emit_trunc, cbrt = emit_cbrt,
    round = function(a) {
      whole <- emit_trunc(a)
      emit_where(emit_abs(a - whole) >= 0.5, whole + emit_sign(a), whole)
    },
    rint = function(a) {
      below <- emit("Floor", a)
      above <- emit("Ceil", a)
      emit_where(a - below <= above - a, below, above)
    },
    square = function(a) a * a,
    rsqrt = function(a) 1 / emit("Sqrt", a),
    rcbrt = function(a) 1 / emit_cbrt(a),
    log10 = function(a) emit("Log", a) / log(10),
    log2 = function(a) emit("Log", a) / log(2),
    # These two stay accurate near zero.
    expm1 = function(a) emit("Tanh", a * 0.5) * (emit("Exp", a) + 1),
    log1p = function(a) {
      sum <- a + 1
      emit_where(sum == 1 | a == Inf, a, emit("Log", sum) * (a / (sum - 1)))
    },
    gelu = function(a) a * (emit("Erf", a / sqrt(2)) + 1) * 0.5,
    hypot = function(a, b) {
      wide <- lapply(list(a, b), emit_cast, "float64")
      emit("Sqrt", wide[[1]] * wide[[1]] + wide[[2]] * wide[[2]])
    },
    mod = function(a, b) {
      rest <- emit("Mod", a, b, with = list(fmod = 1L))
      is_opposed <- rest != 0 & emit("Xor", a < 0, b < 0)
      emit_where(b == 0, 0, emit_where(is_opposed, rest + b, rest))
    },
    is_nan = emit_is_nan, equal = `==`, not_equal = `!=`, greater = `>`, greater_equal = `>=`,
    lesser = `<`, lesser_equal = `<=`,
    logical_not = function(a) !emit_truth(a),
    logical_and = function(a, b) emit_truth(a) & emit_truth(b),
    logical_or = function(a, b) emit_truth(a) | emit_truth(b),
    logical_xor = function(a, b) emit("Xor", emit_truth(a), emit_truth(b)),
    multiply_add = function(a, b, c) a * b + c,
    where = function(a, b, c) emit_where(emit_truth(a), b, c),
    clip = function(a, b, c) {
      if (isTRUE(b$number <= c$number)) {
        return(emit("Clip", a, b, c))
      }
      emit_where(a > c, c, emit_where(a < b, b, a))
    }
  )
}

integer_formulas <- function() {
  unless_by_zero <- function(op) {
    function(a, b) emit_where(b == 0, 0, emit(op, a, emit_where(b == 0, 1, b)))
  }
  list(
    round = identity, rint = identity, ceil = identity, floor = identity, trunc = identity,
    fix = identity, is_nan = function(a) a != a, relu = function(a) emit_where(a < 0, 0, a),
    divide = unless_by_zero("Div"), mod = unless_by_zero("Mod")
  )
}
