# `log_density` takes the sample and the parameters, all of one length.
density_case <- function(name, log_density, ...) {
  values <- list(...)
  for (is_log in c(FALSE, TRUE)) {
    reference <- function(x, ...) {
      parameters <- lapply(list(...), function(p) rep(p, each = length(x) / length(p)))
      result <- array(do.call(log_density, c(list(c(x)), parameters)), dim(x))
      if (is_log) result else exp(result)
    }
    dims <- if (is_log) list(c(5, 2, 3), c(2, 3)) else list(c(5, 3), 3)
    op_case(paste0("_random_pdf_", name), list(dims), list(is_log = is_log), reference, values)
  }
}

positive <- draw_between(0.5, 3)
counts <- draw_from(0:5)

density_case(
  "uniform", \(x, low, high) dunif(x, low, high, log = TRUE),
  draw_between(-1, 1), draw_between(-3, -1), draw_between(1, 3)
)
density_case("normal", \(x, mean, sd) dnorm(x, mean, sd, log = TRUE), NULL, NULL, positive)
density_case("exponential", \(x, rate) dexp(x, rate, log = TRUE), positive, positive)
density_case("gamma", \(x, a, rate) dgamma(x, a, rate, log = TRUE), positive, positive, positive)

# Counts get no gradient, which rounding them states.
density_case("poisson", \(x, mean) dpois(round(x), mean, log = TRUE), counts, positive)
density_case(
  "negative_binomial", \(x, k, p) dnbinom(round(x), k, p, log = TRUE),
  counts, positive, draw_between(0.2, 0.8)
)
density_case(
  "generalized_negative_binomial",
  \(x, mean, alpha) dnbinom(round(x), 1 / alpha, mu = mean, log = TRUE), counts, positive, positive
)

log_dirichlet <- function(x, alpha) {
  alpha <- matrix(alpha, nrow(x))
  alpha <- alpha[, rep(seq_len(ncol(alpha)), each = length(x) / length(alpha))]
  terms <- (alpha - 1) * log(c(x)) - lgamma(alpha)
  array(colSums(terms) + lgamma(colSums(alpha)), dim(x)[-1])
}
op_case(
  "_random_pdf_dirichlet", list(list(c(3, 4), 3), list(c(3, 4, 2), c(3, 2))),
  list(is_log = TRUE), log_dirichlet, list(draw_between(0.2, 0.5), positive)
)
op_case("_random_pdf_dirichlet", list(list(c(3, 2), c(3, 2))),
  reference = \(x, alpha) exp(log_dirichlet(x, alpha)),
  values = list(draw_between(0.2, 0.5), positive)
)

test_that("densities agree with R's at the edge of their support and beyond it", {
  x <- c(-1, 0, 1, 3)
  expect_density <- function(pdf, expected, ...) {
    expect_equal(c(as.array(pdf(matrix(x), ...))), expected, tolerance = 1e-5)
  }
  expect_density(mx.nd.random.pdf.uniform, dunif(x, 0, 2), 0, 2)
  expect_density(mx.nd.random.pdf.exponential, dexp(x, 2), 2)
  for (a in c(0.5, 1, 2)) expect_density(mx.nd.random.pdf.gamma, dgamma(x, a, 3), a, 3)
  for (mean in c(0, 2)) expect_density(mx.nd.random.pdf.poisson, dpois(x, mean), mean)
  for (p in c(0.3, 1)) expect_density(mx.nd.random.pdf.negative.binomial, dnbinom(x, 2, p), 2, p)
  expect_density(mx.nd.random.pdf.generalized.negative.binomial, dnbinom(x, 4, mu = 2), 2, 0.25)
  expect_density(mx.nd.random.pdf.generalized.negative.binomial, dpois(x, 2), 2, 0)
})

test_that("densities name a sample that does not fit the parameters", {
  expect_error(mx.nd.random.pdf.poisson(matrix(1, 2, 3), 1:2), "dim 2 x 3, but must end with")
  expect_error(mx.nd.random.pdf.normal(1:2, 1:2, 1:3), "`sigma` has dim 3")
  expect_error(mx.nd.random.pdf.dirichlet(matrix(0.5, 2, 3), 1:3), class = "mxnet_error_shape")
})
