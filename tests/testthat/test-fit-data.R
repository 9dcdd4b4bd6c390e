line <- withr::with_seed(1, data.frame(x = runif(300, -1, 1), noise = rnorm(300, sd = 0.1)))
line$y <- 2 * line$x + line$noise

test_that("rows without a target follow options(na.action), and the others stay", {
  model <- seeded_fit(Ozone ~ ., airquality, epochs = 2)
  expect_identical(model$rows, which(!is.na(airquality$Ozone)))
  expect_identical(model$na.action, lm(Ozone ~ Temp, airquality)$na.action)
  expect_equal(predict(model), predict(model, airquality)[model$rows], tolerance = 1e-6)
  expect_identical(seeded_fit(airquality[-1], airquality$Ozone, epochs = 1)$rows, model$rows)

  withr::local_options(na.action = "na.exclude")
  model <- seeded_fit(Ozone > 30 ~ ., airquality, epochs = 1)
  expect_identical(is.na(predict(model)), is.na(airquality$Ozone))
  expect_identical(is.na(predict(model, type = "prob")[, 1]), is.na(airquality$Ozone))
  withr::local_options(na.action = "na.fail")
  expect_error(mx.fit(Ozone ~ ., airquality), "missing values", class = "mxnet_error")
})

test_that("an na.action that is given sees the predictors too", {
  model <- seeded_fit(Ozone ~ ., airquality, na.action = na.omit, epochs = 1)
  expect_identical(model$rows, which(complete.cases(airquality)))
  expect_error(mx.fit(Temp ~ ., airquality, na.action = na.fail), "missing values")
  expect_error(mx.fit(Ozone ~ ., airquality, na.action = na.pass), "`Ozone` is NA in row 5")
})

test_that("a subset gives the fit of those rows", {
  expected <- predict(seeded_fit(mpg ~ ., mtcars[mtcars$cyl > 4, ], epochs = 3), mtcars)
  least <- 4
  for (model in list(
    seeded_fit(mpg ~ ., mtcars, subset = cyl > least, epochs = 3),
    seeded_fit(mtcars[-1], mtcars$mpg, subset = -which(mtcars$cyl == 4), epochs = 3)
  )) {
    expect_identical(predict(model, mtcars), expected)
    expect_identical(model$rows, which(mtcars$cyl > 4))
  }
  expect_error(mx.fit(mpg ~ ., mtcars, subset = c(TRUE, FALSE)), "for each of 32 rows")
  expect_error(mx.fit(mpg ~ ., mtcars, subset = 30:33), "`subset` must be")
  expect_error(mx.fit(mpg ~ ., mtcars, subset = cyl > 8), "at least 2 samples, not 0")
})

test_that("weights give weighted means and shares, in any units", {
  table <- data.frame(x = rep(0:1, each = 100), y = c(0, 10), w = c(1, 3))
  new <- data.frame(x = 0:1)
  for (symbol in list(NULL, dense(2))) {
    model <- seeded_fit(y ~ x, table, weights = w * 1e-9, symbol = symbol, validation = 0)
    expect_equal(predict(model, new), c(7.5, 7.5), tolerance = 0.05)
  }
  model <- seeded_fit(table["x"], table$y > 5, weights = table$w)
  expect_equal(predict(model, new, "prob")[, "TRUE"], c(0.75, 0.75), tolerance = 0.05)
  expect_equal(model$held.out$value, -0.75 * log(0.75) - 0.25 * log(0.25), tolerance = 0.02)
  expect_error(mx.fit(y ~ x, table, weights = -w), "none of them negative")
  expect_error(mx.fit(y ~ x, table, weights = w / 0), "`\\(weights\\)` is Inf in row 1")
  expect_error(mx.fit(y ~ x, table, weights = 0 * w), "`weights` above 0")
  expect_error(mx.fit(y ~ x, table, weights = w, symbol = regressor()), "without a loss layer")
})

test_that("a row with no weight has no effect, but a fitted value", {
  spoilt <- rbind(line, data.frame(x = 50, noise = 0, y = 1e6))
  model <- seeded_fit(y ~ x, spoilt, weights = as.numeric(y < 1e6), epochs = 3)
  expect_identical(predict(model, line), predict(seeded_fit(y ~ x, line, epochs = 3), line))
  expect_length(predict(model), 301)
})

test_that("an offset is added as it is, in training and in prediction", {
  line$base <- 1000 + 100 * sin(1:300)
  model <- seeded_fit(I(y + base) ~ x + offset(base), line)
  expect_equal(predict(model, data.frame(x = 0.5, base = c(0, 5))), c(1, 6), tolerance = 0.03)
  expect_lt(max(abs(predict(model) - line$base - 2 * line$x)), 0.25)
  expect_equal(model$held.out$value, 0.1, tolerance = 0.25)
  expect_error(predict(model, data.frame(x = 1)), "no column \"base\"")
  expect_identical(predict(model, data.frame(x = 1, base = NA)), NA_real_)

  odds <- withr::with_seed(1, data.frame(x = 0:1, known = rnorm(2000, -1), u = runif(2000)))
  odds$y <- odds$u < plogis(odds$known + odds$x)
  new <- data.frame(x = 0:1, known = c(1, -2))
  expected <- predict(glm(y ~ x + offset(known), binomial, odds), new, "response")
  model <- seeded_fit(y ~ x + offset(known), odds, epochs = 10)
  expect_lt(max(abs(predict(model, new, "prob")[, 2] - expected)), 0.03)
  expect_error(mx.fit(Species ~ Petal.Width + offset(Sepal.Width), iris), "two classes")
})

test_that("the user's validation rows are not trained on, and pick the epoch", {
  line$day <- 1:300
  line$y[251:300] <- line$y[251:300] + 5
  line$y[[3]] <- NA
  model <- seeded_fit(y ~ x + I(day > 250), line, validation.rows = day > 250)
  expect_identical(model$validation.rows, 251:300)
  error <- sqrt(mean((predict(model, line[251:300, ]) - line$y[251:300])^2))
  expect_equal(model$held.out$value, error, tolerance = 1e-5)
  expect_gt(error, 2)
  expect_error(mx.fit(y ~ x, line, validation.rows = 3), "None of the")
  expect_error(mx.fit(y ~ x, line, validation.rows = 1:300), "no row to train on")
  expect_error(mx.fit(y ~ x, line, validation.rows = 1:9, validation = 0.1), "not both")
})

test_that("a table of counts gives the shares of its cases", {
  cells <- transform(as.data.frame(Titanic), share = Freq / sum(Freq))
  new <- data.frame(Class = c("1st", "3rd", "2nd"), Sex = c("Female", "Female", "Male"))
  new$Age <- "Adult"
  for (model in list(
    seeded_fit(Survived ~ Class + Sex + Age, cells, weights = Freq),
    seeded_fit(Survived ~ Class + Sex, cells, weights = share),
    seeded_fit(Survived ~ Class + Sex + Age, cells, weights = Freq, validation = 0.2, epochs = 100)
  )) {
    chances <- predict(model, new, "prob")[, "Yes"]
    expect_lt(max(abs(chances - c(140 / 144, 76 / 165, 14 / 168))), 0.1)
  }
})

test_that("validation rows that differ from the rest do not move all the quantiles", {
  line$y[251:300] <- line$y[251:300] + 5
  model <- seeded_fit(y ~ x, line, loss = "quantile", validation.rows = 251:300)
  expect_lt(abs(mean(line$y[1:250] < predict(model)[1:250, "50%"]) - 0.5), 0.3)
})
