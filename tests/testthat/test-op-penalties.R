labels <- list(NULL, draw_from(0:3))
is_labelled <- function(x, label) slice.index(x, 1) - 1 == rep(round(label), each = nrow(x))

for (linear in c(TRUE, FALSE)) {
  params <- list(margin = 0.7, regularization_coefficient = 3, use_linear = linear)
  op_case("SVMOutput", list(c(4, 9), c(4, 2, 3)), params, \(x, label) x,
    values = labels,
    gradient = function(x, label) {
      target <- ifelse(is_labelled(x, label), 1, -1)
      shortfall <- pmax(0.7 - target * x, 0)
      -3 * target * if (linear) shortfall > 0 else 2 * shortfall
    }
  )
}

op_case("softmax_cross_entropy", list(c(4, 9)), values = labels, reference = function(x, label) {
  -sum(log(along(x, 1, plain_softmax)[is_labelled(x, label)]))
})

test_that("a hopeless sample has a capped cross-entropy, and still a gradient", {
  inputs <- list(op_data = matrix(c(0, 200)), op_label = 0)
  exec <- bind_inputs(op_symbol("softmax_cross_entropy", list()), inputs, mx.cpu(), "write")
  expect_equal(run_training(exec, list(1))$op_data, matrix(c(-1, 1)))
  expect_close(exec$outputs, list(-log(1e-8)), "The loss")
})

test_that("SVMOutput trains a classifier, and refuses labels that count from 1", {
  withr::local_seed(1)
  x <- t(scale(iris[1:4]))
  scores <- mx.symbol.FullyConnected(mx.symbol.Variable("data"), num_hidden = 3)
  fit <- function(y) {
    mx.model.FeedForward.create(mx.symbol.SVMOutput(scores, name = "svm"), x, y,
      num.round = 30, array.batch.size = 15, array.layout = "colmajor", learning.rate = 0.1,
      verbose = FALSE
    )
  }
  y <- as.integer(iris$Species)
  expect_gt(mean(max.col(t(predict(fit(y - 1), x, array.layout = "colmajor"))) == y), 0.9)
  expect_error(fit(y), "y - 1", class = "mxnet_error")
})

op_case("IdentityAttachKLSparseReg", list(c(5, 3)), list(penalty = 0), \(x, average) x,
  values = draw_between(0.1, 0.9)
)

test_that("the sparseness penalty follows the moving average", {
  set.seed(1)
  params <- list(sparseness_target = 0.2, penalty = 0.5, momentum = 0.6)
  symbol <- op_symbol("IdentityAttachKLSparseReg", params)
  inputs <- draw_inputs(symbol, c(5, 3), draw_between(0.1, 0.9))
  average <- 0.6 * c(inputs$op_moving_avg) + 0.4 * rowMeans(inputs$op_data)
  head <- draw_like(inputs$op_data)
  on_each_target(function(ctx, target) {
    exec <- bind_inputs(symbol, inputs, ctx, "write")
    expected <- head + 0.5 * (0.8 / (1 - average) - 0.2 / average)
    expect_close(run_training(exec, list(head)), list(expected), target)
    expect_close(exec$aux.arrays, list(average), target)
  })
})
