test_that("predictions are the network's, at any batch size and in either layout", {
  model <- fit(regressor(2), y = cbind(iris_y, 1))
  weights <- weights_of(model)
  expected <- unname(t(iris_x %*% weights$fc_weight) + weights$fc_bias)
  for (batch in c(1, 7, 1000)) {
    expect_equal(predict(model, iris_x, array.batch.size = batch), expected, tolerance = 1e-5)
  }
  expect_equal(predict(model, t(iris_x)), expected, tolerance = 1e-5)
  expect_equal(predict(model = model, X = as.data.frame(iris_x)), expected, tolerance = 1e-5)
  expect_equal(predict(model, iris_x[5, , drop = FALSE]), cbind(expected[, 5]), tolerance = 1e-5)
  iter <- mx.io.arrayiter(t(iris_x), iris_y, 64)
  expect_equal(predict(model, iter), expected, tolerance = 1e-5)
  expect_identical(predict(mx.serialize(model), iris_x), predict(model, iris_x))
})

test_that("dropout is off, and a label of any shape is not needed", {
  label <- mx.symbol.Reshape(mx.symbol.Variable("label"), shape = -1)
  net <- mx.symbol.SoftmaxOutput(mx.symbol.Dropout(dense(3), p = 0.5), label)
  model <- fit(net)
  plain <- replace(model, "symbol", list(classifier()))
  expect_equal(predict(model, iris_x), predict(plain, iris_x))
})

test_that("a model that does not fit is an error, but a state stays zero", {
  model <- fit()
  refuses <- function(pattern, ...) expect_error(predict(...), pattern, class = "mxnet_error")
  refuses("both layouts", model, iris_x[1:4, ])
  refuses("4 x 3", model, iris_x[, 1:2])
  refuses("batchsize", model, iris_x, batchsize = 3)
  refuses("is missing", model)
  refuses("`X` is empty", model, iris_x[0, ])
  refuses("drop = FALSE", model, iris_x[1, ])
  refuses("fc_bias", replace(model, "arg.params", list(model$arg.params[1])), iris_x)

  model$symbol <- dense(3) + mx.symbol.Variable("rnn.state")
  model$arg.params$old_weight <- mx.nd.ones(1)
  refuses("old_weight", model, iris_x)
  expect_equal(
    predict(model, iris_x, allow.extra.params = TRUE),
    predict(replace(model, "symbol", list(dense(3))), iris_x, allow.extra.params = TRUE)
  )
})

test_that("an output whose samples are not last is given for one batch, and never joined", {
  model <- fit()
  expected <- t(predict(model, iris_x))
  model$symbol <- mx.symbol.transpose(model$symbol)
  expect_equal(predict(model, iris_x, array.batch.size = 150), expected, tolerance = 1e-6)
  for (size in c(3, 50, 64)) {
    expect_error(
      predict(model, iris_x, array.batch.size = size), "samples are not last",
      class = "mxnet_error_shape"
    )
  }
})

test_that("the layout is told from weights of either kind, and is never a guess", {
  model <- fit()
  expected <- predict(model, iris_x[1:3, ], array.layout = "rowmajor")
  for (each in list(model, mx.serialize(model))) {
    expect_identical(predict(each, iris_x[1:3, ]), expected)
    expect_identical(predict(each, t(iris_x[1:3, ])), expected)
    expect_error(predict(each, iris_x[1:4, ]), "both layouts fit")
    expect_error(predict(each, iris_x[1:3, 1:2]), "does not fit the model")
  }
})
