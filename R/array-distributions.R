# R's densities and links, for arguments of which any may be an engine value. Each is written on the
# log scale, where it neither underflows nor loses its gradient.

# `formula` gives the result from the arguments in `values`, which it gets recycled as R's
# distribution functions recycle them: along their elements, and never by stretching.
elementwise <- function(formula, values) {
  values <- lapply(values, bare_operand)
  if (any_of(values, is.mx.symbol)) {
    return(do.call(formula, values))
  }
  counts <- vapply(values, length, 0)
  if (any(counts == 0)) {
    return(numeric())
  }
  longest <- values[[which.max(counts)]]
  result <- do.call(formula, lapply(values, function(x) {
    if (max(counts) %% length(x) != 0) x <- rep(x, length.out = max(counts))
    if (identical(extents_of(x), extents_of(longest))) x else flattened(x)
  }))
  if (is_traced(result)) reshaped(result, extents_of(longest), labels_of(longest)) else result
}

# A function like dnorm(), from the formula of its logarithm. That has the arguments but for `log`.
density_from <- function(formula) {
  density <- function(log = FALSE) {
    result <- elementwise(formula, mget(names(formals(formula))))
    if (log) result else exp(result)
  }
  formals(density) <- c(formals(formula), formals(density))
  density
}

# `value`, but `instead` where `condition` holds, which may be the shorter of the two.
except_where <- function(value, condition, instead) {
  if (!is_engine_value(condition) && !any(condition, na.rm = TRUE)) {
    return(value)
  }
  choose_elements(condition | (value & FALSE), instead, value)
}

within_support <- function(log_density, is_outside, is_invalid) {
  except_where(except_where(log_density, is_outside, -Inf), is_invalid, NaN)
}

is_no_count <- function(x) x < 0 | abs(x - round(x)) > 1e-7

# x * log(y), which is 0 where both are.
x_log_y <- function(x, y) x * log(except_where(y, x == 0 & y == 0, 1))

x_log1p_y <- function(x, y) x * log1p(except_where(y, x == 0 & y == -1, 0))

log_beta <- function(a, b) {
  if (!any_of(list(a, b), is_engine_value)) {
    return(lbeta(a, b))
  }
  large <- choose_elements(a > b, a, b)
  small <- choose_elements(a > b, b, a)
  # Stirling's series gives the difference of two large values of lgamma() without cancellation.
  rest <- function(x) (1 / 12 - (1 / 360 - 1 / 1260 / x^2) / x^2) / x
  by_series <- small * (1 - log(a + b)) - (large - 0.5) * log1p(small / large) +
    rest(large) - rest(a + b)
  lgamma(small) + choose_elements(large > 100, by_series, lgamma(large) - lgamma(a + b))
}

log_choose <- function(n, k) -log1p(n) - log_beta(n - k + 1, k + 1)

softplus <- function(x) map_elements(x, "_r_unary", fn = "softplus")

normal_log_density <- function(x, mean = 0, sd = 1) {
  ((x - mean) / sd)^2 * -0.5 - log(sd) - log(2 * pi) / 2
}

gamma_log_density <- function(x, shape, rate) {
  value <- shape * log(rate) + x_log_y(shape - 1, abs(x)) - rate * x - lgamma(shape)
  within_support(value, x < 0, shape < 0)
}

negative_binomial_log_density <- function(x, size, mu) {
  value <- x_log_y(x, mu / (size + mu)) - size * log1p(mu / size) -
    log(size + abs(x)) - log_beta(size, abs(x) + 1)
  within_support(value, is_no_count(x), size < 0 | mu < 0)
}

# A function like pnorm(), for a symmetric distribution with these functions of a standard value.
symmetric_probability <- function(below, log_below) {
  function(q, center, spread, lower.tail, log.p) {
    elementwise(values = list(q, center, spread), function(q, center, spread) {
      z <- if (lower.tail) (q - center) / spread else (center - q) / spread
      except_where(if (log.p) log_below(z) else below(z), spread < 0, NaN)
    })
  }
}

normal_probability <- symmetric_probability(
  function(z) map_elements(z, "_r_unary", fn = "pnorm"),
  function(z) map_elements(z, "_r_unary", fn = "log_pnorm")
)

logistic_probability <- symmetric_probability(
  function(z) map_elements(z, "sigmoid"),
  function(z) -softplus(-z)
)

distribution_functions <- list(
  dnorm = density_from(normal_log_density),
  dlnorm = density_from(function(x, meanlog = 0, sdlog = 1) {
    value <- normal_log_density(log(abs(x)), meanlog, sdlog) - log(abs(x))
    within_support(value, x <= 0, sdlog < 0)
  }),
  dlogis = density_from(function(x, location = 0, scale = 1) {
    z <- (x - location) / scale
    -softplus(z) - softplus(-z) - log(scale)
  }),
  dcauchy = density_from(function(x, location = 0, scale = 1) {
    -log1p(((x - location) / scale)^2) - log(pi * scale)
  }),
  dt = density_from(function(x, df) {
    -(df + 1) / 2 * log1p(x^2 / df) - log(df) / 2 - log_beta(df / 2, 0.5)
  }),
  dexp = density_from(function(x, rate = 1) within_support(log(rate) - rate * x, x < 0, rate < 0)),
  dgamma = function(x, shape, rate = 1, scale = 1 / rate, log = FALSE) {
    density_from(gamma_log_density)(x, shape, if (missing(scale)) rate else 1 / scale, log)
  },
  dweibull = density_from(function(x, shape, scale = 1) {
    z <- abs(x) / scale
    within_support(log(shape / scale) + x_log_y(shape - 1, z) - z^shape, x < 0, shape < 0)
  }),
  dbeta = density_from(function(x, shape1, shape2) {
    kernel <- x_log_y(shape1 - 1, abs(x)) + x_log_y(shape2 - 1, abs(1 - x))
    within_support(kernel - log_beta(shape1, shape2), x < 0 | x > 1, shape1 < 0 | shape2 < 0)
  }),
  dpois = density_from(function(x, lambda) {
    within_support(x_log_y(x, lambda) - lambda - lgamma(abs(x) + 1), is_no_count(x), lambda < 0)
  }),
  dbinom = density_from(function(x, size, prob) {
    ways <- -log1p(size) - log_beta(abs(size - x) + 1, abs(x) + 1)
    value <- ways + x_log_y(x, prob) + x_log1p_y(size - x, -prob)
    within_support(value, is_no_count(x) | x > size, prob < 0 | prob > 1 | is_no_count(size))
  }),
  dnbinom = function(x, size, prob, mu = size * (1 - prob) / prob, log = FALSE) {
    density_from(negative_binomial_log_density)(x, size, mu, log)
  },
  pnorm = function(q, mean = 0, sd = 1, lower.tail = TRUE, log.p = FALSE) {
    normal_probability(q, mean, sd, lower.tail, log.p)
  },
  plogis = function(q, location = 0, scale = 1, lower.tail = TRUE, log.p = FALSE) {
    logistic_probability(q, location, scale, lower.tail, log.p)
  },
  qlogis = function(p, location = 0, scale = 1, lower.tail = TRUE, log.p = FALSE) {
    elementwise(values = list(p, location, scale), function(p, location, scale) {
      odds <- if (log.p) p - log(-expm1(p)) else log(p) - log1p(-p)
      except_where(location + scale * if (lower.tail) odds else -odds, scale < 0, NaN)
    })
  },
  lbeta = function(a, b) elementwise(log_beta, list(a, b)),
  beta = function(a, b) exp(elementwise(log_beta, list(a, b)))
)
