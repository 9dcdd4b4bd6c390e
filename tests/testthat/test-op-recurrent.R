# One step of one sequence, given the shares of the gates that come from the input and the state.
plain_step <- function(mode, from_input, from_state, h, cell, limits) {
  total <- from_input + from_state
  switch(mode,
    rnn_relu = list(h = pmax(total[, 1], 0)),
    rnn_tanh = list(h = tanh(total[, 1])),
    gru = {
      new <- tanh(from_input[, 3] + plogis(total[, 1]) * from_state[, 3])
      list(h = (1 - plogis(total[, 2])) * new + plogis(total[, 2]) * h)
    },
    lstm = {
      cell <- plogis(total[, 2]) * cell + plogis(total[, 1]) * tanh(total[, 3])
      if (!is.null(limits)) cell <- pmin(pmax(cell, limits[1]), limits[2])
      list(h = plogis(total[, 4]) * tanh(cell), cell = cell)
    }
  )
}

# A list for each direction of each layer.
unpack_layers <- function(parameters, features, params) {
  take <- function(rows, columns) {
    taken <- matrix(parameters[seq_len(rows * columns)], rows)
    parameters <<- parameters[-seq_len(rows * columns)]
    taken
  }
  hidden <- params$state_size
  units <- hidden * switch(params$mode, lstm = 4, gru = 3, 1)
  width <- c(params$projection_size, hidden)[1]
  ways <- 1 + isTRUE(params$bidirectional)
  layers <- lapply(seq_len(params$num_layers * ways), function(i) {
    list(
      input = take(if (i <= ways) features else ways * width, units), state = take(width, units),
      projection = if (!is.null(params$projection_size)) take(hidden, width),
      backward = ways == 2 && i %% 2 == 0
    )
  })
  lapply(layers, function(layer) c(layer, list(bias = take(units, 2))))
}

# One sequence, with a column for each step, through one direction of one layer.
plain_layer <- function(x, layer, h, cell, params) {
  gates <- function(weights, v, bias) matrix(crossprod(weights, v) + bias, params$state_size)
  y <- matrix(0, length(h), ncol(x))
  for (t in if (layer$backward) rev(seq_len(ncol(x))) else seq_len(ncol(x))) {
    now <- plain_step(
      params$mode, gates(layer$input, x[, t], layer$bias[, 1]),
      gates(layer$state, h, layer$bias[, 2]), h, cell,
      c(params$lstm_state_clip_min, params$lstm_state_clip_max)
    )
    y[, t] <- h <- if (is.null(layer$projection)) now$h else c(crossprod(layer$projection, now$h))
    cell <- now$cell
  }
  list(y = y, h = h, cell = cell)
}

plain_rnn <- function(params, x, parameters, h, ...) {
  is_lstm <- params$mode == "lstm"
  cell <- if (is_lstm) ..1 else h
  lengths <- if (isTRUE(params$use_sequence_length)) round(...elt(...length())) else dim(x)[3]
  layers <- unpack_layers(parameters, dim(x)[1], params)
  ways <- length(layers) / params$num_layers
  y <- array(0, c(ways * dim(h)[1], dim(x)[2:3]))
  for (b in seq_len(dim(x)[2])) {
    steps <- seq_len(rep_len(lengths, dim(x)[2])[b])
    below <- matrix(x[, b, steps], dim(x)[1])
    for (level in seq_len(params$num_layers)) {
      above <- NULL
      for (i in (level - 1) * ways + seq_len(ways)) {
        run <- plain_layer(below, layers[[i]], h[, b, i], cell[, b, i], params)
        above <- rbind(above, run$y)
        h[, b, i] <- run$h
        if (is_lstm) cell[, b, i] <- run$cell
      }
      below <- above
    }
    y[, b, steps] <- below
  }
  if (isTRUE(params$state_outputs)) c(list(y, h), if (is_lstm) list(cell)) else y
}

rnn_case <- function(mode, ..., dims = list(c(2, 3, 4)), is_random = FALSE) {
  params <- utils::modifyList(list(mode = mode, state_size = 3, num_layers = 1), list(...))
  values <- rep(list(draw_between(-0.7, 0.7)), 3 + (mode == "lstm"))
  if (isTRUE(params$use_sequence_length)) values <- c(values, function(n) c(2, 4, 1))
  reference <- function(...) plain_rnn(params, ...)
  op_case("RNN", dims, params, reference, values, training = if (!is_random) reference)
}

for (mode in c("rnn_relu", "rnn_tanh", "lstm", "gru")) {
  rnn_case(mode, dims = list(c(2, 3, 4), c(1, 1, 1)))
  rnn_case(mode, num_layers = 2, bidirectional = TRUE, state_outputs = TRUE)
}
rnn_case("gru", num_layers = 2, p = 0.5, is_random = TRUE)
rnn_case("gru", bidirectional = TRUE, state_outputs = TRUE, use_sequence_length = TRUE)
rnn_case("lstm", state_outputs = TRUE, use_sequence_length = TRUE)
rnn_case("lstm", bidirectional = TRUE, use_sequence_length = TRUE)
rnn_case("lstm", num_layers = 2, state_outputs = TRUE, projection_size = 2)
rnn_case("lstm", state_outputs = TRUE, lstm_state_clip_min = -0.2, lstm_state_clip_max = 0.3)

op_case("_rnn_param_concat", list(list(5, 3)), list(num_args = 2, dim = 0), c)

test_that("one kernel computes what the unrolled layer does", {
  skip_if(nzchar(Sys.getenv("OCLGRIND_LOG")), "Simulating products of this size takes too long.")
  before <- Sys.getenv("MXNET_DISABLE_REWRITES")
  on.exit(Sys.setenv(MXNET_DISABLE_REWRITES = before))
  set.seed(1)
  for (mode in c("rnn_relu", "rnn_tanh", "lstm", "gru")) {
    params <- list(mode = mode, state_size = 70, num_layers = 2, bidirectional = TRUE)
    # Only the last state is used, so the other outputs get no gradient.
    symbol <- op_symbol("RNN", c(params, state_outputs = TRUE))[[2]]
    inputs <- draw_inputs(symbol, c(5, 9, 6), draw_between(-0.15, 0.15))
    heads <- list(draw_like(inputs$op_state))
    run <- function(without, ctx) {
      Sys.setenv(MXNET_DISABLE_REWRITES = without)
      exec <- bind_inputs(symbol, inputs, ctx, "write")
      c(run_training(exec, heads), lapply(exec$outputs, as.array))
    }
    unrolled <- run("recurrent", mx.cpu())
    on_each_target(function(ctx, target) expect_close(run("", ctx), unrolled, paste(mode, target)))
  }
})

test_that("dropout falls between layers, in training only", {
  # Each layer hands on its input.
  x <- array(1, c(1, 4000, 1))
  inputs <- list(
    op_data = x, op_parameters = c(1, 0, 1, 0, 0, 0, 0, 0), op_state = array(0, c(1, 4000, 2))
  )
  symbol <- op_symbol("RNN", list(mode = "rnn_relu", state_size = 1, num_layers = 2, p = 0.75))
  mx.set.seed(1)
  for (ctx in test_contexts()) {
    exec <- bind_inputs(symbol, inputs, ctx, "write")
    gradients <- run_training(exec, list(x))
    y <- as.array(exec$outputs[[1]])
    expect_setequal(y, c(0, 4))
    expect_equal(mean(y == 0), 0.75, tolerance = 0.04)
    expect_equal(gradients$op_data, y)
    mx.exec.forward(exec, is.train = FALSE)
    expect_equal(as.array(exec$outputs[[1]]), x)
  }
})

test_that("clipping can catch NaN in the cell state", {
  last_cell <- function(catches) {
    inputs <- list(array(0, c(1, 1, 1)), numeric(16), array(0, c(1, 1, 1)), array(NaN, c(1, 1, 1)))
    params <- list(
      mode = "lstm", state_size = 1, num_layers = 1, state_outputs = TRUE,
      lstm_state_clip_min = -2, lstm_state_clip_max = 3, lstm_state_clip_nan = catches
    )
    c(as.array(op_arrays("RNN", inputs, params, mx.cpu())[[3]]))
  }
  expect_equal(last_cell(TRUE), -2)
  expect_true(is.nan(last_cell(FALSE)))
})

test_that("the layer gives the length of one part of its parameters", {
  parts <- list(mx.symbol.Variable("weights"), mx.symbol.Variable("biases"))
  parameters <- op_function("mx.varg.symbol.", "_rnn_param_concat")(c(parts, dim = 0))
  layer <- mx.symbol.RNN(mx.symbol.Variable("data"), parameters,
    state_size = 3, num_layers = 1, mode = "gru"
  )
  shapes <- layer$infer.shape(list(data = c(2, 5, 4), biases = 18))
  expect_equal(shapes$arg.shapes$weights, 45)
})

test_that("a layer that cannot run is refused in the user's terms", {
  shapes_of <- function(dims, ...) {
    op_symbol("RNN", list(state_size = 3, num_layers = 1, ...))$infer.shape(dims)
  }
  data <- list(op_data = c(2, 5, 4))
  expect_error(shapes_of(list(op_data = c(2, 5)), mode = "gru"), "features, batch and steps")
  expect_error(shapes_of(c(data, op_parameters = 60), mode = "gru"), "need 63 for 2 features")
  expect_error(shapes_of(data, mode = "gru", projection_size = 2), "needs `mode` = \"lstm\"")
  expect_error(shapes_of(data, mode = "lstm", lstm_state_clip_max = 1), "Give both")
})

test_that("only a layer that is unrolled has a limit on its steps", {
  shapes_of <- function(steps, ...) {
    layer <- op_symbol("RNN", list(state_size = 3, num_layers = 2, mode = "lstm", ...))
    layer$infer.shape(list(op_data = c(2, 5, steps)))
  }
  expect_equal(shapes_of(2e9)$out.shapes[[1]], c(3, 5, 2e9))
  expect_error(
    shapes_of(2e9, lstm_state_clip_min = 0, lstm_state_clip_max = 2),
    "2000000000 steps, but at most 25000", class = "mxnet_error_shape"
  )
  expect_error(shapes_of(12501, projection_size = 2, bidirectional = TRUE), "at most 12500")
})
