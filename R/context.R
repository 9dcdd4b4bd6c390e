#' Devices
#'
#' A context says where arrays live and work runs. Every CPU id is valid, and all of them share the
#' same memory and threads.
#'
#' @param dev.id The device's number, counting from 0.
#' @param new A context to use from now on wherever `ctx` is `NULL`.
#' @param x Any object.
#' @return A context, which is a list of `device`, `device_id` and `device_typeid`.
#'   `is.mx.context()` gives `TRUE` or `FALSE`.
#' @examples
#' mx.cpu()
#' is.mx.context(mx.ctx.default())
#' @export
mx.cpu <- function(dev.id = 0) {
  native$context_make(FALSE, dev.id)
}

#' @rdname mx.cpu
#' @export
mx.gpu <- function(dev.id = 0) {
  native$context_make(TRUE, dev.id)
}

#' @rdname mx.cpu
#' @export
mx.ctx.default <- function(new = NULL) {
  if (is.null(new)) native$context_default(NULL) else invisible(native$context_default(new))
}

#' @rdname mx.cpu
#' @export
is.mx.context <- function(x) {
  inherits(x, "MXContext")
}

#' @export
print.MXContext <- function(x, ...) {
  writeLines(context_name(x))
  invisible(x)
}

context_name <- function(x) sprintf("mx.%s(%s)", x$device, x$device_id)

#' Set the number of CPU threads
#'
#' The number starts as the environment variable `MXNET_NUM_THREADS`. Without that, it is the least
#' of the cores that R may use, a container's CPU quota, the CPUs that Slurm, Grid Engine, Torque or
#' LSF granted, `OMP_NUM_THREADS` and `OMP_THREAD_LIMIT`. Ranks on one machine divide what they
#' share. It is at most 2 under `R CMD check --as-cran`, and 1 in a forked process, such as a worker
#' of [parallel::mclapply()].
#'
#' @param n The number of threads, R's own included.
#' @return The previous number, invisibly.
#' @examples
#' previous <- mx.set.num.threads(1)
#' mx.set.num.threads(previous)
#' @export
mx.set.num.threads <- function(n) {
  previous <- native$threads_get()
  native$threads_set(n)
  invisible(previous)
}

#' Memory in use on a device
#'
#' R does not see this memory, so [gc()] and [object.size()] leave it out. The package runs R's
#' collector as the memory grows, so there is no need to call `gc()`.
#'
#' @param ctx A context, or `NULL` for [mx.ctx.default()].
#' @return A list of the bytes that are `live` (arrays that R has yet to collect included), the
#'   bytes `cached` for reuse, the `peak` of live bytes, and the number of `allocations` so far.
#' @examples
#' x <- mx.nd.zeros(c(1000, 1000))
#' mx.memory()$live
#' @export
mx.memory <- function(ctx = NULL) {
  native$memory_stats(ctx)
}

# The instruction sets that this processor has kernels for.
cpu_instruction_sets <- function() {
  native$isa_list()
}

# Gives the previous set. Executors keep the kernels that they have.
set_cpu_instruction_set <- function(name) {
  previous <- native$isa_get()
  native$isa_set(name)
  invisible(previous)
}
