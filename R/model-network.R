# Matches a symbol's variables with the fields of a batch and with parameters.

quote_names <- function(names) {
  toString(dQuote(names, FALSE), width = 200)
}

check_variables <- function(names, variables, arg) {
  if (!is.null(names) && !is.character(names)) abort_argument(names, arg, "a character vector")
  unknown <- setdiff(names, variables)
  if (length(unknown) > 0) {
    mx_abort(sprintf(
      "`%s` names %s, but the network's variables are %s.",
      arg, quote_names(unknown), quote_names(variables)
    ))
  }
}

# The names of the `inputs` and `labels` that batches fill, and the `kinds` of all variables.
variable_roles <- function(symbol, source, input.names, output.names) {
  kinds <- variable_kinds(symbol)
  fields <- names(source$shapes)
  check_variables(input.names, names(kinds), "input.names")
  check_variables(output.names, names(kinds), "output.names")
  labels <- output.names
  if (is.null(labels)) labels <- fed_labels(setdiff(of_kind(kinds, "label"), input.names), fields)
  if (length(input.names) == 0) input.names <- fed_inputs(kinds[!names(kinds) %in% labels], fields)
  roles <- list(inputs = setdiff(input.names, labels), labels = labels, kinds = kinds)
  role_feeds(roles, source)
  roles
}

fed_inputs <- function(kinds, fields) {
  inputs <- intersect(fields[fields != "label"], names(kinds))
  needs_data <- length(inputs) == 0 || "data" %in% fields && "data" %in% kinds
  if (needs_data && !"data" %in% inputs) union(lone_input(kinds), inputs) else inputs
}

# A label whose name does not say so takes the field of its own name, or else the data's one label,
# if it is the only one that could.
fed_labels <- function(labels, fields) {
  named <- labels[is_label_name(labels)]
  others <- setdiff(labels, named)
  spare <- label_field(fields)
  if (is.na(spare)) {
    c(intersect(others, fields), named)
  } else if (length(named) == 0 && length(others) == 1 && !others %in% fields[-spare]) {
    others
  } else {
    named
  }
}

# The field for a label that has none of its own name. MXNet read `$label`, which finds "labels".
label_field <- function(fields) {
  for (is_label in list(fields == "label", is_label_name(fields), startsWith(fields, "label"))) {
    if (any(is_label)) {
      return(if (sum(is_label) == 1) which(is_label) else NA_integer_)
    }
  }
  NA_integer_
}

# Each of these gives the positions of fields, named by the variables that they feed.

role_feeds <- function(roles, source) {
  fields <- names(source$shapes)
  c(input_feeds(roles$inputs, fields), label_feeds(roles$labels, fields))
}

input_feeds <- function(inputs, fields) {
  feeds <- match(inputs, fields)
  if (sum(is.na(feeds)) == 1 && !"data" %in% inputs) feeds[is.na(feeds)] <- match("data", fields)
  check_feeds(feeds, inputs, fields)
}

label_feeds <- function(labels, fields) {
  feeds <- match(labels, fields)
  spare <- label_field(fields)
  # A field that is named after one label is not meant for the others.
  if (!fields[spare] %in% setdiff(labels, "label")) feeds[is.na(feeds)] <- spare
  check_feeds(feeds, labels, fields)
}

check_feeds <- function(feeds, variables, fields) {
  if (anyNA(feeds)) abort_unfed(variables[is.na(feeds)], fields)
  stats::setNames(feeds, variables)
}

abort_unfed <- function(variables, fields) {
  advice <- if (any(is_label_name(variables)) && is.na(label_field(fields))) {
    "Give the labels as `y`."
  } else {
    "For several inputs or labels, give `X` or `y` as a list named by variable."
  }
  mx_abort(sprintf(
    "The network needs %s, but the data has only %s. %s",
    quote_names(variables), quote_names(fields), advice
  ))
}

fed_shapes <- function(feeds, shapes) {
  stats::setNames(shapes[feeds], names(feeds))
}

# The dims of all `arguments` and `aux` states. `hints` serve for variables whose dims do not follow
# from `known`.
infer_network <- function(symbol, known, hints = list()) {
  shapes <- native$network_shapes(symbol, known)
  hinted <- intersect(names(hints), shapes$unknown)
  if (length(hinted) > 0) {
    return(infer_network(symbol, c(known, hints[hinted[[1]]]), hints[hinted[-1]]))
  }
  if (length(shapes$unknown) > 0) {
    mx_abort(class = "shape", sprintf(
      "The dims of %s do not follow from those of the inputs, %s.",
      quote_names(shapes$unknown), quote_names(names(known))
    ))
  }
  shapes
}

# What the engine needs to run `symbol` on the batches of `source`. `feeds` has the label last, if
# `has_label`, and `params` has all the other variables.
bind_network <- function(symbol, ctx, source, feeds, params, metric = NULL, has_label = FALSE) {
  fed <- lapply(fed_shapes(feeds, source$shapes), mx.nd.zeros, ctx = ctx)
  arguments <- c(fed, params$arg.params)[arguments(symbol)]
  # A metric may use a label that the network does not.
  spare <- if (has_label || is.null(metric)) NA else label_field(names(source$shapes))
  if (!is.na(spare)) {
    feeds <- c(feeds, spare)
    fed <- c(fed, list(mx.nd.zeros(source$shapes[[spare]], ctx)))
  }
  label <- if (has_label || !is.na(spare)) last(fed)
  if (is.null(label) && !is.null(native_score(metric))) {
    mx_abort("`eval.metric` needs labels, but the data has none.")
  }
  list(
    symbol = symbol, ctx = ctx, arguments = arguments, aux = params$aux.params, fields = feeds,
    fed = fed, label = label, score = native_score(metric)
  )
}

check_contexts <- function(ctx) {
  if (!is.list(ctx) || is.mx.context(ctx)) {
    return(list(check_context(ctx)))
  }
  if (length(ctx) == 0 || !all(vapply(ctx, is.mx.context, logical(1)))) {
    abort_argument(ctx, "ctx", "a context such as mx.cpu(), or a list of them")
  }
  unname(ctx)
}

# Scripts predict with the list of devices that they trained on.
first_context <- function(ctx) {
  contexts <- check_contexts(ctx)
  if (length(contexts) > 1) {
    mx_warn(class = "devices", sprintf(
      "Prediction runs on one device: only the first of the %d in `ctx` is used.", length(contexts)
    ))
  }
  contexts[[1]]
}
