# Loads the networks that zoo.py wrote, and compares their predictions and shapes with MXNet's.
library(mxnet)

exchange <- commandArgs(TRUE)[[1]]
tolerance <- 1e-4

untagged <- function(arrays, tag) {
  arrays <- arrays[startsWith(names(arrays), tag)]
  stats::setNames(arrays, substring(names(arrays), nchar(tag) + 1))
}

relative_error <- function(ours, theirs) max(abs(ours - theirs)) / max(abs(theirs))

# A column for each detection of one sample, with each output scaled by the largest in `like`.
detection_columns <- function(outputs, like, sample) {
  do.call(rbind, Map(function(x, scale) {
    x <- array(x, c(prod(utils::head(dim(x), -2)), utils::tail(dim(x), 2)))
    matrix(x[, , sample], nrow(x)) / max(abs(scale))
  }, outputs, like))
}

# Rounding may swap detections whose scores are nearly equal, so each may match a near neighbour.
detection_error <- function(ours, theirs) {
  max(vapply(seq_len(utils::tail(dim(theirs[[1]]), 1)), function(sample) {
    a <- detection_columns(ours, theirs, sample)
    b <- detection_columns(theirs, theirs, sample)
    nearest <- function(x, y) {
      errors <- lapply(-4:4, function(shift) {
        apply(abs(x - y[, pmin(pmax(seq_len(ncol(y)) + shift, 1), ncol(y))]), 2, max)
      })
      max(do.call(pmin, errors))
    }
    max(nearest(a, b), nearest(b, a))
  }, 0))
}

# predict() leaves labels blank, so a network whose outputs depend on them needs an executor.
outputs_of <- function(model, inputs) {
  if (is.null(inputs$label)) {
    return(predict(model, inputs, array.layout = "colmajor", all.outputs = TRUE))
  }
  arguments <- c(model$arg.params, lapply(inputs, mx.nd.array))
  exec <- mx.symbol.bind(model$symbol, mx.cpu(), arguments, list(), "null")
  mx.exec.forward(exec, is.train = FALSE)
  lapply(exec$outputs, as.array)
}

prediction_error <- function(name) {
  sample <- lapply(mx.nd.load(file.path(exchange, paste0(name, ".sample"))), as.array)
  theirs <- untagged(sample, "output:")
  model <- mx.model.load(file.path(exchange, name), 0)
  ours <- outputs_of(model, untagged(sample, "input:"))
  stopifnot(identical(unname(lapply(ours, dim)), unname(lapply(theirs, dim))))
  is_ranked <- grepl("^(ssd|yolo|faster|multibox_ssd$)", name) |
    name == "multibox_ssd_training" & seq_along(ours) == 4
  error <- max(
    unlist(Map(relative_error, ours[!is_ranked], theirs[!is_ranked])),
    if (any(is_ranked)) detection_error(ours[is_ranked], theirs[is_ranked])
  )
  cat(sprintf("%s: predictions differ by %.1e of the largest\n", name, error))
  error
}

has_same_shapes <- function(name, theirs) {
  symbol <- mx.symbol.load(file.path(exchange, paste0(name, "-symbol.json")))
  as_dim <- function(shape) as.numeric(rev(unlist(shape)))
  ours <- symbol$infer.shape(list(data = as_dim(theirs$input)))$out.shapes
  agrees <- identical(unname(lapply(ours, as.numeric)), lapply(theirs$outputs, as_dim))
  if (!agrees) cat(name, "has other shapes\n")
  agrees
}

errors <- vapply(sub("[.]sample$", "", list.files(exchange, "[.]sample$")), prediction_error, 0)
shapes <- jsonlite::read_json(file.path(exchange, "shapes.json"))
agree <- unlist(Map(has_same_shapes, names(shapes), shapes))
cat(sum(agree), "of", length(agree), "other networks have MXNet's shapes\n")
quit(status = !isTRUE(length(c(errors, agree)) > 0 && all(errors < tolerance, agree)))
