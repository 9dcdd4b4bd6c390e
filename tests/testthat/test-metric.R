metric_value <- function(metric, label, pred) {
  metric$get(metric$update(label, pred, metric$init()))$value
}

validation_value <- function(metric, symbol, x, y, batch) {
  env <- final_env(
    symbol, x, y,
    eval.data = list(data = x[1:10, ], label = y[1:10]), eval.metric = metric,
    array.batch.size = batch, array.layout = "rowmajor", initializer = mx.init.normal(1)
  )
  list(value = metric$get(env$eval.metric)$value, pred = predict(env$model, x[1:10, ]))
}

test_that("a validation metric equals that metric over predict(), at any batch size", {
  y <- seq_len(150) %% 7
  own <- function(p) p[cbind(y[1:10] + 1, 1:10)]
  binary <- y[1:10] %% 2
  logistic <- mx.symbol.LogisticRegressionOutput(dense(1))
  cases <- list(
    list(mx.metric.accuracy, classifier(7), y, function(p) mean(max.col(t(p)) - 1 == y[1:10])),
    list(mx.metric.top_k_accuracy, classifier(7), y, function(p) mean(rowSums(t(p) > own(p)) < 5)),
    list(mx.metric.Perplexity, classifier(7), y, function(p) exp(-mean(log(own(p))))),
    list(mx.metric.logloss, classifier(7), y, function(p) -mean(log(own(p)))),
    list(mx.metric.mse, regressor(), y, function(p) mean((p - y[1:10])^2)),
    list(mx.metric.rmse, regressor(), y, function(p) sqrt(mean((p - y[1:10])^2))),
    list(mx.metric.mae, regressor(), y, function(p) mean(abs(p - y[1:10]))),
    list(mx.metric.rmsle, logistic, y %% 2, function(p) sqrt(mean((log1p(p) - log1p(binary))^2))),
    list(mx.metric.accuracy, logistic, y %% 2, function(p) mean((p > 0.5) == binary)),
    list(mx.metric.logistic_acc, logistic, y %% 2, function(p) mean((p > 0.5) == binary)),
    list(mx.metric.logloss, logistic, y %% 2, function(p) -mean(log(ifelse(binary, p, 1 - p))))
  )
  for (case in cases) {
    for (batch in c(1, 4, 128)) {
      result <- validation_value(case[[1]], case[[2]], iris_x, case[[3]], batch)
      expect_equal(result$value, case[[4]](result$pred), tolerance = 1e-5)
    }
  }
})

test_that("one row or three are scored alone, however large the batch", {
  for (rows in list(1, 1:3)) {
    few <- list(data = iris_x[rows + 100, , drop = FALSE], label = iris_y[rows + 100])
    for (train in list(few, list(data = iris_x, label = iris_y))) {
      env <- final_env(
        regressor(), train$data, train$label,
        eval.data = few, eval.metric = mx.metric.mse, array.layout = "rowmajor"
      )
      errors <- predict(env$model, few$data) - few$label
      expect_equal(env$eval.metric, c(length(rows), sum(errors^2)), tolerance = 1e-5)
    }
  }
})

test_that("the training metric counts each row once", {
  env <- final_env(eval.metric = mx.metric.accuracy, array.batch.size = 64, learning.rate = 0)
  best <- max.col(t(predict(env$model, iris_x)), "first") - 1
  expect_equal(env$train.metric, c(150, sum(best == iris_y)))
})

test_that("built-in metrics handle their edge cases", {
  expect_equal(metric_value(mx.metric.logloss, c(0, 1), c(0, 1)), 0)
  expect_equal(metric_value(mx.metric.Perplexity, c(0, -1), cbind(c(0.25, 0.75), c(0, 1))), 4)
  expect_equal(metric_value(mx.metric.top_k_accuracy, 0:9, matrix(0.1, 10, 10)), 0.5)
  expect_equal(metric_value(mx.metric.accuracy, diag(2), mx.nd.array(cbind(2:1, 2:1))), 0.5)
  expect_error(metric_value(mx.metric.mse, 1:2, diag(2)), "2 x 2", class = "mxnet_error_shape")
})

test_that("custom metrics work in both styles, and never see padding", {
  value <- function(metric) validation_value(metric, regressor(), iris_x, iris_y, 128)$value
  styles <- list(
    function(label, pred) mean(abs(label - pred)),
    function(label, pred) mean(abs(as.numeric(label) - t(pred))),
    function(label, pred) mean(abs(as.array(label) - as.array(pred))),
    function(label, pred) as.array(mx.nd.mean(mx.nd.abs(label - mx.nd.reshape(pred, shape = -1))))
  )
  for (feval in styles) {
    expect_equal(value(mx.metric.custom("own", feval)), value(mx.metric.mae), tolerance = 1e-5)
  }
  by_hand <- list(
    init = function() 0,
    update = function(label, pred, state) state + ncol(pred),
    get = function(state) list(name = "rows", value = state)
  )
  expect_equal(value(by_hand), 10)
  expect_error(value(mx.metric.custom("own", `-`)), "one number", class = "mxnet_error")
})
