test_that("each of R's functions gives base R's values, dims, names and derivatives", {
  set.seed(1)
  cases <- list(
    v = c(forms_of_any, forms_of_vector), M = c(forms_of_any, forms_of_matrix), A = forms_of_array
  )
  for (name in names(cases)) {
    for (form in cases[[name]]) {
      point <- expression_point()
      f <- function_of_steps(c(first_step(name), next_step(first_step(name), form, point)))
      expect_true(expect_like_base_r(f, point), label = deparse1(form))
    }
  }
})

# MXNET_TEST_EXPRESSIONS asks for more of them.
expect_random_expressions <- function(count, ctx) {
  previous <- mx.ctx.default()
  on.exit(mx.ctx.default(previous))
  mx.ctx.default(ctx)
  count <- as.numeric(Sys.getenv("MXNET_TEST_EXPRESSIONS", count))
  are_smooth <- vapply(seq_len(count), function(seed) {
    set.seed(seed)
    point <- expression_point()
    expect_like_base_r(random_expression(point, depth = 2 + seed %% 5), point)
  }, NA)
  expect_gt(mean(are_smooth), 0.7)
}

test_that("random expressions are base R's on the CPU", {
  expect_random_expressions(120, mx.cpu())
})

test_that("random expressions are base R's on a GPU", {
  skip_if_not(has_gpu())
  expect_random_expressions(4, mx.gpu())
})
