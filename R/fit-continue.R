# Fits that were made earlier: reading those of release 0.1.0, and going on from any.

# Every function that reads a fit calls this first. A fit of release 0.1.0 has no `version`. Its
# symbol ends in a loss layer and its encoding has no `fill`, so it predicts as it always did.
upgrade_fit <- function(fit) {
  if (!is.null(fit[["version"]])) {
    return(fit)
  }
  outcome <- fit$encoding$outcome
  if (!is.null(outcome$levels)) outcome[c("center", "scale")] <- list(0, 1)
  if (is.null(fit$encoding$limit)) fit$encoding$limit <- Inf
  fit$encoding$outcome <- c(outcome, list(loss = "symbol"))
  fit$design <- list(body = check_model(fit)$symbol, members = 1)
  fit$version <- 2L
  fit
}

check_start <- function(start) {
  if (!inherits(start, "MXFit")) abort_argument(start, "start", "a fit from mx.fit()")
  start <- upgrade_fit(start)
  start[c("arg.params", "aux.params")] <- check_model(start)[c("arg.params", "aux.params")]
  start
}

# The design of `start`. The `arguments` that the user named may repeat it, as update() makes them.
continued_design <- function(start, asked, settings, arguments) {
  design <- start$design
  text_of <- function(symbol) if (!is.null(symbol)) native$symbol_columns(symbol)$op
  kept <- c(design, start$encoding$outcome, list(symbol = text_of(design$body)))
  kept$base$is_frozen <- NULL
  asked <- c(asked, settings, list(symbol = text_of(asked$body)))
  asked <- as_kept_loss(asked, start$encoding$outcome)
  fixed <- c("symbol", "base", "hidden", "activation", "members", "loss", "outputs", "quantiles")
  for (name in intersect(fixed, arguments)) {
    if (!is.null(asked[[name]]) && !isTRUE(all.equal(asked[[name]], kept[[name]]))) {
      mx_abort(sprintf("`%s` differs from that of `start`, whose network is trained on.", name))
    }
  }
  if (!is.null(asked$dropout) && is.null(design$body)) design$dropout <- asked$dropout
  design
}

# The `loss` and `outputs` that are `asked` for, as the outcome has them, or NA if they differ.
as_kept_loss <- function(asked, outcome) {
  if (is.function(asked$loss)) {
    asked$loss <- if (is_same_loss(asked$loss, outcome)) "function" else NA
  }
  if (is.character(asked$outputs)) {
    is_renamed <- length(asked$outputs) > 1 && !identical(asked$outputs, outcome$output_names)
    asked$outputs <- if (is_renamed) NA else length(asked$outputs)
  }
  asked
}

# `given`, with its predictors in the order of those of `start`.
continued_data <- function(start, given) {
  encoding <- start$encoding
  outcome <- encoding$outcome
  kind_of <- function(is_classes, is_time, width) {
    if (is_classes) "classes" else if (is_time) "a censored time" else count_of(width, "number")
  }
  had <- kind_of(!is.null(outcome$levels), has_censored_target(outcome), target_width(outcome))
  has <- kind_of(!is.numeric(given$y), is_censored(given$y), NCOL(given$y))
  if (had != has) mx_abort(sprintf("The target of `start` is %s, but this one is %s.", had, has))
  if (has_r_loss(outcome) && is.null(outcome$levels)) {
    given$y <- checked_target(given$y, encoding, NROW(given$y))
  }
  if (!is.null(given$terms) && !is.null(encoding$variables) && given$target != encoding$target) {
    mx_abort(sprintf("The target of `start` is `%s`, not `%s`.", encoding$target, given$target))
  }
  if (!setequal(names(given$encoding$offsets), names(encoding$offsets))) {
    mx_abort("The formula must have the same offsets as that of `start`.")
  }
  continued_predictors(given, encoding)
}

continued_predictors <- function(given, encoding) {
  if (!is.null(encoding$dim)) {
    given$x <- new_samples(given$x, encoding, "x")$x
    check_array_values(given$x, "x", is.na(given$x))
    return(given)
  }
  if (!is.data.frame(given$x)) abort_argument(given$x, "x", "a table, as it was for `start`")
  if (!is.null(encoding$variables) && !is.null(given$terms)) {
    if (!setequal(names(given$x), names(encoding$kinds))) {
      mx_abort(sprintf("The predictors of `start` are %s.", quote_names(names(encoding$kinds))))
    }
    # Terms such as poly() keep the coefficients that they had.
    given$x <- new_predictors(as_table(given$data, "data"), FALSE, encoding, "data")
  } else {
    given$x <- new_predictors(given$x, is.null(given$encoding$columns), encoding, "x")
  }
  if (is.null(encoding$fill)) {
    check_values(given$x, is.na, " `start` has no rule for missing values.", given$rows)
  }
  given
}
