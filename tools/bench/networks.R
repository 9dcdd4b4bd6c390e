# The benchmark's networks for mxnet, each a function of its input. networks.py has PyTorch's.
library(mxnet)

dense <- function(x, units) mx.symbol.FullyConnected(x, num.hidden = units)

activate <- function(x, type = "relu") mx.symbol.Activation(x, act.type = type)

halve <- function(x) mx.symbol.Pooling(x, pool.type = "max", kernel = c(2, 2), stride = c(2, 2))

classify <- function(x, classes) {
  mx.symbol.Pooling(x, pool.type = "avg", global.pool = TRUE, kernel = c(1, 1)) |>
    mx.symbol.Flatten() |>
    dense(classes)
}

lenet_stage <- function(x, filters) {
  mx.symbol.Convolution(x, kernel = c(5, 5), num.filter = filters) |>
    activate("tanh") |>
    halve()
}

conv_relu <- function(x, filters, kernel) {
  pad <- rep(kernel %/% 2, 2)
  activate(mx.symbol.Convolution(x, kernel = rep(kernel, 2), pad = pad, num.filter = filters))
}

conv_norm <- function(x, filters, kernel, stride = 1, groups = 1) {
  x <- mx.symbol.Convolution(
    x,
    num.filter = filters, kernel = rep(kernel, 2), stride = rep(stride, 2),
    pad = rep(kernel %/% 2, 2), num.group = groups, no.bias = TRUE
  )
  mx.symbol.BatchNorm(x, fix.gamma = FALSE, eps = 1e-5)
}

separable <- function(x, inputs, outputs, stride) {
  conv_norm(x, inputs, 3, stride, groups = inputs) |>
    activate() |>
    conv_norm(outputs, 1) |>
    activate()
}

double_size <- function(x, filters) {
  activate(mx.symbol.Deconvolution(
    x,
    kernel = c(4, 4), stride = c(2, 2), pad = c(1, 1), num.filter = filters
  ))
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
  classify(x, classes)
}

imagenet <- function(x, block, widths, depths) {
  conv_norm(x, 64, 7, 2) |>
    activate() |>
    mx.symbol.Pooling(pool.type = "max", kernel = c(3, 3), stride = c(2, 2), pad = c(1, 1)) |>
    residual_stages(block, 64, widths, depths, classes = 1000)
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
  resnet18_predict = function(x) imagenet(x, basic_block, c(64, 128, 256, 512), c(2, 2, 2, 2)),
  resnet50 = function(x) imagenet(x, bottleneck, c(256, 512, 1024, 2048), c(3, 4, 6, 3)),
  odd = function(x) {
    conv_relu(x, 13, 3) |>
      conv_relu(27, 3) |>
      halve() |>
      conv_relu(41, 5) |>
      halve() |>
      dense(7)
  },
  depthwise = function(x) {
    activate(conv_norm(x, 32, 3)) |>
      separable(32, 64, 1) |>
      separable(64, 128, 2) |>
      separable(128, 128, 1) |>
      separable(128, 256, 2) |>
      classify(10)
  },
  deconv = function(x) classify(Reduce(double_size, c(128, 64, 16), x), 10),
  wide = function(x) {
    activate(dense(x, 2048)) |>
      dense(2048) |>
      activate() |>
      dense(10)
  },
  embedding = function(x) {
    mx.symbol.Embedding(x, input.dim = 200000, output.dim = 64) |>
      dense(128) |>
      activate() |>
      dense(2)
  },
  gpt = function(x) {
    positions <- mx.symbol.Variable("position_weight", dim = c(256, 256, 1))
    x <- mx.symbol.Embedding(x, input.dim = 256, output.dim = 256) |>
      mx.symbol.broadcast_add(positions)
    for (layer in 1:4) x <- mx.symbol.transformer(x, 256, num.heads = 4, causal = TRUE)
    mx.symbol.FullyConnected(mx.symbol.LayerNorm(x), num.hidden = 256, flatten = FALSE)
  }
)
