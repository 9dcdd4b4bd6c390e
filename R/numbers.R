# The one conversion of R's data to numbers that the engine may read from memory. A class can give
# that memory another meaning: an integer64 keeps its bits in a double, which reads as nearly 0.

# Plain numbers, logical values and MXNDArrays pass through without a copy. Numbers with a class
# give their values, with dim, dimnames and names. A data frame is converted column by column.
plain_numbers <- function(x, name = deparse(substitute(x))) {
  if (is.object(x)) {
    if (is.mx.ndarray(x)) {
      return(x)
    }
    if (is.data.frame(x)) {
      return(plain_columns(x, name))
    }
  }
  if (is.factor(x) || !typeof(x) %in% c("double", "integer", "logical")) {
    abort_argument(x, name, "numeric")
  }
  if (is.object(x)) classed_values(x, name) else x
}

plain_columns <- function(x, name) {
  columns <- Map(plain_numbers, as.list(x), paste0(name, "$", names(x)))
  structure(columns, names = names(x), row.names = .row_names_info(x, 0L), class = "data.frame")
}

classed_values <- function(x, name) {
  values <- if (inherits(x, "integer64")) {
    # fread() and readRDS() give such vectors without loading bit64 and its methods.
    native$number_values(x)
  } else {
    convert <- if (typeof(x) == "logical") as.logical else as.double
    tryCatch(convert(x), error = function(error) abort_argument(x, name, "numeric"))
  }
  kept <- attributes(x)[intersect(c("dim", "dimnames", "names"), names(attributes(x)))]
  attributes(values) <- kept
  values
}
