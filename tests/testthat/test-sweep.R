test_that("no export crashes, hangs or fails without a class on a wrong argument", {
  result <- sweep_subjects("export_subjects")
  expect_identical(result$findings, character())
  functions <- Filter(is.function, mget(getNamespaceExports("mxnet"), asNamespace("mxnet")))
  expect_identical(setdiff(names(functions), result$subjects), "mx.metric.logger")
  expect_gt(result$calls, 10 * length(functions))
})

test_that("no operator crashes, hangs or fails without a class on wrong sizes or values", {
  result <- sweep_subjects("operator_subjects")
  expect_identical(result$findings, character())
  expect_setequal(result$subjects, names(operator_table()))
})

faulty_subjects <- '
  faulty_subjects <- function(directory) {
    subject <- function(f) list(f = f, good = list(), bad = list(x = named_by_code(-1)))
    list(
      dies = subject(function(x) quit(status = 3)), fine = subject(function(x) mx.cpu(x)),
      plain = subject(function(x) stop("no class"))
    )
  }
'

test_that("a sweep names a call that ends R, and goes on", {
  directory <- withr::local_tempdir()
  file.copy(test_path(c("helper-sweep.R", "helper-process.R")), directory)
  writeLines(faulty_subjects, file.path(directory, "helper-faulty.R"))
  expect_identical(
    sweep_subjects("faulty_subjects", directory)$findings,
    c("1 dies(x = -1): R ended with status 3", "3 plain(x = -1): no class")
  )
})
