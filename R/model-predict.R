#' Predict with a trained network
#'
#' No label is needed. Dropout is off, and BatchNorm uses its moving statistics. The last four
#' networks stay compiled while their models exist, so repeated calls with one size of batch are
#' quick.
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
#' @return The first output as an R array with samples last, so classes by samples for a classifier.
#'   With `all.outputs`, a named list of such arrays.
#' @inherit mx.model.FeedForward.create examples
#' @export
predict.MXFeedForwardModel <- function(object, X, ctx = NULL, array.batch.size = 128,
                                       array.layout = "auto", allow.extra.params = FALSE, ...,
                                       all.outputs = FALSE, model) {
  if (!missing(model)) {
    # After `predict(model = m, x)`, the data has arrived as `object`.
    if (missing(X) && !missing(object)) X <- object
    object <- model
  }
  if (missing(X)) mx_abort("`X`, the data to predict from, is missing.")
  if (...length() > 0) {
    mx_abort(sprintf("Unused arguments: %s.", quote_names(names(list(...)))))
  }
  allow.extra.params <- check_flag(allow.extra.params)
  model <- check_model(object)
  all.outputs <- check_flag(all.outputs)
  ctx <- first_context(ctx)
  array.batch.size <- check_size(array.batch.size, min = 1)
  layout <- check_layout(array.layout)
  outputs <- with_fixed_order(X, {
    source <- prediction_source(X, model, array.batch.size, layout)
    bind <- function() {
      check_model(model, allow.extra.params)
      plan <- withCallingHandlers(
        prediction_plan(model, source$shapes),
        mxnet_error_shape = function(error) explain_lone_sample(X, error)
      )
      bind_predictor(model, ctx, source, plan)
    }
    signature <- list(allow.extra.params, predictor_signature(model, ctx, source$shapes))
    with_predictor(signature, bind, function(predictor) {
      run_predictor(predictor, source, model_columns(object), all.outputs)
    })
  })
  if (is.mx.dataiter(X)) X$reset()
  if (all.outputs) outputs else outputs[[1]]
}

run_predictor <- function(predictor, source, columns, all_outputs) {
  network <- predictor$network
  source <- prepare_source(source, network$symbol, network$fields, columns, "X")
  if (native$predictor_is_random(predictor$pass)) draw_seed()
  run_epoch(list(source = source, network = network, pass = predictor$pass))
  results <- native$predictor_results(predictor$pass)
  check_joined(if (all_outputs) results else results[1], predictor$unjoinable)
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
  c(list(symbol = symbol), given_params(symbol, model$arg.params, model$aux.params, allow_extra))
}

prediction_source <- function(X, model, batch_size, layout) {
  if (is.mx.dataiter(X)) {
    return(iterator_source(X, "X"))
  }
  if (layout == "auto") layout <- mx.model.select.layout.predict(X, model)
  data <- data_fields(X, "X", layout)
  array_source(data, list(), min(batch_size, sample_count(data[[1]])), "never")
}

# As param_plan(), with the `feeds` for batches of these dims, and the `labels` that are left blank.
prediction_plan <- function(model, batch_shapes) {
  kinds <- variable_kinds(model$symbol)
  fields <- names(batch_shapes)
  # A conditional network takes a label as an input.
  inputs <- setdiff(fields, c("label", native$loss_labels(model$symbol)))
  labels <- setdiff(of_kind(kinds, "label"), inputs)
  model$arg.params[labels] <- NULL
  # A model may hold stale inputs, if it was made from all of an executor's arrays.
  is_open <- !names(kinds) %in% names(model$arg.params) | names(kinds) %in% fields | kinds == "data"
  feeds <- input_feeds(fed_inputs(kinds[is_open & !names(kinds) %in% labels], fields), fields)
  plan_with <- function(label_shape) {
    hints <- stats::setNames(rep(list(label_shape), length(labels)), labels)
    param_plan(model$symbol, feeds, batch_shapes, model, hints, kinds)
  }
  label_shape <- batch_shapes[[label_field(fields)]]
  if (is.null(label_shape)) label_shape <- last(batch_shapes[[feeds[[1]]]])
  plan <- tryCatch(plan_with(label_shape), mxnet_error_shape = function(error) {
    # A reshaped label, as of a loss at each step, has a value for each case or for each output.
    output <- native$network_shapes(model$symbol, fed_shapes(feeds, batch_shapes))$outputs[[1]]
    for (shape in list(last(c(1, output)), prod(output))) {
      plan <- tryCatch(plan_with(shape), mxnet_error_shape = function(error) NULL)
      if (!is.null(plan)) {
        return(plan)
      }
    }
    stop(error)
  })
  c(plan, list(feeds = feeds, labels = labels))
}

prediction_params <- function(plan, ctx) {
  place_plan(plan, ctx, function(name, shape) {
    if (name %in% plan$labels) {
      return(mx.nd.zeros(shape, ctx))
    }
    if (is_weight_name(name) || name %in% of_kind(plan$kinds, "parameter")) {
      mx_abort(sprintf("The model has no value for \"%s\".", name))
    }
  })
}
