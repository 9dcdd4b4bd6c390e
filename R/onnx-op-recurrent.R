# ONNX's recurrent layers, as the engine's RNN.

# `cell` has the engine's `mode`, and for each of its `gates` the place that ONNX gives it. `states`
# has an entry for each kind of state, which may be NULL.
recurrent_values <- function(cell, x, weights, lengths, states, direction, layout) {
  direction <- attribute_choice(direction, c("forward", "reverse", "bidirectional"))
  swapped <- function(x) if (layout && !is.null(x)) permute_value(x, c(1, 0, 2)) else x
  x <- swapped(x)
  note_mixing(x, 0)
  hidden <- fixed_extents(weights$R$dims[[3]])
  state_dims <- c(1 + (direction == "bidirectional"), x$dims[[2]], hidden)
  states <- lapply(states, function(state) {
    if (is.null(state)) {
      return(full_value(0, state_dims, x$type))
    }
    with_repeated_batch(swapped(state), state_dims)
  })
  turned <- function(x) {
    if (direction != "reverse") {
      x
    } else if (is.null(lengths)) {
      reverse_value(x, 0)
    } else {
      import_ReverseSequence(x, cast_value(lengths, "int64"))
    }
  }
  inputs <- c(turned(x), recurrent_parameters(weights, cell$gates, hidden), states, lengths)
  layer <- add_layer("RNN", inputs, c(x$dims[1:2], reckon(state_dims[[1]] * hidden)),
    state_size = hidden, num_layers = 1, bidirectional = direction == "bidirectional",
    mode = cell$mode, state_outputs = TRUE, use_sequence_length = !is.null(lengths)
  )
  results <- lapply(seq_len(1 + length(states)), function(i) {
    new_value(if (i == 1) layer$dims else state_dims, x$type,
      symbol = value_symbol(layer)[[i]], sources = layer$sources, work = layer$work,
      rounds = layer$rounds, counts_samples = layer$counts_samples
    )
  })
  steps <- reshape_value(turned(results[[1]]), c(x$dims[1:2], state_dims[-2]))
  steps <- permute_value(steps, if (layout) c(1, 0, 2, 3) else c(0, 2, 1, 3))
  c(steps, lapply(results[-1], swapped))
}

# One vector: each direction's two matrices, and then each direction's two biases.
recurrent_parameters <- function(weights, gates, hidden) {
  directions <- weights$W$dims[[1]]
  in_order <- function(x, blocks) {
    x <- reshape_value(x, c(directions, blocks, length(gates), -1))
    reshape_value(take_value(x, 2, known_value(gates)), c(directions, -1))
  }
  biases <- if (is.null(weights$B)) {
    full_value(0, c(directions, 2 * length(gates) * hidden), weights$W$type)
  } else {
    in_order(weights$B, 2)
  }
  matrices <- concat_values(list(in_order(weights$W, 1), in_order(weights$R, 1)), 1)
  vector <- concat_values(lapply(list(matrices, biases), reshape_value, -1), 0)
  stored_form(vector, weights, paste0(sub("_part$", "", importing$stem), "_weight"))
}

check_activations <- function(activations, usual) {
  if (!all(tolower(activations) == usual)) {
    refuse_import(sprintf("The activations %s are left out.", quote_text(activations)))
  }
}

import_LSTM <- function(X, W, R, B = NULL, LENGTHS = NULL, H = NULL, C = NULL, P = NULL,
                        activations = NULL, direction = "forward", hidden_size = NULL,
                        input_forget = 0, layout = 0) {
  check_activations(activations, c("sigmoid", "tanh", "tanh"))
  attribute_choice(input_forget, 0)
  if (!is.null(P)) refuse_import("Peepholes are left out.")
  cell <- list(mode = "lstm", gates = c(0, 2, 3, 1))
  recurrent_values(cell, X, list(W = W, R = R, B = B), LENGTHS, list(H, C), direction, layout)
}

import_GRU <- function(X, W, R, B = NULL, LENGTHS = NULL, H = NULL, activations = NULL,
                       direction = "forward", hidden_size = NULL, layout = 0,
                       linear_before_reset = 0) {
  check_activations(activations, c("sigmoid", "tanh"))
  # The engine's GRU is that of PyTorch and of Keras, which reset after the product.
  attribute_choice(linear_before_reset, 1)
  cell <- list(mode = "gru", gates = c(1, 0, 2))
  recurrent_values(cell, X, list(W = W, R = R, B = B), LENGTHS, list(H), direction, layout)
}

import_RNN <- function(X, W, R, B = NULL, LENGTHS = NULL, H = NULL, activations = "Tanh",
                       direction = "forward", hidden_size = NULL, layout = 0) {
  activation <- if (tolower(activations[[1]]) == "relu") "relu" else "tanh"
  check_activations(activations, activation)
  cell <- list(mode = paste0("rnn_", activation), gates = 0)
  recurrent_values(cell, X, list(W = W, R = R, B = B), LENGTHS, list(H), direction, layout)
}
