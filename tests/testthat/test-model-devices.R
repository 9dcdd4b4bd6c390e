cpus <- function(count) lapply(seq_len(count) - 1, mx.cpu)

store_types <- c(
  "local", "device", "local_update_cpu", "local_allreduce_cpu", "local_allreduce_device", "nccl"
)

# Batches of 17 split unevenly, and the last one has padding.
fit_on <- function(ctx, symbol = classifier(), ..., optimizer = NULL, array.batch.size = 17) {
  if (is.null(optimizer)) {
    optimizer <- mx.opt.create(
      "sgd", 0.2, 0.9, 0.01, 1 / 17,
      lr_scheduler = mx.lr_scheduler.FactorScheduler(4, 0.7, verbose = FALSE)
    )
  }
  fit(symbol, ctx = ctx, optimizer = optimizer, array.batch.size = array.batch.size, ...)
}

test_that("CPU contexts reach the weights of one, with every store", {
  net <- mx.symbol.SoftmaxOutput(dense(3, "top", mx.symbol.tanh(dense(6))))
  one <- fit_on(mx.cpu(), net)
  for (type in store_types) expect_close_weights(fit_on(cpus(2), net, kvstore = type), one)
  expect_close_weights(fit_on(cpus(5), net, kvstore = mx.kv.create("device")), one)
  expect_close_weights(
    fit_on(cpus(3), optimizer = own_optimizer), fit_on(mx.cpu(), optimizer = own_optimizer)
  )
  expect_close_weights(
    fit_on(cpus(2), fixed.param = "fc_bias"), fit_on(mx.cpu(), fixed.param = "fc_bias")
  )
})

test_that("two cards, or a card and the CPU, reach the weights of one", {
  skip_without_gpu()
  trainings <- list(list(optimizer = own_optimizer), list(optimizer = mx.opt.create("adamw")))
  trainings <- c(trainings, lapply(store_types, function(type) list(kvstore = type)))
  second <- if (mx.gpu.count() > 1) mx.gpu(1) else mx.gpu(0)
  for (ctx in list(list(mx.gpu(), second), list(mx.gpu(), mx.cpu()))) {
    for (arguments in trainings) {
      train <- function(ctx) do.call(fit_on, c(list(ctx), arguments))
      expect_close_weights(train(ctx), train(mx.cpu()))
    }
  }
})

test_that("losses that average over the batch weigh each part by its rows", {
  same <- function(loss, ...) {
    expect_close_weights(fit_on(cpus(3), loss, ...), fit_on(mx.cpu(), loss, ...))
  }
  softmax <- function(...) mx.symbol.SoftmaxOutput(dense(3), grad_scale = 4, ...)
  same(softmax(normalization = "batch"))
  same(softmax(normalization = "valid"))
  same(softmax(normalization = "batch"), y = diag(3)[iris_y + 1, ])
  own <- mx.symbol.MakeLoss(mx.symbol.square(dense(1) - 2), normalization = "batch")
  same(own, y = NULL, array.layout = "rowmajor")
})

test_that("metrics cover every part, and no padding", {
  seen <- mx.metric.custom("sum", function(label, pred) sum(label * pred[1, ]))
  for (metric in list(mx.metric.logloss, seen)) {
    states <- function(ctx) {
      env <- final_env(
        ctx = ctx, array.batch.size = 16, eval.metric = metric,
        eval.data = list(data = iris_x[48:52, ], label = iris_y[48:52])
      )
      c(env$train.metric, env$eval.metric)
    }
    expect_equal(states(cpus(3)), states(mx.cpu()), tolerance = 1e-5)
  }
})

test_that("a small batch uses as many devices as it has rows", {
  expect_message(
    mx.model.FeedForward(classifier(), iris_x, iris_y, cpus(4), array.batch.size = 3),
    "Start training with 3 devices"
  )
  shrinking <- list_iterator(lapply(list(1:6, 51, 101:102), function(rows) {
    list(data = t(iris_x[rows, , drop = FALSE]), label = iris_y[rows])
  }))
  train <- function(ctx) fit_buckets(classifier(), shrinking, ctx = ctx, num.round = 2)
  expect_close_weights(train(cpus(3)), train(mx.cpu()))
})

test_that("buckets are split too", {
  train <- function(ctx) {
    batches <- mx.io.bucket.iter(recall_buckets(), 15, shuffle = TRUE)
    optimizer <- mx.opt.create("sgd", 0.02, 0.9)
    fit_buckets(small_rnn(masking = TRUE), batches, ctx = ctx, num.round = 2, optimizer = optimizer)
  }
  expect_close_weights(train(cpus(2)), train(mx.cpu()))
})

test_that("moving statistics are averaged, and dropout repeats at any thread count", {
  data <- mx.symbol.BatchNorm(mx.symbol.Variable("data"), momentum = 0, name = "bn")
  net <- mx.symbol.SoftmaxOutput(dense(3, data = mx.symbol.Dropout(data)))
  batches <- mx.io.arrayiter(t(iris[1:4]), iris_y, 150)
  train <- function(threads) {
    previous <- mx.set.num.threads(threads)
    on.exit(mx.set.num.threads(previous))
    fit(net, batches, ctx = cpus(2))
  }
  model <- train(2)
  expect_equal(
    as.array(model$aux.params$bn_moving_mean), unname(colMeans(iris[1:4])),
    tolerance = 1e-6
  )
  expect_identical(weights_of(model), weights_of(train(1)))
})

test_that("what cannot be split is refused, and prediction says that it uses one device", {
  net <- mx.symbol.SoftmaxOutput(dense(3, data = mx.symbol.broadcast_mul(
    mx.symbol.Variable("data"), mx.symbol.Variable("gain")
  )))
  batches <- list_iterator(list(list(data = diag(4), gain = matrix(1:4), label = rep(0, 4))))
  expect_error(fit(net, batches, ctx = cpus(2)), "`gain` needs the 4", class = "mxnet_error_shape")
  expect_error(fit(ctx = list(mx.cpu(), 1)), "`ctx`", class = "mxnet_error")
  expect_error(fit(ctx = cpus(2), kvstore = "dist_async"), class = "mxnet_error_unsupported")
  expect_warning(predict(fit(), iris_x, cpus(2)), "only the first")
})

test_that("sums, means and penalties in MakeLoss take the steps of one device", {
  for (net in sample_losses()) {
    one <- fit_on(mx.cpu(), net)
    for (count in c(2, 17)) expect_close_weights(fit_on(cpus(count), net), one)
  }
})

test_that("a mean takes one device's steps in a network with its batch size built in", {
  mean_loss <- function(rows) {
    error <- mx.symbol.Reshape(dense(1), shape = rows) - mx.symbol.Variable("label")
    mx.symbol.MakeLoss(mx.symbol.mean(mx.symbol.square(error)))
  }
  expect_close_weights(
    fit_on(cpus(2), mean_loss(8), array.batch.size = 16),
    fit_on(mx.cpu(), mean_loss(16), array.batch.size = 16)
  )
})

test_that("ranks take the steps of one device on sums, means and penalties", {
  skip_without_mpi()
  train <- function(rank, kvstore) {
    lapply(sample_losses()[c("mean", "mixed", "penalty")], function(net) {
      weights_of(fit(net, array.batch.size = 17, learning.rate = 1, kvstore = kvstore))
    })
  }
  expect_equal(job_results(train, "dist_sync")[[2]], train(0, "local"), tolerance = 1e-4)
})
