#' Save and load a model
#'
#' A checkpoint is two files in Apache MXNet's format: `<prefix>-symbol.json`, and
#' `<prefix>-0010.params` for iteration 10. Each is written in full before it replaces an earlier
#' file, so a full disk or a killed process does no harm.
#'
#' The class names in `model$levels` and the names of the training columns are kept, as attributes
#' in the symbol file. The model's history, the encoding and scaling of [mx.fit()], the
#' preprocessing of [mx.pretrained()], and fields that you added are not: [saveRDS()] and
#' [mx.serialize()] keep those.
#'
#' @param model A model: a list of `symbol`, `arg.params` and `aux.params`.
#' @param prefix The start of the files' paths.
#' @param iteration The number of the checkpoint, usually its epoch.
#' @return `mx.model.load()` gives an `MXFeedForwardModel`, with its arrays on the CPU.
#' @examples
#' model <- list(
#'   symbol = mx.symbol.FullyConnected(mx.symbol.Variable("data"), num_hidden = 1, name = "fc"),
#'   arg.params = list(fc_weight = mx.nd.ones(c(3, 1)), fc_bias = mx.nd.zeros(1))
#' )
#' prefix <- tempfile()
#' mx.model.save(model, prefix, 1)
#' mx.model.load(prefix, 1)$arg.params
#' @export
mx.model.save <- function(model, prefix, iteration) {
  model <- mx.unserialize(model)
  path <- params_path(prefix, iteration)
  json <- json_with_notes(model[["symbol"]], model_notes(model))
  # The larger file goes first: if it fails, earlier checkpoints still have their own symbol.
  mx.nd.save(c(tag_params(model, "arg"), tag_params(model, "aux")), path)
  native$write_text_file(json, symbol_path(prefix))
  if (inherits(model, "MXFit")) {
    mx_warn(class = "unsaved", paste(
      "The files hold the network alone, without how mx.fit() encodes and scales the data.",
      "saveRDS() keeps the whole fit."
    ))
  }
  if (inherits(model, "MXPretrained")) {
    mx_warn(class = "unsaved", paste(
      "The files hold the network alone, without how its images or texts are prepared.",
      "saveRDS() keeps the whole model."
    ))
  }
  invisible()
}

#' @rdname mx.model.save
#' @export
mx.model.load <- function(prefix, iteration) {
  path <- params_path(prefix, iteration)
  graph <- take_notes(mx.symbol.load(symbol_path(prefix)), symbol_path(prefix))
  arrays <- mx.nd.load(path)
  model <- list(
    symbol = graph$symbol,
    arg.params = untag_params(arrays, "arg"), aux.params = untag_params(arrays, "aux")
  )
  if (length(arrays) > 0 && length(model$arg.params) + length(model$aux.params) == 0) {
    mx_abort(class = "file", paste0(
      "\"", path, "\" is not a checkpoint: no name in it starts with \"arg:\" or \"aux:\". ",
      "Read it with mx.nd.load()."
    ))
  }
  model$levels <- unlist(lapply(graph$notes$levels, function(level) c(level, NA)[[1]]))
  columns <- lapply(graph$notes$columns, lapply, function(names) as.character(unlist(names)))
  with_columns(structure(model, class = "MXFeedForwardModel"), columns)
}

#' Turn a model into plain R data
#'
#' `mx.serialize()` replaces the symbol with its JSON text and the parameters with R arrays, and
#' `mx.unserialize()` undoes that. A parameter of another type than float32 stays an array, and so
#' keeps its type. Both functions keep every other field, and return a model that is already in the
#' wanted form as it is. Neither is needed for [saveRDS()] or for cluster workers.
#'
#' @inheritParams mx.model.save
#' @return A model. `is.serialized()` gives `TRUE` or `FALSE`.
#' @examples
#' model <- list(
#'   symbol = mx.symbol.FullyConnected(mx.symbol.Variable("data"), num_hidden = 1, name = "fc"),
#'   arg.params = list(fc_weight = mx.nd.ones(c(3, 1)), fc_bias = mx.nd.zeros(1))
#' )
#' plain <- mx.serialize(model)
#' is.serialized(plain)
#' mx.unserialize(plain)$symbol
#' @export
mx.serialize <- function(model) {
  if (is.serialized(model)) {
    return(model)
  }
  check_symbol(model[["symbol"]], "model$symbol")
  fields <- list(symbol_json = symbol_json(model[["symbol"]]), is.serialized = TRUE)
  convert_model(model, fields, function(x, arg) {
    x <- native$nd_array(x, arg, mx.cpu())
    if (mx.dtype(x) == "float32") as.array(x) else x
  })
}

#' @rdname mx.serialize
#' @export
mx.unserialize <- function(model) {
  if (!is.serialized(model)) {
    check_symbol(model[["symbol"]], "model$symbol")
    return(model)
  }
  fields <- list(symbol = mx.symbol.load.json(model[["symbol_json"]]))
  convert_model(model, fields, function(x, arg) native$nd_array(x, arg, mx.cpu()))
}

#' @rdname mx.serialize
#' @export
is.serialized <- function(model) {
  if (!is.list(model)) abort_argument(model, "model", "a model")
  isTRUE(model[["is.serialized"]])
}

# `fields` holds the graph in its new form, and `convert` gives a parameter its new form.
convert_model <- function(model, fields, convert) {
  params <- lapply(c(arg.params = "arg", aux.params = "aux"), function(kind) {
    arrays <- model_params(model, kind)
    Map(convert, arrays, sprintf("model$%s.params$%s", kind, names(arrays)))
  })
  own <- c("symbol", "symbol_json", "is.serialized", names(params))
  result <- c(fields[1], params, fields[-1], unclass(model)[!names(model) %in% own])
  attr(result, "training") <- attr(model, "training")
  class(result) <- if (is.object(model)) class(model) else "MXFeedForwardModel"
  with_columns(result, model_columns(model))
}

model_params <- function(model, kind) {
  params <- model[[paste0(kind, ".params"), exact = FALSE]]
  if (length(params) > 0 && (!is.list(params) || sum(nzchar(names(params))) < length(params))) {
    abort_argument(params, sprintf("model$%s.params", kind), "a named list of arrays")
  }
  mx.util.filter.null(as.list(params))
}

tag_params <- function(model, kind) {
  params <- model_params(model, kind)
  stats::setNames(params, sprintf("%s:%s", kind, names(params)))
}

untag_params <- function(arrays, kind) {
  params <- arrays[startsWith(as.character(names(arrays)), paste0(kind, ":"))]
  stats::setNames(params, substring(names(params), 5))
}

symbol_path <- function(prefix) {
  paste0(prefix, "-symbol.json")
}

params_path <- function(prefix, iteration) {
  sprintf("%s-%04d.params", check_string(prefix), check_count(iteration))
}

# What a checkpoint keeps besides the network, as JSON in attributes of the last node. Every version
# of MXNet carries an attribute of this form along, and ignores it.
note_attributes <- c(levels = "__class_levels__", columns = "__column_names__")

model_notes <- function(model) {
  levels <- model[["levels"]]
  notes <- list(levels = if (is.atomic(levels)) levels, columns = model_columns(model))
  notes[lengths(notes) > 0]
}

json_with_notes <- function(symbol, notes) {
  graph <- without_notes(native$symbol_columns(symbol))
  for (name in names(notes)) {
    graph$attribute_node <- c(graph$attribute_node, length(graph$op))
    graph$attribute_key <- c(graph$attribute_key, note_attributes[[name]])
    graph$attribute_value <- c(graph$attribute_value, jsonlite::toJSON(notes[[name]], digits = NA))
  }
  format_graph(graph)
}

# The `symbol` as it was before saving, and its `notes`.
take_notes <- function(symbol, path) {
  graph <- native$symbol_columns(symbol)
  found <- match(note_attributes, graph$attribute_key)
  texts <- stats::setNames(graph$attribute_value[found], names(note_attributes))[!is.na(found)]
  notes <- Map(function(json, name) {
    if (!jsonlite::validate(json)) {
      what <- if (name == "levels") "class levels" else "column names"
      mx_abort(sprintf("Cannot read \"%s\": its %s are corrupt.", path, what), "file")
    }
    jsonlite::parse_json(json)
  }, texts, names(texts))
  if (length(notes) > 0) symbol <- mx.symbol.load.json(format_graph(without_notes(graph)))
  list(symbol = symbol, notes = notes)
}

without_notes <- function(graph) {
  columns <- c("attribute_node", "attribute_key", "attribute_value")
  graph[columns] <- lapply(graph[columns], `[`, !graph$attribute_key %in% note_attributes)
  graph
}
