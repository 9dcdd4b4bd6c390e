drain <- function(iter) {
  iter$reset()
  batches <- list()
  while (iter$iter.next()) {
    batch <- c(lapply(iter$value(), as.array), list(id = iter$bucketID, pad = iter$num.pad()))
    batches <- c(batches, list(batch))
  }
  batches
}

test_that("batches come from one bucket each, with lengths and padding", {
  iter <- mx.io.bucket.iter(batch.size = 2, list(
    `2` = list(data = cbind(1:2, c(3, 0), 5:6), label = 7:9),
    `4` = list(data = matrix(0, 4, 0), label = numeric()),
    `5` = list(data = list(), label = NULL),
    `3` = list(data = c(1, 2, 0), label = 1)
  ))
  expect_equal(drain(iter), list(
    list(data = cbind(1:2, c(3, 0)), label = 7:8, seq.mask = 2:1, id = c(`2` = 1), pad = 0),
    list(data = cbind(5:6, 1:2), label = c(9, 7), seq.mask = c(2, 2), id = c(`2` = 2), pad = 1),
    list(
      data = matrix(c(1, 2, 0), 3, 2), label = c(1, 1), seq.mask = c(2, 2), id = c(`3` = 1), pad = 1
    )
  ))
  expect_false(iter$iter.next())
  expect_error(iter$value(), "iter.next", class = "mxnet_error")
  expect_equal(mx.io.extract(iter, "label"), c(7:9, 1))
  expect_output(print(iter), "3 batches of 2")
})

test_that("steps may have features, and dropped dimensions are restored", {
  data <- array(c(-1, 5, 1, 1, -1, -1, 1:6), c(2, 3, 2))
  batches <- drain(mx.io.bucket.iter(batch.size = 2, data.mask.element = -1, list(
    `3` = list(data = mx.nd.array(data), label = matrix(1:6, 3)),
    `2` = list(data = data[, 1:2, 2], label = 1:2),
    `1` = list(data = data[, 1, ], label = matrix(1:2, 1))
  )))
  expect_equal(batches[[1]][c("data", "seq.mask")], list(data = data, seq.mask = 2:3))
  expect_equal(batches[[2]]$data, data[, 1:2, c(2, 2)])
  expect_equal(batches[[2]]$label, cbind(1:2, 1:2))
  expect_equal(batches[[3]]$data, data[, 1, , drop = FALSE])
})

test_that("shuffling follows the seed alone, and changes with each reset", {
  buckets <- lapply(c(`1` = 1, `2` = 2), function(steps) {
    list(data = matrix(1:9 + 10 * steps, steps, 9, byrow = TRUE), label = 1:9 + 10 * steps)
  })
  labels <- function(iter) {
    unlist(lapply(drain(iter), function(batch) batch$label[seq_len(2 - batch$pad)]))
  }
  shuffled <- function(...) mx.io.bucket.iter(buckets, 2, shuffle = TRUE, ...)
  withr::local_seed(1)
  stream <- .Random.seed
  iter <- shuffled()
  first <- labels(iter)
  expect_equal(sort(first), c(11:19, 21:29))
  expect_true(is.unsorted(first %/% 10))
  expect_identical(labels(shuffled()), first)
  expect_false(identical(labels(iter), first))
  expect_false(identical(labels(shuffled(seed = -5)), first))
  for (batch in drain(iter)) expect_equal(batch$data[1, ], batch$label)
  expect_identical(.Random.seed, stream)
})

test_that("bad buckets are refused, by name and position", {
  refuses <- function(pattern, ..., batch.size = 2) {
    expect_error(mx.io.bucket.iter(list(...), batch.size), pattern, class = "mxnet_error")
  }
  good <- list(data = diag(2), label = 0:1)
  refuses("named by sequence length", good)
  refuses("each name once", `2` = good, `2` = good)
  refuses("no samples")
  refuses("list\\(data", `2` = diag(2))
  refuses("\"2\"\\]\\]\\$data\\[2, 1\\]` is NA", `2` = list(data = cbind(c(1, NA), 1), label = 0:1))
  refuses("2 samples.*has 3", `2` = list(data = diag(2), label = 1:3))
  refuses("data", `2` = list(data = c("a", "b"), label = 1))
  refuses("data", `2` = list(data = data.frame(a = 1:2), label = 1))
  refuses("label", `2` = list(data = diag(2), label = factor(1:2)))
  refuses("some do not", `2` = good, `3` = list(data = diag(3)))
  refuses("batch.size", `2` = good, batch.size = 0)
})

test_that("a sequence ends at its last real step", {
  lengths_of <- function(data) {
    drain(mx.io.bucket.iter(list(`5` = list(data = data)), last(dim(data))))[[1]]$seq.mask
  }
  words <- cbind(c(2, 0, 0, 3, 1), c(0, 0, 4, 0, 0), 0, c(1, 0, 0, 0, 0))
  expect_equal(lengths_of(words), c(5, 3, 0, 1))
  expect_equal(lengths_of(array(words, c(1, 5, 4))), c(5, 3, 0, 1))
  expect_equal(lengths_of(array(rbind(0, c(words)), c(2, 5, 4))), c(5, 3, 0, 1))
  expect_equal(lengths_of(words[1, , drop = FALSE]), c(1, 0, 0, 1))
})

test_that("the iterator has MXNet's fields", {
  bucket <- function(steps, size) list(data = matrix(1, steps, size), labels = seq_len(size))
  buckets <- list(`3` = bucket(3, 5), `4` = bucket(4, 0), `5` = bucket(5, 2))
  iter <- mx.io.bucket.iter(buckets, 2, data.mask.element = -1, seed = 7)
  iter$reset()
  expected <- list(
    buckets = buckets, bucket.names = c("3", "4", "5"), batch.size = 2, data.mask.element = -1,
    shuffle = FALSE, seed = 7, bucket.plan = c(`3` = 1, `3` = 2, `3` = 3, `5` = 1), epoch = 1,
    batch = 0, batch.per.bucket = c(`3` = 3, `4` = 0, `5` = 1), batch.per.epoch = 4,
    last.batch.pad = c(`3` = 1, `4` = 0, `5` = 0)
  )
  expect_equal(mget(names(expected), iter), expected)
  expect_equal(drain(iter)[[3]]$label, c(5, 1))
  iter$reset()
  expect_equal(iter$epoch, 2)
})
