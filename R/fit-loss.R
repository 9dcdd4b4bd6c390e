# The losses of mx.fit(). A network's outputs are on the scale of a link, in units that make them
# about 1: the link is `outputs * scale + center`, plus any offset. A loss is a list of
#   metric     the name of its score,
#   learn(y, weights, offset, outcome)  the `center`, the `scale`, and the best constant, `bias`,
#   label(y, outcome)       the target as the network gets it, with samples last,
#   value(eta, y, outcome)  the loss of each sample, for symbols in training and matrices after it,
#   score(mean, outcome)    its mean, in the target's units,
#   calibrate(eta, y, weights, outcome)  if any, a `scale` and a `shift` that suit held-out outputs.

# Of a matrix with samples last, or of a symbol with the dim (samples, rows, members).
row_of <- function(x, i) {
  if (is.mx.symbol(x)) mx.symbol.slice_axis(x, axis = 1, begin = i - 1, end = i) else x[i, ]
}

mean_of_rows <- function(x) {
  if (is.mx.symbol(x)) mx.symbol.mean(x, axis = 1, keepdims = TRUE) else colMeans(x)
}

scaled_label <- function(y, outcome) {
  (y - outcome$center) / outcome$scale
}

in_target_unit <- function(score, outcome) {
  if (length(outcome$scale) == 1) score * outcome$scale else score
}

weighted_quantile <- function(values, weights, share) {
  sorted <- order(values)
  values[[sorted[[which.max(cumsum(weights[sorted]) >= share * sum(weights))]]]]
}

learn_quantiles <- function(y, weights, offset, outcome, shares = 0.5) {
  rest <- sweep(y, 2, offset)
  spread <- target_spread(rest, is_robust = TRUE)
  scaled <- scaled_label(rest, spread)
  c(spread, list(bias = c(vapply(shares, function(share) {
    apply(scaled, 1, weighted_quantile, weights, share)
  }, double(nrow(y))))))
}

squared_loss <- list(
  metric = "rmse", label = scaled_label,
  learn = function(y, weights, offset, outcome) {
    rest <- sweep(y, 2, offset)
    spread <- target_spread(rest, is_robust = FALSE)
    c(spread, list(bias = c(scaled_label(rest, spread) %*% weights) / sum(weights)))
  },
  value = function(eta, y, outcome) mean_of_rows((eta - y) * (eta - y)),
  score = function(mean, outcome) in_target_unit(sqrt(mean), outcome)
)

absolute_loss <- list(
  metric = "mae", label = scaled_label, learn = learn_quantiles, score = in_target_unit,
  value = function(eta, y, outcome) mean_of_rows(abs(eta - y))
)

quantile_loss <- list(
  metric = "pinball", label = scaled_label, score = in_target_unit,
  learn = function(y, weights, offset, outcome) {
    learn_quantiles(y, weights, offset, outcome, outcome$quantiles)
  },
  value = function(eta, y, outcome) {
    shares <- outcome$quantiles
    Reduce(`+`, lapply(seq_along(shares), function(i) {
      residual <- row_of(y, 1) - row_of(eta, i)
      abs(residual) + (2 * shares[[i]] - 1) * residual
    })) / (2 * length(shares))
  },
  # Intervals that fit the training rows are too narrow for others. Each quantile moves to where it
  # has its share of the held-out rows below it, as far as there are enough of them to tell.
  calibrate = function(eta, y, weights, outcome) {
    shares <- outcome$quantiles
    shifts <- vapply(seq_along(shares), function(i) {
      weighted_quantile(y[1, ] - eta[i, ], weights, shares[[i]])
    }, 0)
    evidence <- length(weights) * shares * (1 - shares)
    list(scale = 1, shift = shifts * evidence / (evidence + 1))
  }
)

# The deviance is in proportion to the counts and their means, so both are divided by the average.
poisson_loss <- list(
  metric = "deviance",
  learn = function(y, weights, offset, outcome) {
    if (all(y == 0)) mx_abort("Every count is 0.")
    list(center = log(sum(y * weights) / sum(exp(offset) * weights)), scale = 1, bias = 0)
  },
  label = function(y, outcome) y / exp(outcome$center),
  value = function(eta, y, outcome) mean_of_rows(2 * (exp(eta) - y + y * (log(y + 1e-30) - eta))),
  score = function(mean, outcome) mean * exp(outcome$center)
)

log_loss <- list(
  metric = "logloss",
  learn = function(y, weights, offset, outcome) {
    totals <- tapply(weights, factor(y, seq_along(outcome$levels) - 1), sum, default = 0)
    logs <- log(as.vector(totals) + 0.1)
    list(center = 0, scale = 1, bias = logs - max(logs))
  },
  label = function(y, outcome) y,
  value = function(eta, y, outcome) {
    if (is.mx.symbol(eta)) {
      -mx.symbol.pick(mx.symbol.log_softmax(eta, axis = 1), y, axis = 1, keepdims = TRUE)
    } else {
      -log_softmax(eta)[cbind(c(y) + 1, seq_along(y))]
    }
  },
  score = function(mean, outcome) mean,
  # An offset has a known size, which a temperature would change.
  calibrate = function(eta, y, weights, outcome) {
    scale <- if (is.null(outcome[["offset"]])) inverse_temperature(eta, y, weights) else 1
    list(scale = scale, shift = 0)
  }
)

log_softmax <- function(eta) {
  eta <- eta - rep(eta[cbind(max.col(t(eta), "first"), seq_len(ncol(eta)))], each = nrow(eta))
  eta - rep(log(colSums(exp(eta))), each = nrow(eta))
}

# The factor on the logits that gives held-out rows the least log loss, by Newton's method. A prior
# around 1 keeps it finite where a few rows are all classified correctly.
inverse_temperature <- function(eta, y, weights) {
  eta <- log_softmax(eta)
  own <- eta[cbind(c(y) + 1, seq_along(y))]
  prior <- 10
  scale <- 1
  for (step in 1:8) {
    odds <- exp(eta * scale)
    total <- colSums(odds)
    odds <- odds * eta
    mean <- colSums(odds) / total
    slope <- sum(weights * (mean - own)) + prior * (1 - 1 / scale)
    curvature <- sum(weights * (colSums(odds * eta) / total - mean^2)) + prior / scale^2
    change <- min(max(-slope / curvature, -scale / 2), scale)
    scale <- scale + change
    if (abs(change) < 0.02 * scale) break
  }
  scale
}

# The logarithm of the time is a location plus a spread times an extreme-value variable, as in
# survreg(). The rows of the target are the time, the status, and the time of entry.
weibull_loss <- list(
  metric = "nll",
  learn = function(y, weights, offset, outcome) learn_weibull(y, weights, offset),
  label = function(y, outcome) {
    # An event at time 0 has no logarithm, and is taken to come before the earliest other.
    times <- pmax(y[c(1, 3), , drop = FALSE], outcome$least_time)
    logs <- scaled_label(log(times), outcome)
    # The last row makes the likelihood that of the time, and not of its scaled logarithm.
    rbind(logs[1, ], y[2, ], logs[2, ], y[3, ] > 0, y[2, ] * log(times[1, ] * outcome$scale))
  },
  value = function(eta, y, outcome) {
    log_spread <- weibull_log_spread(row_of(eta, 2))
    standard <- function(i) (row_of(y, i) - row_of(eta, 1)) * exp(-log_spread)
    exp(standard(1)) - row_of(y, 4) * exp(standard(3)) -
      row_of(y, 2) * (standard(1) - log_spread) + row_of(y, 5)
  },
  score = function(mean, outcome) mean
)

# Bounded, since the likelihood of a single time is not.
weibull_log_spread <- function(eta) {
  3 * tanh(eta / 3)
}

# The `center` and `scale` are those of the best fit without predictors.
learn_weibull <- function(y, weights, offset) {
  if (!any(y[2, ] == 1)) mx_abort("Every time is censored, so there is no event to learn from.")
  if (!any(y[1, ] > 0)) mx_abort("Every time is 0.")
  least_time <- min(y[c(1, 3), ][y[c(1, 3), ] > 0]) / 2
  logs <- log(pmax(y[1, ], least_time)) - offset
  entries <- log(y[3, ]) - offset
  events <- sum(weights * y[2, ])
  center_for <- function(scale) {
    hazard_by <- function(log_times) exp((log_times - max(logs)) / scale)
    max(logs) + scale * log(sum(weights * (hazard_by(logs) - hazard_by(entries))) / events)
  }
  scale <- exp(stats::optimize(interval = c(-4, 3), function(log_scale) {
    sum(weights * y[2, ] * (log_scale - (logs - center_for(exp(log_scale))) / exp(log_scale)))
  })$minimum)
  list(center = center_for(scale), scale = scale, bias = c(0, 0), least_time = least_time)
}

losses <- list(
  squared = squared_loss, absolute = absolute_loss, quantile = quantile_loss,
  poisson = poisson_loss, log = log_loss, weibull = weibull_loss
)

loss_of <- function(outcome) {
  if (has_r_loss(outcome)) r_loss else losses[[outcome$loss]]
}

metric_name <- function(outcome) {
  paste0(if (length(outcome$scale) > 1 && !has_r_loss(outcome)) "scaled ", loss_of(outcome)$metric)
}

# The score of rows with these `values` of the loss.
score_of_values <- function(values, weights, outcome) {
  if (has_r_loss(outcome)) {
    return(overall_loss(c(weights %*% attr(values, "terms")) / sum(weights), outcome))
  }
  loss_of(outcome)$score(stats::weighted.mean(values, weights), outcome)
}

# How much of an offset goes to each of the network's outputs.
offset_shares <- function(outcome) {
  switch(outcome$loss,
    log = c(0, 1),
    weibull = c(1 / outcome$scale, 0),
    `function` = c(1 / outcome$scale[[1]], double(outcome$outputs - 1)),
    rep_len(1 / outcome$scale, length(outcome$bias))
  )
}
