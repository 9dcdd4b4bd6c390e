# Sets up a run of training, for mx.model.FeedForward.create() and mx.model.buckets().

# The caller adds two functions. `design(bucket)` gives the `symbol` for a bucket's batches and the
# `roles` of its variables, and `as_model(params)` gives a model.
new_run <- function(begin.round, num.round, initializer, metric, epoch.end.callback,
                    batch.end.callback, ctx, kvstore, verbose) {
  check_count(begin.round)
  num.round <- check_size(num.round)
  check_callback(epoch.end.callback)
  check_callback(batch.end.callback)
  if (!inherits(kvstore, "Rcpp_MXKVStore")) kvstore <- mx.kv.create(check_string(kvstore))
  list(
    rounds = if (num.round >= begin.round) begin.round:num.round,
    initializer = check_initializer(initializer), metric = metric,
    epoch.end.callback = epoch.end.callback, batch.end.callback = batch.end.callback,
    contexts = check_contexts(ctx), kvstore = kvstore$type, verbose = check_flag(verbose)
  )
}

train_network <- function(run, sources, given, optimizer, fixed.param) {
  contexts <- utils::head(run$contexts, batch_size_of(sources$train))
  first <- run$design(sources$train$bucket)
  part <- split_source(sources$train, first$roles, length(contexts))[[1]]
  params <- starting_params(first$symbol, part, first$roles, given, run$initializer, contexts[[1]])
  trained <- trained_names(names(params$arg.params), fixed.param)
  run$snapshot <- function() run$as_model(params)

  on.exit(close_run(run))
  run$replicas <- replicate_params(params, contexts)
  run$learner <- native$learner_create(
    contexts, lapply(run$replicas, function(replica) replica$params$arg.params[trained]),
    native_optimizer(optimizer)$settings, run$kvstore
  )
  run$hooks <- optimizer_hooks(optimizer, run$learner, trained)
  bind <- function(source) {
    bind_replicas(run$design(source$bucket), source, run$replicas, run$metric)
  }
  run$trainer <- new_runner(sources$train, bind, run$learner)
  if (!is.null(sources$eval) && !is.null(run$metric)) {
    run$validator <- new_runner(sources$eval, bind)
  }
  train_rounds(run)
  run$snapshot()
}

close_run <- function(run) {
  close_runner(run$trainer)
  close_runner(run$validator)
  if (!is.null(run$learner)) native$learner_close(run$learner)
  for (replica in run$replicas) native$arena_close(replica$arena)
}
