scheduled_rates <- function(scheduler, updates) {
  state <- list2env(list(count = 0, lr = 8))
  vapply(updates, function(update) {
    assign("num_update", update, state)
    scheduler(state)
    state$lr
  }, 0)
}

test_that("the rate falls after each step, down to its floor", {
  scheduler <- mx.lr_scheduler.FactorScheduler(2, 0.5, stop_factor_lr = 3, verbose = FALSE)
  expect_equal(scheduled_rates(scheduler, 1:7), c(8, 8, 4, 4, 3, 3, 3))
  expect_message(scheduled_rates(mx.lr_scheduler.FactorScheduler(2, 0.5), 3), "changed to 4")
})

test_that("every milestone counts, the last one too", {
  scheduler <- mx.lr_scheduler.MultiFactorScheduler(c(1, 4), 0.5, verbose = FALSE)
  expect_equal(scheduled_rates(scheduler, 1:6), c(8, 4, 4, 4, 2, 2))
  expect_equal(scheduled_rates(scheduler, 100), 2)
  expect_error(mx.lr_scheduler.MultiFactorScheduler(c(4, 1), 0.5), class = "mxnet_error")
})

test_that("training follows each milestone", {
  # The gradient of the weight is 1 at every step, so the weight falls by the sum of the rates.
  net <- mx.symbol.MakeLoss(mx.symbol.FullyConnected(num.hidden = 1, no.bias = TRUE, name = "fc"))
  scheduler <- mx.lr_scheduler.MultiFactorScheduler(c(1, 3), 0.5, verbose = FALSE)
  model <- fit(net, 1, NULL,
    num.round = 6, learning.rate = 8, lr_scheduler = scheduler, initializer = mx.init.uniform(0)
  )
  expect_equal(c(weights_of(model)$fc_weight), -(8 + 8 + 4 + 4 + 2 + 2))
})
