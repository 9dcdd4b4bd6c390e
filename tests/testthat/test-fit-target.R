test_that("a censored time that no loss suits is refused", {
  skip_if_not_installed("survival")
  lung <- survival::lung
  times <- survival::Surv(lung$time, lung$status)
  expect_refused <- function(code) expect_error(code, "censored", class = "mxnet_error_unsupported")
  expect_refused(mx.fit(survival::Surv(time, status, type = "left") ~ age, lung))
  expect_refused(mx.fit(survival::Surv(time, factor(status)) ~ age, lung))
  expect_refused(mx.fit(lung["age"], data.frame(times, lung$sex)))
  expect_refused(mx.fit(lung["age"], times, symbol = regressor()))
  expect_error(mx.fit(lung["age"], times, loss = "squared"), "takes \"weibull\"")
})

test_that("the pair of a time and its status reaches a loss of the user's as given", {
  skip_if_not_installed("survival")
  lung <- transform(survival::lung, years = time / 365, died = status - 1)
  eta <- dense(1)
  label <- mx.symbol.split(mx.symbol.Variable("label"), num_outputs = 2, axis = 1)
  loss <- mx.symbol.MakeLoss(exp(eta) * label[[1]] - eta * label[[2]])
  net <- mx.symbol.Group(mx.symbol.BlockGrad(exp(eta)), loss)
  model <- seeded_fit(cbind(years, died) ~ sex, lung, symbol = net, validation = 0)
  hazards <- tapply(lung$died, lung$sex, sum) / tapply(lung$years, lung$sex, sum)
  expect_equal(predict(model, data.frame(sex = 1:2)), as.vector(hazards), tolerance = 0.1)
})

test_that("a wild target does not move a median, and is named where it would move a mean", {
  table <- data.frame(x = sin(1:300), y = replace(10 + sin(1:300), 7, 999999))
  median <- mx.symbol.MAERegressionOutput(dense(1))
  model <- seeded_fit(y ~ x, table, symbol = median, validation = 0)
  expect_equal(predict(model, data.frame(x = -1:1)), 9:11, tolerance = 0.01)
  expect_warning(seeded_fit(y ~ x, table, epochs = 1), "999999", class = "mxnet_warning_outliers")
})
