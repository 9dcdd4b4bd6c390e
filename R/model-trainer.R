# Sets up a run of training, for mx.model.FeedForward.create() and mx.model.buckets().

# The caller adds two functions. `design(bucket)` gives the `symbol` for a bucket's batches and the
# `roles` of its variables, and `as_model(params)` gives a model.
new_run <- function(begin.round, num.round, initializer, metric, epoch.end.callback,
                    batch.end.callback, ctx, kvstore, verbose, resume) {
  check_count(begin.round)
  num.round <- check_size(num.round)
  check_callback(epoch.end.callback)
  check_callback(batch.end.callback)
  if (!inherits(kvstore, "Rcpp_MXKVStore")) kvstore <- mx.kv.create(check_string(kvstore))
  list(
    rounds = if (num.round >= begin.round) begin.round:num.round,
    initializer = check_initializer(initializer), metric = metric,
    epoch.end.callback = epoch.end.callback, batch.end.callback = batch.end.callback,
    contexts = check_contexts(ctx), kvstore = kvstore$type, job = job_of(kvstore),
    verbose = check_flag(verbose), shows_progress = check_flag(verbose),
    resume = if (!is.null(resume)) check_string(resume)
  )
}

train_network <- function(run, ...) {
  logging_once(run$job, train_on_rank(plan_resumption(run), ...))
}

train_on_rank <- function(run, sources, given, optimizer, fixed.param) {
  first <- run$design(sources$train$bucket)
  fixed.param <- check_fixed(fixed.param)
  freezing <- freezing_names(first$symbol, fixed.param, given)
  feeds <- role_feeds(first$roles, sources$train)
  # Ranks with data of their own may have its columns in other orders.
  columns <- fed_columns(sources$train, feeds)
  columns <- job_broadcast(run$job, in_order_of_weights(columns, model_columns(given)))
  if (!is.null(run$checkpoint)) {
    given <- checkpoint_params(run, sources$train$bucket)
    columns[names(run$checkpoint$columns)] <- run$checkpoint$columns
  }
  prepare <- function(source, arg) {
    prepare_source(source, first$symbol, role_feeds(first$roles, source), columns, arg)
  }
  sources$train <- prepare(sources$train, "X")
  is_validated <- !is.null(sources$eval) && !is.null(run$metric)
  if (is_validated) sources$eval <- prepare(sources$eval, "eval.data")

  contexts <- utils::head(run$contexts, batch_size_of(sources$train))
  part <- split_source(sources$train, first$roles, length(contexts))[[1]]
  params <- starting_params(first$symbol, part, first$roles, given, run$initializer, contexts[[1]])
  trained <- trained_names(first$symbol, names(params$arg.params), fixed.param)
  multipliers <- weight_multipliers(first$symbol, trained)
  optimizer <- optimizer_for_run(optimizer, multipliers$lr_mult, multipliers$wd_mult)
  run$states <- variables_of(first$symbol, "state")
  run$trained <- trained
  run$record <- new_record(run$checkpoint$state$history)
  run$snapshot <- function() {
    inputs <- fed_shapes(feeds, sources$train$shapes)
    model <- with_record(run$as_model(params), run$record$history, inputs, sources$train$bucket)
    with_columns(model, columns[names(columns) %in% first$roles$inputs])
  }

  if (!is.null(run$job)) start_in_step(run, params, optimizer, trained)
  on.exit(close_run(run))
  run$replicas <- replicate_params(params, contexts)
  run$learner <- native$learner_create(
    contexts, lapply(run$replicas, function(replica) replica$params$arg.params[trained]),
    native_optimizer(optimizer)$settings, run$kvstore
  )
  run$hooks <- optimizer_hooks(optimizer, run$learner, trained)
  share <- if (!is.null(run$job)) batch_size_of(sources$train) / step_rows(sources$train)
  bind <- function(source) {
    design <- run$design(source$bucket)
    design$symbol <- native$symbol_freeze(design$symbol, freezing)
    bind_replicas(design, source, run$replicas, run$metric, share)
  }
  run$trainer <- new_runner(sources$train, bind, run$job, run$learner)
  if (is_validated) run$validator <- new_runner(sources$eval, bind, run$job)
  run$progress <- start_progress(run, sources$train)
  with_progress(run$progress, train_rounds(run))
  if (!is.null(run$job)) end_in_step(run, params)
  run$snapshot()
}

close_run <- function(run) {
  # Ranks that share a seed then draw alike again.
  if (!is.null(run$job)) {
    native$random_resume(rank_random_state(native$random_state(), 0, run$job$rank))
  }
  close_runner(run$trainer)
  close_runner(run$validator)
  if (!is.null(run$learner)) native$learner_close(run$learner)
  for (replica in run$replicas) native$arena_close(replica$arena)
}
