# The contributed operators on images and sequences. test-op-detection.R has those on boxes.

# Images ------------------------------------------------------------------------------------------

# `across` and `down` have a row of weights for each pixel of the result.
resample <- function(x, across, down) {
  size <- c(nrow(across), nrow(down))
  array(apply(x, 3:4, \(image) across %*% image %*% t(down)), c(size, dim(x)[3:4]))
}

# The weights of `pixels` at each place, counting from 0.
linear_weights <- function(places, pixels) {
  pmax(1 - abs(outer(pmin(pmax(places, 0), pixels - 1), seq_len(pixels) - 1, `-`)), 0)
}

resize_case <- function(dims, params, size) {
  weights <- function(from, to) {
    centred <- isFALSE(params$align_corners)
    places <- if (centred) (1:to - 0.5) * from / to - 0.5 else seq(0, from - 1, length.out = to)
    linear_weights(places, from)
  }
  op_case("_contrib_BilinearResize2D", list(dims), params, function(x, ...) {
    resample(x, weights(dim(x)[1], size[1]), weights(dim(x)[2], size[2]))
  })
}

resize_case(c(4, 5, 2, 2), list(width = 7, height = 3), c(7, 3))
resize_case(
  c(4, 5, 2, 2), list(scale_width = 1.8, scale_height = 0.7, align_corners = FALSE), c(7, 3)
)
resize_case(list(c(4, 5, 2, 2), c(7, 3, 1, 2)), list(mode = "like"), c(7, 3))

test_that("BilinearResize2D finds the size in each mode", {
  size <- function(..., of = 4:5) {
    infer_op("_contrib_BilinearResize2D", c(of, 1, 1), ...)$out.shapes[[1]][1:2]
  }
  expect_equal(size(mode = "odd_scale", scale_width = 1.5, scale_height = 1.7), 6:7)
  expect_equal(size(mode = "to_even_down"), c(4, 4))
  expect_equal(size(mode = "to_even_up"), c(4, 6))
  expect_equal(size(mode = "to_odd_down"), c(3, 5))
  expect_equal(size(mode = "to_odd_up"), c(5, 5))
  expect_equal(size(scale_width = 2, height = 3), c(8, 3))
  expect_equal(size(scale_width = 0.29, scale_height = 0.7, of = c(100, 10)), c(29, 7))
})

adaptive_case <- function(dims, size) {
  weights <- function(from, to) {
    inside <- outer(1:to, 1:from, function(bin, pixel) {
      pixel * to > (bin - 1) * from & (pixel - 1) * to < bin * from
    })
    inside / rowSums(inside)
  }
  op_case("_contrib_AdaptiveAvgPooling2D", dims, list(output_size = size), function(x) {
    resample(x, weights(dim(x)[1], size[1]), weights(dim(x)[2], size[length(size)]))
  })
}

adaptive_case(list(c(6, 4, 2, 2), c(8, 1, 2, 1)), c(3, 2))

plain_roi_align <- function(size, samples = 0, aligned = FALSE, position_sensitive = FALSE) {
  weights <- function(edges, bins, pixels) {
    edges <- edges / 2 - aligned / 2
    length <- (if (aligned) diff(edges) else max(diff(edges), 1)) / bins
    points <- if (samples > 0) samples else ceiling(length)
    places <- edges[1] + (seq_len(bins * points) - 0.5) * length / points
    each <- linear_weights(places, pixels) * (places >= -1 & places <= pixels)
    rowsum(each, rep(1:bins, each = points)) / points
  }
  # The regions are fixed, since they get no gradient.
  function(x, rois) {
    y <- apply(align_regions, 2, function(roi) {
      across <- weights(roi[c(2, 4)], size[1], dim(x)[1])
      down <- weights(roi[c(3, 5)], size[2], dim(x)[2])
      y <- resample(x[, , , roi[1] + 1, drop = FALSE], across, down)
      if (position_sensitive) apply(array(y, c(prod(size), prod(size), 2)), 3, diag) else y
    })
    array(y, c(size, nrow(y) / prod(size), ncol(y)))
  }
}

# Most of the image, a region smaller than a pixel, and one that overhangs on all sides.
align_regions <- cbind(
  c(0, 0.3, 1.2, 11.4, 9.1), c(1, 4.3, 2.2, 5.4, 3.7), c(1, -7.2, -4.3, 24.4, 17.1)
)
align_case <- function(channels, params, ...) {
  op_case(
    "_contrib_ROIAlign", list(list(c(7, 6, channels, 2), c(5, 3))),
    c(list(pooled_size = c(3, 2), spatial_scale = 0.5), params), plain_roi_align(c(3, 2), ...),
    values = list(NULL, \(n) align_regions)
  )
}

align_case(2, list(sample_ratio = 2), samples = 2)
align_case(
  12, list(aligned = TRUE, position_sensitive = TRUE),
  aligned = TRUE, position_sensitive = TRUE
)

test_that("ROIAlign gives zeros for regions that are in no image", {
  wild <- c(NaN, Inf, -Inf, 1e30, -1e30)
  rois <- cbind(rbind(c(wild, -1, 1), 0, 0, 2, 2), rbind(0, wild, wild, wild, wild))
  for (ratio in c(-1, 2)) {
    pooled <- mx.nd.internal.contrib.ROIAlign(array(1, c(3, 3, 2, 1)), rois, c(2, 2), 1, ratio)
    expect_equal(as.array(pooled), array(0, c(2, 2, 2, 12)))
  }
})

test_that("ROIAlign gives many regions what it gives each alone", {
  set.seed(1)
  x <- draw_like(array(0, c(9, 8, 256, 2)))
  rois <- rbind(rep_len(0:1, 45), matrix(runif(180, 0, 4), 4) + c(0, 0, 4, 4))
  align <- function(rois) as.array(mx.nd.internal.contrib.ROIAlign(x, rois, c(7, 7), 1, 2))
  expect_equal(align(rois)[, , , c(1, 22, 45)], align(rois[, c(1, 22, 45)]), tolerance = 1e-6)
})

test_that("a NaN reaches only the bins that hold it", {
  x <- replace(array(1, c(7, 1, 1, 1)), 7, NaN)
  expect_equal(c(as.array(mx.nd.internal.contrib.AdaptiveAvgPooling2D(x, c(3, 1)))), c(1, 1, NaN))
  pooled <- mx.nd.internal.contrib.ROIAlign(x, cbind(c(0, 0, 0, 6, 0)), c(3, 1), 1, 2)
  expect_equal(c(as.array(pooled)), c(1, 1, NaN))
})

# Sequences ---------------------------------------------------------------------------------------

op_case("_contrib_arange_like", list(c(3, 4)), list(), \(x) array(seq_along(x) - 1, dim(x)))
op_case(
  "_contrib_arange_like", list(c(5, 2)), list(axis = -1, start = 1, step = 0.5, `repeat` = 2),
  \(x) c(1, 1, 1.5, 1.5, 2)
)
op_case("_contrib_div_sqrt_dim", list(c(5, 3)), list(), \(x) x / sqrt(5))

# For each of two heads of each sample, a matrix of features by steps.
head_matrices <- function(x, part, parts) {
  asplit(array(x, c(dim(x)[1] / parts / 2, parts, 2 * dim(x)[2], dim(x)[3]))[, part, , ], 2)
}

plain_scores <- function(queries, keys) {
  simplify2array(Map(\(query, key) crossprod(key, query) / sqrt(nrow(key)), queries, keys))
}

plain_weighing <- function(parts) {
  function(x, weights) {
    y <- simplify2array(Map(`%*%`, head_matrices(x, parts, parts), asplit(weights, 3)))
    array(aperm(y, c(1, 3, 2)), c(dim(x)[1] / parts, dim(x)[2], dim(weights)[2]))
  }
}

product_case <- function(name, dims, reference) {
  op_case(paste0("_contrib_interleaved_matmul_", name), list(dims), list(heads = 2), reference)
}

product_case("selfatt_qk", c(18, 2, 5), function(x) {
  plain_scores(head_matrices(x, 1, 3), head_matrices(x, 2, 3))
})
product_case("selfatt_valatt", list(c(18, 2, 5), c(5, 5, 4)), plain_weighing(3))
product_case("encdec_qk", list(c(6, 2, 7), c(12, 2, 5)), function(queries, pairs) {
  plain_scores(head_matrices(queries, 1, 1), head_matrices(pairs, 1, 2))
})
product_case("encdec_valatt", list(c(12, 2, 5), c(5, 7, 4)), plain_weighing(2))

test_that("the contributed operators refuse what cannot work, in R's dims", {
  images <- c(6, 5, 2, 1)
  refuses <- function(message, name, ...) {
    expect_error(infer_op(paste0("_contrib_", name), ...), message, class = "mxnet_error")
  }
  refuses("6 x 5, and would be resized to 0 x 1", "BilinearResize2D", images, scale_width = 0.1)
  refuses("too large", "BilinearResize2D", images, scale_width = 1e30)
  refuses("needs `scale_height`", "BilinearResize2D", images, mode = "odd_scale")
  refuses("one number, or", "AdaptiveAvgPooling2D", images, output_size = 1:3)
  refuses("5 x regions", "ROIAlign", list(images, c(4, 2)), pooled_size = 1:2, spatial_scale = 1)
  refuses("multiple of the 6 bins", "ROIAlign", list(images, c(5, 2)),
    pooled_size = 2:3, spatial_scale = 1, position_sensitive = TRUE
  )
  refuses_product <- function(message, name, ...) {
    refuses(message, paste0("interleaved_matmul_", name), list(...), heads = 2)
  }
  refuses_product("multiple of 6 features", "selfatt_qk", c(8, 2, 5))
  refuses_product("twice its features", "encdec_qk", c(4, 2, 5), c(4, 2, 5))
  refuses_product("needs 5 x queries x 4", "encdec_valatt", c(4, 2, 5), c(5, 5, 2))
})
