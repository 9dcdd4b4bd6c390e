#' Data iterators
#'
#' An iterator hands out batches through four methods. `$reset()` goes back to the start,
#' `$iter.next()` moves to the next batch and says whether there is one, `$value()` gives that batch
#' as a named list of arrays with the samples last, and `$num.pad()` says how many samples at its
#' end only fill it up. Without that method, none do.
#'
#' To write your own, define those methods in a reference class that contains
#' `"Rcpp_MXArrayDataIter"`, or put that class on a list of functions.
#'
#' @param x Any object.
#' @param iter An iterator. It is reset before and afterwards.
#' @param field The name of an array in each batch, such as `"label"`.
#' @return `is.mx.dataiter()` gives `TRUE` or `FALSE`. `mx.io.extract()` gives an R array of one
#'   field's samples, without the padding. They are in the order that `predict()` gives: for an
#'   iterator of this package that shuffles each epoch, the order of its first.
#' @seealso [mx.io.arrayiter()], [mx.io.MNISTIter()]
#' @examples
#' Doubled <- setRefClass("Doubled",
#'   contains = "Rcpp_MXArrayDataIter", fields = "inner",
#'   methods = list(
#'     reset = function() inner$reset(),
#'     iter.next = function() inner$iter.next(),
#'     value = function() lapply(inner$value(), `*`, 2),
#'     num.pad = function() inner$num.pad()
#'   )
#' )
#' iter <- Doubled$new(inner = mx.io.arrayiter(1:5, 1:5, batch.size = 2))
#' is.mx.dataiter(iter)
#' mx.io.extract(iter, "label")
#' @aliases Rcpp_MXArrayDataIter-class
#' @export
is.mx.dataiter <- function(x) {
  inherits(x, c("Rcpp_MXArrayDataIter", "Rcpp_MXNativeDataIter"))
}

#' @importFrom methods new setRefClass
#' @exportClass Rcpp_MXArrayDataIter
NULL

setRefClass("Rcpp_MXArrayDataIter", methods = list(finalize = function() NULL))

#' @rdname is.mx.dataiter
#' @export
mx.io.extract <- function(iter, field) {
  if (!is.mx.dataiter(iter)) abort_argument(iter, "iter", "a data iterator")
  check_string(field)
  packer <- mx.nd.arraypacker()
  with_fixed_order(iter, {
    iter$reset()
    while (iter$iter.next()) {
      batch <- iter$value()
      values <- batch[[check_choice(field, names(batch))]]
      if (!is.mx.ndarray(values)) values <- native$nd_array(values, field, mx.cpu())
      samples <- utils::tail(dim(values), 1)
      padding <- check_count(batch_padding(iter), "iter$num.pad()", max = samples)
      if (padding < samples) packer$push(mx.nd.slice(values, 0, samples - padding))
    }
  })
  iter$reset()
  packer$get()
}

# MXNet's training never asked for the padding, so users' iterators may lack the method.
batch_padding <- function(iter) {
  # A reference object has a method in its environment only after its first use.
  has_method <- !isS4(iter) || "num.pad" %in% c(ls(iter), ls(iter$getClass()@refMethods))
  method <- if (has_method) iter$num.pad
  if (is.function(method)) max(method(), 0) else 0
}

# The handles that with_fixed_order() has reached, or NULL outside it.
fixed_order <- new.env(parent = emptyenv())

# Evaluates `code` while the package's iterators keep to the order of their first epoch, so that
# predictions can be paired with extracted labels. That includes those inside a user's iterator,
# which join in when they are reset.
with_fixed_order <- function(iter, code) {
  if (!is_order_fixed()) {
    fixed_order$handles <- list()
    on.exit({
      handles <- fixed_order$handles
      fixed_order$handles <- NULL
      for (handle in handles) native$iterator_fix_order(handle, FALSE)
    })
  }
  handle <- if (is.mx.dataiter(iter)) native_iterator(iter)
  if (!is.null(handle)) fix_order(handle)
  code
}

is_order_fixed <- function() {
  !is.null(fixed_order$handles)
}

fix_order <- function(handle) {
  native$iterator_fix_order(handle, TRUE)
  fixed_order$handles <- unique(c(fixed_order$handles, handle))
}

#' Iterate over arrays
#'
#' The arrays are copied once, in single precision. The last batch is filled up with the samples
#' that the batch before had in those places.
#'
#' When training on a GPU, data of up to 1 GiB is kept on the card. Set the environment variable
#' `MXNET_GPU_RESIDENT_DATA` to `0` to send each batch instead.
#'
#' @param data,label Vectors, arrays or `MXNDArray`s, with the samples in the last dimension.
#'   `label` may be `NULL`. `NA` is carried as `NaN`, for an iterator of your own to fill in: a
#'   network refuses it.
#' @param batch.size The number of samples in a batch.
#' @param shuffle Whether to shuffle the samples. This happens once, so that [mx.io.extract()] and
#'   `predict()` see the same order.
#' @return An [iterator][is.mx.dataiter] with the fields `data` and `label`.
#' @examples
#' iter <- mx.io.arrayiter(matrix(1:10, 2), 1:5, batch.size = 2)
#' while (iter$iter.next()) print(iter$value()$label)
#' @export
mx.io.arrayiter <- function(data, label = NULL, batch.size = 128, shuffle = FALSE) {
  fields <- list(data = data)
  fields$label <- label
  batch.size <- check_size(batch.size, min = 1)
  shuffle <- if (check_flag(shuffle)) "once" else "never"
  array_iterator(fields, batch.size, shuffle, must_be_finite = FALSE)
}

#' Iterate over files in MNIST's format
#'
#' Reads IDX files of images and labels, plain or gzipped. Pixels are divided by 256. The order is
#' the same after each reset. The last batch is padded, where Apache MXNet dropped it.
#'
#' @param ... Parameters, by their whole names, with dots or underscores. An unknown one is a
#'   warning.
#'
#'   * `image`, `label`: the files, by default `"./train-images-idx3-ubyte"` and
#'     `"./train-labels-idx1-ubyte"`.
#'   * `batch.size`: the number of samples in a batch, by default 128.
#'   * `shuffle`: whether to shuffle, by default `TRUE`.
#'   * `seed`: fixes the order. Without it, [set.seed()] or [mx.set.seed()] does.
#'   * `flat`: `TRUE` makes each image a vector, and not an array of dim `c(width, height, 1)`.
#'   * `num.parts`, `part.index`: read only one of several equal parts, counted from 0.
#'   * `silent`: `TRUE` loads without a message.
#'   * `data.shape`, `prefetch.buffer`, `ctx`, `dtype`: accepted, with no effect.
#' @return An [iterator][is.mx.dataiter] with the fields `data` and `label`.
#' @examples
#' image <- tempfile()
#' label <- tempfile()
#' writeBin(as.raw(c(0, 0, 8, 3, 0, 0, 0, 3, 0, 0, 0, 2, 0, 0, 0, 2, 1:12)), image)
#' writeBin(as.raw(c(0, 0, 8, 1, 0, 0, 0, 3, 7, 8, 9)), label)
#' iter <- mx.io.MNISTIter(image = image, label = label, batch.size = 2, shuffle = FALSE)
#' mx.io.extract(iter, "label")
#' @export
mx.io.MNISTIter <- function(...) {
  options <- known_options(list(...), native$mnist_parameter_names())
  files <- list(image = "./train-images-idx3-ubyte", label = "./train-labels-idx1-ubyte")
  is_file <- names(options) %in% names(files)
  files[names(options)[is_file]] <- options[is_file]
  is_ordered <- is.atomic(options[["shuffle"]]) && isTRUE(options[["shuffle"]] == 0)
  if (is.null(options[["seed"]]) && !is_ordered) draw_seed()
  handle <- native$iterator_over_mnist(files$image, files$label, options[!is_file])
  wrap_iterator(handle, "Rcpp_MXNativeDataIter")
}

# Scripts pass readers parameters that they never had, so those are dropped with a warning.
known_options <- function(options, known) {
  if (sum(nzchar(names(options))) < length(options)) mx_abort("Every argument must have a name.")
  is_known <- chartr(".", "_", as.character(names(options))) %in% known
  if (!all(is_known)) {
    mx_warn(class = "argument", sprintf(
      "Ignoring %s. The parameters are %s.",
      toString(sprintf("`%s`", names(options)[!is_known])), toString(chartr("_", ".", known))
    ))
  }
  options[is_known]
}

# `fields` is a named list of R arrays or MXNDArrays, with the samples last. They are copied,
# unless `share` allows using an MXNDArray as it is.
array_iterator <- function(fields, batch_size, shuffle = c("never", "once", "always"),
                           share = FALSE, must_be_finite = TRUE) {
  shuffle <- shuffle[[1]]
  if (shuffle != "never") draw_seed()
  made <- native$iterator_over_arrays(fields, batch_size, shuffle, share)
  iter <- wrap_iterator(made$handle, "Rcpp_MXArrayDataIter",
    dimnames = lapply(fields, sample_dimnames), flaws = stats::setNames(made$flaws, names(fields))
  )
  if (must_be_finite) check_finite_fields(iter)
  iter
}

# The names of the samples themselves are left out.
sample_dimnames <- function(x) {
  names <- dimnames(x)
  if (!is.null(names)) names[length(names)] <- list(NULL)
  names
}

# For the fields that are about to feed a network. An array iterator found their flaws when it was
# made, and the readers of files have none.
check_finite_fields <- function(iter, fields = NULL) {
  flaws <- if (!is.null(native_iterator(iter))) iter[[".flaws"]]
  if (!is.null(fields)) flaws <- flaws[names(flaws) %in% fields]
  if (any(nzchar(flaws))) mx_abort(flaws[nzchar(flaws)][[1]])
  invisible(iter)
}

# An environment and no reference object, which takes a hundred times as long to make. It is locked
# because training goes straight to the handle, and would pass over a replaced method.
wrap_iterator <- function(handle, class, dimnames = NULL, flaws = NULL) {
  # An unevaluated argument would keep the caller's frame alive, and its copy of the data.
  force(handle)
  iter <- list2env(parent = emptyenv(), list(
    .handle = handle,
    .dimnames = dimnames,
    .flaws = flaws,
    reset = function() {
      if (is_order_fixed()) fix_order(handle)
      invisible(native$iterator_reset(handle))
    },
    iter.next = function() .Call(native$iterator_next, handle),
    value = function() .Call(native$iterator_value, handle),
    num.pad = function() native$iterator_padding(handle),
    # A wrapper's finalizer calls this while others may still be using the iterator.
    finalize = function() invisible()
  ))
  class(iter) <- class
  lockEnvironment(iter, bindings = TRUE)
  iter
}

# The handle that C++ can drive, or NULL for an iterator that is written in R.
native_iterator <- function(iter) {
  if (is.environment(iter) && !isS4(iter)) iter[[".handle"]]
}

#' @export
print.Rcpp_MXArrayDataIter <- function(x, ...) {
  handle <- native_iterator(x)
  if (is.null(handle)) {
    return(NextMethod())
  }
  dims <- vapply(native$iterator_dims(handle), paste, "", collapse = " x ")
  writeLines(c("<MXNet data iterator>", paste0(names(dims), ": ", dims)))
  invisible(x)
}

#' @export
print.Rcpp_MXNativeDataIter <- print.Rcpp_MXArrayDataIter
