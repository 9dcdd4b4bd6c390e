#' Take and replace parts of an array
#'
#' Subscripts are R's: they count from 1, and may be negative, logical or left empty. A lone
#' subscript runs over all the elements, or is a matrix of coordinates. An `MXNDArray` as a
#' subscript is a mask of ones and zeros, as in `x[x > 0]`. The work is done on the array's device.
#'
#' Assigning to a part makes a changed copy, so other names for the array keep the old values. A
#' number that an array of integers cannot hold is an error. An array has at least one element, so
#' taking nothing is an error too.
#'
#' A symbol takes positive and empty subscripts in `[`. For the subscripts of traced values, see
#' [mx.generics].
#'
#' @param x An `MXNDArray`, or for `[` a symbol.
#' @param ... One subscript, or one for each dimension.
#' @param drop Whether to drop the dimensions of length 1.
#' @param value Numbers, as an R array or an `MXNDArray`. They are recycled as in R.
#' @return A new `MXNDArray`, of the same type and on the same device. `[[` gives one of R's
#'   numbers.
#' @examples
#' x <- mx.nd.array(matrix(1:6, 2))
#' x[, 2:3]
#' x[x > 4] <- 0
#' x[[2, 3]]
#' @name mx.indexing
#' @export
`[.MXNDArray` <- function(x, ..., drop = TRUE) {
  take_part(x, dots_with_blanks(environment()), check_flag(drop))
}

#' @rdname mx.indexing
#' @export
`[.Rcpp_MXSymbol` <- `[.MXNDArray`

#' @rdname mx.indexing
#' @export
`[<-.MXNDArray` <- function(x, ..., value) {
  replace_part(x, dots_with_blanks(environment()), value)
}

#' @rdname mx.indexing
#' @export
`[[.MXNDArray` <- function(x, ...) {
  element <- take_part(x, check_single(list(...)), drop = TRUE)
  if (length(element) != 1) mx_abort("`[[` must select one element.", "shape")
  if (is_traced(element)) flattened(element) else as.array(element)
}

#' @rdname mx.indexing
#' @export
`[[<-.MXNDArray` <- function(x, ..., value) {
  replace_part(x, check_single(list(...)), check_single(list(value))[[1]])
}

check_single <- function(values) {
  if (length(values) == 0 || any(vapply(values, length, 0) != 1)) {
    mx_abort("`[[` works on one element.", "shape")
  }
  values
}

# Stands for a subscript that was left empty.
blank <- structure(TRUE, class = "mx_blank")

is_blank <- function(subscript) inherits(subscript, "mx_blank")

dots_with_blanks <- function(frame) {
  lapply(seq_len(eval(quote(...length()), frame)), function(i) {
    dot <- as.name(paste0("..", i))
    if (eval(call("missing", dot), frame)) blank else eval(dot, frame)
  })
}

# `x` may be plain, if a subscript is not.
take_part <- function(x, subscripts, drop) {
  if (length(subscripts) == 0 || length(subscripts) == 1 && is_blank(subscripts[[1]])) {
    return(map_elements(x, "_copy", is_logical = is_traced_logical(x)))
  }
  if (is.mx.symbol(x) || any_of(subscripts, is.mx.symbol)) {
    return(take_of_symbol(x, subscripts, drop))
  }
  subscripts <- checked_subscripts(x, subscripts)
  if (length(subscripts) > 1) {
    take_along_dimensions(x, subscripts, drop)
  } else if (is_traced(subscripts[[1]])) {
    take_at_traced(x, subscripts[[1]])
  } else {
    elements_at(x, selected_positions(x, subscripts))
  }
}

take_along_dimensions <- function(x, subscripts, drop) {
  extents <- extents_of(x)
  labels <- if (is.null(labels_of(x))) vector("list", length(extents)) else labels_of(x)
  positions <- Map(positions_along, subscripts, extents, seq_along(extents), labels)
  counts <- vapply(positions, length, 0)
  # R itself says what dim and labels are left.
  outline <- function() {
    kept <- Map(function(at, own) if (!is_traced(at)) own[at], positions, labels)
    whole <- array(NA, counts, stats::setNames(kept, names(labels)))
    if (drop) drop(whole) else whole
  }
  if (any(counts == 0)) {
    return(empty_selection(x, outline()))
  }
  part <- x
  # The subscript that keeps the least goes first.
  for (i in order(counts / extents)) {
    if (identical(positions[[i]], seq_len(extents[[i]]))) next
    part <- apply_operator("_r_take", list(part, positions[[i]]),
      dimension = i, rank = length(extents), is_checked = !is_traced(positions[[i]])
    )
  }
  kept <- if (drop) c(counts[counts != 1], if (all(counts == 1)) 1) else counts
  reshaped(part, kept, if (!is.null(labels_of(x))) labels_of(outline()), is_traced_logical(x))
}

positions_along <- function(subscript, extent, dimension, labels) {
  if (is_traced(subscript)) {
    return(traced_positions(subscript, extent))
  }
  if (is.character(subscript)) subscript <- match(subscript, labels)
  positions <- as_mx_error(seq_len(extent)[as.vector(subscript)])
  if (anyNA(positions)) {
    mx_abort(class = "shape", sprintf(
      "Subscript %d is beyond its dimension's length, %.0f, or is not among its names.",
      dimension, extent
    ))
  }
  positions
}

# The engine checks their range when the work runs.
traced_positions <- function(subscript, extent) {
  if (is_traced_logical(subscript)) {
    refuse_trace(paste(
      "A subscript that is a traced condition cannot be traced, since the size of the result would",
      "depend on the numbers. Use ifelse(), or multiply by the condition."
    ))
  }
  if (length(subscript) != extent || extent == 1) {
    return(subscript)
  }
  checked(subscript, max(subscript) <= 1, ambiguous_subscript)
}

# A lone subscript: positions, or a matrix with a column of them for each dimension.
take_at_traced <- function(x, subscript) {
  extents <- extents_of(x)
  shape <- extents_of(subscript)
  if (length(extents) > 1 && length(shape) == 2 && shape[[2]] == length(extents)) {
    by_column <- t(trunc(subscript))
    is_outside <- by_column < 1 | by_column > extents
    by_column <- checked(by_column, is_outside, "A subscript is out of bounds.")
    if (prod(extents) > 2^24) by_column <- mx.nd.Cast(by_column, "float64")
    strides <- cumprod(c(1, extents[-length(extents)]))
    positions <- summarise((by_column - 1) * strides, "sum", "columns") + 1
  } else {
    positions <- traced_positions(subscript, prod(extents))
  }
  taken <- labelled(apply_operator("_r_take", list(x, positions)), NULL, is_traced_logical(x))
  with_unknown_names(taken, x)
}

take_of_symbol <- function(x, subscripts, drop) {
  for (i in which(!vapply(subscripts, is_blank, NA))) {
    at <- subscripts[[i]]
    if (is_in_loss(x) || is_in_loss(at)) at <- subscript_in_loss(x, at, i)
    is_positive <- is.numeric(at) && is.null(dim(at)) && isTRUE(all(at >= 1))
    if (if (is.mx.symbol(at)) is_condition(at) else !is_positive) {
      refuse_dims("a subscript that is negative, logical, a name or a matrix")
    }
    x <- apply_operator("_r_take", list(x, at), dimension = i, rank = length(subscripts))
  }
  if (drop) apply_operator("_r_form", list(x), fn = "drop") else x
}

# Whether a symbol ends in a comparison or in logic.
is_condition <- function(symbol) {
  graph <- native$symbol_columns(symbol)
  head <- parse_links(graph$heads)$node[[1]]
  fn <- graph$attribute_value[graph$attribute_node == head & graph$attribute_key == "fn"]
  grepl("equal|greater|lesser|logical", graph$op[[head]]) || any(fn %in% c("is.na", "is.finite"))
}

# With R's own values in place of blanks and masks.
checked_subscripts <- function(x, subscripts) {
  extents <- extents_of(x)
  if (length(subscripts) == 0) subscripts <- list(blank)
  if (length(subscripts) > 1 && length(subscripts) != length(extents)) {
    mx_abort(class = "shape", sprintf(
      "The array has dim %s, but there are %d subscripts.", format_dim(extents), length(subscripts)
    ))
  }
  Map(as_subscript, subscripts, if (length(subscripts) > 1) extents else prod(extents))
}

as_subscript <- function(subscript, length) {
  if (is_traced(subscript)) {
    return(subscript)
  }
  if (is.mx.ndarray(subscript)) {
    return(array_subscript(subscript, length))
  }
  if (is.factor(subscript) || is_blank(subscript)) subscript <- as.vector(unclass(subscript))
  if (!mode(subscript) %in% c("numeric", "logical", "character", "NULL")) {
    abort_argument(subscript, "subscript", "numbers, logical values or a mask")
  }
  if (is.object(subscript)) subscript <- plain_numbers(subscript)
  if (anyNA(subscript)) mx_abort("A subscript has NA.")
  if (is.null(subscript)) integer() else subscript
}

# In a transformed function an array may also be positions, as it is if it is traced.
array_subscript <- function(subscript, length) {
  values <- as.array(subscript)
  is_mask <- length(values) == length && all(values %in% 0:1)
  if (is_tracing() && !is_traced_logical(subscript) && !any(values %in% 0)) {
    if (is_mask && length > 1) mx_abort(ambiguous_subscript)
    return(as_subscript(values, length))
  }
  if (!is_mask) {
    mx_abort(sprintf(
      "An MXNDArray as a subscript must be a mask of %.0f ones and zeros. %s", length,
      "For positions, use as.array() on it."
    ))
  }
  values == 1
}

ambiguous_subscript <- paste(
  "An array as a subscript is taken as positions here, but this one is all ones and zeros, as a",
  "mask is."
)

# Past the end of a vector, R would give NA.
selected_positions <- function(x, subscripts) {
  positions <- as_mx_error(do.call(`[`, c(list(positions_in(x)), subscripts)))
  if (anyNA(positions)) {
    mx_abort(class = "shape", sprintf(
      "A subscript is beyond the array's %.0f elements, or is not among their names.", length(x)
    ))
  }
  positions
}

# `x` may be plain, if `value` or a subscript is traced.
replace_part <- function(x, subscripts, value) {
  if (any_of(list(x, value), is.mx.symbol)) refuse_dims("`[<-`")
  if (!is_array(value)) abort_argument(value, "value", "numbers or an MXNDArray")
  subscripts <- checked_subscripts(x, subscripts)
  if (any_of(subscripts, is_traced)) {
    return(replace_where(x, subscripts, value))
  }
  if (length(subscripts) == 1 && any_of(list(x, value), is_traced)) x <- grown(x, subscripts[[1]])
  positions <- as.vector(selected_positions(x, subscripts))
  if (length(positions) == 0) x else assign_at(x, positions, value_to_assign(value, x, positions))
}

# It has the type and the device of an array `x`.
value_to_assign <- function(value, x, positions) {
  if (length(value) == 0 || length(positions) %% length(value) != 0) {
    mx_abort(class = "shape", sprintf(
      "`value` has %.0f elements, which do not fill the %.0f to replace.",
      length(value), length(positions)
    ))
  }
  if (is_traced(x) || is_traced(value) || !is.mx.ndarray(x)) {
    value
  } else if (is.mx.ndarray(value)) {
    mx.nd.array(value, ctx(x), mx.dtype(x))
  } else {
    native$nd_typed_array(value, "value", ctx(x), mx.dtype(x))
  }
}

assign_at <- function(x, positions, value) {
  # Of several values for one position, the last stays.
  if (anyDuplicated(positions)) {
    is_last <- !duplicated(positions, fromLast = TRUE)
    value <- value[rep_len(seq_len(length(value)), length(positions))[is_last]]
    positions <- positions[is_last]
  }
  labelled(
    apply_operator("_r_assign", list(x, positions, value)), labels_of(x),
    is_logical_value(x) && is_logical_value(value)
  )
}

is_logical_value <- function(x) is.logical(x) || is_traced_logical(x)

# R lengthens a vector that is assigned to beyond its end, or under a new name.
grown <- function(x, subscript) {
  if (length(extents_of(x)) > 1 || !anyNA(positions_in(x)[subscript])) {
    return(x)
  }
  longer <- replace(positions_in(x), subscript, 0L)
  extra <- rep(NA_real_, length(longer) - length(x))
  reshaped(if (is.mx.ndarray(x)) join_vectors(x, extra) else c(x, extra), -1, names(longer))
}

replace_where <- function(x, subscripts, value) {
  mask <- subscripts[[1]]
  if (length(subscripts) > 1 || !is_traced_logical(mask) || length(mask) != length(x) ||
    length(value) != 1) {
    refuse_trace(paste(
      "With a traced subscript, `[<-` can only put one number where a condition holds, as in",
      "`x[x < 0] <- 0`. Use ifelse()."
    ))
  }
  holds <- reshaped(mask & !is.na(mask), extents_of(x))
  labelled(choose_elements(holds, value, x), labels_of(x))
}
