#' Save and load a model
#'
#' A checkpoint is two files in Apache MXNet's format: `<prefix>-symbol.json`, and
#' `<prefix>-0010.params` for iteration 10. Each is written in full before it replaces an earlier
#' file, so a full disk or a killed process does no harm.
#'
#' The class names in `model$levels` are kept, as an attribute in the symbol file. Its history, the
#' encoding and scaling of [mx.fit()], and fields that you added are not: [saveRDS()] and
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
  json <- json_with_levels(model[["symbol"]], model[["levels"]])
  # The larger file goes first: if it fails, earlier checkpoints still have their own symbol.
  mx.nd.save(c(tag_params(model, "arg"), tag_params(model, "aux")), path)
  native$write_text_file(json, symbol_path(prefix))
  if (inherits(model, "MXFit")) {
    mx_warn(class = "unsaved", paste(
      "The files hold the network alone, without how mx.fit() encodes and scales the data.",
      "saveRDS() keeps the whole fit."
    ))
  }
  invisible()
}

#' @rdname mx.model.save
#' @export
mx.model.load <- function(prefix, iteration) {
  path <- params_path(prefix, iteration)
  graph <- take_levels(mx.symbol.load(symbol_path(prefix)), symbol_path(prefix))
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
  model$levels <- graph$levels
  structure(model, class = "MXFeedForwardModel")
}

#' Turn a model into plain R data
#'
#' `mx.serialize()` replaces the symbol with its JSON text and the parameters with R arrays, and
#' `mx.unserialize()` undoes that. Both keep every other field, and return a model that is already
#' in the wanted form as it is. Neither is needed for [saveRDS()] or for cluster workers.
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
  convert_model(model, fields, function(x, arg) as.array(native$nd_array(x, arg, mx.cpu())))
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
  structure(result, class = if (is.object(model)) class(model) else "MXFeedForwardModel")
}

model_params <- function(model, kind) {
  params <- model[[paste0(kind, ".params")]]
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

# Every version of MXNet carries a node's attribute of this form along, and ignores it.
levels_attribute <- "__class_levels__"

json_with_levels <- function(symbol, levels) {
  graph <- without_levels(native$symbol_columns(symbol))
  if (is.atomic(levels) && length(levels) > 0) {
    graph$attribute_node <- c(graph$attribute_node, length(graph$op))
    graph$attribute_key <- c(graph$attribute_key, levels_attribute)
    graph$attribute_value <- c(graph$attribute_value, jsonlite::toJSON(levels, digits = NA))
  }
  format_graph(graph)
}

# The symbol as it was before saving, and the levels or NULL.
take_levels <- function(symbol, path) {
  graph <- native$symbol_columns(symbol)
  json <- graph$attribute_value[graph$attribute_key == levels_attribute]
  if (length(json) == 0) {
    return(list(symbol = symbol, levels = NULL))
  }
  if (!jsonlite::validate(json[[1]])) {
    mx_abort(sprintf("Cannot read \"%s\": its class levels are corrupt.", path), "file")
  }
  levels <- lapply(jsonlite::parse_json(json[[1]]), function(level) c(level, NA)[[1]])
  list(symbol = mx.symbol.load.json(format_graph(without_levels(graph))), levels = unlist(levels))
}

without_levels <- function(graph) {
  columns <- c("attribute_node", "attribute_key", "attribute_value")
  graph[columns] <- lapply(graph[columns], `[`, graph$attribute_key != levels_attribute)
  graph
}
