# The steps of gpu-check.sh that run in R.
source("tools/bench/networks.R")
lenet <- networks$lenet

# The test set alone, which is small enough to carry to a machine without a network.
read_fashion <- function() {
  path <- function(name) file.path(Sys.getenv("FASHION_MNIST"), paste0("t10k-", name, "-ubyte.gz"))
  batches <- mx.io.MNISTIter(
    image = path("images-idx3"), label = path("labels-idx1"), batch.size = 1000, shuffle = FALSE
  )
  list(x = mx.io.extract(batches, "data"), y = mx.io.extract(batches, "label"))
}

# The rate falls, so that the result hardly depends on the last few batches.
lenet_accuracy <- function(images, ctx) {
  train <- 1:8000
  mx.set.seed(1)
  model <- mx.model.FeedForward.create(
    mx.symbol.SoftmaxOutput(lenet(mx.symbol.Variable("data")), name = "softmax"),
    images$x[, , , train, drop = FALSE], images$y[train],
    ctx = ctx, num.round = 6, array.batch.size = 100, initializer = mx.init.Xavier(),
    learning.rate = 0.05, momentum = 0.9, eval.metric = mx.metric.accuracy,
    lr_scheduler = mx.lr_scheduler.FactorScheduler(160, 0.3, verbose = FALSE)
  )
  probabilities <- predict(model, images$x[, , , -train, drop = FALSE], ctx = ctx)
  mean(max.col(t(probabilities)) - 1 == images$y[-train])
}

# testthat's own reporters hold failures back until the end, which a time limit may not reach.
prompt_reporter <- R6::R6Class(inherit = testthat::Reporter, public = list(
  capabilities = list(parallel_support = TRUE, parallel_updates = TRUE),
  add_result = function(context, test, result) {
    if (inherits(result, "expectation_success")) {
      return()
    }
    kind <- tools::toTitleCase(sub("expectation_", "", class(result)[[1]]))
    cat(kind, " in ", test, ": ", format(result), "\n", sep = "")
  },
  end_test = function(context, test) cat("Ran ", test, "\n", sep = "")
))

steps <- list(
  info = function() {
    print(mx.info())
    # A product and a convolution, so that the libraries' slow first start falls into this step.
    ones <- function(...) mx.nd.ones(c(...), mx.gpu())
    sums <- mx.nd.Convolution(
      ones(3, 3, 1, 1), ones(3, 3, 1, 1), ones(1),
      kernel = c(3, 3), num_filter = 1
    )
    all(as.array(sums) == 10, as.array(mx.nd.dot(ones(4, 4), ones(4, 4))) == 4)
  },
  selftest = function() mx.selftest(mx.gpu()),
  tests = function(pattern) {
    testthat::test_dir("tests/testthat",
      filter = pattern, reporter = prompt_reporter$new(),
      package = "mxnet", load_package = "installed"
    )
    TRUE
  },
  accuracy = function() {
    images <- read_fashion()
    cpu <- lenet_accuracy(images, mx.cpu())
    gpu <- lenet_accuracy(images, mx.gpu())
    cat(sprintf("Accuracy of LeNet on 2,000 unseen images: CPU %.4f, GPU %.4f\n", cpu, gpu))
    gpu > 0.8 && gpu > cpu - 0.01
  }
)

arguments <- commandArgs(trailingOnly = TRUE)
passed <- do.call(steps[[arguments[[1]]]], as.list(arguments[-1]))
quit(status = !isTRUE(passed))
