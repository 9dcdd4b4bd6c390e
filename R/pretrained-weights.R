# The weights of a pretrained model, from its safetensors files to the variables of its symbol.

# All the model's arrays, by their names in its files.
model_tensors <- function(files) {
  whole <- model_file(files, "model.safetensors", required = FALSE)
  if (!is.null(whole)) {
    return(load_safetensors(whole))
  }
  index <- model_json(files, "model.safetensors.index.json", required = FALSE)
  if (is.null(index)) {
    mx_abort(class = "unsupported", sprintf(
      paste(
        "\"%s\" has no \"model.safetensors\". Weights in other formats are not read: a pickle,",
        "such as \"pytorch_model.bin\", can run code."
      ),
      files$name
    ))
  }
  sharded_tensors(files, index)
}

sharded_tensors <- function(files, index) {
  shards <- config_part(index, "weight_map")
  if (length(shards) == 0 || !all(vapply(shards, is_string, NA))) {
    abort_config(index, "\"weight_map\" does not have a file for each tensor")
  }
  shards <- unlist(shards)
  tensors <- lapply(unique(shards), function(shard) {
    found <- load_safetensors(model_file(files, shard))
    if (!setequal(names(found), names(shards)[shards == shard])) {
      abort_config(index, sprintf("\"%s\" has other tensors than it lists", shard))
    }
    found
  })
  do.call(c, tensors)
}

# The parameters of `symbol` as float32, by variable. Layers have the names of PyTorch's modules, so
# "a.b_gamma" is the tensor "a.b.weight", or what `rename` makes of that. A tensor that is left over
# means that the network has a part that the symbol lacks, unless it matches the regex `ignored`.
take_tensors <- function(tensors, symbol, inputs = "data", ignored = NULL, rename = identity) {
  variables <- c(setdiff(arguments(symbol), inputs), symbol$auxiliary.states)
  wanted <- rename(tensor_names(variables))
  lacking <- setdiff(wanted, names(tensors))
  if (length(lacking) > 0) {
    mx_abort(class = "file", sprintf(
      "The model's weights lack %s, which its config.json calls for.", quote_text(lacking)
    ))
  }
  extra <- setdiff(names(tensors), wanted)
  if (!is.null(ignored)) extra <- extra[!grepl(ignored, extra)]
  if (length(extra) > 0) {
    mx_abort(class = "unsupported", sprintf(
      "The model's weights have %s, for layers that its config.json does not describe.",
      quote_text(extra)
    ))
  }
  stats::setNames(Map(as_weight, tensors[wanted], wanted), variables)
}

tensor_names <- function(variables) {
  endings <- c(
    weight = "weight", gamma = "weight", bias = "bias", beta = "bias",
    moving_mean = "running_mean", moving_var = "running_var"
  )
  for (ending in names(endings)) {
    variables <- sub(paste0("_", ending, "$"), paste0(".", endings[[ending]]), variables)
  }
  variables
}

as_weight <- function(tensor, name) {
  if (is_integer_array(tensor)) {
    mx_abort(class = "unsupported", sprintf(
      "The weight %s is %s. Quantised models are not implemented.",
      quote_text(name), mx.dtype(tensor)
    ))
  }
  if (mx.dtype(tensor) == "float32") tensor else mx.nd.Cast(tensor, "float32")
}

check_tensor_dims <- function(params, dims, model_name) {
  for (name in names(dims)) {
    if (!identical(as.numeric(dim(params[[name]])), as.numeric(dims[[name]]))) {
      mx_abort(class = "file", sprintf(
        "In \"%s\", the weight \"%s\" has dim %s, but config.json calls for %s.",
        model_name, name, format_dim(dim(params[[name]])), format_dim(dims[[name]])
      ))
    }
  }
}
