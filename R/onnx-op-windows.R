# ONNX's convolutions and poolings, on arrays of [batch, channels, ...].

# The `kernel`, `strides` and `dilations`, the `span` that a window covers, and the padding `before`
# and `after`, each with an entry for each of the image's axes.
window_of <- function(x, kernel, strides, dilations, pads, auto_pad) {
  count <- rank_of(x) - 2
  filled <- function(values, fill, length = count) {
    if (length(values) == 0) values <- rep(fill, length)
    if (count < 1 || length(values) != length || any(values < fill)) {
      abort_malformed("Its window does not fit the axes of its input.")
    }
    values
  }
  window <- list(
    kernel = filled(kernel, 1), strides = filled(strides, 1), dilations = filled(dilations, 1),
    mode = attribute_choice(auto_pad, c("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"))
  )
  note_mixing(x, all_axes(x)[-1])
  window$span <- (window$kernel - 1) * window$dilations + 1
  pads <- filled(if (window$mode == "NOTSET") pads, 0, 2 * count)
  c(window, list(before = pads[seq_len(count)], after = pads[-seq_len(count)]))
}

# Splits the `total` padding of each axis.
with_even_padding <- function(window, total) {
  less <- reckon(pmax(total, 0) %/% 2)
  window$before <- if (window$mode == "SAME_UPPER") less else reckon(pmax(total, 0) - less)
  window$after <- reckon(total - window$before)
  window
}

# As window_of(), with the `counts` of its positions.
sliding_window <- function(x, kernel, strides, dilations, pads, auto_pad, ceil_mode = 0) {
  window <- window_of(x, kernel, strides, dilations, pads, auto_pad)
  sizes <- x$dims[-(1:2)]
  strides <- window$strides
  if (startsWith(window$mode, "SAME")) {
    window$counts <- reckon(ceiling(sizes / strides))
    overhang <- reckon(window$counts * strides - sizes)
    return(with_even_padding(window, reckon(pmax(overhang + (window$span - strides), 0))))
  }
  room <- reckon(sizes + (window$before + window$after - window$span + strides))
  window$counts <- if (ceil_mode && window$mode == "NOTSET") {
    # No window starts in the padding at the end.
    reckon(pmin(ceiling(room / strides), ceiling((sizes + window$before) / strides)))
  } else {
    reckon(room %/% strides)
  }
  window
}

is_symmetric <- function(window) {
  isTRUE(all(known_extents(window$before) == known_extents(window$after)))
}

pad_images <- function(x, before, after, value = 0) {
  pad_value(x, c(0, 0, before), c(0, 0, after), value = value)
}

filter_size <- function(weight, kernel_shape) {
  if (is.null(kernel_shape)) fixed_extents(weight$dims[-(1:2)]) else kernel_shape
}

import_Conv <- function(X, W, B = NULL, auto_pad = "NOTSET", dilations = NULL, group = 1,
                        kernel_shape = NULL, pads = NULL, strides = NULL) {
  window <- sliding_window(X, filter_size(W, kernel_shape), strides, dilations, pads, auto_pad)
  dims <- c(X$dims[[1]], W$dims[[1]], window$counts)
  if (!is_symmetric(window)) X <- pad_images(X, window$before, window$after)
  add_layer("Convolution", c(X, W, B), dims,
    kernel = spell_tuple(window$kernel), stride = spell_tuple(window$strides),
    dilate = spell_tuple(window$dilations), num_filter = W$dims[[1]], num_group = group,
    pad = if (is_symmetric(window)) spell_tuple(window$before), no_bias = is.null(B)
  )
}

import_ConvTranspose <- function(X, W, B = NULL, auto_pad = "NOTSET", dilations = NULL, group = 1,
                                 kernel_shape = NULL, output_padding = 0, output_shape = NULL,
                                 pads = NULL, strides = NULL) {
  window <- window_of(X, filter_size(W, kernel_shape), strides, dilations, pads, auto_pad)
  covered <- reckon(X$dims[-(1:2)] * window$strides + (window$span - window$strides))
  if (!is.null(output_shape)) {
    sizes <- utils::tail(output_shape, length(covered))
    window <- with_even_padding(window, reckon(covered + output_padding - sizes))
  } else if (startsWith(window$mode, "SAME")) {
    window <- with_even_padding(window, window$span - window$strides + output_padding)
  }
  filters <- reckon(W$dims[[2]] * group)
  spread <- function(inputs, sizes, ...) {
    add_layer("Deconvolution", inputs, c(X$dims[[1]], filters, sizes),
      kernel = spell_tuple(window$kernel), stride = spell_tuple(window$strides),
      dilate = spell_tuple(window$dilations), num_filter = filters, num_group = group,
      no_bias = length(inputs) == 2, ...
    )
  }
  after <- reckon(output_padding - window$after)
  extra <- known_extents(reckon(window$before + after))
  if (isTRUE(all(extra >= 0 & extra < window$strides)) && !any(is_free(window$before))) {
    sizes <- reckon(covered + (after - window$before))
    return(spread(c(X, W, B), sizes, pad = spell_tuple(window$before), adj = spell_tuple(extra)))
  }
  result <- pad_images(spread(c(X, W), covered), reckon(0 - window$before), after)
  if (is.null(B)) result else result + along_axis(B, result, 1)
}

# `type` is "max", "sum" or "avg". With `counts_padding`, an average sees the padding as zeros.
pool_value <- function(x, window, type, ceil_mode, counts_padding = FALSE) {
  dims <- c(x$dims[1:2], window$counts)
  # Only padding that is wider than this can give the engine more windows than ONNX has.
  has_usual_counts <- !ceil_mode ||
    isTRUE(all(known_extents(window$after) + window$strides <= window$kernel))
  if (all(is_symmetric(window), window$dilations == 1, has_usual_counts)) {
    return(add_typed_layer("Pooling", list(x), dims,
      pool_type = type, kernel = spell_tuple(window$kernel), stride = spell_tuple(window$strides),
      pad = spell_tuple(window$before), count_include_pad = counts_padding,
      pooling_convention = if (ceil_mode && window$mode == "NOTSET") "full" else "valid"
    ))
  }
  if (type != "avg") {
    real <- if (is_real_type(x$type)) x else cast_value(x, "float32")
    return(cast_value(padded_pool(real, window, type), x$type))
  }
  ones <- full_value(1, c(1, 1, x$dims[-(1:2)]), x$type)
  padded_pool(x, window, "sum") / padded_pool(ones, window, "sum", as.double(counts_padding))
}

# For windows that the engine's pooling lacks. The padding is `fill`, and beyond that is nothing.
padded_pool <- function(x, window, type, fill = NULL) {
  neutral <- if (type == "max") -Inf else 0
  x <- pad_images(x, window$before, window$after, c(fill, neutral)[[1]])
  needed <- reckon((window$counts - 1) * window$strides + window$span)
  x <- pad_images(x, 0 * window$span, reckon(needed - x$dims[-(1:2)]), neutral)
  if (all(window$dilations == 1)) {
    return(add_layer("Pooling", list(x), c(x$dims[1:2], window$counts),
      pool_type = type, kernel = spell_tuple(window$kernel), stride = spell_tuple(window$strides)
    ))
  }
  spend_fields(40 * sum(window$kernel))
  for (i in seq_along(needed)) {
    taps <- lapply((seq_len(window$kernel[[i]]) - 1) * window$dilations[[i]], function(start) {
      end <- reckon(needed[[i]] + (start - window$span[[i]] + 1))
      slice_value(x, i + 1, start, end, window$strides[[i]], window$counts[[i]])
    })
    x <- Reduce(function(a, b) binary_value(if (type == "max") "pmax" else "+", a, b), taps)
  }
  x
}

import_MaxPool <- function(X, kernel_shape, auto_pad = "NOTSET", ceil_mode = 0, dilations = NULL,
                           pads = NULL, storage_order = 0, strides = NULL) {
  window <- sliding_window(X, kernel_shape, strides, dilations, pads, auto_pad, ceil_mode)
  pool_value(X, window, "max", ceil_mode)
}

import_AveragePool <- function(X, kernel_shape, auto_pad = "NOTSET", ceil_mode = 0,
                               count_include_pad = 0, dilations = NULL, pads = NULL,
                               strides = NULL) {
  window <- sliding_window(X, kernel_shape, strides, dilations, pads, auto_pad, ceil_mode)
  pool_value(X, window, "avg", ceil_mode, count_include_pad != 0)
}

import_LpPool <- function(X, kernel_shape, auto_pad = "NOTSET", ceil_mode = 0, dilations = NULL,
                          p = 2, pads = NULL, strides = NULL) {
  window <- sliding_window(X, kernel_shape, strides, dilations, pads, auto_pad, ceil_mode)
  pool_value(abs_value(X)^p, window, "sum", ceil_mode)^(1 / p)
}

global_pool <- function(x, type) {
  axes <- all_axes(x)[-(1:2)]
  if (!length(axes) %in% 1:3) {
    return(reduce_value(if (type == "avg") "mean" else type, x, axes))
  }
  note_mixing(x, axes)
  add_layer("Pooling", list(x), replace(x$dims, axes + 1, 1), pool_type = type, global_pool = TRUE)
}

import_GlobalAveragePool <- function(X) global_pool(X, "avg")

import_GlobalMaxPool <- function(X) global_pool(X, "max")

import_GlobalLpPool <- function(X, p = 2) global_pool(abs_value(X)^p, "sum")^(1 / p)
