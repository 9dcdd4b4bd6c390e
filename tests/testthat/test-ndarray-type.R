all_types <- c(
  "float32", "float64", "float16", "bfloat16", "int64", "int32", "int8", "uint8", "bool"
)

expect_array <- function(x, values, dtype) {
  expect_identical(mx.dtype(x), dtype)
  expect_identical(as.double(x), as.double(values))
}

test_that("arrays are made in every type, and keep it in files", {
  file <- withr::local_tempfile()
  for (dtype in all_types) {
    x <- mx.nd.array(c(1, 0, 1), dtype = dtype)
    expect_array(mx.nd.zeros(2, dtype = dtype), c(0, 0), dtype)
    expect_array(mx.nd.ones(2, dtype = dtype), c(1, 1), dtype)
    expect_array(mx.nd.array(x), c(1, 0, 1), dtype)
    expect_array(unserialize(serialize(x, NULL)), c(1, 0, 1), dtype)
    mx.nd.save(x, file)
    expect_array(mx.nd.load(file)[[1]], c(1, 0, 1), dtype)
  }
  # MXNet's codes for the two types that follow int64.
  type_code <- function(dtype) {
    mx.nd.save(mx.nd.ones(1, dtype = dtype), file)
    readBin(file, "integer", 14)[[14]]
  }
  expect_equal(c(type_code("int64"), type_code("bool"), type_code("bfloat16")), c(6, 7, 12))
  expect_identical(as.array(mx.nd.array(c(TRUE, FALSE), dtype = "bool")), c(TRUE, FALSE))
  rounded <- mx.nd.array(c(257, 259, 1 / 3), dtype = "bfloat16")
  expect_array(rounded, c(256, 260, 171 / 512), "bfloat16")
  expect_error(mx.nd.zeros(1, dtype = "double"), "`dtype` must be one of")
})

test_that("the default is float32, unless that would change one of R's integers", {
  expect_array(mx.nd.array(c(1L, 33554432L)), c(1, 33554432), "float32")
  expect_array(mx.nd.array(123456789), 123456792, "float32")
  expect_array(mx.nd.array(c(16777217L, 123456789L)), c(16777217, 123456789), "float64")
})

test_that("a number that an integer type cannot hold is refused", {
  expect_error(mx.nd.array(c(1, NA), dtype = "int32"), "Element 2 of `src.array` is NA")
  expect_error(mx.nd.array(0.5, dtype = "int64"), "0.5, which int64 cannot hold")
  expect_error(mx.nd.array(2^63, dtype = "int64"), "cannot hold")
  expect_error(mx.nd.array(-1, dtype = "uint8"), "cannot hold")
  expect_error(mx.nd.array(2, dtype = "bool"), "cannot hold")
  expect_error(mx.nd.array(mx.nd.array(300), dtype = "int8"), "int8 cannot hold the number 300")
  x <- mx.nd.zeros(2, dtype = "int32")
  expect_error(x[1] <- 0.5, "`value` is 0.5")
})

test_that("float64 keeps its range and its digits", {
  for (ctx in test_contexts()) {
    x <- mx.nd.array(c(1e300, 0.1, 1e-300), ctx, "float64")
    expect_array(x + 0, c(1e300, 0.1, 1e-300), "float64")
    expect_array(x * (1 / 3), c(1e300, 0.1, 1e-300) * (1 / 3), "float64")
    expect_array(x - c(1e300, 0.1, 1e-300), c(0, 0, 0), "float64")
    expect_array(mx.nd.ones(3, ctx) * x, c(1e300, 0.1, 1e-300), "float64")
    expect_array(mx.nd.where(x, mx.nd.ones(3, ctx), mx.nd.zeros(3, ctx)), c(1, 1, 1), "float32")
    expect_array(mx.nd.argsort(mx.nd.array(1 + 2:0 * 1e-15, ctx, "float64")), 2:0, "float32")
  }
})

test_that("float64 products of several blocks, and long sums, are R's", {
  set.seed(1)
  a <- matrix(stats::rnorm(600 * 7), 600)
  b <- matrix(stats::rnorm(7 * 530), 7)
  product <- mx.nd.dot(mx.nd.array(b, dtype = "float64"), a)
  expect_equal(as.array(product), a %*% b, tolerance = 1e-14)
  tenths <- mx.nd.array(rep(0.1, 1e6), dtype = "float64")
  expect_equal(as.double(mx.nd.sum(tenths)), 1e5, tolerance = 1e-14)
  hilbert <- 1 / (outer(1:8, 1:8, "+") - 1)
  expect_error(mx.nd.linalg.inverse(hilbert), "precision of float32")
  inverse <- mx.nd.linalg.inverse(mx.nd.array(hilbert, dtype = "float64"))
  expect_equal(as.array(inverse), solve(hilbert), tolerance = 1e-6)
})

test_that("int32 is exact", {
  for (ctx in test_contexts()) {
    values <- c(123456789, -123456791, 7)
    x <- mx.nd.array(values, ctx, "int32")
    expect_array(mx.nd.take(x, 0), values[[1]], "int32")
    expect_array(x == 123456790, c(0, 0, 0), "int32")
    expect_array(x + 2, values + 2, "int32")
    expect_array(x %% 10, values %% 10, "int32")
    expect_array(x %/% 10, values %/% 10, "int32")
    expect_array(x / 10, values / 10, "float64")
    expect_array(x * 0.5, values * 0.5, "float64")
    expect_array(mx.nd.broadcast.div(x, 10), trunc(values / 10), "int32")
    expect_array(mx.nd.sort(x), sort(values), "int32")
    expect_array(mx.nd.sum(abs(x) * 15), sum(abs(values) * 15), "int64")
    expect_array(mx.nd.mean(x), 5 / 3, "float64")
    expect_array(x == mx.nd.array(c(123456792, 0, 7), ctx), c(0, 0, 1), "float32")
    expect_error(as.array(x * 100), "beyond the range of int32")
    expect_error(as.array(mx.nd.broadcast.div(x, 0)), "divided by zero")
  }
})

test_that("an overflow is an error even where int64 wraps, and writes nothing", {
  for (ctx in test_contexts()) {
    two <- mx.nd.array(2, ctx, "int32")
    expect_error(as.array(mx.nd.broadcast.power(two, 64)), "beyond the range of int32")
    expect_error(as.array(two * 2^15 * 2^48), "beyond the range of int32")
    expect_error(as.array(mx.nd.prod(rep(two, 64))), "beyond the range of int64")
    expect_array(mx.nd.prod(rep(two, 62)), 2^62, "int64") |> expect_warning("beyond 2\\^53")
    bytes <- mx.nd.array(c(200, 200), ctx, "uint8")
    expect_error(as.array(mx.nd.cumsum(bytes, dtype = "uint8")), "beyond the range of uint8")
    expect_error(mx.nd.elemwise.add(bytes, bytes, out = bytes), "beyond the range of uint8")
    expect_error(mx.nd.sqrt(bytes, out = bytes), "uint8 cannot hold the number 14")
    expect_array(bytes, c(200, 200), "uint8")
    expect_array(mx.nd.array(-128, ctx, "int8") %/% 3, -43, "int8")
  }
})

test_that("R's numbers are not rounded on their way to a wide type", {
  expect_array(mx.nd.Cast(123456789, "int32"), 123456789, "int32")
  expect_array(mx.nd.Cast(c(0.1, 1e300), "float64"), c(0.1, 1e300), "float64")
  expect_array(mx.nd.where(c(1e-60, 0), mx.nd.ones(2), mx.nd.zeros(2)), c(1, 0), "float32")
  expect_array(mx.nd.copyto(123456789L, mx.cpu()), 123456789, "float64")
  expect_array(mx.nd.ones(2, dtype = "float16") * c(1e5, 1), c(1e5, 1), "float32")
  product <- mx.symbol.Variable("x") * mx.symbol.Variable("y")
  exec <- mx.symbol.bind(product, mx.cpu(), list(mx.nd.array(0.1, dtype = "float64"), 0.1))
  mx.exec.forward(exec)
  expect_array(exec$outputs[[1]], 0.1 * 0.1, "float64")
})

test_that("a model keeps the precision of its weights in prediction and in mx.serialize()", {
  net <- mx.symbol.FullyConnected(mx.symbol.Variable("data"), num_hidden = 1, name = "fc")
  weights <- list(
    fc_weight = mx.nd.array(matrix(123456789), dtype = "int32"),
    fc_bias = mx.nd.array(0.1, dtype = "float64")
  )
  model <- structure(list(symbol = net, arg.params = weights), class = "MXFeedForwardModel")
  for (ctx in test_contexts()) {
    for (form in list(model, mx.serialize(model), mx.unserialize(mx.serialize(model)))) {
      expect_identical(c(predict(form, matrix(1), ctx, array.layout = "colmajor")), 123456789.1)
    }
  }
})

test_that("narrow integers and bool do not wrap", {
  pixels <- mx.nd.array(c(255, 51), dtype = "uint8")
  expect_array(mx.nd.sum(pixels), 306, "int64")
  expect_array(pixels / 255, as.double(mx.nd.array(c(1, 0.2))), "float32")
  expect_error(pixels - 128, "beyond the range of uint8")
  expect_array(pixels - c(256, 256), c(-1, -205), "int64")
  flags <- mx.nd.array(c(TRUE, TRUE, FALSE), dtype = "bool")
  expect_array(flags + flags, c(2, 2, 0), "int32")
  expect_array(!flags, c(0, 0, 1), "bool")
  expect_array(cumsum(flags), c(1, 2, 2), "int64")
  expect_array(mx.nd.Cast(c(0.5, 0, -3), "bool"), c(1, 0, 1), "bool")
  expect_array(cbind(flags[1], pixels[1], mx.nd.array(0.5)), c(1, 255, 0.5), "float32")
})

test_that("int64 is exact beyond R's numbers", {
  skip_if_not_installed("bit64")
  big <- bit64::as.integer64(c("9007199254740993", "-4611686018427387905", "3"))
  for (ctx in test_contexts()) {
    x <- mx.nd.array(big, ctx)
    expect_identical(bit64::as.integer64(x + 2), big + 2L)
    expect_identical(bit64::as.integer64(mx.nd.sum(x)), sum(big))
    expect_identical(bit64::as.integer64(mx.nd.dot(x, c(3, 1, 1))), sum(big * c(3L, 1L, 1L)))
    expect_identical(bit64::as.integer64(rep(x[-3], 2)), rep(big[-3], 2))
    x[3] <- 4
    expect_identical(bit64::as.integer64(x)[1:2], big[1:2])
  }
  expect_output(print(x), "9007199254740993")
  expect_warning(as.array(x), "beyond 2\\^53")
})

test_that("positions beyond 2^24 are exact, or refused", {
  length <- 2^24 + 10
  x <- mx.nd.one.hot(16777217, depth = length, dtype = "uint8")
  x <- mx.nd.reshape(x, shape = length)
  expect_array(mx.nd.argmax(x, axis = 0), 16777217, "int64")
  expect_array(mx.nd.take(x, 16777216:16777218), c(0, 1, 0), "uint8")
  expect_array(mx.nd.take(x, 16777217 + length, mode = "wrap"), 1, "uint8")
  table <- mx.nd.reshape(x, shape = c(1, length))
  expect_array(mx.nd.Embedding(16777217, table, input_dim = length, output_dim = 1), 1, "uint8")
  expect_array(mx.nd.gather.nd(x, matrix(16777217)), 1, "uint8")
  expect_error(mx.nd.take(x, mx.nd.array(16777217)), "no longer tells positions apart")
  expect_array(mx.nd.size.array(mx.nd.slice(x, 1, length)), length - 1, "int64")
  scattered <- mx.nd.scatter.nd(mx.nd.ones(1, dtype = "uint8"), matrix(16777217), length)
  expect_array(mx.nd.argmax(scattered), 16777217, "int64")
  expect_array(mx.nd.unravel.index(20489097, c(5000, 5000)), c(4097, 4097), "int64")
  expect_error(mx.nd.unravel.index(mx.nd.array(20489097), c(5000, 5000)), "no longer tells")
  expect_error(mx.nd.argsort(x), "cannot hold positions up to 16777225")
  expect_array(
    mx.nd.ravel.multi.index(matrix(c(4097, 4097), 1), shape = c(5000, 5000)), 20489097, "int64"
  )
})

test_that("a bound float64 graph takes R's numbers whole, and integers get no gradient", {
  x <- mx.symbol.Variable("x")
  net <- x * x + mx.symbol.Cast(x, dtype = "int32") * mx.symbol.Variable("n")
  arrays <- list(x = mx.nd.zeros(1, dtype = "float64"), n = mx.nd.ones(1, dtype = "int32"))
  exec <- mx.symbol.bind(net, mx.cpu(), arrays, NULL, c("write", "write"))
  mx.exec.update.arg.arrays(exec, list(x = 1.1), match.name = TRUE)
  mx.exec.forward(exec)
  mx.exec.backward(exec, 0.1)
  expect_array(exec$outputs[[1]], 1.1 * 1.1 + 1, "float64")
  expect_array(exec$grad.arrays$x, 2 * (0.1 * 1.1), "float64")
  expect_array(exec$grad.arrays$n, 0, "float32")
  expect_error(mx.exec.update.arg.arrays(exec, list(n = 0.5), match.name = TRUE), "cannot hold")
  update <- list(x = 5, n = mx.nd.array(0.5))
  expect_error(mx.exec.update.arg.arrays(exec, update, match.name = TRUE), "cannot hold")
  expect_array(exec$arg.arrays$x, 1.1, "float64")
})

test_that("a key-value store adds in the type of its key", {
  store <- mx.kv.create()
  value <- mx.nd.array(123456789, dtype = "int32")
  store$init(0, list(value))
  store$push(0, list(list(value), list(value)), 0)
  store$pull(0, list(list(value)), 0)
  expect_array(value, 246913578, "int32")
})

test_that("a network that computes in another type trains as it does in float32", {
  train <- function(dtype) {
    hidden <- mx.symbol.Cast(mx.symbol.Variable("data"), dtype = dtype)
    hidden <- mx.symbol.BatchNorm(hidden, name = "norm")
    net <- mx.symbol.FullyConnected(hidden, num_hidden = 3, name = "fc")
    mx.set.seed(1)
    mx.model.FeedForward.create(mx.symbol.SoftmaxOutput(net, name = "out"),
      t(iris[1:4]), as.integer(iris$Species) - 1,
      ctx = mx.cpu(), num.round = 2, array.batch.size = 30, array.layout = "colmajor",
      learning.rate = 0.1, verbose = FALSE
    )$arg.params
  }
  expect_close(train("float64"), lapply(train("float32"), as.array), "The weights")
})

test_that("one program serves every value of a scalar", {
  x <- mx.nd.array(c(1, 2), dtype = "int32")
  for (number in c(2, 0.5, 3, 0.25)) expect_equal(as.array(x * number), c(1, 2) * number)
  for (limit in c(1.5, 1.25)) expect_equal(as.array(mx.nd.clip(1:2, 0, limit)), c(1, limit))
})

test_that("float64 keeps numbers below the smallest normal one, as R does", {
  x <- c(5e-324, 1e-310, 1)
  a <- mx.nd.array(x, dtype = "float64")
  expect_equal(as.vector(as.array(log(a))), log(x))
  expect_identical(as.vector(as.array(a * 2)), x * 2)
})
