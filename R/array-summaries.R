# Sums and other summaries whose results stay with the engine.

summarise <- function(x, fn, margin = "all", na.rm = FALSE, dims = 1) {
  if (is_in_loss(x) && margin != "rows" && width_in_loss(x) > 0) {
    return(total_in_loss(x, fn, margin))
  }
  result <- apply_operator("_r_summary", list(x),
    fn = fn, margin = margin, dims = dims, na_rm = check_flag(na.rm)
  )
  labelled(result, if (margin != "all" && !is.null(labels_of(x))) {
    kept <- labels_of(x)[if (margin == "rows") seq_len(dims) else -seq_len(dims)]
    if (length(kept) == 1) kept[[1]] else kept
  })
}

# The Summary group.
summarise_all <- function(generic, operands, na.rm) {
  x <- if (length(operands) == 1) operands[[1]] else do.call(join_vectors, unname(operands))
  if (!is_engine_value(x)) abort_argument(x, "...", "numbers and arrays")
  switch(generic,
    range = join_vectors(min(x, na.rm = na.rm), max(x, na.rm = na.rm)),
    # One TRUE settles it, and otherwise any NA makes it NA.
    any = sum(x != 0, na.rm = TRUE) > 0 | sum(x != 0, na.rm = na.rm) > 0,
    all = !any(!x, na.rm = na.rm),
    summarise(x, generic, na.rm = na.rm)
  )
}

deferred_mean <- function(x, trim = 0, na.rm = FALSE, ...) {
  if (!identical(as.double(trim), 0)) refuse_trace("mean() with `trim` cannot be traced.")
  summarise(x, "mean", na.rm = na.rm)
}

# var() and cov(). Of a symbol, the variance of one column is a vector.
covariance <- function(x, y = NULL, na.rm = FALSE) {
  centered <- function(x) {
    x <- as_matrix(x)
    if (!is_engine_value(x)) {
      return(sweep(x, 2, colMeans(x)))
    }
    x - t(summarise(x, "mean", "columns", na.rm))
  }
  if (na.rm) {
    if (!is.null(y) || length(extents_of(x, "`na.rm`")) > 1) {
      refuse_trace("var() can drop missing values only from one vector.")
    }
    return(sum(centered(x)^2, na.rm = TRUE) / (sum(!is_missing(x)) - 1))
  }
  deviations <- centered(x)
  products <- matrix_product(deviations, if (!is.null(y)) centered(y), transpose_x = TRUE)
  if (is.mx.symbol(products)) {
    ones <- apply_operator("ones_like", list(if (is.mx.symbol(x)) deviations else as_matrix(y)))
    return(drop_extents(products / (max(summarise(ones, "sum", "columns")) - 1)))
  }
  products <- products / (extents_of(x)[[1]] - 1)
  if (length(extents_of(x)) == 1 && length(extents_of(y)) == 1) flattened(products) else products
}

# which.max() and which.min(), by the operator `argmax` or `argmin`.
best_position <- function(x, operator) {
  position <- apply_operator(operator, list(flattened(x)), axis = 0)
  if (is.mx.symbol(x)) {
    return(position + 1)
  }
  position <- mx.nd.Cast(position, if (mx.dtype(x) == "float64") "float64" else mx.dtype(position))
  if (is_traced(x)) with_unknown_names(position + 1, x) else as.array(position) + 1
}

# scale(), without the attributes that R adds.
standardized <- function(x, center = TRUE, scale = TRUE) {
  x <- as_matrix(x)
  column_sums <- function(x) {
    if (is_engine_value(x)) summarise(x, "sum", "columns", TRUE) else colSums(x, na.rm = TRUE)
  }
  counts <- column_sums(!is_missing(x))
  if (isTRUE(center)) center <- column_sums(x) / counts
  if (!isFALSE(center)) x <- sweep_out(x, 2, center, `-`)
  if (isTRUE(scale)) scale <- sqrt(column_sums(x^2) / (counts - 1))
  if (isFALSE(scale)) x else sweep_out(x, 2, scale, `/`)
}

correlation <- function(x, y = NULL) {
  scaled <- function(x) if (is_engine_value(x)) standardized(x) else scale(x)
  result <- covariance(scaled(x), if (!is.null(y)) scaled(y))
  are_vectors <- !is.mx.symbol(result) && length(c(extents_of(x), extents_of(y))) == 2
  if (are_vectors) flattened(result) else result
}

#' @rdname mx.matrices
#' @export
sort.MXNDArray <- function(x, decreasing = FALSE, na.last = NA, ...) {
  if (!isTRUE(na.last) && !is.na(na.last)) mx_abort("`na.last` must be NA or TRUE.", "unsupported")
  if (isTRUE(list(...)$index.return)) mx_abort("For the positions, use order().", "unsupported")
  if (is.na(na.last) && is_deferred(x)) {
    x <- checked(x, is_missing(x), paste(
      "sort() would drop missing values, but the size of its result is fixed.",
      "Use `na.last = TRUE`."
    ))
  } else if (is.na(na.last) && anyNA(x)) {
    x <- x[!is.na(x)]
  }
  sorted <- apply_operator("sort", list(flattened(x)), is_ascend = !check_flag(decreasing))
  with_unknown_names(sorted, x)
}

#' @rdname mx.matrices
#' @export
sort.Rcpp_MXSymbol <- sort.MXNDArray

sorting_positions <- function(x, decreasing = FALSE) {
  order <- apply_operator("argsort", list(flattened(x)), is_ascend = !decreasing, dtype = "int32")
  order + 1
}

#' @rdname mx.matrices
#' @export
diff.MXNDArray <- function(x, lag = 1, differences = 1, ...) {
  check_count(lag, min = 1)
  for (i in seq_len(check_count(differences, min = 1))) {
    rows <- seq_len(max(NROW(x) - lag, 0))
    x <- if (length(dim(x)) == 2) {
      x[rows + lag, , drop = FALSE] - x[rows, , drop = FALSE]
    } else {
      x[rows + lag] - x[rows]
    }
  }
  x
}
