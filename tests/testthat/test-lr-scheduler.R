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

halving_optimizer <- function() {
  mx.opt.create("sgd", 8, lr_scheduler = mx.lr_scheduler.FactorScheduler(1, 0.5, verbose = FALSE))
}

test_that("every run with one optimizer starts its schedule afresh", {
  net <- mx.symbol.MakeLoss(mx.symbol.FullyConnected(num.hidden = 1, no.bias = TRUE, name = "fc"))
  optimizer <- halving_optimizer()
  wrapped <- optimizer
  wrapped$update <- function(index, weight, grad, state) {
    optimizer$update(index, weight, grad, state)
  }
  for (each in list(optimizer, optimizer, wrapped, wrapped)) {
    model <- fit(net, 1, NULL, num.round = 4, optimizer = each, initializer = mx.init.uniform(0))
    expect_equal(c(weights_of(model)$fc_weight), -(8 + 8 + 4 + 2))
  }
})

test_that("updaters and stores that share an optimizer each have its whole schedule", {
  optimizer <- halving_optimizer()
  ones <- list(mx.nd.ones(1))
  updaters <- replicate(2, mx.opt.get.updater(optimizer, ones))
  for (updater in updaters) {
    expect_equal(replicate(4, 1 - as.array(updater(ones, ones)[[1]])), c(8, 8, 4, 2))
    store <- mx.kv.create()
    store$set.optimizer(optimizer)
    store$init(1:2, c(ones, ones))
    for (step in 1:4) store$push(1:2, list(c(ones, ones)))
    values <- replicate(2, mx.nd.zeros(1))
    store$pull(1:2, list(values))
    expect_equal(vapply(values, as.array, 0), c(-21, -21))
  }
})

test_that("a scheduler that returns its rate is an error, and one that sets it may return it", {
  steps <- function(scheduler) {
    ones <- list(mx.nd.ones(1))
    updater <- mx.opt.get.updater(mx.opt.create("sgd", 8, lr_scheduler = scheduler), ones)
    replicate(3, 1 - as.array(updater(ones, ones)[[1]]))
  }
  expect_error(steps(function(env) 8 / 2^env$num_update), "returned 4", class = "mxnet_error")
  expect_error(fit(lr_scheduler = function(env) 0.5), "must set the rate", class = "mxnet_error")
  expect_equal(steps(function(env) (env$lr <- 8 / 2^env$num_update)), c(8, 4, 2))
  expect_equal(steps(function(env) env$count <- env$count + 1), c(8, 8, 8))
  expect_error(steps(function(env) lr <- 0.5), "returned 0.5", class = "mxnet_error")
  expect_error(steps(function(env) invisible(env$lr / 2)), "returned 4", class = "mxnet_error")
  late <- function(env) {
    if (env$num_update < 2) {
      return(0)
    }
    env$lr <- 1
  }
  expect_equal(steps(late), c(8, 8, 1))
  expect_equal(steps(function(env) late(env)), c(8, 8, 1))
  halving <- mx.lr_scheduler.FactorScheduler(1, 0.5, verbose = FALSE)
  counting <- function(env) {
    halving(env)
    env$num_update
  }
  expect_equal(steps(counting), c(8, 8, 4))
})
