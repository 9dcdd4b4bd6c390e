# Compares mx.onnx.load() with ONNX Runtime on what exports.py wrote, and fails beyond 1e-4.
# Usage: Rscript exports.R FOLDER [REGEX]

library(mxnet)
arguments <- commandArgs(TRUE)

named <- function(arrays, prefix) {
  chosen <- arrays[startsWith(names(arrays), prefix)]
  stats::setNames(lapply(chosen, as.array), sub(prefix, "", names(chosen)))
}

# In batches of 2, so that most cases have several, and a last one that is padded.
largest_difference <- function(file, model) {
  arrays <- mx.nd.load(file)
  expected <- named(arrays, "out:")
  actual <- predict(model, named(arrays, "in:"),
    array.batch.size = 2, array.layout = "colmajor", all.outputs = TRUE
  )
  max(mapply(function(x, y) {
    stopifnot(identical(dim(x), dim(y)))
    max(abs(x - y))
  }, actual[paste0(names(expected), "_output")], expected))
}

compare <- function(folder) {
  seconds <- system.time(model <- mx.onnx.load(file.path(folder, "model.onnx")))[["elapsed"]]
  cases <- list.files(folder, "safetensors$", full.names = TRUE)
  difference <- max(vapply(cases, largest_difference, 0, model))
  batch <- mxnet:::input_marks(model$symbol)$batch_size
  cat(sprintf(
    "%-34s differs by %.1e   %9.0f weights, %7.0f constants   batch: %-4s loads in %.1f s\n",
    basename(folder), difference, sum(lengths(model$arg.params)), sum(lengths(model$aux.params)),
    c(batch, "any")[[1]], seconds
  ))
  difference <= 1e-4
}

folders <- list.files(arguments[[1]], c(arguments[-1], ".")[[1]], full.names = TRUE)
agree <- vapply(folders, function(folder) isTRUE(try(compare(folder))), NA)
if (length(agree) == 0 || !all(agree)) quit(status = 1)
