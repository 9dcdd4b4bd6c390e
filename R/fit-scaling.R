# Scales the features of mx.fit() so that neither their units nor a few wild values matter.
# A scaling has a `center`, a `scale` and a `limit`, each of which is recycled over a sample.

# An outlier is further out than this many deviations of the other values, and twice as far as any.
outlier_distance <- 30

# Outliers are damped from this many deviations on, or from the furthest of the other values.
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

# The mean and the standard deviation. Only a new value that would have been an outlier is damped.
plain_spread <- function(values) {
  spread <- row_spread(matrix(values, 1))
  # A constant leaves its weights untrained, so its other values must not reach them.
  scale <- if (spread$scale > 0) spread$scale else Inf
  furthest <- max(abs(range(values) - spread$center)) / scale
  c(center = spread$center, scale = scale, limit = max(2 * furthest, outlier_distance))
}

robust_spread <- function(values) {
  bulk <- values[!is_outlier(values)]
  spread <- plain_spread(bulk)
  if (length(bulk) == length(values)) {
    return(spread)
  }
  # Where the rest differ only by rounding, the far values are all that the feature has to tell.
  if (is.infinite(spread[["scale"]])) {
    return(plain_spread(values))
  }
  furthest <- max(abs(range(bulk) - spread[["center"]])) / spread[["scale"]]
  replace(spread, "limit", max(furthest, least_limit))
}

row_spread <- function(x) {
  center <- rowMeans(x)
  scale <- sqrt(rowMeans((x - center)^2))
  # What is left of a constant is rounding.
  list(center = center, scale = ifelse(scale > 1e-14 * abs(center), scale, 0))
}

# The values that count grow from a core for as long as more are within reach. So a long tail stays
# in, and what lies beyond a wide gap stays out, unless there is enough of it to be data.
is_outlier <- function(values) {
  core <- core_values(values)
  distances <- abs(values - stats::median(core))
  reach <- max(abs(core - stats::median(core)))
  repeat {
    is_out <- distances > reach
    if (reach == 0 || !any(is_out)) break
    # Values at the middle are left out, since a mass of zeros says nothing of the others' size.
    inside <- distances[!is_out & distances > 0]
    reach <- max(outlier_distance * sqrt(mean(inside^2)), 2 * inside)
    nearest <- min(distances[is_out])
    if (nearest > reach && are_few(values[is_out], length(values))) break
    reach <- max(reach, nearest)
  }
  is_out
}

# Up to three codes such as 999 for "unknown", however common, and 2 in 100 of the `total` besides.
are_few <- function(values, total) {
  counts <- sort(tabulate(match(values, unique(values))), decreasing = TRUE)
  sum(counts[-(1:3)]) <= 0.02 * total
}

# The narrowest run of two or more distinct values that holds most rows. The commonest value may be
# a code, so it counts only as the next one does, or for a tenth of its rows if that is more.
core_values <- function(values) {
  runs <- rle(sort(values[seq(1, length(values), length.out = min(length(values), 1e5))]))
  counts <- runs$lengths
  if (length(counts) == 1) {
    return(range(values))
  }
  top <- which.max(counts)
  counts[[top]] <- max(counts[-top], counts[[top]] / 10)
  ends <- cumsum(counts)
  last <- pmax(findInterval(ends - counts + sum(counts) / 2, ends), seq_along(ends)) + 1
  first <- which.min(runs$values[last] - runs$values)
  kept <- first:last[[first]]
  rep(runs$values[kept], runs$lengths[kept])
}

# Beyond the limit, values grow only as a logarithm does: they keep their order, and do no harm.
standardise <- function(x, scaling) {
  x <- (x - scaling$center) / scaling$scale
  beyond <- which(abs(x) > scaling$limit)
  limit <- scaling$limit[(beyond - 1) %% length(scaling$limit) + 1]
  x[beyond] <- sign(x[beyond]) * (limit + asinh(2 * (abs(x[beyond]) - limit)) / 2)
  x
}

is_damped <- function(x, scaling) {
  abs(x - scaling$center) / scaling$scale > scaling$limit
}

learn_array_scaling <- function(x, dim, symbol) {
  group <- if (is.null(symbol)) seq_len(prod(dim)) else array_groups(dim, symbol)
  scaling <- learn_scaling(x, group)
  if (anyDuplicated(group)) scaling else pool_sparse(matrix(x, length(group)), scaling)
}

# A pixel that is seldom lit has a tiny deviation, which would make a speck outweigh the picture.
# So the elements that mostly have one value share a scale.
pool_sparse <- function(x, scaling) {
  x[is_damped(x, scaling)] <- NA
  departures <- abs(x - apply(x, 1, stats::median, na.rm = TRUE))
  counts <- rowSums(departures > 0, na.rm = TRUE)
  sizes <- apply(departures, 1, max, na.rm = TRUE)
  is_sparse <- counts < rowSums(!is.na(x)) / 2 & is.finite(scaling$scale)
  shared <- sqrt(mean(scaling$scale[is_sparse]^2))
  # One that often departs but never by that much is in other units, as a flag among amounts is.
  pooled <- which(is_sparse & (counts < 10 | sizes > shared))
  scaling$scale[pooled] <- shared
  scaling$limit[pooled] <- pmax(2 * sizes[pooled] / shared, least_limit)
  scaling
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
