first_value <- function(rule, dim, initializer = mx.init.uniform(0.01)) {
  variable <- mx.symbol.Variable("p")
  variable$attributes <- list(`__init__` = rule)
  net <- mx.symbol.Variable("data") + variable
  as.array(mx.model.init.params(net, list(data = dim), NULL, initializer)$arg.params$p)
}

test_that("`__init__` comes before the initializer, and after `arg.params`", {
  weight <- mx.symbol.Variable("fc_weight")
  weight$attributes <- list(`__init__` = '["Constant", {"value": 0.25}]')
  net <- mx.symbol.Variable("data") |>
    mx.symbol.FullyConnected(weight = weight, num.hidden = 3) |>
    mx.symbol.SoftmaxOutput()
  expect_equal(weights_of(fit(net, num.round = 0))$fc_weight, matrix(0.25, 4, 3))
  given <- list(fc_weight = matrix(2, 4, 3))
  expect_equal(weights_of(fit(net, num.round = 0, arg.params = given))[1], given)
})

test_that("the fixed rules give MXNet's values", {
  expect_equal(first_value("ones", 2), c(1, 1))
  expect_equal(first_value('["zero", {}]', 2), c(0, 0))
  expect_equal(first_value('["constant", {"value": [[1, 2, 3], [4, 5, 6]]}]', 3:2), matrix(1:6, 3))
  expect_equal(first_value('["lstmbias", {"forget_bias": 2}]', 8), c(0, 0, 2, 2, 0, 0, 0, 0))
  tent <- c(1, 3, 3, 1) / 4
  expect_equal(c(first_value('["bilinear", {}]', c(4, 4, 1, 1))), c(outer(tent, tent)))
  fused <- paste(
    '["fusedrnn", {"init": null, "num_hidden": 2, "num_layers": 1, "mode": "lstm",',
    '"bidirectional": false, "forget_bias": 3}]'
  )
  widths <- function(name, shape, ctx, allow.unknown) mx.nd.ones(shape) * shape[[1]]
  expect_equal(
    first_value(fused, 40, widths), c(rep(1:2, c(8, 16)), rep(c(0, 3, 0, 0), each = 2, times = 2))
  )
  deep <- '["fusedrnn", {"init": "ones", "num_hidden": 2, "num_layers": 2, "mode": "gru",
    "bidirectional": true}]'
  expect_equal(first_value(deep, 204), rep(1:0, c(156, 48)))
})

test_that("the random rules have MXNet's spread", {
  mx.set.seed(1)
  spread <- function(rule) sd(first_value(rule, c(3, 3, 20, 60)))
  expect_equal(spread("uniform") / 0.07, 1 / sqrt(3), tolerance = 0.03)
  expect_equal(spread('["normal", {"sigma": 2}]'), 2, tolerance = 0.03)
  expect_equal(spread('["xavier", {"factor_type": "out"}]') * sqrt(540), 1, tolerance = 0.03)
  expect_equal(spread("msraprelu") * sqrt(360 * 1.0625 / 2), 1, tolerance = 0.03)
  expect_equal(crossprod(first_value("orthogonal", c(5, 2))), diag(2) * 1.414^2, tolerance = 1e-5)
})

test_that("a rule that cannot be followed is an error that names the variable", {
  rules <- c("lecun", "[]", "{", '["normal", {"sd": 1}]', '["normal", 1]', "constant", "lstmbias")
  for (rule in rules) {
    expect_error(first_value(rule, 3), "`__init__` of \"p\"", class = "mxnet_error", info = rule)
  }
})
