# The target of mx.fit(). Its description, the outcome, is a list of
#   loss       a name in `losses`, "symbol" if the user's symbol has a loss layer, or "function" for
#              one in R, whose further fields are in fit-r-loss.R,
#   levels, is_ordered  for classes, or else the `names` of several targets,
#   quantiles  the shares that a quantile loss predicts,
#   offset     the mean of the training offsets, if there were any, which is taken from all others,
#   center, scale, bias  as the loss learned them: see fit-loss.R.

# Numbers, a matrix of them, classes, or a Surv, with `count` rows.
target_values <- function(y, name, count) {
  y <- if (is.mx.ndarray(y)) as.array(y) else y
  if (is.data.frame(y) && length(y) == 1) y <- y[[1]]
  check_censoring(y, name)
  if (!is_censored(y)) {
    y <- plain_integers(drop_lone_column(y))
    if (is.data.frame(y)) y <- as.matrix(y)
    if (NCOL(y) > 1 || is.null(label_levels(y))) {
      if (!is.numeric(y) || is_sample_array(y)) {
        abort_argument(y, name, "a factor, or numbers with a sample in each row")
      }
      y <- plain_numbers(y, name)
    }
  }
  if (NROW(y) != count) {
    mx_abort(sprintf("`x` has %.0f samples, but `y` has %.0f.", count, NROW(y)), "shape")
  }
  y
}

is_censored <- function(y) {
  inherits(y, c("Surv", "Surv2", "Hist"))
}

check_censoring <- function(y, name) {
  is_known <- inherits(y, "Surv") && attr(y, "type") %in% c("right", "counting")
  if (is_censored(y) && !is_known || is.data.frame(y) && any(vapply(y, is_censored, NA))) {
    mx_abort(class = "unsupported", sprintf(
      paste(
        "mx.fit() has no loss for the censored time in `%s`. It takes one `Surv(time, status)` or",
        "`Surv(start, stop, status)`, with one kind of event."
      ),
      name
    ))
  }
}

# The outcome, but for what the loss learns.
new_outcome <- function(y, name, settings) {
  levels <- if (NCOL(y) == 1) label_levels(y)
  if (!is.null(levels) && length(unique(y)) < 2) {
    mx_abort(sprintf("`%s` has only one class.", name))
  }
  outcome <- if (!is.null(levels)) {
    list(levels = levels, is_ordered = is.ordered(y))
  } else if (!is_censored(y)) {
    list(names = colnames(y))
  }
  outcome$loss <- choose_loss(y, name, settings$loss, settings$quantiles, settings$has_own_loss)
  if (outcome$loss == "quantile") {
    outcome$quantiles <- check_quantiles(settings$quantiles)
  } else if (!is.null(settings$quantiles)) {
    mx_abort("`quantiles` goes with `loss = \"quantile\"`.")
  }
  c(outcome, if (has_r_loss(outcome)) r_loss_outcome(y, levels, settings$outputs))
}

# The number of columns of a numeric target.
target_width <- function(outcome) {
  if (has_r_loss(outcome)) outcome$width else length(outcome$center)
}

# A function's predictions are numbers, even for a target of classes.
predicts_classes <- function(outcome) {
  !is.null(outcome$levels) && !has_r_loss(outcome)
}

has_censored_target <- function(outcome) {
  outcome$loss == "weibull" || isTRUE(outcome$is_censored)
}

choose_loss <- function(y, name, loss, quantiles, has_own_loss) {
  if (has_own_loss) {
    if (is_censored(y)) {
      mx_abort(class = "unsupported", sprintf(
        "`%s` is a censored time. For a loss of your own, give `cbind(time, status)`.", name
      ))
    }
    return("symbol")
  }
  if (is.function(loss)) {
    return("function")
  }
  suitable <- if (is_censored(y)) {
    "weibull"
  } else if (!is.numeric(y)) {
    "log"
  } else {
    c("squared", "absolute", if (NCOL(y) == 1) c("quantile", "poisson"))
  }
  if (is.null(loss)) loss <- if (is.null(quantiles)) suitable[[1]] else "quantile"
  if (!check_choice(loss, names(losses)) %in% suitable) {
    mx_abort(sprintf(
      "The loss \"%s\" does not suit `%s`, which takes %s.", loss, name, quote_names(suitable)
    ))
  }
  loss
}

check_quantiles <- function(quantiles) {
  if (is.null(quantiles)) {
    return(c(0.05, 0.5, 0.95))
  }
  is_valid <- is.numeric(quantiles) && length(quantiles) > 0 && !anyNA(quantiles) &&
    all(diff(c(0, quantiles, 1)) > 0)
  if (!is_valid) abort_argument(quantiles, "quantiles", "increasing numbers between 0 and 1")
  as.double(quantiles)
}

# A matrix with samples last. Classes count from 0.
target_matrix <- function(y, name, outcome) {
  if (!is.null(outcome$levels)) {
    codes <- level_positions(y, outcome$levels)
    if (anyNA(codes)) {
      mx_abort(sprintf("`%s` has the new class %s.", name, quote_names(unique(y[is.na(codes)]))))
    }
    return(matrix(codes - 1, 1))
  }
  values <- t(matrix(as.double(unclass(y)), NROW(y)))
  if (outcome$loss %in% c("poisson", "weibull") && any(values < 0)) {
    mx_abort(sprintf(
      "`%s` has the value %s, but a count or a time cannot be negative.", name, format(min(values))
    ))
  }
  if (!is_censored(y) || has_r_loss(outcome)) {
    values
  } else if (nrow(values) == 2) {
    rbind(values, 0)
  } else {
    values[c(2, 3, 1), , drop = FALSE]
  }
}

# The `outcome`, unless it is known, and the target of the `used` rows as `y` and as a `label`.
prepare_target <- function(given, used, design, settings, outcome) {
  values <- rows_at(given$y, used)
  weights <- if (is.null(given$weights)) rep(1, length(used)) else given$weights[used]
  weights <- weights / max(weights) / mean(weights / max(weights))
  offset <- given$offset[used]
  is_new <- is.null(outcome)
  if (is_new) outcome <- new_outcome(values, given$target, settings)
  y <- target_matrix(values, given$target, outcome)
  if (settings$has_own_loss) {
    if (is_new) outcome <- learn_own_outcome(outcome, y, design$body)
    return(list(outcome = outcome, y = y, label = own_label(y, outcome)))
  }
  if (is_new) outcome <- learn_outcome(outcome, y, weights, offset, settings$loss)
  offset <- if (is.null(offset)) 0 else offset - outcome$offset
  # The last row is for the folds.
  label <- unname(rbind(loss_of(outcome)$label(y, outcome), weights, offset, 0))
  list(outcome = outcome, y = y, label = label)
}

refuse_for_own_loss <- function(given, settings) {
  asked <- names(mx.util.filter.null(c(
    settings[c("loss", "quantiles")], list(weights = given$weights, `offset()` = given$offset)
  )))
  if (length(asked) > 0) {
    mx_abort(sprintf(
      "`%s` needs a `symbol` without a loss layer, so that mx.fit() can add the loss.", asked[[1]]
    ))
  }
}

learn_outcome <- function(outcome, y, weights, offset, loss) {
  if (!is.null(offset)) {
    if (length(outcome$levels) > 2) mx_abort("An offset needs two classes, or numbers.")
    outcome$offset <- mean(offset)
  }
  offset <- if (is.null(offset)) 0 else offset - outcome$offset
  if (has_r_loss(outcome)) {
    return(learn_r_loss(loss, y, weights, offset, outcome))
  }
  c(outcome, losses[[outcome$loss]]$learn(y, weights, offset, outcome))
}

# Outliers are not limited as those of a predictor are, since that would bias the predicted mean.
# For a loss that `is_robust` to a few outliers, the scale is that of the other values.
target_spread <- function(label, is_robust) {
  spreads <- lapply(seq_len(nrow(label)), function(i) {
    is_out <- is_outlier(label[i, ])
    if (sum(is_out) > max(1, 0.05 * length(is_out))) is_out <- FALSE
    whole <- row_spread(label[i, , drop = FALSE])
    rest <- row_spread(label[i, !is_out, drop = FALSE])
    if (!is_robust && whole$scale > 10 * rest$scale) warn_wild_target(label[i, is_out])
    if (is_robust) rest else whole
  })
  scale <- vapply(spreads, `[[`, 0, "scale")
  list(center = vapply(spreads, `[[`, 0, "center"), scale = replace(scale, scale == 0, 1))
}

warn_wild_target <- function(values) {
  mx_warn(class = "outliers", sprintf(
    paste(
      "The target's value %s is so far from the rest that it will decide the fit. Set it to NA if",
      "it is a mistake or a code, and otherwise consider the target's logarithm."
    ),
    format(values[[which.max(abs(values))]])
  ))
}
