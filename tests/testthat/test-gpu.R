test_that("arrays move between devices, and a missing GPU is an error", {
  skip_without_gpu()
  values <- array(as.numeric(1:24), 2:4)
  on_gpu <- mx.nd.copyto(mx.nd.array(values), mx.gpu())
  expect_equal(ctx(on_gpu), mx.gpu())
  expect_equal(as.array(mx.nd.copyto(on_gpu * 2, mx.cpu())), values * 2)
  expect_equal(as.array(unserialize(serialize(on_gpu, NULL))), values)
  expect_error(
    mx.nd.ones(1, mx.gpu(mx.gpu.count())), "numbered from 0",
    class = "mxnet_error_device"
  )
})

test_that("running out of memory is an error that loses nothing", {
  skip_without_gpu()
  kept <- mx.nd.ones(3, mx.gpu())
  too_many <- c(2^20, ceiling(mx.info()$gpus[[1]]$memory / 2^22) + 1)
  expect_error(mx.nd.zeros(too_many, mx.gpu()), class = "mxnet_error_memory")
  expect_equal(as.vector(as.array(kept + 1)), c(2, 2, 2))
})

test_that("a full device is usable again once arrays are dropped", {
  skip_without_gpu()
  withr::local_envvar(POCL_MEMORY_LIMIT = "1")
  seen <- in_new_process(function() {
    library(mxnet)
    eighth <- function() mx.nd.zeros(c(2^10, mx.info()$gpus[[1]]$memory %/% 2^15), mx.gpu())
    held <- list()
    error <- tryCatch(for (i in 1:9) held[[i]] <- eighth(), error = identity)
    rm(held)
    list(error = error, after = dim(eighth())[[1]])
  })
  expect_s3_class(seen$error, "mxnet_error_memory")
  expect_equal(seen$after, 2^10)
})

test_that("a network may need more than the device's largest buffer", {
  skip_without_gpu()
  # PoCL then has 1 GiB, and a quarter of it for one buffer. Each hidden layer takes 96 MiB.
  withr::local_envvar(POCL_MEMORY_LIMIT = "1")
  seen <- in_new_process(function() {
    library(mxnet)
    x <- mx.symbol.Variable("x")
    wide <- mx.symbol.broadcast_to(x, shape = c(2^12, 6 * 2^10))
    for (i in 1:4) wide <- mx.symbol.sin(wide)
    exec <- mx.simple.bind(mx.symbol.max(wide, axis = 1), mx.gpu(), "write", x = c(1, 6 * 2^10))
    mx.exec.update.arg.arrays(exec, list(x = mx.nd.ones(c(1, 6 * 2^10), mx.gpu())))
    mx.exec.forward(exec)
    list(
      output = unique(as.array(exec$outputs[[1]])), live = mx.memory(mx.gpu())$live,
      is_pocl = grepl("pocl", mx.info()$gpus[[1]]$details, ignore.case = TRUE),
      error = tryCatch(dim(mx.nd.zeros(c(2^10, 2^16 + 1), mx.gpu())), error = conditionMessage)
    )
  })
  expect_equal(seen$output, sin(sin(sin(sin(1)))), tolerance = 1e-5)
  expect_gt(seen$live, 2^28)
  if (seen$is_pocl) expect_match(seen$error, "larger than the 268435456 that this device allows")
})

test_that("a forked child gets an error, and leaves its parent's arrays alone", {
  skip_without_gpu()
  skip_on_os("windows")
  seen <- in_new_process(function() {
    library(mxnet)
    x <- mx.nd.ones(3, mx.gpu()) + 1
    children <- parallel::mclapply(1:2, mc.cores = 2, function(i) {
      error <- tryCatch(as.array(x + 1), error = identity)
      rm(x, inherits = TRUE)
      gc()
      list(error = error, on_cpu = as.array(mx.nd.ones(1) + i))
    })
    list(child = children[[2]], parent = as.array(x + 1))
  })
  expect_s3_class(seen$child$error, "mxnet_error_device")
  expect_match(conditionMessage(seen$child$error), "forked process")
  expect_equal(as.vector(seen$child$on_cpu), 3)
  expect_equal(as.vector(seen$parent), c(3, 3, 3))
})

test_that("compiled kernels are kept on disk, and R exits cleanly with work queued", {
  skip_without_gpu()
  withr::local_envvar(R_USER_CACHE_DIR = withr::local_tempdir())
  entries <- function() {
    list.files(tools::R_user_dir("mxnet", "cache"), recursive = TRUE, full.names = TRUE)
  }
  compute <- function() {
    in_new_process(function() {
      x <- mxnet::mx.nd.ones(1e6, mxnet::mx.gpu()) + 1
      result <- as.array(x)[[1]]
      for (i in 1:50) x <- x + 1
      result
    })
  }
  expect_equal(withr::with_envvar(c(MXNET_KERNEL_CACHE = "0"), compute()), 2)
  expect_length(entries(), 0)
  expect_equal(compute(), 2)
  expect_gt(length(entries()), 0)
  for (entry in entries()) writeLines("damaged", entry)
  expect_equal(compute(), 2)
  expect_gt(min(file.size(entries())), 1000)
})

test_that("training refuses a precision that the device or the trainer lacks", {
  expect_error(fit(precision = "bfloat16"), "bfloat16.*GPU", class = "mxnet_error_unsupported")
  expect_error(mx.fit(Species ~ ., iris, precision = "bfloat16"), class = "mxnet_error_unsupported")
  expect_error(fit(precision = "int8"), "`precision`.*bfloat16", class = "mxnet_error_argument")
})

test_that("a step of ResNet-20 takes at most 200 launches, and bfloat16 about halves its bytes", {
  unit <- function(x, filters, size = 3, stride = 1) {
    mx.symbol.BatchNorm(fix_gamma = FALSE, mx.symbol.Convolution(x,
      kernel = c(size, size), stride = c(stride, stride), pad = c(size, size) %/% 2,
      num_filter = filters, no_bias = TRUE
    ))
  }
  x <- mx.symbol.relu(unit(mx.symbol.Variable("data"), 16))
  for (block in 0:8) {
    filters <- 16 * 2^(block %/% 3)
    stride <- if (block %in% c(3, 6)) 2 else 1
    shortcut <- if (stride == 1) x else unit(x, filters, 1, 2)
    x <- mx.symbol.relu(unit(mx.symbol.relu(unit(x, filters, 3, stride)), filters) + shortcut)
  }
  x <- mx.symbol.Pooling(x, pool_type = "avg", kernel = c(1, 1), global_pool = TRUE)
  net <- mx.symbol.SoftmaxOutput(mx.symbol.FullyConnected(x, num_hidden = 10), name = "softmax")
  shapes <- list(data = c(32, 32, 3, 128), softmax_label = 128)
  wide <- gpu_step_counts(net, shapes)
  narrow <- gpu_step_counts(net, shapes, "bfloat16")
  expect_lte(max(wide$launches, narrow$launches), 200)
  expect_lt(narrow$bytes / wide$bytes, 0.55)
  withr::local_envvar(MXNET_DISABLE_REWRITES = "launches")
  expect_gt(gpu_step_counts(net, shapes)$launches, 300)
})
