# A user's iterator may pad its last batch with labels that no loss takes, such as -1. Those rows
# are then filled with the batch's own, as the package's iterators would have done.

replace_filler <- function(loop, padding) {
  arrays <- loop$feeds$arrays
  labels <- arrays[names(arrays) %in% loop$binder$design(loop$batch$bucket)$roles$labels]
  if (!any(vapply(labels, may_be_filler, NA, padding)) || takes_labels(loop, padding)) {
    return()
  }
  size <- sample_count(arrays[[1]])
  # A rank's part of a batch may be padding throughout, and has no rows to copy.
  if (padding >= size) {
    for (fed in labels) native$overwrite_array(fed, mx.nd.zeros(dim(fed)), "label")
    return()
  }
  rows <- (seq_len(size) - 1) %% (size - padding)
  for (fed in Filter(function(fed) sample_count(fed) == size, arrays)) {
    native$overwrite_array(fed, mx.nd.take(fed, mx.nd.array(rows, ctx(fed))), "value()")
  }
}

may_be_filler <- function(label, padding) {
  values <- matrix(as.array(label), ncol = sample_count(label))
  real <- values[, seq_len(max(ncol(values) - padding, 0))]
  length(real) == 0 || !identical(range(real), range(values))
}

# Only the network knows which labels it ignores or masks, so it is tried without learning.
takes_labels <- function(loop, padding) {
  if (is.null(loop$trial)) loop$trial <- new_loop(loop$batch, loop$binder)
  select_step(loop$trial, loop$batch)
  Map(native$overwrite_array, loop$trial$feeds$arrays, loop$feeds$arrays, "value()")
  native$loop_reset_metric(loop$trial$handle)
  # Errors of earlier batches are raised first, so that the handler below cannot swallow them.
  native$report_warnings()
  tryCatch(mxnet_error_argument = function(error) FALSE, {
    native$loop_run(loop$trial$handle, padding, NULL, Inf, NULL)
    native$report_warnings()
    TRUE
  })
}
