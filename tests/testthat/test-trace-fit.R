# The value must be predict()'s own, and the gradient that of its differences.
expect_saliency <- function(f, x, step = 1e-3 * (abs(x) + 0.1)) {
  result <- mx.value.and.grad(f)(x)
  expect_equal(result$value, f(x), tolerance = 1e-5, ignore_attr = TRUE)
  slopes <- vapply(seq_along(x), function(i) {
    (f(replace(x, i, x[[i]] + step[[i]])) - f(replace(x, i, x[[i]] - step[[i]]))) / (2 * step[[i]])
  }, 0)
  expect_gt(max(abs(slopes)), 0)
  expect_equal(c(result$gradient), slopes, tolerance = 0.02, ignore_attr = TRUE)
}

smooth_fit <- function(...) tiny_fit(..., activation = "tanh")

test_that("a fit's predictions have gradients by the user's own numbers", {
  cars <- cbind(hp = c(101.5, 187.3), wt = c(2.51, 3.66))
  normal <- function(y, p) -dnorm(y, p[, 1], p[, 2], log = TRUE)
  fits <- list(
    smooth_fit(mpg ~ wt + log(hp), mtcars), smooth_fit(carb ~ wt + hp, mtcars, loss = "poisson"),
    smooth_fit(mpg ~ wt + hp, mtcars, loss = "quantile"),
    smooth_fit(cbind(mpg, qsec) ~ wt + hp, mtcars),
    smooth_fit(mpg ~ wt + hp, mtcars, loss = normal, outputs = 2)
  )
  for (fit in fits) {
    expect_saliency(function(x) sum(predict(fit, x)^2), cars)
    compiled <- mx.compile(function(x) predict(fit, x))
    expect_equal(compiled(cars), predict(fit, cars), tolerance = 1e-5)
  }
  fit <- smooth_fit(factor(gear) ~ wt + hp, mtcars)
  expect_saliency(function(x) sum(predict(fit, x, type = "prob")[, "4"]), cars)
  expect_error(mx.grad(function(x) sum(predict(fit, x)))(cars), "Use \"prob\"")
  skip_if_not_installed("survival")
  fit <- smooth_fit(survival::Surv(mpg, am) ~ wt + hp, mtcars)
  expect_saliency(function(x) sum(predict(fit, x)), cars)
})

test_that("traced columns may stand beside factors, outliers and missing values", {
  data <- transform(mtcars, cyl = factor(cyl), hp = replace(hp, 1, 1e5))
  data$qsec[[2]] <- NA
  fit <- smooth_fit(mpg ~ cyl + hp + qsec, data)
  total <- function(hp) {
    rows <- data[1:3, ]
    rows$hp <- hp
    sum(predict(fit, rows))
  }
  expect_saliency(total, c(2000, 101.5, 187.3))
  expect_equal(mx.compile(total)(c(NA, 100, 150)), total(c(NA, 100, 150)), tolerance = 1e-5)
  gradient_of <- function(fit) {
    force(fit)
    mx.grad(function(x) sum(predict(fit, x)))(as.matrix(mtcars))
  }
  expect_error(gradient_of(fit), "`cyl` was not one number")
  expect_error(gradient_of(tiny_fit(mpg ~ poly(wt, 2), mtcars)), "`poly\\(wt, 2\\)` cannot")
  expect_error(gradient_of(tiny_fit(mpg ~ hp + offset(wt), mtcars)), "offset")
})

test_that("a fit to arrays has gradients by their elements", {
  x <- array(50 * sin(1:240), c(2, 3, 40))
  fit <- smooth_fit(x, x[1, 2, ])
  expect_saliency(function(x) sum(predict(fit, x)), x[, , 1:2])
})

test_that("a pretrained model has gradients by prepared images, and refuses others", {
  base <- tiny_base()
  image <- array(sin(1:108), c(6, 6, 3, 1))
  expect_saliency(function(x) sum(mx.embed(base, x, prepared = TRUE)^2), image, rep(0.02, 108))
  base[c("link", "levels")] <- list("softmax", c("a", "b"))
  chance <- function(x) predict(base, x, type = "prob", prepared = TRUE)[, "b"]
  expect_saliency(chance, image, rep(0.02, 108))
  expect_error(mx.grad(function(x) sum(mx.embed(base, x)))(image[, , , 1]), "`prepared = TRUE`")
  expect_error(mx.grad(function(x) predict(base, x, prepared = TRUE))(image), "Use \"prob\"")
  fit <- mx.fit(class ~ file, local_photos(), base = base, epochs = 1)
  expect_error(mx.grad(function(x) sum(predict(fit, x, "prob")))(image), "image files")
  network <- structure(fit, class = "MXFeedForwardModel")
  expect_saliency(function(x) predict(network, x)[1, 1], image, rep(0.02, 108))
})
