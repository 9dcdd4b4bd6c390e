#' Create a key-value store
#'
#' A store holds arrays that several devices share, under whole-number keys. It has:
#'
#' * `$init(keys, arrays)`, which stores a copy of each array.
#' * `$push(keys, per.device.lists, priority)`, which takes a list of arrays for each device and
#'   sums over the devices. The sum replaces the stored value, or with an optimizer is its gradient.
#' * `$pull(keys, per.device.lists, priority)`, which writes the stored values into the arrays.
#' * `$set.optimizer(optimizer)`, `$type` and `$update.on.kvstore`.
#' * `$rank`, counting from 0, and `$num.workers`, the number of processes that share the store.
#'
#' `priority` has no effect. Ranks may train on different data once the script has read `$rank`.
#'
#' A distributed store is shared by the processes that `mpirun` or `srun` started. `$init()` keeps
#' rank 0's arrays, and `$push()` sums over all ranks, so every rank must call those two in the same
#' order. In a process that was started alone, it works as a local store and needs no MPI.
#'
#' @param type `"local"`, `"device"`, `"local_update_cpu"`, `"local_allreduce_cpu"`,
#'   `"local_allreduce_device"` or `"nccl"`, which differ only in
#'   [training on several devices][mx.model.FeedForward.create]. Or the distributed `"dist_sync"` or
#'   `"dist_device_sync"`.
#' @return An `Rcpp_MXKVStore`.
#' @examples
#' store <- mx.kv.create()
#' store$init(1, list(mx.nd.zeros(2)))
#' store$push(1, list(list(mx.nd.ones(2)), list(mx.nd.ones(2))))
#' total <- mx.nd.zeros(2)
#' store$pull(1, list(list(total)))
#' total
#' @export
mx.kv.create <- function(type = "local") {
  handle <- native$kv_create(type)
  update <- NULL
  structure(class = "Rcpp_MXKVStore", list(
    type = type, rank = native$kv_rank(handle), num.workers = native$kv_workers(handle),
    update.on.kvstore = !startsWith(type, "local_allreduce"),
    init = function(keys, arrays) {
      arrays <- one_for_each_key(arrays, keys, "arrays")
      for (i in seq_along(keys)) native$kv_init(handle, keys[[i]], arrays[[i]])
    },
    push = function(keys, per.device.lists, priority = 0) {
      parts <- group_by_key(per.device.lists, keys)
      for (i in seq_along(keys)) native$kv_push(handle, keys[[i]], parts[[i]], update)
    },
    pull = function(keys, per.device.lists, priority = 0) {
      parts <- group_by_key(per.device.lists, keys)
      for (i in seq_along(keys)) native$kv_pull(handle, keys[[i]], parts[[i]])
    },
    set.optimizer = function(optimizer) {
      refuse_global_norm(native_optimizer(check_optimizer(optimizer)))
      update <<- keyed_updater(optimizer_for_run(optimizer))
      invisible()
    }
  ))
}

is.MXKVStore <- function(x) {
  inherits(x, "Rcpp_MXKVStore")
}

# Training trusts a script that has asked for its rank to give each rank other data on purpose.
rank_use <- list2env(list(was_read = FALSE), parent = emptyenv())

#' @export
`$.Rcpp_MXKVStore` <- function(x, name) {
  x[[name, exact = FALSE]]
}

#' @export
`[[.Rcpp_MXKVStore` <- function(x, i, exact = TRUE) {
  if (identical(i, "rank")) rank_use$was_read <- TRUE
  .subset2(x, i, exact = exact)
}

#' @export
print.Rcpp_MXKVStore <- function(x, ...) {
  cat(sprintf("<MXNet key-value store: %s>\n", x$type))
  invisible(x)
}

one_for_each_key <- function(arrays, keys, arg) {
  if (!is.numeric(keys)) abort_argument(keys, "keys", "whole numbers")
  if (is.mx.ndarray(arrays)) arrays <- list(arrays)
  if (!is.list(arrays) || length(arrays) != length(keys)) {
    abort_argument(arrays, arg, sprintf("a list of %d arrays, one for each key", length(keys)))
  }
  arrays
}

group_by_key <- function(per.device.lists, keys) {
  devices <- lapply(seq_along(check_list(per.device.lists)), function(i) {
    one_for_each_key(per.device.lists[[i]], keys, sprintf("per.device.lists[[%d]]", i))
  })
  lapply(seq_along(keys), function(i) mx.util.filter.null(lapply(devices, `[[`, i)))
}

# Each key has an optimizer state of its own, made when it is first pushed.
keyed_updater <- function(optimizer) {
  force(optimizer)
  updaters <- list()
  function(key, weight, gradient) {
    key <- sprintf("%.0f", key)
    if (is.null(updaters[[key]])) updaters[[key]] <<- new_updater(optimizer, list(weight))
    updaters[[key]](list(weight), list(gradient))[[1]]
  }
}

# One device in one process has nothing to share, so it gets no store.
mx.model.create.kvstore <- function(kvstore, arg.params, ndevice, verbose = TRUE) {
  if (is.MXKVStore(kvstore)) {
    return(kvstore)
  }
  store <- mx.kv.create(check_string(kvstore))
  if (check_count(ndevice, min = 1) > 1 || store$num.workers > 1) store
}
