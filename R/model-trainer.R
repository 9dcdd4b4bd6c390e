# What train_model() sets up before its first epoch: the data, the weights, and the trainer.

# The sources `train` and `eval`, ready to fill the network's variables. With them come the `design`
# for the first batch, its `feeds`, and the `columns` that the model will know.
match_data <- function(architecture, sources, given, checkpoint, settings) {
  design <- architecture$design(sources$train$bucket)
  feeds <- role_feeds(design$roles, sources$train)
  columns <- in_order_of_weights(fed_columns(sources$train, feeds), model_columns(given))
  # Ranks with data of their own may have its columns in other orders.
  columns <- job_broadcast(settings$job, columns)
  if (!is.null(checkpoint)) columns[names(checkpoint$columns)] <- checkpoint$columns
  prepare <- function(source, arg) {
    check_imported_source(source, design$symbol, arg, length(settings$contexts))
    prepare_source(source, design$symbol, role_feeds(design$roles, source), columns, arg)
  }
  is_validated <- !is.null(sources$eval) && !is.null(settings$metric)
  list(
    train = prepare(sources$train, "X"),
    eval = if (is_validated) prepare(sources$eval, "eval.data"),
    design = design, feeds = feeds, columns = columns
  )
}

# The `params` on the first of the `contexts` that get rows, with the names of those that are
# `trained`, that are `freezing` a BatchNorm, and that are `states`. `lr_mult` and `wd_mult` are
# those of the trained ones.
initial_weights <- function(data, given, checkpoint, settings) {
  symbol <- data$design$symbol
  roles <- data$design$roles
  freezing <- freezing_names(symbol, settings$fixed.param, given)
  if (!is.null(checkpoint)) given <- checkpoint_params(checkpoint, data$design)
  contexts <- utils::head(settings$contexts, batch_size_of(data$train))
  part <- split_source(data$train, roles, length(contexts))[[1]]
  params <- starting_params(symbol, part, roles, given, settings$initializer, contexts[[1]])
  trained <- trained_names(symbol, names(params$arg.params), settings$fixed.param)
  c(weight_multipliers(symbol, trained), list(
    params = params, contexts = contexts, trained = trained, freezing = freezing,
    states = variables_of(symbol, "state")
  ))
}

# A trainer has the engine's objects: a replica of the weights for each context, their `state` with
# its `optimizer`, and the loops for `training` and `validation`.
new_trainer <- function(architecture, data, weights, optimizer, settings) {
  job <- settings$job
  replicas <- replicate_params(weights$params, weights$contexts)
  state <- native$train_state_create(
    weights$contexts,
    lapply(replicas, function(replica) replica$params$arg.params[weights$trained]),
    native_optimizer(optimizer)$settings, settings$kvstore
  )
  share <- if (!is.null(job)) batch_size_of(data$train) / step_rows(data$train)
  binder <- list(design = architecture$design, bind = function(source) {
    design <- architecture$design(source$bucket)
    design$symbol <- native$symbol_freeze(design$symbol, weights$freezing)
    bind_replicas(design, source, replicas, settings$metric, share, settings$precision)
  })
  list(
    replicas = replicas, state = state, trained = weights$trained,
    optimizer = attach_optimizer(optimizer, state, weights$trained),
    training = new_loop(data$train, binder, job, state),
    validation = if (!is.null(data$eval)) new_loop(data$eval, binder, job)
  )
}

# Frees its memory now, and not when R next collects.
close_trainer <- function(trainer) {
  close_loop(trainer$training)
  close_loop(trainer$validation)
  native$train_state_close(trainer$state)
  for (replica in trainer$replicas) native$arena_close(replica$arena)
}

# `save()` and `restore()` for a checkpoint. An optimizer that is written in R also has `update()`,
# which must follow each step. A built-in one is part of the step.
attach_optimizer <- function(optimizer, state, names) {
  built_in <- native_optimizer(optimizer)
  if (!is.null(built_in)) {
    return(built_in_state(built_in, state))
  }
  weights <- stats::setNames(native$train_state_weights(state), names)
  gradients <- native$train_state_gradients(state)
  updater <- user_updater(optimizer, weights)
  c(user_state(updater), update = function() {
    # Copies, since the optimizer may keep them as its state.
    snapshot <- function(arrays) lapply(arrays, function(x) mx.nd.copyto(x, ctx(x)))
    updated <- updater(snapshot(weights), snapshot(gradients))
    for (i in seq_along(weights)) {
      native$overwrite_array(weights[[i]], updated[[i]], names[[i]])
    }
    native$train_state_broadcast(state)
  })
}

# The metric's state over one epoch of a loop, or without a metric the count and the sum of the
# losses. `so_far()` gives it on this rank, and `final()` for all ranks. A metric that is written in
# R also has `update()`, which must follow each step.
start_scores <- function(loop, metric) {
  native$loop_reset_metric(loop$handle)
  if (is.null(metric) || !is.null(native_score(metric))) {
    totals <- function() native$loop_metric_totals(loop$handle)
    return(list(so_far = totals, final = function() Reduce(`+`, job_gather(loop$job, totals()))))
  }
  state <- metric$init()
  list(so_far = function() state, final = function() state, update = function(...) {
    for (batch in scored_batches(loop)) {
      state <<- metric$update(as_metric_array(batch$label), as_metric_array(batch$pred), state)
    }
  })
}

# What a model remembers is in an attribute, since scripts take its fields to be its symbol and its
# parameters. `inputs` has the dim of each variable that the first batch filled, `bucket` is that
# batch's, and `variables` is for model_variables().
trained_model <- function(architecture, data, params, history) {
  model <- structure(architecture$as_model(params), training = list(
    history = history, inputs = fed_shapes(data$feeds, data$train$shapes),
    bucket = data$train$bucket, variables = trained_variables(data$design)
  ))
  with_columns(model, data$columns[names(data$columns) %in% data$design$roles$inputs])
}
