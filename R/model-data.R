# Turns what users give as `X`, `y` and `eval.data` into sources of batches. A source is a list of
#   iter    the iterator,
#   handle  the same for C++ to drive, or NULL if the user wrote it,
#   shapes  the dim of each field of a batch, by name,
#   columns the names along the dimensions of those that have any: see model-columns.R,
#   is_given  TRUE if the user made the handle, so that its values have not been checked,
#   first_batch  of an iterator that the user wrote,
#   types   the type of each field, by name, if not all are float32,
#   varies  TRUE if those dims may change from batch to batch,
#   bucket  the name of the bucket that they belong to, if the iterator gives one.

iterator_source <- function(iter, arg) {
  handle <- native_iterator(iter)
  if (!is.null(handle)) {
    columns <- lapply(member(iter, ".dimnames"), without_samples)
    shapes <- native$iterator_dims(handle)
    return(list(iter = iter, handle = handle, shapes = shapes, columns = columns, is_given = TRUE))
  }
  iter$reset()
  if (!has_next_batch(iter)) mx_abort(sprintf("The iterator `%s` has no batches.", arg))
  batch <- iter$value()
  if (!is_named_list(batch) || length(batch) == 0) {
    abort_argument(batch, paste0(arg, "$value()"), "a named list of arrays")
  }
  batch <- mx.util.filter.null(batch)
  list(
    iter = iter, shapes = lapply(batch, dim_of), columns = lapply(batch, column_names),
    first_batch = batch
  )
}

# `$` on a reference object is an error for a field that it lacks.
member <- function(iter, name) {
  if (is.environment(iter)) as.environment(iter)[[name]] else iter[[name]]
}

has_next_batch <- function(iter) {
  check_flag(iter$iter.next(), "iter.next()")
}

# `data` and `label` come from orient_fields(). The iterator knows each field by the user's name
# for it, which is the one that its errors should give. Prediction needs only the `handle`, and
# saves the time of making an `iter`.
array_source <- function(data, label, batch_size, shuffle, needs_iter = TRUE) {
  fields <- c(data, label)
  args <- c(attr(data, "args"), attr(label, "args"))
  counts <- if (length(fields) > 1) vapply(fields, sample_count, numeric(1)) else 0
  if (any(counts != counts[[1]])) {
    odd <- which(counts != counts[[1]])[[1]]
    mx_abort(class = "shape", sprintf(
      "`%s` has %.0f samples, but `%s` has %.0f. Check `array.layout`.",
      args[[1]], counts[[1]], args[[odd]], counts[[odd]]
    ))
  }
  if (shuffle != "never") draw_seed()
  made <- native$iterator_over_arrays(`names<-`(fields, args), batch_size, shuffle, TRUE)
  if (any(nzchar(made$flaws))) mx_abort(made$flaws[nzchar(made$flaws)][[1]])
  handle <- made$handle
  list(
    iter = if (needs_iter) wrap_iterator(handle, "Rcpp_MXArrayDataIter"), handle = handle,
    shapes = `names<-`(native$iterator_dims(handle), names(fields)),
    columns = c(attr(data, "columns"), attr(label, "columns")), has_copy = TRUE
  )
}

# Frees a source's copy of the data. R would keep it until a collection, so that the next call would
# need fresh memory for its own.
release_source <- function(source) {
  if (isTRUE(source$has_copy)) native$iterator_release(source$handle)
}

# A named list of arrays, from one array or a named list of them.
as_fields <- function(x, arg, field, convert) {
  if (is.null(x)) {
    return(list())
  }
  if (is_array_list(x)) {
    if (!is_named_list(x) || length(x) == 0) abort_argument(x, arg, "an array or a named list")
    args <- paste0(arg, "$", names(x))
  } else {
    x <- `names<-`(list(x), field)
    args <- arg
  }
  for (i in seq_along(x)) x[i] <- list(convert(x[[i]], args[[i]]))
  `attr<-`(unclass(x), "args", args)
}

data_fields <- function(x, arg, layout) {
  if (is.null(x)) abort_argument(x, arg, "a numeric array, a data frame or an iterator")
  orient_fields(as_fields(x, arg, "data", check_samples), layout == "rowmajor")
}

label_fields <- function(y, arg, count, levels) {
  fields <- as_fields(y, arg, "label", function(y, arg) {
    check_samples(encode_label(y, arg, levels), arg, "a vector, an array or a data frame")
  })
  orient_fields(fields, vapply(fields, function(y) {
    dim_of(y)[[1]] == count && (is.data.frame(y) || sample_count(y) != count)
  }, NA))
}

# With the samples last, and the `columns` of each.
orient_fields <- function(fields, by_row) {
  if (length(fields) == 0) {
    return(list())
  }
  args <- attr(fields, "args")
  by_row <- rep_len(by_row, length(fields))
  columns <- `names<-`(vector("list", length(fields)), names(fields))
  for (i in seq_along(fields)) {
    columns[i] <- list(column_names(fields[[i]], by_row[[i]]))
    fields[[i]] <- samples_last(fields[[i]], args[[i]], by_row[[i]])
  }
  `attr<-`(fields, "columns", columns)
}

check_samples <- function(x, arg, expected = "a numeric array, a data frame or an iterator") {
  is_numbers <- typeof(x) %in% c("double", "integer", "logical") && !is.factor(x)
  if (!(is_numbers || is.data.frame(x) || is.mx.ndarray(x))) abort_argument(x, arg, expected)
  if (any(dim_of(x) == 0)) mx_abort(sprintf("`%s` is empty.", arg), "shape")
  plain_numbers(x, arg)
}

# Only a table can have a sample in each row: scripts say "rowmajor" of image arrays too.
samples_last <- function(x, arg, by_row) {
  if (!by_row || length(dim(x)) != 2) {
    if (is.data.frame(x)) as.matrix(x) else x
  } else if (is.mx.ndarray(x)) {
    mx.nd.transpose(x)
  } else {
    native$samples_from_rows(x, arg)
  }
}

# The sources for training and validation, the label's classes, and the fields of `y` and `X`.
training_sources <- function(X, y, eval.data, batch_size, layout) {
  levels <- data <- label <- NULL
  if (is.mx.dataiter(X)) {
    train <- iterator_source(X, "X")
    if (!is.null(y)) check_y_beside_iterator(X, train, y)
  } else {
    if (layout == "auto") layout <- mx.model.select.layout.train(X, y)
    levels <- label_levels(y)
    data <- data_fields(X, "X", layout)
    count <- sample_count(data[[1]])
    label <- label_fields(y, "y", count, levels)
    train <- array_source(data, label, min(batch_size, count), "always")
  }
  list(
    train = train, eval = validation_source(eval.data, train, layout, levels), levels = levels,
    y = label, X = data
  )
}

# It keeps the training batch size, which a symbol may have built in.
validation_source <- function(eval.data, train, layout, levels) {
  if (is.null(eval.data)) {
    return(NULL)
  }
  if (is.mx.dataiter(eval.data)) {
    return(iterator_source(eval.data, "eval.data"))
  }
  # MXNet read these with `$`, so scripts have `labels =` too.
  X <- if (is_array_list(eval.data)) eval.data[["data", exact = FALSE]]
  if (is.null(X)) abort_argument(eval.data, "eval.data", "an iterator or `list(data =, label =)`")
  y <- eval.data[["label", exact = FALSE]]
  if (layout == "auto") layout <- mx.model.select.layout.train(X, y)
  if (is.null(y) && "label" %in% names(train$shapes)) {
    mx_abort("`eval.data` has no `label`, but the training data has.")
  }
  data <- data_fields(X, "eval.data$data", layout)
  label <- label_fields(y, "eval.data$label", sample_count(data[[1]]), levels)
  array_source(data, label, batch_size_of(train), "never")
}

# The source, ready to fill the variables of `feeds`. `columns` are those of the training data.
prepare_source <- function(source, symbol, feeds, columns, arg) {
  if (isTRUE(source$is_given)) {
    checked <- feeds[!names(feeds) %in% variables_with_gaps(symbol)]
    check_finite_fields(source$iter, names(source$shapes)[checked])
  }
  match_columns(source, feeds, columns, arg)
}

batch_size_of <- function(source) {
  last(source$shapes[[1]])
}

sample_count <- function(x) {
  as.numeric(last(dim_of(x)))
}

dim_of <- function(x) {
  dim <- dim(x)
  if (is.null(dim)) length(x) else dim
}

last <- function(x) {
  x[[length(x)]]
}

is_array_list <- function(x) {
  is.list(x) && !is.data.frame(x)
}

is_named_list <- function(x) {
  is.list(x) && (length(x) == 0 || !is.null(names(x)) && all(nzchar(names(x))))
}
