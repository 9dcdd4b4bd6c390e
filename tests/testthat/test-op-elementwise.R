# One element, a tail after whole vectors, and a matrix.
sizes <- list(1, 37, c(5, 3))

unary_case <- function(name, reference, low = -3, high = 3) {
  op_case(name, sizes, reference = reference, values = draw_between(low, high))
}

cube_root <- function(x) sign(x) * abs(x)^(1 / 3)

for (name in c("abs", "sign", "floor", "trunc", "exp", "expm1", "sin", "cos", "sinh", "cosh")) {
  unary_case(name, match.fun(name))
}
for (name in c("sqrt", "log", "log10", "log2", "log1p", "gamma")) {
  unary_case(name, match.fun(name), 0.1, 5)
}
unary_case("negative", function(x) -x)
unary_case("reciprocal", function(x) 1 / x, 0.1, 5)
unary_case("round", round)
unary_case("rint", round)
unary_case("ceil", ceiling)
unary_case("fix", trunc)
unary_case("square", function(x) x^2)
unary_case("rsqrt", function(x) x^-0.5, 0.1, 5)
unary_case("cbrt", cube_root)
unary_case("rcbrt", function(x) 1 / cube_root(x))
unary_case("tan", tan, -1.4, 1.4)
unary_case("tanh", tanh)
unary_case("arcsin", asin, -0.95, 0.95)
unary_case("arccos", acos, -0.95, 0.95)
unary_case("arctan", atan)
unary_case("arcsinh", asinh)
unary_case("arccosh", acosh, 1.1, 5)
unary_case("arctanh", atanh, -0.95, 0.95)
unary_case("degrees", function(x) x * 180 / pi)
unary_case("radians", function(x) x * pi / 180)
unary_case("erf", function(x) 2 * pnorm(x * sqrt(2)) - 1)
unary_case("erfinv", function(x) qnorm((x + 1) / 2) / sqrt(2), -0.95, 0.95)
unary_case("gammaln", lgamma, 0.1, 5)
unary_case("relu", function(x) pmax(x, 0))
unary_case("sigmoid", plogis)
unary_case("softsign", function(x) x / (1 + abs(x)))
unary_case("_copy", identity)

# Steps are flat wherever they have a gradient, and these inputs sit on the steps.
step_case <- function(name, dims, params = list(), reference, values = draw_from(-1:2)) {
  op_case(name, dims, params, function(...) reference(...) + 0, values,
    gradient = function(x, ...) 0 * x
  )
}

step_case("logical_not", sizes, reference = `!`)
halves <- draw_from(-3:2 + 0.5)
step_case("round", sizes, reference = function(x) x + sign(x) / 2, values = halves)
step_case("rint", sizes, reference = floor, values = halves)

broadcasts <- list(
  list(c(5, 3), c(5, 3)), list(c(19, 1), c(1, 3)), list(c(1, 3, 2), c(4, 3)), list(1, c(2, 3))
)

broadcasting <- function(f) {
  function(x, y) {
    rank <- max(length(dim(x)), length(dim(y)))
    dim <- pmax(dim(x)[1:rank], dim(y)[1:rank], na.rm = TRUE)
    f(stretch(x, dim), stretch(y, dim))
  }
}

# The operators of one function: two arrays alike, two that broadcast, and an array and a number.
binary_cases <- function(stem, f, same = paste0("_", stem), scalar = stem, reversed = FALSE,
                         number = 0.7, case = op_case, ...) {
  case(same, sizes, reference = f, ...)
  case(paste0("broadcast_", stem), broadcasts, reference = broadcasting(f), ...)
  params <- list(scalar = number)
  case(paste0("_", scalar, "_scalar"), sizes, params, function(x) f(x, number), ...)
  if (reversed) case(paste0("_r", scalar, "_scalar"), sizes, params, function(x) f(number, x), ...)
}

away_from_zero <- function(n) runif(n, 0.3, 3) * sample(c(-1, 1), n, replace = TRUE)

binary_cases("add", `+`, "elemwise_add", "plus")
binary_cases("sub", `-`, "elemwise_sub", "minus", reversed = TRUE)
binary_cases("mul", `*`, "elemwise_mul")
binary_cases("div", `/`, "elemwise_div", reversed = TRUE, values = away_from_zero)
binary_cases("mod", `%%`, reversed = TRUE, values = away_from_zero)
binary_cases("power", `^`, reversed = TRUE, values = draw_between(0.3, 3))
binary_cases("maximum", pmax)
binary_cases("minimum", pmin)
binary_cases("hypot", function(x, y) sqrt(x^2 + y^2))
op_case("_power_scalar", sizes, list(scalar = 2), function(x) x^2)
op_case("_power_scalar", sizes, list(scalar = 3), function(x) x^3)

tests <- list(
  equal = `==`, not_equal = `!=`, greater = `>`, greater_equal = `>=`, lesser = `<`,
  lesser_equal = `<=`, logical_and = `&`, logical_or = `|`, logical_xor = xor
)
for (stem in names(tests)) binary_cases(stem, tests[[stem]], number = 1, case = step_case)

op_case("clip", sizes, list(a_min = -1, a_max = 1), function(x) pmin(pmax(x, -1), 1))
op_case("smooth_l1", sizes, reference = function(x) ifelse(abs(x) < 1, x^2 / 2, abs(x) - 0.5))
op_case("smooth_l1", sizes, list(scalar = 2), function(x) {
  ifelse(abs(x) < 1 / 4, 2 * x^2, abs(x) - 1 / 8)
})
op_case("add_n", sizes, list(num_args = 1), identity)
op_case("add_n", sizes, list(num_args = 15), function(...) Reduce(`+`, list(...)))
op_case("Cast", sizes, list(dtype = "float64"), identity)
op_case("Cast", sizes, list(dtype = "int32"), trunc, training = NULL)
op_case("zeros_like", sizes, reference = function(x) 0 * x)
op_case("ones_like", sizes, reference = function(x) 0 * x + 1)
op_case("_zeros", list(list()), list(shape = c(3, 2)), function() array(0, 3:2), training = NULL)
op_case("_ones", list(list()), list(shape = c(3, 2)), function() array(1, 3:2), training = NULL)

op_case("where", list(list(c(5, 3), c(5, 3)), list(3, c(5, 3))),
  values = list(draw_from(c(0, 0, 1, -2)), NULL, NULL),
  reference = function(condition, x, y) {
    chosen <- rep(round(condition) != 0, each = length(x) / length(condition))
    x * chosen + y * !chosen
  }
)

op_case("broadcast_to", list(c(1, 3, 1)), list(shape = c(4, 0, 2)), function(x) stretch(x, 4:2))
op_case("broadcast_axis", list(c(1, 3, 1)), list(axis = c(2, 0), size = c(4, 2)), function(x) {
  stretch(x, 4:2)
})
op_case("broadcast_like", list(list(c(1, 3), c(4, 3))), reference = function(x, y) stretch(x, 4:3))
op_case(
  "broadcast_like", list(list(c(1, 3), c(2, 2, 5))), list(lhs_axes = 1, rhs_axes = 0),
  function(x, y) stretch(x, c(5, 3))
)

test_that("arrays that do not broadcast are refused", {
  x <- mx.nd.ones(c(2, 3))
  expect_error(mx.nd.broadcast.add(x, mx.nd.ones(3)), "2 x 3", class = "mxnet_error_shape")
  expect_error(mx.nd.broadcast.to(x, c(4, 3)), "cannot become 4 x 3", class = "mxnet_error_shape")
  expect_error(mx.nd.broadcast.axis(x, axis = 0), "same length", class = "mxnet_error")
  expect_error(mx.nd.where(mx.nd.ones(2), x, x), "`condition`", class = "mxnet_error_shape")
})
