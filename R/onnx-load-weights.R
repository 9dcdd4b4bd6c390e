# Which of an ONNX file's tensors are weights. The format keeps them in one list with masks, scales
# and other constants, so it goes by how each is used.

# The inputs in which an operator takes its weights.
weight_inputs <- list(
  Conv = 2:3, ConvTranspose = 2:3, Gemm = 1:3, MatMul = 1:2, Einsum = 1:3, Gather = 1, PRelu = 2,
  BatchNormalization = 2:3, LayerNormalization = 2:3, GroupNormalization = 2:3,
  RMSNormalization = 2, LSTM = 2:4, GRU = 2:4, RNN = 2:4
)

# Inputs that may be a bias, a learnt scale or an embedding, but as well a constant. Exporters give
# InstanceNormalization a scale of ones to make a group normalisation of it.
doubtful_inputs <- list(
  Add = 1:2, Sub = 1:2, Mul = 1:2, Div = 1, Sum = 1:8, Concat = 1:8, InstanceNormalization = 2:3,
  Exp = 1, Sigmoid = 1, Tanh = 1, Softplus = 1, LSTM = 6:7, GRU = 6, RNN = 6
)

# Their first input is used as their result is, and so are all of Concat's.
moving_operators <- c(
  "Identity", "Cast", "CastLike", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose",
  "Slice", "Split", "Expand", "Tile", "Concat", "Resize"
)

# Environments by tensor name. `count` is the number of uses. `grade` is 2 for a use as a weight, 1
# for a doubtful one that follows a layer with weights, and 0.5 for one that does not, as in the
# normalisation of an input.
tensor_uses <- function(graph) {
  nodes <- nested_nodes(graph$nodes)
  is_learnt <- follows_weights(nodes, names(graph$inputs))
  count <- new.env(parent = emptyenv())
  grade <- new.env(parent = emptyenv())
  for (name in graph$outputs) count[[name]] <- 1
  for (i in rev(seq_along(nodes))) {
    node <- nodes[[i]]
    grades <- input_grades(node, is_learnt[[i]], max(0, looked_up(node$outputs, grade)))
    for (j in which(nzchar(node$inputs))) {
      name <- node$inputs[[j]]
      count[[name]] <- sum(count[[name]], 1)
      grade[[name]] <- max(grade[[name]], grades[[j]])
    }
  }
  list(count = count, grade = grade, has_initializers = length(graph$initializers) > 0)
}

looked_up <- function(names, table) unlist(mget(names[nzchar(names)], table, ifnotfound = 0))

# A node has no weights if data stands in their place, as when Gather picks columns of an input.
follows_weights <- function(nodes, inputs) {
  is_data <- new.env(parent = emptyenv())
  is_learnt <- new.env(parent = emptyenv())
  for (name in inputs) is_data[[name]] <- TRUE
  vapply(nodes, function(node) {
    weights <- node$inputs[seq_along(node$inputs) %in% weight_inputs[[node$op]]]
    result <- any(looked_up(weights, is_data) == 0, looked_up(node$inputs, is_learnt) > 0)
    has_data <- any(looked_up(names_used(node), is_data) > 0)
    for (name in node$outputs[nzchar(node$outputs)]) {
      assign(name, result, is_learnt)
      assign(name, has_data, is_data)
    }
    result
  }, NA)
}

input_grades <- function(node, is_learnt, result_grade) {
  at <- seq_along(node$inputs)
  is_moved <- node$op %in% moving_operators & (at == 1 | node$op == "Concat")
  pmax(
    2 * (at %in% weight_inputs[[node$op]]), result_grade * is_moved,
    (at %in% doubtful_inputs[[node$op]]) * if (is_learnt) 1 else 0.5
  )
}

is_weight_tensor <- function(tensor, name) {
  grade <- looked_up(name, importing$uses$grade)
  if (!is_real_type(tensor$type) || is.null(tensor$array) || grade == 0) {
    return(FALSE)
  }
  is_named <- grepl("(weight|bias|gamma|beta|token|embed[a-z]*)$", name)
  if (grade == 2) {
    return(is_named || length(tensor$dims) > 0)
  }
  levels <- unique(as.double(tensor$array))
  !is_mask(levels) && (is_named || grade == 1 && length(levels) > 1)
}

is_mask <- function(levels) !isTRUE(all(abs(levels) < 1e4)) || setequal(levels, 0:1)

# `value`, which a layer needs in another form than the file's, as one stored array. `parts` are
# what it is made of. Layers that shared those share the result.
stored_form <- function(value, parts, name) {
  if (length(value$sources) > 0) {
    return(value)
  }
  parts <- mx.util.filter.null(parts)
  for (known in importing$derived) {
    if (identical(known$parts, parts)) {
      return(known$value)
    }
  }
  stored <- stored_value(value_array(value), value$dims, value$type, name, is_weight = TRUE)
  importing$derived <- c(importing$derived, list(list(parts = parts, value = stored)))
  stored
}
