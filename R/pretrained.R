#' Load a pretrained model
#'
#' Gives a model for images or for text from the Hugging Face hub, or from a folder with the same
#' files. Use it with [predict()][predict.MXPretrained()], with [mx.embed()], or as the `base` of
#' [mx.fit()]. It holds its weights and its preprocessing, so [saveRDS()] makes a file that needs
#' neither the network nor the cache.
#'
#' | Input | Family | Example |
#' |---|---|---|
#' | images | timm's ResNet, ResNeXt, Wide ResNet and SE-ResNet | `"timm/resnet18.a1_in1k"` |
#' | | ViT | `"google/vit-base-patch16-224"` |
#' | | DINOv2 | `"facebook/dinov2-small"` |
#' | text | BERT | `"sentence-transformers/all-MiniLM-L6-v2"` |
#' | | DistilBERT | `"distilbert/distilbert-base-uncased-finetuned-sst-2-english"` |
#' | | RoBERTa | `"FacebookAI/roberta-base"` |
#'
#' Another family, or a setting that is not implemented, is an error that names it. The weights must
#' be in safetensors files. No code from the hub is run, and no pickle is read.
#'
#' @section Downloads:
#' Downloads need the curl package. They go to the cache that Python's `huggingface_hub` uses, and
#' each reads what the other has stored. Each call asks the hub which commit `revision` stands for.
#' If the hub does not answer, the commit that was last loaded is used, with a message.
#'
#' | Variable | Meaning |
#' |---|---|
#' | `HF_HOME` | holds the cache, in `hub`; by default `~/.cache/huggingface` |
#' | `HF_HUB_CACHE` | another folder for the cache |
#' | `HF_ENDPOINT` | a mirror to use in place of `https://huggingface.co` |
#' | `HF_TOKEN` | for private and gated models; by default the file `token` in `HF_HOME` |
#' | `HF_HUB_OFFLINE` | `1` uses the cache alone |
#' | `HF_HUB_DOWNLOAD_TIMEOUT` | the seconds for which a transfer may stall; by default 60 |
#'
#' The token is sent to the hub alone, and not to the servers that it redirects to.
#'
#' @param name The model's name on the hub, or the path of a folder. A folder that exists wins.
#' @param revision A branch, a tag or a whole commit hash, by default `"main"`. A hash always gives
#'   the same model, and needs no network once it is in the cache.
#' @param image.size For an image model, the side of the square that the network sees, up to 4,096.
#'   By default it is the size that the model was published for. A smaller one is faster.
#' @param verbose Whether to show the progress of downloads.
#' @return A model of class `MXPretrained`, which is also an `MXFeedForwardModel`. Besides `symbol`,
#'   `arg.params` and `aux.params`, it has the class names in `levels`, its `preprocessing`, and the
#'   `name` and `commit` that it came from. The symbol gives the raw scores of the model's head, or
#'   its features if it has no head.
#' @examples
#' \dontrun{
#' text <- mx.pretrained("sentence-transformers/all-MiniLM-L6-v2")
#' mx.embed(text, c("A cat sits outside.", "Shares fell."))
#'
#' vision <- mx.pretrained("timm/resnet18.a1_in1k")
#' predict(vision, "cat.jpg")
#' }
#' @export
mx.pretrained <- function(name, revision = NULL, image.size = NULL, verbose = TRUE) {
  check_string(name)
  if (!is.null(revision)) check_string(revision)
  if (!is.null(image.size)) check_count(image.size, min = 1, max = largest_image_side)
  files <- model_files(name, revision, check_flag(verbose))
  config <- model_json(files, "config.json")
  family <- family_of(config)
  parts <- if (family$input == "images") {
    family$build(files, config, image.size)
  } else {
    if (!is.null(image.size)) mx_abort("`image.size` is given, but this is a model for text.")
    family$build(files, config)
  }
  model <- new_pretrained(parts, family$name, files)
  if (!is.null(files$commit)) remember_revision(files)
  model
}

largest_image_side <- 4096L

# A family's `build` takes the model's files and its config.json, and for images the size that the
# user asked for. It refuses what it must before it fetches the weights, and gives a list of
#   symbol         the raw scores of the head, or the features if there is none,
#   params         the arrays, by variable, auxiliary states included,
#   features       the name of the internal output that has one vector for each sample,
#   levels, link   the head's names, and "softmax", "sigmoid" or "identity"; NULL without a head,
#   preprocessing  see inputs.R,
#   input.shape    the dim of each input, for a batch of one sample.
family_of <- function(config) {
  family <- function(name, input, build) list(name = name, input = input, build = build)
  families <- list(
    timm = family("ResNet", "images", resnet_family),
    vit = family("ViT", "images", vit_family),
    dinov2 = family("DINOv2", "images", dinov2_family),
    bert = family("BERT", "text", bert_family),
    distilbert = family("DistilBERT", "text", distilbert_family),
    roberta = family("RoBERTa", "text", roberta_family)
  )
  type <- config[["model_type"]]
  if (is.null(type) && !is.null(config[["architecture"]])) type <- "timm"
  if (!is_string(type)) abort_config(config, "it has no \"model_type\"")
  if (!type %in% names(families)) {
    mx_abort(class = "unsupported", sprintf(
      "%s is for a model of the type %s. Those implemented are %s, and timm's ResNets.",
      attr(config, "file"), quote_text(type), quote_text(setdiff(names(families), "timm"))
    ))
  }
  families[[type]]
}

new_pretrained <- function(parts, family, files) {
  dims <- infer_network(parts$symbol, parts$input.shape, lapply(parts$params, dim))
  arguments <- setdiff(names(dims$arguments), names(parts$input.shape))
  check_tensor_dims(parts$params, c(dims$arguments[arguments], dims$aux), files$name)
  structure(class = c("MXPretrained", "MXFeedForwardModel"), mx.util.filter.null(list(
    symbol = parts$symbol,
    arg.params = parts$params[arguments], aux.params = parts$params[names(dims$aux)],
    levels = parts[["levels"]], link = parts[["link"]], features = parts$features,
    preprocessing = parts$preprocessing, input.shape = parts$input.shape,
    name = files$name, commit = files$commit, family = family
  )))
}

check_pretrained <- function(x, arg = deparse(substitute(x))) {
  if (!inherits(x, "MXPretrained")) abort_argument(x, arg, "a model from mx.pretrained()")
  invisible(x)
}

# The part of the network that gives one vector for each sample.
feature_symbol <- function(model) {
  internal_output(check_model(model)$symbol, model$features)
}
