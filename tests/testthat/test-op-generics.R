# The operators behind R's generics. test-generics-random.R compares the functions themselves.

for (fn in c("+", "-", "*", "==", "!=", ">", ">=", "<", "<=", "&", "|")) {
  op_case("_r_binary", list(list(c(3, 4), 3)), list(fn = fn), local({
    operator <- match.fun(fn)
    \(x, y) operator(x, c(y)) + 0
  }))
}
for (fn in c("/", "^", "%%", "%/%", "pmin", "pmax")) {
  op_case("_r_binary", list(c(5, 2), list(c(3, 4), 2)), list(fn = fn), local({
    operator <- match.fun(fn)
    \(x, y) operator(x, c(y))
  }), draw_between(0.5, 2))
}

unary_references <- list(
  "!" = \(x) (!x) + 0, sign = sign, round = round, is.na = \(x) is.na(x) + 0,
  is.finite = \(x) is.finite(x) + 0, digamma = digamma, trigamma = trigamma,
  softplus = \(x) log1p(exp(x)), pnorm = stats::pnorm,
  log_pnorm = \(x) stats::pnorm(x, log.p = TRUE)
)
for (fn in names(unary_references)) {
  values <- if (endsWith(fn, "gamma")) draw_between(0.5, 3) else draw_between(-2, 2)
  op_case("_r_unary", list(c(7, 3)), list(fn = fn), unary_references[[fn]], values)
}

op_case(
  "_r_ifelse", list(list(c(3, 4), 5, 1)), list(), \(test, yes, no) ifelse(test != 0, yes, no),
  list(draw_from(0:1), NULL, NULL),
  training = NULL
)
op_case(
  "_r_check", list(list(c(3, 2), 4)), list(message = "Wrong."), \(x, is_wrong) x,
  list(NULL, draw_from(0))
)
op_case(
  "_r_constant", list(3), list(values = c(1.5, -2, 0, 4, 4, 7), shape = c(2, 3)),
  \(like) matrix(c(1.5, -2, 0, 4, 4, 7), 2)
)

as_r <- function(x) if (length(dim(x)) == 1) c(x) else x

op_case(
  "_r_product", list(list(c(3, 4), c(4, 2)), list(c(3, 4), 4), list(3, c(3, 2)), list(3, 3)),
  list(), \(x, y) as_r(x) %*% as_r(y)
)
op_case("_r_product", list(list(c(4, 3), c(4, 2))), list(transpose_x = TRUE), crossprod)
op_case(
  "_r_product", list(list(c(3, 4), c(2, 4)), list(3, 2)), list(transpose_y = TRUE),
  \(x, y) tcrossprod(as_r(x), as_r(y))
)

for (fn in c("sum", "mean", "prod", "min", "max")) {
  op_case("_r_summary", list(c(3, 3)), list(fn = fn), match.fun(fn))
}
op_case("_r_summary", list(c(3, 4, 2)), list(fn = "sum", margin = "rows", dims = 2), \(x) {
  rowSums(x, dims = 2)
})
op_case("_r_summary", list(c(3, 4)), list(fn = "mean", margin = "columns", na_rm = TRUE), colMeans)

op_case("_r_bind", list(list(c(4, 2), 2)), list(num_args = 2), \(x, y) cbind(x, c(y)))
op_case("_r_bind", list(list(3, 1)), list(num_args = 2, by_row = TRUE), \(x, y) rbind(c(x), c(y)))

op_case("_r_form", list(3, c(2, 3)), list(fn = "as.matrix"), as.matrix)
op_case("_r_form", list(c(1, 3, 1, 2)), list(fn = "drop"), drop)
op_case("_r_form", list(3, c(4, 2), c(2, 4)), list(fn = "diag"), \(x) diag(as_r(x)))
op_case("_r_form", list(c(3, 3)), list(fn = "mirrored"), \(x) ifelse(upper.tri(x), x, t(x)))

op_case(
  "_r_take", list(list(c(3, 4), 5)), list(dimension = 2, rank = 2), \(x, at) x[, round(at)],
  list(NULL, draw_from(1:4))
)
op_case(
  "_r_assign", list(list(c(3, 4), 1, 1)), list(), \(x, at, value) replace(x, c(round(at)), value),
  list(NULL, draw_from(2:9), NULL)
)

recycling <- list(`_Plus` = `+`, `_Minus` = `-`, `_Mul` = `*`, `_Div` = `/`)
for (name in names(recycling)) {
  op_case(name, list(c(3, 4), list(c(3, 4), 3), list(2, c(3, 4))), list(), local({
    operator <- recycling[[name]]
    \(x, y) operator(as_r(x), as_r(y))
  }), draw_between(0.5, 2))
}
