# A file with exactly these bytes, or with each string as a line.
local_text <- function(text, envir = parent.frame()) {
  path <- withr::local_tempfile(.local_envir = envir)
  writeBin(if (is.raw(text)) text else charToRaw(paste(text, collapse = "\n")), path)
  path
}

# One epoch: a field's values in each batch, padding included.
epoch_of <- function(iter, field = "data") {
  batches <- list()
  iter$reset()
  while (iter$iter.next()) batches <- c(batches, list(c(as.array(iter$value()[[field]]))))
  batches
}

read_csv <- function(text, shape = 2, ...) {
  iter <- mx.io.CSVIter(data.csv = local_text(text), data.shape = shape, batch.size = 2, ...)
  mx.io.extract(iter, "data")
}

expect_bad_csv <- function(text, message, ...) {
  testthat::expect_error(read_csv(text, ...), message, class = "mxnet_error_file")
}

# The values of the data, then those of the labels.
read_pair <- function(data, label, shape = 2, ...) {
  iter <- mx.io.CSVIter(
    data.csv = local_text(data), label.csv = local_text(label), data.shape = shape,
    batch.size = 1, ...
  )
  c(mx.io.extract(iter, "data"), mx.io.extract(iter, "label"))
}

expect_bad_pair <- function(data, label, message, ...) {
  testthat::expect_error(read_pair(data, label, ...), message, class = "mxnet_error_file")
}

# Rows 1, 2, ... as both data and labels.
counting <- function(rows, ..., envir = parent.frame()) {
  file <- local_text(seq_len(rows), envir)
  mx.io.CSVIter(data.csv = file, data.shape = 1, label.csv = file, ...)
}

read_libsvm <- function(text, ...) {
  iter <- mx.io.LibSVMIter(data.libsvm = local_text(text), data.shape = 3, batch.size = 2, ...)
  list(data = mx.io.extract(iter, "data"), label = mx.io.extract(iter, "label"))
}

gzipped <- function(lines) {
  file <- withr::local_tempfile()
  connection <- gzfile(file, "wb")
  writeLines(lines, connection)
  close(connection)
  read_bytes(file)
}

# As Excel saves "Unicode Text".
utf16 <- function(text) {
  iconv(paste0("\ufeff", text), "UTF-8", "UTF-16LE", toRaw = TRUE)[[1]]
}
