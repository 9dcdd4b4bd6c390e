# Whether a table has a sample in each row ("rowmajor") or in each column ("colmajor").

check_layout <- function(array.layout) {
  if (identical(array.layout, "columnmajor")) {
    return("colmajor")
  }
  check_choice(array.layout, c("auto", "rowmajor", "colmajor"))
}

# The layout that the kind of `x` settles, or NULL for a matrix.
evident_layout <- function(x) {
  if (is.data.frame(x)) "rowmajor" else if (length(dim(x)) != 2 || length(x) == 1) "colmajor"
}

# Of several inputs, the first table speaks for all.
first_table <- function(x) {
  if (!is_array_list(x)) {
    return(x)
  }
  Find(function(input) length(dim(input)) == 2, x)
}

mx.model.select.layout.train <- function(X, y) {
  X <- first_table(X)
  layout <- evident_layout(X)
  if (!is.null(layout)) {
    return(layout)
  }
  if (is_array_list(y) && length(y) > 0) y <- y[[1]]
  if (is.null(y)) abort_layout(X, "there is no `y` to compare it with")
  counts <- dim_of(y)
  fits <- fits_label(dim(X), y)
  if (!any(fits)) {
    mx_abort(class = "shape", sprintf(
      "`X` has dim %s and `y` has dim %s, so they do not have the same number of samples.",
      format_dim(dim(X)), format_dim(counts)
    ))
  }
  if (all(fits)) abort_layout(X, "both layouts fit `y`")
  if (fits[[2]] && identical(as.numeric(counts), as.numeric(dim(X)))) {
    mx_warn(class = "layout", paste(
      "`X` and `y` have the same dim, so each column is taken as a sample.",
      "Set `array.layout` to \"colmajor\" to confirm that, or to \"rowmajor\"."
    ))
  }
  c("rowmajor", "colmajor")[fits]
}

# Which of a table's two extents could be the number of samples. A label's samples are last, unless
# it is plainly a column or only its rows fit.
fits_label <- function(extents, y) {
  counts <- dim_of(y)
  by_row <- is.data.frame(y) || length(counts) == 2 && counts[[2]] == 1
  fits <- extents == if (by_row) counts[[1]] else last(counts)
  if (!any(fits) && length(counts) == 2) extents %in% counts else fits
}

mx.model.select.layout.predict <- function(X, model) {
  layout <- evident_layout(first_table(X))
  if (!is.null(layout)) {
    return(layout)
  }
  model <- check_model(model)
  inputs <- as_fields(X, "X", "data", check_samples)
  by_column <- lapply(inputs, dim_of)
  by_row <- lapply(by_column, function(dim) if (length(dim) == 2) dim[2:1] else dim)
  layouts <- list(rowmajor = by_row, colmajor = by_column)
  # The weights alone rule one layout out for most networks, in a small part of the time of a plan.
  variables <- model_variables(model, names(inputs))
  feeds <- input_feeds(variables$inputs, names(inputs))
  weights <- model$arg.params[names(model$arg.params) %in% of_kind(variables$kinds, "parameter")]
  fits <- vapply(layouts, function(shapes) {
    native$network_takes(model$symbol, fed_shapes(feeds, shapes), weights)
  }, NA)
  if (sum(fits) == 1) {
    return(names(layouts)[fits])
  }
  misfits <- lapply(layouts, function(shapes) {
    tryCatch(mxnet_error_shape = identity, {
      prediction_plan(model, shapes)
      NULL
    })
  })
  fits <- vapply(misfits, is.null, logical(1))
  if (all(fits)) abort_layout(first_table(X), "both layouts fit the model")
  if (!any(fits)) {
    mx_abort(class = "shape", sprintf(
      "`X` has dim %s, which does not fit the model.\nBy row: %s\nBy column: %s",
      format_dim(dim(first_table(X))), conditionMessage(misfits$rowmajor),
      conditionMessage(misfits$colmajor)
    ))
  }
  names(misfits)[fits]
}

abort_layout <- function(x, reason) {
  mx_abort(sprintf(
    paste(
      "`X` has dim %s, and %s. Set `array.layout` to \"rowmajor\" if each row is a sample,",
      "or to \"colmajor\" if each column is."
    ),
    format_dim(dim(x)), reason
  ))
}

format_dim <- function(dim) {
  paste(sprintf("%.0f", dim), collapse = " x ")
}
