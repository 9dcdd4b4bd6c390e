test_that("mx.info() reports the devices that mx.gpu.count() counts", {
  info <- mx.info()
  expect_length(info$gpus, mx.gpu.count())
  expect_equal(nzchar(info$gpu.backend), mx.gpu.count() > 0)
  expect_equal(vapply(info$backends, `[[`, "", "name"), c("cuda", "opencl"))
  expect_output(print(info), paste("mx.cpu():", info$instruction.set), fixed = TRUE)
  skip_without_gpu()
  expect_output(print(info), paste("mx.gpu(0):", info$gpus[[1]]$name), fixed = TRUE)
  expect_output(print(info), paste0("Backend ", info$gpu.backend, ": in use"))
})

test_that("the report counts fallbacks and gives their reasons", {
  skip_without_gpu()
  info <- mx.info()
  expect_named(info$fallbacks, c("kind", "count", "reason"))
  info$fallbacks <- data.frame(kind = c("graph", "upload"), count = c(2, 1e5), reason = "Why.")
  expect_output(print(info), "slower paths: 100002\n  graph (2): Why.\n  upload", fixed = TRUE)
})

test_that("on CUDA, a convolution without cuDNN is right and is counted", {
  skip_if_not(nzchar(Sys.getenv("MXNET_STAND_IN")), "Only the stand-in can refuse on request.")
  log <- withr::local_tempfile()
  withr::local_envvar(MXNET_STAND_IN_WITHOUT_PLANS = "1", MXNET_GPU_FALLBACK_LOG = log)
  seen <- in_new_process(function() {
    library(mxnet)
    ones <- function(...) mx.nd.ones(c(...), mx.gpu())
    sums <- mx.nd.Convolution(
      ones(4, 3, 2, 1), ones(3, 3, 2, 1),
      kernel = c(3, 3), num_filter = 1, no_bias = TRUE
    )
    list(sums = as.vector(as.array(sums)), fallbacks = mx.info()$fallbacks)
  })
  expect_equal(seen$sums, c(18, 18))
  expect_equal(seen$fallbacks[c("kind", "count")], data.frame(kind = "convolution", count = 1))
  expect_match(seen$fallbacks$reason, "images 4 x 3, channels 2 to 1.*no plan")
  expect_equal(readLines(log), paste("convolution:", seen$fallbacks$reason))
})

test_that("without a GPU, the report and the error say what was tried, and the CPU works", {
  withr::local_envvar(
    MXNET_GPU_BACKEND = "", CUDA_VISIBLE_DEVICES = "-1", OCL_ICD_VENDORS = withr::local_tempdir()
  )
  seen <- in_new_process(function() {
    library(mxnet)
    list(
      info = mx.info(), sum = as.array(mx.nd.ones(1) + 1),
      error = tryCatch(mx.nd.ones(1, mx.gpu()), error = identity),
      selftest = tryCatch(mx.selftest(), error = identity)
    )
  })
  skip_if(length(seen$info$gpus) > 0, "This system's GPUs cannot be hidden.")
  expect_equal(as.vector(seen$sum), 2)
  expect_s3_class(seen$error, "mxnet_error_device")
  expect_s3_class(seen$selftest, "mxnet_error_device")
  report <- paste(capture.output(print(seen$info)), collapse = "\n")
  expect_match(report, "mx.gpu(): none is available", fixed = TRUE)
  for (component in unlist(lapply(seen$info$backends, `[[`, "components"), recursive = FALSE)) {
    if (component$optional || !nzchar(component$problem)) next
    for (fact in c(component$problem, component$tried)) {
      expect_match(conditionMessage(seen$error), fact, fixed = TRUE)
      expect_match(report, fact, fixed = TRUE)
    }
  }
})

test_that("an unknown backend is an error that can be corrected", {
  withr::local_envvar(MXNET_GPU_BACKEND = "metal")
  seen <- in_new_process(function() {
    error <- tryCatch(mxnet::mx.gpu.count(), error = conditionMessage)
    Sys.setenv(MXNET_GPU_BACKEND = "cuda")
    list(error = error, searched = vapply(mxnet::mx.info()$backends, `[[`, TRUE, "searched"))
  })
  expect_match(seen$error, 'must be "cuda" or "opencl", not "metal"')
  expect_equal(seen$searched, c(TRUE, FALSE))
})
