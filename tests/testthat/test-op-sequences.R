# Applies `f(steps, length)` to each sequence of `x`, as a matrix with a column for each step.
each_sequence <- function(x, lengths, axis, f) {
  rank <- length(dim(x))
  order <- c(seq_len(rank - 2), if (axis == 0) c(rank, rank - 1) else c(rank - 1, rank))
  dim <- dim(x)[order]
  x <- array(aperm(x, order), c(prod(dim[seq_len(rank - 2)]), dim[rank - 1:0]))
  lengths <- rep_len(if (is.null(lengths)) dim(x)[2] else round(lengths), dim(x)[3])
  results <- lapply(seq_along(lengths), function(b) f(matrix(x[, , b], dim(x)[1]), lengths[b]))
  if (!is.matrix(results[[1]])) {
    return(array(unlist(results), dim[-(rank - 1)]))
  }
  aperm(array(unlist(results), dim), order)
}

sequence_cases <- function(name, f, params = list(), axes = 0:1) {
  for (axis in axes) {
    reference <- function(x, lengths = NULL) each_sequence(x, lengths, axis, f)
    op_case(name, list(c(2, 3, 4)), c(params, axis = axis), reference)
    op_case(name, list(c(2, 3, 4), c(3, 5)), c(params, axis = axis, use_sequence_length = TRUE),
      reference,
      values = list(NULL, draw_from(1:3))
    )
  }
}

sequence_cases("SequenceMask", function(x, n) replace(x, col(x) > n, -3), list(value = -3))
sequence_cases("SequenceLast", function(x, n) x[, n])
sequence_cases("SequenceReverse", function(x, n) {
  x[, seq_len(n)] <- x[, rev(seq_len(n))]
  x
})

test_that("a length out of range is clipped, with a warning", {
  x <- mx.nd.array(matrix(1:6, 2))
  expect_warning(
    last <- as.array(mx.nd.SequenceLast(x, c(0, 9), use_sequence_length = TRUE)), "outside 1 to 3"
  )
  expect_equal(c(last), c(1, 6))
  expect_error(mx.nd.SequenceMask(x, 1:3, use_sequence_length = TRUE), "holds 2 sequences")
})

# Sums the probability of every path that spells the label. Classes are rows of `scores`.
plain_ctc <- function(scores, label, blank) {
  p <- apply(scores, 2, plain_softmax)
  paths <- as.matrix(expand.grid(rep(list(seq_len(nrow(p))), ncol(p))))
  spells <- apply(paths, 1, function(path) {
    runs <- rle(unname(path))$values
    identical(as.numeric(runs[runs != blank]), label)
  })
  -log(sum(apply(paths[spells, , drop = FALSE], 1, \(path) prod(p[cbind(path, seq_along(path))]))))
}

ctc_case <- function(blank, labels, data_lengths = NULL, label_lengths = NULL) {
  steps <- if (is.null(data_lengths)) rep(4, 3) else data_lengths
  used <- label_lengths
  if (is.null(used)) used <- colSums(labels != if (blank == "first") 0 else -1)
  reference <- function(x, ...) {
    vapply(1:3, function(b) {
      scores <- matrix(x[, b, seq_len(steps[b])], 3)
      plain_ctc(scores, labels[seq_len(used[b]), b] + 1, if (blank == "first") 1 else 3)
    }, 0)
  }
  params <- list(
    use_data_lengths = !is.null(data_lengths), use_label_lengths = !is.null(label_lengths),
    blank_label = blank
  )
  given <- Filter(length, list(labels, data_lengths, label_lengths))
  values <- c(list(NULL), lapply(given, function(x) function(n) x))
  op_case("CTCLoss", list(list(c(3, 3, 4), dim(labels))), params, reference, values)
}

ctc_case("first", cbind(c(1, 1, 2), c(2, 0, 0), c(0, 0, 0)))
ctc_case("last", cbind(c(0, 1, 0), c(1, 1, -1), c(0, -1, -1)), data_lengths = c(4, 3, 1))
ctc_case("first", cbind(c(1, 2, 2), c(2, 1, 1), c(1, 1, 1)), label_lengths = c(3, 1, 2))

test_that("a label that cannot fit its sequence has no loss, with a warning", {
  scores <- mx.nd.zeros(c(3, 2, 2))
  expect_warning(
    loss <- as.array(mx.nd.CTCLoss(scores, cbind(c(1, 1), c(1, 2)))), "need more steps"
  )
  expect_equal(c(loss), c(0, log(9)), tolerance = 1e-6)
})

test_that("CTCLoss refuses more steps than it can unroll", {
  loss <- mx.symbol.CTCLoss(mx.symbol.Variable("x"), mx.symbol.Variable("y"))
  expect_error(
    loss$infer.shape(list(x = c(4, 2, 2e9), y = c(3, 2))), "at most 50000",
    class = "mxnet_error_shape"
  )
})
