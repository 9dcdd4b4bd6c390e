small_rnn <- function(config = "seq-to-one", cell_type = "lstm", ..., layers = 1, num_decode = 2,
                      loss_output = "softmax", build = rnn.graph) {
  build(
    num_rnn_layer = layers, input_size = 5, num_embed = 4, num_hidden = 8, num_decode = num_decode,
    loss_output = loss_output, config = config, cell_type = cell_type, ...
  )
}

# Sequences of the words 1 to 4, some with a step of padding. The class is whether the first word
# is above 2, so the network has to carry that to the end.
recall_buckets <- function(sizes = c(`3` = 50, `5` = 45, `7` = 38), seed = 1) {
  withr::local_seed(seed)
  Map(function(size, steps) {
    data <- matrix(sample(4, steps * size, replace = TRUE), steps)
    data[steps, stats::runif(size) < 0.5] <- 0
    list(data = data, label = as.numeric(data[1, ] > 2))
  }, sizes, as.numeric(names(sizes)))
}

fit_buckets <- function(symbol, batches, ..., initializer = mx.init.uniform(0.3)) {
  mx.set.seed(1)
  mx.model.buckets(symbol, batches, ..., initializer = initializer, verbose = FALSE)
}

# Without the states, whose dims follow the batch.
trained_weights <- function(model) {
  weights_of(model)[is_weight_name(names(model$arg.params))]
}

expect_close_weights <- function(model, expected, within = 1e-5) {
  actual <- unlist(trained_weights(model))
  expected <- unlist(trained_weights(expected))
  testthat::expect_identical(names(actual), names(expected))
  testthat::expect_lt(max(abs(actual - expected)), within)
}
