test_that("rows are counted, dropped and padded as glm() does it", {
  air <- transform(airquality, w = rep_len(c(0, 1, 2.5), 153))
  for (action in c("na.omit", "na.exclude")) {
    fit <- mx.fit(
      Ozone ~ Solar.R + Wind, air,
      weights = w, subset = Month > 5, na.action = action, epochs = 3, hidden = 4
    )
    peer <- glm(formula(fit), data = air, weights = w, subset = Month > 5, na.action = action)
    expect_identical(nobs(fit), nobs(peer))
    expect_identical(na.action(fit), na.action(peer))
    expect_identical(weights(fit), unname(weights(peer)))
    expect_identical(is.na(fitted(fit)), unname(is.na(fitted(peer))))
    rows <- air[names(fitted(peer)), ]
    expected <- replace(predict(fit, rows), is.na(fitted(peer)), NA)
    expect_equal(fitted(fit), expected, tolerance = 1e-5)
    expect_equal(residuals(fit), rows$Ozone - expected, tolerance = 1e-5)
  }
})

test_that("residuals of counts and of two classes are those of glm()'s families", {
  cars <- transform(mtcars, w = rep_len(1:3, 32), gearbox = factor(am, labels = c("auto", "hand")))
  check <- function(fit, family, y, mean) {
    expect_equal(residuals(fit), y - mean)
    expect_equal(residuals(fit, "pearson"), (y - mean) * sqrt(cars$w / family$variance(mean)))
    deviances <- family$dev.resids(y, mean, cars$w)
    expect_equal(residuals(fit, "deviance"), sign(y - mean) * sqrt(deviances))
  }
  counts <- tiny_fit(carb - 1 ~ hp + offset(log(wt)), cars, loss = "poisson", weights = w)
  check(counts, poisson(), cars$carb - 1, predict(counts, cars))
  classes <- tiny_fit(gearbox ~ hp + offset(-wt), cars, weights = w)
  check(classes, binomial(), cars$am, predict(classes, cars, "prob")[, "hand"])
})

test_that("classes, targets and quantiles have a column of residuals each", {
  flowers <- iris
  flowers$Species[3] <- NA
  fit <- tiny_fit(Species ~ ., flowers, na.action = na.exclude)
  expect_identical(fitted(fit), replace(predict(fit, flowers), 3, NA))
  indicators <- outer(as.integer(flowers$Species), 1:3, `==`)
  expect_equal(residuals(fit), indicators - fitted(fit, "prob"))
  expect_equal(residuals(fit, "deviance")^2, -2 * log(rowSums(indicators * fitted(fit, "prob"))))
  expect_error(residuals(fit, "pearson"), "must be one of \"response\", \"deviance\"")
  pair <- tiny_fit(cbind(mpg, hp) ~ wt, mtcars, loss = "absolute")
  expect_equal(residuals(pair), cbind(mpg = mtcars$mpg, hp = mtcars$hp) - predict(pair, mtcars))
  bands <- tiny_fit(mpg ~ wt, mtcars, loss = "quantile")
  expect_equal(residuals(bands), mtcars$mpg - predict(bands, mtcars))
})

test_that("a censored time has martingale and deviance residuals", {
  skip_if_not_installed("survival")
  heart <- survival::heart[1:40, ]
  fit <- tiny_fit(survival::Surv(start, stop, event) ~ age + offset(year / 5), heart)
  hazard_by <- function(times) -log(diag(predict(fit, heart, "survival", times = times)))
  hazard <- hazard_by(heart$stop) - hazard_by(heart$start)
  martingale <- heart$event - hazard
  expect_equal(residuals(fit), martingale)
  deviances <- -2 * (martingale + heart$event * log(hazard))
  expect_equal(residuals(fit, "deviance"), sign(martingale) * sqrt(deviances))
})

test_that("outputs that are not the target have no residuals", {
  net <- mx.symbol.FullyConnected(mx.symbol.Variable("data"), num.hidden = 2)
  error <- mx.symbol.sum(net, axis = 1) - mx.symbol.Variable("label")
  symbol <- mx.symbol.Group(mx.symbol.BlockGrad(net), mx.symbol.MakeLoss(error * error))
  fit <- mx.fit(mpg ~ wt, mtcars, symbol = symbol, epochs = 2)
  expect_identical(dim(fitted(fit)), c(32L, 2L))
  expect_error(residuals(fit), "gives 2 values for a target of 1 number")
})

test_that("update() changes the formula and the arguments, where it is called", {
  cars <- transform(mtcars[c("mpg", "wt", "hp")], w = rep_len(0:1, 32))
  fit <- mx.fit(mpg ~ . - w, cars, weights = w, epochs = 2, hidden = 3, members = 2)
  expect_identical(all.vars(update(formula(fit), . ~ .)), c("mpg", "wt", "hp"))
  outside <- mtcars$qsec
  other <- update(fit, . ~ . - hp + outside, weights = NULL, subset = wt > 2)
  expect_identical(deparse(formula(other)), "mpg ~ wt + outside")
  expect_identical(c(nobs(fit), nobs(other)), c(16L, 28L))
  expect_identical(mx.model.history(update(fit, start = fit, epochs = 3))$epoch, 1:5)
  expect_identical(update(fit, epochs = 9, evaluate = FALSE)$epochs, 9)
  expect_error(update(fit, . ~ ., cars), "Name the arguments")
})

test_that("update() works however the fit was called, or says what it lacks", {
  named <- mx.fit(formula = mpg ~ wt, data = mtcars, epochs = 1, hidden = 2)
  piped <- mtcars |> mx.fit(formula = mpg ~ wt, epochs = 1, hidden = 2)
  plain <- mx.fit(mtcars[-1], mtcars$mpg, epochs = 1, hidden = 2)
  wanted <- mpg ~ hp
  looped <- mx.fit(wanted, mtcars, epochs = 1, hidden = 2)
  wanted <- qsec ~ wt
  for (fit in list(named, piped, plain, looped)) {
    expect_identical(update(fit, subset = 1:10)$y, mtcars$mpg[1:10])
  }
  expect_error(formula(plain), "has no formula")
  expect_error(update(plain, . ~ . - wt), "has no formula")
  inlined <- do.call(mx.fit, list(mpg ~ wt, mtcars, epochs = 1, hidden = 2))
  expect_error(update(inlined), "its call lacks \"data\"")
  expect_identical(nobs(update(inlined, data = mtcars[1:9, ])), 9L)
  expect_error(update(tiny_fit(mpg ~ wt, mtcars)), "its call lacks \"data\"")
})

test_that("print() gives the rows and the held-out score, and summary() the layers", {
  air <- transform(airquality, w = as.numeric(Day > 1))
  fit <- seeded_fit(Ozone ~ Wind, air, weights = w, epochs = 2, hidden = c(5, 3), members = 2)
  expect_output(print(fit), "2 perceptrons of 5 + 3 ", fixed = TRUE)
  expect_output(print(fit), "Rows: 112 used with weights, 4 of weight 0, 37 dropped")
  expect_output(print(fit), paste0(
    "Held-out rmse: ", signif(fit$held.out$value, 4), " on 112 rows, each member on its fold"
  ))
  layers <- summary(fit, shape = c(1, 7))
  expect_identical(layers$output, c("5 x 2 x 7", "3 x 2 x 7", "1 x 2 x 7", "1 x 7"))
  expect_identical(layers$parameters[-1], c(2 * 6 * 3, 2 * 4, 0))
  expect_output(print(fit), paste(sum(layers$parameters), "parameters"))
  late <- tiny_fit(Ozone ~ Wind, air, validation.rows = Month == 9)
  error <- sqrt(mean(residuals(late)[late$rows %in% which(air$Month == 9)]^2))
  expect_output(print(late), paste0("Held-out rmse: ", signif(error, 4), " on 29 rows$"))
  expect_output(print(tiny_fit(Ozone ~ Wind, air, validation = 0)), "No rows were held out")
})

test_that("a released fit prints its score, and says that it kept no rows", {
  fit <- readRDS(test_path("released", "models.rds"))$classes$model
  expect_output(print(fit), "Held-out logloss: 0.677 on 15 rows")
  for (method in c(fitted, residuals, nobs, formula, update, na.action)) {
    expect_error(method(fit), "saved by release 0.1.0")
  }
})
