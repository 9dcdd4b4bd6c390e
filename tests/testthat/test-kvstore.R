pulled <- function(store, key) {
  out <- mx.nd.zeros(2)
  store$pull(key, list(list(out)), 0)
  as.array(out)
}

test_that("a push sums over devices and a pull writes in place", {
  store <- mx.kv.create()
  first <- mx.nd.array(1:2)
  store$init(c(0, 3), list(first, first))
  store$push(3, lapply(1:3, function(i) list(mx.nd.array(c(i, 10), mx.cpu(i)))), -3)
  expect_equal(pulled(store, 3), c(6, 30))
  expect_equal(pulled(store, 0), 1:2)
  expect_equal(as.array(first), 1:2)
})

test_that("an optimizer keeps a state for each key", {
  store <- mx.kv.create("device")
  ones <- mx.nd.ones(2)
  store$set.optimizer(mx.opt.create("sgd", learning.rate = 0.25, momentum = 0.5))
  store$init(1:2, list(ones, ones))
  store$push(1:2, list(list(ones, ones), list(ones, ones)))
  store$push(1, list(list(ones)))
  expect_equal(c(pulled(store, 1), pulled(store, 2)), c(0, 0, 0.5, 0.5))
})

test_that("misuse is an error that changes nothing", {
  store <- mx.kv.create()
  store$init(1, list(mx.nd.ones(2)))
  expect_error(store$init(1, list(mx.nd.zeros(2))), "already", class = "mxnet_error")
  expect_error(store$push(1, list(list(mx.nd.zeros(3)))), class = "mxnet_error_shape")
  expect_error(store$push(1:2, list(list(mx.nd.zeros(2)))), "each key", class = "mxnet_error")
  expect_error(pulled(store, 2), "init", class = "mxnet_error")
  expect_equal(pulled(store, 1), c(1, 1))
  expect_error(mx.kv.create("dist_async"), class = "mxnet_error_unsupported")
  expect_error(mx.kv.create("locale"), "Did you mean", class = "mxnet_error")
})

test_that("only several devices get a store", {
  expect_null(mx.model.create.kvstore("local", list(), 1))
  expect_equal(mx.model.create.kvstore("device", list(), 2)$type, "device")
})

test_that("a store is told from other lists", {
  expect_true(is.MXKVStore(mx.kv.create()))
  expect_false(is.MXKVStore(list(type = "local")))
})
