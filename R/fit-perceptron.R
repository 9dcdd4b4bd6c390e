# The ensemble of perceptrons that mx.fit() trains, as one network of batched products. Values have
# the dim (samples, units, members), so that no layer needs a transposition. A design is a list of
#   hidden, activation, dropout, members  as mx.fit() takes them,
#   inputs     the number of inputs, and `outputs`, that of each member's results,
#   features   what the first layer makes of the inputs (see fit-features.R), or NULL for nothing,
#   embedded   the number of codes of each factor that has an embedding, named by its input,
#   is_linear  whether the features are to keep the network linear in its inputs,
#   multipliers  while it is trained, those of step_multipliers().

embedding_size <- 8

complete_design <- function(design, inputs, encoding) {
  design$outputs <- length(encoding$outcome$bias)
  if (!is.null(design$body)) {
    return(design)
  }
  if (is.null(design$dropout)) design$dropout <- 0.15 * scarcity(sample_count(inputs))
  design$inputs <- prod(utils::head(dim(inputs), -1))
  if (is.null(encoding$dim)) {
    design$features <- learn_features(inputs, encoding, design$is_linear)
    is_embedded <- vapply(encoding$kinds, function(kind) isTRUE(kind$is_embedded), NA)
    sizes <- vapply(encoding$kinds[is_embedded], function(kind) max(kind$codes) + 1, 0)
    places <- cumsum(vapply(encoding$kinds, input_count, 0))[is_embedded]
    design$embedded <- stats::setNames(sizes, places)
  }
  design
}

shaped_variable <- function(name, dim, ...) {
  variable <- mx.symbol.Variable(name, ...)
  shape <- sprintf("(%s,)", toString(as.integer(rev(dim))))
  native$symbol_set_attributes(variable, list(`__shape__` = shape))
  variable
}

# A variable of `rows` by samples, as (samples, rows, groups).
in_groups <- function(name, rows, groups) {
  grouped <- mx.symbol.Reshape(
    mx.symbol.Variable(name),
    shape = c(rows, -1, groups), name = paste0(name, "_groups")
  )
  mx.symbol.SwapAxis(grouped, dim1 = 1, dim2 = 2, name = paste0(name, "_rows"))
}

# From 0, with the dim (1, 1, members).
member_numbers <- function(members) {
  numbers <- native$symbol_create("_arange", list(start = 0, stop = members, name = "members"))
  mx.symbol.Reshape(numbers, shape = c(1, 1, members), name = "member_numbers")
}

# Each member's outputs. With one of the `groups` for each member, a batch is split among the
# members. With one group, all of them see all of it.
perceptron_outputs <- function(design, groups = 1) {
  members <- design$members
  units <- c(design$hidden, design$outputs)
  names <- layer_names(design)
  net <- first_products(design, units[[1]], names[[1]], groups)
  for (i in seq_along(units)) {
    if (i > 1) {
      net <- activate(net, design$activation, paste0("activation", i - 1))
      if (design$dropout > 0) {
        # The members share their draws, which would otherwise take as long as a layer.
        net <- mx.symbol.Dropout(net, p = design$dropout, axes = 0, name = paste0("dropout", i - 1))
      }
      weight <- shaped_variable(paste0(names[[i]], "_weight"), c(units[i - 1:0], members))
      net <- mx.symbol.batch_dot(weight, net, name = paste0(names[[i]], "_product"))
    }
    bias <- shaped_variable(paste0(names[[i]], "_bias"), c(1, units[[i]], members), wd_mult = 0)
    net <- mx.symbol.broadcast_add(net, bias, name = names[[i]])
  }
  net
}

layer_names <- function(design) {
  c(sprintf("hidden%d", seq_along(design$hidden)), "output")
}

feature_count <- function(design) {
  if (is.null(design$features)) design$inputs else nrow(design$features)
}

first_products <- function(design, units, name, groups) {
  inputs <- in_groups("data", design$inputs, groups)
  products <- lapply(seq_along(design$embedded), function(i) {
    embedding_product(inputs, design, i, units, name)
  })
  count <- feature_count(design)
  if (count == 0) {
    return(Reduce(`+`, products))
  }
  weight <- shaped_variable(paste0(name, "_weight"), c(count, units, design$members))
  if (!is.null(design$features)) {
    inputs <- feature_layer(inputs, count)
    weight <- gated(weight, design)
  }
  product <- if (groups > 1) {
    mx.symbol.batch_dot(weight, inputs)
  } else {
    # Members that share their inputs take one large product.
    mx.symbol.Reshape(shape = c(-1, units, design$members), mx.symbol.dot(
      mx.symbol.Reshape(weight, shape = c(count, -1)),
      mx.symbol.Reshape(inputs, shape = c(-1, count)),
      name = paste0(name, "_product")
    ))
  }
  Reduce(`+`, products, product)
}

# A factor for each input, which learns faster than the weights do. It lets a member turn down an
# input that tells nothing, as the scaling layer of RealMLP does.
gated <- function(weight, design) {
  dim <- c(design$inputs, 1, design$members)
  gates <- shaped_variable("gate_weight", dim, lr_mult = design$multipliers$gates)
  source <- shaped_variable("gate_source", nrow(design$features))
  mx.symbol.broadcast_mul(weight, mx.symbol.take(gates, source, axis = 2), name = "gated_weights")
}

# For the rate of the `gates`, which are about 1, so that a step must stay well below that. And for
# the decay of the `embeddings`, which would learn the rows of rare levels by heart long before the
# other weights are trained. At the peak rate they shrink by a factor of e twice in an epoch.
step_multipliers <- function(settings, rows) {
  decay <- settings$learning.rate * settings$weight.decay
  list(
    gates = min(max(0.1 / settings$learning.rate, 1), 20),
    embeddings = if (decay > 0) max(min(2 * settings$batch.size / rows, 0.05) / decay, 1) else 1
  )
}

# Each member has its own vector for each code, since it must learn nothing from the rows that it
# holds out.
embedding_product <- function(inputs, design, i, units, layer) {
  members <- design$members
  name <- paste0("embedding", i)
  place <- as.integer(names(design$embedded)[[i]])
  codes <- mx.symbol.slice_axis(inputs, axis = 1, begin = place - 1, end = place)
  rows <- mx.symbol.broadcast_add(codes * members, member_numbers(members))
  dim <- c(embedding_size, design$embedded[[i]] * members)
  table <- shaped_variable(paste0(name, "_weight"), dim, wd_mult = design$multipliers$embeddings)
  vectors <- mx.symbol.take(table, mx.symbol.Reshape(rows, shape = c(-1, members)), name = name)
  weight <- shaped_variable(paste0(layer, "_", name, "_weight"), c(embedding_size, units, members))
  mx.symbol.batch_dot(weight, vectors, transpose_b = TRUE, name = paste0(name, "_product"))
}

# The first `values` of the parameters, and the names of those that are `fixed`. `bias` is the
# output that is best without any predictor.
perceptron_params <- function(design, bias) {
  members <- design$members
  uniform <- function(dim, bound) {
    array(as.array(mx.runif(prod(dim), -1, 1, mx.cpu())), dim) * bound
  }
  units <- c(design$hidden, design$outputs)
  names <- layer_names(design)
  is_live <- if (is.null(design$features)) rep(1, design$inputs) else 1 - design$features$is_detail
  sources <- if (is.null(design$features)) design$inputs else length(unique(design$features$source))
  fans <- c(sources + length(design$embedded), design$hidden)
  bounds <- 0.7 / sqrt(fans)
  values <- list()
  for (i in seq_along(units)) {
    live <- if (i == 1) is_live else rep(1, units[[i - 1]])
    if (length(live) > 0) {
      values[[paste0(names[[i]], "_weight")]] <-
        uniform(c(length(live), units[[i]], members), bounds[[i]] * live)
    }
    values[[paste0(names[[i]], "_bias")]] <- uniform(c(1, units[[i]], members), bounds[[i]])
  }
  values$output_bias[] <- bias
  for (i in seq_along(design$embedded)) {
    name <- paste0("embedding", i)
    values[[paste0(name, "_weight")]] <- matrix(0, embedding_size, design$embedded[[i]] * members)
    values[[paste0(names[[1]], "_", name, "_weight")]] <-
      uniform(c(embedding_size, units[[1]], members), bounds[[1]])
  }
  constants <- list()
  if (NROW(design$features) > 0) {
    constants <- feature_constants(design$features, design$is_linear)
    constants$gate_source <- constants$feature_source
    values$gate_weight <- array(1, c(design$inputs, 1, members))
  }
  c(lapply(values, mx.nd.array, mx.cpu()), constants)
}

constant_names <- function(params) {
  grep("^feature_|^gate_source$", names(params), value = TRUE)
}
