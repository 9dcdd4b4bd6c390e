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
  labels <- if (length(extents) == 1) list(known_names(first)) else labels_of(first)
  if (is.null(labels)) labels <- vector("list", length(extents))
  joined <- join_leaves(results, use.names = FALSE)
  reshaped(joined, c(extents, length(results)), c(labels, list(names(results))))
}

simplified_as <- function(results, simplify) {
  if (isFALSE(simplify)) results else simplified(results, identical(simplify, "array"))
}

# apply().
apply_to_slices <- function(X, MARGIN, FUN, ..., simplify = TRUE) {
  if (is.data.frame(X)) X <- as.matrix(X)
  if (!is_engine_value(X) && !is.numeric(X)) {
    return(apply(X, MARGIN, FUN, ..., simplify = simplify))
  }
  margin <- if (simplify) summarised_margin(X, MARGIN, FUN, list(...))
  if (!is.null(margin)) {
    return(summarise(X, attr(FUN, "replaces"), margin, ...))
  }
  # R goes through the positions, and arranges those of any results that it cannot read.
  kept <- list()
  outline <- apply(positions_in(X, "apply()"), MARGIN, simplify = simplify, function(positions) {
    result <- FUN(slice_at(X, positions), ...)
    if (!is_engine_value(result) || !simplify) {
      return(result)
    }
    kept[[length(kept) + 1]] <<- result
    positions_in(result)
  })
  if (length(kept) == 0) outline else arranged_as(kept, outline)
}

slice_at <- function(x, positions) {
  if (is_engine_value(x)) {
    return(elements_at(x, positions))
  }
  positions[] <- x[c(positions)]
  positions
}

arranged_as <- function(results, outline) {
  if (is.list(outline) || length(outline) != sum(vapply(results, length, 0))) {
    refuse_trace("apply() can be traced only if every result is traced, and all have one length.")
  }
  reshaped(join_leaves(results, use.names = FALSE), extents_of(outline), labels_of(outline))
}

# The margin of summarise() that does in one kernel what would be traced for each slice, or NULL.
summarised_margin <- function(X, MARGIN, FUN, extras) {
  is_summary <- isTRUE(attr(FUN, "replaces") %in% c("sum", "mean", "prod", "min", "max")) &&
    length(extras) == sum(names(extras) == "na.rm")
  if (!is_summary || !is_engine_value(X) || length(MARGIN) != 1) {
    return(NULL)
  }
  if (MARGIN == 1) "rows" else if (MARGIN == 2 && length(dim(X)) <= 2) "columns"
}
