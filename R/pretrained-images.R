# How a pretrained model's authors prepared its images, from timm's files and from transformers'.
# `image_size` is the side that the user asked for, or NULL. Another size keeps the same share of
# each photo in view.

image_input_shape <- function(preprocessing) {
  list(data = c(preprocessing$size, preprocessing$channels, 1))
}

timm_settings <- c(
  "tag", "architecture", "custom_load", "test_input_size", "test_crop_pct", "min_input_size",
  "fixed_input_size", "num_classes", "pool_size", "test_pool_size", "first_conv", "classifier",
  "label_names", "label_descriptions", "license", "description", "notes", "origin_url",
  "paper_name", "paper_ids", "url", "file", "hf_hub_id", "hf_hub_filename", "source"
)

# `config` is the "pretrained_cfg" of config.json.
timm_preprocessing <- function(config, image_size) {
  check_settings(
    config, c("input_size", "interpolation", "crop_pct", "crop_mode", "mean", "std"),
    timm_settings, list(label_offset = 0)
  )
  input <- config_counts(config, "input_size", 3, max = largest_image_side)
  if (!input[[1]] %in% c(1, 3) || input[[2]] != input[[3]]) refuse_setting(config, "input_size")
  side <- if (is.null(image_size)) input[[2]] else image_size
  resize <- floor(side / config_number(config, "crop_pct", 0.875, min = 0.25, max = 1))
  squashes <- config_choice(config, "crop_mode", c("center", "squash"), "center") == "squash"
  image_preprocessing(
    size = c(side, side), resize = rep(resize, 1 + squashes), channels = input[[1]],
    filter = config_choice(config, "interpolation", pil_filters[!is.na(pil_filters)], "bicubic"),
    mean = config_numbers(config, "mean", input[[1]]), std = config_std(config, "std", input[[1]]),
    centering = "round"
  )
}

# By PIL's number for each, from 0.
pil_filters <- c("nearest", "lanczos", "bilinear", "bicubic", "box", NA)

config_std <- function(config, key, count, default = NULL) {
  std <- config_numbers(config, key, count, default)
  if (any(std <= 0)) abort_config(config, sprintf("\"%s\" must be positive", key))
  std
}

# From preprocessor_config.json. ViT's processor squashes a photo to its size. BiT's, which DINOv2
# uses, resizes the shorter side and crops.
transformers_preprocessing <- function(files, image_size) {
  config <- model_json(files, "preprocessor_config.json")
  crops <- image_processor(config) == "Bit"
  check_settings(
    config,
    read = c(
      "image_processor_type", "feature_extractor_type", "size", "resample", "do_rescale",
      "rescale_factor", "do_normalize", "image_mean", "image_std", "crop_size"
    ),
    harmless = c("do_convert_rgb", "processor_class", "data_format", "_valid_processor_keys"),
    fixed = list(
      do_resize = TRUE, do_center_crop = crops, do_pad = FALSE, default_to_square = !crops,
      use_square_size = FALSE
    )
  )
  resize <- processor_size(config, "size", is_square = !crops)
  size <- if (crops) processor_size(config, "crop_size", is_square = TRUE) else resize
  if (length(size) != 2 || size[[1]] != size[[2]] || any(resize < size)) {
    refuse_setting(config, if (crops) "crop_size" else "size")
  }
  if (!is.null(image_size)) {
    resize <- floor(resize * image_size / size[[1]])
    size[] <- image_size
  }
  filter <- pil_filters[[config_count(config, "resample", 2 + crops, min = 0, max = 5) + 1]]
  if (is.na(filter)) refuse_setting(config, "resample")
  scale <- processor_scale(config, crops)
  image_preprocessing(
    size = size, resize = resize, filter = filter, mean = scale$mean, std = scale$std,
    centering = "floor"
  )
}

image_processor <- function(config) {
  key <- c("image_processor_type", "feature_extractor_type")
  key <- key[!vapply(config[key], is.null, NA)]
  # The first ViTs were published without a type.
  if (length(key) == 0) {
    return("ViT")
  }
  endings <- c("ImageProcessor", "ImageProcessorFast", "ImageProcessorPil", "FeatureExtractor")
  substr(config_choice(config, key[[1]], outer(c("ViT", "Bit"), endings, paste0)), 1, 3)
}

# A width and a height, or the shorter side alone. `is_square` says which a bare number means.
processor_size <- function(config, key, is_square) {
  side <- function(config, key, default = NULL) {
    config_count(config, key, default, max = largest_image_side)
  }
  if (!is.list(config[[key]])) {
    return(rep(side(config, key, 224), 1 + is_square))
  }
  size <- config_part(config, key)
  given <- sort(names(mx.util.filter.null(size)))
  if (identical(given, c("height", "width"))) {
    return(c(side(size, "width"), side(size, "height")))
  }
  if (!identical(given, "shortest_edge")) refuse_setting(config, key)
  side(size, "shortest_edge")
}

# The `mean` and `std` for pixels from 0 to 1, whatever the processor first multiplies bytes by.
processor_scale <- function(config, is_bit) {
  scale <- list(mean = rep(0, 3), std = rep(1, 3))
  if (config_flag(config, "do_normalize", TRUE)) {
    # The first ViTs' files may leave these out. BiT's always have them.
    usual <- if (!is_bit) 0.5
    scale$mean <- config_numbers(config, "image_mean", 3, usual)
    scale$std <- config_std(config, "image_std", 3, usual)
  }
  rescales <- config_flag(config, "do_rescale", TRUE)
  factor <- if (rescales) config_number(config, "rescale_factor", 1 / 255, min = 1e-6) else 1
  lapply(scale, `/`, 255 * factor)
}

#' @export
format.mx_image_preprocessing <- function(x, ...) {
  sprintf("%s images, seen at %s", if (x$channels == 1) "grey" else "colour", format_dim(x$size))
}
