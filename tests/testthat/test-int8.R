# A model with random weights, for samples of dim `features`.
untrained <- function(symbol, features) {
  shapes <- mx.symbol.infer.shape(symbol, data = c(features, 1))$arg.shapes
  shapes$data <- NULL
  params <- lapply(shapes, function(dim) {
    mx.nd.array(array(stats::rnorm(prod(dim), sd = 1 / sqrt(dim[[1]])), dim))
  })
  structure(list(symbol = symbol, arg.params = params), class = "MXFeedForwardModel")
}

in_int8 <- function(model, x, ...) {
  predict(model, x, array.layout = "colmajor", precision = "int8", ...)
}

in_float32 <- function(model, x) predict(model, x, array.layout = "colmajor")

two_layers <- function(inner = 100, outer = 70) {
  untrained(dense(outer, "second", mx.symbol.relu(dense(inner, "first"))), 5)
}

samples <- function(count, features = 5) matrix(stats::rnorm(features * count), features)

test_that("int8 rounds each sample's features and each unit's weights to their own levels", {
  withr::local_seed(1)
  model <- two_layers()
  x <- samples(19)
  # Whole numbers are the same features on every instruction set.
  x[] <- round(x * 20)
  model$arg.params[c("first_weight", "first_bias")] <- lapply(
    model$arg.params[c("first_weight", "first_bias")], function(w) mx.nd.round(w * 20)
  )
  w <- weights_of(model)
  to_levels <- function(x, levels) {
    apply(x, 2, function(v) round(v / max(abs(v)) * levels) * max(abs(v)) / levels)
  }
  features <- pmax(crossprod(w$first_weight, x) + c(w$first_bias), 0)
  expected <- crossprod(to_levels(w$second_weight, 127), to_levels(features, 255))
  results <- list()
  on_each_instruction_set(ctx = mx.cpu(), function(...) {
    results[[length(results) + 1]] <<- in_int8(model, x)
  })
  error <- function(y) stats::median(abs(y - c(w$second_bias) - expected))
  expect_lt(error(results[[1]]), error(in_float32(model, x)) / 1000)
  for (result in results[-1]) expect_equal(result, results[[1]], tolerance = 1e-6)
})

test_that("int8 is never the default, and a sample's result does not depend on its batch", {
  withr::local_seed(1)
  model <- two_layers()
  x <- samples(30)
  x[, 2] <- x[, 2] * 1e6
  exact <- in_float32(model, x)
  rounded <- in_int8(model, x)
  expect_identical(in_float32(model, x), exact)
  expect_gt(max(abs(rounded - exact)[, -2]), 1e-4)
  expect_lt(max(abs(rounded - exact)[, -2]), 0.05)
  for (size in c(1, 7)) {
    expect_equal(in_int8(model, x, array.batch.size = size)[, -2], rounded[, -2], tolerance = 1e-4)
  }
})

test_that("int8 follows a write to the weights, at every size of batch", {
  withr::local_seed(1)
  model <- two_layers()
  model$arg.params$second_bias <- mx.nd.zeros(70)
  x <- samples(12)
  predict_all <- function() lapply(1:6, function(size) in_int8(model, x, array.batch.size = size))
  before <- predict_all()
  mx.nd.negative(model$arg.params$second_weight, out = model$arg.params$second_weight)
  expect_identical(predict_all(), lapply(before, `-`))
})

test_that("sizes of batch share one packed copy of the weights", {
  withr::local_seed(1)
  model <- two_layers(1024, 1024)
  live_after <- function(size) {
    in_int8(model, samples(size))
    gc()
    mx.memory()$live
  }
  first <- live_after(1)
  expect_lt(live_after(2) - first, 1024^2 / 4)
})

test_that("narrow layers, and those that take the user's own columns, stay in float32", {
  withr::local_seed(1)
  data <- mx.symbol.Variable("data")
  joined <- mx.symbol.concat(list(data * 2, dense(64, "inner")), 2, dim = 1)
  x <- samples(9, 80) * 10^rep(-3:4, 10)
  for (symbol in list(
    dense(64), dense(64, data = joined), dense(63, data = dense(64, "inner")),
    dense(64, data = dense(63, "inner")), dense(64, data = data + dense(80, "inner")),
    dense(64, data = data * mx.symbol.sigmoid(dense(80, "inner")))
  )) {
    model <- untrained(symbol, 80)
    expect_identical(in_int8(model, x), in_float32(model, x))
  }
})

test_that("what follows an int8 product is the same whether or not it is folded in", {
  withr::local_seed(1)
  layer <- function(x, name) {
    mx.symbol.FullyConnected(x, num.hidden = 72, flatten = FALSE, name = name)
  }
  x <- layer(mx.symbol.Variable("data"), "first")
  y <- layer(x, "second")
  gelu <- mx.symbol.LeakyReLU(y, act.type = "gelu")
  rows <- mx.symbol.Reshape(y, shape = c(3, 72, 0))
  for (symbol in list(
    gelu, x + y, mx.symbol.tanh(y + x) + x, y + x + x, y + y,
    y + layer(x, "third"), mx.symbol.broadcast_add(y, mx.symbol.mean(x, axis = 1, keepdims = TRUE)),
    mx.symbol.broadcast_add(rows, mx.symbol.max(rows, axis = 1, keepdims = TRUE))
  )) {
    model <- untrained(symbol, c(5, 3))
    data <- array(stats::rnorm(5 * 3 * 4), c(5, 3, 4))
    folded <- in_int8(model, data)
    apart <- withr::with_envvar(
      c(MXNET_DISABLE_REWRITES = "epilogue,packing"), in_int8(model, data)
    )
    # The folded GELU is a shorter formula.
    expect_lt(max(abs(folded - apart)), if (identical(symbol, gelu)) 2.1e-4 else 1e-5)
    expect_gt(max(abs(folded - in_float32(model, data))), 1e-3)
  }
})

test_that("a feature or a weight that is not finite gives NaN in int8, and only where it reaches", {
  withr::local_seed(1)
  model <- untrained(dense(70, "second", mx.symbol.exp(dense(100, "first"))), 5)
  x <- samples(4)
  x[, 2] <- 1e6
  weight <- as.array(model$arg.params$second_weight)
  weight[17, 3] <- NaN
  model$arg.params$second_weight <- mx.nd.array(weight)
  y <- in_int8(model, x)
  expect_identical(is.nan(y), row(y) == 3 | col(y) == 2)
})

test_that("a text model, and a fit that has it as its base, predict in int8", {
  withr::local_seed(1)
  folder <- local_text_folder(has_head = TRUE, config = list(hidden_size = 64))
  file <- file.path(folder, "model.safetensors")
  mx.nd.save(filename = file, lapply(mx.nd.load(file), function(tensor) {
    dim <- replace(dim(tensor), dim(tensor) == 8, 64)
    mx.nd.array(array(stats::rnorm(prod(dim), mean = length(dim) == 1, sd = 0.1), dim))
  }))
  model <- mx.pretrained(folder, verbose = FALSE)
  rows <- data.frame(text = rep(c("good cat", "the bad dog"), 10), y = rep(0:1, 10) + 0.5)
  fit <- mx.fit(y ~ text, rows, base = model, epochs = 1, verbose = FALSE)
  for (run in list(
    function(...) mx.embed(model, rows$text, ...),
    function(...) predict(model, rows$text, type = "link", ...),
    function(...) predict(fit, rows, ...)
  )) {
    expect_false(identical(run(precision = "int8"), run()))
    expect_equal(run(precision = "int8"), run(), tolerance = 0.1)
    expect_error(run(precision = NA), "`precision` must be one of")
  }
})

test_that("a precision that is unknown, or that the device lacks, is an error", {
  model <- two_layers()
  x <- samples(2)
  expect_error(predict(model, x, precision = "int4"), "`precision` must be one of")
  expect_error(predict(model, x, precision = "bfloat16"), class = "mxnet_error_unsupported")
  skip_without_gpu()
  expect_error(in_int8(model, x, ctx = mx.gpu()), "int8.*needs the CPU",
    class = "mxnet_error_unsupported"
  )
})
