local_prefix <- function(env = parent.frame()) {
  file.path(withr::local_tempdir(.local_envir = env), "run [1]")
}

# `train(prefix, rounds)` for five rounds at once, and in two goes with another seed for the second.
expect_resumes <- function(train) {
  seeded <- function(seed, ...) {
    set.seed(seed)
    mx.set.seed(seed)
    params_of(train(...))
  }
  prefix <- local_prefix()
  whole <- seeded(1, local_prefix(), 5)
  expect_false(identical(seeded(1, prefix, 2), whole))
  expect_identical(seeded(2, prefix, 5), whole)
  expect_identical(seeded(3, prefix, 5), whole)
}

test_that("a resumed run equals an unbroken one", {
  on_iris <- function(...) {
    expect_resumes(function(prefix, n) fit_resumably(prefix, iris_x, iris_y, ..., rounds = n))
  }
  for (ctx in test_contexts()) on_iris(ctx = ctx)
  on_iris(ctx = list(mx.cpu(0), last(test_contexts())), kvstore = "local_allreduce_cpu")
  on_iris(optimizer = "rmsprop", fixed.param = "fc_bias")
  on_iris(optimizer = own_optimizer)
  curves <- c(mx.lr_scheduler.CosineScheduler(45, 0, 5), mx.lr_scheduler.OneCycleScheduler(45))
  for (curve in curves) {
    on_iris(optimizer = mx.opt.create("adamw", 0.02, lr_scheduler = curve, clip_global_norm = 1))
  }
})

test_that("iterators go on in the order that they would have taken", {
  expect_resumes(function(prefix, rounds) {
    fit_resumably(prefix, mx.io.arrayiter(t(iris_x), iris_y, 17, shuffle = TRUE), rounds = rounds)
  })
  expect_resumes(function(prefix, rounds) {
    iter <- list_iterator(1:3)
    iter$value <- function() {
      rows <- sample(150, 17)
      list(data = t(iris_x[rows, ]), label = iris_y[rows])
    }
    fit_resumably(prefix, iter, rounds = rounds)
  })
  net <- small_rnn(masking = TRUE)
  expect_resumes(function(prefix, rounds) {
    mx.model.buckets(
      net, mx.io.bucket.iter(recall_buckets(), 15, shuffle = TRUE),
      num.round = rounds, optimizer = "adam", verbose = FALSE, resume = prefix,
      epoch.end.callback = mx.callback.save.checkpoint(prefix, 2, save.state = TRUE)
    )
  })
  skip_without_images()
  records <- local_records(lapply(1:12, function(i) png_bytes(ramps(4, 4, i))), 1:12 %% 3)
  expect_resumes(function(prefix, rounds) {
    images <- image_iter(records, c(3, 3, 3), 5, shuffle = TRUE, rand.crop = TRUE)
    fit_resumably(prefix, images, rounds = rounds)
  })
})

test_that("early stopping keeps its count, and a run that it ended stays ended", {
  prefix <- local_prefix()
  visited <- NULL
  train <- function(rounds) {
    stop_early <- mx.callback.early.stop(bad.steps = 3)
    flat <- mx.metric.custom("flat", function(label, pred) 1)
    then <- function(...) {
      visited <<- c(visited, ..1)
      stop_early(...)
    }
    fit_resumably(prefix, iris_x, iris_y, eval.metric = flat, rounds = rounds, then = then)
  }
  train(2)
  stopped <- train(9)
  expect_identical(params_of(train(9)), params_of(stopped))
  expect_equal(visited, 1:4)
})

test_that("a run that was paused goes on, from its own checkpoints only", {
  prefix <- local_prefix()
  visited <- NULL
  train <- function(..., pause = Inf) {
    fit_resumably(prefix, iris_x, iris_y, ..., then = function(iteration, ...) {
      visited <<- c(visited, iteration)
      iteration != pause
    })
  }
  train(pause = 2)
  train()
  expect_equal(visited, 1:5)
  expect_null(last_checkpoint(prefix, 7:9))
  fit(epoch.end.callback = mx.callback.save.checkpoint(prefix, save.state = TRUE))
  expect_identical(last_checkpoint(prefix, 1:5)$round, 2)
})

test_that("a state that could not be resumed from is refused at once", {
  save <- mx.callback.save.checkpoint(local_prefix(), save.state = TRUE)
  expect_error(fit(batch.end.callback = save), "epoch.end.callback")
  wrapped <- built_in <- mx.opt.create("adam")
  wrapped$update <- function(...) built_in$update(...)
  expect_error(fit(optimizer = wrapped, epoch.end.callback = save), "cannot be saved")
})

test_that("a state that does not fit is an error, and a checkpoint without one is passed over", {
  prefix <- local_prefix()
  train <- function(..., rounds = 3) fit_resumably(prefix, iris_x, iris_y, ..., rounds = rounds)
  model <- train(rounds = 2)
  expect_error(train(optimizer = "sgd"), "trained with the optimizer \"adamw\"")
  expect_error(train(fixed.param = "fc_bias"), "Check `fixed.param`")
  expect_error(fit(regressor(), resume = prefix), class = "mxnet_error")
  expect_error(fit(mx.symbol.SoftmaxOutput(dense(3, "new")), resume = prefix), "same names")

  model$arg.params$fc_bias <- model$arg.params$fc_bias + 1
  mx.model.save(model, prefix, 2)
  expect_error(train(), "has changed since", class = "mxnet_error_file")
  path <- state_path(prefix, 2)
  writeBin(utils::head(read_bytes(path), 200), path)
  expect_error(train(), "Cannot resume from", class = "mxnet_error_file")
  saveRDS(list(version = 2), path)
  expect_error(train(), "later version", class = "mxnet_error_file")
  file.remove(path)
  expect_identical(last_checkpoint(prefix, 1:3)$round, 1)
})
