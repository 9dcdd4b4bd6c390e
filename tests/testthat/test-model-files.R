small_model <- function(...) {
  structure(class = "MXFeedForwardModel", list(
    symbol = mx.symbol.BatchNorm(mx.symbol.Variable("data"), name = "bn"),
    arg.params = list(bn_gamma = mx.nd.array(1:2), bn_beta = mx.nd.array(3:4)),
    aux.params = list(bn_moving_mean = mx.nd.zeros(2), bn_moving_var = mx.nd.ones(2)), ...
  ))
}

expect_same_model <- function(actual, expected) {
  testthat::expect_identical(all.equal(actual, expected), TRUE)
}

test_that("a checkpoint restores the model with its levels", {
  prefix <- file.path(withr::local_tempdir(), "100% net")
  for (levels in list(c("NA", "\u00e9\"\\\n", "</b>"), c(FALSE, TRUE), NULL)) {
    model <- small_model()
    model$levels <- levels
    mx.model.save(model, prefix, 12)
    expect_same_model(mx.model.load(prefix, 12), model)
  }
  expect_setequal(dir(dirname(prefix)), c("100% net-symbol.json", "100% net-0012.params"))
  expect_error(mx.model.load(prefix, 1), "0001.params", class = "mxnet_error_file")

  expect_error(mx.model.save(list(symbol = model$symbol, arg.params = list(a = "x")), prefix, 12))
  expect_same_model(mx.model.load(prefix, 12), model)
})

test_that("the checkpoint callback saves at its period", {
  prefix <- file.path(withr::local_tempdir(), "net")
  callback <- mx.callback.save.checkpoint(prefix, period = 2)
  for (epoch in 1:3) callback(epoch, 0, list2env(list(model = small_model())), FALSE)
  expect_setequal(dir(dirname(prefix)), c("net-symbol.json", "net-0002.params"))
})

test_that("serialising gives plain data and keeps other fields", {
  model <- small_model(levels = c("a", "b"), note = list(1))
  plain <- mx.serialize(model)
  expect_true(is.serialized(plain))
  expect_false(is.serialized(model))
  expect_identical(plain$arg.params, list(bn_gamma = c(1, 2), bn_beta = c(3, 4)))
  expect_identical(mx.serialize(plain), plain)
  expect_same_model(mx.unserialize(unserialize(serialize(plain, NULL, version = 2))), model)
  expect_error(mx.serialize(list()), "model\\$symbol", class = "mxnet_error")
})
