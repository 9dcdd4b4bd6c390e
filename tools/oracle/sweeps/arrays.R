# Indexing, arranging, ordering, ranges and the updates of weights.

random_dim <- function(rank = pick(1:4)) pick(1:5, rank)
random_axis <- function(dim) pick(seq(-length(dim), length(dim) - 1))
length_along <- function(dim, axis) rev(dim)[[axis %% length(dim) + 1]]
with_indices <- function(choices) list(NULL, draw_from(choices))

sweep_take <- function() {
  dim <- random_dim()
  params <- list(axis = random_axis(dim), mode = pick(c("clip", "wrap")))
  list("take", list(list(dim, random_dim(pick(1:2)))), params, values = with_indices(-7:9))
}

sweep_pick <- function() {
  dim <- random_dim()
  params <- list(axis = random_axis(dim), keepdims = flip(), mode = pick(c("clip", "wrap")))
  list("pick", list(dim), params, values = with_indices(-7:9))
}

sweep_one_hot <- function() {
  params <- list(depth = pick(1:5), on_value = runif(1), off_value = runif(1))
  list("one_hot", list(random_dim()), params, values = draw_between(-2, 6))
}

sweep_gather <- function() {
  dim <- random_dim() + 1
  indices <- c(random_dim(pick(1:2)), pick(seq_along(dim)))
  list("gather_nd", list(list(dim, indices)), values = with_indices(0:1))
}

sweep_scatter <- function() {
  dim <- random_dim()
  axes <- pick(seq_along(dim))
  addressed <- utils::tail(dim, axes)
  count <- pick(seq_len(prod(addressed)))
  points <- arrayInd(sample.int(prod(addressed), count), addressed)[, axes:1] - 1
  dims <- list(c(utils::head(dim, -axes), count), c(count, axes))
  list("scatter_nd", list(dims), list(shape = dim), values = list(NULL, function(n) points))
}

sweep_unravel <- function() {
  dim <- random_dim()
  list("_unravel_index", list(6), list(shape = dim), values = draw_from(seq_len(prod(dim)) - 1))
}

sweep_tile <- function() {
  list("tile", list(random_dim(pick(1:2))), list(reps = pick(1:3, pick(1:2))))
}

sweep_repeat <- function() {
  dim <- random_dim()
  list("repeat", list(dim), list(repeats = pick(1:3), axis = random_axis(dim)))
}

sweep_reverse <- function() {
  dim <- random_dim()
  list("reverse", list(dim), list(axis = sample.int(length(dim), pick(seq_along(dim))) - 1))
}

sweep_stack <- function() {
  dim <- random_dim()
  list("stack", list(dim), list(axis = random_axis(c(dim, 1)), num_args = pick(1:3)))
}

sweep_blocks <- function() {
  size <- pick(1:3)
  dim <- random_dim(4) * c(size, size, size^2, 1)
  list(pick(c("depth_to_space", "space_to_depth")), list(dim), list(block_size = size))
}

sweep_diag <- function() {
  dim <- random_dim() + 2
  axes <- sample.int(max(2, length(dim)), 2) - 1
  list("diag", list(dim), list(k = pick(-2:2), axis1 = axes[[1]], axis2 = axes[[2]]))
}

sweep_ordering <- function() {
  dim <- c(random_dim(pick(0:2)), pick(c(1:5, 90)))
  name <- pick(c("sort", "argsort", "topk", "topk", "cumsum"))
  params <- list(axis = random_axis(dim))
  # MXNet's gradient of cumsum fails on a negative axis.
  if (name == "cumsum") params$axis <- params$axis %% length(dim) else params$is_ascend <- flip()
  if (name == "topk") {
    params$k <- pick(0:length_along(dim, params$axis))
    params$ret_typ <- pick(c("indices", "value", "both", "mask"))
  }
  list(name, list(dim), params)
}

sweep_range <- function() {
  start <- runif(1, -5, 5)
  params <- list(start = start, stop = start + pick(c(-1, 1)) * runif(1, 1, 5))
  spaced <- flip()
  params <- c(params, if (spaced) {
    list(num = pick(1:9), endpoint = flip())
  } else {
    list(step = sign(params$stop - start) * runif(1, 0.2, 2), `repeat` = pick(1:3))
  })
  list(if (spaced) "_linspace" else "_arange", list(list()), params, training = NULL)
}

# Each parameter is left to its default half of the time. States are large enough to be squares.
sweep_update <- function() {
  op <- mxnet:::operator_table()[[pick(c(
    "sgd_update", "sgd_mom_update", "nag_mom_update", "signsgd_update", "signum_update",
    "adam_update", "rmsprop_update", "rmspropalex_update", "ftrl_update", "ftml_update",
    "lamb_update_phase1"
  ))]]
  given <- Filter(function(p) !p$is_ignored && (p$is_required || flip()), op$params)
  params <- lapply(given, function(p) {
    switch(p$kind, bool = flip(), integer = pick(1:9), runif(1, 0.1, 0.9))
  })
  values <- lapply(names(op$inputs), function(name) {
    if (name %in% c("n", "v", "var")) draw_between(4, 5)
  })
  list(op$name, list(random_dim()), params, values = values, training = NULL)
}

sweep_cases <- function() {
  sweeps <- c(
    sweep_take, sweep_pick, sweep_one_hot, sweep_gather, sweep_scatter, sweep_unravel, sweep_tile,
    sweep_repeat, sweep_reverse, sweep_stack, sweep_blocks, sweep_diag, sweep_range,
    rep(c(sweep_ordering, sweep_update), 4)
  )
  lapply(rep(sweeps, each = 20), function(sweep) sweep())
}
