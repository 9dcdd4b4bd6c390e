#' Build a recurrent network
#'
#' Both functions stack an optional embedding, recurrent layers, a dense decoder and a loss.
#' `rnn.graph()` uses the fused [mx.symbol.RNN()], which is the faster and takes sequences of any
#' length. `rnn.graph.unroll()` spells out each step of one length.
#'
#' `data` has dim `c(length, batch)` with an embedding, and `c(features, length, batch)` without.
#' `label` has a value for each sample (`"seq-to-one"`) or for each step (`"one-to-one"`), or for a
#' regression `num_decode` of them. A one-to-one output has a column for each step of each sample,
#' with the steps running fastest.
#'
#' @section Names:
#' The inputs are `data`, `label` and, with `masking`, `seq.mask`. The parameters are
#' `embed.weight`, `cls.weight`, `cls.bias` and those of the recurrent layers. The variables
#' `*.state` and `*.state.cell` hold the first states, which are zero and are not trained.
#'
#' * `rnn.graph()` has `rnn.params.weight`, `rnn.state` and `rnn.state.cell`. Its nodes are `embed`,
#'   `swap_pre`, `RNN`, `mask`, `swap_post`, `decode` and `loss`.
#' * Layer 1 of `rnn.graph.unroll()` has `l1.i2h.weight`, `l1.h2h.weight`, their biases, `l1.state`
#'   and `l1.state.cell`. A GRU has two such sets, `l1.gates.*` and `l1.trans.*`, and applies its
#'   reset gate before the product, where the fused one applies it after.
#'
#' @param num_rnn_layer,num_hidden The number of recurrent layers, and of the units in each.
#' @param input_size,num_embed The size of the vocabulary, and the length of a word's vector. With
#'   `num_embed = NULL` there is no embedding.
#' @param num_decode The number of classes, or of values to predict.
#' @param dropout The rate of dropout between recurrent layers.
#' @param ignore_label A class number that the softmax does not train on.
#' @param bidirectional Whether each layer also reads the sequence backward.
#' @param loss_output `"softmax"`, `"linear"`, `"logistic"` or `"MAE"`. With `NULL` there is no
#'   decoder, and the output is the top layer's state: of dim `c(units, batch)` for seq-to-one, and
#'   `c(units, length, batch)` for one-to-one.
#' @param config `"seq-to-one"` decodes the last step, and `"one-to-one"` every step.
#' @param cell_type `"lstm"` or `"gru"`, or for a plain layer `"rnn_tanh"` or `"rnn_relu"`.
#' @param masking Whether sequences end where `seq.mask` says. Seq-to-one then decodes each sample's
#'   own last step, and one-to-one decodes zeros after it: label those steps `ignore_label`. The
#'   padding reaches neither a backward layer nor the last states.
#' @param output_last_state Whether to expose the last states. `rnn.graph()` then has
#'   `RNN_state_output` and `RNN_statecell_output` among its [internals()], also under their earlier
#'   names `RNN_state` and `RNN_state_cell`. `rnn.graph.unroll()` gives them as further outputs, by
#'   layer, with an LSTM's cell after its state.
#' @param rnn.state,rnn.state.cell Symbols for the first states, such as an encoder's last ones.
#' @param prefix Goes before the name of every node, parameter and state.
#' @return A symbol.
#' @seealso [mx.model.buckets()], [mx.infer.rnn()]
#' @examples
#' net <- rnn.graph(
#'   num_rnn_layer = 2, input_size = 50, num_embed = 8, num_hidden = 16, num_decode = 3,
#'   loss_output = "softmax", config = "seq-to-one", cell_type = "lstm"
#' )
#' mx.symbol.infer.shape(net, data = c(10, 4))$arg.shapes
#' @export
rnn.graph <- function(num_rnn_layer, input_size = NULL, num_embed = NULL, num_hidden, num_decode,
                      dropout = 0, ignore_label = -1, bidirectional = FALSE, loss_output = NULL,
                      config, cell_type, masking = FALSE, output_last_state = FALSE,
                      rnn.state = NULL, rnn.state.cell = NULL, prefix = "") {
  check_layers(num_rnn_layer, num_hidden, dropout, cell_type, prefix)
  named <- function(name) paste0(prefix, name)
  first_state <- function(given, name) {
    if (is.null(given)) mx.symbol.Variable(named(name)) else check_symbol(given, name)
  }
  inputs <- embed_steps(mx.symbol.Variable("data"), input_size, num_embed, named)
  bidirectional <- check_flag(bidirectional)
  output_last_state <- check_flag(output_last_state)
  # Only a backward layer and the last states could see the padding.
  needs_lengths <- check_flag(masking) && (bidirectional || output_last_state)
  layers <- mx.symbol.RNN(
    data = mx.symbol.SwapAxis(inputs, dim1 = 0, dim2 = 1, name = named("swap_pre")),
    parameters = mx.symbol.Variable(named("rnn.params.weight")),
    state = first_state(rnn.state, "rnn.state"),
    state_cell = if (cell_type == "lstm") first_state(rnn.state.cell, "rnn.state.cell"),
    state_size = num_hidden, num_layers = num_rnn_layer, bidirectional = bidirectional,
    mode = cell_type, p = dropout, state_outputs = output_last_state,
    sequence_length = if (needs_lengths) mx.symbol.Variable("seq.mask"),
    use_sequence_length = if (needs_lengths) TRUE,
    name = named("RNN")
  )
  steps <- select_steps(layers[[1]], config, masking, named)
  decode_steps(steps, config, loss_output, num_decode, ignore_label, "label", named)
}

check_layers <- function(num_rnn_layer, num_hidden, dropout, cell_type, prefix) {
  check_count(num_rnn_layer, min = 1)
  check_count(num_hidden, min = 1)
  check_number(dropout, min = 0, max = 1)
  check_choice(cell_type, c("lstm", "gru", "rnn_tanh", "rnn_relu"))
  check_string(prefix)
}

# Every node is `named`, so that building a network leaves the counters of unnamed ones alone.

embed_steps <- function(data, input_size, num_embed, named) {
  if (is.null(num_embed)) {
    return(data)
  }
  mx.symbol.Embedding(
    data, mx.symbol.Variable(named("embed.weight")),
    input_dim = check_count(input_size, min = 1), output_dim = check_count(num_embed, min = 1),
    name = named("embed")
  )
}

# From states of dim c(units, batch, length) to those that are decoded, with the samples last.
select_steps <- function(states, config, masking, named) {
  is_last <- check_choice(config, c("seq-to-one", "one-to-one")) == "seq-to-one"
  masking <- check_flag(masking)
  chosen <- (if (is_last) mx.symbol.SequenceLast else mx.symbol.SequenceMask)(
    data = states, sequence_length = if (masking) mx.symbol.Variable("seq.mask"),
    use_sequence_length = masking, name = named("mask")
  )
  if (is_last) chosen else mx.symbol.SwapAxis(chosen, dim1 = 0, dim2 = 1, name = named("swap_post"))
}

decode_steps <- function(steps, config, loss_output, num_decode, ignore_label, label_name, named) {
  if (is.null(loss_output)) {
    return(steps)
  }
  check_choice(loss_output, c("softmax", "linear", "logistic", "MAE"))
  check_count(num_decode, min = 1)
  label <- mx.symbol.Variable(label_name)
  if (config == "one-to-one") {
    steps <- mx.symbol.Reshape(steps, shape = c(0, -3), name = named("flat_steps"))
    shape <- if (loss_output == "softmax") -1 else c(num_decode, -1)
    label <- mx.symbol.Reshape(label, shape = shape, name = named("flat_label"))
  }
  decoded <- mx.symbol.FullyConnected(
    steps, mx.symbol.Variable(named("cls.weight")), mx.symbol.Variable(named("cls.bias")),
    num_hidden = num_decode, name = named("decode")
  )
  switch(loss_output,
    softmax = mx.symbol.SoftmaxOutput(
      decoded, label,
      use_ignore = TRUE, ignore_label = check_number(ignore_label), name = named("loss")
    ),
    linear = mx.symbol.LinearRegressionOutput(decoded, label, name = named("loss")),
    logistic = mx.symbol.LogisticRegressionOutput(decoded, label, name = named("loss")),
    MAE = mx.symbol.MAERegressionOutput(decoded, label, name = named("loss"))
  )
}
