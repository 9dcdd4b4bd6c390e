test_that("cbind(), rbind() and rep() give R's result", {
  v <- c(1, 2.5)
  m <- matrix(c(3, 4, 5, 6), 2)
  x <- mx.nd.array(v)
  y <- mx.nd.array(m)
  for (bind in list(cbind, rbind)) {
    expect_identical(as.array(bind(x, x)), unname(bind(v, v)))
    expect_true(is.mx.ndarray(bind(NULL, y, x)))
    expect_identical(as.array(bind(NULL, y, x)), unname(bind(m, v)))
    expect_error(bind(y, mx.nd.ones(c(3, 3))), "does not fit the 2", class = "mxnet_error")
  }
  expect_identical(as.array(rep(x, each = 2)), rep(v, each = 2))
  expect_type(c(x, y), "list")
})

test_that("names and R's own numbers are kept whole", {
  id <- 123456789 + 0:1
  m <- matrix(1:4, 2, dimnames = list(c("r", "s"), c("t", "u")))
  results <- function(bind, x) {
    list(
      bind(id = id, x), bind(id, x, NULL, 0.1), bind(a = x, b = 1:2), bind(a = x, b = x),
      bind(m, x), bind(x, "a")
    )
  }
  for (bind in list(cbind, rbind)) {
    expect_identical(results(bind, mx.nd.array(c(1, 2.5))), results(bind, c(1, 2.5)))
  }
})

test_that("joining keeps the device, and loses no value to the first array's type", {
  bytes <- mx.nd.cast(mx.nd.array(1:2, mx.cpu(1)), dtype = "uint8")
  expect_identical(mx.dtype(cbind(bytes, bytes)), "uint8")
  joined <- cbind(bytes, mx.nd.array(c(0.5, 300)))
  expect_identical(as.array(joined), matrix(c(1, 2, 0.5, 300), 2))
  expect_identical(ctx(joined), mx.cpu(1))
})

test_that("an array is its values in a data frame, and beside text", {
  x <- mx.nd.array(c(0, 2))
  expect_identical(data.frame(id = 1:2, p = x), data.frame(id = 1:2, p = c(0, 2)))
  expect_identical(cbind(data.frame(id = 1:2), p = x), data.frame(id = 1:2, p = c(0, 2)))
  expect_identical(cbind(p = x, data.frame(id = 1:2)), data.frame(p = c(0, 2), id = 1:2))
  expect_identical(cbind(x, "a"), cbind(x = c(0, 2), "a"))
  expect_identical(summary(x), summary(c(0, 2)))
  expect_identical(as.integer(x), c(0L, 2L))
  expect_identical(as.logical(x), c(FALSE, TRUE))
})
