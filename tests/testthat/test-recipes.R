# Whole tasks, written as published scripts write them, each trained to a stated quality.

relu <- function(x) mx.symbol.Activation(x, act.type = "relu")

# Noisy 16 x 16 images with one bright rectangle each, and the rectangles' masks.
rectangles <- function(count) {
  side <- function() 1:16 %in% (sample(9, 1) + 0:sample(3:7, 1))
  masks <- replicate(count, array(outer(side(), side()), c(16, 16, 1)))
  list(images = masks + stats::rnorm(length(masks), sd = 0.5), masks = masks)
}

test_that("a small U-Net segments unseen images with an overlap above 0.85", {
  block <- function(x, filters) {
    x <- mx.symbol.Convolution(x, kernel = c(3, 3), pad = c(1, 1), num.filter = filters)
    relu(mx.symbol.BatchNorm(x))
  }
  shrink <- function(x) mx.symbol.Pooling(x, pool.type = "max", kernel = c(2, 2), stride = c(2, 2))
  join <- function(up, skip) mx.symbol.Concat(c(mx.symbol.Crop(up, skip, num.args = 2), skip), 2)
  top <- block(mx.symbol.Variable("data"), 4)
  middle <- block(shrink(top), 8)
  up <- mx.symbol.UpSampling(block(shrink(middle), 8),
    scale = 2, sample.type = "nearest", num.args = 1
  )
  up <- mx.symbol.Deconvolution(block(join(up, middle), 8),
    kernel = c(3, 3), stride = c(2, 2), num.filter = 4
  )
  scores <- mx.symbol.Convolution(block(join(up, top), 4), kernel = c(1, 1), num.filter = 1)

  withr::local_seed(1)
  train <- rectangles(256)
  test <- rectangles(32)
  model <- fit(mx.symbol.LogisticRegressionOutput(scores), train$images, train$masks,
    num.round = 15, array.batch.size = 8, optimizer = "adam", learning.rate = 0.005,
    initializer = mx.init.Xavier()
  )
  overlap <- function(found) sum(found & test$masks) / sum(found | test$masks)
  expect_lt(overlap(test$images > 0.5), 0.5)
  expect_gt(overlap(predict(model, test$images) > 0.5), 0.85)
})

# An executor with initialised weights, and a function that applies its gradients.
player <- function(symbol, dim, rate) {
  shapes <- mx.symbol.infer.shape(symbol, data = dim)$arg.shapes
  weights <- mx.init.create(mx.init.Xavier(), shapes, mx.cpu())
  exec <- mx.simple.bind(symbol, mx.cpu(), grad.req = "write", data = dim)
  mx.exec.update.arg.arrays(exec, weights, match.name = TRUE)
  slowing <- mx.lr_scheduler.FactorScheduler(400, 0.5, verbose = FALSE)
  optimizer <- mx.opt.create("adam", learning.rate = rate, beta1 = 0.5, lr_scheduler = slowing)
  updater <- mx.opt.get.updater(optimizer, exec$ref.arg.arrays)
  list(exec = exec, update = function() {
    updated <- updater(weight = exec$ref.arg.arrays, grad = exec$ref.grad.arrays)
    mx.exec.update.arg.arrays(exec, updated, skip.null = TRUE)
  })
}

run_forward <- function(exec, ...) {
  mx.exec.update.arg.arrays(exec, list(...), match.name = TRUE)
  mx.exec.forward(exec, is.train = TRUE)
  exec$ref.outputs[[1]]
}

test_that("a GAN in a hand-written loop matches a distribution's quartiles to within 0.25", {
  mx.set.seed(1)
  verdict <- dense(1, "verdict", mx.symbol.tanh(dense(16)))
  critic <- mx.symbol.LogisticRegressionOutput(verdict, mx.symbol.Variable("label"))
  generator <- player(dense(1, "sample", relu(dense(8))), c(2, 128), 0.001)
  judge <- player(critic, c(1, 256), 0.01)
  # mx.simple.bind() gives `data` no gradient, so the generator learns through a second executor.
  arrays <- list(data = mx.nd.zeros(c(1, 128)), label = mx.nd.ones(128))
  weights <- setdiff(arguments(critic), names(arrays))
  arrays <- c(arrays, judge$exec$arg.arrays[weights])[arguments(critic)]
  teacher <- mx.symbol.bind(critic, mx.cpu(), arrays, NULL, grad.req = rep("write", 6))
  labels <- mx.nd.array(rep(0:1, each = 128))

  for (step in 1:1500) {
    fake <- run_forward(generator$exec, data = mx.rnorm(c(2, 128)))
    both <- mx.nd.concat(data = c(fake, mx.rnorm(c(1, 128), 2, 0.5)), num_args = 2, dim = 0)
    run_forward(judge$exec, data = both, label = labels)
    mx.exec.backward(judge$exec)
    judge$update()
    do.call(run_forward, c(teacher, data = fake, judge$exec$ref.arg.arrays[weights]))
    mx.exec.backward(teacher)
    mx.exec.backward(generator$exec, out_grads = teacher$ref.grad.arrays$data)
    generator$update()
  }
  samples <- replicate(20, as.array(run_forward(generator$exec, data = mx.rnorm(c(2, 128)))))
  expect_lt(max(abs(quantile(samples, 1:3 / 4) - qnorm(1:3 / 4, 2, 0.5))), 0.25)
})

test_that("matrix factorisation from a user's iterator predicts unseen ratings to within 0.1", {
  Ratings <- methods::setRefClass("Ratings",
    contains = "Rcpp_MXArrayDataIter", fields = c("users", "items"), where = environment(),
    methods = list(
      reset = function() lapply(list(users, items), function(iter) iter$reset()),
      iter.next = function() users$iter.next() & items$iter.next(),
      value = function() {
        list(user = users$value()$data, item = items$value()$data, score = users$value()$label)
      },
      num.pad = function() users$num.pad(),
      finalize = function() users$finalize()
    )
  )
  iterate <- function(rows) {
    iters <- lapply(rows[c("user", "item")], mx.io.arrayiter, rows$score, batch.size = 64)
    Ratings$new(users = iters$user, items = iters$item)
  }
  embed <- function(name, count) {
    mx.symbol.Embedding(mx.symbol.Variable(name), input_dim = count, output_dim = 2, name = name)
  }
  guess <- mx.symbol.Flatten(mx.symbol.sum_axis(embed("user", 30) * embed("item", 20), axis = 1))

  withr::local_seed(1)
  scores <- matrix(rnorm(60), 30) %*% matrix(rnorm(40), 2)
  ratings <- cbind(expand.grid(user = 0:29, item = 0:19), score = c(scores))[sample(600), ]
  unseen <- ratings[501:600, ]
  env <- final_env(
    mx.symbol.LinearRegressionOutput(guess, mx.symbol.Variable("score")), iterate(ratings[1:500, ]),
    input.names = c("user", "item"), output.names = "score", eval.data = iterate(unseen),
    eval.metric = mx.metric.rmse, num.round = 30, learning.rate = 0.5, momentum = 0.8,
    initializer = mx.init.normal(0.1)
  )
  error <- sqrt(mean((predict(env$model, iterate(unseen)) - unseen$score)^2))
  expect_lt(error, 0.1)
  expect_gt(sd(unseen$score), 1)
  expect_equal(env$metric$get(env$eval.metric)$value, error, tolerance = 1e-3)
})

# Noisy 8 x 8 images of stripes in one of four directions.
stripes <- function(directions) {
  grid <- as.matrix(expand.grid(1:8, 1:8))
  waves <- vapply(directions * pi / 4, function(angle) {
    sin(1.5 * grid %*% c(cos(angle), sin(angle)) + stats::runif(1, 0, 7))
  }, numeric(64))
  array(waves + stats::rnorm(length(waves), sd = 0.5), c(8, 8, 1, length(directions)))
}

test_that("a saved network with a new head and frozen layers learns a new task to 95%", {
  net <- mx.symbol.Variable("data") |>
    mx.symbol.Convolution(kernel = c(3, 3), num.filter = 8, name = "conv") |>
    mx.symbol.BatchNorm(name = "bn") |>
    relu() |>
    mx.symbol.Pooling(global.pool = TRUE, pool.type = "avg", kernel = c(1, 1)) |>
    mx.symbol.Flatten(name = "flatten")
  train <- function(head, directions, labels, ...) {
    fit(mx.symbol.SoftmaxOutput(head, name = "softmax"), stripes(directions), labels, ...,
      num.round = 15, array.batch.size = 16, learning.rate = 0.1, momentum = 0.9,
      initializer = mx.init.Xavier()
    )
  }
  withr::local_seed(1)
  prefix <- file.path(withr::local_tempdir(), "base")
  mx.model.save(train(dense(4, "fc", net), rep(0:3, 64), rep(0:3, 64)), prefix, 15)

  base <- mx.model.load(prefix, 15)
  layers <- base$symbol$get.internals()
  features <- layers$get.output(which(layers$outputs == "flatten_output"))
  frozen <- setdiff(features$arguments, "data")
  tuned <- train(dense(2, "diagonal", features), rep(0:3, 16), rep(0:1, 32),
    arg.params = base$arg.params, aux.params = base$aux.params, fixed.param = frozen,
    allow.extra.params = TRUE, wd = 1e-3
  )
  expect_identical(weights_of(tuned)[frozen], weights_of(base)[frozen])
  expect_named(tuned$arg.params, c(frozen, "diagonal_weight", "diagonal_bias"))
  expect_gt(mean(max.col(t(predict(tuned, stripes(rep(0:3, 50))))) - 1 == 0:1), 0.95)
})

test_that("a custom loss fits the 90% quantile's line to within 0.1", {
  line <- dense(1, "line")
  residual <- mx.symbol.Variable("label") - mx.symbol.Reshape(line, shape = -1)
  pinball <- mx.symbol.MakeLoss(residual * (0.9 - (residual < 0)))
  withr::local_seed(1)
  x <- matrix(runif(4000, -1, 1))
  y <- 2 * c(x) + runif(4000)
  model <- fit(mx.symbol.Group(mx.symbol.BlockGrad(line), pinball), x, y,
    num.round = 30, learning.rate = 0.05, momentum = 0.9
  )
  expect_lt(max(abs(predict(model, c(-1, 1)) - c(-1.1, 2.9))), 0.1)

  # Scripts also cut the loss off to predict.
  model$symbol <- internals(model$symbol)[["line_output"]]
  expect_equal(mean(c(predict(model, x)) > y), 0.9, tolerance = 0.03)
})
