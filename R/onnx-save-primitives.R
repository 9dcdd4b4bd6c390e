# The engine's primitives (src/engine/runtime/primitives.h) in ONNX. A writer takes the primitive
# `op`, its `inputs`, the `types` of its outputs and the `graph`. Each of its results has the shape
# that ONNX gives it, or none, and is reshaped when it is used.

primitive_writer <- function(family) {
  switch(family,
    Map = write_map,
    Rearrange = write_rearrange,
    Iota = function(op, inputs, types, graph) emit_iota(graph, shape_size(types[[1]]$shape)),
    Reduce = write_reduce,
    Moments = write_moments,
    Softmax = write_softmax,
    Sort = write_sort,
    Scan = write_scan,
    Gather = write_gather,
    ScatterAdd = write_scatter,
    MatMul = write_product,
    Convolution = write_convolution,
    Pool = write_pool,
    Random = , Sample = refuse_export("it draws random numbers when it predicts"),
    Factorize = refuse_export("ONNX cannot factorise a matrix"),
    refuse_export("ONNX has no operator that does the same")
  )
}

# `x`, with the `axis`, from 0, that the primitive's (outer, length, inner) works along. It is
# reshaped only if it has no such axis. `reduced` is its shape with an extent of 1 there.
on_axis <- function(x, span, dtype = x$dtype) {
  is_it <- function(i) {
    is_same_shape(list(shape_size(x$shape[seq_len(i - 1)]), x$shape[[i]]), span[1:2])
  }
  at <- Position(is_it, seq_along(x$shape), nomatch = 0L)
  if (at == 0) {
    x <- emit_reshape(x, span)
    at <- 2L
  }
  list(x = emit_cast(x, dtype), axis = at - 1L, reduced = replace(x$shape, at, 1))
}

write_reduce <- function(op, inputs, types, graph) {
  is_position <- op$kind %in% c("argmax", "argmin")
  along <- on_axis(inputs[[1]], op$axis, working_type(inputs[[1]]$dtype))
  x <- along$x
  if (is_position) {
    return(with_shape(emit_best(x, along$axis, op$kind == "argmax"), along$reduced))
  }
  ops <- c(sum = "ReduceSum", product = "ReduceProd", max = "ReduceMax", min = "ReduceMin")
  result <- emit_reduce(ops[[op$kind]], x, along$axis)
  # ONNX does not say whether these keep a NaN.
  if (op$kind %in% c("max", "min") && is_float_type(x$dtype)) {
    result <- emit_where(emit_any(emit_is_nan(x), along$axis), NaN, result)
  }
  with_shape(result, along$reduced)
}

working_type <- function(dtype) {
  if (!is_float_type(dtype)) "int64" else if (dtype == "float64") dtype else "float32"
}

# The first best position, passing over NaN.
emit_best <- function(x, axis, is_max = TRUE) {
  emit(if (is_max) "ArgMax" else "ArgMin", without_nan(x, if (is_max) -Inf else Inf),
    with = list(axis = as.integer(axis)), dtype = "int64"
  )
}

write_moments <- function(op, inputs, types, graph) {
  along <- on_axis(inputs[[1]], op$axis, types[[1]]$dtype)
  mean <- emit_reduce("ReduceMean", along$x, along$axis)
  centered <- along$x - mean
  variance <- emit_reduce("ReduceMean", centered * centered, along$axis)
  lapply(list(mean, variance), with_shape, along$reduced)
}

write_softmax <- function(op, inputs, types, graph) {
  along <- on_axis(inputs[[1]], op$axis, types[[1]]$dtype)
  result <- emit(if (op$log) "LogSoftmax" else "Softmax", along$x, with = list(axis = along$axis))
  with_shape(result, along$x$shape)
}

write_sort <- function(op, inputs, types, graph) {
  along <- on_axis(inputs[[1]], op$axis, working_type(inputs[[1]]$dtype))
  with_shape(emit_order(along$x, along$axis, op$descending), along$x$shape)
}

# TopK keeps equal elements in order, so a second one can move every NaN to the end.
emit_order <- function(x, axis, descending = FALSE) {
  count <- emit_sizes(x$graph, x$shape[axis + 1])
  order_of <- function(x, descending) {
    with <- list(axis = axis, largest = descending)
    emit("TopK", x, count, with = with, dtype = c(x$dtype, "int64"))[[2]]
  }
  order <- order_of(without_nan(x, 0), descending)
  if (!is_float_type(x$dtype)) {
    return(order)
  }
  arranged <- function(x, order) emit("GatherElements", x, order, with = list(axis = axis))
  arranged(order, order_of(arranged(emit_cast(emit_is_nan(x), x$dtype), order), FALSE))
}

write_scan <- function(op, inputs, types, graph) {
  along <- on_axis(inputs[[1]], op$axis, types[[1]]$dtype)
  axis <- emit_constant(graph, along$axis, "int64")
  with_shape(emit("CumSum", along$x, axis, with = list(reverse = op$from_end)), along$x$shape)
}

# As int64, clamped to the `length` of what they index.
emit_positions <- function(indices, length) {
  x <- without_nan(emit_cast(indices, working_type(indices$dtype)), 0)
  clamped <- emit("Clip", x, 0, emit_size(x$graph, length - 1, x$dtype))
  with_shape(emit_cast(clamped, "int64"), indices$shape)
}

write_gather <- function(op, inputs, types, graph) {
  along <- on_axis(inputs[[1]], op$axis)
  indices <- emit_positions(inputs[[2]], op$axis[[2]])
  with <- list(axis = along$axis)
  if (op$per_element) {
    indices <- emit_reshape(indices, replace(along$x$shape, along$axis + 1, op$count))
    return(with_shape(emit("GatherElements", along$x, indices, with = with), indices$shape))
  }
  shape <- append(along$x$shape[-(along$axis + 1)], indices$shape, along$axis)
  with_shape(emit("Gather", along$x, indices, with = with), shape)
}

write_scatter <- function(op, inputs, types, graph) {
  shape <- replace(op$axis, 2, op$count)
  values <- emit_reshape(emit_cast(inputs[[1]], types[[1]]$dtype), shape)
  indices <- emit_positions(inputs[[2]], op$axis[[2]])
  indices <- if (op$per_element) {
    emit_reshape(indices, shape)
  } else {
    emit_expand(emit_reshape(indices, c(1, op$count, 1)), shape)
  }
  zeros <- emit_filled(graph, 0, values$dtype, op$axis)
  with <- list(axis = 1L, reduction = "add")
  with_shape(emit("ScatterElements", zeros, indices, values, with = with), op$axis)
}

write_product <- function(op, inputs, types, graph) {
  extents <- stats::setNames(op$extents, c("batch", "m", "n", "k"))
  stack <- utils::head(inputs[[1]]$shape, -2)
  if (!is_same_size(shape_size(stack), extents$batch)) stack <- list(extents$batch)
  factor_of <- function(x, sides, is_transposed) {
    sides <- unname(extents[if (is_transposed) rev(sides) else sides])
    x <- emit_reshape(emit_cast(x, types[[1]]$dtype), c(stack, sides))
    emit_transpose(x, c(seq_along(stack) - 1, length(stack) + if (is_transposed) 1:0 else 0:1))
  }
  a <- factor_of(inputs[[1]], c("m", "k"), op$transpose_a)
  b <- factor_of(inputs[[2]], c("k", "n"), op$transpose_b)
  with_shape(emit("MatMul", a, b), c(stack, unname(extents[c("m", "n")])))
}

# Windows ------------------------------------------------------------------------------------------

window_fields <- c("input", "output", "kernel", "stride", "dilate", "pad")

# The engine gives a window three axes. This keeps the last `count`.
with_window_axes <- function(op, count) {
  op[window_fields] <- lapply(op[window_fields], utils::tail, count)
  op
}

# The number of axes that a window needs.
window_rank <- function(op) {
  is_idle <- function(i) all(unlist(lapply(op[c("input", "output", "kernel")], `[[`, i)) == 1)
  4 - Position(Negate(is_idle), 1:2, nomatch = 3)
}

# Applies `layer` to channels-last images with these `sides`, which ONNX takes channels-first.
with_channels_first <- function(x, op, sides, channels, layer) {
  rank <- window_rank(op)
  x <- emit_reshape(x, c(op$batch, utils::tail(sides, rank), channels))
  result <- layer(emit_transpose(x, c(0, rank + 1, seq_len(rank))))
  emit_transpose(result, c(0, seq_len(rank) + 1, 1))
}

write_convolution <- function(op, inputs, types, graph) {
  inputs <- lapply(inputs, emit_cast, types[[1]]$dtype)
  weight <- emit_reshape(inputs[[2]], c(
    op$channels[2], list(op$channels[[1]] / op$groups[[1]]), utils::tail(op$kernel, window_rank(op))
  ))
  layer <- function(x) emit_convolution(op, list(x, weight))
  switch(op$pass,
    forward = with_channels_first(inputs[[1]], op, op$input, op$channels[1], layer),
    `data gradient` = with_channels_first(inputs[[1]], op, op$output, op$channels[2], layer),
    refuse_export("ONNX has no operator that does the same")
  )
}

# How far the last window reaches beyond the image and its padding, or falls short if negative.
window_overhang <- function(op) {
  Map(function(input, output, kernel, stride, dilate, pad) {
    (output - 1) * stride + (kernel - 1) * dilate + 1 - input - 2 * pad
  }, op$input, op$output, op$kernel, op$stride, op$dilate, op$pad)
}

# `inputs` are channels-first images, the weights and any bias.
emit_convolution <- function(op, inputs) {
  op <- with_window_axes(op, length(inputs[[1]]$shape) - 2)
  is_forward <- op$pass == "forward"
  overhang <- window_overhang(op)
  beyond <- lapply(overhang, pmax, 0)
  with <- list(
    kernel_shape = fixed_integers(op$kernel), strides = fixed_integers(op$stride),
    dilations = fixed_integers(op$dilate), group = as.integer(fixed_sizes(op$groups)),
    pads = fixed_integers(c(op$pad, Map(`+`, op$pad, beyond))),
    output_padding = if (!is_forward) fixed_integers(Map(`-`, beyond, overhang))
  )
  do.call(emit, c(if (is_forward) "Conv" else "ConvTranspose", inputs, list(with = with)))
}

write_pool <- function(op, inputs, types, graph) {
  x <- emit_cast(inputs[[1]], types[[1]]$dtype)
  with_channels_first(x, op, op$input, op$channels, function(x) emit_pooling(op, x))
}

# `x` is channels-first.
emit_pooling <- function(op, x) {
  op <- with_window_axes(op, length(x$shape) - 2)
  is_global <- is_same_shape(op$kernel, op$input) && all(unlist(op$pad) == 0) &&
    all(unlist(op$output) == 1)
  result <- if (!is_global) {
    emit_local_pooling(op, x)
  } else {
    emit(if (op$kind == "max") "GlobalMaxPool" else "GlobalAveragePool", x)
  }
  if (op$kind == "sum") result * emit_size(x$graph, shape_size(op$kernel), x$dtype) else result
}

# Runtimes differ on `ceil_mode`, so windows that overhang get padding at the end instead.
emit_local_pooling <- function(op, x) {
  kernel <- fixed_sizes(op$kernel)
  before <- fixed_sizes(op$pad)
  beyond <- fixed_sizes(lapply(window_overhang(op), pmax, 0))
  after <- before + beyond
  # A mean counts the padding, but not what lies beyond it. A sum may count all of it.
  is_padded <- op$kind == "mean" && any(beyond > 0) ||
    op$kind %in% c("mean", "sum") && any(after >= kernel)
  if (is_padded) {
    zeros <- if (op$kind == "sum") after else before
    x <- emit("Pad", x, emit_integers(x, c(0, 0, before, 0, 0, zeros)))
    after <- after - zeros
    before[] <- 0
  }
  if (any(after >= kernel)) refuse_export("ONNX cannot pad as far as a whole window")
  emit(if (op$kind == "max") "MaxPool" else "AveragePool", x, with = list(
    kernel_shape = I(as.integer(kernel)), strides = fixed_integers(op$stride),
    pads = as.integer(c(before, after)),
    count_include_pad = if (op$kind != "max") op$kind != "mean inside" && !is_padded
  ))
}
