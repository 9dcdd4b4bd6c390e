test_that("every Math function has R's meaning", {
  values <- matrix(c(0.25, 0.5, 1.5, 2.5, -0.5, -1.25), 2)
  for (ctx in test_contexts()) {
    for (name in c(methods::getGroupMembers("Math"), "round", "signif")) {
      x <- switch(name,
        gamma = ,
        lgamma = abs(values),
        values
      )
      expected <- suppressWarnings(get(name)(x))
      result <- suppressWarnings(get(name)(mx.nd.array(x, ctx)))
      expect_equal(as.array(result), expected, tolerance = 1e-5, label = name)
      expect_identical(ctx(result), ctx)
    }
  }
  x <- mx.nd.array(c(8, 1.2345))
  expect_equal(as.array(log(x, 2)), log2(c(8, 1.2345)), tolerance = 1e-6)
  expect_equal(as.array(round(x, digits = 2)), c(8, 1.23), tolerance = 1e-6)
  expect_error(log(x, "e"), "`base` must be a number")
})

test_that("symbols take the functions that have an operator", {
  net <- log(abs(mx.symbol.Variable("x")), base = 10)
  exec <- mx.simple.bind(net, mx.cpu(), x = 2)
  mx.exec.update.arg.arrays(exec, list(x = mx.nd.array(c(-100, 10))))
  mx.exec.forward(exec)
  expect_equal(as.array(exec$outputs[[1]]), c(2, 1), tolerance = 1e-6)
  expect_error(cummax(net), "cummax", class = "mxnet_error_unsupported")
})

test_that("summaries are plain R values", {
  x <- mx.nd.array(matrix(c(3, -1, 0, 4), 2))
  expect_identical(c(sum(x), prod(x), min(x), max(x), mean(x)), c(6, 0, -1, 4, 1.5))
  expect_identical(range(x, 9, x * 2), c(-2, 9))
  expect_identical(c(any(x > 3), all(x > 3), all(x < 5, TRUE)), c(TRUE, FALSE, TRUE))
  gaps <- mx.nd.array(c(1, NA))
  expect_identical(c(sum(gaps), sum(gaps, na.rm = TRUE), mean(gaps, na.rm = TRUE)), c(NaN, 1, 1))
})

test_that("is.na() finds NaN, so that it can be replaced", {
  x <- mx.nd.array(matrix(c(1, NaN, 3, 4), 2))
  expect_true(anyNA(x))
  x[is.na(x)] <- 0
  expect_identical(as.array(x), matrix(c(1, 0, 3, 4), 2))
  expect_false(anyNA(x))
})
