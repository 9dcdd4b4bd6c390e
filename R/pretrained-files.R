# The files of a pretrained model, which are in a folder or are fetched from the hub on demand.

# Gives a list with the model's `name`, and either its `folder` or what hub_repository() gives.
model_files <- function(name, revision, verbose) {
  if (!dir.exists(name)) {
    return(hub_repository(name, if (is.null(revision)) "main" else revision, verbose))
  }
  if (!is.null(revision)) {
    mx_abort(sprintf("`revision` is for a model on the hub, but \"%s\" is a folder.", name))
  }
  list(name = basename(normalizePath(name)), folder = name)
}

# The file's path, or NULL if the model has no such file and it is not `required`.
model_file <- function(files, file, required = TRUE) {
  # Some names come from the model's other files.
  if (!is_inner_path(file)) {
    mx_abort(class = "file", sprintf(
      "\"%s\" refers to %s, which is not a plain name of a file in it.",
      files$name, quote_text(file)
    ))
  }
  if (is.null(files$folder)) {
    path <- hub_file(files, file)
  } else {
    path <- file.path(files$folder, file)
    if (!file.exists(path)) path <- NULL
  }
  if (is.null(path) && required) {
    mx_abort(sprintf("\"%s\" has no file \"%s\".", c(files$folder, files$name)[[1]], file), "file")
  }
  path
}

# Whether a path stays inside the folder that it is relative to, on every system.
is_inner_path <- function(path) {
  part <- "[A-Za-z0-9_][A-Za-z0-9_.+@=-]*"
  is_string(path) && nchar(path, "bytes") <= 200 &&
    grepl(sprintf("^%1$s(/%1$s)*$", part), path, useBytes = TRUE)
}

largest_json_file <- 2^26

# The file's JSON as nested lists, or NULL as for model_file(). The attribute "file" is how errors
# refer to it.
model_json <- function(files, file, required = TRUE) {
  path <- model_file(files, file, required)
  if (is.null(path)) {
    return(NULL)
  }
  label <- sprintf("\"%s/%s\"", c(files$folder, files$name)[[1]], file)
  refuse <- function(reason) mx_abort(sprintf("Cannot read %s. %s", label, reason), "file")
  size <- file.size(path)
  if (size > largest_json_file) refuse("It is larger than 64 MiB.")
  value <- tryCatch(
    parse_json_bytes(readBin(path, "raw", size)),
    error = function(error) refuse(trimws(conditionMessage(error), "right"))
  )
  if (!is.list(value)) refuse("It is neither an object nor an array.")
  repeated <- names(value)[duplicated(names(value))]
  if (length(repeated) > 0) refuse(sprintf("It has %s twice.", quote_text(repeated[[1]])))
  structure(value, file = label)
}

parse_json_bytes <- function(bytes) {
  jsonlite::parse_json(sub("^\ufeff", "", utf8_text(bytes)))
}

# Text from a file or a server, made safe to show in a message.
quote_text <- function(text) {
  toString(encodeString(as.character(text), quote = "\""), width = 200)
}
