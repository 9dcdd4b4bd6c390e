#' List a network's layers
#'
#' `summary()` gives each layer's output dim and its number of parameters. `print()` describes a
#' model in a few lines, and a symbol by its layers and variables. For a fit from [mx.fit()] it adds
#' the rows that were used and the held-out score.
#'
#' The perceptrons of a fit share each row of the summary, and their embeddings count with the first
#' layer. `summary(fit$symbol)` lists the operators that compute them.
#'
#' @param object,x A model or a symbol.
#' @param shape The dim of a batch of data, batch size last, or a named list with that of each
#'   input. A trained model knows its own. Without one, dims are left out.
#' @param ... Not used.
#' @return A data frame with a row for each layer: its `layer` name, `operator`, main `settings`,
#'   `output` dim and number of `parameters`. Shared parameters count at their first use, and
#'   moving statistics do not count.
#' @examples
#' net <- mx.symbol.Variable("data") |>
#'   mx.symbol.Convolution(kernel = c(5, 5), num.filter = 20, name = "conv") |>
#'   mx.symbol.FullyConnected(num.hidden = 10, name = "fc")
#' net
#' summary(net, shape = c(28, 28, 1, 64))
#' summary(mx.fit(mpg ~ ., data = mtcars, epochs = 5))
#' @export
summary.MXFeedForwardModel <- function(object, shape = NULL, ...) {
  model <- check_model(object)
  training <- attr(object, "training")
  if (is.null(shape) && !is.null(training)) {
    if (isTRUE(training$bucket %in% names(object$bucket.symbols))) {
      model$symbol <- object$bucket.symbols[[training$bucket]]
    }
    # Users cut a model's symbol short, to take features from it.
    kept <- training$inputs[names(training$inputs) %in% arguments(model$symbol)]
    if (length(kept) > 0) shape <- kept
  }
  layer_table(model$symbol, shape, parameter_sizes(model))
}

#' @rdname summary.MXFeedForwardModel
#' @export
summary.Rcpp_MXSymbol <- function(object, shape = NULL, ...) {
  sizes <- NULL
  if (!is.null(shape)) {
    shape <- input_shapes(object, shape)
    dims <- infer_network(object, shape)$arguments
    others <- c(names(shape), variables_of(object, c("label", "state")), "seq.mask")
    sizes <- vapply(dims[!names(dims) %in% others], prod, 0)
  }
  layer_table(object, shape, sizes)
}

#' @rdname summary.MXFeedForwardModel
#' @export
print.MXFeedForwardModel <- function(x, ...) {
  model <- tryCatch(check_model(x), mxnet_error = function(error) NULL)
  if (is.null(model)) {
    return(NextMethod())
  }
  layers <- sum(native$symbol_columns(model$symbol)$op != "null")
  cat(sprintf(
    "<MXNet model: %s, %s>\n",
    count_of(layers, "layer"), count_of(sum(parameter_sizes(model)), "parameter")
  ))
  if (!is.null(x[["levels"]])) print_names("Classes", x[["levels"]])
  print_scores(mx.model.history(x), x[["best.epoch"]])
  invisible(x)
}

#' @rdname summary.MXFeedForwardModel
#' @export
print.Rcpp_MXSymbol <- function(x, ...) {
  layers <- layer_table(x)
  cat(sprintf("<MXNet symbol: %s>\n", count_of(nrow(layers), "layer")))
  ends <- 6
  skipped <- nrow(layers) - 2 * ends
  shown <- if (skipped > 1) layers[-(ends + seq_len(skipped)), ] else layers
  lines <- format_columns(shown[c("layer", "operator", "settings")])
  if (skipped > 1) lines <- append(lines, sprintf("... %s more", format_count(skipped)), ends)
  writeLines(sprintf("  %s", lines))
  print_names("Arguments", arguments(x))
  print_names("Outputs", outputs(x))
  invisible(x)
}

#' @export
print.MXLayerTable <- function(x, ...) {
  if (!identical(names(x), c("layer", "operator", "settings", "output", "parameters"))) {
    return(NextMethod())
  }
  columns <- list(Layer = x$layer, Operator = x$operator, Settings = x$settings)
  if (!anyNA(x$output)) columns$Output <- x$output
  if (!anyNA(x$parameters)) columns$Parameters <- format_count(x$parameters)
  writeLines(format_columns(Map(c, names(columns), columns), right = "Parameters"))
  if (!anyNA(x$parameters)) cat(count_of(sum(x$parameters), "parameter"), "in all\n")
  if (anyNA(x$output)) cat("Give `shape` to see the dims.\n")
  invisible(x)
}

parameter_sizes <- function(model) {
  sizes <- vapply(model$arg.params, function(x) as.double(length(x)), 0)
  sizes[names(sizes) %in% setdiff(arguments(model$symbol), variables_of(model$symbol, "state"))]
}

# `sizes` has the number of values in each parameter, by name.
layer_table <- function(symbol, shape = NULL, sizes = NULL) {
  graph <- native$symbol_columns(symbol)
  layers <- which(graph$op != "null")
  output <- counts <- rep(NA, length(layers))
  if (!is.null(shape)) {
    output <- link_dims(symbol, shape, data.frame(node = layers, output = 0 * layers))
  }
  if (!is.null(sizes)) {
    links <- parse_links(graph$inputs)
    links <- links[graph$op[links$node] == "null" & !duplicated(graph$name[links$node]), ]
    by_layer <- split(unname(sizes[graph$name[links$node]]), factor(links$user, layers))
    counts <- vapply(unname(by_layer), sum, 0, na.rm = TRUE)
  }
  structure(class = c("MXLayerTable", "data.frame"), data.frame(
    layer = graph$name[layers], operator = graph$op[layers],
    settings = trimws(layer_details(graph)[layers]), output = as.character(output),
    parameters = as.double(counts)
  ))
}

print_scores <- function(history, best_epoch) {
  if (nrow(history) == 0) {
    return()
  }
  row <- history[match(c(best_epoch, last(history$epoch))[[1]], history$epoch), ]
  scores <- c(training = row$train, validation = row$validation)
  scores <- scores[!is.na(scores) | is.nan(scores)]
  cat(sprintf("Weights from epoch %d of %d\n", row$epoch, last(history$epoch)))
  if (length(scores) > 0) print_names(row$metric, paste(signif(scores, 4), "in", names(scores)))
}

format_columns <- function(columns, right = NULL) {
  sides <- ifelse(names(columns) %in% right, "right", "left")
  padded <- Map(function(text, side) format(encodeString(text), justify = side), columns, sides)
  trimws(do.call(paste, c(unname(padded), sep = "  ")), "right")
}

format_count <- function(count) {
  formatC(count, format = "f", digits = 0, big.mark = ",", decimal.mark = ".")
}

count_of <- function(count, noun) {
  paste0(format_count(count), " ", noun, if (count != 1) "s")
}
