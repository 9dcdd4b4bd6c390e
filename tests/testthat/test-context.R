test_that("contexts are plain lists", {
  expect_identical(
    unclass(mx.gpu(2)),
    list(device = "gpu", device_id = 2L, device_typeid = 2L)
  )
  expect_true(is.mx.context(mx.cpu()))
  expect_false(is.mx.context("cpu"))
  expect_output(print(mx.cpu(3)), "mx.cpu(3)", fixed = TRUE)
  expect_error(mx.cpu(-1), "`dev.id` must be a whole number", class = "mxnet_error_argument")
})

test_that("the default context places new arrays", {
  previous <- mx.ctx.default()
  withr::defer(mx.ctx.default(previous))
  mx.ctx.default(mx.cpu(7))
  expect_identical(ctx(mx.nd.zeros(1)), mx.cpu(7))
  expect_identical(ctx(mx.nd.ones(1)), mx.cpu(7))
  expect_identical(ctx(mx.runif(1)), mx.cpu(7))
  expect_identical(ctx(mx.nd.array(1, mx.cpu(1)) + 1), mx.cpu(1))
})

test_that("the thread count can be set and restored", {
  previous <- mx.set.num.threads(3)
  expect_identical(mx.set.num.threads(previous), 3L)
  expect_error(mx.set.num.threads(0), class = "mxnet_error_argument")
})

test_that("a session starts with the least of the limits on its threads", {
  threads_with <- function(...) {
    withr::local_envvar(MXNET_NUM_THREADS = NA)
    withr::local_envvar(...)
    in_new_process(\() mxnet::mx.set.num.threads(1))
  }
  expect_identical(threads_with(OMP_NUM_THREADS = 64, OMP_THREAD_LIMIT = 1), 1L)
  expect_identical(threads_with(OMP_NUM_THREADS = 1, MXNET_NUM_THREADS = 3), 3L)
})

test_that("each instruction set can be chosen", {
  sets <- cpu_instruction_sets()
  previous <- set_cpu_instruction_set(sets[[1]])
  expect_identical(set_cpu_instruction_set(previous), "baseline")
  expect_error(set_cpu_instruction_set("mmx"), class = "mxnet_error")
})

test_that("an array that is too large is an error, and the next call works", {
  expect_error(mx.nd.zeros(c(1e7, 1e7)), "400000000000000", class = "mxnet_error_memory")
  expect_error(mx.nd.ones(c(1e10, 1e10)), class = "mxnet_error")
  expect_identical(as.array(mx.nd.ones(2)), c(1, 1))
})

test_that("a misspelt switch is an error that names the choices, even for a cached call", {
  x <- mx.nd.ones(3)
  expect_identical(as.array(mx.nd.sqrt(x)), c(1, 1, 1))
  root_with <- function(...) withr::with_envvar(c(...), as.array(mx.nd.sqrt(x)))
  expect_error(root_with(MXNET_DISABLE_REWRITES = "fusion,layuot"), "\"layout\".*not \"layuot\"")
  expect_error(root_with(MXNET_ENGINE_TYPE = "Naive"), "\"NaiveEngine\"", class = "mxnet_error")
  expect_identical(root_with(MXNET_DISABLE_REWRITES = "fusion, layout"), c(1, 1, 1))
})
