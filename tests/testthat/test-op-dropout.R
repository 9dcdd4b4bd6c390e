op_case("Dropout", list(c(5, 3)), reference = identity, training = NULL)
op_case("Dropout", list(c(5, 3)), list(p = 0), identity)
op_case("Dropout", list(c(5, 3)), list(p = 1), identity, training = \(x) 0 * x)

# Two training passes over a matrix of `value`, as the factors by which each element was multiplied.
# The gradient must be those factors too.
random_factors <- function(name, params, ctx, value = 2) {
  mx.set.seed(1)
  ones <- matrix(1, 100, 80)
  exec <- bind_inputs(op_symbol(name, params), list(op_data = value * ones), ctx, "write")
  lapply(1:2, function(pass) {
    gradients <- run_training(exec, list(ones))
    factors <- as.array(exec$outputs[[1]]) / value
    expect_close(gradients, list(factors), "The gradient")
    factors
  })
}

test_that("Dropout drops a share p, keeps the mean, and draws anew on each pass", {
  on_each_target(function(ctx, target) {
    passes <- random_factors("Dropout", list(p = 0.2), ctx)
    expect_setequal(c(passes[[1]]), c(0, 1.25))
    expect_equal(mean(passes[[1]] == 0), 0.2, tolerance = 0.1)
    expect_lt(abs(cor(c(passes[[1]]), c(passes[[2]]))), 0.05)
  })
})

test_that("Dropout shares its draws along axes, and can be always on", {
  for (ctx in test_contexts()) {
    factors <- random_factors("Dropout", list(axes = 0), ctx)[[1]]
    expect_equal(factors, matrix(factors[, 1], 100, 80))
    expect_setequal(factors[, 1], c(0, 2))
    expect_setequal(as.array(mx.nd.Dropout(mx.nd.ones(100, ctx), mode = "always")), c(0, 2))
  }
})

test_that("rrelu trains with slopes between its bounds", {
  for (ctx in test_contexts()) {
    params <- list(act_type = "rrelu", lower_bound = 0.2, upper_bound = 0.6)
    slopes <- random_factors("LeakyReLU", params, ctx, value = -2)[[1]]
    expect_equal(unname(quantile(slopes)), seq(0.2, 0.6, 0.1), tolerance = 0.02)
  }
})
