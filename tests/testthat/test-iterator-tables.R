test_that("a line fills a sample as a vector fills an array", {
  file <- local_text(c("1,2,3,4,5,6", "7,8,9,10,11,12"))
  iter <- mx.io.CSVIter(
    data_csv = file, data_shape = c(3, 2), label.csv = file, label.shape = 6, batch.size = 2
  )
  expect_s3_class(iter, "Rcpp_MXNativeDataIter")
  expect_equal(mx.io.extract(iter, "data"), array(1:12, c(3, 2, 2)))
  expect_equal(mx.io.extract(iter, "label"), matrix(1:12, 6))
  iter <- mx.io.CSVIter(data.csv = file, data.shape = 6, label.csv = "NULL", batch.size = 2)
  expect_equal(mx.io.extract(iter, "label"), c(0, 0))
})

test_that("the last batch is padded, and every epoch starts at row 1", {
  for (field in c("data", "label")) {
    iter <- counting(5, batch.size = 3)
    for (epoch in 1:2) expect_equal(epoch_of(iter, field), list(1:3, c(4, 5, 1)))
    iter <- counting(5, batch.size = 3, round.batch = FALSE)
    expect_equal(epoch_of(iter, field), list(1:3, c(4, 5, 3)))
    expect_equal(epoch_of(counting(2, batch.size = 5), field), list(c(1, 2, 1, 2, 1)))
    expect_equal(epoch_of(counting(4, batch.size = 2), field), list(1:2, 3:4))
  }
  expect_false(iter$iter.next())
  expect_error(iter$value(), "iter.next", class = "mxnet_error")
  iter$reset()
  iter$iter.next()
  expect_equal(iter$num.pad(), 0)
  expect_equal(mx.io.extract(iter, "label"), 1:5)
})

test_that("parts share out the rows", {
  part <- function(index) epoch_of(counting(8, batch.size = 2, num.parts = 3, part.index = index))
  expect_equal(lapply(0:2, part), list(list(1:2), list(3:4, c(5, 3)), list(6:7, c(8, 6))))
  expect_error(part(3), "part.index", class = "mxnet_error")
  expect_error(counting(2, batch.size = 1, num.parts = 3), "only 2 rows", class = "mxnet_error")
})

test_that("a folder's files are read in order, also after setwd()", {
  folder <- withr::local_tempdir()
  files <- list(b.csv = c("x", 3), a.csv = c("x", 1, 2), empty.csv = character(), .hidden = "9")
  for (name in names(files)) writeLines(files[[name]], file.path(folder, name))
  iter <- withr::with_dir(folder, mx.io.CSVIter(data.csv = ".", data.shape = 1, batch.size = 2))
  expect_equal(epoch_of(iter), list(1:2, c(3, 1)))
})

test_that("data and labels of unequal length are an error", {
  data <- local_text(1:3)
  label <- local_text(c("y", 1:3))
  make <- \() mx.io.CSVIter(data.csv = data, data.shape = 1, label.csv = label, batch.size = 2)
  iter <- make()
  for (rows in c(2, 4)) {
    writeLines(format(seq_len(rows)), label)
    expect_error(make(), paste("has 3 rows, but .* has", rows), class = "mxnet_error_file")
    expect_error(epoch_of(iter), "same number of rows", class = "mxnet_error_file")
  }
})

test_that("wrong parameters are errors, and unknown ones warnings", {
  good <- list(data.csv = local_text("1"), data.shape = 1, batch.size = 1)
  make <- function(...) do.call(mx.io.CSVIter, utils::modifyList(good, list(...)))
  expect_warning(make(batch = 2), "`batch`", class = "mxnet_warning")
  expect_silent(make(prefetch.buffer = 2, ctx = "cpu", dtype = "float32"))
  wrong <- list(
    data.csv = NULL, data.csv = NA, data.csv = tempfile(), data_csv = "twice", data.shape = NULL,
    data.shape = 0, data.shape = numeric(), data.shape = rep(2^30, 3), batch.size = NULL,
    batch.size = 0, label.csv = 1, sep = "x", dec = 1, header = NA, round.batch = "maybe"
  )
  for (i in seq_along(wrong)) expect_error(do.call(make, wrong[i]), class = "mxnet_error")
})

test_that("training and predicting from files equal those from arrays", {
  x <- matrix(seq(-2, 2, length.out = 33), 3)
  y <- x[1, ] - x[2, ]^2
  data <- local_text(apply(x, 2, toString))
  svm <- local_text(sprintf("%s 0:%s 1:%s 2:%s", y, x[1, ], x[2, ], x[3, ]))
  net <- mx.symbol.FullyConnected(mx.symbol.Variable("data"), num_hidden = 1) |>
    mx.symbol.LinearRegressionOutput()
  fit <- function(iter) {
    ones <- function(name, shape, ctx, ...) mx.nd.ones(shape, ctx)
    model <- mx.model.FeedForward.create(net, iter, initializer = ones, verbose = FALSE)
    predict(model, iter)
  }
  expected <- fit(mx.io.arrayiter(x, y, 4))
  options <- list(data.shape = 3, batch.size = 4, round.batch = FALSE)
  csv <- do.call(mx.io.CSVIter, c(options, data.csv = data, label.csv = local_text(y)))
  expect_equal(fit(csv), expected)
  expect_equal(fit(do.call(mx.io.LibSVMIter, c(options, data.libsvm = svm))), expected)
})

test_that("a forked child reads without disturbing its parent", {
  skip_on_os("windows")
  iter <- counting(40000, batch.size = 10000)
  iter$iter.next()
  last <- function(...) {
    while (iter$iter.next()) values <- as.array(iter$value()$label)
    range(values)
  }
  expect_equal(parallel::mclapply(1:2, last, mc.cores = 2), rep(list(c(30001, 40000)), 2))
  expect_equal(last(), c(30001, 40000))
})

test_that("LibSVM lines become dense rows", {
  expected <- list(data = matrix(c(0.5, 0, -2, 0, 0, 0, 0, 30, 0), 3), label = c(1, -1, 2.5))
  expect_equal(read_libsvm(c("1 0:0.5 2:-2", "-1", "2.5 1:30")), expected)
  untidy <- "\ufeff# note\r\n+1\tqid:7  2:-2 0:.5 # why\r\n\r\n -1 \r\n2.5 1:3e1\r\n"
  expect_equal(read_libsvm(untidy), expected)
  labels <- local_text(c("9 1:5", "9 0:6"))
  read <- read_libsvm(c("1", "2"), label.libsvm = labels, label.shape = 2)
  expect_equal(read$label, matrix(c(0, 5, 6, 0), 2))
  expect_error(read_libsvm("1", label.shape = 2), "go together", class = "mxnet_error")
  expect_error(read_libsvm("1", label.libsvm = labels), "go together", class = "mxnet_error")
})

test_that("a bad LibSVM line is an error with its line and field", {
  faults <- c(
    "1 3:1" = "field 2.*counts from 1", "1 0:1 9:1" = "field 3.*beyond the 3", "1 -1:1" = "field 2",
    "1 99999999999999999999:1" = "field 2", "1 0.5:1" = "field 2", "1 :1" = "field 2",
    "1 0:" = "field 2", "1 0: 1" = "field 2", "1 0:1,5" = "field 2", "1 0:nan" = "field 2.*finite",
    "1 0:1e39" = "field 2.*finite", "1 2" = "field 2.*index:value", "cat 0:1" = "field 1",
    "0:1 1:1" = "field 1.*no label", "1,2 0:1" = "field 1", "1 1:1 0:1 1:2" = "the index 1 appears"
  )
  for (line in names(faults)) {
    message <- paste0("line 3: ", faults[[line]])
    expect_error(read_libsvm(c("1 0:1", "", line)), message, class = "mxnet_error_file")
  }
})
