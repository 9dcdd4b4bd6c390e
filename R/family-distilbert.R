# DistilBERT (Sanh et al. 2019): BERT's network under other names, without token types.

distilbert_family <- function(files, config) {
  has_head <- has_text_head(config, "DistilBert")
  check_settings(config,
    read = c(
      "architectures", head_settings, "vocab_size", "max_position_embeddings", "dim", "hidden_dim",
      "n_layers", "n_heads", "activation", "dropout", "attention_dropout", "seq_classif_dropout",
      "pad_token_id"
    ),
    # Sinusoidal positions are among the weights, as learnt ones are.
    harmless = c(
      transformers_settings, text_settings, "sinusoidal_pos_embds", "qa_dropout", "tie_weights_"
    ),
    fixed = encoder_only
  )
  encoder <- list(
    vocabulary = config_count(config, "vocab_size"),
    positions = config_count(config, "max_position_embeddings", 512), types = 0,
    width = config_count(config, "dim", 768),
    inner_width = config_count(config, "hidden_dim", 3072),
    layers = config_count(config, "n_layers", 6, max = 256),
    heads = config_count(config, "n_heads", 12),
    activation = config_choice(config, "activation", text_activations, "gelu"), eps = 1e-12,
    dropout = list(
      hidden = config_number(config, "dropout", 0.1, max = 1), output = 0,
      attention = config_number(config, "attention_dropout", 0.1, max = 1)
    ),
    pad = config_count(config, "pad_token_id", 0, min = 0), skips_pad = FALSE,
    layer_names = distilbert_layer_names, prefix = "distilbert", tokenizer = "DistilBertTokenizer"
  )
  text_model(files, config, encoder, if (has_head) {
    list(
      hidden = "pre_classifier", activation = "relu", output = "classifier", before = 0,
      after = config_number(config, "seq_classif_dropout", 0.2, max = 1)
    )
  })
}

distilbert_layer_names <- function(layer) {
  modules <- c(
    query = "attention.q_lin", key = "attention.k_lin", value = "attention.v_lin",
    mix = "attention.out_lin", mix_norm = "sa_layer_norm", expand = "ffn.lin1", shrink = "ffn.lin2",
    shrink_norm = "output_layer_norm"
  )
  replace(modules, TRUE, sprintf("transformer.layer.%d.%s", layer, modules))
}
