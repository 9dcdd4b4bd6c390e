# ONNX's operators that make arrays, report their dims or rearrange them.

import_Constant <- function(value = NULL, value_float = NULL, value_floats = NULL,
                            value_int = NULL, value_ints = NULL) {
  if (is.null(value)) {
    items <- c(value_float, value_floats, value_int, value_ints)
    dims <- if (is.null(c(value_float, value_int))) length(items) else numeric()
    return(known_value(items, dims, if (is.null(c(value_int, value_ints))) "float32" else "int64"))
  }
  tensor <- read_tensor(value)
  name <- importing$node$outputs[[1]]
  # Some exporters keep their weights in nodes.
  tensor_value(tensor, name, !importing$uses$has_initializers && is_weight_tensor(tensor, name))
}

import_ConstantOfShape <- function(SHAPE, value = NULL) {
  fill <- as_value(0, "float32")
  if (!is.null(value)) fill <- tensor_value(read_tensor(value), importing$stem, FALSE)
  dims <- value_items(SHAPE)
  if (!are_exact(fill$items, fill$type)) {
    return(expand_value(reshape_value(fill, numeric()), dims))
  }
  full_value(fill$items, dims, fill$type)
}

import_Range <- function(START, LIMIT, DELTA, stash_type = 1) {
  bounds <- lapply(list(START, LIMIT, DELTA), value_items)
  count <- reckon(pmax(ceiling((bounds[[2]] - bounds[[1]]) / bounds[[3]]), 0))
  counts <- range_value(count, START$type)
  if (!same_extents(bounds[[3]], 1)) counts <- counts * bounds[[3]]
  if (same_extents(bounds[[1]], 0)) counts else counts + bounds[[1]]
}

import_EyeLike <- function(X, dtype = NULL, k = 0) {
  is_on <- axis_positions(X, 0) + k == axis_positions(X, 1)
  note_mixing(X, 0:1)
  cast_value(is_on, if (is.null(dtype)) X$type else onnx_type_name(dtype))
}

import_Shape <- function(X, start = 0, end = rank_of(X)) {
  slice_value(known_value(X$dims), 0, start, end)
}

import_Size <- function(X) as_value(reckon(prod(X$dims)), "int64")

import_Reshape <- function(X, SHAPE, allowzero = 0) {
  dims <- value_items(SHAPE)
  stays <- which(known_extents(dims) %in% 0 & !allowzero)
  if (any(stays > rank_of(X))) abort_malformed("It keeps a dimension that the array lacks.")
  dims[stays] <- X$dims[stays]
  reshape_value(X, with_guessed_batch(X, dims))
}

# To a matrix, whose rows are the axes before `axis`.
flatten_value <- function(x, axis) {
  is_row <- all_axes(x) < axis
  reshape_value(x, c(reckon(prod(x$dims[is_row])), reckon(prod(x$dims[!is_row]))))
}

import_Flatten <- function(X, axis = 1) {
  flatten_value(X, if (axis == rank_of(X)) axis else resolve_axes(axis, rank_of(X)))
}

import_Squeeze <- function(X, AXES = NULL, axes = NULL) {
  axes <- input_or(AXES, axes)
  if (length(axes) == 0) axes <- which(fixed_extents(X$dims) == 1) - 1
  drop_axes(X, resolve_axes(axes, rank_of(X)))
}

import_Unsqueeze <- function(X, AXES = NULL, axes = NULL) {
  axes <- input_or(AXES, axes)
  insert_axes(X, resolve_axes(axes, rank_of(X) + length(axes)))
}

import_Transpose <- function(X, perm = rev(all_axes(X))) {
  if (length(perm) != rank_of(X)) abort_malformed("\"perm\" does not have an entry for each axis.")
  permute_value(X, resolve_axes(perm, rank_of(X)))
}

import_Expand <- function(X, SHAPE) expand_value(X, value_items(SHAPE))

import_Tile <- function(X, REPEATS) {
  repeats <- value_items(REPEATS)
  if (length(repeats) != rank_of(X)) abort_malformed("It needs a count for each axis.")
  note_mixing(X, which(!same_extents(repeats, 1)) - 1)
  if (has_items(X) || all(same_extents(X$dims, 1) | same_extents(repeats, 1))) {
    copies <- expand_value(insert_axes(X, 2 * all_axes(X)), c(rbind(repeats, X$dims)))
    return(reshape_value(copies, reckon(X$dims * repeats)))
  }
  add_layer("tile", list(X), reckon(X$dims * repeats), reps = spell_tuple(repeats))
}

import_Concat <- function(..., axis) {
  parts <- list(...)
  axis <- resolve_axes(axis, max(vapply(parts, rank_of, 0)))
  batched <- Find(function(x) has_batch(x$dims), parts)
  parts <- lapply(parts, with_repeated_batch, replace(batched$dims, axis + 1, 1))
  concat_values(parts, axis)
}

split_value <- function(x, axis, sizes) {
  total <- known_extents(c(reckon(sum(sizes)), x$dims[[axis + 1]]))
  if (isTRUE(total[[1]] != total[[2]])) abort_malformed("The parts do not add up to the whole.")
  start <- 0
  lapply(sizes, function(size) {
    start <<- reckon(start + size)
    part_value(x, axis, reckon(start - size), size)
  })
}

import_Split <- function(X, SPLIT = NULL, axis = 0, split = NULL, num_outputs = NULL) {
  axis <- resolve_axes(axis, rank_of(X))
  sizes <- if (is.null(SPLIT)) split else value_items(SPLIT)
  if (length(sizes) == 0) {
    others <- length(importing$node$outputs) - 1
    size <- reckon(ceiling(X$dims[[axis + 1]] / (others + 1)))
    sizes <- c(rep(size, others), reckon(X$dims[[axis + 1]] - size * others))
  }
  split_value(X, axis, sizes)
}

import_Slice <- function(X, STARTS = NULL, ENDS = NULL, AXES = NULL, STEPS = NULL, starts = NULL,
                         ends = NULL, axes = NULL) {
  starts <- c(starts, value_items(STARTS))
  ends <- c(ends, value_items(ENDS))
  axes <- input_or(AXES, axes)
  axes <- resolve_axes(if (is.null(axes)) seq_along(starts) - 1 else axes, rank_of(X))
  steps <- input_or(STEPS, rep(1, length(starts)))
  if (any(steps == 0)) abort_malformed("A step is 0.")
  for (i in seq_along(axes)) X <- slice_value(X, axes[[i]], starts[[i]], ends[[i]], steps[[i]])
  X
}

import_Pad <- function(X, PADS = NULL, VALUE = NULL, AXES = NULL, mode = "constant", pads = NULL,
                       value = 0) {
  axes <- resolve_axes(input_or(AXES, all_axes(X)), rank_of(X))
  pads <- c(pads, value_items(PADS))
  if (length(pads) != 2 * length(axes)) abort_malformed("It needs two widths for each axis.")
  widths <- function(at) replace(rep(0, rank_of(X)), axes + 1, pads[at])
  if (!is.null(VALUE) && !is_empty(VALUE)) value <- reshape_value(VALUE, numeric())
  mode <- attribute_choice(mode, c("constant", "edge", "reflect", "wrap"))
  pad_value(X, widths(seq_along(axes)), widths(-seq_along(axes)), mode, value)
}

import_CenterCropPad <- function(X, SHAPE, axes = all_axes(X)) {
  dims <- replace(X$dims, resolve_axes(axes, rank_of(X)) + 1, value_items(SHAPE))
  before <- reckon(trunc((dims - X$dims) / 2))
  pad_value(X, before, reckon(dims - X$dims - before))
}

import_Trilu <- function(X, K = NULL, upper = 1) {
  axes <- rank_of(X) - 2:1
  note_mixing(X, axes)
  k <- if (is.null(K)) 0 else reshape_value(K, numeric())
  offsets <- axis_positions(X, axes[[2]]) - axis_positions(X, axes[[1]])
  choose_value(if (upper) offsets >= k else offsets <= k, X, 0)
}

import_DepthToSpace <- function(X, blocksize, mode = "DCR") {
  is_dcr <- attribute_choice(mode, c("DCR", "CRD")) == "DCR"
  channels <- reckon(X$dims[[2]] / blocksize^2)
  depth <- append(c(blocksize, blocksize), channels, 2 * is_dcr)
  blocks <- reshape_value(X, c(X$dims[[1]], depth, X$dims[3:4]))
  blocks <- permute_value(blocks, if (is_dcr) c(0, 3, 4, 1, 5, 2) else c(0, 1, 4, 2, 5, 3))
  reshape_value(blocks, c(X$dims[[1]], channels, reckon(X$dims[3:4] * blocksize)))
}

import_SpaceToDepth <- function(X, blocksize) {
  dims <- c(X$dims[[1]], reckon(X$dims[[2]] * blocksize^2), reckon(X$dims[3:4] / blocksize))
  add_layer("space_to_depth", list(X), dims, block_size = blocksize)
}
