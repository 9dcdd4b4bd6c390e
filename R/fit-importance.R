#' Permutation importance
#'
#' Shuffles one predictor at a time, and measures how much worse the fit then predicts. Use rows
#' that it has not trained on: on its own rows, a predictor also gets credit for noise that the fit
#' has learned. Predictors that tell the same share their importance, so shuffle those as a group.
#'
#' A predictor is a column of `data`, so `x` and `I(x^2)` in a formula move together. Rows without a
#' target, a weight or a prediction are skipped. [set.seed()] makes the result repeatable.
#'
#' @param fit A fit to a table, from [mx.fit()].
#' @param data The predictors, as for [predict.MXFit()], and the target of a fit's formula.
#' @param y The target of each row. A fit without a formula needs it, as does one that release 0.1.0
#'   saved.
#' @param variables The names of the predictors to shuffle, by default all. In a list, those of each
#'   element are shuffled together.
#' @param repeats The number of shuffles for each.
#' @param weights How much each row counts, which may name columns of `data`. The default is the
#'   fit's own `weights` if they named only columns that `data` has, and otherwise 1.
#' @param score A `function(y, prediction)` that gives one number, which is lower for a better
#'   prediction. For classes it gets the probabilities, and if it has an argument `weights`, those.
#'   The default is the [score of the fit's loss][mx.fit]. A numeric loss in a `symbol` has none.
#' @param max.rows From more rows than this, so many are drawn at random. `Inf` uses all.
#' @param ctx The device.
#' @param x The result of `mx.importance()`.
#' @param top The most predictors to draw.
#' @param ... Passed on to [graphics::barplot()].
#' @return A data frame, with the most important `variable` first. Its `importance` is the mean rise
#'   in the score, and `std.error` is the error of that mean over the shuffles. The attributes
#'   `metric` and `baseline` have the score's name, and its value without shuffling.
#' @examples
#' set.seed(1)
#' test <- sample(nrow(iris), 50)
#' fit <- mx.fit(Species ~ ., iris[-test, ], epochs = 40)
#' importance <- mx.importance(fit, iris[test, ])
#' importance
#' plot(importance)
#' mx.importance(fit, iris[test, ], variables = list(petal = c("Petal.Length", "Petal.Width")))
#' @export
mx.importance <- function(fit, data, y = NULL, variables = NULL, repeats = 5, weights = NULL,
                          score = NULL, max.rows = 10000, ctx = NULL) {
  fit <- check_fit(fit)
  check_count(repeats, min = 1, max = 1000)
  ctx <- first_context(ctx)
  data <- explained_data(fit, data, substitute(weights), weights)
  groups <- shuffled_groups(variables, data$predictors)
  y <- scored_target(y, data$table, fit)
  draw_seed()
  rows <- explained_rows(fit, data, max.rows, ctx, has_target(y))
  if (length(rows) < 2) mx_abort("Shuffling needs at least 2 complete rows.")
  table <- data$table[rows, , drop = FALSE]
  y <- target_at(y, rows)
  if (any(is.infinite(unclass(y)))) mx_abort(sprintf("`%s` is infinite.", fit$encoding$target))
  scorer <- if (is.null(score)) {
    fit_scorer(fit, y, data$weights[rows])
  } else {
    own_scorer(score, fit$encoding$outcome, y, data$weights[rows])
  }
  score_of <- function(table) do.call(scorer$score, changed_outputs(fit, table, ctx))
  baseline <- score_of(table)
  # Every predictor gets the same shuffles, which steadies the differences between them.
  orders <- lapply(seq_len(repeats), function(i) order(uniform_draws(length(rows))))
  rises <- lapply(groups, function(columns) {
    vapply(orders, function(order) {
      for (i in columns) table[[i]] <- rows_at(table[[i]], order)
      score_of(table) - baseline
    }, 0)
  })
  result <- data.frame(
    variable = names(groups), importance = vapply(unname(rises), mean, 0),
    std.error = vapply(unname(rises), stats::sd, 0) / sqrt(repeats)
  )
  structure(
    result[order(-result$importance), ],
    row.names = seq_along(groups), class = c("MXImportance", "data.frame"),
    metric = scorer$metric, baseline = baseline
  )
}

scored_target <- function(y, table, fit) {
  y <- if (is.null(y)) target_in(table, fit) else checked_target(y, fit$encoding, nrow(table))
  if (is.null(y) && is.null(fit[["terms"]])) {
    mx_abort("Give the target as `y`, since the fit has no formula that finds it in `data`.")
  }
  if (is.null(y)) {
    mx_abort(sprintf("`data` lacks the target, `%s`. Add it, or give `y`.", fit$encoding$target))
  }
  y
}

# A named list of positions in the table.
shuffled_groups <- function(variables, predictors) {
  if (is.null(variables)) {
    return(as.list(predictors))
  }
  if (!is.list(variables)) {
    return(as.list(predictor_positions(variables, predictors, "variables")))
  }
  if (length(variables) == 0) abort_argument(variables, "variables", "names of predictors")
  groups <- lapply(variables, predictor_positions, predictors, "variables")
  labels <- vapply(groups, function(group) paste(names(group), collapse = " + "), "")
  is_named <- nzchar(names(variables))
  stats::setNames(groups, replace(labels, is_named, names(variables)[is_named]))
}

# As fit_scorer(), for a function of the user's.
own_scorer <- function(score, outcome, y, weights) {
  check_signature(score, c("y", "prediction"), "score")
  takes_weights <- "weights" %in% names(formals(score))
  if (!takes_weights && any(weights != weights[[1]])) {
    mx_abort("The rows have weights, so `score` must be a `function(y, prediction, weights)`.")
  }
  list(metric = "score", score = function(outputs, offset) {
    prediction <- as_predictions(outputs, offset, outcome, numeric_type(outcome))
    value <- if (takes_weights) score(y, prediction, weights = weights) else score(y, prediction)
    check_number(value, "score(y, prediction)")
  })
}

#' @rdname mx.importance
#' @export
plot.MXImportance <- function(x, top = 20, ...) {
  shown <- x[rev(utils::head(order(-x$importance), check_count(top, min = 1))), ]
  error <- replace(shown$std.error, is.na(shown$std.error), 0)
  ends <- cbind(shown$importance - error, shown$importance + error)
  labels <- shortened(shown$variable)
  old <- graphics::par(mai = margins_for(labels))
  on.exit(graphics::par(old))
  style <- utils::modifyList(list(
    names.arg = labels, horiz = TRUE, las = 1, col = "#56b4e9", border = NA,
    xlim = range(pretty(c(0, ends[is.finite(ends)]))),
    xlab = sprintf("Rise in %s when shuffled", c(attr(x, "metric"), "the score")[[1]])
  ), list(...))
  places <- do.call(graphics::barplot, c(list(shown$importance), style), quote = TRUE)
  graphics::segments(ends[, 1], places, ends[, 2], places, lwd = 2)
  invisible(x)
}

shortened <- function(labels) {
  labels <- paste(labels)
  ifelse(nchar(labels) > 28, paste0(substr(labels, 1, 25), "..."), labels)
}

# The current margins in inches, with room on the left for these `labels`.
margins_for <- function(labels) {
  width <- max(graphics::strwidth(labels, "inches")) + 0.4
  replace(graphics::par("mai"), 2, min(width, graphics::par("fin")[[1]] / 2))
}
