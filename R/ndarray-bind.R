#' Join and repeat arrays as R does
#'
#' [cbind()], [rbind()] and [rep()] have R's meaning, and take R's numbers beside the arrays. They
#' pass through R's memory: to stay on the device, see [mx.nd.concat()]. As in MXNet, `c()` of
#' arrays is a list of them.
#'
#' @param ... For `cbind()` and `rbind()`, arrays and numbers. For `rep()`, its other arguments.
#' @param deparse.level Not used, since an array has no names.
#' @param x An `MXNDArray`.
#' @return A new `MXNDArray`, on the device of the first. It has that array's type if the type holds
#'   every value, and is otherwise float32.
#' @examples
#' x <- mx.nd.array(1:3)
#' cbind(x, x * 2, 1)
#' rep(x, each = 2)
#' @name mx.binding
#' @export
cbind.MXNDArray <- function(..., deparse.level = 1) {
  bind_arrays(cbind, list(...))
}

#' @rdname mx.binding
#' @export
rbind.MXNDArray <- function(..., deparse.level = 1) {
  bind_arrays(rbind, list(...))
}

#' @rdname mx.binding
#' @export
rep.MXNDArray <- function(x, ...) {
  array_like(x, as_mx_error(rep(as.array(x), ...)))
}

bind_arrays <- function(bind, parts) {
  is_ours <- vapply(parts, is.mx.ndarray, NA)
  arrays <- parts[is_ours]
  parts[is_ours] <- lapply(arrays, as.array)
  # Beside a data frame, text or a list, R's result is no array of numbers.
  is_numbers <- vapply(parts, function(x) is.null(x) || is.numeric(x) || is.logical(x), NA)
  if (!all(is_numbers)) {
    return(as_mx_error(do.call(bind, parts)))
  }
  values <- as_mx_error(do.call(bind, lapply(mx.util.filter.null(parts), plain_numbers, "...")))
  # The first array may be of whole numbers, and so unable to hold the values of the others.
  joined <- array_like(arrays[[1]], values)
  if (identical(as.double(joined), as.double(values))) joined else mx.nd.array(values, ctx(joined))
}
