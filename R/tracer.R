# A traced value stands for an array while a transformed function runs. It has a dim and a type, and
# no numbers. It is an MXNDArray, so these are only the methods in which the two differ.

# Of R's own numbers, a vector has no dim.
#' @export
dim.MXTracer <- function(x) {
  extents <- native$nd_dim(x)
  if (length(extents) > 1 || !isTRUE(tracing$current$is_plain)) extents
}

#' @export
names.MXTracer <- function(x) {
  if (!is.null(attr(x, "has_unknown_names"))) refuse_numbers()
  if (!is.list(labels_of(x))) labels_of(x)
}

#' @export
dimnames.MXTracer <- function(x) {
  if (is.list(labels_of(x))) labels_of(x)
}

#' @export
`names<-.MXTracer` <- function(x, value) {
  if (length(extents_of(x)) > 1) {
    return(x)
  }
  reshaped(x, -1, labels_of(`names<-`(positions_in(x), value)))
}

#' @export
`dimnames<-.MXTracer` <- function(x, value) {
  reshaped(x, extents_of(x), labels_of(`dimnames<-`(positions_in(x), value)))
}

#' @export
is.numeric.MXTracer <- function(x) !is_traced_logical(x)

#' @export
is.matrix.MXTracer <- function(x) length(dim(x)) == 2

#' @export
is.array.MXTracer <- function(x) !is.null(dim(x))

#' @export
as.array.MXTracer <- function(x, ...) map_elements(x, "_copy", is_logical = is_traced_logical(x))

#' @export
as.matrix.MXTracer <- function(x, ...) as_matrix(x)

#' @export
as.vector.MXTracer <- function(x, mode = "any") {
  switch(mode,
    any = flattened(x),
    double = ,
    numeric = as.double(x),
    integer = as.integer(x),
    logical = as.logical(x),
    list = as.list(x),
    refuse_numbers()
  )
}

#' @export
as.double.MXTracer <- function(x, ...) reshaped(as_real_array(x), -1, is_logical = FALSE)

#' @export
as.integer.MXTracer <- function(x, ...) trunc(flattened(x))

#' @export
as.logical.MXTracer <- function(x, ...) flattened(x) != 0

#' @export
as.list.MXTracer <- function(x, ...) {
  stats::setNames(lapply(seq_len(length(x)), function(i) x[[i]]), known_names(x))
}

#' @export
as.character.MXTracer <- function(x, ...) refuse_numbers()

#' @export
summary.MXTracer <- function(object, ...) refuse_numbers()

#' @method all.equal MXTracer
#' @export
all.equal.MXTracer <- function(target, current, ...) refuse_numbers()

#' @importFrom stats na.omit na.exclude na.fail
#' @export
na.omit.MXTracer <- function(object, ...) refuse_numbers()

#' @export
na.exclude.MXTracer <- na.omit.MXTracer

#' @export
na.fail.MXTracer <- na.omit.MXTracer

#' @export
xtfrm.MXTracer <- function(x) refuse_numbers()

#' @export
format.MXTracer <- function(x, ...) {
  if (!is_tracing()) {
    return("<a traced value whose function has returned>")
  }
  sprintf("<a traced value of %s, with dim %s>", mx.dtype(x), format_dim(extents_of(x)))
}

#' @export
print.MXTracer <- function(x, ...) {
  writeLines(format(x))
  invisible(x)
}

#' @export
str.MXTracer <- function(object, ...) {
  writeLines(paste("", format(object)))
}

has_traced <- function(x) any_of(native$take_leaves(list(x), 0)$leaves, is_traced)

# `x` with arrays in place of its traced values. They get their numbers when the trace runs.
arrays_for_traced <- function(x) {
  parts <- native$take_leaves(list(x), 0)
  native$put_leaves(parts$outline, lapply(parts$leaves, function(leaf) {
    if (!is_traced(leaf)) {
      return(leaf)
    }
    mx.nd.identity(leaf, out = mx.nd.zeros(extents_of(leaf), ctx(leaf), mx.dtype(leaf)))
  }))[[1]]
}
