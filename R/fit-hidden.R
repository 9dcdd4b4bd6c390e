#' The values of a hidden layer
#'
#' Gives what a fit has made of each sample at a hidden layer, after its activation and without
#' dropout. These can serve as features for another model, or be drawn with [prcomp()].
#'
#' @param fit A fit from [mx.fit()].
#' @param newdata The predictors, as for [predict.MXFit()].
#' @param layer For the perceptron, the number of a hidden layer, by default the last. For a
#'   `symbol`, or a fit that release 0.1.0 saved, a name from `summary(fit)$layer`. The default is
#'   then what the last `FullyConnected` layer takes.
#' @param ctx The device.
#' @return A matrix with a row for each sample. The perceptron's has a column for each unit of each
#'   member, such as `member2.unit5`: the members learn apart, so their units do not correspond. The
#'   values of a layer with several dimensions are in the order of [as.vector()].
#' @examples
#' fit <- mx.fit(Species ~ ., iris, epochs = 30)
#' values <- mx.hidden.values(fit, iris)
#' plot(prcomp(values)$x, col = iris$Species)
#' @export
mx.hidden.values <- function(fit, newdata, layer = NULL, ctx = NULL) {
  fit <- check_fit(fit)
  if (missing(newdata)) mx_abort("Give `newdata`, since a fit does not keep its predictors.")
  ctx <- first_context(ctx)
  hidden <- if (is_perceptron(fit)) perceptron_layer(fit, layer) else symbol_layer(fit, layer)
  samples <- new_samples(newdata, fit$encoding)
  fit$symbol <- hidden$symbol
  values <- t(fit_outputs(fit, samples$x, seq_len(samples$count), ctx))
  if (is.null(hidden$names)) hidden$names <- paste0("unit", seq_len(ncol(values)))
  `colnames<-`(values, hidden$names)
}

# The layer's `symbol`, with samples last, and the `names` of its values.
perceptron_layer <- function(fit, layer) {
  design <- fit$design
  count <- length(design$hidden)
  if (count == 0) mx_abort("The fit has no hidden layer.")
  if (is.null(layer)) layer <- count
  if (is_string(layer) && layer %in% layer_names(design)[seq_len(count)]) {
    layer <- match(layer, layer_names(design))
  }
  check_count(layer, min = 1, max = count)
  nodes <- network_nodes(check_model(fit)$symbol)
  values <- nodes$output_of(match(paste0("activation", layer), nodes$name))
  units <- seq_len(design$hidden[[layer]])
  list(
    # From (samples, units, members) to (units, members, samples), in two swaps.
    symbol = values |>
      mx.symbol.SwapAxis(dim1 = 0, dim2 = 2, name = "samples_last") |>
      mx.symbol.SwapAxis(dim1 = 1, dim2 = 2, name = "units_first"),
    names = sprintf("member%d.unit%d", rep(seq_len(design$members), each = length(units)), units)
  )
}

symbol_layer <- function(fit, layer) {
  symbol <- check_model(fit)$symbol
  nodes <- network_nodes(symbol)
  if (is.null(layer)) {
    predicting <- native$symbol_columns(symbol[[1]])
    last_layer <- rev(predicting$name[predicting$op == "FullyConnected"])[1]
    node <- nodes$inputs_of(match(last_layer, nodes$name))[1]
    if (is.na(node) || nodes$op[[node]] == "null") {
      mx_abort("No hidden layer leads to a FullyConnected one. Name a `layer` of `summary(fit)`.")
    }
    values <- children(nodes$output_of(match(last_layer, nodes$name)))[[1]]
  } else {
    layers <- which(nodes$op != "null")
    check_choice(layer, unique(nodes$name[layers]))
    node <- layers[nodes$name[layers] == layer]
    if (length(node) > 1) mx_abort(sprintf("Several layers are called \"%s\".", layer))
    values <- nodes$output_of(node)
  }
  check_samples_are_last(values, nodes$name[[node]], fit)
  list(symbol = values)
}

# Inside a recurrent network time comes last, and such values would be dealt to the wrong samples.
check_samples_are_last <- function(symbol, name, fit) {
  inputs <- attr(fit, "training")$inputs
  inputs <- inputs[names(inputs) %in% arguments(symbol)]
  dim_at <- function(batches) {
    shapes <- lapply(inputs, function(dim) replace(dim, length(dim), batches * last(dim)))
    mx.symbol.infer.shape(symbol, shapes)$out.shapes[[1]]
  }
  dim <- if (length(inputs) > 0) dim_at(1)
  # A network may have its batch size built in.
  doubled <- if (!is.null(dim)) tryCatch(dim_at(2), mxnet_error = function(error) dim)
  if (is.null(dim) || last(dim) != last(inputs[[1]]) || grows_elsewhere(dim, doubled)) {
    mx_abort(sprintf("The values of \"%s\" do not have the samples last.", name), "shape")
  }
}
