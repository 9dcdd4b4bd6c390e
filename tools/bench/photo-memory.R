# Peak memory of mx.fit() on 1,000 to 100,000 files, each fit in a new process, and what R holds
# once it has collected its garbage: the session, the table and the fit. Linux only.
# The network is tiny, so that the files' share shows, but it has 512 features as ResNet-18 does.
# Usage: Rscript tools/bench/photo-memory.R
library(mxnet)

tiny_base <- function() {
  symbol <- mx.symbol.Variable("data") |>
    mx.symbol.Pooling(kernel = c(8, 8), stride = c(8, 8), pool.type = "avg") |>
    mx.symbol.FullyConnected(num.hidden = 512) |>
    mx.symbol.relu(name = "features")
  shape <- list(data = c(32, 32, 3, 1))
  params <- mx.model.init.params(symbol, shape, NULL, mx.init.Xavier(), mx.cpu())
  mxnet:::new_pretrained(files = list(name = "tiny"), family = "tiny", parts = list(
    symbol = symbol, params = params$arg.params, features = "features_output",
    preprocessing = mxnet:::image_preprocessing(c(32, 32)), input.shape = shape
  ))
}

measure <- function(folder, way) {
  photos <- mx.image.folder(folder)
  base <- tiny_base()
  fit <- switch(way,
    frozen = mx.fit(class ~ file, photos, base = base, epochs = 1),
    whole = mx.fit(class ~ file, photos, base = base, freeze = FALSE, epochs = 1),
    symbol = mx.fit(class ~ file, photos, symbol = base$symbol, image.size = 32, epochs = 1)
  )
  peak <- grep("^VmHWM", readLines("/proc/self/status"), value = TRUE)
  mebibytes <- as.numeric(gsub("\\D", "", peak)) / 1024
  held <- sum(gc()[, 2])
  cat(sprintf("%-7s %6d files: peak %3.0f MiB, held %3.0f MiB\n", way, nobs(fit), mebibytes, held))
}

write_photos <- function(count) {
  folder <- tempfile()
  for (class in 1:10) {
    dir.create(file.path(folder, class), recursive = TRUE)
    bytes <- jpeg::writeJPEG(array(stats::runif(3072), c(32, 32, 3)))
    for (i in seq_len(count / 10)) writeBin(bytes, file.path(folder, class, paste0(i, ".jpg")))
  }
  folder
}

arguments <- commandArgs(TRUE)
if (length(arguments) == 2) {
  measure(arguments[[1]], arguments[[2]])
} else {
  folders <- vapply(c(1000, 10000, 100000), write_photos, "")
  for (way in c("frozen", "whole", "symbol")) {
    for (folder in folders) {
      system2(file.path(R.home("bin"), "Rscript"), c("tools/bench/photo-memory.R", folder, way))
    }
  }
}
