# What BERT, DistilBERT and RoBERTa share. A family describes its `encoder` as a list of
#   vocabulary, positions, types  how many of each are embedded; `types` is 0 if there are none,
#   width, inner_width, layers, heads, activation, eps,
#   dropout       the rates: `hidden`, of the `attention` weights, and of attention's `output`,
#   pad           the id of the padding token,
#   skips_pad     whether positions count from `pad + 1`, and pass over that token,
#   layer_names   a function from a layer's number to the names of its modules,
#   prefix        what the names of its tensors start with in a model that has a head,
#   tokenizer     the class of its usual tokeniser.

# What transformers writes into a text model's config.json, and does not bear on an encoder.
text_settings <- c(
  "bos_token_id", "eos_token_id", "decoder_start_token_id", "do_sample", "eos_token_ids",
  "length_penalty", "max_length", "num_beams", "num_return_sequences", "repetition_penalty",
  "temperature", "top_k", "top_p"
)

encoder_only <- list(
  is_decoder = FALSE, is_encoder_decoder = FALSE, add_cross_attention = FALSE,
  position_embedding_type = "absolute", pruned_heads = list()
)

text_activations <- c("gelu", "relu")

# Whether the model has a head that classifies a text. The heads of pretraining are left out, and
# those that answer for each token are refused.
has_text_head <- function(config, stem) {
  if (!is.null(config[["sbert_ce_default_activation_function"]])) {
    mx_abort(class = "unsupported", sprintf(
      "%s is for a cross-encoder, which scores pairs of texts. That is not implemented.",
      attr(config, "file")
    ))
  }
  architectures <- unlist(config[["architectures"]])
  classifier <- paste0(stem, "ForSequenceClassification")
  if (!all(architectures %in% c(classifier, paste0(stem, pretraining_heads)))) {
    refuse_setting(config, "architectures")
  }
  classifier %in% architectures
}

pretraining_heads <- c("Model", "ForMaskedLM", "ForPreTraining")

# What a family gives to mx.pretrained(). `head` is NULL, or has the names of its `hidden` and
# `output` layers, its `activation`, and the dropout `before` and `after` the hidden one.
text_model <- function(files, config, encoder, head) {
  if (encoder$width %% encoder$heads != 0) {
    abort_config(config, "the number of attention heads does not divide the width")
  }
  classes <- if (!is.null(head)) config_head(config)
  sentence <- sentence_settings(files, has_head = !is.null(head))
  preprocessing <- encoder_preprocessing(files, config, encoder, sentence)

  lengths <- mx.symbol.Variable("lengths")
  tokens <- encode_tokens(mx.symbol.Variable("data"), lengths, encoder)
  if (is.null(head)) {
    features <- pool_sentence(tokens, lengths, sentence)
  } else {
    features <- with_dropout(first_token(tokens), head$before)
    features <- mx.symbol.FullyConnected(features, num.hidden = encoder$width, name = head$hidden)
    features <- mx.symbol.Activation(features, act.type = head$activation)
  }
  symbol <- mx.symbol.identity(features, name = "features")
  if (!is.null(head)) {
    symbol <- mx.symbol.FullyConnected(with_dropout(symbol, head$after),
      num.hidden = length(classes$levels), name = head$output
    )
  }
  tensors <- c(encoder_tensors(files, encoder$prefix), sentence_tensors(files, sentence))
  unused <- "^(pooler|cls|lm_head)[.]|^vocab_|^embeddings[.](position|token_type)_ids$"
  list(
    symbol = symbol, params = take_tensors(tensors, symbol, c("data", "lengths"), unused),
    features = "features_output", levels = classes$levels, link = classes$link,
    preprocessing = preprocessing, input.shape = list(data = c(preprocessing$limit, 1), lengths = 1)
  )
}

encoder_preprocessing <- function(files, config, encoder, sentence) {
  found <- model_tokenizer(files, config, encoder$tokenizer)
  tokenizer <- found$tokenizer
  tokenizer$normalizer$lowercase <- tokenizer$normalizer$lowercase || sentence$lowercase
  largest <- max(tokenizer$model$ids, tokenizer$added$id, tokenizer$before, tokenizer$after)
  if (max(largest, encoder$pad) >= encoder$vocabulary) {
    abort_config(config, sprintf(
      "\"vocab_size\" is %d, but the tokeniser has ids up to %d",
      encoder$vocabulary, max(largest, encoder$pad)
    ))
  }
  # An empty text would otherwise have no token to attend to.
  if (length(tokenizer$before) == 0) {
    abort_config(config, "its tokeniser does not start a text with a token such as [CLS]")
  }
  positions <- encoder$positions - if (encoder$skips_pad) encoder$pad + 1 else 0
  limit <- min(if (is.null(sentence$limit)) found$limit else sentence$limit, positions)
  if (limit <= length(c(tokenizer$before, tokenizer$after))) {
    abort_config(config, sprintf("a limit of %d tokens leaves no room for a text", limit))
  }
  text_preprocessing(tokenizer, limit, encoder$pad, sentence$prompt, positions)
}

# The first models called a normalisation's parameters gamma and beta.
encoder_tensors <- function(files, prefix) {
  tensors <- model_tensors(files)
  names <- sub(paste0("^", prefix, "[.]"), "", names(tensors))
  stats::setNames(tensors, sub("[.]beta$", ".bias", sub("[.]gamma$", ".weight", names)))
}

with_dropout <- function(x, rate) {
  if (rate > 0) mx.symbol.Dropout(x, p = rate) else x
}

# From ids, as steps by texts, to a vector for each token.
encode_tokens <- function(ids, lengths, encoder) {
  embed <- function(x, count, name) {
    name <- sprintf("embeddings.%s_embeddings", name)
    mx.symbol.Embedding(x, input.dim = count, output.dim = encoder$width, name = name)
  }
  positions <- if (encoder$skips_pad) {
    is_token <- mx.symbol.broadcast_not_equal(ids, mx.symbol.zeros_like(ids) + encoder$pad)
    mx.symbol.cumsum(is_token, axis = 1) * is_token + encoder$pad
  } else {
    mx.symbol.cumsum(mx.symbol.ones_like(ids), axis = 1) - 1
  }
  x <- embed(ids, encoder$vocabulary, "word")
  if (encoder$types > 0) x <- x + embed(mx.symbol.zeros_like(ids), encoder$types, "token_type")
  x <- x + embed(positions, encoder$positions, "position")
  x <- mx.symbol.LayerNorm(x, eps = encoder$eps, name = "embeddings.LayerNorm")
  x <- with_dropout(x, encoder$dropout$hidden)
  for (layer in seq_len(encoder$layers)) {
    x <- encoder_layer(x, lengths, encoder, as.list(encoder$layer_names(layer - 1)))
  }
  x
}

encoder_layer <- function(x, lengths, encoder, names) {
  dense <- function(x, name, width = encoder$width) {
    mx.symbol.FullyConnected(x, num.hidden = width, flatten = FALSE, name = name)
  }
  add_and_normalize <- function(x, change, rate, name) {
    mx.symbol.LayerNorm(x + with_dropout(change, rate), eps = encoder$eps, name = name)
  }
  attended <- mx.symbol.Attention(
    query = dense(x, names$query), key = dense(x, names$key), value = dense(x, names$value),
    num.heads = encoder$heads, lengths = lengths, dropout = encoder$dropout$attention
  )
  x <- add_and_normalize(x, dense(attended, names$mix), encoder$dropout$output, names$mix_norm)
  inner <- dense(x, names$expand, encoder$inner_width)
  inner <- switch(encoder$activation,
    gelu = mx.symbol.LeakyReLU(inner, act.type = "gelu"),
    relu = mx.symbol.relu(inner)
  )
  add_and_normalize(x, dense(inner, names$shrink), encoder$dropout$hidden, names$shrink_norm)
}
