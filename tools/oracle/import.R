# Loads the checkpoints that MXNet wrote, and compares this package's predictions with MXNet's.
library(mxnet)

samples <- list.files(commandArgs(TRUE)[[1]], "^theirs-.*[.]sample$", full.names = TRUE)
contexts <- c(list(mx.cpu()), if (mx.gpu.count() > 0) list(mx.gpu()))

relative_error <- function(file, ctx) {
  prefix <- tools::file_path_sans_ext(file)
  sample <- lapply(mx.nd.load(file), as.array)
  predicted <- predict(mx.model.load(prefix, 0), sample$data, ctx, array.layout = "colmajor")
  error <- max(abs(predicted - sample$prediction)) / max(abs(sample$prediction))
  cat(sprintf(
    "%s on the %s: predictions differ by %.1e of the largest\n", basename(prefix), ctx$device, error
  ))
  error
}

errors <- unlist(lapply(contexts, function(ctx) vapply(samples, relative_error, 0, ctx)))
quit(status = !isTRUE(length(errors) > 0 && all(errors < 1e-4)))
