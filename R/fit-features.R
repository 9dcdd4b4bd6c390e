# The features that mx.fit()'s perceptron makes of a table's inputs. The network computes them for
# each batch, so that a large table is held with one number for each column.
#
# They are the rows of a data frame. A feature reads the input `source`. If it `is_level`, it tells
# whether that equals `lower`, and otherwise it is the input clipped to `lower` and `upper`. Then it
# has `center` subtracted and is multiplied by `scale`. A missing input gives 0, the average.
# A feature that `is_detail` is bounded by the training range, so it needs no smooth clip. It starts
# without an effect, so that the fit is smooth until the data asks for more.

# The bound that the smooth clip of RealMLP (arXiv 2407.04491) tends to.
smooth_limit <- 3

# `inputs` has samples last. A network that `is_linear` gets each number only as it is.
learn_features <- function(inputs, encoding, is_linear) {
  kinds <- rep(encoding$kinds, vapply(encoding$kinds, input_count, 0))
  is_number <- vapply(kinds, function(kind) is.null(kind$levels), NA)
  bins <- if (is_linear) 0 else bin_count(ncol(inputs), sum(is_number))
  features <- lapply(seq_len(nrow(inputs)), function(source) {
    values <- inputs[source, ]
    is_missing <- values == missing_mark
    known <- values[!is_missing]
    parts <- if (source > length(kinds)) {
      if (is_linear) list(number_feature(1)) else list(tail_feature(known, 0))
    } else if (is_number[[source]]) {
      has_tail <- !is_linear && !source %in% encoding$undamped$rows
      is_scaled <- is.finite(encoding$limit[[source]])
      list(
        number_feature(1, if (is_scaled || length(known) == 0) 0 else mean(known)),
        bin_features(known, bins), if (has_tail) tail_feature(known), gap_feature(mean(is_missing))
      )
    } else {
      factor_features(known, kinds[[source]], is_linear)
    }
    lapply(Filter(length, parts), function(part) cbind(source, part))
  })
  as.data.frame(do.call(rbind, unlist(features, recursive = FALSE)))
}

new_features <- function(lower, upper, center, scale, is_level = FALSE, is_detail = FALSE) {
  cbind(lower, upper, center, scale, is_level, is_detail)
}

number_feature <- function(scale, center = 0) {
  new_features(missing_mark, -missing_mark, center, scale)
}

# The smooth clip flattens a long tail, which the target may well follow. This keeps it straight.
tail_feature <- function(values, least = 4) {
  furthest <- max(abs(values), 0)
  if (furthest > least) new_features(min(values), max(values), 0, 4 / furthest, is_detail = TRUE)
}

level_features <- function(codes, shares, scale) {
  new_features(codes, codes, shares, scale, is_level = TRUE)
}

# That a number is missing, which a column tells only if some of its values are and some are not.
gap_feature <- function(share) {
  if (share > 0 && share < 1) level_features(missing_mark, share, 2)
}

factor_features <- function(codes, kind, is_linear) {
  if (kind$is_embedded) {
    return(list())
  }
  shares <- tabulate(codes, length(kind$levels)) / length(codes)
  if (length(shares) <= 2) {
    return(list(level_features(1, shares[[1]], length(shares) - 1)))
  }
  has_order <- kind$is_ordered && !is_linear && !anyNA(kind$levels)
  list(
    if (has_order) number_feature(1 / stats::sd(codes), mean(codes)),
    level_features(seq_along(shares), shares, if (has_order) 0.5 else 1)
  )
}

# More rows support more bins, and many columns leave time for fewer.
bin_count <- function(rows, columns) {
  floor(min(32, sqrt(rows) * 0.4, 256 / columns))
}

# The piecewise-linear encoding of Gorishniy et al. (arXiv 2203.05556): each feature rises across
# one bin, between two quantiles. Their sums can follow skew and steps, and none is ever large.
bin_features <- function(values, bins) {
  if (bins < 2 || length(values) == 0) {
    return(NULL)
  }
  sample <- c(range(values), values[seq(1, length(values), length.out = min(length(values), 2e4))])
  edges <- stats::quantile(sample, 0:bins / bins, names = FALSE, type = 1)
  # The network has single precision.
  edges <- edges[c(TRUE, diff(edges) > 1e-4)]
  if (length(edges) < 3) {
    return(NULL)
  }
  lower <- edges[-length(edges)]
  upper <- edges[-1]
  center <- mapply(function(lower, upper) mean(pmin(pmax(sample, lower), upper)), lower, upper)
  new_features(lower, upper, center, 0.5 / (upper - lower), is_detail = TRUE)
}

# The network's constants, by name.
feature_constants <- function(features, is_linear) {
  features$softness <- (!is_linear & !features$is_detail) / smooth_limit^2
  fields <- c("lower", "upper", "center", "scale", "is_level", "softness")
  constants <- lapply(features[fields], function(values) array(values, c(1, nrow(features), 1)))
  constants$source <- features$source - 1
  stats::setNames(lapply(constants, mx.nd.array, mx.cpu()), paste0("feature_", names(constants)))
}

# `inputs` and the result have the dim (samples, inputs or features, groups).
feature_layer <- function(inputs, count) {
  constant <- function(name) {
    mx.symbol.broadcast_like(shaped_variable(paste0("feature_", name), c(1, count, 1)), x)
  }
  x <- mx.symbol.take(inputs, shaped_variable("feature_source", count), axis = 1, name = "sources")
  lower <- constant("lower")
  is_level <- constant("is_level")
  is_equal <- x == lower
  clipped <- mx.symbol.broadcast_minimum(mx.symbol.broadcast_maximum(x, lower), constant("upper"))
  value <- (mx.symbol.where(is_level, is_equal, clipped) - constant("center")) *
    (constant("scale") * (x != missing_mark | is_level & is_equal))
  value <- value * mx.symbol.rsqrt(1 + value * value * constant("softness"))
  mx.symbol.identity(value, name = "features")
}
