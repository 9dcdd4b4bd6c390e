# The operators behind mx.onnx.load(), which test-onnx-load*.R use in whole models.

op_case("_declared", list(c(3, 4), c(3, 1)), list(shape = c(3, 0)), identity)
op_case("_declared_constant", list(c(3, 4)), list(shape = c(3, 4)), identity, training = NULL)
op_case(
  "_deferred", list(list(c(2, 6), c(5, 3))),
  list(num_args = 2, op_name = "Reshape", num_operands = 1, params = "shape=({1:0 2 *}, -1)"),
  \(x, like) matrix(x, ncol = 2 * ncol(like))
)

test_that("a formula that does not fit its arrays is an error", {
  filled <- function(formula, op_name = "_full") {
    as.array(mxnet:::mx.nd.internal.deferred(list(mx.nd.zeros(c(7, 2))),
      op_name = op_name, params = sprintf("shape=(1,);value={%s}", formula)
    ))
  }
  expect_equal(filled("0:1 0:0 / ceiling 0:0 0:1 < 10 20 ifelse +"), 14)
  expect_error(filled("1:0"), "extent 1:0", class = "mxnet_error_shape")
  expect_error(filled("0:2"), "extent 0:2", class = "mxnet_error_shape")
  expect_error(filled("1 +"), class = "mxnet_error_argument")
  expect_error(filled("1 2"), "without one result")
  expect_error(filled("1", "_deferred"), "cannot be deferred")
})
