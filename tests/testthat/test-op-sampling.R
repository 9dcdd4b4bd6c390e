# Checks the three operators of a distribution, whose parameters `params` gives in their order.
distribution_case <- function(name, params, cdf) {
  sampler_case(paste0("_random_", name), params, cdf)
  sampler_case(paste0("_random_", name, "_like"), params, cdf, list(matrix(0, 101, 99)))
  sampler_case(paste0("_sample_", name), list(), cdf, params)
}

distribution_case("uniform", list(low = -3, high = 5), \(x) punif(x, -3, 5))
distribution_case("normal", list(loc = 2, scale = 3), \(x) pnorm(x, 2, 3))
distribution_case("exponential", list(lam = 4), \(x) pexp(x, 4))
distribution_case("gamma", list(alpha = 2.5, beta = 3), \(x) pgamma(x, 2.5, scale = 3))
distribution_case("poisson", list(lam = 3), \(x) ppois(x, 3))
distribution_case("negative_binomial", list(k = 4, p = 0.3), \(x) pnbinom(x, 4, 0.3))
distribution_case(
  "generalized_negative_binomial", list(mu = 6, alpha = 0.4), \(x) pnbinom(x, 2.5, mu = 6)
)

sampler_case("_random_uniform", list(), punif)
sampler_case("_random_normal", list(), pnorm)
sampler_case("_random_gamma", list(alpha = 0.2), \(x) pgamma(x, 0.2))
sampler_case("_random_gamma", list(alpha = 1e7), \(x) pgamma(x, 1e7))
sampler_case("_random_poisson", list(lam = 10), \(x) ppois(x, 10))
sampler_case("_random_poisson", list(lam = 4e6), \(x) ppois(x, 4e6))
sampler_case("_random_generalized_negative_binomial", list(mu = 2, alpha = 0), \(x) ppois(x, 2))

sampler_case("_random_randint", list(low = -2, high = 5), \(x) (floor(x) + 3) / 7)
sampler_case("_random_randint", list(low = 0, high = 1e7, dtype = "int64"), \(x) (x + 1) / 1e7)

chances <- c(0, 0.1, 0.4, 0, 0.2, 0.3, 0)
category_cdf <- stats::stepfun(0:6, c(0, cumsum(chances)))
sampler_case("_sample_multinomial", list(), category_cdf, list(chances))
sampler_case("_sample_multinomial", list(dtype = "float32"), category_cdf, list(7 * chances))

op_case("_shuffle", list(c(5, 1)), reference = identity, training = NULL)

test_that("a seed gives the same draws on every device and at any number of threads", {
  threads <- mxnet:::native$threads_get()
  on.exit(mx.set.num.threads(threads))
  draw <- function(ctx, threads) {
    mx.set.num.threads(threads)
    mx.set.seed(7)
    lapply(as.array, X = list(
      mx.nd.random.gamma(alpha = 0.7, shape = 2000, ctx = ctx),
      mx.nd.random.poisson(lam = 25, shape = 2000, ctx = ctx),
      mx.nd.random.randint(0, 1e7, shape = 2000, ctx = ctx),
      mx.nd.sample.multinomial(mx.nd.array(chances, ctx), shape = 2000),
      mx.nd.shuffle(mx.nd.array(1:2000, ctx))
    ))
  }
  expected <- draw(mx.cpu(), 1)
  for (ctx in test_contexts()) expect_close(draw(ctx, 3), expected, ctx$device)
})

test_that("each element of a sampler's parameters has its own draws", {
  mx.set.seed(1)
  means <- matrix(c(0, 1, 5, 20, 100, 1000), 2)
  draws <- as.array(mx.nd.sample.poisson(means, shape = c(50, 40)))
  expect_equal(dim(draws), c(50, 40, 2, 3))
  expect_true(all(abs(colMeans(draws, dims = 2) - means) <= 4 * sqrt(means / 2000)))
  expect_equal(as.array(mx.nd.sample.normal(means, 0 * means)), means)
  expect_identical(as.array(mx.nd.sample.gamma(c(-1, NaN, Inf, 0), rep(1, 4))), c(NaN, NaN, NaN, 0))
  expect_error(mx.nd.sample.uniform(1:2, 1:3), "`high` has dim 3", class = "mxnet_error_shape")
})

test_that("draws give their parameters no gradient", {
  inputs <- list(op_mu = 1:3, op_sigma = 1:3)
  exec <- bind_inputs(op_symbol("_sample_normal", list()), inputs, mx.cpu(), "write")
  expect_equal(unlist(run_training(exec, list(1:3)), use.names = FALSE), rep(0, 6))
})

test_that("randint favours no value of a wide range, and refuses what it cannot draw exactly", {
  mx.set.seed(1)
  # Scaling one draw of 24 bits to this range would make even numbers twice as likely as odd ones.
  draws <- as.array(mx.nd.random.randint(0, round(2^25 / 3), shape = 1e4))
  expect_equal(mean(draws %% 2), 0.5, tolerance = 0.04)
  expect_error(mx.nd.random.randint(5, 5, shape = 1), "must exceed `low`")
  expect_error(mx.nd.random.randint(0, 2^31, shape = 1), "`high`", class = "mxnet_error_argument")
})

test_that("multinomial gives the log probability of each draw, with a gradient", {
  p <- cbind(c(0.2, 0.8, 0), c(0.5, 0.25, 0.25))
  symbol <- op_symbol("_sample_multinomial", list(shape = 20, get_prob = TRUE))
  for (ctx in test_contexts()) {
    exec <- bind_inputs(symbol, list(op_data = p), ctx, "write")
    gradients <- run_training(exec, rep(list(matrix(1, 20, 2)), 2))
    draws <- as.array(exec$outputs[[1]])
    expect_close(exec$outputs[2], list(matrix(log(p[cbind(c(draws) + 1, c(col(draws)))]), 20)), "p")
    expect_close(gradients, list(apply(draws + 1, 2, tabulate, 3) / pmax(p, 1e-9)), "The gradient")
  }
})

test_that("multinomial draws once for each distribution, and checks what it is given", {
  expect_equal(as.array(mx.nd.sample.multinomial(diag(5)[, c(5, 1, 3)])), c(4, 0, 2))
  expect_equal(as.array(mx.nd.sample.multinomial(1)), 0)
  expect_warning(as.array(mx.nd.sample.multinomial(c(2, -1))), "negative, NaN or all zero")
  expect_error(mx.nd.sample.multinomial(rep(1, 300), dtype = "uint8"), "positions up to 299")
})

test_that("shuffle moves whole samples, into every order alike", {
  mx.set.seed(1)
  x <- mx.nd.array(rbind(1:3, 11:13))
  shuffled <- replicate(1200, as.array(mx.nd.shuffle(x)))
  expect_equal(shuffled[2, , ], shuffled[1, , ] + 10)
  orders <- table(colSums(shuffled[1, , ] * c(100, 10, 1)))
  expect_named(orders, c("123", "132", "213", "231", "312", "321"))
  expect_gt(chisq.test(orders)$p.value, 1e-4)
})
