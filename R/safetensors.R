# The JSON header of a safetensors file. The engine checks its entries and moves the bytes.

has_safetensors_name <- function(filename) {
  is_string(filename) && grepl("[.]safetensors$", filename, ignore.case = TRUE, useBytes = TRUE)
}

# The name decides only for a file that starts like neither format, and so which error it gets.
is_safetensors <- function(filename) {
  native$safetensors_is_file(filename) ||
    has_safetensors_name(filename) && !identical(readBin(filename, "raw", 16), params_start)
}

params_start <- as.raw(c(0x12, 0x01, rep(0, 14)))

load_safetensors <- function(path) {
  bytes <- native$safetensors_header(path)
  refuse <- function(error) {
    reason <- trimws(conditionMessage(error), "right")
    mx_abort(sprintf("Cannot read the header of \"%s\". %s", path, reason), "file")
  }
  header <- tryCatch(parse_json_bytes(bytes), error = refuse)
  # jsonlite would cut a name short there.
  if (length(grepRaw("\\u0000", bytes, fixed = TRUE)) > 0) refuse(simpleError("It has a NUL."))
  if (!is.list(header) || is.null(names(header))) refuse(simpleError("It is not a JSON object."))
  tryCatch(
    native$safetensors_load(path, header[names(header) != "__metadata__"]),
    mxnet_error_argument = refuse
  )
}

save_safetensors <- function(arrays, path) {
  names <- enc2utf8(as.character(if (typeof(arrays) == "list") names(arrays)))
  is_usable <- !is.na(names) & !names %in% c("", "__metadata__") & validUTF8(names)
  if (typeof(arrays) != "list" || sum(is_usable & !duplicated(names)) != length(arrays)) {
    mx_abort("For a safetensors file, `ndarray` must be a list with another name for each array.")
  }
  numbers <- function(x) paste(sprintf("%.0f", x), collapse = ",")
  fields <- vapply(native$safetensors_layout(arrays), function(entry) {
    sprintf(
      "{\"dtype\":\"%s\",\"shape\":[%s],\"data_offsets\":[%s]}",
      entry$dtype, numbers(entry$shape), numbers(entry$data_offsets)
    )
  }, "")
  # transformers asks which library's layout the arrays have.
  metadata <- "\"__metadata__\":{\"format\":\"pt\"}"
  entries <- c(metadata, sprintf("%s:%s", json_strings(names), fields))
  native$safetensors_save(path, paste0("{", paste(entries, collapse = ","), "}"), arrays)
}
