traces_of <- function(f) environment(f)$state$traces
compilations_of <- function(f) environment(f)$state$compilations

test_that("a pure function is traced once for each dim", {
  helper <- function(x, k) ifelse(x > 0, x, k * x)
  f <- mx.compile(function(x, k = 0.1) stats::plogis(rowSums(helper(x, k))))
  for (i in 1:3) {
    for (rows in 2:3) {
      x <- matrix(rnorm(rows * 2), rows)
      expect_equal(f(x), plogis(rowSums(helper(x, 0.1))))
    }
  }
  expect_equal(traces_of(f), 2)
  expect_output(print(f), "traced 2 times")
})

test_that("R's own methods for data leave a function pure", {
  f <- mx.compile(function(x, d) sum(rev(t(x)) * d[d$g == "a", "u"]) + mean(seq(1, 3)) + tanh(x))
  d <- data.frame(u = 1:3, g = factor(c("a", "b", "a")))
  for (i in 1:2) expect_equal(f(c(1, 2), d), 7 + tanh(c(1, 2)))
  expect_null(environment(f)$state$rerun)
  expect_equal(traces_of(f), 1)
})

test_that("no variable that a compiled function reads goes stale", {
  rate <- 1
  data <- c(1, 2)
  settings <- list(shift = 0, link = function(x) x)
  weights <- mx.nd.array(c(1, 1), dtype = "float64")
  helper <- function(x) x * rate
  chosen <- "helper"
  plain <- function(x) settings$link(do.call(chosen, list(x)) * data * weights) + settings$shift
  f <- mx.compile(plain)
  expect_current <- function() expect_equal(f(c(1, 1)), as.array(plain(c(1, 1))))
  expect_current()
  rate <- 2
  expect_current()
  data[2] <- 5
  expect_current()
  settings$shift <- 1
  expect_current()
  settings$link <- exp
  expect_current()
  helper <- function(x) x - rate
  expect_current()
  mx.nd.identity(c(3, 4), out = weights)
  expect_current()
  # It hides the function that was found further out.
  `*` <- `+`
  expect_current()
})

test_that("a gradient reuses its trace, and follows its variables and other arguments", {
  rate <- 1
  f <- mx.grad(function(x, data, link = identity, scale = 1) sum(link(x) * data * rate * scale))
  for (x in 1:3) expect_equal(f(c(x, 0), c(1, 2)), c(1, 2))
  expect_equal(traces_of(f), 1)
  expect_equal(f(c(1, 1), c(3, 2)), c(3, 2))
  expect_equal(f(data = c(1, 1), c(3, 2)), c(1, 1))
  expect_equal(f(c(1, 1), c(3, 2), scale = 2), c(6, 4))
  rate <- -1
  expect_equal(f(c(1, 1), c(3, 2), scale = 2), c(-6, -4))
  rate <- 1

  power <- 2
  link <- function(x) x^power
  expect_equal(f(c(1, 2), 1, link), c(2, 4))
  power <- 3
  expect_equal(f(c(1, 2), 1, link), c(3, 12))

  array <- mx.nd.array(c(1, 2), dtype = "float64")
  expect_equal(f(c(0, 0), array), c(1, 2))
  mx.nd.identity(c(5, 6), out = array)
  expect_equal(f(c(0, 0), array), c(5, 6))

  in_place <- mx.grad(function(x, holder) sum(x * holder$k))
  for (holder in list(list2env(list(k = c(1, 2))), data.table::data.table(k = c(1, 2)))) {
    expect_equal(in_place(c(0, 0), holder), c(1, 2))
    if (is.environment(holder)) holder$k[1] <- 9 else data.table::set(holder, 1L, "k", 9)
    expect_equal(in_place(c(0, 0), holder), c(9, 2))
  }
})

test_that("state that can change in place is read on every call", {
  state <- new.env()
  state$rate <- 1
  state$link <- function(x) pmax(x, state$rate)
  table <- data.table::data.table(k = c(1, 2))
  array <- mx.nd.array(c(1, 2))
  functions <- list(
    function(x) state$link(x), function(x) x * table$k, function(x) x * sum(array),
    function(x) x * as.array(array * 2), function(x) x * getOption("digits")
  )
  compiled <- lapply(functions, mx.compile)
  for (f in compiled) f(c(1, 3))
  state$rate <- 2
  data.table::set(table, 1L, "k", 9)
  mx.nd.identity(c(5, 6), out = array)
  withr::local_options(digits = 4)
  for (i in seq_along(functions)) expect_equal(compiled[[i]](c(1, 3)), functions[[i]](c(1, 3)))
  expect_output(print(compiled[[5]]), "runs on every call, since it calls\\s+`getOption`")
})

test_that("effects and R's random numbers happen on every call", {
  count <- 0
  f <- mx.compile(function(x) {
    count <<- count + 1
    x + count
  })
  expect_equal(c(f(0), f(0), f(0), count), c(1, 2, 3, 3))
  noisy <- function(x) x + rnorm(2)
  compiled <- mx.compile(noisy)
  set.seed(1)
  draws <- replicate(3, compiled(c(0, 0)))
  set.seed(1)
  expect_equal(draws, replicate(3, noisy(c(0, 0))))
  drawn <- mx.compile(function(x) x + mx.rnorm(2))
  expect_false(identical(drawn(c(0, 0)), drawn(c(0, 0))))
  expect_equal(traces_of(drawn), 1)
})

test_that("a number that changes is compiled as an operand, and endless compiling is reported", {
  f <- mx.compile(function(x, rate) cosh(x) * rate + 0.123)
  for (rate in c(1:30, -0.5, NaN)) expect_equal(f(c(1, 2), rate), cosh(c(1, 2)) * rate + 0.123)
  expect_equal(compilations_of(f), 2)
  g <- mx.grad(function(x) sum(sinh(x) * 0.321))
  expect_warning(for (n in 1:25) g(numeric(n)), class = "mxnet_warning_recompiled")
})

test_that("a branch on other values is taken anew, and one on a traced value is an error", {
  f <- mx.compile(function(x, is_squared) if (is_squared) x^2 else x)
  expect_equal(c(f(3, TRUE), f(3, FALSE), f(3, TRUE)), c(9, 3, 9))
  refusal <- function(f) {
    tryCatch(mx.compile(f)(c(1, 2)), mxnet_error_unsupported = conditionMessage)
  }
  expect_match(refusal(function(x) if (x[1]) x), "`if (x[1])` branches", fixed = TRUE)
  expect_match(refusal(function(x) while (x[1] > 0) x <- x - 1), "`while (x[1] > 0)`", fixed = TRUE)
  expect_match(refusal(function(x) x[1] > 0 && x[2] > 0), "branches")
  expect_match(refusal(function(x) if (isTRUE(x[1] > 0)) x), "`isTRUE(x[1] > 0)`", fixed = TRUE)
  expect_match(refusal(function(x) if (identical(x, c(1, 2))) x), "`identical", fixed = TRUE)
  expect_match(refusal(function(x) stopifnot(all(x > 0))), "`stopifnot", fixed = TRUE)
  expect_match(refusal(function(x) sum(besselJ(x, 1))), "`besselJ(x, 1)` cannot", fixed = TRUE)
  expect_match(refusal(function(x) sum(seq_len(x[1]))), "`seq_len(x[1])` cannot", fixed = TRUE)
  expect_match(refusal(function(x) quantile(x)), "`quantile(x)` cannot", fixed = TRUE)
  expect_match(refusal(function(x) paste(x)), "`paste(x)` cannot", fixed = TRUE)
  expect_match(refusal(function(x) which(x > 1)), "`which(x > 1)` cannot", fixed = TRUE)
  expect_match(refusal(function(x) x[x > 1]), "size of the result")
  expect_match(refusal(function(x) tryCatch(besselJ(x, 1), error = function(e) 0)), "besselJ")
  expect_match(refusal(function(x) try(if (x[1] > 0) 1, silent = TRUE)), "branches")
  expect_error(mx.compile(function(x) stop("Too long: ", length(x)))(1:2), "^Too long: 2$")
  expect_equal(mx.compile(function(x) tryCatch(stop("no"), error = function(e) x))(1), 1)
})

test_that("a traced value that leaks is an error wherever it is used", {
  kept <- NULL
  mx.compile(function(x) kept <<- x * 2)(1)
  for (use in list(function(x) x + 1, mx.nd.exp, as.array, mx.compile(exp), as.data.frame)) {
    expect_error(use(kept), "kept, as by `<<-`")
  }
  expect_error(mx.grad(function(x) x * kept)(1), "kept, as by")
  expect_output(print(kept), "whose function has returned")
})

test_that("the user's own functions are traced however they are reached", {
  rectify <- function(x) ifelse(x > 0, x, 0)
  layers <- list(rectify, function(x) pmin(x, 1))
  loss <- function(x, ...) UseMethod("loss")
  loss.scaled <- function(x, b, ...) sum(pmax(b, 0)) * x$scale
  bound <- function(...) function(x) pmax(x, ...)
  at_least <- bound(0.5)
  recurse <- function(x, n) if (n == 0) x else recurse(rectify(x - 0.1), n - 1)
  c <- 3
  f <- function(x, link) {
    y <- numeric(2)
    for (i in 1:2) y[i] <- x[i] * c
    grown <- NULL
    grown[2] <- x[3]
    c(
      Reduce(function(x, layer) layer(x), layers, x), link(x), at_least(x), recurse(x, 3), y, grown,
      loss(structure(list(scale = 2), class = "scaled"), x), do.call("rbind", list(1, x)),
      if (is.vector(x) && is.numeric(x) && !is.matrix(x) && is.null(dim(x))) 1 else 2
    )
  }
  x <- c(-1, 0.7, 2)
  expect_equal(mx.compile(f)(x, pnorm), f(x, pnorm))
})

test_that("methods that R reaches by itself are traced, and do not go stale", {
  top <- globalenv()
  withr::defer(rm("mx_test_k", "predict.mx_test", "mx_test_scaled", envir = top))
  evalq(envir = top, {
    mx_test_k <- 2
    predict.mx_test <- function(object, x, ...) mean(c(0, pmax(x, 0))) * mx_test_k
    mx_test_scaled <- function(x) x * mx_test_k
  })
  model <- structure(list(), class = "mx_test")
  holder <- new.env()
  holder$f <- top$predict.mx_test
  counter <- methods::setRefClass("MxTestCounter",
    fields = list(w = "numeric"), where = top,
    methods = list(f = function(x) sum(dnorm(x)) / length(c(w, x)))
  )$new(w = 1)
  withr::defer(methods::removeClass("MxTestCounter", where = top))
  mean.prior <- function(x, ...) mx_test_k
  prior <- structure(1, class = "prior")
  functions <- list(
    function(x) sapply(list(model, model), predict, x), function(x) holder[["f"]](model, x),
    function(x) get("f", holder)(model, x), counter$f, function(x) x * mean(prior),
    function(x) match.fun("mx_test_scaled")(x), function(x) x * do.call("get", list("mx_test_k"))
  )
  compiled <- lapply(functions, mx.compile)
  paths <- search()
  for (k in 2:3) {
    top$mx_test_k <- k
    for (i in seq_along(functions)) expect_equal(compiled[[i]](c(1, 2)), functions[[i]](c(1, 2)))
  }
  expect_identical(search(), paths)
})

test_that("a seed that the function sets repeats its draws, and attributes are kept apart", {
  common <- function(x) {
    set.seed(1)
    first <- mx.rnorm(1)
    set.seed(1)
    x + first - mx.rnorm(1)
  }
  expect_equal(mx.compile(common)(0), 0)
  f <- mx.compile(function(x) {
    other <- x
    attr(other, "unit") <- 5
    x * attr(x, "unit") * frequency(x)
  })
  for (unit in 1:2) expect_equal(c(f(structure(3, unit = unit))), 3 * unit)
  expect_equal(c(f(structure(ts(3, frequency = 4), unit = 1))), 12)
})

test_that("subscripts can be traced", {
  p <- matrix(1:6 / 10, 2)
  picked <- mx.compile(function(y, w) c(p[cbind(y, 1:3)], w[, y]))
  w <- mx.nd.array(p)
  expected <- c(2, 3, 6, 3, 4, 1, 2, 3, 4) / 10
  expect_equal(as.array(picked(mx.nd.array(c(2, 1, 2)), w)), expected, tolerance = 1e-6)
  expect_error(picked(mx.nd.array(c(3, 1, 2)), w), "out of bounds")
  expect_error(mx.compile(function(i) p[i])(0), "not from 1 to 6")
  expect_error(mx.compile(function(x) x[(x > 0) + 0])(c(5, 6)), "as a mask is")
})

test_that("a compiled step with an updater follows the same step run piece by piece", {
  own <- list(
    create.state = function(index, weight) weight * 0,
    update = function(index, weight, grad, state) {
      list(weight = weight - 0.1 * state - 0.1 * grad, state = state * 0.5 + grad)
    }
  )
  halving <- mx.lr_scheduler.FactorScheduler(2, 0.5, verbose = FALSE)
  optimizers <- list(
    function() mx.opt.create("adamw", learning.rate = 0.1, wd = 0.1), function() own,
    function() mx.opt.create("sgd", momentum = 0.9, lr_scheduler = halving)
  )
  for (ctx in test_contexts()) {
    for (optimizer in optimizers) {
      x <- mx.nd.array(matrix(c(1, 2, 3, 5, 8, 13) / 5, 3), ctx)
      gradient <- mx.grad(function(p, x) mean((tanh(x %*% p$w + p$b) - 0.5)^2))
      train <- function(transform) {
        p <- list(w = mx.nd.zeros(2, ctx), b = mx.nd.zeros(1, ctx))
        update <- mx.opt.get.updater(optimizer(), p)
        step <- transform(function(p, x) update(p, gradient(p, x)))
        for (i in 1:6) p <- step(p, x)
        list(weights = lapply(p, as.array), step = step)
      }
      compiled <- train(mx.compile)
      expect_equal(compiled$weights, train(identity)$weights, tolerance = 1e-5)
      expect_equal(traces_of(compiled$step), if (identical(optimizer(), own)) 6 else 1)
    }
  }
})

test_that("an updater takes nested lists", {
  p <- list(first = list(w = mx.nd.ones(2), b = mx.nd.ones(1)), scale = mx.nd.ones(1))
  update <- mx.opt.get.updater(mx.opt.create("sgd", learning.rate = 0.5), p)
  step <- mx.compile(function(p) update(p, mx.grad(function(p) sum(p$first$w * 1:2) - p$scale)(p)))
  expected <- list(first = list(w = c(0, -1), b = 1), scale = 2)
  expect_equal(rapply(step(step(p)), as.array, how = "replace"), expected)
  expect_error(update(p, rev(p)), "nested and named")
})

test_that("`out` writes to arguments and to other arrays, in order", {
  total <- mx.nd.zeros(2)
  step <- mx.compile(function(w, g) {
    before <- w * 1
    mx.nd.sgd.update(w, g, lr = 0.5, out = w)
    mx.nd.elemwise.add(total, w, out = total)
    scratch <- mx.nd.zeros(2)
    mx.nd.elemwise.add(scratch, g, out = scratch)
    list(before - w, total * 1, scratch * 1)
  })
  w <- mx.nd.array(c(1, 2))
  for (i in 1:2) results <- step(w, mx.nd.ones(2))
  expect_equal(lapply(c(results, w), as.array), list(c(0.5, 0.5), c(0.5, 2.5), c(1, 1), c(0, 1)))
  expect_error(step(w, w), "also gets in another way")
  x <- c(1, 2)
  mx.compile(function(x) mx.nd.exp(x, out = x))(x)
  expect_identical(x, c(1, 2))
})

test_that("a compiled function survives saving, errors and a cleared cache", {
  f <- mx.compile(local(function(x) solve(x), globalenv()))
  expect_equal(f(diag(2) * 2), diag(2) / 2)
  expect_error(f(matrix(0, 2, 2)), "singular")
  set_cpu_instruction_set(set_cpu_instruction_set("baseline"))
  expect_equal(f(diag(2) * 4), diag(2) / 4)
  expect_equal(unserialize(serialize(f, NULL))(diag(2) * 5), diag(2) / 5)
})
