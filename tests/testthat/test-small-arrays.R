# A small result lives in R's own memory until something keeps it or writes to it.

test_that("small results take no native memory, however they are read", {
  a <- mx.nd.array(matrix(1:6, 2))
  invisible(mx.nd.exp(a + a))
  before <- native_bytes()
  results <- lapply(1:50, function(i) mx.nd.negative(a * i) + a)
  for (i in 1:50) {
    x <- results[[i]]
    expect_identical(list(dim(x), mx.dtype(x), ctx(x)), list(2:3, "float32", mx.cpu()))
    expect_equal(as.array(x), matrix(1:6, 2) * (1 - i))
  }
  # The program for `a * i` has one number of its own.
  expect_lte(native_bytes(), before + 256)
})

test_that("a small result is saved as any other array of its contents is", {
  saved <- function(x) lapply(2:3, function(version) serialize(x, NULL, version = version))
  types <- c("float32", "float64", "float16", "bfloat16", "uint8", "int8", "int32", "int64", "bool")
  for (dtype in types) {
    for (dim in list(1, 300, c(3, 1, 2), c(1, 257))) {
      source <- mx.nd.array(array(seq_len(prod(dim)) %% 7, dim))
      x <- mx.nd.Cast(source, dtype)
      small <- saved(x)
      expect_identical(as.array(unserialize(serialize(x, NULL))), as.array(x))
      mx.nd.identity(x, out = x)
      expect_identical(saved(x), small)
    }
  }
})

test_that("writes to a small result reach every name for it, and nothing else", {
  make <- function() mx.nd.array(c(1, 2)) + 0
  x <- make()
  alias <- x
  derived <- x * 1
  mx.nd.negative(x, out = x)
  expect_identical(lapply(list(alias, derived), as.array), list(c(-1, -2), c(1, 2)))

  momentum <- make()
  mx.nd.sgd.mom.update(make(), make(), momentum, lr = 1, momentum = 0.5)
  expect_identical(as.array(momentum), c(-0.5, -1))

  x <- make()
  mx.compile(function(x) mx.nd.square(x, out = x))(x)
  expect_identical(as.array(x), c(1, 4))

  x <- make()
  mx.nd.identity(7, out = mx.nd.slice(x, 0, 1))
  expect_identical(as.array(x), c(7, 2))

  weight <- make()
  scaled <- mx.compile(function(x) x * weight)
  expect_identical(as.array(scaled(make())), c(1, 4))
  mx.nd.negative(weight, out = weight)
  expect_identical(as.array(scaled(make())), c(-1, -4))
})

test_that("a small result that a compiled function both reads and overwrites is refused", {
  both <- mx.compile(function(read, written) list(mx.nd.negative(written, out = written), +read))
  x <- mx.nd.ones(3) * 5
  expect_error(both(x, x), "also gets in another way")
})

test_that("small results are told apart, and keep their context", {
  a <- mx.nd.array(c(1, 2))
  expect_false(identical(a + 1, a + 2))
  expect_identical(ctx(mx.nd.array(1:2, mx.cpu(1)) + 1), mx.cpu(1))
  skip_if(getRversion() < "4.2.0")
  x <- a + 1
  table <- utils::hashtab()
  table[[x]] <- "found"
  mx.nd.negative(x, out = x)
  expect_identical(table[[x]], "found")
})

test_that("a small result can be saved and used after the package is unloaded", {
  seen <- in_new_process(function() {
    x <- mxnet::mx.nd.ones(2) * 3
    unloadNamespace("mxnet")
    copy <- unserialize(serialize(x, NULL))
    loadNamespace("mxnet")
    list(as.array(x), as.array(copy))
  })
  expect_identical(seen, list(c(3, 3), c(3, 3)))
})
