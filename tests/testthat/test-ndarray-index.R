cube <- array(as.double(1:24), 2:4)

test_that("subscripts select what they do in R, on every device", {
  selections <- alist(
    x[1, , ], x[, 2:3, 4], x[-1, c(3, 1, 1), ], x[, c(TRUE, FALSE), -(2:3)], x[2, 3, 4], x[],
    x[1, , , drop = FALSE], x[, , c(0, 2.9)], x[5:7], x[-1], x[cube > 20], x[cbind(1:2, 3, 4:3)],
    x[, , ]
  )
  for (ctx in test_contexts()) {
    for (selection in selections) {
      result <- eval(selection, list(x = mx.nd.array(cube, ctx)))
      expected <- eval(selection, list(x = cube))
      expect_identical(as.array(result), expected, label = deparse(selection))
      expect_identical(ctx(result), ctx)
    }
  }
  expect_identical(as.array(mx.nd.array(1:5)[c(5, 1)]), c(5, 1))
})

test_that("an empty subscript is passed on through a function", {
  pick <- function(x, i, j) x[i, j]
  x <- mx.nd.array(matrix(1:4, 2))
  expect_identical(as.array(mx.compile(pick)(x, 2)), c(2, 4))
  # Before R 4.3 an array is an S4 object, and R refuses this for those once Matrix is loaded.
  any_s4 <- asS4(structure(diag(2), class = "matrix_in_test"))
  skip_if(isS4(x) && inherits(try(pick(any_s4, 2), silent = TRUE), "try-error"))
  expect_identical(as.array(pick(x, 2)), c(2, 4))
})

test_that("assignments change what they do in R, and only under that name", {
  assignments <- alist(
    x[1, , ] <- 0, x[, 2, 3:4] <- 1:4, x[, , -1] <- c(7, 8), x[x > 20] <- -1, x[] <- 5,
    x[3] <- NaN, x[cbind(2, 3, 4)] <- TRUE, x[, , 1] <- x[, , 2], x[x > 99] <- 0
  )
  for (ctx in test_contexts()) {
    original <- mx.nd.array(cube, ctx)
    after <- function(assignment, x) eval(call("{", assignment, quote(x)), list(x = x))
    for (assignment in assignments) {
      result <- after(assignment, original)
      expect_identical(as.array(result), after(assignment, cube), label = deparse(assignment))
      expect_identical(ctx(result), ctx)
    }
    expect_identical(as.array(original), cube)
  }
})

test_that("a part does not share the array's memory", {
  x <- mx.nd.array(cube)
  part <- x[, , ]
  mx.nd.negative(x, out = x)
  expect_identical(as.array(part), cube)
})

test_that("other types keep their values", {
  x <- mx.nd.cast(mx.nd.zeros(3), dtype = "float64")
  x[2] <- pi
  expect_identical(as.array(x[2:3]), c(pi, 0))
})

test_that("subscripts that make no sense are named", {
  x <- mx.nd.array(cube)
  expect_error(x[1, 2], "dim 2 x 3 x 4, but there are 2 subscripts", class = "mxnet_error_shape")
  expect_error(x[1, 4, 1], "Subscript 2 is beyond its dimension's length, 3")
  expect_error(x[25], "beyond the array's 24 elements")
  expect_error(x[25] <- 1, "beyond the array's 24 elements")
  expect_error(x[3, 1, 1] <- 1, class = "mxnet_error")
  expect_error(x[c(-1, 1), , ], class = "mxnet_error")
  expect_error(x[0, , ], "selects nothing")
  expect_error(x[NULL], "selects nothing")
  expect_error(x[x > 99], "selects nothing")
  expect_error(x[NA, , ], "has NA")
  expect_error(x["a"], "not among their names")
  expect_error(x[list(1)], "must be numbers")
  expect_error(x[mx.nd.array(2:3)], "must be a mask")
  expect_error(x[mx.nd.array(1)], "must be a mask")
  expect_error(x[, , 1] <- 1:4, class = "mxnet_error")
  expect_error(x[1] <- "a", "`value` must be numbers")
})

test_that("t() and str() are R's", {
  expect_identical(as.array(t(mx.nd.array(cube[, , 1]))), t(cube[, , 1]))
  expect_identical(as.array(t(mx.nd.array(1:3))), t(c(1, 2, 3)))
  expect_error(t(mx.nd.array(cube)), "no matrix")
  expect_output(str(list(a = mx.nd.array(cube))), "a: MXNDArray [1:2, 1:3, 1:4]", fixed = TRUE)
})
