# The benchmark's networks for mxnet, each a function of its input. workloads.py has PyTorch's.
library(mxnet)

dense <- function(x, units) mx.symbol.FullyConnected(x, num.hidden = units)

activate <- function(x, type = "relu") mx.symbol.Activation(x, act.type = type)

lenet_stage <- function(x, filters) {
  mx.symbol.Convolution(x, kernel = c(5, 5), num.filter = filters) |>
    activate("tanh") |>
    mx.symbol.Pooling(pool.type = "max", kernel = c(2, 2), stride = c(2, 2))
}

conv_norm <- function(x, filters, kernel, stride = 1) {
  x <- mx.symbol.Convolution(
    x,
    num.filter = filters, kernel = rep(kernel, 2), stride = rep(stride, 2),
    pad = rep(kernel %/% 2, 2), no.bias = TRUE
  )
  mx.symbol.BatchNorm(x, fix.gamma = FALSE, eps = 1e-5)
}

basic_block <- function(x, width, stride) {
  conv_norm(x, width, 3, stride) |>
    activate() |>
    conv_norm(width, 3)
}

bottleneck <- function(x, width, stride) {
  conv_norm(x, width / 4, 1) |>
    activate() |>
    conv_norm(width / 4, 3, stride) |>
    activate() |>
    conv_norm(width, 1)
}

residual_stages <- function(x, block, channels, widths, depths, classes) {
  for (stage in seq_along(widths)) {
    for (index in seq_len(depths[stage])) {
      width <- widths[stage]
      stride <- if (stage > 1 && index == 1) 2 else 1
      shortcut <- if (channels == width) x else conv_norm(x, width, 1, stride)
      x <- activate(block(x, width, stride) + shortcut)
      channels <- width
    }
  }
  mx.symbol.Pooling(x, pool.type = "avg", global.pool = TRUE, kernel = c(1, 1)) |>
    mx.symbol.Flatten() |>
    dense(classes)
}

networks <- list(
  tabular = function(x) {
    dense(x, 32) |>
      activate("tanh") |>
      dense(2)
  },
  mlp = function(x) {
    dense(x, 128) |>
      activate() |>
      dense(64) |>
      activate() |>
      dense(10)
  },
  lenet = function(x) {
    lenet_stage(x, 20) |>
      lenet_stage(50) |>
      mx.symbol.Flatten() |>
      dense(500) |>
      activate("tanh") |>
      dense(10)
  },
  resnet20 = function(x) {
    conv_norm(x, 16, 3) |>
      activate() |>
      residual_stages(basic_block, 16, c(16, 32, 64), c(3, 3, 3), classes = 10)
  },
  lstm = function(x) {
    mx.symbol.SwapAxis(x, dim1 = 0, dim2 = 1) |>
      mx.symbol.Embedding(input.dim = 65, output.dim = 64) |>
      mx.symbol.RNN(
        mx.symbol.Variable("lstm_weight"),
        state.size = 256, num.layers = 2, mode = "lstm"
      ) |>
      mx.symbol.FullyConnected(num.hidden = 65, flatten = FALSE) |>
      mx.symbol.SwapAxis(dim1 = 0, dim2 = 1)
  },
  resnet50 = function(x) {
    conv_norm(x, 64, 7, 2) |>
      activate() |>
      mx.symbol.Pooling(pool.type = "max", kernel = c(3, 3), stride = c(2, 2), pad = c(1, 1)) |>
      residual_stages(bottleneck, 64, c(256, 512, 1024, 2048), c(3, 4, 6, 3), classes = 1000)
  }
)
