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

picked_loss <- function(label = mx.symbol.Variable("label")) {
  0 - mx.symbol.pick(mx.symbol.log_softmax(dense(3)), label)
}

marked_loss <- function(label = mx.symbol.Variable("label")) {
  0 - mx.symbol.sum(mx.symbol.log_softmax(dense(3)) * mx.symbol.one_hot(label, depth = 3), axis = 1)
}

test_that("a cross-entropy of the user's refuses labels that are no class", {
  for (loss in list(picked_loss, marked_loss)) {
    net <- mx.symbol.MakeLoss(loss())
    expect_refused_labels("0 to 2.*`y - 1`", net, iris_y + 1, iris_y)
    expect_equal(weights_of(fit(net)), weights_of(fit()), tolerance = 1e-5)
    named <- mx.symbol.MakeLoss(loss(mx.symbol.Reshape(mx.symbol.Variable("k"), shape = -1)))
    expect_error(fit(named, y = iris_y + 1, output.names = "k"), "0 to 2", class = "mxnet_error")

    exec <- mx.simple.bind(net, mx.cpu(), "write", data = c(4, 2), label = 2)
    mx.exec.update.arg.arrays(exec, list(label = c(1, 3)), match.name = TRUE)
    mx.exec.forward(exec)
    expect_equal(as.array(exec$outputs[[1]])[[1]], log(3), tolerance = 1e-6)
    expect_error(mx.exec.backward(exec), "0 to 2", class = "mxnet_error")
  }
})

test_that("pick and one_hot take any label that is masked, computed or an input", {
  label <- mx.symbol.Variable("label")
  y <- replace(iris_y, 1:20, -1)
  expected <- weights_of(fit(mx.symbol.SoftmaxOutput(dense(3), use_ignore = TRUE), y = y))
  learned <- function(loss, y) weights_of(fit(mx.symbol.MakeLoss(loss), y = y))
  expect_equal(learned(picked_loss() * (label != -1), y), expected, tolerance = 1e-5)
  expect_equal(learned(marked_loss(label - 1), y + 1), expected, tolerance = 1e-5)
  dummies <- mx.symbol.one_hot(label, depth = 2)
  conditional <- mx.symbol.square(dense(1, data = dummies) - dense(1, "g"))
  expect_equal(dim(learned(conditional, iris_y)$fc_weight), 2:1)
})

test_that("logistic targets may be noisy, but not -1 or 2", {
  noisy <- fit(logistic(), y = rep(c(-0.3, 1.3, 1.1), 50), array.batch.size = 150, num.round = 1)
  expect_equal(weights_of(noisy)$fc_bias, 0.01 * (0.7 - 0.5), tolerance = 1e-3)
  expect_error(fit(logistic(), y = 2 * sign(iris_y) - 1), "outside 0 to 1", class = "mxnet_error")
  expect_error(fit(logistic(), y = iris_y), "outside 0 to 1", class = "mxnet_error")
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
  either <- pmax(iris_y, 1)
  expect_error(score(factor(iris_y + 1), either), "Give a factor", class = "mxnet_error")
  expect_equal(score(factor(iris_y + 1), factor(either)), score(iris_y, either - 1))
  expect_equal(score(factor(iris_y), either), score(iris_y, either))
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

test_that("a network without a label may be given a dummy `y`", {
  data <- mx.symbol.Variable("data")
  own <- mx.symbol.MakeLoss(mx.symbol.square(dense(4, data = data) - data))
  built_in <- mx.symbol.LinearRegressionOutput(dense(4, data = data), data)
  learned <- function(net, y) weights_of(fit(net, y = y, array.layout = "rowmajor"))
  for (y in list(rep(0, 150), t(iris_x), as.data.frame(iris_x))) {
    expect_equal(learned(own, y), learned(own, NULL))
  }
  expect_equal(learned(built_in, iris_y), learned(built_in, NULL))
  expect_error(learned(own, iris_y), "takes `y`", class = "mxnet_error")
  expect_error(learned(built_in, iris_x / 2), "takes `y`", class = "mxnet_error")
  unfed <- mx.symbol.MakeLoss(mx.symbol.square(dense(1) - mx.symbol.Variable("target")))
  expect_error(learned(unfed, rep(1, 150)), "output.names", class = "mxnet_error")
})

test_that("`y` beside an iterator must be that iterator's labels", {
  batches <- function(y) mx.io.arrayiter(t(iris_x), y)
  same <- batches(iris_y)
  expect_equal(weights_of(fit(X = same, y = iris_y)), weights_of(fit(X = same)))
  expect_error(fit(X = batches(0 * iris_y), y = iris_y), "not from `y`", class = "mxnet_error")
  expect_error(fit(X = batches(NULL), y = iris_y), "not from `y`", class = "mxnet_error")
})
