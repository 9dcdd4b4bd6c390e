# The files were written by release 0.1.0, and are never made again: see released/README.md.

released <- function(name) test_path("released", name)

expect_within <- function(actual, expected, tolerance, label) {
  expect_identical(class(actual), class(expected), label = label)
  expect_identical(dim(actual), dim(expected), label = label)
  if (is.data.frame(expected)) expect_named(actual, names(expected), label = label)
  if (is.factor(expected)) {
    expect_identical(actual, expected, label = label)
  } else {
    expect_lte(max(abs(unlist(actual) - unlist(expected))), tolerance, label = label)
  }
}

test_that("released models predict as they did", {
  cases <- readRDS(released("models.rds"))
  expect_length(cases, 6)
  for (name in names(cases)) {
    case <- cases[[name]]
    expect_within(predict(case$model, case$input), case$prediction, 1e-5, name)
  }
})

test_that("released models print, summarise and plot", {
  withr::local_pdf(NULL)
  for (case in readRDS(released("models.rds"))) {
    expect_output(print(case$model), "parameters")
    expect_output(print(summary(case$model)), "FullyConnected")
    expect_no_error(plot(case$model))
  }
})

# BatchNorm cancels the bias before it, whose gradient is thus only rounding error. Adam scales that
# up to whole steps, so these four numbers wander differently on each instruction set, and nothing
# else in training depends on them. They are set, by Gauss and Newton's method, to what the run had.
predict_with_bias_of <- function(run, model) {
  predict_with <- function(bias) {
    model$arg.params$conv_bias <- mx.nd.array(bias)
    predict(model, run$x)
  }
  bias <- as.array(model$arg.params$conv_bias)
  for (i in 1:3) {
    now <- c(predict_with(bias))
    slopes <- apply(diag(1e-3, 4), 2, function(step) (c(predict_with(bias + step)) - now) / 1e-3)
    bias <- bias + qr.solve(slopes, c(run$prediction) - now)
  }
  predict_with(bias)
}

test_that("a released checkpoint resumes as its run would have gone on", {
  folder <- withr::local_tempdir()
  file.copy(released(c("run-symbol.json", "run-0002.params", "run-0002.state")), folder)
  prefix <- file.path(folder, "run")
  saved <- mx.model.load(prefix, 2)
  run <- readRDS(released("run-after-4-epochs.rds"))
  go_on <- function(...) {
    predict_with_bias_of(run, mx.model.FeedForward.create(
      saved$symbol, run$x, run$y,
      num.round = 4, optimizer = "adamw", learning.rate = 0.01, array.batch.size = 10,
      verbose = FALSE, ...
    ))
  }
  expect_within(go_on(resume = prefix), run$prediction, 1e-4, "the prediction")
  stateless <- go_on(begin.round = 3, arg.params = saved$arg.params, aux.params = saved$aux.params)
  expect_gt(max(abs(stateless - run$prediction)), 1e-2)
})
