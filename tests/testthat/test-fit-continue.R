waves <- withr::with_seed(1, data.frame(x = runif(400, -3, 3), noise = rnorm(400, sd = 0.1)))
waves$y <- 100 * (sin(2 * waves$x) + waves$noise)

test_that("a fit goes on from its weights, its encoding and its history", {
  first <- seeded_fit(y ~ poly(x, 2), waves[1:300, ], epochs = 2)
  second <- seeded_fit(y ~ poly(x, 2), waves, epochs = 20, start = first)
  expect_identical(second$encoding, first$encoding)
  history <- mx.model.history(second)
  expect_identical(history$epoch, 1:22)
  expect_identical(history[1:2, ], mx.model.history(first))
  expect_identical(second$best.epoch, which.min(history$validation))
  expect_lt(second$held.out$value, 0.7 * first$held.out$value)
  expect_equal(predict(second), predict(second, waves), tolerance = 1e-6)
})

test_that("rows that were trained on are not held out later, in whatever order they come", {
  first <- seeded_fit(y ~ x, waves[1:300, ], epochs = 1)
  second <- seeded_fit(y ~ x, waves[400:1, ], epochs = 1, start = first)
  expect_identical(rev(second$split$fold)[1:300], first$split$fold)
  first <- seeded_fit(y ~ x, waves, epochs = 1, validation = 0.2)
  second <- seeded_fit(y ~ x, waves[400:1, ], epochs = 1, validation = 0.2, start = first)
  expect_setequal(401 - second$validation.rows, first$validation.rows)
  first <- seeded_fit(y ~ x, waves, epochs = 1, validation = 0)
  for (share in list(NULL, 0.2)) {
    expect_warning(
      second <- seeded_fit(y ~ x, waves, epochs = 1, validation = share, start = first),
      "none is held out"
    )
    expect_null(second$held.out)
  }
})

test_that("going on never makes the held-out score worse", {
  first <- seeded_fit(y ~ x, waves)
  second <- mx.fit(y ~ x, waves, start = first, epochs = 2, learning.rate = 1)
  expect_identical(second$best.epoch, first$best.epoch)
  expect_equal(predict(second), predict(first))
})

test_that("a symbol goes on, with a loss of its own too", {
  guess <- dense(1, "top", tanh(dense(8)))
  residual <- guess - mx.symbol.Reshape(mx.symbol.Variable("label"), shape = c(1, -1))
  own <- mx.symbol.Group(mx.symbol.BlockGrad(guess), mx.symbol.MakeLoss(abs(residual)))
  for (symbol in list(own, tanh(dense(8)))) {
    first <- seeded_fit(y ~ x, waves, symbol = symbol, epochs = 3)
    still <- mx.fit(y ~ x, waves, start = first, epochs = 1, learning.rate = 0, validation = 0)
    expect_equal(predict(still), predict(first), tolerance = 1e-5)
    second <- mx.fit(y ~ x, waves, start = first, epochs = 20, learning.rate = 0.03)
    expect_lt(second$held.out$value, 0.9 * first$held.out$value)
  }
})

test_that("what does not suit the earlier fit is named", {
  first <- seeded_fit(y ~ x, waves, epochs = 1)
  expect_error(mx.fit(y ~ x, waves, start = first, hidden = 3), "`hidden` differs")
  expect_error(mx.fit(y ~ x, waves, start = first, loss = "absolute"), "`loss` differs")
  expect_error(mx.fit(y > 0 ~ x, waves, start = first), "is 1 number, but this one is classes")
  expect_error(mx.fit(y ~ x + noise, waves, start = first), "predictors of `start` are \"x\"")
  expect_error(mx.fit(noise ~ x, waves, start = first), "is `y`, not `noise`")
  expect_error(mx.fit(abs(y) ~ x, waves, start = first), "is `y`, not `abs")
  shifted <- seeded_fit(y ~ x + offset(noise), waves, epochs = 1)
  expect_error(mx.fit(y ~ x + offset(2 * noise), waves, start = shifted), "same offsets")
  expect_error(mx.fit(y ~ x + offset(noise), waves, start = first), "same offsets")
  expect_error(mx.fit(y ~ x, waves, start = lm(y ~ x, waves)), "a fit from mx.fit")
  flowers <- seeded_fit(Species ~ ., droplevels(iris[1:100, ]), epochs = 1)
  expect_error(mx.fit(Species ~ ., iris, start = flowers), "new class \"virginica\"")
})

test_that("a released fit keeps its rules, and can be trained on", {
  cases <- readRDS(test_path("released", "models.rds"))
  is_flowers <- function(case) identical(case$model$encoding$target, "Species")
  fit <- Filter(is_flowers, cases)[[1]]$model
  expect_identical(is.na(predict(fit, transform(iris[1:2, ], Petal.Width = c(NA, 1)))), 1:2 == 1)
  expect_error(predict(fit), "Give `newdata`")
  still <- mx.fit(Species ~ ., iris, start = fit, epochs = 1, learning.rate = 0)
  expect_equal(predict(still, type = "prob"), predict(fit, iris, "prob"), tolerance = 1e-6)
})
