# What a training step asks of a CUDA card with cuDNN, counted without one.
# Usage: Rscript tools/bench/gpu-counts.R, from the repository's root, with mxnet installed.
source("tools/bench/networks.R")

# The dim of a batch, as in workloads.py.
batches <- list(
  mlp = c(784, 100), lenet = c(28, 28, 1, 100), resnet20 = c(32, 32, 3, 128),
  resnet50 = c(224, 224, 3, 128)
)

count <- function(workload, precision) {
  dim <- batches[[workload]]
  symbol <- networks[[workload]](mx.symbol.Variable("data")) |>
    mx.symbol.SoftmaxOutput(name = "softmax")
  shapes <- list(data = dim, softmax_label = dim[[length(dim)]])
  counts <- mxnet:::gpu_step_counts(symbol, shapes, precision)
  data.frame(
    workload, precision,
    launches = counts$launches, "GB outside convolutions" = round(counts$bytes / 1e9, 3),
    check.names = FALSE
  )
}

rows <- Map(count, rep(names(batches), each = 2), c("float32", "bfloat16"))
print(do.call(rbind, rows), row.names = FALSE)
