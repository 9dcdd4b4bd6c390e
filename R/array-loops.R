# R's loops that simplify their results, which base R would leave as lists of arrays.

# As simplify2array().
simplified <- function(results, higher = FALSE) {
  if (!any_of(results, is_engine_value)) {
    return(if (length(results) > 0) simplify2array(results, higher) else results)
  }
  if (!all(vapply(results, is_joinable, NA))) {
    return(results)
  }
  counts <- vapply(results, function(x) prod(extents_of(x, "simplifying a list")), 0)
  if (all(counts == 1)) {
    return(join_leaves(results))
  }
  if (any(counts != counts[[1]])) {
    return(results)
  }
  first <- results[[1]]
  extents <- if (higher) extents_of(first) else counts[[1]]
  labels <- if (length(extents) == 1) list(names(first)) else labels_of(first)
  if (is.null(labels)) labels <- vector("list", length(extents))
  joined <- join_leaves(results, use.names = FALSE)
  reshaped(joined, c(extents, length(results)), c(labels, list(names(results))))
}

simplified_as <- function(results, simplify) {
  if (isFALSE(simplify)) results else simplified(results, identical(simplify, "array"))
}

# apply().
apply_to_slices <- function(X, MARGIN, FUN, ..., simplify = TRUE) {
  summary <- attr(FUN, "replaces")
  is_summary <- length(MARGIN) == 1 && all(...names() == "na.rm") && isTRUE(simplify) &&
    isTRUE(summary %in% c("sum", "mean", "prod", "min", "max"))
  # One kernel does what would otherwise be traced for each row.
  if (is_summary && MARGIN == 1) {
    return(summarise(X, summary, "rows", ...))
  }
  if (is_summary && MARGIN == 2 && (is.mx.symbol(X) || length(extents_of(X)) == 2)) {
    return(summarise(as_matrix(X), summary, "columns", ...))
  }
  positions <- positions_in(X, "apply()")
  slices <- as_mx_error(apply(positions, MARGIN, identity, simplify = FALSE))
  results <- lapply(slices, function(slice) FUN(elements_at(X, slice), ...))
  joined <- if (simplify) simplified(unname(results))
  if (!is_engine_value(joined)) {
    results <- rev(results)
    next_result <- function(slice) {
      on.exit(results[length(results)] <<- NULL)
      results[[length(results)]]
    }
    return(apply(positions, MARGIN, next_result, simplify = simplify))
  }
  # R arranges the positions of the results.
  own <- c(positions_in(results[[1]]))
  outline <- apply(positions, MARGIN, function(slice) own)
  reshaped(joined, extents_of(outline), labels_of(outline))
}
