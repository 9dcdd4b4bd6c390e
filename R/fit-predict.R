#' Predict from a fit
#'
#' @param object A model from [mx.fit()].
#' @param newdata The predictors, in the form that they had for training. Columns are found by name
#'   and others are ignored. So are an array's channels, by its `dimnames`. A matrix or an array
#'   without names goes by position. A fit to images or texts also takes a vector of file names or
#'   texts, an image as `jpeg::readJPEG()` gives it, or a list of such images.
#'   Without `newdata`, the result is for the rows of the fit, padded if `na.exclude` left any out.
#' @param type What to give: see below. `"response"` is the first that suits the model.
#' @param quantiles,times For a censored time: the shares for `"quantile"`, by default
#'   `c(0.05, 0.5, 0.95)`, and the times for `"survival"`.
#' @param ctx The device.
#' @param precision For `newdata`: see [predict.MXFeedForwardModel()]. `"int8"` is for a fit whose
#'   `base` is a transformer.
#' @param ... Must be empty.
#' @return One result for each row of `newdata`, in the target's units:
#'
#' | Loss | `type` | Result |
#' |---|---|---|
#' | for classes | `"class"` | a factor |
#' | | `"prob"` | a matrix, with a column of probabilities for each class |
#' | for numbers | `"numeric"` | a vector, or a matrix for several targets, quantiles or outputs |
#' | `"quantile"` | `"quantile"` | a matrix, with a column for each quantile, in rising order |
#' | `"poisson"` | `"link"` | the logarithm of the mean |
#' | `"weibull"` | `"numeric"` | the median time |
#' | | `"quantile"` | a matrix of the times by which each of `quantiles` have had the event |
#' | | `"survival"` | a matrix of the chances of having had no event by each of `times` |
#' | | `"link"` | the logarithm of the distribution's scale |
#' | a function | `"numeric"` | its `prediction`, for classes too: see [mx.fit.loss] |
#'
#' Missing predictors and new levels follow the rules of [mx.fit()], and new levels give one warning
#' for the call. A missing offset, file name or text gives `NA`. So does a missing value in an
#' array, for a `symbol` with an `Embedding`, or for a fit that release 0.1.0 saved, and there a new
#' level is an error.
#'
#' @section Gradients:
#' Within [mx.grad()], `newdata` may be a traced matrix or array, or a data frame with traced
#' numeric columns. The gradient is by those numbers, in their own units. Classes need
#' `type = "prob"`. An offset, a term such as `poly(x, 2)` of a traced column, and a fit to files or
#' texts are errors.
#' @examples
#' fit <- mx.fit(Species ~ ., data = iris, epochs = 30)
#' flowers <- iris[c(1, 51, 101), ]
#' predict(fit, flowers)
#' predict(fit, flowers, type = "prob")
#'
#' chance <- function(x) sum(predict(fit, x, type = "prob")[, "virginica"])
#' mx.grad(chance)(as.matrix(flowers[1:4]))
#' @export
predict.MXFit <- function(object, newdata, type = "response", ctx = NULL, ..., quantiles = NULL,
                          times = NULL, precision = "float32") {
  check_no_dots(...)
  check_precision(precision)
  fit <- upgrade_fit(object)
  outcome <- fit$encoding$outcome
  if (has_r_loss(outcome)) check_r_loss_type(type, outcome)
  check_choice(type, prediction_types(outcome))
  check_survival_arguments(type, outcome, quantiles, times)
  if (is_traced_prediction(fit, if (!missing(newdata)) newdata)) {
    return(predict_fit_traced(fit, newdata, type))
  }
  if (!missing(newdata)) {
    samples <- new_samples(newdata, fit$encoding)
    outputs <- fit_outputs(fit, samples$x, seq_len(samples$count), first_context(ctx),
      precision = precision
    )
    return(as_predictions(outputs, samples$offset, outcome, type, quantiles, times))
  }
  if (is.null(fit[["outputs"]])) {
    mx_abort("Give `newdata`. This fit was saved before fits kept their own predictions.")
  }
  predictions <- as_predictions(fit$outputs, fit[["offset"]], outcome, type, quantiles, times)
  stats::napredict(fit$na.action, predictions)
}

prediction_types <- function(outcome) {
  if (has_r_loss(outcome)) {
    return(r_loss_types(outcome))
  }
  c("response", if (!is.null(outcome$levels)) c("class", "prob") else switch(outcome$loss,
    poisson = c("numeric", "link"),
    quantile = c("numeric", "quantile"),
    weibull = c("numeric", "link", "quantile", "survival"),
    "numeric"
  ))
}

check_survival_arguments <- function(type, outcome, quantiles, times) {
  if (!is.null(quantiles) && (type != "quantile" || outcome$loss != "weibull")) {
    mx_abort(paste(
      "`quantiles` is for `type = \"quantile\"` of a censored time.",
      "Other fits predict the quantiles that mx.fit() was given."
    ))
  }
  if (type == "survival" && (!is.numeric(times) || !isTRUE(all(times >= 0)))) {
    abort_argument(times, "times", "the times at which to give the chance of survival")
  }
  if (type != "survival" && !is.null(times)) mx_abort("`times` is for `type = \"survival\"`.")
}

# `outputs` are the network's, with samples last.
as_predictions <- function(outputs, offset, outcome, type, quantiles = NULL, times = NULL) {
  offset <- if (is.null(offset)) double(ncol(outputs)) else as.vector(offset) - outcome$offset
  if (has_r_loss(outcome)) {
    return(r_loss_predictions(outputs, offset, outcome, type))
  }
  if (!is.null(outcome$levels)) {
    return(class_predictions(outputs, offset, outcome, type))
  }
  numeric_predictions(outputs, offset, outcome, type, quantiles, times)
}

numeric_predictions <- function(outputs, offset, outcome, type, quantiles, times) {
  link <- t(outputs * outcome$scale + outcome$center) + offset
  if (outcome$loss == "weibull") {
    spread <- outcome$scale * exp(weibull_log_spread(outputs[2, ]))
    return(weibull_predictions(link[, 1], spread, type, quantiles, times))
  }
  if (outcome$loss == "poisson" && type != "link") link <- exp(link)
  if (ncol(link) == length(outcome$names)) colnames(link) <- outcome$names
  if (outcome$loss == "quantile") link <- sorted_quantiles(link, outcome$quantiles)
  if (ncol(link) == 1 && type != "quantile") as.vector(link) else link
}

# Sorting undoes any crossing, and never adds to the loss.
sorted_quantiles <- function(values, shares) {
  matrix(
    values[order(row(values), values)], nrow(values), ncol(values),
    byrow = TRUE, dimnames = list(NULL, percent_names(shares))
  )
}

class_predictions <- function(chances, offset, outcome, type) {
  if (nrow(chances) == 1) {
    check_probabilities(chances)
    chances <- rbind(1 - chances, chances)
  }
  if (!is.null(outcome[["offset"]])) {
    logits <- log(chances[2, ]) - log(chances[1, ]) + offset
    chances <- rbind(stats::plogis(-logits), stats::plogis(logits))
  }
  if (type == "prob") {
    check_probabilities(chances)
    return(`colnames<-`(t(chances), outcome$levels))
  }
  best <- max.col(t(chances), ties.method = "first")
  factor(outcome$levels[best], outcome$levels, ordered = outcome$is_ordered)
}

weibull_predictions <- function(location, spread, type, quantiles, times) {
  time_by <- function(shares) exp(location + outer(spread, log(-log1p(-shares))))
  switch(type,
    link = location,
    survival = `colnames<-`(exp(-exp(outer(-location, log(times), `+`) / spread)), times),
    quantile = {
      quantiles <- check_quantiles(quantiles)
      `colnames<-`(time_by(quantiles), percent_names(quantiles))
    },
    as.vector(time_by(0.5))
  )
}

percent_names <- function(shares) {
  paste0(signif(100 * shares, 7), "%")
}

# The network's outputs for these `rows` of `x`, with samples last. A sample has NA if it lacks a
# value for which the encoding has no fill.
fit_outputs <- function(fit, x, rows, ctx, size = 128, precision = "float32") {
  if (is_streamed(fit$encoding)) {
    return(streamed_outputs(fit, x, rows, ctx, precision))
  }
  by_chunks(rows, function(rows) {
    inputs <- network_inputs(x, rows, fit$encoding)
    complete <- which(!is.na(.colSums(inputs, length(inputs) / max(length(rows), 1), length(rows))))
    # With no complete sample, one of zeros shows how many outputs there are.
    if (length(complete) == 0) {
      inputs <- array(0, c(utils::head(dim(inputs), -1), 1))
    } else {
      inputs <- samples_at(inputs, complete)
    }
    outputs <- matrix(first_output(fit, inputs, ctx, size, precision), ncol = sample_count(inputs))
    values <- matrix(NA_real_, nrow(outputs), length(rows))
    values[, complete] <- outputs
    values
  })
}

first_output <- function(fit, x, ctx, size, precision) {
  model <- predicting_model(fit)
  predict.MXFeedForwardModel(model, x, ctx, size, "colmajor",
    allow.extra.params = TRUE, precision = precision
  )
}

# With its first output alone. The others are losses, whose very shapes may depend on labels.
predicting_model <- function(fit) {
  model <- check_model(fit)
  if (length(outputs(model$symbol)) > 1) model$symbol <- model$symbol[[1]]
  model
}

check_probabilities <- function(values) {
  if (any(values < -1e-6 | values > 1 + 1e-6, na.rm = TRUE)) {
    mx_abort(paste(
      "The first output of the fit's `symbol` is outside 0 to 1, so it is no probability.",
      "Apply `sigmoid` or `softmax` to the prediction inside its BlockGrad."
    ))
  }
}
