# Reads a loss that is written in R. The function is applied to symbols, and each sum() or mean()
# over the rows gives it a new variable, a *total*. That splits it into
#   terms    a symbol of `y` and `prediction`, with an output for each total: what a row adds to it,
#   overall  a symbol of the totals, which gives the function's result.
# Rows can then be weighted, dealt into batches, and left out of a member's fold.

# Symbols get their dims for this many rows. It is a prime above `most_outputs`, so only an extent
# that runs over the rows is a multiple of it.
nominal_rows <- 257

total_names <- function(positions) paste0("total", positions)

# The function is told that there are `count` rows.
trace_loss <- function(f, outcome, count) {
  dims <- list(y = outcome$width, prediction = outcome$outputs)
  dims <- lapply(dims, function(width) c(nominal_rows, width[width > 1]))
  variables <- Map(function(name, columns) {
    variable <- mx.symbol.Variable(name)
    if (!is.null(columns)) attr(variable, "labels") <- list(NULL, columns)
    variable
  }, names(dims), list(outcome$columns, outcome$output_names))
  reading <- list2env(list(dims = dims, count = count, terms = list(), calls = character()))
  tracing$loss <- reading
  on.exit(tracing$loss <- NULL)
  overall <- mx.compile(f)(variables$y, variables$prediction)
  if (is.mx.symbol(overall) && width_in_loss(overall) > 0) overall <- summarise(overall, "mean")
  if (is.mx.symbol(overall) && any(names(dims) %in% arguments(overall))) abort_coupled_rows(f)
  if (!is.mx.symbol(overall) || !any(reads_prediction(reading$terms))) {
    mx_abort("The result of `loss` does not depend on `prediction`, its second argument.")
  }
  list(terms = mx.symbol.Group(reading$terms), overall = overall)
}

reads_prediction <- function(terms) {
  vapply(terms, function(term) "prediction" %in% arguments(term), NA)
}

is_in_loss <- function(x) is.mx.symbol(x) && !is.null(tracing$loss)

extents_in_loss <- function(x) {
  dims <- tracing$loss$dims
  dims[total_names(seq_along(tracing$loss$terms))] <- 1
  shapes <- tryCatch(mx.symbol.infer.shape(x, dims[arguments(x)]), mxnet_error = function(error) {
    mx_abort(class = "shape", paste(
      "`loss` must work for any number of rows, and has an operand that does not fit them.",
      row_data_advice
    ))
  })
  shapes$out.shapes[[1]]
}

row_data_advice <- "Put data that differs by row in the target, as in `cbind(y, w) ~ .`."

# How many values `x` has for each row, or 0 if it is a summary of them.
width_in_loss <- function(x) {
  width <- prod(extents_in_loss(x)) / nominal_rows
  if (width == round(width)) width else 0
}

# For length(), dim() and their kin, by the function's `name`.
dims_in_loss <- function(name, x) {
  extents <- extents_in_loss(x)
  has_rows <- extents %% nominal_rows == 0
  extents[has_rows] <- extents[has_rows] / nominal_rows * tracing$loss$count
  is_matrix <- length(extents) > 1
  switch(name,
    length = prod(extents),
    dim = if (is_matrix) extents,
    nrow = if (is_matrix) extents[[1]],
    ncol = if (is_matrix) extents[[2]],
    is.matrix = ,
    is.array = is_matrix,
    NROW = extents[[1]],
    NCOL = c(extents, 1)[[2]],
    refuse_dims(paste0(name, "()"))
  )
}

# The subscript for a `dimension` of `x`, with column names and negative numbers made positions.
subscript_in_loss <- function(x, subscript, dimension) {
  if (is.mx.symbol(subscript)) {
    refuse_trace(paste(
      "In `loss`, a subscript cannot depend on `y` or `prediction`, as those in `x[y > 0]` and",
      "weighted.mean() do. Multiply by the condition or the weight, or use ifelse()."
    ))
  }
  if (dimension != 2) {
    return(subscript)
  }
  positions_along(subscript, c(extents_in_loss(x), 1)[[2]], 2, labels_of(x)[[2]])
}

# Takes the place of summarise() for an `x` that has rows.
total_in_loss <- function(x, fn, margin) {
  reading <- tracing$loss
  call <- last_foreign_call()$call
  used <- match(arguments(x), total_names(seq_along(reading$terms)), 0)
  text <- if (is.null(call)) paste0("`", fn, "()`") else quote_call(call)
  if (any(used > 0) || margin != "all" || !fn %in% c("sum", "mean")) {
    refuse_trace(sprintf(
      "In `loss`, %s makes a row's loss depend on other rows. %s",
      c(reading$calls[used], text)[[1]], coupling_advice
    ))
  }
  width <- width_in_loss(x)
  reading$terms <- c(reading$terms, summarise(reshaped(x, c(-1, width)), "sum", "rows"))
  reading$calls <- c(reading$calls, text)
  total <- mx.symbol.Variable(total_names(length(reading$terms)))
  if (fn == "sum") total else total / (reading$count * width)
}

coupling_advice <- paste(
  "Rows are trained in batches, so only the loss itself may be a sum() or a mean() over them.",
  "Use pmax() or rowSums() within a row, and compute any statistic of the target beforehand."
)

abort_coupled_rows <- function(f) {
  coupling <- c("cumsum", "sort", "order", "diff", "rev", "outer", "crossprod", "which.max")
  named <- intersect(coupling, all.names(body(f)))
  mx_abort(class = "unsupported", paste0(
    "`loss` makes a row's loss depend on other rows, or on its position",
    if (length(named) > 0) sprintf(", by %s()", named[[1]]), ". ", coupling_advice
  ))
}

# The function itself, on R's numbers.
plain_loss <- function(f, y, prediction, outcome) {
  y <- loss_argument(y, outcome$columns)
  prediction <- loss_argument(prediction, outcome$output_names)
  value <- tryCatch(suppressWarnings(f(y, prediction)), error = function(error) {
    mx_abort(sprintf(
      "`loss` fails where `y` is %s and `prediction` is %s, %s\nR says: %s",
      describe_columns(y), describe_columns(prediction), "which `outputs` can change.",
      conditionMessage(error)
    ))
  })
  if (!is.numeric(value) && !is.logical(value) || length(value) == 0 ||
    length(value) != 1 && length(value) %% NROW(y) != 0) {
    mx_abort(class = "shape", paste(
      "`loss` must give a number for each row, or one in all, for any number of rows.",
      row_data_advice
    ))
  }
  mean(value)
}

describe_columns <- function(x) {
  if (!is.matrix(x)) {
    return("a vector")
  }
  names <- colnames(x)
  paste("a matrix of", if (is.null(names)) count_of(ncol(x), "column") else quote_names(names))
}

# On `nominal_rows` rows: that each row's terms are the same among other neighbours, and that the
# symbols give what R does.
check_traced_loss <- function(f, y, prediction, outcome) {
  outcome[c("formula", "count")] <- list(trace_loss(f, outcome, nrow(y)), nrow(y))
  terms <- loss_terms(y, prediction, outcome)
  for (rows in list((1:101 * 37) %% nrow(y) + 1, c(200, 3))) {
    others <- tryCatch(
      loss_terms(y[rows, , drop = FALSE], prediction[rows, , drop = FALSE], outcome),
      mxnet_error = function(error) NULL
    )
    if (!is_close(others, terms[rows, , drop = FALSE])) abort_coupled_rows(f)
  }
  traced <- overall_loss(colMeans(terms), outcome)
  if (is.finite(traced) && !is_close(traced, plain_loss(f, y, prediction, outcome))) {
    mx_abort(class = "unsupported", paste(
      "`loss` gives another value on symbols than on numbers. It must not draw random numbers,",
      "take `[[` of its arguments, or test their class."
    ))
  }
}

is_close <- function(a, b) isTRUE(all.equal(c(a), c(b), tolerance = 1e-6))
