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

test_that("no export crashes, or fails without a class, on a bad argument", {
  withr::local_dir(withr::local_tempdir())
  threads <- mx.set.num.threads(1)
  withr::defer(mx.set.num.threads(threads))
  was_explicit <- seeding$is_explicit
  withr::defer(seeding$is_explicit <- was_explicit)

  symbol <- mx.symbol.Variable("data")
  bad_values <- list(
    NULL, NA, "text", -1, list(NULL), sum, dead_handle(mx.nd.ones(1)), dead_handle(symbol),
    dead_handle(mx.simple.bind(symbol, mx.cpu(), data = 1))
  )
  # A good first argument lets the call get as far as the others.
  good_values <- list(
    symbol = mx.symbol.SoftmaxOutput(symbol, name = "sm"), shape = 2, ctx = mx.cpu(),
    exec = mx.simple.bind(symbol, mx.cpu(), data = 1), data = mx.nd.ones(c(2, 2))
  )
  unclassed <- character()
  attempt <- function(name, f, arguments) {
    tryCatch(
      suppressMessages(suppressWarnings(do.call(f, arguments))),
      mxnet_error = identity,
      error = function(error) unclassed[[name]] <<- conditionMessage(error)
    )
  }
  for (name in getNamespaceExports("mxnet")) {
    f <- getExportedValue("mxnet", name)
    if (!is.function(f) || isS4(f)) next
    formals <- formals(f)[names(formals(f)) != "..."]
    required <- names(formals)[vapply(formals, identical, logical(1), quote(expr = ))]
    good <- good_values[intersect(names(good_values), names(formals))]
    if (startsWith(name, "mx.symbol.") && !is.null(good$data)) good$data <- symbol
    for (value in bad_values) {
      for (formal in names(formals)) {
        arguments <- good
        arguments[c(setdiff(required, names(good)), formal)] <- list(value)
        attempt(name, f, arguments)
      }
    }
  }
  expect_identical(unclassed, character())
})
