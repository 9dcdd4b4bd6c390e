#' Train and sample a language model
#'
#' `mx.lstm()`, `mx.gru()` and `mx.rnn()` train a one-to-one [rnn.graph()] of LSTM, GRU or tanh
#' layers to predict a word at each step, and log its perplexity. The `.inference` functions bind
#' the trained parameters for one step, and the `.forward` functions take that step.
#'
#' The initializer fills each matrix within `rnn.params.weight` by itself, and the biases start at
#' zero. The `.inference` functions also take the parameters of an [rnn.graph.unroll()].
#'
#' @inheritParams mx.model.FeedForward.create
#' @param train.data,eval.data `list(data =, label =)`: two matrices of word numbers, which count
#'   from 0, with a sequence in each column.
#' @param num.lstm.layer,num.gru.layer,num.rnn.layer,num.hidden The number of layers, and of the
#'   units in each.
#' @param seq.len The length of the sequences.
#' @param input.size,num.embed,num.label The number of input words, the length of a word's vector,
#'   and the number of words to predict.
#' @param batch.size The number of sequences in a batch.
#' @param num.round The number of epochs.
#' @param update.period The number of batches whose gradients are summed for each update.
#' @param dropout The rate of dropout after each recurrent layer, in training.
#' @param batch.norm Only `FALSE` is supported.
#' @param ... Settings for the optimizer, such as `learning.rate`, and further arguments of
#'   [mx.model.FeedForward.create()], such as `verbose`.
#' @param arg.params The trained model's `arg.params`.
#' @param model From the `.inference` function. It holds the states, which each step changes in
#'   place, and it cannot be saved.
#' @param input.data The next word of each sequence in the batch.
#' @param new.seq Whether to set the states to zero first.
#' @return Training gives an `MXFeedForwardModel`. A step gives a list of `prob`, an `MXNDArray` of
#'   dim `c(num.label, batch.size)`, and `model`.
#' @examples
#' words <- matrix(0:255 %% 4, 8)
#' model <- mx.lstm(list(data = words, label = (words + 1) %% 4),
#'   num.lstm.layer = 1, seq.len = 8, num.hidden = 8, num.embed = 4, num.label = 4, batch.size = 4,
#'   input.size = 4, num.round = 5, optimizer = "adam", learning.rate = 0.02
#' )
#' sampler <- mx.lstm.inference(1, 4, 8, 4, 4, arg.params = model$arg.params)
#' mx.lstm.forward(sampler, 0, new.seq = TRUE)$prob
#' @export
mx.lstm <- function(train.data, eval.data = NULL, num.lstm.layer, seq.len, num.hidden, num.embed,
                    num.label, batch.size, input.size, ctx = mx.ctx.default(), num.round = 10,
                    update.period = 1, initializer = mx.init.uniform(0.01), dropout = 0,
                    optimizer = "sgd", ...) {
  train_language_model("lstm", check_count(num.lstm.layer, min = 1), environment(), list(...))
}

#' @rdname mx.lstm
#' @export
mx.lstm.inference <- function(num.lstm.layer, input.size, num.hidden, num.embed, num.label,
                              batch.size = 1, arg.params, ctx = mx.cpu(), dropout = 0) {
  bind_language_model("lstm", check_count(num.lstm.layer, min = 1), environment())
}

#' @rdname mx.lstm
#' @export
mx.gru <- function(train.data, eval.data = NULL, num.gru.layer, seq.len, num.hidden, num.embed,
                   num.label, batch.size, input.size, ctx = mx.ctx.default(), num.round = 10,
                   update.period = 1, initializer = mx.init.uniform(0.01), dropout = 0,
                   optimizer = "sgd", ...) {
  train_language_model("gru", check_count(num.gru.layer, min = 1), environment(), list(...))
}

#' @rdname mx.lstm
#' @export
mx.gru.inference <- function(num.gru.layer, input.size, num.hidden, num.embed, num.label,
                             batch.size = 1, arg.params, ctx = mx.cpu(), dropout = 0) {
  bind_language_model("gru", check_count(num.gru.layer, min = 1), environment())
}

#' @rdname mx.lstm
#' @export
mx.rnn <- function(train.data, eval.data = NULL, num.rnn.layer, seq.len, num.hidden, num.embed,
                   num.label, batch.size, input.size, ctx = mx.ctx.default(), num.round = 10,
                   update.period = 1, initializer = mx.init.uniform(0.01), dropout = 0,
                   optimizer = "sgd", batch.norm = FALSE, ...) {
  check_no_batch_norm(batch.norm)
  train_language_model("rnn_tanh", check_count(num.rnn.layer, min = 1), environment(), list(...))
}

#' @rdname mx.lstm
#' @export
mx.rnn.inference <- function(num.rnn.layer, input.size, num.hidden, num.embed, num.label,
                             batch.size = 1, arg.params, ctx = mx.cpu(), dropout = 0,
                             batch.norm = FALSE) {
  check_no_batch_norm(batch.norm)
  bind_language_model("rnn_tanh", check_count(num.rnn.layer, min = 1), environment())
}

#' @rdname mx.lstm
#' @export
mx.lstm.forward <- function(model, input.data, new.seq = FALSE) {
  exec <- if (is.list(model)) model[["rnn.exec"]]
  if (!inherits(exec, "Rcpp_MXExecutor")) {
    abort_argument(model, "model", "from an `.inference` function, such as mx.lstm.inference()")
  }
  arrays <- exec$ref.arg.arrays
  input.data <- plain_numbers(input.data)
  if (is.mx.ndarray(input.data)) input.data <- as.array(input.data)
  if (!is.numeric(input.data) || length(input.data) != length(arrays$data) || anyNA(input.data)) {
    abort_argument(input.data, "input.data", sprintf(
      "one word number for each of the batch's %d sequences", length(arrays$data)
    ))
  }
  states <- arrays[state_names(model$symbol)]
  if (check_flag(new.seq)) {
    for (state in states) native$overwrite_array(state, array(0, dim(state)), "state")
  }
  native$overwrite_array(arrays$data, matrix(input.data, 1), "input.data")
  mx.exec.forward(exec, is.train = FALSE)
  native$report_warnings()
  outputs <- exec$outputs
  for (i in seq_along(states)) native$overwrite_array(states[[i]], outputs[[i + 1]], "state")
  list(prob = outputs[[1]], model = model)
}

#' @rdname mx.lstm
#' @export
mx.gru.forward <- mx.lstm.forward

#' @rdname mx.lstm
#' @export
mx.rnn.forward <- mx.lstm.forward

check_no_batch_norm <- function(batch.norm) {
  if (check_flag(batch.norm)) {
    mx_abort("`batch.norm = TRUE` is not supported within a recurrent layer.", "unsupported")
  }
}

# Below, `args` is the frame of the function that the user called.

check_counts <- function(args, names) {
  for (name in names) check_count(get(name, args), name, min = 1)
}

language_network <- function(cell_type, layers, args) {
  check_counts(args, c("input.size", "num.hidden", "num.embed", "num.label", "batch.size"))
  steps <- rnn.graph(
    layers, args$input.size, args$num.embed, args$num.hidden,
    dropout = args$dropout, config = "one-to-one", cell_type = cell_type, output_last_state = TRUE
  )
  if (args$dropout > 0) steps <- mx.symbol.Dropout(steps, p = args$dropout, name = "dropout")
  decode_steps(steps, "one-to-one", "softmax", args$num.label, -1, "label", identity)
}

train_language_model <- function(cell_type, layers, args, dots) {
  symbol <- language_network(cell_type, layers, args)
  check_counts(args, c("seq.len", "update.period"))
  train <- check_sequences(get("train.data", args), args$seq.len, "train.data")
  eval <- if (!is.null(args$eval.data)) check_sequences(args$eval.data, args$seq.len, "eval.data")
  batch_size <- min(args$batch.size, sample_count(train$data))
  passed <- intersect(names(dots), names(formals(mx.model.FeedForward.create)))
  settings <- dots
  settings[passed] <- NULL
  optimizer <- resolve_optimizer(args$optimizer, settings, batch_size)
  widths <- c(args$num.embed, rep(args$num.hidden, 2 * layers - 1))
  arguments <- list(
    symbol = symbol, X = train$data, y = train$label, eval.data = eval, ctx = args$ctx,
    num.round = args$num.round, array.batch.size = batch_size, array.layout = "colmajor",
    optimizer = summing_optimizer(optimizer, args$update.period),
    initializer = initializer_by_matrix(args$initializer, widths),
    eval.metric = mx.metric.Perplexity
  )
  arguments[passed] <- dots[passed]
  do.call(mx.model.FeedForward.create, arguments)
}

check_sequences <- function(x, steps, arg) {
  x <- sequence_fields(x, arg, c("data", "label"))
  for (field in c("data", "label")) {
    dims <- dim_of(x[[field]])
    if (length(dims) != 2 || dims[[1]] != steps) {
      mx_abort(class = "shape", sprintf(
        "`%s$%s` has dim %s, but needs `seq.len` = %d rows and a column for each sequence.",
        arg, field, format_dim(dims), steps
      ))
    }
  }
  check_arrays(x, arg)
}

# Xavier's scale goes by a weight's dim, which the fused layers' one vector hides. `widths` has the
# number of inputs to each matrix.
initializer_by_matrix <- function(initializer, widths) {
  check_initializer(initializer)
  function(name, shape, ctx, allow.unknown = FALSE) {
    if (name != "rnn.params.weight") {
      return(initializer(name, shape, ctx, allow.unknown = allow.unknown))
    }
    units <- shape / sum(widths + 1)
    weights <- lapply(widths, function(width) as.array(initializer(name, c(width, units), ctx)))
    mx.nd.array(c(unlist(weights), numeric(units * length(widths))), ctx)
  }
}

summing_optimizer <- function(optimizer, period) {
  if (period == 1) {
    return(optimizer)
  }
  fresh <- function(inner) list(inner = inner, sum = 0, count = 0)
  list(
    create.state = function(index, weight) fresh(optimizer$create.state(index, weight)),
    update = function(index, weight, grad, state) {
      state$sum <- grad + state$sum
      state$count <- state$count + 1
      if (state$count < period) {
        return(list(weight = weight, state = state))
      }
      result <- optimizer$update(index, weight, state$sum, state[["inner"]])
      list(weight = result$weight, state = fresh(result$state))
    }
  )
}

bind_language_model <- function(cell_type, layers, args) {
  symbol <- language_network(cell_type, layers, args)
  params <- check_params(get("arg.params", args), "arg.params")
  if (any(startsWith(as.character(names(params)), "l1."))) {
    symbol <- rnn.graph.unroll(
      layers, 1, args$input.size, args$num.embed, args$num.hidden, args$num.label,
      loss_output = "softmax", config = "one-to-one", cell_type = cell_type,
      output_last_state = TRUE
    )
  } else {
    inner <- internals(symbol)
    states <- intersect(c("RNN_state_output", "RNN_statecell_output"), outputs(inner))
    symbol <- mx.symbol.Group(c(list(symbol), lapply(states, function(name) inner[[name]])))
  }
  # MXNet's interface gives the caller an executor, with its own copy of the weights.
  ctx <- first_context(args$ctx)
  source <- list(shapes = list(data = c(1, args$batch.size)))
  plan <- prediction_plan(loose_model(symbol, params, NULL), source$shapes)
  network <- bind_network(symbol, ctx, source, plan$feeds, prediction_params(plan, ctx))
  exec <- native$exec_bind(symbol, ctx, network$arguments, network$aux, "null")
  list(symbol = symbol, rnn.exec = exec)
}
