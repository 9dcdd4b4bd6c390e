logistic_data <- function() {
  set.seed(1)
  X <- cbind(1, matrix(stats::rnorm(600), 200))
  list(X = X, y = stats::rbinom(200, 1, stats::plogis(X %*% c(-0.5, 1, -2, 0))))
}

numeric_gradient <- function(f, x, step = 1e-6) {
  vapply(seq_along(x), function(i) {
    (f(replace(x, i, x[[i]] + step)) - f(replace(x, i, x[[i]] - step))) / (2 * step)
  }, 0)
}

test_that("a likelihood in plain R gives glm()'s coefficients and standard errors", {
  X <- logistic_data()$X
  y <- logistic_data()$y
  nll <- function(b) {
    eta <- X %*% b
    sum(log1p(exp(eta)) - y * eta)
  }
  control <- list(reltol = 1e-14)
  best <- optim(numeric(ncol(X)), nll, mx.grad(nll), method = "BFGS", control = control)
  se <- sqrt(diag(solve(mx.hessian(nll)(best$par))))
  reference <- summary(glm(y ~ X - 1, family = binomial, epsilon = 1e-14))$coefficients
  expect_lt(max(abs(best$par - reference[, 1])), 1e-6)
  expect_lt(max(abs(se - reference[, 2])), 1e-6)
})

test_that("a gradient has the form of the first argument", {
  p <- list(w = matrix(1:4, 2, dimnames = list(c("a", "b"), NULL)), more = list(s = c(k = 2), NULL))
  result <- mx.value.and.grad(function(p) list(sum(p$w["b", ]) * p$more$s[["k"]], w = p$w > 2))(p)
  expect_identical(result$value, list(12, w = p$w > 2))
  expect_identical(result$gradient, list(w = p$w * 0 + c(0, 2), more = list(s = c(k = 6), NULL)))
  hessian <- mx.hessian(function(p) p$a[["x"]]^2 * p$b)(list(a = c(x = 3, y = 1), b = 2))
  names <- c("a.x", "a.y", "b")
  expect_identical(hessian, matrix(c(4, 0, 6, 0, 0, 0, 6, 0, 0), 3, dimnames = list(names, names)))
  expect_identical(mx.grad(function(x) 1)(c(1, 2)), c(0, 0))
})

test_that("arrays stay on their device and in their type, and R's numbers are float64", {
  for (ctx in test_contexts()) {
    for (dtype in c("float32", "float64", "float16")) {
      gradient <- mx.grad(function(x) sum(x^2 * c(1, 2)))(mx.nd.array(c(1, 3), ctx, dtype))
      expect_identical(list(ctx(gradient), mx.dtype(gradient)), list(ctx, dtype))
      expect_equal(as.array(gradient), c(2, 12))
    }
  }
  expect_identical(mx.grad(function(x) x^2 / 2)(1 + 1e-15), 1 + 1e-15)
  mixed <- mx.grad(function(p) sum(p$w * p$s))(list(w = mx.nd.array(1:2), s = 3))
  expect_identical(list(mx.dtype(mixed$w), mixed$s), list("float32", 3))
})

test_that("other arguments pass through, whatever their names", {
  f <- function(par, x, f = 1, group) sum((par[group] - x)^2) * f
  group <- factor(c("u", "v", "v"))
  expect_equal(mx.grad(f)(c(0, 0), x = 1:3, group = group, f = 2), c(-4, -20))
  expect_equal(mx.grad(f)(x = 1:3, group = group, par = c(0, 0)), c(-2, -10))
  data <- data.frame(x = c(1, 2), label = c("a", "b"))
  expect_equal(mx.grad(function(b, data) with(data, sum(b * x[label == "b"])))(1, data), 2)
})

test_that("transformations compose", {
  f <- function(x) sin(x) * x^3
  third <- D(D(D(quote(sin(x) * x^3), "x"), "x"), "x")
  expect_equal(mx.grad(mx.grad(mx.compile(mx.grad(f))))(0.7), eval(third, list(x = 0.7)))
  # The inner derivative must not take the outer variable for its own.
  expect_equal(mx.grad(function(x) x * mx.grad(function(y) x + y)(x))(2), 1)
  expect_equal(mx.grad(function(x) mx.grad(function(y) x * y^2)(3))(2), 6)
  laplace <- function(s) determinant(mx.hessian(function(b) sum(exp(b * s)))(c(1, 2)))$modulus
  expect_equal(mx.compile(mx.grad(laplace))(0.5), 4 / 0.5 + 3)
})

test_that("what is left out adds nothing to a gradient, even if it is not finite", {
  x <- c(-1, 0, 4)
  y <- c(1, NA, 3)
  expect_equal(mx.grad(function(x) sum(ifelse(x > 0, sqrt(x), 0)))(x), c(0, 0, 0.25))
  expect_equal(diag(mx.hessian(function(x) sum(ifelse(x > 0, log(x), 0)))(x)), c(0, 0, -1 / 16))
  expect_equal(mx.grad(function(m) sum((y - m)^2, na.rm = TRUE))(0), -8)
  expect_equal(mx.hessian(function(m) mean((y - m)^2, na.rm = TRUE))(1), matrix(2))
  expect_equal(mx.grad(function(x) log(x)[[3]])(x), c(0, 0, 0.25))
  expect_equal(mx.grad(function(x) sum(pmax(log(abs(x)), -5)))(x), c(-1, 0, 0.25))
  expect_true(is.na(mx.grad(function(m) sum((y - m)^2))(0)))
})

test_that("gradients are right at zeros and ties, where searches start", {
  expect_equal(mx.grad(prod)(c(2, 0, 3)), c(0, 6, 0))
  expect_equal(mx.hessian(prod)(c(2, 0, 0)), matrix(c(0, 0, 0, 0, 0, 2, 0, 2, 0), 3))
  expect_equal(mx.grad(max)(c(1, 1, 0)), c(0.5, 0.5, 0))
  expect_equal(mx.grad(function(x) sum(outer(x, 0:2, "^")))(0), 1)
  expect_equal(mx.grad(function(k) sum(c(0, 2)^k))(1), 2 * log(2))
  gamma_nll <- function(p) -sum(dgamma(c(0.5, 3), p[1], p[2], log = TRUE))
  expect_equal(mx.grad(gamma_nll)(c(1, 1)), numeric_gradient(gamma_nll, c(1, 1)), tolerance = 1e-7)
  expect_equal(mx.grad(function(p) dbinom(0, 3, p, log = TRUE))(0), -3)
})

test_that("a zero in the data or an overflow leaves a smooth function's derivatives finite", {
  D <- as.matrix(dist(1:3))
  functions <- list(
    function(p) sum(exp(-sqrt(D^2 / p[1]^2))) * p[2], function(p) sum(exp(-(D / p[1])^p[2])),
    function(p) sum(1 / (1 + (D / p[1])^p[2])), function(p) p[2] / (1 + exp(700 * p[1]))
  )
  p <- c(2, 1.5)
  for (f in functions) {
    expect_equal(mx.grad(f)(p), numeric_gradient(f, p), tolerance = 1e-7)
    expect_equal(mx.hessian(f)(p), optimHess(p, f), tolerance = 1e-4)
  }
  expect_true(all(is.na(mx.grad(function(m) det(m))(matrix(c(1, 2, 2, 4), 2)))))
})

test_that("the idioms of likelihoods have R's values and gradients", {
  d <- data.frame(u = c(1, 2, 4), v = c(0, 1, 1), g = factor(c("a", "b", "a")))
  cube <- Vectorize(function(x) max(x, 0)^3)
  size_of <- function(x) UseMethod("size_of")
  size_of.matrix <- function(x) 2
  size_of.numeric <- function(x) 3
  functions <- list(
    function(x) sum(dnorm(Nile / 100, x[1] + 9, x[3], log = TRUE)), function(x) sum((lh - x[1])^2),
    function(x) sum(d[1:2] * x), function(x) mean(replicate(3, sum(x^2))),
    function(x) mean(cube(x)), function(x) sum(cumsum(c(sort(c(a = x)), rev(sort(c(b = x)))))),
    function(x) mean(Reduce(`*`, x, accumulate = TRUE)), function(x) mean(tapply(x, d$g, prod)),
    function(x) sum(apply(cbind(x, -1), 1, max, 0)), function(x) length(c(list(k = 1), x)) * x[1],
    function(x) sum(binomial()$linkinv(x) + poisson()$linkinv(x)), function(x) cor(x, d$u),
    function(x) sum(scale(cbind(x, x^2))^3), function(x) sum(log(d$u, base = x[3])),
    function(x) mahalanobis(d$u, x, toeplitz(c(3, x[1], 0))), function(x) sum(lchoose(x + 5, 2)),
    function(x) sum(seq(x[1], x[2], length.out = 4)^2), function(x) which.max(x) / 3 * x[1],
    function(x) size_of(x) * size_of(t(x)) * x[1] * attr(t(x), "dim")[2],
    function(x) sum(dt(d$u, exp(17 * x[3]), log = TRUE), dnbinom(d$u, 1e15, mu = x[3], log = TRUE)),
    function(x) {
      for (element in x) if (length(element) == 1) return(element^2)
    }
  )
  x <- c(0.5, -1.2, 2)
  for (f in functions) {
    result <- mx.value.and.grad(f)(x)
    expect_equal(c(result$value), c(f(x)), tolerance = 1e-12, label = deparse1(body(f)))
    expect_equal(result$gradient, numeric_gradient(f, x), tolerance = 1e-6)
  }
  refused <- list(\(x) na.omit(x), \(x) mean(list(x)), \(x) seq(x[3]), \(x) `class<-`(x, "a"))
  for (f in refused) {
    expect_error(mx.grad(f)(x), class = "mxnet_error_unsupported")
  }
  expect_error(mx.grad(function(x) names(which.max(x)))(c(a = 1)), "cannot be traced")
  expect_error(mx.grad(sum)(AirPassengers), "class ts")
})

test_that("data in arrays has R's meaning, with or without compiling", {
  missing <- function(b, y) mean(b * (y > 2) * sign(y), na.rm = TRUE)
  chosen <- function(b, at) sum(b[at]) + c(5, 6, 7)[which.max(at)] * b[1]
  for (transform in list(mx.grad, function(f) mx.compile(mx.grad(f)))) {
    expect_equal(transform(missing)(2, mx.nd.array(c(1, NA, 3))), 0.5)
    expect_equal(transform(chosen)(1:3, mx.nd.array(c(1, 3, 1))), c(8, 0, 1))
    expect_error(transform(chosen)(1:3, mx.nd.ones(3)), "as a mask is")
  }
})

test_that("the tails and the edges of distributions are R's", {
  z <- c(-1e4, -300, -38, -20.1, -19.9, -8, -1, 0, 9, 40)
  for (f in list(
    function(z) pnorm(z, log.p = TRUE), function(z) pnorm(z[4:10]),
    function(z) plogis(z, log.p = TRUE), function(z) dnorm(z, log = TRUE),
    function(z) trigamma(z[-8] / 7.3)
  )) {
    expect_lt(max(abs(mx.compile(f)(z) / f(z) - 1), na.rm = TRUE), 1e-11)
  }
  mills <- exp(dnorm(z[2:9], log = TRUE) - pnorm(z[2:9], log.p = TRUE))
  expect_equal(mx.grad(function(z) sum(pnorm(z, log.p = TRUE)))(z[2:9]), mills, tolerance = 1e-9)
  edges <- function(p) {
    c(
      dpois(c(0, 2, -1, 1.5), p[1]), dpois(0, -p[2]), dbinom(c(0, 3, 4), 3, p[2]),
      dbinom(1, 3, 2 * p[2]), dexp(-1, p[2]), dgamma(c(0, -1), p[2]),
      dbeta(c(0, 1, 2), p[2], 2), pnorm(0, 0, -p[2])
    )
  }
  expect_equal(mx.compile(edges)(c(0, 1)), suppressWarnings(edges(c(0, 1))))
})

test_that("dropout is on in a gradient, and draws anew from the seed", {
  masks <- mx.compile(mx.grad(function(x) sum(mx.nd.Dropout(x, p = 0.5))))
  set.seed(1)
  first <- masks(numeric(100))
  expect_setequal(first, c(0, 2))
  expect_false(identical(masks(numeric(100)), first))
  set.seed(1)
  expect_identical(masks(numeric(100)), first)
  both <- mx.value.and.grad(function(x) sum(mx.nd.Dropout(x, p = 0.5)))(rep(1, 100))
  expect_equal(both$value, sum(both$gradient))
  expect_equal(mx.grad(function(x) sum(mx.nd.Dropout(x)), training = FALSE)(1:3), c(1, 1, 1))
})

test_that("BatchNorm moves the statistics that it is given", {
  mean <- mx.nd.zeros(1)
  variance <- mx.nd.ones(1)
  slope <- mx.compile(mx.grad(function(x) {
    sum(mx.nd.BatchNorm(x, 1, 0, mean, variance, momentum = 0.5)^3)
  }))
  for (i in 1:2) slope(mx.nd.array(matrix(c(1, 2, 9), 1)))
  expect_equal(as.array(mean), 3)
})

test_that("a trained model can be differentiated by its input and by its weights", {
  set.seed(1)
  X <- matrix(rnorm(60), 20, dimnames = list(NULL, c("a", "b", "c")))
  y <- as.numeric(X[, 1] > 0)
  model <- mx.mlp(X, y,
    hidden_node = 4, out_node = 2, activation = "tanh", dropout = 0.5, num.round = 3,
    array.layout = "rowmajor", initializer = mx.init.normal(1), verbose = FALSE
  )
  compiled <- mx.compile(function(x) predict(model, x))
  expect_equal(compiled(X[, 3:1]), predict(model, X), tolerance = 1e-6)
  chance <- function(x) predict(model, x, array.layout = "rowmajor")[2, 1]
  row <- X[1, , drop = FALSE]
  expect_equal(c(mx.grad(chance)(row)), numeric_gradient(chance, row, 1e-2), tolerance = 1e-3)

  loss <- function(params) {
    model$arg.params <- params
    -mean(log(predict(model, X)[cbind(y + 1, seq_along(y))]))
  }
  gradient <- mx.grad(loss)(model$arg.params)
  moved <- function(step) loss(Map(function(w, g) w + g * step, model$arg.params, gradient))
  size <- sum(vapply(gradient, function(g) sum(g^2), 0))
  expect_equal((moved(1e-2) - moved(-1e-2)) / 2e-2, size, tolerance = 1e-2)
})

test_that("what has no gradient is refused", {
  expect_error(mx.grad(function(x) x * 2)(1:2), "must give one number.*dim 2")
  expect_error(mx.grad(function(x) "a")(1), "must give one number")
  expect_error(mx.grad(sum)(list(1, "a")), "must be plain numbers.*\"a\"")
  expect_error(mx.grad(sum)(mx.nd.array(1:2, dtype = "int32")), "int32 has no gradient")
  expect_error(mx.grad(sum)(), "no argument")
  expect_error(mx.grad(1), "must be a function")
  expect_error(mx.hessian(sum)(numeric(1001)), "at most 1000 numbers")
})
