#' A fit as data frames
#'
#' Methods for the generics of the package generics, which broom and tidymodels export too.
#'
#' `tidy()` has a row for each predictor, since a network's weights mean little one by one. For
#' their effects, see [mx.importance()] and [mx.partial.dependence()]. [summary()] and
#' [mx.model.history()] give the layers and the epochs as data frames.
#'
#' @param x A fit from [mx.fit()].
#' @param data The data that the fit was given, whole and in the same order. A fit does not keep its
#'   predictors, so without this the result has only the target and `.row`, each row's position.
#' @param newdata Other data to predict for, as in [predict.MXFit()].
#' @param ... Must be empty for `augment()`, and is otherwise not used.
#' @return A data frame:
#'
#' | From | Rows | Columns |
#' |---|---|---|
#' | `tidy()` | predictors | `term`, `type`, the number of `levels`, and whether it is `used` |
#' | `glance()` | one | `nobs`, `members`, `parameters`, `epochs` run, and `best.epoch` |
#' | | | the `metric`, its `held.out` value on `held.out.rows`, and if that is `cross.validated` |
#' | `augment()` | all of the data's | its own, and `.fitted` |
#' | | | for classes, `.prob_<class>` |
#' | | | otherwise, given the target, the default [residual][mx.fit.methods] as `.resid` |
#'
#' Several targets or quantiles get a column each, as in `.fitted_mpg` and `.resid_mpg`. A row of
#' `data` that the fit did not use has `NA`.
#' @examplesIf requireNamespace("generics", quietly = TRUE)
#' fit <- mx.fit(Ozone ~ ., airquality, epochs = 20)
#' generics::tidy(fit)
#' generics::glance(fit)
#' head(generics::augment(fit, airquality))
#' @name mx.tidiers
NULL

#' @rdname mx.tidiers
#' @exportS3Method generics::tidy
tidy.MXFit <- function(x, ...) {
  kinds <- table_encoding(upgrade_fit(x))$kinds
  type_of <- function(kind) {
    if (input_count(kind) == 0) {
      "identifier"
    } else if (is.null(kind$levels)) {
      kind$unit
    } else if (isTRUE(kind$is_ordered)) {
      "ordered"
    } else {
      "factor"
    }
  }
  count_levels <- function(kind) if (is.null(kind$levels)) NA_integer_ else length(kind$levels)
  list2DF(lapply(FUN = unname, list(
    term = names(kinds), type = vapply(kinds, type_of, ""),
    levels = vapply(kinds, count_levels, 0L), used = vapply(kinds, input_count, 0) > 0
  )))
}

#' @rdname mx.tidiers
#' @exportS3Method generics::glance
glance.MXFit <- function(x, ...) {
  fit <- upgrade_fit(x)
  history <- mx.model.history(fit)
  score <- held_out_score(fit)
  if (is.null(score)) score <- list(value = NA_real_, count = 0, is_cross_validated = NA)
  data.frame(
    nobs = if (has_training_record(fit)) nobs.MXFit(fit) else NA_integer_,
    members = as.integer(fit$design$members), parameters = parameter_count(fit),
    epochs = rev(history$epoch)[1], best.epoch = kept_epoch(fit), metric = rev(history$metric)[1],
    held.out = score$value, held.out.rows = as.integer(score$count),
    cross.validated = score$is_cross_validated
  )
}

#' @rdname mx.tidiers
#' @exportS3Method generics::augment
augment.MXFit <- function(x, data = NULL, newdata = NULL, ...) {
  check_no_dots(...)
  if (!is.null(newdata)) {
    if (!is.null(data)) mx_abort("Give `data` or `newdata`, not both.")
    return(augment_new(upgrade_fit(x), newdata))
  }
  fit <- with_training_record(x)
  added <- fitted_columns(fit[["y"]], fit$outputs, fit[["offset"]], fit$encoding)
  if (is.null(data)) {
    target <- stats::setNames(list(fit[["y"]]), fit$encoding$target)
    return(add_columns(data.frame(.row = fit$rows), c(target, added)))
  }
  count <- check_training_data(data, fit)
  add_columns(as_augmented(data, count), lapply(added, `[`, match(seq_len(count), fit$rows)))
}

augment_new <- function(fit, newdata) {
  if (is_streamed(fit$encoding)) newdata <- as_input_table(newdata, fit$encoding, "newdata")
  samples <- new_samples(newdata, fit$encoding)
  outputs <- fit_outputs(fit, samples$x, seq_len(samples$count), mx.ctx.default())
  has_residuals <- is.null(fit$encoding$outcome$levels) && is.null(fit$encoding[["dim"]])
  y <- if (has_residuals) target_in(as_table(newdata, "newdata"), fit)
  added <- fitted_columns(y, outputs, samples$offset, fit$encoding)
  add_columns(as_augmented(newdata, samples$count), added)
}

# A list of vectors, with residuals if there is a target `y`.
fitted_columns <- function(y, outputs, offset, encoding) {
  outcome <- encoding$outcome
  columns <- split_columns(as_predictions(outputs, offset, outcome, "response"), ".fitted")
  if (has_probabilities(outcome)) {
    return(c(columns, split_columns(as_predictions(outputs, offset, outcome, "prob"), ".prob")))
  }
  if (is.null(y) || !predicts_target(outputs, outcome)) {
    return(columns)
  }
  known <- which(has_target(y))
  if (length(known) == 0) {
    return(c(columns, stats::setNames(
      lapply(columns, `*`, NA), sub("^[.]fitted", ".resid", names(columns))
    )))
  }
  residuals <- fit_residuals(
    target_at(y, known), outputs[, known, drop = FALSE], offset[known], encoding,
    residual_types(outcome)[[1]]
  )
  c(columns, lapply(split_columns(residuals, ".resid"), `[`, match(seq_len(NROW(y)), known)))
}

split_columns <- function(values, prefix) {
  if (!is.matrix(values)) {
    return(stats::setNames(list(values), prefix))
  }
  columns <- lapply(seq_len(ncol(values)), function(i) unname(values[, i]))
  stats::setNames(columns, paste0(prefix, "_", output_names(values)))
}

# A column without a name, such as the first of `cbind(log(a), b)`, gets its position.
output_names <- function(values) {
  names <- colnames(values)
  if (is.null(names)) names <- character(NCOL(values))
  make.unique(ifelse(nzchar(names), names, as.character(seq_along(names))))
}

# A data frame keeps its class. The samples of an array have no place in a table.
as_augmented <- function(data, count) {
  if (is.data.frame(data)) {
    data
  } else if (is_sample_array(data)) {
    data.frame(.row = seq_len(count))
  } else {
    as_table(data, "data")
  }
}

add_columns <- function(table, columns) {
  for (name in names(columns)) table[[name]] <- columns[[name]]
  table
}

# Gives the number of its rows. Fitted values go by position, so rows that have been sorted or
# dropped since would get those of others.
check_training_data <- function(data, fit) {
  encoding <- fit$encoding
  y <- NULL
  if (is.null(encoding[["dim"]])) {
    table <- as_table(data, "data")
    x <- new_predictors(table, is.null(colnames(data)), encoding, "data")
    count <- nrow(table)
    y <- target_in(table, fit)
  } else {
    x <- new_samples(data, encoding, "data")$x
    count <- sample_count(x)
  }
  values <- function(y) if (is.numeric(y)) as.double(unclass(y)) else as.character(y)
  is_same <- count >= max(fit$rows) &&
    (is.null(y) || isTRUE(all.equal(values(target_at(y, fit$rows)), values(fit[["y"]]))))
  if (is_same) {
    # The margin allows for another device's rounding.
    change <- abs(fit_outputs(fit, x, fit$rows, mx.ctx.default()) - fit$outputs)
    is_same <- isTRUE(all(change <= 0.01 * (1 + abs(fit$outputs))))
  }
  if (!is_same) {
    mx_abort("`data` is not what the fit was given, row for row. For other data, use `newdata`.")
  }
  count
}
