#' Predict from a fit
#'
#' @param object A model from [mx.fit()].
#' @param newdata The predictors, in the form that they had for training. Columns are found by name
#'   and others are ignored. So are an array's channels, by its `dimnames`. A matrix or an array
#'   without names goes by position.
#' @param type For a classifier, `"class"` or `"prob"`, and otherwise `"numeric"`. `"response"` is
#'   the first of those that suits the model.
#' @param ctx The device.
#' @param ... Must be empty.
#' @return One result for each row of `newdata`: a factor, a matrix with a column of probabilities
#'   for each class, or numbers in the target's units, as a matrix for several targets or
#'   outputs. A row with a missing predictor gives `NA`.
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
    if (ncol(values) == length(outcome$names)) colnames(values) <- outcome$names
    if (ncol(values) == 1) as.vector(values) else values
  } else if (type == "prob") {
    check_probabilities(values)
    `colnames<-`(t(values), outcome$levels)
  } else {
    best <- max.col(t(values), ties.method = "first")
    factor(outcome$levels[best], outcome$levels, ordered = outcome$is_ordered)
  }
}

# Classes or outputs by samples, with NA for each sample that has one.
fit_outputs <- function(fit, x, ctx) {
  outcome <- fit$encoding$outcome
  count <- sample_count(x)
  complete <- which(!is.na(.colSums(x, length(x) / max(count, 1), count)))
  # With no complete sample, one of zeros shows how many outputs there are.
  if (length(complete) == 0) {
    x <- array(0, c(utils::head(dim(x), -1), 1))
  } else if (length(complete) < count) {
    x <- samples_at(x, complete)
  }
  outputs <- matrix(first_output(fit, x, ctx), ncol = sample_count(x))
  if (!is.null(outcome$levels) && nrow(outputs) == 1) {
    if (length(complete) > 0) check_probabilities(outputs)
    outputs <- rbind(1 - outputs, outputs)
  }
  values <- matrix(NA_real_, nrow(outputs), count)
  values[, complete] <- outputs
  values
}

# The other outputs are losses, which may need labels even to tell their shapes.
first_output <- function(fit, x, ctx) {
  model <- check_model(fit)
  if (length(outputs(model$symbol)) > 1) model$symbol <- model$symbol[[1]]
  predict.MXFeedForwardModel(model, x, ctx, array.layout = "colmajor", allow.extra.params = TRUE)
}

check_probabilities <- function(values) {
  if (any(values < -1e-6 | values > 1 + 1e-6, na.rm = TRUE)) {
    mx_abort(paste(
      "The first output of the fit's `symbol` is outside 0 to 1, so it is no probability.",
      "Apply `sigmoid` or `softmax` to the prediction inside its BlockGrad."
    ))
  }
}
