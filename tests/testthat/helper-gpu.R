# Naming a backend demands its device, so a broken one fails the tests instead of skipping them.
has_gpu <- function() nzchar(Sys.getenv("MXNET_GPU_BACKEND")) || mx.gpu.count() > 0

skip_without_gpu <- function() {
  testthat::skip_if_not(has_gpu(), "There is no GPU. MXNET_GPU_BACKEND=opencl admits PoCL.")
}
