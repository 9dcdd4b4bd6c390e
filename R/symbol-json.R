#' Save and load symbols
#'
#' The files have MXNet's JSON format, in UTF-8. Those of any MXNet version load, and MXNet 1.9.1
#' loads the ones written here. A save that fails leaves the earlier file as it was.
#'
#' @param symbol A symbol.
#' @param filename,file.name The file's path.
#' @param json.str JSON text, as from a symbol's `$as.json()` or from [readLines()].
#' @return The loaders give a symbol.
#' @examples
#' file <- tempfile(fileext = ".json")
#' mx.symbol.save(mx.symbol.relu(mx.symbol.Variable("data")), file)
#' mx.symbol.load(file)
#' @export
mx.symbol.save <- function(symbol, filename) {
  native$write_text_file(symbol_json(symbol), filename)
}

#' @rdname mx.symbol.save
#' @export
mx.symbol.load <- function(file.name) {
  bytes <- native$read_symbol_file(file.name)
  parse_graph(utf8_text(bytes), sprintf("\"%s\"", file.name))
}

#' @rdname mx.symbol.save
#' @export
mx.symbol.load.json <- function(json.str) {
  if (!is.character(json.str) || anyNA(json.str)) abort_argument(json.str, "json.str", "JSON text")
  parse_graph(paste(json.str, collapse = "\n"), "`json.str`")
}

utf8_text <- function(bytes) {
  is_binary <- length(grepRaw(as.raw(0), bytes, fixed = TRUE)) > 0
  text <- if (!is_binary) iconv(list(bytes), "UTF-8", "UTF-8") else NA
  if (is.na(text)) mx_abort("It is not text in UTF-8.")
  text
}

# `text` is first evaluated here, so that an error in decoding it names the source too.
parse_graph <- function(text, source) {
  tryCatch(
    native$symbol_from_document(jsonlite::parse_json(sub("^\ufeff", "", text))),
    error = function(error) {
      reason <- trimws(conditionMessage(error), "right")
      mx_abort(sprintf("Cannot read a symbol from %s. %s", source, reason), "file")
    }
  )
}

symbol_json <- function(symbol) {
  format_graph(native$symbol_columns(symbol))
}

# Works on whole columns: jsonlite takes a millisecond for each nested list that it writes.
format_graph <- function(graph) {
  pairs <- sprintf("%s: %s", json_strings(graph$attribute_key), json_strings(graph$attribute_value))
  joined <- vapply(split(pairs, as.integer(graph$attribute_node)), paste, "", collapse = ", ")
  attributes <- character(length(graph$op))
  attributes[as.integer(names(joined))] <- sprintf("\"attrs\": {%s}, ", joined)
  nodes <- sprintf(
    "    {\"op\": %s, \"name\": %s, %s\"inputs\": %s}",
    json_strings(graph$op), json_strings(graph$name), attributes, graph$inputs
  )
  paste0(
    "{\n  \"nodes\": [\n", paste(nodes, collapse = ",\n"), "\n  ],\n",
    "  \"arg_nodes\": [", toString(which(graph$op == "null") - 1L), "],\n",
    "  \"heads\": ", graph$heads, ",\n",
    "  \"attrs\": {\"mxnet_version\": [\"int\", ", graph$version, "]}\n}\n"
  )
}

# jsonlite escapes the slash in "</", and MXNet's reader does not know that escape.
json_strings <- function(x) {
  gsub("<\\/", "</", unclass(jsonlite::toJSON(x, collapse = FALSE)), fixed = TRUE)
}
