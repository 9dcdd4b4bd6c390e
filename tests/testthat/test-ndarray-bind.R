test_that("cbind(), rbind() and rep() give R's result", {
  v <- c(1, 2.5)
  m <- matrix(c(3, 4, 5, 6), 2)
  x <- mx.nd.array(v)
  y <- mx.nd.array(m)
  for (bind in list(cbind, rbind)) {
    expect_identical(as.array(bind(x, x)), unname(bind(v, v)))
    expect_identical(as.array(bind(1, y, NULL, v, x)), unname(bind(1, m, v, v)))
    expect_identical(as.array(do.call(bind, list(a = x, b = y))), unname(bind(v, m)))
    expect_error(bind(y, mx.nd.ones(c(3, 3))), "must match", class = "mxnet_error")
  }
  expect_identical(as.array(rep(x, each = 2)), rep(v, each = 2))
  expect_type(c(x, y), "list")
})

test_that("joining keeps the device, and loses no value to the first array's type", {
  bytes <- mx.nd.cast(mx.nd.array(1:2, mx.cpu(1)), dtype = "uint8")
  expect_false(native$nd_is_float32(cbind(bytes, bytes)))
  joined <- cbind(bytes, c(0.5, 300))
  expect_identical(as.array(joined), matrix(c(1, 2, 0.5, 300), 2))
  expect_identical(ctx(joined), mx.cpu(1))
})

test_that("an array is its values in a data frame, and beside text", {
  x <- mx.nd.array(c(0, 2))
  expect_identical(data.frame(id = 1:2, p = x), data.frame(id = 1:2, p = c(0, 2)))
  expect_identical(cbind(data.frame(id = 1:2), p = x), data.frame(id = 1:2, p = c(0, 2)))
  expect_identical(cbind(p = x, data.frame(id = 1:2)), data.frame(p = c(0, 2), id = 1:2))
  expect_identical(cbind(x, "a"), cbind(c(0, 2), "a"))
  expect_identical(summary(x), summary(c(0, 2)))
  expect_identical(as.integer(x), c(0L, 2L))
  expect_identical(as.logical(x), c(FALSE, TRUE))
})
