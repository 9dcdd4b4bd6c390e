rates_of <- function(scheduler, updates, peak = 0.1) {
  env <- list2env(list(count = 0, lr = peak))
  vapply(updates, function(update) {
    assign("num_update", update, env)
    scheduler(env)
    env$lr
  }, 0)
}

test_that("the cosine schedule warms up in a line, falls to its last rate and stays there", {
  cosine <- mx.lr_scheduler.CosineScheduler(16, 0.02, warmup_steps = 4, warmup_begin_lr = 0.06)
  expect_equal(
    rates_of(cosine, c(0, 1, 4, 8, 10, 16, 40)), c(0.06, 0.07, 0.1, 0.08, 0.06, 0.02, 0.02)
  )
  expect_equal(rates_of(mx.lr_scheduler.CosineScheduler(2), 0:3), c(0.1, 0.05, 0, 0))
  expect_error(mx.lr_scheduler.CosineScheduler(5, warmup_steps = 5), "below `max_update`")
})

test_that("one cycle rises and falls along cosines", {
  cycle <- mx.lr_scheduler.OneCycleScheduler(20, 0.2, div_factor = 5, final_div_factor = 10)
  expect_equal(rates_of(cycle, c(0, 2, 4, 12, 20, 21)), c(0.02, 0.06, 0.1, 0.051, 0.002, 0.002))
  expect_equal(rates_of(mx.lr_scheduler.OneCycleScheduler(20, 0), 0), 0.1)
  expect_error(mx.lr_scheduler.OneCycleScheduler(5, 1), "below 1")
})

test_that("rates that are computed ahead train as those of a call for each batch do", {
  curves <- list(
    mx.lr_scheduler.CosineScheduler(500, warmup_steps = 30), mx.lr_scheduler.OneCycleScheduler(600)
  )
  for (curve in curves) {
    train <- function(scheduler, ...) {
      weights_of(fit(array.batch.size = 1, num.round = 4, lr_scheduler = scheduler, ...))
    }
    stepwise <- train(function(env) curve(env))
    expect_identical(train(curve), stepwise)
    expect_identical(train(curve, batch.end.callback = function(...) NULL), stepwise)
    expect_false(identical(train(NULL), stepwise))
  }
})

test_that("a curve is not computed for each batch", {
  calls <- 0
  counted <- curve_scheduler(function(update, peak) {
    calls <<- calls + 1
    peak / (1 + update)
  })
  fit(array.batch.size = 1, num.round = 2, lr_scheduler = counted)
  expect_identical(calls, 2)
})
