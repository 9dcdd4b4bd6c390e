# timm's ResNets (He et al. 2016), with the stems and shortcuts of "Bag of Tricks" (He et al. 2019),
# grouped convolutions (ResNeXt), wide blocks and squeeze-and-excitation. The name of the
# architecture, such as "seresnext50_32x4d", says which.

resnet_family <- function(files, config, image_size) {
  design <- resnet_design(config)
  check_settings(
    config, c("architecture", "num_classes", "pretrained_cfg", "model_args", "label_names"),
    c("num_features", "label_descriptions"), list(global_pool = "avg")
  )
  published <- config_part(config, "pretrained_cfg")
  preprocessing <- timm_preprocessing(published, image_size)
  classes <- config_count(config, "num_classes", min = 0, max = most_classes)
  symbol <- resnet_features(design)
  if (classes > 0) symbol <- mx.symbol.FullyConnected(symbol, num_hidden = classes, name = "fc")
  levels <- if (classes > 0) timm_classes(config, published, classes)
  list(
    symbol = symbol,
    params = take_tensors(model_tensors(files), symbol, ignored = "[.]num_batches_tracked$"),
    features = "features_output", levels = levels, link = if (classes > 0) "softmax",
    preprocessing = preprocessing, input.shape = image_input_shape(preprocessing)
  )
}

# The blocks in each stage, by depth.
resnet_depths <- list(
  "10" = c(1, 1, 1, 1), "14" = c(1, 1, 1, 1), "18" = c(2, 2, 2, 2), "26" = c(2, 2, 2, 2),
  "34" = c(3, 4, 6, 3), "50" = c(3, 4, 6, 3), "101" = c(3, 4, 23, 3), "152" = c(3, 8, 36, 3),
  "200" = c(3, 24, 36, 3), "269" = c(3, 30, 48, 8)
)

# The filters of each convolution in the stem, by the letter after the depth.
resnet_stems <- list(c = c(32, 32, 64), d = c(32, 32, 64), s = c(64, 64, 128), t = c(24, 32, 64))

resnet_design <- function(config) {
  name <- config_value(config, "architecture", NULL, is_string, "a string")
  pattern <- "^(se|wide_)?resne(t|xt)([0-9]+)([cdst]?)(_2|_([1-9][0-9]?)x([1-9][0-9]?)d)?$"
  parts <- regmatches(name, regexec(pattern, name))[[1]][c(2, 4:5, 7:8)]
  parts <- as.list(stats::setNames(parts, c("kind", "depth", "letter", "groups", "width")))
  if (!parts$depth %in% names(resnet_depths)) {
    mx_abort(class = "unsupported", sprintf(
      paste(
        "%s is for timm's %s. Of timm's models, ResNet, ResNeXt, Wide ResNet and their SE forms",
        "are implemented."
      ),
      attr(config, "file"), quote_text(name)
    ))
  }
  changes <- config_part(config, "model_args", list())
  check_settings(changes, c("layers", "channels"))
  is_grouped <- nzchar(parts$groups)
  list(
    blocks = config_counts(changes, "layers", 4, resnet_depths[[parts$depth]], max = 100),
    channels = config_counts(changes, "channels", 4, c(64, 128, 256, 512)),
    is_bottleneck = !parts$depth %in% c(10, 18, 34), excites = parts$kind == "se",
    stem = resnet_stems[[parts$letter]], pools_shortcut = parts$letter %in% c("d", "t"),
    groups = if (is_grouped) as.numeric(parts$groups) else 1,
    # Of each group in a bottleneck, for every 64 channels of its stage.
    width = if (is_grouped) as.numeric(parts$width) else if (parts$kind == "wide_") 128 else 64
  )
}

resnet_features <- function(design) {
  x <- resnet_stem(mx.symbol.Variable("data"), design$stem)
  incoming <- last(c(64, design$stem))
  for (stage in 1:4) {
    outgoing <- design$channels[[stage]] * if (design$is_bottleneck) 4 else 1
    for (block in seq_len(design$blocks[[stage]])) {
      named <- function(part) sprintf("layer%d.%d.%s", stage, block - 1L, part)
      stride <- if (stage > 1 && block == 1) 2 else 1
      branch <- resnet_branch(x, outgoing, stride, design, named)
      changes_dims <- stride > 1 || incoming != outgoing
      if (changes_dims) x <- resnet_shortcut(x, outgoing, stride, design, named)
      x <- relu_layer(mx.symbol.elemwise_add(branch, x, name = named("sum")), named("act"))
      incoming <- outgoing
    }
  }
  mx.symbol.Flatten(mean_over_pixels(x, "global_pool"), name = "features")
}

resnet_stem <- function(x, filters) {
  if (is.null(filters)) {
    x <- normalised_convolution(x, 64, 7, 2, c("conv1", "bn1"))
  } else {
    x <- normalised_convolution(x, filters[[1]], 3, 2, c("conv1.0", "conv1.1")) |>
      relu_layer("conv1.2") |>
      normalised_convolution(filters[[2]], 3, 1, c("conv1.3", "conv1.4")) |>
      relu_layer("conv1.5") |>
      normalised_convolution(filters[[3]], 3, 1, c("conv1.6", "bn1"))
  }
  mx.symbol.Pooling(
    relu_layer(x, "act1"),
    pool_type = "max", kernel = c(3, 3), stride = c(2, 2), pad = c(1, 1), name = "maxpool"
  )
}

resnet_branch <- function(x, channels, stride, design, named) {
  if (design$is_bottleneck) {
    inner <- floor(channels / 4 * design$width / 64) * design$groups
    x <- normalised_convolution(x, inner, 1, 1, named(c("conv1", "bn1"))) |>
      relu_layer(named("act1")) |>
      normalised_convolution(inner, 3, stride, named(c("conv2", "bn2")), design$groups) |>
      relu_layer(named("act2")) |>
      normalised_convolution(channels, 1, 1, named(c("conv3", "bn3")))
  } else {
    x <- normalised_convolution(x, channels, 3, stride, named(c("conv1", "bn1"))) |>
      relu_layer(named("act1")) |>
      normalised_convolution(channels, 3, 1, named(c("conv2", "bn2")))
  }
  if (design$excites) squeeze_and_excite(x, channels, named) else x
}

resnet_shortcut <- function(x, channels, stride, design, named) {
  if (!design$pools_shortcut) {
    return(normalised_convolution(x, channels, 1, stride, named(c("downsample.0", "downsample.1"))))
  }
  if (stride > 1) {
    x <- mx.symbol.Pooling(
      x,
      pool_type = "avg", kernel = c(2, 2), stride = c(2, 2), pooling_convention = "full",
      count_include_pad = FALSE, name = named("downsample.0")
    )
  }
  normalised_convolution(x, channels, 1, 1, named(c("downsample.1", "downsample.2")))
}

squeeze_and_excite <- function(x, channels, named) {
  # A sixteenth of the channels, to the nearest multiple of 8.
  narrow <- max(8, 8 * floor(channels / 128 + 0.5))
  gates <- mean_over_pixels(x, named("se.pool")) |>
    mx.symbol.Convolution(kernel = c(1, 1), num_filter = narrow, name = named("se.fc1")) |>
    relu_layer(named("se.act")) |>
    mx.symbol.Convolution(kernel = c(1, 1), num_filter = channels, name = named("se.fc2")) |>
    mx.symbol.Activation(act_type = "sigmoid", name = named("se.gate"))
  mx.symbol.broadcast_mul(x, gates, name = named("se"))
}

# `names` are those of the convolution and of the normalisation.
normalised_convolution <- function(x, filters, kernel, stride, names, groups = 1) {
  x <- mx.symbol.Convolution(
    x,
    kernel = c(kernel, kernel), stride = c(stride, stride), pad = rep(kernel %/% 2, 2),
    num_filter = filters, num_group = groups, no_bias = TRUE, name = names[[1]]
  )
  mx.symbol.BatchNorm(x, eps = 1e-5, momentum = 0.9, fix_gamma = FALSE, name = names[[2]])
}

relu_layer <- function(x, name) {
  mx.symbol.Activation(x, act_type = "relu", name = name)
}

mean_over_pixels <- function(x, name) {
  mx.symbol.Pooling(x, pool_type = "avg", global_pool = TRUE, kernel = c(1, 1), name = name)
}

# timm's files have no names for the classes of ImageNet, which most of its models are for.
timm_classes <- function(config, published, count) {
  for (settings in list(config, published)) {
    if (!is.null(settings[["label_names"]])) {
      return(class_names(settings, "label_names", count))
    }
  }
  if (count == 1000 && isTRUE(grepl("in1k", published[["tag"]], fixed = TRUE))) {
    return(imagenet_classes())
  }
  numbered_classes(count)
}

imagenet_classes <- function() {
  lines <- readLines(system.file("extdata", "imagenet-classes.txt", package = "mxnet"))
  make.unique(lines[!startsWith(lines, "#")])
}
