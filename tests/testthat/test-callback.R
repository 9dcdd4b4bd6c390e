run_state <- function(...) {
  list2env(list(metric = list(get = function(state) list(name = "m", value = state)), ...))
}

epochs_survived <- function(callback, scores, state = "eval.metric", first = 1) {
  env <- run_state()
  for (i in seq_along(scores)) {
    env[[state]] <- scores[[i]]
    if (!callback(first + i - 1, 0, env, TRUE)) break
  }
  i
}

test_that("early stopping handles plateaus, NaN, negative scores and late starts", {
  globals <- ls(globalenv(), all.names = TRUE)
  lower <- mx.callback.early.stop(bad.steps = 2)
  expect_equal(epochs_survived(lower, c(3, 2, 2, 2, 1)), 4)
  expect_equal(epochs_survived(lower, c(3, 4, 2, 4, 1, 0)), 6)
  expect_equal(epochs_survived(lower, c(3, NaN, NaN, 1)), 3)
  expect_equal(epochs_survived(lower, c(3, 4, 4, 1), first = 7), 3)
  expect_equal(epochs_survived(lower, c(3, 4, 4, 1), "train.metric"), 3)
  higher <- mx.callback.early.stop(bad.steps = 1, maximize = TRUE)
  expect_equal(epochs_survived(higher, c(-3, -2, -1, -2, 0)), 4)
  expect_identical(ls(globalenv(), all.names = TRUE), globals)
})

test_that("early stopping heeds thresholds, and says when it has no score", {
  train <- mx.callback.early.stop(train.metric = 2)
  expect_equal(epochs_survived(train, c(NaN, 3, 1, 0), "train.metric"), 3)
  validation <- mx.callback.early.stop(eval.metric = 2, maximize = TRUE)
  expect_equal(epochs_survived(validation, c(1, 3, 4)), 2)
  expect_warning(epochs_survived(validation, 1:3, "train.metric"), class = "mxnet_warning")
})

test_that("the logger records scores at each period and each epoch's end", {
  logger <- mx.metric.logger$new()
  expect_length(class(mx.metric.logger()), 1)
  callback <- mx.callback.log.train.metric(5, logger)
  expect_silent(callback(1, 4, run_state(train.metric = 1)))
  expect_message(callback(1, 5, run_state(train.metric = 2)), "Batch \\[5\\] Train-m=2")
  expect_true(callback(1, 0, run_state(train.metric = 3, eval.metric = 4), TRUE))
  expect_equal(list(logger$train, logger$eval), list(2:3, 4))
})

test_that("the speedometer reports at its frequency in every epoch", {
  callback <- mx.callback.log.speedometer(10, frequency = 2)
  log <- capture_messages(for (i in c(1:4, 1:2)) callback(1, i, run_state(train.metric = 1)))
  expect_length(log, 3)
  expect_match(log, "Batch \\[[24]\\]\tSpeed: .* samples/sec\tTrain-m=1")
})

test_that("early stopping ends a resumed run on a plateau, and any environment can log", {
  logger <- new.env()
  suppressMessages(fit(
    begin.round = 5, num.round = 20, learning.rate = 0, array.batch.size = 150,
    eval.data = list(data = iris_x, label = iris_y), eval.metric = mx.metric.accuracy,
    batch.end.callback = mx.callback.log.train.metric(1, logger),
    epoch.end.callback = mx.callback.early.stop(bad.steps = 3, maximize = TRUE)
  ))
  expect_length(logger$train, 4)
})
