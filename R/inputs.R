# Values that a network cannot take as they are: the names of image files, R's images, and texts.
# A *preprocessing* turns them into batches. It is plain data, so that it is saved with its model,
# and its class has a method for each of the two generics here.

# The user's values, checked, with one element for each sample. Any names are for the results' rows.
check_inputs <- function(preprocessing, x, arg) {
  UseMethod("check_inputs")
}

# A source of batches (see model-data.R) for `x` from check_inputs(). A `label` has its samples
# last, and becomes the last field. `shuffle` is for training: each epoch has a new order, and every
# batch is full. Without it, the source may have an `order`: the position in `x` of each sample.
input_source <- function(preprocessing, x, batch_size, label = NULL, shuffle = FALSE) {
  UseMethod("input_source")
}

# The model's first output, or the inner one named `output`, with the samples of `x` last and in
# their order. `model` is from check_model().
predict_inputs <- function(model, preprocessing, x, ctx, batch_size, arg, output = NULL,
                           precision = "float32") {
  x <- check_inputs(preprocessing, x, arg)
  if (length(x) == 0) mx_abort(sprintf("`%s` is empty.", arg), "shape")
  source <- input_source(preprocessing, x, min(batch_size, length(x)))
  source_outputs(model, source, ctx, arg, output, precision)
}

source_outputs <- function(model, source, ctx, arg, output = NULL, precision = "float32") {
  values <- predict_batches(model, source, ctx, arg, native$loop_collected, 1,
    output = output, precision = precision
  )[[1]]
  if (is.null(source$order)) values else samples_at(values, order(source$order))
}

# For an iterator of the engine whose values need no check.
handle_source <- function(handle) {
  list(
    iter = wrap_iterator(handle, "Rcpp_MXNativeDataIter"), handle = handle,
    shapes = native$iterator_dims(handle)
  )
}
