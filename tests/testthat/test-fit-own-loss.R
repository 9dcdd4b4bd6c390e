label_row <- function() {
  mx.symbol.Reshape(mx.symbol.Variable("label"), shape = c(1, -1))
}

with_loss <- function(prediction, loss, ...) {
  mx.symbol.Group(mx.symbol.BlockGrad(prediction), mx.symbol.MakeLoss(loss, ...))
}

counts <- withr::with_seed(1, {
  x <- runif(1010, -1, 1)
  data.frame(x = x, y = rpois(1010, exp(1 + x)), noisy = x + rnorm(1010))
})

test_that("a loss of the user's sees the target as given, and picks the epoch", {
  eta <- dense(1)
  poisson <- with_loss(exp(eta), exp(eta) - label_row() * eta, grad_scale = 0.1)
  model <- seeded_fit(y ~ x, counts, symbol = poisson)
  expect_equal(predict(model, data.frame(x = -1:1)), exp(0:2), tolerance = 0.1)

  history <- mx.model.history(model)
  expect_identical(model$best.epoch, which.min(history$validation))
  held_out <- counts[model$validation.rows, ]
  means <- predict(model, held_out)
  expect_equal(min(history$validation), mean(means - held_out$y * log(means)), tolerance = 1e-5)
})

test_that("one target may have several quantiles, each with its coverage", {
  pinball <- function(guess, share) {
    residual <- label_row() - guess
    share * mx.symbol.relu(residual) + (1 - share) * mx.symbol.relu(-residual)
  }
  low <- dense(1, "low")
  high <- dense(1, "high")
  both <- mx.symbol.Concat(list(low, high), num.args = 2)
  net <- with_loss(both, pinball(low, 0.1) + pinball(high, 0.9))
  mx.set.seed(1)
  model <- mx.fit(noisy ~ x, counts, symbol = net, validation = 0.3, epochs = 100)
  expect_lt(max(abs(colMeans(counts$noisy < predict(model, counts)) - c(0.1, 0.9))), 0.03)
  expect_identical(dim(predict(model, counts[0, ])), c(0L, 2L))
})

test_that("a loss of the residual reaches a target in any units, and the symbol stays the user's", {
  guess <- dense(1, "top", tanh(dense(8)))
  huber <- with_loss(guess, mx.symbol.smooth_l1(label_row() - guess, scalar = 1))
  for (unit in c(1e-3, 1e5)) {
    model <- seeded_fit(I(unit * (5 + x)) ~ x, counts, symbol = huber, epochs = 20)
    guesses <- predict(model, data.frame(x = c(-0.5, 0.5)))
    expect_equal(guesses / unit, c(4.5, 5.5), tolerance = 0.01)
  }
  expect_identical(model$symbol$as.json(), huber$as.json())
  held_out <- counts[model$validation.rows, ]
  errors <- abs(predict(model, held_out) - 1e5 * (5 + held_out$x))
  expect_equal(min(mx.model.history(model)$validation), mean(errors) - 0.5, tolerance = 1e-3)
})

test_that("several losses count with their weights, on the held-out rows alone", {
  guess <- dense(1, data = mx.symbol.BatchNorm(mx.symbol.Variable("data"), name = "bn"))
  label <- label_row()
  net <- mx.symbol.Group(
    mx.symbol.LinearRegressionOutput(guess, label),
    mx.symbol.MakeLoss(mx.symbol.relu(label - guess), grad_scale = 0.25)
  )
  model <- seeded_fit(y ~ x, counts, symbol = net, epochs = 3, ctx = list(mx.cpu(0), mx.cpu(1)))
  held_out <- counts[model$validation.rows, ]
  errors <- held_out$y - predict(model, held_out)
  expected <- mean(errors^2) + 0.25 * mean(pmax(errors, 0))
  expect_equal(min(mx.model.history(model)$validation), expected, tolerance = 1e-5)
})

test_that("a regression that could not follow a scaled target gets it as given", {
  positive <- mx.symbol.LinearRegressionOutput(exp(dense(1)))
  model <- seeded_fit(exp(1 + x) ~ x, counts, symbol = positive)
  expect_equal(predict(model, data.frame(x = -1:1)), exp(0:2), tolerance = 0.1)

  eta <- dense(1)
  logs <- mx.symbol.LinearRegressionOutput(eta, log(label_row()))
  model <- seeded_fit(exp(1 + x) ~ x, counts, symbol = logs)
  expect_equal(predict(model, data.frame(x = -1:1)), 0:2, tolerance = 0.01)
})

test_that("other regressions have their target scaled, with a penalty too", {
  guess <- mx.symbol.Reshape(dense(1) + 2 * tanh(dense(1, "bend")), shape = -1)
  penalised <- mx.symbol.Group(
    mx.symbol.LinearRegressionOutput(guess), mx.symbol.MakeLoss(abs(guess) * 1e-4)
  )
  model <- seeded_fit(I(1e6 + 1e4 * x) ~ x, counts, symbol = penalised, epochs = 10)
  expect_lt(max(abs(predict(model, data.frame(x = c(-0.5, 0.5))) - 1e6 - c(-5e3, 5e3))), 500)
})

test_that("the absolute error picks the epoch of a network that minimises it", {
  model <- seeded_fit(y ~ x, counts, symbol = mx.symbol.MAERegressionOutput(dense(1)), epochs = 5)
  held_out <- counts[model$validation.rows, ]
  error <- mean(abs(held_out$y - predict(model, held_out)))
  expect_equal(min(mx.model.history(model)$validation), error, tolerance = 1e-5)
  expect_identical(mx.model.history(model)$metric[[1]], "mae")
})

test_that("a classifier's own loss picks the epoch, and its scores do not pass for probabilities", {
  is_first <- iris$Species == "setosa"
  chance <- mx.symbol.sigmoid(dense(1))
  brier <- (chance - label_row())^2
  model <- seeded_fit(iris[1:4], is_first, symbol = with_loss(chance, brier))
  rows <- model$validation.rows
  errors <- predict(model, iris[rows, ], "prob")[, "TRUE"] - is_first[rows]
  expect_equal(min(mx.model.history(model)$validation), mean(errors^2), tolerance = 1e-4)

  model <- seeded_fit(iris[1:4], is_first, symbol = with_loss(children(chance), brier))
  expect_error(predict(model, iris), "no probability", class = "mxnet_error")
})
