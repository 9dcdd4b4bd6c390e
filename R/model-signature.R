# What a model's variables are for when it predicts. A trained model knows. For one that was loaded,
# built by hand or given another symbol, it is worked out here, from the graph and the names.

# For the model's record: the `kinds` of variable_kinds() as training used them, and the `inputs`.
trained_variables <- function(design) {
  kinds <- design$roles$kinds
  kinds[intersect(design$roles$inputs, of_kind(kinds, "label"))] <- "other"
  kinds[design$roles$labels] <- "label"
  list(kinds = kinds, inputs = design$roles$inputs)
}

# For data with these `fields`: the `kinds` of all variables, the `inputs` that the fields fill, and
# the `labels` that are left blank. `trained` has the dims that training fed, if they are known.
model_variables <- function(model, fields) {
  record <- attr(model, "training")
  known <- record$variables
  if (!identical(names(known$kinds), arguments(model$symbol))) known <- record <- NULL
  kinds <- if (is.null(known)) variable_kinds(model$symbol) else known$kinds
  labels <- of_kind(kinds, "label")
  # A conditional network takes a label as an input.
  offered <- labels[labels %in% fields & labels != "label"]
  if (length(offered) > 0) offered <- setdiff(offered, native$loss_labels(model$symbol))
  labels <- labels[!labels %in% offered]
  # A model may hold stale inputs, if it was made from all of an executor's arrays.
  is_open <- !names(kinds) %in% names(model$arg.params) | names(kinds) %in% fields | kinds == "data"
  open <- kinds[is_open & !names(kinds) %in% labels]
  inputs <- if (fills_inputs(fields, known$inputs)) {
    fillable <- c(known$inputs, names(open)[names(open) != "label"])
    unique(c(fields[fields %in% fillable], known$inputs))
  } else {
    fed_inputs(open, fields)
  }
  list(kinds = kinds, inputs = inputs, labels = labels, trained = record$inputs)
}

# Whether each input has a field of its own name, but for one that the field "data" may fill.
fills_inputs <- function(fields, inputs) {
  length(inputs) > 0 && sum(!inputs %in% fields) <= ("data" %in% fields[!fields %in% inputs])
}

# Gives `plan(dims)` for dims of the blank labels. They matter only where they do not follow from
# the network, as for a label that is reshaped. `fed` has the dims of the inputs, and `fields` those
# of the whole batch. Only a model that does not know them needs a second try.
with_label_dims <- function(model, variables, fed, fields, plan) {
  labels <- variables$labels
  if (length(labels) == 0) {
    return(plan(list()))
  }
  alike <- function(dim) stats::setNames(rep(list(dim), length(labels)), labels)
  given <- fields[[label_field(names(fields))]]
  first <- alike(if (is.null(given)) last(fed[[1]]) else given)
  trained <- trained_label_dims(variables$trained, labels, fed)
  if (is.null(given) && !is.null(trained)) first <- trained
  tryCatch(plan(first), mxnet_error_shape = function(error) {
    # A reshaped label, as of a loss at each step, has a value for each case or for each output.
    output <- native$network_shapes(model$symbol, fed)$outputs[[1]]
    for (dim in list(last(c(1, output)), prod(output))) {
      planned <- tryCatch(plan(alike(dim)), mxnet_error_shape = function(error) NULL)
      if (!is.null(planned)) {
        return(planned)
      }
    }
    stop(error)
  })
}

# The labels' dims in training, for the new batch size. NULL unless the samples are like those then.
trained_label_dims <- function(trained, labels, fed) {
  sample_dims <- function(dims) lapply(dims, function(dim) as.numeric(dim[-length(dim)]))
  are_alike <- all(c(labels, names(fed)) %in% names(trained)) &&
    identical(sample_dims(trained[names(fed)]), sample_dims(fed)) &&
    all(vapply(trained[labels], last, 0) == last(trained[[names(fed)[[1]]]]))
  if (are_alike) lapply(sample_dims(trained[labels]), c, last(fed[[1]]))
}
