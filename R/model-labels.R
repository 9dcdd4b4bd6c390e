# Labels that are not numbers, and labels that go nowhere. Whether a loss can represent the numbers
# is checked in the graph, by src/engine/ops/losses/label_checks.h.

# The classes of a factor, character or logical label, and NULL for any other.
label_levels <- function(y) {
  y <- drop_lone_column(y)
  if (is.factor(y) || is.character(y)) {
    levels(as.factor(y))
  } else if (is.logical(y)) {
    c("FALSE", "TRUE")
  }
}

encode_label <- function(y, arg, levels) {
  y <- drop_lone_column(y)
  # factor(y, c(TRUE, FALSE)) numbers its classes the other way round.
  if (is.logical(y) && identical(levels, c("TRUE", "FALSE"))) y <- !y
  if (!is.factor(y) && !is.character(y)) {
    return(if (is.numeric(y)) encode_numbers(y, arg, levels) else y)
  }
  if (is.null(levels)) {
    mx_abort(sprintf("`%s` must be numeric: only a single training label can set classes.", arg))
  }
  codes <- match(y, levels) - 1L
  unseen <- which(is.na(codes) & !is.na(y))
  if (length(unseen) > 0) {
    mx_abort(sprintf(
      "`%s[%.0f]` is \"%s\", which is not a class of the training label.",
      arg, unseen[[1]], as.character(y[[unseen[[1]]]])
    ))
  }
  structure(codes, dim = dim(y))
}

# After training on factor(y), validation may have `y` itself. Other numbers count classes from 0.
encode_numbers <- function(y, arg, levels) {
  values <- level_values(levels)
  if (is.null(values)) {
    return(y)
  }
  y <- plain_numbers(y, arg)
  codes <- match(y, values) - 1
  if (anyNA(codes)) {
    return(y)
  }
  if (all(y %in% (seq_along(levels) - 1)) && any(codes != y)) {
    mx_abort(sprintf(
      paste(
        "`%s` could hold the training classes themselves (%s), or their positions from 0. Give a",
        "factor: `factor(label)` for the first, or `factor(levels(y)[label + 1])` for the second."
      ),
      arg, toString(levels, width = 60)
    ))
  }
  y[] <- codes
  y
}

# NULL unless every level spells a number.
level_values <- function(levels) {
  values <- suppressWarnings(as.numeric(levels))
  if (length(values) > 0 && !anyNA(values)) values
}

drop_lone_column <- function(y) {
  if (is.data.frame(y) && ncol(y) == 1) y[[1]] else y
}

# A regression would learn the levels' positions in place of the values.
check_takes_classes <- function(symbol, labels, levels) {
  values <- level_values(levels)
  is_numbered_as_is <- identical(levels, c("FALSE", "TRUE")) ||
    identical(values, seq_along(levels) - 1)
  if (is.null(levels) || is_numbered_as_is) {
    return()
  }
  inputs <- native$layer_inputs(symbol)
  is_regression <- inputs$role == "label" &
    inputs$op %in% c("LinearRegressionOutput", "MAERegressionOutput")
  takes_classes <- inputs$role == "label" & !is_regression | inputs$op %in% c("one_hot", "pick")
  # What a loss of the user's takes is not known, but several numbers are seldom its classes.
  wants_numbers <- any(is_regression & inputs$variable %in% labels) ||
    !any(takes_classes) && (any(is_regression & inputs$variable == "") || length(values) > 2)
  if (wants_numbers) {
    mx_abort(sprintf(
      paste(
        "`y` is text or a factor (%s), but the network's loss needs numbers.",
        "Convert it with `as.numeric(as.character(y))`, or classify with SoftmaxOutput."
      ),
      toString(dQuote(levels, FALSE), width = 60)
    ))
  }
}

# The engine's message is about numbers, which the user did not give.
explain_levels <- function(error, levels) {
  if (!is.null(levels) && grepl("Some labels are", conditionMessage(error), fixed = TRUE)) {
    mx_abort(sprintf(
      paste(
        "`y` has %d classes (%s), which is more than the network's loss tells apart. Give a",
        "softmax one unit for each class, or remove unused levels with droplevels()."
      ),
      length(levels), toString(dQuote(levels, FALSE), width = 60)
    ))
  }
}

check_y_is_used <- function(symbol, sources, roles, metric) {
  fields <- names(sources$train$shapes)
  scored <- if (!is.null(metric) && length(roles$labels) == 0) label_field(fields)
  unused <- setdiff(names(sources$y), fields[c(role_feeds(roles, sources$train), scored)])
  is_dummy <- identical(unused, "label") && is_dummy_label(sources$y$label, sources$X, symbol)
  if (length(unused) > 0 && !is_dummy) {
    mx_abort(sprintf(
      "No variable of the network takes `%s`. Name one in `output.names`, or leave it out.",
      if (identical(unused, "label")) "y" else paste0("y$", unused[[1]])
    ))
  }
}

# MXNet demanded a `y` even of an autoencoder. If a variable is left that could have taken it,
# starting_params() still says so.
is_dummy_label <- function(y, inputs, symbol) {
  y <- as.array(y)
  alike <- Filter(function(x) length(x) == length(y), inputs)
  is_input <- function(x) isTRUE(all.equal(c(as.array(x)), c(y), 1e-6, check.attributes = FALSE))
  layers <- native$layer_inputs(symbol)
  # Where the target is the input, only a `y` of its size can have been meant to replace it.
  rebuilds_input <- any(layers$role == "label" & layers$variable %in% names(inputs))
  all(y == y[[1]]) || any(vapply(alike, is_input, NA)) || rebuilds_input && length(alike) == 0
}

# Scripts for MXNet pass `y` beside an iterator that has the same labels.
check_y_beside_iterator <- function(iter, source, y) {
  field <- names(source$shapes)[label_field(names(source$shapes))]
  advice <- "`X` is an iterator, so the labels must come from it, and not from `y`."
  if (is.na(field)) mx_abort(advice)
  if (is.null(source$handle) || !inherits(iter, "Rcpp_MXArrayDataIter") || !is.numeric(y)) {
    return(mx_warn(advice, "unused"))
  }
  own <- sort(mx.io.extract(iter, field))
  if (!isTRUE(all.equal(own, sort(as.double(plain_numbers(y))), tolerance = 1e-6))) mx_abort(advice)
}
