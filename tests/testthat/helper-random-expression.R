# Random R expressions of the parameters `p`, for comparison with base R.

expression_point <- function() {
  list(
    v = stats::setNames(stats::runif(3, -1, 1), c("a", "b", "c")), s = stats::runif(1, 0.5, 1),
    M = matrix(stats::runif(6, -1, 1), 3, dimnames = list(NULL, c("x", "y"))),
    A = array(stats::runif(12, -1, 1), c(2, 3, 2))
  )
}

# In a form, X is the expression so far, and Y another with its dim. These depend on its value:
# N is its length, R and C are its rows and columns, and K() gives constants.
forms_of_any <- expression(
  X + Y, X - Y, X * Y, X / (2 + Y^2), -X, X^2, X^3, (1 + X^2)^Y, 2^X, X * p$s, X + K(N), X %% 0.7,
  X %/% 0.7 + X, (X > Y) * X, (X < 0 | Y >= 0.2) + X, xor(X > 0, !(Y > 0)) * X, exp(X / 3), tanh(X),
  log1p(X^2), sqrt(1 + X^2), log(2 + sin(X), 3), abs(X), lgamma(1 + X^2), digamma(1 + X^2),
  trigamma(1 + X^2), sign(X) * X, round(X) + X, atan(X), is.finite(X) * X, pmin(X, Y), pmax(X, 0.1),
  pmax(0.1, X), ifelse(X > Y, X, Y^2), ifelse(X > 0, sqrt(pmax(X, 0)), -X), ifelse(K(N) > 0, X, 1),
  X / sum(X^2 + 1), X - mean(Y), X * prod(cos(Y)), X - max(X), min(X, Y), range(X), var(c(X, p$v)),
  sd(c(X, 1, Y)), median(X), cumsum(X), cumprod(cos(X)), cummax(X), rev(c(X)), sort(as.vector(X)),
  c(X)[order(Y, decreasing = TRUE)][1] + c(0, 0), X[[which.max(Y)]], which.min(X)[[1]] * p$s,
  diff(c(X, p$s)), c(X, p$s), c(1, first = X), rep(X, 2), rep(X, each = 2, length.out = 5),
  as.numeric(X), as.vector(X), X[sample_of(N)], c(X, 0)[-1], X[[N]], drop(X),
  unlist(list(u = X, Y)),
  `[<-`(X, c(1, N, 1), value = p$v), `[<-`(X, Y > 0, value = p$s), `[[<-`(X, 1, value = 0.3),
  `[<-`(K(4), 2, value = X[[1]]), `dim<-`(X, c(1, N)), matrix(X, 2, N, byrow = TRUE),
  array(X, c(1, N, 2)), outer(p$v, X), outer(X, K(2), function(a, b) sin(a * b)), append(X, p$s, 1),
  sapply(1:2, function(i) X * i), vapply(as.list(X), sin, 0), dnorm(X, Y, p$s),
  dnorm(K(N), X, log = TRUE), dpois(2, exp(tanh(X))), dpois(0:(N - 1), 1 + X^2, log = TRUE),
  dbinom(rep_len(0:3, N), 3, plogis(X), log = TRUE), plogis(X, p$s, 2, FALSE, log.p = TRUE),
  pnorm(X), pnorm(X, 1, p$s, log.p = TRUE), qlogis(pnorm(tanh(X))), dgamma(1 + X^2, p$s, 2),
  dbeta(plogis(X), p$s, 2, log = TRUE), dt(X, 3 + p$s), dnbinom(3, p$s, mu = 1 + X^2),
  dlnorm(1 + X^2, Y), dweibull(1 + X^2, p$s, 2), dexp(1 + X^2, p$s), dlogis(X), dcauchy(X, Y)
)

forms_of_vector <- expression(
  X %*% Y, X %*% t(Y), t(X), crossprod(X), tcrossprod(X, p$v), K(2, N) %*% X, X %*% K(N, 2),
  cbind(X, Y), rbind(1, a = X), diag(X, N), X %o% p$v, as.matrix(X), head(X, 2), K(N, 2) * X,
  solve(diag(N) * 3 + tcrossprod(tanh(Y)), X), backsolve(diag(N) + K(N, N) / 9, X)
)

forms_of_matrix <- expression(
  t(X), X %*% t(Y), crossprod(X), crossprod(X, Y), tcrossprod(X), X %*% K(C), X * K(R), diag(X),
  rowSums(X), colSums(X), rowMeans(X), colMeans(X), sweep(X, 2, colMeans(Y)), X[R, ], X[, 1],
  sweep(X, 1, rowSums(Y^2) + 1, "/"), sweep(X, 2, K(C), pmax), X[sample_of(R), , drop = FALSE],
  X[cbind(c(1, R), c(C, 1))], `[<-`(X, 1, , value = p$s), `diag<-`(X, value = p$s), cbind(X, 1, Y),
  rbind(X, colSums(Y)), apply(X, 1, max), apply(X, 2, function(x) c(x[1], sum(x^2))), aperm(X),
  var(rbind(X, 1)), solve(SPD), solve(SPD, K(C, 2)), chol(SPD), chol2inv(chol(SPD)), det(SPD),
  c(determinant(SPD - 9)$modulus), backsolve(chol(SPD), t(X), transpose = TRUE),
  forwardsolve(SPD, K(C)), chol(SPD + K(C, C) / 9)
)

forms_of_array <- expression(
  aperm(X), aperm(X, c(2, 3, 1)), rowSums(X, dims = 2), colMeans(X), X[, 1, ],
  X[1, , , drop = FALSE],   sweep(X, c(3, 1), apply(Y, c(3, 1), sum)), apply(X, 2, mean)
)

# `form` with its placeholders filled in, for an X whose value is `value`.
filled_form <- function(form, x, y, value) {
  sizes <- list(N = length(value), R = NROW(value), C = NCOL(value))
  fill <- function(code) {
    if (!is.call(code)) {
      return(code)
    }
    if (identical(code[[1]], quote(K))) {
      dim <- unlist(as.list(code)[-1])
      values <- stats::runif(prod(dim), -1, 1)
      return(if (length(dim) > 1) array(values, dim) else values)
    }
    if (identical(code[[1]], quote(sample_of))) {
      return(sample.int(code[[2]], 3, replace = TRUE))
    }
    as.call(lapply(as.list(code), fill))
  }
  form <- do.call(substitute, list(form, list(SPD = quote(crossprod(tanh(X)) + diag(C)))))
  do.call(substitute, list(fill(do.call(substitute, list(form, sizes))), list(X = x, Y = y)))
}

function_of_steps <- function(steps) {
  eval(bquote(function(p) .(as.call(c(quote(`{`), steps)))), globalenv())
}

# The assignment of a form to `x`, after these `steps`.
next_step <- function(steps, form, point) {
  other <- bquote(cos(x * .(stats::runif(1, 1, 3)) + p$s))
  call("<-", quote(x), filled_form(form, quote(x), other, function_of_steps(steps)(point)))
}

first_step <- function(name) list(bquote(x <- p[[.(name)]]))

# A function of `p`, whose body has `depth` random steps.
random_expression <- function(point, depth) {
  steps <- first_step(sample(names(point), 1))
  while (length(steps) <= depth) {
    rank <- length(dim(function_of_steps(steps)(point)))
    forms <- list(forms_of_vector, NULL, forms_of_matrix, forms_of_array)[rank + 1][[1]]
    if (is.null(forms) || stats::runif(1) < 0.5) forms <- forms_of_any
    longer <- c(steps, next_step(steps, sample(forms, 1)[[1]], point))
    result <- tryCatch(function_of_steps(longer)(point), condition = function(condition) NULL)
    is_tame <- length(result) %in% 1:40 && length(dim(result)) != 1 && isTRUE(all(abs(result) < 50))
    if (is_tame) steps <- longer
  }
  function_of_steps(steps)
}

# Checks the value, and the slope and the curvature along a random direction.
expect_like_base_r <- function(f, point) {
  label <- paste(deparse(body(f)), collapse = "\n")
  expected <- f(point)
  differences <- all.equal(expected + 0, mx.compile(f)(point), tolerance = 1e-10)
  testthat::expect(isTRUE(differences), paste(c(label, differences), collapse = "\n"))

  weights <- stats::runif(length(expected), -1, 1)
  objective <- function(p) sum(c(f(p)) * weights)
  direction <- stats::runif(length(unlist(point)), -1, 1)
  moves <- split(direction, rep(seq_along(point), lengths(point)))
  at <- function(step) objective(Map(function(x, move) x + step * move, point, moves))
  slope <- function(h) (at(h) - at(-h)) / (2 * h)
  curvature <- function(h) (at(h) - 2 * at(0) + at(-h)) / h^2
  # Near a kink or a jump, differences say nothing.
  if (abs(curvature(1e-4) - curvature(2e-4)) > 1e-4 * (1 + abs(curvature(1e-4)))) {
    return(FALSE)
  }
  gap <- function(ours, theirs) abs(ours - theirs) / (1 + abs(theirs))
  gradient <- unlist(mx.grad(objective)(point))
  testthat::expect_lt(gap(sum(gradient * direction), slope(1e-6)), 1e-6, label = label)
  hessian <- mx.hessian(objective)(point)
  testthat::expect_lt(
    gap(c(direction %*% hessian %*% direction), curvature(1e-4)), 2e-4,
    label = label
  )
  TRUE
}
