# Finds a model's tokeniser among its files. It is in tokenizer.json, or for an older model in
# vocab.txt, or in vocab.json and merges.txt. As in transformers, tokenizer_config.json has the last
# word on the settings that both have.

# Other classes, such as BertJapaneseTokenizer, have steps in Python that the files do not show.
tokenizer_classes <- c(
  BertTokenizer = "WordPiece", DistilBertTokenizer = "WordPiece", ElectraTokenizer = "WordPiece",
  RobertaTokenizer = "BPE", PreTrainedTokenizer = "any", TokenizersBackend = "any"
)

special_tokens <- list(
  WordPiece = list(
    unk_token = "[UNK]", cls_token = "[CLS]", sep_token = "[SEP]", pad_token = "[PAD]",
    mask_token = "[MASK]"
  ),
  BPE = list(
    unk_token = "<unk>", cls_token = "<s>", sep_token = "</s>", pad_token = "<pad>",
    mask_token = list(content = "<mask>", lstrip = TRUE), bos_token = "<s>", eos_token = "</s>"
  )
)

# Gives the `tokenizer`, and the `limit` on tokens that it comes with. `usual` is the class of the
# model's family.
model_tokenizer <- function(files, config, usual) {
  need_package("stringi", "Tokenising text")
  settings <- tokenizer_settings(files)
  named_in <- if (is.null(settings[["tokenizer_class"]])) config else settings
  classes <- paste0(names(tokenizer_classes), rep(c("", "Fast"), each = length(tokenizer_classes)))
  class <- config_choice(named_in, "tokenizer_class", classes, usual)
  type <- tokenizer_classes[[sub("Fast$", "", class)]]
  json <- model_json(files, "tokenizer.json", required = type == "any")
  if (type != "any") {
    specials <- configured_tokens(files, settings, type)
    if (is.null(json)) json <- json_from_vocabulary(files, type, specials)
    json <- with_settings(json, settings)
    json$added_tokens <- all_added_tokens(json, settings, specials)
  }
  limit <- config_number(settings, "model_max_length", config_number(settings, "max_len", Inf))
  list(tokenizer = tokenizer_from_json(json), limit = floor(limit))
}

optional_json <- function(files, file) {
  json <- model_json(files, file, required = FALSE)
  if (is.null(json)) structure(list(), file = quote_text(file)) else json
}

tokenizer_settings <- function(files) {
  settings <- optional_json(files, "tokenizer_config.json")
  check_settings(settings,
    read = c(
      "tokenizer_class", "do_lower_case", "strip_accents", "tokenize_chinese_chars",
      "add_prefix_space", "model_max_length", "max_len", "added_tokens_decoder",
      "additional_special_tokens", "extra_special_tokens", names(special_tokens$BPE)
    ),
    # These are about decoding, padding, offsets, or where the files once were.
    harmless = c(
      "name_or_path", "special_tokens_map_file", "tokenizer_file", "full_tokenizer_file",
      "vocab_file", "merges_file", "init_inputs", "is_local", "local_files_only", "use_fast",
      "backend", "errors", "clean_up_tokenization_spaces", "trim_offsets", "max_length", "stride",
      "padding", "truncation", "truncation_strategy", "pad_to_multiple_of", "pad_token_type_id",
      "model_input_names", "model_specific_special_tokens", "processor_class"
    ),
    fixed = list(
      do_basic_tokenize = TRUE, never_split = list(), truncation_side = "right",
      padding_side = "right", split_special_tokens = FALSE
    )
  )
  settings
}

# The special tokens, each as an entry of "added_tokens" without its id. Those with a role are named
# by it.
configured_tokens <- function(files, settings, type) {
  tokens <- special_tokens[[type]]
  more <- list()
  for (source in list(settings, optional_json(files, "special_tokens_map.json"))) {
    given <- mx.util.filter.null(source[intersect(names(special_tokens$BPE), names(source))])
    # A token that is only named again keeps its usual flags.
    is_new <- !vapply(names(given), function(role) {
      is.list(tokens[[role]]) && identical(tokens[[role]][["content"]], given[[role]])
    }, NA)
    tokens[names(given)[is_new]] <- given[is_new]
    more <- c(more, source[["additional_special_tokens"]], source[["extra_special_tokens"]])
  }
  lapply(c(tokens, unname(more)), function(token) {
    if (!is.list(token)) token <- list(content = token)
    if (!is_string(token[["content"]])) abort_config(settings, "a special token is not a string")
    replace(token, "special", TRUE)
  })
}

# What tokenizer.json would be, for a model that has only a vocabulary.
json_from_vocabulary <- function(files, type, specials) {
  file <- if (type == "BPE") "vocab.json" else "vocab.txt"
  if (is.null(model_file(files, file, required = FALSE))) model_file(files, "tokenizer.json")
  if (type == "BPE") {
    vocab <- model_json(files, file)
    json <- list(
      model = list(type = type, vocab = vocab, merges = as.list(model_merges(files, vocab))),
      pre_tokenizer = list(type = "ByteLevel", add_prefix_space = FALSE)
    )
  } else {
    tokens <- model_lines(files, file)
    vocab <- stats::setNames(as.list(seq_along(tokens) - 1), tokens)
    json <- list(
      model = list(type = type, vocab = vocab, unk_token = specials$unk_token$content),
      normalizer = list(type = "BertNormalizer"), pre_tokenizer = list(type = "BertPreTokenizer")
    )
  }
  attr(json, "file") <- sprintf("the vocabulary of \"%s\"", files$name)
  added <- optional_json(files, "added_tokens.json")
  ends <- c(specials$cls_token$content, specials$sep_token$content)
  ids <- token_ids(ends, read_vocabulary(structure(json$model, file = attr(json, "file"))), json)
  json$post_processor <- list(
    type = "BertProcessing", cls = list(ends[[1]], ids[[1]]), sep = list(ends[[2]], ids[[2]])
  )
  is_special <- names(added) %in% vapply(specials, `[[`, "", "content")
  json$added_tokens <- unname(Map(list, content = names(added), id = added, special = is_special))
  json
}

# Unlike JSON, a list of lines that was cut short still parses. But each merge makes one token, and
# only a few others are neither a byte nor special.
model_merges <- function(files, vocab) {
  lines <- model_lines(files, "merges.txt")
  merges <- lines[seq_along(lines) > 1 | !startsWith(lines, "#version")]
  merged <- sum(nchar(names(vocab)) > 1 & !grepl("^<.*>$", names(vocab)))
  if (length(merges) < 0.95 * merged) {
    abort_config(vocab, sprintf(
      "it has %d merged tokens, but \"merges.txt\" has only %d merges", merged, length(merges)
    ))
  }
  merges
}

# No token has white space in it, so what ends a line or the file is dropped.
model_lines <- function(files, file) {
  path <- model_file(files, file)
  refuse <- function(reason) {
    mx_abort(sprintf("Cannot read \"%s\" of \"%s\". %s", file, files$name, reason), "file")
  }
  if (file.size(path) > largest_json_file) refuse("It is larger than 64 MiB.")
  text <- tryCatch(
    utf8_text(readBin(path, "raw", file.size(path))),
    error = function(error) refuse(conditionMessage(error))
  )
  lines <- stringi::stri_split_regex(text, "\\r\\n?|\\n")[[1]]
  lines <- stringi::stri_trim_right(protect_bom(lines), "[^\\u0020\\t]")
  lines[seq_len(max(0, which(nzchar(lines))))]
}

with_settings <- function(json, settings) {
  override <- function(part, type, keys) {
    if (is.list(part) && identical(part[["type"]], type)) {
      keys <- keys[keys %in% names(mx.util.filter.null(settings))]
      part[names(keys)] <- lapply(keys, config_flag, config = settings)
    }
    part
  }
  json$pre_tokenizer <- override(
    json[["pre_tokenizer"]], "ByteLevel", c(add_prefix_space = "add_prefix_space")
  )
  json$normalizer <- override(json[["normalizer"]], "BertNormalizer", c(
    lowercase = "do_lower_case", strip_accents = "strip_accents",
    handle_chinese_chars = "tokenize_chinese_chars"
  ))
  json
}

# Of the entries for one token, read_added_tokens() takes the first.
all_added_tokens <- function(json, settings, specials) {
  configured <- config_parts(settings, "added_tokens_decoder")
  ids <- suppressWarnings(as.numeric(names(configured)))
  vocab <- config_part(json, "model")[["vocab"]]
  specials <- Filter(function(token) token$content %in% names(vocab), specials)
  unname(c(
    Map(replace, configured, "id", ids), config_parts(json, "added_tokens"),
    lapply(specials, function(token) replace(token, "id", vocab[token$content]))
  ))
}
