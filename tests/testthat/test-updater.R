test_that("an updater skips NULL gradients, keeps its state and leaves its arguments", {
  ones <- mx.nd.ones(2)
  weights <- list(a = ones, b = ones)
  updater <- mx.opt.get.updater(mx.opt.create("sgd", 1, momentum = 0.5), weights)
  first <- updater(weights, list(NULL, ones))
  expect_null(first$a)
  second <- updater(weights, list(ones, ones))
  expect_equal(lapply(second, as.array), list(a = c(0, 0), b = c(-0.5, -0.5)))
  expect_equal(as.array(first$b), c(0, 0))
  expect_equal(as.array(ones), c(1, 1))
  expect_error(updater(weights, list(ones, mx.nd.ones(3))), class = "mxnet_error_shape")
  expect_error(updater(weights[1], list(ones)), "has 2 weights", class = "mxnet_error")
})

test_that("a user's optimizer trains as the built-in one does", {
  own <- list(
    create.state = function(index, weight) weight * 0,
    update = function(index, weight, grad, state) {
      state <- 0.9 * state - 0.1 * grad / 32
      list(weight = weight + state, state = state)
    }
  )
  expect_equal(
    weights_of(fit(optimizer = own, array.batch.size = 32)),
    weights_of(fit(learning.rate = 0.1, momentum = 0.9, array.batch.size = 32)),
    tolerance = 1e-5
  )
})

# Momentum, with its state in an executor.
executor_optimizer <- list(
  create_exec = function(index, weight_dim, ctx) {
    step <- mx.symbol.sgd_mom_update(
      mx.symbol.Variable("weight"), mx.symbol.Variable("grad"), mx.symbol.Variable("mom"),
      lr = 0.1, momentum = 0.9, rescale_grad = 1 / 32, name = "w"
    )
    mx.simple.bind(step, ctx, weight = weight_dim)
  },
  update = function(index, exec_w, weight, grad) {
    mx.exec.update.arg.arrays(exec_w, list(weight = weight, grad = grad), match.name = TRUE)
    mx.exec.forward(exec_w, is.train = FALSE)
    exec_w$ref.outputs$w_output
  }
)

test_that("an optimizer in the style of MXNet 1.3 trains as the built-in one does", {
  trained <- function(optimizer) weights_of(fit(optimizer = optimizer, array.batch.size = 32))
  built_in <- mx.opt.create("sgd", 0.1, 0.9, rescale.grad = 1 / 32)
  expected <- trained(built_in)
  expect_equal(trained(executor_optimizer), expected, tolerance = 1e-5)

  wrapped <- built_in
  wrapped$update <- function(index, exec_w, weight, grad) {
    built_in$update(index, exec_w, weight, grad)
  }
  expect_equal(trained(wrapped), expected, tolerance = 1e-5)
})

test_that("a weight that an executor gave stays as it is in later steps", {
  weights <- list(mx.nd.zeros(1))
  updater <- mx.opt.get.updater(executor_optimizer, weights, mx.cpu())
  first <- updater(weights, list(mx.nd.array(32)))
  second <- updater(first, list(mx.nd.array(32)))
  expect_equal(vapply(c(first, second), as.array, 0), c(-0.1, -0.29), tolerance = 1e-6)
})

test_that("longer names match in the user's lists, and a wrong result is named", {
  counting <- list(
    create.states = function(index, weight) 1,
    updater = function(index, weight, grad, state) {
      list(weights = weight + state, states = state + 1)
    }
  )
  weights <- list(mx.nd.zeros(1))
  updater <- mx.opt.get.updater(counting, weights)
  expect_equal(as.array(updater(updater(weights, weights), weights)[[1]]), 3)

  mixed <- list(create_exec = function(...) NULL, update = function(...) list(weight = 1))
  updater <- mx.opt.get.updater(mixed, weights)
  expect_error(updater(weights, weights), "must return the new weight", class = "mxnet_error")
})

test_that("the steps of a user's optimizer are multiplied, also if it writes in place", {
  in_place <- list(
    create.state = function(index, weight) NULL,
    update = function(index, weight, grad, state) {
      mx.nd.sgd.update(weight, grad, lr = 0.1, out = weight)
      list(weight = weight)
    }
  )
  for (optimizer in list(in_place, executor_optimizer)) {
    weights <- replicate(3, mx.nd.ones(1))
    updater <- new_updater(optimizer_for_run(optimizer, c(1, 0, 0.5)), weights)
    steps <- 1 - vapply(updater(weights, replicate(3, mx.nd.array(8))), as.array, 0)
    expect_equal(steps / steps[[1]], c(1, 0, 0.5), tolerance = 1e-4)
  }
})

test_that("a loop of the user's honours the multipliers of the executor's symbol", {
  variable <- function(name, ...) {
    symbol <- mx.symbol.Variable(name)
    symbol$attributes <- list(...)
    symbol
  }
  net <- mx.symbol.MakeLoss(
    variable("frozen", `__lr_mult__` = "0") + mx.symbol.Variable("plain") +
      variable("fast", `__lr_mult__` = "2", `__wd_mult__` = "0")
  )
  exec <- mx.symbol.bind(net, mx.cpu(), list(1, 1, 1), grad.reqs = "write")
  mx.exec.forward(exec)
  mx.exec.backward(exec)
  step <- function(weights, ...) {
    updater <- mx.opt.get.updater(mx.opt.create("sgd", 0.25, wd = 0.5), weights, ...)
    vapply(updater(weights, exec$ref.grad.arrays[names(weights)]), as.array, 0)
  }
  expected <- c(frozen = 1, plain = 0.625, fast = 0.5)
  expect_equal(step(exec$ref.arg.arrays), expected)
  expect_equal(step(exec$arg.arrays), expected)
  expect_equal(step(exec$ref.arg.arrays[c(3, 1)]), expected[c(3, 1)])
  own <- lapply(expected, function(x) mx.nd.ones(1))
  expect_equal(step(own), expected)

  # Gradients that the loop has worked on are new arrays.
  by_hand <- function(weights, grads, ...) {
    updater <- mx.opt.get.updater(mx.opt.create("sgd", 0.25, wd = 0.5), weights, ...)
    vapply(updater(weights, grads), as.array, 0)
  }
  expect_equal(by_hand(own, exec$grad.arrays), expected)
  expect_equal(by_hand(exec$arg.arrays, own), expected)
  expect_equal(by_hand(own[3:1], own, symbol = net), expected[3:1])
  unhinted <- mx.symbol.MakeLoss(Reduce(`+`, lapply(names(own), mx.symbol.Variable)))
  other <- mx.symbol.bind(unhinted, mx.cpu(), exec$arg.arrays, grad.reqs = "write")
  mx.exec.forward(other)
  mx.exec.backward(other)
  expect_equal(unname(by_hand(exec$arg.arrays, other$ref.grad.arrays)), rep(0.625, 3))
})
