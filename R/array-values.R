# R's functions work on three kinds of value that R cannot read: arrays, the traced values that
# stand for them in a transformed function, and symbols. One definition serves all three, since it
# only applies operators. Those that R's meaning needs are in src/engine/ops/generics.

is_traced <- function(x) inherits(x, "MXTracer")

is_engine_value <- function(x) inherits(x, c("MXNDArray", "Rcpp_MXSymbol"))

# Whether its numbers do not exist yet.
is_deferred <- function(x) inherits(x, c("MXTracer", "Rcpp_MXSymbol"))

any_of <- function(values, test) {
  for (value in values) {
    if (test(value)) {
      return(TRUE)
    }
  }
  FALSE
}

# `inputs` has at least one engine value, and `...` the operator's parameters.
apply_operator <- function(operator, inputs, ...) {
  names(inputs) <- NULL
  if (!any_of(inputs, is.mx.symbol)) {
    return(native$nd_invoke(operator, c(inputs, list(...))))
  }
  native$symbol_create(operator, c(as_symbols(inputs), list(...)))
}

as_symbols <- function(inputs) {
  like <- Find(is.mx.symbol, inputs)
  lapply(inputs, function(x) {
    if (is.mx.symbol(x) || !is.numeric(x) && !is.logical(x)) {
      return(x)
    }
    if (length(x) > 1024) {
      mx_abort("A constant in a symbol has at most 1,024 numbers. Give larger data as a variable.")
    }
    numbers <- as.double(plain_numbers(x))
    # As text, since a parameter's NA would mean "None".
    values <- ifelse(is.na(numbers), "nan", tolower(sprintf("%.17g", numbers)))
    native$symbol_create("_r_constant", list(
      like,
      values = sprintf("(%s)", paste(values, collapse = ", ")), shape = extents_of(x)
    ))
  })
}

# The dim, or a vector's length. `user` is the function that needs it.
extents_of <- function(x, user = "this") {
  if (is.mx.ndarray(x)) {
    native$nd_dim(x)
  } else if (is.mx.symbol(x)) {
    refuse_dims(user)
  } else if (is.null(dim(x))) {
    length(x)
  } else {
    dim(x)
  }
}

refuse_dims <- function(user) {
  refuse_trace(sprintf(
    paste(
      "A symbol has no dim until it is bound, so %s does not work on one. Arithmetic, positive",
      "subscripts, mean() and colSums() are among those that do."
    ),
    user
  ))
}

# Labels are a vector's names or an array's dimnames. Of the engine's values only traced ones keep
# them, along with whether they are logical.
labels_of <- function(x) {
  if (is_engine_value(x)) {
    attr(x, "labels")
  } else if (length(dim(x)) > 1) {
    dimnames(x)
  } else {
    names(x)
  }
}

is_traced_logical <- function(x) is.mx.ndarray(x) && !is.null(attr(x, "is_logical"))

# For a result that nothing else refers to yet. `labels` is evaluated only if it is kept.
labelled <- function(result, labels, is_logical = FALSE) {
  if (is_traced(result)) {
    if (!is.null(labels) && any(lengths(labels) > 0)) attr(result, "labels") <- labels
  }
  if (is_logical && is_tracing()) attr(result, "is_logical") <- TRUE
  result
}

# As R labels an elementwise result: after the first of the `operands` that is like it.
labelled_like <- function(result, operands, is_logical = FALSE) {
  is_source <- function(x) !is.null(labels_of(x)) && identical(extents_of(x), extents_of(result))
  labelled(result, labels_of(Find(is_source, operands)), is_logical)
}

map_elements <- function(x, operator, ..., is_logical = FALSE) {
  labelled(apply_operator(operator, list(x), ...), labels_of(x), is_logical)
}

with_labels <- function(values, labels) {
  if (is.list(labels)) dimnames(values) <- labels else names(values) <- labels
  values
}

# The positions of the elements of `x`, as a plain array like it. R's own functions can rearrange
# those, which gives their rules for dims and names.
positions_in <- function(x, user = "this") {
  extents <- extents_of(x, user)
  positions <- seq_len(prod(extents))
  if (length(extents) > 1) dim(positions) <- extents
  with_labels(positions, labels_of(x))
}

# The elements of `x` at `positions`, with the dim and the labels of those.
elements_at <- function(x, positions) {
  if (length(positions) == 0) {
    return(empty_selection(x, positions))
  }
  taken <- apply_operator("_r_take", list(x, as.vector(positions)), is_checked = TRUE)
  reshaped(taken, extents_of(positions), labels_of(positions), is_traced_logical(x))
}

# The engine's arrays have elements, so in a trace R's own empty array stands in.
empty_selection <- function(x, positions) {
  if (!is_traced(x)) {
    mx_abort("That selects nothing, but an MXNDArray has at least one element.", "shape")
  }
  positions + 0
}

# For a result whose names would depend on the numbers.
with_unknown_names <- function(result, x) {
  if (is_traced(result) && has_names(x)) attr(result, "has_unknown_names") <- TRUE
  result
}

has_names <- function(x) !is.null(known_names(x)) || !is.null(attr(x, "has_unknown_names"))

known_names <- function(x) if (!is.list(labels_of(x))) labels_of(x)

# R's numbers with a class, as an operand.
bare_operand <- function(x) {
  if (is.data.frame(x)) x <- as.matrix(plain_numbers(x, "a data frame"))
  if (is.object(x) && !is_engine_value(x)) plain_numbers(x, "an operand") else x
}

# An extent of -1 stands for the rest.
reshaped <- function(x, extents, labels = NULL, is_logical = is_traced_logical(x)) {
  if (is_engine_value(x)) {
    return(labelled(apply_operator("Reshape", list(x), shape = extents), labels, is_logical))
  }
  values <- as.vector(x)
  extents[extents == -1] <- length(values) / -prod(extents)
  if (length(extents) > 1) dim(values) <- extents
  with_labels(values, labels)
}

flattened <- function(x) reshaped(x, -1)

# `x`, but with an error when the work runs if any of `is_wrong` holds.
checked <- function(x, is_wrong, message) {
  result <- apply_operator("_r_check", list(x, is_wrong), message = message)
  labelled(result, labels_of(x), is_traced_logical(x))
}

# R's own complaint, without a call that holds the whole array.
as_mx_error <- function(code) {
  withCallingHandlers(code, error = function(error) {
    if (!inherits(error, "mxnet_error")) mx_abort(conditionMessage(error))
  })
}
