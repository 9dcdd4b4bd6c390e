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
