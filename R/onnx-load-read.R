# From an ONNX file to plain lists. Nothing in the file is trusted.
#
# A graph has `nodes`, `initializers` (messages, by name), `inputs` and the names of its `outputs`.
# A node has an `op`, a `name`, the `opset` of its domain, the names of its `inputs` and `outputs`,
# and `attributes`. Names stay in the file's bytes, since environments cannot hold UTF-8 in every
# locale.

abort_malformed <- function(message) mx_abort(message, "file")

refuse_import <- function(message) mx_abort(message, "unsupported")

newest_opset <- 27

# A node takes about 20. Those that inlining and unrolling add count too.
most_fields <- 1e6

as_utf8 <- function(text) `Encoding<-`(text, "UTF-8")

quote_name <- function(names) quote_text(as_utf8(names))

as_key <- function(text) `Encoding<-`(text, "unknown")

checked_text <- function(text) {
  if (!all(validUTF8(text))) abort_malformed("It has a name that is not valid UTF-8.")
  if (any(nchar(text, "bytes") > 4096)) refuse_import("It has a name of more than 4,096 bytes.")
  text
}

spend_fields <- function(count) {
  importing$fields <- importing$fields + count
  if (importing$fields > most_fields) {
    refuse_import(sprintf("Its graph has more than %s fields.", format_count(most_fields)))
  }
}

# A small file must not be able to ask for all the memory, as by naming the same bytes many times.
spend_bytes <- function(count) {
  importing$bytes <- importing$bytes + count
  if (importing$bytes > 2^30 + 16 * sum(importing$file_sizes)) {
    refuse_import("Its tensors take far more memory than its files do.")
  }
}

# By field number, the types of the messages within one of this type.
inner_messages <- function(type) {
  if (is.null(onnx_schema[[type]])) {
    descriptor <- onnx_descriptor(type)
    fields <- lapply(seq_len(descriptor$field_count()), function(i) descriptor$field(i))
    fields <- Filter(function(field) RProtoBuf::type(field) == RProtoBuf::TYPE_MESSAGE, fields)
    names <- vapply(fields, function(field) RProtoBuf::name(RProtoBuf::message_type(field)), "")
    onnx_schema[[type]] <- replace(character(), vapply(fields, RProtoBuf::number, 0), names)
  }
  onnx_schema[[type]]
}

# Two bytes can make protobuf allocate a hundred, so the fields are counted before it sees them.
count_fields <- function(bytes) {
  at <- 1
  read_number <- function() {
    number <- 0
    for (unit in 128^(0:9)) {
      byte <- as.integer(bytes[at])
      at <<- at + 1
      number <- number + byte %% 128 * unit
      if (byte < 128) break
    }
    number
  }
  visit <- function(type, end, depth) {
    if (depth > 100) abort_malformed("Its graphs are nested too deeply.")
    types <- inner_messages(type)
    while (at < end) {
      spend_fields(1)
      key <- read_number()
      size <- switch(key %% 8 + 1, 0 * read_number(), 8, read_number(), 0, 0, 4, Inf, Inf)
      if (key < 8 || at + size > end) abort_damaged()
      field_end <- at + size
      if (key %% 8 == 2 && !is.na(types[key %/% 8])) visit(types[[key %/% 8]], field_end, depth + 1)
      at <<- field_end
    }
  }
  visit("Model", length(bytes) + 1, 0)
}

abort_damaged <- function() abort_malformed("It is not an ONNX model, or is damaged or cut short.")

read_model_message <- function(file) {
  size <- file.size(file)
  if (is.na(size) || dir.exists(file)) abort_malformed("There is no such file.")
  if (size > onnx_max_bytes - 16) {
    refuse_import("An ONNX file holds less than 2 GiB. A larger model has its weights beside it.")
  }
  importing$file_sizes <- size
  if (size == 0) abort_damaged()
  refuse_lfs_pointer(file)
  bytes <- file_bytes(file, 0, size)
  count_fields(bytes)
  model <- read_onnx_message("Model", bytes)
  if (is.null(model) || !model$has("graph") || model$size("opset_import") == 0) abort_damaged()
  model
}

refuse_lfs_pointer <- function(path) {
  start <- charToRaw("version https://git-lfs")
  if (identical(file_bytes(path, 0, length(start)), start)) {
    abort_malformed(sprintf(
      "%s is a pointer of Git LFS, and not the file itself. Run `git lfs pull`.",
      quote_text(basename(path))
    ))
  }
}

file_bytes <- function(path, offset, count) {
  connection <- file(normalizePath(path), "rb", raw = TRUE)
  on.exit(close(connection))
  seek(connection, offset)
  readBin(connection, "raw", count)
}

# The main graph, with the model's own functions inlined.
read_onnx_graph <- function(file) {
  model <- read_model_message(file)
  opsets <- read_opsets(model)
  functions <- lapply(model$functions, function(message) {
    list(
      op = qualified_op(message$domain, message$name, message$overload),
      inputs = checked_text(message$input),
      outputs = checked_text(message$output),
      nodes = lapply(message$node, read_node, c(read_opsets(message), opsets)),
      defaults = read_attributes(message$attribute_proto, opsets)
    )
  })
  names(functions) <- vapply(functions, `[[`, "", "op")
  graph <- read_graph(model$graph, opsets)
  graph$nodes <- inline_functions(graph$nodes, functions)
  graph
}

qualified_op <- function(domain, name, overload) {
  prefix <- if (!domain %in% c("", "ai.onnx")) paste0(domain, ".")
  checked_text(paste0(prefix, name, if (nzchar(overload)) ":", overload))
}

# The version of ONNX's own domain, if it is imported.
read_opsets <- function(message) {
  own <- Filter(\(set) set$domain %in% c("", "ai.onnx"), message$opset_import)
  versions <- vapply(own, function(set) set$version, 0)
  if (any(versions > newest_opset)) {
    refuse_import(sprintf(
      "It uses opset %.0f, and the newest known here is %d. Export it with an older one.",
      max(versions), newest_opset
    ))
  }
  versions
}

read_graph <- function(message, opsets) {
  if (message$size("sparse_initializer") > 0) refuse_import("Sparse tensors are left out.")
  names_of <- function(messages) checked_text(vapply(messages, function(x) x$name, ""))
  initializers <- message$initializer
  inputs <- message$input
  list(
    nodes = lapply(message$node, read_node, opsets),
    initializers = stats::setNames(initializers, names_of(initializers)),
    inputs = stats::setNames(lapply(inputs, read_input), names_of(inputs)),
    outputs = names_of(message$output)
  )
}

# `dims` has NA where it is free, and is NULL if the rank is. `batch` names the first dimension.
read_input <- function(message) {
  if (!message$type$has("tensor_type")) {
    return(list(type = "sequence, map or optional"))
  }
  type <- message$type$tensor_type
  extents <- type$shape$dim
  dims <- vapply(extents, \(x) if (x$has("dim_value") && x$dim_value >= 0) x$dim_value else NA, 0)
  list(
    type = onnx_type_name(type$elem_type), dims = if (type$has("shape")) dims,
    batch = if (length(extents) > 0) extents[[1]]$dim_param else ""
  )
}

read_node <- function(message, opsets) {
  list(
    op = qualified_op(message$domain, message$op_type, message$overload),
    name = checked_text(message$name), opset = opsets[1],
    inputs = checked_text(message$input),
    outputs = checked_text(message$output),
    attributes = read_attributes(message$attribute, opsets)
  )
}

read_attributes <- function(messages, opsets) {
  attributes <- lapply(messages, function(message) {
    if (nzchar(message$ref_attr_name)) {
      return(structure(list(name = message$ref_attr_name), class = "onnx_reference"))
    }
    field <- names(onnx_attribute_codes)[match(message$type, onnx_attribute_codes)]
    switch(field,
      f = , i = , floats = , ints = , t = message[[field]],
      s = attribute_text(message$s),
      strings = vapply(message$strings, attribute_text, ""),
      g = structure(read_graph(message$g, opsets), class = "onnx_graph"),
      NA
    )
  })
  stats::setNames(attributes, checked_text(vapply(messages, function(x) x$name, "")))
}

# Operators that are left out keep any bytes in strings, and should be reported as missing.
attribute_text <- function(bytes) iconv(list(bytes[bytes != 0]), "UTF-8", "UTF-8", sub = "?")

is_graph <- function(attribute) inherits(attribute, "onnx_graph")

subgraphs_of <- function(node) Filter(is_graph, node$attributes)

inline_functions <- function(nodes, functions, depth = 0) {
  if (depth > 32) abort_malformed("Its functions call themselves, or are nested too deeply.")
  do.call(c, lapply(nodes, function(node) {
    for (name in names(subgraphs_of(node))) {
      inner <- inline_functions(node$attributes[[name]]$nodes, functions, depth + 1)
      node$attributes[[name]]$nodes <- inner
    }
    callee <- functions[[node$op]]
    if (is.null(callee)) {
      return(list(node))
    }
    inline_functions(call_body(node, callee), functions, depth + 1)
  }))
}

# The nodes of a function, with the names and attributes of one call.
call_body <- function(call, callee) {
  spend_fields(20)
  prefix <- sprintf("%s.%.0f/", sub(".*[.]", "", call$op), importing$fields)
  inputs <- c(call$inputs, character(length(callee$inputs)))[seq_along(callee$inputs)]
  is_taken <- which(nzchar(call$outputs[seq_along(callee$outputs)], keepNA = TRUE))
  formal <- c("", callee$inputs, callee$outputs[is_taken])
  actual <- c("", inputs, call$outputs[is_taken])
  rename <- function(names) {
    at <- match(names, formal)
    replace(actual[at], is.na(at), sprintf("%s%s", prefix, names[is.na(at)]))
  }
  given <- c(call$attributes, callee$defaults)
  rewrite_attribute <- function(attribute) {
    if (is_graph(attribute)) {
      attribute$nodes <- lapply(attribute$nodes, rewrite_node)
      attribute$outputs <- rename(attribute$outputs)
      names(attribute$initializers) <- rename(names(attribute$initializers))
    }
    if (inherits(attribute, "onnx_reference")) given[[attribute$name]] else attribute
  }
  rewrite_node <- function(node) {
    spend_fields(20 + length(node$inputs) + length(node$outputs) + length(node$attributes))
    node$inputs <- rename(node$inputs)
    node$outputs <- rename(node$outputs)
    node$attributes <- mx.util.filter.null(lapply(node$attributes, rewrite_attribute))
    node
  }
  lapply(callee$nodes, rewrite_node)
}
