# Running an ONNX graph's nodes on the values of onnx-load-values.R.
#
# The operator Foo is imported by the function `import_Foo`, in a file R/onnx-op-*.R. Its formals in
# capitals take the inputs, in order, and `...` any number of them. The others take the attributes,
# so one that it does not know is refused and never ignored. It gives a value or a list of them.

importer_of <- function(op) {
  importer <- if (grepl("^[A-Z][A-Za-z0-9]*$", op)) {
    get0(paste0("import_", op), topenv(), inherits = FALSE)
  }
  if (is.null(importer)) simple_importers[[op]] else importer
}

# With those of the graphs inside them, each before the node that holds it.
nested_nodes <- function(nodes) {
  do.call(c, lapply(nodes, function(node) {
    inner <- lapply(unname(subgraphs_of(node)), function(graph) nested_nodes(graph$nodes))
    c(do.call(c, inner), list(node))
  }))
}

names_used <- function(node) {
  inner <- lapply(subgraphs_of(node), \(graph) c(lapply(graph$nodes, names_used), graph$outputs))
  names <- c(node$inputs, unlist(inner, use.names = FALSE))
  names[nzchar(names)]
}

# Those that the outputs depend on. Outputs that nothing uses lose their names.
needed_nodes <- function(graph) {
  needed <- new.env(parent = emptyenv())
  need <- function(names) for (name in names) needed[[name]] <- TRUE
  need(graph$outputs)
  nodes <- lapply(rev(graph$nodes), function(node) {
    is_used <- vapply(node$outputs, function(name) nzchar(name) && !is.null(needed[[name]]), NA)
    if (any(is_used)) {
      need(names_used(node))
      node$outputs[!is_used] <- ""
      node
    }
  })
  rev(mx.util.filter.null(nodes))
}

check_operators <- function(graph) {
  ops <- unique(vapply(nested_nodes(graph$nodes), `[[`, "", "op"))
  missing <- sort(as_utf8(Filter(function(op) is.null(importer_of(op)), ops)), method = "radix")
  if (length(missing) > 0) {
    refuse_import(sprintf(
      "It needs %s left out: %s. If they come last, choose earlier tensors with `outputs`.",
      if (length(missing) == 1) "an operator that is" else "operators that are",
      toString(encodeString(missing), width = 4000)
    ))
  }
}

# Initializers are read when a node first needs them, and once for all passes over the graph.
graph_scope <- function(graph, parent) {
  scope <- new.env(parent = parent)
  stored <- function(name, message) {
    force(message)
    delayedAssign(name, assign.env = scope, {
      is_main <- identical(parent, emptyenv())
      tensor <- if (is_main) importing$tensors[[name]]
      if (is.null(tensor)) tensor <- read_tensor(message)
      if (is_main) importing$tensors[[name]] <- tensor
      tensor_value(tensor, name, is_weight_tensor(tensor, name))
    })
  }
  Map(stored, names(graph$initializers), graph$initializers)
  scope
}

tensor_value <- function(tensor, name, is_weight) {
  if (is.null(tensor$array)) {
    return(known_value(numeric(), tensor$dims, tensor$type))
  }
  stored_value(tensor$array, tensor$dims, tensor$type, name, is_weight)
}

# Gives the values of the graph's outputs.
run_graph <- function(graph, scope) {
  for (node in graph$nodes) {
    importing$node <- node
    importing$stem <- paste0(c(node$outputs[nzchar(node$outputs)], "unused")[[1]], "_part")
    importing$scope <- scope
    inputs <- lapply(node$inputs, function(name) if (nzchar(name)) find_value(name, scope))
    results <- run_node(node, inputs)
    for (i in which(nzchar(node$outputs))) {
      scope[[node$outputs[[i]]]] <- named_result(results, i, node, scope)
    }
  }
  importing$node <- NULL
  lapply(graph$outputs, find_value, scope)
}

find_value <- function(name, scope) {
  value <- get0(name, scope)
  if (is.null(value)) {
    abort_malformed(sprintf("No input or earlier node gives the tensor %s.", quote_name(name)))
  }
  value
}

run_node <- function(node, inputs) {
  if (is.na(node$opset)) abort_malformed("The file states no opset for it.")
  importer <- importer_of(node$op)
  formals <- names(formals(importer))
  is_input <- formals == toupper(formals)
  unknown <- setdiff(names(node$attributes), formals[!is_input])
  if (length(unknown) > 0) {
    refuse_import(sprintf("Its attribute %s is left out.", quote_name(unknown)))
  }
  if (!"..." %in% formals && length(inputs) > sum(is_input)) {
    abort_malformed(sprintf("It takes at most %d inputs, not %d.", sum(is_input), length(inputs)))
  }
  results <- do.call(importer, c(inputs, node$attributes))
  if (is_value(results) || is_sequence(results)) list(results) else results
}

named_result <- function(results, i, node, scope) {
  name <- node$outputs[[i]]
  if (exists(name, scope, inherits = FALSE)) abort_malformed("Another tensor has that name.")
  value <- if (i <= length(results)) results[[i]]
  if (is.null(value)) refuse_import(sprintf("Its output number %d is left out.", i))
  if (is_value(value) && endsWith(value$name, "_part")) value$name <- name
  value
}

# What importers may ask about the node in hand.

node_opset <- function() importing$node$opset

wants_output <- function(i) isTRUE(nzchar(importing$node$outputs[i], keepNA = TRUE))

attribute_choice <- function(x, choices, name = deparse(substitute(x))) {
  if (length(x) != 1 || !x %in% choices) {
    refuse_import(sprintf("Its attribute \"%s\" cannot be %s here.", name, quote_text(x)))
  }
  x
}

# Many attributes became inputs in later opsets.
input_or <- function(input, attribute) if (is.null(input)) attribute else value_numbers(input)

# Only the branch that is taken enters the network.
import_If <- function(COND, then_branch, else_branch) {
  branch <- if (value_numbers(COND) != 0) then_branch else else_branch
  node <- importing$node
  results <- run_graph(branch, graph_scope(branch, importing$scope))
  importing$node <- node
  results
}

# Sequences are lists of values, whose length is known.

new_sequence <- function(values) structure(unname(values), class = "onnx_sequence")

is_sequence <- function(x) inherits(x, "onnx_sequence")

import_SequenceConstruct <- function(...) new_sequence(list(...))

import_SequenceLength <- function(SEQUENCE) as_value(length(SEQUENCE), "int64")

import_SequenceAt <- function(SEQUENCE, POSITION) {
  SEQUENCE[[resolve_axes(value_numbers(POSITION), length(SEQUENCE)) + 1]]
}

import_ConcatFromSequence <- function(SEQUENCE, axis, new_axis = 0) {
  axis <- resolve_axes(axis, rank_of(SEQUENCE[[1]]) + new_axis)
  concat_values(lapply(SEQUENCE, function(x) if (new_axis) insert_axes(x, axis) else x), axis)
}

import_SplitToSequence <- function(X, SPLIT = NULL, axis = 0, keepdims = 1) {
  axis <- resolve_axes(axis, rank_of(X))
  if (is.null(SPLIT) || rank_of(SPLIT) == 0) {
    extent <- fixed_extents(X$dims[[axis + 1]])
    size <- input_or(SPLIT, 1)
    spend_fields(40 * abs(extent / size))
    sizes <- diff(c(seq(0, extent - 1, size), extent))
  } else {
    sizes <- value_items(SPLIT)
  }
  parts <- split_value(X, axis, sizes)
  new_sequence(if (is.null(SPLIT) && !keepdims) lapply(parts, drop_axes, axis) else parts)
}
