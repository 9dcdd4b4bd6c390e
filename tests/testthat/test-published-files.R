published <- function(name) {
  folder <- Sys.getenv("MXNET_TEST_ARTEFACTS")
  testthat::skip_if_not(dir.exists(folder), "MXNET_TEST_ARTEFACTS is not set")
  file.path(folder, name)
}

test_that("graphs of every era load, and survive saving", {
  inputs <- list(
    "Inception_BN-symbol.json" = c(224, 224, 3, 1), "save_000800.json" = c(200, 1),
    "cifar_resnet20_v1-symbol.json" = c(32, 32, 3, 1),
    "MobileFace_Identification_V3-symbol.json" = c(112, 112, 3, 1)
  )
  for (name in names(inputs)) {
    net <- mx.symbol.load(published(name))
    expect_length(mx.symbol.infer.shape(net, data = inputs[[name]])$out.shapes, 1)
    expect_true(all.equal(mx.symbol.load.json(net$as.json()), net))
  }
})

test_that("arrays of every era load with the values that MXNet reads", {
  total <- function(arrays) sum(vapply(arrays, function(x) sum(as.array(x)), 0))
  legacy <- mx.nd.load(published("legacy_ndarray.v0"))
  expect_equal(lapply(legacy, as.array), rep(list(0:127), 6))
  expect_equal(total(mx.nd.load(published("mean_224.nd"))), 17140361.928131104)
  sums <- c(cifar_resnet20_v1 = -918.9588088427384, MobileFace_Identification_V3 = 1389.9270268093)
  for (name in names(sums)) {
    model <- mx.model.load(published(name), 0)
    expect_equal(total(c(model$arg.params, model$aux.params)), sums[[name]])
  }
})

# tools/oracle/published.py recorded the answers.
expect_recorded_outputs <- function(ctx) {
  answers <- jsonlite::read_json(testthat::test_path("published.json"), simplifyVector = TRUE)
  testthat::expect_length(answers, 2)
  for (name in names(answers)) {
    answer <- answers[[name]]
    steps <- ((seq_len(prod(answer$dim)) - 1) * 7) %% 251
    image <- array(steps / 256 * answer$high, answer$dim)
    output <- predict(mx.model.load(published(name), 0), image, ctx)
    testthat::expect_length(output, length(answer$output))
    testthat::expect_lt(max(abs(output - answer$output)), 1e-4 * max(abs(answer$output)), name)
  }
}

test_that("trained networks give MXNet's outputs on the CPU", {
  expect_recorded_outputs(mx.cpu())
})

test_that("trained networks give MXNet's outputs on the GPU", {
  skip_without_gpu()
  expect_recorded_outputs(mx.gpu())
})
