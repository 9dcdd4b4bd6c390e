# ONNX's messages, by RProtoBuf and the schema in inst/extdata/onnx.proto. Everything called `dims`
# here is in ONNX's order, which is the engine's and the reverse of R's, over the same memory.

# In the order of their codes. `dtype` is the type of array that holds one, if any does.
onnx_types <- local({
  name <- c(
    "float32", "uint8", "int8", "uint16", "int16", "int32", "int64", "string", "bool", "float16",
    "float64", "uint32", "uint64", "complex64", "complex128", "bfloat16", "float8e4m3fn",
    "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "uint4", "int4", "float4e2m1", "float8e8m0",
    "uint2", "int2"
  )
  size <- c(
    float32 = 4, uint8 = 1, int8 = 1, uint16 = 2, int16 = 2, int32 = 4, int64 = 8, bool = 1,
    float16 = 2, float64 = 8, uint32 = 4, uint64 = 8, bfloat16 = 2
  )
  wider <- c(uint16 = "int32", int16 = "int32", uint32 = "int64", uint64 = "int64")
  dtype <- replace(stats::setNames(names(size), names(size)), names(wider), wider)
  data.frame(
    code = seq_along(name), size = unname(size[name]), dtype = unname(dtype[name]), row.names = name
  )
})

onnx_type_code <- function(type) onnx_types$code[[match(type, rownames(onnx_types))]]

onnx_type_name <- function(code) {
  if (code %in% onnx_types$code) rownames(onnx_types)[[code]] else sprintf("number %.0f", code)
}

# By the field that holds the value.
onnx_attribute_codes <- c(f = 1, i = 2, s = 3, t = 4, g = 5, floats = 6, ints = 7, strings = 8)

# What protobuf can hold in one message.
onnx_max_bytes <- 2^31 - 1

onnx_schema <- new.env(parent = emptyenv())

need_onnx <- function(task) {
  need_package("RProtoBuf", task)
  if (is.null(onnx_schema$is_read)) {
    RProtoBuf::readProtoFiles(system.file("extdata", "onnx.proto", package = "mxnet"))
    onnx_schema$is_read <- TRUE
  }
}

onnx_descriptor <- function(message) RProtoBuf::P(paste0("mxnet_onnx.", message))

# Making messages. need_onnx() comes first.

# Fields that are NULL or have no elements are left out. A repeated message is a list.
onnx_message <- function(.message, ...) {
  fields <- Filter(function(value) isS4(value) || length(value) > 0, list(...))
  fields <- lapply(fields, function(value) if (is.character(value)) enc2utf8(value) else value)
  do.call(RProtoBuf::new, c(list(onnx_descriptor(.message)), fields))
}

# From an MXNDArray, or from R's numbers, logical values or strings. `dims = numeric()` is a scalar.
onnx_tensor <- function(x, name = NULL, type = NULL, dims = rev(dim_of(x))) {
  if (is.null(type)) {
    defaults <- c(double = "float32", integer = "int64", logical = "bool", character = "string")
    type <- if (is.mx.ndarray(x)) mx.dtype(x) else defaults[[typeof(x)]]
  }
  onnx_message("Tensor",
    name = name, dims = as.double(dims), data_type = onnx_type_code(type),
    string_data = if (type == "string") utf8_bytes(x),
    raw_data = if (type != "string") element_bytes(x, type)
  )
}

utf8_bytes <- function(strings) lapply(enc2utf8(as.vector(strings)), charToRaw)

element_bytes <- function(x, type) {
  if (length(x) == 0) {
    raw()
  } else if (is.mx.ndarray(x)) {
    native$nd_bytes(if (mx.dtype(x) == type) x else mx.nd.array(x, mx.cpu(), type))
  } else if (grepl("int", type)) {
    integer_bytes(as.double(x), onnx_types[type, "size"])
  } else {
    native$nd_bytes(mx.nd.array(x, mx.cpu(), type))
  }
}

# In two's complement. R rounds the largest int64, which ends many a slice, up to 2^63.
integer_bytes <- function(x, size) {
  bytes <- outer(256^(seq_len(size) - 1), x, function(unit, x) {
    floor(x / unit) - 256 * floor(x / unit / 256)
  })
  if (size == 8) bytes[, x >= 2^63] <- c(rep(255, 7), 127)
  as.raw(bytes)
}

# R's integers and logical values become ints, and its doubles floats. One element is a scalar
# unless it is wrapped in I(). A message is a tensor or a graph.
onnx_attribute <- function(name, value) {
  if (isS4(value)) {
    field <- if (value@type == "mxnet_onnx.Graph") "g" else "t"
  } else {
    fields <- switch(typeof(value),
      double = c("f", "floats"), character = c("s", "strings"), c("i", "ints")
    )
    field <- fields[[if (length(value) == 1 && !inherits(value, "AsIs")) 1 else 2]]
    value <- if (is.character(value)) utf8_bytes(value) else as.double(value)
    if (field == "s") value <- value[[1]]
  }
  attribute <- onnx_message("Attribute", name = name, type = onnx_attribute_codes[[field]])
  if (length(value) > 0) attribute[[field]] <- value else if (field == "s") attribute$s <- ""
  attribute
}

# `attributes` is a named list for onnx_attribute(), in which NULLs are left out.
onnx_node <- function(op, inputs, outputs, attributes = list(), name = NULL, domain = NULL) {
  attributes <- mx.util.filter.null(attributes)
  onnx_message("Node",
    op_type = op, input = inputs, output = outputs, name = name, domain = domain,
    attribute = Map(onnx_attribute, names(attributes), attributes)
  )
}

# Each of the `dims` is a number, the name of a free extent, or NA. With NULL, the rank is unknown.
onnx_value_info <- function(name, type, dims, doc = NULL) {
  extents <- lapply(dims, function(extent) {
    onnx_message("Dimension",
      dim_value = if (is.numeric(extent) && !is.na(extent)) as.double(extent),
      dim_param = if (is.character(extent) && !is.na(extent)) extent
    )
  })
  shape <- if (!is.null(dims)) onnx_message("Shape", dim = extents)
  tensor_type <- onnx_message("TensorType", elem_type = onnx_type_code(type), shape = shape)
  onnx_message("ValueInfo",
    name = name, doc_string = doc, type = onnx_message("Type", tensor_type = tensor_type)
  )
}

# `opsets` has a version for each domain, of which ONNX's own is "".
onnx_model <- function(graph, opsets, ir_version = 8, ...) {
  domains <- if (is.null(names(opsets))) "" else names(opsets)
  imports <- Map(function(domain, version) {
    onnx_message("OperatorSet", domain = domain, version = as.double(version))
  }, domains, opsets)
  onnx_message("Model", ir_version = ir_version, graph = graph, opset_import = imports, ...)
}

onnx_bytes <- function(message) RProtoBuf::serialize(message, NULL)

# Reading messages.

# NULL if the bytes are no such message. RProtoBuf stops at a fault without a word, so a field is
# appended that only a parser which reaches the end can see.
read_onnx_message <- function(message, bytes) {
  mark <- onnx_bytes(onnx_message(message, end_mark = length(bytes)))
  parsed <- tryCatch(RProtoBuf::read(onnx_descriptor(message), c(bytes, mark)), error = \(e) NULL)
  if (!is.null(parsed) && parsed$has("end_mark") && parsed$end_mark == length(bytes)) parsed
}
