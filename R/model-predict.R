#' Predict with a trained network
#'
#' No label is needed. Dropout is off, and BatchNorm uses its moving statistics. The network stays
#' compiled while the model exists, so repeated calls with one size of batch are quick.
#'
#' Columns that have the names of the training columns are matched by name, in any order, whatever
#' [make.names()] or a change of case has done to them. Columns with other names, or with none, go
#' by position. If only some of the names are the training ones, and those have moved, that is an
#' error. The exception is a later window of a series, which lacks the first columns and has new
#' ones at the end: it goes by position, with a warning unless the names differ only in a number.
#'
#' For an iterator, the first batch gives the names, and the samples come in the order that
#' [mx.io.extract()] gives.
#'
#' @param object,model The model, under either name: from [mx.model.FeedForward.create()],
#'   [mx.model.load()] or [mx.serialize()], or a list of the same form.
#' @param X A numeric array with samples last, a matrix or data frame (see `array.layout`), a list
#'   of those named by input, or an iterator.
#' @param ctx The device.
#' @param array.batch.size The batch size for arrays, capped at the number of samples.
#' @param array.layout `"rowmajor"` if each row of a matrix is a sample, and `"colmajor"` if each
#'   column is. `"auto"` tells from the model's weights, and takes a data frame by row.
#' @param allow.extra.params Whether to skip the model's parameters that its symbol does not use.
#' @param ... Must be empty.
#' @param all.outputs Whether to return every output of a grouped symbol.
#' @param precision `"float32"`, or a faster and less exact kind of arithmetic: `"int8"` on the CPU,
#'   or `"bfloat16"` on a GPU that has it. The model itself is not changed.
#'
#'   `"int8"` rounds the weights and inputs of dense layers to 8 bits, if they have at least 64
#'   inputs and 64 units, and take the features of an earlier layer. All else stays in float32,
#'   convolutions and recurrent layers included, so it is transformers and wide perceptrons that
#'   gain. Compare with `"float32"` on some of your data first, since models differ in what they
#'   lose.
#' @return The first output as an R array with samples last, so classes by samples for a classifier.
#'   With `all.outputs`, a named list of such arrays.
#' @inherit mx.model.FeedForward.create examples
#' @export
predict.MXFeedForwardModel <- function(object, X, ctx = NULL, array.batch.size = 128,
                                       array.layout = "auto", allow.extra.params = FALSE, ...,
                                       all.outputs = FALSE, precision = "float32", model) {
  if (!missing(model)) {
    # After `predict(model = m, x)`, the data has arrived as `object`.
    if (missing(X) && !missing(object)) X <- object
    object <- model
  }
  if (missing(X)) mx_abort("`X`, the data to predict from, is missing.")
  check_no_dots(...)
  allow.extra.params <- check_flag(allow.extra.params)
  model <- check_model(object)
  all.outputs <- check_flag(all.outputs)
  precision <- check_precision(precision)
  ctx <- first_context(ctx)
  array.batch.size <- check_size(array.batch.size, min = 1)
  layout <- check_layout(array.layout)
  if (is_tracing() && has_traced(list(X, model))) {
    outputs <- predict_traced(model, X, layout)
    return(if (all.outputs) outputs else outputs[[1]])
  }
  note_rerun("it predicts from data that is not traced")
  collects <- if (all.outputs) length(outputs(model$symbol)) else 1
  predict_from <- function(source) {
    predict_batches(
      model, source, ctx, "X", native$loop_collected, collects,
      allow_extra = allow.extra.params, precision = precision
    )
  }
  if (is.mx.dataiter(X)) {
    outputs <- with_fixed_order(X, {
      predict_from(check_imported_source(iterator_source(X, "X"), model$symbol, "X"))
    })
    X$reset()
  } else {
    source <- prediction_source(X, model, array.batch.size, layout)
    on.exit(release_source(source))
    outputs <- withCallingHandlers(
      predict_from(source),
      mxnet_error_shape = function(error) explain_lone_sample(X, error)
    )
  }
  if (all.outputs) outputs else outputs[[1]]
}

explain_lone_sample <- function(X, error) {
  if (is.atomic(X) && is.null(dim(X))) {
    mx_abort(class = "shape", paste(
      conditionMessage(error), "`X` is a vector, so each of its numbers is taken as a sample.",
      "Give one sample as a matrix, as in `x[1, , drop = FALSE]`."
    ))
  }
}

check_model <- function(model, allow_extra = TRUE) {
  if (is.list(model) && is.null(model[["symbol"]]) && is_string(model[["symbol_json"]])) {
    model$symbol <- mx.symbol.load.json(model[["symbol_json"]])
  }
  if (!is.list(model) || !is.mx.symbol(model[["symbol"]])) {
    abort_argument(model, "model", "a model: a list of `symbol`, `arg.params` and `aux.params`")
  }
  symbol <- model[["symbol"]]
  params <- given_params(symbol, model$arg.params, model$aux.params, allow_extra)
  checked <- c(list(symbol = symbol), params)
  attr(checked, "training") <- attr(model, "training")
  attr(checked, "columns") <- model_columns(model)
  checked
}

prediction_source <- function(X, model, batch_size, layout) {
  if (layout == "auto") layout <- mx.model.select.layout.predict(X, model)
  data <- data_fields(X, "X", layout)
  stated <- imported_source(model$symbol, X, data, batch_size, layout)
  if (!is.null(stated)) {
    return(stated)
  }
  array_source(data, list(), min(batch_size, sample_count(data[[1]])), "never", FALSE)
}
