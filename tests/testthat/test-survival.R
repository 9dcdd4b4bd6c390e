test_that("a loop that never calls gc() stays under 1.5 GB, with no full collection", {
  seen <- in_new_process(function() {
    x <- mxnet::mx.nd.zeros(1e7)
    asked <- logical()
    note <- function(full) asked <<- c(asked, full)
    trace(gc, bquote(.(note)(full)), print = FALSE)
    for (i in 1:200) x <- x + 1
    list(peak = mxnet::mx.memory()$peak, asked = asked, result = as.array(mxnet::mx.nd.max(x)))
  })
  expect_identical(seen$result, 200)
  expect_lt(seen$peak, 1.5e9)
  expect_true(length(seen$asked) %in% 1:60 && !any(seen$asked))
})

test_that("150 epochs with validation and callbacks have flat memory", {
  peaks <- in_new_process(function() {
    peaks <- numeric()
    # Each epoch leaves a copy of the model, of 4 MB, behind.
    x <- matrix(0, 1000, 4)
    mxnet::mx.mlp(x, numeric(4), 1000, 2,
      num.round = 150, eval.data = list(data = x, label = numeric(4)), verbose = FALSE,
      eval.metric = mxnet::mx.metric.accuracy,
      epoch.end.callback = function(...) peaks <<- c(peaks, mxnet::mx.memory()$peak)
    )
    peaks
  })
  # The pool lets garbage reach 256 MiB, but a collection of R's own may come first.
  expect_lt(peaks[[150]], 1.1 * max(peaks[[75]], 2^28))
})

test_that("R exits cleanly from within training, and after unloading with an iterator alive", {
  exit_code <- function(...) tryCatch(in_new_process(...), error = conditionMessage)
  expect_identical(exit_code(function() {
    mxnet::mx.set.num.threads(2)
    iter <- mxnet::mx.io.arrayiter(matrix(0, 400, 500), numeric(500))
    mxnet::mx.mlp(iter,
      hidden_node = 256, out_node = 2, verbose = FALSE,
      batch.end.callback = function(...) quit(status = 7)
    )
  }), "R ended with status 7")

  expect_match(in_new_process(function() {
    iter <- mxnet::mx.io.arrayiter(1:4, 1:4, 2)
    iter$iter.next()
    unloadNamespace("mxnet")
    gc()
    tryCatch(iter$value(), mxnet_error = conditionMessage)
  }), "unloaded")
})

test_that("a save that is killed, or that fills the disk, leaves the earlier checkpoint", {
  skip_on_os("windows")
  prefix <- file.path(withr::local_tempdir(), "net")
  earlier <- fit()
  mx.model.save(earlier, prefix, 1)
  save_larger <- function(prefix) {
    model <- list(
      symbol = mxnet::mx.symbol.Variable("w"), arg.params = list(w = mxnet::mx.nd.ones(1e6))
    )
    tryCatch(mxnet::mx.model.save(model, prefix, 1), mxnet_error_file = conditionMessage)
  }
  # A write beyond this limit kills the process, or if that signal is ignored, fails.
  limit <- "ulimit -c 0; ulimit -f 1000"
  failure <- in_new_process(save_larger, prefix, setup = paste(limit, "; trap '' XFSZ"))
  expect_match(failure, "Cannot write .*net-0001.params")
  expect_setequal(dir(dirname(prefix)), c("net-symbol.json", "net-0001.params"))
  expect_true(all.equal(mx.model.load(prefix, 1), earlier))

  expect_error(in_new_process(save_larger, prefix, setup = limit), "R ended")
  expect_length(dir(dirname(prefix), "[.]tmp$"), 1)
  expect_true(all.equal(mx.model.load(prefix, 1), earlier))
})

test_that("a damaged array file is an error that names it, before any allocation", {
  file <- withr::local_tempfile(pattern = "damaged")
  mx.nd.save(list(w = mx.nd.ones(2)), file)
  bytes <- readBin(file, "raw", 1000)
  refuses <- function(bytes) {
    writeBin(bytes, file)
    expect_error(mx.nd.load(file), basename(file), class = "mxnet_error_file")
  }
  for (size in seq_along(bytes) - 1) refuses(bytes[seq_len(size)])
  allocations <- mx.memory()$allocations
  # 2^60 is claimed as the number of arrays, and then as the array's length.
  for (offset in c(16, 36)) refuses(replace(bytes, offset + 1:8, as.raw(c(rep(0, 7), 0x10))))
  refuses(replace(bytes, 1, as.raw(0)))
  expect_identical(mx.memory()$allocations, allocations)
})

test_that("a product finishes under a memory limit that leaves a BLAS no room for its buffer", {
  skip_if_not(can_limit_memory())
  withr::local_envvar(MXNET_CPU_ISA = "baseline", MXNET_NUM_THREADS = 1, OPENBLAS_NUM_THREADS = 1)
  environment(limit_memory) <- globalenv()
  product <- in_new_process(function(limit_memory) {
    library(mxnet)
    a <- mx.nd.ones(c(300, 300))
    limit_memory(30e6)
    as.array(mx.nd.dot(a, a))
  }, limit_memory, time_limit = 60)
  expect_identical(product, matrix(300, 300, 300))
})
