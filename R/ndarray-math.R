#' Mathematical functions of arrays and symbols
#'
#' R's [Math][base::groupGeneric] functions work on arrays with R's meaning, so `round()` takes
#' halves to the even number and `cumsum()` runs over all the elements. `round()`, `signif()`,
#' `digamma()`, `trigamma()`, the `*pi()` and the `cum*()` functions are computed by R. The others
#' run on the array's device, and also work on symbols. Where R gives `NaN`, `sign(NaN)` is 0 and
#' `gamma(0)` is infinite.
#'
#' `sum()`, `prod()`, `min()`, `max()`, `range()`, `any()`, `all()`, `mean()`, `is.na()` and
#' `anyNA()` give plain R values. To reduce along an axis or stay on the device, see [mx.nd.sum()]
#' and its relatives.
#'
#' @param x An `MXNDArray`, or for the `Math` functions a symbol.
#' @param ... The function's other arguments, such as `base` or `digits`. For `sum()` and its
#'   relatives, the arrays and numbers, of which the first is an `MXNDArray`.
#' @param na.rm Whether to skip `NaN`.
#' @param recursive Not used.
#' @return An array or a symbol, or for a summary an R vector.
#' @examples
#' x <- mx.nd.array(c(1, 10, 100))
#' log(x, base = 10)
#' range(sqrt(x))
#' any(x > 50)
#' abs(mx.symbol.Variable("error"))
#' @name mx.math
#' @export
Math.MXNDArray <- function(x, ...) {
  generic <- .Generic # nolint: object_usage_linter.
  if (generic %in% names(math_operators)) {
    return(apply_math(generic, x, native$nd_invoke, ...))
  }
  if (generic == "cumsum" && is_integer_array(x)) {
    return(mx.nd.cumsum(x))
  }
  native$nd_array_like(as_mx_error(get(generic, baseenv())(as.array(x), ...)), x)
}

#' @rdname mx.math
#' @export
Math.Rcpp_MXSymbol <- function(x, ...) {
  generic <- .Generic # nolint: object_usage_linter.
  if (!generic %in% names(math_operators)) {
    mx_abort(class = "unsupported", sprintf(
      "No operator has the meaning of R's %s(), so it does not work on symbols.", generic
    ))
  }
  apply_math(generic, x, native$symbol_create, ...)
}

#' @rdname mx.math
#' @export
Summary.MXNDArray <- function(..., na.rm = FALSE) {
  generic <- .Generic # nolint: object_usage_linter.
  convert <- if (generic %in% c("any", "all")) function(x) as.array(x) != 0 else as.array
  values <- lapply(list(...), function(x) {
    if (is.mx.ndarray(x)) convert(x) else if (is.numeric(x)) plain_numbers(x) else x
  })
  as_mx_error(do.call(generic, c(values, list(na.rm = na.rm)), envir = baseenv()))
}

#' @rdname mx.math
#' @export
mean.MXNDArray <- function(x, ...) {
  mean(as.array(x), ...)
}

#' @rdname mx.math
#' @export
is.na.MXNDArray <- function(x) {
  is.na(as.array(x))
}

#' @rdname mx.math
#' @export
anyNA.MXNDArray <- function(x, recursive = FALSE) {
  anyNA(as.array(x))
}

math_operators <- c(
  abs = "abs", sign = "sign", sqrt = "sqrt", floor = "floor", ceiling = "ceil", trunc = "trunc",
  exp = "exp", expm1 = "expm1", log = "log", log1p = "log1p", log2 = "log2", log10 = "log10",
  cos = "cos", sin = "sin", tan = "tan", acos = "arccos", asin = "arcsin", atan = "arctan",
  cosh = "cosh", sinh = "sinh", tanh = "tanh", acosh = "arccosh", asinh = "arcsinh",
  atanh = "arctanh", gamma = "gamma", lgamma = "gammaln"
)

apply_math <- function(generic, x, make, base = NULL, ...) {
  result <- make(math_operators[[generic]], list(x))
  if (generic == "log" && !is.null(base)) result / log(check_number(base, min = 0)) else result
}
