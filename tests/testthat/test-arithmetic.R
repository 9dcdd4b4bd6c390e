binary <- c("+", "-", "*", "/", "%%", "%/%", "==", "!=", "<", "<=", ">", ">=", "&", "|")
left <- c(-7, -0.5, 3, 2, 9.25)
right <- c(2, 4, -2, 2, -0.5)

evaluate_symbol <- function(symbol, ...) {
  exec <- mx.symbol.bind(symbol, mx.cpu(), list(...)[arguments(symbol)])
  mx.exec.forward(exec)
  as.array(exec$outputs[[1]])
}

test_that("operators mean what they do in R", {
  a <- mx.symbol.Variable("a")
  b <- mx.symbol.Variable("b")
  x <- mx.nd.array(left)
  for (name in binary) {
    f <- match.fun(name)
    expected <- lapply(list(f(left, right), f(left, 2), f(2, left)), as.numeric)
    arrays <- list(f(x, mx.nd.array(right)), f(x, 2), f(2, x))
    expect_equal(lapply(arrays, as.array), expected, tolerance = 1e-6, info = name)
    expect_equal(as.array(f(left, mx.nd.array(right))), expected[[1]], tolerance = 1e-6)
    symbols <- lapply(list(f(a, b), f(a, 2), f(2, a)), evaluate_symbol, a = left, b = right)
    expect_equal(symbols, expected, tolerance = 1e-6, info = name)
  }
  expect_equal(as.array(x^2), left^2)
  expect_equal(as.array(x^3), left^3, tolerance = 1e-6)
  expect_equal(as.array(2^x), 2^left, tolerance = 1e-6)
  expect_identical(as.array(-x), -left)
  expect_identical(as.array(+x), left)
  expect_identical(as.array(!mx.nd.array(c(0, 2))), c(1, 0))
  expect_identical(evaluate_symbol(mx.symbol.min(1, -a), a = left), pmin(1, -left))
})

test_that("numbers keep their precision", {
  one <- mx.nd.ones(1)
  for (number in c(pi, 1e-30, 123456789, 1e30)) {
    expect_identical(as.array(one * number), as.array(mx.nd.array(number)))
  }
  expect_identical(as.array(one * -Inf), -Inf)
  expect_true(is.na(as.array(one + NA)))
  expect_identical(as.array(mx.nd.array(c(1, Inf)) %/% 0.1), c(9, Inf))
})

test_that("operands that do not fit are errors in R's terms", {
  x <- mx.nd.ones(c(2, 3))
  expect_error(x + mx.nd.ones(c(3, 4)), "3 x 4", class = "mxnet_error_shape")
  expect_error(x + mx.symbol.Variable("a"), "symbol", class = "mxnet_error_argument")
  expect_error(x + "1", class = "mxnet_error_argument")
  expect_error(x + NULL, class = "mxnet_error_argument")
  expect_error(mx.symbol.Variable("a") + NULL, class = "mxnet_error_argument")
  expect_error(mx.symbol.Variable("a") + c("1", "2"), class = "mxnet_error_argument")
})
