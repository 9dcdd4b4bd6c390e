# Gathers what mx.fit() was given, by a formula or not, into one list:
#   x, y       the predictors and the target of every row, and `target`, the name of the latter,
#   weights, offset  a number for every row, or NULL,
#   rows       the positions of the rows that `subset` and `na.action` leave,
#   validation.rows  the positions that the user holds out, or NULL,
#   encoding   the start of the encoding: see fit-encoding.R,
#   terms, na.action  as lm() keeps them.
# The predictors are never cut down to `rows`, which would copy a large table.

plain_data <- function(x, y) {
  list(
    x = if (is_sample_array(x)) sample_array_values(x, "x") else as_table(x, "x"), y = y,
    target = "y", encoding = start_encoding(x)
  )
}

# Completes the list. Without an `na.action` of the user's, only the rows that lack something other
# than a table's predictor count as incomplete. Nothing can stand in for a missing image or text.
choose_rows <- function(given, weights, subset, validation.rows, na.action) {
  if (!is.null(na.action) && !is_string(na.action)) check_function(na.action)
  count <- if (is_sample_array(given$x)) sample_count(given$x) else nrow(given$x)
  given$y <- target_values(given$y, given$target, count)
  if (is_streamed(given$encoding)) given <- without_row_names(given)
  given$weights <- check_weights(weights, count)
  given$rows <- if (is.null(subset)) seq_len(count) else row_positions(subset, count, "subset")
  if (!is.null(validation.rows)) {
    given$validation.rows <- row_positions(validation.rows, count, "validation.rows")
  }
  others <- mx.util.filter.null(list(given$y, `(weights)` = given$weights, offset = given$offset))
  names(others)[[1]] <- given$target
  row_names <- if (is.data.frame(given$x)) attr(given$x, "row.names") else seq_len(count)
  frame <- function(columns, rows) {
    structure(lapply(columns, rows_at, rows), class = "data.frame", row.names = row_names[rows])
  }
  needs_predictors <- !is.null(na.action) || is_streamed(given$encoding)
  examined <- c(others, if (needs_predictors && is.data.frame(given$x)) given$x)
  kept <- as_mx_error(match.fun(c(na.action, getOption("na.action", "na.omit"))[[1]])(
    frame(c(examined, list(`(row)` = seq_len(count))), given$rows)
  ))
  given$rows <- kept[["(row)"]]
  given$na.action <- attr(kept, "na.action")
  if (length(given$rows) < 2) {
    mx_abort(class = "shape", paste0(
      sprintf("Fitting needs at least 2 samples, not %d.", length(given$rows)),
      if (length(given$na.action) > 0) " The others have missing values."
    ))
  }
  others <- frame(lapply(others, unclass), given$rows)
  check_values(others, is.na, " Fill it in, or use `na.action = na.omit`.")
  check_values(others, is.infinite)
  given
}

# sapply() names its results after the texts or the files, which a fit must not keep.
without_row_names <- function(given) {
  if (is.data.frame(given$x)) row.names(given$x) <- NULL
  if (length(dim(given$y)) == 2) rownames(given$y) <- NULL else names(given$y) <- NULL
  given$offset <- unname(given$offset)
  given
}

rows_at <- function(x, rows) {
  if (is.null(x) || identical(rows, seq_len(NROW(x)))) {
    x
  } else if (length(dim(x)) == 2) {
    x[rows, , drop = FALSE]
  } else {
    x[rows]
  }
}

row_positions <- function(rows, count, arg) {
  if (is.logical(rows) && length(rows) == count) {
    return(unname(which(rows)))
  }
  is_valid <- is.numeric(rows) && !anyNA(rows) && all(rows == round(rows) & abs(rows) <= count) &&
    (all(rows > 0) || all(rows < 0))
  if (!is_valid) {
    abort_argument(rows, arg, sprintf("a logical value for each of %.0f rows, or positions", count))
  }
  seq_len(count)[rows]
}

check_weights <- function(weights, count) {
  if (is.null(weights)) {
    return(NULL)
  }
  values <- as.double(plain_numbers(weights, "weights"))
  if (length(values) != count || any(values < 0, na.rm = TRUE)) {
    abort_argument(weights, "weights", sprintf("%.0f numbers, none of them negative", count))
  }
  values
}

# Names the first value that `is_bad()`, by its row's name.
check_values <- function(table, is_bad, advice = "", rows = seq_len(nrow(table))) {
  for (i in seq_along(table)) {
    values <- rows_at(table[[i]], rows)
    at <- which(is_bad(values))
    if (length(at) > 0) {
      mx_abort(sprintf(
        "`%s` is %s in row %s.%s", names(table)[[i]], format(values[[at[[1]]]]),
        row.names(table)[[rows[[(at[[1]] - 1) %% length(rows) + 1]]]], advice
      ))
    }
  }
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

# After do.call() a call holds whole data sets, and formulas and losses with their environments. The
# text of a function refers to its whole source file.
light_call <- function(call) {
  call[[1]] <- quote(mx.fit)
  for (i in seq_along(call)[-1]) {
    value <- call[[i]]
    if (inherits(value, "formula")) {
      call[[i]] <- as.call(as.list(unclass(value)))
    } else if (callee_of(value) == "function") {
      call[[i]] <- call("function", value[[2]], body(utils::removeSource(eval(value))))
    } else if (is_heavy(value, names(call)[[i]])) {
      call[[i]] <- as.name(sprintf("<%s>", names(call)[[i]]))
    }
  }
  call
}

is_heavy <- function(value, name) {
  if (is.function(value)) {
    return(name == "loss")
  }
  !is.language(value) && utils::object.size(value) > 1000
}
