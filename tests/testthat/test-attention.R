plain_transformer <- function(x, weights, heads, causal, lengths, activation, norm_first) {
  weight <- function(...) weights[[paste("a", ..., sep = "_")]]
  dense <- function(x, part) {
    y <- crossprod(weight(part, "weight"), matrix(x, nrow(x))) + c(weight(part, "bias"))
    array(y, c(nrow(y), dim(x)[-1]))
  }
  residual <- function(x, norm, branch) {
    normalize <- function(x) {
      scores <- along(x, 1, \(v) (v - mean(v)) / sqrt(population_variance(v) + 1e-5))
      scores * c(weight(norm, "gamma")) + c(weight(norm, "beta"))
    }
    if (norm_first) x + branch(normalize(x)) else normalize(x + branch(x))
  }
  x <- residual(x, "norm1", function(x) {
    parts <- lapply(c("query", "key", "value"), dense, x = x)
    dense(do.call(plain_attention, c(parts, list(lengths, heads, causal))), "projection")
  })
  residual(x, "norm2", \(x) dense(activation(dense(x, "hidden")), "dense"))
}

test_that("a transformer layer normalises before or after each half", {
  set.seed(1)
  x <- mx.symbol.Variable("x")
  before <- mx.symbol.transformer(x, 6, 2, causal = TRUE, dropout = 0.5, name = "a")
  after <- mx.symbol.transformer(x, 6, 3, 5, act.type = "relu", norm.first = FALSE, name = "a")
  check <- function(symbol, ...) {
    inputs <- draw_inputs(symbol, c(6, 5, 2), draw_between(-1, 1))
    exec <- bind_inputs(symbol, inputs, mx.cpu(), "null")
    mx.exec.forward(exec, is.train = FALSE)
    expect_close(exec$outputs, list(plain_transformer(inputs$x, inputs, ...)), "The layer")
    expect_equal(symbol$outputs, "a_output")
  }
  check(before, 2, TRUE, NULL, \(x) x * pnorm(x), norm_first = TRUE)
  check(after, 3, FALSE, NULL, \(x) pmax(x, 0), norm_first = FALSE)
})

test_that("a padded sequence trains a transformer layer as it would without the padding", {
  set.seed(1)
  x <- mx.symbol.Variable("x")
  whole <- mx.symbol.transformer(x, 4, 2, name = "a")
  padded <- mx.symbol.transformer(x, 4, 2, lengths = mx.symbol.Variable("n"), name = "a")
  inputs <- draw_inputs(whole, c(4, 3, 1), draw_between(-1, 1))
  head <- draw_like(inputs$x)
  pad <- function(x, filling) array(c(x, rep(filling, 8)), c(4, 5, 1))
  weights <- setdiff(whole$arguments, "x")
  longer <- c(inputs[weights], list(x = pad(inputs$x, NaN), n = 3))
  for (ctx in test_contexts()) {
    expected <- run_training(bind_inputs(whole, inputs, ctx, "write"), list(head))
    exec <- bind_inputs(padded, longer, ctx, "write")
    expect_close(run_training(exec, list(pad(head, 0)))[weights], expected[weights], ctx$device)
  }
})

test_that("unnamed transformer layers have weights of their own", {
  layer <- function(x) mx.symbol.transformer(x, 4, 2)
  expect_length(unique(layer(layer(mx.symbol.Variable("x")))$arguments), 1 + 2 * 16)
  expect_error(mx.symbol.transformer(mx.symbol.Variable("x"), 6, 4), "multiple of `num.heads`")
})

test_that("the memory to train attention grows linearly with the steps", {
  x <- mx.symbol.Variable("x")
  symbol <- mx.symbol.Attention(x, x, x, num.heads = 2, causal = TRUE, dropout = 0.1)
  bytes <- function(steps) {
    gc()
    before <- mx.memory(mx.cpu())$live
    exec <- mx.simple.bind(symbol, mx.cpu(), "write", x = c(32, steps, 1))
    run_training(exec, list(array(1, c(32, steps, 1))))
    mx.memory(mx.cpu())$live - before
  }
  short <- bytes(2048)
  expect_gt(short, 32 * 2048 * 4)
  expect_lt(bytes(8192), 4.2 * short)
})
