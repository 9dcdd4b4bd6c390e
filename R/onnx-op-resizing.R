# ONNX's interpolations. Each axis is resized in turn, as a weighted sum of a few gathers.

import_Resize <- function(X, ROI = NULL, SCALES = NULL, SIZES = NULL, antialias = 0,
                          axes = all_axes(X), coordinate_transformation_mode = "half_pixel",
                          cubic_coeff_a = -0.75, exclude_outside = 0, extrapolation_value = 0,
                          keep_aspect_ratio_policy = "stretch", mode = "nearest",
                          nearest_mode = "round_prefer_floor") {
  if (node_opset() < 11) {
    return(import_Upsample(X, ROI, mode = mode))
  }
  axes <- resolve_axes(axes, rank_of(X))
  method <- list(
    mode = attribute_choice(mode, c("nearest", "linear", "cubic")), rounding = nearest_mode,
    coordinates = coordinate_transformation_mode, antialias = antialias, cubic = cubic_coeff_a,
    exclude_outside = exclude_outside, fill = extrapolation_value
  )
  sizes <- X$dims[axes + 1]
  targets <- if (is.null(SIZES) || is_empty(SIZES)) {
    scaled_targets(sizes, value_items(SCALES))
  } else {
    sized_targets(sizes, value_items(SIZES), keep_aspect_ratio_policy)
  }
  region <- if (method$coordinates == "tf_crop_and_resize") matrix(value_numbers(ROI), ncol = 2)
  resized_value(X, axes, targets, method, region)
}

import_Upsample <- function(X, SCALES = NULL, mode = "nearest", scales = NULL) {
  scales <- input_or(SCALES, scales)
  if (any(scales < 1)) refuse_import("Shrinking is left out before opset 11.")
  method <- list(
    mode = attribute_choice(mode, c("nearest", "linear")), rounding = "floor",
    coordinates = "asymmetric", antialias = 0, exclude_outside = 0
  )
  resized_value(X, all_axes(X), scaled_targets(X$dims, scales), method)
}

# Each gives the new `counts` along the axes, their `scales`, and the `widths` before rounding.

scaled_targets <- function(sizes, scales) {
  if (length(scales) != length(sizes)) abort_malformed("It needs a scale for each axis.")
  widths <- reckon(sizes * scales)
  is_inexact <- !known_extents(scales) %% 1 %in% 0
  widths[is_inexact] <- reckon(as_float32(widths[is_inexact]))
  list(counts = reckon(floor(widths)), scales = scales, widths = widths)
}

sized_targets <- function(sizes, counts, policy) {
  if (length(counts) != length(sizes)) abort_malformed("It needs a size for each axis.")
  scales <- reckon(counts / sizes)
  if (attribute_choice(policy, c("stretch", "not_larger", "not_smaller")) == "stretch") {
    return(list(counts = counts, scales = scales, widths = counts))
  }
  scale <- Reduce(extent_functions[[if (policy == "not_larger") "pmin" else "pmax"]], scales)
  widths <- reckon(sizes * scale)
  list(counts = reckon(floor(widths + 0.5)), scales = rep(scale, length(sizes)), widths = widths)
}

resized_value <- function(x, axes, targets, method, region = NULL) {
  if (is_upsampling(x, axes, targets$scales, method)) {
    return(add_layer("UpSampling", list(x), replace(x$dims, axes + 1, targets$counts),
      scale = last(targets$scales), sample_type = "nearest"
    ))
  }
  if (method$mode != "nearest" && !is_real_type(x$type)) {
    refuse_import("Interpolation between integers is left out.")
  }
  is_outside <- as_value(0, "bool")
  for (i in seq_along(axes)) {
    target <- lapply(targets, `[[`, i)
    if (same_extents(target$scales, 1) && all(region[i, ] == 0:1)) next
    size <- x$dims[[axes[[i]] + 1]]
    at <- source_coordinates(size, target, method$coordinates, region[i, ])
    x <- resampled(x, axes[[i]], at, target$scales, method)
    if (is.null(region)) next
    is_outside <- is_outside | along_axis(at < 0 | at > reckon(size - 1), x, axes[[i]])
  }
  if (is.null(region)) x else choose_value(is_outside, method$fill, x)
}

# Whether it only repeats each pixel, as the engine's layer does.
is_upsampling <- function(x, axes, scales, method) {
  scales <- replace(rep(1, rank_of(x)), axes + 1, known_extents(scales))
  repeats <- paste(method$coordinates, method$rounding) %in%
    c("asymmetric floor", "half_pixel round_prefer_floor")
  all(
    repeats, method$mode == "nearest", is_real_type(x$type), last(axes) == 3, !anyNA(scales),
    identical(scales, c(1, 1, rep(floor(last(scales)), 2)))
  )
}

# For each element of the result, where it lies along the axis of the input.
source_coordinates <- function(size, target, mode, region) {
  count <- target$counts
  at <- range_value(count, "float32")
  scale <- reckon(as_float32(target$scales))
  centered <- function() (at + 0.5) / scale - 0.5
  from_corner <- function(length) at * length / reckon(pmax(count - 1, 1))
  modes <- c(
    "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric",
    "tf_half_pixel_for_nn", "tf_crop_and_resize"
  )
  switch(attribute_choice(mode, modes, "coordinate_transformation_mode"),
    half_pixel = centered(),
    half_pixel_symmetric = centered() + reckon(size / 2 * (1 - count / target$widths)),
    pytorch_half_pixel = centered() * reckon(count > 1),
    # ONNX's reference divides by the width before rounding, and ONNX Runtime by the count.
    align_corners = checked_value(
      from_corner(reckon(size - 1)), as_value(reckon(1 - (count == target$widths)), "bool"),
      "With align_corners, a scale must give a whole size, since runtimes differ on the rest."
    ),
    asymmetric = at / scale,
    tf_half_pixel_for_nn = (at + 0.5) / scale,
    tf_crop_and_resize = from_corner(reckon(diff(region) * (size - 1))) +
      reckon(ifelse(count > 1, region[[1]], mean(region)) * (size - 1))
  )
}

resampled <- function(x, axis, at, scale, method) {
  size <- x$dims[[axis + 1]]
  if (method$mode == "nearest") {
    return(take_value(x, axis, cast_value(nearest_positions(at, method$rounding), "int64")))
  }
  # Against aliasing, the kernel is widened by as much as the image shrinks.
  stretch <- if (method$antialias) max(1, 1 / fixed_extents(scale)) else 1
  reach <- ceiling(stretch * if (method$mode == "cubic") 2 else 1)
  spend_fields(1000 * reach)
  taps <- lapply(seq(1 - reach, reach), function(offset) floor_value(at) + offset)
  weights <- lapply(taps, function(tap) {
    weight <- kernel_weight(abs_value(at - tap) / stretch, method)
    if (method$exclude_outside) choose_value(tap >= 0 & tap < size, weight, 0) else weight
  })
  if (method$exclude_outside || stretch > 1) weights <- lapply(weights, `/`, Reduce(`+`, weights))
  Reduce(`+`, Map(function(tap, weight) {
    take_value(x, axis, cast_value(tap, "int64")) * along_axis(weight, x, axis)
  }, taps, weights))
}

nearest_positions <- function(at, nearest_mode) {
  choices <- c("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
  switch(attribute_choice(nearest_mode, choices),
    round_prefer_floor = ceiling_value(at - 0.5),
    round_prefer_ceil = floor_value(at + 0.5),
    floor = floor_value(at),
    ceil = ceiling_value(at)
  )
}

# The triangle, or Keys's cubic, at a distance `d`.
kernel_weight <- function(d, method) {
  if (method$mode == "linear") {
    return(binary_value("pmax", 1 - d, 0))
  }
  a <- method$cubic
  near <- (d * (a + 2) - (a + 3)) * d * d + 1
  far <- (((d - 5) * d + 8) * d - 4) * a
  choose_value(d <= 1, near, choose_value(d < 2, far, 0))
}
