# The random_pdf operators, within their support.

positive <- draw_between(0.3, 4)
counts <- draw_from(0:8)

# For the sample, and then for each parameter.
density_values <- list(
  uniform = list(draw_between(-1, 1), draw_between(-3, -1), draw_between(1, 3)),
  normal = list(NULL, NULL, positive),
  exponential = list(positive, positive),
  gamma = list(positive, positive, positive),
  poisson = list(counts, positive),
  negative_binomial = list(counts, positive, draw_between(0.1, 0.9)),
  generalized_negative_binomial = list(counts, positive, positive),
  dirichlet = list(draw_between(0.1, 0.4), positive)
)

sweep_density <- function(name) {
  parts <- if (name == "dirichlet") pick(2:4)
  distributions <- pick(1:3, pick(1:2))
  dims <- list(c(parts, pick(1:4, pick(0:2)), distributions), c(parts, distributions))
  list(paste0("_random_pdf_", name), list(dims), list(is_log = flip()),
    values = density_values[[name]]
  )
}

sweep_cases <- function() lapply(rep(names(density_values), each = 12), sweep_density)
