# A summary of `x` over some dimensions, repeated to the dim of `x`.
spread_over <- function(x, dimensions, f) stretch(summarise_over(x, dimensions, f, TRUE), dim(x))

standardise <- function(x, dimensions, eps, gamma, beta, dimension) {
  each <- function(v) array(v[slice.index(x, dimension)], dim(x))
  sd <- sqrt(spread_over(x, dimensions, population_variance) + eps)
  (x - spread_over(x, dimensions, mean)) / sd * each(gamma) + each(beta)
}

op_case("LayerNorm", list(c(19, 3), c(5, 2, 3)), reference = function(x, ...) {
  standardise(x, 1, 1e-5, ..., 1)
})
op_case("LayerNorm", list(c(3, 5, 2)), list(axis = 1, eps = 0.1), function(x, ...) {
  standardise(x, 2, 0.1, ..., 2)
})
op_case("InstanceNorm", list(c(7, 3, 2), c(3, 4, 2, 2)), reference = function(x, ...) {
  rank <- length(dim(x))
  standardise(x, seq_len(rank - 2), 1e-3, ..., rank - 1)
})
op_case("GroupNorm", list(c(3, 2, 6, 2)), list(num_groups = 3), function(x, ...) {
  array(standardise(array(x, c(12, 3, 2)), 1, 1e-5, ..., 2), dim(x))
})

test_that("LayerNorm and GroupNorm report their statistics", {
  set.seed(1)
  x <- array(rnorm(24, 1000), c(4, 3, 2))
  means <- colMeans(x)
  sds <- sqrt(apply(x, 2:3, population_variance) + 0.5)
  normalise <- function(f, length, ...) {
    ones <- mx.nd.ones(length)
    f(mx.nd.array(x), ones, ones, eps = 0.5, output_mean_var = TRUE, ...)
  }
  expect_close(normalise(mx.nd.GroupNorm, 3, num_groups = 3)[-1], list(means, sds), "GroupNorm")
  expect_close(
    normalise(mx.nd.LayerNorm, 4)[-1], lapply(list(means, sds), array, c(1, 3, 2)), "LayerNorm"
  )
})

vectors <- list(channel = 3, instance = 1:3, spatial = 1:2)
for (mode in names(vectors)) {
  op_case("L2Normalization", list(c(3, 2, 4, 2)), list(mode = mode, eps = 0.1), function(x) {
    x / sqrt(spread_over(x^2, vectors[[mode]], sum) + 0.1)
  })
}

op_case(
  "LRN", list(c(3, 2, 7, 2), c(1, 1, 2, 3)), list(nsize = 5, alpha = 0.8, beta = 0.6, knorm = 1.5),
  function(x) {
    near <- abs(outer(seq_len(dim(x)[3]), seq_len(dim(x)[3]), `-`)) <= 2
    x / (1.5 + 0.8 / 5 * along(x^2, 3, \(squares) near %*% squares))^0.6
  }
)

moments_case <- function(params, dimensions) {
  op_case("moments", list(c(3, 4, 5)), params, function(x) {
    lapply(c(mean, population_variance), \(f) summarise_over(x, dimensions, f, params$keepdims))
  })
}
moments_case(list(axes = c(0, 2), keepdims = FALSE), c(1, 3))
moments_case(list(axes = -1, keepdims = TRUE), 1)

test_that("moments without axes covers the whole array", {
  expect_close(mx.nd.moments(mx.nd.array(matrix(1:6, 2))), list(3.5, 35 / 12), "moments")
})

test_that("a normalisation that cannot work is refused", {
  expect_error(infer_op("LRN", c(2, 2, 4, 1), nsize = 4), "odd", class = "mxnet_error_argument")
  expect_error(infer_op("GroupNorm", c(2, 4, 1), num_groups = 3), "4 channels")
  expect_error(infer_op("InstanceNorm", c(4, 2)), "3 dimensions", class = "mxnet_error_shape")
  expect_error(infer_op("LayerNorm", list(c(4, 2), 2)), "`gamma` has dim 2, but .* length 4")
})
