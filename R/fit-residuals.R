# How far a fit's predictions are from a target: for each row as residuals, and in all as a score.
# `outputs` are the network's, with samples last.

residual_types <- function(outcome) {
  if (has_r_loss(outcome) && !has_probabilities(outcome)) {
    return("response")
  }
  if (outcome$loss == "weibull") {
    return(c("martingale", "deviance"))
  }
  c(
    "response", if (outcome$loss == "poisson" || length(outcome$levels) == 2) "pearson",
    if (outcome$loss == "poisson" || !is.null(outcome$levels)) "deviance"
  )
}

fit_residuals <- function(y, outputs, offset, encoding, type) {
  outcome <- encoding$outcome
  y <- target_matrix(y, encoding$target, outcome)
  if (outcome$loss == "weibull") {
    return(survival_residuals(y, outputs, offset, outcome, type))
  }
  if (has_probabilities(outcome)) {
    return(class_residuals(c(y), as_predictions(outputs, offset, outcome, "prob"), type))
  }
  if (has_r_loss(outcome) && !outcome$is_direct) {
    mx_abort(paste(
      "The fit's `loss` is not least where `prediction` equals `y`, so their difference has no",
      "meaning. Compute residuals from fitted()."
    ))
  }
  if (!predicts_target(outputs, outcome)) {
    mx_abort(sprintf(
      "The fit's `symbol` gives %s for a target of %s, so their difference has no meaning.",
      count_of(nrow(outputs), "value"), count_of(nrow(y), "number")
    ))
  }
  fitted <- as_predictions(outputs, offset, outcome, "response")
  y <- c(t(y))
  switch(type,
    response = y - fitted,
    pearson = (y - fitted) / sqrt(fitted),
    deviance = signed_root(y - fitted, 2 * (times_log(y, y / fitted) - y + fitted))
  )
}

# A loss of the user's may have any outputs, such as a mean and a variance.
predicts_target <- function(outputs, outcome) {
  if (has_r_loss(outcome)) {
    return(outcome$is_direct)
  }
  outcome$loss != "symbol" || nrow(outputs) == length(outcome$center)
}

has_probabilities <- function(outcome) "prob" %in% prediction_types(outcome)

# `codes` count from 0.
class_residuals <- function(codes, chances, type) {
  own <- cbind(seq_along(codes), codes + 1)
  differences <- replace(-chances, own, 1 - chances[own])
  if (ncol(chances) == 2) differences <- as.vector(differences[, 2])
  chance <- pmax(chances[own], least_chance)
  switch(type,
    response = differences,
    pearson = (2 * codes - 1) * sqrt((1 - chance) / chance),
    deviance = signed_root(if (ncol(chances) == 2) 2 * codes - 1 else 1, -2 * log(chance))
  )
}

# A probability that has been rounded to 0 would give an infinite loss.
least_chance <- 1e-15

# The rows of `y` are the time, the status, and the time of entry.
survival_residuals <- function(y, outputs, offset, outcome, type) {
  location <- as_predictions(outputs, offset, outcome, "link")
  spread <- outcome$scale * exp(weibull_log_spread(outputs[2, ]))
  hazard_by <- function(times) exp((log(times) - location) / spread)
  hazard <- hazard_by(pmax(y[1, ], outcome$least_time)) - hazard_by(y[3, ])
  martingale <- y[2, ] - hazard
  if (type == "martingale") {
    return(martingale)
  }
  signed_root(martingale, -2 * (martingale + times_log(y[2, ], hazard)))
}

times_log <- function(x, y) {
  ifelse(x == 0, 0, x * log(y))
}

signed_root <- function(side, squares) {
  sign(side) * sqrt(pmax(squares, 0))
}

# The `metric` that suits the fit, and `score(outputs, offset)`, its value for the target `y`.
fit_scorer <- function(fit, y, weights) {
  outcome <- fit$encoding$outcome
  y <- target_matrix(y, fit$encoding$target, outcome)
  average <- function(values) stats::weighted.mean(values, weights)
  if (predicts_classes(outcome)) {
    return(list(metric = "logloss", score = function(outputs, offset) {
      chances <- as_predictions(outputs, offset, outcome, "prob")
      average(-log(pmax(chances[cbind(seq_along(y), c(y) + 1)], least_chance)))
    }))
  }
  if (outcome$loss == "symbol") {
    outcome$loss <- switch(loss_kind(fit$design$body),
      LinearRegressionOutput = "squared",
      MAERegressionOutput = "absolute",
      mx_abort("The fit has a loss of your own, so give `score`, a `function(y, prediction)`.")
    )
  }
  loss <- loss_of(outcome)
  label <- loss$label(y, outcome)
  list(metric = metric_name(outcome), score = function(outputs, offset) {
    if (!is.null(offset)) {
      outputs <- outputs + outer(offset_shares(outcome), as.vector(offset) - outcome$offset)
    }
    # predict() sorts quantiles that cross.
    if (outcome$loss == "quantile") outputs <- t(sorted_quantiles(t(outputs), outcome$quantiles))
    score_of_values(loss$value(outputs, label, outcome), weights, outcome)
  })
}

# The target in `table`, or NULL if the fit has no formula or the table lacks one of its variables.
# A variable of that name outside the table would be the target of other rows.
target_in <- function(table, fit) {
  terms <- fit[["terms"]]
  if (is.null(terms)) {
    return(NULL)
  }
  code <- attr(terms, "predvars")[[2]]
  env <- environment(terms)
  constants <- if (!identical(env, topenv(env))) names(env)
  if (!all(all.vars(code) %in% c(names(table), constants))) {
    return(NULL)
  }
  # The process that reads a saved fit need not have attached survival.
  if (has_censored_target(fit$encoding$outcome)) {
    env <- list2env(list(Surv = survival::Surv), parent = env)
  }
  checked_target(as_mx_error(eval(code, table, env)), fit$encoding, nrow(table))
}

# `y` for `count` rows, which must be of the kind that the fit was trained on.
checked_target <- function(y, encoding, count) {
  outcome <- encoding$outcome
  name <- encoding$target
  if (NROW(y) != count) {
    mx_abort(sprintf("The data has %.0f rows, but `%s` has %.0f.", count, name, NROW(y)), "shape")
  }
  # A column that is all NA is logical.
  if (is.logical(y) && all(is.na(y)) && is.null(outcome$levels)) y[] <- NA_real_
  y <- target_values(y, name, count)
  if (has_censored_target(outcome)) {
    if (!is_like_censored(y, outcome)) abort_argument(y, name, "a `Surv()`, as in training")
  } else if (!is.null(outcome$levels)) {
    if (NCOL(y) != 1) abort_argument(y, name, "classes, as in training")
  } else {
    y <- numeric_target(y, name, outcome)
  }
  y
}

# A function may take the columns by position, and those of a Surv depend on its type.
is_like_censored <- function(y, outcome) {
  is_censored(y) && (!has_r_loss(outcome) || NCOL(y) == outcome$width)
}

# Several targets go by name if they have the names of training, and otherwise by position.
numeric_target <- function(y, name, outcome) {
  if (!is.numeric(y) || is_censored(y) || NCOL(y) != target_width(outcome)) {
    abort_argument(y, name, paste(count_of(target_width(outcome), "column"), "of numbers"))
  }
  order <- match(outcome$names, colnames(y))
  if (NCOL(y) > 1 && setequal(order, seq_len(ncol(y)))) y[, order, drop = FALSE] else y
}

# Subscripts keep the class of a censored time only once survival is loaded.
target_at <- function(y, rows) {
  if (is_censored(y)) loadNamespace("survival")
  rows_at(y, rows)
}

has_target <- function(y) {
  stats::complete.cases(unclass(y))
}
