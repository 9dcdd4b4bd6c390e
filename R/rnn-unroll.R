#' @param seq_len The number of steps.
#' @param init.state Symbols for the first states: for each layer, `list(h =)` or for an LSTM
#'   `list(h =, c =)`, of dim `c(num_hidden, batch)`.
#' @param data_name,label_name The names of the two inputs.
#' @rdname rnn.graph
#' @export
rnn.graph.unroll <- function(num_rnn_layer, seq_len, input_size = NULL, num_embed = NULL,
                             num_hidden, num_decode, dropout = 0, ignore_label = -1,
                             loss_output = NULL, init.state = NULL, config, cell_type = "lstm",
                             masking = FALSE, output_last_state = FALSE, prefix = "",
                             data_name = "data", label_name = "label") {
  check_layers(num_rnn_layer, num_hidden, dropout, cell_type, prefix)
  check_string(label_name)
  named <- function(name) paste0(prefix, name)
  inputs <- embed_steps(mx.symbol.Variable(check_string(data_name)), input_size, num_embed, named)
  steps <- split_outputs(
    inputs, check_count(seq_len, min = 1), named("steps"),
    squeeze_axis = TRUE
  )
  layers <- named(paste0("l", 1:num_rnn_layer))
  kinds <- if (cell_type == "lstm") c(h = "state", c = "state.cell") else c(h = "state")
  states <- if (is.null(init.state)) {
    state_variables(layers, kinds, steps[[1]], num_hidden, named)
  } else {
    check_first_states(init.state, length(layers), names(kinds))
  }

  for (i in seq_along(layers)) {
    layer <- unroll_layer(
      steps, states[[i]], cell_type, num_hidden, if (i > 1) dropout else 0, layers[[i]]
    )
    steps <- lapply(layer, `[[`, "h")
    states[[i]] <- if (check_flag(masking) && check_flag(output_last_state)) {
      Map(function(kind, name) {
        named <- function(node) paste(layers[[i]], name, node, sep = ".")
        select_steps(join_steps(lapply(layer, `[[`, kind), named), "seq-to-one", TRUE, named)
      }, names(kinds), kinds)
    } else {
      last(layer)
    }
  }
  selected <- select_steps(join_steps(steps, named), config, masking, named)
  net <- decode_steps(selected, config, loss_output, num_decode, ignore_label, label_name, named)
  if (check_flag(output_last_state)) mx.symbol.Group(c(list(net), unlist(states))) else net
}

join_steps <- function(steps, named) {
  rows <- Map(
    function(step, t) mx.symbol.expand_dims(step, axis = 0, name = named(paste0("t", t))),
    steps, seq_along(steps)
  )
  mx.symbol.concat(rows, dim = 0, name = named("concat"))
}

split_outputs <- function(x, count, name, ...) {
  parts <- mx.symbol.SliceChannel(x, num_outputs = count, axis = 1, name = name, ...)
  lapply(seq_len(count), function(i) parts[[i]])
}

# Adding zeros of the right dim lets the variables' dims follow from the data's.
state_variables <- function(layers, kinds, step, num_hidden, named) {
  zeros <- mx.symbol.slice_axis(step, axis = 1, begin = 0, end = 1, name = named("feature")) |>
    mx.symbol.broadcast_axis(axis = 1, size = num_hidden, name = named("units")) |>
    mx.symbol.zeros_like(name = named("zeros"))
  lapply(layers, function(layer) {
    lapply(kinds, function(kind) {
      name <- paste0(layer, ".", kind)
      mx.symbol.elemwise_add(mx.symbol.Variable(name), zeros, name = paste0(name, ".first"))
    })
  })
}

check_first_states <- function(init.state, layers, kinds) {
  is_state <- function(state) is.list(state) && all(vapply(state[kinds], is.mx.symbol, NA))
  if (!is.list(init.state) || length(init.state) != layers ||
    !all(vapply(init.state, is_state, NA))) {
    abort_argument(init.state, "init.state", sprintf(
      "a list with the symbols `list(%s)` for each of the %d layers",
      toString(paste(kinds, "=")), layers
    ))
  }
  lapply(init.state, `[`, kinds)
}

# Gives the layer's state after each of the `steps`. Its `h` is the layer's output.
unroll_layer <- function(steps, state, cell_type, num_hidden, dropout, layer) {
  variables <- list()
  parameter <- function(name) {
    if (is.null(variables[[name]])) {
      variables[[name]] <<- mx.symbol.Variable(paste0(layer, ".", name))
    }
    variables[[name]]
  }
  for (t in seq_along(steps)) {
    nodes <- cell_nodes(paste0(layer, ".t", t), parameter, num_hidden)
    x <- if (dropout > 0) nodes$drop(steps[[t]], dropout) else steps[[t]]
    state <- switch(cell_type,
      lstm = lstm_step(nodes, x, state),
      gru = gru_step(nodes, x, state),
      list(h = nodes$act(nodes$mix("", x, state$h, 1)[[1]], sub("rnn_", "", cell_type)))
    )
    steps[[t]] <- state
  }
  steps
}

# The operators that one step of a cell is written in. They number their nodes after `stem`.
cell_nodes <- function(stem, parameter, num_hidden) {
  count <- 0
  name <- function() paste0(stem, ".", count <<- count + 1)
  dense <- function(x, part, gates) {
    mx.symbol.FullyConnected(
      x, parameter(paste0(part, ".weight")), parameter(paste0(part, ".bias")),
      num_hidden = gates * num_hidden, name = name()
    )
  }
  add <- function(a, b) mx.symbol.elemwise_add(a, b, name = name())
  list(
    add = add,
    subtract = function(a, b) mx.symbol.elemwise_sub(a, b, name = name()),
    times = function(a, b) mx.symbol.elemwise_mul(a, b, name = name()),
    act = function(x, type) mx.symbol.Activation(x, act_type = type, name = name()),
    drop = function(x, p) mx.symbol.Dropout(x, p = p, name = name()),
    # What the input and the state contribute to each of the gates.
    mix = function(set, x, h, gates) {
      both <- add(dense(x, paste0(set, "i2h"), gates), dense(h, paste0(set, "h2h"), gates))
      if (gates == 1) list(both) else split_outputs(both, gates, name())
    }
  )
}

lstm_step <- function(nodes, x, state) {
  types <- c(input = "sigmoid", new = "tanh", forget = "sigmoid", output = "sigmoid")
  gate <- stats::setNames(Map(nodes$act, nodes$mix("", x, state$h, 4), types), names(types))
  cell <- nodes$add(nodes$times(gate$forget, state$c), nodes$times(gate$input, gate$new))
  list(h = nodes$times(gate$output, nodes$act(cell, "tanh")), c = cell)
}

gru_step <- function(nodes, x, state) {
  gate <- lapply(nodes$mix("gates.", x, state$h, 2), nodes$act, "sigmoid")
  names(gate) <- c("update", "reset")
  new <- nodes$act(nodes$mix("trans.", x, nodes$times(state$h, gate$reset), 1)[[1]], "tanh")
  list(h = nodes$add(state$h, nodes$times(gate$update, nodes$subtract(new, state$h))))
}
