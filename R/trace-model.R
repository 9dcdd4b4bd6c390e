# predict() within a transformed function, where the data or the parameters are traced. The network
# joins the trace, so gradients reach both.

predict_traced <- function(model, X, layout) {
  fields <- traced_fields(X, model, layout)
  plan <- prediction_plan(model, lapply(fields, extents_of))
  given <- c(plan$given$arg.params, plan$given$aux.params)
  types <- vapply(Filter(is.mx.ndarray, given), mx.dtype, "")
  types <- c(types, variable_attribute(model$symbol, "__input_type__"))
  dtype <- if ("float64" %in% types) "float64" else "float32"
  shapes <- c(plan$arg_shapes, plan$aux_shapes)
  trained <- model_columns(model)
  variables <- lapply(c(arguments(model$symbol), model$symbol$auxiliary.states), function(name) {
    if (name %in% names(plan$feeds)) {
      return(as_model_input(in_trained_order(fields[[plan$feeds[[name]]]], trained[[name]]), dtype))
    }
    if (is.null(given[[name]]) && name %in% of_kind(plan$kinds, "parameter")) {
      mx_abort(sprintf("The model has no value for \"%s\".", name))
    }
    if (is.null(given[[name]])) array(0, shapes[[name]]) else given[[name]]
  })
  results <- native$trace_symbol(model$symbol, variables, dtype)
  if (tracing$current$is_plain) results <- lapply(results, mx.nd.Cast, "float64")
  stats::setNames(results, outputs(model$symbol))
}

# The inputs by name, with their samples last.
traced_fields <- function(X, model, layout) {
  if (is.mx.dataiter(X)) refuse_trace("predict() with traced parameters cannot read an iterator.")
  if (is.data.frame(X)) {
    columns <- lapply(as.list(X), bare_operand)
    bind <- if (any_of(columns, is_traced)) rbind.MXNDArray else rbind
    return(list(data = do.call(bind, columns)))
  }
  fields <- if (is.list(X)) X else list(data = X)
  if (layout == "auto") {
    blanks <- lapply(fields, function(x) if (is_engine_value(x)) positions_in(x) else x)
    if (!is.list(X)) blanks <- blanks[[1]]
    layout <- mx.model.select.layout.predict(blanks, blank_model(model))
  }
  lapply(fields, function(x) if (layout == "rowmajor" && length(dim(x)) == 2) t(x) else x)
}

# Only the dims of the parameters matter to the layout.
blank_model <- function(model) {
  model$arg.params <- lapply(model$arg.params, function(x) {
    if (is_traced(x)) mx.nd.zeros(extents_of(x), mx.cpu()) else x
  })
  model
}

# A network computes in the type of its weights. Token numbers and the like keep theirs.
as_model_input <- function(x, dtype) {
  if (is_traced(x) && !is_integer_array(x)) mx.nd.Cast(x, dtype) else x
}

# `x` has its samples last, and `trained` the names along its other dimensions.
in_trained_order <- function(x, trained) {
  own <- if (is.list(labels_of(x))) without_samples(labels_of(x))
  if (length(own) == 0 || length(own) != length(trained)) {
    return(x)
  }
  orders <- Map(column_order, lapply(own, spell_columns), trained, "X")
  subscripts <- lapply(orders, function(order) if (is.null(order)) TRUE else order)
  do.call(`[`, c(list(x), subscripts, TRUE, drop = FALSE))
}
