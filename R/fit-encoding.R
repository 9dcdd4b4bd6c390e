# Turns the predictors of mx.fit() into what a network takes, in the same way for later data.
# An encoding is a list of
#   variables  for a formula, the expression of each predictor, and `env` to evaluate them in,
#   columns    the names that new data must have, or NULL to go by position,
#   kinds      for each predictor, its `levels`, or its `width` in numbers and its `unit`,
#   dim        instead of all those, the dim of one sample of an array, and its `dimnames`,
#   center, scale, limit  the scaling of the encoded numbers,
#   undamped   a second scaling for some `rows` of those, which gives further inputs.

# The `x`, `y` and `target` name of a formula, the start of its `encoding`, and the `rows` of `data`
# that `na.action` has kept.
formula_data <- function(formula, data, na.action) {
  if (length(formula) != 3) mx_abort("`formula` needs a target, as in `y ~ .`.")
  if (is.matrix(data)) data <- as.data.frame(plain_integers(data))
  if (!is.list(data) && !is.null(data)) abort_argument(data, "data", "a data frame")
  frame <- as_mx_error(stats::model.frame(formula, plain_integers(data), na.action = NULL))
  terms <- attr(frame, "terms")
  check_uncensored(frame[[1]], names(frame)[[1]])
  if (!is.null(attr(terms, "offset"))) mx_abort("`formula` cannot have an offset.")
  if (length(attr(terms, "factors")) == 0) mx_abort("`formula` has no predictors.")
  used <- setdiff(which(rowSums(attr(terms, "factors")) > 0), 1)
  variables <- stats::setNames(as.list(attr(terms, "predvars"))[used + 1], names(frame)[used])
  # The environment may hold large objects, which saving the fit would write.
  env <- if (all(vapply(variables, is.name, NA))) emptyenv() else environment(formula)
  rows <- nrow(frame)
  is_column <- function(name) {
    name %in% names(data) || NROW(get0(name, environment(formula))) == rows
  }
  columns <- Filter(is_column, unique(unlist(lapply(variables, all.vars))))
  frame[["(row)"]] <- seq_len(rows)
  frame <- as_mx_error(match.fun(na.action)(plain_integers(frame)))
  list(
    x = frame[used], y = frame[[1]], target = names(frame)[[1]], rows = frame[["(row)"]],
    encoding = list(variables = variables, env = env, columns = columns)
  )
}

# Converts an integer64, or those in a list, before R's arithmetic or subscripts can lose its
# meaning. Other classes stay, since a formula may need them.
plain_integers <- function(x) {
  if (!is.list(x)) {
    return(if (inherits(x, "integer64")) plain_numbers(x) else x)
  }
  for (i in which(vapply(x, inherits, NA, "integer64"))) x[[i]] <- plain_numbers(x[[i]])
  x
}

is_sample_array <- function(x) {
  length(dim(x)) > 2
}

as_table <- function(x, arg) {
  x <- if (is.mx.ndarray(x)) as.array(x) else plain_integers(x)
  if (is.data.frame(x)) {
    return(as.data.frame(x))
  }
  if (is.null(x) || !is.atomic(x) || is_sample_array(x)) {
    abort_argument(x, arg, "a data frame or a matrix, with a sample in each row")
  }
  if (length(dim(x)) < 2) list2DF(list(V1 = x)) else as.data.frame.matrix(x)
}

# For `x` without a formula. Columns go by name if each has its own.
start_encoding <- function(x) {
  if (is_sample_array(x)) {
    return(list(dim = utils::head(dim(x), -1), dimnames = column_names(x)))
  }
  names <- colnames(x)
  list(columns = if (!anyNA(names) && all(nzchar(names)) && !anyDuplicated(names)) names)
}

predictor_kind <- function(values, name) {
  if (is.factor(values) || is.character(values) && is.null(dim(values))) {
    return(list(levels = levels(factor(values, exclude = NULL))))
  }
  if (!is.numeric(unclass(values)) && !is.logical(values)) {
    abort_argument(values, name, "numeric, logical, a factor, text or dates")
  }
  list(width = NCOL(values), unit = unit_of(values))
}

unit_of <- function(values) {
  c(intersect(c("Date", "POSIXct", "difftime"), class(values)), "numeric")[[1]]
}

# Features by samples. A missing value gives NA.
encode_predictor <- function(values, kind, name) {
  if (!is.null(kind$levels)) {
    return(encode_levels(values, kind$levels, name))
  }
  is_numeric <- !is.factor(values) && (is.numeric(unclass(values)) || is.logical(values))
  fits <- is_numeric && unit_of(values) == kind$unit || is.atomic(values) && all(is.na(values))
  if (!fits || NCOL(values) != kind$width) {
    expected <- if (kind$width > 1) sprintf("a matrix of %d columns", kind$width) else kind$unit
    abort_argument(values, name, paste(expected, "as in training"))
  }
  if (inherits(values, "difftime")) units(values) <- "secs"
  if (is_numeric) values <- plain_numbers(values, name)
  t(matrix(as.double(values), ncol = kind$width))
}

encode_levels <- function(values, levels, name) {
  if (!is.atomic(values) || NCOL(values) > 1) abort_argument(values, name, "a factor or text")
  codes <- match(as.character(values), levels)
  new <- unique(as.character(values[is.na(codes) & !is.na(values)]))
  if (length(new) > 0) {
    mx_abort(sprintf(
      "`%s` has the new level%s %s. The training data had %s.",
      name, if (length(new) > 1) "s" else "", quote_names(new), quote_names(levels)
    ))
  }
  indicators <- matrix(0, length(levels), length(codes))
  known <- which(!is.na(codes))
  indicators[cbind(codes[known], known)] <- 1
  indicators[, is.na(codes)] <- NA
  indicators
}

encode_table <- function(table, kinds) {
  do.call(rbind, unname(Map(encode_predictor, table, kinds, names(kinds))))
}

# Names the first value that `is_bad()`, by its row's name.
check_values <- function(table, is_bad, advice = "") {
  for (i in seq_along(table)) {
    at <- which(is_bad(table[[i]]))
    if (length(at) > 0) {
      mx_abort(sprintf(
        "`%s` is %s in row %s.%s", names(table)[[i]], format(table[[i]][[at[[1]]]]),
        row.names(table)[[(at[[1]] - 1) %% nrow(table) + 1]], advice
      ))
    }
  }
}

check_complete <- function(table) {
  check_values(table, is.na, " Fill it in, or give a formula and `na.action = na.omit`.")
  check_values(table, is.infinite)
}

# The completed `encoding`, and the training predictors as `x`: scaled, with samples last.
learn_encoding <- function(x, encoding, scale, symbol, is_perceptron) {
  scaling <- no_scaling
  if (!is.null(encoding$dim)) {
    x <- sample_array_values(x, "x")
    check_array_values(x, "x", !is.finite(x))
    if (scale) scaling <- learn_array_scaling(x, encoding$dim, symbol)
  } else {
    table <- as_table(x, "x")
    if (length(table) == 0) mx_abort("`x` has no columns.", "shape")
    encoding$kinds <- Map(predictor_kind, table, names(table))
    check_complete(table)
    x <- encode_table(table, encoding$kinds)
    if (scale) {
      scaling <- learn_scaling(x, seq_len(nrow(x)))
      # A rare level would otherwise give a huge input.
      scaling$scale[is_indicator(encoding$kinds)] <- 1
      if (is_perceptron) encoding$undamped <- learn_undamped(x, scaling)
    }
  }
  encoding <- c(encoding, scaling)
  list(encoding = encoding, x = network_inputs(x, encoding))
}

network_inputs <- function(x, encoding) {
  inputs <- standardise(x, encoding)
  undamped <- encoding$undamped
  if (is.null(undamped)) {
    return(inputs)
  }
  rbind(inputs, standardise(x[undamped$rows, , drop = FALSE], undamped))
}

check_array_values <- function(x, arg, is_bad) {
  if (any(is_bad)) {
    at <- arrayInd(which.max(is_bad), dim(x))
    mx_abort(sprintf("`%s[%s]` is %s.", arg, toString(at), x[at]))
  }
}

is_indicator <- function(kinds) {
  widths <- vapply(kinds, function(kind) max(kind$width, length(kind$levels)), 0)
  rep(vapply(kinds, function(kind) !is.null(kind$levels), NA), widths)
}

sample_array_values <- function(x, arg) {
  if (!is_array(x)) abort_argument(x, arg, "a numeric array with samples last")
  as.array(plain_numbers(x, arg))
}

# As learn_encoding()'s `x`, for new data.
apply_encoding <- function(newdata, encoding) {
  if (is.null(encoding$dim)) {
    table <- new_predictors(newdata, encoding)
    x <- encode_table(table, encoding$kinds)
    check_values(table, is.infinite)
  } else {
    x <- sample_array_values(newdata, "newdata")
    if (!identical(as.double(utils::head(dim(x), -1)), as.double(encoding$dim))) {
      mx_abort(class = "shape", sprintf(
        "`newdata` has dim %s, but the model takes %s x n.",
        format_dim(dim(x)), format_dim(encoding$dim)
      ))
    }
    check_array_values(x, "newdata", is.infinite(x))
    x <- in_training_order(x, encoding[["dimnames"]])
  }
  network_inputs(x, encoding)
}

in_training_order <- function(x, trained) {
  given <- column_names(x)
  if (is.null(trained) || is.null(given)) {
    return(x)
  }
  orders <- Map(column_order, given, trained, "newdata")
  subscripts <- Map(
    function(order, extent) if (is.null(order)) seq_len(extent) else order,
    c(orders, list(NULL)), dim(x)
  )
  do.call(`[`, c(list(x), subscripts, drop = FALSE))
}

new_predictors <- function(newdata, encoding) {
  table <- as_table(newdata, "newdata")
  goes_by_position <- is.null(encoding$columns) || is.null(colnames(newdata))
  if (is.null(encoding$variables) && goes_by_position) {
    if (length(table) != length(encoding$kinds)) {
      mx_abort(class = "shape", sprintf(
        "`newdata` has %s, but the training data had %d.",
        count_of(length(table), "column"), length(encoding$kinds)
      ))
    }
    return(table)
  }
  lacking <- setdiff(encoding$columns, names(table))
  if (length(lacking) > 0) mx_abort(sprintf("`newdata` has no column %s.", quote_names(lacking)))
  if (is.null(encoding$variables)) {
    return(table[encoding$columns])
  }
  values <- as_mx_error(lapply(encoding$variables, eval, table, encoding$env))
  structure(plain_integers(values), class = "data.frame", row.names = attr(table, "row.names"))
}

print_encoding <- function(encoding) {
  print_names("Target", encoding$target)
  if (is.null(encoding$dim)) {
    print_names("Predictors", names(encoding$kinds))
  } else {
    print_names("Samples", format_dim(encoding$dim))
  }
}
