batches_of <- function(iter, field = "label") {
  iter$reset()
  batches <- list()
  while (iter$iter.next()) batches <- c(batches, list(as.array(iter$value()[[field]])))
  batches
}

test_that("an array iterator pads its last batch and extracts without the padding", {
  x <- array(1:60, c(2, 3, 10))
  iter <- mx.io.arrayiter(x, mx.nd.array(1:10), batch.size = 4)
  expect_true(is.mx.dataiter(iter))
  expect_equal(batches_of(iter), list(1:4, 5:8, c(9, 10, 7, 8)))
  expect_equal(mx.io.extract(iter, "data"), x)
  iter$iter.next()
  expect_equal(batches_of(iter)[[1]], 1:4)
  expect_output(print(iter), "data: 2 x 3 x 4")
  expect_error(mx.io.extract(iter, "labels"), "\"label\"", class = "mxnet_error")

  short <- mx.io.arrayiter(c(TRUE, FALSE), batch.size = 5)
  expect_error(short$value(), "iter.next", class = "mxnet_error")
  expect_true(short$iter.next())
  expect_equal(short$num.pad(), 3)
  expect_equal(lapply(short$value(), as.array), list(data = c(1, 0, 1, 0, 1)))
})

test_that("shuffling keeps pairs and one order, and follows set.seed()", {
  orders <- in_new_process(function() {
    lapply(c(1, 1, 2), function(seed) {
      set.seed(seed)
      iter <- mxnet::mx.io.arrayiter(1:30, 1:30, batch.size = 7, shuffle = TRUE)
      stream <- .Random.seed
      order <- mxnet::mx.io.extract(iter, "data")
      stopifnot(order == mxnet::mx.io.extract(iter, "label"), identical(stream, .Random.seed))
      order
    })
  })
  expect_setequal(orders[[1]], 1:30)
  expect_identical(orders[[1]], orders[[2]])
  expect_false(identical(orders[[1]], orders[[3]]))
})

test_that("bad data is an error with its position", {
  check <- function(...) check_finite_fields(mx.io.arrayiter(...))
  for (bad in list(NA, NaN, Inf, 1e39)) {
    x <- replace(matrix(0, 3, 5), 8, bad)
    expect_error(check(x, 1:5), "`data\\[2, 3\\]`", class = "mxnet_error")
  }
  expect_error(check(1:3, c(1L, NA, 2L)), "`label\\[2\\]` is NA")
  expect_error(check(mx.nd.array(c(1, Inf))), "`data\\[2\\]` is infinite")
  expect_error(mx.io.arrayiter(matrix(0, 3, 5), 1:3), "5 samples", class = "mxnet_error_shape")
  expect_error(mx.io.arrayiter(1:3, 1:3, batch.size = 0), "batch.size", class = "mxnet_error")
  expect_error(mx.io.arrayiter(NULL, 1:3), "`data`", class = "mxnet_error")
})

test_that("users subclass the iterator class, attached or not", {
  for (attach in c(FALSE, TRUE)) {
    result <- in_new_process(function(attach) {
      if (attach) library(mxnet) else loadNamespace("mxnet")
      methods::setRefClass("Negated",
        contains = "Rcpp_MXArrayDataIter", fields = "inner", where = globalenv(),
        methods = list(
          reset = function() .self$inner$reset(), iter.next = function() .self$inner$iter.next(),
          value = function() lapply(.self$inner$value(), `-`),
          num.pad = function() .self$inner$num.pad(), finalize = function() .self$inner$finalize()
        )
      )
      iter <- methods::new("Negated", inner = mxnet::mx.io.arrayiter(1:5, 1:5, 2))
      list(mxnet::mx.io.extract(iter, "label"), asNamespace("mxnet")$native_iterator(iter))
    }, attach)
    expect_equal(result, list(-(1:5), NULL))
  }
})

test_that("a list of closures is an iterator too", {
  inner <- mx.io.arrayiter(1:5, 1:5, 2)
  iter <- structure(mget(ls(inner), inner), class = "Rcpp_MXArrayDataIter")
  expect_null(native_iterator(iter))
  expect_equal(mx.io.extract(iter, "data"), 1:5)
})

local_idx <- function(values, dims, open = file, envir = parent.frame()) {
  path <- withr::local_tempfile(.local_envir = envir)
  connection <- withr::local_connection(open(path, "wb"))
  writeBin(as.integer(c(2048 + length(dims), dims)), connection, endian = "big")
  writeBin(as.raw(values), connection)
  path
}

test_that("MNIST files are read plain or gzipped", {
  for (open in list(file, gzfile)) {
    image <- local_idx(196:255, c(10, 2, 3), open)
    label <- local_idx(0:9, 10, open)
    mnist <- function(...) mx.io.MNISTIter(image = image, label = label, silent = TRUE, ...)
    labels <- function(...) mx.io.extract(mnist(...), "label")
    iter <- expect_silent(mnist(batch_size = 4, shuffle = FALSE, data.shape = c(3, 2, 1)))
    expect_equal(mx.io.extract(iter, "data"), array(196:255 / 256, c(3, 2, 1, 10)))
    expect_equal(dim(mx.io.extract(mnist(flat = TRUE), "data")), c(6, 10))
    expect_equal(labels(shuffle = FALSE, num.parts = 3, part.index = 2), 6:9)
    expect_identical(labels(seed = 1), labels(seed = 1))
    expect_false(identical(labels(seed = 1), labels(seed = 2)))
  }
  expect_warning(mnist(batch = 2), "`batch`", class = "mxnet_warning")
  expect_error(mnist(part.index = 1), "num.parts", class = "mxnet_error")
  expect_error(mx.io.MNISTIter(image = label, label = image), class = "mxnet_error_file")
  expect_error(mx.io.MNISTIter(image = image, label = local_idx(1:3, 3)), "3 labels")
})

test_that("an array iterator carries NA, for another to fill in", {
  iter <- mx.io.arrayiter(matrix(c(NA, 2, 3, 4), 2), c(0, Inf), batch.size = 2)
  expect_identical(is.na(c(mx.io.extract(iter, "data"))), c(TRUE, FALSE, FALSE, FALSE))
  expect_error(check_finite_fields(iter), "`data[1, 1]` is NA", fixed = TRUE)
  expect_error(check_finite_fields(iter, "label"), "`label[2]` is infinite", fixed = TRUE)
})

test_that("an iterator without num.pad() has no padding", {
  inner <- mx.io.arrayiter(1:4, batch.size = 2)
  methods <- list(
    reset = function() inner$reset(), iter.next = function() inner$iter.next(),
    value = function() inner$value()
  )
  bare <- setRefClass("Bare",
    contains = "Rcpp_MXArrayDataIter", fields = "inner", methods = methods, where = environment()
  )
  expect_equal(mx.io.extract(bare$new(inner = inner), "data"), 1:4)
  expect_equal(mx.io.extract(structure(methods, class = "Rcpp_MXArrayDataIter"), "data"), 1:4)
})

test_that("each shuffling iterator gives mx.io.extract() and predict() one order", {
  network <- mx.symbol.Flatten(mx.symbol.Variable("data"))
  model <- structure(list(symbol = network, arg.params = list()), class = "MXFeedForwardModel")
  values <- as.double(1:11)
  pixels <- lapply(values, array, c(1, 1, 1))
  images <- image_iter(local_records(pixels, values), c(1, 1, 1), 4, shuffle = TRUE)
  boxes <- local_records(pixels, lapply(values, function(x) c(2, 5, x, 0, 0, 1, 1)))
  digits <- local_text(c(big_endian(c(0x803, 11, 1, 1)), as.raw(values)))
  classes <- local_text(c(big_endian(c(0x801, 11)), as.raw(values)))
  iterators <- list(
    array = mx.io.arrayiter(t(values), values, 4, shuffle = TRUE),
    training = mx.model.init.iter(t(values), values, 4, is.train = TRUE),
    mnist = mx.io.MNISTIter(image = digits, label = classes, batch.size = 4, silent = TRUE),
    images = images,
    detection = mx.io.ImageDetRecordIter(
      path.imgrec = boxes, data.shape = c(1, 1, 1), batch.size = 4, shuffle = TRUE
    ),
    wrapped = structure(class = "Rcpp_MXArrayDataIter", mget(
      c("reset", "iter.next", "value", "num.pad"), images
    ))
  )
  for (name in names(iterators)) {
    iter <- iterators[[name]]
    order <- c(mx.io.extract(iter, "data"))
    expect_true(is.unsorted(order), label = name)
    epochs <- list(epoch_of(iter), epoch_of(iter))
    shuffles_once <- name %in% c("array", "mnist")
    expect_identical(identical(epochs[[1]], epochs[[2]]), shuffles_once, label = name)
    expect_equal(c(predict(model, iter)), order, label = name)
    expect_equal(c(mx.io.extract(iter, "data")), order, label = name)
  }
})
