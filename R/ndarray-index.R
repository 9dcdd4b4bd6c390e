#' Take and replace parts of an array
#'
#' Subscripts are R's: they count from 1, and may be negative, logical or left empty. A lone
#' subscript runs over all the elements, or is a matrix of coordinates. An `MXNDArray` as a
#' subscript is a mask of ones and zeros, as in `x[x > 0]`.
#'
#' Assigning to a part makes a changed copy, so other names for the array keep the old values. A
#' number that an array of integers cannot hold is an error. An array has at least one element, so
#' taking nothing is an error too.
#'
#' @param x An `MXNDArray`.
#' @param ... One subscript, or one for each dimension.
#' @param drop Whether to drop the dimensions of length 1.
#' @param value Numbers, as an R array or an `MXNDArray`. They are recycled as in R.
#' @return A new `MXNDArray`, of the same type and on the same device.
#' @examples
#' x <- mx.nd.array(matrix(1:6, 2))
#' x[, 2:3]
#' x[x > 4] <- 0
#' x
#' @name mx.indexing
#' @export
`[.MXNDArray` <- function(x, ..., drop = TRUE) {
  drop <- check_flag(drop)
  extents <- dim(x)
  if (...length() == 0 || ...length() == 1 && missing(..1)) {
    return(mx.nd.copyto(x, ctx(x)))
  }
  subscripts <- array_subscripts(environment(), extents)
  if (length(subscripts) == length(extents)) {
    return(take_on_device(x, subscripts, drop))
  }
  check_within(subscripts, x)
  rearrange(list(x), function(x) do.call(`[`, c(list(x), subscripts, drop = drop)))
}

take_on_device <- function(x, subscripts, drop) {
  extents <- dim(x)
  positions <- Map(positions_along, subscripts, extents, seq_along(extents))
  for (i in order(lengths(positions) / extents)) {
    if (!identical(positions[[i]], seq_len(extents[[i]]))) {
      x <- mx.nd.take(x, positions[[i]] - 1, axis = -i)
    }
  }
  kept <- if (drop) dim(x)[dim(x) != 1] else dim(x)
  mx.nd.reshape(x, shape = if (length(kept) > 0) kept else 1)
}

#' @rdname mx.indexing
#' @export
`[<-.MXNDArray` <- function(x, ..., value) {
  if (!is_array(value)) abort_argument(value, "value", "numbers or an MXNDArray")
  subscripts <- array_subscripts(environment(), dim(x))
  check_within(subscripts, x)
  assign <- function(x, value = logical()) {
    do.call(`[<-`, c(list(x), subscripts, list(value = value)))
  }
  if (length(value) == 0) {
    return(rearrange(list(x), assign))
  }
  value <- if (is.mx.ndarray(value)) {
    mx.nd.array(value, ctx(x), mx.dtype(x))
  } else {
    native$nd_typed_array(value, "value", ctx(x), mx.dtype(x))
  }
  rearrange(list(x, value), assign)
}

# Gives what the R function `how` makes of the arrays, whose elements it may only move or repeat.
rearrange <- function(arrays, how) {
  ctx <- ctx(arrays[[1]])
  types <- unique(vapply(arrays, mx.dtype, ""))
  apply_to <- function(parts) check_not_empty(as_mx_error(do.call(how, parts)))
  if (length(types) == 1 && types != "int64") {
    return(mx.nd.array(apply_to(lapply(arrays, as.array)), ctx, types))
  }
  # R's numbers would round an int64, so R moves positions and the device fetches the elements.
  starts <- cumsum(as.double(lengths(arrays))) - lengths(arrays)
  positions <- Map(function(x, at) shaped_like(at + seq_len(length(x)) - 1, x), arrays, starts)
  vectors <- lapply(arrays, function(x) mx.nd.reshape(mx.nd.copyto(x, ctx), shape = -1))
  mx.nd.take(mx.nd.concat(vectors, dim = 0), apply_to(positions))
}

shaped_like <- function(values, x) if (length(dim(x)) > 1) array(values, dim(x)) else values

# Past the end of a vector, R would give NA or lengthen it.
check_within <- function(subscripts, x) {
  first <- subscripts[[1]]
  if (max(0, if (is.logical(first)) length(first) else first) > length(x)) {
    mx_abort(sprintf("A subscript is beyond the array's %.0f elements.", length(x)), "shape")
  }
}

# The values of a method's `...`, with TRUE for each that was left empty.
array_subscripts <- function(frame, extents) {
  count <- eval(quote(...length()), frame)
  if (count > 1 && count != length(extents)) {
    mx_abort(class = "shape", sprintf(
      "The array has dim %s, but there are %d subscripts.", format_dim(extents), count
    ))
  }
  lengths <- if (count > 1) extents else prod(extents)
  lapply(seq_len(max(count, 1)), function(i) {
    dot <- as.name(paste0("..", i))
    is_empty <- count == 0 || eval(call("missing", dot), frame)
    if (is_empty) TRUE else as_subscript(eval(dot, frame), lengths[[i]])
  })
}

as_subscript <- function(subscript, length) {
  if (is.mx.ndarray(subscript)) {
    values <- as.array(subscript)
    if (length(values) != length || !all(values %in% 0:1)) {
      mx_abort(sprintf(
        "An MXNDArray as a subscript must be a mask of %.0f ones and zeros. %s", length,
        "For positions, use as.array() on it."
      ))
    }
    return(values == 1)
  }
  if (!is.numeric(subscript) && !is.logical(subscript) && !is.null(subscript)) {
    abort_argument(subscript, "subscript", "numbers, logical values or a mask")
  }
  if (is.object(subscript)) subscript <- plain_numbers(subscript)
  if (anyNA(subscript)) mx_abort("A subscript has NA.")
  if (is.null(subscript)) integer() else subscript
}

positions_along <- function(subscript, extent, axis) {
  positions <- as_mx_error(seq_len(extent)[subscript])
  if (anyNA(positions)) {
    mx_abort(sprintf("Subscript %d is beyond its dimension's length, %.0f.", axis, extent), "shape")
  }
  check_not_empty(positions)
}

check_not_empty <- function(values) {
  if (length(values) == 0) {
    mx_abort("That selects nothing, but an MXNDArray has at least one element.", "shape")
  }
  values
}

# R's own complaint, without a call that holds the whole array.
as_mx_error <- function(code) {
  withCallingHandlers(code, error = function(error) {
    if (!inherits(error, "mxnet_error")) mx_abort(conditionMessage(error))
  })
}
