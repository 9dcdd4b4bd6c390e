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
      after(seed, function() {
        mxnet::mx.set.seed(5)
        draw()
      })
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

draw_four <- function(seed = NULL) {
  if (!is.null(seed)) set.seed(seed)
  as.array(mx.runif(4))
}

test_that("a set.seed() just before a call ends the rule of mx.set.seed()", {
  withr::local_preserve_seed()
  fresh <- in_new_process(function() {
    set.seed(1)
    as.array(mxnet::mx.runif(4))
  })
  for (earlier in 1:2) {
    set.seed(earlier)
    mx.set.seed(earlier)
    expect_identical(draw_four(1), fresh)
    expect_identical(draw_four(1), fresh)
  }
  withr::with_seed(1, .rng_kind = "L'Ecuyer-CMRG", {
    mx.set.seed(0)
    expect_identical(draw_four(2), draw_four(2))
  })
})

test_that("mx.set.seed() leaves R's stream as it was, and rules whatever is drawn from that", {
  withr::local_preserve_seed()
  mx.set.seed(7)
  expected <- draw_four()
  set.seed(1)
  stream <- runif(2000)
  # After 624 draws, the generator is at the position where set.seed() leaves it.
  for (count in c(0, 1, 624, 2000)) {
    set.seed(1)
    mx.set.seed(7)
    expect_identical(runif(count), stream[seq_len(count)])
    expect_identical(draw_four(), expected)
  }
  mx.set.seed(7)
  set.seed(3)
  sample(10)
  expect_identical(draw_four(), expected)

  rm(".Random.seed", envir = globalenv())
  mx.set.seed(7)
  # As compiled code does that opens the generator and draws nothing.
  runif(0)
  sample.int(1, 0)
  expect_identical(draw_four(), expected)
})

test_that("forked workers have random numbers of their own", {
  skip_on_os("windows")
  withr::local_preserve_seed()
  in_workers <- function(task) parallel::mclapply(1:2, task, mc.cores = 2)
  mx.set.seed(0)
  expect_length(unique(in_workers(function(i) draw_four())), 2)
  seeded <- in_workers(draw_four)
  own <- in_workers(function(i) {
    mx.set.seed(0)
    draw_four()
  })
  expect_identical(own, rep(list(draw_four()), 2))
  expect_identical(seeded, lapply(1:2, draw_four))

  net <- mx.symbol.Dropout(mx.symbol.Variable("x"))
  bound_before <- mx.symbol.bind(net, mx.cpu(), list(rep(1, 64)))
  expect_length(unique(in_workers(function(i) {
    mx.exec.forward(bound_before)
    as.array(bound_before$outputs[[1]])
  })), 2)

  within_a_call <- function() {
    draw_seed()
    in_workers(function(i) draw_four())
  }
  expect_length(unique(within_a_call()), 2)
})
