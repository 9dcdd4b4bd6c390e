test_that("every device passes, and R's generator is left alone", {
  set.seed(1)
  before <- .Random.seed
  for (ctx in test_contexts()) {
    table <- capture.output(passed <- mx.selftest(ctx))
    expect_true(passed, info = paste(table, collapse = "\n"))
    expect_match(table[-1], " ok$")
  }
  expect_identical(.Random.seed, before)
})

test_that("a script gets the same names and random numbers after a self-test", {
  script <- function(check) {
    library(mxnet)
    between <- function() if (check) utils::capture.output(mx.selftest(mx.cpu()))
    between()
    set.seed(1)
    from_r <- as.array(mx.runif(2))
    mx.set.seed(2)
    mx.runif(1)
    between()
    list(from_r, as.array(mx.runif(2)), outputs(mx.symbol.tanh(mx.symbol.Variable("x"))))
  }
  expect_identical(in_new_process(script, TRUE), in_new_process(script, FALSE))
})

test_that("wrong values, NaN and errors each fail a check", {
  report <- function(wrong) {
    run <- function(ctx) list(if (ctx$device_id == 0) c(1, 2) else wrong())
    mxnet:::report_check("sample", list(allowed = 1e-4, run = run), mx.cpu(1))
  }
  expect_output(expect_true(report(function() c(1, 2.0001))), "ok")
  expect_output(expect_false(report(function() c(1, 2.001))), "FAILED")
  expect_output(expect_false(report(function() c(NaN, 2))), "FAILED")
  expect_output(expect_false(report(function() mx.nd.ones(-1))), "FAILED: .*shape")
})
