# The exports (see onnx-save.R) of networks and of pretrained models, and the inputs of those that
# read photos or texts.

network_export <- function(object, input.shape) {
  model <- check_model(object)
  shapes <- export_shapes(object, model, input.shape)
  # Of several networks, the file has the one for this length.
  bucket <- attr(model, "training")$bucket
  if (!is.null(input.shape)) bucket <- sprintf("%.0f", rev(shapes[[1]])[2])
  if (isTRUE(bucket %in% names(object[["bucket.symbols"]]))) {
    model$symbol <- object$bucket.symbols[[bucket]]
  }
  batch <- c(last(shapes[[1]]), 1)
  batch <- batch[!is.na(batch)][[1]]
  marks <- lapply(shapes, function(dim) which(is.na(utils::head(dim, -1))))
  needs_length <- any(lengths(marks) > 0)
  steps <- if (needs_length) 32
  sequences <- which(lengths(shapes) > 1)
  if (!needs_length && length(sequences) == 1 && reads_sequences(model$symbol)) {
    marks[[sequences]] <- length(shapes[[sequences]]) - 1
    steps <- shapes[[sequences]][[marks[[sequences]]]]
  }
  # Each extent is a size.
  sized <- function(batches, steps) {
    Map(function(dim, mark) {
      is_batch <- seq_along(dim) == length(dim) & dim %in% c(NA, batch)
      replace(replace(as.list(dim), is_batch, list(batches)), mark, list(steps))
    }, shapes, marks)
  }
  list(
    model = model, batch = batch, steps = steps, needs_length = needs_length,
    dims = function(batch, steps) lapply(sized(batch, steps), unlist),
    write = function(graph, run) {
      fields <- Map(function(name, dim) {
        emit_input(graph, name, "float32", rev(dim))
      }, names(shapes), sized(graph$sizes$batch, graph$steps))
      add_network_outputs(graph, run(fields), outputs(model$symbol))
      if (!is.null(model_columns(model))) {
        graph$metadata$columns <- rapply(lapply(model_columns(model), rev), I, how = "replace")
      }
    }
  )
}

reads_sequences <- function(symbol) {
  any(native$symbol_columns(symbol)$op %in% c("RNN", "Attention"))
}

# By input. A model from mx.onnx.load() has its own `input.shape`.
export_shapes <- function(object, model, input.shape) {
  training <- attr(model, "training")
  inputs <- intersect(training$variables$inputs, arguments(model$symbol))
  known <- if (length(inputs) > 0) training$inputs[inputs] else object[["input.shape"]]
  if (is.null(input.shape) && is.null(known)) {
    mx_abort(paste(
      "The model does not know the dims of its inputs. Give `input.shape`, with the batch size",
      "last, as in `c(28, 28, 1, 1)`."
    ))
  }
  check_input_shape(if (is.null(input.shape)) known else input.shape, model)
}

check_input_shape <- function(input.shape, model) {
  if (is.atomic(input.shape)) {
    inputs <- model_variables(model, "data")$inputs
    input.shape <- stats::setNames(list(input.shape), c(inputs[length(inputs) == 1], "data")[[1]])
  }
  is_valid <- is_named_list(input.shape) && length(input.shape) > 0 &&
    !anyDuplicated(names(input.shape)) && all(vapply(input.shape, is_export_dim, NA))
  if (!is_valid) {
    mx_abort(paste(
      "`input.shape` must be a dim with the batch size last, or a list of those named by input.",
      "Before the batch size, each may have one NA."
    ))
  }
  check_variables(setdiff(names(input.shape), "data"), arguments(model$symbol), "input.shape")
  lapply(input.shape, as.double)
}

is_export_dim <- function(dim) {
  length(dim) > 0 && (is.numeric(dim) || is.logical(dim) && all(is.na(dim))) &&
    all(dim >= 1 & dim < 2^31 & dim == round(dim), na.rm = TRUE) &&
    sum(is.na(utils::head(dim, -1))) <= 1
}

# A further output that needs a label is a loss, and means nothing in prediction.
add_network_outputs <- function(graph, values, names) {
  names <- make.unique(names, sep = "_")
  for (i in seq_along(values)) {
    if (i == 1 || !any(is_needed_node(graph, values[i])[graph$labels])) {
      add_output(names[[i]], values[[i]])
    }
  }
}

pretrained_export <- function(object, na.string) {
  model <- check_model(object)
  link <- object[["link"]]
  model$symbol <- mx.symbol.Group(feature_symbol(object), model$symbol)
  export <- preprocessed_export(model, object$preprocessing)
  export$write <- function(graph, run) {
    outputs <- run(emit_preprocessing(graph, object$preprocessing, object))
    outputs <- lapply(outputs, without_invalid_rows)
    scores <- outputs[[2]]
    if (identical(link, "softmax")) {
      add_class_output(scores, object$levels, na.string)
      chances <- emit("Softmax", scores, with = list(axis = -1L))
      add_table_output("prob", with_shape(chances, scores$shape), object$levels)
    } else if (identical(link, "sigmoid")) {
      add_table_output("prob", with_shape(emit_plogis(scores), scores$shape), object$levels)
    } else if (identical(link, "identity")) {
      add_table_output("numeric", scores, object$levels, length(object$levels) == 1)
    }
    if (!is.null(link)) add_table_output("link", scores, object$levels)
    add_output("features", outputs[[1]])
  }
  export
}

# An export without its `write`.
preprocessed_export <- function(model, preprocessing) {
  if (is_for_images(preprocessing)) {
    dims <- function(batch, steps) list(data = c(image_dim(preprocessing), batch))
    return(list(model = model, batch = 1, dims = dims))
  }
  dims <- function(batch, steps) list(data = c(steps, batch), lengths = batch)
  list(model = model, batch = 1, steps = preprocessing$limit, dims = dims)
}

# Adds the inputs, and gives the network's fields. `origin` has the `name` and `commit` of any
# pretrained model.
emit_preprocessing <- function(graph, preprocessing, origin) {
  if (is_for_images(preprocessing)) {
    emit_image_input(graph, preprocessing)
  } else {
    emit_text_inputs(graph, preprocessing, origin)
  }
}

emit_image_input <- function(graph, preprocessing) {
  size <- preprocessing$size
  resize <- preprocessing$resize
  colours <- if (preprocessing$channels == 1) "grey" else "RGB"
  sides <- function(x) list(width = x[[1]], height = x[[2]])
  graph$metadata$preprocessing <- list(
    input = "image", colours = colours, filter = preprocessing$filter,
    resize = if (length(resize) == 1) list(shorter_side = resize) else sides(resize),
    crop = sides(size), crop_offset = preprocessing$centering
  )
  graph$notes <- c(graph$notes, paste0(
    "The file does not read photos. Decode each as ", colours, ", upright and on white. Resize ",
    if (length(resize) == 1) "its shorter side to " else "it to ", format_dim(resize),
    " with Pillow's ", preprocessing$filter, " filter",
    if (!identical(resize, size)) paste0(", and cut ", format_dim(size), " from its middle"),
    ". Do not scale the levels: the file does."
  ))
  shape <- c(list(graph$sizes$batch), rev(size), preprocessing$channels)
  bytes <- emit_input(graph, "image", "uint8", shape, "as height by width by channels")
  levels <- (emit_cast(bytes, "float32") / 255 - preprocessing$mean) / preprocessing$std
  list(data = emit_transpose(with_shape(levels, shape), c(0, 3, 1, 2)))
}

emit_text_inputs <- function(graph, preprocessing, origin) {
  # A folder's path is no business of the file's readers.
  name <- if (is.null(origin[["commit"]])) basename(origin$name) else origin$name
  lowercase <- isTRUE(preprocessing$tokenizer$normalizer$lowercase)
  graph$metadata$preprocessing <- list(
    input = "text", tokenizer = name, revision = origin[["commit"]],
    max_length = preprocessing$limit, pad_id = preprocessing$pad, padding_side = "right",
    prompt = preprocessing$prompt, lowercase = lowercase
  )
  graph$notes <- c(graph$notes, paste0(
    "The file does not tokenise. Use the tokeniser of ", quote_text(name), " on each text",
    if (lowercase) " in lower case",
    if (nzchar(preprocessing$prompt)) paste(", after the prompt", quote_text(preprocessing$prompt)),
    ". Keep at most ", preprocessing$limit, " tokens, and pad on the right."
  ))
  shape <- list(graph$sizes$batch, graph$steps)
  ids <- emit_input(graph, "input_ids", "int64", shape)
  mask <- emit_input(graph, "attention_mask", "int64", shape, "1 for a token and 0 for padding")
  lengths <- emit_reduce("ReduceSum", mask, 1)
  # The network knows only lengths, so it would misread any other mask.
  is_token <- emit_cast(emit_iota(graph, graph$steps) < lengths, "int64")
  mark_invalid(is_token != mask | lengths > preprocessing$positions)
  lapply(list(data = ids, lengths = emit_reshape(lengths, shape[1])), emit_cast, "float32")
}
