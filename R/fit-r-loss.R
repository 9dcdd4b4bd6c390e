#' A loss written in R
#'
#' `mx.fit(loss = function(y, prediction) ...)` trains on a loss of your own, in the native loop.
#' The function is ordinary R, made of the functions that [work on symbols][mx.generics], and of
#' `length()`, `nrow()` and `ncol()`. It is read at fitting, with any variable that it uses. The fit
#' keeps its arithmetic, and neither the function nor its environment.
#'
#' @section Arguments of the function:
#' Both have a sample in each row, and are vectors if they have one column. Nothing is scaled, so
#' constants such as Huber's threshold are in the target's units.
#'
#' | Target | `y` | Columns of `prediction`, unless you give `outputs` |
#' |---|---|---|
#' | a number | the number | 1 |
#' | `cbind(a, b)` | a matrix with those names | one for each |
#' | `Surv()` | a matrix of `"time"` and `"status"`, or `"start"`, `"stop"` and `"status"` | 1 |
#' | two classes | 0 for the first and 1 for the second | 1 |
#' | more classes | a matrix of 0 and 1, named by the classes | one for each |
#'
#' Put anything else that differs by row in the target, as in `cbind(deaths, at.risk)`. An
#' `offset()` is added to the first column of `prediction`.
#'
#' Training starts from the best constant prediction, and takes steps of the size that the loss
#' responds to. If the loss is undefined for a negative prediction, as `log(prediction)` is, the
#' network learns its logarithm, and if also above 1, its logit. Such a column takes no offset.
#'
#' @section Result of the function:
#' | Result | Example | The score is |
#' |---|---|---|
#' | a loss for each row, or a matrix of them | `abs(y - prediction)` | their mean |
#' | a `sum()` | `sum(abs(y - prediction))` | that sum for each row |
#' | a `mean()`, or a rising function of one | `sqrt(mean((y - prediction)^2))` | that value |
#'
#' Several means or sums may be added up. `weights` apply to the rows within each, and `na.rm` has
#' no effect. A row's loss must depend on that row alone, so `cor()`, `max()`, `cumsum()`,
#' `y - mean(y)` and a ratio of two sums of predictions are errors.
#'
#' @section The fit:
#' [predict()][predict.MXFit] gives `prediction` as the function gets it. For classes it has two
#' more types, if the loss gives them a meaning:
#'
#' | The loss | `"prob"` | `"class"` |
#' |---|---|---|
#' | is a negative log-likelihood | that likelihood of each class | the likeliest |
#' | rewards a high score for a row's class, as the hinge does | an error | the highest |
#' | the same, with one score | an error | the second above 0, or above 0.5 if 0 and 1 are best |
#'
#' `residuals()` needs a loss that is least where `prediction` equals `y`.
#'
#' The members' predictions are averaged. Where columns can trade places, as the parts of a
#' mixture can, that average is worse than its members. The fit is then made again with one network,
#' or gives a warning if you chose `members` or `start`.
#' @examples
#' normal <- function(y, prediction) {
#'   -dnorm(y, prediction[, "mean"], prediction[, "sd"], log = TRUE)
#' }
#' fit <- mx.fit(dist ~ speed, cars, loss = normal, outputs = c("mean", "sd"), epochs = 60)
#' predict(fit, data.frame(speed = c(10, 20)))
#'
#' hinge <- function(y, prediction) mean(pmax(1 - (2 * y - 1) * prediction, 0))
#' fit <- mx.fit(factor(am) ~ wt + hp, mtcars, loss = hinge, epochs = 60)
#' table(predict(fit, type = "class"), mtcars$am)
#' @name mx.fit.loss
NULL

# The outcome of such a fit has the loss "function", and
#   width, columns, is_censored  the number and the names of the columns of `y`, and if a Surv,
#   outputs, output_names        the same for `prediction`,
#   formula    the symbols of trace_loss(), for the `count` of training rows,
#   links      for each output, what turns the link into the prediction: see `inverse_links`,
#   shares     the factor of each term in the loss of a row, and `means`, the terms' at the start,
#   unit       how much a typical row can gain, which the network's loss is measured in,
#   is_total   whether the function gives a sum, and `is_direct`, whether it predicts `y` itself,
#   classes    for classes, what class_rule() gives.

has_r_loss <- function(outcome) identical(outcome$loss, "function")

most_outputs <- 256

# The part of the outcome that follows from the target `y` and the argument `outputs`.
r_loss_outcome <- function(y, levels, outputs) {
  columns <- if (is.null(levels)) colnames(y) else levels
  width <- if (is.null(levels)) NCOL(y) else if (length(levels) > 2) length(levels) else 1
  names <- if (is.character(outputs)) outputs else if (is.null(outputs) && !is_censored(y)) columns
  if (is.null(outputs)) outputs <- if (is_censored(y)) 1 else width
  count <- if (is.character(outputs)) length(outputs) else outputs
  list(
    width = width, columns = if (width > 1) columns, is_censored = is_censored(y),
    outputs = as.double(check_count(count, "outputs", min = 1, max = most_outputs)),
    output_names = if (count > 1) names
  )
}

check_outputs <- function(outputs, loss) {
  if (!is.function(loss)) mx_abort("`outputs` goes with a `loss` that is a function.")
  if (!is.character(outputs)) {
    check_count(outputs, min = 1, max = most_outputs)
  } else if (anyNA(outputs) || anyDuplicated(outputs) || !all(nzchar(outputs))) {
    abort_argument(outputs, "outputs", "a number, or a different name for each")
  }
}

# As the losses of fit-loss.R. `learn` is learn_r_loss(), which needs the function.
r_loss <- list(
  metric = "loss",
  label = function(y, outcome) {
    if (length(outcome$levels) > 2) 1 * outer(seq_along(outcome$levels) - 1, c(y), `==`) else y
  },
  value = function(eta, y, outcome) {
    if (is.mx.symbol(eta)) {
      return(r_loss_symbol(eta, y, outcome))
    }
    terms <- loss_terms(t(y), linked(t(eta * outcome$scale + outcome$center), outcome), outcome)
    structure(in_loss_units(c(terms %*% outcome$shares), outcome), terms = terms)
  },
  # Moves the terms from the start to where they give this mean.
  score = function(mean, outcome) {
    step <- outcome$shares * outcome$unit / sum(outcome$shares^2)
    vapply(mean, function(mean) overall_loss(outcome$means + mean * step, outcome), 0)
  }
)

in_loss_units <- function(values, outcome) {
  (values - sum(outcome$means * outcome$shares)) / outcome$unit
}

# The members' rows are stacked. That keeps them apart, since no row's loss depends on another row.
r_loss_symbol <- function(eta, y, outcome) {
  stacked <- function(x, width) reshaped(mx.symbol.SwapAxis(x, dim1 = 0, dim2 = 1), c(-1, width))
  link <- stacked(eta, outcome$outputs) * matrix(outcome$scale, 1) + matrix(outcome$center, 1)
  inputs <- list(y = stacked(y, outcome$width), prediction = linked(link, outcome))
  is_vector <- c(outcome$width, outcome$outputs) == 1
  inputs[is_vector] <- lapply(inputs[is_vector], flattened)
  terms <- outcome$formula$terms
  values <- Reduce(`+`, lapply(which(outcome$shares != 0), function(i) {
    terms[[i]] * outcome$shares[[i]]
  }))
  values <- native$symbol_substitute(values, inputs[names(inputs) %in% arguments(values)])
  mx.symbol.reshape_like(in_loss_units(values, outcome), row_of(y, 1))
}

# For R's numbers and for symbols. In float32 a logit beyond 16 would give a probability of 1.
inverse_links <- list(
  identity = identity, log = exp,
  logit = function(x) {
    x <- parallel_extreme("pmin", list(parallel_extreme("pmax", list(x, -15), FALSE), 15), FALSE)
    1 / (1 + exp(-x))
  }
)

# `link` and the result have a column for each output.
linked <- function(link, outcome) {
  links <- outcome$links
  if (all(links == links[[1]])) {
    return(inverse_links[[links[[1]]]](link))
  }
  do.call(cbind, lapply(seq_along(links), function(i) inverse_links[[links[[i]]]](link[, i])))
}

# As the user's function gets a matrix.
loss_argument <- function(x, names = NULL) {
  if (ncol(x) == 1) c(x) else `colnames<-`(x, names)
}

# A matrix of the terms of each row. `y` and `prediction` are matrices with a sample in each row.
loss_terms <- function(y, prediction, outcome) {
  values <- list(y = loss_argument(y), prediction = loss_argument(prediction))
  terms <- as_traceable(function(values) traced_symbol(outcome$formula$terms, values))
  do.call(cbind, mx.compile(terms)(values))
}

# A function of ours needs none of R's functions replaced.
as_traceable <- function(f) structure(f, is_traceable = TRUE)

traced_symbol <- function(symbol, values) {
  native$trace_symbol(symbol, unname(values[arguments(symbol)]), "float64")
}

# A function to trace, which gives the loss's result for rows whose terms have these `means`.
overall_function <- function(outcome) {
  as_traceable(function(means) {
    totals <- as.list(means * outcome$count)
    names(totals) <- total_names(seq_along(totals))
    traced_symbol(outcome$formula$overall, totals)[[1]]
  })
}

overall_loss <- function(means, outcome) {
  value <- c(mx.compile(overall_function(outcome))(means))
  if (isTRUE(outcome$is_total)) value / outcome$count else value
}

# As as_predictions(). `offset` has one number for each sample.
r_loss_predictions <- function(outputs, offset, outcome, type) {
  link <- t(outputs * outcome$scale + outcome$center)
  link[, 1] <- link[, 1] + offset
  prediction <- linked(link, outcome)
  if (!type %in% c("class", "prob")) {
    return(loss_argument(prediction, outcome$output_names))
  }
  rule <- outcome$classes
  scores <- if (!is.null(rule$sharpness)) {
    exp(-rule$sharpness * class_losses(prediction, outcome))
  } else if (outcome$outputs == 1) {
    cbind(rep(rule$threshold, nrow(prediction)), prediction)
  } else {
    prediction
  }
  if (type == "prob") {
    return(`colnames<-`(scores, outcome$levels))
  }
  factor(outcome$levels[max.col(scores, "first")], outcome$levels, ordered = outcome$is_ordered)
}

r_loss_types <- function(outcome) {
  rule <- outcome$classes
  c("response", "numeric", if (length(rule) > 0) "class", if (!is.null(rule$sharpness)) "prob")
}

check_r_loss_type <- function(type, outcome) {
  lacking <- setdiff(c("class", "prob"), r_loss_types(outcome))
  if (!is.null(outcome$levels) && isTRUE(type %in% lacking)) {
    mx_abort(class = "unsupported", sprintf(
      "The fit's `loss` does not tell what %s its predictions stand for: see ?mx.fit.loss. %s",
      if (type == "prob") "probabilities" else "classes", "Without `type`, you get the predictions."
    ))
  }
}

# The loss that each row of `prediction` would have in each class.
class_losses <- function(prediction, outcome) {
  if (is_tracing()) refuse_trace("The probabilities of a `loss` function cannot be traced.")
  if (nrow(prediction) == 0) {
    return(matrix(0, 0, length(outcome$levels)))
  }
  # A lone row would lose a dimension in the function's subscripts.
  padded <- rbind(prediction, prediction[1, ])
  losses <- vapply(seq_along(outcome$levels) - 1, function(code) {
    y <- t(r_loss$label(matrix(code, 1, nrow(padded)), outcome))
    c(loss_terms(y, padded, outcome) %*% outcome$shares)
  }, double(nrow(padded)))
  losses[-nrow(padded), , drop = FALSE]
}

# The average of predictions is no worse than they are if the loss is convex. With another, members
# may each find a good answer, and their average be none.
with_agreeing_members <- function(fit, can_refit, fit_one) {
  if (!is_worse_than_members(fit)) {
    return(fit)
  }
  text <- "The members found different answers to this `loss`, and their average is a worse one."
  if (can_refit) {
    message(text, " Fitting one network, as `members = 1` would.")
    return(fit_one())
  }
  mx_warn(paste(text, "Use `members = 1`."), "members")
  fit
}

is_worse_than_members <- function(fit) {
  outcome <- fit$encoding$outcome
  if (!has_r_loss(outcome) || fit$design$members == 1) {
    return(FALSE)
  }
  weights <- if (is.null(fit[["weights"]])) rep(1, length(fit$rows)) else fit$weights
  used <- which(weights > 0 & !fit$rows %in% fit$validation.rows)
  outputs <- fit$outputs[, used, drop = FALSE]
  if (!is.null(fit[["offset"]])) {
    outputs <- outputs + outer(offset_shares(outcome), fit$offset[used] - outcome$offset)
  }
  y <- r_loss$label(target_matrix(target_at(fit$y, used), fit$encoding$target, outcome), outcome)
  ensemble <- stats::weighted.mean(r_loss$value(outputs, y, outcome), weights[used])
  history <- mx.model.history(fit)
  # A score that is not for each member on its fold is the ensemble's own.
  held_out <- fit$held.out$value[fit$held.out$is_cross_validated]
  own <- max(history$train[history$epoch == kept_epoch(fit)], held_out)
  isTRUE(r_loss$score(ensemble - 0.05, outcome) > own)
}

# Whether `f` does the arithmetic that the outcome has.
is_same_loss <- function(f, outcome) {
  work_of <- function(formula) {
    lapply(formula, function(symbol) {
      native$symbol_columns(symbol)[c("op", "inputs", "attribute_key", "attribute_value")]
    })
  }
  has_r_loss(outcome) &&
    identical(work_of(trace_loss(f, outcome, outcome$count)), work_of(outcome$formula))
}
