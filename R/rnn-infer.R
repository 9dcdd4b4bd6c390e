#' Predict with a recurrent network
#'
#' `mx.infer.rnn()` predicts for every batch of an iterator. The other two run one batch from given
#' states and return every output, so that a loop can feed the last states back in. Labels are not
#' needed, and parameters that the network does not use are skipped.
#'
#' @param infer.data An iterator, of which `mx.infer.rnn.one()` uses the last batch. For
#'   `mx.infer.rnn.one.unroll()`, the data of one batch as an array.
#' @param model A model from [mx.model.buckets()] or [mx.model.load()].
#' @param ctx The device.
#' @param symbol The network. Group its output with the states that you want back.
#' @param arg.params,aux.params A model's parameters.
#' @param input.params Values for the first states, by name: `rnn.state` and, for an LSTM,
#'   `rnn.state.cell`. Those left out are zero.
#' @param num_hidden The number of units in each layer.
#' @param init_states The outputs after the first from the previous call, or `NULL` for zeros.
#' @return `mx.infer.rnn()` gives the first output as an R array, with the samples last, in the
#'   order of [mx.io.extract()] and without padding. The others give a named list of `MXNDArray`s.
#' @seealso [rnn.graph()]
#' @examples
#' net <- rnn.graph(
#'   num_rnn_layer = 1, input_size = 4, num_embed = 4, num_hidden = 8, num_decode = 4,
#'   loss_output = "softmax", config = "one-to-one", cell_type = "gru", output_last_state = TRUE
#' )
#' words <- matrix(0:63 %% 4, 8)
#' model <- mx.model.buckets(net, mx.io.arrayiter(words, (words + 1) %% 4, batch.size = 2),
#'   num.round = 10, optimizer = mx.opt.create("adam", 0.02), verbose = FALSE
#' )
#' stepper <- mx.symbol.Group(net, internals(net)[["RNN_state_output"]])
#' word <- 0
#' state <- NULL
#' for (i in 1:5) {
#'   result <- mx.infer.rnn.one(
#'     mx.io.arrayiter(matrix(word), batch.size = 1), stepper, model$arg.params, model$aux.params,
#'     input.params = list(rnn.state = state)
#'   )
#'   print(word <- which.max(as.array(result$loss_output)) - 1)
#'   state <- result[[2]]
#' }
#' @export
mx.infer.rnn <- function(infer.data, model, ctx = mx.cpu()) {
  symbols <- if (is.list(model)) model[["bucket.symbols"]]
  if (is.list(model) && is.list(model[["symbol"]])) symbols <- model[["symbol"]]
  if (!is.null(symbols)) model$symbol <- longest_symbol(symbols)
  model <- check_model(model)
  ctx <- first_context(ctx)
  outputs <- with_fixed_order(infer.data, predict_batches(
    model, bucket_source(infer.data, "infer.data"), ctx, "infer.data", native$loop_collected,
    collects = 1, symbols = if (is.null(symbols)) model$symbol else symbols
  ))
  infer.data$reset()
  outputs[[1]]
}

#' @rdname mx.infer.rnn
#' @export
mx.infer.rnn.one <- function(infer.data, symbol, arg.params, aux.params, input.params = NULL,
                             ctx = mx.cpu()) {
  model <- loose_model(symbol, arg.params, if (!missing(aux.params)) aux.params)
  states <- check_params(input.params, "input.params")
  check_variables(names(states), arguments(symbol), "input.params")
  bucket_source(infer.data, "infer.data")
  infer.data$reset()
  while (has_next_batch(infer.data)) batch <- infer.data$value()
  infer.data$reset()
  batch[names(states)] <- states
  predict_one_batch(model, mx.util.filter.null(batch), ctx)
}

#' @rdname mx.infer.rnn
#' @export
mx.infer.rnn.one.unroll <- function(infer.data, symbol, num_hidden, arg.params, aux.params,
                                    init_states = NULL, ctx = mx.cpu()) {
  model <- loose_model(symbol, arg.params, if (!missing(aux.params)) aux.params)
  check_count(num_hidden, min = 1)
  if (!is.mx.ndarray(infer.data) && !is.numeric(infer.data)) {
    abort_argument(infer.data, "infer.data", "an MXNDArray or a numeric array")
  }
  data <- as.array(plain_numbers(infer.data))
  if (length(dim_of(data)) == 1) data <- matrix(data)
  names <- state_names(symbol)
  if (is.null(init_states)) {
    init_states <- rep(list(matrix(0, num_hidden, sample_count(data))), length(names))
  }
  if (!is.list(init_states) || length(init_states) != length(names)) {
    abort_argument(init_states, "init_states", sprintf(
      "a list of %d arrays, for %s", length(names), quote_names(names)
    ))
  }
  if (!setequal(names(init_states), names)) names(init_states) <- names
  predict_one_batch(model, c(list(data = data), init_states), ctx)
}

loose_model <- function(symbol, arg.params, aux.params) {
  check_model(list(symbol = check_symbol(symbol), arg.params = arg.params, aux.params = aux.params))
}

# By layer, which is the order in which the networks give their last states.
state_names <- function(symbol) {
  names <- variables_of(symbol, "state")
  names[order(as.numeric(gsub("\\D", "", names)))]
}

# Gives every output as an MXNDArray. The fields need not have the samples last, as states do not.
predict_one_batch <- function(model, fields, ctx) {
  position <- 0
  iter <- list(
    reset = function() position <<- 0,
    iter.next = function() (position <<- position + 1) == 1,
    value = function() fields
  )
  source <- list(iter = iter, shapes = lapply(fields, dim_of), varies = FALSE)
  predict_batches(model, source, first_context(ctx), "infer.data", native$loop_outputs)
}
