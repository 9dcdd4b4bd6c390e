# Scripts pass arguments by position and by part of a name, and rely on defaults. Each function
# here starts with the formals of its namesake in Apache MXNet's R package.
interface <- list(
  mx.cpu = \(dev.id = 0) NULL,
  mx.gpu = \(dev.id = 0) NULL,
  mx.ctx.default = \(new = NULL) NULL,
  is.mx.context = \(x) NULL,
  mx.nd.array = \(src.array, ctx = NULL) NULL,
  mx.nd.zeros = \(shape, ctx = NULL) NULL,
  mx.nd.ones = \(shape, ctx = NULL) NULL,
  mx.nd.copyto = \(src, ctx) NULL,
  mx.nd.save = \(ndarray, filename) NULL,
  mx.nd.load = \(filename) NULL,
  mx.nd.slice = \(x, begin, end) NULL,
  is.mx.ndarray = \(src.array) NULL,
  ctx = \(nd) NULL,
  mx.set.seed = \(seed) NULL,
  mx.runif = \(shape, min = 0, max = 1, ctx = NULL) NULL,
  mx.rnorm = \(shape, mean = 0, sd = 1, ctx = NULL) NULL,
  mx.symbol.Variable = \(name) NULL,
  mx.symbol.concat = \(data, num.args, dim = NULL, name = NULL) NULL,
  mx.symbol.min = \(e1, e2) NULL,
  mx.symbol.save = \(symbol, filename) NULL,
  mx.symbol.load = \(file.name) NULL,
  mx.symbol.load.json = \(json.str) NULL,
  mx.symbol.infer.shape = \(symbol, ...) NULL,
  mx.apply = \(x, ...) NULL,
  mx.simple.bind = \(symbol, ctx, grad.req = "null", fixed.param = NULL, ...) NULL,
  mx.symbol.bind = \(symbol, ctx, arg.arrays, aux.arrays, grad.reqs) NULL,
  mx.exec.forward = \(exec, is.train = TRUE) NULL,
  mx.exec.backward = \(exec, ...) NULL,
  mx.exec.update.arg.arrays = \(exec, arg.arrays, match.name = FALSE, skip.null = FALSE) NULL,
  mx.exec.update.aux.arrays = \(exec, arg.arrays, match.name = FALSE, skip.null = FALSE) NULL,
  mx.exec.update.grad.arrays = \(exec, arg.arrays, match.name = FALSE, skip.null = FALSE) NULL,
  mx.model.FeedForward.create = \(
    symbol, X, y = NULL, ctx = NULL, begin.round = 1, num.round = 10, optimizer = "sgd",
    initializer = mx.init.uniform(0.01), eval.data = NULL, eval.metric = NULL,
    epoch.end.callback = NULL, batch.end.callback = NULL, array.batch.size = 128,
    array.layout = "auto", kvstore = "local", verbose = TRUE, arg.params = NULL, aux.params = NULL,
    input.names = NULL, output.names = NULL, fixed.param = NULL, allow.extra.params = FALSE,
    metric_cpu = TRUE, ...
  ) NULL,
  mx.mlp = \(
    data, label, hidden_node = 1, out_node, dropout = NULL, activation = "tanh",
    out_activation = "softmax", ctx = mx.ctx.default(), ...
  ) NULL,
  mx.model.init.params = \(symbol, input.shape, output.shape, initializer, ctx) NULL,
  mx.model.save = \(model, prefix, iteration) NULL,
  mx.model.load = \(prefix, iteration) NULL,
  mx.init.uniform = \(scale) NULL,
  mx.init.normal = \(sd) NULL,
  mx.init.Xavier = \(rnd_type = "uniform", factor_type = "avg", magnitude = 3) NULL,
  mx.init.create = \(initializer, shape.array, ctx = NULL, skip.unknown = TRUE) NULL,
  mx.opt.create = \(name, ...) NULL,
  mx.opt.get.updater = \(optimizer, weights, ctx) NULL,
  mx.lr_scheduler.FactorScheduler =
    \(step, factor_val, stop_factor_lr = 1e-8, verbose = TRUE) NULL,
  mx.lr_scheduler.MultiFactorScheduler =
    \(step, factor_val, stop_factor_lr = 1e-8, verbose = TRUE) NULL,
  mx.metric.custom = \(name, feval) NULL,
  mx.callback.log.train.metric = \(period, logger = NULL) NULL,
  mx.callback.log.speedometer = \(batch.size, frequency = 50) NULL,
  mx.callback.save.checkpoint = \(prefix, period = 1) NULL,
  mx.callback.early.stop = \(
    train.metric = NULL, eval.metric = NULL, bad.steps = NULL, maximize = FALSE, verbose = FALSE
  ) NULL,
  mx.io.arrayiter = \(data, label, batch.size = 128, shuffle = FALSE) NULL,
  mx.io.extract = \(iter, field) NULL,
  mx.kv.create = \(type = "local") NULL
)

test_that("exports keep the names, order and defaults of their arguments", {
  for (name in names(interface)) {
    expected <- as.list(formals(interface[[name]]))
    actual <- as.list(formals(getExportedValue("mxnet", name)))[seq_along(expected)]
    expect_identical(names(actual), names(expected), label = name)
    has_default <- as.character(expected) != ""
    expect_identical(actual[has_default], expected[has_default], label = name)
  }
})

test_that("optimizers keep their settings' order and defaults", {
  shared <- list(wd = 0, rescale.grad = 1, clip_gradient = -1, lr_scheduler = NULL)
  leading <- list(
    sgd = list(learning.rate = 0.01, momentum = 0), nag = list(learning.rate = 0.01, momentum = 0),
    rmsprop = list(
      learning.rate = 0.002, centered = TRUE, gamma1 = 0.95, gamma2 = 0.9, epsilon = 1e-4
    ),
    adam = list(learning.rate = 0.001, beta1 = 0.9, beta2 = 0.999, epsilon = 1e-8),
    adagrad = list(learning.rate = 0.05, epsilon = 1e-8), adadelta = list(rho = 0.9, epsilon = 1e-5)
  )
  for (name in names(leading)) {
    expected <- c(leading[[name]], if (name == "adadelta") shared[1:3] else shared)
    expected$clip_global_norm <- -1
    expect_identical(lapply(formals(paste0("mx.opt.", name)), eval), expected)
  }
})

test_that("a script runs without library(mxnet), and finds layers by their counted names", {
  seen <- in_new_process(function() {
    logger <- mxnet::mx.metric.logger$new()
    model <- mxnet::mx.mlp(iris[1:4], iris$Species, c(4, 4), 3,
      num.round = 2, eval.metric = mxnet::mx.metric.accuracy, verbose = FALSE,
      epoch.end.callback = mxnet::mx.callback.log.train.metric(1, logger)
    )
    features <- structure(class = "MXFeedForwardModel", list(
      symbol = mxnet::internals(model$symbol)[["activation1_output"]],
      arg.params = model$arg.params, aux.params = model$aux.params, note = "by hand"
    ))
    list(
      dim = dim(predict(features, iris[1:4], allow.extra.params = TRUE)), log = logger$train,
      following = mxnet::arguments(mxnet::mx.symbol.FullyConnected(num.hidden = 1)),
      is_attached = "package:mxnet" %in% search()
    )
  })
  expect_identical(seen$dim, c(4L, 150L))
  expect_length(seen$log, 2)
  expect_identical(seen$following, paste0("fullyconnected3_", c("data", "weight", "bias")))
  expect_false(seen$is_attached)
})
