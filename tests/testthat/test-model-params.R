hinted <- function(name, ...) {
  variable <- mx.symbol.Variable(name)
  if (...length() > 0) variable$attributes <- list(...)
  variable
}

linear <- function(weight) {
  mx.symbol.Variable("data") |>
    mx.symbol.FullyConnected(weight = weight, num.hidden = 1, name = "fc") |>
    mx.symbol.LinearRegressionOutput(name = "out")
}

test_that("lr_mult and wd_mult scale one weight's step and decay", {
  start <- matrix(1:4 / 10)
  gradient <- unname(crossprod(iris_x, iris_x %*% start - iris_y)) / 150
  for (ctx in c(test_contexts(), list(list(mx.cpu(0), mx.cpu(1))))) {
    step <- function(...) {
      weights_of(fit(
        linear(hinted("w", ...)),
        arg.params = list(w = start), num.round = 1, array.batch.size = 150, learning.rate = 0.1,
        wd = 0.5, ctx = ctx
      ))
    }
    scaled <- step(`__lr_mult__` = "3", `__wd_mult__` = "0.2")
    expect_equal(scaled$w, start - 0.3 * (gradient + 0.1 * start), tolerance = 1e-5)
    expect_equal(scaled$fc_bias, 0.1 * mean(iris_y), tolerance = 1e-5)
    expect_equal(step(`__lr_mult__` = "0")$w, start, tolerance = 1e-7)
  }
  expect_error(fit(linear(hinted("w", `__lr_mult__` = "none"))), "lr_mult", class = "mxnet_error")
})

test_that("a layer's lr_mult freezes its parameters, from a file too and with any optimizer", {
  hidden <- dense(5)
  hidden$attributes <- list(lr_mult = "0")
  net <- mx.symbol.load.json(mx.symbol.SoftmaxOutput(dense(3, "top", hidden))$as.json())
  start <- weights_of(fit(net, num.round = 0))
  for (optimizer in list("adadelta", own_optimizer)) {
    end <- weights_of(fit(net, optimizer = optimizer))
    expect_identical(end[c("fc_weight", "fc_bias")], start[c("fc_weight", "fc_bias")])
    expect_true(all(end$top_bias != 0))
  }
})

features <- function() mx.symbol.BatchNorm(dense(8), name = "bn", fix_gamma = FALSE)
with_head <- function(name) mx.symbol.SoftmaxOutput(dense(3, name, features()))
frozen <- c("fc_weight", "fc_bias", "bn_gamma", "bn_beta")

test_that("a frozen BatchNorm uses its statistics and keeps them", {
  old <- fit(with_head("old"), initializer = mx.init.Xavier())
  x <- 3 * iris_x + 1
  tune <- function(...) {
    fit(with_head("new"), x, arg.params = old$arg.params[frozen], learning.rate = 0.1, ...)
  }
  extractor <- structure(class = class(old), list(
    symbol = features(), arg.params = old$arg.params[frozen], aux.params = old$aux.params
  ))
  head <- fit(mx.symbol.SoftmaxOutput(dense(3, "new")), predict(extractor, x), learning.rate = 0.1)
  for (ctx in list(mx.cpu(), list(mx.cpu(0), mx.cpu(1)))) {
    new <- tune(aux.params = old$aux.params, fixed.param = frozen, ctx = ctx)
    expect_identical(lapply(new$aux.params, as.array), lapply(old$aux.params, as.array))
    expect_equal(weights_of(new)[names(head$arg.params)], weights_of(head), tolerance = 1e-4)
    expect_no_match(new$symbol$as.json(), "use_global_stats")
  }

  moving_mean <- function(model) as.array(model$aux.params$bn_moving_mean)
  half <- tune(aux.params = old$aux.params, fixed.param = setdiff(frozen, "bn_beta"))
  expect_true(all(moving_mean(half) != moving_mean(old)))
  expect_true(all(moving_mean(tune(fixed.param = frozen)) != 0))
})

test_that("a frozen BatchNorm that was given no statistics gathers them", {
  data <- mx.symbol.BatchNorm(mx.symbol.Variable("data"), momentum = 0.5, name = "bn")
  net <- mx.symbol.LinearRegressionOutput(dense(1, data = data))
  x <- 100 * iris_x + 500
  scratch <- function(...) {
    fit(
      net, x, ...,
      fixed.param = c("bn_gamma", "bn_beta"), array.batch.size = 150, learning.rate = 0.2,
      num.round = 30
    )
  }
  model <- scratch()
  expect_equal(as.array(model$aux.params$bn_moving_mean), rep(500, 4), tolerance = 1e-5)
  expect_lt(sqrt(mean((predict(model, x) - iris_y)^2)), 0.3)
  initial <- mx.model.init.params(net, c(4, 150), 150, mx.init.uniform(0.01))$aux.params
  expect_equal(predict(scratch(aux.params = initial), x), predict(model, x))
})

test_that("surplus auxiliary states are skipped, unless one is missing", {
  model <- fit(with_head("top"))
  expected <- predict(model, iris_x)
  model$aux.params$other_moving_mean <- mx.nd.ones(2)
  expect_equal(predict(model, iris_x), expected)
  again <- fit(with_head("top"), aux.params = model$aux.params, num.round = 0)
  expect_equal(lapply(again$aux.params, as.array), lapply(model$aux.params[1:2], as.array))
  misnamed <- model$aux.params[-1]
  expect_error(fit(with_head("top"), aux.params = misnamed), "other_moving", class = "mxnet_error")
})
