# Binding a large network takes longer than predicting one sample with it, so predict() keeps its
# last few predictors. A predictor is an environment with the `signature` that it was bound for, the
# `network`, the engine's `pass`, and the `copies` of parameters that it cannot read in place.

max_kept_predictors <- 4

# Weak references, the most recently used first. Each lives as long as one of its model's weights.
kept_predictors <- new.env(parent = emptyenv())

# Everything that binding depends on. MXNDArrays and symbols compare by identity.
predictor_signature <- function(model, ctx, shapes) {
  switches <- c("MXNET_DISABLE_REWRITES", "MXNET_CPU_WINOGRAD", "MXNET_ENGINE_TYPE")
  list(shapes, model, ctx, native$threads_get(), native$isa_get(), Sys.getenv(switches))
}

# Gives `use(predictor)`. Meanwhile the predictor is off the list, since a user's iterator may call
# predict() too, and after an error it stays off.
with_predictor <- function(signature, bind, use) {
  predictor <- take_predictor(signature)
  if (is.null(predictor)) {
    predictor <- list2env(c(bind(), list(signature = signature)), parent = emptyenv())
  } else {
    for (copy in predictor$copies) native$overwrite_array(copy$to, copy$from, copy$name)
  }
  on.exit(close_predictor(predictor))
  result <- use(predictor)
  if (!is.null(predictor$anchor)) {
    keep_predictor(predictor)
    on.exit()
  }
  result
}

take_predictor <- function(signature) {
  for (i in seq_along(kept_predictors$all)) {
    predictor <- native$weak_value(kept_predictors$all[[i]])
    if (identical(predictor$signature, signature)) {
      kept_predictors$all[[i]] <- NULL
      return(predictor)
    }
  }
}

keep_predictor <- function(predictor) {
  native$predictor_rest(predictor$pass)
  if (is.null(predictor$reference)) {
    predictor$reference <- native$weak_create(predictor$anchor, predictor)
  }
  forget_predictors(but = max_kept_predictors - 1)
  kept_predictors$all <- c(list(predictor$reference), kept_predictors$all)
}

forget_predictors <- function(but = 0) {
  kept <- seq_along(kept_predictors$all) <= but
  for (reference in kept_predictors$all[!kept]) {
    predictor <- native$weak_value(reference)
    if (!is.null(predictor)) close_predictor(predictor)
  }
  kept_predictors$all <- kept_predictors$all[kept]
}

close_predictor <- function(predictor) {
  native$pass_close(predictor$pass)
  if (!is.null(predictor$reference)) native$weak_clear(predictor$reference)
}

# A weight that is read in place needs no memory, and a write to it cannot be missed. Operators may
# write to states, so those are always copied.
bind_predictor <- function(model, ctx, source, plan) {
  given <- plan$given
  weights <- given$arg.params[intersect(names(plan$arg_shapes), names(given$arg.params))]
  shared <- Filter(function(value) native$parameter_is_usable(value, ctx), weights)
  plan$arg_shapes[names(shared)] <- NULL
  params <- prediction_params(plan, ctx)
  copies <- unlist(recursive = FALSE, Map(planned_copies, params, given[names(params)]))
  params$arg.params <- c(params$arg.params, shared)
  network <- bind_network(model$symbol, ctx, source, plan$feeds, params)
  is_weight <- names(params$arg.params) %in% of_kind(plan$kinds, "parameter")
  # A state that starts as zeros has no array to be restored from.
  is_repeatable <- all(names(params$aux.params) %in% names(given$aux.params))
  list(
    network = network, pass = native$predictor_create(network, TRUE), copies = copies,
    unjoinable = unjoinable_outputs(network, c(params$arg.params[is_weight], params$aux.params)),
    anchor = if (is_repeatable) Find(is.mx.ndarray, weights)
  )
}

planned_copies <- function(placed, given) {
  lapply(intersect(names(placed), names(given)), function(name) {
    list(name = name, from = given[[name]], to = placed[[name]])
  })
}

# The dims of the outputs that grow with the batch, but not in their last dimension.
unjoinable_outputs <- function(network, params) {
  fixed <- lapply(params, dim)
  outputs_at <- function(batches) {
    fed <- lapply(network$fed, function(x) replace(dim(x), length(dim(x)), batches * last(dim(x))))
    native$network_shapes(network$symbol, c(fed, fixed))$outputs
  }
  # A network may have its batch size built in.
  tryCatch(mxnet_error = function(error) NULL, {
    outputs <- outputs_at(1)
    outputs[unlist(Map(grows_elsewhere, outputs, outputs_at(2)))]
  })
}

grows_elsewhere <- function(dim, doubled) {
  length(dim) > 1 && length(dim) == length(doubled) && any(utils::head(dim != doubled, -1))
}

check_joined <- function(results, unjoinable) {
  for (name in intersect(names(results), names(unjoinable))) {
    if (last(dim(results[[name]])) != last(unjoinable[[name]])) {
      mx_abort(class = "shape", sprintf(
        paste(
          "For one batch, the output \"%s\" has dim %s. Its samples are not last, so batches",
          "cannot be joined. Predict all samples in one batch, or add mx.symbol.SwapAxis()."
        ),
        name, format_dim(unjoinable[[name]])
      ))
    }
  }
  results
}
