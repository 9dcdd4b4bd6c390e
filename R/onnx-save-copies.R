# The primitive Rearrange in ONNX. Its strided copies are recognised as slices, transposes, joins
# and padding. Any other copy goes by the positions of its elements.

write_rearrange <- function(op, inputs, types, graph) {
  targets <- vapply(op$pieces, function(piece) piece$to$operand, 0L)
  Map(function(type, pieces) {
    parts <- lapply(pieces, function(piece) {
      read_view(inputs[[piece$from$operand]], piece$from, piece$extents)
    })
    write_views(graph, parts, lapply(pieces, `[[`, "to"), type)
  }, types, split(op$pieces, factor(targets, seq_along(types))))
}

read_view <- function(x, view, extents) {
  slice <- view_as_slice(view, extents, x$shape)
  axes <- if (is.null(slice)) view_as_axes(view, extents, x$shape)
  with_shape(shape = extents, if (!is.null(slice)) {
    emit_slice(x, slice, extents)
  } else if (!is.null(axes)) {
    emit_transpose(x, axes)
  } else {
    emit("Gather", emit_flat(x), view_positions(x$graph, view, extents))
  })
}

emit_flat <- function(x) emit_reshape(x, list(shape_size(x$shape)))

# The `begin` and the `step` along each axis of `shape`, or NULL if the view is no slice.
view_as_slice <- function(view, extents, shape) {
  if (length(extents) != length(shape)) {
    return(NULL)
  }
  dense <- shape_strides(shape)
  begin <- Map(function(stride, size) view$offset[[1]] %/% stride %% size, dense, shape)
  step <- Map(function(own, stride, count) if (all(count == 1)) 1 else own / stride,
    view$strides, dense, extents
  )
  fits <- Map(function(begin, step, count, size) {
    final <- begin + (count - 1) * step
    step == round(step) & step != 0 & final >= 0 & final < size
  }, begin, step, extents, shape)
  if (all(unlist(fits))) list(begin = begin, step = step)
}

# The permutation, or NULL if the view is no transpose.
view_as_axes <- function(view, extents, shape) {
  dense <- shape_strides(shape)
  axes <- integer()
  for (i in seq_along(extents)) {
    is_it <- function(j) is_same_shape(c(shape[j], dense[j]), c(extents[i], view$strides[i]))
    axes <- c(axes, Find(is_it, setdiff(seq_along(shape), axes)))
  }
  is_whole <- length(axes) == length(shape) && length(axes) == length(extents)
  if (is_whole && all(view$offset[[1]] == 0)) axes - 1
}

# A bound that keeps its distance from the end of a free axis counts from there.
emit_slice <- function(x, slice, extents) {
  bounds <- Map(function(begin, step, count, size) {
    from_end <- function(at) if (!is_fixed_size(at) && is_fixed_size(at - size)) at - size else at
    after <- begin + count * step
    end <- if (all(after >= size)) 2^62 else if (all(after < 0)) -2^62
    if (is.null(end)) end <- from_end(after - step + sign(step))
    if (!all(count == size & step == 1)) list(from_end(begin), end, step)
  }, slice$begin, slice$step, extents, x$shape)
  axes <- which(lengths(bounds) > 0)
  if (length(axes) == 0) {
    return(x)
  }
  part <- function(i) emit_sizes(x$graph, lapply(bounds[axes], `[[`, i))
  emit("Slice", x, part(1), part(2), emit_integers(x, axes - 1), part(3))
}

view_positions <- function(graph, view, extents) {
  steps <- lapply(seq_along(extents), function(i) {
    shape <- c(extents[i], rep(1, length(extents) - i))
    emit_reshape(emit_iota(graph, extents[[i]]), shape) * emit_size(graph, view$strides[[i]])
  })
  with_shape(Reduce(`+`, steps, emit_size(graph, view$offset[[1]])), extents)
}

# An array of the `type`, which has the `parts` at the `views`, and zeros elsewhere.
write_views <- function(graph, parts, views, type) {
  shape <- type$shape
  slices <- Map(function(view, part) view_as_slice(view, part$shape, shape), views, parts)
  is_block <- function(slice) !is.null(slice) && all(unlist(slice$step) == 1)
  joined <- if (all(vapply(slices, is_block, NA))) write_blocks(graph, parts, slices, shape)
  if (!is.null(joined)) {
    return(with_shape(joined, shape))
  }
  flat <- list(shape_size(shape))
  result <- emit_filled(graph, 0, type$dtype, flat)
  for (i in seq_along(parts)) {
    if (!is.null(slices[[i]])) check_unclipped(parts[[i]]$shape, shape)
    positions <- emit_flat(view_positions(graph, views[[i]], parts[[i]]$shape))
    result <- emit("ScatterElements", result, positions, emit_flat(parts[[i]]))
  }
  with_shape(result, flat)
}

# NULL unless the parts are joined along an axis, or there is one with zeros around it.
write_blocks <- function(graph, parts, slices, shape) {
  axis <- Position(function(axis) are_joined(parts, slices, shape, axis), seq_along(shape))
  if (!is.na(axis)) {
    emit_concat(parts, axis - 1)
  } else if (length(parts) == 1) {
    before <- slices[[1]]$begin
    after <- Map(function(size, begin, count) size - begin - count, shape, before, parts[[1]]$shape)
    emit("Pad", parts[[1]], emit_sizes(graph, c(before, after)))
  }
}

# A slice of fixed extent is cut short where a free axis is shorter, as no probe may have shown.
check_unclipped <- function(extents, shape) {
  is_fixed <- function(sizes) vapply(sizes, is_fixed_size, NA)
  if (any(is_fixed(extents) & !is_fixed(shape) & vapply(extents, max, 0) > 1)) refuse_size()
}

# Whether the parts follow each other along one axis, and fill the shape.
are_joined <- function(parts, slices, shape, axis) {
  at <- 0
  for (i in seq_along(parts)) {
    is_next <- is_same_size(slices[[i]]$begin[[axis]], at) &&
      is_same_shape(parts[[i]]$shape[-axis], shape[-axis])
    if (!is_next) {
      return(FALSE)
    }
    at <- at + parts[[i]]$shape[[axis]]
  }
  is_same_size(at, shape[[axis]])
}
