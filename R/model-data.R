# Turns what users give as `X`, `y` and `eval.data` into sources of batches. A source is a list of
#   iter    the iterator,
#   handle  the same for C++ to drive, or NULL if the user wrote it,
#   shapes  the dim of each field of a batch, by name,
#   first_batch  of an iterator that the user wrote,
#   varies  TRUE if those dims may change from batch to batch,
#   bucket  the name of the bucket that they belong to, if the iterator gives one.

iterator_source <- function(iter, arg) {
  handle <- native_iterator(iter)
  if (!is.null(handle)) {
    return(list(iter = iter, handle = handle, shapes = native$batch_shapes(handle)))
  }
  iter$reset()
  if (!has_next_batch(iter)) mx_abort(sprintf("The iterator `%s` has no batches.", arg))
  batch <- iter$value()
  if (!is_named_list(batch) || length(batch) == 0) {
    abort_argument(batch, paste0(arg, "$value()"), "a named list of arrays")
  }
  batch <- mx.util.filter.null(batch)
  list(iter = iter, shapes = lapply(batch, dim_of), first_batch = batch)
}

# `$` on a reference object is an error for a field that it lacks.
member <- function(iter, name) {
  if (is.environment(iter)) as.environment(iter)[[name]] else iter[[name]]
}

has_next_batch <- function(iter) {
  check_flag(iter$iter.next(), "iter.next()")
}

# `data` and `label` come from as_fields(). The iterator knows each field by the user's name for it,
# which is the one that its errors should give.
array_source <- function(data, label, batch_size, shuffle) {
  fields <- c(data, label)
  args <- c(attr(data, "args"), attr(label, "args"))
  counts <- vapply(fields, sample_count, numeric(1))
  if (any(counts != counts[[1]])) {
    odd <- which(counts != counts[[1]])[[1]]
    mx_abort(class = "shape", sprintf(
      "`%s` has %.0f samples, but `%s` has %.0f. Check `array.layout`.",
      args[[1]], counts[[1]], args[[odd]], counts[[odd]]
    ))
  }
  iter <- array_iterator(stats::setNames(fields, args), batch_size, shuffle, share = TRUE)
  source <- iterator_source(iter, args[[1]])
  names(source$shapes) <- names(fields)
  source
}

# A named list of arrays with samples last, from one array or a named list of them.
as_fields <- function(x, arg, field, convert) {
  if (is.null(x)) {
    return(list())
  }
  if (is_array_list(x)) {
    if (!is_named_list(x) || length(x) == 0) abort_argument(x, arg, "an array or a named list")
    args <- paste0(arg, "$", names(x))
  } else {
    x <- stats::setNames(list(x), field)
    args <- arg
  }
  structure(Map(convert, x, args), args = args)
}

data_fields <- function(x, arg, layout) {
  if (is.null(x)) abort_argument(x, arg, "a numeric array, a data frame or an iterator")
  as_fields(x, arg, "data", function(x, arg) {
    check_samples(x, arg)
    samples_last(x, arg, by_row = layout == "rowmajor")
  })
}

label_fields <- function(y, arg, count, levels) {
  as_fields(y, arg, "label", function(y, arg) {
    y <- check_samples(encode_label(y, arg, levels), arg, "a vector, an array or a data frame")
    by_row <- is.data.frame(y) && nrow(y) == count || sample_count(y) != count
    samples_last(y, arg, by_row = by_row && dim_of(y)[[1]] == count)
  })
}

check_samples <- function(x, arg, expected = "a numeric array, a data frame or an iterator") {
  if (!(is.numeric(x) || is.logical(x) || is.data.frame(x) || is.mx.ndarray(x))) {
    abort_argument(x, arg, expected)
  }
  if (any(dim_of(x) == 0)) mx_abort(sprintf("`%s` is empty.", arg), "shape")
  x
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
  if (!is.factor(y) && !is.character(y)) {
    return(y)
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

drop_lone_column <- function(y) {
  if (is.data.frame(y) && ncol(y) == 1) y[[1]] else y
}

# The sources for training and validation, and the label's classes.
training_sources <- function(X, y, eval.data, batch_size, layout) {
  levels <- NULL
  if (is.mx.dataiter(X)) {
    train <- iterator_source(X, "X")
  } else {
    if (layout == "auto") layout <- mx.model.select.layout.train(X, y)
    levels <- label_levels(y)
    data <- data_fields(X, "X", layout)
    count <- sample_count(data[[1]])
    label <- label_fields(y, "y", count, levels)
    train <- array_source(data, label, min(batch_size, count), "always")
  }
  list(train = train, eval = validation_source(eval.data, train, layout, levels), levels = levels)
}

# It keeps the training batch size, which a symbol may have built in.
validation_source <- function(eval.data, train, layout, levels) {
  if (is.null(eval.data)) {
    return(NULL)
  }
  if (is.mx.dataiter(eval.data)) {
    return(iterator_source(eval.data, "eval.data"))
  }
  if (!is_array_list(eval.data) || is.null(eval.data[["data"]])) {
    abort_argument(eval.data, "eval.data", "an iterator or `list(data =, label =)`")
  }
  if (layout == "auto") {
    layout <- mx.model.select.layout.train(eval.data[["data"]], eval.data[["label"]])
  }
  if (is.null(eval.data[["label"]]) && "label" %in% names(train$shapes)) {
    mx_abort("`eval.data` has no `label`, but the training data has.")
  }
  data <- data_fields(eval.data[["data"]], "eval.data$data", layout)
  label <- label_fields(eval.data[["label"]], "eval.data$label", sample_count(data[[1]]), levels)
  array_source(data, label, batch_size_of(train), "never")
}

mx.model.init.iter <- function(X, y, batch.size, is.train) {
  if (is.mx.dataiter(X)) {
    return(X)
  }
  is.train <- check_flag(is.train)
  count <- sample_count(check_samples(X, "X"))
  if (is.null(y) && is.train) mx_abort("Training on an array needs the labels, `y`.")
  label <- if (is.null(y)) numeric(count) else encode_label(y, "y", label_levels(y))
  array_iterator(
    list(data = X, label = label), min(check_size(batch.size, min = 1), count),
    if (is.train) "always" else "never"
  )
}

batch_size_of <- function(source) {
  last(source$shapes[[1]])
}

sample_count <- function(x) {
  as.numeric(last(dim_of(x)))
}

dim_of <- function(x) {
  if (is.null(dim(x))) length(x) else dim(x)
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
