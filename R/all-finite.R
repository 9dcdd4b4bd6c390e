#' Test whether every element is finite
#'
#' @param data An array.
#' @param init_output,init.output If `FALSE`, a 0 in `out` stays, so that several arrays can be
#'   tested into one result.
#' @param out An array of length 1 to write the result to.
#' @return An array that holds 1 if every element is finite, and otherwise 0.
#' @examples
#' verdict <- mx.nd.all.finite(c(1, Inf))
#' mx.nd.all.finite(c(1, 2), init_output = FALSE, out = verdict)
#' @export
mx.nd.all.finite <- function(data = NULL, init_output = init.output, out = NULL,
                             init.output = TRUE) {
  # An operator cannot read `out`, which is why this wrapper is not a generated one.
  if (is.null(init_output) || check_flag(init_output) || is.null(out)) {
    return(native$nd_invoke("all_finite", list(data, out = out)))
  }
  native$nd_invoke("_mul", list(out, mx.nd.all.finite(data), out = out))
}
