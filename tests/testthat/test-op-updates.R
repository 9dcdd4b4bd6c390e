# A rule gives the new weight, and then the new states. Its `p` holds the parameters.
update_case <- function(name, rule, ..., values = NULL) {
  p <- list(...)
  dim <- c(5, 3)
  if (is.null(values)) values <- draw_between(-2, 2)
  op_case(name, list(dim), p, \(...) rule(p, ...)[[1]], values, training = NULL)
  test_that(paste(describe_op(name, p), "overwrites its states, and `out`"), {
    set.seed(1)
    inputs <- unname(draw_inputs(op_symbol(name, p), dim, values))
    for (ctx in test_contexts()) {
      arrays <- lapply(inputs, mx.nd.array, ctx = ctx)
      do.call(op_function("mx.nd.", chartr("_", ".", name)), c(arrays, p, out = arrays[[1]]))
      expect_close(arrays, append(do.call(rule, c(list(p), inputs)), inputs[2], 1), ctx$device)
    }
  })
}

full_case <- function(name, rule, ...) {
  update_case(name, rule, wd = 0.3, rescale_grad = 0.5, clip_gradient = 0.6, ...)
}

limit <- function(x, size) if (is.null(size)) x else pmin(pmax(x, -size), size)
clipped <- function(p, g) limit(p$rescale_grad * g, p$clip_gradient)
decayed_after <- function(p, w, g) clipped(p, g) + p$wd * w
decayed_before <- function(p, w, g) limit(p$rescale_grad * g + p$wd * w, p$clip_grad)
average <- function(kept, old, new) kept * old + (1 - kept) * new
squares <- draw_between(1, 2)

full_case("sgd_update", \(p, w, g) list(w - p$lr * decayed_after(p, w, g)), lr = 0.1)
update_case("sgd_update", \(p, w, g) list(w - p$lr * g), lr = 0.1)
full_case("signsgd_update", \(p, w, g) list(w - p$lr * (sign(g) + p$wd * w)), lr = 0.1)

full_case("sgd_mom_update", lr = 0.1, momentum = 0.8, function(p, w, g, mom) {
  mom <- p$momentum * mom - p$lr * decayed_after(p, w, g)
  list(w + mom, mom)
})

full_case("nag_mom_update", lr = 0.1, momentum = 0.8, function(p, w, g, mom) {
  new <- p$momentum * mom - p$lr * decayed_after(p, w, g)
  list(w - p$momentum * mom + (1 + p$momentum) * new, new)
})

full_case("signum_update", lr = 0.1, momentum = 0.6, wd_lh = 0.2, function(p, w, g, mom) {
  mom <- average(p$momentum, mom, -decayed_after(p, w, g))
  list(w + p$lr * (sign(mom) - p$wd_lh * w), mom)
})

full_case("adam_update", function(p, w, g, mean, var) {
  g <- decayed_before(p, w, g)
  mean <- average(p$beta1, mean, g)
  var <- average(p$beta2, var, g^2)
  list(w - p$lr * mean / (sqrt(var) + p$epsilon), mean, var)
}, lr = 0.1, beta1 = 0.7, beta2 = 0.8, epsilon = 0.1, values = list(NULL, NULL, NULL, squares))

full_case("rmsprop_update", function(p, w, g, n) {
  g <- decayed_before(p, w, g)
  n <- average(p$gamma1, n, g^2)
  list(limit(w - p$lr * g / sqrt(n + p$epsilon), p$clip_weights), n)
}, lr = 0.1, gamma1 = 0.7, epsilon = 0.1, clip_weights = 1.5, values = list(NULL, NULL, squares))

centered <- function(p, w, g, n, mean, delta) {
  g <- decayed_before(p, w, g)
  n <- average(p$gamma1, n, g^2)
  mean <- average(p$gamma1, mean, g)
  delta <- p$gamma2 * delta - p$lr * g / sqrt(n - mean^2 + p$epsilon)
  list(limit(w + delta, p$clip_weights), n, mean, delta)
}
full_case("rmspropalex_update", centered,
  lr = 0.1, gamma1 = 0.7, gamma2 = 0.6, epsilon = 0.1, clip_weights = 1.5,
  values = list(NULL, NULL, squares, draw_between(-1, 1), NULL)
)

full_case("ftrl_update", function(p, w, g, z, n) {
  g <- clipped(p, g)
  z <- z + g - (sqrt(n + g^2) - sqrt(n)) * w / p$lr
  n <- n + g^2
  list(-sign(z) * pmax(abs(z) - p$lamda1, 0) / ((p$beta + sqrt(n)) / p$lr + p$wd), z, n)
}, lr = 0.5, lamda1 = 0.7, beta = 0.4, values = list(NULL, NULL, NULL, squares))

ftml <- function(p, w, g, d, v, z) {
  g <- decayed_before(p, w, g)
  v <- average(p$beta2, v, g^2)
  divisor <- (1 - p$beta1^p$t) / p$lr * (sqrt(v / (1 - p$beta2^p$t)) + p$epsilon)
  z <- average(p$beta1, z, g) - (divisor - p$beta1 * d) * w
  list(-z / divisor, divisor, v, z)
}
update_case("ftml_update", ftml,
  lr = 0.5, beta1 = 0.7, beta2 = 0.8, epsilon = 0.1, t = 3, wd = 0.3, rescale_grad = 0.5,
  clip_grad = 0.6, values = list(NULL, NULL, NULL, squares, NULL)
)

lamb <- function(p, w, g, mean, var) {
  mean <- average(p$beta1, mean, clipped(p, g))
  var <- average(p$beta2, var, clipped(p, g)^2)
  share <- if (p$bias_correction) 1 - c(p$beta1, p$beta2)^p$t else c(1, 1)
  list(mean / share[[1]] / (sqrt(var / share[[2]]) + p$epsilon) + p$wd * w, mean, var)
}
for (corrects in c(TRUE, FALSE)) {
  full_case("lamb_update_phase1", lamb,
    beta1 = 0.7, beta2 = 0.8, epsilon = 0.1, t = 3, bias_correction = corrects,
    values = list(NULL, NULL, NULL, squares)
  )
}

trust_case <- function(r1, r2, ratio, ...) {
  op_case(
    "lamb_update_phase2", list(c(5, 3)), list(lr = 0.1, ...), \(w, g, ...) w - 0.1 * ratio * g,
    list(NULL, NULL, \(n) r1, \(n) r2),
    training = NULL
  )
}
trust_case(3, 0, 1)
trust_case(3, 2, 2, lower_bound = 4)
trust_case(3, 2, 0.5, upper_bound = 1)

op_case("all_finite", list(c(5, 3)), reference = \(x) 1, training = NULL)
op_case(
  "reset_arrays", list(list(c(3, 2), 4)), list(num_arrays = 2), \(a, b) list(0 * a, 0 * b),
  training = NULL
)

test_that("all_finite finds NaN and infinities, and can carry a verdict on", {
  for (ctx in test_contexts()) {
    for (bad in c(NaN, Inf, -Inf)) {
      expect_identical(as.array(mx.nd.all.finite(mx.nd.array(c(1, bad, 3e38), ctx))), 0)
    }
  }
  verdict <- mx.nd.all.finite(3e38)
  carry <- function(x) as.array(mx.nd.all.finite(x, init.output = FALSE, out = verdict))
  expect_identical(c(carry(1), carry(NaN), carry(1)), c(1, 0, 0))
  expect_identical(as.array(mx.nd.all.finite(1, out = verdict)), 1)
})

test_that("reset_arrays overwrites its inputs", {
  arrays <- list(mx.nd.array(c(1, NaN)), mx.nd.ones(1))
  mx.nd.reset.arrays(arrays)
  expect_identical(lapply(arrays, as.array), list(c(0, 0), 0))
})

test_that("an update as a symbol keeps its states from one pass to the next", {
  symbol <- op_symbol("sgd_mom_update", list(lr = 1, momentum = 0.5))
  exec <- bind_inputs(symbol, list(op_weight = 0, op_grad = 1, op_mom = 0), mx.cpu(), "null")
  for (pass in 1:2) mx.exec.forward(exec, is.train = FALSE)
  expect_identical(as.array(exec$aux.arrays$op_mom), -1.5)
})
