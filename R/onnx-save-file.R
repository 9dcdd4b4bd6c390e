# From an exported graph to ONNX's messages, and to a description for its users.

# The first with LayerNormalization. ONNX Runtime has had it since 1.13.
export_opset <- 17

export_message <- function(graph) {
  is_needed <- is_needed_node(graph)
  ops <- vapply(graph$nodes, `[[`, "", "op")
  constants <- which(is_needed & ops == "Constant")
  steps <- which(is_needed & !ops %in% c("Constant", "Input"))
  check_export_size(graph$nodes[constants], length(steps))
  names <- export_tensor_names(graph, is_needed)
  name_of <- function(id) if (is.null(id)) "" else names[[id[[1]]]][[id[[2]]]]
  info <- function(port) {
    dims <- lapply(port$value$shape, size_label, graph$sizes)
    onnx_value_info(name_of(port$value$id), port$value$dtype, dims, port$doc)
  }
  body <- onnx_message("Graph",
    name = "mxnet", input = lapply(unname(graph$inputs), info),
    output = lapply(unname(graph$outputs), info),
    node = Map(function(node, outputs) {
      inputs <- vapply(node$inputs, name_of, "", USE.NAMES = FALSE)
      onnx_node(node$op, inputs, outputs, node$attributes, outputs[[1]], node$domain)
    }, graph$nodes[steps], names[steps]),
    initializer = Map(function(node, name) {
      onnx_tensor(node$read(), name, node$dtype, node$dims)
    }, graph$nodes[constants], names[constants])
  )
  opsets <- stats::setNames(export_opset, "")
  if ("LabelEncoder" %in% ops[steps]) opsets[["ai.onnx.ml"]] <- 2
  onnx_model(body, opsets,
    producer_name = "mxnet for R", producer_version = unname(getNamespaceVersion("mxnet")),
    doc_string = describe_export(graph),
    metadata_props = unname(Map(function(key, value) {
      json <- jsonlite::toJSON(value, auto_unbox = TRUE, digits = NA, null = "null")
      onnx_message("Entry", key = key, value = as.character(json))
    }, names(graph$metadata), graph$metadata))
  )
}

# In UTF-8, or an error. A text that lost its letters would pass for a new level.
export_text <- function(x, arg) check_inputs.mx_text_preprocessing(NULL, unname(x), arg)

# Before any weight is copied.
check_export_size <- function(constants, node_count) {
  sizes <- onnx_types[vapply(constants, `[[`, "", "dtype"), "size"]
  bytes <- sum(vapply(constants, function(node) prod(node$dims), 0) * sizes, na.rm = TRUE)
  if (bytes + 1000 * (node_count + length(constants)) > onnx_max_bytes) {
    mx_abort(class = "unsupported", sprintf(
      "The model's weights take %.2f GiB, but an ONNX file holds less than 2.", bytes / 2^30
    ))
  }
}

# An output gives way to an input of its name.
export_output_names <- function(graph) {
  all <- make.unique(c(names(graph$inputs), names(graph$outputs)), sep = "_")
  utils::tail(all, length(graph$outputs))
}

# For each node, the names of its results. Those of inputs and outputs come first, and so stay.
export_tensor_names <- function(graph, is_needed) {
  ports <- vapply(c(graph$inputs, graph$outputs), function(port) port$value$id[[1]], 0L)
  others <- setdiff(which(is_needed), ports)
  wanted <- lapply(graph$nodes[others], function(node) {
    name <- if (is.null(node$name)) paste0(node$layer, "/", node$op) else node$name
    rep(name, node$count)
  })
  names <- c(names(graph$inputs), export_output_names(graph), unlist(wanted))
  names <- make.unique(export_text(names, "names"), sep = "_")
  split(names, factor(c(ports, rep(others, lengths(wanted))), seq_along(is_needed)))
}

describe_export <- function(graph) {
  lines <- function(ports, names) {
    text <- unlist(Map(function(port, name) {
      extents <- lapply(port$value$shape, size_label, graph$sizes)
      extents <- vapply(extents, format, "", scientific = FALSE)
      paste0(
        "  ", encodeString(name), ": ", port$value$dtype, " [", toString(sub("^NA$", "?", extents)),
        "]", if (!is.null(port$doc)) ", ", port$doc
      )
    }, ports, names))
    if (length(text) > 30) c(text[1:25], sprintf("  and %d more", length(text) - 25)) else text
  }
  paste(collapse = "\n", c(
    "Inputs:", lines(graph$inputs, names(graph$inputs)),
    "Outputs:", lines(graph$outputs, export_output_names(graph)), strwrap(graph$notes, 80)
  ))
}
