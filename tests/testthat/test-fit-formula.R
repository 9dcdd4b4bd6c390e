test_that("a saved fit has neither the data nor the formula's surroundings", {
  fit_inside <- function() {
    secret <- "not for the file"
    wide <- data.frame(matrix(sin(1:1e5), 1000), y = cos(1:1000), note = secret)
    power <- 2
    step <- 3
    repeated <- function(x, times = step) if (times == 0) x else repeated(x + 1, times - 1)
    shifted <- function(x) repeated(x) * step
    formula <- y ~ poly(X1, power) + shifted(X2) + I(X3 - mean(wide$X3)) + sapply(X4, shifted)
    do.call(seeded_fit, list(formula, wide, epochs = 1, hidden = 2))
  }
  model <- fit_inside()
  bytes <- serialize(model, NULL)
  expect_lt(length(bytes), 1e5)
  expect_length(grepRaw("not for the file", bytes), 0)
  new <- data.frame(matrix(sin(1:4000), 1000))
  expect_equal(predict(unserialize(bytes), new), predict(model), tolerance = 1e-5)
})

test_that("a column of another table is not mistaken for a constant", {
  model <- seeded_fit(mpg ~ I(wt * mtcars$hp), mtcars, epochs = 1)
  expect_error(predict(model, mtcars[32:1, ]), "no column \"mtcars\"")
})

test_that("terms that belong to other models are refused", {
  for (formula in c(mpg ~ wt + (1 | cyl), mpg ~ wt * strata(am), mpg ~ survival::cluster(am))) {
    expect_error(mx.fit(formula, mtcars), "no random effects", class = "mxnet_error_unsupported")
  }
  expect_length(predict(seeded_fit(mpg ~ I(am | vs), mtcars, epochs = 1)), 32)
})
