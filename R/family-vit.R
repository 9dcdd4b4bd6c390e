# The vision transformer (Dosovitskiy et al. 2021), as transformers stores it. DINOv2 shares the
# encoder.

vit_family <- function(files, config, image_size) {
  check_settings(
    config, c(vit_settings, "intermediate_size"),
    c(transformers_settings, "encoder_stride", "pooler_act", "pooler_output_size"),
    list(hidden_act = "gelu", num_channels = 3)
  )
  has_head <- has_image_head(config, "ViT")
  design <- vit_design(config, transformers_preprocessing(files, image_size), image_size, 16, 1e-12)
  design$inner <- config_count(config, "intermediate_size", 3072)
  design$layer_names <- c(
    first_norm = "layernorm_before", second_norm = "layernorm_after",
    widen = "intermediate.dense", narrow = "output.dense"
  )
  features <- class_token(vit_encoder(design), "features")
  # The pooler is a dense layer after the class token, which the head does not use either.
  vit_parts(files, config, design, features, has_head, "vit.", ignored = "^pooler[.]")
}

vit_settings <- c(
  "architectures", "hidden_size", "num_hidden_layers", "num_attention_heads", "image_size",
  "patch_size", "layer_norm_eps", "qkv_bias", "hidden_dropout_prob", "attention_probs_dropout_prob",
  "id2label", "num_labels", "problem_type"
)

# `stem` is how the names of the family's classes in transformers start.
has_image_head <- function(config, stem) {
  given <- unlist(config[["architectures"]])
  known <- paste0(stem, c("Model", "ForImageClassification"))
  if (length(given) > 1 || !all(given %in% known)) refuse_setting(config, "architectures")
  known[[2]] %in% given
}

vit_design <- function(config, preprocessing, image_size, usual_patch, usual_eps) {
  side <- preprocessing$size[[1]]
  patch <- config_count(config, "patch_size", usual_patch, max = largest_image_side)
  if (!is.null(image_size) && image_size %% patch != 0) {
    abort_argument(image_size, "image.size", sprintf("a multiple of the patch size, %d", patch))
  }
  design <- list(
    preprocessing = preprocessing, patch = patch, grid = side %/% patch,
    trained_grid = config_count(config, "image_size", 224, min = patch) %/% patch,
    width = config_count(config, "hidden_size", 768),
    layers = config_count(config, "num_hidden_layers", 12, max = 256),
    heads = config_count(config, "num_attention_heads", 12),
    eps = config_number(config, "layer_norm_eps", usual_eps),
    has_bias = config_flag(config, "qkv_bias", TRUE),
    dropout = config_number(config, "hidden_dropout_prob", 0, max = 1),
    attention_dropout = config_number(config, "attention_probs_dropout_prob", 0, max = 1)
  )
  if (design$grid == 0) refuse_setting(config, "patch_size")
  if (design$width %% design$heads != 0) refuse_setting(config, "num_attention_heads")
  design
}

# The tokens after the last normalisation, with the dim (features, 1 + patches, batch).
vit_encoder <- function(design) {
  x <- vit_embeddings(design)
  for (layer in seq_len(design$layers)) {
    x <- vit_layer(x, design, function(part) sprintf("encoder.layer.%d.%s", layer - 1L, part))
  }
  mx.symbol.LayerNorm(x, eps = design$eps, name = "layernorm")
}

vit_embeddings <- function(design) {
  named <- function(part) paste0("embeddings.", part)
  window <- rep(design$patch, 2)
  patches <- mx.symbol.Variable("data") |>
    mx.symbol.Convolution(
      kernel = window, stride = window, num_filter = design$width,
      name = named("patch_embeddings.projection")
    ) |>
    mx.symbol.Reshape(shape = c(-1, 0, 0), name = named("in_line")) |>
    mx.symbol.SwapAxis(dim1 = 1, dim2 = 2, name = named("patches"))
  first <- shaped_variable(named("cls_token_weight"), c(design$width, 1, 1)) |>
    mx.symbol.broadcast_like(patches, lhs_axes = 0, rhs_axes = 0, name = named("class_tokens"))
  positions <- c(design$width, 1 + design$grid^2, 1)
  mx.symbol.concat(list(first, patches), dim = 1, name = named("tokens")) |>
    mx.symbol.broadcast_add(
      shaped_variable(named("position_embeddings_weight"), positions),
      name = named("placed")
    ) |>
    vit_dropout(design, named("dropout"))
}

vit_layer <- function(x, design, named) {
  own <- function(role) named(design$layer_names[[role]])
  dense <- function(x, width, name, bias = TRUE) {
    mx.symbol.FullyConnected(x, num_hidden = width, no_bias = !bias, flatten = FALSE, name = name)
  }
  add_branch <- function(x, branch, number) {
    branch <- vit_dropout(branch, design, named(paste0("dropout", number)))
    if (isTRUE(design$scales_branches)) {
      name <- named(paste0("layer_scale", number))
      scale <- shaped_variable(paste0(name, ".lambda1_gamma"), design$width)
      branch <- mx.symbol.broadcast_mul(branch, scale, name = name)
    }
    mx.symbol.elemwise_add(x, branch, name = named(paste0("sum", number)))
  }
  normed <- mx.symbol.LayerNorm(x, eps = design$eps, name = own("first_norm"))
  project <- function(role) {
    dense(normed, design$width, named(paste0("attention.attention.", role)), design$has_bias)
  }
  attended <- mx.symbol.Attention(
    project("query"), project("key"), project("value"),
    num_heads = design$heads, dropout = design$attention_dropout, name = named("attention")
  )
  x <- add_branch(x, dense(attended, design$width, named("attention.output.dense")), 1)
  mixed <- mx.symbol.LayerNorm(x, eps = design$eps, name = own("second_norm")) |>
    dense(design$inner, own("widen")) |>
    mx.symbol.LeakyReLU(act_type = "gelu", name = named("gelu")) |>
    dense(design$width, own("narrow"))
  add_branch(x, mixed, 2)
}

vit_dropout <- function(x, design, name) {
  if (design$dropout > 0) mx.symbol.Dropout(x, p = design$dropout, name = name) else x
}

class_token <- function(tokens, name) {
  mx.symbol.slice_axis(tokens, axis = 1, begin = 0, end = 1, name = "first_token") |>
    mx.symbol.Flatten(name = name)
}

# What a family gives. In the files of a model with a head, the encoder's tensors have a `prefix`.
vit_parts <- function(files, config, design, features, has_head, prefix, ignored) {
  head <- if (has_head) config_head(config)
  symbol <- features
  if (has_head) {
    classes <- length(head$levels)
    symbol <- mx.symbol.FullyConnected(features, num_hidden = classes, name = "classifier")
  }
  tensors <- model_tensors(files)
  names(tensors) <- sub(paste0("^\\Q", prefix, "\\E"), "", names(tensors), perl = TRUE)
  # These parameters belong to no layer, so PyTorch's names for them have no ending.
  rename <- function(names) sub("(cls_token|position_embeddings|lambda1)[.]weight$", "\\1", names)
  params <- take_tensors(tensors, symbol, ignored = ignored, rename = rename)
  positions <- "embeddings.position_embeddings_weight"
  trained <- stats::setNames(list(c(design$width, 1 + design$trained_grid^2, 1)), positions)
  check_tensor_dims(params, trained, files$name)
  params[[positions]] <- resized_positions(params[[positions]], design$trained_grid, design$grid)
  list(
    symbol = symbol, params = params, features = outputs(features),
    levels = head$levels, link = head$link,
    preprocessing = design$preprocessing, input.shape = image_input_shape(design$preprocessing)
  )
}

# The embeddings of a grid with `to` patches on each side. The class token's comes first, and stays.
resized_positions <- function(positions, from, to) {
  if (from == to) {
    return(positions)
  }
  values <- matrix(as.array(positions), ncol = 1 + from^2)
  weights <- bicubic_weights(from, to)
  patches <- apply(values[, -1, drop = FALSE], 1, function(feature) {
    weights %*% matrix(feature, from) %*% t(weights)
  })
  resized <- c(values[, 1], t(matrix(patches, to^2)))
  mx.nd.array(array(resized, c(nrow(values), 1 + to^2, 1)), mx.cpu())
}

# The matrix that resamples a line as PyTorch's bicubic interpolation does: Keys's kernel with
# a = -0.75, no antialiasing, and the ends repeated.
bicubic_weights <- function(from, to) {
  centres <- (seq_len(to) - 0.5) * from / to - 0.5
  weights <- matrix(0, to, from)
  for (offset in -1:2) {
    taps <- floor(centres) + offset
    d <- abs(centres - taps)
    share <- ifelse(d <= 1, (1.25 * d - 2.25) * d^2 + 1, -0.75 * (((d - 5) * d + 8) * d - 4))
    at <- cbind(seq_len(to), pmin(pmax(taps, 0), from - 1) + 1)
    weights[at] <- weights[at] + share
  }
  weights
}
