# BERT (Devlin et al. 2019), and the many models of its form, such as MiniLM, E5 and BGE.

bert_family <- function(files, config) {
  has_head <- has_text_head(config, "Bert")
  encoder <- bert_encoder(config, "bert", "BertTokenizer", pad = 0)
  text_model(files, config, encoder, if (has_head) {
    list(
      hidden = "pooler.dense", activation = "tanh", output = "classifier", before = 0,
      after = config_number(config, "classifier_dropout", encoder$dropout$hidden, max = 1)
    )
  })
}

# See text-encoder.R. `pad` is the usual id of the padding token.
bert_encoder <- function(config, prefix, tokenizer, pad) {
  check_settings(config,
    read = c(
      "architectures", head_settings, "vocab_size", "max_position_embeddings", "type_vocab_size",
      "hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads", "hidden_act",
      "layer_norm_eps", "hidden_dropout_prob", "attention_probs_dropout_prob", "classifier_dropout",
      "pad_token_id"
    ),
    # Google's own files have the last of these, which no code reads.
    harmless = c(
      transformers_settings, text_settings, "directionality", "pooler_fc_size", "pooler_type",
      "pooler_num_attention_heads", "pooler_num_fc_layers", "pooler_size_per_head"
    ),
    fixed = encoder_only
  )
  dropout <- config_number(config, "hidden_dropout_prob", 0.1, max = 1)
  list(
    vocabulary = config_count(config, "vocab_size"),
    positions = config_count(config, "max_position_embeddings", 512),
    types = config_count(config, "type_vocab_size", 2),
    width = config_count(config, "hidden_size", 768),
    inner_width = config_count(config, "intermediate_size", 3072),
    layers = config_count(config, "num_hidden_layers", 12, max = 256),
    heads = config_count(config, "num_attention_heads", 12),
    activation = config_choice(config, "hidden_act", text_activations, "gelu"),
    eps = config_number(config, "layer_norm_eps", 1e-12),
    dropout = list(
      hidden = dropout, output = dropout,
      attention = config_number(config, "attention_probs_dropout_prob", 0.1, max = 1)
    ),
    pad = config_count(config, "pad_token_id", pad, min = 0), skips_pad = FALSE,
    layer_names = bert_layer_names, prefix = prefix, tokenizer = tokenizer
  )
}

bert_layer_names <- function(layer) {
  modules <- c(
    query = "attention.self.query", key = "attention.self.key", value = "attention.self.value",
    mix = "attention.output.dense", mix_norm = "attention.output.LayerNorm",
    expand = "intermediate.dense", shrink = "output.dense", shrink_norm = "output.LayerNorm"
  )
  replace(modules, TRUE, sprintf("encoder.layer.%d.%s", layer, modules))
}
