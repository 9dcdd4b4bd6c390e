# Times one epoch of each table reader on a file and on one ten times as long, each in a new
# process, and gives that process's peak memory. Linux only.
# Usage: Rscript tools/bench/readers.R [ROWS], for the shorter file: by default 50,000.
library(mxnet)

width <- 100
block_rows <- 5000

formats <- list(
  csv = list(
    line = function(values) paste(values, collapse = ","),
    open = function(file, ...) mx.io.CSVIter(data.csv = file, ...)
  ),
  libsvm = list(
    line = function(values) paste(1, paste0(seq_len(width) - 1, ":", values, collapse = " ")),
    open = function(file, ...) mx.io.LibSVMIter(data.libsvm = file, ...)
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
    iter <- formats[[format]]$open(file, data.shape = width, batch.size = 500)
    while (iter$iter.next()) rows <- rows + 500 - iter$num.pad()
  })
  cat(rows, time[["user.self"]] + time[["sys.self"]], peak_mib(), "\n")
}

run <- function(format, block, rows) {
  file <- tempfile()
  on.exit(unlink(file))
  writeLines(rep_len(block, rows), file)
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
  block <- replicate(block_rows, formats[[format]]$line(round(stats::rnorm(width), 4)))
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
