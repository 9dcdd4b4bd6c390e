sentence <- strsplit("the cat sat on the mat, and the rat ran at the cat. ", "")[[1]]
alphabet <- unique(sentence)
codes <- match(rep(sentence, 13), alphabet) - 1
corpus <- list(data = matrix(codes[1:672], 21), label = matrix(codes[2:673], 21))

train_on_text <- function(train, ..., data = corpus, num.round = 1, batch.size = 8) {
  mx.set.seed(1)
  train(
    data, NULL, 1, 21, 24, 8, length(alphabet), batch.size, length(alphabet),
    num.round = num.round, initializer = mx.init.Xavier(), verbose = FALSE, ...
  )
}

sampler_for <- function(bind, params, ...) {
  bind(1, length(alphabet), 24, 8, length(alphabet), arg.params = params, ...)
}

test_that("a character LSTM reaches a perplexity under 1.25 and writes its sentence", {
  scores <- mx.metric.logger$new()
  model <- train_on_text(
    mx.lstm,
    num.round = 40, optimizer = "adamw", learning.rate = 0.03,
    epoch.end.callback = mx.callback.log.train.metric(1, scores)
  )
  expect_gt(scores$train[[1]], 8)
  expect_lt(scores$train[[40]], 1.25)

  sampler <- sampler_for(mx.lstm.inference, model$arg.params)
  written <- codes[1:9]
  for (i in 1:51) {
    step <- mx.lstm.forward(sampler, written[[i]], new.seq = i == 1)
    sampler <- step$model
    if (i >= 9) written[[i + 1]] <- which.max(as.array(step$prob)) - 1
  }
  expect_equal(alphabet[written + 1], sentence)
})

test_that("each family steps through what its model predicts", {
  for (name in c("mx.lstm", "mx.gru", "mx.rnn")) {
    model <- train_on_text(get(name), dropout = 0.2, learning.rate = 0.05, clip_gradient = 1)
    sampler <- sampler_for(get(paste0(name, ".inference")), model$arg.params, batch.size = 2)
    forward <- get(paste0(name, ".forward"))
    forward(sampler, c(3, 3))
    for (t in 1:3) prob <- forward(sampler, corpus$data[t, 1:2], new.seq = t == 1)$prob
    whole <- predict(model, corpus$data[1:3, 1:2], array.layout = "colmajor")
    expect_equal(as.array(prob), whole[, c(3, 6)], tolerance = 1e-5)
  }
})

test_that("the parameters of an unrolled network can be sampled from", {
  net <- rnn.graph.unroll(
    1, 21, length(alphabet), 8, 24, length(alphabet),
    loss_output = "softmax", config = "one-to-one", cell_type = "rnn_tanh"
  )
  batches <- mx.io.arrayiter(corpus$data, corpus$label, 8)
  model <- fit_buckets(net, batches)
  sampler <- sampler_for(mx.rnn.inference, model$arg.params)
  for (word in codes[1:3]) prob <- mx.rnn.forward(sampler, word)$prob
  expect_equal(c(as.array(prob)), mx.infer.rnn(batches, model)[, 3], tolerance = 1e-5)
})

test_that("update.period sums the gradients of its batches", {
  train <- function(...) {
    train_on_text(mx.gru, num.round = 2, rescale.grad = 0.1, momentum = 0.5, ...)
  }
  expect_close_weights(train(update.period = 4), train(batch.size = 32))
})

test_that("data and parameters that do not fit are refused", {
  refuses <- function(pattern, call) expect_error(call, pattern, class = "mxnet_error")
  refuses("`seq.len` = 21", train_on_text(mx.lstm, data = lapply(corpus, t)))
  refuses("`train.data`", train_on_text(mx.lstm, data = corpus$data))
  holed <- lapply(corpus, replace, 2, NA)
  refuses("train.data\\$data\\[2, 1\\]", train_on_text(mx.lstm, data = holed))
  refuses("batch.norm", train_on_text(mx.rnn, batch.norm = TRUE))
  params <- train_on_text(mx.gru, num.round = 0)$arg.params
  refuses("rnn.params.weight", sampler_for(mx.lstm.inference, params))
  refuses("`input.data`", mx.gru.forward(sampler_for(mx.gru.inference, params), 1:2))
  refuses("`model`", mx.gru.forward(params, 1))
})
