skip_if_not_installed("stringi")

# Text i has `words[i]` words, and so two more tokens.
texts_of <- function(words) strrep("cat ", words)

text_source <- function(words, ...) {
  preprocessing <- text_preprocessing(tokenizer_from_json(wordpiece_json()), 300, 0)
  input_source(preprocessing, texts_of(words), ...)
}

epoch_of <- function(source) {
  source$iter$reset()
  batches <- list()
  while (source$iter$iter.next()) {
    batches[[length(batches) + 1]] <- c(source$iter$value(), padding = source$iter$num.pad())
  }
  batches
}

real_values <- function(batches, field) {
  unlist(lapply(batches, function(x) utils::head(c(x[[field]]), length(x$lengths) - x$padding)))
}

padding_ratio <- function(batches) {
  sum(vapply(batches, function(x) length(x$data), 0)) / sum(real_values(batches, "lengths"))
}

words <- withr::with_seed(1, pmin(round(stats::rlnorm(1001, 3, 0.8)), 298))

test_that("an embedding depends on neither the other texts nor the batches", {
  model <- mx.pretrained(local_text_folder())
  texts <- withr::with_seed(1, vapply(c(0:36, 3, 3), function(count) {
    paste(sample(c("the", "cat", "dog", "good"), count, TRUE), collapse = " ")
  }, ""))[c(20:39, 1:19)]
  names(texts) <- paste0("text", seq_along(texts))
  alone <- t(vapply(texts, function(text) c(mx.embed(model, text)), numeric(8)))
  for (size in c(3, 32, 1000)) {
    expect_equal(mx.embed(model, texts, batch.size = size), alone, tolerance = 1e-5)
  }
  model$preprocessing$pad <- 7
  expect_equal(mx.embed(model, texts), alone, tolerance = 1e-5)
})

test_that("batches for prediction have little padding and few shapes", {
  source <- text_source(words, 32)
  batches <- epoch_of(source)
  expect_equal(sort(source$order), seq_along(words))
  expect_equal(real_values(batches, "lengths"), words[source$order] + 2)
  expect_lt(padding_ratio(batches), 1.3)
  expect_lte(length(unique(lapply(batches, function(x) dim(x$data)))), 20)
  # One long text does not make the short ones long.
  expect_lt(padding_ratio(epoch_of(text_source(c(rep(5, 31), 298), 32))), 1.1)
})

test_that("an epoch of training has every text once, with its label, in full batches", {
  source <- text_source(words, 32, label = t(seq_along(words)), shuffle = TRUE)
  mx.set.seed(1)
  batches <- epoch_of(source)
  labels <- real_values(batches, "label")
  expect_length(batches, 32)
  expect_equal(sort(labels), seq_along(words))
  expect_equal(unique(lapply(batches, function(x) dim(x$label))), list(c(1, 32)))
  expect_true(all(vapply(batches, function(x) all(colSums(x$data == 6) == words[x$label]), NA)))
  expect_lt(padding_ratio(batches), 2)
  next_batches <- epoch_of(source)
  members <- function(batches) lapply(batches, function(x) sort(x$label))
  expect_length(intersect(members(batches), members(next_batches)), 0)
  mx.set.seed(1)
  expect_identical(epoch_of(source), batches)
})

test_that("validation keeps the size of batch, and each text's label", {
  source <- text_source(words[1:50], 16, label = t(1:50))
  batches <- epoch_of(source)
  expect_equal(vapply(batches, function(x) ncol(x$data), 0), rep(16, 4))
  expect_equal(real_values(batches, "label"), source$order)
})
