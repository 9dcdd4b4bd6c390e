# MXNet's unexported model functions, which scripts reach with `:::`.

mx.model.check.arguments <- function(symbol) {
  kinds <- variable_kinds(check_symbol(symbol))
  label <- of_kind(kinds, "label")
  if (length(label) > 1) {
    mx_abort(sprintf("The network has several labels: %s.", quote_names(label)))
  }
  c(lone_input(kinds), label)
}

# Frozen weights are kept. With several executors, each parameter is their mean.
mx.model.extract.model <- function(symbol, train.execs) {
  check_symbol(symbol)
  if (length(check_list(train.execs)) == 0) mx_abort("`train.execs` is empty.")
  average <- function(field, names) {
    copies <- lapply(train.execs, function(exec) copy_params(exec[[field]][names], mx.cpu()))
    lapply(Reduce(function(a, b) Map(`+`, a, b), copies), `/`, length(copies))
  }
  gradients <- train.execs[[1]]$ref.grad.arrays
  is_param <- !vapply(gradients, is.null, logical(1)) |
    names(gradients) %in% variables_of(symbol, "parameter")
  new_model(
    symbol, average("ref.arg.arrays", names(gradients)[is_param]),
    average("ref.aux.arrays", symbol$auxiliary.states)
  )
}

mx.model.init.iter <- function(X, y, batch.size, is.train) {
  if (is.mx.dataiter(X)) {
    return(X)
  }
  is.train <- check_flag(is.train)
  X <- check_samples(X, "X")
  count <- sample_count(X)
  if (is.null(y) && is.train) mx_abort("Training on an array needs the labels, `y`.")
  label <- if (is.null(y)) numeric(count) else encode_label(y, "y", label_levels(y))
  array_iterator(
    list(data = X, label = label), min(check_size(batch.size, min = 1), count),
    if (is.train) "always" else "never"
  )
}

# For each part of a batch: its first sample and the one after its last, counting from 0, and its
# `shape`. That is one dim or a named list of them, as it was given.
mx.model.slice.shape <- function(shape, nsplit) {
  check_count(nsplit, min = 1)
  dims <- lapply(if (is.list(shape)) shape else list(shape), native$checked_dim)
  if (length(dims) == 0) abort_argument(shape, "shape", "a dim, or a named list of them")
  size <- last(dims[[1]])
  ends <- pmin(0:nsplit * ceiling(size / nsplit), size)
  lapply(seq_len(nsplit), function(i) {
    parts <- lapply(dims, function(dim) replace(dim, length(dim), ends[[i + 1]] - ends[[i]]))
    list(begin = ends[[i]], end = ends[[i + 1]], shape = if (is.list(shape)) parts else parts[[1]])
  })
}

# The shapes serve only to name the inputs and the labels, since the iterators know their dims.
mx.model.train <- function(symbol, ctx, input.shape, output.shape = NULL, arg.params = NULL,
                           aux.params = NULL, begin.round = 1, end.round, optimizer, train.data,
                           eval.data = NULL, metric = NULL, epoch.end.callback = NULL,
                           batch.end.callback = NULL, kvstore = NULL, fixed.param = NULL,
                           verbose = TRUE, metric_cpu = TRUE) {
  if (!is.mx.dataiter(train.data)) abort_argument(train.data, "train.data", "an iterator")
  variables <- function(shapes) if (is.list(shapes) && length(shapes) > 0) names(shapes)
  mx.model.FeedForward.create(
    symbol, train.data,
    ctx = ctx, begin.round = begin.round, num.round = end.round, optimizer = optimizer,
    eval.data = eval.data, eval.metric = metric, epoch.end.callback = epoch.end.callback,
    batch.end.callback = batch.end.callback, kvstore = if (is.null(kvstore)) "local" else kvstore,
    verbose = verbose, arg.params = arg.params, aux.params = aux.params,
    input.names = variables(input.shape), output.names = variables(output.shape),
    fixed.param = fixed.param
  )
}
