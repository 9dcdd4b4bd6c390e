#' Fit a neural network to a data frame
#'
#' Takes a table as it comes, and trains a small ensemble of perceptrons on it with AdamW. Each
#' member holds out different rows, which pick the best epoch and calibrate the predictions. For a
#' column of image files or of texts, it [builds on a pretrained model][mx.fit.base].
#'
#' @details
#' A factor, character or logical target is classified, and a numeric one is regressed on. Several
#' numeric targets go in a matrix, as in `cbind(a, b) ~ .`. Each variable that a formula mentions is
#' an input, so `a * b` is the same as `a + b`: the network finds interactions itself. Random
#' effects, `strata()` and `cluster()` are refused.
#'
#' [set.seed()] or [mx.set.seed()] makes a fit repeatable. Keep it with [saveRDS()]: it holds the
#' target, its fitted values and the names of any dropped rows, but not the predictors. Of the
#' formula's surroundings it holds only the values and functions that the formula uses.
#'
#' If the loss or the weights grow without bound, training stops in that epoch. The fit is then that
#' of the best earlier epoch, with a warning, and without one it is an error.
#'
#' @section Predictors:
#' | In the table | The perceptron gets | A `symbol` gets |
#' |---|---|---|
#' | a number or a date | its scaled value, and a feature for each of its bins | its scaled value |
#' | a factor or text | a feature for each level, or above 64 an embedding | an input for each |
#' | an ordered factor | its rank too | the same as for a factor |
#' | a missing number | the average, and that it is missing | the average |
#' | a missing level | a level of its own, or the average if training had none | the same |
#' | a new level | the average, or the embedding of the levels with one row | the average |
#'
#' A column of IDs or free text is left out, with a message that names it. That is one with at least
#' 20 values, over 80% of which occur once. It must be text or a factor, or else whole numbers under
#' a name such as `id`, `userId`, `subjid` or `patient.no`, or the row numbers that come first in a
#' file as `X`, `V1` or `...1`. To use such numbers, write `I(X)`. For sentences and the names of
#' images, 5 different values are enough, if half of those occur once and fill a quarter of the
#' rows. Text that looks like numbers or dates gives a warning. A predictor that is constant in
#' training is ignored, and an infinite value is an error. So is a missing one in an array, or for a
#' `symbol` with an `Embedding`.
#'
#' Numbers are scaled to a mean of 0 and a standard deviation of 1, both taken without outliers.
#' Those are values more than 30 deviations out, and twice as far as any of the rest: up to three
#' codes such as 999, however common, and other values in up to 2% of the rows. An outlier grows
#' only as a logarithm does, so a typo or a code does little harm. Since it may be real, the
#' perceptron also gets a table's column with outliers a second time, scaled with them.
#'
#' The perceptron's features level off beyond the training range, and so do its predictions. A new
#' number counts as missing, with a warning, if it is 10 deviations from the mean and 3 times as far
#' as any training value on that side, or 30 times in a long tail. Dates, and columns that were in
#' order, are exempt. With `hidden = 0` the perceptron is linear, and extrapolates up to 30
#' deviations, as a `symbol` can. To go further, scale the predictors yourself and pass
#' `scale = FALSE`.
#'
#' @section Held-out rows:
#' | Given | Held out | `held.out` is the score of |
#' |---|---|---|
#' | nothing | a different fold from each member | each member on its fold |
#' | `validation` | that share, from all members | the ensemble |
#' | `validation.rows` | those rows, from all members | the ensemble |
#'
#' With folds every row is trained on, and the ensemble is usually better than its members' score,
#' which covers at most 10,000 rows. A single network holds out a tenth by default. The few rows
#' with an outlier are held out only if you name them, and copies of a row are held out together.
#' Give `validation.rows` where rows are not independent, as in a time series or with several rows
#' for each patient. Rows that are held out at random also set the temperature of probabilities, and
#' shift quantiles to their coverage. In a table of counts, where the same predictors come with each
#' class and `weights` has the frequencies, cases are held out in place of rows.
#'
#' @section Defaults:
#' A setting that is `NULL` follows from the number of rows to train on. The perceptron's change
#' smoothly between these values. The fit's `settings` and `design` have those that were used.
#'
#' | Rows | `epochs` | `batch.size` | `learning.rate` | `weight.decay` | `dropout` | `patience` |
#' |---|---|---|---|---|---|---|
#' | 100 | 128 | 32 | 0.002 | 0.3 | 0.15 | 40 |
#' | 1,000 | 91 | 64 | 0.002 | 0.3 | 0.15 | 40 |
#' | 10,000 | 45 | 256 | 0.005 | 0.095 | 0.047 | 40 |
#' | 100,000 | 23 | 256 | 0.01 | 0.03 | 0.015 | 40 |
#' | 1,000,000 | 11 | 256 | 0.01 | 0.0095 | 0.0047 | 40 |
#' | any, for a `symbol` | 500 | 32 | 0.002 | 0.01 | | 50 |
#'
#' A higher `learning.rate` lowers the perceptron's `weight.decay` in proportion. It is at most 0.01
#' for a linear one, or with `scale = FALSE`. Embeddings decay faster, unless it is 0.
#'
#' With up to 5,000 rows and the default `epochs` and `learning.rate`, a perceptron whose best epoch
#' is in the last 40% gets as many again, at a rate of 0.02 and with a fifth of the default dropout.
#'
#' @section Losses:
#' | `loss` | Target | Predicts | Score |
#' |---|---|---|---|
#' | `"log"` | classes | probabilities | log loss |
#' | `"squared"` | numbers | the mean | root mean squared error |
#' | `"absolute"` | numbers | the median | mean absolute error |
#' | `"quantile"` | one number | `quantiles`, and so intervals | mean pinball loss |
#' | `"poisson"` | one count or rate | the mean | mean deviance |
#' | `"weibull"` | a censored time | its distribution | mean negative log-likelihood |
#' | a [function][mx.fit.loss] | any | what the function takes | the function's |
#'
#' The default is the first that suits the target. An `offset()` in the formula is added to the log
#' odds of the second of two classes, to the logarithm of a count's mean or of a time, and otherwise
#' to the prediction. A censored time is `Surv(time, status)` or `Surv(start, stop, status)`. Both
#' the scale and the shape of its distribution depend on the predictors, and a time of 0 counts as
#' half the shortest other.
#'
#' @section A symbol with a loss layer:
#' It takes no `loss`, `weights` or offset.
#'
#' | `symbol` | A numeric target is | The epoch is picked by |
#' |---|---|---|
#' | ends in a loss layer for classes | | log loss |
#' | ends in `LinearRegressionOutput` | scaled | root mean squared error |
#' | ends in `MAERegressionOutput` | scaled | mean absolute error |
#' | has a loss of your own | as given | that loss |
#'
#' Errors of one target are in its own units, and several targets are scaled first.
#'
#' A [function as the loss][mx.fit.loss] is the simplest loss of your own. To put one in the
#' symbol, group a `BlockGrad` of the prediction with a `MakeLoss` that reads the variable `label`.
#' The prediction may have any number of values for each sample, such as several quantiles. A
#' regression layer counts as your own loss too if its label is transformed, or if it follows a
#' function such as `exp` or `sigmoid` that could not reach a scaled target.
#'
#' If your loss subtracts a `FullyConnected` layer's output from a single target, that layer starts
#' at the target's mean and takes steps in its units. Otherwise, divide a large target by
#' its typical size first.
#'
#' @param formula,data A formula such as `y ~ .`, and a data frame with its variables.
#' @param weights How much each row counts, in proportion. A row of weight 0 is only predicted.
#' @param subset,validation.rows The rows to use, and those of them to hold out: a logical value for
#'   each row, or positions. With a formula, these and `weights` may name columns of `data`.
#' @param na.action What to do with incomplete rows, such as [na.omit]. By default a row with a
#'   missing predictor is used, and `getOption("na.action")` deals with those that lack their
#'   target, weight or offset.
#' @param x A data frame or matrix with a sample in each row. An array of more dimensions has its
#'   samples last. Each of its channels is scaled apart, as the network's first layer sees them: the
#'   colours of an image, the features of a series, or for a perceptron every element. Elements
#'   that mostly have one value, as the pixels of a drawing do, share a scale.
#' @param y The target of each sample.
#' @param symbol A network to use in place of the perceptron. If it does not end in a loss layer,
#'   the output layer and the loss are added. If it does, its first output must be the prediction.
#' @param hidden The number of units in each hidden layer. 0 means no layer.
#' @param activation `"relu"`, `"tanh"`, `"sigmoid"`, `"softrelu"` or `"softplus"`, `"softsign"`,
#'   `"elu"` or `"celu"`, `"selu"`, `"gelu"`, `"silu"` or `"swish"`, `"mish"`, `"leaky_relu"`,
#'   `"rrelu"`, `"relu6"`, `"hardtanh"`, `"hardsigmoid"`, `"hardshrink"`, `"softshrink"`,
#'   `"tanhshrink"`, `"log_sigmoid"`, `"exponential"`, `"softmax"` or `"linear"`.
#' @param members The number of perceptrons, by default 8. Their outputs are averaged on the scale
#'   of the link, and time is in proportion to their number. A `symbol` is a single network.
#' @param loss,quantiles See below. `quantiles` defaults to `c(0.05, 0.5, 0.95)`.
#' @param outputs For a `loss` that is a function, the number of values to predict for each row, up
#'   to 256, or their names.
#' @param start An earlier fit to train for `epochs` more, on the same rows or on others. Its
#'   network, loss, target and encoding are kept,
#'   and a row that it trained on is not held out now unless it
#'   is among `validation.rows`. Its own weights stay if no epoch beats them.
#' @param base A model from [mx.pretrained()], for one predictor that names image files or holds
#'   texts. It gets a new head. [mx.fit.base] has the details and the defaults.
#' @param freeze Whether to leave the `base` as it is and train the head alone. That is the default,
#'   unless `start` was fine-tuned. `FALSE` fine-tunes the whole network.
#' @param image.size For a `symbol` that is to read image files: the side in pixels,
#'   `c(width, height)`, or `c(width, height, 1)` for grey.
#' @param augment How image files vary in training: `"crop"`, `"mirror"`, `TRUE` for both, or
#'   `FALSE`. The default is `"crop"` for classes, and `FALSE` for numbers or with a frozen `base`.
#' @param dropout The share of each hidden layer's units to drop during training, up to 0.99.
#' @param epochs The most passes over the data.
#' @param batch.size The number of samples in a step.
#' @param learning.rate,weight.decay AdamW's settings. The perceptron's rate rises to
#'   `learning.rate` in the first 5% of `epochs`, and then falls to 0 along a cosine.
#' @param validation The share of the rows to hold out, drawn evenly from the classes or from the
#'   target's range. With 0, or too few rows to hold one out, all epochs run.
#' @param patience Training stops after this many epochs without a better validation score.
#' @param scale Whether to scale, clip and bin the predictors. Those of a `symbol` with an
#'   `Embedding` are never scaled.
#' @param ctx The device, or a list of several.
#' @param precision `"float32"`, or `"bfloat16"` to train on a GPU that has it, as in
#'   [mx.model.FeedForward.create()]. The fit's weights and its predictions are float32.
#' @param verbose Whether to show a progress bar in an interactive session.
#' @param ... The formula method passes these on to the other, which takes no more.
#' @return A model of class `MXFit`, for [predict.MXFit()], [plot()][mx.model.history] and
#'   [summary()][summary.MXFeedForwardModel]. Its `best.epoch` is the one whose weights it has, and
#'   `held.out$value` is that epoch's score. `rows` are the positions of the samples that were used,
#'   in `data` or `x` as you gave it, and `validation.rows` those that no member trained on.
#' @seealso [mx.fit.methods] for `fitted()`, `update()` and their kin, [mx.tidiers],
#'   [mx.importance()], [mx.partial.dependence()], [mx.hidden.values()], and [mx.parsnip].
#' @examples
#' set.seed(1)
#' fit <- mx.fit(Species ~ ., data = iris)
#' fit
#' predict(fit, iris[c(1, 51, 101), ])
#'
#' air <- mx.fit(Ozone ~ ., airquality, loss = "quantile", validation.rows = Month == 9)
#' predict(air, airquality[4:6, ])
#'
#' body <- mx.symbol.Variable("data") |>
#'   mx.symbol.FullyConnected(num.hidden = 8) |>
#'   tanh()
#' mx.fit(mtcars[-1], mtcars$mpg, symbol = body)
#' @export
mx.fit <- function(x, ...) {
  if ("formula" %in% ...names()) {
    fit <- if (missing(x)) mx.fit.formula(...) else mx.fit.formula(data = x, ...)
    call <- match.call()
    names(call)[names(call) == "x"] <- "data"
    fit$call <- light_call(call)
    return(fit)
  }
  UseMethod("mx.fit")
}

#' @rdname mx.fit
#' @method mx.fit formula
#' @export
mx.fit.formula <- function(formula, data = NULL, ..., weights = NULL, subset = NULL,
                           validation.rows = NULL, na.action = NULL) {
  if (any(c("x", "y") %in% ...names())) mx_abort("Give a formula or `x` and `y`, not both.")
  if (is.matrix(data)) data <- as.data.frame(plain_integers(data))
  if (!is.list(data) && !is.null(data)) abort_argument(data, "data", "a data frame")
  given <- structure(formula_data(formula, data), class = "mx_fit_data")
  fit <- mx.fit.default(
    given, given$y, ...,
    weights = value_in_data(substitute(weights), weights, data, formula),
    subset = value_in_data(substitute(subset), subset, data, formula),
    validation.rows = value_in_data(substitute(validation.rows), validation.rows, data, formula),
    na.action = na.action
  )
  fit$call <- light_call(match.call())
  fit
}

#' @rdname mx.fit
#' @method mx.fit default
#' @export
mx.fit.default <- function(x, y, symbol = NULL, hidden = c(64, 64), activation = "relu",
                           dropout = NULL, epochs = NULL, batch.size = NULL, learning.rate = NULL,
                           weight.decay = NULL, validation = NULL, patience = NULL, scale = TRUE,
                           ctx = NULL, verbose = TRUE, ..., members = NULL, loss = NULL,
                           quantiles = NULL, weights = NULL, subset = NULL, validation.rows = NULL,
                           na.action = NULL, start = NULL, base = NULL, freeze = NULL,
                           image.size = NULL, augment = NULL, outputs = NULL,
                           precision = "float32") {
  if (missing(x) || missing(y) || inherits(y, "formula")) {
    mx_abort("Give a formula and then `data`, or the predictors `x` and the target `y`.")
  }
  check_no_dots(...)
  settings <- check_fit_settings(list(
    epochs = epochs, batch.size = batch.size, learning.rate = learning.rate,
    weight.decay = weight.decay, validation = validation, patience = patience, scale = scale,
    ctx = ctx, verbose = verbose, loss = loss, quantiles = quantiles, dropout = dropout,
    freeze = freeze, augment = augment, outputs = outputs, precision = precision
  ))
  design <- new_design(symbol, hidden, activation, dropout, members, settings$scale)
  if (!is.null(base)) design <- base_design(base, names(match.call()))
  if (!is.null(start)) start <- check_start(start)
  given <- if (inherits(x, "mx_fit_data")) unclass(x) else plain_data(x, y)
  given$encoding$preprocessing <- asked_preprocessing(base, image.size, design, start)
  given <- choose_rows(given, weights, subset, validation.rows, na.action)
  if (!is.null(validation) && !is.null(validation.rows)) {
    mx_abort("Give `validation` or `validation.rows`, not both.")
  }
  if (!is.null(start)) {
    design <- continued_design(start, design, settings, names(match.call()))
    given <- continued_data(start, given)
  }
  fit <- fit_network(given, design, settings, start, base)
  fit <- with_agreeing_members(fit, is.null(c(members, start)), function() {
    fit_network(given, replace(design, "members", 1), settings, start, base)
  })
  fit$call <- light_call(match.call())
  fit
}

fit_network <- function(given, design, settings, start, base) {
  draw_seed()
  used <- given$rows
  if (!is.null(given$weights)) used <- used[given$weights[used] > 0]
  if (length(used) < 2) mx_abort("Fitting needs at least 2 samples with `weights` above 0.")
  settings$has_own_loss <- has_loss_layer(design$body)
  if (settings$has_own_loss) refuse_for_own_loss(given, settings)
  target <- prepare_target(given, used, design, settings, start$encoding$outcome)
  encoding <- fit_encoding(given, used, target$outcome, design, settings, start)
  settings$freeze <- choose_freezing(settings$freeze, design)
  settings$augment <- choose_augmentation(settings$augment, encoding, isTRUE(settings$freeze))
  samples <- split_samples(given, used, target, encoding, design$members, settings, start)
  if (is.null(start) && !settings$has_own_loss) {
    design <- complete_design(design, samples$train$data, encoding)
  }
  if (!is.null(design$base)) {
    # check_input_column() has given this warning for all rows.
    return(suppressWarnings(
      fit_on_base(given, encoding, design, samples, settings, start, base),
      classes = "mxnet_warning_truncated"
    ))
  }
  asked <- settings
  rows <- sample_count(samples$train$data)
  settings <- complete_settings(asked, rows, network_defaults(design, encoding, asked, rows))
  make_plan <- if (settings$has_own_loss) own_loss_plan else headed_plan
  plan <- make_plan(design, target$outcome, samples, start, settings)
  model <- train_fit(plan, samples$train, start, settings)
  if (is.null(start)) model <- with_second_round(model, design, target$outcome, samples, asked)
  new_fit(model, given, encoding, design, samples, settings)
}

# A new encoding, or that of `start` once the data has been checked against it.
fit_encoding <- function(given, used, outcome, design, settings, start) {
  encoding <- start$encoding
  if (is.null(start)) {
    learn <- if (is_streamed(given$encoding)) learn_input_encoding else learn_encoding
    scales <- settings$scale && !has_embedding(design$body)
    encoding <- learn(given$x, used, given$encoding, scales, design)
    encoding[c("target", "outcome")] <- list(given$target, outcome)
  } else if (is_streamed(encoding)) {
    check_input_column(given$x, used, encoding)
  } else if (is.null(encoding$dim)) {
    check_predictors(given$x, used, encoding)
  }
  if (is.null(encoding$dim)) check_values(given$x, is.infinite, rows = given$rows)
  encoding
}

# `samples` comes from split_samples(). `outputs` are those for the given rows, if they are known.
new_fit <- function(model, given, encoding, design, samples, settings, outputs = NULL) {
  fit <- structure(model, class = c("MXFit", class(model)))
  if (!is.null(fit$held.out)) fit$held.out$is_cross_validated <- !is.null(samples$folds)
  fields <- mx.util.filter.null(list(
    version = 2L, levels = encoding$outcome$levels, encoding = encoding, design = design,
    settings = settings[c("epochs", "batch.size", "learning.rate", "weight.decay", "patience")],
    terms = given$terms, na.action = given$na.action, rows = given$rows,
    validation.rows = samples$validation.rows, split = samples$record,
    y = rows_at(given$y, given$rows), weights = given$weights[given$rows],
    offset = given$offset[given$rows]
  ))
  fit[names(fields)] <- fields
  if (is_streamed(encoding)) fit$settings$augment <- settings$augment
  if (is.null(outputs)) {
    outputs <- fit_outputs(fit, given$x, given$rows, settings$ctx[[1]], settings$batch.size)
  }
  fit$outputs <- outputs
  fit
}

# Leaves them unevaluated, since they may name columns.
check_no_dots <- function(...) {
  if (...length() > 0) {
    given <- as.list(substitute(list(...)))[-1]
    labels <- vapply(given, function(value) deparse(value, nlines = 1), "")
    labels[nzchar(names(given))] <- names(given)[nzchar(names(given))]
    mx_abort(sprintf("Unused arguments: %s.", quote_names(labels)))
  }
}
