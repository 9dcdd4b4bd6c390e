#' Iterate over CSV files
#'
#' Reads one sample from each line, a chunk at a time, so the files may be larger than memory. Each
#' epoch reads them again, in order.
#'
#' A title, a header, the row names that [write.csv()] adds, quotes, blank lines and a byte-order
#' mark are passed over, and a file may be gzipped. Fields may be separated by commas, semicolons,
#' tabs, bars or spaces, and the decimal mark may be a comma. Anything else that is not a finite
#' number is an error that names the file, line and field. So is a file that can be read in two
#' ways, until `header` or `dec` settles it.
#'
#' @param ... Parameters, by their whole names, with dots or underscores. An unknown one is a
#'   warning. `data.csv`, `data.shape` and `batch.size` are required.
#'
#'   * `data.csv`: a file, or a folder whose files are read in the order of their names.
#'   * `data.shape`: the dim of one sample. A line fills it as a vector fills an [array()].
#'   * `label.csv`: a file or folder with as many rows. Without it, every label is 0.
#'   * `label.shape`: the dim of one label, by default 1.
#'   * `batch.size`: the number of samples in a batch.
#'   * `round.batch`: `TRUE`, the default, pads the last batch with the first rows. `FALSE` leaves
#'     the rows that the batch before had in those places. An epoch always starts at row 1.
#'   * `num.parts`, `part.index`: read only one of several equal parts, counted from 0.
#'   * `header`, `sep`, `dec`: whether there is a header, the separator and the decimal mark. By
#'     default they are told from each file. One value is for both files, and two are for the data
#'     and for the labels. In a file with a `dec` of its own, the other mark may group thousands.
#'   * `fileEncoding`: the encoding, if it is not UTF-8, such as `"UTF-16"` for Excel's Unicode
#'     Text. It takes two values too.
#'   * `prefetch.buffer`, `ctx`, `dtype`: accepted, with no effect. Batches are float32.
#' @return An [iterator][is.mx.dataiter] with the fields `data` and `label`.
#' @seealso [mx.io.LibSVMIter()]
#' @examples
#' data <- tempfile()
#' label <- tempfile()
#' write.csv(iris[1:4], data)
#' write.csv(as.integer(iris$Species) - 1, label)
#' iter <- mx.io.CSVIter(data.csv = data, data.shape = 4, label.csv = label, batch.size = 3)
#' iter$iter.next()
#' iter$value()
#' @export
mx.io.CSVIter <- function(...) {
  format <- c("sep", "dec", "header", "fileEncoding")
  options <- table_options(list(...), c("data_csv", "label_csv", format))
  encoding <- for_data_and_label(options[["fileEncoding"]], "fileEncoding")
  data <- table_files(options[["data_csv"]], "data.csv", encoding$data)
  labels <- label_files(options[["label_csv"]], "label.csv", encoding$label)
  has_labels <- !is.null(labels)
  settings <- csv_settings(options[["sep"]], options[["dec"]], options[["header"]], has_labels)
  parameters <- options[names(options) %in% native$table_parameter_names()]
  handle <- withCallingHandlers(
    native$iterator_over_csv(data, labels, parameters, settings),
    mxnet_error_file = function(error) if (has_labels) abort_unlike_files(error, options)
  )
  is_named <- !is.null(settings$data$names) && length(native$iterator_dims(handle)$data) == 2
  dimnames <- if (is_named) list(data = list(settings$data$names, NULL))
  wrap_iterator(handle, "Rcpp_MXNativeDataIter", dimnames)
}

#' Iterate over LibSVM files
#'
#' Reads lines of the form `label index:value index:value ...` into dense batches, one batch at a
#' time, so the files may be larger than memory. Each epoch reads them again, in order.
#'
#' Indices count from 0, as in Apache MXNet: for a file that counts from 1, make `data.shape` one
#' larger. Values that a line leaves out are 0. Blank lines, `qid:` fields and comments after `#`
#' are passed over, and a file may be gzipped. Anything else is an error that names the file, line
#' and field.
#'
#' @param ... Parameters, by their whole names, with dots or underscores. An unknown one is a
#'   warning. `data.libsvm`, `data.shape` and `batch.size` are required.
#'
#'   * `data.libsvm`: a file, or a folder whose files are read in the order of their names.
#'   * `data.shape`: the number of features, or the dim of one sample.
#'   * `label.libsvm`, `label.shape`: for labels of several values, a file or folder whose
#'     `index:value` pairs give them, and their dim. The numbers that start the lines are then
#'     ignored.
#'   * `batch.size`, `round.batch`, `num.parts`, `part.index`, `fileEncoding`, `prefetch.buffer`,
#'     `ctx`, `dtype`: as for [mx.io.CSVIter()].
#' @return An [iterator][is.mx.dataiter] with the fields `data` and `label`.
#' @examples
#' file <- tempfile()
#' writeLines(c("1 0:0.5 2:1.5", "0 1:-2"), file)
#' iter <- mx.io.LibSVMIter(data.libsvm = file, data.shape = 3, batch.size = 2)
#' mx.io.extract(iter, "data")
#' @export
mx.io.LibSVMIter <- function(...) {
  options <- table_options(list(...), c("data_libsvm", "label_libsvm", "fileEncoding"))
  encoding <- for_data_and_label(options[["fileEncoding"]], "fileEncoding")
  handle <- native$iterator_over_libsvm(
    table_files(options[["data_libsvm"]], "data.libsvm", encoding$data),
    label_files(options[["label_libsvm"]], "label.libsvm", encoding$label),
    options[names(options) %in% native$table_parameter_names()]
  )
  wrap_iterator(handle, "Rcpp_MXNativeDataIter")
}

# The engine reads each file by itself, and so cannot name the options in which two may differ.
abort_unlike_files <- function(error, options) {
  message <- conditionMessage(error)
  encoding <- options[["fileEncoding"]]
  advice <- if (grepl(" rows, but ", message, fixed = TRUE)) {
    "If only the data has a header, such as pandas' 0, give `header = c(TRUE, FALSE)`."
  } else if (length(encoding) == 1) {
    sprintf("If only the data is in %s, give `fileEncoding = c(\"%1$s\", \"UTF-8\")`.", encoding)
  }
  if (!is.null(advice)) mx_abort(paste(message, advice), "file")
}

# The known parameters, with underscores in their names.
table_options <- function(options, own) {
  options <- known_options(options, c(own, native$table_parameter_names()))
  names <- chartr(".", "_", as.character(names(options)))
  repeated <- anyDuplicated(names)
  if (repeated > 0) mx_abort(sprintf("`%s` is given twice.", names(options)[[repeated]]))
  stats::setNames(options, names)
}

# One value serves both.
for_data_and_label <- function(x, arg) {
  if (!is.null(x) && (!is.atomic(x) || !length(x) %in% 1:2)) {
    abort_argument(x, arg, "one value, or one for the data and one for the labels")
  }
  list(data = x[[1]], label = x[[length(x)]])
}

# The paths are absolute, since each epoch opens them again, perhaps after setwd().
table_files <- function(path, arg, encoding) {
  if (!is_string(path) || !nzchar(path)) abort_argument(path, arg, "the path of a file or folder")
  paths <- normalizePath(path, winslash = "/", mustWork = FALSE)
  if (dir.exists(paths)) {
    paths <- list.files(paths, full.names = TRUE)
    paths <- sort(paths[!dir.exists(paths)], method = "radix")
    if (length(paths) == 0) mx_abort(sprintf("The folder \"%s\" has no files.", path), "file")
  }
  list(name = path, paths = as.list(paths), encoding = encoding)
}

# MXNet spells the absence of a file "NULL".
label_files <- function(path, arg, encoding) {
  if (!is.null(path) && !identical(path, "NULL")) table_files(path, arg, encoding)
}
