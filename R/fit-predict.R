#' Predict from a fit
#'
#' @param object A model from [mx.fit()].
#' @param newdata The predictors, in the form that they had for training. Columns are found by name
#'   and others are ignored. A matrix without names goes by position.
#' @param type For a classifier, `"class"` or `"prob"`, and otherwise `"numeric"`. `"response"` is
#'   the first of those that suits the model.
#' @param ctx The device.
#' @param ... Must be empty.
#' @return One result for each row of `newdata`: a factor, a matrix with a column of probabilities
#'   for each class, or numbers in the target's units, as a matrix for several targets. A row with
#'   a missing predictor gives `NA`.
#' @examples
#' fit <- mx.fit(Species ~ ., data = iris, epochs = 30)
#' flowers <- iris[c(1, 51, 101), ]
#' predict(fit, flowers)
#' predict(fit, flowers, type = "prob")
#' @export
predict.MXFit <- function(object, newdata, type = "response", ctx = NULL, ...) {
  if (missing(newdata)) mx_abort("`newdata`, the data to predict from, is missing.")
  check_no_dots(...)
  outcome <- object$encoding$outcome
  check_choice(type, c("response", if (is.null(outcome$levels)) "numeric" else c("class", "prob")))
  values <- fit_outputs(object, apply_encoding(newdata, object$encoding), ctx)
  if (is.null(outcome$levels)) {
    values <- t(values * outcome$scale + outcome$center)
    if (ncol(values) == 1) as.vector(values) else `colnames<-`(values, outcome$names)
  } else if (type == "prob") {
    `colnames<-`(t(values), outcome$levels)
  } else {
    best <- max.col(t(values), ties.method = "first")
    factor(outcome$levels[best], outcome$levels, ordered = outcome$is_ordered)
  }
}

# Classes or targets by samples, with NA for each sample that has one.
fit_outputs <- function(fit, x, ctx) {
  outcome <- fit$encoding$outcome
  count <- sample_count(x)
  values <- matrix(NA_real_, max(length(outcome$levels), length(outcome$center)), count)
  complete <- which(!is.na(.colSums(x, length(x) / max(count, 1), count)))
  if (length(complete) > 0) {
    if (length(complete) < count) x <- take_samples(x, complete)
    outputs <- predict.MXFeedForwardModel(fit, x, ctx, array.layout = "colmajor")
    is_lone_probability <- !is.null(outcome$levels) && length(outputs) == length(complete)
    values[, complete] <- if (is_lone_probability) rbind(1 - c(outputs), c(outputs)) else outputs
  }
  values
}
