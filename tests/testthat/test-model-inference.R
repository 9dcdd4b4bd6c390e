normalised_model <- function() {
  fit(mx.symbol.SoftmaxOutput(mx.symbol.BatchNorm(dense(3), name = "bn"), name = "softmax"))
}

# A serialised model gets a new symbol on each call, and so never meets a cached step.
afresh <- function(model, ...) predict(mx.serialize(model), iris_x, ...)

# How many steps `code` has compiled.
compilations <- function(code) {
  compile <- native$loop_compile
  count <- 0
  on.exit(assign("loop_compile", compile, native))
  assign("loop_compile", envir = native, function(...) {
    count <<- count + 1
    compile(...)
  })
  code
  count
}

test_that("a repeated prediction binds nothing, and sees every change to the model", {
  for (ctx in test_contexts()) {
    model <- normalised_model()
    first <- predict(model, iris_x, ctx)
    expect_identical(compilations(again <- predict(model, iris_x, ctx)), 0)
    expect_identical(again, first)
    for (array in list(model$arg.params$fc_weight, model$aux.params$bn_moving_mean)) {
      before <- predict(model, iris_x, ctx)
      mx.nd.negative(array, out = array)
      expect_identical(compilations(after <- predict(model, iris_x, ctx)), 0)
      expect_gt(max(abs(after - before)), 1e-6)
      expect_identical(after, afresh(model, ctx))
    }

    model$arg.params$fc_bias <- c(5, 0, 0)
    expect_identical(predict(model, iris_x, ctx), afresh(model, ctx))
    model$arg.params$fc_bias[[2]] <- 9
    expect_identical(predict(model, iris_x, ctx), afresh(model, ctx))
  }
})

test_that("a surplus parameter with the name of a state never takes its place", {
  model <- normalised_model()
  expected <- predict(model, iris_x)
  model$arg.params$bn_moving_mean <- mx.nd.ones(3)
  for (call in 1:2) expect_identical(predict(model, iris_x, allow.extra.params = TRUE), expected)
})

test_that("steps for many shapes are kept, and none outlives its model", {
  net <- classifier()
  for (ctx in test_contexts()) {
    before <- native_bytes(ctx)
    model <- fit(net)
    expected <- afresh(model)
    count <- compilations(for (size in rep(1:6, 2)) {
      expect_equal(predict(model, iris_x, ctx, size), expected, tolerance = 1e-5)
    })
    expect_identical(count, 6)
    rm(model)
    expect_lte(native_bytes(ctx), before)
  }
})

test_that("a weight that is replaced is not kept alive", {
  model <- fit()
  predict(model, iris_x)
  before <- native_bytes()
  for (i in 1:5) {
    model$arg.params$fc_bias <- mx.nd.array(c(i, 0, 0))
    predict(model, iris_x)
  }
  expect_lte(native_bytes(), before)
})

test_that("a step is compiled again once anything that it depends on has changed", {
  net <- mx.symbol.clip(dense(1), a_min = -9, a_max = 9)
  model <- structure(class = "MXFeedForwardModel", list(
    symbol = net, arg.params = list(fc_weight = mx.nd.ones(c(1, 1)), fc_bias = mx.nd.zeros(1))
  ))
  once <- function() c(predict(model, matrix(5)))
  expect_identical(compilations(expect_identical(c(once(), once()), c(5, 5))), 1)
  net$attributes <- list(a_max = "2")
  expect_identical(once(), 2)
  threads <- mx.set.num.threads(7)
  expect_identical(compilations(once()), 1)
  mx.set.num.threads(threads)
  set_cpu_instruction_set(set_cpu_instruction_set("baseline"))
  expect_identical(compilations(once()), 1)
  expect_identical(compilations(withr::with_envvar(c(MXNET_CPU_WINOGRAD = "0"), once())), 1)
  expect_identical(compilations(once()), 0)
})

test_that("recurrent inference keeps its steps too, one for each bucket", {
  batches <- mx.io.bucket.iter(recall_buckets(), 15)
  trained <- compilations(model <- fit_buckets(small_rnn(masking = TRUE), batches))
  expect_equal(trained, length(recall_buckets()))
  expect_identical(compilations(first <- mx.infer.rnn(batches, model)), trained)
  expect_identical(compilations(again <- mx.infer.rnn(batches, model)), 0)
  expect_identical(again, first)
})

test_that("a model remembers which variables training took as its input and its label", {
  error <- dense(1, data = mx.symbol.Variable("x")) - mx.symbol.Variable("target")
  net <- mx.symbol.Group(
    mx.symbol.BlockGrad(internals(error)[["fc_output"]]), mx.symbol.MakeLoss(error * error)
  )
  model <- fit(net, y = matrix(iris_y), input.names = "x", output.names = "target")
  weights <- weights_of(model)
  expected <- t(iris_x %*% weights$fc_weight + weights$fc_bias)
  for (each in list(model, unserialize(serialize(model, NULL)), mx.serialize(model))) {
    expect_equal(expect_silent(predict(each, iris_x)), expected, tolerance = 1e-5)
  }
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

test_that("a PReLU predicts with one slope for all its channels", {
  symbol <- mx.symbol.LeakyReLU(mx.symbol.Variable("data"), act.type = "prelu", name = "p")
  with_slopes <- function(slopes) {
    params <- list(p_gamma = mx.nd.array(slopes))
    model <- structure(list(symbol = symbol, arg.params = params), class = "MXFeedForwardModel")
    predict(model, matrix(c(-4, 2), 3, 2), array.layout = "colmajor")
  }
  expect_equal(with_slopes(0.25), matrix(c(-1, 2), 3, 2))
  expect_error(with_slopes(c(0.25, 0.5)), "needs dim 3", class = "mxnet_error_shape")
})
