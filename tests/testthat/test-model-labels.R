logistic <- function() mx.symbol.LogisticRegressionOutput(dense(1), name = "out")

# Each way in which labels reach a loss. `good` are labels that it takes.
label_routes <- function(net, y, good) {
  iterator <- function(y) mx.io.arrayiter(t(iris_x), y, 64)
  scored <- function(data) fit(net, y = good, eval.data = data, eval.metric = anything)
  anything <- mx.metric.custom("zero", function(label, pred) 0)
  list(
    arrays = function() fit(net, y = y),
    iterator = function() fit(net, iterator(y)),
    own = function() fit(net, list_iterator(list(list(data = t(iris_x), label = y)))),
    devices = function() fit(net, y = y, ctx = list(mx.cpu(0), mx.cpu(1))),
    device = function() fit(net, y = y, ctx = last(test_contexts())),
    eval_arrays = function() scored(list(data = iris_x, label = y)),
    eval_iterator = function() scored(iterator(y)),
    buckets = function() {
      buckets <- mx.io.bucket.iter(list(`4` = list(data = t(iris_x), label = y)), 50)
      mx.model.buckets(net, buckets, verbose = FALSE)
    }
  )
}

expect_refused_labels <- function(pattern, net, y, good) {
  routes <- label_routes(net, y, good)
  for (name in names(routes)) {
    expect_error(routes[[name]](), pattern, class = "mxnet_error_argument", info = name)
    # The error is not left behind for another call.
    expect_equal(as.array(mx.nd.ones(1)), 1)
  }
}

test_that("labels that the loss cannot represent are an error, however they arrive", {
  expect_refused_labels("0 to 2.*`y - 1`", classifier(), iris_y + 1, iris_y)
  expect_refused_labels("whole numbers", classifier(), replace(iris_y, 150, 0.95), iris_y)
  expect_refused_labels("use_ignore = TRUE", classifier(), replace(iris_y, 1, -1), iris_y)
  expect_refused_labels("0 to 2", mx.symbol.SVMOutput(dense(3)), iris_y + 1, iris_y)
  expect_refused_labels("outside 0 to 1.*`y - 1`", logistic(), 1 + (iris_y > 0), iris_y / 2)
  one_hot <- diag(3)[, iris_y + 1]
  expect_refused_labels("sum to 1", classifier(), one_hot * 100, one_hot)
  expect_refused_labels("LogisticRegressionOutput", classifier(), 1 - one_hot, one_hot)
  expect_error(fit(classifier(1), y = 0 * iris_y), "one unit", class = "mxnet_error")
  expect_error(
    mx.mlp(iris_x, iris_y + 1, out_node = 3, verbose = FALSE), "`label - 1`",
    class = "mxnet_error"
  )
})

test_that("labels are checked as the loss sees them", {
  shifted <- mx.symbol.SoftmaxOutput(dense(3), mx.symbol.Variable("label") - 1)
  expect_equal(weights_of(fit(shifted, y = iris_y + 1)), weights_of(fit()))
  expect_error(fit(shifted), "0 to 2", class = "mxnet_error")
})

test_that("ignored labels and probabilities stay legal", {
  net <- mx.symbol.SoftmaxOutput(dense(3), ignore_label = 255, use_ignore = TRUE)
  model <- fit(net, y = rep(255, 150))
  expect_equal(weights_of(model), weights_of(fit(num.round = 0)))
  expect_equal(weights_of(fit(y = diag(3)[, iris_y + 1])), weights_of(fit()), tolerance = 1e-5)
  halves <- fit(logistic(), y = rep(0.25, 150), learning.rate = 2, num.round = 40)
  expect_equal(mean(predict(halves, iris_x)), 0.25, tolerance = 1e-3)
})

test_that("CTCLoss refuses a label that is no class", {
  expect_error(
    mx.nd.CTCLoss(mx.nd.zeros(c(3, 1, 4)), matrix(c(1, 3))), "from 1 to 2",
    class = "mxnet_error"
  )
})

test_that("text and factors are not numbered for a regression", {
  y <- round(100 + 20 * iris_x[, 1])
  own <- sample_losses()$mean
  for (net in list(regressor(), mx.symbol.MAERegressionOutput(dense(1)), own)) {
    for (labels in list(as.character(y), factor(y), data.frame(as.character(y)))) {
      expect_error(fit(net, y = labels), "as.numeric(as.character(y))", fixed = TRUE)
    }
  }
  expect_equal(
    weights_of(fit(regressor(), y = iris_y > 0)), weights_of(fit(regressor(), y = sign(iris_y)))
  )
  expect_equal(
    weights_of(fit(logistic(), y = c("no", "yes")[1 + (iris_y > 0)])),
    weights_of(fit(logistic(), y = sign(iris_y)))
  )
})

test_that("too many levels are explained as levels", {
  expect_error(
    fit(classifier(2), iris_x[51:150, ], iris$Species[51:150]), "3 classes.*droplevels",
    class = "mxnet_error"
  )
  expect_error(fit(logistic(), y = iris$Species), "3 classes", class = "mxnet_error")
})

test_that("validation labels may be the values that the training factor was made of", {
  score <- function(y, label) {
    held <- list(data = iris_x, label = label)
    final_env(y = y, eval.data = held, eval.metric = mx.metric.logloss)$eval.metric
  }
  expect_equal(score(factor(iris_y + 1), iris_y + 1), score(iris_y, iris_y))
  expect_equal(score(factor(iris_y + 1), iris_y), score(iris_y, iris_y))
  yes <- iris_y > 0
  expect_equal(score(factor(yes, c(TRUE, FALSE)), yes), score(1 - yes, 1 - yes))
})

test_that("`y` feeds the loss's label, whatever that is called", {
  expected <- fit(regressor(), eval.metric = mx.metric.rmse)
  for (name in c("score", "birth_weight", "clean_data", "real_estate")) {
    variable <- mx.symbol.Variable(name)
    for (label in list(variable, mx.symbol.Reshape(variable, shape = -1))) {
      net <- mx.symbol.LinearRegressionOutput(dense(1), label)
      for (y in list(iris_y, stats::setNames(list(iris_y), name))) {
        model <- fit(net, y = y, eval.metric = mx.metric.rmse)
        expect_equal(weights_of(model), weights_of(expected))
        expect_equal(mx.model.history(model), mx.model.history(expected))
      }
      expect_equal(expect_silent(predict(model, iris_x)), predict(expected, iris_x))
    }
  }
})

test_that("a `y` that nothing takes is an error, and so is a label that nothing feeds", {
  refuses <- function(pattern, ...) expect_error(fit(...), pattern, class = "mxnet_error")
  own <- mx.symbol.MakeLoss(mx.symbol.square(dense(1) - mx.symbol.Variable("target")))
  refuses("`y`.*output.names", own)
  refuses("output.names = \"target\"", own, eval.metric = mx.metric.rmse)
  refuses("output.names = \"target\"", own, mx.io.arrayiter(t(iris_x), iris_y))
  refuses("`y\\$spare`", y = list(label = iris_y, spare = iris_y))

  second <- function(name) {
    head <- mx.symbol.LinearRegressionOutput(dense(1, "g"), mx.symbol.Variable(name))
    mx.symbol.Group(classifier(), head)
  }
  refuses("needs \"score\"", second("score"))
  refuses("needs \"b_label\"", second("b_label"), y = list(softmax_label = iris_y))
  lone <- mx.symbol.LinearRegressionOutput(dense(1), mx.symbol.Variable("score"))
  refuses("needs \"score\"", lone, y = NULL, array.layout = "rowmajor")
})

test_that("an autoencoder may be given its input as `y`", {
  data <- mx.symbol.Variable("data")
  net <- mx.symbol.LinearRegressionOutput(dense(4, data = data), data)
  expect_equal(
    weights_of(fit(net, y = iris_x, array.layout = "rowmajor")),
    weights_of(fit(net, y = NULL, array.layout = "rowmajor"))
  )
})

test_that("`y` beside an iterator must be that iterator's labels", {
  batches <- function(y) mx.io.arrayiter(t(iris_x), y)
  same <- batches(iris_y)
  expect_equal(weights_of(fit(X = same, y = iris_y)), weights_of(fit(X = same)))
  expect_error(fit(X = batches(0 * iris_y), y = iris_y), "not from `y`", class = "mxnet_error")
  expect_error(fit(X = batches(NULL), y = iris_y), "not from `y`", class = "mxnet_error")
})
