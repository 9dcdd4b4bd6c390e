# Each mixture of real types, and how far rounding may move a result as a share of the largest.
mixtures <- list(
  list(reals = "float32", tolerance = 2e-4),
  list(reals = "float64", tolerance = 1e-11),
  list(reals = c("float32", "float64"), tolerance = 2e-4),
  list(reals = c("float32", "float64", "float16", "bfloat16"), tolerance = 2e-2)
)

expect_same_results <- function(seed, mixture, ctx) {
  set.seed(seed)
  graph <- random_graph(mixture$reals)
  plain <- run_random_graph(graph, "all", mx.cpu())
  rewritten <- run_random_graph(graph, "", ctx)
  expect_identical(rewritten$types, plain$types)
  errors <- mapply(
    function(a, b) max(abs(a - b)) / max(abs(b), 1), rewritten$values, plain$values
  )
  expect(isTRUE(all(errors <= mixture$tolerance)), sprintf(
    "Seed %d with %s on %s is off by %s.", seed, toString(mixture$reals), ctx$device,
    toString(paste(signif(errors, 2), names(errors)))
  ))
}

test_that("rewrites do not change what random graphs of mixed types compute", {
  for (seed in 1:160) expect_same_results(seed, mixtures[[seed %% 4 + 1]], mx.cpu())
})

test_that("a GPU computes such graphs as the CPU does", {
  skip_without_gpu()
  for (seed in 1:4) expect_same_results(seed, mixtures[[seed]], mx.gpu())
})
