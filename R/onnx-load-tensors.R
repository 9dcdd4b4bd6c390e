# The elements of an ONNX file's tensors, wherever they are kept.

# The tensor's `dims`, its `type`, and unless it is empty, its `array` on the CPU.
read_tensor <- function(message) {
  type <- onnx_type_name(message$data_type)
  dtype <- holding_type(type)
  dims <- new_value(message$dims, type)$dims
  size <- prod(dims) * onnx_types[type, "size"]
  bytes <- if (message$data_location == 1) {
    external_bytes(message, size)
  } else if (message$has("raw_data")) {
    message$raw_data
  } else {
    listed_bytes(message, type)
  }
  if (length(bytes) != size) {
    abort_malformed(sprintf(
      "The tensor %s of dim %s needs %s bytes, but has %s.", quote_name(message$name),
      format_dims(dims), format_count(size), format_count(length(bytes))
    ))
  }
  list(dims = dims, type = type, array = if (size > 0) bytes_as_array(bytes, dims, type, dtype))
}

bytes_as_array <- function(bytes, dims, type, dtype) {
  if (type %in% c("int16", "uint16")) {
    numbers <- readBin(bytes, "integer", prod(dims), size = 2, signed = type == "int16")
    return(native$nd_from_bytes(writeBin(numbers, raw()), r_dim(dims), dtype))
  }
  if (type == "uint32") bytes <- c(rbind(matrix(bytes, 4), matrix(as.raw(0), 4, prod(dims))))
  if (type == "uint64" && any(bytes[8 * seq_len(prod(dims))] > 127)) {
    refuse_import("A uint64 is beyond 2^63.")
  }
  array <- native$nd_from_bytes(bytes, r_dim(dims), if (is_real_type(type)) type else dtype)
  if (mx.dtype(array) == dtype) array else mx.nd.Cast(array, dtype)
}

# From the fields that list numbers. Those of 16-bit reals list their bits.
listed_bytes <- function(message, type) {
  size <- onnx_types[type, "size"]
  field <- switch(type,
    float32 = "float_data", float64 = "double_data", int64 = "int64_data",
    uint32 = , uint64 = "uint64_data", "int32_data"
  )
  numbers <- as.double(message[[field]])
  if (type %in% c("float32", "float64")) {
    return(writeBin(numbers, raw(), size = size))
  }
  if (!are_exact(numbers[abs(numbers) != 2^63], type)) {
    refuse_import("Integers beyond 2^53 are read only from a tensor's raw data.")
  }
  integer_bytes(numbers, size)
}

external_bytes <- function(message, size) {
  entries <- message$external_data
  fields <- stats::setNames(
    lapply(entries, function(x) checked_text(x$value)), vapply(entries, function(x) x$key, "")
  )
  path <- external_path(c(fields[["location"]], "")[[1]])
  importing$file_sizes[[path]] <- file.size(path)
  numbers <- c(c(fields[["offset"]], "0")[[1]], fields[["length"]])
  if (!all(grepl("^[0-9]{1,15}$", numbers))) {
    abort_malformed("An offset or a length of external data is not a count.")
  }
  numbers <- as.numeric(numbers)
  if (any(numbers[-1] != size) || numbers[[1]] + size > file.size(path)) {
    if (file.size(path) > 0) refuse_lfs_pointer(path)
    abort_malformed(sprintf(
      "%s does not hold the %s bytes of the tensor %s. It may be cut short, or be another model's.",
      quote_text(basename(path)), format_count(size), quote_name(message$name)
    ))
  }
  spend_bytes(size)
  if (size > 0) file_bytes(path, numbers[[1]], size) else raw()
}

# Otherwise a model could copy any of the user's files into its weights. Where the model's own file
# is a link, as in the Hugging Face cache, its data may also lie in the folder that it points to.
external_path <- function(location) {
  location <- as_utf8(location)
  refuse <- function(reason) {
    abort_malformed(sprintf("Its external data, %s, %s.", quote_text(location), reason))
  }
  if (grepl("^$|^[/\\\\~]|^[A-Za-z]:|(^|[/\\\\])[.][.]($|[/\\\\])", location)) {
    refuse("must be a path within the model's folder")
  }
  path <- file.path(dirname(importing$file), location)
  if (!file.exists(path) || dir.exists(path)) refuse("is not beside it")
  resolved <- function(path) normalizePath(path, "/")
  folders <- c(resolved(dirname(importing$file)), dirname(resolved(importing$file)))
  if (!any(startsWith(resolved(path), sub("/*$", "/", folders)))) {
    refuse("is a link that leaves the model's folder")
  }
  resolved(path)
}
