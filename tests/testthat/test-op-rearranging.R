block <- list(c(4, 3, 2))

reshape_case <- function(dim, ...) op_case("Reshape", block, list(...), \(x) array(x, dim))

reshape_case(c(6, 4), shape = c(6, 4))
reshape_case(24, shape = -1)
reshape_case(c(12, 2), shape = c(-1, 0))
reshape_case(c(4, 6), shape = c(-2, -3))
reshape_case(c(1, 4, 3, 2), shape = c(1, -2))
reshape_case(c(2, 2, 3, 2), shape = c(-1, 2, -4, 0, 0))
reshape_case(c(4, 6), shape = c(0, -1), reverse = TRUE)
reshape_case(c(3, 8), target_shape = c(3, 0))
reshape_case(c(6, 2, 2), target_shape = c(6, 0, 9), keep_highest = TRUE)

op_case("Flatten", list(3, c(4, 3, 2)), reference = \(x) matrix(x, ncol = tail(dim(x), 1)))
op_case("expand_dims", block, list(axis = 1), \(x) array(x, c(4, 3, 1, 2)))
op_case("expand_dims", block, list(axis = -1), \(x) array(x, c(1, 4, 3, 2)))
op_case("transpose", list(5, c(19, 35), c(4, 3, 2)), reference = aperm)
op_case("transpose", block, list(axes = c(0, 2, 1)), \(x) aperm(x, 3 - c(0, 2, 1)))
op_case("SwapAxis", block, list(dim1 = 0, dim2 = 1), \(x) aperm(x, c(1, 3, 2)))
op_case("SwapAxis", block, reference = identity)

op_case("Concat", list(list(c(2, 3), c(5, 3), c(1, 3))), list(num_args = 3), rbind)
op_case("Concat", list(list(c(2, 3), c(2, 1))), list(num_args = 2, dim = 0), cbind)
op_case("Concat", list(list(3, 4)), list(num_args = 2, dim = -1), c)
op_case("Concat", block, list(num_args = 1), identity)
op_case("SliceChannel", list(c(6, 2)), list(num_outputs = 2), \(x) list(x[1:3, ], x[4:6, ]))
op_case(
  "SliceChannel", block, list(num_outputs = 2, axis = 0, squeeze_axis = TRUE),
  \(x) list(x[, , 1], x[, , 2])
)

sheet <- list(c(6, 5))
op_case("slice", sheet, list(begin = c(0, 1), end = c(2, 4)), \(x) x[1:2, 2:4])
op_case("slice", sheet, list(begin = -3, end = 99), \(x) x[, 3:5])
op_case("slice", sheet, list(begin = c(5, 0), end = c(0, 5), step = c(-2, 3)), function(x) {
  x[c(6, 4, 2), c(1, 4)]
})
op_case("slice", sheet, list(begin = NA, end = NA, step = -1), \(x) x[, 5:1])
op_case("slice_axis", sheet, list(axis = 1, begin = 1, end = -2), \(x) x[2:4, ])
op_case("slice_axis", sheet, list(axis = 0, begin = -2, end = "None"), \(x) x[, 4:5])
op_case("slice_like", list(list(c(6, 5), c(2, 3))), reference = \(x, like) x[1:2, 1:3])
op_case("slice_like", list(list(c(6, 5), c(9, 3))), list(axes = 0), \(x, like) x[, 1:3])
op_case(
  "_slice_assign", sheet, list(begin = c(1, 0), end = c(3, 5), step = c(1, 2)),
  \(x, value) `[<-`(x, 2:3, c(1, 3, 5), value)
)
op_case(
  "_slice_assign_scalar", sheet, list(scalar = 7, begin = c(1, 0), end = c(3, 2)),
  \(x) `[<-`(x, 2:3, 1:2, 7)
)

test_that("a shape that cannot be is refused", {
  x <- mx.nd.ones(c(4, 3, 2))
  expect_error(mx.nd.reshape(x, c(5, -1)), "24 values do not fit", class = "mxnet_error_shape")
  expect_error(mx.nd.reshape(x, c(-1, -1)), "Only one", class = "mxnet_error")
  expect_error(mx.nd.reshape(x, c(0, 0, 0, 0)), "more dimensions", class = "mxnet_error_shape")
  expect_error(mx.nd.reshape(x, c(-4, 0)), "two values", class = "mxnet_error")
  expect_error(mx.nd.reshape(x, c(-2, -1, 0, -4)), "multiply to 2", class = "mxnet_error_shape")
  expect_error(mx.nd.reshape(x, c(2^40, 2^40, -1)), class = "mxnet_error")
  expect_error(mx.nd.reshape(x, c(rep(1, 40), -1)), class = "mxnet_error")
  expect_error(mx.nd.transpose(x, c(0, 1, 1)), "twice", class = "mxnet_error")
  expect_error(mx.nd.split(x, 2), "2 equal parts", class = "mxnet_error_shape")
  expect_error(
    mx.nd.concat(list(x, mx.nd.ones(c(5, 3, 2)))), "input 2 has dim 5 x 3 x 2",
    class = "mxnet_error_shape"
  )
})

test_that("a slice that is empty or outside the array is refused", {
  x <- mx.nd.ones(c(4, 3))
  expect_error(mx.nd.crop(x, c(2, 0), c(2, 3)), "dimension 1", class = "mxnet_error_shape")
  expect_error(mx.nd.crop(x, 0, 2, 0), "`step`", class = "mxnet_error")
  expect_error(mx.nd.crop(x, c(0, 0), 2), "same length", class = "mxnet_error")
  expect_error(mx.nd.slice.axis(x, 0, 1, 4), "length of 3", class = "mxnet_error_shape")
  expect_error(mx.nd.slice.like(x, mx.nd.ones(c(5, 1))), "5 x 1", class = "mxnet_error_shape")
})
