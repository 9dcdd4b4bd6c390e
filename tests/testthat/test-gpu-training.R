lenet <- function() {
  net <- mx.symbol.Variable("data")
  for (filters in c(20, 50)) {
    net <- mx.symbol.tanh(mx.symbol.Convolution(net, kernel = c(5, 5), num_filter = filters))
    net <- mx.symbol.Pooling(net, pool_type = "max", kernel = c(2, 2), stride = c(2, 2))
  }
  net <- mx.symbol.tanh(mx.symbol.FullyConnected(net, num_hidden = 500))
  mx.symbol.SoftmaxOutput(mx.symbol.FullyConnected(net, num_hidden = 10))
}

small_resnet <- function() {
  unit <- function(x, filters, size = 3, stride = 1) {
    mx.symbol.BatchNorm(fix_gamma = FALSE, mx.symbol.Convolution(x,
      kernel = c(size, size), stride = c(stride, stride), pad = c(size, size) %/% 2,
      num_filter = filters, no_bias = TRUE
    ))
  }
  x <- mx.symbol.relu(unit(mx.symbol.Variable("data"), 8))
  x <- mx.symbol.relu(unit(mx.symbol.relu(unit(x, 8)), 8) + x)
  x <- mx.symbol.relu(unit(mx.symbol.relu(unit(x, 16, stride = 2)), 16) + unit(x, 16, 1, 2))
  x <- mx.symbol.Pooling(x, pool_type = "avg", kernel = c(1, 1), global_pool = TRUE)
  mx.symbol.SoftmaxOutput(mx.symbol.FullyConnected(x, num_hidden = 4))
}

lstm <- function() {
  rnn.graph(
    num_rnn_layer = 1, input_size = 11, num_embed = 8, num_hidden = 24, num_decode = 4,
    loss_output = "softmax", config = "seq-to-one", cell_type = "lstm"
  )
}

# Each task has 20 batches.

fashion_task <- function() {
  folder <- Sys.getenv("FASHION_MNIST", "/usr/share/datasets/fashion-mnist")
  is_demanded <- nzchar(Sys.getenv("FASHION_MNIST"))
  testthat::skip_if_not(is_demanded || dir.exists(folder), "Fashion-MNIST is not here.")
  batches <- mx.io.MNISTIter(
    image = file.path(folder, "t10k-images-idx3-ubyte.gz"),
    label = file.path(folder, "t10k-labels-idx1-ubyte.gz"),
    batch.size = 320, shuffle = FALSE, silent = TRUE
  )
  batches$reset()
  batches$iter.next()
  first <- lapply(batches$value(), as.array)
  list(symbol = lenet(), x = first$data, y = first$label, batch = 16, rate = 0.01)
}

# Images whose brightness gives their class away.
brightness_task <- function() {
  set.seed(1)
  y <- rep(0:3, 40)
  x <- array(rnorm(432 * 160) + rep(y / 2, each = 432), c(12, 12, 3, 160))
  list(symbol = small_resnet(), x = x, y = y, batch = 8, rate = 0.01)
}

# Sequences in which one symbol is the commonest.
counting_task <- function() {
  set.seed(1)
  y <- rep(0:3, 80)
  x <- vapply(y, function(class) sample(c(rep(class, 8), sample(0:10, 4))), numeric(12))
  list(symbol = lstm(), x = x, y = y, batch = 16, rate = 0.5)
}

train_on <- function(task, ctx, ...) {
  mx.set.seed(1)
  mx.model.FeedForward.create(task$symbol, task$x, task$y,
    ctx = ctx, num.round = 1, array.batch.size = task$batch, array.layout = "colmajor",
    learning.rate = task$rate, momentum = 0.9, initializer = mx.init.Xavier(), verbose = FALSE, ...
  )
}

# A metric in R makes the host wait for the device after every step.
train_with_losses <- function(task, ctx, ...) {
  losses <- numeric()
  recorder <- mx.metric.custom("loss", function(label, pred) {
    picked <- as.array(pred)[cbind(as.array(label) + 1, seq_along(as.array(label)))]
    losses <<- c(losses, -mean(log(picked)))
    0
  })
  model <- train_on(task, ctx, eval.metric = recorder, ...)
  list(losses = losses, model = model)
}

predict_on <- function(model, task, ctx) {
  predict(model, task$x, ctx = ctx, array.batch.size = 64, array.layout = "colmajor")
}

# What the stand-in for CUDA has been asked to do, or NULL on any other device.
stand_in_counts <- function() {
  path <- Sys.getenv("MXNET_STAND_IN")
  if (nzchar(path)) {
    counts <- .C(getNativeSymbolInfo("stand_in_counts", dyn.load(path)), integer(5))[[1]]
    stats::setNames(counts, c("kernels", "graphs", "pinned", "convolutions", "recurrences"))
  }
}

test_that("a repeated prediction of one batch replays its CUDA graph, on the current weights", {
  skip_if(is.null(stand_in_counts()), "Only the stand-in for CUDA counts replays.")
  model <- fit()
  rows <- iris_x[1:3, ]
  predict(model, rows, mx.gpu())
  before <- stand_in_counts()
  for (call in 1:3) {
    mx.nd.negative(model$arg.params$fc_weight, out = model$arg.params$fc_weight)
    expect_equal(predict(model, rows, mx.gpu()), predict(model, rows), tolerance = 1e-5)
  }
  expect_identical((stand_in_counts() - before)[["graphs"]], 3L)
})

expect_follows_cpu <- function(task, by_cudnn) {
  expected <- train_with_losses(task, mx.cpu())
  testthat::expect_length(expected$losses, 20)
  testthat::expect_lt(mean(tail(expected$losses, 5)), 0.9 * mean(head(expected$losses, 5)))

  before <- stand_in_counts()
  actual <- train_with_losses(task, mx.gpu())
  testthat::expect_lt(max(abs(actual$losses - expected$losses)), 1e-3)
  if (!is.null(before)) {
    used <- stand_in_counts() - before
    testthat::expect_gte(used[["graphs"]], 19)
    testthat::expect_gt(min(used[c("kernels", "pinned", by_cudnn)]), 0)
  }

  # Here the host runs ahead of the device, and the seed must still repeat the run exactly.
  again <- train_on(task, mx.gpu())
  weights <- function(model) lapply(c(model$arg.params, model$aux.params), as.array)
  testthat::expect_identical(weights(again), weights(actual$model))

  # Arrays that are made between two predictions share no memory with the cached step.
  wanted <- predict_on(again, task, mx.cpu())
  kept <- list()
  for (call in 1:2) {
    given <- predict_on(again, task, mx.gpu())
    testthat::expect_lt(max(abs(given - wanted)), 1e-4)
    testthat::expect_true(all(vapply(kept, function(x) all(as.array(x) == 1), TRUE)))
    sizes <- unique(round(2^seq(12, 21, by = 1 / 16)))
    if (call == 1) kept <- lapply(sizes, mx.nd.ones, ctx = mx.gpu())
  }
}

test_that("LeNet follows the CPU's losses on Fashion-MNIST, with each batch uploaded", {
  skip_without_gpu()
  withr::local_envvar(MXNET_GPU_RESIDENT_DATA = "0")
  expect_follows_cpu(fashion_task(), "convolutions")
})

test_that("a small ResNet follows the CPU's losses", {
  skip_without_gpu()
  expect_follows_cpu(brightness_task(), "convolutions")
})

test_that("an LSTM follows the CPU's losses", {
  skip_without_gpu()
  expect_follows_cpu(counting_task(), "recurrences")
})

skip_without_bfloat16 <- function() {
  skip_without_gpu()
  tryCatch(
    predict(fit(), iris_x, mx.gpu(), precision = "bfloat16"),
    mxnet_error_unsupported = function(error) testthat::skip("The GPU has no bfloat16.")
  )
}

test_that("bfloat16 follows float32's losses within 2%, and leaves float32 weights", {
  skip_without_bfloat16()
  task <- brightness_task()
  expected <- train_with_losses(task, mx.cpu())
  actual <- train_with_losses(task, mx.gpu(), precision = "bfloat16")
  differences <- abs(actual$losses / expected$losses - 1)
  expect_lt(max(differences), 0.02)
  expect_gt(max(differences), 1e-4)

  params <- c(actual$model$arg.params, actual$model$aux.params)
  expect_setequal(vapply(params, mx.dtype, ""), "float32")
  weights <- unlist(weights_of(actual$model))
  rounded <- as.array(mx.nd.cast(mx.nd.array(weights), dtype = "bfloat16"))
  expect_gt(mean(weights != rounded), 0.99)
})

# One step from the same weights, with the change in each parameter and the device's memory in use.
one_step <- function(symbol, x, y, ctx, ...) {
  task <- list(symbol = symbol, x = x, y = y, batch = length(y), rate = 1)
  params <- function(model) lapply(c(model$arg.params, model$aux.params), as.array)
  start <- params(train_on(replace(task, "rate", 0), mx.cpu()))
  gc()
  idle <- mx.memory(ctx)$live
  bytes <- NULL
  model <- train_on(task, ctx, ..., batch.end.callback = function(...) {
    bytes <<- mx.memory(ctx)$live - idle
  })
  is_weight <- names(start) %in% names(model$arg.params)
  list(changes = Map(function(a, b, w) a - w * b, params(model), start, is_weight), bytes = bytes)
}

largest_error <- function(actual, expected) {
  norm <- function(x) sqrt(sum(x^2))
  max(mapply(function(a, e) norm(a - e) / norm(e), actual$changes, expected$changes))
}

test_that("long sums of statistics are right, and bfloat16 takes at most 0.6 of the memory", {
  skip_without_bfloat16()
  set.seed(1)
  y <- rep(0:3, 4)
  x <- array(rnorm(3072 * 16) + rep(y / 2, each = 3072), c(32, 32, 3, 16))
  symbol <- small_resnet()
  expected <- one_step(symbol, x, y, mx.cpu())
  withr::local_envvar(MXNET_GPU_RESIDENT_DATA = "0")
  wide <- one_step(symbol, x, y, mx.gpu())
  narrow <- one_step(symbol, x, y, mx.gpu(), precision = "bfloat16")
  expect_lt(largest_error(wide, expected), 0.03)
  expect_lt(largest_error(narrow, expected), 0.15)
  expect_lt(narrow$bytes / wide$bytes, 0.6)
})

# ResNet-50's first layers: a pooled stem, and bottlenecks with and without a projection.
bottlenecks <- function(width) {
  unit <- function(x, filters, size = 1) {
    mx.symbol.BatchNorm(fix_gamma = FALSE, mx.symbol.Convolution(x,
      kernel = c(size, size), pad = c(size, size) %/% 2, num_filter = filters, no_bias = TRUE
    ))
  }
  branch <- function(x) unit(mx.symbol.relu(unit(x, width)), 2 * width)
  x <- mx.symbol.relu(unit(mx.symbol.Variable("data"), width, 3)) |>
    mx.symbol.Pooling(pool_type = "max", kernel = c(3, 3), stride = c(2, 2), pad = c(1, 1))
  x <- mx.symbol.relu(branch(x) + unit(x, 2 * width))
  for (block in 1:2) x <- mx.symbol.relu(branch(x) + x)
  x <- mx.symbol.Pooling(x, pool_type = "avg", kernel = c(8, 8), stride = c(8, 8))
  mx.symbol.SoftmaxOutput(mx.symbol.FullyConnected(x, num_hidden = 4), name = "softmax")
}

without_merging <- function(code) withr::with_envvar(c(MXNET_DISABLE_REWRITES = "launches"), code)

test_that("merged pooling, signs and paired sums give the CPU's step, in packs or not", {
  skip_without_gpu()
  set.seed(1)
  y <- rep(0:3, 4)
  x <- array(rnorm(2883 * 16) + rep(y / 2, each = 2883), c(31, 31, 3, 16))
  for (width in c(8, 6)) {
    symbol <- bottlenecks(width)
    expected <- one_step(symbol, x, y, mx.cpu())
    withr::with_envvar(c(MXNET_CUDA_ALLOW_TF32 = "0"), {
      expect_lt(largest_error(one_step(symbol, x, y, mx.gpu()), expected), 0.01)
    })
  }
  skip_without_bfloat16()
  symbol <- bottlenecks(8)
  narrow <- function() one_step(symbol, x, y, mx.gpu(), precision = "bfloat16")
  expect_lt(largest_error(narrow(), without_merging(narrow())), 0.05)
})

test_that("merging moves a quarter fewer bytes through a step of bottlenecks", {
  shapes <- list(data = c(64, 64, 3, 16), softmax_label = 16)
  bytes <- function() gpu_step_counts(bottlenecks(16), shapes, "bfloat16")$bytes
  expect_lt(bytes() / without_merging(bytes()), 0.75)
})

test_that("a maximum's gradient goes to its first element, and nowhere from NaN", {
  skip_without_gpu()
  set.seed(1)
  pooled <- function(x) {
    mx.nd.Pooling(x * 2, pool_type = "max", kernel = c(3, 2), stride = c(2, 1), pad = c(1, 0))
  }
  x <- array(sample(c(-Inf, 0:2, NaN), 7 * 5 * 8 * 2, TRUE, c(4, 9, 9, 9, 1)), c(7, 5, 8, 2))
  weights <- array(sample(9, 4 * 4 * 8 * 2, TRUE), c(4, 4, 8, 2))
  both <- mx.compile(function(x) list(pooled(x), mx.grad(function(x) sum(pooled(x) * weights))(x)))
  on <- function(ctx) lapply(both(mx.nd.array(x, ctx)), as.array)
  expect_identical(on(mx.gpu()), on(mx.cpu()))
})

# No count of channels is a multiple of 8, and the sizes of the products are odd.
odd_network <- function() {
  x <- mx.symbol.Convolution(mx.symbol.Variable("data"), kernel = c(3, 2), num_filter = 6)
  x <- mx.symbol.Pooling(mx.symbol.relu(x), pool_type = "max", kernel = c(2, 2))
  grouped <- mx.symbol.Convolution(x, kernel = c(1, 1), num_filter = 4, num_group = 2)
  spread <- mx.symbol.Deconvolution(x, kernel = c(3, 3), pad = c(1, 1), num_filter = 3)
  x <- mx.symbol.concat(list(grouped, spread), 2, dim = 1)
  x <- mx.symbol.FullyConnected(x, num_hidden = 35)
  mx.symbol.LinearRegressionOutput(mx.symbol.FullyConnected(x, num_hidden = 1))
}

# Each block's two gradients are added by a convolution, and its ReLU keeps only signs.
pointwise_residuals <- function() {
  pointwise <- function(x) mx.symbol.Convolution(x, kernel = c(1, 1), num_filter = 8)
  x <- mx.symbol.relu(pointwise(mx.symbol.Variable("data")))
  x <- mx.symbol.Pooling(x, pool_type = "max", kernel = c(3, 3), stride = c(2, 2), pad = c(1, 1))
  for (block in 1:2) x <- mx.symbol.relu(pointwise(mx.symbol.relu(pointwise(x))) + x)
  mx.symbol.LinearRegressionOutput(mx.symbol.FullyConnected(x, num_hidden = 1))
}

expect_exact_in_bfloat16 <- function(symbol, dim, density = function(dim) 1 / 7) {
  set.seed(1)
  sparse <- function(dim) {
    array(sample(-1:1, prod(dim), TRUE, prob = c(1, 2 / density(dim) - 2, 1)), dim)
  }
  x <- sparse(dim)
  shapes <- mx.symbol.infer.shape(symbol, data = dim(x))$arg.shapes
  start <- lapply(shapes[!grepl("data|label", names(shapes))], \(dim) mx.nd.array(sparse(dim)))
  train <- function(rounds, y, ...) {
    mx.model.FeedForward.create(symbol, x, y,
      num.round = rounds, arg.params = start, array.layout = "colmajor", verbose = FALSE,
      learning.rate = 1, rescale.grad = 1, ...
    )
  }
  model <- train(0, numeric(9))
  outputs <- predict(model, x)
  testthat::expect_gt(sd(outputs), 0)
  testthat::expect_identical(predict(model, x, mx.gpu(), precision = "bfloat16"), outputs)

  y <- drop(outputs) + rep(c(1, -1, 1), 3)
  expected <- weights_of(train(1, y))
  testthat::expect_false(any(mapply(identical, expected, weights_of(model))))
  actual <- weights_of(train(1, y, ctx = mx.gpu(), precision = "bfloat16"))
  testthat::expect_identical(actual, expected)
}

test_that("bfloat16 is exact on small whole numbers, in layers of odd sizes and in residuals", {
  skip_without_bfloat16()
  expect_exact_in_bfloat16(odd_network(), c(6, 5, 3, 9))
  # With few weights in the last layer, no sum outgrows the eight bits that bfloat16 has.
  density <- function(dim) if (length(dim) == 2) 1 / 150 else 1 / 4
  expect_exact_in_bfloat16(pointwise_residuals(), c(44, 44, 3, 9), density)
})

test_that("the counted launches are those that CUDA is given", {
  skip_if(is.null(stand_in_counts()), "Only the stand-in for CUDA counts launches.")
  task <- brightness_task()
  label <- grep("label$", arguments(task$symbol), value = TRUE)
  shapes <- stats::setNames(list(c(12, 12, 3, 8), 8), c("data", label))
  launches <- function(precision) {
    withr::local_envvar(MXNET_GPU_RESIDENT_DATA = "0")
    seen <- list()
    train_on(task, mx.gpu(), precision = precision, batch.end.callback = function(...) {
      seen[[length(seen) + 1]] <<- stand_in_counts()
    })
    # The second step is the one that is captured. The dense layer calls cuBLAS three times.
    sum((seen[[2]] - seen[[1]])[c("kernels", "convolutions")]) + 3
  }
  for (precision in c("float32", "bfloat16")) {
    expect_equal(launches(precision), gpu_step_counts(task$symbol, shapes, precision)$launches)
  }
})
