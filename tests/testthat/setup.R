# The expectations need float32's precision, and by default CUDA cards round convolutions' factors.
withr::local_envvar(MXNET_CUDA_ALLOW_TF32 = "0", .local_envir = testthat::teardown_env())
