test_that("counts with an exposure give glm()'s rates and deviance", {
  claims <- withr::with_seed(1, {
    table <- data.frame(x = runif(1500, -1, 1), years = runif(1500, 0.1, 30))
    transform(table, count = rpois(1500, years * exp(x - 2)))
  })
  formula <- count ~ x + offset(log(years))
  reference <- glm(formula, poisson, claims)
  model <- seeded_fit(formula, claims, loss = "poisson", epochs = 15)
  new <- data.frame(x = c(-0.5, 0, 0.5), years = c(1, 10, 100))
  expect_lt(max(abs(predict(model, new, "link") - predict(reference, new))), 0.12)
  expect_equal(predict(model, new), exp(predict(model, new, "link")))
  expect_equal(model$held.out$value, deviance(reference) / 1500, tolerance = 0.02)
  expect_error(mx.fit(I(count - 1) ~ x, claims, loss = "poisson"), "cannot be negative")
  expect_error(mx.fit(I(count * 0) ~ x, claims, loss = "poisson"), "Every count is 0")
})

test_that("quantiles are in order, and cover their share of new rows", {
  table <- withr::with_seed(1, transform(data.frame(x = runif(9000)), y = 1e4 * x * rnorm(9000, 5)))
  model <- seeded_fit(y ~ x, table[1:1500, ], loss = "quantile", epochs = 20)
  new <- table[-(1:1500), ]
  bounds <- predict(model, new)
  expect_identical(colnames(bounds), c("5%", "50%", "95%"))
  expect_lt(max(abs(colMeans(new$y < bounds) - c(0.05, 0.5, 0.95))), 0.025)
  expect_false(any(apply(bounds, 1, is.unsorted)))
  widths <- bounds[, 3] - bounds[, 1]
  expect_gt(mean(widths[new$x > 0.8]) / mean(widths[new$x < 0.3]), 3)
  expect_identical(dim(predict(model, new[0, ])), c(0L, 3L))

  model <- seeded_fit(y ~ x, table[1:100, ], quantiles = 0.9, epochs = 1)
  expect_null(dim(predict(model)))
  expect_error(predict(model, type = "quantile", quantiles = 0.5), "that mx.fit\\(\\) was given")
  expect_error(mx.fit(y ~ x, table, quantiles = c(0.9, 0.1)), "increasing")
  expect_error(mx.fit(y ~ x, table, quantiles = 0.9, loss = "squared"), "goes with")
})

test_that("the absolute loss gives medians, whatever a wild target is", {
  table <- data.frame(x = sin(1:300), y = replace(10 + sin(1:300), 7, 999999))
  model <- seeded_fit(y ~ x, table, loss = "absolute")
  expect_equal(predict(model, data.frame(x = c(-0.5, 0.5))), c(9.5, 10.5), tolerance = 0.01)
  expect_error(mx.fit(Species ~ ., iris, loss = "absolute"), "which takes \"log\"")
  expect_error(mx.fit(mpg ~ ., mtcars, loss = "huber"), "`loss` must be one of")
})

patients <- withr::with_seed(1, {
  table <- data.frame(x = 0:1, end = runif(3000, 0, 900), entry = runif(3000, 0, 200))
  table$life <- rweibull(3000, 1.5, 300 * exp(table$x))
  transform(table, time = pmin(life, end), status = life < end)
})

test_that("censored times give survreg()'s quantiles and likelihood", {
  skip_if_not_installed("survival")
  formula <- survival::Surv(time, status) ~ x
  reference <- survival::survreg(formula, patients)
  model <- seeded_fit(formula, patients, epochs = 10)
  new <- data.frame(x = 0:1)
  expected <- unname(predict(reference, new, "quantile", p = c(0.1, 0.5)))
  times <- predict(model, new, "quantile", quantiles = c(0.1, 0.5))
  expect_lt(max(abs(times / expected - 1)), 0.08)
  expect_identical(predict(model, new), times[, "50%"])
  expect_equal(
    unname(predict(model, new, "survival", times = c(0, times[1, ]))[1, ]), c(1, 0.9, 0.5)
  )
  expect_equal(model$held.out$value, -reference$loglik[[2]] / 3000, tolerance = 0.002)
  expect_error(predict(model, new, "survival"), "`times` must be")
  expect_error(mx.fit(survival::Surv(time, 0 * status) ~ x, patients), "no event")
})

test_that("late entry is allowed for, and so is an event at time 0", {
  skip_if_not_installed("survival")
  late <- subset(patients, time > entry)
  model <- seeded_fit(survival::Surv(entry, time, status) ~ x, late, epochs = 10)
  early <- predict(model, data.frame(x = 0), "survival", times = 150)
  expect_lt(abs(early - pweibull(150, 1.5, 300, lower.tail = FALSE)), 0.04)

  patients[1, c("time", "status")] <- list(0, TRUE)
  model <- seeded_fit(patients["x"], with(patients, survival::Surv(time, status)), epochs = 3)
  expect_equal(predict(model, data.frame(x = 0)), qweibull(0.5, 1.5, 300), tolerance = 0.15)
})
