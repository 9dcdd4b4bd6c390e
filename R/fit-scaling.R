# Scales the features of mx.fit() so that neither their units nor a few wild values matter.
# A scaling has a `center`, a `scale` and a `limit`, each of which is recycled over a sample.

# An outlier is further out than this many deviations of the other values, and twice as far as any.
outlier_distance <- 10

# Scaled values up to this size, or up to the largest that is no outlier, are left as they are.
least_limit <- 4

no_scaling <- list(center = 0, scale = 1, limit = Inf)

# `x` has samples last. Features with the same `group` are scaled together.
learn_scaling <- function(x, group) {
  x <- matrix(x, length(group))
  spreads <- vapply(unname(split(seq_along(group), group)), function(rows) {
    robust_spread(c(x[rows, ]))
  }, c(center = 0, scale = 0, limit = 0))
  lapply(stats::setNames(nm = rownames(spreads)), function(name) unname(spreads[name, group]))
}

# The mean and the standard deviation of the values that are no outliers.
robust_spread <- function(values) {
  bulk <- values[!is_outlier(values)]
  spread <- row_spread(matrix(bulk, 1))
  # A constant leaves its weights untrained, so its other values must not reach them.
  scale <- if (spread$scale > 0) spread$scale else Inf
  c(spread$center, scale, max(abs(range(bulk) - spread$center) / scale, least_limit))
}

row_spread <- function(x) {
  center <- rowMeans(x)
  scale <- sqrt(rowMeans((x - center)^2))
  # What is left of a constant is rounding.
  list(center = center, scale = ifelse(scale > 1e-14 * abs(center), scale, 0))
}

# The values that count grow from a core for as long as more are within reach. So a long tail stays
# in, and what lies beyond a wide gap stays out.
is_outlier <- function(values) {
  core <- core_range(values)
  distances <- abs(values - core[["middle"]])
  is_out <- distances > core[["reach"]]
  while (any(is_out)) {
    deviation <- row_spread(matrix(values[!is_out], 1))$scale
    reach <- max(outlier_distance * deviation, 2 * distances[!is_out])
    is_still_out <- is_out & distances > reach
    if (sum(is_still_out) == sum(is_out)) break
    is_out <- is_still_out
  }
  is_out
}

# It covers nine in ten of the distinct values, so that a code such as 999 for "unknown" counts
# once however common it is. A short rating scale may have up to three such codes.
core_range <- function(values) {
  distinct <- unique(values[seq(1, length(values), length.out = min(length(values), 1e5))])
  middle <- stats::median(distinct)
  distances <- sort(abs(distinct[distinct != middle] - middle))
  count <- length(distances)
  typical <- if (count == 0) Inf else distances[[max(ceiling(count / 2), 0.9 * count - 2)]]
  c(middle = middle, reach = 3 * typical)
}

# Beyond the limit, values grow only as a logarithm does: they keep their order, and do no harm.
standardise <- function(x, scaling) {
  x <- (x - scaling$center) / scaling$scale
  # Targets have no limit, and nor do the fits that earlier versions saved.
  beyond <- which(abs(x) > scaling$limit)
  limit <- scaling$limit[(beyond - 1) %% length(scaling$limit) + 1]
  x[beyond] <- sign(x[beyond]) * (limit + asinh(2 * (abs(x[beyond]) - limit)) / 2)
  x
}

# The groups of an array's features. Those that meet the same weights are scaled together, which
# keeps the pattern in an image or a series: there is a group for each channel of the first layer.
array_groups <- function(dim, symbol) {
  layer <- first_layer(symbol, dim)
  if (isTRUE(layer$channels == prod(dim))) {
    return(seq_len(prod(dim)))
  }
  is_image <- isTRUE(layer$is_convolution)
  axes <- if (is_image) rev(seq_along(dim)) else seq_along(dim)
  axis <- axes[dim[axes] %in% layer$channels][1]
  if (is.na(axis) && length(dim) == 2 && isTRUE(layer$channels == 1)) {
    return(rep(1, prod(dim)))
  }
  if (is.na(axis)) axis <- if (length(dim) > 2) length(dim) else 1
  c(slice.index(array(0, dim), axis))
}
