# Makes the tokeniser of tokenizer.R from a description in the form of tokenizer.json.

# The file's own truncation and padding are left from its last use, and transformers ignores them.
tokenizer_from_json <- function(json) {
  check_settings(json,
    read = c("model", "normalizer", "pre_tokenizer", "post_processor", "added_tokens"),
    harmless = c("version", "truncation", "padding", "decoder")
  )
  model <- config_part(json, "model")
  # Older files do not name the type.
  if (is.null(model[["type"]])) model$type <- if (is.null(model[["merges"]])) "WordPiece" else "BPE"
  is_bpe <- part_type(model, "model", c("WordPiece", "BPE")) == "BPE"
  normalizer <- read_normalizer(config_part(json, "normalizer", list(type = "Sequence")))
  c(
    list(
      model = if (is_bpe) read_bpe(model) else read_wordpiece(model),
      normalizer = normalizer,
      add_prefix_space = read_pre_tokenizer(json, is_bpe),
      added = read_added_tokens(json, normalizer)
    ),
    read_post_processor(config_part(json, "post_processor", list(type = "ByteLevel")))
  )
}

part_type <- function(part, role, implemented) {
  type <- config_value(part, "type", NULL, is_string, "a string")
  if (!type %in% implemented) {
    mx_abort(class = "unsupported", sprintf(
      "%s has a %s of the type %s, which is not implemented. It must be %s.", attr(part, "file"),
      role, quote_text(type), paste(implemented, collapse = " or ")
    ))
  }
  type
}

# The objects in the array `key`, for the functions that read settings.
config_parts <- function(config, key) {
  is_valid <- function(x) is.list(x) && all(vapply(x, is_named_list, NA))
  parts <- config_value(config, key, list(), is_valid, "an array of objects")
  lapply(parts, structure, file = attr(config, "file"))
}

are_ids <- function(x) {
  is.numeric(x) && !anyNA(x) && all(x >= 0 & x < 2^24 & x == round(x))
}

# The `tokens` in the order of their bytes, and their `ids`.
read_vocabulary <- function(model) {
  vocab <- model[["vocab"]]
  ids <- unlist(vocab, recursive = FALSE, use.names = FALSE)
  if (is.null(names(vocab)) || !all(lengths(vocab) == 1) || !are_ids(ids)) {
    abort_config(model, "the vocabulary does not give a whole number for each token")
  }
  # Of a token that is listed twice, the last counts.
  kept <- which(!duplicated(names(vocab), fromLast = TRUE))
  kept <- kept[order(names(vocab)[kept], method = "radix")]
  list(tokens = names(vocab)[kept], ids = as.integer(ids[kept]))
}

token_ids <- function(tokens, vocabulary, config) {
  ids <- vocabulary$ids[match(tokens, vocabulary$tokens)]
  if (anyNA(ids)) {
    abort_config(config, paste("the vocabulary lacks", quote_text(tokens[is.na(ids)][[1]])))
  }
  ids
}

read_wordpiece <- function(model) {
  check_settings(model, c(
    "type", "vocab", "unk_token", "continuing_subword_prefix", "max_input_chars_per_word"
  ))
  vocabulary <- read_vocabulary(model)
  unknown <- config_value(model, "unk_token", "[UNK]", is_string, "a string")
  c(vocabulary, list(
    type = "WordPiece", unknown = token_ids(unknown, vocabulary, model),
    prefix = config_value(model, "continuing_subword_prefix", "##", is_string, "a string"),
    longest_word = config_count(model, "max_input_chars_per_word", 100)
  ))
}

# A merge is known by its `pair`, which is `left * base + right`. `bytes` has the id of each byte.
read_bpe <- function(model) {
  check_settings(model, c("type", "vocab", "merges", "unk_token"), fixed = list(
    dropout = 0, continuing_subword_prefix = "", end_of_word_suffix = "", fuse_unk = FALSE,
    byte_fallback = FALSE, ignore_merges = FALSE
  ))
  vocabulary <- read_vocabulary(model)
  bytes <- vocabulary$ids[match(byte_characters(), vocabulary$tokens)]
  if (anyNA(bytes) && !is.null(model[["unk_token"]])) {
    unknown <- config_value(model, "unk_token", NULL, is_string, "a string")
    bytes[is.na(bytes)] <- token_ids(unknown, vocabulary, model)
  }
  merges <- read_merges(model)
  ids <- matrix(token_ids(c(merges), vocabulary, model), 2)
  merged <- token_ids(paste0(merges[1, ], merges[2, ]), vocabulary, model)
  base <- max(vocabulary$ids) + 1
  pairs <- ids[1, ] * base + ids[2, ]
  ranks <- which(!duplicated(pairs, fromLast = TRUE))
  ranks <- ranks[order(pairs[ranks])]
  c(vocabulary, list(
    type = "BPE", bytes = bytes, base = base, pairs = pairs[ranks], ranks = ranks,
    merged = merged[ranks]
  ))
}

# A matrix with the two tokens of each merge as a column. A file has "a b", or else ["a", "b"].
read_merges <- function(model) {
  merges <- config_value(model, "merges", NULL, is.list, "an array")
  if (all(vapply(merges, is.character, NA))) {
    merges <- strsplit(as.character(merges), " ", fixed = TRUE)
  }
  tokens <- c(character(), unlist(merges))
  if (!all(lengths(merges) == 2) || length(tokens) != 2 * length(merges)) {
    abort_config(model, "not every merge is a pair of tokens")
  }
  matrix(tokens, 2)
}

# How byte-level vocabularies spell the bytes 0 to 255. A visible character of Latin-1 stands for
# itself, and the other bytes take the code points from 256 on.
byte_characters <- function() {
  points <- 0:255
  is_hidden <- !points %in% c(33:126, 161:172, 174:255)
  points[is_hidden] <- 255L + seq_len(sum(is_hidden))
  intToUtf8(points, multiple = TRUE)
}

# sentence-transformers puts a Lowercase in sequence with the model's own normaliser.
read_normalizer <- function(part) {
  flags <- list(clean = FALSE, chinese = FALSE, strip_accents = FALSE, lowercase = FALSE)
  either <- function(a, b) Map(`||`, a, b)
  switch(part_type(part, "normalizer", c("BertNormalizer", "Lowercase", "Sequence")),
    BertNormalizer = read_bert_normalizer(part),
    Lowercase = replace(flags, "lowercase", TRUE),
    Sequence = Reduce(either, lapply(config_parts(part, "normalizers"), read_normalizer), flags)
  )
}

read_bert_normalizer <- function(part) {
  check_settings(
    part, c("type", "clean_text", "handle_chinese_chars", "strip_accents", "lowercase")
  )
  lowercase <- config_flag(part, "lowercase", TRUE)
  list(
    clean = config_flag(part, "clean_text", TRUE),
    chinese = config_flag(part, "handle_chinese_chars", TRUE),
    strip_accents = config_flag(part, "strip_accents", lowercase), lowercase = lowercase
  )
}

# Gives whether a space is added before the first word.
read_pre_tokenizer <- function(json, is_bpe) {
  if (is.null(json[["pre_tokenizer"]])) refuse_setting(json, "pre_tokenizer")
  part <- config_part(json, "pre_tokenizer")
  part_type(part, "pre_tokenizer", if (is_bpe) "ByteLevel" else "BertPreTokenizer")
  check_settings(part, c("type", "add_prefix_space"), "trim_offsets", list(use_regex = TRUE))
  is_bpe && config_flag(part, "add_prefix_space", TRUE)
}

# A token that is `normalized` is sought in the normalised text, so it is normalised too. With
# `lstrip` or `rstrip` it takes the white space on that side with it.
read_added_tokens <- function(json, normalizer) {
  tokens <- config_parts(json, "added_tokens")
  for (token in tokens) {
    check_settings(token, c("id", "content", "lstrip", "rstrip", "normalized", "special"),
      harmless = "__type", fixed = list(single_word = FALSE)
    )
  }
  flags <- function(key) vapply(tokens, config_flag, NA, key, FALSE)
  added <- data.frame(
    content = vapply(tokens, config_value, "", "content", NULL, is_string, "a string"),
    id = as.integer(vapply(tokens, config_count, 0, "id", min = 0)),
    lstrip = flags("lstrip"), rstrip = flags("rstrip"),
    normalized = vapply(tokens, function(token) {
      config_flag(token, "normalized", !config_flag(token, "special", FALSE))
    }, NA)
  )
  added <- added[!duplicated(added$content), ]
  added$content[added$normalized] <- normalize_text(added$content[added$normalized], normalizer)
  `rownames<-`(added[nzchar(added$content), ], NULL)
}

# The ids that go `before` and `after` a text.
read_post_processor <- function(part) {
  types <- c("TemplateProcessing", "BertProcessing", "RobertaProcessing", "ByteLevel", "Sequence")
  id_of <- function(key) {
    is_valid <- function(x) is.list(x) && length(x) == 2 && is_number(x[[2]]) && are_ids(x[[2]])
    as.integer(config_value(part, key, NULL, is_valid, "a token and its id")[[2]])
  }
  none <- list(before = integer(), after = integer())
  wrap <- function(inner, outer) {
    list(before = c(outer$before, inner$before), after = c(inner$after, outer$after))
  }
  switch(part_type(part, "post_processor", types),
    TemplateProcessing = read_template(part),
    ByteLevel = none,
    Sequence = Reduce(wrap, lapply(config_parts(part, "processors"), read_post_processor), none),
    list(before = id_of("cls"), after = id_of("sep"))
  )
}

read_template <- function(part) {
  items <- config_parts(part, "single")
  is_text <- vapply(items, function(item) !is.null(item[["Sequence"]]), NA)
  if (sum(is_text) != 1) refuse_setting(part, "single")
  specials <- config_part(part, "special_tokens")
  ids <- Map(item = items, is_text = is_text, function(item, is_text) {
    item <- config_part(item, if (is_text) "Sequence" else "SpecialToken")
    check_settings(item, "id", fixed = list(type_id = 0))
    if (!is_text) {
      special <- config_part(specials, config_value(item, "id", NULL, is_string, "a string"))
      config_value(special, "ids", NULL, function(x) are_ids(unlist(x)), "an array of ids")
    }
  })
  is_before <- seq_along(items) < which(is_text)
  list(before = as.integer(unlist(ids[is_before])), after = as.integer(unlist(ids[!is_before])))
}
