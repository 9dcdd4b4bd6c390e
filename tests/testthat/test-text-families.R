texts <- c("The cat.", "", "a [PAD] <pad> dog", strrep("a ", 14), "good, bad")

test_that("an encoder without a head gives the mean of its tokens", {
  for (family in c("bert", "distilbert", "roberta")) {
    folder <- local_text_folder(family)
    model <- mx.pretrained(folder)
    expected <- reference_rows(model, folder, family, texts, rowMeans)
    expect_equal(mx.embed(model, texts), expected, tolerance = 1e-5)
    expect_error(predict(model, texts), "has no head")
  }
})

test_that("each family's head classifies from the first token", {
  for (family in c("bert", "distilbert", "roberta")) {
    folder <- local_text_folder(family, has_head = TRUE)
    model <- mx.pretrained(folder)
    dense <- function(x, at) {
      reference_dense(x, attr(folder, "weights"), text_head_modules[[family]][[at]])
    }
    activation <- if (family == "distilbert") function(x) pmax(x, 0) else tanh
    pool <- function(x) activation(dense(x[, 1], 1))
    features <- reference_rows(model, folder, family, texts, pool)
    scores <- t(dense(t(features), 2))
    expect_equal(mx.embed(model, texts), features, tolerance = 1e-5)
    expect_equal(unname(predict(model, texts, type = "link")), scores, tolerance = 1e-5)
    levels <- c("no", "maybe", "yes")
    expect_equal(predict(model, texts), factor(levels[max.col(scores)], levels))
  }
})

test_that("RoBERTa's limit leaves room for the positions that it skips", {
  folder <- local_text_folder("roberta")
  model <- mx.pretrained(folder)
  expect_equal(model$preprocessing$limit, 38)
  long <- strrep("b ", 100)
  expect_warning(actual <- mx.embed(model, long), class = "mxnet_warning_truncated")
  expected <- suppressWarnings(reference_rows(model, folder, "roberta", long, rowMeans))
  expect_equal(actual, expected, tolerance = 1e-5)
  model$preprocessing$limit <- 5
  expect_warning(actual <- mx.embed(model, long), "first 5 tokens")
  expect_equal(actual, mx.embed(model, "b b"))
  model$preprocessing$limit <- 39
  expect_error(mx.embed(model, long), "limit` must be a whole number from 3 to 38")
})

test_that("sentence-transformers' modules are followed", {
  folder <- local_text_folder()
  expect_pooled <- function(pool) {
    model <- mx.pretrained(folder)
    expected <- reference_rows(model, folder, "bert", texts, pool)
    expect_equal(mx.embed(model, texts), expected, tolerance = 1e-5)
  }
  add_sentence_modules(folder, list(pooling_mode_mean_tokens = TRUE), "Normalize")
  expect_pooled(function(x) rowMeans(x) / sqrt(sum(rowMeans(x)^2)))
  add_sentence_modules(folder, list(pooling_mode_max_tokens = TRUE, pooling_mode_cls_token = TRUE))
  expect_pooled(function(x) c(x[, 1], apply(x, 1, max)))

  add_sentence_modules(folder, list(pooling_mode = "mean_sqrt_len_tokens"), "Dense")
  write_model_json(list(in_features = 8, out_features = 2), folder, "2_Dense/config.json")
  dense <- list(linear.weight = matrix(1:16 / 40, 8), linear.bias = c(0.5, -0.5))
  mx.nd.save(lapply(dense, mx.nd.array), file.path(folder, "2_Dense", "model.safetensors"))
  expect_pooled(function(x) tanh(reference_dense(rowSums(x) / sqrt(ncol(x)), dense, "linear")))
})

test_that("sentence-transformers' limit, lowering and prompt are followed", {
  folder <- local_text_folder("roberta")
  plain <- mx.pretrained(folder)
  add_sentence_modules(folder, list(pooling_mode = "mean"))
  settings <- list(max_seq_length = 7, do_lower_case = TRUE)
  write_model_json(settings, folder, "sentence_bert_config.json")
  write_model_json(
    list(prompts = list(query = "q:"), default_prompt_name = "query"),
    folder, "config_sentence_transformers.json"
  )
  expect_warning(actual <- mx.embed(mx.pretrained(folder), "XYZW"), "first 7 tokens")
  expect_equal(actual, mx.embed(plain, "q:xyz"), tolerance = 1e-5)
})

test_that("the heads of pretraining are left out, and old names of weights are read", {
  folder <- local_text_folder(config = list(architectures = list("BertForMaskedLM")))
  expected <- mx.embed(mx.pretrained(folder), texts)
  weights <- attr(folder, "weights")
  old <- sub("Norm.bias", "Norm.beta", sub("Norm.weight", "Norm.gamma", names(weights)))
  weights <- c(stats::setNames(weights, paste0("bert.", old)), cls.predictions.bias = 1)
  mx.nd.save(lapply(weights, mx.nd.array), file.path(folder, "model.safetensors"))
  expect_equal(mx.embed(mx.pretrained(folder), texts), expected)
})

test_that("a setting that is not implemented is refused by name", {
  refused <- list(
    position_embedding_type = "relative_key", is_decoder = TRUE, hidden_act = "swish",
    architectures = list("BertForTokenClassification"), pruned_heads = list(`0` = list(1)),
    auto_map = list(AutoModel = "custom.Model")
  )
  for (key in names(refused)) {
    folder <- local_text_folder(config = refused[key])
    expect_error(mx.pretrained(folder), key, class = "mxnet_error_unsupported")
  }
  folder <- local_text_folder(has_head = TRUE, config = list(
    sbert_ce_default_activation_function = "torch.nn.modules.linear.Identity"
  ))
  expect_error(mx.pretrained(folder), "pairs of texts", class = "mxnet_error_unsupported")
  folder <- local_text_folder()
  add_sentence_modules(folder, list(pooling_mode_lasttoken = TRUE))
  expect_error(mx.pretrained(folder), "lasttoken", class = "mxnet_error_unsupported")
  add_sentence_modules(folder, list(pooling_mode = "weightedmean"))
  expect_error(mx.pretrained(folder), "weightedmean", class = "mxnet_error_unsupported")
  add_sentence_modules(folder, list(pooling_mode = "mean"), "LSTM")
  expect_error(mx.pretrained(folder), "LSTM", class = "mxnet_error_unsupported")
})

test_that("a config that does not match its weights is an error", {
  load <- function(...) mx.pretrained(local_text_folder(config = list(...)))
  expect_error(load(num_hidden_layers = 1), "encoder.layer.1")
  expect_error(load(num_attention_heads = 3), "does not divide")
  expect_error(load(vocab_size = 10), "ids up to 28")
  expect_error(load(max_position_embeddings = 2), "no room")
})

test_that("a saved model gives the same answers in a new process, in the C locale", {
  model <- mx.pretrained(local_text_folder("roberta"))
  texts <- c(texts, "caf\u00e9 \u6771")
  withr::local_envvar(LC_ALL = "C")
  actual <- in_new_process(function(model, texts) mxnet::mx.embed(model, texts), model, texts)
  expect_equal(actual, mx.embed(model, texts), tolerance = 1e-6)
})

test_that("a GPU gives the same embeddings", {
  skip_without_gpu()
  model <- mx.pretrained(local_text_folder("roberta"))
  texts <- c("a cat", "<pad>")
  expect_equal(mx.embed(model, texts, ctx = mx.gpu()), mx.embed(model, texts), tolerance = 1e-5)
})

test_that("MiniLM from the hub gives the answers of sentence-transformers", {
  skip_if_not_installed("stringi")
  skip_without_hub()
  model <- mx.pretrained("sentence-transformers/all-MiniLM-L6-v2", verbose = FALSE)
  texts <- c(
    "A cat sits outside.", "Shares fell.", "",
    "\u00c7a co\u00fbte 3,50 \u20ac \u00e0 \u6771\u4eac \U0001f44d",
    strrep("It goes on and on. ", 100)
  )
  expect_equal(
    unname(mx.tokenize(model, texts[[4]])[[1]]),
    c(101, 6187, 2522, 10421, 1017, 1010, 2753, 1574, 1037, 1879, 1755, 100, 102)
  )
  expect_warning(vectors <- mx.embed(model, texts), "first 256 tokens")
  recorded <- rbind(
    c(0.132361, 0.003979, 0.040404, 0.065061), c(0.043212, -0.046292, -0.036274, 0.101990),
    c(-0.118838, 0.048299, -0.023581, -0.015717), c(0.057711, 0.049340, -0.052847, 0.005467),
    c(-0.025115, -0.020758, -0.116403, 0.006810)
  )
  expect_lt(max(abs(vectors[, c(1, 2, 256, 384)] - recorded)), 1e-5)
  rounded <- mx.embed(model, texts[1:4], precision = "int8")
  expect_gt(min(rowSums(rounded * vectors[1:4, ])), 0.99)
  expect_gt(max(abs(rounded - vectors[1:4, ])), 1e-4)
})
