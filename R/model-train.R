# Training, from checked arguments to a model. mx.model.FeedForward.create(), mx.model.buckets() and
# mx.fit() all come here.

# The choices that are the same for every kind of network.
training_settings <- function(begin.round, num.round, initializer, metric, epoch.end.callback,
                              batch.end.callback, ctx, kvstore, verbose, resume, fixed.param,
                              precision) {
  check_count(begin.round)
  num.round <- check_size(num.round)
  check_callback(epoch.end.callback)
  check_callback(batch.end.callback)
  if (!inherits(kvstore, "Rcpp_MXKVStore")) kvstore <- mx.kv.create(check_string(kvstore))
  list(
    epochs = if (num.round >= begin.round) begin.round:num.round,
    initializer = check_initializer(initializer), metric = metric,
    epoch.end.callback = epoch.end.callback, batch.end.callback = batch.end.callback,
    contexts = check_contexts(ctx), kvstore = kvstore$type, job = job_of(kvstore),
    verbose = check_flag(verbose), shows_progress = check_flag(verbose),
    resume = if (!is.null(resume)) check_string(resume), fixed.param = check_fixed(fixed.param),
    precision = check_training_precision(precision)
  )
}

check_training_precision <- function(precision) {
  check_choice(precision, c("float32", "bfloat16"))
}

# An `architecture` has two functions. `design(bucket)` gives the `symbol` for a bucket's batches
# and the `roles` of its variables, and `as_model(params)` gives a model. `sources` has `train` and
# `eval` (see model-data.R), and `given` has the user's `arg.params` and `aux.params`.
train_model <- function(architecture, sources, given, optimizer, settings) {
  job <- settings$job
  logging_once(job, {
    checkpoint <- find_checkpoint(settings)
    epochs <- epochs_left(settings$epochs, checkpoint)
    data <- match_data(architecture, sources, given, checkpoint, settings)
    weights <- initial_weights(data, given, checkpoint, settings)
    optimizer <- optimizer_for_run(optimizer, weights$lr_mult, weights$wd_mult)
    if (!is.null(job)) synchronize_ranks(job, epochs, weights, optimizer)
    on.exit(share_random_numbers(job))
    trainer <- new_trainer(architecture, data, weights, optimizer, settings)
    on.exit(close_trainer(trainer), add = TRUE)

    env <- callback_env(settings, if (!is.null(checkpoint)) restore_state(trainer, checkpoint, job))
    history <- checkpoint$state$history
    if (is.null(history)) history <- empty_history()
    current_model <- function() {
      trained_model(architecture, data, lapply(weights$params, copy_params, mx.cpu()), history)
    }
    has_callbacks <- !is.null(c(settings$epoch.end.callback, settings$batch.end.callback))
    if (has_callbacks && !is.null(checkpoint)) env$model <- current_model()
    rates <- step_rates(native_optimizer(optimizer))
    progress <- start_progress(settings, epochs, data$train)
    has_diverged <- FALSE
    if (settings$verbose) log_start(trainer, job)

    with_progress(progress, for (epoch in epochs) {
      train <- train_epoch(trainer, epoch, rates, progress, env, settings)
      has_diverged <- has_diverged || warn_if_diverged(trainer, epoch)
      validation <- validate(trainer, epoch, env, settings)
      history <- add_to_history(history, epoch, train, validation)
      if (has_callbacks) env$model <- current_model()
      if (!finish_epoch(trainer, epoch, history, env, settings)) break
    })
    if (!is.null(job)) reconcile_ranks(job, weights)
    # Nothing writes to the weights any more, so the model can have them.
    trained_model(architecture, data, weights$params, history)
  })
}

# Gives the `name` and the `value` of the epoch's score: the metric, or without one the loss.
train_epoch <- function(trainer, epoch, rates, progress, env, settings) {
  metric <- settings$metric
  scores <- start_scores(trainer$training, metric)
  update_weights <- trainer$optimizer$update
  callback <- settings$batch.end.callback
  after_batch <- function(nbatch) {
    if (!is.null(update_weights)) update_weights()
    if (!is.null(scores$update)) scores$update()
    if (!is.null(callback)) {
      # Reading the state waits for the device, and most callbacks look at few batches.
      if (!is.null(metric)) delayedAssign("train.metric", scores$so_far(), assign.env = env)
      callback(epoch, nbatch, env)
    }
  }
  # The delayed value reads the loop, which is about to close, so a plain value replaces it.
  if (!is.null(metric)) on.exit(env$train.metric <- scores$so_far())
  needs_r <- !is.null(c(update_weights, scores$update, callback))
  batches <- run_epoch(trainer$training, rates, if (needs_r) after_batch, progress$advance)
  if (!is.null(progress)) progress$end_epoch(batches)
  totals <- scores$final()
  on.exit()
  average_states(trainer$replicas, settings$job)
  if (is.null(metric)) {
    return(list(name = "loss", value = totals[[2]] / totals[[1]]))
  }
  env$train.metric <- totals
  log_score(metric$get(totals), epoch, "Train", settings)
}

# Gives the score on the validation data, or NULL if there is none.
validate <- function(trainer, epoch, env, settings) {
  if (is.null(trainer$validation)) {
    return(NULL)
  }
  scores <- start_scores(trainer$validation, settings$metric)
  run_epoch(trainer$validation, after_batch = scores$update)
  env$eval.metric <- scores$final()
  log_score(settings$metric$get(env$eval.metric), epoch, "Validation", settings)
}

# Whether to go on. A state is saved after the callback, so that it holds all that the callback did.
finish_epoch <- function(trainer, epoch, history, env, settings) {
  callback <- settings$epoch.end.callback
  env$.state_prefixes <- NULL
  goes_on <- is.null(callback) || should_continue(callback, epoch, env, settings$verbose)
  wishes <- job_gather(settings$job, list(goes_on = goes_on, prefixes = env$.state_prefixes))
  goes_on <- all(vapply(wishes, `[[`, NA, "goes_on"))
  prefixes <- wishes[[1]]$prefixes
  if (length(prefixes) > 0) {
    has_stopped <- !goes_on && isTRUE(env$.stops_early)
    save_state(trainer, env, history, has_stopped, vapply(prefixes, state_path, "", epoch))
  }
  goes_on
}

# `fields` are those that callbacks had set when a checkpoint was saved.
callback_env <- function(settings, fields) {
  env <- list2env(parent = globalenv(), list(
    metric = settings$metric, train.metric = NULL, eval.metric = NULL, model = NULL,
    .job = settings$job
  ))
  list2env(as.list(fields), env)
}

# Calls with as many of the four arguments as the callback takes.
should_continue <- function(callback, epoch, env, verbose) {
  takes <- names(formals(callback))
  result <- if (length(takes) == 3 && !"..." %in% takes) {
    callback(epoch, 0, env)
  } else {
    callback(epoch, 0, env, verbose)
  }
  !(is.logical(result) && isFALSE(as.vector(result)))
}

log_start <- function(trainer, job) {
  ranks <- if (!is.null(job)) {
    is_split <- trainer$training$source$is_split
    sharing <- if (is_split) "which split each batch" else "each with its own data"
    paste0(" on each of ", job$size, " ranks, ", sharing)
  }
  message("Start training with ", length(trainer$replicas), " devices", ranks)
}

log_score <- function(score, epoch, set, settings) {
  if (settings$verbose) message("[", epoch, "] ", set, "-", score$name, "=", score$value)
  score
}

# Gives whether it warned.
warn_if_diverged <- function(trainer, epoch) {
  if (!native$loop_has_diverged(trainer$training$handle)) {
    return(FALSE)
  }
  mx_warn(class = "diverged", sprintf(
    paste(
      "The loss or the weights became NaN or infinite in epoch %d. Lower `learning.rate`,",
      "scale the inputs and targets to about 1, or set `clip_gradient`."
    ),
    epoch
  ))
  TRUE
}
