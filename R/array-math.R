#' Mathematical functions of arrays and symbols
#'
#' R's [Math][base::groupGeneric] functions work on arrays with R's meaning, so `round()` takes
#' halves to the even number and `cumsum()` runs over all the elements. `round()`, `signif()`,
#' `digamma()`, `trigamma()`, the `*pi()` and the `cum*()` functions are computed by R. The others
#' run on the array's device. Where R gives `NaN`, `sign(NaN)` is 0 and `gamma(0)` is infinite.
#'
#' `sum()`, `prod()`, `min()`, `max()`, `range()`, `any()`, `all()`, `mean()`, `median()`,
#' `anyNA()`, `is.na()` and `is.finite()` give plain R values. To reduce along an axis or stay on
#' the device, see [mx.nd.sum()] and its relatives.
#'
#' Of a symbol they give a symbol, and in a transformed function a traced value: see [mx.generics].
#'
#' @param x An `MXNDArray` or a symbol.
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
  if (is_deferred(x) || generic %in% names(math_operators)) {
    return(apply_math(generic, x, ...))
  }
  if (generic == "cumsum" && is_integer_array(x)) {
    return(mx.nd.cumsum(x))
  }
  native$nd_array_like(as_mx_error(get(generic, baseenv())(as.array(x), ...)), x)
}

#' @rdname mx.math
#' @export
Math.Rcpp_MXSymbol <- Math.MXNDArray

#' @rdname mx.math
#' @export
Summary.MXNDArray <- function(..., na.rm = FALSE) {
  generic <- .Generic # nolint: object_usage_linter.
  if (any_of(list(...), is_deferred)) {
    return(summarise_all(generic, list(...), na.rm))
  }
  convert <- if (generic %in% c("any", "all")) function(x) as.array(x) != 0 else as.array
  values <- lapply(list(...), function(x) {
    if (is.mx.ndarray(x)) convert(x) else if (is.numeric(x)) plain_numbers(x) else x
  })
  as_mx_error(do.call(generic, c(values, list(na.rm = na.rm)), envir = baseenv()))
}

#' @rdname mx.math
#' @export
Summary.Rcpp_MXSymbol <- Summary.MXNDArray

#' @rdname mx.math
#' @export
mean.MXNDArray <- function(x, ...) {
  if (is_deferred(x)) deferred_mean(x, ...) else mean(as.array(x), ...)
}

#' @rdname mx.math
#' @export
mean.Rcpp_MXSymbol <- mean.MXNDArray

#' @rdname mx.math
#' @importFrom stats median
#' @export
median.MXNDArray <- function(x, na.rm = FALSE, ...) {
  if (!is_traced(x)) {
    return(stats::median(as.array(x), na.rm = na.rm))
  }
  mean(sort(x)[c(floor((length(x) + 1) / 2), ceiling((length(x) + 1) / 2))])
}

#' @rdname mx.math
#' @export
is.na.MXNDArray <- function(x) {
  if (is_traced(x)) is_missing(x) else is.na(as.array(x))
}

#' @rdname mx.math
#' @export
is.nan.MXNDArray <- is.na.MXNDArray

#' @rdname mx.math
#' @export
is.finite.MXNDArray <- function(x) {
  if (!is_deferred(x)) {
    return(is.finite(as.array(x)))
  }
  map_elements(x, "_r_unary", fn = "is.finite", is_logical = TRUE)
}

#' @rdname mx.math
#' @export
is.finite.Rcpp_MXSymbol <- is.finite.MXNDArray

#' @rdname mx.math
#' @export
is.infinite.MXNDArray <- function(x) {
  !is.finite(x) & !is.na(x)
}

#' @rdname mx.math
#' @export
anyNA.MXNDArray <- function(x, recursive = FALSE) {
  any(is.na(x))
}

is_missing <- function(x) {
  if (is_engine_value(x)) map_elements(x, "_r_unary", fn = "is.na", is_logical = TRUE) else is.na(x)
}

math_operators <- c(
  abs = "abs", sign = "sign", sqrt = "sqrt", floor = "floor", ceiling = "ceil", trunc = "trunc",
  exp = "exp", expm1 = "expm1", log = "log", log1p = "log1p", log2 = "log2", log10 = "log10",
  cos = "cos", sin = "sin", tan = "tan", acos = "arccos", asin = "arcsin", atan = "arctan",
  cosh = "cosh", sinh = "sinh", tanh = "tanh", acosh = "arccosh", asinh = "arcsinh",
  atanh = "arctanh", gamma = "gamma", lgamma = "gammaln"
)

apply_math <- function(generic, x, ...) {
  if (...length() > 0) {
    return(math_with_argument(generic, x, ..1))
  }
  if (generic %in% c("round", "digamma", "trigamma", if (is_tracing()) "sign")) {
    map_elements(x, "_r_unary", fn = generic)
  } else if (generic %in% names(math_operators)) {
    map_elements(x, math_operators[[generic]])
  } else if (startsWith(generic, "cum")) {
    cumulative(generic, x)
  } else {
    switch(generic, cospi = cos(x * pi), sinpi = sin(x * pi), refuse_math(generic, "", x))
  }
}

math_with_argument <- function(generic, x, argument) {
  if (generic == "log") {
    return(log(x) / log(if (is_deferred(argument)) argument else check_number(argument, "base", 0)))
  }
  if (generic == "trunc" || generic == "round" && identical(as.double(argument), 0)) {
    return(apply_math(generic, x))
  }
  refuse_math(generic, " with `digits`", x)
}

refuse_math <- function(generic, detail, x) {
  refuse_trace(sprintf(
    "No operator has the meaning of R's %s()%s, so it does not work on %s.", generic, detail,
    if (is_traced(x)) "traced values" else "symbols"
  ))
}

cumulative <- function(generic, x) {
  extreme <- function(fn) function(a, b) parallel_extreme(fn, list(a, b), FALSE)
  switch(generic,
    cumsum = reshaped(apply_operator("cumsum", list(x)), -1, known_names(x), FALSE),
    cumprod = running(x, generic, `*`, 1),
    cummax = running(x, generic, extreme("pmax"), -Inf),
    cummin = running(x, generic, extreme("pmin"), Inf)
  )
}

# Each round doubles the span that an element has taken in.
running <- function(x, generic, combine, neutral) {
  count <- prod(extents_of(x, paste0(generic, "()")))
  result <- flattened(x)
  for (span in 2^(seq_len(ceiling(log2(count))) - 1)) {
    result <- combine(join_vectors(rep(neutral, span), result[seq_len(count - span)]), result)
  }
  reshaped(result, -1, known_names(x), FALSE)
}
