# Turns the target of mx.fit() into labels. A target is a list of the `label` with samples last, and
# either the `levels` of classes or the `center` and `scale` of numbers.

# Numbers are left as they are, until scale_target().
encode_target <- function(y, name, rows, row_names) {
  y <- target_values(y, name)
  levels <- if (NCOL(y) == 1) label_levels(y)
  if (is.null(levels) && (!is.numeric(y) || is_sample_array(y))) {
    abort_argument(y, name, "a factor, or numbers with a sample in each row")
  }
  if (NROW(y) != rows) {
    mx_abort(sprintf("`x` has %.0f samples, but `y` has %.0f.", rows, NROW(y)), "shape")
  }
  if (is.null(levels)) y <- plain_numbers(y, name)
  check_complete(structure(
    stats::setNames(list(y), name),
    class = "data.frame", row.names = if (is.null(row_names)) seq_len(rows) else row_names
  ))
  if (is.null(levels)) {
    label <- t(matrix(as.double(y), rows))
    return(list(center = rep(0, NCOL(y)), scale = 1, label = label, names = colnames(y)))
  }
  if (length(unique(y)) < 2) mx_abort(sprintf("`%s` has only one class.", name))
  list(label = match(as.character(y), levels) - 1, levels = levels, is_ordered = is.ordered(y))
}

target_values <- function(y, name) {
  y <- drop_lone_column(if (is.mx.ndarray(y)) as.array(y) else y)
  for (column in if (is.data.frame(y)) y else list(y)) check_uncensored(column, name)
  y <- plain_integers(y)
  if (is.data.frame(y)) as.matrix(y) else y
}

check_uncensored <- function(y, name) {
  if (inherits(y, c("Surv", "Surv2", "Hist"))) {
    mx_abort(class = "unsupported", sprintf(
      paste(
        "`%s` is a censored time, for which mx.fit() has no loss. Give `cbind(time, status)` as",
        "the target, and a `symbol` with a loss of your own that accounts for censoring."
      ),
      name
    ))
  }
}

# Outliers are not limited as those of a predictor are, since that would bias the predicted mean.
scale_target <- function(target, is_robust) {
  spread <- target_spread(target$label, is_robust)
  target[names(spread)] <- spread
  target$label <- standardise(target$label, spread)
  target
}

# For a loss that `is_robust` to a few outliers, the scale is that of the other values.
target_spread <- function(label, is_robust) {
  spreads <- lapply(seq_len(nrow(label)), function(i) {
    is_out <- is_outlier(label[i, ])
    if (sum(is_out) > max(1, 0.05 * length(is_out))) is_out <- FALSE
    whole <- row_spread(label[i, , drop = FALSE])
    rest <- row_spread(label[i, !is_out, drop = FALSE])
    if (!is_robust && whole$scale > 10 * rest$scale) warn_wild_target(label[i, is_out])
    if (is_robust) rest else whole
  })
  scale <- vapply(spreads, `[[`, 0, "scale")
  list(center = vapply(spreads, `[[`, 0, "center"), scale = replace(scale, scale == 0, 1))
}

warn_wild_target <- function(values) {
  mx_warn(class = "outliers", sprintf(
    paste(
      "The target's value %s is so far from the rest that it will decide the fit. Set it to NA if",
      "it is a mistake or a code, and otherwise consider the target's logarithm."
    ),
    format(values[[which.max(abs(values))]])
  ))
}
