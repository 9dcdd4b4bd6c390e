#' Count the GPUs
#'
#' Counts CUDA cards, or OpenCL GPUs where there are none. Setting the environment variable
#' `MXNET_GPU_BACKEND` to `"cuda"` or `"opencl"` allows only that one, and `"opencl"` then admits
#' devices that are not GPUs. The search is made once in a session.
#'
#' Counting starts the GPU's driver, after which forked processes, such as the workers of
#' [parallel::mclapply()], cannot use a GPU.
#'
#' @return The number of GPUs, which [mx.gpu()] numbers from 0.
#' @seealso [mx.info()] says why a GPU is missing.
#' @examples
#' if (mx.gpu.count() > 0) mx.gpu() else mx.cpu()
#' @export
mx.gpu.count <- function() {
  length(native$gpu_survey()$gpus)
}

#' Describe this installation
#'
#' Reports what the package was built with, which GPU libraries it found and where, the devices, and
#' what to do about anything missing. Include it in a bug report.
#'
#' @return A list that prints as a report. It has the package's `version`, the `blas` library, the
#'   CPU's `instruction.set` and `threads`, the `image.formats` that it reads, the `gpu.backend` in
#'   use (`""` if none), the `gpus`, what each of the `backends` found, the folder of the
#'   `kernel.cache` (`""` if it is off), and the `fallbacks`. That is a data frame of the times in
#'   this session that a CUDA card took a slow path, with their `kind`, `count` and `reason`.
#' @seealso [mx.selftest()] checks that a device computes correctly.
#' @examples
#' mx.info()
#' @export
mx.info <- function() {
  cpu <- list(
    version = unname(getNamespaceVersion("mxnet")), blas = native$blas_name(),
    instruction.set = native$isa_get(), threads = native$threads_get(),
    image.formats = native$image_formats()
  )
  fallbacks <- list(fallbacks = as.data.frame(native$gpu_fallbacks()))
  structure(c(cpu, native$gpu_survey(), fallbacks), class = "MXInfo")
}

#' @export
print.MXInfo <- function(x, ...) {
  gpus <- vapply(x$gpus, function(gpu) {
    memory <- sprintf("%.1f GiB", gpu$memory / 2^30)
    toString(c(gpu$name, memory, gpu$details, if (!gpu$float64) "no float64"))
  }, "")
  writeLines(c(
    sprintf("mxnet %s on R %s, %s", x$version, getRversion(), R.version$platform),
    sprintf("mx.cpu(): %s kernels, threads: %d, BLAS: %s", x$instruction.set, x$threads, x$blas),
    sprintf("mx.gpu(%d): %s", seq_along(gpus) - 1L, gpus),
    if (length(gpus) == 0) "mx.gpu(): none is available",
    paste("Image formats:", if (length(x$image.formats) > 0) toString(x$image.formats) else "none"),
    paste("Kernel cache:", if (nzchar(x$kernel.cache)) x$kernel.cache else "off"),
    unlist(lapply(x$backends, format_backend, x$gpu.backend)),
    if (length(gpus) > 0) format_fallbacks(x$fallbacks)
  ))
  invisible(x)
}

format_fallbacks <- function(fallbacks) {
  c(
    "", sprintf("Fallbacks to slower paths: %.0f", sum(fallbacks$count)),
    sprintf("  %s (%.0f): %s", fallbacks$kind, fallbacks$count, fallbacks$reason)
  )
}

format_backend <- function(backend, chosen) {
  status <- if (!backend$built) {
    "not built. To use it, install its headers, and then the package again."
  } else if (!backend$searched) {
    "built, and passed over"
  } else if (backend$name == chosen) {
    "in use"
  } else {
    "built, with no usable device"
  }
  c(
    "", sprintf("Backend %s: %s", backend$name, status),
    unlist(lapply(backend$components, format_component))
  )
}

format_component <- function(component) {
  name <- paste0("  ", component$name, if (component$optional) " (optional)", ": ")
  if (nzchar(component$problem)) {
    return(c(paste0(name, component$problem), sprintf("    tried %s", component$tried)))
  }
  facts <- c("found", component$version, component$path)
  paste0(name, toString(facts[nzchar(facts)]))
}
