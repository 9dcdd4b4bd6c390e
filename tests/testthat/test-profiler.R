local_profile <- function(..., frame = parent.frame()) {
  file <- withr::local_tempfile(fileext = ".json", .local_envir = frame)
  mx.profiler.config(list(filename = file, ...))
  withr::defer(mx.profiler.config(list()), frame)
  withr::defer(mx.profiler.state(), frame)
  file
}

# The events that are not titles.
profiled <- function(file, work) {
  force(file)
  mx.profiler.state(MX.PROF.STATE$RUN)
  force(work)
  mx.profiler.state(MX.PROF.STATE$STOP)
  events <- jsonlite::fromJSON(file)$traceEvents
  events[events$ph != "M", ]
}

train_briefly <- function(ctx = mx.cpu(), name = "fc") {
  net <- mx.symbol.FullyConnected(mx.symbol.Variable("data"), num_hidden = 2, name = name)
  mx.set.seed(1)
  mx.model.FeedForward.create(mx.symbol.SoftmaxOutput(net, name = "out"),
    matrix(1:24 / 24, 3), rep(0:1, 4),
    ctx = ctx, num.round = 2, array.batch.size = 4, array.layout = "colmajor", verbose = FALSE
  )
}

test_that("a trace has each layer's kernels in order, on their device, and changes no result", {
  for (ctx in test_contexts()) {
    file <- local_profile()
    events <- profiled(file, model <- train_briefly(ctx))
    expect_close(model$arg.params, lapply(train_briefly(ctx)$arg.params, as.array), "Weights", 0)
    kernels <- events[events$cat == "symbolic", ]
    products <- kernels$name[kernels$args$kernel == "MatMul"]
    expect_equal(products, rep("Layer \"fc\" (FullyConnected)", 2 * 4))
    expect_true("Layer \"out\" (SoftmaxOutput)" %in% kernels$name)
    expect_true(all(kernels$dur >= 0) && !is.unsorted(kernels$ts))
    titles <- subset(jsonlite::fromJSON(file)$traceEvents, ph == "M")
    expect_equal(titles$args$name[match(kernels$pid[[1]], titles$pid)], paste0(ctx$device, "(0)"))
    expect_true(all(events$args$bytes[events$cat == "memory"] > 0))
  }
})

test_that("an event counts its kernel's arithmetic and the bytes of its operands", {
  a <- mx.nd.ones(c(7, 3))
  b <- mx.nd.ones(c(5, 7))
  events <- profiled(local_profile(profile_memory = FALSE), list(mx.nd.dot(a, b), mx.nd.exp(a)))
  expect_equal(events$args$flops, c(2 * 3 * 5 * 7, 0))
  expect_equal(events$args$bytes, 4 * c(21 + 35 + 15, 21 + 21))
})

test_that("the switches choose what is recorded", {
  kinds <- function(...) {
    file <- local_profile(...)
    sort(unique(profiled(file, list(train_briefly(), mx.nd.exp(1)))$cat))
  }
  expect_equal(kinds(), c("imperative", "memory", "symbolic"))
  expect_equal(kinds(profile_imperative = 0, profile.memory = "False"), "symbolic")
  expect_equal(kinds(profile_symbolic = FALSE, profile_api = 1), c("imperative", "memory"))
  expect_equal(kinds(profile_symbolic = 0, profile_all = "1"), kinds())
})

test_that("a trace continues over a pause, until the profiler is configured again", {
  file <- local_profile(profile_memory = FALSE)
  expect_equal(profiled(file, mx.nd.exp(1))$name, "exp")
  mx.nd.sin(1)
  expect_equal(profiled(file, mx.nd.cos(1))$name, c("exp", "cos"))
  mx.profiler.config(list(filename = file))
  mx.profiler.state(1)
  mx.profiler.state(0)
  expect_length(jsonlite::read_json(file)$traceEvents, 0)
})

test_that("a layer's name stays text in a trace", {
  name <- "a\"b\\c'</script><script>\n\u00e9"
  file <- local_profile()
  events <- profiled(file, train_briefly(name = name))
  expect_true(sprintf("Layer \"%s\" (FullyConnected)", name) %in% events$name)
  expect_false(any(grepl("</script>", readLines(file), fixed = TRUE)))
})

test_that("a trace that cannot be written is kept for another file", {
  folder <- withr::local_tempdir()
  file <- local_profile()
  mx.profiler.config(list(filename = folder, profile_memory = FALSE))
  expect_error(profiled(folder, mx.nd.exp(1)), class = "mxnet_error_file")
  mx.profiler.config(list(filename = file))
  mx.profiler.state()
  expect_true("exp" %in% jsonlite::fromJSON(file)$traceEvents$name)
})

test_that("ending R writes the trace", {
  file <- withr::local_tempfile()
  in_new_process(function(file) {
    mxnet::mx.profiler.config(list(filename = file))
    mxnet::mx.profiler.state(1)
    as.array(mxnet::mx.nd.exp(1))
  }, file)
  expect_true("exp" %in% jsonlite::fromJSON(file)$traceEvents$name)
})

test_that("the profiler checks its arguments", {
  expect_error(mx.profiler.config("a.json"), "must be a list", class = "mxnet_error_argument")
  expect_error(mx.profiler.config(list(profile_al = 1)), "profile_all")
  expect_error(mx.profiler.config(list("a.json")), "filename")
  expect_error(mx.profiler.config(list(profile_all = "yes")), "TRUE or FALSE")
  expect_error(mx.profiler.config(list(filename = file.path(tempfile(), "a"))), "does not exist")
  expect_error(mx.profiler.state(2), "MX.PROF.STATE", class = "mxnet_error_argument")
})
