block <- list(c(19, 3, 4))
near_one <- draw_between(0.8, 1.2)
with_gaps <- function(n) replace(near_one(n), seq(2, n, by = 5), NaN)

reduction_cases <- function(name, f, ...) {
  op_case(name, list(1, 37, c(5, 3)), reference = f, ...)
  op_case(name, block, list(axis = 0), \(x) summarise_over(x, 3, f), ...)
  op_case(name, block, list(axis = -1, keepdims = TRUE), \(x) summarise_over(x, 1, f, TRUE), ...)
  op_case(name, block, list(axis = c(0, 2)), \(x) summarise_over(x, c(1, 3), f), ...)
}

reduction_cases("sum", sum)
reduction_cases("mean", mean)
reduction_cases("prod", prod, values = near_one)
reduction_cases("max", max)
reduction_cases("min", min)
reduction_cases("norm", \(x) sqrt(sum(x^2)))
op_case("norm", block, list(ord = 1, axis = 1), \(x) summarise_over(abs(x), 2, sum))
op_case("mean", block, list(axis = 0, exclude = TRUE), \(x) summarise_over(x, 1:2, mean))
op_case("sum", list(c(3, 2)), list(axis = 0:1, exclude = TRUE), identity)
op_case("nansum", block, list(axis = 1), values = with_gaps, reference = function(x) {
  summarise_over(x, 2, \(v) sum(v, na.rm = TRUE))
})
op_case("nanprod", block, list(axis = 1), values = with_gaps, reference = function(x) {
  summarise_over(x, 2, \(v) prod(v, na.rm = TRUE))
})

for (name in c("argmax", "argmin")) {
  position <- if (name == "argmax") \(x) which.max(x) - 1 else \(x) which.min(x) - 1
  op_case(name, list(37, c(5, 3)), reference = position)
  op_case(name, block, list(axis = 1, keepdims = TRUE), \(x) summarise_over(x, 2, position, TRUE))
  op_case(name, block, list(axis = -1), \(x) summarise_over(x, 1, position),
    values = draw_from(1:3), training = NULL
  )
}
op_case("argmax_channel", list(c(10, 3), c(2, 5, 3)), reference = function(x) {
  summarise_over(x, r_dimension(1, x), which.max) - 1
})

test_that("the norm of zeros has a gradient of zero", {
  exec <- bind_inputs(op_symbol("norm", list()), list(op_data = c(0, 0)), mx.cpu(), "write")
  expect_equal(run_training(exec, list(1))$op_data, c(0, 0))
})

test_that("an axis must exist, and be named once", {
  x <- mx.nd.ones(c(2, 3))
  expect_error(mx.nd.sum(x, axis = 2), class = "mxnet_error")
  expect_error(mx.nd.sum(x, axis = c(1, -1)), "axis 1 twice", class = "mxnet_error")
  expect_error(mx.nd.argmax(x, axis = -3), class = "mxnet_error")
})
