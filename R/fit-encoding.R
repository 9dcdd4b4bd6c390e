# Turns the predictors of mx.fit() into what a network takes, in the same way for later data.
# An encoding is a list of
#   variables  for a formula, the expression of each predictor, those of any `offsets`, and `env`
#              to evaluate them in,
#   columns    the names that new data must have, or NULL to go by position,
#   classes    for a formula, what column_class() gives for each of those. Older fits lack it,
#   kinds      the kind of each predictor: see fit-predictors.R,
#   dim        instead of all those, the dim of one sample of an array, and its `dimnames`,
#   center, scale, limit  the scaling of the encoded numbers,
#   undamped   a second scaling for some `rows` of those, which gives further inputs,
#   fill       for each input, what stands for a missing value. Without it, the result is NA,
#   preprocessing  in place of the last three lines, for files or texts: see fit-inputs.R.

# For `x` without a formula. Columns go by name if each has its own.
start_encoding <- function(x) {
  if (is_sample_array(x)) {
    return(list(dim = utils::head(dim(x), -1), dimnames = column_names(x)))
  }
  names <- colnames(x)
  list(columns = if (!anyNA(names) && all(nzchar(names)) && !anyDuplicated(names)) names)
}

# Completes `encoding` from these `rows` of `x`. See fit-perceptron.R for the `design`.
learn_encoding <- function(x, rows, encoding, scale, design) {
  symbol <- design$body
  if (!is.null(encoding$dim)) {
    check_array_values(x, "x", !is.finite(x))
    scaling <- if (scale) learn_array_scaling(samples_at(x, rows), encoding$dim, symbol)
    return(c(encoding, if (scale) scaling else no_scaling))
  }
  if (length(x) == 0) mx_abort("`x` has no columns.", "shape")
  learned <- learn_predictors(x, rows, !is.null(encoding$columns), scale, design)
  gather <- function(field) unlist(lapply(learned, `[[`, field), use.names = FALSE)
  encoding$kinds <- lapply(learned, `[[`, "kind")
  for (field in names(no_scaling)) encoding[[field]] <- gather(field)
  has_outliers <- which(is.finite(gather("undamped_scale")))
  if (length(has_outliers) > 0) {
    encoding$undamped <- list(rows = has_outliers)
    for (field in names(no_scaling)) {
      encoding$undamped[[field]] <- gather(paste0("undamped_", field))[has_outliers]
    }
  }
  if (is.null(symbol)) {
    encoding$fill <- rep(missing_mark, length(encoding$center) + length(has_outliers))
  } else if (has_embedding(symbol)) {
    # The mean of some words' numbers is no word.
    check_values(x, is.na, " Fill it in, or use `na.action = na.omit`.", rows)
  } else {
    encoding$fill <- gather("mean")
  }
  leave_out_identifiers(encoding)
}

learn_predictors <- function(table, rows, is_named, scale, design) {
  is_row_number <- seq_along(table) == 1 & (is_named && starts_with_row_numbers(table, rows))
  Map(function(values, name, is_row_number) {
    if (is_row_number) {
      return(list(kind = list(width = 0)))
    }
    levels_off <- isFALSE(design$is_linear)
    learn_predictor(rows_at(values, rows), name, scale, is.null(design$body), levels_off)
  }, table, names(table), is_row_number)
}

# The names of the predictors that the network does not see.
left_out_predictors <- function(encoding) {
  names(Filter(function(kind) input_count(kind) == 0, encoding$kinds))
}

leave_out_identifiers <- function(encoding) {
  is_used <- vapply(encoding$kinds, input_count, 0) > 0
  left_out <- quote_names(left_out_predictors(encoding))
  if (!any(is_used)) {
    mx_abort(sprintf(
      "There is no predictor but IDs or free text: %s. %s", left_out, content_advice
    ))
  }
  if (!all(is_used)) {
    message("Left out as IDs or free text, since nearly every value is different: ", left_out, ".")
  }
  if (!is.null(encoding$variables)) {
    needed <- unlist(lapply(c(encoding$variables[is_used], encoding$offsets), variables_in))
    encoding$columns <- intersect(encoding$columns, needed)
  } else if (!is.null(encoding$columns)) {
    encoding$columns <- encoding$columns[is_used]
  }
  encoding
}

# What the network takes for these `rows` of `x`, with samples last. `x` is an array, or a table
# with a column for each of the kinds. It is encoded a column at a time, to need no second copy.
network_inputs <- function(x, rows, encoding) {
  if (!is.null(encoding$dim)) {
    return(standardise(samples_at(x, rows), encoding))
  }
  if (is_streamed(encoding)) {
    return(unread_inputs(encoding$preprocessing, x[[1]], rows, names(x)))
  }
  counts <- vapply(encoding$kinds, input_count, 0)
  undamped <- encoding$undamped
  inputs <- matrix(0, sum(counts) + length(undamped$rows), length(rows))
  scaled <- function(values, scaling, at, place) {
    values <- standardise(values, lapply(scaling[names(no_scaling)], recycled_at, at))
    gaps <- if (!is.null(encoding$fill) && anyNA(values)) which(is.na(values))
    replace(values, gaps, encoding$fill[place][(gaps - 1) %% length(place) + 1])
  }
  for (i in which(counts > 0)) {
    at <- sum(counts[seq_len(i - 1)]) + seq_len(counts[[i]])
    values <- encode_predictor(rows_at(x[[i]], rows), encoding$kinds[[i]], names(counts)[[i]])
    inputs[at, ] <- scaled(values, encoding, at, at)
    for (j in which(undamped$rows %in% at)) {
      place <- sum(counts) + j
      inputs[place, ] <- scaled(values[at == undamped$rows[[j]], ], undamped, j, place)
    }
  }
  inputs
}

# Joins the matrices, with samples last, that `compute()` gives for parts of `rows`. The inputs of a
# large table then need not all be in memory.
by_chunks <- function(rows, compute, size = 2^15) {
  do.call(cbind, lapply(seq(1, max(length(rows), 1), by = size), function(first) {
    compute(rows[seq(first, length.out = min(size, length(rows) - first + 1))])
  }))
}

recycled_at <- function(x, at) {
  x[(at - 1) %% length(x) + 1]
}

samples_at <- function(x, rows) {
  if (is_unread(x)) {
    return(read_images_at(x, rows))
  }
  leading <- utils::head(dim(x), -1)
  if (length(leading) == 0) {
    return(x[rows])
  }
  if (identical(rows, seq_len(sample_count(x)))) {
    return(x)
  }
  if (length(leading) == 1) {
    return(x[, rows, drop = FALSE])
  }
  unname(do.call(`[`, c(list(x), rep(list(TRUE), length(leading)), list(rows, drop = FALSE))))
}

check_array_values <- function(x, arg, is_bad) {
  if (any(is_bad)) {
    at <- arrayInd(which.max(is_bad), dim(x))
    mx_abort(sprintf("`%s[%s]` is %s.", arg, toString(at), x[at]))
  }
}

sample_array_values <- function(x, arg) {
  if (!is_array(x)) abort_argument(x, arg, "a numeric array with samples last")
  as.array(plain_numbers(x, arg))
}

# New data, checked and in the form of the training data: its `x`, `offset` and number of rows.
new_samples <- function(newdata, encoding, arg = "newdata") {
  if (is.null(encoding$dim)) {
    if (is_streamed(encoding)) newdata <- as_input_table(newdata, encoding, arg)
    table <- as_table(newdata, arg)
    x <- new_predictors(table, is.null(colnames(newdata)), encoding, arg)
    if (!is_streamed(encoding)) check_predictors(x, seq_len(nrow(x)), encoding)
    offsets <- as_mx_error(lapply(encoding$offsets, eval, table, encoding$env))
    offset <- Reduce(`+`, lapply(offsets, plain_numbers, "offset"))
    return(list(x = x, offset = offset, count = nrow(x)))
  }
  x <- sample_array_values(newdata, arg)
  if (!identical(as.double(utils::head(dim(x), -1)), as.double(encoding$dim))) {
    mx_abort(class = "shape", sprintf(
      "`%s` has dim %s, but the model takes %s x n.",
      arg, format_dim(dim(x)), format_dim(encoding$dim)
    ))
  }
  check_array_values(x, arg, is.infinite(x))
  list(x = in_training_order(x, encoding[["dimnames"]]), count = sample_count(x))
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

# A table with a column for each of the kinds.
new_predictors <- function(table, is_unnamed, encoding, arg) {
  if (is.null(encoding$variables) && (is.null(encoding$columns) || is_unnamed)) {
    if (length(table) != length(encoding$kinds)) {
      mx_abort(class = "shape", sprintf(
        "`%s` has %s, but the training data had %d.",
        arg, count_of(length(table), "column"), length(encoding$kinds)
      ))
    }
    return(table)
  }
  lacking <- setdiff(encoding$columns, names(table))
  if (length(lacking) > 0) mx_abort(sprintf("`%s` has no column %s.", arg, quote_names(lacking)))
  values <- Map(function(kind, name) {
    if (input_count(kind) == 0) {
      rep(NA, nrow(table))
    } else if (is.null(encoding$variables)) {
      table[[name]]
    } else {
      as_mx_error(eval(encoding$variables[[name]], table, encoding$env))
    }
  }, encoding$kinds, names(encoding$kinds))
  structure(plain_integers(values), class = "data.frame", row.names = attr(table, "row.names"))
}
