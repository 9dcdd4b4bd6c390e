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

# The message of a failure that is no mxnet_error, if there is one.
unclassed_failure <- function(arguments, f) {
  tryCatch(
    {
      suppressMessages(suppressWarnings(do.call(f, arguments)))
      NULL
    },
    mxnet_error = function(error) NULL,
    error = conditionMessage
  )
}

# Each formal gets `value` in turn. Good values let the call get as far as that one.
bad_calls <- function(value, f, good) {
  formals <- formals(f)[names(formals(f)) != "..."]
  good <- good[intersect(names(good), names(formals))]
  required <- setdiff(names(formals)[as.character(formals) == ""], names(good))
  lapply(names(formals), function(formal) replace(good, c(required, formal), list(value)))
}

test_that("no export crashes, or fails without a class, on a bad argument", {
  withr::local_dir(withr::local_tempdir())
  was_explicit <- seeding$is_explicit
  withr::defer(seeding$is_explicit <- was_explicit)

  symbol <- mx.symbol.Variable("data")
  exec <- mx.simple.bind(symbol, mx.cpu(), data = 1)
  bad <- c(
    list(NULL, NA, "text", -1, list(NULL), sum),
    lapply(list(mx.nd.ones(1), symbol, exec), dead_handle)
  )
  good <- list(symbol = mx.symbol.SoftmaxOutput(symbol, name = "sm"), shape = 2, exec = exec)
  exports <- mget(getNamespaceExports("mxnet"), asNamespace("mxnet"))
  exports <- Filter(function(f) is.function(f) && !isS4(f), exports)
  failures <- Map(names(exports), exports, f = function(name, f) {
    good$data <- if (startsWith(name, "mx.symbol.")) symbol else mx.nd.ones(c(2, 2))
    calls <- unlist(lapply(bad, bad_calls, f, good), recursive = FALSE)
    unique(unlist(lapply(calls, unclassed_failure, f)))
  })
  expect_gt(length(failures), 300)
  expect_null(unlist(failures))
})
