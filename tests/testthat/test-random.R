test_that("samples have the distribution asked for", {
  uniform <- as.array(mx.runif(c(200, 100), -1, 3))
  expect_identical(dim(uniform), c(200L, 100L))
  expect_true(all(uniform >= -1 & uniform <= 3))
  expect_equal(mean(uniform), 1, tolerance = 0.05)
  normal <- as.array(mx.rnorm(20000, 5, 2))
  expect_equal(c(mean(normal), sd(normal)), c(5, 2), tolerance = 0.05)
})

test_that("set.seed() rules until mx.set.seed() is called", {
  seen <- in_new_process(function() {
    draw <- function() as.array(mxnet::mx.runif(4))
    after <- function(seed, action) {
      set.seed(seed)
      list(value = action(), next_in_r = runif(1))
    }
    dropout <- function() {
      net <- mxnet::mx.symbol.Dropout(mxnet::mx.symbol.Variable("x"))
      exec <- mxnet::mx.symbol.bind(net, mxnet::mx.cpu(), list(rep(1, 64)))
      mxnet::mx.exec.forward(exec)
      as.array(exec$outputs[[1]])
    }
    nested <- function() {
      mxnet:::draw_seed()
      c(draw(), draw())
    }
    seen <- list(loading = after(1, function() loadNamespace("mxnet"))$next_in_r)
    seen$plain <- lapply(c(1, 1, 2), after, draw)
    seen$dropout <- lapply(c(1, 1, 2), after, dropout)
    seen$nested <- after(1, nested)
    seen$explicit <- lapply(1:2, function(seed) {
      mxnet::mx.set.seed(5)
      after(seed, draw)
    })
    seen
  })
  stream <- withr::with_seed(1, runif(2))
  expect_identical(seen$loading, stream[[1]])
  for (runs in seen[c("plain", "dropout")]) {
    expect_identical(runs[[1]], runs[[2]])
    expect_false(identical(runs[[1]]$value, runs[[3]]$value))
    expect_identical(runs[[1]]$next_in_r, stream[[2]])
  }
  expect_identical(seen$nested$next_in_r, stream[[2]])
  expect_length(unique(seen$nested$value), 8)
  expect_identical(seen$explicit[[1]]$value, seen$explicit[[2]]$value)
  expect_identical(seen$explicit[[1]]$next_in_r, stream[[1]])
})

test_that("unseeded processes differ", {
  draw <- function() as.array(mxnet::mx.rnorm(4))
  expect_false(identical(in_new_process(draw), in_new_process(draw)))
})
