# Networks made of random layers, for comparing the compiler's rewrites with their absence.

one_of <- function(choices) choices[[sample.int(length(choices), 1)]]

# `reals` are the types of its real variables and casts. It also has integers of every type. Gives
# the symbol, and for each argument its values and type.
random_graph <- function(reals) {
  graph <- new.env()
  graph$reals <- reals
  graph$arguments <- list()
  graph$nodes <- list()
  image <- c(one_of(c(1, 4, 7)), one_of(c(3, 6)), one_of(c(1, 3, 16, 17)), one_of(1:3))
  add_node(graph, real_variable(graph, image))
  for (step in seq_len(one_of(6:16))) {
    # Later nodes are likelier, which makes chains.
    from <- graph$nodes[[sample.int(length(graph$nodes), 1, prob = seq_along(graph$nodes)^3)]]
    add_node(graph, one_of(random_layers)(graph, from$symbol, from$dim))
  }
  heads <- list(graph$nodes[[length(graph$nodes)]]$symbol, one_of(graph$nodes[-1])$symbol)
  symbol <- mx.symbol.Group(c(heads, list(integer_expression(graph, image))))
  list(symbol = symbol, arguments = graph$arguments[arguments(symbol)])
}

add_node <- function(graph, symbol) {
  used <- arguments(symbol)
  dims <- lapply(graph$arguments[used], function(argument) dim(argument$values))
  dim <- mx.symbol.infer.shape(symbol, dims)$out.shapes[[1]]
  graph$nodes <- c(graph$nodes, list(list(symbol = symbol, dim = as.numeric(dim))))
}

new_variable <- function(graph, values, dim, dtype) {
  name <- paste0("v", length(graph$arguments))
  graph$arguments[[name]] <- list(values = array(values, dim), dtype = dtype)
  mx.symbol.Variable(name)
}

real_variable <- function(graph, dim, sd = 1) {
  new_variable(graph, stats::rnorm(prod(dim), sd = sd), dim, one_of(graph$reals))
}

integer_variable <- function(graph, dim, most = 3) {
  dtype <- one_of(c("int64", "int32", "int8", "uint8", "bool"))
  new_variable(graph, sample(0:(if (dtype == "bool") 1 else most), prod(dim), TRUE), dim, dtype)
}

# Some extents of `dim`, and 1 for the rest.
thinned <- function(dim) ifelse(stats::runif(length(dim)) < 0.5, dim, 1)

integer_expression <- function(graph, dim) {
  x <- integer_variable(graph, dim)
  for (step in seq_len(one_of(1:3))) {
    combine <- one_of(c(
      mx.symbol.broadcast_add, mx.symbol.broadcast_mul, mx.symbol.broadcast_greater,
      mx.symbol.broadcast_mod, mx.symbol.broadcast_maximum
    ))
    x <- combine(x, integer_variable(graph, thinned(dim)))
  }
  x
}

sibling <- function(graph, dim) {
  one_of(Filter(function(node) identical(node$dim, dim), graph$nodes))$symbol
}

# Each takes a symbol of images and their dim, and gives a symbol of images.
random_layers <- list(
  convolution = function(graph, x, dim) {
    side <- one_of(c(1, 3))
    filters <- one_of(c(dim[[3]], 2, 16))
    groups <- if (filters == dim[[3]]) one_of(c(1, filters)) else 1
    weight <- c(side, side, dim[[3]] / groups, filters)
    y <- mx.symbol.Convolution(x,
      weight = real_variable(graph, weight, 1 / sqrt(prod(weight[1:3]))),
      bias = real_variable(graph, filters, 0.3), kernel = c(side, side),
      pad = rep(side %/% 2, 2), stride = c(one_of(c(1, 1, 2)), 1), num_filter = filters,
      num_group = groups
    )
    if (one_of(c(TRUE, FALSE))) mx.symbol.Activation(y, act_type = one_of(c("relu", "tanh"))) else y
  },
  dense = function(graph, x, dim) {
    units <- one_of(c(dim[[1]], 5))
    mx.symbol.sigmoid(mx.symbol.FullyConnected(x,
      weight = real_variable(graph, c(dim[[1]], units), 0.5), bias = real_variable(graph, units),
      num_hidden = units, flatten = FALSE
    ))
  },
  pooling = function(graph, x, dim) {
    # Rounding to 16 bits makes ties, which another rounding would break differently.
    kinds <- c("avg", "sum", if (!any(grepl("16", graph$reals))) "max")
    mx.symbol.Pooling(x * 0.5, kernel = pmin(dim[1:2], 2), pool_type = one_of(kinds))
  },
  normalization = function(graph, x, dim) {
    mx.symbol.BatchNorm(x,
      gamma = real_variable(graph, dim[[3]]), beta = real_variable(graph, dim[[3]]),
      fix_gamma = FALSE, eps = 0.5
    )
  },
  recurrent = function(graph, x, dim) {
    mode <- one_of(c("gru", "rnn_tanh"))
    size <- c(gru = 3, rnn_tanh = 1)[[mode]] * 4 * (dim[[1]] + 4 + 2)
    y <- mx.symbol.RNN(mx.symbol.Reshape(x, shape = c(dim[[1]], dim[[3]] * dim[[4]], dim[[2]])),
      parameters = real_variable(graph, size, 0.3), mode = mode, state_size = 4, num_layers = 1,
      state = real_variable(graph, c(4, dim[[3]] * dim[[4]], 1))
    )
    mx.symbol.Reshape(y, shape = c(4, dim[2:4]))
  },
  cast = function(graph, x, dim) mx.symbol.Cast(x, dtype = one_of(graph$reals)),
  chain = function(graph, x, dim) {
    for (step in seq_len(one_of(c(1, 3, 20)))) x <- tanh(x * 0.7 + sibling(graph, dim) * 0.3)
    x
  },
  broadcast = function(graph, x, dim) {
    mx.symbol.broadcast_mul(x, sin(real_variable(graph, thinned(dim))))
  },
  integers = function(graph, x, dim) {
    mx.symbol.broadcast_add(x, integer_expression(graph, thinned(dim)) %% 3) * 0.5
  },
  choice = function(graph, x, dim) {
    mx.symbol.where(integer_expression(graph, dim), x, -sibling(graph, dim))
  },
  lookup = function(graph, x, dim) {
    mx.symbol.take(x, integer_variable(graph, one_of(1:4), dim[[3]] - 1), axis = 1)
  },
  join = function(graph, x, dim) {
    mx.symbol.Concat(list(x, sibling(graph, dim)), dim = one_of(c(1, 1, 3)))
  },
  transpose = function(graph, x, dim) mx.symbol.transpose(x, axes = sample(0:3)),
  centering = function(graph, x, dim) {
    mx.symbol.broadcast_sub(x, mx.symbol.mean(x, axis = one_of(0:3), keepdims = TRUE) * 0.5)
  },
  softmax = function(graph, x, dim) mx.symbol.softmax(x, axis = one_of(0:3))
)

# The arrays after a prediction, and after two steps of training whose gradients add up.
run_random_graph <- function(graph, rewrites, ctx) {
  withr::local_envvar(MXNET_DISABLE_REWRITES = rewrites)
  arrays <- lapply(graph$arguments, function(x) mx.nd.array(x$values, ctx, x$dtype))
  exec <- mx.symbol.bind(graph$symbol, ctx, arrays, NULL, rep("add", length(arrays)))
  mx.exec.forward(exec, is.train = FALSE)
  predicted <- lapply(exec$outputs, as.double)
  heads <- lapply(exec$outputs, function(x) array(sin(seq_len(length(x))), dim(x)))
  run_training(exec, heads)
  gradients <- run_training(exec, heads)
  list(
    types = unname(vapply(exec$outputs, mx.dtype, "")),
    values = list(
      predicted = unlist(predicted), trained = unlist(lapply(exec$outputs, as.double)),
      gradients = unlist(gradients), states = c(0, unlist(lapply(exec$aux.arrays, as.double)))
    )
  )
}
