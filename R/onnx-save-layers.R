# The layers that are exported whole, so that other runtimes recognise them. A rule takes the
# layer's `inputs`, its `params`, and the `layer`, which has the `shapes` of its results and gives
# its `primitive()` of a family. It gives the results, or NULL to leave the layer to its primitives.

layer_rule <- function(op) {
  switch(op,
    FullyConnected = export_dense,
    Convolution = , Convolution_v1 = , Deconvolution = export_convolution,
    Pooling = export_pooling,
    BatchNorm = , BatchNorm_v1 = , `_contrib_SyncBatchNorm` = export_batch_norm,
    LayerNorm = export_layer_norm,
    InstanceNorm = export_instance_norm,
    LRN = export_lrn,
    LeakyReLU = export_leaky,
    Attention = export_attention,
    RNN = export_rnn
  )
}

export_dense <- function(inputs, params, layer) {
  x <- inputs[[1]]
  weight <- inputs[[2]]
  if (length(layer$shapes[[1]]) == 2) {
    inputs[[1]] <- emit_reshape(x, list(x$shape[[1]], weight$shape[[2]]))
    return(do.call(emit, c("Gemm", inputs, list(with = list(transB = 1L)))))
  }
  product <- emit("MatMul", x, emit_transpose(weight, 1:0))
  if (length(layer$shapes[[1]]) > 2) Reduce(`+`, inputs[-(1:2)], product)
}

has_channels_last <- function(params) isTRUE(endsWith(c(params[["layout"]], "")[[1]], "C"))

export_convolution <- function(inputs, params, layer) {
  if (!has_channels_last(params)) emit_convolution(layer$primitive("Convolution"), inputs)
}

export_pooling <- function(inputs, params, layer) {
  if (!has_channels_last(params) && params$pool_type != "lp") {
    emit_pooling(layer$primitive("Pool"), inputs[[1]])
  }
}

export_batch_norm <- function(inputs, params, layer) {
  x <- inputs[[1]]
  axis <- c(params[["axis"]], 1)[[1]] %% length(x$shape)
  if (axis != 1 || params$output_mean_var) {
    return(NULL)
  }
  if (params$fix_gamma) {
    channels <- fixed_sizes(x$shape[2])
    inputs[[2]] <- emit_constant(x$graph, rep(1, channels), x$dtype, channels)
  }
  do.call(emit, c("BatchNormalization", inputs, list(with = list(epsilon = params$eps))))
}

export_layer_norm <- function(inputs, params, layer) {
  if ((params$axis + 1) %% length(inputs[[1]]$shape) == 0 && !params$output_mean_var) {
    with <- list(axis = -1L, epsilon = params$eps)
    do.call(emit, c("LayerNormalization", inputs, list(with = with)))
  }
}

export_instance_norm <- function(inputs, params, layer) {
  do.call(emit, c("InstanceNormalization", inputs, list(with = list(epsilon = params$eps))))
}

export_lrn <- function(inputs, params, layer) {
  if (length(inputs[[1]]$shape) == 4 && params$alpha > 0 && params$beta > 0) {
    emit("LRN", inputs[[1]], with = list(
      alpha = params$alpha, beta = params$beta, bias = params$knorm, size = as.integer(params$nsize)
    ))
  }
}

export_leaky <- function(inputs, params, layer) {
  x <- inputs[[1]]
  switch(params$act_type,
    leaky = emit("LeakyRelu", x, with = list(alpha = params$slope)),
    elu = emit("Elu", x, with = list(alpha = params$slope)),
    selu = emit("Selu", x),
    prelu = {
      slope <- inputs[[2]]
      if (length(slope$shape) == 1 && length(x$shape) > 2) {
        slope <- emit_reshape(slope, c(slope$shape, rep(1, length(x$shape) - 2)))
      }
      emit("PRelu", x, slope)
    }
  )
}

# In the form that runtimes fuse: two products around a softmax.
export_attention <- function(inputs, params, layer) {
  graph <- inputs[[1]]$graph
  batch <- inputs[[1]]$shape[[1]]
  keys <- inputs[[2]]$shape[[2]]
  heads_of <- function(x, axes) {
    shape <- c(x$shape[1:2], params$num_heads, list(x$shape[[3]] / params$num_heads))
    emit_transpose(emit_reshape(x, shape), axes)
  }
  query <- heads_of(inputs[[1]], c(0, 2, 1, 3))
  value <- heads_of(inputs[[3]], c(0, 2, 1, 3))
  scores <- emit("MatMul", query, heads_of(inputs[[2]], c(0, 2, 3, 1))) *
    (1 / sqrt(fixed_sizes(query$shape[4])))
  step <- emit_iota(graph, keys, query$dtype)
  step_by_row <- emit_reshape(step, list(keys, 1))
  is_visible <- if (params$causal) list(step <= step_by_row)
  if (length(inputs) == 4) {
    lengths <- emit_reshape(inputs[[4]], list(batch, 1, 1, 1))
    is_visible <- c(is_visible, list(step < lengths))
    value <- emit_where(step_by_row < lengths, value, 0)
  }
  # Not -Inf, which would make NaN of a sequence of length 0.
  if (length(is_visible) > 0) scores <- emit_where(Reduce(`&`, is_visible), scores, -3e38)
  mixed <- emit("MatMul", emit("Softmax", scores, with = list(axis = -1L)), value)
  mixed <- with_shape(mixed, c(query$shape[1:3], value$shape[4]))
  emit_reshape(emit_transpose(mixed, c(0, 2, 1, 3)), layer$shapes[[1]])
}

# ONNX's operator, the place in MXNet's order of each of its gates, and its attributes.
recurrent_cell <- function(mode, directions) {
  plain <- function(activation) list(activations = I(rep(activation, directions)))
  switch(mode,
    lstm = list(op = "LSTM", gates = c(0, 3, 1, 2)),
    gru = list(op = "GRU", gates = c(1, 0, 2), with = list(linear_before_reset = 1L)),
    rnn_tanh = list(op = "RNN", gates = 0, with = plain("Tanh")),
    rnn_relu = list(op = "RNN", gates = 0, with = plain("Relu"))
  )
}

export_rnn <- function(inputs, params, layer) {
  x <- inputs[[1]]
  is_plain <- is.null(params[["projection_size"]]) && is.null(params[["lstm_state_clip_min"]])
  if (!is_plain || x$dtype != "float32") {
    return(NULL)
  }
  directions <- 1 + params$bidirectional
  cell <- recurrent_cell(params$mode, directions)
  weights <- recurrent_weights(inputs[[2]], fixed_sizes(x$shape[3]), params, cell$gates)
  states <- inputs[2 + seq_len(1 + (params$mode == "lstm"))]
  lengths <- if (params$use_sequence_length) {
    emit_cast(emit_positions(last(inputs), x$shape[[1]] + 1), "int32")
  }
  with <- c(cell$with, list(
    hidden_size = as.integer(params$state_size),
    direction = if (params$bidirectional) "bidirectional" else "forward"
  ))
  lasts <- list()
  for (level in seq_len(params$num_layers)) {
    firsts <- lapply(states, emit_range_of, 0, (level - 1) * directions, level * directions)
    results <- do.call(emit, c(
      cell$op, list(x), weights[[level]], list(lengths), firsts,
      list(with = with, dtype = rep(x$dtype, 1 + length(states)))
    ))
    steps <- with_shape(results[[1]], c(x$shape[1], directions, x$shape[2], params$state_size))
    x <- emit_reshape(emit_transpose(steps, c(0, 2, 1, 3)), layer$shapes[[1]])
    lasts[[level]] <- Map(kept_if_empty, results[-1], firsts, list(lengths))
  }
  c(list(x), if (params$state_outputs) {
    lapply(seq_along(states), function(kind) emit_concat(lapply(lasts, `[[`, kind), 0))
  })
}

# ONNX does not say what the last state of a sequence of length 0 is.
kept_if_empty <- function(state, first, lengths) {
  if (is.null(lengths)) {
    return(state)
  }
  emit_where(emit("Unsqueeze", lengths, emit_integers(lengths, 1)) > 0, state, first)
}

# For each level, ONNX's W, R and B, cut from the one vector. Runtimes fold this work as they load.
recurrent_weights <- function(parameters, features, params, gates) {
  hidden <- params$state_size
  directions <- 1 + params$bidirectional
  rows <- length(gates) * hidden
  at <- 0
  next_part <- function(columns) {
    part <- emit_range_of(parameters, 0, at, at + rows * columns)
    at <<- at + rows * columns
    by_gate <- emit_reshape(part, list(length(gates), hidden * columns))
    emit_reshape(emit("Gather", by_gate, emit_integers(part, gates)), list(1, rows, columns))
  }
  widths <- c(features, rep(directions * hidden, params$num_layers - 1))
  matrices <- lapply(widths, function(width) {
    parts <- lapply(rep(c(width, hidden), directions), next_part)
    list(emit_concat(parts[c(TRUE, FALSE)], 0), emit_concat(parts[c(FALSE, TRUE)], 0))
  })
  lapply(matrices, function(level) {
    biases <- emit_concat(lapply(rep(1, 2 * directions), next_part), 0)
    c(level, list(emit_reshape(biases, list(directions, 2 * rows))))
  })
}
