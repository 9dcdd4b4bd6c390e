# ONNX's operators that read or write at given positions, and those that work along axes.

import_Gather <- function(X, INDICES, axis = 0) {
  axis <- resolve_axes(axis, rank_of(X))
  at <- lone_number(INDICES)
  if (is.null(at) || has_items(X)) {
    is_own <- steps_by_sample(X, axis, step_of(INDICES))
    return(take_value(X, axis, checked_positions(INDICES, X$dims[[axis + 1]]), is_own))
  }
  part <- slice_value(X, axis, at, if (at == -1) longest_axis else at + 1, count = 1)
  reshape_value(part, append(X$dims[-(axis + 1)], INDICES$dims, axis))
}

# Positions in an array of these `dims`, seen as one vector. The coordinates broadcast.
flat_positions <- function(coordinates, dims) {
  position <- coordinates[[1]]
  for (i in seq_along(coordinates)[-1]) position <- position * dims[[i]] + coordinates[[i]]
  position
}

# Each element of `indices` keeps its own coordinates, but for that along `axis`.
element_positions <- function(x, indices, axis) {
  if (rank_of(indices) != rank_of(x)) abort_malformed("The indices differ from the data in rank.")
  note_mixing(x, axis)
  coordinates <- lapply(all_axes(x), function(each) axis_positions(indices, each))
  coordinates[[axis + 1]] <- checked_positions(indices, x$dims[[axis + 1]])
  flat_positions(coordinates, x$dims)
}

import_GatherElements <- function(X, INDICES, axis = 0) {
  positions <- element_positions(X, INDICES, resolve_axes(axis, rank_of(X)))
  take_value(reshape_value(X, -1), 0, positions, are_aligned(X, INDICES))
}

# `x` with the axes that the coordinates in `indices` address merged into `rows`, and the
# `positions` of the points among those.
addressed_rows <- function(x, indices, batch_dims = 0) {
  last_axis <- rank_of(indices) - 1
  count <- batch_dims + fixed_extents(last(indices$dims))
  if (count > rank_of(x)) abort_malformed("The indices have more coordinates than there are axes.")
  coordinates <- lapply(seq_len(count) - 1, function(axis) {
    if (axis < batch_dims) {
      return(range_value(x$dims[[axis + 1]], rank = last_axis - axis))
    }
    given <- drop_axes(part_value(indices, last_axis, axis - batch_dims, 1), last_axis)
    checked_positions(given, x$dims[[axis + 1]])
  })
  is_addressed <- all_axes(x) < count
  list(
    rows = reshape_value(x, c(reckon(prod(x$dims[is_addressed])), x$dims[!is_addressed])),
    positions = flat_positions(coordinates, x$dims)
  )
}

import_GatherND <- function(X, INDICES, batch_dims = 0) {
  addressed <- addressed_rows(X, INDICES, batch_dims)
  is_own <- if (batch_dims > 0) {
    any(batch_axes(X) <= batch_dims) && are_aligned(X, INDICES)
  } else {
    steps_by_sample(X, 0, c(INDICES$first_step, step_of(INDICES))[1])
  }
  take_value(addressed$rows, 0, addressed$positions, is_own)
}

# `x`, with `updates` at these `positions` in the vector of its elements.
scatter_value <- function(x, positions, updates, reduction) {
  note_mixing(x, all_axes(x))
  flat <- reshape_value(x, -1)
  updates <- reshape_value(updates, -1)
  if (attribute_choice(reduction, c("none", "add")) == "none") {
    operands <- list(flat, updates, reshape_value(positions, c(1, -1)))
    flat <- add_typed_layer("_scatter_set_nd", operands, flat$dims, shape = spell_tuple(flat$dims))
  } else {
    # It sums the values that are bound for one position.
    operands <- list(full_value(0, flat$dims, x$type), positions + 1, updates)
    flat <- flat + add_typed_layer("_r_assign", operands, flat$dims)
  }
  reshape_value(flat, x$dims)
}

import_ScatterElements <- function(X, INDICES, UPDATES, axis = 0, reduction = "none") {
  positions <- element_positions(X, INDICES, resolve_axes(axis, rank_of(X)))
  scatter_value(X, positions, UPDATES, reduction)
}

import_Scatter <- import_ScatterElements

import_ScatterND <- function(X, INDICES, UPDATES, reduction = "none") {
  addressed <- addressed_rows(X, INDICES)
  width <- reckon(prod(addressed$rows$dims[-1]))
  positions <- reshape_value(addressed$positions, c(-1, 1)) * width + range_value(width)
  scatter_value(X, positions, UPDATES, reduction)
}

import_OneHot <- function(INDICES, DEPTH, VALUES, axis = -1) {
  axis <- resolve_axes(axis, rank_of(INDICES) + 1)
  depth <- reckon(trunc(value_items(DEPTH)))
  indices <- insert_axes(cast_value(INDICES, "int64"), axis)
  indices <- choose_value(indices < 0, indices + depth, indices)
  is_hot <- indices == range_value(depth, rank = rank_of(indices) - axis)
  choose_value(is_hot, part_value(VALUES, 0, 1, 1), part_value(VALUES, 0, 0, 1))
}

import_ReverseSequence <- function(X, LENGTHS, batch_axis = 1, time_axis = 0) {
  steps <- axis_positions(X, resolve_axes(time_axis, 2))
  lengths <- along_axis(LENGTHS, X, resolve_axes(batch_axis, 2))
  sources <- choose_value(steps < lengths, lengths - 1 - steps, steps)
  import_GatherElements(X, expand_value(sources, X$dims), time_axis)
}

import_TopK <- function(X, K = NULL, axis = -1, k = NULL, largest = 1, sorted = 1) {
  axis <- resolve_axes(axis, rank_of(X))
  k <- c(k, value_items(K))
  positions <- add_layer("topk", list(X), replace(X$dims, axis + 1, k), "int64",
    axis = axis, k = k, is_ascend = !largest, dtype = "int64"
  )
  list(import_GatherElements(X, positions, axis), positions)
}

# `reduce(x, over)` is written with `over(op, x)`, which keeps the reduced axes.
import_reduction <- function(reduce, x, axes, keepdims, noop_with_empty_axes) {
  if (length(axes) == 0) axes <- if (!noop_with_empty_axes) all_axes(x)
  axes <- resolve_axes(axes, rank_of(x))
  result <- reduce(x, function(op, x) reduce_value(op, x, axes))
  if (keepdims) result else drop_axes(result, axes)
}

log_sum_exp <- function(x, over) {
  if (is_empty(x)) {
    return(over("max", x))
  }
  largest <- over("max", x)
  shift <- choose_value(abs_value(largest) < Inf, largest, 0)
  unary_value("log", over("sum", unary_value("exp", x - shift))) + shift
}

extreme_position <- function(op, x, axis, keepdims, select_last_index) {
  axis <- resolve_axes(axis, rank_of(x))
  note_mixing(x, axis)
  if (select_last_index) x <- reverse_value(x, axis)
  dims <- replace(x$dims, axis + 1, 1)
  position <- add_typed_layer(op, list(x), dims, "int64", axis = axis, keepdims = TRUE)
  if (select_last_index) position <- reckon(x$dims[[axis + 1]] - 1) - position
  if (keepdims) position else drop_axes(position, axis)
}

import_ArgMax <- function(X, axis = 0, keepdims = 1, select_last_index = 0) {
  extreme_position("argmax", X, axis, keepdims, select_last_index)
}

import_ArgMin <- function(X, axis = 0, keepdims = 1, select_last_index = 0) {
  extreme_position("argmin", X, axis, keepdims, select_last_index)
}

import_CumSum <- function(X, AXIS, exclusive = 0, reverse = 0) {
  axis <- resolve_axes(value_numbers(AXIS), rank_of(X))
  note_mixing(X, axis)
  turned <- function(x) if (reverse) reverse_value(x, axis) else x
  x <- turned(X)
  if (exclusive) {
    x <- pad_value(x, as.double(all_axes(x) == axis), rep(0, rank_of(x)))
    x <- part_value(x, axis, 0, X$dims[[axis + 1]])
  }
  turned(add_typed_layer("cumsum", list(x), x$dims, axis = axis))
}

# `along(x, axis)` keeps the dims. Before opset 13, it covers all the axes from `axis` on.
along_classes <- function(x, axis, along) {
  is_old <- node_opset() < 13
  axis <- resolve_axes(c(axis, if (is_old) 1 else -1)[[1]], rank_of(x))
  if (is_old && axis < rank_of(x) - 1) {
    reshape_value(along(flatten_value(x, axis), 1), x$dims)
  } else {
    along(x, axis)
  }
}

softmax_value <- function(x, axis, op = "softmax") {
  note_mixing(x, axis)
  add_layer(op, list(x), x$dims, axis = axis)
}

import_Softmax <- function(X, axis = NULL) along_classes(X, axis, softmax_value)

import_LogSoftmax <- function(X, axis = NULL) {
  along_classes(X, axis, function(x, axis) softmax_value(x, axis, "log_softmax"))
}

import_Hardmax <- function(X, axis = NULL) {
  along_classes(X, axis, function(x, axis) {
    cast_value(import_ArgMax(x, axis) == axis_positions(x, axis), x$type)
  })
}

import_NegativeLogLikelihoodLoss <- function(X, TARGET, WEIGHT = NULL, ignore_index = NULL,
                                             reduction = "mean") {
  target <- cast_value(TARGET, "int64")
  counts <- if (is.null(ignore_index)) target == target else !(target == ignore_index)
  target <- choose_value(counts, target, 0)
  picked <- drop_axes(import_GatherElements(X, insert_axes(target, 1), 1), 1)
  weights <- cast_value(counts, X$type)
  if (!is.null(WEIGHT)) weights <- weights * import_Gather(WEIGHT, target)
  losses <- choose_value(counts, -picked * weights, 0)
  total <- function(x) reduce_value("sum", x, all_axes(x), keepdims = FALSE)
  switch(attribute_choice(reduction, c("none", "sum", "mean")),
    none = losses, sum = total(losses), mean = total(losses) / total(weights)
  )
}

import_SoftmaxCrossEntropyLoss <- function(X, LABELS, WEIGHTS = NULL, ignore_index = NULL,
                                           reduction = "mean") {
  logs <- softmax_value(X, 1, "log_softmax")
  list(import_NegativeLogLikelihoodLoss(logs, LABELS, WEIGHTS, ignore_index, reduction), logs)
}
