skip_if_not_installed("generics")

test_that("tidy() lists the predictors, and glance() has the same columns for every fit", {
  table <- transform(iris, id = 1:150, day = as.Date("2020-01-01") + 1:150)
  fit <- suppressMessages(tiny_fit(Sepal.Length ~ Species + id + day + log(Petal.Width), table))
  expect_identical(generics::tidy(fit), data.frame(
    term = c("Species", "id", "day", "log(Petal.Width)"),
    type = c("factor", "identifier", "Date", "numeric"), levels = c(3L, NA, NA, NA),
    used = c(TRUE, FALSE, TRUE, TRUE)
  ))
  released <- readRDS(test_path("released", "models.rds"))$classes$model
  fits <- list(fit, tiny_fit(mpg ~ wt, mtcars, validation = 0), released)
  rows <- do.call(rbind, lapply(fits, generics::glance))
  expect_identical(rows$nobs, c(150L, 32L, NA))
  expect_identical(rows$metric, c("rmse", "rmse", "logloss"))
  expect_equal(rows$held.out, c(fit$held.out$value, NA, 0.677), tolerance = 1e-3)
  expect_identical(rows$cross.validated, c(TRUE, NA, FALSE))
  expect_identical(rows$parameters[[3]], 67)
})

test_that("augment() puts each fitted value in its own row, or refuses", {
  fit <- tiny_fit(log(Ozone) ~ Solar.R + Wind, airquality, subset = 153:20)
  result <- generics::augment(fit, airquality)
  expect_identical(result[names(airquality)], airquality)
  is_used <- !is.na(airquality$Ozone) & seq_len(153) >= 20
  expect_equal(result$.fitted, ifelse(is_used, predict(fit, airquality), NA), tolerance = 1e-5)
  expect_equal(result$.resid, log(result$Ozone) - result$.fitted)
  bare <- generics::augment(fit)
  expect_named(bare, c(".row", "log(Ozone)", ".fitted", ".resid"))
  expect_identical(bare$.resid, result$.resid[bare$.row])
  for (other in list(airquality[153:1, ], na.omit(airquality), airquality[153:1, -1])) {
    expect_error(generics::augment(fit, other), "For other data, use `newdata`")
  }
})

test_that("augment() gives residuals for new data only from its own target", {
  fit <- tiny_fit(Ozone ~ Solar.R + offset(Temp), airquality, quantiles = 1:2 / 3)
  new <- airquality[4:7, ]
  result <- generics::augment(fit, newdata = new)
  expect_equal(unname(as.matrix(result[7:8])), unname(predict(fit, new)))
  expect_equal(result$`.resid_66.66667%`, new$Ozone - result$`.fitted_66.66667%`)
  unknown <- transform(new, Ozone = NA)
  expect_identical(generics::augment(fit, newdata = unknown)[[9]], rep(NA_real_, 4))
  expect_identical(dim(generics::augment(fit, newdata = new[0, ])), c(0L, 10L))
  assign("Ozone", 1:4, globalenv())
  withr::defer(rm("Ozone", envir = globalenv()))
  expect_length(generics::augment(fit, newdata = new[-1]), 7)
})

test_that("augment() works for released fits, given new data", {
  for (case in readRDS(test_path("released", "models.rds"))[1:4]) {
    result <- generics::augment(case$model, newdata = case$input)
    fitted <- result[startsWith(names(result), ".fitted")]
    expect_equal(unlist(fitted, use.names = FALSE), c(predict(case$model, case$input)))
    expect_error(generics::augment(case$model, case$input), "saved by release 0.1.0")
  }
})

test_that("a saved fit answers in a new process, with no package attached", {
  skip_if_not_installed("survival")
  withr::local_package("survival")
  lung <- survival::lung[1:60, ]
  formula <- Surv(time, status) ~ age + meal.cal + factor(sex)
  environment(formula) <- globalenv()
  fit <- mx.fit(formula, lung, weights = age, epochs = 2, hidden = 3, members = 2)
  answers <- function(fit, data) {
    loadNamespace("mxnet")
    set.seed(1)
    list(
      utils::capture.output(fit), residuals(fit), fitted(fit), nobs(fit), generics::glance(fit),
      generics::tidy(fit), generics::augment(fit, data), generics::augment(fit, newdata = data),
      mxnet::mx.importance(fit, data, repeats = 2), mxnet::mx.hidden.values(fit, data),
      mxnet::mx.partial.dependence(fit, data, "sex", type = "survival", times = 100),
      nobs(update(fit, time ~ ., data = data[1:20, ]))
    )
  }
  expect_equal(in_new_process(answers, fit, lung), answers(fit, lung))
})
