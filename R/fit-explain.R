# What mx.importance() and mx.partial.dependence() share. Both change a column of the user's table
# and predict again. They work on its columns, and not on a formula's terms, so that `x` and
# `I(x^2)` stay consistent.

check_fit <- function(fit) {
  if (inherits(fit, c("model_fit", "workflow"))) {
    mx_abort("`fit` is a tidymodels object. Give `extract_fit_engine(fit)`.")
  }
  if (!inherits(fit, "MXFit")) abort_argument(fit, "fit", "a fit from mx.fit()")
  upgrade_fit(fit)
}

table_encoding <- function(fit) {
  if (!is.null(fit$encoding[["dim"]])) {
    mx_abort("This needs a fit to a table, and the fit's samples are arrays.", "unsupported")
  }
  fit$encoding
}

# A list of the checked `table`, its `weights` and `offset`, and the positions in it of the
# `predictors`, named as the fit knows them. `weights_code` and `weights` are the user's argument.
explained_data <- function(fit, data, weights_code, weights) {
  encoding <- table_encoding(fit)
  if (missing(data)) mx_abort("Give `data`, since a fit does not keep its predictors.")
  table <- as_table(data, "data")
  offset <- new_samples(data, encoding, "data")$offset
  is_used <- vapply(encoding$kinds, input_count, 0) > 0
  if (!is.null(encoding$variables)) {
    names <- intersect(encoding$columns, unlist(lapply(encoding$variables[is_used], all.vars)))
    predictors <- stats::setNames(match(names, names(table)), names)
  } else if (is.null(encoding$columns) || is.null(colnames(data))) {
    names(table) <- names(is_used)
    predictors <- which(is_used)
  } else {
    predictors <- stats::setNames(match(encoding$columns, names(table)), encoding$columns)
  }
  list(
    table = table, offset = offset, predictors = predictors,
    weights = explained_weights(fit, table, weights_code, weights)
  )
}

explained_weights <- function(fit, table, code, value) {
  own <- fit[["call"]][["weights"]]
  if (is.null(code) && length(all.vars(own)) > 0 && all(all.vars(own) %in% names(table))) {
    code <- own
  }
  weights <- check_weights(value_in_data(code, value, table, fit[["terms"]]), nrow(table))
  if (any(is.infinite(weights))) abort_argument(weights, "weights", "finite")
  if (is.null(weights)) rep(1, nrow(table)) else weights
}

# The positions of the rows that have a weight and a prediction, and for which `is_usable` holds.
# If there are more than the `most`, they are drawn at random.
explained_rows <- function(fit, data, most, ctx, is_usable = TRUE) {
  if (!identical(most, Inf)) check_count(most, "max.rows", min = 2)
  if (!is.null(data$offset)) is_usable <- is_usable & is.finite(data$offset)
  rows <- which(data$weights > 0 & is_usable)
  if (length(rows) > most) rows <- sort(rows[order(uniform_draws(length(rows)))[seq_len(most)]])
  outputs <- changed_outputs(fit, data$table[rows, , drop = FALSE], ctx)$outputs
  rows <- rows[!is.na(colSums(outputs))]
  if (length(rows) == 0) mx_abort("`data` has no row that is complete and has a weight above 0.")
  rows
}

# The network's `outputs` and the `offset` for a `table` whose new levels have had their warning.
changed_outputs <- function(fit, table, ctx) {
  samples <- suppressWarnings(
    new_samples(table, fit$encoding, "data"),
    classes = "mxnet_warning_new_levels"
  )
  list(outputs = fit_outputs(fit, samples$x, seq_len(samples$count), ctx), offset = samples$offset)
}

predictor_positions <- function(names, predictors, arg) {
  if (!is.character(names) || length(names) == 0) abort_argument(names, arg, "names of predictors")
  unknown <- setdiff(names, names(predictors))
  if (length(unknown) > 0) {
    mx_abort(sprintf(
      "The fit has no predictor %s. It has %s.",
      quote_names(unknown), quote_names(names(predictors))
    ))
  }
  predictors[unique(names)]
}

# The type of prediction that is numeric.
numeric_type <- function(outcome) {
  if (has_probabilities(outcome)) "prob" else "response"
}
