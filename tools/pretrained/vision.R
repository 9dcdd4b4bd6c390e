# Compares the vision families with the answers that vision.py recorded. Usage: vision.R FOLDER

library(mxnet)
folder <- commandArgs(TRUE)[[1]]
cases <- jsonlite::read_json(file.path(folder, "vision.json"), simplifyVector = TRUE)
photos <- file.path(folder, cases$photos)

least_cosine <- function(a, b) min(rowSums(a * b) / sqrt(rowSums(a^2) * rowSums(b^2)))

compare <- function(name, number) {
  model <- mx.pretrained(name)
  peer <- mx.nd.load(file.path(folder, sprintf("answers-%d.safetensors", number)))
  features <- t(as.array(peer$features))
  errors <- mx.embed(model, peer$pixels, prepared = TRUE) - features
  if (!is.null(peer$scores)) {
    scores <- predict(model, peer$pixels, "link", prepared = TRUE)
    errors <- c(errors, scores - t(as.array(peer$scores)))
  }
  data.frame(
    model = name, largest_error = max(abs(errors)),
    cosine_from_files = least_cosine(mx.embed(model, photos), features),
    cosine_from_readJPEG = least_cosine(mx.embed(model, lapply(photos, jpeg::readJPEG)), features)
  )
}

# NA for an architecture that is refused, and otherwise whether it has exactly timm's tensors.
has_timms_tensors <- function(name, shapes) {
  config <- structure(list(architecture = name), file = name)
  design <- tryCatch(mxnet:::resnet_design(config), mxnet_error_unsupported = function(error) NULL)
  if (is.null(design)) {
    return(NA)
  }
  symbol <- mxnet:::resnet_features(design) |>
    mx.symbol.FullyConnected(num_hidden = 1000, name = "fc")
  dims <- mx.symbol.infer.shape(symbol, data = c(64, 64, 3, 1))
  dims <- c(dims$arg.shapes[names(dims$arg.shapes) != "data"], dims$aux.shapes)
  names(dims) <- mxnet:::tensor_names(names(dims))
  dims <- lapply(dims, function(dim) as.list(rev(as.integer(dim))))
  setequal(names(dims), names(shapes)) && identical(dims[names(shapes)], shapes)
}

results <- do.call(rbind, unname(Map(compare, cases$models, seq_along(cases$models))))
print(results, digits = 7, row.names = FALSE)
resnets <- jsonlite::read_json(file.path(folder, "resnets.json"))
agrees <- unlist(Map(has_timms_tensors, names(resnets), resnets))
cat(sprintf(
  "Of timm's %d ResNets, %d have the same tensors here, %d are refused and %d differ. %s\n",
  length(agrees), sum(agrees, na.rm = TRUE), sum(is.na(agrees)), sum(!agrees, na.rm = TRUE),
  toString(names(which(!agrees)))
))
stopifnot(results$largest_error < 1e-4, unlist(results[3:4]) > 0.995, all(agrees, na.rm = TRUE))
