#' Join and repeat arrays as R does
#'
#' [cbind()], [rbind()] and [rep()] have R's meaning, and take R's numbers beside the arrays. They
#' are slower than [mx.nd.concat()]. As in MXNet, `c()` of
#' arrays is a list of them.
#'
#' @param ... For `cbind()` and `rbind()`, arrays and numbers. For `rep()`, its other arguments.
#' @param deparse.level Not used.
#' @param x An `MXNDArray`.
#' @return A new `MXNDArray`, on the device of the first. It has the [type][mx.dtype] that the
#'   arrays have in common. If a part is named or is R's own data, `cbind()` and `rbind()` give R's
#'   result instead, since an array would lose names and digits.
#' @examples
#' x <- mx.nd.array(1:3)
#' cbind(x, x * 2)
#' cbind(id = 101:103, x)
#' rep(x, each = 2)
#' @name mx.binding
#' @export
cbind.MXNDArray <- function(..., deparse.level = 1) {
  bind_arrays(cbind, list(...), substitute(list(...)))
}

#' @rdname mx.binding
#' @export
rbind.MXNDArray <- function(..., deparse.level = 1) {
  bind_arrays(rbind, list(...), substitute(list(...)))
}

#' @rdname mx.binding
#' @export
rep.MXNDArray <- function(x, ...) {
  rearrange(list(x), function(values) rep(values, ...))
}

bind_arrays <- function(bind, parts, call) {
  is_ours <- vapply(parts, is.mx.ndarray, NA)
  arrays <- parts[is_ours]
  if (length(arrays) == length(mx.util.filter.null(parts)) && !any(nzchar(names(parts)))) {
    return(rearrange(arrays, bind))
  }
  parts[is_ours] <- lapply(arrays, as.array)
  # R would read an integer64's bits, and bit64 would cut the other parts to whole numbers.
  parts <- plain_integers(parts)
  names(parts) <- part_names(parts, as.list(call)[-1])
  as_mx_error(do.call(bind, parts))
}

# R names a vector after its variable, which do.call() hides.
part_names <- function(parts, expressions) {
  names <- if (is.null(names(parts))) character(length(parts)) else names(parts)
  is_vector <- vapply(parts, function(x) length(dim(x)) < 2, NA)
  is_variable <- !nzchar(names) & is_vector & vapply(expressions, is.name, NA)
  replace(names, is_variable, as.character(expressions[is_variable]))
}
