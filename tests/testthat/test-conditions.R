test_that("errors have classes, and name the function that the user called", {
  error <- tryCatch(mx.nd.relu(mx.nd.zeros("a")), error = identity)
  expect_identical(class(error), c("mxnet_error_argument", "mxnet_error", "error", "condition"))
  expect_identical(conditionMessage(error), "`shape` must be a vector of dimensions, not \"a\".")
  expect_identical(conditionCall(error), quote(mx.nd.zeros()))
  expect_identical(conditionCall(tryCatch(mx.runif(1, NA), error = identity)), quote(mx.runif()))
})

test_that("R's own conditions pass through the bindings", {
  expect_error(mx.nd.relu(stop(errorCondition("mine", class = "mine"))), class = "mine")
  expect_identical(callCC(function(leave) mx.nd.relu(leave("left"))), "left")
})

test_that("the engine's warnings are R warnings, which a handler may leave by", {
  embed <- function() mx.nd.Embedding(9, matrix(1:4, 2), input_dim = 2, output_dim = 2)
  expect_s3_class(tryCatch(embed(), warning = identity), "mxnet_warning")
  expect_warning(clipped <- embed(), class = "mxnet_warning")
  expect_identical(as.numeric(clipped), c(3, 4))
})
