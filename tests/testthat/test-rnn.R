words <- cbind(c(1, 4, 2, 3), c(2, 2, 1, 0))

random_params <- function(net, ...) {
  withr::local_seed(1)
  shapes <- infer_network(net, list(...), list(label = 8))$arguments
  lapply(shapes[is_weight_name(names(shapes))], function(dim) array(rnorm(prod(dim), 0, 0.5), dim))
}

run_once <- function(net, params, data = words, ...) {
  batch <- mx.io.arrayiter(data, batch.size = last(dim(data)))
  lapply(mx.infer.rnn.one(batch, net, params, NULL, ...), as.array)
}

test_that("networks have the names that scripts use, and leave the name counters alone", {
  counter <- function() {
    nodes <- list(mx.symbol.Reshape(dense(1), shape = -1), mx.symbol.FullyConnected(num_hidden = 1))
    as.numeric(gsub("\\D", "", vapply(nodes, outputs, "")))
  }
  before <- counter()
  net <- small_rnn("one-to-one", masking = TRUE, output_last_state = TRUE)
  small_rnn("one-to-one", build = rnn.graph.unroll, seq_len = 2)
  expect_equal(counter(), before + 1)
  expect_equal(arguments(net), c(
    "data", "embed.weight", "rnn.params.weight", "rnn.state", "rnn.state.cell", "seq.mask",
    "cls.weight", "cls.bias", "label"
  ))
  nodes <- c("embed", "swap_pre", "RNN", "RNN_state", "mask", "swap_post", "decode", "loss")
  expect_equal(setdiff(paste0(nodes, "_output"), outputs(internals(net))), character())
  expect_equal(
    arguments(small_rnn(cell_type = "gru", loss_output = NULL, prefix = "a.")),
    c("data", "a.embed.weight", "a.rnn.params.weight", "a.rnn.state")
  )
})

test_that("an unrolled LSTM computes what the fused one does", {
  for (config in c("seq-to-one", "one-to-one")) {
    unrolled <- small_rnn(config, layers = 2, masking = TRUE, build = rnn.graph.unroll, seq_len = 4)
    params <- random_params(unrolled, data = c(4, 2))
    # The fused layer has the forget gate before the new values.
    units <- c(matrix(1:32, 8)[, c(1, 3, 2, 4)])
    parts <- c("l1.i2h.", "l1.h2h.", "l2.i2h.", "l2.h2h.")
    params$rnn.params.weight <- unname(unlist(c(
      lapply(params[paste0(parts, "weight")], function(weight) weight[, units]),
      lapply(params[paste0(parts, "bias")], function(bias) bias[units])
    )))
    run <- function(net) run_once(net, params, input.params = list(seq.mask = 4:3))
    fused <- small_rnn(config, layers = 2, masking = TRUE)
    expect_equal(run(unrolled), run(fused), tolerance = 1e-5)
  }
})

test_that("an unrolled GRU follows its formula", {
  net <- small_rnn("one-to-one", "gru", loss_output = NULL, build = rnn.graph.unroll, seq_len = 4)
  p <- random_params(net, data = c(4, 2))
  layer <- function(name, x) {
    crossprod(p[[paste0(name, ".weight")]], x) + c(p[[paste0(name, ".bias")]])
  }
  h <- matrix(0, 8, 2)
  states <- run_once(net, p)[[1]]
  for (t in 1:4) {
    x <- p$embed.weight[, words[t, ] + 1]
    gates <- plogis(layer("l1.gates.i2h", x) + layer("l1.gates.h2h", h))
    new <- tanh(layer("l1.trans.i2h", x) + layer("l1.trans.h2h", h * gates[9:16, ]))
    h <- h + gates[1:8, ] * (new - h)
    expect_equal(states[, t, ], h, tolerance = 1e-5)
  }
})

test_that("feeding the states back, a step at a time, gives the whole sequence's outputs", {
  for (cell in c("lstm", "gru")) {
    build <- function(...) small_rnn("one-to-one", cell, layers = 2, output_last_state = TRUE, ...)
    net <- build()
    inner <- internals(net)
    last_states <- lapply(grep("^RNN_state.*output", outputs(inner)), inner$get.output)
    fused <- mx.symbol.Group(c(list(net), last_states))
    unrolled <- lapply(c(4, 1), function(steps) build(build = rnn.graph.unroll, seq_len = steps))
    p <- c(random_params(fused, data = c(4, 2)), random_params(unrolled[[1]], data = c(4, 2)))
    unroll <- function(data, net, ...) mx.infer.rnn.one.unroll(data, net, 8, p, NULL, ...)
    a <- b <- NULL
    for (t in 1:4) {
      step <- words[t, , drop = FALSE]
      a <- run_once(fused, p, step, input.params = if (t > 1) setNames(a[-1], state_names(net)))
      b <- unroll(mx.nd.array(step), unrolled[[2]], init_states = b[-1])
    }
    expect_equal(a$loss_output, run_once(net, p)[[1]][, c(4, 8)], tolerance = 1e-5)
    whole <- as.array(unroll(words, unrolled[[1]])$loss_output)
    expect_equal(as.array(b$loss_output), whole[, c(4, 8)], tolerance = 1e-5)
  }
})

test_that("first states may come from another network", {
  encoder <- small_rnn(loss_output = NULL, prefix = "en.")
  first <- list(list(h = encoder, c = encoder))
  decoder <- small_rnn(build = rnn.graph.unroll, seq_len = 4, init.state = first)
  expect_equal(state_names(decoder), c("en.rnn.state", "en.rnn.state.cell"))
  start <- mx.symbol.expand_dims(encoder, axis = 0)
  fused <- small_rnn(rnn.state = start, rnn.state.cell = start)
  expect_equal(state_names(fused), state_names(decoder))
  expect_equal(dim(run_once(fused, random_params(fused, data = c(4, 2)))[[1]]), c(2, 2))
})

test_that("a series is fitted at each step, and predicted without labels", {
  withr::local_seed(1)
  x <- array(runif(2 * 5 * 64, -1, 1), c(2, 5, 64))
  y <- x
  y[2, , ] <- rbind(0, x[1, 1:4, ])
  net <- rnn.graph(
    1,
    num_hidden = 8, num_decode = 2, loss_output = "linear", config = "one-to-one", cell_type = "gru"
  )
  model <- fit_buckets(
    net, mx.io.arrayiter(x, y, 8),
    metric = mx.metric.mse, num.round = 30, optimizer = mx.opt.create("adamw", 0.02)
  )
  expect_lt(mean((c(predict(model, x)) - c(y))^2), 0.01)
  for (loss in c("logistic", "MAE")) {
    net <- small_rnn("one-to-one", loss_output = loss, num_decode = 1, bidirectional = TRUE)
    model <- fit_buckets(net, mx.io.arrayiter(words, words > 1, 2))
    expect_equal(dim(predict(model, words, array.layout = "colmajor")), c(1, 8))
  }
})

test_that("mistakes are named", {
  refuses <- function(pattern, call) expect_error(call, pattern, class = "mxnet_error")
  refuses("`config`", small_rnn("one-to-many"))
  refuses("`cell_type`", small_rnn(cell_type = NULL))
  refuses("`loss_output`", small_rnn(loss_output = "mae"))
  refuses("`input_size`", rnn.graph(1, NULL, 4, 8, config = "seq-to-one", cell_type = "gru"))
  refuses("`init.state`", small_rnn(build = rnn.graph.unroll, seq_len = 2, init.state = list(1)))
  net <- small_rnn(cell_type = "gru")
  params <- random_params(net, data = c(4, 2))
  refuses("rnn.state.cell", run_once(net, params, input.params = list(rnn.state.cell = 1)))
  refuses("8 x 2 x 1", run_once(net, params, input.params = list(rnn.state = matrix(0, 8, 3))))
  refuses("cls.bias", run_once(net, params[1:3]))
  refuses("list of 1 arrays", mx.infer.rnn.one.unroll(words, net, 8, params, NULL, list(1, 2)))
  refuses("`model`", mx.infer.rnn(mx.io.arrayiter(words), NULL))
})

test_that("the last states are found under the names of both eras", {
  net <- small_rnn(output_last_state = TRUE)
  inner <- internals(net)
  names <- c("RNN_state", "RNN_state_cell", "RNN_state_output", "RNN_statecell_output")
  states <- lapply(names, function(name) inner$get.output(which(inner$outputs %in% name)))
  values <- run_once(mx.symbol.Group(states), random_params(net, data = c(4, 2)))
  expect_named(values, names)
  expect_identical(unname(values[1:2]), unname(values[3:4]))
  expect_false(identical(values[[1]], values[[2]]))
  layer <- mx.symbol.RNN(state_size = 1, num_layers = 1, mode = "lstm", state_outputs = TRUE)
  expect_identical(anyDuplicated(outputs(internals(layer))), 0L)
})

test_that("with masking, padding changes neither outputs nor last states", {
  sentence <- c(3, 0, 1, 2)
  run <- function(net, params, steps) {
    data <- matrix(c(sentence, numeric(steps - 4)))
    batches <- mx.io.bucket.iter(setNames(list(list(data = data)), steps), 1)
    lapply(unname(mx.infer.rnn.one(batches, net, params, NULL)), as.array)
  }
  fused <- function(steps, ..., output_last_state = FALSE) {
    net <- small_rnn(..., layers = 2, output_last_state = output_last_state)
    inner <- internals(net)
    mx.symbol.Group(c(net, lapply(grep("^RNN_state.*output", outputs(inner)), inner$get.output)))
  }
  builders <- list(
    function(...) fused(..., bidirectional = TRUE),
    function(...) fused(..., bidirectional = TRUE, output_last_state = TRUE),
    function(...) fused(..., output_last_state = TRUE),
    function(steps, ...) {
      small_rnn(
        ...,
        layers = 2, output_last_state = TRUE, build = rnn.graph.unroll, seq_len = steps
      )
    }
  )
  for (build in builders) {
    for (cell in c("lstm", "gru", "rnn_relu")) {
      plain <- build(steps = 4, cell_type = cell)
      params <- random_params(plain, data = c(4, 1))
      expected <- run(plain, params, 4)
      for (steps in c(4, 9)) {
        masked <- build(steps = steps, cell_type = cell, masking = TRUE)
        expect_equal(run(masked, params, steps), expected, tolerance = 1e-5)
      }
    }
  }
})

test_that("with masking, padding does not change what a bidirectional network learns", {
  bucket <- recall_buckets(c(`3` = 32))[[1]]
  fit <- function(steps) {
    bucket$data <- rbind(bucket$data, matrix(0, steps - 3, 32))
    batches <- mx.io.bucket.iter(setNames(list(bucket), steps), 8)
    fit_buckets(small_rnn(layers = 2, masking = TRUE, bidirectional = TRUE), batches, num.round = 2)
  }
  expect_close_weights(fit(10), fit(3))
})

test_that("predictions for a shuffling iterator pair with its extracted labels", {
  buckets <- recall_buckets()
  model <- fit_buckets(small_rnn(masking = TRUE), mx.io.bucket.iter(buckets, 8))
  count <- 0
  for (name in names(buckets)) {
    buckets[[name]]$label <- count + seq_along(buckets[[name]]$label)
    count <- max(buckets[[name]]$label)
  }
  in_order <- mx.infer.rnn(mx.io.bucket.iter(buckets, 8), model)
  shuffled <- mx.io.bucket.iter(buckets, 8, shuffle = TRUE)
  predicted <- mx.infer.rnn(shuffled, model)
  expect_equal(predicted, in_order[, mx.io.extract(shuffled, "label")], tolerance = 1e-5)
})

test_that("mx.infer.rnn() refuses a missing value", {
  net <- rnn.graph(1, num_hidden = 2, config = "seq-to-one", cell_type = "gru")
  x <- array(c(1, NA), c(1, 2, 1))
  model <- list(symbol = net, arg.params = random_params(net, data = dim(x)))
  expect_error(mx.infer.rnn(mx.io.arrayiter(x), model), "NA", class = "mxnet_error")
})
