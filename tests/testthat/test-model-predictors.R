normalised_model <- function() {
  fit(mx.symbol.SoftmaxOutput(mx.symbol.BatchNorm(dense(3), name = "bn"), name = "softmax"))
}

# A serialised model gets a new symbol on each call, and so never meets a kept predictor.
afresh <- function(model, ...) predict(mx.serialize(model), iris_x, ...)

last_pass <- function() native$weak_value(kept_predictors$all[[1]])$pass

test_that("a repeated prediction binds nothing, and sees every change to the model", {
  for (ctx in test_contexts()) {
    model <- normalised_model()
    first <- predict(model, iris_x, ctx)
    pass <- last_pass()
    expect_identical(predict(model, iris_x, ctx), first)
    for (array in list(model$arg.params$fc_weight, model$aux.params$bn_moving_mean)) {
      before <- predict(model, iris_x, ctx)
      mx.nd.negative(array, out = array)
      after <- predict(model, iris_x, ctx)
      expect_gt(max(abs(after - before)), 1e-6)
      expect_identical(after, afresh(model, ctx))
    }
    expect_identical(last_pass(), pass)

    model$arg.params$fc_bias <- c(5, 0, 0)
    expect_identical(predict(model, iris_x, ctx), afresh(model, ctx))
    model$arg.params$fc_bias[[2]] <- 9
    expect_identical(predict(model, iris_x, ctx), afresh(model, ctx))
  }
})

test_that("few predictors are kept, and none outlives its model", {
  forget_predictors()
  live <- function() {
    gc()
    gc()
    mx.memory()$live
  }
  before <- live()
  model <- fit()
  expected <- afresh(model)
  for (size in rep(1:6, 2)) {
    expect_equal(predict(model, iris_x, array.batch.size = size), expected, tolerance = 1e-6)
  }
  expect_length(kept_predictors$all, max_kept_predictors)
  rm(model)
  expect_lte(live(), before)
})

test_that("an iterator may predict too, and one that fails leaves nothing behind", {
  model <- fit()
  expected <- afresh(model)
  batch <- list(data = t(iris_x))
  iter <- list_iterator(list(batch, batch))
  iter$num.pad <- function() {
    expect_equal(predict(model, iris_x, array.batch.size = 150), expected, tolerance = 1e-6)
    0
  }
  expect_equal(predict(model, iter), cbind(expected, expected), tolerance = 1e-6)
  expect_error(predict(model, list_iterator(list(batch, list(data = 1)))), class = "mxnet_error")
  expect_equal(predict(model, iris_x, array.batch.size = 150), expected, tolerance = 1e-6)
})

test_that("each prediction gives its own warnings", {
  net <- mx.symbol.Embedding(mx.symbol.Variable("data"), input_dim = 2, output_dim = 1, name = "e")
  model <- structure(class = "MXFeedForwardModel", list(
    symbol = net, arg.params = list(e_weight = mx.nd.ones(c(1, 2)))
  ))
  for (call in 1:2) {
    expect_warning(predict(model, c(0, 7)), class = "mxnet_warning")
    expect_silent(predict(model, c(0, 1)))
  }
})

test_that("packed weights give the plain result, before and after a write to them", {
  # Few pixels and many channels, so that the convolutions and the dense layer all pack.
  net <- mx.symbol.Variable("data") |>
    mx.symbol.Convolution(kernel = c(3, 3), pad = c(1, 1), num.filter = 130, name = "a") |>
    mx.symbol.Convolution(kernel = c(3, 3), pad = c(1, 1), num.filter = 70, name = "b") |>
    mx.symbol.Convolution(kernel = c(3, 3), stride = c(2, 2), num.filter = 20, name = "c") |>
    mx.symbol.FullyConnected(num.hidden = 40, name = "d")
  set.seed(1)
  x <- array(runif(7 * 7 * 3), c(7, 7, 3, 1))
  params <- mx.model.init.params(net, list(data = dim(x)), NULL, mx.init.Xavier(), mx.cpu())
  model <- structure(c(list(symbol = net), params), class = "MXFeedForwardModel")
  plain <- function() {
    withr::with_envvar(c(MXNET_DISABLE_REWRITES = "packing"), predict(model, x))
  }
  expect_equal(predict(model, x), plain(), tolerance = 1e-4)
  for (weight in model$arg.params[endsWith(names(model$arg.params), "weight")]) {
    before <- predict(model, x)
    mx.nd.negative(weight, out = weight)
    expect_equal(predict(model, x), -before, tolerance = 1e-4)
  }
})
