skip_if_not_installed("stringi")

as_text_model <- function(json, limit = 512) {
  list(preprocessing = text_preprocessing(tokenizer_from_json(json), limit, 0))
}

# The tokens of one text, without the two around it.
tokens_of <- function(text, json) {
  tokens <- names(mx.tokenize(as_text_model(json), text)[[1]])
  tokens[-c(1, length(tokens))]
}

with_model <- function(json, ...) {
  json$model[...names()] <- list(...)
  json
}

test_that("WordPiece takes the longest piece, and gives up on a whole word", {
  json <- wordpiece_json()
  expect_identical(
    mx.tokenize(as_text_model(json), c(first = "The cats.", second = "")),
    list(
      first = c(`[CLS]` = 2L, the = 5L, cat = 6L, `##s` = 14L, . = 20L, `[SEP]` = 3L),
      second = c(`[CLS]` = 2L, `[SEP]` = 3L)
    )
  )
  # "unab" is taken although "un" would have led on to "##able".
  expect_equal(tokens_of("unable unas catz", json), c("[UNK]", "un", "##a", "##s", "[UNK]"))
  expect_equal(tokens_of(strrep("a", 100), json), c("a", rep("##a", 99)))
  expect_equal(tokens_of(strrep("a", 101), json), "[UNK]")
  short <- with_model(json, max_input_chars_per_word = 2)
  expect_equal(tokens_of("\u03bf\u03c3 cat", short), c("\u03bf\u03c3", "[UNK]"))
})

test_that("BERT's normalisation follows its flags", {
  json <- wordpiece_json()
  cased <- wordpiece_json(normalizer = list(type = "BertNormalizer", lowercase = FALSE))
  expect_equal(tokens_of("CAF\u00c9 cafe\u0301", json), c("cafe", "cafe"))
  expect_equal(tokens_of("The caf\u00e9 NA", cased), c("The", "caf\u00e9", "NA"))
  accented <- wordpiece_json(normalizer = list(type = "BertNormalizer", strip_accents = FALSE))
  expect_equal(tokens_of("CAF\u00c9", accented), "caf\u00e9")
  expect_equal(tokens_of("\u039f\u03a3", json), "\u03bf\u03c3")
  expect_equal(tokens_of("c\u200ba\u0001t\u00a0dog\r\n\ufeffa", json), c("cat", "dog", "a"))
  expect_equal(tokens_of("a\u6771a$a,", json), c("a", "\u6771", "a", "$", "a", ","))
  lowered <- wordpiece_json(normalizer = list(
    type = "Sequence", normalizers = list(list(type = "Lowercase"), cased$normalizer)
  ))
  expect_equal(tokens_of("CAF\u00c9\u200b", lowered), "caf\u00e9")
  # U+2E43 is punctuation since Unicode 9, which `tokenizers` does not know.
  expect_equal(tokens_of("a\u2014a a\u2e43a", json), c("a", "[UNK]", "a", "[UNK]"))
  turkish <- suppressWarnings(suppressMessages(stringi::stri_locale_set("tr")))
  withr::defer(suppressWarnings(suppressMessages(stringi::stri_locale_set(turkish))))
  expect_equal(tokens_of("I", json), "i")
})

test_that("BPE merges by rank, and then from the left", {
  json <- bpe_json()
  expect_equal(tokens_of("abc", json), c("a", "bc"))
  expect_equal(tokens_of("aaaaaaa", json), c("aaaa", "aa", "a"))
  expect_equal(tokens_of("cat  cat's", json), c("c", "at", "\u0120", "\u0120cat", "'s"))
  expect_equal(tokens_of("a12\n", json), c("a", "12", "\u010a"))
  expect_equal(tokens_of("\u00e9", json), c("\u00c3", "\u00a9"))
  mark <- c("\u00ef", "\u00bb", "\u00bf")
  expect_equal(tokens_of("\ufeffa<s>\ufeff", json), c(mark, "a", "<s>", mark))
  spaced <- bpe_json(pre_tokenizer = list(type = "ByteLevel", add_prefix_space = TRUE))
  expect_equal(tokens_of("cat<s> cat", spaced), c("\u0120cat", "<s>", "\u0120cat"))
  as_arrays <- with_model(json, merges = lapply(strsplit(bpe_merges, " "), as.list))
  expect_identical(tokenizer_from_json(as_arrays), tokenizer_from_json(json))
})

test_that("a byte that the vocabulary lacks is unknown, or else dropped", {
  json <- bpe_json()
  json$model$vocab$z <- NULL
  expect_equal(tokens_of("aza z", json), c("aa", "\u0120"))
  expect_equal(tokens_of("aza", with_model(json, unk_token = "<unk>")), c("a", "<unk>", "a"))
})

test_that("added tokens are found in a text", {
  json <- wordpiece_json()
  expect_equal(
    tokens_of("[SEP]cat[MASK][MASK] [sep]", json),
    c("[SEP]", "cat", "[MASK]", "[MASK]", "[", "sep", "]")
  )
  json$added_tokens <- c(json$added_tokens, list(
    added_token("C++", 40, normalized = TRUE), added_token("C++ (\\E)", 41, normalized = TRUE)
  ))
  expect_equal(tokens_of("ac++ C++ (\\e)a", json), c("a", "c++", "c++ (\\e)", "a"))
  json <- bpe_json()
  expect_equal(tokens_of("a \n<mask> <s>", json), c("a", "<mask>", "\u0120", "<s>"))
  json$added_tokens[[1]]$rstrip <- TRUE
  expect_equal(tokens_of(" <s>  a", json), c("\u0120", "<s>", "a"))
})

test_that("a long text keeps its first tokens, with a warning", {
  texts <- c(
    strrep("the cat's  abc, ", 500), paste0(strrep(" ", 5000), strrep("cat ", 50)),
    strrep("a", 20000), paste(strrep("\u200b", 3000), "cat"), "cat"
  )
  for (json in list(wordpiece_json(), bpe_json())) {
    whole <- mx.tokenize(as_text_model(json, 1e6), texts)
    expect_warning(
      cut <- mx.tokenize(as_text_model(json, 12), texts),
      sprintf("first 12 tokens of a text, and %d texts have more", sum(lengths(whole) > 12)),
      class = "mxnet_warning_truncated"
    )
    expect_identical(cut, lapply(whole, function(x) x[seq_along(x) %in% c(1:11, length(x))]))
  }
  expect_silent(mx.tokenize(as_text_model(wordpiece_json(), 4), "the cat"))
})

test_that("many texts keep their order", {
  texts <- paste(rep(c("cat", "dog", "a"), 400), strrep(" ", 2000))
  ids <- mx.tokenize(as_text_model(wordpiece_json()), texts)
  expect_equal(vapply(ids, function(x) names(x)[[2]], ""), trimws(texts))
})

test_that("texts may be factors, or in any declared encoding, in any locale", {
  model <- as_text_model(bpe_json())
  expected <- mx.tokenize(model, "caf\u00e9")
  unmarked <- rawToChar(charToRaw("caf\u00e9"))
  forms <- list(
    factor("caf\u00e9"), I("caf\u00e9"), iconv("caf\u00e9", "UTF-8", "latin1"),
    `Encoding<-`(unmarked, "bytes")
  )
  for (form in forms) expect_identical(mx.tokenize(model, form), expected)
  expect_identical(mx.tokenize(model, character()), list())
  withr::local_locale(LC_CTYPE = "C", LC_COLLATE = "C")
  model <- as_text_model(bpe_json())
  for (form in c(forms, unmarked)) expect_identical(mx.tokenize(model, form), expected)
})

test_that("what is not text is refused", {
  model <- as_text_model(wordpiece_json())
  expect_error(mx.tokenize(model, c("a", NA)), "`x` is NA at position 2")
  expect_error(mx.tokenize(model, factor(c(NA, "a"), exclude = NULL)), "NA at position 1")
  invalid <- `Encoding<-`(rawToChar(as.raw(c(0x63, 0xe9))), "UTF-8")
  expect_error(mx.tokenize(model, c("a", "a", invalid)), "not valid UTF-8 at position 3")
  for (x in list(1:3, list("a"), data.frame(text = "a"), matrix("a", 2, 2), NULL)) {
    expect_error(mx.tokenize(model, x), "must be a character vector")
  }
  expect_error(mx.tokenize("a", "a"), "must be a text model")
  model$preprocessing$tokenizer$model$ids <- 1:2
  expect_error(mx.tokenize(model, "a"), "tokeniser is damaged")
})

test_that("other tokenisers and settings are refused by name", {
  refused <- list(
    Unigram = with_model(wordpiece_json(), type = "Unigram"),
    NFKC = wordpiece_json(normalizer = list(type = "NFKC")),
    Metaspace = bpe_json(pre_tokenizer = list(type = "Metaspace")),
    ByteLevel = wordpiece_json(pre_tokenizer = list(type = "ByteLevel")),
    pre_tokenizer = bpe_json(pre_tokenizer = NULL),
    use_regex = bpe_json(pre_tokenizer = list(type = "ByteLevel", use_regex = FALSE)),
    dropout = with_model(bpe_json(), dropout = 0.1),
    ignore_merges = with_model(bpe_json(), ignore_merges = TRUE),
    end_of_word_suffix = with_model(bpe_json(), end_of_word_suffix = "</w>"),
    single_word = wordpiece_json(added_tokens = list(added_token("x", 1, single_word = TRUE))),
    Other = bpe_json(post_processor = list(type = "Other"))
  )
  for (name in names(refused)) {
    expect_error(tokenizer_from_json(refused[[name]]), name, class = "mxnet_error_unsupported")
  }
})

test_that("a damaged description is an error that blames the file", {
  damaged <- list(
    with_model(wordpiece_json(), vocab = list(a = "1")),
    with_model(wordpiece_json(), vocab = list(`[UNK]` = -1)),
    with_model(wordpiece_json(), unk_token = "<unk>"),
    with_model(bpe_json(), merges = list("a b c")), with_model(bpe_json(), merges = list("q q")),
    with_model(bpe_json(), merges = list(list("a", list("a", "a")))),
    bpe_json(added_tokens = list("a")), bpe_json(added_tokens = list(list(id = 1))),
    bpe_json(post_processor = list(type = "RobertaProcessing", cls = 1))
  )
  for (json in damaged) {
    expect_error(tokenizer_from_json(json), "tokenizer.json", class = "mxnet_error_file")
  }
})

folder_tokens <- function(folder, text) names(mx.tokenize(mx.pretrained(folder), text)[[1]])

test_that("a vocabulary alone makes the same tokeniser, however its lines end", {
  text <- "The caf\u00e9's cats [MASK] <mask>abc"
  vocabularies <- list(
    bert = list(vocab.txt = wordpiece_tokens),
    roberta = list(merges.txt = c("#version: 0.2", bpe_merges))
  )
  for (family in names(vocabularies)) {
    folder <- local_text_folder(family)
    expected <- mx.tokenize(mx.pretrained(folder), text)
    unlink(file.path(folder, "tokenizer.json"))
    expect_error(mx.pretrained(folder), "has no file \"tokenizer.json\"")
    write_model_json(as_vocab(bpe_tokens()), folder, "vocab.json")
    lines <- vocabularies[[family]][[1]]
    path <- file.path(folder, names(vocabularies[[family]]))
    for (form in list(c("", "\n", ""), c("\ufeff", "\r\n", "\r\n\r\n"))) {
      writeBin(charToRaw(paste0(form[[1]], paste(lines, collapse = form[[2]]), form[[3]])), path)
      expect_identical(mx.tokenize(mx.pretrained(folder), text), expected)
    }
    writeBin(as.raw(c(0x61, 0xe9, 0x0a)), path)
    expect_error(mx.pretrained(folder), "not text in UTF-8", class = "mxnet_error_file")
    writeLines(lines[1:2], path)
    expect_error(mx.pretrained(folder), "lacks \"\\[CLS|only 1 merges", class = "mxnet_error_file")
  }
})

test_that("tokenizer_config.json has the last word", {
  folder <- local_text_folder()
  configure <- function(...) write_model_json(list(...), folder, "tokenizer_config.json")
  expect_equal(mx.pretrained(folder)$preprocessing$limit, 40)
  configure(
    do_lower_case = FALSE, model_max_length = 9, tokenizer_class = "BertTokenizerFast",
    additional_special_tokens = list("dog")
  )
  expect_equal(folder_tokens(folder, "The adog"), c("[CLS]", "The", "a", "dog", "[SEP]"))
  expect_equal(mx.pretrained(folder)$preprocessing$limit, 9)
  configure(model_max_length = 1e30)
  expect_equal(mx.pretrained(folder)$preprocessing$limit, 40)
  configure(added_tokens_decoder = list(`99` = list(content = "new")))
  expect_error(mx.pretrained(folder), "the tokeniser has ids up to 99")
  configure(tokenizer_class = "BertJapaneseTokenizer")
  expect_error(mx.pretrained(folder), "BertJapaneseTokenizer", class = "mxnet_error_unsupported")
  configure(truncation_side = "left")
  expect_error(mx.pretrained(folder), "truncation_side", class = "mxnet_error_unsupported")
})
