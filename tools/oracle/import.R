# Loads the checkpoints that MXNet wrote, and compares this package's predictions with MXNet's.
library(mxnet)

samples <- list.files(commandArgs(TRUE)[[1]], "^theirs-.*[.]sample$", full.names = TRUE)
errors <- vapply(samples, function(file) {
  prefix <- tools::file_path_sans_ext(file)
  sample <- lapply(mx.nd.load(file), as.array)
  predicted <- predict(mx.model.load(prefix, 0), sample$data, array.layout = "colmajor")
  error <- max(abs(predicted - sample$prediction))
  cat(sprintf("%s: predictions differ by %.1e\n", basename(prefix), error))
  error
}, 0)
quit(status = !isTRUE(length(errors) > 0 && all(errors < 1e-4)))
