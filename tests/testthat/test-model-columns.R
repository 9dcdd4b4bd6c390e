flowers <- as.data.frame(iris_x)
shuffled <- c(3, 1, 4, 2)
trained <- function(...) fit(..., initializer = mx.init.uniform(1))

test_that("predict() matches named columns, whatever holds them", {
  forms <- list(
    function(x) as.data.frame(x), identity, t, function(x) list(data = x),
    function(x) mx.io.arrayiter(t(x), iris_y, 64),
    function(x) list_iterator(list(list(data = t(x), label = iris_y)))
  )
  for (train in forms) {
    model <- trained(X = train(iris_x))
    expected <- predict(model, unname(iris_x))
    for (new in forms) {
      expect_equal(predict(model, new(iris_x[, shuffled])), expected, tolerance = 1e-6)
    }
  }
  for (ctx in test_contexts()) {
    expect_equal(c(predict(model, flowers[7, shuffled], ctx)), expected[, 7], tolerance = 1e-5)
  }
})

test_that("training from a model's weights matches the columns too", {
  start <- trained(X = flowers)$arg.params
  go_on <- function(x) predict(trained(X = x, arg.params = start), flowers)
  expect_equal(go_on(flowers[shuffled]), go_on(flowers), tolerance = 1e-6)
  other <- stats::setNames(flowers, letters[1:4])
  model <- trained(X = other, arg.params = start)
  expect_equal(predict(model, other[shuffled]), go_on(flowers), tolerance = 1e-6)
})

test_that("the names survive every way of storing a model", {
  names(flowers) <- c("a \"b\"", "\u00e9t\u00e9", "c\\d", NA)
  prefix <- file.path(withr::local_tempdir(), "model")
  model <- trained(X = flowers, epoch.end.callback = mx.callback.save.checkpoint(prefix))
  saveRDS(model, prefix)
  copies <- list(
    readRDS(prefix), mx.serialize(model), mx.unserialize(mx.serialize(model)),
    mx.model.load(prefix, 2)
  )
  rebuilt <- function(model) {
    fields <- list(symbol = model$symbol, arg.params = rev(model$arg.params), aux.params = list())
    structure(fields, class = "MXFeedForwardModel")
  }
  copies <- c(copies, lapply(copies[-2], rebuilt), list(mx.serialize(rebuilt(model))))
  for (copy in copies) expect_equal(predict(copy, flowers[shuffled]), predict(model, flowers))
  expect_equal(mx.model.load(prefix, 2)$symbol$as.json(), model$symbol$as.json())
})

test_that("eval.data is matched by name, in its data and its labels", {
  y <- cbind(u = iris_y, v = -iris_y)
  score <- function(x, label, ...) {
    held <- list(data = x, label = label)
    model <- trained(regressor(2), flowers, y, eval.data = held, eval.metric = mx.metric.rmse, ...)
    mx.model.history(model)$validation
  }
  expected <- score(flowers, y)
  expect_equal(score(flowers[shuffled], y), expected)
  expect_equal(score(flowers, as.data.frame(y[, 2:1])), expected)
  two <- list(mx.cpu(0), mx.cpu(1))
  expect_equal(score(flowers[shuffled], y, ctx = two), expected, tolerance = 1e-5)
})

test_that("each input has its own names, along any dimension", {
  a <- dense(1, "f", mx.symbol.Variable("a"))
  b <- dense(1, "g", mx.symbol.Variable("b"))
  cube <- array(sin(1:900), c(2, 3, 150), list(c("x", "y"), c("r", "g", "b"), NULL))
  model <- trained(mx.symbol.LinearRegressionOutput(a + b), list(a = iris_x, b = cube))
  expect_equal(
    predict(model, list(b = cube[2:1, c(2, 3, 1), ], a = iris_x[, shuffled])),
    predict(model, list(a = iris_x, b = cube))
  )
})

test_that("other names go by position, unless the training ones have moved", {
  numbered <- stats::setNames(flowers, paste0("V", 2:5))
  model <- trained(X = numbered)
  expected <- predict(model, numbered)
  named <- function(names) predict(model, stats::setNames(flowers, names))
  expect_equal(named(paste0("V", 1:4)), expected)
  expect_equal(named(NULL), expected)
  expect_equal(named(letters[1:4]), expected)
  expect_equal(named(c("V2", "V3", "V4", "last")), expected)
  expect_error(named(c("V3", "V2", "V4", "last")), "\"V2\" has moved", class = "mxnet_error")
  expect_error(named(c("id", "V2", "V3", "V4")), "unname", class = "mxnet_error")
})

test_that("names match after data.frame() or a change of case", {
  x <- iris_x
  colnames(x) <- c("sepal length", "2nd", "petal (cm)", "Width")
  model <- trained(X = x)
  expected <- predict(model, x)
  expect_equal(predict(model, data.frame(x)[shuffled]), expected)
  expect_equal(predict(trained(X = data.frame(x)), x[, shuffled]), expected)
  upper <- stats::setNames(flowers, toupper(colnames(x)))
  expect_equal(predict(model, upper[shuffled]), expected)
  expect_error(predict(model, data.frame(id = 1, x)[1:4]), "has moved", class = "mxnet_error")
  colnames(x) <- c("a", "a", "b", "b")
  expect_equal(predict(trained(X = x), data.frame(x)), expected)
})

test_that("a later window of a series goes by position", {
  named <- function(...) stats::setNames(flowers, c(...))
  model <- trained(X = named(paste0("lag", 4:1)))
  expected <- predict(model, unname(iris_x))
  expect_equal(expect_silent(predict(model, named("lag3", "lag2", "lag1", "p"))), expected)
  expect_equal(predict(model, named("lag2", "lag1", "p", "p")), expected)
  expect_error(predict(model, named("lag3", "lag1", "lag2", "p")), "moved", class = "mxnet_error")
  model <- trained(X = named(month.abb[1:4]))
  expect_warning(later <- predict(model, named(month.abb[2:5])), "later window")
  expect_equal(later, expected)
})

test_that("a resumed run matches its data with the checkpoint's columns", {
  folder <- withr::local_tempdir()
  resumed <- function(name, x) {
    mx.set.seed(1)
    fit_resumably(file.path(folder, name), flowers, iris_y, rounds = 1)
    params_of(fit_resumably(file.path(folder, name), x, iris_y, rounds = 2))
  }
  expect_equal(resumed("a", flowers[shuffled]), resumed("b", flowers))
})
