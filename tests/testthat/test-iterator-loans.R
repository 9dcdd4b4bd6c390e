# A large batch is read in its iterator's memory until something keeps it or writes to it.

# Sample `i` is all `i`. Three batches are whole, and the fourth is padded.
numbered_iterator <- function(shuffle = TRUE) {
  mx.io.arrayiter(matrix(rep(1:35, each = 1000), 1000), 1:35, 10, shuffle)
}

epoch_of <- function(iter) {
  batches <- list()
  iter$reset()
  while (iter$iter.next()) batches <- c(batches, list(iter$value()))
  batches
}

expected_data <- function(batch) matrix(rep(as.array(batch$label), each = 1000), 1000)

expect_whole <- function(batches) {
  for (batch in batches) expect_identical(as.array(batch$data), expected_data(batch))
}

test_that("wide samples come in the order of narrow ones, with their labels", {
  for (shuffle in c(FALSE, TRUE)) {
    wide <- withr::with_seed(1, numbered_iterator(shuffle))
    narrow <- withr::with_seed(1, mx.io.arrayiter(1:35, 1:35, 10, shuffle))
    expect_identical(lapply(epoch_of(wide), \(b) as.array(b$label)), lapply(
      epoch_of(narrow), \(b) as.array(b$label)
    ))
    expect_whole(epoch_of(wide))
  }
})

test_that("shuffling leaves the user's array as it was, even as both fields", {
  values <- matrix(runif(35000), 1000)
  x <- mx.nd.array(values)
  for (batch in epoch_of(mx.io.arrayiter(x, x, 10, shuffle = TRUE))) {
    expect_identical(as.array(batch$data), as.array(batch$label))
  }
  expect_equal(as.array(x), values, tolerance = 1e-6)
})

test_that("a batch that is only read takes no memory", {
  iter <- numbered_iterator()
  total <- mx.compile(function(x) sum(x))
  exec <- mx.simple.bind(mx.symbol.Variable("data") * 2, mx.cpu(), data = c(1000, 10))
  before <- native_bytes()
  batches <- epoch_of(iter)[1:3]
  for (batch in batches) {
    expect_equal(as.array(total(batch$data)), sum(expected_data(batch)))
    expect_identical(as.array(batch$data - 1), expected_data(batch) - 1)
    mx.exec.update.arg.arrays(exec, batch["data"], match.name = TRUE)
    expect_identical(as.array(exec$arg.arrays$data), expected_data(batch))
    for (version in 2:3) expect_whole(list(unserialize(serialize(batch, NULL, version = version))))
  }
  expect_lt(native_bytes() - before, 40000)
})

test_that("no write to a batch reaches the data, or another copy of that batch", {
  zeros <- mx.nd.zeros(c(1000, 10))
  writers <- list(
    function(x) mx.nd.identity(zeros, out = x),
    function(x) mx.nd.identity(zeros, out = mx.nd.slice(x, 0, 10)),
    function(x) mx.nd.sgd.mom.update(zeros, zeros, x, lr = 1, momentum = 0),
    mx.compile(function(x) mx.nd.identity(x * 0, out = x)),
    function(x) mx.compile(function(z) mx.nd.identity(z, out = x))(zeros),
    function(x) {
      exec <- mx.symbol.bind(mx.symbol.Variable("x") * 2, mx.cpu(), list(x = x), list(), "null")
      mx.exec.update.arg.arrays(exec, list(x = zeros))
      mx.nd.identity(exec$ref.arg.arrays$x, out = x)
    }
  )
  iter <- numbered_iterator()
  for (write in writers) {
    earlier <- epoch_of(iter)
    for (batch in epoch_of(iter)) {
      write(batch$data)
      expect_identical(as.array(batch$data), as.array(zeros))
    }
    expect_whole(c(earlier, epoch_of(iter)))
  }
})

test_that("a batch outlives its iterator, and keeps none of the other data", {
  before <- native_bytes()
  batch <- epoch_of(numbered_iterator())[[2]]
  expect_lt(native_bytes() - before, 2 * 40000)
  expect_whole(list(batch))
})

test_that("a traced function can draw its own batches", {
  iter <- numbered_iterator(shuffle = FALSE)
  next_total <- mx.compile(function(x) {
    iter$iter.next()
    sum(x * iter$value()$data[1, ])
  })
  expect_equal(replicate(3, next_total(1)), c(55, 155, 255))
})
