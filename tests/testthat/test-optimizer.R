# Each takes the weight, the rescaled gradient, the state, the step number and a clipping function.
optimizer_rules <- list(
  sgd = function(w, g, s, t, clip, wd) {
    s$a <- 0.8 * s$a - 0.1 * (clip(g) + wd * w)
    w + s$a
  },
  nag = function(w, g, s, t, clip, wd) {
    s$a <- 0.8 * s$a + clip(g) + wd * w
    w - 0.1 * (clip(g) + 0.8 * s$a)
  },
  rmsprop = function(w, g, s, t, clip, wd) {
    g <- clip(g + wd * w)
    s$a <- 0.95 * s$a + 0.05 * g^2
    s$b <- 0.95 * s$b + 0.05 * g
    s$c <- 0.9 * s$c - 0.1 * g / sqrt(s$a - s$b^2 + 1e-4)
    w + s$c
  },
  adam = function(w, g, s, t, clip, wd) {
    g <- clip(g + wd * w)
    s$a <- 0.9 * s$a + 0.1 * g
    s$b <- 0.999 * s$b + 0.001 * g^2
    w - 0.1 * s$a / (sqrt(s$b) + 1e-8)
  },
  adamw = function(w, g, s, t, clip, wd) {
    s$a <- 0.9 * s$a + 0.1 * clip(g)
    s$b <- 0.999 * s$b + 0.001 * clip(g)^2
    w - 0.1 * (s$a / (1 - 0.9^t) / (sqrt(s$b / (1 - 0.999^t)) + 1e-8) + wd * w)
  },
  adagrad = function(w, g, s, t, clip, wd) {
    s$a <- s$a + clip(g)^2
    w - 0.1 * (clip(g) / sqrt(s$a + 1e-8) + wd * w)
  },
  adadelta = function(w, g, s, t, clip, wd) {
    s$a <- 0.9 * s$a + 0.1 * clip(g)^2
    delta <- sqrt(s$b + 1e-5) / sqrt(s$a + 1e-5) * clip(g)
    s$b <- 0.9 * s$b + 0.1 * delta^2
    w - delta - wd * w
  }
)

expect_follows <- function(rule, name, ..., wd = 0, limit = NULL) {
  optimizer <- mx.opt.create(name, ..., wd = wd, rescale.grad = 0.5, clip_gradient = limit)
  clip <- function(g) if (is.null(limit)) g else pmin(pmax(g, -limit), limit)
  expected <- matrix(cos(1:21), 7)
  weights <- list(mx.nd.array(expected))
  updater <- mx.opt.get.updater(optimizer, weights)
  state <- list2env(list(a = 0, b = 0, c = 0))
  for (t in 1:5) {
    gradient <- matrix(3 * sin(t * 1:21), 7)
    weights <- updater(weights, list(mx.nd.array(gradient)))
    expected <- rule(expected, 0.5 * gradient, state, t, clip, wd)
  }
  testthat::expect_equal(as.array(weights[[1]]), expected, tolerance = 1e-5, label = name)
}

test_that("each optimizer follows its rule, with and without decay and clipping", {
  for (name in names(optimizer_rules)) {
    leading <- c(if (name != "adadelta") 0.1, if (name %in% c("sgd", "nag")) 0.8)
    common <- c(list(optimizer_rules[[name]], name), leading)
    do.call(expect_follows, common)
    do.call(expect_follows, c(common, wd = 0.2, limit = 1))
  }
  expect_follows(function(w, g, ...) w - 0.1 * g, "sgd", 0.1)
  uncentered <- function(w, g, s, ...) {
    s$a <- 0.95 * s$a + 0.05 * g^2
    w - 0.1 * g / sqrt(s$a + 0.01)
  }
  expect_follows(uncentered, "rmsprop", 0.1, centered = FALSE, eps = 0.01)
})

test_that("nag keeps its velocity apart from the rate, and decays without momentum too", {
  for (first in c(0, 0.3)) {
    expect_follows(
      function(w, g, s, t, clip, wd) {
        s$a <- 0.8 * s$a + g + wd * w
        w - 0.1 * t * (g + 0.8 * s$a)
      },
      "nag", first, 0.8,
      wd = 0.2, lr_scheduler = function(env) env$lr <- 0.1 * (env$num_update + 1)
    )
  }
  expect_follows(function(w, g, s, t, clip, wd) w - 0.1 * (g + wd * w), "nag", 0.1, wd = 0.2)
})

test_that("each weight's multipliers scale its step and its decay", {
  lr_mult <- c(1, 0, 0.5, 2)
  wd_mult <- c(1, 1, 0, 3)
  for (name in names(optimizer_rules)) {
    leading <- c(if (name != "adadelta") 0.1, if (name %in% c("sgd", "nag")) 0.8)
    optimizer <- do.call(mx.opt.create, c(list(name), leading, wd = 0.05))
    expected <- rep(list(cos(1:5)), 4)
    weights <- lapply(expected, mx.nd.array)
    updater <- new_updater(optimizer_for_run(optimizer, lr_mult, wd_mult), weights)
    states <- replicate(4, list2env(list(a = 0, b = 0, c = 0)))
    for (t in 1:3) {
      g <- sin(t * 1:5)
      weights <- updater(weights, rep(list(mx.nd.array(g)), 4))
      expected <- Map(function(w, state, lr, wd) {
        w + lr * (optimizer_rules[[name]](w, g, state, t, identity, 0.05 * wd) - w)
      }, expected, states, lr_mult, wd_mult)
    }
    expect_equal(lapply(weights, as.array), expected, tolerance = 1e-5, label = name)
  }
})

test_that("a schedule advances once a step, however many weights are updated one by one", {
  optimizer <- mx.opt.create("sgd", 0.1, lr_scheduler = function(env) env$lr <- 10 * env$lr)
  weights <- list(mx.nd.zeros(1), mx.nd.zeros(1))
  states <- Map(optimizer$create.state, 1:2, weights)
  for (i in rep(1:2, 3)) {
    weights[[i]] <- optimizer$update(i, weights[[i]], mx.nd.ones(1), states[[i]])$weight
  }
  expect_equal(vapply(weights, as.array, 0), c(-111, -111))
})

test_that("a scheduler changes the updates in training", {
  stop_after_one <- function(env) env$lr <- if (env$num_update < 1) 0.3 else 0
  expect_equal(
    weights_of(fit(array.batch.size = 150, num.round = 4, lr_scheduler = stop_after_one)),
    weights_of(fit(array.batch.size = 150, num.round = 1, learning.rate = 0.3))
  )
})

test_that("bad settings are classed errors", {
  expect_error(mx.opt.create("sdg"), "\"sgd\"", class = "mxnet_error")
  expect_error(mx.opt.create("adam", momentum = 0.9), "`momentum`", class = "mxnet_error")
  expect_error(mx.opt.create("sgd", learning.rate = NA), "learning.rate", class = "mxnet_error")
  expect_error(mx.opt.create("adam", beta1 = 2), "beta1", class = "mxnet_error")
  expect_error(mx.opt.get.updater(1, list()), class = "mxnet_error")
  expect_warning(fit(optimizer = mx.opt.create("sgd"), wd = 1), class = "mxnet_warning_unused")
})

test_that("clipping by global norm scales all gradients alike, and only when they are too long", {
  step <- function(name, gradients, ...) {
    weights <- list(mx.nd.ones(2), mx.nd.ones(5), mx.nd.ones(c(1, 1)))
    optimizer <- mx.opt.create(name, wd = 0.1, rescale.grad = 0.5, ...)
    updater <- mx.opt.get.updater(optimizer, weights)
    arrays <- list(mx.nd.array(gradients[1:2]), NULL, mx.nd.array(matrix(gradients[[3]])))
    unlist(lapply(updater(weights, arrays)[-2], as.array))
  }
  # Rescaled, its norm is 13.
  long <- c(6, -8, 24)
  expect_equal(step("sgd", long, 1, clip_global_norm = 2), 0.9 - long / 13, tolerance = 1e-6)
  huge <- step("sgd", long * 1e22, 1, clip_global_norm = 2)
  expect_equal(huge, 0.9 - long / 13, tolerance = 1e-6)
  for (name in names(optimizer_rules)) {
    clipped <- step(name, long, clip_global_norm = 0.013)
    expect_equal(clipped, step(name, long / 1000), tolerance = 1e-6, label = name)
    expect_identical(step(name, long, clip_global_norm = 14), step(name, long), label = name)
    expect_identical(step(name, 0 * long, clip_global_norm = 1), step(name, 0 * long), label = name)
  }
  expect_identical(step("sgd", long, clip = 1), step("sgd", long, clip_gradient = 1))
  expect_error(mx.opt.create("sgd", clip_global_norm = 0), "above 0", class = "mxnet_error")
})

test_that("a training step is as long as the global norm allows, on any number of devices", {
  start <- fit(num.round = 0)
  for (ctx in c(test_contexts(), list(list(mx.cpu(0), last(test_contexts()), mx.cpu(1))))) {
    for (kvstore in c("local", "local_allreduce_device")) {
      model <- fit(
        ctx = ctx, kvstore = kvstore, arg.params = start$arg.params, num.round = 1,
        array.batch.size = 150, learning.rate = 1, clip_global_norm = 0.25
      )
      step <- unlist(weights_of(model)) - unlist(weights_of(start))
      expect_equal(sqrt(sum(step^2)), 0.25, tolerance = 1e-5)
    }
  }
})

test_that("a global norm is refused where each weight is updated alone", {
  optimizer <- mx.opt.create("sgd", clip_global_norm = 1)
  expect_error(optimizer$create.state(1, mx.nd.ones(1)), class = "mxnet_error_unsupported")
  expect_error(mx.kv.create()$set.optimizer(optimizer), class = "mxnet_error_unsupported")
})
