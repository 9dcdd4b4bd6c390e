# The ONNX graph that mx.onnx.save() builds. A *value* is one output of one of its nodes, with a
# `dtype` and, where it is known, a `shape`: see onnx-save-sizes.R. R's arithmetic on values adds
# nodes. Nodes that no output needs are dropped at the end, so it costs nothing to make one.
#
# Besides ONNX's operators, a node is an "Input", a "Constant", or a "Refusal", which stands for
# work that cannot be exported. So refusals are all reported at once, and only if they matter.

# `sizes` has the `batch`, and any `length`, at each probe.
new_export <- function(sizes) {
  list2env(parent = emptyenv(), list(
    sizes = sizes, nodes = list(), inputs = list(), outputs = list(), metadata = list(),
    notes = character(), layer = "", known = new.env(parent = emptyenv())
  ))
}

is_graph_value <- function(x) inherits(x, "mx_export_value")

# Gives a value for each of `dtypes`.
add_export_node <- function(graph, node, dtypes) {
  at <- length(graph$nodes) + 1L
  node$layer <- graph$layer
  node$count <- length(dtypes)
  graph$nodes[[at]] <- node
  lapply(seq_along(dtypes), function(i) {
    structure(list(graph = graph, id = c(at, i), dtype = dtypes[[i]]), class = "mx_export_value")
  })
}

# One of ONNX's operators, of the type of its first input unless `dtype` says otherwise. R's numbers
# among the inputs become constants of the type of the last value, and NULL leaves an input out.
# With several of `dtype`, the result is a list.
emit <- function(op, ..., with = list(), dtype = NULL, domain = NULL) {
  inputs <- list(...)
  values <- Filter(is_graph_value, inputs)
  graph <- values[[1]]$graph
  ids <- lapply(inputs, function(x) {
    if (is.numeric(x)) emit_constant(graph, x, last(values)$dtype)$id else x$id
  })
  if (is.null(dtype)) dtype <- values[[1]]$dtype
  node <- list(op = op, inputs = ids, attributes = with, domain = domain)
  results <- add_export_node(graph, node, dtype)
  if (length(dtype) == 1) results[[1]] else results
}

# One element is a scalar, unless `dims` says otherwise.
emit_constant <- function(graph, x, dtype, dims = if (length(x) != 1) length(x)) {
  make <- function() {
    node <- list(op = "Constant", read = function() x, dtype = dtype, dims = as.double(dims))
    value <- with_shape(add_export_node(graph, node, dtype)[[1]], as.list(dims))
    if (is.null(dims)) value$number <- x
    value
  }
  if (is.character(x) || length(x) > 8) {
    return(make())
  }
  emit_once(graph, paste(dtype, toString(dims), toString(sprintf("%a", as.double(x)))), make)
}

emit_once <- function(graph, key, make) {
  if (is.null(graph$known[[key]])) graph$known[[key]] <- make()
  graph$known[[key]]
}

# A vector of int64 in the graph of the value `beside`.
emit_integers <- function(beside, x) emit_constant(beside$graph, x, "int64", length(x))

# `read()` gives the array, and is called only if the file needs it.
emit_weight <- function(graph, name, read, dtype, shape) {
  node <- list(op = "Constant", name = name, read = read, dtype = dtype, dims = fixed_sizes(shape))
  value <- with_shape(add_export_node(graph, node, dtype)[[1]], shape)
  value$weight <- node
  value
}

emit_input <- function(graph, name, dtype, shape, doc = NULL) {
  value <- with_shape(add_export_node(graph, list(op = "Input", name = name), dtype)[[1]], shape)
  graph$inputs[[name]] <- list(value = value, doc = doc)
  value
}

add_output <- function(name, value, doc = NULL) {
  value$graph$outputs[[name]] <- list(
    value = with_shape(emit("Identity", value), value$shape), doc = doc
  )
}

with_shape <- function(x, shape) {
  x$shape <- shape
  x
}

#' @export
Ops.mx_export_value <- function(e1, e2) {
  operator <- .Generic # nolint: object_usage_linter.
  if (missing(e2)) {
    return(emit(c(`-` = "Neg", `!` = "Not", `+` = "Identity")[[operator]], e1))
  }
  arithmetic <- c(`+` = "Add", `-` = "Sub", `*` = "Mul", `/` = "Div", `^` = "Pow")
  tests <- c(
    `==` = "Equal", `<` = "Less", `<=` = "LessOrEqual", `>` = "Greater", `>=` = "GreaterOrEqual",
    `&` = "And", `|` = "Or"
  )
  if (operator %in% names(arithmetic)) {
    emit(arithmetic[[operator]], e1, e2)
  } else if (operator == "!=") {
    !emit("Equal", e1, e2, dtype = "bool")
  } else {
    emit(tests[[operator]], e1, e2, dtype = "bool")
  }
}

is_float_type <- function(dtype) grepl("float", dtype, fixed = TRUE)

# One of the choices is a value.
emit_where <- function(condition, yes, no) {
  emit("Where", condition, yes, no, dtype = (if (is_graph_value(yes)) yes else no)$dtype)
}

emit_is_nan <- function(x) emit("IsNaN", x, dtype = "bool")

without_nan <- function(x, fill) {
  if (is_float_type(x$dtype)) with_shape(emit_where(emit_is_nan(x), fill, x), x$shape) else x
}

# A number that was made of a bool remembers it as its `truth`.
emit_cast <- function(x, dtype) {
  if (x$dtype == dtype) {
    return(x)
  }
  if (dtype == "bool" && !is.null(x$truth)) {
    return(with_shape(x$truth, x$shape))
  }
  code <- as.integer(onnx_type_code(dtype))
  result <- with_shape(emit("Cast", x, with = list(to = code), dtype = dtype), x$shape)
  result$truth <- if (x$dtype == "bool") x else x$truth
  result
}

emit_concat <- function(parts, axis) {
  if (length(parts) == 1) {
    return(parts[[1]])
  }
  do.call(emit, c("Concat", unname(parts), list(with = list(axis = as.integer(axis)))))
}

# Axes count from 0, as in ONNX. A weight is stored in its new order.
emit_transpose <- function(x, axes) {
  if (!is.unsorted(axes)) {
    return(x)
  }
  shape <- x$shape[axes + 1]
  weight <- x$weight
  if (!is.null(weight) && length(axes) == 2) {
    read <- function() mx.nd.transpose(weight$read())
    return(emit_weight(x$graph, paste0(weight$name, "_transposed"), read, x$dtype, shape))
  }
  with_shape(emit("Transpose", x, with = list(perm = I(as.integer(axes)))), shape)
}

# The elements from `begin` up to `end` along one axis.
emit_range_of <- function(x, axis, begin, end) {
  emit("Slice", x, emit_integers(x, begin), emit_integers(x, end), emit_integers(x, axis))
}

# The reduced axis stays. In opset 17, only ReduceSum takes its axes as an input.
emit_reduce <- function(op, x, axis) {
  if (op == "ReduceSum") {
    return(emit(op, x, emit_integers(x, axis)))
  }
  emit(op, x, with = list(axes = I(as.integer(axis))))
}

emit_any <- function(condition, axis) {
  emit_reduce("ReduceMax", emit_cast(condition, "float32"), axis) > 0
}

# Gives up on the work at hand.
refuse_export <- function(reason) {
  stop(errorCondition(reason, class = "mxnet_onnx_refusal"))
}

# Gives the list `values`. If that is refused, it gives stand-ins of these `dtypes`, which depend on
# the `inputs`. A message calls the culprit a `kind` with a `name`.
or_refusal <- function(values, graph, inputs, dtypes, kind, name) {
  tryCatch(values, mxnet_onnx_refusal = function(refusal) {
    add_export_node(dtypes = dtypes, graph, list(
      op = "Refusal", inputs = lapply(inputs, `[[`, "id"), kind = kind, culprit = name,
      reason = conditionMessage(refusal)
    ))
  })
}

# Whether any of the `values` depends on each node.
is_needed_node <- function(graph, values = lapply(graph$outputs, `[[`, "value")) {
  nodes <- graph$nodes
  is_needed <- logical(length(nodes))
  is_needed[vapply(values, function(value) value$id[[1]], 0L)] <- TRUE
  for (i in rev(seq_along(nodes))) {
    if (is_needed[[i]]) is_needed[unlist(lapply(nodes[[i]]$inputs, `[`, 1))] <- TRUE
  }
  is_needed
}

export_refusals <- function(graph) {
  Filter(function(node) node$op == "Refusal", graph$nodes[is_needed_node(graph)])
}
