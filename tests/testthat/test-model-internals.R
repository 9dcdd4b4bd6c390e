test_that("the helpers that scripts reach with ::: work", {
  expect_equal(mx.model.check.arguments(classifier()), c("data", "softmax_label"))
  expect_equal(mx.model.select.layout.train(iris_x, iris_y), "rowmajor")
  expect_equal(mx.model.select.layout.predict(t(iris_x), fit()), "colmajor")
  iter <- mx.model.init.iter(t(iris_x), iris_y, 500, is.train = FALSE)
  expect_equal(mx.io.extract(iter, "label"), iris_y)
  execs <- lapply(1:2, function(value) {
    exec <- mx.simple.bind(classifier(), mx.cpu(), "write", "fc_bias", data = c(4, 2))
    mx.exec.update.arg.arrays(exec, list(fc_bias = mx.nd.ones(3) * value), match.name = TRUE)
    exec
  })
  model <- mx.model.extract.model(classifier(), execs)
  expect_equal(weights_of(model), list(fc_weight = matrix(0, 4, 3), fc_bias = rep(1.5, 3)))
})

test_that("mx.model.slice.shape() cuts a batch in steps that are rounded up", {
  expect_equal(mx.model.slice.shape(c(3, 10), 3), list(
    list(begin = 0, end = 4, shape = c(3, 4)), list(begin = 4, end = 8, shape = c(3, 4)),
    list(begin = 8, end = 10, shape = c(3, 2))
  ))
  expect_equal(
    mx.model.slice.shape(list(data = c(2, 3, 5), label = 5), 2)[[2]],
    list(begin = 3, end = 5, shape = list(data = c(2, 3, 2), label = 2))
  )
  expect_error(mx.model.slice.shape(c(3, 10), 0), "nsplit", class = "mxnet_error")
})

test_that("mx.model.train() trains as mx.model.FeedForward.create() does", {
  batches <- mx.io.arrayiter(t(iris_x), iris_y, 50)
  shapes <- list(list(data = c(4, 50)), list(softmax_label = 50))
  start <- mx.model.init.params(classifier(), shapes[[1]], shapes[[2]], mx.init.Xavier(), mx.cpu())
  optimizer <- mx.opt.create("sgd", learning.rate = 0.1, rescale.grad = 1 / 50)
  log <- mx.metric.logger$new()
  model <- mx.model.train(
    classifier(), list(mx.cpu()), shapes[[1]], shapes[[2]], start$arg.params, start$aux.params, 2,
    4, optimizer, batches, batches, mx.metric.accuracy, mx.callback.log.train.metric(1, log), NULL,
    mx.model.create.kvstore("local", start$arg.params, 1, FALSE), "fc_bias", FALSE, TRUE
  )
  expected <- fit(
    X = batches, y = NULL, arg.params = start$arg.params, num.round = 3, learning.rate = 0.1,
    fixed.param = "fc_bias"
  )
  expect_equal(weights_of(model), weights_of(expected))
  expect_length(log$eval, 3)
})
