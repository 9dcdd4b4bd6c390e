# What batches an imported network takes. Where it cannot take any, the attribute `__batch_size__`
# of the layers that check its inputs says so. That stays with the symbol when it is saved, cut
# short or built upon, and model-imported.R acts on it.

# The model, from the result of import_graph().
with_any_batch <- function(graph, imported) {
  model <- imported$model
  shapes <- model$input.shape
  if (!anyNA(unlist(shapes))) native$symbol_infer_shapes(model$symbol, shapes)
  if (imported$has_samples || length(shapes) == 0) {
    return(model)
  }
  ranks <- lengths(lapply(imported$inputs, `[[`, "dims"))
  size <- unique(vapply(shapes, last, 0))
  is_fixed <- length(size) == 1 && !is.na(size) && all(ranks > 0)
  freed <- if (is_fixed) tryCatch(freed_model(graph, imported, size), error = function(error) NULL)
  importing$node <- NULL
  if (!is.null(freed)) {
    return(freed)
  }
  mark_batch_size(imported, if (is_fixed && size == 1) "1" else "all")
  model
}

mark_batch_size <- function(imported, batch_size) {
  for (input in mget(names(imported$inputs), imported$scope)) {
    native$symbol_set_attributes(value_symbol(input), list(`__batch_size__` = batch_size))
  }
}

# The exporter has written the batch size into the file's shapes and constants. This imports it
# again with a guess at where, and gives NULL unless that model agrees with the file's own.
freed_model <- function(graph, imported, size) {
  if (imported$work > 2^30) {
    return(NULL)
  }
  for (name in names(imported$inputs)) {
    graph$inputs[[name]]$dims[[1]] <- NA
    graph$inputs[[name]]$batch <- "samples"
  }
  freed <- import_graph(graph, example = list(size = size, scope = imported$scope))
  if (freed$has_samples && agree_on_batches(imported$model, freed$model, imported$inputs)) {
    freed$model
  }
}

agree_on_batches <- function(fixed, free, declared) {
  # Any model takes fractions, and the integers 0 and 1. R's generator is left alone.
  draw <- function(dim, input, phase) {
    dim[is.na(dim)] <- 32
    values <- abs(sin(seq_len(prod(dim))^1.5 + phase))
    mx.nd.array(array(if (is_real_type(input$type)) values else values > 0.4, dim), mx.cpu())
  }
  batches <- lapply(1:2, function(phase) Map(draw, fixed$input.shape, declared, phase))
  joined <- Map(function(a, b) mx.nd.concat(list(a, b), dim = 0), batches[[1]], batches[[2]])
  apart <- lapply(batches, function(batch) run_imported(fixed, batch))
  agree <- function(a, b, both) {
    if (!identical(dim(both), replace(dim(a), length(dim(a)), 2L * last(dim(a))))) {
      return(FALSE)
    }
    x <- c(as.double(a), as.double(b))
    y <- as.double(both)
    isTRUE(all(x == y | abs(x - y) <= 1e-4 * max(0, abs(x[is.finite(x)]))))
  }
  all(unlist(Map(agree, apart[[1]], apart[[2]], run_imported(free, joined))))
}

# The guesses of freed_model().

# For a Reshape of `x` to `dims`: the dims that it had in the file, with the batch where it fits.
with_guessed_batch <- function(x, dims) {
  example <- importing$example
  at <- which(vapply(x$dims, has_batch, NA))
  if (is.null(example) || length(at) != 1 || has_batch(dims)) {
    return(dims)
  }
  if (sum(is_free(x$dims)) > 1) {
    if (at == 1 && same_extents(dims[1], example$size)) dims[[1]] <- x$dims[[1]]
    return(dims)
  }
  fixed <- get0(importing$node$outputs[[1]], example$scope)$dims
  before <- prod(known_extents(x$dims[seq_len(at - 1)]))
  merged <- monomial_of(x$dims[[at]])$factor
  befores <- cumprod(c(1, fixed))[seq_along(fixed)]
  places <- which(befores >= before & befores <= before * merged & fixed == example$size)
  # Failing a dimension of its own, it merges with the next, unless that holds the features.
  if (length(places) == 0) places <- min(max(which(befores <= before)), max(1, length(fixed) - 1))
  replace(fixed, places[[1]], -1)
}

# For a constant beside a value of these `dims`: the constant, repeated for every sample.
with_repeated_batch <- function(x, dims) {
  if (is.null(importing$example) || length(x$sources) > 0 || length(dims) != rank_of(x)) {
    return(x)
  }
  for (i in which(vapply(dims, has_batch, NA))) {
    x <- expand_value(part_value(x, i - 1, 0, 1), replace(x$dims, i, dims[[i]]))
  }
  x
}
