# The training loop, over the runners of model-runner.R.

# Steps through every batch. With no R code to run for each, the engine does so alone. `advance()`
# is told now and then how many batches are done.
run_epoch <- function(runner, before_step = NULL, after_step = NULL, advance = NULL) {
  handle <- runner$source$handle
  finish_step <- function(count) {
    if (!is.null(after_step)) after_step(count)
    if (!is.null(advance)) advance(count)
  }
  count <- if (!is.null(runner$job)) {
    step_with_job(runner, before_step, finish_step)
  } else if (is.null(handle) || !is.null(c(before_step, after_step, runner$source$orders))) {
    step_from_r(runner, before_step, finish_step)
  } else if (is.null(advance)) {
    native$pass_run_epoch(runner$pass, handle)
  } else {
    step_in_stretches(runner, advance)
  }
  if (count == 0) mx_abort("The iterator has no batches after `reset()`.")
  native$report_warnings()
  count
}

step_from_r <- function(runner, before_step, after_step) {
  load_next <- start_batches(runner)
  count <- 0
  while (!is.null(padding <- load_next())) {
    count <- count + 1
    if (!is.null(before_step)) before_step()
    native$pass_step(runner$pass, padding)
    after_step(count)
  }
  count
}

step_in_stretches <- function(runner, advance) {
  native$batches_reset(runner$source$handle)
  count <- 0
  repeat {
    stretch <- native$pass_run_for(runner$pass, runner$source$handle, progress_period)
    count <- count + stretch$batches
    advance(count)
    if (stretch$is_last) {
      return(count)
    }
  }
}

# Gives a function that loads the next batch and returns its padding, or NULL at the end.
start_batches <- function(runner) {
  source <- runner$source
  if (!is.null(source$handle)) {
    native$batches_reset(source$handle)
    return(function() {
      padding <- native$pass_load_next(runner$pass, source$handle)
      if (!is.null(padding)) reorder_columns(runner$network, source$orders)
      padding
    })
  }
  source$iter$reset()
  function() {
    if (!has_next_batch(source$iter)) {
      return(NULL)
    }
    batch <- check_list(source$iter$value(), "value()")
    if (isTRUE(source$varies)) {
      source$shapes[] <- lapply(batch[names(source$shapes)], dim_of)
      source$bucket <- bucket_of(source$iter)
      select_binding(runner, source)
    }
    fed <- runner$network$fed
    fields <- names(source$shapes)[runner$network$fields]
    padding <- batch_padding(source$iter)
    for (i in seq_along(fed)) {
      arg <- paste0("value()$", fields[[i]])
      if (!native$feed_array(fed[[i]], batch[[fields[[i]]]], arg)) {
        refuse_gaps(runner, i, arg, padding)
      }
    }
    reorder_columns(runner$network, source$orders)
    if (padding > 0) replace_filler(runner, padding)
    padding
  }
}

# For a fed array with a value that is not finite. Only training uses the rows that pad a batch.
refuse_gaps <- function(runner, position, arg, padding) {
  network <- runner$network
  if (names(network$fields)[[position]] %in% c("", variables_with_gaps(network$symbol))) {
    return()
  }
  values <- as.array(network$fed[[position]])
  at <- arrayInd(which(!is.finite(values))[[1]], dim_of(values))
  if (!is.null(runner$learner) || last(at) <= sample_count(values) - padding) {
    mx_abort(sprintf(
      "The iterator's `%s[%s]` is %s. Every value that reaches the network must be finite.",
      arg, toString(at), if (is.na(values[at])) "NA or NaN" else "infinite"
    ))
  }
}

# One epoch's account of a metric: `state()` gives it so far. `update()` adds the last step, and is
# NULL if the step has already done so. `final()` gives it for all the ranks of a job.
start_metric <- function(runner, metric) {
  if (is.null(metric)) {
    return(list(state = function() NULL, final = function() NULL))
  }
  if (!is.null(runner$network$score)) {
    return(start_totals(runner))
  }
  state <- metric$init()
  list(state = function() state, final = function() state, update = function() {
    for (batch in scored_batches(runner)) {
      state <<- metric$update(as_metric_array(batch$label), as_metric_array(batch$pred), state)
    }
  })
}

# What the engine adds up: a built-in metric, or without one the loss.
start_totals <- function(runner) {
  lapply(runner$passes, native$pass_reset_metric)
  totals <- function() Reduce(`+`, lapply(runner$passes, native$pass_metric_totals))
  list(state = totals, final = function() Reduce(`+`, job_gather(runner$job, totals())))
}

# The R code that an optimizer needs `before` and `after` each step, either of which may be NULL,
# and access to its `state`.
optimizer_hooks <- function(optimizer, learner, names) {
  built_in <- native_optimizer(optimizer)
  if (!is.null(built_in)) {
    next_rate <- start_schedule(built_in)
    set_rate <- function() native$learner_set_rate(learner, next_rate())
    state <- built_in_state(built_in, learner, function() next_rate <<- start_schedule(built_in))
    return(list(before = if (!is.null(built_in$scheduler)) set_rate, state = state))
  }
  weights <- stats::setNames(native$learner_weights(learner), names)
  gradients <- native$learner_gradients(learner)
  updater <- user_updater(optimizer, weights)
  list(state = user_state(updater), after = function() {
    # Copies, since the optimizer may keep them as its state.
    snapshot <- function(arrays) lapply(arrays, function(x) mx.nd.copyto(x, ctx(x)))
    updated <- updater(snapshot(weights), snapshot(gradients))
    for (i in seq_along(weights)) {
      native$overwrite_array(weights[[i]], updated[[i]], names[[i]])
    }
    native$learner_publish(learner)
  })
}

# Gives the `name` and the `value` of the epoch's score: the metric, or without one the loss.
train_epoch <- function(run, iteration, env) {
  metric <- start_metric(run$trainer, run$metric)
  loss <- if (is.null(run$metric)) start_totals(run$trainer)
  callback <- run$batch.end.callback
  after_step <- function(nbatch) {
    if (!is.null(run$hooks$after)) run$hooks$after()
    if (!is.null(metric$update)) metric$update()
    if (!is.null(callback)) {
      # Reading the state waits for the device, and most callbacks look at few batches.
      delayedAssign("train.metric", metric$state(), assign.env = env)
      callback(iteration, nbatch, env)
    }
  }
  on.exit(env$train.metric <- metric$state())
  is_needed <- !is.null(c(run$hooks$after, metric$update, callback))
  batches <- run_epoch(
    run$trainer, run$hooks$before, if (is_needed) after_step, run$progress$advance
  )
  if (!is.null(run$progress)) run$progress$end_epoch(batches)
  env$train.metric <- metric$final()
  on.exit()
  if (is.null(loss)) run$metric$get(env$train.metric) else mean_loss(loss$final())
}

mean_loss <- function(totals) {
  list(name = "loss", value = totals[[2]] / totals[[1]])
}

evaluate <- function(runner, metric) {
  account <- start_metric(runner, metric)
  run_epoch(runner, after_step = if (!is.null(account$update)) function(nbatch) account$update())
  account$final()
}

log_metric <- function(run, iteration, set, score) {
  if (run$verbose && !is.null(run$metric)) {
    message("[", iteration, "] ", set, "-", score$name, "=", score$value)
  }
}

warn_diverged <- function(iteration) {
  mx_warn(class = "diverged", sprintf(
    paste(
      "The loss or the weights became NaN or infinite in epoch %d. Lower `learning.rate`,",
      "scale the inputs and targets to about 1, or set `clip_gradient`."
    ),
    iteration
  ))
}

# Calls with as many of the four arguments as the callback takes.
should_continue <- function(callback, iteration, env, verbose) {
  takes <- names(formals(callback))
  result <- if (length(takes) == 3 && !"..." %in% takes) {
    callback(iteration, 0, env)
  } else {
    callback(iteration, 0, env, verbose)
  }
  !(is.logical(result) && isFALSE(as.vector(result)))
}

log_start <- function(run) {
  ranks <- if (!is.null(run$job)) {
    is_split <- run$trainer$source$is_split
    sharing <- if (is_split) "which split each batch" else "each with its own data"
    paste0(" on each of ", run$job$size, " ranks, ", sharing)
  }
  message("Start training with ", length(run$replicas), " devices", ranks)
}

# Whether to go on. A state is saved after the callback, so that it holds all that the callback did.
finish_round <- function(run, iteration, env) {
  callback <- run$epoch.end.callback
  env$.state_prefixes <- NULL
  goes_on <- is.null(callback) || should_continue(callback, iteration, env, run$verbose)
  wishes <- job_gather(run$job, list(goes_on = goes_on, prefixes = env$.state_prefixes))
  goes_on <- all(vapply(wishes, `[[`, NA, "goes_on"))
  prefixes <- wishes[[1]]$prefixes
  has_stopped <- !goes_on && isTRUE(env$.stops_early)
  if (length(prefixes) > 0) save_state(run, env, prefixes, iteration, has_stopped)
  goes_on
}

train_rounds <- function(run) {
  env <- list2env(
    list(metric = run$metric, train.metric = NULL, eval.metric = NULL, model = NULL),
    parent = globalenv()
  )
  env$.job <- run$job
  if (!is.null(run$checkpoint)) list2env(restore_state(run), env)
  has_callbacks <- !is.null(c(run$epoch.end.callback, run$batch.end.callback))
  has_diverged <- FALSE
  if (run$verbose) log_start(run)
  if (has_callbacks && !is.null(run$checkpoint)) env$model <- run$snapshot()
  for (iteration in run$rounds) {
    train <- train_epoch(run, iteration, env)
    average_states(run$replicas, run$job)
    log_metric(run, iteration, "Train", train)
    if (!has_diverged && native$learner_has_diverged(run$learner, run$trainer$pass)) {
      has_diverged <- TRUE
      warn_diverged(iteration)
    }
    validation <- NULL
    if (!is.null(run$validator)) {
      env$eval.metric <- evaluate(run$validator, run$metric)
      validation <- run$metric$get(env$eval.metric)
      log_metric(run, iteration, "Validation", validation)
    }
    add_to_history(run$record, iteration, train, validation)
    if (has_callbacks) env$model <- run$snapshot()
    if (!finish_round(run, iteration, env)) break
  }
}
