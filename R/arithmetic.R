#' Arithmetic on arrays and symbols
#'
#' Arrays and symbols have R's arithmetic, comparison and logical operators, which work element by
#' element in their [type][mx.dtype]. Comparisons and logical operators give 1 or 0.
#'
#' The other operand is a number, or has the same dimensions: nothing is recycled. For an
#' `MXNDArray` it may be an R array. To stretch dimensions of 1, see [mx.nd.broadcast.add()] and its
#' relatives. As in MXNet, the remainder of a division by zero is 0.
#'
#' @param e1,e2 Arrays, symbols or numbers.
#' @return An array, or a symbol.
#' @examples
#' x <- mx.nd.array(c(-3, 0, 5))
#' x %/% 2
#' !(x > 0)
#' arguments(mx.symbol.Variable("a") * 2 + mx.symbol.Variable("b"))
#' @name mx.arithmetic
#' @export
Ops.MXNDArray <- function(e1, e2) {
  is_symbolic <- is.mx.symbol(e1) || !missing(e2) && is.mx.symbol(e2)
  make <- if (is_symbolic) native$symbol_create else native$nd_invoke
  generic <- .Generic # nolint: object_usage_linter.
  divides <- generic == "/" || generic == "^" || generic == "%/%"
  if (divides && !is_symbolic && native$nd_lack_reals(e1, e2)) {
    return(divide_integers(generic, e1, e2))
  }
  operate(generic, e1, e2, make)
}

# With two different methods, R would call neither for an array and a symbol.
#' @rdname mx.arithmetic
#' @export
Ops.Rcpp_MXSymbol <- Ops.MXNDArray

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
  if (identical(make, native$symbol_create)) {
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
