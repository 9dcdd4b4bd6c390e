test_that("the functions that R dispatches work on arrays, on their device", {
  M <- matrix(c(4, 1, 2, 1, 3, 0, 2, 0, 5), 3)
  v <- c(1, -2, 0.5)
  forms <- expression(
    M %*% v, v %*% M, M %*% c(1, 2, 3), diag(3) %*% M, M * v, M / sum(M), t(v) + M, M - c(1, 2, 3),
    aperm(M), `dim<-`(M, c(1, 9)), solve(M), solve(M, v), chol(M), sort(v, decreasing = TRUE),
    rev(v), diff(M), cbind(M, v)[, 3:4], rbind(M, v), rep(v, 2), M[-1, c(3, 1)], M[cbind(1:2, 2:3)],
    `[<-`(M, 2, , value = v), `[[<-`(M, 1, 2, value = 7), cumsum(M)
  )
  plain_forms <- expression(
    det(M), determinant(M), M[[2, 3]], is.finite(v / 0), as.vector(M), median(v)
  )
  for (ctx in test_contexts()) {
    arrays <- lapply(list(M = M, v = v), mx.nd.array, ctx, "float64")
    for (form in forms) {
      result <- eval(form, arrays)
      expected <- if (identical(form, quote(t(v) + M))) sweep(M, 2, v, "+") else eval(form)
      expect_identical(ctx(result), ctx)
      expect_equal(as.array(result), unname(expected), label = deparse1(form))
    }
    for (form in plain_forms) {
      expect_equal(eval(form, arrays), eval(form), label = deparse1(form))
    }
  }
})

test_that("operands that R would refuse or warn of are errors", {
  x <- mx.nd.ones(c(3, 2))
  expect_error(x + 1:4, "whole number of times", class = "mxnet_error_shape")
  expect_error(x + 1:12, "longer than the array", class = "mxnet_error_shape")
  expect_error(x + t(x), "must be equal, or 1", class = "mxnet_error_shape")
  expect_error(x %*% x, "non-conformable", class = "mxnet_error_shape")
  expect_error(mx.nd.elemwise.add(x, 1:3), class = "mxnet_error_shape")
})

test_that("attaching the package masks nothing, and c() of arrays is a list", {
  taken <- unlist(lapply(c("base", "stats", "utils", "methods", "graphics"), getNamespaceExports))
  exported <- grep("^[.]__", getNamespaceExports("mxnet"), value = TRUE, invert = TRUE)
  expect_length(intersect(exported, taken), 0)
  x <- mx.nd.ones(2)
  expect_type(c(x, x), "list")
  expect_equal(as.array(mx.compile(function(x) c(x, 2))(x)), c(1, 1, 2))
})

test_that("an array prints its type and device, also within a list", {
  x <- mx.nd.array(1:2, dtype = "int32")
  expect_output(print(x), "[1] 1 2\n<MXNDArray of int32 on mx.cpu(0)>", fixed = TRUE)
  expect_output(print(list(x)), "[[1]]\n[1] 1 2\n<MXNDArray", fixed = TRUE)
})

test_that("deparsing leaves arrays and symbols as they were", {
  values <- list(mx.nd.ones(2), mx.symbol.Variable("x"))
  classes <- lapply(values, class)
  expect_type(c(deparse(values), paste(values), capture.output(dput(values))), "character")
  expect_identical(lapply(values, class), classes)
  expect_equal(as.array(values[[1]] %*% values[[1]]), matrix(2))
})

test_that("missing values are R's in a transformed function", {
  f <- function(x) {
    list(
      x > 0, x > 0 & FALSE, x > 0 | TRUE, !(x > 0), ifelse(x > 0, 1, 2), any(x > 0), any(x > 5),
      all(x > 0), all(x > -5), all(x > -5, na.rm = TRUE), pmax(x, 0), pmax(x, 0, na.rm = TRUE),
      max(x), max(x, na.rm = TRUE), sd(x, na.rm = TRUE), x %% 0, sign(x), is.na(x), which.max(x),
      sort(x, na.last = TRUE), `[<-`(x, x > 0, value = 9), x[-(1:3)] + 1, sum(x[0], x[1])
    )
  }
  x <- c(-1, NA, 2)
  expect_equal(mx.compile(f)(x), f(x))
  expect_error(mx.compile(sort)(x), "would drop missing values")
})

test_that("a layer written in R gives the same as a symbol, and survives its file", {
  layer <- function(x, w) {
    h <- w %*% x + c(0.5, -1)
    h <- sweep(ifelse(h > 0, h, expm1(h)), 2, colSums(h^2), "/")
    rbind(h / sum(abs(h)), pmax(h[2, ], 0.1), apply(h, 2, max), dnorm(t(h)[, 1], sd = 2))
  }
  set.seed(1)
  inputs <- list(data = matrix(rnorm(12), 3), w = matrix(rnorm(6), 2))
  symbol <- mx.compile(layer)(mx.symbol.Variable("data"), mx.symbol.Variable("w", dim = c(2, 3)))
  loaded <- mx.symbol.load.json(symbol$as.json())
  expect_equal(mx.symbol.infer.shape(loaded, data = c(3, 7))$out.shapes[[1]], c(5, 7))
  exec <- bind_inputs(loaded, inputs, mx.cpu(), "null", "float64")
  mx.exec.forward(exec, is.train = FALSE)
  expect_equal(as.array(exec$outputs[[1]]), layer(inputs$data, inputs$w))
})

test_that("what needs a symbol's dim is an error", {
  x <- mx.symbol.Variable("x")
  for (f in list(function(x) sum(x) / length(x), function(x) x[-1], function(x) x / nrow(x))) {
    expect_error(mx.compile(f)(x), "has no dim until it is bound")
  }
  for (f in list(rev, median, head, tail, function(x) x[x > 0], function(x) is.matrix(x))) {
    expect_error(mx.compile(f)(x), "has no dim until it is bound")
  }
  expect_error(x * seq_len(2000), "at most 1,024")
})

test_that("a network written in R trains in the native loop, on one device or several", {
  network <- mx.compile(function(x, y) {
    w <- mx.symbol.Variable("slopes", dim = c(1, 2), init = mx.init.normal(0.1))
    b <- mx.symbol.Variable("level", dim = 1, init = 0.5)
    mean <- exp(w %*% x + b)
    mx.symbol.Group(mx.symbol.BlockGrad(mean), mx.symbol.MakeLoss(-dpois(y, mean, log = TRUE)))
  })(mx.symbol.Variable("data"), mx.symbol.Variable("label"))
  set.seed(1)
  X <- matrix(rnorm(400), 200)
  y <- rpois(200, exp(X %*% c(0.5, -0.3) + 1))
  for (ctx in list(mx.cpu(), list(mx.cpu(0), mx.cpu(1)))) {
    model <- mx.model.FeedForward.create(network, X, y,
      ctx = ctx, num.round = 150, array.batch.size = 200, array.layout = "rowmajor",
      learning.rate = 0.1, verbose = FALSE
    )
    found <- c(as.array(model$arg.params$level), as.array(model$arg.params$slopes))
    expect_equal(found, unname(coef(glm(y ~ X, poisson))), tolerance = 1e-4)
    expect_equal(c(predict(model, X)), unname(fitted(glm(y ~ X, poisson))), tolerance = 1e-3)
  }
})

test_that("a variable starts from its `init`", {
  first_values <- function(...) {
    symbol <- mx.symbol.Variable("v", ...)
    dim <- mx.symbol.infer.shape(symbol * 1)$arg.shapes$v
    as.array(network_initializer(symbol, mx.init.uniform(0))("v", dim, mx.cpu()))
  }
  expect_equal(first_values(init = matrix(1:6, 2)), matrix(1:6, 2))
  expect_equal(first_values(dim = 2, init = 0.25), c(0.25, 0.25))
  expect_equal(sd(first_values(dim = c(100, 100), init = mx.init.normal(3))), 3, tolerance = 0.05)
  xavier <- first_values(dim = c(100, 200), init = mx.init.Xavier())
  expect_equal(max(xavier), sqrt(3 / 150), tolerance = 0.01)
  expect_error(mx.symbol.Variable("v", dim = 3, init = 1:2), "one for each element")
  expect_error(mx.symbol.Variable("v", dim = 0), "at least 1")
})
