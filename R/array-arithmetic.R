#' Arithmetic on arrays and symbols
#'
#' Arrays and symbols have R's arithmetic, comparison and logical operators, which work element by
#' element in their [type][mx.dtype]. Comparisons and logical operators give 1 or 0.
#'
#' The other operand may be R's numbers. A vector is recycled as in R, though only a whole number of
#' times. Two arrays must have the same extents, but those of 1 are stretched, and so are those that
#' one array lacks at the end.
#'
#' As in MXNet, the remainder of a division by zero is 0, and `NaN` is unequal to everything. In a
#' [transformed function][mx.grad] both give `NaN`, as in R.
#'
#' @param e1,e2 Arrays, symbols or numbers.
#' @return An array, or a symbol.
#' @examples
#' x <- mx.nd.array(c(-3, 0, 5))
#' x %/% 2
#' mx.nd.ones(c(3, 2)) * x
#' !(x > 0)
#' arguments(mx.symbol.Variable("a") * 2 + mx.symbol.Variable("b"))
#' @name mx.arithmetic
#' @export
Ops.MXNDArray <- function(e1, e2) {
  generic <- .Generic # nolint: object_usage_linter.
  # The commonest case takes less time than the tests for the others.
  result <- if (!missing(e2)) .Call(native$nd_arithmetic, binary_operators[[generic]], e1, e2)
  if (is.null(result)) operate_on_any(generic, e1, e2) else result
}

operate_on_any <- function(generic, e1, e2) {
  operands <- if (missing(e2)) list(e1) else list(e1, e2)
  if (any_of(operands, is.mx.symbol)) {
    operate(generic, e1, e2, apply_to_symbols)
  } else if (any_of(operands, is_traced)) {
    operate_on_traced(generic, operands)
  } else if (generic %in% c("/", "^", "%/%") && native$nd_lack_reals(e1, e2)) {
    divide_integers(generic, e1, e2)
  } else {
    operate(generic, e1, e2, native$nd_invoke)
  }
}

# With two different methods, R would call neither for an array and a symbol.
#' @rdname mx.arithmetic
#' @export
Ops.Rcpp_MXSymbol <- Ops.MXNDArray

apply_to_symbols <- function(operator, arguments) {
  is_input <- if (is.null(names(arguments))) TRUE else !nzchar(names(arguments))
  arguments[is_input] <- as_symbols(arguments[is_input])
  native$symbol_create(operator, arguments)
}

operate_on_traced <- function(generic, operands) {
  x <- operands[[1]]
  if (length(operands) == 1) {
    return(switch(generic,
      "!" = map_elements(x, "_r_unary", fn = "!", is_logical = TRUE),
      "-" = map_elements(x, "negative"),
      "+" = map_elements(x, "_copy")
    ))
  }
  is_logical <- !generic %in% c("+", "-", "*", "/", "^", "%%", "%/%")
  if (min(length(x), length(operands[[2]])) == 0) {
    empty <- if (length(x) == 0) x else operands[[2]]
    if (is_logical) empty > 0 else empty + 0
  } else if (generic == "^" && is_small_power(operands[[2]])) {
    small_power(as_real_array(x), operands[[2]])
  } else {
    labelled_like(apply_operator("_r_binary", operands, fn = generic), operands, is_logical)
  }
}

is_small_power <- function(power) !is.object(power) && is_number(power) && power %in% 1:4

# Products are much faster than a power, and have every derivative at zero.
small_power <- function(x, power) {
  square <- function(x) map_elements(x, "square")
  switch(power, +x, square(x), x * square(x), square(square(x)))
}

# As in R, `/` and `^` give fractions. The steps of `%/%` need more room than its result.
divide_integers <- function(generic, e1, e2) {
  if (generic != "%/%") {
    return(operate(generic, as_real_array(e1), as_real_array(e2), native$nd_invoke))
  }
  widened <- function(x) if (is.mx.ndarray(x)) mx.nd.Cast(x, "int64") else x
  quotient <- divide_whole(widened(e1), widened(e2), native$nd_invoke)
  if (!is_integer_array(quotient)) {
    return(quotient)
  }
  # The product with zero has the type that the two operands have in common.
  mx.nd.identity(quotient, out = e1 * 0 * e2)
}

# The operators for two tensors, for a number on the right and for a number on the left. Unnamed
# nodes are called after these spellings, which scripts rely on.
binary_operators <- list2env(list(
  "+" = c("_Plus", "_PlusScalar", "_PlusScalar"),
  "-" = c("_Minus", "_MinusScalar", "_rminus_scalar"),
  "*" = c("_Mul", "_MulScalar", "_MulScalar"),
  "/" = c("_Div", "_DivScalar", "_rdiv_scalar"),
  "%%" = c("_Mod", "_ModScalar", "_RModScalar"),
  "^" = c("_power", "_power_scalar", "_rpower_scalar"),
  "==" = c("_equal", "_equal_scalar", "_equal_scalar"),
  "!=" = c("_not_equal", "_not_equal_scalar", "_not_equal_scalar"),
  ">" = c("_greater", "_greater_scalar", "_lesser_scalar"),
  ">=" = c("_greater_equal", "_greater_equal_scalar", "_lesser_equal_scalar"),
  "<" = c("_lesser", "_lesser_scalar", "_greater_scalar"),
  "<=" = c("_lesser_equal", "_lesser_equal_scalar", "_greater_equal_scalar"),
  "&" = c("_logical_and", "_logical_and_scalar", "_logical_and_scalar"),
  "|" = c("_logical_or", "_logical_or_scalar", "_logical_or_scalar"),
  "min" = c("_minimum", "_minimum_scalar", "_minimum_scalar")
))

# Before R 4.3 an array is marked as S4, for `%*%`. R then searches in vain for an S4 method before
# it tries S3, which doubles the time of a small sum. A method for these classes is found at once.
#' @importFrom methods cacheGenericsMetaData getGeneric setLoadAction
if (getRversion() < "4.3.0") {
  invisible(lapply(c("+", "-", "*", "/"), function(generic) {
    operators <- binary_operators[[generic]]
    method <- compiler::cmpfun(function(e1, e2) {
      result <- .Call(native$nd_arithmetic, operators, e1, e2)
      if (is.null(result)) operate_on_any(generic, e1, e2) else result
    })
    array <- "MXNDArray"
    for (signature in list(c(array, array), c(array, "numeric"), c("numeric", array))) {
      setMethod(generic, signature, method, where = topenv())
    }
    # Loading a package's methods turns off R's short way to them, until its cache is reset.
    setLoadAction(function(namespace) cacheGenericsMetaData(generic, getGeneric(generic)),
      where = topenv()
    )
  }))
}

# `make(operator, arguments)` computes an array or builds a symbol.
operate <- function(generic, e1, e2, make) {
  if (missing(e2)) {
    return(switch(generic,
      "+" = make("_MulScalar", list(e1, scalar = 1)),
      "-" = make("negative", list(e1)),
      "!" = make("logical_not", list(e1))
    ))
  }
  operators <- binary_operators[[generic]]
  if (is.null(e1) || is.null(e2)) {
    mx_abort("An operand must be a number, an array or a symbol, not NULL.")
  } else if (is.null(operators)) {
    divide_whole(e1, e2, make)
  } else if (is.atomic(e2) && length(e2) == 1) {
    make(operators[[2]], list(e1, scalar = as_scalar(e2, "e2")))
  } else if (is.atomic(e1) && length(e1) == 1) {
    make(operators[[3]], list(e2, scalar = as_scalar(e1, "e1")))
  } else {
    make(operators[[1]], list(e1, e2))
  }
}

# ifelse(), which also takes R's own values.
choose_elements <- function(test, yes, no) {
  # As R does, it leaves a branch unevaluated if a known condition never takes it.
  if (!is_engine_value(test)) {
    if (!any(test, na.rm = TRUE)) yes <- NA
    if (all(test, na.rm = TRUE)) no <- NA
    if (!is_engine_value(yes) && !is_engine_value(no)) {
      return(ifelse(test, yes, no))
    }
  }
  result <- apply_operator("_r_ifelse", list(test, yes, no))
  labelled(result, labels_of(test), is_logical_value(yes) && is_logical_value(no))
}

# pmin() and pmax().
parallel_extreme <- function(fn, operands, na.rm) {
  Reduce(x = operands, f = function(a, b) {
    if (!is_engine_value(a) && !is_engine_value(b)) {
      return(get(fn, baseenv())(a, b, na.rm = na.rm))
    }
    extreme <- function(a, b) apply_operator("_r_binary", list(a, b), fn = fn)
    result <- extreme(a, b)
    if (na.rm) {
      neutral <- if (fn == "pmax") -Inf else Inf
      present <- function(x) choose_elements(is_missing(x), neutral, x)
      best <- extreme(present(a), present(b))
      result <- choose_elements(is_missing(result) & best == neutral, NaN, best)
    }
    labelled_like(result, list(a))
  })
}

# A parameter cannot be NA, but it can be spelt "nan".
as_scalar <- function(x, arg) {
  if (!is.numeric(x) && !is.logical(x)) abort_argument(x, arg, "a number, an array or a symbol")
  if (is.object(x)) x <- plain_numbers(x, arg)
  if (is.na(x)) "nan" else x
}

# Going by the remainder keeps `%/%` and `%%` in step where the quotient rounds up to a whole
# number. An infinite `e1` has no remainder, and takes the plain quotient.
divide_whole <- function(e1, e2, make) {
  step <- last_step <- make
  if (identical(make, apply_to_symbols)) {
    # With names of their own, the steps leave the counters of other operators alone.
    name <- native$symbol_next_name("_floordiv")
    step <- function(operator, inputs) make(operator, c(inputs, name = paste0(name, "_step")))
    last_step <- function(operator, inputs) make(operator, c(inputs, name = name))
  }
  remainder <- operate("%%", e1, e2, step)
  whole <- operate("/", operate("-", e1, remainder, step), e2, step)
  is_finite <- operate("==", remainder, remainder, step)
  last_step("round", list(step("where", list(is_finite, whole, operate("/", e1, e2, step)))))
}
