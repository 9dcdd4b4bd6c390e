# Times one epoch of each reader on a file and on one ten times as long, each in a new
# process, and gives that process's peak memory. Linux only.
# Usage: Rscript tools/bench/readers.R [ROWS], for the shorter file: a multiple of 5,000, by default
# 50,000.
library(mxnet)

width <- 100
block_rows <- 5000

write_table <- function(file, line) {
  writeLines(replicate(block_rows, line(round(stats::rnorm(width), 4))), file)
}

write_images <- function(file) {
  list <- tempfile()
  writeLines(paste(seq_len(block_rows), 1, file.path(R.home("doc"), "html", "logo.jpg")), list)
  im2rec(list, "", file, new_size = 32)
}

# `write` makes a block of rows. In every format, files can be joined end to end.
formats <- list(
  csv = list(
    write = function(file) write_table(file, function(values) paste(values, collapse = ",")),
    open = function(file, ...) mx.io.CSVIter(data.csv = file, data.shape = width, ...)
  ),
  libsvm = list(
    write = function(file) {
      write_table(file, function(x) paste(1, paste0(seq_len(width) - 1, ":", x, collapse = " ")))
    },
    open = function(file, ...) mx.io.LibSVMIter(data.libsvm = file, data.shape = width, ...)
  ),
  images = list(
    write = write_images,
    open = function(file, ...) {
      mx.io.ImageRecordIter(
        path.imgrec = file, data.shape = c(28, 28, 3), shuffle = TRUE, rand.crop = TRUE, ...
      )
    }
  )
)

peak_mib <- function() {
  as.numeric(gsub("\\D", "", grep("^VmHWM", readLines("/proc/self/status"), value = TRUE))) / 1024
}

# The time is the processor's, which other work on the machine disturbs least.
measure <- function(format, file) {
  loadNamespace("data.table")
  rows <- 0
  time <- system.time({
    iter <- formats[[format]]$open(file, batch.size = 500)
    while (iter$iter.next()) rows <- rows + 500 - iter$num.pad()
  })
  cat(rows, time[["user.self"]] + time[["sys.self"]], peak_mib(), "\n")
}

run <- function(format, block, rows) {
  file <- tempfile()
  on.exit(unlink(file))
  file.append(file, rep(block, rows / block_rows))
  script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
  answer <- system2(file.path(R.home("bin"), "Rscript"), shQuote(c(script, format, file)), TRUE)
  figures <- scan(text = answer, quiet = TRUE)
  stopifnot(figures[[1]] == rows)
  data.frame(
    format, rows,
    file_mib = file.size(file) / 2^20, seconds = figures[[2]], peak_mib = figures[[3]]
  )
}

compare <- function(format, rows) {
  block <- tempfile()
  formats[[format]]$write(block)
  result <- rbind(run(format, block, rows), run(format, block, 10 * rows))
  cbind(result, time_ratio = result$seconds / result$seconds[[1]])
}

arguments <- commandArgs(TRUE)
if (length(arguments) == 2) {
  measure(arguments[[1]], arguments[[2]])
} else {
  set.seed(1)
  results <- lapply(names(formats), compare, as.integer(c(arguments, 50000)[[1]]))
  print(format(do.call(rbind, results), digits = 3, scientific = FALSE), row.names = FALSE)
}
