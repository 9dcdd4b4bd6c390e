# Naming a backend demands its device, so a broken one fails the tests instead of skipping them.
has_gpu <- function() nzchar(Sys.getenv("MXNET_GPU_BACKEND")) || mx.gpu.count() > 0

skip_without_gpu <- function() {
  testthat::skip_if_not(has_gpu(), "There is no GPU. MXNET_GPU_BACKEND=opencl admits PoCL.")
}

# Only the checks of CUDA ask for this, since a machine without cuDNN is slower but not wrong.
forbids_fallbacks <- function() nzchar(Sys.getenv("MXNET_TEST_NO_FALLBACKS"))

without_fallbacks <- function(code) {
  if (!forbids_fallbacks()) {
    return(code)
  }
  list_them <- function() do.call(paste, mx.info()$fallbacks)
  before <- list_them()
  value <- code
  testthat::expect_identical(setdiff(list_them(), before), character(), label = "New fallbacks")
  value
}
