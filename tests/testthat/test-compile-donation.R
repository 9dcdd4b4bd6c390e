counter <- function(donate = TRUE) mx.compile(function(p) lapply(p, `+`, 1), donate = donate)

start_at_zero <- function(ctx = mx.cpu()) {
  list(large = mx.nd.zeros(1e4, ctx), small = mx.nd.zeros(1, ctx))
}

expect_count <- function(p, count) {
  expect_identical(lapply(p, \(x) unique(as.array(x))), list(large = count, small = count))
}

expect_freed <- function(p) {
  for (x in p) expect_error(x + 1, "donate = TRUE", class = "mxnet_error_argument")
}

history_of <- function(step, p, steps) {
  Reduce(function(p, i) step(p), seq_len(steps), p, accumulate = TRUE)
}

test_that("only results before the last two are freed, and only on request", {
  for (ctx in test_contexts()) {
    kept <- history_of(counter(FALSE), start_at_zero(ctx), 5)
    for (i in 1:6) expect_count(kept[[i]], i - 1)
    donated <- history_of(counter(), start_at_zero(ctx), 5)
    for (i in c(1, 5, 6)) expect_count(donated[[i]], i - 1)
    for (i in 2:4) expect_freed(donated[[i]])
  }
  expect_error(mx.compile(identity, donate = "p"), "`donate` must be TRUE or FALSE")
})

test_that("training gives the same weights, in memory that does not grow", {
  x <- mx.rnorm(c(50, 200))
  trained <- function(donate, optimizer) {
    p <- list(w = mx.nd.ones(c(200, 30)), rest = list(b = mx.nd.zeros(1)))
    update <- mx.opt.get.updater(mx.opt.create(optimizer, learning.rate = 0.01), p)
    step <- mx.compile(donate = donate, function(p, x) {
      result <- mx.value.and.grad(function(p) mean((x %*% p$w + p$rest$b)^2))(p)
      list(p = update(p, result$gradient), loss = result$value)
    })
    losses <- list()
    for (i in 1:30) {
      if (i == 5) before <- native_bytes()
      # The first argument need not come first.
      result <- step(x = x, p = p)
      p <- result$p
      losses[[i]] <- result$loss
    }
    # The previous weights, and the losses.
    if (donate) expect_lt(mx.memory()$live - before, 2 * 200 * 30 * 4)
    rapply(list(p, losses), as.array)
  }
  for (optimizer in c("sgd", "adam")) {
    expect_identical(trained(TRUE, optimizer), trained(FALSE, optimizer))
  }
})

test_that("a call that fails, or whose result is lost, leaves its argument whole", {
  step <- mx.compile(function(p, by = 1) lapply(p, `+`, by), donate = TRUE)
  p <- history_of(step, start_at_zero(), 3)[[4]]
  expect_error(step(p, "one"))
  for (i in 1:3) step(p)
  expect_count(p, 3)
  expect_count(step(step(p)), 5)
})

test_that("a step can be taken back", {
  step <- counter()
  p <- start_at_zero()
  for (i in 1:9) {
    previous <- p
    p <- step(p)
    if (i %% 3 == 0) p <- previous
  }
  expect_count(p, 6)
})

test_that("what a call still reads is kept", {
  target <- start_at_zero()
  traced <- function(x, y) x + 1 + (x * 0) * y
  untraced <- function(x, y) x + 1 + 0 * y
  steps <- lapply(donate = TRUE, FUN = mx.compile, list(
    given = function(p, other) Map(traced, p, other),
    captured = function(p, other) Map(traced, p, target),
    computed_at_once = function(p, other) Map(untraced, p, target)
  ))
  for (way in names(steps)) {
    p <- start_at_zero()
    for (i in 1:12) {
      p <- steps[[way]](p, if (way == "given") target)
      if (i %% 4 == 0) target <- p
      if (i == 11) expect_count(target, 8)
    }
  }
})

test_that("another function's results, a copy and a view are kept", {
  start <- history_of(counter(), start_at_zero(), 3)[[4]]
  step <- counter()
  p <- step(start)
  copy <- rapply(p, function(x) x + 0, how = "replace")
  view <- lapply(p, mx.nd.slice, 0, 1)
  expect_count(history_of(step, p, 4)[[5]], 8)
  expect_freed(p)
  expect_count(start, 3)
  expect_count(copy, 4)
  expect_count(view, 4)
})

test_that("one freed array is not taken for another", {
  step <- counter()
  best <- step(start_at_zero())
  score <- mx.compile(function(x) x + best$small)
  expect_equal(score(0), 1)
  best <- history_of(step, best, 4)[[2]]
  expect_error(score(0), "donate = TRUE")
})

test_that("a workspace with freed arrays and their function can be saved", {
  step <- counter()
  values <- history_of(step, start_at_zero(), 3)
  for (version in 2:3) {
    loaded <- unserialize(serialize(list(step = step, values = values), NULL, version = version))
    expect_freed(loaded$values[[2]])
    more <- history_of(loaded$step, loaded$values[[4]], 3)
    expect_freed(more[[2]])
    expect_count(more[[4]], 6)
  }
})

test_that("donation leaves R's numbers, symbols and other traces alone", {
  square <- mx.compile(function(x) x^2, donate = TRUE)
  expect_equal(history_of(square, 2, 3), c(2, 4, 16, 256))
  expect_true(is.mx.symbol(square(mx.symbol.Variable("x"))))
  expect_equal(mx.grad(function(x) square(square(square(x))))(1), 8)
  expect_equal(mx.compile(function() 1, donate = TRUE)(), 1)
})
