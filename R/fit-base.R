#' Fit to images or texts
#'
#' [mx.fit()] takes one column of image files or of texts as its predictor, if it is given a
#' pretrained `base`, or for images a `symbol` and an `image.size`. Targets, losses, `weights`,
#' held-out rows and `start` work as they do for a table. A row without its file name or text is
#' dropped, as `na.action` says.
#'
#' The fit holds the whole network and its preprocessing, so [saveRDS()] gives a file that predicts
#' without the hub. It keeps neither the texts nor the names of the files, but it has a hash of
#' each, with which a guess can be confirmed. Copies of a text or a file are held out together.
#'
#' @section With a base:
#' The base's own head, if any, gives way to one linear layer. By default that layer alone is
#' trained. The base then reads each sample once, and its features wait in a file in [tempdir()].
#'
#' With `freeze = FALSE` the whole network trains on from that fit, and `epochs`, `learning.rate`,
#' `weight.decay` and `patience` apply to this second stage. If no epoch predicts the held-out rows
#' better than the frozen base did, the fit keeps that base, and its `best.epoch` is 0. BatchNorm
#' layers keep their statistics, and the norm of the gradient is clipped at 1.
#'
#' @section With a symbol:
#' Each image is stretched to `image.size`, and reaches the network as width by height by channels.
#' Each channel is standardised by up to 128 of the images. With `scale = FALSE`, levels run from 0
#' to 1.
#'
#' @section Defaults:
#' | What trains | `epochs` | `batch.size` | `learning.rate` |
#' |---|---|---|---|
#' | a head | 10 to 100, for about 1,000 steps | 32 | 1 over the number of features, up to 0.02 |
#' | a whole ResNet | 3 to 10, for about 250 steps | 32 | 0.0003 |
#' | a whole transformer | 3 to 10, for about 250 steps | 16 | 0.00002 |
#' | a `symbol` | 10 to 50, for about 3,000 steps | 32 | 0.002 |
#'
#' The optimizer is AdamW, with a `weight.decay` of 0.01. Its rate rises to `learning.rate`, and
#' then falls to 0 along a cosine. A tenth of the rows is held out. All epochs run, and the best is
#' kept.
#'
#' @section Images:
#' Files are JPEG or PNG, and are read a batch at a time. Each is turned upright by its Exif tag,
#' and anything transparent is laid on white. A file that cannot be read is an error that names it.
#'
#' `augment = "crop"` trains on a random part of each image, with about 60% to 100% of the usual
#' area and slightly other proportions. `"mirror"` swaps left and right in half of them. It suits
#' most photos, but not writing, so it is never the default.
#' @seealso [mx.image.folder()], [mx.pretrained()], [predict.MXFit()], `vignette("images")`
#' @examples
#' \dontrun{
#' photos <- mx.image.folder("photos")
#' vision <- mx.pretrained("timm/resnet18.a1_in1k")
#' fit <- mx.fit(class ~ file, photos, base = vision)
#' predict(fit, "new.jpg")
#'
#' tuned <- mx.fit(class ~ file, photos, start = fit, freeze = FALSE, augment = TRUE)
#' }
#' @name mx.fit.base
NULL

# A new head is first trained on the base's frozen features. Fine-tuning starts from there, since a
# random head would send large and useless gradients into the base.

# As new_design(). The `body` gives the features, and `base` says what it came from. `arguments` are
# those that the user named.
base_design <- function(base, arguments) {
  check_pretrained(base)
  for_others <- c("symbol", "hidden", "activation", "dropout", "members", "scale")
  refused <- intersect(for_others, arguments)
  if (length(refused) > 0) {
    mx_abort(sprintf(
      "`%s` does not go with `base`, which gets one linear layer as its head.", refused[[1]]
    ))
  }
  list(
    body = feature_symbol(base), members = 1,
    base = list(
      name = base$name, commit = base[["commit"]], input.shape = base$input.shape,
      # To tell a base whose weights the user has changed.
      sizes = vapply(base$arg.params, function(x) sum(abs(as.array(x))), 0)
    )
  )
}

# NULL without a base. A fit that goes on stays as it was, unless the user says otherwise.
choose_freezing <- function(freeze, design) {
  if (is.null(design$base)) {
    if (!is.null(freeze)) mx_abort("`freeze` goes with a pretrained `base`.")
    return(NULL)
  }
  c(freeze, design$base$is_frozen, TRUE)[[1]]
}

# The rest of fit_network(), from the split `samples` on. The weights are those of any `start`.
fit_on_base <- function(given, encoding, design, samples, settings, start, base) {
  design$base$is_frozen <- settings$freeze
  if (settings$freeze) {
    return(frozen_fit(given, encoding, design, samples, settings, start, base))
  }
  if (is.null(start)) {
    # The user's settings are meant for the whole network.
    for_head <- settings
    for_head[c("epochs", "learning.rate", "weight.decay", "patience")] <- NULL
    start <- frozen_fit(given, encoding, design, samples, for_head, NULL, base)
    start <- c(start[c("arg.params", "aux.params")], list(best.epoch = 0L))
  }
  rows <- sample_count(samples$train$data)
  settings <- complete_settings(settings, rows, fine_tuning_defaults(design, rows))
  plan <- headed_plan(design, encoding$outcome, samples, start, settings)
  # BatchNorm keeps its statistics, or the first step would change the features under the head.
  plan$symbol <- native$symbol_freeze(plan$symbol, names(start$arg.params))
  model <- train_fit(plan, samples$train, start, settings)
  new_fit(model, given, encoding, design, samples, settings)
}

frozen_fit <- function(given, encoding, design, samples, settings, start, base) {
  body <- body_model(design, if (is.null(start)) base else start)
  path <- tempfile("features")
  on.exit(unlink(path))
  everything <- network_inputs(given$x, unique(given$rows), encoding)
  store <- store_features(body, everything, path, reading_batch_size(design, settings), settings)
  stored <- function(rows) unread_inputs(store, match(rows, everything$rows), seq_along(rows), "x")
  samples$train$data <- stored(samples$train$data$rows)
  if (!is.null(samples$held)) samples$held$data <- stored(samples$held$data$rows)

  rows <- sample_count(samples$train$data)
  settings <- complete_settings(settings, rows, head_defaults(length(store$center), rows))
  whole <- headed_network(design, encoding$outcome, nrow(samples$train$label) - 3, FALSE)
  own_names <- paste0(whole$output, c("_weight", "_bias"))
  if (!is.null(start)) {
    start$arg.params <- head_for_store(start$arg.params[own_names], store)
    start$aux.params <- list()
  }
  model <- train_head(design, encoding$outcome, samples, store, start, settings)
  outputs <- predictions_on(model$symbol, stored(given$rows), 256, settings$ctx[[1]])(model)

  head <- stats::setNames(head_for_base(model$arg.params, store), own_names)
  model$symbol <- whole$symbol
  model$arg.params <- c(copy_params(body$arg.params, mx.cpu()), head)
  model$aux.params <- copy_params(body$aux.params, mx.cpu())
  attr(model, "training")$inputs <- design$base$input.shape
  new_fit(model, given, encoding, design, samples, settings, outputs)
}

# The design's body, with the parameters that it needs of `model`.
body_model <- function(design, model) {
  params <- check_model(model)
  check_model(list(
    symbol = design$body,
    arg.params = params$arg.params[names(params$arg.params) %in% arguments(design$body)],
    aux.params = params$aux.params[names(params$aux.params) %in% design$body$auxiliary.states]
  ))
}

# A model of one layer, "output", which takes the store's features.
train_head <- function(design, outcome, samples, store, start, settings) {
  design$body <- mx.symbol.Variable("data")
  plan <- headed_plan(design, outcome, samples, start, settings)
  if (is.null(start)) {
    # With fewer rows than features, most of a random start would never be trained away.
    dim <- c(length(store$center), design$outputs)
    plan$params$arg.params$output_weight <- mx.nd.zeros(dim, mx.cpu())
  }
  train_fit(plan, samples$train, start, settings)
}

# The store centres and scales the features. These two convert a head's weight and bias between
# such features and the base's own, so that the fit needs no layer for it.
head_for_base <- function(params, store) {
  weight <- as.array(params$output_weight) / store$scale
  as_head(weight, as.array(params$output_bias) - c(store$center %*% weight))
}

head_for_store <- function(params, store) {
  weight <- as.array(params[[1]])
  as_head(weight * store$scale, as.array(params[[2]]) + c(store$center %*% weight))
}

as_head <- function(weight, bias) {
  list(output_weight = mx.nd.array(weight, mx.cpu()), output_bias = mx.nd.array(bias, mx.cpu()))
}
