#' Create arrays
#'
#' An `MXNDArray` holds numbers of one [type][mx.dtype] on a device. It has [dim()], [length()],
#' [as.array()], [as.matrix()], [as.numeric()], [as.data.frame()], [t()], [str()], [summary()] and
#' [all.equal()] methods, [arithmetic][mx.arithmetic], [mathematical functions][mx.math],
#' [indexing][mx.indexing], [joining][mx.binding] and [matrix algebra][mx.matrices]. The `mx.nd.*`
#' functions compute with such arrays, and accept R arrays in their place.
#'
#' Assignment does not copy an array, so writing to it with `out =` changes it under every name.
#' Arrays survive [saveRDS()] and [save()] in any format, and the trip to a cluster worker. They
#' arrive on the CPU. A hash, such as that of `digest::digest()`, follows their contents.
#'
#' @param src.array,src A numeric or logical vector, matrix or array, or an `MXNDArray`. `NA`
#'   becomes `NaN`, and numbers with a class, such as `integer64`, give their values.
#'   `is.mx.ndarray()` takes any object.
#' @param shape The dimensions, as [dim()] gives them. Samples run along the last one.
#' @param ctx A context, or `NULL` for [mx.ctx.default()].
#' @param dtype The [type][mx.dtype] of the elements. With `NULL`, an `MXNDArray` keeps its type,
#'   and R's numbers become `"float32"`. Only R's integers and `integer64` get a wider type, where
#'   float32 would change one. A number that an integer type cannot hold is an error.
#' @param nd An `MXNDArray`.
#' @return A new `MXNDArray`. `is.mx.ndarray()` gives `TRUE` or `FALSE`, and `ctx()` the array's
#'   context.
#' @aliases MXNDArray
#' @examples
#' x <- mx.nd.array(matrix(1:6, 2))
#' as.array(x * 2 + mx.nd.ones(c(2, 3)))
#' ctx(mx.nd.copyto(x, mx.cpu(1)))
#' @export
mx.nd.array <- function(src.array, ctx = NULL, dtype = NULL) {
  if (is_traced(src.array)) {
    mx.nd.Cast(mx.nd.copyto(src.array, ctx), c(dtype, mx.dtype(src.array))[[1]])
  } else if (!is.mx.ndarray(src.array)) {
    native$nd_typed_array(src.array, "src.array", ctx, dtype)
  } else if (is.null(dtype)) {
    native$nd_array(src.array, "src.array", ctx)
  } else {
    mx.nd.identity(src.array, out = mx.nd.zeros(dim(src.array), ctx, dtype))
  }
}

#' @rdname mx.nd.array
#' @export
mx.nd.zeros <- function(shape, ctx = NULL, dtype = "float32") {
  native$nd_zeros(shape, ctx, dtype)
}

#' @rdname mx.nd.array
#' @export
mx.nd.ones <- function(shape, ctx = NULL, dtype = "float32") {
  shape <- native$checked_dim(shape)
  native$nd_invoke("_ones", list(shape = shape, ctx = check_context(ctx), dtype = dtype))
}

#' @rdname mx.nd.array
#' @export
mx.nd.copyto <- function(src, ctx) {
  if (!is_traced(src)) {
    return(native$nd_array(src, "src", ctx))
  }
  if (!is.null(ctx) && check_context(ctx)$device != native$nd_context(src)$device) {
    refuse_trace("A transformed function runs on one device, so it cannot copy to another.")
  }
  mx.nd.identity(src)
}

#' @rdname mx.nd.array
#' @export
is.mx.ndarray <- function(src.array) {
  inherits(src.array, "MXNDArray")
}

# Scripts reach these two through `:::`.
is.MXNDArray <- is.mx.ndarray

mx.nd.internal.empty <- function(shape, ctx = NULL) {
  mx.nd.zeros(shape, ctx)
}

#' @rdname mx.nd.array
#' @export
ctx <- function(nd) {
  native$nd_context(nd)
}

#' Take a run of samples
#'
#' This is not the operator `slice`, which is [mx.nd.crop()].
#'
#' @param x An array.
#' @param begin,end Positions along the last dimension, counting from 0. The run stops before `end`.
#' @return An `MXNDArray` that shares the memory of `x`.
#' @examples
#' mx.nd.slice(mx.nd.array(matrix(1:8, 2)), 1, 3)
#' @export
mx.nd.slice <- function(x, begin, end) {
  if (is_traced(x)) mx.nd.slice.axis(x, 0, begin, end) else native$nd_slice(x, begin, end)
}

#' Save and load arrays
#'
#' A name that ends in `.safetensors` is saved in that format, which PyTorch and most other
#' libraries read. Any other is saved in the `.params` format of MXNet up to 1.9.1, and not the
#' zipped one of 2.0. Loading tells the format from the contents. A save that fails leaves the
#' earlier file as it was.
#'
#' Both formats keep all nine [types][mx.dtype()], and Python sees the dimensions in reverse order.
#' A safetensors file may have a header of up to 16 MiB, which is about 150,000 arrays. Its metadata
#' is skipped, a scalar gets the dim 1, and any other type, such as `I16` or `F8_E4M3`, is an error.
#'
#' @param ndarray An array, or a list of arrays with or without names. For safetensors, a list with
#'   names.
#' @param filename The file's path.
#' @return `mx.nd.load()` always gives a list, of arrays on the CPU.
#' @examples
#' file <- tempfile()
#' mx.nd.save(list(weight = mx.nd.ones(c(2, 2))), file)
#' mx.nd.load(file)
#'
#' file <- tempfile(fileext = ".safetensors")
#' mx.nd.save(list(weight = mx.nd.array(1:3, dtype = "bfloat16")), file)
#' mx.nd.load(file)
#' @export
mx.nd.save <- function(ndarray, filename) {
  if (has_safetensors_name(filename)) {
    save_safetensors(ndarray, filename)
  } else {
    native$nd_save(ndarray, filename)
  }
}

#' @rdname mx.nd.save
#' @export
mx.nd.load <- function(filename) {
  if (is_safetensors(filename)) load_safetensors(filename) else native$nd_load(filename)
}

#' Collect batches into one R array
#'
#' @return A list of two functions. `push(nd)` adds a copy of an array, and `get()` gives an R array
#'   of all that were added, joined along the last dimension.
#' @examples
#' packer <- mx.nd.arraypacker()
#' packer$push(mx.nd.zeros(c(2, 3)))
#' packer$push(mx.nd.ones(c(2, 1)))
#' packer$get()
#' @export
mx.nd.arraypacker <- function() {
  batches <- list()
  sample_dim <- NULL
  push <- function(nd) {
    if (!is.mx.ndarray(nd)) nd <- native$nd_array(nd, "nd", mx.cpu())
    leading <- utils::head(dim(nd), -1)
    if (length(batches) > 0 && !identical(leading, sample_dim)) {
      mx_abort(class = "shape", sprintf(
        "`nd` has dim %s, but the arrays before it have dim %s.",
        paste(dim(nd), collapse = " x "), paste(c(sample_dim, "n"), collapse = " x ")
      ))
    }
    sample_dim <<- leading
    batches[[length(batches) + 1]] <<- as.array(nd)
    invisible()
  }
  get <- function() {
    values <- as.numeric(unlist(batches))
    if (length(sample_dim) > 0) dim(values) <- c(sample_dim, length(values) / prod(sample_dim))
    values
  }
  list(push = push, get = get)
}

#' @export
dim.MXNDArray <- function(x) {
  native$nd_dim(x)
}

#' @export
length.MXNDArray <- function(x) {
  native$nd_length(x)
}

#' @export
as.array.MXNDArray <- function(x, ...) {
  native$nd_values(x)
}

#' @export
as.matrix.MXNDArray <- function(x, ...) {
  if (length(dim(x)) > 2) abort_no_matrix(x, "as.array()")
  as.matrix(as.array(x))
}

#' @export
as.vector.MXNDArray <- function(x, mode = "any") {
  as.vector(as.array(x), mode)
}

#' @export
as.double.MXNDArray <- function(x, ...) {
  as.double(as.array(x))
}

#' @export
as.integer.MXNDArray <- function(x, ...) {
  as.integer(as.array(x))
}

#' @export
as.logical.MXNDArray <- function(x, ...) {
  as.logical(as.array(x))
}

#' @export
as.data.frame.MXNDArray <- function(x, ..., nm = deparse1(substitute(x))) {
  values <- native$nd_values(x)
  if (is.array(values)) as.data.frame(values, ...) else as.data.frame(values, ..., nm = nm)
}

abort_no_matrix <- function(x, advice) {
  mx_abort(class = "shape", sprintf(
    "`x` has dim %s, so it is no matrix. Use %s.", format_dim(dim(x)), advice
  ))
}

#' @export
print.MXNDArray <- function(x, ...) {
  if (mx.dtype(x) == "int64") {
    values <- noquote(reshaped(native$nd_integer_text(x), dim(x)), right = TRUE)
  } else {
    values <- as.array(x)
  }
  print(values, ...)
  cat(sprintf("<MXNDArray of %s on %s>\n", mx.dtype(x), context_name(ctx(x))))
  invisible(x)
}

#' @export
summary.MXNDArray <- function(object, ...) {
  summary(as.array(object), ...)
}

#' @importFrom utils str
#' @export
str.MXNDArray <- function(object, ...) {
  type <- if (mx.dtype(object) == "float32") "" else paste0(" of ", mx.dtype(object))
  cat(sprintf(" MXNDArray [%s]%s on ", toString(paste0("1:", dim(object))), type))
  print(ctx(object))
  invisible()
}

#' @method all.equal MXNDArray
#' @export
all.equal.MXNDArray <- function(target, current, tolerance = 1e-6, ...) {
  if (!is.mx.ndarray(current)) {
    return(sprintf("target is an MXNDArray, current is %s", describe_value(current)))
  }
  all.equal(as.array(target), as.array(current), tolerance = tolerance, ...)
}
