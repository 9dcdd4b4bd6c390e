#' Check a device against the CPU
#'
#' Runs each family of kernels, forward and backward, and a short training run on `ctx` and on the
#' CPU, and prints how far the results differ. Later random numbers and layer names are not
#' affected.
#'
#' A difference is relative to the largest value of the array that it is in. Checks with matrix
#' products or convolutions allow more, because some cards round their factors to three digits.
#' Integers must be equal. The float64 checks are left out for a card that has no float64.
#'
#' @param ctx The context to check. The CPU is compared with its own baseline instruction set.
#' @return `TRUE` if every check passes and otherwise `FALSE`, invisibly. It is an error if the
#'   device cannot be opened.
#' @seealso [mx.info()]
#' @examples
#' mx.selftest(mx.cpu())
#' @export
mx.selftest <- function(ctx = mx.gpu()) {
  ctx <- check_context(ctx)
  mx.memory(ctx) # Says why, if the device cannot be opened.
  cat(sprintf("%-20s %10s %8s  %s\n", "Check", "Difference", "Allowed", "Result"))
  passed <- native$without_trace(function() {
    seed_call(1)
    checks <- c(selftest_checks(), integer_checks(), if (has_float64(ctx)) float64_checks())
    vapply(names(checks), function(name) report_check(name, checks[[name]], ctx), TRUE)
  })
  invisible(all(passed))
}

has_float64 <- function(ctx) {
  ctx$device != "gpu" || native$gpu_survey()$gpus[[ctx$device_id + 1]]$float64
}

report_check <- function(name, check, ctx) {
  expected <- on_baseline_cpu(check$run)
  failure <- "FAILED"
  difference <- tryCatch(largest_difference(check$run(ctx), expected), mxnet_error = function(e) {
    failure <<- paste("FAILED:", conditionMessage(e))
    NA_real_
  })
  passed <- isTRUE(difference <= check$allowed)
  cat(sprintf(
    "%-20s %10.1e %8.0e  %s\n", name, difference, check$allowed, if (passed) "ok" else failure
  ))
  passed
}

on_baseline_cpu <- function(run) {
  previous <- set_cpu_instruction_set(cpu_instruction_sets()[[1]])
  on.exit(set_cpu_instruction_set(previous))
  run(mx.cpu())
}

largest_difference <- function(actual, expected) {
  max(mapply(function(a, b) max(abs(a - b)) / max(abs(b), 1e-30), actual, expected))
}

# Irregular values in (-0.5, 0.5) that leave R's generator alone.
scattered <- function(dim, salt = 1) {
  array((1e4 * sin(seq_len(prod(dim)) + 1e3 * salt)) %% 1 - 0.5, dim)
}

bind_scattered <- function(symbol, ctx, dims) {
  exec <- do.call(mx.simple.bind, c(list(symbol, ctx, "write"), dims))
  arrays <- exec$ref.arg.arrays
  mx.exec.update.arg.arrays(exec, Map(function(array, salt) {
    mx.nd.array(scattered(dim(array), salt), ctx)
  }, arrays, seq_along(arrays)))
  exec
}

# A check of a symbol's output and gradients. `...` holds the dims of its inputs.
symbol_check <- function(symbol, ..., allowed = 1e-4) {
  list(allowed = allowed, run = function(ctx) {
    exec <- bind_scattered(symbol, ctx, list(...))
    mx.exec.forward(exec)
    mx.exec.backward(exec, mx.nd.array(scattered(dim(exec$outputs[[1]]), 0), ctx))
    lapply(c(exec$outputs, exec$grad.arrays), as.array)
  })
}

array_check <- function(make, allowed = 1e-4) {
  list(allowed = allowed, run = function(ctx) lapply(make(ctx), as.array))
}

selftest_checks <- function() {
  x <- mx.symbol.Variable("x")
  y <- mx.symbol.Variable("y")
  image <- c(13, 12, 8, 6)
  pooling <- function(type) {
    mx.symbol.Pooling(x, pool_type = type, kernel = c(3, 3), stride = c(2, 2), pad = c(1, 1))
  }
  list(
    "elementwise" = symbol_check(
      mx.symbol.tanh(mx.symbol.broadcast_mul(x, y)) + mx.symbol.exp(x),
      x = c(37, 301), y = c(37, 1)
    ),
    "copy and transpose" = symbol_check(
      mx.symbol.transpose(mx.symbol.Concat(list(x, y), num.args = 2)),
      x = c(45, 70), y = c(20, 70)
    ),
    "cast" = array_check(cast_results),
    "random" = array_check(random_results),
    "rejection sampling" = array_check(rejection_results),
    "sort and scan" = symbol_check(
      mx.symbol.cumsum(mx.symbol.sort(x, axis = -1), axis = 1),
      x = c(1500, 3)
    ),
    "reduction" = symbol_check(
      mx.symbol.sum(x, axis = 0) + mx.symbol.max(x, axis = 0),
      x = c(5, 30011)
    ),
    "normalisation" = symbol_check(mx.symbol.BatchNorm(x, fix_gamma = FALSE), x = c(16, 16, 8, 32)),
    "softmax" = symbol_check(mx.symbol.softmax(x * 8), x = c(1000, 7)),
    "sequence mask" = array_check(masked_results),
    "gather and scatter" = symbol_check(
      mx.symbol.Embedding(x * 49 + 24.5, input_dim = 50, output_dim = 24),
      x = 1500
    ),
    "matrix product" = symbol_check(
      mx.symbol.FullyConnected(x, num_hidden = 33),
      x = c(70, 41), allowed = 5e-3
    ),
    "convolution" = symbol_check(
      mx.symbol.Convolution(x, kernel = c(3, 3), stride = c(2, 1), pad = c(1, 1), num_filter = 16),
      x = image, allowed = 5e-3
    ),
    "pooling" = symbol_check(pooling("max") + pooling("avg"), x = image),
    "region pooling" = array_check(region_results),
    "recurrent" = symbol_check(
      mx.symbol.RNN(x, state_size = 12, num_layers = 2, mode = "lstm", bidirectional = TRUE),
      x = c(9, 5, 7), allowed = 5e-3
    ),
    "attention" = symbol_check(
      mx.symbol.Attention(x * 4, y * 4, y, num.heads = 3, causal = TRUE),
      x = c(24, 70, 2), y = c(24, 70, 2), allowed = 5e-3
    ),
    "factorisation" = symbol_check(mx.symbol.linalg_det(x), x = c(4, 4, 3)),
    "training" = list(allowed = 5e-3, run = training_losses)
  )
}

cast_results <- function(ctx) {
  x <- mx.nd.array(scattered(999) * 100 + 50, ctx)
  types <- c("float16", "bfloat16", "float64", "uint8", "int8", "int32", "int64", "bool")
  lapply(types, function(type) mx.nd.Cast(x, type))
}

# Checks of the families that have kernels for `dtype`. `finish` is applied to each result.
typed_checks <- function(dtype, values, formula, finish, allowed) {
  check <- function(make) {
    array_check(function(ctx) {
      x <- mx.nd.array(values(c(300, 70)), ctx, dtype = dtype)
      lapply(make(x, ctx), finish)
    }, allowed)
  }
  checks <- list(
    "elementwise" = check(function(x, ctx) list(formula(x))),
    "reduction" = check(function(x, ctx) {
      list(mx.nd.sum(x), mx.nd.max(x, axis = 0), mx.nd.argmin(x, axis = 1))
    }),
    "ordering" = check(function(x, ctx) list(mx.nd.cumsum(mx.nd.sort(x, axis = 1), axis = 1))),
    "indexing" = check(function(x, ctx) {
      rows <- mx.nd.array(matrix((1:70 * 3) %% 70, 70), ctx, dtype = "int64")
      list(mx.nd.take(x, rows), mx.nd.scatter.nd(x, rows, shape = dim(x)))
    }),
    "product" = check(function(x, ctx) list(mx.nd.dot(x, x %% 16, transpose_b = TRUE)))
  )
  stats::setNames(checks, paste(dtype, names(checks)))
}

# Results are far beyond 2^53, where R's numbers have gaps, so their remainders are compared.
integer_checks <- function() {
  typed_checks(
    "int64", function(dim) round(scattered(dim) * 2^50), function(x) x * (x %% 4096) - mx.nd.abs(x),
    function(result) mx.nd.Cast(result, "int64") %% 1000003,
    allowed = 0
  )
}

float64_checks <- function() {
  formula <- function(x) mx.nd.exp(x) / (x + 2) + mx.nd.erfinv(x) * mx.nd.gammaln(x + 3)
  typed_checks("float64", function(dim) scattered(dim) + 0.25, formula, identity, allowed = 1e-12)
}

masked_results <- function(ctx) {
  x <- mx.nd.array(scattered(c(300, 3)), ctx)
  list(mx.nd.softmax(x, length = mx.nd.array(c(1, 280, 17), ctx), use_length = TRUE))
}

random_results <- function(ctx) {
  seed_call(1)
  list(mx.runif(1001, ctx = ctx), mx.rnorm(1001, ctx = ctx))
}

# Rounding may change which draw is accepted, and quartiles hardly notice one.
rejection_results <- function(ctx) {
  seed_call(1)
  draws <- mx.nd.sample.gamma(mx.nd.array(2.5, ctx), mx.nd.ones(1, ctx), shape = 1e5)
  list(stats::quantile(as.array(draws), 1:3 / 4))
}

region_results <- function(ctx) {
  images <- mx.nd.array(scattered(c(13, 12, 8, 2)), ctx)
  boxes <- mx.nd.array(cbind(c(0, 1, 2, 9, 11), c(1, 4, 0, 12, 5)), ctx)
  list(mx.nd.ROIPooling(images, boxes, pooled_size = c(3, 2), spatial_scale = 1))
}

training_losses <- function(ctx) {
  net <- mx.symbol.Convolution(mx.symbol.Variable("data"), kernel = c(3, 3), num_filter = 8)
  net <- mx.symbol.Pooling(mx.symbol.tanh(net), kernel = c(2, 2), pool_type = "avg")
  net <- mx.symbol.SoftmaxOutput(mx.symbol.FullyConnected(net, num_hidden = 4), name = "out")
  exec <- bind_scattered(net, ctx, list(data = c(10, 10, 1, 16)))
  labels <- rep(0:3, 4)
  mx.exec.update.arg.arrays(exec, list(out_label = mx.nd.array(labels, ctx)), match.name = TRUE)
  weights <- setdiff(net$arguments, c("data", "out_label"))
  list(vapply(1:10, function(step) {
    mx.exec.forward(exec)
    mx.exec.backward(exec)
    stepped <- Map(
      function(weight, gradient) weight - 0.01 * gradient,
      exec$ref.arg.arrays[weights], exec$ref.grad.arrays[weights]
    )
    mx.exec.update.arg.arrays(exec, stepped, match.name = TRUE)
    -mean(log(as.array(exec$outputs[[1]])[cbind(labels + 1, seq_along(labels))]))
  }, 0))
}
