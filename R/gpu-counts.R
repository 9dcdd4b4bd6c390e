# What one step of SGD with momentum asks of a CUDA card with cuDNN: its `launches`, and the `bytes`
# that it reads and writes outside convolutions. It is worked out without a card, for the benchmark.
# `shapes` has the dims of the data and then of the labels, by their variables' names.
gpu_step_counts <- function(symbol, shapes, precision = "float32") {
  inferred <- do.call(mx.symbol.infer.shape, c(list(symbol), shapes))
  arguments <- lapply(inferred$arg.shapes, mx.nd.zeros, ctx = mx.cpu())
  is_weight <- !names(arguments) %in% names(shapes)
  optimizer <- mx.opt.create("sgd", momentum = 0.9)
  state <- native$train_state_create(
    list(mx.cpu()), list(arguments[is_weight]), native_optimizer(optimizer)$settings, "local"
  )
  on.exit(native$train_state_close(state))
  fed <- arguments[names(shapes)]
  native$step_counts(state, list(
    symbol = symbol, ctx = mx.cpu(), arguments = arguments,
    aux = lapply(inferred$aux.shapes, mx.nd.zeros, ctx = mx.cpu()),
    fields = stats::setNames(seq_along(fed), names(fed)), fed = fed, label = last(fed),
    precision = precision
  ))
}
