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
  if (!is.null(run$checkpoint)) given <- checkpoint_params(run, sources$train$bucket)
  contexts <- utils::head(run$contexts, batch_size_of(sources$train))
  first <- run$design(sources$train$bucket)
  part <- split_source(sources$train, first$roles, length(contexts))[[1]]
  params <- starting_params(first$symbol, part, first$roles, given, run$initializer, contexts[[1]])
  trained <- trained_names(names(params$arg.params), fixed.param)
  run$trained <- trained
  run$record <- new_record(run$checkpoint$state$history)
  inputs <- fed_shapes(role_feeds(first$roles, sources$train), sources$train$shapes)
  bucket <- sources$train$bucket
  run$snapshot <- function() with_record(run$as_model(params), run$record$history, inputs, bucket)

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
    bind_replicas(run$design(source$bucket), source, run$replicas, run$metric, share)
  }
  run$trainer <- new_runner(sources$train, bind, run$job, run$learner)
  if (!is.null(sources$eval) && !is.null(run$metric)) {
    run$validator <- new_runner(sources$eval, bind, run$job)
  }
  run$progress <- start_progress(run, sources$train)
  with_progress(run$progress, train_rounds(run))
  if (!is.null(run$job)) end_in_step(run$job, params)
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
