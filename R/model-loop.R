# The loop over batches, for training, validation and prediction alike.
#
# A *step* is the engine's program for one shape of batch. A *binder* tells a loop how to make one:
#   design(bucket)  gives the `symbol` for a bucket's batches, and in training the `roles` of its
#                   variables,
#   bind(source)    gives the network for the source's shapes, as bind_network() does,
#   identity        is all else that the step depends on, if later loops may take it from the
#                   engine's cache.

# With a `state` its steps train. It keeps the first `collects` outputs of every batch. `feeds` and
# `batch` (the bucket and shapes) are those of the current step.
new_loop <- function(source, binder, job = NULL, state = NULL, collects = 0) {
  loop <- list2env(parent = emptyenv(), list(
    handle = native$loop_create(state, collects), source = source, binder = binder, job = job,
    trains = !is.null(state), is_idle = FALSE
  ))
  select_step(loop, source)
  loop
}

close_loop <- function(loop) {
  if (is.null(loop)) {
    return()
  }
  native$loop_close(loop$handle)
  close_loop(loop$trial)
}

select_step <- function(loop, source) {
  batch <- list(bucket = source$bucket, shapes = source$shapes)
  batch$types <- source$types
  if (identical(batch, loop$batch)) {
    return()
  }
  if (!native$loop_select(loop$handle, loop$binder$identity, batch)) {
    native$loop_compile(loop$handle, loop$binder$bind(source))
  }
  loop$batch <- batch
  loop$feeds <- native$loop_feeds(loop$handle)
}

# Runs a step on every batch, and gives their number. `rates` is from step_rates().
# `after_batch(count)` is called after each batch, and `show_progress(count)` now and then.
run_epoch <- function(loop, rates = NULL, after_batch = NULL, show_progress = NULL) {
  load_batch <- start_batches(loop)
  next_batches <- if (is.null(after_batch)) native_batches(loop)
  seconds <- if (is.null(show_progress)) Inf else progress_period
  count <- 0
  loop$is_idle <- FALSE
  repeat {
    # A rank that has run out of batches goes on applying the updates of the others.
    padding <- if (!loop$is_idle) load_batch()
    loop$is_idle <- is.null(padding)
    if (!on_any_rank(loop$job, !loop$is_idle)) break
    upcoming <- if (!is.null(rates)) rates$upcoming()
    done <- native$loop_run(loop$handle, padding, next_batches, seconds, upcoming)
    count <- count + done$batches
    if (!is.null(rates)) rates$advance(done$batches)
    if (!is.null(after_batch)) after_batch(count)
    if (!is.null(show_progress)) show_progress(count)
    if (done$has_ended) break
  }
  if (count == 0) mx_abort("The iterator has no batches after `reset()`.")
  native$report_warnings()
  count
}

# The iterator from which the engine may take further batches by itself, or NULL if R has work to do
# between them.
native_batches <- function(loop) {
  if (is.null(loop$job) && is.null(loop$source$orders)) loop$source$handle
}

# Gives a function that loads the next batch and returns its padding, or NULL at the end.
start_batches <- function(loop) {
  source <- loop$source
  if (is.null(source$handle)) {
    source$iter$reset()
    return(function() if (has_next_batch(source$iter)) load_from_r(loop))
  }
  native$iterator_reset(source$handle)
  function() {
    padding <- native$loop_load_next(loop$handle, source$handle)
    if (!is.null(padding)) reorder_columns(loop$feeds$arrays, source$orders)
    padding
  }
}

load_from_r <- function(loop) {
  source <- loop$source
  batch <- check_list(source$iter$value(), "value()")
  if (isTRUE(source$varies)) {
    source$shapes[] <- lapply(batch[names(source$shapes)], dim_of)
    source$bucket <- bucket_of(source$iter)
    select_step(loop, source)
  }
  fields <- names(source$shapes)[loop$feeds$fields]
  padding <- batch_padding(source$iter)
  for (i in seq_along(fields)) {
    arg <- paste0("value()$", fields[[i]])
    if (!native$feed_array(loop$feeds$arrays[[i]], batch[[fields[[i]]]], arg)) {
      refuse_gaps(loop, i, arg, padding)
    }
  }
  reorder_columns(loop$feeds$arrays, source$orders)
  if (padding > 0) replace_filler(loop, padding)
  padding
}

# For a fed array with a value that is not finite. Only training uses the rows that pad a batch.
refuse_gaps <- function(loop, position, arg, padding) {
  symbol <- loop$binder$design(loop$batch$bucket)$symbol
  if (names(loop$feeds$fields)[[position]] %in% c("", variables_with_gaps(symbol))) {
    return()
  }
  values <- as.array(loop$feeds$arrays[[position]])
  at <- arrayInd(which(!is.finite(values))[[1]], dim_of(values))
  if (loop$trains || last(at) <= sample_count(values) - padding) {
    mx_abort(sprintf(
      "The iterator's `%s[%s]` is %s. Every value that reaches the network must be finite.",
      arg, toString(at), if (is.na(values[at])) "NA or NaN" else "infinite"
    ))
  }
}
