# One batch of `rows`, whose last two are padding.
padded <- function(rows, label = iris_y[rows]) {
  list_iterator(list(list(data = t(iris_x[rows, ]), label = label)), padding = 2)
}

test_that("rows that are padded with no class give way to the batch's own", {
  filled <- padded(c(1, 60, 120, 7, 7), c(0, 1, 2, -1, -1))
  wrapped <- padded(c(1, 60, 120, 1, 60))
  for (ctx in c(test_contexts(), list(list(mx.cpu(0), mx.cpu(1))))) {
    run <- function(X) fit(X = X, eval.data = X, eval.metric = mx.metric.logloss, ctx = ctx)
    expect_equal(weights_of(run(filled)), weights_of(run(wrapped)))
    expect_equal(mx.model.history(run(filled)), mx.model.history(run(wrapped)))
  }
})

test_that("the other rows of a padded batch are still checked", {
  expect_error(fit(X = padded(1:5, c(1, 2, 3, -1, -1))), "0 to 2", class = "mxnet_error")
})

test_that("padding that the loss ignores stays as it is", {
  net <- mx.symbol.SoftmaxOutput(dense(3), use_ignore = TRUE)
  batch <- list(data = t(iris_x[1:5, ]), label = c(0, 1, 2, -1, -1))
  expect_equal(
    weights_of(fit(net, padded(1:5, batch$label))), weights_of(fit(net, list_iterator(list(batch))))
  )
})
