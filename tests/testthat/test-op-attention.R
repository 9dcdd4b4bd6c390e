alike <- function(...) rep(list(c(...)), 3)

op_case(
  "Attention", list(alike(6, 1, 1), list(c(6, 5, 2), c(6, 131, 2), c(40, 131, 2))),
  list(num_heads = 2), \(q, k, v) plain_attention(q, k, v, heads = 2)
)
op_case(
  "Attention", list(alike(9, 70, 2)), list(num_heads = 3, causal = TRUE),
  \(q, k, v) plain_attention(q, k, v, heads = 3, causal = TRUE)
)
# Rounding keeps the numeric slope along the lengths at zero.
op_case(
  "Attention", list(alike(4, 7, 4)), list(num_heads = 2, causal = TRUE, use_lengths = TRUE),
  \(q, k, v, n) plain_attention(q, k, v, round(n), heads = 2, causal = TRUE),
  values = list(NULL, NULL, NULL, \(n) c(7, 0, 1, 5))
)
op_case(
  "Attention", list(alike(4, 3, 2)), list(num_heads = 1, dropout = 1), plain_attention,
  training = \(q, k, v) 0 * v
)

random_sequences <- function(...) array(rnorm(prod(...)), c(...))

random_inputs <- function(...) {
  sapply(c("query", "key", "value"), \(name) random_sequences(...), simplify = FALSE)
}

# The result and the three gradients of one pass of training.
train_attention <- function(inputs, head, ctx, dtype = NULL, ...) {
  symbol <- do.call(mx.symbol.Attention, c(sapply(names(inputs), mx.symbol.Variable), list(...)))
  exec <- bind_inputs(symbol, inputs, ctx, "write", dtype)
  mx.set.seed(1)
  gradients <- run_training(exec, list(head))
  c(list(as.array(exec$outputs[[1]])), gradients[1:3])
}

test_that("NaN in the padding reaches no real step and no gradient", {
  set.seed(1)
  lengths <- c(3, 70, 0, 66)
  is_padding <- rep(c(outer(1:70, lengths, ">")), each = 4)
  padded <- function(filling) {
    inputs <- lapply(clean, replace, is_padding, filling)
    c(inputs, list(lengths = lengths))
  }
  clean <- random_inputs(4, 70, 4)
  head <- replace(random_sequences(4, 70, 4), is_padding, 0)
  check <- function(ctx, target, dtype = NULL) {
    results <- lapply(c(0, NaN, Inf), function(filling) {
      result <- train_attention(padded(filling), head, ctx, dtype, num.heads = 2, dropout = 0.2)
      replace(result, 1, list(result[[1]][!is_padding]))
    })
    expect_close(results[[2]], results[[1]], paste("NaN on", target))
    expect_close(results[[3]], results[[1]], paste("Inf on", target))
    for (gradient in results[[2]][-1]) expect_setequal(gradient[is_padding], 0)
  }
  on_each_target(check)
  check(mx.cpu(), "float64", "float64")
})

test_that("a NaN in a real step is not hidden", {
  x <- array(1, c(2, 200, 1))
  on_each_target(function(ctx, target) {
    for (input in 1:3) {
      inputs <- lapply(replace(list(x, x, x), input, list(replace(x, 1, NaN))), mx.nd.array, ctx)
      expect_true(is.nan(as.array(do.call(mx.nd.Attention, c(inputs, 1)))[[1]]), label = target)
    }
  })
})

test_that("dropout on the weights follows the seed, on every device and in every type", {
  set.seed(1)
  # Equal scores, and values that pick out each weight.
  inputs <- list(
    query = array(0, c(2, 90, 2)), key = random_sequences(2, 134, 2),
    value = array(rbind(diag(134), diag(134)), c(268, 134, 2))
  )
  head <- random_sequences(268, 90, 2)
  run <- function(ctx, dtype = NULL) {
    train_attention(inputs, head, ctx, dtype, num.heads = 2, dropout = 0.25)
  }
  plain <- run(mx.cpu(), "float64")
  factors <- plain[[1]] * 134
  expect_setequal(round(factors, 6), c(0, 1.333333))
  expect_equal(mean(factors == 0), 0.25, tolerance = 0.03)
  masks <- matrix(aperm(array(factors, c(134, 2, 90, 2)), c(1, 3, 2, 4)), ncol = 4)
  expect_lt(max(abs(cor(masks) - diag(4))), 0.04)
  # The gradient goes through the same draws.
  expect_equal(plain$value[1:134, , 1], head[1:134, , 1] %*% t(plain[[1]][1:134, , 1]))
  on_each_target(function(ctx, target) expect_close(run(ctx), plain, target))
})

test_that("huge scores give the best key's value and a finite gradient", {
  set.seed(1)
  inputs <- list(
    query = 1e6 * random_sequences(4, 9, 1), key = 1e6 * random_sequences(4, 150, 1),
    value = random_sequences(4, 150, 1)
  )
  best <- max.col(crossprod(inputs$query[, , 1], inputs$key[, , 1]), "first")
  on_each_target(function(ctx, target) {
    result <- train_attention(inputs, array(1, c(4, 9, 1)), ctx, num.heads = 1)
    expect_close(list(result[[1]]), list(inputs$value[, best, , drop = FALSE]), target)
    expect_equal(result$value[1, , 1], tabulate(best, 150), label = target)
    expect_true(all(is.finite(unlist(result))), label = target)
  })
})

test_that("long sequences agree with the plain definition, and exactly at any thread count", {
  set.seed(1)
  inputs <- random_inputs(5, 600, 1)
  inputs$lengths <- 555
  head <- random_sequences(5, 600, 1)
  run <- function(ctx, dtype = NULL) {
    train_attention(inputs, head, ctx, dtype, num.heads = 1, causal = TRUE, dropout = 0.1)
  }
  plain <- run(mx.cpu(), "float64")
  on_each_target(function(ctx, target) expect_close(run(ctx), plain, target))
  threads <- mx.set.num.threads(1)
  on.exit(mx.set.num.threads(threads))
  results <- lapply(c(1, 3), function(count) {
    mx.set.num.threads(count)
    run(mx.cpu())
  })
  expect_identical(results[[2]], results[[1]])
})

test_that("attention names what is wrong with its inputs", {
  x <- mx.nd.ones(c(6, 4, 2))
  other <- function(...) mx.nd.ones(c(...))
  expect_error(mx.nd.Attention(x, x, x), "num_heads")
  expect_error(mx.nd.Attention(x, x, x, 4), "6 features, which is not a multiple")
  expect_error(mx.nd.Attention(other(6, 4), x, x, 2), "features, steps and batch")
  expect_error(mx.nd.Attention(x, other(4, 4, 2), x, 2), "`query` has 6 features and 2 sequences")
  expect_error(mx.nd.Attention(x, x, other(6, 5, 2), 2), "`key` has 4 steps")
  expect_error(mx.nd.Attention(other(6, 3, 2), x, x, 2, causal = TRUE), "they have 3 and 4")
  expect_error(mx.nd.Attention(x, x, x, 2, lengths = 4), "holds 2 sequences")
  for (ctx in test_contexts()) {
    x <- mx.nd.ones(c(6, 4, 2), ctx)
    for (wrong in c(5, -1, 1.5, NaN, 2^32 + 1)) {
      expect_error(as.array(mx.nd.Attention(x, x, x, 2, lengths = c(4, wrong))), "from 0 to 4")
    }
  }
})

test_that("a symbol has lengths only if it was given them, and keeps them when saved", {
  x <- mx.symbol.Variable("x")
  expect_equal(mx.symbol.Attention(x, x, x, 2)$arguments, "x")
  expect_equal(
    mx.symbol.Attention(x, num.heads = 2, lengths = mx.symbol.Variable("n"), name = "a")$arguments,
    c("x", "a_key", "a_value", "n")
  )
  symbol <- mx.symbol.Attention(x, x, x, num_heads = 2, lengths = mx.symbol.Variable("n"))
  shapes <- mx.symbol.load.json(symbol$as.json())$infer.shape(list(x = c(4, 5, 3)))
  expect_equal(shapes$arg.shapes, list(x = c(4, 5, 3), n = 3))
})
