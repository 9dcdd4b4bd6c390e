skip_if_not_installed("RProtoBuf")

expect_bad_file <- function(file, message) {
  testthat::expect_error(mx.onnx.load(file), message, class = "mxnet_error_file")
}

file_of <- function(bytes) {
  file <- tempfile()
  writeBin(bytes, file)
  file
}

file_adding <- function(tensor, ...) {
  nodes <- list(onnx_op("Add", c("x", "w"), "y"))
  onnx_test_file(nodes, list(x = list("N", 2)), list(w = tensor), ...)
}

external_tensor <- function(..., dims = 2) {
  fields <- c(...)
  mxnet:::need_onnx("This test")
  entry <- function(key, value) mxnet:::onnx_message("Entry", key = key, value = value)
  mxnet:::onnx_message("Tensor",
    dims = dims, data_type = 1, data_location = 1, external_data = Map(entry, names(fields), fields)
  )
}

test_that("what is no ONNX file is refused", {
  expect_bad_file(tempfile(), "no such file")
  expect_bad_file(tempdir(), "no such file")
  expect_bad_file(file_of(raw()), "not an ONNX model")
  expect_bad_file(file_of(charToRaw("<!DOCTYPE html>")), "not an ONNX model")
  expect_bad_file(file_of(charToRaw("version https://git-lfs.github.com/spec/v1\n")), "Git LFS")
  expect_error(mx.onnx.load(1), "must be a string")
})

test_that("a file that is cut short anywhere is refused", {
  bytes <- readBin(onnx_small_network()$file, "raw", 1e4)
  for (length in c(seq(1, length(bytes), 23), length(bytes) - 1:7)) {
    expect_bad_file(file_of(bytes[seq_len(length)]), "cut short")
  }
})

test_that("a file beyond 2 GiB is refused unread", {
  skip_on_os("windows")
  file <- withr::local_tempfile()
  connection <- file(file, "wb")
  seek(connection, 2^31, rw = "write")
  writeBin(as.raw(0), connection)
  close(connection)
  expect_error(mx.onnx.load(file), "less than 2 GiB")
})

test_that("tensors are read from every field and type", {
  listed <- function(type, ...) {
    mxnet:::onnx_message("Tensor", dims = 2, data_type = mxnet:::onnx_type_code(type), ...)
  }
  read <- function(tensor) {
    nodes <- list(onnx_op("Cast", "w", "y", to = 11L))
    as.array(mxnet:::run_imported(onnx_test_model(nodes, tensors = list(w = tensor)))[[1]])
  }
  mxnet:::need_onnx("This test")
  expect_equal(read(listed("float32", float_data = c(1.5, -2))), c(1.5, -2))
  expect_equal(read(listed("float64", double_data = c(0.1, 1e300))), c(0.1, 1e300))
  expect_equal(read(listed("float16", int32_data = c(0x3c00, 0xc000))), c(1, -2))
  expect_equal(read(listed("int8", int32_data = c(-128, 5))), c(-128, 5))
  expect_identical(read(listed("int64", int64_data = c(-2^40 - 1, 5))), c(-2^40 - 1, 5))
  expect_equal(read(mxnet:::onnx_tensor(c(-300, 7), type = "int16")), c(-300, 7))
  expect_identical(read(mxnet:::onnx_tensor(c(2^32 - 1, 7), type = "uint32")), c(2^32 - 1, 7))
  expect_equal(read(mxnet:::onnx_tensor(c(TRUE, FALSE))), c(1, 0))
})

test_that("dims are checked against the bytes before anything is allocated", {
  mxnet:::need_onnx("This test")
  tensor <- function(dims) {
    mxnet:::onnx_message("Tensor", dims = dims, data_type = 1, raw_data = raw(8))
  }
  expect_bad_file(file_adding(tensor(c(1e6, 1e6))), "needs 4,000,000,000,000 bytes, but has 8")
  expect_bad_file(file_adding(tensor(c(2^40, 2^40))), "No array has dim")
  expect_bad_file(file_adding(tensor(c(-1, -2))), "No array has dim")
  nodes <- list(
    onnx_op("ConstantOfShape", "huge", "all"), onnx_op("ReduceSum", "all", "total"),
    onnx_op("Cast", "total", "dims", to = 7L), onnx_op("Reshape", c("x", "dims"), "y")
  )
  file <- onnx_test_file(nodes, list(x = 2), list(huge = mxnet:::onnx_tensor(2^40, type = "int64")))
  expect_error(mx.onnx.load(file), "too much work")
})

test_that("graphs with cycles or without end are refused", {
  nodes <- list(onnx_op("Add", c("x", "y"), "a"), onnx_op("Relu", "a", "y"))
  expect_bad_file(onnx_test_file(nodes, list(x = 2)), "earlier node gives the tensor \"y\"")
  call <- function(name, from, to) mxnet:::onnx_node(name, from, to, domain = "own")
  define <- function(name, ...) {
    mxnet:::onnx_message("Function",
      name = name, domain = "own", input = "x", output = "y", node = list(...)
    )
  }
  calling <- function(functions) {
    onnx_test_file(list(call("F1", "x", "y")), list(x = 2), functions = functions)
  }
  expect_bad_file(calling(list(define("F1", call("F1", "x", "y")))), "call themselves")
  doubling <- lapply(1:30, function(i) {
    define(paste0("F", i), call(paste0("F", i + 1), "x", "a"), call(paste0("F", i + 1), "a", "y"))
  })
  expect_error(mx.onnx.load(calling(doubling)), "more than 1,000,000 fields")
  # A graph of 2^21 empty nodes.
  nodes <- c(as.raw(c(0x3a, 0x80, 0x80, 0x80, 0x02)), rep(as.raw(c(0x0a, 0)), 2^21))
  expect_error(mx.onnx.load(file_of(nodes)), "more than 1,000,000 fields")
})

test_that("external data is read from within the model's folder only", {
  root <- withr::local_tempdir()
  dir.create(file.path(root, "model", "parts"), recursive = TRUE)
  outside <- file.path(root, "model-other")
  inside <- file.path(root, "model", "parts", "w")
  for (path in c(outside, inside)) writeBin(c(9, 1, 2), path, size = 4)
  located <- function(...) {
    file_adding(external_tensor(...), file = file.path(root, "model", "m.onnx"))
  }
  model <- mx.onnx.load(located(location = "parts/w", offset = "4", length = "8"))
  expect_equal(predict_columns(model, cbind(c(10, 20))), cbind(c(11, 22)))
  for (location in c(outside, "../model-other", "parts/../../x", "..\\x", "~/x", "C:x", "")) {
    expect_bad_file(located(location = location), "must be a path within")
  }
  expect_bad_file(located(location = "absent"), "is not beside it")
  expect_bad_file(located(location = "parts/w", offset = "8"), "may be cut short")
  expect_bad_file(located(location = "parts/w", length = "4"), "may be cut short")
  expect_bad_file(located(location = "parts/w", offset = "-4"), "not a count")
  expect_bad_file(located(location = "parts/w", dims = 1e12), "may be cut short")
  skip_on_os("windows")
  file.symlink(c(outside, root), file.path(root, "model", c("link", "up")))
  expect_bad_file(located(location = "link"), "leaves the model's folder")
  expect_bad_file(located(location = "up/model-other"), "leaves the model's folder")

  # In the Hugging Face cache, both files are links into one other folder.
  dir.create(file.path(root, "snapshot"))
  targets <- c(located(location = "m.data"), inside)
  file.symlink(targets, file.path(root, "snapshot", c("m.onnx", "m.data")))
  model <- mx.onnx.load(file.path(root, "snapshot", "m.onnx"))
  expect_equal(predict_columns(model, cbind(c(10, 20))), cbind(c(19, 21)))
})

test_that("names are text in any locale, and R's options change nothing", {
  name <- "gr\u00f6\u00dfe {#1};\"a\""
  nodes <- list(onnx_op("Mul", c(name, "w"), "\u51fa"))
  file <- onnx_test_file(nodes, stats::setNames(list(list("N")), name), list(w = 1.5), "\u51fa")
  withr::local_options(OutDec = ",", RProtoBuf.int64AsString = TRUE)
  for (locale in c(Sys.getlocale("LC_CTYPE"), "C")) {
    model <- withr::with_locale(c(LC_CTYPE = locale), mx.onnx.load(file))
    result <- predict(model, stats::setNames(list(2), name), all.outputs = TRUE)
    expect_equal(result, stats::setNames(list(3), "\u51fa_output"))
  }
  bytes <- readBin(file, "raw", 1e4)
  expect_bad_file(file_of(replace(bytes, bytes == 0xb6, as.raw(0xff))), "not valid UTF-8")
})

test_that("a mutated file gives a model or an error of the package", {
  bytes <- readBin(onnx_small_network()$file, "raw", 1e4)
  x <- normal_array(4, 4, 1, 2)
  count <- as.integer(Sys.getenv("MXNET_TEST_MUTANTS", "200"))
  outcomes <- vapply(seq_len(count), function(i) {
    at <- sample(length(bytes), sample(2, 1))
    # Small numbers are tags, counts and settings. Others would mostly just spoil a name.
    mutant <- replace(bytes, at, as.raw(sample(c(0:12, 0:127), length(at))))
    tryCatch(mxnet_error = function(error) class(error)[[1]], {
      predict(mx.onnx.load(file_of(mutant)), x)
      "predicted"
    })
  }, "")
  expect_true(all(c("predicted", "mxnet_error_file") %in% outcomes))
  expect_false("mxnet_error_internal" %in% outcomes)
})
