#' The type of an array's elements
#'
#' The types are `"float32"`, `"float64"`, `"float16"`, `"bfloat16"`, `"int64"`, `"int32"`,
#' `"int8"`, `"uint8"` and `"bool"`. Choose one with `dtype` in [mx.nd.array()], or convert with
#' [mx.nd.Cast()]. The 16-bit types are computed as float32, and rounded after each operator.
#'
#' A result has the type of its inputs. Where they differ, a real type wins over an integer type,
#' and a wide type over a narrow one. Indices have no say. R's numbers take the type of the array
#' beside them, though a vector beside a 16-bit array is float32.
#'
#' Arithmetic on integers is exact. A result beyond the range of its type is an error, and so is
#' storing a number that the type cannot hold. Only [mx.nd.Cast()] truncates and wraps around.
#' Sums and products over many elements are int64, and arithmetic on bool is
#' int32. Comparisons keep the type, as in MXNet. Work that gives fractions, such as `sqrt(x)`,
#' `x * 0.5` or `x / y`, makes int32 and int64 into float64, and the narrower types into float32.
#' The division of the `mx.nd.*` functions and of symbols is MXNet's, which truncates.
#'
#' [as.array()] gives doubles, or logical values for bool. For int64 beyond 2^53, use
#' `bit64::as.integer64()`.
#'
#' @param x An `MXNDArray`.
#' @return The name of the type.
#' @examples
#' x <- mx.nd.array(c(1e300, 0.1), dtype = "float64")
#' mx.dtype(x + 1)
#' counts <- mx.nd.array(c(123456789, 3), dtype = "int32")
#' counts + 1
#' mx.dtype(counts / 2)
#' @export
mx.dtype <- function(x) {
  native$nd_dtype(x)
}

is_integer_array <- function(x) is.mx.ndarray(x) && native$nd_lack_reals(x, NULL)

# An array of integers in the type that work with fractions gives it.
as_real_array <- function(x) {
  if (!is_integer_array(x)) {
    return(x)
  }
  mx.nd.Cast(x, if (mx.dtype(x) %in% c("int32", "int64")) "float64" else "float32")
}

#' @exportS3Method bit64::as.integer64
as.integer64.MXNDArray <- function(x, ...) { # nolint: object_name_linter.
  bit64::as.integer64(if (mx.dtype(x) == "int64") native$nd_integer_text(x) else as.double(x))
}
