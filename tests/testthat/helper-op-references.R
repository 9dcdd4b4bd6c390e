# Plain R that the references of several operators share.

# The R dimension that an operator's scalar axis means.
r_dimension <- function(axis, x) if (axis < 0) -axis else length(dim(x)) - axis

# Applies `f` to each vector along one dimension, keeping the array's layout.
along <- function(x, dimension, f) {
  order <- c(dimension, seq_along(dim(x))[-dimension])
  columns <- matrix(aperm(x, order), dim(x)[dimension])
  aperm(array(apply(columns, 2, f), dim(x)[order]), order(order))
}

plain_softmax <- function(x) exp(x) / sum(exp(x))

# Repeats dimensions of length 1, and missing ones at the end, to reach `dim`.
stretch <- function(x, dim) {
  own <- c(dim(x), rep(1, length(dim) - length(dim(x))))
  do.call(`[`, c(list(array(x, own)), Map(rep_len, lapply(own, seq_len), dim), drop = FALSE))
}

# Summarises `x` over some dimensions.
summarise_over <- function(x, dimensions, f, keepdims = FALSE) {
  kept <- setdiff(seq_along(dim(x)), dimensions)
  result <- if (length(kept) == 0) f(x) else apply(x, kept, f)
  array(result, if (keepdims) replace(dim(x), dimensions, 1) else dim_of(result))
}

population_variance <- function(x) mean((x - mean(x))^2)

# Every combination of the values in a list, one a row, with the first running fastest.
grid_of <- function(values) as.matrix(expand.grid(values))

# For each output position (a column) and each tap of the kernel (a row), the pixel that it reads:
# its index in the image, 0 in the padding, or NA beyond the padding.
window_taps <- function(image, kernel, stride, dilate, pad, positions) {
  taps <- t(grid_of(lapply(kernel, seq_len)) - 1) * dilate
  starts <- t(grid_of(lapply(positions, seq_len)) - 1) * stride - pad
  matrix(apply(starts, 2, function(start) {
    at <- taps + start
    index <- colSums(at * cumprod(c(1, image))[seq_along(image)]) + 1
    index[colSums(at < 0 | at >= image) > 0] <- 0
    replace(index, colSums(at >= image + pad) > 0, NA)
  }), ncol(taps))
}

# The shapes that an operator infers from the dims of its first inputs.
infer_op <- function(name, dims, ...) {
  symbol <- op_symbol(name, list(...))
  if (!is.list(dims)) dims <- list(dims)
  symbol$infer.shape(stats::setNames(dims, symbol$arguments[seq_along(dims)]))
}
