# References round their indices, which the numeric gradient moves a little.
sheet <- c(5, 4)
indices_from <- function(choices) list(NULL, draw_from(choices))
clipped <- function(i, length) pmin(pmax(round(i), 0), length - 1) + 1
wrapped <- function(i, length) round(i) %% length + 1

op_case(
  "take", list(list(sheet, 7), list(sheet, c(2, 3))),
  reference = \(a, i) array(a[, clipped(i, 4)], c(5, dim(i))), values = indices_from(-2:5)
)
op_case(
  "take", list(list(sheet, 7)), list(axis = -1, mode = "wrap"), \(a, i) a[wrapped(i, 5), ],
  indices_from(-7:11)
)
op_case(
  "take", list(list(c(2, 3, 2), 4)), list(axis = 1, mode = "raise"), \(a, i) a[, round(i) + 1, ],
  indices_from(0:2)
)

in_columns <- function(x, rows) x[cbind(c(rows), seq_len(ncol(x)))]
op_case(
  "pick", list(sheet, list(sheet, c(1, 4))),
  reference = \(x, i) in_columns(x, clipped(i, 5)), values = indices_from(-2:6)
)
op_case(
  "pick", list(sheet), list(axis = 0, keepdims = TRUE, mode = "wrap"),
  \(x, i) cbind(in_columns(t(x), wrapped(i, 4))), indices_from(-5:9)
)
op_case(
  "batch_take", list(sheet),
  reference = \(x, i) in_columns(x, clipped(i, 5)), values = indices_from(-1:5)
)

marks <- function(i, depth) outer(seq_len(depth) - 1, round(i), `==`) + 0
op_case("one_hot", list(6, c(2, 3)), list(depth = 4), \(i) marks(i, 4), draw_from(-1:4))
op_case(
  "one_hot", list(6), list(depth = 3, on_value = 5, off_value = -1, dtype = "int32"),
  \(i) marks(i, 3) * 6 - 1, draw_from(0:2),
  training = NULL
)
op_case(
  "_onehot_encode", list(list(4, sheet)),
  reference = \(i, like) marks(i, 5), values = draw_from(0:4)
)
op_case(
  "fill_element_0index", list(sheet),
  reference = \(x, new, i) replace(x, cbind(round(i) + 1, 1:4), new),
  values = list(NULL, NULL, draw_from(0:4))
)

op_case(
  "gather_nd", list(list(sheet, c(7, 2))),
  reference = \(x, i) x[round(i[, 2:1]) + 1], values = indices_from(0:3)
)
op_case(
  "gather_nd", list(list(sheet, c(2, 3, 1))),
  reference = \(x, i) array(x[, round(i) + 1], c(5, 2, 3)), values = indices_from(0:3)
)

points <- function(n) c(3, 0, 1, 1, 4, 0)
write_points <- function(x, values, i) replace(x, round(i[, 2:1]) + 1, values)
op_case(
  "scatter_nd", list(list(3, c(3, 2))), list(shape = sheet),
  \(values, i) write_points(array(0, sheet), values, i), list(NULL, points)
)
op_case(
  "scatter_nd", list(list(c(5, 2), c(2, 1))), list(shape = sheet),
  \(values, i) `[<-`(array(0, sheet), , round(i) + 1, values), list(NULL, \(n) c(3, 1))
)
op_case(
  "_scatter_set_nd", list(list(sheet, 3, c(3, 2))), list(shape = sheet), write_points,
  list(NULL, NULL, points)
)

op_case(
  "_ravel_multi_index", list(c(6, 3)), list(shape = c(5, 4, 3)), \(i) c(round(i) %*% c(20, 5, 1)),
  draw_from(0:2)
)
for (last in c(3, -1)) {
  op_case(
    "_unravel_index", list(9), list(shape = c(5, 4, last)),
    \(i) arrayInd(round(c(i)) + 1, c(5, 4, 3))[, 3:1] - 1, draw_from(0:59)
  )
}

test_that("the later of two values for one point wins, and alone gets the gradient", {
  symbol <- op_symbol("scatter_nd", list(shape = 3))
  inputs <- list(op_data = c(1, 2, 3, 4), op_indices = cbind(c(0, 2, 0, -1)))
  for (ctx in test_contexts()) {
    exec <- bind_inputs(symbol, inputs, ctx, "write")
    expect_identical(run_training(exec, list(c(10, 20, 30)))$op_data, c(0, 0, 10, 30))
    expect_identical(as.array(exec$outputs[[1]]), c(3, 0, 4))
  }
})

test_that("a negative coordinate counts from the end, in the gradient too", {
  inputs <- list(op_data = matrix(1:6, 3), op_indices = cbind(c(-1, 0), c(-3, -1)))
  exec <- bind_inputs(op_symbol("gather_nd", list()), inputs, mx.cpu(), "write")
  expect_identical(c(run_training(exec, list(c(7, 8)))$op_data), c(0, 0, 8, 7, 0, 0))
  expect_identical(as.array(exec$outputs[[1]]), c(4, 3))
})

test_that("an index out of range is clipped, with a warning", {
  expect_clipped <- function(result, expected) {
    expect_warning(values <- as.array(result), "clipped", class = "mxnet_warning")
    expect_equal(c(values), expected)
  }
  x <- matrix(1:6, 3)
  expect_clipped(mx.nd.take(1:3, c(-1, 3), mode = "raise"), c(1, 3))
  expect_clipped(mx.nd.gather.nd(x, cbind(c(2, NaN), c(0, 1))), c(4, 2))
  expect_clipped(mx.nd.scatter.nd(7, cbind(1e30), shape = 2), c(0, 7))
  expect_clipped(mx.nd.fill.element.0index(x, c(0, 0), c(-1, 3)), c(0, 2:5, 0))
})

test_that("indices lose their fractions, and may have any type", {
  expect_identical(as.array(mx.nd.take(1:3, c(1.7, -1.7), mode = "wrap")), c(2, 3))
  expect_identical(c(as.array(mx.nd.one.hot(c(1.7, -0.5), 2))), c(0, 1, 1, 0))
  for (dtype in c("int32", "int64", "uint8", "float64")) {
    expect_identical(as.array(mx.nd.take(4:6, mx.nd.cast(c(2, 0), dtype))), c(6, 4))
  }
})

test_that("indices that do not fit are refused", {
  x <- mx.nd.ones(sheet)
  expect_error(mx.nd.pick(x, 1:5), "dim 5 x 4 needs dim 4", class = "mxnet_error_shape")
  expect_error(mx.nd.gather.nd(x, matrix(0, 2, 3)), "3 coordinates", class = "mxnet_error_shape")
  expect_error(mx.nd.gather.nd(x, 1:2), "at least 2", class = "mxnet_error_shape")
  expect_error(mx.nd.scatter.nd(x, cbind(0), sheet), "need dim 5 x 1", class = "mxnet_error_shape")
  expect_error(mx.nd.fill.element.0index(1:4, 1, 1), "a matrix", class = "mxnet_error_shape")
  expect_error(mx.nd.ravel.multi.index(x, sheet), "2 dimensions", class = "mxnet_error_shape")
  expect_error(mx.nd.unravel.index(1, c(-1, 2)), "positive", class = "mxnet_error_argument")
})
