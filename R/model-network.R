# Matches a symbol's variables with the fields of a batch and with parameters.

is_label_name <- function(names) {
  endsWith(names, "label")
}

is_state_name <- function(names) {
  grepl("state([._]cell)?$|^init_.*[0-9]_[ch]$", names)
}

# The names that initializers know how to fill.
is_weight_name <- function(names) {
  grepl("(weight|bias|beta|gamma|(moving|running)_(mean|var))$", names)
}

quote_names <- function(names) {
  toString(dQuote(names, FALSE), width = 200)
}

mx.model.check.arguments <- function(symbol) {
  names <- arguments(check_symbol(symbol))
  label <- names[is_label_name(names)]
  if (length(label) > 1) {
    mx_abort(sprintf("The network has several labels: %s.", quote_names(label)))
  }
  c(lone_input(names), label)
}

# The variable that a field called "data" is meant for.
lone_input <- function(names) {
  found <- names[endsWith(names, "data")]
  if (length(found) == 0) {
    found <- names[!is_label_name(names) & !is_state_name(names) & !is_weight_name(names)]
  }
  if (length(found) != 1) {
    mx_abort(sprintf(
      paste(
        "Cannot tell which of the network's variables the data is for: %s.",
        "Give a list or an iterator whose fields have the inputs' names."
      ),
      quote_names(if (length(found) > 0) found else names)
    ))
  }
  found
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

# Each of these gives the positions of fields, named by the variables that they feed.

input_feeds <- function(variables, fields, input.names = NULL) {
  if (is.null(input.names)) {
    input.names <- intersect(fields[!is_label_name(fields)], variables)
    if (length(input.names) == 0 || "data" %in% fields && any(endsWith(variables, "data"))) {
      input.names <- union(if (!"data" %in% variables) lone_input(variables), input.names)
    }
  }
  feeds <- match(input.names, fields)
  if (sum(is.na(feeds)) == 1 && !"data" %in% input.names) {
    feeds[is.na(feeds)] <- match("data", fields)
  }
  check_feeds(feeds, input.names, fields)
}

label_feeds <- function(variables, fields, output.names = NULL) {
  if (is.null(output.names)) output.names <- variables[is_label_name(variables)]
  feeds <- match(output.names, fields)
  feeds[is.na(feeds)] <- label_field(fields)
  check_feeds(feeds, output.names, fields)
}

# The field for a label that has none of its own name.
label_field <- function(fields) {
  found <- if ("label" %in% fields) match("label", fields) else which(is_label_name(fields))
  if (length(found) == 1) found else NA_integer_
}

check_feeds <- function(feeds, variables, fields) {
  if (anyNA(feeds)) {
    missing <- variables[is.na(feeds)]
    mx_abort(sprintf(
      "The network needs %s, but the data has only %s.%s", quote_names(missing),
      quote_names(fields), if (any(is_label_name(missing))) " Give the labels as `y`." else ""
    ))
  }
  stats::setNames(feeds, variables)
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

# `arg.params` or `aux.params` as the user gave it, without NULLs.
check_params <- function(params, arg) {
  if (!is.null(params) && !is_named_list(params)) {
    abort_argument(params, arg, "a named list of arrays")
  }
  mx.util.filter.null(as.list(params))
}

check_no_extras <- function(params, variables, arg) {
  extra <- setdiff(names(params), variables)
  if (length(extra) > 0) {
    mx_abort(sprintf(
      "`%s` has %s, which the network does not use. Set `allow.extra.params = TRUE` to skip them.",
      arg, quote_names(extra)
    ))
  }
}

check_param_dims <- function(params, shapes, arg) {
  for (name in intersect(names(params), names(shapes))) {
    value <- params[[name]]
    if (!is.mx.ndarray(value) && !is.numeric(value)) {
      abort_argument(value, paste0(arg, "$", name), "an MXNDArray or a numeric array")
    }
    if (!identical(as.numeric(dim_of(value)), as.numeric(shapes[[name]]))) {
      mx_abort(class = "shape", sprintf(
        "`%s$%s` has dim %s, but with this data the network needs dim %s.",
        arg, name, format_dim(dim_of(value)), format_dim(shapes[[name]])
      ))
    }
  }
}

# Private copies on `ctx` of the `given` parameters, and `fill(name, shape)` for the others. Where
# that is NULL, zeros.
place_params <- function(shapes, given, ctx, fill) {
  values <- Map(
    function(name, shape) if (is.null(given[[name]])) fill(name, shape) else given[[name]],
    names(shapes), shapes
  )
  is_blank <- vapply(values, is.null, logical(1))
  suspects <- names(shapes)[is_blank & !is_state_name(names(shapes))]
  if (length(suspects) > 0) {
    mx_warn(class = "unfilled", sprintf(
      "Zeros stand in for %s: no data, parameter or initializer gives a value.",
      quote_names(suspects)
    ))
  }
  values[is_blank] <- lapply(shapes[is_blank], mx.nd.zeros, ctx = ctx)
  check_param_dims(values, shapes, "initializer")
  copy_params(values, ctx)
}

copy_params <- function(params, ctx) {
  Map(function(value, name) native$parameter_copy(value, ctx, name), params, names(params))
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
