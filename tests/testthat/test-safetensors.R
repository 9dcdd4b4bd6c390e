# A file with this header and these bytes after it.
local_safetensors <- function(header, data = raw(), envir = parent.frame()) {
  if (!is.raw(header)) header <- charToRaw(header)
  path <- withr::local_tempfile(fileext = ".safetensors", .local_envir = envir)
  writeBin(c(writeBin(c(length(header), 0L), raw(), endian = "little"), header, data), path)
  path
}

entry <- function(name = "a", dtype = "\"U8\"", shape = "[2]", offsets = "[0,2]") {
  sprintf("\"%s\":{\"dtype\":%s,\"shape\":%s,\"data_offsets\":%s}", name, dtype, shape, offsets)
}

contents <- function(arrays) lapply(arrays, function(x) list(mx.dtype(x), dim(x), as.array(x)))

test_that("Python's file opens, in every type and with its dims reversed", {
  arrays <- mx.nd.load(tiny_path("types.safetensors"))
  values <- matrix(c(0, 1, 2, 3, 100, 127), 3)
  for (type in c("float32", "float64", "float16", "bfloat16", "uint8", "int8", "int32", "int64")) {
    expect_identical(mx.dtype(arrays[[type]]), type)
    expect_identical(as.array(arrays[[type]]), values)
  }
  expect_identical(as.array(arrays$bool), values > 0)
  expect_identical(as.vector(as.array(arrays$scalar)), 2.5)
  expect_equal(dim(arrays$empty), c(2, 0))
  expect_identical(as.vector(as.array(arrays[["\u00e9 \"q\""]])), 1)
  expect_length(arrays, 12)
})

test_that("saving keeps names, order, types and values, and aligns each array", {
  arrays <- rev(mx.nd.load(tiny_path("types.safetensors")))
  path <- withr::local_tempfile(fileext = ".safetensors")
  mx.nd.save(arrays, path)
  expect_identical(contents(mx.nd.load(path)), contents(arrays))

  length <- readBin(path, "integer", endian = "little")
  header <- jsonlite::parse_json(rawToChar(readBin(path, "raw", 8 + length)[-(1:8)]))
  expect_identical(header[["__metadata__"]], list(format = "pt"))
  expect_identical(header$bfloat16[1:2], list(dtype = "BF16", shape = list(2L, 3L)))
  widths <- c(float64 = 8, int64 = 8, float32 = 4, int32 = 4, float16 = 2, bfloat16 = 2)
  starts <- 8 + length + vapply(header[names(widths)], function(x) x$data_offsets[[1]], 0)
  expect_true(all(starts %% widths == 0))

  mx.nd.save(list(plain = matrix(1:6, 2)), path)
  expect_equal(as.array(mx.nd.load(path)$plain), matrix(1:6, 2))
  mx.nd.save(list(), path)
  expect_length(mx.nd.load(path), 0)
})

test_that("the contents tell the format, whatever the name", {
  folder <- withr::local_tempdir()
  paths <- file.path(folder, c("a.params", "b.safetensors", "c.safetensors", "d.params"))
  arrays <- list(x = mx.nd.array(1:3))
  for (path in paths[1:2]) mx.nd.save(arrays, path)
  file.copy(paths[1:2], paths[3:4])
  for (path in paths) expect_identical(contents(mx.nd.load(path)), contents(arrays))
  # The length 274 is the tag of a .params file.
  path <- local_safetensors(formatC(paste0("{", entry(), "}"), width = -274), as.raw(5:6))
  expect_identical(as.vector(as.array(mx.nd.load(path)$a)), c(5, 6))
})

test_that("arrays without a name of their own are refused, and the earlier file stays", {
  path <- withr::local_tempfile(fileext = ".safetensors")
  x <- mx.nd.ones(2)
  mx.nd.save(list(kept = x), path)
  for (arrays in list(x, list(x), list(a = x, x), list(a = x, a = x), list(`__metadata__` = x))) {
    expect_error(mx.nd.save(arrays, path), "another name for each", class = "mxnet_error_argument")
  }
  expect_error(mx.nd.save(list(a = "text"), path), class = "mxnet_error_argument")
  expect_named(mx.nd.load(path), "kept")
})

test_that("a file that is damaged or past a limit is refused, with the reason", {
  refuses <- function(reason, ..., data = raw(2)) {
    path <- local_safetensors(paste0("{", paste(..., sep = ","), "}"), data)
    error <- expect_error(mx.nd.load(path), reason, class = "mxnet_error_file")
    expect_match(conditionMessage(error), basename(path), fixed = TRUE)
  }
  refuses("truncated", entry(), data = raw(1))
  refuses("truncated", entry(shape = "[1099511627776]", offsets = "[0,1099511627776]"))
  refuses("goes on after", entry(), data = raw(3))
  refuses("overlaps", entry(), entry("b"))
  refuses("follows a gap", entry(offsets = "[1,3]"), data = raw(3))
  refuses("\"a\" twice", entry(), entry(offsets = "[2,4]"), data = raw(4))
  refuses("do not fit its shape", entry(dtype = "\"F32\""))
  refuses("do not fit its shape", entry(offsets = "[2,0]"))
  refuses("impossible size", entry(shape = "[4294967296,4294967296]", offsets = "[0,0]"))
  refuses("more than 32 dimensions", entry(shape = paste0("[", strrep("1,", 32), "2]")))
  refuses("unsupported type \"F8_E4M3\"", entry(dtype = "\"F8_E4M3\""))
  for (shape in c("[-2]", "[2.5]", "[true,2]", "2", "null", "[[2]]", "[\"2\"]", "[1e300]")) {
    refuses("a[$]shape", entry(shape = shape))
  }
  refuses("two numbers", entry(offsets = "[0,1,2]"))
  refuses("a[$]dtype", entry(dtype = "3"))
  refuses("header", "\"a\":")
  refuses("NUL", entry("a\\u0000b"))
  refuses("header", paste0("\"a\":", strrep("[", 1e5), strrep("]", 1e5)))
  refuses("16 MiB", strrep(" ", 2^24))

  expect_error(mx.nd.load(local_safetensors("[]")), "not a JSON object")
  path <- withr::local_tempfile(fileext = ".safetensors", lines = "version https://lfs.example/v1")
  expect_error(mx.nd.load(path), "git lfs pull", class = "mxnet_error_file")
})

test_that("a mutated file gives arrays that survive saving, or an error that names it", {
  withr::local_seed(1)
  seed <- readBin(tiny_path("types.safetensors"), "raw", 1e4)
  header_end <- 8 + readBin(seed, "integer", endian = "little")
  pool <- c(charToRaw("0123456789-e.,:[]{}\"\\u tfn"), as.raw(c(0, 127, 195, 255)))
  paths <- withr::local_tempfile(fileext = c(".safetensors", "-again.safetensors"))
  outcomes <- replicate(as.numeric(Sys.getenv("MXNET_TEST_MUTANTS", 400)), {
    count <- sample(3, 1)
    bytes <- replace(seed, sample(header_end, count), sample(pool, count))
    if (runif(1) < 0.1) bytes <- utils::head(bytes, sample(length(bytes), 1))
    writeBin(bytes, paths[[1]])
    arrays <- tryCatch(mx.nd.load(paths[[1]]), mxnet_error_file = conditionMessage)
    if (is.character(arrays)) {
      if (grepl(basename(paths[[1]]), arrays, fixed = TRUE, useBytes = TRUE)) "refused" else arrays
    } else {
      mx.nd.save(arrays, paths[[2]])
      if (identical(contents(mx.nd.load(paths[[2]])), contents(arrays))) "read" else "changed"
    }
  })
  expect_setequal(outcomes, c("read", "refused"))
})
