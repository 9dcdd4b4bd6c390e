columns <- function(x) matrix(x, ncol = dim(x)[length(dim(x))])

op_case(
  "FullyConnected", list(3, c(1, 1), c(37, 9), c(3, 2, 4)), list(num_hidden = 19),
  function(x, weight, bias) crossprod(weight, columns(x)) + c(bias)
)
op_case(
  "FullyConnected", list(5, c(5, 2, 3)), list(num_hidden = 4, no_bias = TRUE, flatten = FALSE),
  function(x, weight) array(crossprod(weight, matrix(x, 5)), c(4, dim(x)[-1]))
)

op_case("dot", list(list(c(7, 3), c(18, 7))), reference = function(a, b) b %*% a)
op_case("dot", list(list(7, 7)), reference = function(a, b) sum(a * b))
op_case("dot", list(list(c(3, 7), c(5, 7))), list(transpose_a = TRUE), function(a, b) b %*% t(a))
op_case("dot", list(list(c(7, 3), c(7, 5))), list(transpose_b = TRUE), function(a, b) t(b) %*% a)
op_case("dot", list(list(c(4, 2, 3), c(5, 2, 4))), reference = function(a, b) {
  array(matrix(b, 10) %*% matrix(a, 4), c(5, 2, 2, 3))
})
op_case(
  "dot", list(list(c(2, 3, 4), c(4, 5, 2))), list(transpose_a = TRUE, transpose_b = TRUE),
  function(a, b) array(t(matrix(b, 4)) %*% t(matrix(a, 6)), c(5, 2, 2, 3))
)

by_matrix <- function(f) function(a, b) sapply(1:3, \(i) f(a[, , i], b[, , i]), simplify = "array")
op_case("batch_dot", list(list(c(4, 2, 3), c(5, 4, 3))), reference = by_matrix(\(a, b) b %*% a))
op_case(
  "batch_dot", list(list(c(2, 4, 3), c(4, 5, 3))), list(transpose_a = TRUE, transpose_b = TRUE),
  by_matrix(\(a, b) t(b) %*% t(a))
)

activations <- list(
  relu = \(x) pmax(x, 0), sigmoid = plogis, softrelu = \(x) log1p(exp(x)),
  softsign = \(x) x / (1 + abs(x)), tanh = tanh
)
for (type in names(activations)) {
  op_case("Activation", list(37, c(3, 4)), list(act_type = type), activations[[type]])
}

op_case("hard_sigmoid", list(37), list(alpha = 0.4, beta = 0.6), function(x) {
  pmin(pmax(0.4 * x + 0.6, 0), 1)
})

leak <- function(x, negative) ifelse(x > 0, x, negative)
op_case("LeakyReLU", list(37), reference = \(x) leak(x, x / 4))
op_case("LeakyReLU", list(37), list(act_type = "elu", slope = 0.6), \(x) leak(x, 0.6 * expm1(x)))
op_case("LeakyReLU", list(37), list(act_type = "selu"),
  reference = \(x) 1.05070098735548 * leak(x, 1.673263242354377 * expm1(x)),
  values = draw_between(-100, 200)
)
op_case("LeakyReLU", list(37), list(act_type = "gelu"), \(x) x * pnorm(x))
op_case("LeakyReLU", list(37), list(act_type = "rrelu"), \(x) leak(x, 0.2295 * x), training = NULL)
op_case(
  "LeakyReLU", list(c(4, 3), c(2, 5, 4, 3), list(c(2, 4, 3), 1)), list(act_type = "prelu"),
  function(x, gamma) leak(x, sweep(x, r_dimension(1, x), c(gamma), `*`))
)
op_case(
  "LeakyReLU", list(list(c(4, 3), c(4, 3))), list(act_type = "prelu"),
  function(x, gamma) leak(x, x * gamma)
)

batch_norm_case <- function(dims, axis = 1, eps = 1e-3, fix_gamma = TRUE,
                            use_global_stats = FALSE, name = "BatchNorm") {
  stored <- function(x, gamma, beta, mean, variance) {
    each <- function(v) array(v[slice.index(x, r_dimension(axis, x))], dim(x))
    (x - each(mean)) / each(sqrt(variance + eps)) * (if (fix_gamma) 1 else each(gamma)) + each(beta)
  }
  of_batch <- function(x, gamma, beta, ...) {
    channel <- r_dimension(axis, x)
    stored(x, gamma, beta, apply(x, channel, mean), apply(x, channel, population_variance))
  }
  params <- list(axis = axis, eps = eps, fix_gamma = fix_gamma, use_global_stats = use_global_stats)
  if (name != "BatchNorm") params$axis <- NULL
  if (name == "_contrib_SyncBatchNorm") params$key <- "layer"
  op_case(name, dims, params, stored,
    values = list(NULL, NULL, NULL, NULL, draw_between(0.5, 2)),
    training = if (use_global_stats) stored else of_batch
  )
}

batch_norm_case(list(c(19, 6), c(3, 2, 4, 5)))
batch_norm_case(list(c(19, 6), c(3, 4, 5), c(3, 2, 17, 5)), fix_gamma = FALSE, eps = 0.1)
batch_norm_case(list(c(3, 2, 4, 5)), fix_gamma = FALSE, axis = -1)
batch_norm_case(list(c(3, 2, 4, 5)), fix_gamma = FALSE, use_global_stats = TRUE)
batch_norm_case(list(c(19, 6), c(3, 2, 4, 5)), fix_gamma = FALSE, name = "BatchNorm_v1")
batch_norm_case(list(c(3, 2, 4, 5)), fix_gamma = FALSE, name = "_contrib_SyncBatchNorm")

test_that("BatchNorm reports its statistics, and moves the stored ones in training only", {
  symbol <- op_symbol("BatchNorm", list(momentum = 0.8, output_mean_var = TRUE))
  expect_equal(symbol$outputs, c("op_output", "op_mean", "op_var"))
  set.seed(1)
  inputs <- draw_inputs(symbol, c(3, 2, 4, 5), draw_between(1, 3))
  means <- apply(inputs$op_data, 3, mean)
  variances <- apply(inputs$op_data, 3, population_variance)
  on_each_target(function(ctx, target) {
    exec <- bind_inputs(symbol, inputs, ctx, "write")
    mx.exec.forward(exec, is.train = FALSE)
    expect_close(exec$aux.arrays, inputs[4:5], target)
    mx.exec.forward(exec, is.train = TRUE)
    expect_close(exec$outputs[2:3], list(means, 1 / sqrt(variances + 1e-3)), target)
    moved <- Map(\(old, new) 0.8 * old + 0.2 * c(new), inputs[4:5], list(means, variances))
    expect_close(exec$aux.arrays, moved, target)
  })
})

# Indices in the middle of their steps, so that they truncate and have a slope of zero.
op_case(
  "Embedding", list(1, 23, c(3, 4)), list(input_dim = 6, output_dim = 5),
  function(index, weight) array(weight[, floor(index) + 1], c(5, dim(index))),
  values = list(draw_from(0:5 + 0.5), NULL)
)

test_that("Embedding clips an index out of range, with one warning", {
  symbol <- op_symbol("Embedding", list(input_dim = 3, output_dim = 2))
  inputs <- list(op_data = c(-1, 1, 3, 1e30), op_weight = matrix(1:6, 2))
  for (ctx in test_contexts()) {
    exec <- bind_inputs(symbol, inputs, ctx, "null")
    look_up <- function() {
      mx.exec.forward(exec, is.train = FALSE)
      as.array(exec$outputs[[1]])
    }
    expect_warning(look_up(), "outside 0 to 2")
    expect_equal(expect_silent(look_up()), inputs$op_weight[, c(1, 2, 3, 3)])
  }
})

test_that("a layer's shape errors speak of R's dims", {
  data <- mx.symbol.Variable("data")
  dense <- mx.symbol.FullyConnected(data, num_hidden = 128, name = "fc1")
  expect_error(
    mx.symbol.infer.shape(dense, data = c(100, 5), fc1_weight = c(784, 128)),
    'Layer "fc1" (FullyConnected): `weight` has dim 784 x 128, but `data` supplies 100 features.',
    fixed = TRUE, class = "mxnet_error_shape"
  )
  x <- mx.nd.ones(c(2, 3))
  expect_error(mx.nd.dot(x, x), "lengths 2 and 3", class = "mxnet_error_shape")
  expect_error(mx.nd.batch.dot(x, x), "at least 3 dimensions", class = "mxnet_error_shape")
})
