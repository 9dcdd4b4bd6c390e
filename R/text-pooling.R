# From a vector for each token to one for a text, as sentence-transformers does it. Its models list
# their steps in modules.json: the encoder, a pooling, and perhaps dense layers and a normalisation.

# Gives the `modes` of pooling, the `steps` after it, the `prompt` that goes before each text,
# whether to `lowercase` it, and a `limit` on its tokens or NULL. Any other model takes the mean.
sentence_settings <- function(files, has_head) {
  modules <- model_json(files, "modules.json", required = FALSE)
  if (is.null(modules)) {
    return(list(modes = "mean", steps = list(), prompt = "", lowercase = FALSE))
  }
  prompt <- sentence_prompt(files)
  modules <- read_modules(modules)
  if (has_head) abort_config(modules[[1]], "it pools a model that has a classification head")
  settings <- optional_json(files, "sentence_bert_config.json")
  check_settings(settings, c("max_seq_length", "do_lower_case"), fixed = list(
    transformer_task = "feature-extraction", module_output_name = "token_embeddings",
    modality_config = list(
      text = list(method = "forward", method_output_name = "last_hidden_state")
    )
  ))
  steps <- modules[-(1:2)]
  list(
    modes = pooling_modes(module_config(files, modules[[2]]), prompt),
    steps = Map(read_step, list(files), steps, paste0("dense", seq_along(steps))),
    prompt = prompt, lowercase = config_flag(settings, "do_lower_case", FALSE),
    limit = if (!is.null(settings[["max_seq_length"]])) config_count(settings, "max_seq_length")
  )
}

sentence_prompt <- function(files) {
  settings <- optional_json(files, "config_sentence_transformers.json")
  check_settings(settings, c("prompts", "default_prompt_name"),
    harmless = c("__version__", "similarity_fn_name"),
    fixed = list(model_type = "SentenceTransformer")
  )
  if (is.null(settings[["default_prompt_name"]])) {
    return("")
  }
  prompts <- config_part(settings, "prompts")
  name <- config_choice(settings, "default_prompt_name", names(prompts))
  config_value(prompts, name, NULL, is_string, "a string")
}

# Each module's `type` becomes the bare name of its class, whose place in Python has moved.
read_modules <- function(json) {
  modules <- config_parts(structure(list(modules = json), file = attr(json, "file")), "modules")
  if (length(modules) < 2) abort_config(json, "it does not list an encoder and a pooling")
  Map(module = modules, at = seq_along(modules), function(module, at) {
    check_settings(module, c("type", "path"), c("idx", "name"), list(kwargs = list()))
    if (at == 1) config_choice(module, "path", "", "")
    if (is_string(module[["type"]])) {
      module$type <- sub("^sentence_transformers[.](.*[.])?", "", module$type)
    }
    implemented <- list("Transformer", "Pooling", c("Dense", "Normalize"))
    part_type(module, "module", implemented[[min(at, 3)]])
    module
  })
}

module_file <- function(module, file) {
  paste0(config_value(module, "path", NULL, is_string, "a string"), "/", file)
}

module_config <- function(files, module) {
  model_json(files, module_file(module, "config.json"))
}

# Several modes are joined end to end. Older files have a flag for each, and this order.
pooling_modes <- function(config, prompt) {
  flags <- c(
    cls = "pooling_mode_cls_token", max = "pooling_mode_max_tokens",
    mean = "pooling_mode_mean_tokens", mean_sqrt_len_tokens = "pooling_mode_mean_sqrt_len_tokens"
  )
  check_settings(config, c(flags, "pooling_mode"),
    harmless = c(
      "word_embedding_dimension", "embedding_dimension", if (!nzchar(prompt)) "include_prompt"
    ),
    fixed = list(
      include_prompt = TRUE, pooling_mode_weightedmean_tokens = FALSE,
      pooling_mode_lasttoken = FALSE
    )
  )
  modes <- unlist(config[["pooling_mode"]])
  if (!all(modes %in% names(flags))) refuse_setting(config, "pooling_mode")
  if (is.null(modes)) {
    modes <- names(flags)[vapply(flags, function(key) config_flag(config, key, FALSE), NA)]
  }
  if (length(modes) == 0) abort_config(config, "it has no mode of pooling")
  modes
}

read_step <- function(files, module, name) {
  if (module$type == "Normalize") {
    return(list(type = "Normalize"))
  }
  config <- module_config(files, module)
  check_settings(config, c("out_features", "bias", "activation_function"), "in_features", list(
    module_input_name = "sentence_embedding", module_output_name = "sentence_embedding",
    use_residual = FALSE
  ))
  activations <- paste0("torch.nn.modules.", c("activation.Tanh", "linear.Identity"))
  activation <- config_choice(config, "activation_function", activations, activations[[1]])
  list(
    type = "Dense", name = name, file = module_file(module, "model.safetensors"),
    width = config_count(config, "out_features"), has_bias = config_flag(config, "bias", TRUE),
    has_tanh = activation == activations[[1]]
  )
}

sentence_tensors <- function(files, sentence) {
  dense <- Filter(function(step) step$type == "Dense", sentence$steps)
  do.call(c, lapply(dense, function(step) {
    tensors <- load_safetensors(model_file(files, step$file))
    stats::setNames(tensors, sub("^linear", step$name, names(tensors)))
  }))
}

pool_sentence <- function(tokens, lengths, sentence) {
  pooled <- lapply(sentence$modes, pool_tokens, tokens, lengths)
  x <- if (length(pooled) == 1) pooled[[1]] else mx.symbol.concat(pooled, length(pooled), dim = 1)
  for (step in sentence$steps) {
    if (step$type == "Normalize") {
      x <- mx.symbol.L2Normalization(x, eps = 1e-24)
    } else {
      x <- mx.symbol.FullyConnected(x,
        num.hidden = step$width, no.bias = !step$has_bias, name = step$name
      )
      if (step$has_tanh) x <- mx.symbol.tanh(x)
    }
  }
  x
}

pool_tokens <- function(mode, tokens, lengths) {
  padded_with <- function(value) {
    mx.symbol.SequenceMask(tokens,
      sequence.length = lengths, use.sequence.length = TRUE, value = value, axis = 1
    )
  }
  sum_over <- function(divisor) {
    total <- mx.symbol.sum(padded_with(0), axis = 1)
    mx.symbol.broadcast_div(total, mx.symbol.expand_dims(divisor, axis = 1))
  }
  switch(mode,
    cls = first_token(tokens),
    max = mx.symbol.max(padded_with(-1e9), axis = 1),
    mean = sum_over(lengths),
    mean_sqrt_len_tokens = sum_over(mx.symbol.sqrt(lengths))
  )
}

first_token <- function(tokens) {
  mx.symbol.Flatten(mx.symbol.slice_axis(tokens, axis = 1, begin = 0, end = 1))
}
