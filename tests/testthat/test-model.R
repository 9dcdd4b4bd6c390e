test_that("a network learns, and logs as scripts expect", {
  mx.set.seed(1)
  log <- capture_messages(model <- mx.model.FeedForward(
    classifier(), iris_x, iris_y,
    begin.round = 3, num.round = 20, array.batch.size = 16, learning.rate = 0.2, momentum = 0.9,
    eval.data = list(data = iris_x, label = iris_y), eval.metric = mx.metric.accuracy
  ))
  expect_length(log, 1 + 2 * 18)
  expect_equal(log[[1]], "Start training with 1 devices\n")
  expect_match(log[[2]], "^\\[3\\] Train-accuracy=0\\.[0-9]+\n$")
  expect_match(log[[37]], "^\\[20\\] Validation-accuracy=0\\.9")
  expect_named(model, c("symbol", "arg.params", "aux.params"))
  expect_gt(mean(max.col(t(predict(model, iris_x))) - 1 == iris_y), 0.95)
})

test_that("a step is plain gradient descent on the mean loss", {
  start <- list(fc_weight = mx.nd.array(matrix(1:4 / 10)), fc_bias = mx.nd.zeros(1))
  model <- fit(
    regressor(),
    arg.params = start, num.round = 1, array.batch.size = 500, learning.rate = 0.1, wd = 0.5
  )
  w <- as.array(start$fc_weight)
  expect_equal(w, matrix(1:4 / 10), tolerance = 1e-6)
  gradient <- crossprod(iris_x, iris_x %*% w - iris_y) / 150 + 0.5 * w
  expect_equal(weights_of(model)$fc_weight, unname(w - 0.1 * gradient), tolerance = 1e-5)
})

test_that("every way of giving the data, or of running the loop, gives the same weights", {
  expected <- weights_of(fit())
  same <- function(...) expect_identical(weights_of(fit(...)), expected)
  same(X = t(iris_x))
  same(X = t(iris_x), array.layout = "columnmajor")
  same(X = mx.nd.array(iris_x))
  same(X = as.data.frame(iris_x), y = data.frame(iris_y))
  same(X = list(data = iris_x))
  same(y = iris$Species)
  same(array.batch.size = 128.5, num.round = 2.5)
  same(y = as.character(iris$Species))
  same(batch.end.callback = function(iteration, nbatch, env) NULL)
  same(eval.metric = mx.metric.custom("zero", function(label, pred) 0))
  same(epoch.end.callback = function(iteration, nbatch, env, verbose) NULL)
})

test_that("a user's iterator trains as a native one does", {
  batch <- function(rows) list(data = mx.nd.array(t(iris_x[rows, ])), label = iris_y[rows])
  own <- list_iterator(list(batch(1:100), batch(c(101:150, 51:100))), c(0, 50))
  model <- fit(X = own)
  expect_identical(weights_of(model), weights_of(fit(X = mx.io.arrayiter(t(iris_x), iris_y, 100))))
  expect_equal(predict(model, own), predict(model, iris_x), tolerance = 1e-6)
  uneven <- list_iterator(list(batch(1:10), batch(1:5)))
  expect_error(fit(X = uneven), "4 x 5", class = "mxnet_error_shape")
  expect_error(fit(X = list_iterator(list(batch(1:2)), 3)), "padding", class = "mxnet_error")
  expect_error(fit(X = list_iterator(list())), "no batches", class = "mxnet_error")
})

test_that("labels that are not numbers keep their levels, for validation too", {
  expect_equal(fit(y = iris$Species)$levels, levels(iris$Species))
  expect_equal(fit(classifier(2), y = iris_y > 0)$levels, c("FALSE", "TRUE"))
  score <- function(label) {
    final_env(
      y = iris$Species, eval.metric = mx.metric.logloss,
      eval.data = list(data = iris_x[149:150, ], label = label)
    )$eval.metric
  }
  expect_equal(score(factor(c("virginica", "virginica"))), score(c(2, 2)))
  expect_error(score(c("setosa", "rose")), "label\\[2\\]` is \"rose\"", class = "mxnet_error")
})

test_that("a matrix y is transposed only when its samples are not last", {
  y <- cbind(iris_y, -iris_y)
  expected <- weights_of(fit(regressor(2), t(iris_x), t(y)))
  expect_identical(weights_of(fit(regressor(2), y = y)), expected)
  expect_identical(weights_of(fit(regressor(2), y = t(y), array.layout = "rowmajor")), expected)
})

test_that("bad data is refused before training, with its position", {
  refuses <- function(pattern, ...) expect_error(fit(...), pattern, class = "mxnet_error")
  for (value in c(NA, Inf, 1e39)) {
    x <- replace(iris_x, cbind(7, 2), value)
    refuses("`X\\[7, 2\\]`", X = x)
    refuses("`X\\[2, 7\\]`", X = t(x))
    refuses("`y\\[9\\]`", y = replace(iris_y, 9, value))
  }
  refuses("`y\\[9\\]`", y = replace(iris$Species, 9, NA))
  refuses("X\\$Species", X = iris)
  refuses("same number of samples", y = 1:7)
  refuses("150 samples", y = 1:7, array.layout = "rowmajor")
  refuses("both layouts", X = diag(3), y = 0:2)
  refuses("\"rowmajor\", \"colmajor\"", array.layout = "rows")
  refuses("softmax_label", y = NULL, array.layout = "rowmajor")
  refuses("array.batch.size", array.batch.size = 0)
  refuses("local", kvstore = "remote")
  refuses("no loss", dense(3), y = NULL, array.layout = "rowmajor")
  refuses("`X`", X = NULL)
  refuses("`eval.data` has no `label`", eval.data = list(data = iris_x))
  refuses("`initializer`.*call it first", initializer = mx.init.Xavier)
  refuses("`epoch.end.callback`", epoch.end.callback = mx.callback.log.train.metric)
  refuses("^Cannot use gpu", ctx = mx.gpu(99))
})

test_that("likely mistakes give one warning, and training goes on", {
  warns_once <- function(pattern, ...) {
    warnings <- capture_warnings(model <- fit(...))
    expect_length(warnings, 1)
    expect_match(warnings, pattern)
    expect_s3_class(model, "MXFeedForwardModel")
  }
  embedded <- mx.symbol.Embedding(mx.symbol.Variable("data"), input_dim = 2, output_dim = 3)
  warns_once("Embedding", mx.symbol.SoftmaxOutput(embedded), iris_y, array.batch.size = 10)
  warns_once(
    "in epoch 1\\. Lower `learning.rate`", regressor(), iris_x * 100, iris_y * 1e5,
    learning.rate = 0.1, array.batch.size = 5
  )
  warns_once("fc_wieght", fixed.param = "fc_wieght")
})

test_that("given parameters are used, frozen ones kept, and the rest initialised", {
  net <- mx.symbol.SoftmaxOutput(dense(3, "top", mx.symbol.BatchNorm(dense(5), name = "bn")))
  given <- list(fc_weight = mx.nd.array(matrix(1:20, 4)))
  model <- fit(net, arg.params = given, fixed.param = "fc_weight")
  expect_equal(weights_of(model)$fc_weight, matrix(1:20, 4))
  expect_true(all(weights_of(model)$top_weight != 0))
  expect_true(all(as.array(model$aux.params$bn_moving_var) > 1))
  expect_error(fit(arg.params = given), "4 x 5.*4 x 3", class = "mxnet_error_shape")
  extra <- list(old_weight = mx.nd.ones(1))
  expect_error(fit(arg.params = extra), "allow.extra.params", class = "mxnet_error")
  expect_equal(weights_of(fit(arg.params = extra, allow.extra.params = TRUE)), weights_of(fit()))
})

test_that("arrays are reshuffled in each epoch, and validation data is not", {
  seen <- list()
  spy <- mx.metric.custom("spy", function(label, pred) {
    seen[[length(seen) + 1]] <<- as.array(label)
    0
  })
  rows <- list(data = iris_x[1:20, ], label = 1:20)
  fit(regressor(), rows$data, rows$label, eval.data = rows, eval.metric = spy)
  expect_setequal(seen[[1]], 1:20)
  expect_false(identical(seen[[1]], seen[[3]]))
  expect_equal(seen[c(2, 4)], list(1:20, 1:20))
})

test_that("callbacks share one environment and can stop training", {
  after <- lapply(1:2, function(epochs) weights_of(fit(num.round = epochs, array.batch.size = 64)))
  model <- fit(
    num.round = 9, array.batch.size = 64, eval.metric = mx.metric.accuracy,
    batch.end.callback = function(iteration, nbatch, env) {
      env$rows <- c(env$rows, env$train.metric[[1]])
    },
    epoch.end.callback = function(iteration, nbatch, env, verbose) {
      expect_equal(env$rows, rep(c(64, 128, 150), iteration))
      if (iteration == 1) env$first <- env$model
      expect_equal(weights_of(env$first), after[[1]])
      iteration < 2
    }
  )
  expect_equal(weights_of(model), after[[2]])
  expect_equal(weights_of(fit(num.round = 0))$fc_bias, c(0, 0, 0))
})

test_that("networks train with no label, and with several inputs, labels and outputs", {
  shrink <- mx.symbol.MakeLoss(mx.symbol.square(dense(1) - 2))
  model <- fit(shrink, y = NULL, array.layout = "rowmajor", num.round = 40, learning.rate = 0.1)
  expect_lt(max(predict(model, iris_x)), 1e-3)

  left <- mx.symbol.LinearRegressionOutput(dense(1, "f", mx.symbol.Variable("a")), name = "l")
  right <- mx.symbol.LinearRegressionOutput(
    dense(1, "g", mx.symbol.Variable("b")), mx.symbol.Variable("target"),
    name = "r"
  )
  x <- list(a = iris_x[, 1:2], b = iris_x[, 3])
  y <- list(l_label = 2 * iris_x[, 1], target = 1 - iris_x[, 3])
  model <- fit(
    mx.symbol.Group(left, right), x, y,
    output.names = names(y), num.round = 60, learning.rate = 0.2
  )
  outputs <- predict(model, x, all.outputs = TRUE)
  expect_equal(lapply(outputs, c), list(l_output = y[[1]], r_output = y[[2]]), tolerance = 1e-3)
  expect_identical(predict(model, x), outputs[[1]])
})

test_that("mx.model.init.params() takes the old and the new forms", {
  init <- mx.init.uniform(1)
  dims <- function(...) lapply(mx.model.init.params(classifier(), ...)$arg.params, dim)
  expected <- list(fc_weight = c(4, 3), fc_bias = 3)
  expect_equal(dims(list(data = c(4, 8)), list(softmax_label = 8), init, mx.cpu()), expected)
  expect_equal(dims(c(4, 8), NULL, init, mx.cpu()), expected)
  expect_equal(dims(c(4, 8), init, mx.cpu()), expected)
  expect_equal(dims(c(4, 8), initializer = init, ctx = mx.cpu()), expected)
})
