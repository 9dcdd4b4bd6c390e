# Runs that a job must repeat. Batches of 17 split unevenly, and the last has padding. Only rank 0
# has the seed of the run that they are compared with.
trainings <- function(rank, records) {
  train <- function(symbol = classifier(), X = iris_x, y = iris_y, ..., kvstore = "dist_sync") {
    mx.set.seed(1 + rank)
    scores <- NULL
    model <- mx.model.FeedForward.create(
      symbol, X, y, ...,
      num.round = 2, array.batch.size = 17, kvstore = kvstore, verbose = FALSE,
      epoch.end.callback = function(iteration, nbatch, env, verbose) {
        scores <<- c(env$train.metric, env$eval.metric)
      }
    )
    c(unlist(weights_of(model)), scores)
  }
  validation <- list(data = iris_x[1:40 * 3, ], label = iris_y[1:40 * 3])
  worst <- mx.metric.custom("worst", function(label, pred) max(pred[1, ] - label))
  schedule <- mx.lr_scheduler.FactorScheduler(4, 0.7, verbose = FALSE)
  batches <- lapply(0:2, function(i) {
    list(data = t(iris_x[1:7 * 20 + i, ]), label = iris_y[1:7 * 20 + i])
  })
  mx.set.seed(1 + rank)
  images <- if (!is.null(records)) image_iter(records, c(3, 3, 3), 5, shuffle = TRUE, scale = 0.01)
  list(
    plain = train(momentum = 0.9, eval.metric = mx.metric.logloss, eval.data = validation),
    custom_metric = train(eval.metric = worst, eval.data = validation),
    scheduled = train(optimizer = "adam", lr_scheduler = schedule),
    clipped = train(
      learning.rate = 0.5, clip_global_norm = 0.1,
      lr_scheduler = mx.lr_scheduler.OneCycleScheduler(18)
    ),
    own_optimizer = train(optimizer = own_optimizer),
    two_contexts = train(ctx = list(mx.cpu(0), mx.cpu(1))),
    on_device = train(ctx = last(test_contexts()), kvstore = "dist_device_sync"),
    averaged = train(mx.symbol.SoftmaxOutput(dense(3), normalization = "batch", grad.scale = 9)),
    r_iterator = train(
      X = list_iterator(batches, c(0, 0, 4)), y = NULL, eval.metric = mx.metric.accuracy
    ),
    images = if (!is.null(records)) train(X = images, y = NULL),
    buckets = unlist(trained_weights(fit_buckets(
      small_rnn(masking = TRUE), mx.io.bucket.iter(recall_buckets(), 15, shuffle = TRUE),
      kvstore = "dist_sync"
    )))
  )
}

test_that("ranks that split each batch reach the weights and the scores of one process", {
  skip_without_mpi()
  records <- if ("png" %in% native$image_formats()) {
    local_records(lapply(1:12, function(i) png_bytes(ramps(3, 3, i))), 1:12 %% 3)
  }
  alone <- trainings(0, records)
  launchers <- mpi_launchers()
  for (i in seq_along(launchers)) {
    results <- job_results(trainings, records, ranks = 1 + i, launcher = launchers[[i]])
    expect_length(results, 1 + i)
    for (result in results[-1]) expect_identical(result, results[[1]])
    for (name in names(mx.util.filter.null(alone))) {
      errors <- abs(results[[1]][[name]] - alone[[name]]) / pmax(1, abs(alone[[name]]))
      expect_lt(max(errors), 1e-5, label = name)
    }
  }
})

test_that("ranks with unequal data of their own sum what they have, and share a store", {
  skip_without_mpi()
  batch <- function(rows) list(data = t(iris_x[rows, ]), label = iris_y[rows])
  rows <- list(1:6 * 25, 1:6 * 24 - 1, 1:6 * 23 - 2, 1:4 * 31)
  job <- in_job(function(rank, batches) {
    store <- mx.kv.create("dist_sync")
    store$init(1, mx.nd.array(c(7, rank)))
    first <- mx.nd.zeros(2)
    store$pull(1, list(first))
    store$push(1, list(mx.nd.array(c(1, rank)), mx.nd.array(c(10, 0))))
    total <- mx.nd.zeros(2)
    store$pull(1, list(total))

    mx.set.seed(1)
    counted <- NULL
    model <- mx.model.FeedForward.create(
      classifier(), list_iterator(batches[[rank + 1]]),
      num.round = 5, kvstore = store, eval.metric = mx.metric.accuracy, learning.rate = 0.5,
      epoch.end.callback = function(iteration, nbatch, env, verbose) {
        counted <<- env$train.metric[[1]]
        rank == 0 || iteration < 2
      }
    )
    list(
      store = c(store$rank, store$num.workers, as.array(first), as.array(total)),
      counted = counted, weights = weights_of(model)
    )
  }, list(lapply(rows[1:3], batch), lapply(rows[4], batch)))
  expect_identical(job$status, 0, info = job$log)
  expect_equal(job$results[[2]]$store, c(1, 2, 7, 0, 22, 1))
  expect_equal(job$results[[1]]$counted, 22)
  expect_identical(job$results[[2]]$weights, job$results[[1]]$weights)
  expect_match(job$log, "2 ranks, each with its own data")
  expect_length(gregexpr("Train-accuracy", job$log)[[1]], 2)

  joined <- list_iterator(lapply(list(c(rows[[1]], rows[[4]]), rows[[2]], rows[[3]]), batch))
  alone <- fit_buckets(
    classifier(), joined,
    num.round = 2, initializer = mx.init.uniform(0.01),
    optimizer = mx.opt.create("sgd", 0.5, rescale.grad = 1 / 10)
  )
  expect_equal(job$results[[1]]$weights, weights_of(alone), tolerance = 1e-5)
})

test_that("ranks that have sampled other rows are stopped, unless the script has read its rank", {
  skip_without_mpi()
  results <- job_results(function(rank) {
    # The script that starts a test's ranks has read it.
    rank_use$was_read <- FALSE
    store <- mx.kv.create("dist_sync")
    train <- function(X, y = NULL, ...) {
      tryCatch(class(fit(X = X, y = y, ..., kvstore = store)), mxnet_error = conditionMessage)
    }
    own <- withr::with_seed(rank, sample(150, 100))
    all_but_one <- setdiff(1:150, 140 + rank)
    list(
      sampled = train(iris_x[own, ], iris_y[own]),
      alike_at_first = train(mx.io.arrayiter(t(iris_x[all_but_one, ]), iris_y[all_but_one], 10)),
      common = train(iris_x, iris_y, eval.data = list(data = iris_x[own, ], label = iris_y[own])),
      by_rank = local({
        rows <- which(1:150 %% store$num.workers == store$rank)
        train(iris_x[rows, ], iris_y[rows])
      })
    )
  })
  expect_identical(results[[2]], results[[1]])
  expect_match(unlist(results[[1]][1:2]), "call set.seed()", fixed = TRUE)
  expect_identical(unname(unlist(results[[1]][3:4])), rep("MXFeedForwardModel", 2))
})

test_that("an iterator that shuffles itself gives each sample once, whatever else the ranks draw", {
  skip_without_mpi()
  results <- job_results(function(rank) {
    set.seed(rank)
    inner <- NULL
    iter <- list_iterator(NULL)
    iter$reset <- function() {
      rows <- sample(150)
      inner <<- mx.io.arrayiter(t(iris_x[rows, ]), rows, 10, shuffle = TRUE)
    }
    for (name in c("iter.next", "value", "num.pad")) iter[[name]] <- local({
      method <- name
      function() inner[[method]]()
    })
    seen <- NULL
    noting <- mx.metric.custom("noting", function(label, pred) length(seen <<- c(seen, label)))
    # Rank 0 has numbered one more layer than the other.
    if (rank == 0) mx.symbol.BatchNorm(dense(1))
    fit(
      mx.symbol.LinearRegressionOutput(mx.symbol.BatchNorm(dense(1))), iter, NULL,
      kvstore = "dist_sync", eval.metric = noting,
      eval.data = mx.io.arrayiter(t(iris_x[1:2, ]), c(0, 0), 1),
      batch.end.callback = function(iteration, nbatch, env) stats::runif(rank)
    )
    seen[seen > 0]
  })
  expect_equal(sort(results[[1]]), rep(1:150, each = 2))
})

test_that("a killed rank ends the job, which then resumes to the weights of an unbroken one", {
  skip_without_mpi()
  train <- function(rank, prefixes, dies) {
    lapply(prefixes, function(prefix) {
      set.seed(rank)
      params_of(fit_resumably(
        prefix, iris_x, iris_y,
        kvstore = "dist_sync", batch.end.callback = function(iteration, nbatch, env) {
          if (dies && rank == 1 && iteration == 3 && nbatch == 4) {
            tools::pskill(Sys.getpid(), tools::SIGKILL)
          }
        }
      ))
    })
  }
  prefixes <- file.path(withr::local_tempdir(), c("broken", "whole"))
  expect_job_failed(in_job(train, prefixes[[1]], dies = TRUE))
  expect_identical(last_checkpoint(prefixes[[1]], 1:5)$round, 2)
  results <- job_results(train, prefixes, dies = FALSE)
  expect_identical(results[[1]][[1]], results[[1]][[2]])
  expect_identical(results[[2]], results[[1]])
})

test_that("ranks that disagree get errors, and one that fails does not leave the rest waiting", {
  skip_without_mpi()
  job <- in_job(function(rank) {
    train <- function(...) fit(..., kvstore = "dist_sync")
    report <- function(code) message(tryCatch(code, mxnet_error = conditionMessage))
    report(train(classifier(3 + rank)))
    report(train(y = letters[iris_y + 1 + rank]))
    report(train(array.batch.size = 1))
    report(train(learning.rate = 0.1 + rank))
    fails_on_first <- function(iteration, nbatch, env) if (rank == 0) mx_abort("No folder")
    report(train(epoch.end.callback = fails_on_first))
    first <- weights_of(train(num.round = 0))
    if (identical(first, weights_of(fit(num.round = 0)))) message("In step")
    if (rank == 1) stop("Disk on fire")
    train()
  })
  expect_job_failed(job)
  causes <- c(
    "same network", "different classes", "cannot be split", "optimizer's settings",
    "Rank 0 has failed", "In step", "fire", "Rank 1 has left"
  )
  for (cause in causes) expect_match(job$log, cause)
})

test_that("a process that was started alone needs no MPI, and one of several names what it lacks", {
  store <- mx.kv.create("dist_sync")
  expect_identical(c(store$rank, store$num.workers), 0:1)
  expect_identical(weights_of(fit(kvstore = "dist_sync")), weights_of(fit()))

  withr::local_envvar(SLURM_STEP_NUM_TASKS = 4, MXNET_MPI_LIBRARY = withr::local_tempfile())
  refusal <- in_new_process(function() {
    tryCatch(mxnet::mx.kv.create("dist_sync"), mxnet_error_device = conditionMessage)
  })
  expect_match(refusal, "one of 4 processes, but no MPI library")
})

test_that("ranks with data of their own match its columns by name", {
  skip_without_mpi()
  results <- job_results(function(rank) {
    rows <- which(1:150 %% 2 == rank)
    lapply(list(1:4, if (rank == 0) 1:4 else 4:1), function(columns) {
      weights_of(fit(X = iris_x[rows, columns], y = iris_y[rows], kvstore = "dist_sync"))
    })
  })
  expect_equal(results[[1]][[2]], results[[1]][[1]], tolerance = 1e-6)
})
