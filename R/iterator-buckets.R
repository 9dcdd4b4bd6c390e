#' Iterate over sequences that are grouped by length
#'
#' Each batch comes from one bucket. A bucket's last batch is filled up with samples from its start,
#' which `$num.pad()` counts. Empty buckets are skipped.
#'
#' @param buckets A list, named by sequence length, of `list(data =, label =)`. `data` has dim
#'   `c(length, samples)`, or `c(features, length, samples)`. `label` has the samples last, and may
#'   be left out. Sequences that are shorter than their bucket end in `data.mask.element`.
#' @param batch.size The number of samples in a batch.
#' @param data.mask.element The value that pads the end of a sequence. With features, all of a
#'   step's must have it. Before the last real step it is an ordinary value.
#' @param shuffle Whether each reset reorders the batches and the samples of each bucket.
#' @param seed The orders follow from this number alone.
#' @return An [iterator][is.mx.dataiter] whose batches have `data`, `label` and `seq.mask`, which is
#'   the position of each sample's last real step. It has a field for each argument, and these:
#'   * `$bucket.names`, and named by those, `$batch.per.bucket` and `$last.batch.pad`.
#'   * `$bucketID`: the batch's number within its bucket, named by the bucket. `$bucket.plan` has
#'     that of each batch of this pass.
#'   * `$batch` counts batches, up to `$batch.per.epoch`, and `$epoch` counts passes from 1.
#' @seealso [mx.model.buckets()]
#' @examples
#' iter <- mx.io.bucket.iter(batch.size = 2, list(
#'   `2` = list(data = cbind(c(4, 1), c(3, 0)), label = c(0, 1)),
#'   `3` = list(data = c(2, 2, 5), label = 1)
#' ))
#' while (iter$iter.next()) print(list(iter$bucketID, iter$value()$seq.mask, iter$num.pad()))
#' @export
mx.io.bucket.iter <- function(buckets, batch.size, data.mask.element = 0, shuffle = FALSE,
                              seed = 123) {
  check_count(batch.size, min = 1)
  check_number(data.mask.element)
  check_count(seed, min = -Inf)
  iter <- list2env(list(
    buckets = buckets, bucket.names = names(buckets), batch.size = batch.size,
    data.mask.element = data.mask.element, shuffle = check_flag(shuffle), seed = seed
  ))
  bucket_iterator(iter, tidy_buckets(buckets, data.mask.element))
}

# Adds the methods and the counts to `iter`, which has the user's arguments.
bucket_iterator <- function(iter, buckets) {
  batch_size <- iter$batch.size
  sizes <- stats::setNames(numeric(length(iter$bucket.names)), iter$bucket.names)
  sizes[names(buckets)] <- vapply(buckets, function(bucket) length(bucket$seq.mask), 0)
  iter$batch.per.bucket <- ceiling(sizes / batch_size)
  iter$last.batch.pad <- iter$batch.per.bucket * batch_size - sizes
  turns <- rep(names(sizes), iter$batch.per.bucket)
  iter$batch.per.epoch <- length(turns)
  iter$epoch <- 1
  iter$batch <- 0
  orders <- NULL
  draws <- 0
  iter$.bookmark <- list(get = function() draws, set = function(position) draws <<- position[[1]])
  # The order in which to visit that many things.
  arrange <- function(count) {
    if (iter$shuffle) native$seeded_order(count, iter$seed, draws <<- draws + 1) else seq_len(count)
  }
  # The positions in the bucket's order that this batch covers, padding included.
  positions <- function() {
    if (is.null(iter$bucketID)) {
      mx_abort("Read a batch only after `$iter.next()` has returned TRUE.")
    }
    (iter$bucketID - 1) * batch_size + seq_len(batch_size)
  }
  iter$reset <- function() {
    if (is_order_fixed()) {
      drawn <- draws
      on.exit(draws <<- drawn)
      draws <<- 0
    } else if (iter$batch > 0) {
      iter$epoch <- iter$epoch + 1
    }
    shuffled <- turns[arrange(length(turns))]
    numbers <- stats::ave(seq_along(turns), shuffled, FUN = seq_along)
    iter$bucket.plan <- stats::setNames(numbers, shuffled)
    orders <<- lapply(sizes[names(buckets)], arrange)
    iter$batch <- 0
    iter$bucketID <- NULL
    invisible()
  }
  iter$iter.next <- function() {
    iter$batch <- iter$batch + 1
    iter$bucketID <- if (iter$batch <= length(turns)) iter$bucket.plan[iter$batch]
    !is.null(iter$bucketID)
  }
  iter$value <- function() {
    at <- positions()
    bucket <- names(iter$bucketID)
    lapply(buckets[[bucket]], take_samples, orders[[bucket]][(at - 1) %% sizes[[bucket]] + 1])
  }
  iter$num.pad <- function() sum(positions() > sizes[names(iter$bucketID)])
  iter$finalize <- function() invisible()
  iter$reset()
  structure(iter, class = c("BucketIter", "Rcpp_MXArrayDataIter"))
}

#' @export
print.BucketIter <- function(x, ...) {
  if (isS4(x)) {
    return(NextMethod())
  }
  cat(sprintf("<MXNet bucket iterator: %d batches of %d>\n", x$batch.per.epoch, x$batch.size))
  invisible(x)
}

take_samples <- function(x, samples) {
  leading <- utils::head(dim_of(x), -1)
  width <- prod(leading)
  values <- x[rep((samples - 1) * width, each = width) + seq_len(width)]
  mx.nd.array(array(values, c(leading, length(samples))), mx.cpu())
}

# The buckets that have samples, as lists of the R arrays `data`, `label` and `seq.mask`.
tidy_buckets <- function(buckets, mask) {
  if (!is_named_list(buckets) || anyNA(names(buckets)) || anyDuplicated(names(buckets))) {
    abort_argument(buckets, "buckets", "a list that is named by sequence length, each name once")
  }
  args <- sprintf("buckets[[\"%s\"]]", names(buckets))
  buckets <- Map(bucket_fields, buckets, args)
  is_filled <- vapply(buckets, function(bucket) length(bucket$data) > 0, NA)
  if (!any(is_filled)) mx_abort("`buckets` has no samples.", "shape")
  buckets <- buckets[is_filled]
  if (length(unique(lapply(buckets, names))) > 1) {
    mx_abort("Some buckets have a `label` and some do not.")
  }
  rank <- max(2, vapply(buckets, function(bucket) length(dim(bucket$data)), 0))
  Map(complete_bucket, buckets, names(buckets), args[is_filled], rank, mask)
}

bucket_fields <- function(bucket, arg) {
  # sapply() over no sequences gives a list, and unlist() gives NULL.
  if (is_array_list(bucket) && "data" %in% names(bucket) && length(bucket[["data"]]) == 0) {
    return(list())
  }
  fields <- sequence_fields(bucket, arg, "data")
  lapply(fields, function(x) if (is.mx.ndarray(x)) as.array(x) else x)
}

# MXNet read such a list with `$`, so a longer name, such as `labels`, matches too.
sequence_fields <- function(x, arg, needed) {
  fields <- if (is_array_list(x)) {
    lapply(c(data = "data", label = "label"), function(name) x[[name, exact = FALSE]])
  }
  fields <- mx.util.filter.null(as.list(fields))
  if (!all(needed %in% names(fields))) abort_argument(x, arg, "`list(data =, label =)`")
  Map(plain_numbers, fields, paste0(arg, "$", names(fields)))
}

complete_bucket <- function(bucket, name, arg, rank, mask) {
  # Subsetting drops the dimension of a lone sample, or of a lone step.
  if (is.atomic(bucket$data) && length(dim_of(bucket$data)) < rank) {
    dims <- dim_of(bucket$data)
    dim(bucket$data) <- if (name == "1") append(dims, 1, length(dims) - 1) else c(dims, 1)
  }
  label <- bucket$label
  if (is.numeric(label) && sample_count(bucket$data) == 1 && sample_count(label) != 1) {
    dim(bucket$label) <- c(dim_of(label), 1)
  }
  check_arrays(bucket, arg)
  is_step <- bucket$data != mask
  if (rank > 2) is_step <- colSums(is_step, dims = rank - 2) > 0
  # An earlier step counts, whatever it holds, so each real step overwrites the length so far.
  real <- which(is_step, arr.ind = TRUE)
  c(bucket, list(seq.mask = replace(numeric(ncol(is_step)), real[, 2], real[, 1])))
}

# That the fields of `arg` hold finite numbers for the same samples, as an iterator demands.
check_arrays <- function(fields, arg) {
  array_iterator(stats::setNames(fields, paste0(arg, "$", names(fields))), 1, share = TRUE)
  invisible(fields)
}
