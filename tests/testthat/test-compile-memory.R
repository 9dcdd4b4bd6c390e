# A compiled function frees its earlier results once R counts no reference to them.

zeros <- function(ctx = mx.cpu()) list(w = mx.nd.zeros(1e4, ctx))

# A new step, already traced, so that every later result is watched.
counter <- function(ctx = mx.cpu()) {
  step <- mx.compile(function(p) list(w = p$w + 1))
  step(zeros(ctx))
  step
}

count_of_steps <- function(x) unique(as.array(if (is.list(x)) x$w else x))

# R's two evaluators keep their values in different places.
in_each_evaluator <- function(f, check) {
  jit <- compiler::enableJIT(0)
  on.exit(compiler::enableJIT(jit))
  for (form in list(f, compiler::cmpfun(f))) check(form)
}

test_that("a loop needs no more memory as it goes on", {
  for (ctx in test_contexts()) {
    step <- counter(ctx)
    with_loss <- mx.compile(function(p) list(p = step(p), loss = sum(p$w)))
    on_array <- mx.compile(function(w) w + 1)
    loops <- list(
      function(p) {
        for (i in 1:30) p <- step(p)
        p
      },
      function(p) {
        losses <- list()
        for (i in 1:30) {
          result <- with_loss(p)
          p <- result$p
          losses[[i]] <- result$loss
        }
        p
      },
      function(p) {
        for (i in 1:15) {
          previous <- p
          p <- with_loss(step(previous))$p
        }
        p
      },
      function(p) {
        for (i in 1:30) p$w <- on_array(p$w)
        p
      },
      function(p) Reduce(function(p, i) step(p), 1:30, p)
    )
    for (loop in loops) {
      in_each_evaluator(loop, function(loop) {
        before <- native_bytes(ctx)
        p <- loop(zeros(ctx))
        expect_lt(mx.memory(ctx)$live - before, 8 * 4e4)
        expect_identical(count_of_steps(p), 30)
      })
    }
  }
})

test_that("watching a result does not keep it from the collector", {
  step <- counter()
  before <- native_bytes()
  p <- step(step(step(zeros())))
  rm(p)
  expect_lte(native_bytes(), before)
})

test_that("a result stays whole wherever it is kept", {
  # Each keeps `x`, and gives a function that fetches it.
  keepers <- alist(
    variable = (\(kept) \() kept)(x), list = (\(kept) \() kept[[1]])(list(x)),
    joined = (\(kept) \() kept[[2]])(c(list(1), list(x))),
    pairlist = (\(kept) \() kept[[1]])(pairlist(x)),
    call = (\(kept) \() kept[[2]])(call("f", x)),
    substituted = (\(kept) \() kept[[2]])(substitute(f(a), list(a = x))),
    expression = (\(kept) \() kept[[1]])(as.expression(list(x))),
    attribute = (\(kept) \() attr(kept, "a"))(structure(1, a = x)),
    environment = (\(kept) \() kept$a)(list2env(list(a = x))),
    dots = (\(...) \() ..1)(x), called = do.call(\(...) \() ..1, list(x)),
    default = as.function(list(a = x, quote(a))),
    condition = (\(kept) \() kept$a)(tryCatch(stop(errorCondition("", a = x)), error = identity)),
    column = (\(kept) \() kept$a[[1]])(data.frame(a = I(list(x, 1)))[1, , drop = FALSE]),
    renamed = (\(kept) \() kept)(`attr<-`(x, "note", "kept"))
  )
  step <- counter()
  for (way in names(keepers)) {
    for (part in list(identity, function(p) p$w)) {
      p <- step(step(zeros()))
      x <- part(p)
      fetch <- eval(keepers[[way]])
      # A promise takes its value only now.
      fetch()
      rm(x)
      for (i in 1:4) p <- step(p)
      expect_identical(count_of_steps(fetch()), 2, label = way)
    }
  }
})

test_that("a result stays whole while R is in the middle of using it", {
  step <- counter()
  p <- NULL
  train <- function() {
    for (i in 1:4) p <<- step(p)
    0
  }
  uses <- list(
    function() p$w + train(),
    function() list(p, train())[[1]],
    function() c(p, train())["w"],
    function() p[[train() + 1]],
    function() (function(a, b) if (is.list(a) && b == 0) a)(p, train()),
    function() {
      for (w in p) train()
      w
    },
    function() {
      on.exit(train())
      p
    },
    function() tryCatch(p, finally = train()),
    function() lapply(1:2, function(i) if (i == 1) p else train())[[1]],
    function() Map(function(i) if (i == 1) p$w else train(), 1:2)[[1]],
    function() {
      kept <- list()
      kept[[train() + 1]] <- p
      kept[[1]]
    }
  )
  for (use in uses) {
    in_each_evaluator(use, function(use) {
      p <<- step(step(zeros()))
      expect_identical(count_of_steps(use()), 2)
    })
  }
})

test_that("an error in the middle of an epoch leaves the weights from before it", {
  step <- counter()
  epoch <- function(p, steps) {
    for (i in 1:5) p <- if (i <= steps) step(p) else stop("A bad batch.")
    p
  }
  p <- epoch(zeros(), 5)
  expect_error(p <- epoch(p, 4), "bad batch")
  expect_identical(count_of_steps(epoch(p, 5)), 10)
})

test_that("a view, an executor and another compiled function keep what they use", {
  step <- counter()
  users <- list(
    function(w) {
      view <- mx.nd.slice(w, 0, 10)
      function() view
    },
    function(w) {
      exec <- mx.symbol.bind(mx.symbol.Variable("w") * 1, mx.cpu(), list(w = w), list(), "null")
      function() exec$ref.arg.arrays$w
    },
    function(w) {
      add <- mx.compile(function(x) x + w)
      add(zeros()$w)
      function() add(zeros()$w)
    }
  )
  for (user in users) {
    p <- step(step(zeros()))
    fetch <- user(p$w)
    for (i in 1:4) p <- step(p)
    expect_identical(count_of_steps(fetch()), 2)
  }
})

test_that("a compiled function leaves the caller's list of arguments as it was", {
  step <- counter()
  arguments <- list(p = step(zeros()))
  for (i in 1:3) do.call(step, arguments)
  expect_identical(count_of_steps(arguments$p), 1)
})
