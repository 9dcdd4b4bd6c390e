# An integer64 as fread() gives it, without bit64: the low and the high 32 bits of each number.
integer64 <- function(low, high = 0) {
  words <- as.integer(rbind(low, high))
  bytes <- writeBin(words, raw(), endian = "little")
  structure(readBin(bytes, "double", length(words) / 2, endian = "little"), class = "integer64")
}

test_that("numbers with a class give their values", {
  big <- integer64(c(1000, 0, -5, 0), c(0, 1, -1, NA))
  expect_identical(plain_numbers(big), c(1000, 2^32, -5, NA))
  shape <- list(dim = c(2L, 2L), dimnames = list(c("a", "b"), NULL))
  attributes(big) <- c(shape, class = "integer64")
  expect_identical(attributes(plain_numbers(big)), shape)
  expect_identical(plain_numbers(as.Date("1970-01-11")), 10)
  expect_identical(plain_numbers(as.difftime(c(a = 90), units = "mins")), c(a = 90))
  expect_identical(plain_numbers(I(c(TRUE, NA))), c(TRUE, NA))
  table <- data.frame(a = 1:2, row.names = c("x", "y"))
  table$b <- integer64(3:4)
  expect_identical(plain_numbers(table), data.frame(a = 1:2, b = c(3, 4), row.names = c("x", "y")))
})

test_that("plain data passes through, and what is no number is refused by name", {
  for (x in list(1:3, c(a = NA), matrix(0.5), mx.nd.ones(1))) expect_identical(plain_numbers(x), x)
  for (x in list("1", factor(1), 1i, list(1), NULL, as.raw(1), as.POSIXlt("2020-01-01"))) {
    expect_error(plain_numbers(x, "y"), "`y` must be numeric", class = "mxnet_error_argument")
  }
  expect_error(plain_numbers(iris, "X"), "`X$Species`", fixed = TRUE)
})

# Once bit64 is loaded both operands have methods, and R stops with an error before it calls either.
test_that("an integer64 has its values in arithmetic", {
  factors <- list(integer64(c(7, 0), 0:1), integer64(2), integer64(-3, -1))
  products <- in_new_process(function(factors) {
    lapply(factors, function(x) as.array(mxnet::mx.nd.ones(2) * x))
  }, factors)
  expect_identical(products, list(c(7, 2^32), c(2, 2), c(-3, -3)))
})

test_that("an integer64 has its values wherever it enters", {
  big <- integer64(c(7, 0), 0:1)
  values <- c(7, 2^32)
  two <- integer64(2)
  expect_identical(as.array(mx.nd.array(big)), values)
  expect_identical(as.array(mx.nd.abs(big)), values)
  expect_identical(as.array(mx.nd.clip(c(1, 5), 0, two)), c(1, 2))
  expect_identical(dim(mx.nd.zeros(integer64(2:3))), 2:3)
  expect_identical(max(mx.nd.ones(1), two), 2)
  expect_identical(as.array(cbind(mx.nd.ones(2), matrix(1, 2), big))[, 3], values)

  x <- mx.nd.array(c(10, 20))
  expect_identical(as.array(x[two]), 20)
  x[] <- big
  expect_identical(as.array(x), values)

  iter <- mx.io.arrayiter(big, big, batch.size = 2)
  expect_identical(mx.io.extract(iter, "data"), values)
  expect_identical(mx.io.extract(iter, "label"), values)

  exec <- mx.simple.bind(mx.symbol.Variable("x") * 1, mx.cpu(), x = 2)
  mx.exec.update.arg.arrays(exec, list(x = big), match.name = TRUE)
  expect_identical(as.array(exec$arg.arrays$x), values)

  file <- withr::local_tempfile()
  mx.nd.save(list(big), file)
  expect_identical(as.array(mx.nd.load(file)[[1]]), values)
})
