# The one way to predict, behind predict(), mx.infer.rnn() and their kin. The engine's cache keeps
# each step for as long as the model's symbol and weights exist.

# Runs `model`, from check_model(), on every batch of `source`, and gives `read(loop)`. `symbols`
# is a symbol or a list of them by bucket. `output` names an internal output to compute in place of
# theirs: unlike a symbol that is cut short for each call, it finds its steps in the cache. Errors
# call the data `arg`.
predict_batches <- function(model, source, ctx, arg, read, collects = 0, symbols = model$symbol,
                            allow_extra = TRUE, output = NULL, precision = "float32") {
  binder <- prediction_binder(model, symbols, ctx, allow_extra, output, precision)
  loop <- new_loop(source, binder, collects = collects)
  on.exit(close_loop(loop))
  symbol <- bucket_symbol(symbols, source$bucket)
  loop$source <- prepare_source(source, symbol, loop$feeds$fields, model_columns(model), arg)
  if (native$loop_is_random(loop$handle)) draw_seed()
  run_epoch(loop)
  result <- read(loop$handle)
  native$loop_put_back(loop$handle)
  result
}

prediction_binder <- function(model, symbols, ctx, allow_extra, output = NULL,
                              precision = "float32") {
  # Every bucket reads the first one's copy of the weights.
  placed <- list()
  list(
    # Weights in R arrays have no lifetime that the cache could follow.
    identity = if (has_ndarray(model$arg.params)) {
      list(symbols, model$arg.params, model$aux.params, ctx, allow_extra, output, precision)
    },
    design = function(bucket) list(symbol = bucket_symbol(symbols, bucket)),
    bind = function(source) {
      model$symbol <- internal_output(bucket_symbol(symbols, source$bucket), output)
      if (!is.null(source$varies)) check_mask_is_fed(model$symbol, source$shapes)
      check_model(model, allow_extra)
      network <- bind_for_prediction(model, ctx, source, placed)
      placed <<- network$weights
      c(network, list(precision = precision))
    }
  )
}

check_precision <- function(precision) {
  check_choice(precision, c("float32", "bfloat16", "int8"))
}

internal_output <- function(symbol, name) {
  if (is.null(name)) symbol else internals(symbol)[[name]]
}

has_ndarray <- function(values) {
  for (value in values) {
    if (is.mx.ndarray(value)) {
      return(TRUE)
    }
  }
  FALSE
}

# As bind_network(). A weight that is read in place needs no memory, and a write to it cannot be
# missed. The network also lists its `weights`, and the `copies` that the engine keeps up to date.
bind_for_prediction <- function(model, ctx, source, placed = list()) {
  plan <- prediction_plan(model, source$shapes)
  given <- plan$given
  usable <- Filter(function(value) native$parameter_is_usable(value, ctx), given$arg.params)
  usable <- usable[names(usable) %in% names(plan$arg_shapes)]
  placed <- placed[setdiff(intersect(names(placed), names(plan$arg_shapes)), names(usable))]
  plan$arg_shapes[c(names(usable), names(placed))] <- NULL
  params <- prediction_params(plan, ctx)
  params <- Map(with_wide_types, params, given[names(params)], list(ctx))
  params$arg.params <- c(params$arg.params, placed)
  own <- c(params$arg.params, params$aux.params)
  originals <- Filter(is.mx.ndarray, c(
    given$arg.params[names(params$arg.params)], given$aux.params[names(params$aux.params)]
  ))
  # Operators may write to auxiliary states, so each needs an array to be restored from.
  unsourced <- setdiff(names(params$aux.params), names(originals))
  originals[unsourced] <- copy_params(params$aux.params[unsourced], mx.cpu())
  copies <- lapply(intersect(names(own), names(originals)), function(name) {
    list(from = originals[[name]], to = own[[name]])
  })
  params$arg.params <- c(params$arg.params, usable)
  weights <- params$arg.params[names(params$arg.params) %in% of_kind(plan$kinds, "parameter")]
  network <- bind_network(model$symbol, ctx, source, plan$feeds, params)
  network <- with_fed_types(network, source$types)
  c(network, list(
    weights = weights, own = own, copies = copies,
    unjoinable = unjoinable_outputs(network, c(weights, params$aux.params))
  ))
}

# Copies are float32, which would round weights of these types.
with_wide_types <- function(copies, given, ctx) {
  is_wide <- function(x) is.mx.ndarray(x) && mx.dtype(x) %in% c("float64", "int32", "int64")
  wide <- Filter(is_wide, as.list(given)[names(copies)])
  copies[names(wide)] <- lapply(wide, mx.nd.copyto, ctx)
  copies
}

# As param_plan(), with the `feeds` for batches of these dims, and the `labels` that are left blank.
prediction_plan <- function(model, batch_shapes) {
  variables <- model_variables(model, names(batch_shapes))
  feeds <- input_feeds(variables$inputs, names(batch_shapes))
  model$arg.params[variables$labels] <- NULL
  plan_with <- function(hints) {
    plan <- param_plan(model$symbol, feeds, batch_shapes, model, hints, variables$kinds)
    c(plan, list(feeds = feeds, labels = variables$labels))
  }
  with_label_dims(model, variables, fed_shapes(feeds, batch_shapes), batch_shapes, plan_with)
}

prediction_params <- function(plan, ctx) {
  place_plan(plan, ctx, function(name, shape) {
    if (name %in% plan$labels) {
      return(mx.nd.zeros(shape, ctx))
    }
    if (is_weight_name(name) || name %in% of_kind(plan$kinds, "parameter")) {
      mx_abort(sprintf("The model has no value for \"%s\".", name))
    }
  })
}

# The names of the outputs that grow with the batch, but not in their last dimension.
unjoinable_outputs <- function(network, params) {
  fixed <- lapply(params, dim)
  outputs_at <- function(batches) {
    fed <- lapply(network$fed, function(x) replace(dim(x), length(dim(x)), batches * last(dim(x))))
    native$network_shapes(network$symbol, c(fed, fixed))$outputs
  }
  # A network may have its batch size built in.
  tryCatch(mxnet_error = function(error) NULL, {
    names(Filter(isTRUE, Map(grows_elsewhere, outputs_at(1), outputs_at(2))))
  })
}

grows_elsewhere <- function(dim, doubled) {
  length(dim) > 1 && length(dim) == length(doubled) && any(utils::head(dim != doubled, -1))
}
