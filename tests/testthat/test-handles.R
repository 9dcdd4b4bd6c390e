test_that("arrays and symbols reach a new process, and come back", {
  net <- mx.symbol.FullyConnected(mx.symbol.Variable("x"), num_hidden = 1, name = "fc")
  weight <- mx.nd.zeros(c(2, 1))
  mx.nd.identity(matrix(c(2, 3)), out = weight)
  result <- in_new_process(function(net, weight, untouched) {
    exec <- mxnet::mx.symbol.bind(net, mxnet::mx.cpu(), list(matrix(c(1, 10)), weight, 0.5))
    mxnet::mx.exec.forward(exec)
    list(output = exec$outputs[[1]], net = net, untouched = untouched)
  }, net, weight, mx.nd.cast(c(1, 200), dtype = "uint8"))
  expect_identical(as.array(result$output), matrix(32.5))
  expect_true(all.equal(result$net, net))
  expect_identical(as.array(result$untouched), c(1, 200))
})

test_that("save() keeps one array under two names as one", {
  x <- mx.nd.ones(2)
  pair <- list(x, x)
  file <- withr::local_tempfile()
  save(pair, file = file)
  load(file)
  mx.nd.negative(pair[[1]], out = pair[[1]])
  expect_identical(as.array(pair[[2]]), c(-1, -1))
  expect_identical(as.array(x), c(1, 1))
})

test_that("arrays travel to and from a cluster worker", {
  skip_on_cran()
  cluster <- parallel::makePSOCKcluster(1)
  withr::defer(parallel::stopCluster(cluster))
  parallel::clusterCall(cluster, eval, call(".libPaths", .libPaths()))
  # The worker has not loaded the package, so the array must do that.
  doubled <- parallel::clusterCall(cluster, `*`, mx.nd.array(0:2) + 1, 2)[[1]]
  expect_identical(as.array(doubled), c(2, 4, 6))
})

test_that("a model saved in format 2 is whole in a new process", {
  x <- matrix(c(1, 2, 3, 5, 8, 13), 2)
  model <- mx.mlp(x, 1:3, 2, 1,
    out_activation = "rmse", num.round = 1, array.layout = "colmajor", verbose = FALSE
  )
  files <- c(withr::local_tempfile(), withr::local_tempfile(), withr::local_tempfile())
  saveRDS(model, files[[1]], version = 2)
  saveRDS(model, files[[2]], version = 2, ascii = TRUE)
  # Loaded, and saved again before its first use.
  saveRDS(unserialize(serialize(model, NULL)), files[[3]], version = 2)
  predictions <- in_new_process(function(files, x) {
    loadNamespace("mxnet")
    lapply(files, function(file) predict(readRDS(file), x))
  }, files, x)
  expect_equal(predictions, rep(list(predict(model, x)), 3), tolerance = 1e-6)
})

test_that("format 2 has each array's type and its latest values", {
  copy <- function(x) unserialize(serialize(x, NULL, version = 2))
  x <- mx.nd.cast(matrix(1:4, 2), dtype = "uint8")
  first <- copy(x)
  mx.nd.square(x, out = x)
  second <- copy(list(x, x + x))
  expect_identical(mx.dtype(first), "uint8")
  expected <- lapply(list(1:4, (1:4)^2, 2 * (1:4)^2), matrix, 2)
  expect_equal(lapply(c(first, second), as.array), expected)
})

test_that("readr saves arrays whole", {
  skip_if_not_installed("readr")
  file <- withr::local_tempfile()
  readr::write_rds(mx.nd.array(1:3), file)
  expect_identical(as.array(readr::read_rds(file)), c(1, 2, 3))
})

test_that("hashes follow the contents", {
  skip_if_not_installed("digest")
  hash <- digest::digest
  x <- mx.nd.array(1:2)
  before <- hash(x)
  expect_identical(hash(mx.nd.array(1:2)), before)
  for (version in 2:3) {
    loaded <- unserialize(serialize(x, NULL, version = version))
    expect_identical(hash(loaded), before)
    expect_identical(dim(loaded), 2L)
    expect_identical(hash(loaded), before)
  }
  mx.nd.negative(x, out = x)
  train <- function(seed) {
    withr::local_seed(seed)
    mx.mlp(t(1:3), 1:3, 2, 1, out_activation = "rmse", num.round = 1, verbose = FALSE)
  }
  others <- list(
    x, mx.nd.array(c(1, 3)), mx.nd.array(t(1:2)), mx.symbol.Variable("a"), mx.symbol.Variable("b"),
    train(1)$arg.params, train(2)$arg.params, mx.io.arrayiter(1:2), mx.io.arrayiter(3:4)
  )
  expect_false(anyDuplicated(c(before, vapply(others, hash, ""))) > 0)
})

test_that("what could not be saved says why", {
  expect_error(dim(dead_handle(mx.nd.ones(1))), "lost its contents", class = "mxnet_error")
  x <- mx.symbol.Variable("x")
  expect_error(arguments(dead_handle(x)), "lost its contents", class = "mxnet_error")
  exec <- unserialize(serialize(mx.simple.bind(x + 1, mx.cpu(), x = 1), NULL))
  expect_error(mx.exec.forward(exec), "no longer exists", class = "mxnet_error")
  expect_error(dim(structure(list(), class = "MXNDArray")), class = "mxnet_error_argument")
})

test_that("forked children work after the parent has used its threads", {
  skip_on_os("windows")
  x <- mx.nd.ones(c(300, 300))
  expect_identical(as.array(mx.nd.max(mx.nd.dot(x, x))), 300)
  results <- parallel::mclapply(1:2, function(i) mx.nd.max(mx.nd.dot(x * i, x)), mc.cores = 2)
  expect_identical(lapply(results, as.array), list(300, 600))
})

test_that("the package unloads and loads again with objects alive", {
  seen <- in_new_process(function() {
    x <- mxnet::mx.nd.ones(c(300, 300))
    kept <- list(mxnet::mx.nd.dot(x, x), mxnet::mx.symbol.Variable("x"))
    unloadNamespace("mxnet")
    rm(kept)
    gc()
    fresh <- unserialize(serialize(mxnet::mx.nd.ones(2) * 2, NULL))
    list(as.array(fresh), tryCatch(dim(x), mxnet_error = conditionMessage))
  })
  expect_identical(seen[[1]], c(2, 2))
  expect_match(seen[[2]], "unloaded")
})
