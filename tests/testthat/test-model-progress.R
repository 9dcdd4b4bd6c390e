# All that the user would see, with a bar that is drawn at once.
shown <- function(code, progress = TRUE) {
  withr::local_options(
    mxnet.progress = progress, cli.progress_show_after = 0, cli.dynamic = TRUE, cli.width = 120,
    cli.default_handler = NULL
  )
  paste(capture_messages(code), collapse = "")
}

train <- function(X = iris_x, y = iris_y, ...) {
  mx.set.seed(1)
  mx.model.FeedForward.create(classifier(), X, y, num.round = 3, array.batch.size = 10, ...)
}

test_that("the bar gives the epoch, the speed and the time left, and changes no result", {
  text <- shown(model <- train(eval.metric = mx.metric.accuracy))
  expect_match(text, "epoch 1/3 \\| [0-9,]+ samples/s \\| [0-9]+s left")
  expect_match(text, "\r[1] Train-accuracy=", fixed = TRUE)
  expect_identical(cli::cli_progress_num(), 0L)
  expect_no_match(shown(plain <- train(eval.metric = mx.metric.accuracy), FALSE), "samples/s")
  expect_identical(weights_of(model), weights_of(plain))
  expect_identical(mx.model.history(model), mx.model.history(plain))
})

test_that("scripts and quiet runs have no bar, and mx.fit() has nothing else", {
  expect_identical(shown(train(verbose = FALSE)), "")
  expect_identical(shown(mx.fit(Species ~ ., iris, epochs = 2), FALSE), "")
  text <- shown(mx.fit(Species ~ ., iris, epochs = 2))
  expect_match(text, "samples/s")
  expect_no_match(text, "Train-|Start")
})

test_that("an error leaves no bar behind", {
  batch <- list(data = t(iris_x[1:5, ]), label = iris_y[1:5])
  failing <- function(iteration, nbatch, env) stop("enough")
  text <- shown(try(train(list_iterator(list(batch)), NULL, epoch.end.callback = failing), TRUE))
  expect_match(text, "epoch 1/3")
  expect_identical(cli::cli_progress_num(), 0L)
})

test_that("the time left follows from the pace, once an epoch's length is known", {
  pace <- list(rounds = 3:6, rows = 100, epochs = 1, earlier = 50, per_epoch = 50)
  expect_identical(
    mxnet:::progress_status(pace, 30, 50),
    list(share = 0.4, text = "epoch 4/6 | 160 samples/s | 1m 15s left")
  )
  expect_match(mxnet:::progress_status(pace, 30, 5000)$text, "2h 5m left")
  pace$per_epoch <- NA
  expect_identical(mxnet:::progress_status(pace, 30, 2)$text, "epoch 4/6 | 4,000 samples/s")
})
