#' Fit a neural network to a data frame
#'
#' Does what [mx.model.FeedForward.create()] leaves to you. It encodes and scales the data, holds
#' some rows out, trains a perceptron with AdamW until their loss stops falling, and keeps the best
#' weights.
#'
#' @details
#' A factor, character or logical target is classified, and a numeric one is regressed on. Several
#' numeric targets go in a matrix, as in `cbind(a, b) ~ .`.
#'
#' Numbers and dates are scaled to a mean of 0 and a standard deviation of 1, both taken without
#' outliers. Those are values more than 30 deviations out, and twice as far as any of the rest: up
#' to three codes such as 999, however common, and other values in up to 2% of the rows. An outlier
#' grows only as a logarithm does, so a typo or a code does little harm. Since it may be real, the
#' perceptron also gets a table's column with outliers a second time, scaled with them. A `symbol`
#' gets each column once.
#'
#' In new data, a predictor that had no outliers is damped only beyond 30 deviations. To extrapolate
#' further, scale it yourself and pass `scale = FALSE`. A predictor that is constant in training is
#' ignored.
#'
#' Factors and text get one input for each level. Each variable that a formula mentions is an input,
#' so `a * b` is the same as `a + b`: the network finds interactions itself.
#'
#' [set.seed()] or [mx.set.seed()] makes a fit repeatable. Keep it with [saveRDS()].
#'
#' @section Losses:
#' | `symbol` | A numeric target is | The epoch is picked by |
#' |---|---|---|
#' | none, or one without a loss layer | scaled | log loss, or root mean squared error |
#' | ends in a loss layer for classes | | log loss |
#' | ends in `LinearRegressionOutput` | scaled | root mean squared error |
#' | ends in `MAERegressionOutput` | scaled | mean absolute error |
#' | has a loss of your own | as given | that loss |
#'
#' Errors of one target are in its own units, and several targets are scaled first.
#'
#' For a loss of your own, group a `BlockGrad` of the prediction with a `MakeLoss` that reads the
#' variable `label`. The prediction may have any number of values for each sample, such as several
#' quantiles. A regression layer counts as your own loss too if its label is transformed, or if it
#' follows a function such as `exp` or `sigmoid` that could not reach a scaled target.
#'
#' If your loss subtracts a `FullyConnected` layer's output from a single target, that layer starts
#' at the target's mean and takes steps in its units. Otherwise, divide a large target by
#' its typical size first.
#'
#' @param formula,data A formula such as `y ~ .`, and a data frame with its variables.
#' @param na.action What to do with incomplete rows, such as [na.omit]. By default the first is an
#'   error.
#' @param x A data frame or matrix with a sample in each row. An array of more dimensions has its
#'   samples last. Each of its channels is scaled apart, as the network's first layer sees them: the
#'   colours of an image, the features of a series, or for a perceptron every element. Elements
#'   that mostly have one value, as the pixels of a drawing do, share a scale.
#' @param y The target of each sample. A censored time from `Surv()` is an error.
#' @param symbol A network to use in place of the perceptron. If it does not end in a loss layer,
#'   the output layer and the loss are added. If it does, its first output must be the prediction.
#' @param hidden The number of units in each hidden layer. 0 means no layer.
#' @param activation `"relu"`, `"tanh"`, `"sigmoid"`, `"softrelu"`, `"softsign"`, `"elu"`,
#'   `"selu"`, `"gelu"` or `"linear"`.
#' @param dropout The share of each hidden layer's units to drop during training.
#' @param epochs The most passes over the data.
#' @param batch.size The number of samples in a step.
#' @param learning.rate,weight.decay AdamW's settings.
#' @param validation The share of the rows to hold out, drawn evenly from the classes or from the
#'   target's range. With 0, or too few rows to hold one out, all epochs run.
#' @param patience Training stops after this many epochs without a better validation score.
#' @param scale Whether to scale the predictors. Those of a `symbol` with an `Embedding` are never
#'   scaled.
#' @param ctx The device, or a list of several.
#' @param verbose Whether to show a progress bar in an interactive session.
#' @param ... The formula method passes these on to the other, which takes no more.
#' @return A model of class `MXFit`, for [predict.MXFit()], [plot()][mx.model.history] and
#'   [summary()][summary.MXFeedForwardModel]. Its `best.epoch` is the one whose weights it has, and
#'   `validation.rows` are the positions of the held-out samples in `data` or `x` as you gave it.
#' @examples
#' set.seed(1)
#' fit <- mx.fit(Species ~ ., data = iris)
#' fit
#' predict(fit, iris[c(1, 51, 101), ])
#'
#' body <- mx.symbol.Variable("data") |>
#'   mx.symbol.FullyConnected(num.hidden = 8) |>
#'   tanh()
#' mx.fit(mtcars[-1], mtcars$mpg, symbol = body)
#' @export
mx.fit <- function(x, ...) {
  if ("formula" %in% ...names()) {
    return(if (missing(x)) mx.fit.formula(...) else mx.fit.formula(data = x, ...))
  }
  UseMethod("mx.fit")
}

#' @rdname mx.fit
#' @method mx.fit formula
#' @export
mx.fit.formula <- function(formula, data = NULL, ..., na.action = stats::na.pass) {
  if (!is_string(na.action)) check_function(na.action)
  prepared <- structure(formula_data(formula, data, na.action), class = "mx_fit_data")
  if (any(c("x", "y") %in% ...names())) mx_abort("Give a formula or `x` and `y`, not both.")
  mx.fit.default(prepared, prepared$y, ...)
}

#' @rdname mx.fit
#' @method mx.fit default
#' @export
mx.fit.default <- function(x, y, symbol = NULL, hidden = c(128, 128), activation = "gelu",
                           dropout = 0.1, epochs = 500, batch.size = 32, learning.rate = 0.002,
                           weight.decay = 0.01, validation = 0.1, patience = 50, scale = TRUE,
                           ctx = NULL, verbose = TRUE, ...) {
  if (missing(x) || missing(y) || inherits(y, "formula")) {
    mx_abort("Give a formula and then `data`, or the predictors `x` and the target `y`.")
  }
  check_no_dots(...)
  if (!is.null(symbol)) check_symbol(symbol)
  settings <- list(
    epochs = check_count(epochs, min = 1), batch.size = check_size(batch.size, min = 1),
    learning.rate = check_number(learning.rate, min = 0), wd = check_number(weight.decay, min = 0),
    validation = check_number(validation, min = 0, max = 0.9), ctx = ctx,
    patience = if (identical(patience, Inf)) Inf else check_count(patience, min = 1),
    verbose = check_flag(verbose)
  )
  scale <- check_flag(scale) && !has_embedding(symbol)
  given <- fit_data(x, y)
  is_perceptron <- is.null(symbol)
  if (is_perceptron) symbol <- perceptron_body(hidden, activation, dropout)
  symbol <- with_output(symbol, given$target)
  settings$loss <- loss_kind(symbol)
  data <- learn_encoding(given$x, given$encoding, scale, symbol, is_perceptron)
  data$target <- given$target
  if (settings$loss %in% scaled_losses) {
    data$target <- scale_target(data$target, is_robust = settings$loss == "MAERegressionOutput")
  }
  trained <- in_target_units(symbol, data$target, settings$loss)
  fit <- trained$restore(train_fit(trained$symbol, data, settings))
  fit$validation.rows <- given$rows[fit$validation.rows]
  fit$levels <- data$target$levels
  fit$encoding <- c(data$encoding, list(outcome = data$target[names(data$target) != "label"]))
  class(fit) <- c("MXFit", class(fit))
  fit
}

# Leaves them unevaluated, since `subset` and `weights` may name columns.
check_no_dots <- function(...) {
  if (...length() > 0) {
    given <- as.list(substitute(list(...)))[-1]
    labels <- vapply(given, function(value) deparse(value, nlines = 1), "")
    labels[nzchar(names(given))] <- names(given)[nzchar(names(given))]
    mx_abort(sprintf("Unused arguments: %s.", quote_names(labels)))
  }
}

# The predictors `x`, the start of their `encoding`, the `target`, and the user's `rows` for them.
fit_data <- function(x, y) {
  given <- if (inherits(x, "mx_fit_data")) x else list(x = x, target = "y")
  if (is.null(given$encoding)) given$encoding <- start_encoding(x)
  given$encoding$target <- given$target
  count <- if (is_sample_array(given$x)) sample_count(given$x) else NROW(as_table(given$x, "x"))
  if (count < 2) mx_abort(sprintf("Fitting needs at least 2 samples, not %d.", count), "shape")
  list(
    x = given$x, encoding = given$encoding,
    target = encode_target(y, given$target, count, if (is.data.frame(given$x)) row.names(given$x)),
    rows = if (is.null(given$rows)) seq_len(count) else given$rows
  )
}
