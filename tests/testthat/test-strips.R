# Large batches run in strips on the CPU. Each network here is compared with itself without them.

local_threads <- function(count, frame = parent.frame()) {
  before <- mx.set.num.threads(count)
  withr::defer(mx.set.num.threads(before), frame)
}

# The value of `code`, which must run strips unless they are switched off.
with_strips <- function(is_on, code) {
  withr::local_envvar(MXNET_DISABLE_REWRITES = if (is_on) NA else "strips")
  file <- withr::local_tempfile(fileext = ".json")
  mx.profiler.config(list(filename = file, profile_imperative = FALSE, profile_memory = FALSE))
  mx.profiler.state(MX.PROF.STATE$RUN)
  value <- tryCatch(code, finally = mx.profiler.state(MX.PROF.STATE$STOP))
  expect_identical("Merged" %in% jsonlite::fromJSON(file)$traceEvents$args$kernel, is_on)
  value
}

trained <- function(symbol, x, y, ...) {
  set.seed(1)
  mx.model.FeedForward.create(symbol, x, y,
    num.round = 2, array.batch.size = utils::tail(dim(x), 1), array.layout = "colmajor",
    initializer = mx.init.Xavier(), learning.rate = 0.05, momentum = 0.9, verbose = FALSE, ...
  )
}

expect_same_in_strips <- function(symbol, x, y) {
  plain <- with_strips(FALSE, trained(symbol, x, y))
  model <- with_strips(TRUE, trained(symbol, x, y))
  values <- function(model) lapply(c(model$arg.params, model$aux.params), as.array)
  expect_lt(max(abs(unlist(values(model)) - unlist(values(plain)))), 1e-4)
  # Whichever thread takes a strip, its sums are added in the same order.
  expect_identical(values(trained(symbol, x, y)), values(model))

  predicted <- function(is_on) with_strips(is_on, predict(model, x, array.layout = "colmajor"))
  expect_lt(max(abs(predicted(TRUE) - predicted(FALSE))), 1e-5)
  # Packed weights must follow a write.
  before <- predicted(TRUE)
  for (weight in model$arg.params) mx.nd.clip(weight, -0.05, 0.05, out = weight)
  expect_gt(max(abs(predicted(TRUE) - before)), 1e-3)
  expect_lt(max(abs(predicted(TRUE) - predicted(FALSE))), 1e-5)
}

normalized <- function(x, filters, kernel, ...) {
  mx.symbol.Convolution(x,
    num.filter = filters, kernel = rep(kernel, 2), pad = rep(kernel %/% 2, 2), no.bias = TRUE, ...
  ) |>
    mx.symbol.BatchNorm(fix.gamma = FALSE)
}

residual_network <- function() {
  relu <- mx.symbol.relu
  first <- relu(normalized(mx.symbol.Variable("data"), 20, 3))
  second <- relu(normalized(relu(normalized(first, 20, 3)), 20, 3, num.group = 20) + first)
  mx.symbol.Pooling(relu(normalized(second, 24, 1)),
    pool.type = "avg", kernel = c(2, 2), stride = c(2, 2)
  ) |>
    mx.symbol.Convolution(num.filter = 12, kernel = c(5, 5), stride = c(2, 2)) |>
    mx.symbol.tanh() |>
    mx.symbol.FullyConnected(num.hidden = 3) |>
    mx.symbol.SoftmaxOutput(name = "softmax")
}

for (threads in 2:3) {
  test_that(paste("a residual network is the same in strips, on", threads, "threads"), {
    local_threads(threads)
    set.seed(1)
    x <- array(rnorm(24 * 24 * 3 * 48), c(24, 24, 3, 48))
    expect_same_in_strips(residual_network(), x, rep(0:2, 16))
  })
}

test_that("strips are right on the plainest instruction set, whose products go to the BLAS", {
  local_threads(2)
  before <- mxnet:::set_cpu_instruction_set("baseline")
  withr::defer(mxnet:::set_cpu_instruction_set(before))
  set.seed(1)
  x <- array(rnorm(24 * 24 * 3 * 32), c(24, 24, 3, 32))
  expect_same_in_strips(residual_network(), x, rep(0:1, 16))
})

test_that("a transformer over a large vocabulary is the same in strips", {
  local_threads(2)
  set.seed(1)
  data <- mx.symbol.Variable("data")
  lengths <- mx.symbol.sum(mx.symbol.sign(data), axis = 1)
  symbol <- mx.symbol.Embedding(data, input.dim = 12000, output.dim = 64) |>
    mx.symbol.transformer(64, num.heads = 2, num.hidden = 128, lengths = lengths) |>
    mx.symbol.transformer(64, num.heads = 2, num.hidden = 128, causal = TRUE, dropout = 0.1) |>
    mx.symbol.FullyConnected(num.hidden = 5, flatten = FALSE) |>
    mx.symbol.SoftmaxOutput(preserve.shape = TRUE, grad.scale = 1 / 96, name = "softmax")
  x <- matrix(sample(11999, 96 * 48, replace = TRUE), 96)
  x[row(x) > 2 * col(x)] <- 0
  expect_same_in_strips(symbol, x, x %% 5)
})

test_that("training and prediction free their copy of the data as they end", {
  x <- matrix(runif(1e6), 100)
  symbol <- mx.symbol.Variable("data") |>
    mx.symbol.FullyConnected(num.hidden = 1) |>
    mx.symbol.LinearRegressionOutput()
  gc()
  before <- mx.memory()$live
  model <- mx.model.FeedForward.create(symbol, x, x[1, ],
    eval.data = list(data = x, label = x[1, ]), num.round = 1, array.layout = "colmajor",
    verbose = FALSE
  )
  predict(model, x, array.layout = "colmajor")
  expect_lt(mx.memory()$live - before, 1e6)
})

test_that("a likelihood reads its data once, in either layout and at any number of threads", {
  set.seed(1)
  rows <- 12600
  x <- matrix(rnorm(rows * 30), rows)
  samples <- t(x)
  y <- rbinom(rows, 1, 0.4) + 0
  loss <- function(eta) sum(log1p(exp(eta)) - y * eta)
  predictors <- list(
    function(b) x %*% b, function(b) crossprod(samples, b), function(b) drop(t(b) %*% samples),
    function(b) drop(tcrossprod(t(b), x))
  )
  expect_as_in_r <- function(predictor, b) {
    run <- function(threads) {
      local_threads(threads)
      with_strips(TRUE, mx.value.and.grad(function(b) loss(predictor(b)))(b))
    }
    result <- run(2)
    expect_equal(result$value, loss(x %*% b), tolerance = 1e-13)
    expect_equal(c(result$gradient), c(crossprod(x, plogis(x %*% b) - y)), tolerance = 1e-12)
    expect_identical(run(1), result)
    expect_identical(run(3), result)
  }
  for (predictor in predictors) expect_as_in_r(predictor, rnorm(30) / 5)

  both <- mx.grad(function(b) sum(tanh(x %*% b)))
  b <- matrix(rnorm(90) / 5, 30)
  expect_equal(both(b), crossprod(x, 1 - tanh(x %*% b)^2), tolerance = 1e-12)
})
