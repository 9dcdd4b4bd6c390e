squared <- function(y, prediction) (y - prediction)^2

# Prices in the thousands, whose noise grows with `x`.
sales <- withr::with_seed(1, {
  x <- stats::runif(600)
  data.frame(
    x = x, price = 5000 + 4000 * x + stats::rnorm(600, sd = 100 + 600 * x), days = rep(1:4, 150),
    count = stats::rpois(600, rep(1:4, 150) * exp(1 + 2 * x)),
    sold = factor(stats::runif(600) < stats::plogis(8 * x - 4), labels = c("no", "yes"))
  )
})
ends <- data.frame(x = c(0.2, 0.8), days = 1)
sales_fit <- function(formula, ...) seeded_fit(formula, sales, ..., epochs = 15, members = 2)

test_that("losses written by hand learn what the built-in ones do", {
  same <- function(formula, loss, name, type = "response", ...) {
    fit <- sales_fit(formula, loss = loss)
    built_in <- sales_fit(formula, loss = name, ...)
    expect_equal(predict(fit, ends), predict(built_in, ends, type), tolerance = 0.03)
    c(fit$held.out$value, built_in$held.out$value)
  }
  scores <- same(price ~ x, function(y, p) sqrt(mean((y - p)^2)), "squared")
  expect_equal(scores[[1]], scores[[2]], tolerance = 0.02)
  same(price ~ x, function(y, p) pmax(0.9 * (y - p), 0.1 * (p - y)), "quantile", quantiles = 0.9)
  same(count ~ x + offset(log(days)), function(y, p) exp(p) - y * p, "poisson", "link")
  fit <- sales_fit(count ~ x, loss = function(y, p) -sum(dpois(y, p, log = TRUE)))
  expect_equal(predict(fit, ends), 2.5 * exp(1 + 2 * ends$x), tolerance = 0.03)

  normal <- function(y, p) -dnorm(y, p[, "mean"], p[, "sd"], log = TRUE)
  fit <- seeded_fit(price ~ x, sales, loss = normal, outputs = c("mean", "sd"), members = 2)
  expect_equal(predict(fit, ends)[, "mean"], c(5800, 8200), tolerance = 0.02)
  expect_equal(predict(fit, ends)[, "sd"], c(220, 580), tolerance = 0.2)
  expect_error(residuals(fit), "no meaning")
})

test_that("every form of a loss trains alike, and is scored with the weights", {
  held <- 1:100
  weights <- sales$days
  fit_of <- function(loss) {
    mx.set.seed(1)
    mx.fit(price ~ x, sales, loss = loss, weights = days, validation.rows = 1:100, epochs = 2)
  }
  by_row <- fit_of(squared)
  mean_square <- stats::weighted.mean(residuals(by_row)[held]^2, weights[held])
  expect_equal(by_row$held.out$value, mean_square, tolerance = 1e-5)
  forms <- list(
    list(function(y, p) sum((y - p)^2), mean_square),
    list(function(y, p) sum((y - p)^2) / length(y), mean_square),
    list(function(y, p) sqrt(mean(squared(y, p))), sqrt(mean_square)),
    list(
      function(y, p) 1 - mean(-(y - p)^2) / mean(y),
      1 + mean_square / stats::weighted.mean(sales$price[held], weights[held])
    )
  )
  for (form in forms) {
    fit <- fit_of(form[[1]])
    expect_equal(fitted(fit), fitted(by_row), tolerance = 1e-5)
    expect_equal(fit$held.out$value, form[[2]], tolerance = 1e-4)
  }
  level <- mx.fit(data.frame(x = rep(1:2, 50)), rep(c(0, 0, 100, 100), 25),
    loss = function(y, p) mean((y - p)^2), weights = rep(c(3, 3, 1, 1), 25), hidden = 0,
    validation = 0, epochs = 30
  )
  expect_equal(mean(fitted(level)), 25, tolerance = 0.1)
})

test_that("no member learns from its own fold through a mean over rows", {
  noise <- withr::with_seed(1, matrix(stats::rnorm(60 * 41), 60))
  rmse <- function(y, p) sqrt(mean((y - p)^2))
  fit <- seeded_fit(noise[, -1], noise[, 1], loss = rmse, members = 3)
  history <- mx.model.history(fit)
  expect_lt(last(history$train), 0.5)
  expect_gt(last(history$validation), 0.8)
})

test_that("members that give a mixture's parts in different orders are not averaged", {
  data <- transform(sales, y = c(-3, 3) * (x + 0.2) + (price - 5000 - 4000 * x) / 1500)
  mixture <- function(y, p) -log(dnorm(y, p[, 1], p[, 3]) + dnorm(y, p[, 2], p[, 3]))
  expect_message(fit <- seeded_fit(y ~ x, data, loss = mixture, outputs = 3), "one network")
  expect_equal(sort(predict(fit, ends)[2, 1:2]), c(-3, 3), tolerance = 0.1)
  expect_warning(seeded_fit(y ~ x, data, loss = mixture, outputs = 3, members = 8), "members = 1")
})

test_that("the start suits targets of any size, and a loss that levels off", {
  for (size in c(1e-12, 1e9)) {
    fit <- tiny_fit(I(price * size) ~ x, sales, loss = squared)
    expect_lt(sqrt(fit$held.out$value) / size, 0.8 * stats::sd(sales$price))
  }
  counts <- function(y, p) -dnbinom(y, mu = exp(p[, 1]), size = exp(p[, 2]), log = TRUE)
  fit <- tiny_fit(days ~ x, sales, loss = counts, outputs = 2)
  expect_equal(mean(exp(fitted(fit)[, 1])), 2.5, tolerance = 0.05)
  expect_named(augment.MXFit(fit), c(".row", "days", ".fitted_1", ".fitted_2"))
})

test_that("classes and probabilities come only from a loss that tells them", {
  logistic <- sales_fit(sold ~ x, loss = function(y, p) 2 * (log1p(exp(p)) - y * p))
  expect_equal(predict(logistic, ends, "prob")[, "yes"], stats::plogis(predict(logistic, ends)))
  expect_equal(predict(logistic, ends), c(-2.4, 2.4), tolerance = 0.25)
  direct <- sales_fit(sold ~ x, loss = function(y, p) -dbinom(y, 1, p, log = TRUE))
  expect_equal(predict(direct, ends, "prob")[, "yes"], predict(direct, ends))
  expect_equal(residuals(direct), (sales$sold == "yes") - fitted(direct))
  hinge <- sales_fit(sold ~ x, loss = function(y, p) pmax(1 - (2 * y - 1) * p, 0))
  expect_identical(fitted(hinge, "class") == "yes", fitted(hinge) > 0)
  expect_error(predict(hinge, ends, "prob"), "what probabilities")
  brier <- sales_fit(sold ~ x, loss = squared)
  expect_identical(fitted(brier, "class") == "yes", fitted(brier) > 0.5)
  reversed <- tiny_fit(sold ~ x, sales, loss = function(y, p) (1 - y - p)^2)
  expect_error(predict(reversed, ends, "class"), "what classes")

  entropy <- function(y, p) log(rowSums(exp(p))) - rowSums(y * p)
  softmax <- tiny_fit(Species ~ ., iris, loss = entropy)
  expect_equal(fitted(softmax, "prob"), exp(fitted(softmax)) / rowSums(exp(fitted(softmax))))
  expect_identical(dim(predict(softmax, iris[1, ], "prob")), c(1L, 3L))
  expect_identical(dim(predict(softmax, iris[0, ], "prob")), c(0L, 3L))
  each <- seeded_fit(Species ~ ., iris, loss = squared, members = 2)
  expect_gt(mean(fitted(each, "class") == iris$Species), 0.9)
})

test_that("a target of several columns keeps their names, as a censored time does", {
  rate <- function(y, p) sum(y[, "days"] * exp(p) - y[, -2] * p) / nrow(y)
  fit <- sales_fit(cbind(count, days) ~ x, loss = rate, outputs = 1)
  expect_equal(predict(fit, ends), c(1.4, 2.6), tolerance = 0.05)
  swapped <- tiny_fit(sales["x"], sales[c("days", "count")], start = tiny_fit(
    sales["x"], sales[c("count", "days")], loss = rate, outputs = 1
  ))
  expect_identical(colnames(swapped$y), c("count", "days"))
  skip_if_not_installed("survival")
  exponential <- function(y, p) y[, "time"] * exp(p) - y[, "status"] * p
  lung <- survival::lung
  fit <- tiny_fit(survival::Surv(time, status) ~ age + sex, lung, loss = exponential)
  expect_equal(mean(fitted(fit)), log(sum(lung$status == 2) / sum(lung$time)), tolerance = 0.03)
  expect_equal(
    attr(mx.importance(fit, lung, repeats = 1), "baseline"),
    mean(exponential(unclass(survival::Surv(lung$time, lung$status)), fitted(fit))),
    tolerance = 1e-5
  )
})

test_that("a fit keeps the arithmetic of its loss, and not the function", {
  fit <- local({
    ballast <- stats::runif(1e6)
    limit <- 500
    huber <- function(y, p) {
      ifelse(abs(y - p) < limit, (y - p)^2 / 2, limit * (abs(y - p) - limit / 2))
    }
    fit <- do.call(mx.fit, list(price ~ x, sales, loss = huber, epochs = 2, hidden = 4))
    expect_s3_class(mx.fit(price ~ x, sales, start = fit, loss = huber, epochs = 1), "MXFit")
    limit <- 1
    expect_error(mx.fit(price ~ x, sales, start = fit, loss = huber), "`loss` differs")
    fit
  })
  expect_lt(length(serialize(fit, NULL)), 3e5)
  errors <- abs(residuals(fit))
  later <- in_new_process(function(fit, sales) {
    more <- mxnet::mx.fit(price ~ x, sales, start = fit, epochs = 5)
    baseline <- attr(mxnet::mx.importance(fit, sales), "baseline")
    list(predict(fit, sales), baseline, more$held.out$value)
  }, fit, sales)
  expect_equal(later[[1]], fitted(fit), tolerance = 1e-5)
  huber <- ifelse(errors < 500, errors^2 / 2, 500 * (errors - 250))
  expect_equal(later[[2]], mean(huber), tolerance = 1e-5)
  expect_lt(later[[3]], fit$held.out$value)
})

test_that("a loss in R goes with a symbol, a base, several devices and the fit's methods", {
  body <- tanh(mx.symbol.FullyConnected(mx.symbol.Variable("data"), num.hidden = 4))
  fit <- seeded_fit(price ~ x, sales, loss = squared, symbol = body, epochs = 8)
  expect_lt(sqrt(fit$held.out$value), 600)
  fit <- mx.fit(price ~ x, sales, loss = function(y, p) abs(y - p), epochs = 2, members = 2)
  expect_output(print(update(fit, epochs = 1)), "Held-out loss")
  expect_identical(last(summary(fit)$layer), "ensemble")
  expect_identical(nrow(mx.partial.dependence(fit, sales, list(x = 0:1))), 2L)
  expect_equal(augment.MXFit(fit, sales)$.resid, sales$price - fitted(fit))
  on <- function(ctx) fitted(tiny_fit(price ~ x, sales, loss = squared, dropout = 0, ctx = ctx))
  expect_equal(on(list(mx.cpu(0), mx.cpu(1))), on(mx.cpu()), tolerance = 1e-4)
  photos <- local_photos()
  for (freeze in c(TRUE, FALSE)) {
    mx.set.seed(1)
    fit <- mx.fit(class ~ file, photos,
      base = tiny_base(), loss = squared, freeze = freeze, epochs = if (freeze) 30 else 1
    )
    expect_gt(mean(predict(fit, photos, "class") == photos$class), 0.9)
  }
})

test_that("a loss that cannot be trained is refused by name", {
  refused <- function(loss, text, formula = mpg ~ wt, ...) {
    error <- expect_error(tiny_fit(formula, mtcars, loss = loss, ...), class = "mxnet_error")
    expect_match(conditionMessage(error), text, fixed = TRUE)
  }
  refused(function(y, p) max(abs(y - p)), "`max(abs(y - p))` makes")
  refused(function(y, p) (y - p - mean(y - p))^2, "`mean(y - p)` makes")
  refused(function(y, p) -cor(y, p), "`cor(y, p)`")
  refused(function(y, p) cumsum(y - p)^2, "by cumsum()")
  refused(function(y, p) (y - p[1])^2, "other rows")
  refused(function(y, p) 1 - sum(y * plogis(p)) / sum(y + plogis(p)), "a ratio", am ~ wt)
  refused(function(y, p) mtcars$hp * (y - p)^2, "in the target")
  refused(function(y, p) (y + stats::rnorm(1) - p)^2, "random numbers")
  refused(function(y, p) dnorm(y, p, log = TRUE), "a minus sign")
  refused(function(y, p) abs(y - p) / y, "where `y` is 0", am ~ wt)
  refused(function(y, p) (y - p[, 2])^2, "`outputs`")
  refused(function(y, p) (y - p[, 1])^2, "column 2", outputs = 2)
  refused(function(y, p) mean((y - p)[y > 20]^2), "a subscript cannot")
  refused(function(y, p) y^2, "does not depend")
  refused(function(y, p) p - y * log(p), "offset", carb ~ wt + offset(log(hp) / 100))
  refused(squared, "single precision", I(mpg + 1e9) ~ wt)
  refused("squared", "`outputs` goes with", outputs = 2)
})
