# Convolution, pooling, BatchNorm, SoftmaxOutput, reductions, slices, and ties.

random_window <- function() {
  axes <- pick(c(1, 2, 2, 3))
  kernel <- pick(1:4, axes)
  pad <- vapply(kernel, function(size) pick(0:(size %/% 2)), 0)
  list(kernel = kernel, stride = pick(1:3, axes), pad = pad)
}

sweep_convolution <- function() {
  window <- random_window()
  axes <- length(window$kernel)
  dilate <- pick(c(1, 1, 2), axes)
  groups <- pick(c(1, 1, 2, 3))
  dim <- c(window$kernel * dilate + pick(0:6, axes), groups * pick(c(1:4, 17)), pick(1:3))
  params <- list(
    dilate = dilate, num_filter = groups * pick(c(1:4, 18)), num_group = groups, no_bias = flip()
  )
  list("Convolution", list(dim), c(window, params), values = draw_between(-1, 1))
}

sweep_pooling <- function() {
  window <- random_window()
  # MXNet's result is not defined for a window that misses the image.
  window$stride <- pmin(window$stride, window$kernel - window$pad)
  dim <- c(window$kernel + pick(0:6, length(window$kernel)), pick(c(1:3, 18)), pick(1:2))
  params <- list(
    pool_type = pick(c("max", "avg", "sum", "lp")), pooling_convention = pick(c("valid", "full")),
    p_value = pick(1:3), count_include_pad = flip(), global_pool = runif(1) < 0.1
  )
  list("Pooling", list(dim), c(window, params), values = draw_between(0.1, 2))
}

sweep_batch_norm <- function() {
  dim <- pick(4:9, pick(2:5))
  params <- list(
    eps = pick(c(1e-5, 0.1)), momentum = runif(1), fix_gamma = flip(), use_global_stats = flip(),
    axis = pick(c(1, 1, 0, -1))
  )
  list("BatchNorm", list(dim), params, values = draw_between(0.5, 2))
}

sweep_softmax_output <- function() {
  kind <- pick(c("plain", "multi_output", "preserve_shape"))
  dim <- switch(kind,
    plain = c(4, 6),
    multi_output = c(3, 2, 4, 5),
    preserve_shape = c(4, 3, 2)
  )
  params <- list(
    grad_scale = runif(1), ignore_label = pick(c(-1, 2)), use_ignore = flip(),
    multi_output = kind == "multi_output", preserve_shape = kind == "preserve_shape",
    normalization = pick(c("null", "batch", "valid")), smooth_alpha = pick(c(0, 0.2))
  )
  labels <- c(0:3, if (params$use_ignore) params$ignore_label)
  list("SoftmaxOutput", list(dim), params, values = list(NULL, draw_from(labels)))
}

sweep_reduction <- function() {
  dim <- pick(1:4, pick(2:4))
  axis <- sample(length(dim), pick(seq_len(length(dim) - 1))) - 1
  name <- pick(c("sum", "mean", "prod", "nansum", "nanprod", "max", "min"))
  list(name, list(dim), list(axis = axis, keepdims = flip(), exclude = flip()))
}

sweep_slice <- function() {
  dim <- pick(4:7, pick(1:3))
  step <- pick(c(1, 1, 2, -1, -3), length(dim))
  low <- pick(0:1, length(dim))
  high <- pick(c(3, -1), length(dim))
  bounds <- list(begin = ifelse(step > 0, low, high), end = ifelse(step > 0, high, low))
  list("slice", list(dim), c(bounds, list(step = step)))
}

# Whole numbers make ties, zeros and the edges of ranges common, where conventions differ.
tied <- function(name, dim = 30, ...) list(name, list(dim), list(...), values = draw_from(-2:2))

sweep_cases <- function() {
  sweeps <- c(
    sweep_convolution, sweep_pooling, sweep_batch_norm, sweep_softmax_output, sweep_reduction,
    sweep_slice
  )
  c(
    lapply(rep(sweeps, each = 80), function(sweep) sweep()),
    lapply(c("relu", "abs", "_maximum", "_minimum", "max", "min", "smooth_l1"), tied),
    list(
      tied("LeakyReLU"),
      tied("LeakyReLU", act_type = "elu"),
      tied("clip", a_min = -1, a_max = 1),
      tied("_mod_scalar", scalar = -2),
      tied("MAERegressionOutput", c(5, 6)),
      tied("Pooling", c(6, 6, 2, 2), kernel = c(3, 3), stride = c(2, 2), pad = c(1, 1))
    )
  )
}
