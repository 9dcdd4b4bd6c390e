# Writes a network into an exported graph. A layer that ONNX has an operator for goes by its rule in
# onnx-save-layers.R. Any other goes by the primitives that its own definition records.

# What predict() would run on fields of these `dims`: the `nodes` and `heads` of
# native$lowered_layers(), and the `plan` of prediction_plan().
lower_model <- function(model, dims) {
  plan <- prediction_plan(model, dims)
  # A label that is among the fields is an input too.
  labels <- intersect(names(dims), plan$labels)
  plan$feeds[labels] <- match(labels, names(dims))
  others <- plan$arg_shapes[!names(plan$arg_shapes) %in% labels]
  dims <- c(fed_shapes(plan$feeds, dims), others, plan$aux_shapes)
  given <- c(plan$given$arg.params, plan$given$aux.params)
  dtypes <- lapply(stats::setNames(nm = names(dims)), function(name) {
    weight_type(if (!name %in% names(plan$feeds)) given[[name]])
  })
  c(native$lowered_layers(model$symbol, dims, dtypes), list(plan = plan))
}

# As with_wide_types().
weight_type <- function(x) {
  c(intersect(if (is.mx.ndarray(x)) mx.dtype(x), c("float64", "int32", "int64")), "float32")[[1]]
}

# The outputs of `model`, from lower_model() at each probe. `fields` are the values that feed it.
emit_model <- function(graph, model, lowered, fields, irregular) {
  plan <- lowered[[1]]$plan
  given <- c(model$arg.params, model$aux.params)
  emit_layers(graph, lowered, irregular = irregular, function(name, type) {
    is_state <- name %in% of_kind(plan$kinds, "state")
    if (name %in% names(plan$feeds)) {
      fields[[plan$feeds[[name]]]]
    } else if (name %in% plan$labels || is_state && is_zero_state(given[[name]])) {
      zeros <- emit_filled(graph, 0, type$dtype, type$shape)
      if (!is_state) graph$labels <- c(graph$labels, zeros$id[[1]])
      zeros
    } else if (is.null(given[[name]])) {
      refuse_export("it has no value. If it is an input, name it in `input.shape`")
    } else if (!is_same_size(shape_size(type$shape), length(given[[name]]))) {
      refuse_size()
    } else {
      read <- function() mx.nd.array(given[[name]], mx.cpu(), type$dtype)
      emit_weight(graph, name, read, type$dtype, type$shape)
    }
  })
}

is_zero_state <- function(x) is.null(x) || isTRUE(all(as.array(x) == 0))

# `variable(name, type)` gives the value of a variable. See irregular_layers() for the `irregular`.
emit_layers <- function(graph, lowered, variable, irregular = NULL) {
  on.exit(graph$layer <- "")
  results <- vector("list", length(lowered[[1]]$nodes))
  linked_values <- function(links) lapply(links, function(link) results[[link[[1]]]][[link[[2]]]])
  for (i in seq_along(results)) {
    probes <- lapply(lowered, function(each) each$nodes[[i]])
    node <- probes[[1]]
    graph$layer <- node$name
    inputs <- linked_values(node$links)
    types <- node$types
    values <- or_refusal(
      graph = graph, inputs = inputs, dtypes = vapply(types, `[[`, "", "dtype"),
      kind = if (is.null(node$op)) "variable" else paste(node$op, "layer"), name = node$name, {
        types <- across_probes(lapply(probes, `[[`, "types"))
        if (i %in% irregular) refuse_size()
        if (is.null(node$op)) {
          list(variable(node$name, types[[1]]))
        } else {
          emit_layer(graph, probes, inputs, types)
        }
      }
    )
    results[[i]] <- Map(function(value, type) with_shape(value, as.list(type$shape)), values, types)
  }
  linked_values(lowered[[1]]$heads)
}

emit_layer <- function(graph, probes, inputs, types) {
  node <- probes[[1]]
  rule <- layer_rule(node$op)
  results <- if (!is.null(rule)) {
    working <- if (types[[1]]$dtype == "float64") "float64" else "float32"
    rule(lapply(inputs, emit_cast, working), node$params, list(
      shapes = lapply(types, `[[`, "shape"),
      primitive = function(family) {
        is_wanted <- function(instruction) instruction$family == family
        across_probes(lapply(probes, function(node) Find(is_wanted, node$work$instructions)))
      }
    ))
  }
  if (is.null(results)) {
    return(emit_work(graph, across_probes(lapply(probes, `[[`, "work")), inputs))
  }
  if (is_graph_value(results)) results <- list(results)
  Map(function(value, type) emit_cast(value, type$dtype), results, types)
}

# The results of a layer's primitives. The layer's `inputs` are its first values.
emit_work <- function(graph, work, inputs) {
  values <- c(inputs, vector("list", length(work$values) - length(inputs)))
  value_at <- function(i) emit_reshape(values[[work$roots[[i]]]], work$values[[i]]$shape)
  for (instruction in needed_instructions(work)) {
    write <- primitive_writer(instruction$family)
    types <- work$values[instruction$outputs]
    results <- write(instruction, lapply(instruction$inputs, value_at), types, graph)
    if (is_graph_value(results)) results <- list(results)
    values[instruction$outputs] <- Map(function(value, type) {
      emit_cast(value, type$dtype)
    }, results, types)
  }
  lapply(work$results, value_at)
}

# The others check the layer's input, which a file cannot do.
needed_instructions <- function(work) {
  is_used <- seq_along(work$values) %in% work$roots[work$results]
  is_needed <- logical(length(work$instructions))
  for (i in rev(seq_along(is_needed))) {
    instruction <- work$instructions[[i]]
    is_needed[[i]] <- any(is_used[instruction$outputs])
    if (is_needed[[i]]) is_used[work$roots[instruction$inputs]] <- TRUE
  }
  work$instructions[is_needed]
}
