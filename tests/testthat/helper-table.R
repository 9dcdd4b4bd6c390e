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
