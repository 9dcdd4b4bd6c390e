# Prints the share of time that R's collector takes in a loop whose garbage is native memory, and
# how that memory develops.
# Usage: Rscript tools/bench/collection.R [PACKAGE...]
# Loading other packages first gives the collector a larger session to search.

invisible(lapply(commandArgs(trailingOnly = TRUE), loadNamespace))
library(mxnet)

x <- mx.nd.zeros(1e7)
invisible(gc())
peaks <- numeric(4)
collecting <- gc.time()[[3]]
seconds <- system.time(gcFirst = FALSE, for (quarter in 1:4) {
  for (i in 1:250) x <- x + 1
  peaks[[quarter]] <- mx.memory()$peak
})[["elapsed"]]
collecting <- gc.time()[[3]] - collecting

cat(sprintf(
  "x <- x + 1 on 40 MB, 1000 times: %.2f s, %.1f%% of it in collection\n",
  seconds, 100 * collecting / seconds
))
cat("Peak MB after each 250:", round(peaks / 1e6), "\n")
