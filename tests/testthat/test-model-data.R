whole_batch <- list(data = t(iris_x), label = iris_y)

test_that("an iterator needs no num.pad()", {
  Once <- setRefClass("Once",
    fields = "at", contains = "Rcpp_MXArrayDataIter", where = environment(),
    methods = list(
      reset = function() .self$at <- 0,
      iter.next = function() (.self$at <- .self$at + 1) <= 1,
      value = function() whole_batch
    )
  )
  closures <- list_iterator(list(whole_batch))
  expected <- fit(X = closures)
  closures$num.pad <- NULL
  for (iter in list(Once$new(), closures)) {
    model <- fit(X = iter, eval.data = iter, eval.metric = mx.metric.accuracy)
    expect_equal(weights_of(model), weights_of(expected))
    expect_equal(predict(model, iter), predict(expected, iris_x), tolerance = 1e-6)
  }
})

test_that("longer names serve where MXNet read lists with `$`", {
  score <- function(held) final_env(eval.data = held, eval.metric = mx.metric.logloss)$eval.metric
  expect_equal(
    score(list(dataset = iris_x, labels = iris_y)), score(list(data = iris_x, label = iris_y))
  )
  plural <- list_iterator(list(list(data = t(iris_x), labels = iris_y)))
  expect_equal(weights_of(fit(X = plural)), weights_of(fit(X = list_iterator(list(whole_batch)))))
})

test_that("NA is refused where it reaches the network, and may be filled in before", {
  gappy <- mx.io.arrayiter(replace(t(iris_x), cbind(2, 7), NA), iris_y, 50)
  wrapped <- function(fill) {
    structure(class = "Rcpp_MXArrayDataIter", list(
      reset = gappy$reset, iter.next = gappy$iter.next,
      value = function() lapply(gappy$value(), function(x) fill(as.array(x)))
    ))
  }
  expected <- fit(X = mx.io.arrayiter(replace(t(iris_x), cbind(2, 7), 0), iris_y, 50))
  for (iter in list(gappy, wrapped(identity))) {
    expect_error(fit(X = iter), "data\\[2, 7\\]` is NA", class = "mxnet_error")
    expect_error(predict(expected, iter), "data\\[2, 7\\]` is NA", class = "mxnet_error")
    expect_error(
      fit(eval.data = iter, eval.metric = mx.metric.accuracy), "data\\[2, 7\\]` is NA",
      class = "mxnet_error"
    )
  }
  filled <- wrapped(function(x) replace(x, is.na(x), 0))
  expect_equal(weights_of(fit(X = filled)), weights_of(expected))

  data <- mx.symbol.Variable("data")
  known <- mx.symbol.where(mx.symbol.broadcast_equal(data, data), data, mx.symbol.zeros_like(data))
  fills_itself <- mx.symbol.SoftmaxOutput(dense(3, data = known))
  for (iter in list(gappy, wrapped(identity))) {
    expect_equal(weights_of(fit(fills_itself, iter)), weights_of(expected))
  }
})

test_that("prediction needs neither the labels nor the padding to be numbers", {
  model <- fit()
  expected <- predict(model, iris_x)
  expect_equal(predict(model, mx.io.arrayiter(t(iris_x), rep(NA, 150))), expected)
  padded <- list_iterator(list(list(data = cbind(t(iris_x), NA), label = c(iris_y, 0))), 1)
  expect_equal(predict(model, padded), expected, tolerance = 1e-6)
  expect_error(fit(X = padded), "data\\[1, 151\\]", class = "mxnet_error")
})

test_that("numbers with a class give their values", {
  skip_if_not_installed("bit64")
  x <- round(10 * iris_x)
  wide <- as.data.frame(lapply(as.data.frame(x), bit64::as.integer64))
  tall <- structure(bit64::as.integer64(x), dim = dim(x))
  y <- bit64::as.integer64(iris_y)
  scored <- function(X, y) {
    fit(X = X, y = y, eval.data = list(data = X, label = y), eval.metric = mx.metric.logloss)
  }
  expected <- scored(x, iris_y)
  for (X in list(wide, tall, list(data = wide))) {
    model <- scored(X, y)
    expect_equal(weights_of(model), weights_of(expected))
    expect_equal(mx.model.history(model), mx.model.history(expected))
    expect_equal(predict(model, X), predict(expected, x))
  }
  own <- list_iterator(list(list(data = t(x), label = y)))
  expect_equal(weights_of(fit(X = own)), weights_of(fit(X = mx.io.arrayiter(t(x), iris_y, 150))))
  worst <- mx.metric.custom("worst", function(label, pred) max(abs(as.array(label) - pred)))
  expect_equal(worst$update(y, iris_y, worst$init()), c(1, 0))
  days <- as.difftime(iris_y, units = "days")
  expect_equal(weights_of(fit(regressor(), y = days)), weights_of(fit(regressor())))
})

test_that("predict() on an iterator that reshuffles gives the order of mx.io.extract()", {
  model <- fit()
  batches <- mx.model.init.iter(t(iris_x), iris_y, 64, is.train = TRUE)
  rows <- mx.io.extract(batches, "data")
  expect_false(isTRUE(all.equal(rows, unname(t(iris_x)), tolerance = 1e-5)))
  fit(X = batches)
  expect_equal(predict(model, batches), predict(model, rows), tolerance = 1e-6)
})
