#' Partial dependence
#'
#' Gives every row of `data` the same value of a predictor, and averages their predictions. Doing so
#' for a range of values shows how the fit uses that predictor. A second one shows their
#' interaction.
#'
#' This describes the fit, and not what would happen if you changed the predictor. Where predictors
#' are closely related, it asks the fit about rows unlike any that it has seen.
#'
#' Numbers and dates take the values at evenly spaced quantiles of `data`, so that an outlier does
#' not stretch the range. A factor takes its commonest levels. Offsets are those of the rows, and
#' rows without a weight or a prediction are skipped.
#'
#' @inheritParams mx.importance
#' @param data The predictors, as for [predict.MXFit()].
#' @param variables The names of one or two predictors, or a named list of the values to give them.
#' @param size The most values to take for the first and for the second.
#' @param type,quantiles,times What to average, as in [predict.MXFit()]. For classes it is `"prob"`.
#' @param x The result of `mx.partial.dependence()`.
#' @param ... Passed on to [graphics::matplot()].
#' @return A data frame with a column for each of `variables`, the `.output` (a class, a quantile, a
#'   time or a target), and the mean prediction as `.fitted`.
#'
#'   `plot()` draws a curve for each output, and of two classes only the second. With two variables,
#'   it draws a curve for each value of the second, and a panel for each output.
#' @examples
#' set.seed(1)
#' fit <- mx.fit(Ozone ~ ., airquality, epochs = 40)
#' plot(mx.partial.dependence(fit, airquality, "Temp"))
#' plot(mx.partial.dependence(fit, airquality, c("Temp", "Wind")))
#' mx.partial.dependence(fit, airquality, list(Wind = c(5, 10, 15)))
#' @export
mx.partial.dependence <- function(fit, data, variables, size = c(20, 5), type = NULL,
                                  quantiles = NULL, times = NULL, weights = NULL, max.rows = 2000,
                                  ctx = NULL) {
  fit <- check_fit(fit)
  outcome <- fit$encoding$outcome
  if (is.null(type)) type <- numeric_type(outcome)
  check_choice(type, setdiff(
    prediction_types(outcome), c("class", if (predicts_classes(outcome)) "response")
  ))
  check_survival_arguments(type, outcome, quantiles, times)
  ctx <- first_context(ctx)
  data <- explained_data(fit, data, substitute(weights), weights)
  if (missing(variables) || !length(variables) %in% 1:2) {
    mx_abort("`variables` must name one or two predictors.")
  }
  names <- if (is.list(variables)) names(variables) else variables
  columns <- predictor_positions(names, data$predictors, "variables")
  grid <- dependence_grid(data, columns, if (is.list(variables)) variables, size)
  draw_seed()
  rows <- explained_rows(fit, data, max.rows, ctx)
  table <- data$table[rows, , drop = FALSE]
  check_terms_are_by_row(fit$encoding, table, names(columns))
  set_to <- function(table, at) {
    for (i in seq_along(columns)) table[[columns[[i]]]] <- grid[[i]][rep_len(at, nrow(table))]
    table
  }
  if (is.list(variables)) {
    copies <- table[rep(1, nrow(grid)), , drop = FALSE]
    check_given_values(set_to(copies, seq_len(nrow(grid))), columns, fit$encoding)
  }
  shares <- data$weights[rows] / sum(data$weights[rows])
  means <- do.call(rbind, lapply(seq_len(nrow(grid)), function(at) {
    now <- changed_outputs(fit, set_to(table, at), ctx)
    shares %*% as_predictions(now$outputs, now$offset, outcome, type, quantiles, times)
  }))
  outputs <- if (ncol(means) == 1 && is.null(colnames(means))) {
    fit$encoding$target
  } else {
    output_names(means)
  }
  result <- lapply(grid, `[`, rep(seq_len(nrow(grid)), ncol(means)))
  result[c(".output", ".fitted")] <- list(factor(outputs[col(means)], outputs), c(means))
  structure(
    list2DF(result),
    class = c("MXPartialDependence", "data.frame"), label = dependence_label(fit$encoding, type),
    is_binary = length(outcome$levels) == 2 & type == "prob"
  )
}

# A data frame of every combination of the `given` values, or of ones that are typical of the data.
dependence_grid <- function(data, columns, given, size) {
  if (!is.numeric(size) || !length(size) %in% 1:2) abort_argument(size, "size", "one or two counts")
  for (count in size) check_count(count, "size", min = 1, max = 1000)
  values <- Map(function(column, name, size) {
    if (!is.null(dim(column)) && NCOL(column) > 1) {
      mx_abort(sprintf("`%s` is a matrix, so it has no single value.", name), "unsupported")
    }
    if (is.null(given)) {
      typical_values(column[which(data$weights > 0)], name, size)
    } else {
      like_column(given[[name]], column, name)
    }
  }, data$table[columns], names(columns), rep_len(size, length(columns)))
  places <- expand.grid(lapply(unname(values), seq_along))
  list2DF(stats::setNames(Map(`[`, values, places), names(columns)))
}

# They all occur in `column`, so they also suit a term such as `factor(cyl)`.
typical_values <- function(column, name, size) {
  known <- sort(unname(column))
  if (length(known) == 0) mx_abort(sprintf("`%s` has only missing values.", name))
  distinct <- unique(known)
  if (length(distinct) <= size) {
    distinct
  } else if (is.factor(known) || is.character(known)) {
    distinct[sort(order(-tabulate(match(known, distinct)))[seq_len(size)])]
  } else {
    unique(known[ceiling((seq_len(size) - 0.5) / size * length(known))])
  }
}

# A term such as `as.integer(grade)` needs the column's own levels.
like_column <- function(values, column, name) {
  if (!is.atomic(values) || length(values) == 0 || !is.null(dim(values))) {
    abort_argument(values, paste0("variables$", name), "a vector of values")
  }
  if (!is.factor(column)) {
    return(plain_integers(values))
  }
  factor(values, union(levels(column), as.character(values)), ordered = is.ordered(column))
}

# Each row of `table` has one combination of the user's values, in the `columns`. New levels in its
# other columns have had their warning.
check_given_values <- function(table, columns, encoding) {
  x <- new_predictors(table, FALSE, encoding, "variables")
  is_changed <- if (is.null(encoding$variables)) {
    names(encoding$kinds) %in% names(columns)
  } else {
    vapply(encoding$variables, function(code) any(all.vars(code) %in% names(columns)), NA)
  }
  encoding$kinds <- encoding$kinds[is_changed]
  check_predictors(x[is_changed], seq_len(nrow(x)), encoding)
}

# `I(x - mean(x))` is 0 whatever single value `x` has, which would draw a flat line. Such a term
# changes when it is computed for half of the rows.
check_terms_are_by_row <- function(encoding, table, names) {
  for (name in names) {
    halves <- split(order(table[[name]]), seq_len(nrow(table)) > nrow(table) / 2)
    for (code in c(encoding$variables, encoding$offsets)) {
      if (!name %in% all.vars(code)) next
      value_for <- function(rows) as_mx_error(eval(code, table[rows, , drop = FALSE], encoding$env))
      whole <- value_for(seq_len(nrow(table)))
      is_same <- function(rows) {
        isTRUE(all.equal(as.vector(rows_at(whole, rows)), as.vector(value_for(rows))))
      }
      if (!all(vapply(halves, is_same, NA))) {
        mx_abort(sprintf(
          "`%s` depends on other rows than its own. Make it a column of the data, and fit again.",
          deparse1(code)
        ))
      }
    }
  }
}

dependence_label <- function(encoding, type) {
  outcome <- encoding$outcome
  if (type == "prob") {
    "Mean probability"
  } else if (type == "survival") {
    "Mean chance of survival"
  } else if (type == "link") {
    "Mean link"
  } else if (outcome$loss == "weibull") {
    if (type == "quantile") "Mean quantile of the time" else "Mean of the median times"
  } else if (length(outcome$center) > 1 || isFALSE(outcome$is_direct)) {
    "Mean prediction"
  } else {
    paste("Mean prediction of", shortened(encoding$target))
  }
}

#' @rdname mx.partial.dependence
#' @export
plot.MXPartialDependence <- function(x, ...) {
  variables <- setdiff(names(x), c(".output", ".fitted"))
  has_columns <- length(variables) %in% 1:2 && length(x) == length(variables) + 2
  if (!has_columns || !any(is.finite(x$.fitted))) {
    mx_abort("`x` needs the columns that mx.partial.dependence() gave it, and a finite prediction.")
  }
  label <- c(attr(x, "label"), "Mean prediction")[[1]]
  shown <- as.data.frame(x)
  outputs <- unique(as.character(shown$.output))
  if (isTRUE(attr(x, "is_binary"))) {
    outputs <- last(outputs)
    label <- paste(label, "of", shortened(outputs))
    shown <- shown[shown$.output %in% outputs, ]
  }
  if (length(variables) == 1) {
    draw_dependence(shown, variables, ".output", label, list(...))
    return(invisible(x))
  }
  if (length(outputs) > 1) {
    # A page has room for six panels, and more go on further pages.
    columns <- min(length(outputs), if (length(outputs) == 4) 2 else 3)
    old <- graphics::par(mfrow = c(if (length(outputs) > 3) 2 else 1, columns))
    on.exit(graphics::par(old))
  }
  for (output in outputs) {
    ylab <- if (length(outputs) > 1) paste0(label, ": ", shortened(output)) else label
    panel <- shown[shown$.output %in% output, ]
    draw_dependence(panel, variables[[1]], variables[[2]], ylab, list(...))
  }
  invisible(x)
}

# One panel, with the column `along` on its horizontal axis and a curve for each value of `by`.
draw_dependence <- function(table, along, by, ylab, asked) {
  values <- unique(table[[along]])
  is_discrete <- is.factor(values) || is.character(values) || is.logical(values)
  if (!is_discrete) values <- sort(values)
  groups <- unique(table[[by]])
  curves <- matrix(NA_real_, length(values), length(groups))
  places <- cbind(match(table[[along]], values), match(table[[by]], groups))
  curves[places[!is.na(places[, 1]), , drop = FALSE]] <- table$.fitted[!is.na(places[, 1])]
  style <- list(lty = 1, lwd = 2, pch = 16, xlab = along, ylab = ylab, col = curve_colours(groups))
  draw <- if (is_discrete) draw_points else draw_curves
  draw(values, curves, utils::modifyList(style, asked), function(colours) {
    if (length(groups) > 1) label_groups(groups, if (by != ".output") by, colours)
  })
}

wants_axis <- function(style) {
  is.null(style$xaxt) && !isFALSE(style$axes)
}

# Axis() labels dates as dates.
draw_curves <- function(values, curves, style, add_legend) {
  full <- utils::modifyList(list(type = "o", cex = 0.6, xaxt = "n"), style)
  do.call(graphics::matplot, c(list(as.double(values), curves), full), quote = TRUE)
  if (wants_axis(style)) graphics::Axis(values, side = 1)
  add_legend(style$col)
}

draw_points <- function(values, points, style, add_legend) {
  at <- seq_along(values)
  names <- shortened(values)
  defaults <- list(type = "p", cex = 1.3, xaxt = "n", xlim = range(at) + c(-0.5, 0.5))
  full <- utils::modifyList(defaults, style)
  # An axis leaves out labels that would overlap, and a level cannot be told from its neighbours.
  width <- (max(graphics::strwidth(names, "inches")) + 0.15) * length(names)
  is_turned <- width > graphics::par("pin")[[1]]
  if (is_turned) {
    old <- graphics::par(mai = replace(graphics::par("mai"), 1, margins_for(names)[[2]] + 0.3))
    on.exit(graphics::par(old))
    full$xlab <- ""
  }
  do.call(graphics::matplot, c(list(at, points), full), quote = TRUE)
  if (wants_axis(style)) graphics::axis(1, at, names, las = if (is_turned) 2 else 1)
  if (is_turned) graphics::title(xlab = style$xlab, line = graphics::par("mar")[[1]] - 1.5)
  add_legend(style$col)
}

# Values with an order get colours with one.
curve_colours <- function(groups) {
  distinct <- c("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
  is_unordered <- is.character(groups) || is.factor(groups) && !is.ordered(groups)
  if (length(groups) <= if (is_unordered) length(distinct) else 2) {
    distinct[seq_along(groups)]
  } else {
    grDevices::hcl.colors(length(groups) + 1)[seq_along(groups)]
  }
}

# The legend goes above the frame, where no curve can be, in as many columns as fit.
label_groups <- function(groups, title, colours) {
  names <- shortened(if (is.numeric(groups)) signif(groups, 4) else groups)
  width <- 0.8 * (max(graphics::strwidth(names, "inches")) + 2.5 * graphics::par("cin")[[1]])
  graphics::legend(
    "bottom",
    legend = names, title = title, col = colours, pch = 16, bty = "n", inset = c(0, 1), xpd = NA,
    ncol = min(max(floor(graphics::par("pin")[[1]] / width), 1), length(names)), cex = 0.8
  )
}
