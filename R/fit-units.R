# A loss of the user's sees the target as given, but AdamW's steps are far too short to reach one
# such as a price. So the layers that predict it are trained in the target's units: their weights
# stand for multiples of its deviation, and their biases start at its mean.

# The `symbol` to train, `restore(fit)`, which gives the fit of the user's own symbol, and its
# inverse, `enter(fit)`.
in_target_units <- function(symbol, outcome, label, loss) {
  is_one_number <- is.null(outcome$levels) && length(outcome$center) == 1
  layers <- if (loss == "own" && is_one_number) predicting_layers(symbol)
  if (length(layers) == 0) {
    return(list(symbol = symbol, restore = identity, enter = identity))
  }
  spread <- target_spread(matrix(label, 1), is_robust = TRUE)
  variables <- unlist(layers, recursive = FALSE)
  shifts <- stats::setNames(rep(c(0, spread$center), length(layers)), names(variables))
  shifts <- shifts[!duplicated(names(shifts))]
  replacements <- Map(function(name, shift) {
    step <- function(operator, x, scalar) {
      native$symbol_create(operator, list(x, scalar = scalar, name = paste0(name, operator)))
    }
    step("_plus_scalar", step("_mul_scalar", variables[[name]], spread$scale), shift)
  }, names(shifts), shifts)
  converted <- function(fit, convert) {
    fit$arg.params[names(shifts)] <- Map(convert, fit$arg.params[names(shifts)], shifts)
    fit$symbol <- symbol
    fit
  }
  list(
    symbol = native$symbol_substitute(symbol, replacements),
    restore = function(fit) converted(fit, function(x, shift) x * spread$scale + shift),
    enter = function(fit) converted(fit, function(x, shift) (x - shift) / spread$scale)
  )
}

# The weight and the bias, as named variables, of each dense layer that the label is compared with
# by a subtraction or by a regression's loss.
predicting_layers <- function(symbol) {
  nodes <- network_nodes(symbol)
  label_names <- variables_of(symbol, "label")
  is_label <- function(node) {
    any(nodes$name[origins(nodes, node, "null", rearrangements)] %in% label_names)
  }
  compares <- matches_operator(nodes$op, c("((elemwise|broadcast)_)?(sub|minus)", scaled_losses))
  layers <- unique(unlist(lapply(which(compares), function(node) {
    inputs <- nodes$inputs_of(node)
    labels <- vapply(inputs, is_label, NA)
    if (any(labels)) origins(nodes, inputs[!labels], "FullyConnected", rearrangements)
  })))
  params <- lapply(layers, function(layer) nodes$inputs_of(layer)[-1])
  # The user has chosen the values of the others, or only their layer tells how to fill them.
  is_frozen <- weight_multipliers(symbol, nodes$name)$lr_mult == 0
  is_free <- nodes$op == "null" & is_weight_name(nodes$name) & !is_frozen &
    !nodes$name %in% names(variable_attribute(symbol, "__init__"))
  params <- Filter(function(inputs) length(inputs) == 2 && all(is_free[inputs]), params)
  lapply(params, function(inputs) {
    lapply(stats::setNames(inputs, nodes$name[inputs]), nodes$output_of)
  })
}
