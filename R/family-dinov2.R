# DINOv2 (Oquab et al. 2024): ViT's encoder, with a learned scale on each branch.

dinov2_family <- function(files, config, image_size) {
  check_settings(
    config, c(vit_settings, "mlp_ratio"), c(transformers_settings, dinov2_settings),
    list(hidden_act = "gelu", num_channels = 3, use_swiglu_ffn = FALSE)
  )
  has_head <- has_image_head(config, "Dinov2")
  design <- vit_design(config, transformers_preprocessing(files, image_size), image_size, 14, 1e-6)
  design$inner <- floor(design$width * config_number(config, "mlp_ratio", 4, min = 1, max = 64))
  design$scales_branches <- TRUE
  design$layer_names <- c(
    first_norm = "norm1", second_norm = "norm2", widen = "mlp.fc1", narrow = "mlp.fc2"
  )
  tokens <- vit_encoder(design)
  features <- if (has_head) token_and_mean(tokens, design) else class_token(tokens, "features")
  vit_parts(files, config, design, features, has_head, "dinov2.", "^embeddings[.]mask_token$")
}

# These bear on pretraining, or on the maps that a detector takes from inner layers.
dinov2_settings <- c(
  "layerscale_value", "drop_path_rate", "use_mask_token", "apply_layernorm",
  "reshape_hidden_states", "out_features", "out_indices", "stage_names", "_out_features",
  "_out_indices"
)

# The head sees the class token, and then the mean of the patches' tokens.
token_and_mean <- function(tokens, design) {
  patches <- tokens |>
    mx.symbol.slice_axis(axis = 1, begin = 1, end = 1 + design$grid^2, name = "patch_tokens") |>
    mx.symbol.mean(axis = 1, name = "patch_mean")
  mx.symbol.concat(list(class_token(tokens, "class_token"), patches), dim = 1, name = "features")
}
