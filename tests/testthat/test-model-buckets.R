test_that("a bucketed classifier recalls the first word of 98% of new sequences", {
  test <- mx.io.bucket.iter(recall_buckets(seed = 2), 32)
  scores <- mx.metric.logger$new()
  model <- fit_buckets(
    small_rnn(masking = TRUE), mx.io.bucket.iter(recall_buckets(), 8, shuffle = TRUE),
    eval.data = test, metric = mx.metric.accuracy, num.round = 15,
    optimizer = mx.opt.create("adamw", 0.02),
    epoch.end.callback = mx.callback.log.train.metric(1, scores)
  )
  prefix <- withr::local_tempfile()
  mx.model.save(model, prefix, 1)
  predicted <- max.col(t(mx.infer.rnn(test, mx.model.load(prefix, 1))), "first") - 1
  accuracy <- mean(predicted == mx.io.extract(test, "label"))
  expect_gt(accuracy, 0.98)
  expect_equal(scores$eval[[15]], accuracy)
  expect_true(all(as.array(model$arg.params$rnn.state) == 0))
})

test_that("buckets share the weights, the optimizer's state and its schedule", {
  # With masking, padding every sequence to one length changes nothing but the number of shapes.
  buckets <- recall_buckets()
  padded <- lapply(buckets, function(bucket) {
    bucket$data <- rbind(bucket$data, matrix(0, 7 - nrow(bucket$data), ncol(bucket$data)))
    bucket
  })
  train <- function(buckets) {
    schedule <- mx.lr_scheduler.FactorScheduler(5, 0.8, verbose = FALSE)
    fit_buckets(
      small_rnn(masking = TRUE), mx.io.bucket.iter(buckets, 16, shuffle = TRUE),
      num.round = 2, optimizer = mx.opt.create("adamw", 0.01, eps = 1e-3, lr_scheduler = schedule)
    )
  }
  expect_close_weights(train(buckets), train(padded))
})

test_that("more buckets need little more memory, and a run gives it back", {
  live <- function() mx.memory()[["live"]]
  net <- rnn.graph(
    1, 5, 4, 32, 2,
    loss_output = "softmax", config = "seq-to-one", cell_type = "gru"
  )
  growth <- function(lengths) {
    iter <- mx.io.bucket.iter(recall_buckets(setNames(rep(64, length(lengths)), lengths)), 64)
    gc()
    before <- live()
    during <- NULL
    fit_buckets(net, iter, epoch.end.callback = function(...) {
      gc()
      during <<- live() - before
    })
    expect_lt(live() - before, during / 4)
    during
  }
  expect_lt(growth(17:20), 1.25 * growth(20))
})

test_that("each bucket may have its own network", {
  batches <- mx.io.bucket.iter(recall_buckets(), 16)
  nets <- lapply(c(`3` = 3, `7` = 7, `5` = 5), function(steps) {
    small_rnn(build = rnn.graph.unroll, seq_len = steps, masking = TRUE)
  })
  model <- fit_buckets(nets, batches, num.round = 15, optimizer = mx.opt.create("adamw", 0.03))
  expect_equal(model$symbol, nets$`7`)
  predicted <- max.col(t(mx.infer.rnn(batches, model)), "first") - 1
  expect_gt(mean(predicted == mx.io.extract(batches, "label")), 0.98)

  refuses <- function(pattern, ...) expect_error(fit_buckets(...), pattern, class = "mxnet_error")
  refuses("bucket \"5\"", nets[1:2], batches)
  refuses("has buckets", nets, mx.io.arrayiter(diag(3), 1:3))
  refuses("fc_weight", c(nets, list(`9` = classifier())), batches)
  refuses("named by bucket", unname(nets), batches)
  refuses("`train.data` must be an iterator", nets, recall_buckets())
  refuses("seq.mask", nets$`3`, mx.io.arrayiter(diag(3), 1:3))
})

test_that("the defaults work, also for a bucket of one row", {
  buckets <- recall_buckets(c(`2` = 5, `4` = 1))
  buckets$`4`$data <- drop(buckets$`4`$data)
  batches <- mx.io.bucket.iter(buckets, 4)
  expect_message(model <- mx.model.buckets(small_rnn(), batches), "Start training with 1 devices")
  expect_equal(colSums(mx.infer.rnn(batches, model)), rep(1, 6), tolerance = 1e-6)
  expect_true(all(as.array(model$arg.params$cls.bias) != 0))
})

test_that("any iterator serves one network, and parameters can be given and frozen", {
  bucket <- recall_buckets()$`3`
  batches <- mx.io.arrayiter(bucket$data, bucket$label, 10)
  given <- list(embed.weight = matrix(1:20 / 16, 4))
  model <- fit_buckets(small_rnn(), batches, arg.params = given, fixed.params = "embed.weight")
  expect_equal(weights_of(model)$embed.weight, given$embed.weight)
  expect_close_weights(model, fit(
    small_rnn(), batches,
    arg.params = given, fixed.param = "embed.weight", num.round = 1,
    initializer = mx.init.uniform(0.3)
  ))
  expect_warning(fit_buckets(small_rnn(), batches, arg.params = list(embed = 1)), "\"embed\"")

  uneven <- list_iterator(lapply(c(3, 1, 3), function(rows) {
    list(data = bucket$data[, 1:rows, drop = FALSE], label = bucket$label[1:rows])
  }))
  expect_equal(
    mx.infer.rnn(uneven, model), mx.infer.rnn(batches, model)[, c(1:3, 1, 1:3)],
    tolerance = 1e-6
  )
})

test_that("a GPU trains on buckets as the CPU does", {
  skip_without_gpu()
  batches <- mx.io.bucket.iter(recall_buckets(c(`2` = 8, `3` = 6)), 4)
  train <- function(ctx) fit_buckets(small_rnn(masking = TRUE), batches, num.round = 2, ctx = ctx)
  model <- train(mx.gpu())
  expect_close_weights(model, train(mx.cpu()))
  expect_equal(
    mx.infer.rnn(batches, model, mx.gpu()), mx.infer.rnn(batches, model),
    tolerance = 1e-5
  )
})
