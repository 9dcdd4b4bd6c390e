test_that("the ending of a name decides its value", {
  names <- c("data", "a_bias", "a_beta", "a_moving_mean", "a_gamma", "a_moving_var")
  shapes <- stats::setNames(rep(list(1), 6), names)
  values <- vapply(mx.init.create(mx.init.uniform(1), shapes), as.array, 0)
  expect_equal(values, stats::setNames(c(0, 0, 0, 1, 1), names[-1]))
  expect_error(mx.init.create(mx.init.uniform(1), shapes, NULL, FALSE), "\"data\"")
  expect_error(mx.init.Xavier("normal"), "gaussian", class = "mxnet_error")
})

test_that("weights have the scale asked for", {
  withr::local_seed(1)
  draw <- function(initializer) as.array(initializer("w_weight", c(5, 5, 16, 100), mx.cpu()))
  expect_equal(range(draw(mx.init.uniform(2))), c(-2, 2), tolerance = 0.01)
  expect_equal(sd(draw(mx.init.normal(3))), 3, tolerance = 0.03)
  expect_equal(max(draw(mx.init.Xavier())) / sqrt(3 / 250), 1, tolerance = 0.01)
  expect_equal(max(draw(mx.init.Xavier(factor_type = "out"))) / sqrt(3 / 100), 1, tolerance = 0.01)
  expect_equal(sd(draw(mx.init.Xavier("gaussian", "in", 2))) / sqrt(2 / 400), 1, tolerance = 0.03)
})

test_that("Gluon's running statistics start as moving ones do", {
  values <- mx.init.create(mx.init.Xavier(), list(bn_running_mean = 2, bn_running_var = 2))
  expect_equal(lapply(values, as.array), list(bn_running_mean = c(0, 0), bn_running_var = c(1, 1)))
})
