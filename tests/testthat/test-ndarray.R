test_that("arrays keep R's dimensions and values", {
  values <- array(as.numeric(1:24), c(2, 3, 4))
  x <- mx.nd.array(values)
  expect_identical(class(x), "MXNDArray")
  expect_identical(dim(x), 2:4)
  expect_identical(length(x), 24L)
  expect_identical(as.array(x), values)
  expect_identical(as.numeric(x), as.numeric(values))
  expect_identical(as.array(mx.nd.array(1:3)), c(1, 2, 3))
  expect_identical(is.na(as.array(mx.nd.array(c(TRUE, NA)))), c(FALSE, TRUE))
  expect_identical(as.matrix(mx.nd.ones(c(2, 1))), matrix(1, 2, 1))
  expect_error(as.matrix(x), "2 x 3 x 4", class = "mxnet_error_shape")
  expect_type(c(x, x), "list")
})

test_that("arrays print as R arrays", {
  values <- matrix(c(1, 2, 3, 4), 2)
  expect_identical(head(capture.output(mx.nd.array(values)), -1), capture.output(values))
  expect_output(str(list(w = mx.nd.array(values))), "MXNDArray [1:2, 1:2]", fixed = TRUE)
})

test_that("all.equal() compares contents", {
  expect_true(all.equal(list(mx.nd.ones(2)), list(mx.nd.ones(2))))
  expect_type(all.equal(mx.nd.ones(2), mx.nd.zeros(2)), "character")
  expect_type(all.equal(mx.nd.ones(2), c(1, 1)), "character")
})

test_that("copies are independent, and slices are views", {
  x <- mx.nd.array(matrix(1:6, 2))
  copy <- mx.nd.copyto(x, mx.cpu())
  slice <- mx.nd.slice(x, 1, 3)
  mx.nd.negative(x, out = x)
  expect_equal(as.array(copy), matrix(1:6, 2))
  expect_equal(as.array(slice), -matrix(3:6, 2))
  expect_error(mx.nd.slice(x, 1, 4), "`end`", class = "mxnet_error_argument")
})

test_that("the packer joins copies along the last dimension", {
  packer <- mx.nd.arraypacker()
  x <- mx.nd.array(matrix(1:4, 2))
  packer$push(x)
  packer$push(mx.nd.negative(x, out = x))
  expect_equal(packer$get(), matrix(c(1:4, -(1:4)), 2))
  expect_error(packer$push(mx.nd.ones(c(3, 1))), "2 x n", class = "mxnet_error_shape")
})

test_that("files hold one array or a list, named or not", {
  file <- withr::local_tempfile()
  a <- mx.nd.array(matrix(1:6, 2))
  named <- stats::setNames(list(a, mx.nd.ones(1)), c("arg:w", "\u00e9t\u00e9"))
  for (arrays in list(named, unname(named), list())) {
    mx.nd.save(arrays, file)
    expect_true(all.equal(mx.nd.load(file), arrays))
  }
  mx.nd.save(a, file)
  expect_error(mx.nd.save(list(a, "b"), file), "ndarray[[2]]", fixed = TRUE, class = "mxnet_error")
  expect_true(all.equal(mx.nd.load(file), list(a)))
})

test_that("the internal functions that scripts call exist", {
  empty <- mx.nd.internal.empty(c(2, 3), mx.cpu(1))
  expect_identical(list(dim(empty), ctx(empty)), list(2:3, mx.cpu(1)))
  expect_identical(c(is.MXNDArray(empty), is.MXNDArray(1)), c(TRUE, FALSE))
})

test_that("MXNet 2.0's zipped arrays are refused by name", {
  file <- local_text(c(charToRaw("PK"), as.raw(c(3, 4, 20)), raw(40)))
  expect_error(mx.nd.load(file), "npz format.*MXNet 2.0", class = "mxnet_error_file")
})
