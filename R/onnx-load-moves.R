# Making and moving the elements of the values of onnx-load-values.R. Each is done on items where it
# can be, and otherwise adds layers. Axes count from 0.

# A bound of a slice that lies beyond the end of any array.
longest_axis <- 2^48

is_few <- function(dims) isTRUE(prod(known_extents(dims)) <= most_items)

full_value <- function(item, dims, type) {
  if (is_few(dims)) {
    known_value(rep(item, max(0, prod(known_extents(dims)))), dims, type)
  } else {
    fill_layer(item, dims, type)
  }
}

# 0, 1, ..., count - 1, along the first of `rank` axes.
range_value <- function(count, type = "int64", rank = 1) {
  count <- simplest(count)
  dims <- c(count, rep(1, rank - 1))
  if (is_few(count)) {
    return(known_value(seq_len(count) - 1, dims, type))
  }
  counts <- add_layer("_arange", list(), count, type,
    start = 0, stop = count, dtype = holding_type(type)
  )
  counts$counts_samples <- has_batch(count)
  counts$step <- if (!has_batch(count)) 0 else if (identical(sample_share(count), 1)) 1
  reshape_value(counts, dims)
}

# The positions along one axis of `x`, to be broadcast beside it.
axis_positions <- function(x, axis, type = "int64") {
  range_value(x$dims[[axis + 1]], type, rank_of(x) - axis)
}

has_dims <- function(x, dims) length(dims) == rank_of(x) && all(same_extents(x$dims, dims))

left_over <- function(whole, taken) {
  rest <- reckon(prod(whole) / prod(taken))
  # A quotient that does not cancel still names the batch, which lies in another dimension.
  is_stuck <- is_free(rest) && is.null(monomial_of(rest)) && has_batch(taken)
  if (is_stuck) unknown_extent(character()) else rest
}

# One of `dims` may be -1, for what is left over.
reshape_value <- function(x, dims) {
  codes <- dims
  is_open <- known_extents(dims) %in% -1
  if (sum(is_open) == 1) dims[is_open] <- left_over(x$dims, dims[!is_open])
  dims <- simplest(dims)
  if (has_dims(x, dims)) {
    return(x)
  }
  if (isTRUE(prod(known_extents(dims)) != size_of(x)) || sum(is_open) > 1) {
    abort_malformed(sprintf(
      "An array of dim %s cannot get dim %s.", format_dims(x$dims), format_dims(codes)
    ))
  }
  if (has_items(x) && is.numeric(dims) && are_exact(x$items, x$type)) {
    return(known_value(x$items, dims, x$type))
  }
  # Reshape's own code for an extent that stays needs no deferring.
  shared <- seq_len(min(length(dims), rank_of(x)))
  codes[shared][is_free(codes[shared]) & same_extents(codes[shared], x$dims[shared])] <- 0
  value <- add_layer("Reshape", list(x), dims, shape = spell_shape(codes))
  if (is.numeric(dims)) value$items <- x$items
  value
}

with_rank <- function(x, rank) reshape_value(x, c(rep(1, rank - rank_of(x)), x$dims))

# `axes` are those of the result.
insert_axes <- function(x, axes) {
  dims <- rep(1, rank_of(x) + length(axes))
  reshape_value(x, replace(dims, !(seq_along(dims) - 1) %in% axes, x$dims))
}

drop_axes <- function(x, axes) reshape_value(x, x$dims[!all_axes(x) %in% axes])

# A vector, to be broadcast along one axis of `x`.
along_axis <- function(vector, x, axis) {
  reshape_value(vector, c(reckon(prod(vector$dims)), rep(1, rank_of(x) - axis - 1)))
}

permute_value <- function(x, axes) {
  if (all(axes == all_axes(x))) {
    return(x)
  }
  dims <- x$dims[axes + 1]
  if (has_items(x)) {
    return(known_value(aperm(array(x$items, rev(x$dims)), rank_of(x) - rev(axes)), dims, x$type))
  }
  add_layer("transpose", list(x), dims, axes = spell_tuple(axes))
}

# The items at these positions along an axis.
items_at <- function(x, axis, positions) {
  inner <- prod(x$dims[-seq_len(axis + 1)])
  blocks <- array(x$items, c(inner, x$dims[[axis + 1]], prod(x$dims[seq_len(axis)])))
  dims <- replace(x$dims, axis + 1, length(positions))
  known_value(blocks[, positions + 1, ], dims, x$type)
}

expand_value <- function(x, dims) {
  dims <- broadcast_dims(x$dims, dims)
  x <- with_rank(x, length(dims))
  stays <- same_extents(x$dims, dims)
  if (all(stays)) {
    return(x)
  }
  if (has_items(x) && is_few(dims)) {
    for (i in which(!stays)) x <- items_at(x, i - 1, rep(0, dims[[i]]))
    return(x)
  }
  add_layer("broadcast_to", list(x), dims, shape = spell_tuple(replace(dims, stays, 0)))
}

concat_values <- function(parts, axis) {
  first <- parts[[1]]
  if (!all(vapply(parts, is_empty, NA))) parts <- Filter(Negate(is_empty), parts)
  if (length(parts) == 1) {
    return(parts[[1]])
  }
  dims <- Reduce(function(dims, x) {
    if (length(dims) != rank_of(x)) abort_malformed("The arrays to join differ in rank.")
    replace(dims, is_free(dims), x$dims[is_free(dims)])
  }, parts, parts[[1]]$dims, right = FALSE)
  for (x in parts) note_mixing(x, axis)
  dims[[axis + 1]] <- reckon(sum(unlist(lapply(parts, function(x) x$dims[[axis + 1]]))))
  dims <- simplest(dims)
  fits <- function(x) has_items(x) && all(x$dims[-(axis + 1)] == dims[-(axis + 1)])
  if (is_few(dims) && all(vapply(parts, fits, NA))) {
    rows <- lapply(parts, function(x) matrix(x$items, ncol = prod(dims[seq_len(axis)])))
    return(known_value(do.call(rbind, rows), dims, first$type))
  }
  joined <- add_layer("Concat", parts, dims, dim = axis)
  if (axis == length(dims) - 1) joined$first_step <- step_of(parts[[1]])
  joined
}

# As Python's `x[start:end:step]` along one axis. `count` is the result's extent, if it is known.
slice_value <- function(x, axis, start, end, step = 1, count = NULL) {
  extent <- x$dims[[axis + 1]]
  limited <- function(x) if (is_free(x)) x else max(-longest_axis, min(simplest(x), longest_axis))
  bounds <- c(limited(start), limited(end))
  # Exporters end a slice that runs to the end with the largest int32 or int64.
  reaches_end <- isTRUE(known_extents(end) >= 2^31 - 1) || same_extents(end, extent)
  if (same_extents(start, 0) && step == 1 && reaches_end) {
    return(x)
  }
  if (has_batch(c(extent, bounds))) importing$is_mixed <- TRUE
  if (any(is_free(c(extent, bounds)))) {
    if (is.null(count)) count <- unknown_extent(c(extent, bounds))
  } else {
    extent <- as.numeric(extent)
    bounds <- simplest(bounds)
    bounds <- pmax(-(step < 0), pmin(bounds + extent * (bounds < 0), extent - (step < 0)))
    count <- max(0, ceiling((bounds[[2]] - bounds[[1]]) / step))
    if (has_items(x)) {
      return(items_at(x, axis, bounds[[1]] + step * (seq_len(count) - 1)))
    }
    bounds[bounds < 0] <- NA
  }
  at_axis <- function(number) spell_tuple(c(rep(NA, axis), number))
  add_layer("slice", list(x), replace(x$dims, axis + 1, count),
    begin = at_axis(bounds[[1]]), end = at_axis(bounds[[2]]), step = at_axis(limited(step))
  )
}

# `count` elements along an axis, from `start`.
part_value <- function(x, axis, start, count) {
  slice_value(x, axis, start, reckon(start + count), count = count)
}

reverse_value <- function(x, axis) slice_value(x, axis, -1, -longest_axis, -1, x$dims[[axis + 1]])

# The dims of `positions` replace the axis. Those out of range are clamped. `is_own` says that each
# sample is known to look only its own elements up.
take_value <- function(x, axis, positions, is_own = FALSE) {
  dims <- append(x$dims[-(axis + 1)], positions$dims, axis)
  if (!is_own) note_mixing(x, axis)
  if (has_items(x) && is.numeric(positions$items) && is_few(dims)) {
    at <- pmax(0, pmin(positions$items, x$dims[[axis + 1]] - 1))
    return(reshape_value(items_at(x, axis, at), dims))
  }
  kept <- append(x$dims[-(axis + 1)], if (rank_of(positions) == 0) 1 else positions$dims, axis)
  reshape_value(add_layer("take", list(x, positions), kept, axis = axis), dims)
}

# Indices count from the end if they are negative, and one out of range is an error.
checked_positions <- function(indices, extent) {
  indices <- cast_value(indices, "int64")
  is_outside <- indices < reckon(0 - extent) | indices >= extent
  message <- if (is_free(extent)) "its axis" else sprintf("an axis of length %s", extent)
  checked_value(indices, is_outside, sprintf("An index lies outside %s.", message)) %% extent
}

# `value` is an extent or a value. A negative width cuts elements off.
pad_value <- function(x, before, after, mode = "constant", value = 0) {
  for (i in which(!(known_extents(before) >= 0 & known_extents(after) >= 0) %in% TRUE)) {
    start <- reckon(pmax(0 - before[[i]], 0))
    x <- slice_value(x, i - 1, start, reckon(x$dims[[i]] + pmin(after[[i]], 0)))
  }
  before <- reckon(pmax(before, 0))
  after <- reckon(pmax(after, 0))
  axes <- which(!same_extents(before, 0) | !same_extents(after, 0)) - 1
  if (length(axes) == 0) {
    return(x)
  }
  note_mixing(x, axes)
  dims <- reckon(x$dims + (before + after))
  if (mode == "wrap") {
    for (i in axes + 1) {
      x <- take_value(x, i - 1, (range_value(dims[[i]]) - before[[i]]) %% x$dims[[i]])
    }
    return(x)
  }
  padded <- function(x, number) {
    add_typed_layer("Pad", list(x), dims,
      mode = mode, pad_width = spell_tuple(c(rbind(before, after))), constant_value = number
    )
  }
  value <- as_value(value, x$type)
  if (!is.null(lone_number(value))) {
    return(padded(x, lone_number(value)))
  }
  choose_value(padded(full_value(1, x$dims, "float32"), 0), padded(x, 0), value)
}
