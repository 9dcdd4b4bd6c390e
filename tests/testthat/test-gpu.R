lenet <- function() {
  net <- mx.symbol.Variable("data")
  for (filters in c(20, 50)) {
    net <- mx.symbol.tanh(mx.symbol.Convolution(net, kernel = c(5, 5), num_filter = filters))
    net <- mx.symbol.Pooling(net, pool_type = "max", kernel = c(2, 2), stride = c(2, 2))
  }
  net <- mx.symbol.tanh(mx.symbol.FullyConnected(net, num_hidden = 500))
  mx.symbol.SoftmaxOutput(mx.symbol.FullyConnected(net, num_hidden = 4))
}

small_resnet <- function() {
  unit <- function(x, filters, size = 3, stride = 1) {
    mx.symbol.BatchNorm(fix_gamma = FALSE, mx.symbol.Convolution(x,
      kernel = c(size, size), stride = c(stride, stride), pad = c(size, size) %/% 2,
      num_filter = filters, no_bias = TRUE
    ))
  }
  x <- mx.symbol.relu(unit(mx.symbol.Variable("data"), 8))
  x <- mx.symbol.relu(unit(mx.symbol.relu(unit(x, 8)), 8) + x)
  x <- mx.symbol.relu(unit(mx.symbol.relu(unit(x, 16, stride = 2)), 16) + unit(x, 16, 1, 2))
  x <- mx.symbol.Pooling(x, pool_type = "avg", kernel = c(1, 1), global_pool = TRUE)
  mx.symbol.SoftmaxOutput(mx.symbol.FullyConnected(x, num_hidden = 4))
}

# The loss at each of 20 steps, on images whose brightness gives their class away.
step_losses <- function(symbol, image, rate, ctx) {
  set.seed(1)
  mx.set.seed(1)
  labels <- rep(0:3, 40)
  images <- array(rnorm(prod(image) * 160) + rep(labels / 2, each = prod(image)), c(image, 160))
  losses <- numeric()
  recorder <- mx.metric.custom("loss", function(label, pred) {
    picked <- as.array(pred)[cbind(as.array(label) + 1, seq_along(as.array(label)))]
    losses <<- c(losses, -mean(log(picked)))
    0
  })
  mx.model.FeedForward.create(symbol, images, labels,
    ctx = ctx, num.round = 1, array.batch.size = 8, learning.rate = rate, momentum = 0.9,
    initializer = mx.init.Xavier(), eval.metric = recorder, verbose = FALSE
  )
  losses
}

expect_follows_cpu <- function(symbol, image, rate) {
  expected <- step_losses(symbol, image, rate, mx.cpu())
  testthat::expect_length(expected, 20)
  testthat::expect_lt(mean(tail(expected, 5)), 0.9 * mean(head(expected, 5)))
  testthat::expect_lt(max(abs(step_losses(symbol, image, rate, mx.gpu()) - expected)), 1e-3)
}

test_that("LeNet follows the CPU's losses", {
  skip_without_gpu()
  expect_follows_cpu(lenet(), c(28, 28, 1), rate = 0.001)
})

test_that("a small ResNet follows the CPU's losses", {
  skip_without_gpu()
  expect_follows_cpu(small_resnet(), c(12, 12, 3), rate = 0.01)
})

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
