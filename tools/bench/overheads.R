# What R and a shared machine cost: each figure beside the one that it should be compared with.
# Usage: Rscript tools/bench/overheads.R
loading <- system.time(library(mxnet))[["elapsed"]]
source("tools/bench/networks.R")
mx.set.num.threads(2)

report <- function(...) cat(sprintf(...), "\n", sep = "")

# The least of three, since the first call compiles and any may be disturbed.
seconds <- function(run) min(replicate(3, system.time(run(), gcFirst = FALSE)[["elapsed"]]))

# The speed of `run` over that of `reference`. They take turns, since a shared machine drifts.
relative_speed <- function(run, reference) {
  once <- function(f) system.time(f(), gcFirst = FALSE)[["elapsed"]]
  median(replicate(7, once(reference) / once(run)))
}

with_loss <- function(network) {
  mx.symbol.SoftmaxOutput(networks[[network]](mx.symbol.Variable("data")), name = "softmax")
}

draw <- function(sample_dim, samples) {
  x <- runif(prod(sample_dim) * samples)
  dim(x) <- c(sample_dim, samples)
  list(x = x, y = sample(0:9, samples, replace = TRUE))
}

built_in <- function(symbol, data, epochs, ...) {
  mx.model.FeedForward.create(
    symbol, data$x, data$y,
    num.round = epochs, array.batch.size = 100, array.layout = "colmajor", learning.rate = 0.01,
    momentum = 0.9, initializer = mx.init.Xavier(), verbose = FALSE, ...
  )
}

by_hand <- function(symbol, data, epochs) {
  batches <- mx.io.arrayiter(data$x, data$y, batch.size = 100, shuffle = TRUE)
  exec <- mx.simple.bind(symbol, mx.cpu(), "write", data = c(784, 100))
  start <- mx.model.init.params(symbol, list(data = c(784, 100)), NULL, mx.init.Xavier(), mx.cpu())
  mx.exec.update.arg.arrays(exec, start$arg.params, match.name = TRUE)
  sgd <- mx.opt.create("sgd", learning.rate = 0.01, momentum = 0.9, rescale.grad = 0.01)
  updater <- mx.opt.get.updater(sgd, exec$ref.arg.arrays)
  for (epoch in seq_len(epochs)) {
    batches$reset()
    while (batches$iter.next()) {
      batch <- batches$value()
      inputs <- list(data = batch$data, softmax_label = batch$label)
      mx.exec.update.arg.arrays(exec, inputs, match.name = TRUE)
      mx.exec.forward(exec, is.train = TRUE)
      mx.exec.backward(exec)
      weights <- updater(exec$ref.arg.arrays, exec$ref.grad.arrays)
      mx.exec.update.arg.arrays(exec, weights, skip.null = TRUE)
    }
  }
}

# The same network, loss and optimizer, with a sample in each column. Tracing and compiling count.
as_r_function <- function(data, epochs) {
  batches <- mx.io.arrayiter(data$x, data$y, batch.size = 100, shuffle = TRUE)
  dense <- function(inputs, units) {
    list(w = mx.runif(c(inputs, units), -1, 1) * sqrt(6 / (inputs + units)), b = mx.nd.zeros(units))
  }
  p <- c(a = dense(784, 128), b = dense(128, 64), c = dense(64, 10))
  loss <- function(p, x, y) {
    hidden <- pmax(crossprod(p$a.w, x) + p$a.b, 0)
    hidden <- pmax(crossprod(p$b.w, hidden) + p$b.b, 0)
    mx.nd.softmax.cross.entropy(crossprod(p$c.w, hidden) + p$c.b, y)
  }
  sgd <- mx.opt.create("sgd", learning.rate = 0.01, momentum = 0.9, rescale.grad = 0.01)
  update <- mx.opt.get.updater(sgd, p)
  step <- mx.compile(function(p, x, y) update(p, mx.grad(loss)(p, x, y)))
  for (epoch in seq_len(epochs)) {
    batches$reset()
    while (batches$iter.next()) {
      batch <- batches$value()
      p <- step(p, batch$data, batch$label)
    }
  }
  stopifnot(is.finite(as.array(mx.nd.sum(p$a.w))))
}

report("library(mxnet): %.2f s", loading)

a <- mx.nd.ones(10)
# R's own share of an operator, which shows how busy the machine is.
nothing <- structure(1, class = "nothing")
Ops.nothing <- function(e1, e2) e1
calls <- list(
  "mx.nd.exp(a)" = function() for (i in 1:1e5) mx.nd.exp(a),
  "mx.nd.clip(a, 0, 1)" = function() for (i in 1:1e5) mx.nd.clip(a, 0, 1),
  "a + a" = function() for (i in 1:1e5) a + a,
  "an S3 operator that does nothing" = function() for (i in 1:1e5) nothing + nothing
)
for (call in names(calls)) report("%s: %.1f microseconds", call, 10 * seconds(calls[[call]]))

mlp <- with_loss("mlp")
large <- draw(784, 100000)
invisible(built_in(mlp, large, 1))
report("Peak native memory training on an R array: %.2f of its size as float32",
  mx.memory()$peak / (4 * length(large$x))
)
small <- draw(784, 10000)
usual <- function() built_in(mlp, small, 10)
longer <- seconds(function() built_in(mlp, large, 10)) / seconds(usual)
report("Ten times the samples: %.1f times as long", longer)
rm(large)
looping <- relative_speed(function() by_hand(mlp, small, 10), usual)
report("A hand-written loop: %.2f of the built-in speed", looping)
compiled <- relative_speed(function() as_r_function(small, 10), usual)
report("A compiled R function: %.2f of the built-in speed", compiled)

flowers <- scale(as.matrix(iris[1:4]))
model <- mx.mlp(flowers, iris$Species, hidden_node = 10, out_node = 3, verbose = FALSE)
flower <- flowers[1, , drop = FALSE]
for (layout in c("rowmajor", "auto")) {
  taken <- seconds(function() for (i in 1:1000) predict(model, flower, array.layout = layout))
  report("predict() of one row, with the layout \"%s\": %.2f ms", layout, taken)
}

beside_busy_core <- function(run) {
  busy <- parallel::mcparallel(repeat NULL, mc.affinity = 1)
  on.exit({
    tools::pskill(busy$pid)
    suppressWarnings(parallel::mccollect(busy))
  })
  seconds(run)
}
invisible(parallel::mcaffinity(1:2))
images <- draw(c(28, 28, 1), 3000)
lenet <- with_loss("lenet")
runs <- list(mlp = \() built_in(mlp, small, 10), lenet = \() built_in(lenet, images, 2))
for (name in names(runs)) {
  kept <- seconds(runs[[name]]) / beside_busy_core(runs[[name]])
  report("%s with one of two cores busy: %.2f of its speed", name, kept)
}
