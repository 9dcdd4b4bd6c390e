test_that("the history has the scores that were logged", {
  logger <- mx.metric.logger$new()
  model <- fit(
    eval.data = list(data = iris_x[1:60, ], label = iris_y[1:60]), eval.metric = mx.metric.logloss,
    epoch.end.callback = mx.callback.log.train.metric(1, logger), begin.round = 3, num.round = 5
  )
  expected <- data.frame(epoch = 3:5, metric = "logloss", train = logger$train)
  expected$validation <- logger$eval
  expect_identical(mx.model.history(model), expected)
  expect_identical(mx.model.history(mx.unserialize(mx.serialize(model))), expected)
  expect_identical(mx.model.history(unserialize(serialize(model, NULL))), expected)
})

test_that("without a metric it has the loss of each kind of layer", {
  # With a rate of 0, the weights are the same throughout.
  check <- function(symbol, y, loss, ...) {
    model <- fit(
      symbol, iris_x, y, ...,
      learning.rate = 0, array.batch.size = 50, initializer = mx.init.normal(0.5), num.round = 1
    )
    history <- mx.model.history(model)
    expect_identical(history$metric, "loss")
    expect_equal(history$train, loss(predict(model, iris_x)), tolerance = 1e-5)
  }
  surprise <- function(p) -log(p[cbind(iris_y + 1, 1:150)])
  one_hot <- diag(3)[, iris_y + 1]
  for (ctx in c(test_contexts(), list(list(mx.cpu(0), mx.cpu(1))))) {
    check(classifier(), iris_y, function(p) mean(surprise(p)), ctx = ctx)
  }
  check(mx.symbol.SoftmaxOutput(dense(3)), iris_y, function(p) mean(surprise(p)))
  check(regressor(), iris_y, function(p) mean((p - iris_y)^2))
  check(mx.symbol.MAERegressionOutput(dense(1)), iris_y, function(p) mean(abs(p - iris_y)))
  check(mx.symbol.LogisticRegressionOutput(dense(3)), one_hot, function(p) {
    -mean(stats::dbinom(one_hot, 1, p, log = TRUE))
  })
  check(mx.symbol.SVMOutput(dense(3)), iris_y, function(p) {
    mean(pmax(1 - p * (2 * one_hot - 1), 0)^2)
  })
  both <- mx.symbol.Group(mx.symbol.MakeLoss(dense(2)^2), mx.symbol.MakeLoss(dense(1, "b") * 0 + 3))
  check(both, NULL, function(p) mean(p) + 3, array.layout = "rowmajor")
})

test_that("ignored labels do not count in the loss", {
  net <- mx.symbol.SoftmaxOutput(dense(3), use_ignore = TRUE, ignore_label = 0)
  model <- fit(net, learning.rate = 0, array.batch.size = 150, initializer = mx.init.normal(1))
  losses <- -log(predict(model, iris_x)[cbind(iris_y + 1, 1:150)])
  expect_equal(mx.model.history(model)$train[[1]], mean(losses[iris_y != 0]), tolerance = 1e-5)
})

test_that("a metric that gives no single number leaves a gap", {
  metric <- list(
    init = function() 0, update = function(label, pred, state) 0,
    get = function(state) list(name = c("a", "b"), value = 1:2)
  )
  model <- fit(eval.metric = metric)
  expect_identical(mx.model.history(model)$train, c(NA_real_, NA_real_))
  expect_error(plot(model), "no finite score")
})

test_that("a checkpoint equals its model, but has no history to plot", {
  model <- fit()
  prefix <- withr::local_tempfile()
  mx.model.save(model, prefix, 1)
  loaded <- mx.model.load(prefix, 1)
  expect_true(all.equal(loaded, model))
  expect_type(all.equal(loaded, fit(num.round = 3)), "character")
  expect_identical(nrow(mx.model.history(loaded)), 0L)
  expect_error(plot(loaded), "no history")
})

test_that("the plot spans the curves, and takes graphical parameters", {
  withr::local_pdf(NULL)
  model <- mx.fit(Species ~ ., iris, epochs = 6)
  history <- plot(model)
  limits <- graphics::par("usr")
  expect_identical(history, mx.model.history(model))
  scores <- range(history$train, history$validation)
  expect_equal(limits, c(sapply(list(1:6, scores), grDevices::extendrange, f = 0.04)))
  plot(model, log = "y", col = "red", lty = "dashed", xlab = "Round", xaxt = "n")
  expect_true(graphics::par("ylog"))
  expect_no_error(plot(fit(num.round = 1), main = bquote(eta == .(0.1))))
})
