# R's functions that give an array another dim, or make a larger one from it.

#' @rdname mx.matrices
#' @export
t.MXNDArray <- function(x) {
  if (!is.mx.symbol(x) && length(dim(x)) > 2) abort_no_matrix(x, "aperm()")
  matrix <- as_matrix(x)
  labelled(apply_operator("transpose", list(matrix)), rev(labels_of(matrix)), is_traced_logical(x))
}

#' @rdname mx.matrices
#' @export
t.Rcpp_MXSymbol <- t.MXNDArray

#' @rdname mx.matrices
#' @export
aperm.MXNDArray <- function(a, perm = NULL, resize = TRUE, ...) {
  if (!isTRUE(resize)) mx_abort("`resize` must be TRUE.", "unsupported")
  if (is.character(perm)) perm <- match(perm, names(labels_of(a)))
  if (!is.null(perm) && !identical(as.double(sort(perm)), as.double(seq_along(perm)))) {
    abort_argument(perm, "perm", "each dimension's number once")
  }
  axes <- if (!is.null(perm)) length(perm) - perm
  labels <- if (is.null(perm)) rev(labels_of(a)) else labels_of(a)[perm]
  result <- apply_operator("transpose", list(a), axes = axes)
  labelled(result, if (is.list(labels)) labels else labels_of(a), is_traced_logical(a))
}

#' @rdname mx.matrices
#' @export
aperm.Rcpp_MXSymbol <- aperm.MXNDArray

#' @rdname mx.matrices
#' @export
`dim<-.MXNDArray` <- function(x, value) {
  reshaped(x, if (is.null(value)) -1 else native$checked_dim(value))
}

#' @rdname mx.matrices
#' @export
`dim<-.Rcpp_MXSymbol` <- `dim<-.MXNDArray`

as_matrix <- function(x) {
  if (!is_engine_value(x)) {
    return(as.matrix(x))
  }
  labels <- labels_of(x)
  result <- apply_operator("_r_form", list(x), fn = "as.matrix")
  labelled(result, if (is.list(labels)) labels else list(labels, NULL), is_traced_logical(x))
}

drop_extents <- function(x) {
  result <- apply_operator("_r_form", list(x), fn = "drop")
  labels <- if (!is.null(labels_of(x))) labels_of(drop(positions_in(x)))
  labelled(result, labels, is_traced_logical(x))
}

# matrix() or array(), as `make`. R's own rules then hold for their arguments.
filled_with <- function(make, data, ...) {
  if (!is_engine_value(data)) {
    return(make(data, ...))
  }
  if (is.mx.symbol(data)) {
    return(symbol_filled_with(make, data, ...))
  }
  positions <- as_mx_error(make(seq_len(length(data)), ...))
  if (length(positions) != length(data) || is.unsorted(positions)) {
    return(elements_at(data, positions))
  }
  reshaped(data, extents_of(positions), labels_of(positions))
}

# Nothing is recycled, so the extent that is left out follows from the others.
symbol_filled_with <- function(make, data, ...) {
  as_rows <- function(nrow = -1, ncol = if (nrow == -1) 1 else -1, byrow = FALSE, dimnames = NULL) {
    if (byrow) t(reshaped(data, c(ncol, nrow))) else reshaped(data, c(nrow, ncol))
  }
  as_array <- function(dim = -1, dimnames = NULL) reshaped(data, dim)
  if (identical(make, matrix)) as_rows(...) else as_array(...)
}

diagonal <- function(x, nrow, ncol, names = TRUE) {
  if (missing(nrow) && missing(ncol)) {
    if (!is.mx.symbol(x) && identical(extents_of(x), 1L)) {
      refuse_trace(paste(
        "diag() of one number is an identity matrix of that size, which cannot be traced.",
        "For a matrix of that number, give `nrow` too."
      ))
    }
    result <- apply_operator("_r_form", list(x), fn = "diag")
    has_labels <- names && !is.null(labels_of(x))
    return(labelled(result, if (has_labels) labels_of(diag(positions_in(x)))))
  }
  positions <- as_mx_error(diag(positions_in(x, "diag() with `nrow`"), nrow, ncol, names))
  elements_at(join_vectors(0, x), positions + 1)
}

# The function that `FUN` is may be R's own operator, which stretches its operands by itself.
combine_stretched <- function(FUN, x, y, ...) {
  if (is.primitive(FUN) || isTRUE(attr(FUN, "replaces") %in% names(binary_operators))) {
    return(FUN(x, y))
  }
  extents <- pmax(extents_of(x, "a `FUN` that is no operator"), extents_of(y))
  stretched <- function(x) {
    if (identical(extents_of(x), extents)) {
      return(x)
    }
    repeated <- Map(function(own, full) rep_len(seq_len(own), full), extents_of(x), extents)
    do.call(`[`, c(list(x), repeated, drop = FALSE))
  }
  FUN(stretched(x), stretched(y), ...)
}

outer_product <- function(X, Y, FUN, ...) {
  result <- combine_stretched(FUN, reshaped(X, c(-1, 1)), reshaped(Y, c(1, -1)), ...)
  if (is.mx.symbol(result)) {
    return(result)
  }
  labels <- lapply(list(X, Y), function(x) {
    labels <- labels_of(x)
    if (is.null(labels)) vector("list", length(extents_of(x))) else as_dimnames(labels)
  })
  reshaped(result, c(extents_of(X), extents_of(Y)), do.call(c, labels))
}

as_dimnames <- function(labels) if (is.list(labels)) labels else list(labels)

sweep_out <- function(x, MARGIN, STATS, FUN, ...) {
  if (is.mx.symbol(x)) {
    stats <- reshaped(STATS, c(rep(1, check_count(MARGIN, min = 1) - 1), -1))
    return(combine_stretched(FUN, x, stats, ...))
  }
  extents <- extents_of(x)
  if (is.character(MARGIN)) MARGIN <- match(MARGIN, names(labels_of(x)))
  if (anyNA(extents[MARGIN]) || length(extents) < 2) mx_abort("`MARGIN` does not fit `x`.", "shape")
  if (prod(extents[MARGIN]) %% length(STATS) != 0) {
    mx_abort("The length of `STATS` does not fit the extents at `MARGIN`.", "shape")
  }
  order <- c(MARGIN, seq_along(extents)[-MARGIN])
  compact <- replace(rep(1, length(extents)), seq_along(MARGIN), extents[MARGIN])
  stats <- if (is.mx.symbol(STATS)) reshaped(STATS, compact) else filled_with(array, STATS, compact)
  combine_stretched(FUN, x, aperm(stats, order(order)), ...)
}

# R's own methods would take a symbol for one element, and give its first.

#' @export
rev.Rcpp_MXSymbol <- function(x) refuse_dims("rev()")

#' @importFrom utils head tail
#' @export
head.Rcpp_MXSymbol <- function(x, ...) refuse_dims("head()")

#' @export
tail.Rcpp_MXSymbol <- function(x, ...) refuse_dims("tail()")

#' @export
median.Rcpp_MXSymbol <- function(x, na.rm = FALSE, ...) refuse_dims("median()")
