block <- list(c(5, 4, 3))
descending <- function(x) sort(x, decreasing = TRUE)
positions <- function(x, ...) order(x, ...) - 1

op_case("sort", c(block, list(1, 70)), reference = \(x) along(x, 1, sort))
op_case("sort", block, list(axis = 1, is_ascend = FALSE), \(x) along(x, 2, descending))
op_case("sort", block, list(axis = "None"), \(x) sort(c(x)))
op_case("argsort", block, list(axis = 0), \(x) along(x, 3, positions))
op_case(
  "argsort", list(70), list(is_ascend = FALSE, dtype = "int32"), \(x) positions(-x),
  training = NULL
)

op_case("topk", block, reference = \(x) along(-x, 1, positions)[1, , , drop = FALSE])
op_case("topk", block, list(axis = 1, k = 0, ret_typ = "value"), \(x) along(x, 2, descending))
op_case("topk", block, list(k = 2, ret_typ = "both", is_ascend = TRUE), function(x) {
  list(along(x, 1, sort)[1:2, , ], along(x, 1, positions)[1:2, , ])
})
op_case("topk", block, list(axis = 1, k = 2, ret_typ = "mask"), \(x) (along(-x, 2, rank) <= 2) + 0)
op_case("topk", block, list(axis = "None", k = 7, ret_typ = "mask"), function(x) {
  (x >= descending(x)[[7]]) + 0
})

op_case("cumsum", c(block, list(1, 70)), reference = \(x) cumsum(c(x)))
op_case("cumsum", block, list(axis = 1), \(x) along(x, 2, cumsum))
op_case("cumsum", list(9), list(dtype = "int32"), \(x) cumsum(trunc(c(x))), training = NULL)

test_that("ties keep their order, and NaN comes last", {
  for (ctx in test_contexts()) {
    x <- mx.nd.array(c(1, NaN, 2, -Inf, 1, 2), ctx)
    expect_identical(as.array(mx.nd.argsort(x)), c(3, 0, 4, 2, 5, 1))
    expect_identical(as.array(mx.nd.topk(x, k = 6)), c(2, 5, 0, 4, 3, 1))
  }
})

test_that("positions that cannot be given are refused", {
  expect_error(mx.nd.topk(1:3, k = 4), "only 3 values", class = "mxnet_error_shape")
  expect_identical(as.array(mx.nd.topk(1:256, dtype = "uint8")), 255)
  expect_error(mx.nd.topk(1:257, dtype = "uint8"), "up to 256", class = "mxnet_error_argument")
})
