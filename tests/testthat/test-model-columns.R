flowers <- as.data.frame(iris_x)
shuffled <- c(3, 1, 4, 2)
trained <- function(...) fit(..., initializer = mx.init.uniform(1))

test_that("predict() matches named columns, whatever holds them", {
  forms <- list(
    function(x) as.data.frame(x), identity, t, function(x) list(data = x),
    function(x) mx.io.arrayiter(t(x), iris_y, 64)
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

test_that("the names survive every way of storing a model", {
  names(flowers) <- c("a \"b\"", "\u00e9t\u00e9", "c\\d", NA)
  prefix <- file.path(withr::local_tempdir(), "model")
  model <- trained(X = flowers, epoch.end.callback = mx.callback.save.checkpoint(prefix))
  saveRDS(model, prefix)
  copies <- list(
    readRDS(prefix), mx.serialize(model), mx.unserialize(mx.serialize(model)),
    mx.model.load(prefix, 2)
  )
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

test_that("a resumed run matches its data with the checkpoint's columns", {
  folder <- withr::local_tempdir()
  resumed <- function(name, x) {
    mx.set.seed(1)
    fit_resumably(file.path(folder, name), flowers, iris_y, rounds = 1)
    params_of(fit_resumably(file.path(folder, name), x, iris_y, rounds = 2))
  }
  expect_equal(resumed("a", flowers[shuffled]), resumed("b", flowers))
})
