train_on_iris <- function(num.round = 2, ...) {
  data <- mxnet::mx.symbol.Dropout(mxnet::mx.symbol.Variable("data"), p = 0.1)
  scores <- mxnet::mx.symbol.FullyConnected(data, num.hidden = 3, name = "fc")
  mxnet::mx.model.FeedForward.create(
    mxnet::mx.symbol.SoftmaxOutput(scores), iris[1:4], iris$Species,
    num.round = num.round, verbose = FALSE, ...
  )
}
environment(train_on_iris) <- globalenv()

test_that("set.seed() alone fixes a run, which draws one value from R's stream", {
  runs <- in_new_process(train = train_on_iris, task = function(train) {
    lapply(c(1, 1, 2), function(seed) {
      set.seed(seed)
      list(weight = as.array(train()$arg.params$fc_weight), next_draw = runif(1))
    })
  })
  expect_identical(runs[[1]], runs[[2]])
  expect_false(identical(runs[[1]]$weight, runs[[3]]$weight))
  expect_identical(runs[[1]]$next_draw, withr::with_seed(1, runif(2)[[2]]))
})

test_that("a model survives saveRDS() and a cluster worker", {
  model <- train_on_iris()
  elsewhere <- in_new_process(model = model, task = function(model) predict(model, iris[1:4]))
  expect_equal(elsewhere, predict(model, iris[1:4]))

  cluster <- parallel::makePSOCKcluster(1)
  withr::defer(parallel::stopCluster(cluster))
  parallel::clusterCall(cluster, eval, call(".libPaths", .libPaths()))
  remote <- parallel::clusterCall(cluster, train_on_iris, 0, arg.params = model$arg.params)[[1]]
  expect_equal(predict(remote, iris[1:4]), predict(model, iris[1:4]))
})

test_that("forked children train after the parent has used its threads", {
  skip_on_os("windows")
  results <- in_new_process(function() {
    library(mxnet)
    mx.set.num.threads(2)
    train <- function(...) {
      mx.set.seed(1)
      x <- matrix(sin(1:200000), 400)
      model <- mx.mlp(x, rep(0:1, 250), 256, 2, num.round = 1, verbose = FALSE)
      predict(model, x)
    }
    c(list(train()), parallel::mclapply(1:2, train, mc.cores = 2))
  })
  expect_equal(results[2:3], results[c(1, 1)], tolerance = 1e-5)
})

test_that("an interrupt ends an epoch in the engine, and the package still works", {
  skip_on_os("windows")
  outcome <- in_new_process(train = train_on_iris, task = function(train) {
    train()
    # The single epoch would outlast the helper's limit on time.
    x <- matrix(1, 1, 2e6)
    net <- mxnet::mx.symbol.FullyConnected(mxnet::mx.symbol.Variable("data"), num.hidden = 2e5)
    system(sprintf("(sleep 1; kill -INT %d)", Sys.getpid()), wait = FALSE)
    first <- tryCatch(
      mxnet::mx.model.FeedForward.create(
        mxnet::mx.symbol.SoftmaxOutput(net), x, numeric(2e6),
        num.round = 1, array.batch.size = 1, verbose = FALSE
      ),
      interrupt = function(condition) "interrupted"
    )
    list(first, class(train()))
  })
  expect_equal(outcome, list("interrupted", "MXFeedForwardModel"))
})

test_that("an array is held once more, as float32, and many epochs take no more", {
  growth <- in_new_process(function() {
    library(mxnet)
    x <- matrix(0, 20000, 50)
    mx.mlp(x, numeric(20000), 2, 2, num.round = 30, verbose = FALSE)
    mx.memory()[["peak"]] / (4 * length(x))
  })
  expect_lt(growth, 1.3)
})

test_that("set.seed() fixes predictions that sample, and others leave R's stream alone", {
  seen <- in_new_process(function() {
    after_seed <- function(seed, mode) {
      net <- mxnet::mx.symbol.Dropout(mxnet::mx.symbol.Variable("data"), mode = mode)
      model <- structure(list(symbol = net), class = "MXFeedForwardModel")
      set.seed(seed)
      list(value = predict(model, rep(1, 64)), next_draw = runif(1))
    }
    Map(after_seed, c(1, 1, 2, 1), c("always", "always", "always", "training"))
  })
  expect_identical(seen[[1]], seen[[2]])
  expect_false(identical(seen[[1]]$value, seen[[3]]$value))
  expect_identical(seen[[4]]$next_draw, withr::with_seed(1, runif(1)))
})
