# ONNX's normalisations.

# The `scores` of `x` over these axes, with their `mean` and `variance`.
standard_scores <- function(x, axes, epsilon) {
  mean <- reduce_value("mean", x, axes)
  centered <- x - mean
  variance <- reduce_value("mean", centered^2, axes)
  list(scores = centered / sqrt_value(variance + epsilon), mean = mean, variance = variance)
}

# Training writes to a layer's moving statistics, so each layer has variables of its own.
moving_statistic <- function(x, ending) {
  if (length(x$sources) > 0) {
    return(x)
  }
  spend_bytes(4 * size_of(x))
  name <- if (endsWith(x$name, sub("moving", "", ending))) x$name else paste0(x$name, "_", ending)
  copy <- stored_value(mx.nd.copyto(value_array(x), mx.cpu()), x$dims, x$type, name)
  new_value(x$dims, x$type, symbol = stored_variable(copy, ""), work = 0)
}

import_BatchNormalization <- function(X, SCALE, B, MEAN, VAR, epsilon = 1e-5, momentum = 0.9,
                                      training_mode = 0, spatial = 1) {
  attribute_choice(spatial, 1)
  if (!training_mode) {
    statistics <- c(moving_statistic(MEAN, "moving_mean"), moving_statistic(VAR, "moving_var"))
    return(add_layer("BatchNorm", c(X, SCALE, B, statistics), X$dims,
      eps = epsilon, momentum = momentum, fix_gamma = FALSE
    ))
  }
  batch <- standard_scores(X, all_axes(X)[-2], epsilon)
  moved <- function(old, new) old * momentum + reshape_value(new, old$dims) * (1 - momentum)
  list(
    batch$scores * along_axis(SCALE, X, 1) + along_axis(B, X, 1),
    moved(MEAN, batch$mean), moved(VAR, batch$variance)
  )
}

axes_from <- function(x, axis) all_axes(x)[all_axes(x) >= resolve_axes(axis, rank_of(x))]

import_LayerNormalization <- function(X, SCALE, B = NULL, axis = -1, epsilon = 1e-5,
                                      stash_type = 1) {
  axes <- axes_from(X, axis)
  if (is.null(B)) B <- full_value(0, SCALE$dims, X$type)
  is_plain <- all(
    length(axes) == 1, rank_of(SCALE) == 1, has_dims(B, SCALE$dims), !size_of(SCALE) %in% 1,
    !wants_output(2), !wants_output(3)
  )
  if (is_plain) {
    note_mixing(X, axes)
    return(add_layer("LayerNorm", list(X, SCALE, B), X$dims, axis = -1, eps = epsilon))
  }
  parts <- standard_scores(X, axes, epsilon)
  statistics <- list(parts$mean, 1 / sqrt_value(parts$variance + epsilon))
  c(parts$scores * SCALE + B, lapply(statistics, cast_value, onnx_type_name(stash_type)))
}

import_RMSNormalization <- function(X, SCALE, axis = -1, epsilon = 1e-5, stash_type = 1) {
  X / sqrt_value(reduce_value("mean", X^2, axes_from(X, axis)) + epsilon) * SCALE
}

import_InstanceNormalization <- function(X, SCALE, B, epsilon = 1e-5) {
  note_mixing(X, all_axes(X)[-(1:2)])
  add_layer("InstanceNorm", list(X, SCALE, B), X$dims, eps = epsilon)
}

# Before opset 21 the scale has an entry for each group, as the engine's has.
import_GroupNormalization <- function(X, SCALE, B, num_groups, epsilon = 1e-5, stash_type = 1) {
  normalized <- function(scale, bias) {
    groups <- reshape_value(X, c(X$dims[[1]], num_groups, -1))
    reshape_value(import_InstanceNormalization(groups, scale, bias, epsilon), X$dims)
  }
  if (node_opset() < 21) {
    return(normalized(SCALE, B))
  }
  scores <- normalized(full_value(1, num_groups, X$type), full_value(0, num_groups, X$type))
  scores * along_axis(SCALE, X, 1) + along_axis(B, X, 1)
}

import_MeanVarianceNormalization <- function(X, axes = c(0, 2, 3)) {
  parts <- standard_scores(X, resolve_axes(axes, rank_of(X)), 0)
  (X - parts$mean) / (sqrt_value(parts$variance) + 1e-9)
}

import_LpNormalization <- function(X, axis = -1, p = 2) {
  axis <- resolve_axes(axis, rank_of(X))
  total <- reduce_value("sum", if (attribute_choice(p, 1:2) == 1) abs_value(X) else X^2, axis)
  total <- choose_value(total == 0, 1, total)
  X / if (p == 1) total else sqrt_value(total)
}

import_LRN <- function(X, size, alpha = 1e-4, beta = 0.75, bias = 1) {
  if (size %% 2 != 1) refuse_import("An even \"size\" is left out.")
  add_layer("LRN", list(X), X$dims, alpha = alpha, beta = beta, knorm = bias, nsize = size)
}
