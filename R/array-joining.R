#' Join and repeat arrays as R does
#'
#' [cbind()], [rbind()] and [rep()] have R's meaning, and take R's numbers beside the arrays. As in
#' MXNet, `c()` of arrays is a list of them, except in a [transformed function][mx.generics].
#'
#' @param ... For `cbind()` and `rbind()`, arrays or symbols, and numbers. For `rep()`, its other
#'   arguments.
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
  bind_arrays(FALSE, list(...), substitute(list(...)), deparse.level)
}

#' @rdname mx.binding
#' @export
rbind.MXNDArray <- function(..., deparse.level = 1) {
  bind_arrays(TRUE, list(...), substitute(list(...)), deparse.level)
}

#' @rdname mx.binding
#' @export
cbind.Rcpp_MXSymbol <- cbind.MXNDArray

#' @rdname mx.binding
#' @export
rbind.Rcpp_MXSymbol <- rbind.MXNDArray

#' @rdname mx.binding
#' @export
rep.MXNDArray <- function(x, ...) {
  elements_at(x, as_mx_error(rep(c(positions_in(x)), ...)))
}

#' @export
c.MXTracer <- function(...) {
  join_vectors(...)
}

# c(), with R's meaning.
join_vectors <- function(..., recursive = FALSE, use.names = TRUE) {
  parts <- list(...)
  if (recursive) {
    return(join_leaves(parts, use.names = use.names))
  }
  if (!all(vapply(parts, is_joinable, NA))) {
    as_elements <- function(x) if (is_traced(x) && tracing$current$is_plain) as.list(x) else x
    return(do.call(c, c(list(list()), lapply(parts, as_elements))))
  }
  parts <- parts[vapply(parts, length, 0) > 0]
  joined <- apply_operator("Concat", lapply(parts, flattened), dim = 0)
  labelled(joined, if (use.names) joined_names(parts), all(vapply(parts, is_logical_value, NA)))
}

is_joinable <- function(x) is_engine_value(x) || is.numeric(x) || is.logical(x) || is.null(x)

# The names that unlist() gives the elements of nested lists of arrays.
joined_names <- function(parts) {
  stand_in <- function(x) {
    if (is.list(x)) lapply(x, stand_in) else `names<-`(logical(length(x)), known_names(x))
  }
  is_named <- function(x) !is.null(known_names(x)) || is.list(x) && any_of(x, is_named)
  if (is_named(parts)) names(unlist(stand_in(parts)))
}

# unlist(), for lists with arrays in them.
join_leaves <- function(x, recursive = TRUE, use.names = TRUE) {
  leaves <- function(x) if (is.list(x)) do.call(c, c(list(list()), lapply(x, leaves))) else list(x)
  parts <- if (is.list(x) && (recursive || !any_of(x, is.list))) unname(leaves(x))
  if (!any_of(parts, is_engine_value) || !all(vapply(parts, is_joinable, NA))) {
    return(unlist(x, recursive, use.names))
  }
  joined <- do.call(join_vectors, c(parts, use.names = FALSE))
  labelled(joined, if (use.names) joined_names(x))
}

bind_arrays <- function(by_row, parts, call, deparse.level = 1) {
  is_named <- any(nzchar(names(parts)))
  if (deparse.level > 0) names(parts) <- part_names(parts, as.list(call)[-1])
  given <- parts[vapply(parts, length, 0) > 0]
  if (any_of(given, is_deferred)) {
    bound <- apply_operator("_r_bind", given, by_row = by_row)
    return(labelled(bound, bound_labels(given, by_row, extents_of(bound))))
  }
  is_ours <- vapply(parts, is.mx.ndarray, NA)
  if (sum(is_ours) == length(mx.util.filter.null(parts)) && !is_named) {
    return(apply_operator("_r_bind", lapply(given, mx.nd.copyto, ctx(given[[1]])), by_row = by_row))
  }
  parts[is_ours] <- lapply(parts[is_ours], as.array)
  # R would read an integer64's bits, and bit64 would cut the other parts to whole numbers.
  as_mx_error(do.call(if (by_row) rbind else cbind, plain_integers(parts)))
}

bound_labels <- function(parts, by_row, extents) {
  joined <- if (by_row) 1 else 2
  is_matrix <- lengths(lapply(parts, extents_of)) == 2
  own <- if (is.null(names(parts))) character(length(parts)) else names(parts)
  along <- unlist(use.names = FALSE, Map(parts, is_matrix, own, f = function(x, is_matrix, name) {
    labels <- if (is_matrix) labels_of(x)[[joined]] else name
    if (is.null(labels)) character(extents_of(x)[[joined]]) else labels
  }))
  across <- lapply(parts[order(!is_matrix)], function(x) {
    if (is.list(labels_of(x))) labels_of(x)[[3 - joined]] else labels_of(x)
  })
  labels <- list(
    if (any(nzchar(along))) along, Find(function(x) length(x) == extents[[3 - joined]], across)
  )
  if (by_row) labels else rev(labels)
}

# R names a vector after its variable, which do.call() hides.
part_names <- function(parts, expressions) {
  names <- if (is.null(names(parts))) character(length(parts)) else names(parts)
  is_vector <- vapply(parts, function(x) length(dim(x)) < 2, NA)
  is_variable <- !nzchar(names) & is_vector & vapply(expressions, is.name, NA)
  replace(names, is_variable, as.character(expressions[is_variable]))
}
