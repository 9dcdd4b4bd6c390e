# Turns texts into token ids, as the `tokenizers` library does. A tokeniser is plain data, which
# tokenizer-json.R reads:
#   model       the `type`, "WordPiece" or "BPE", and the tables of bindings/tokenizer_module.cpp,
#   normalizer  the flags `clean`, `chinese`, `strip_accents` and `lowercase`,
#   add_prefix_space  whether BPE treats the first word as if a space came before it,
#   added       a data frame of the tokens that are found in a text before it is cut into words,
#   before, after  the ids that go around every text.

# Gives a vector of ids for each of the `texts`, which are valid UTF-8. None has more than `limit`,
# and the attribute "is_cut" says which had.
tokenize <- function(tokenizer, texts, limit) {
  room <- limit - length(tokenizer$before) - length(tokenizer$after)
  # The words of a text take many times its memory, so a part of the texts is done at a time.
  parts <- split(texts, cumsum(as.numeric(nchar(texts, "bytes"))) %/% 2^20)
  ids <- unlist(lapply(parts, leading_ids, tokenizer, room), recursive = FALSE, use.names = FALSE)
  is_cut <- lengths(ids) > room
  ids[is_cut] <- lapply(ids[is_cut], `[`, seq_len(room))
  structure(lapply(ids, function(x) c(tokenizer$before, x, tokenizer$after)), is_cut = is_cut)
}

# The ids of each text, or more than `room` of its first ones. Of a long text, only the start is
# read, up to a space after a letter or digit, since no token reaches across that.
leading_ids <- function(texts, tokenizer, room) {
  reach <- 8 * room
  is_long <- nchar(texts, "bytes") > 4 * reach & !any(grepl(" ", tokenizer$added$content))
  starts <- texts
  if (any(is_long)) {
    heads <- substr(texts[is_long], 1, reach)
    ends <- stringi::stri_locate_last_regex(heads, "[\\p{L}\\p{N}](?= )")[, "end"]
    starts[is_long] <- substr(heads, 1, replace(ends, is.na(ends), 0))
  }
  ids <- text_ids(starts, tokenizer)
  needs_more <- is_long & lengths(ids) <= room
  if (any(needs_more)) ids[needs_more] <- leading_ids(texts[needs_more], tokenizer, 8 * room)
  ids
}

text_ids <- function(texts, tokenizer) {
  added <- tokenizer$added
  pieces <- list(string = texts, text = seq_along(texts), id = rep(NA_integer_, length(texts)))
  pieces <- split_at_tokens(pieces, added, !added$normalized)
  pieces$string <- normalize_text(pieces$string, tokenizer$normalizer)
  pieces <- split_at_tokens(pieces, added, added$normalized)

  is_token <- !is.na(pieces$id)
  words <- split_words(pieces$string, tokenizer)
  words[is_token] <- ""
  piece <- rep(seq_along(words), lengths(words))
  words <- as.character(unlist(words))
  distinct <- unique(words)
  encode <- if (tokenizer$model$type == "BPE") native$bpe_ids else native$wordpiece_ids
  ids <- encode(distinct, tokenizer$model)[match(words, distinct)]
  ids[is_token[piece]] <- pieces$id[is_token]
  text <- structure(
    rep(pieces$text[piece], lengths(ids)),
    levels = as.character(seq_along(texts)), class = "factor"
  )
  unname(split(as.integer(unlist(ids)), text))
}

# `pieces` are the parts of texts, in order: each has a `string`, the `text` that it is from, and
# an `id` if it is an added token. Cuts them at those of the `added` tokens that are `chosen`.
split_at_tokens <- function(pieces, added, chosen) {
  if (!any(chosen)) {
    return(pieces)
  }
  # Of the tokens that start at one place, the longest wins.
  contents <- added$content[chosen][order(-nchar(added$content[chosen]))]
  literals <- stringi::stri_replace_all_regex(contents, "[[\\p{ASCII}]--[A-Za-z0-9]]", "\\\\$0")
  pattern <- paste(literals, collapse = "|")
  has_token <- stringi::stri_detect_regex(pieces$string, pattern)
  if (!any(has_token)) {
    return(pieces)
  }
  strings <- protect_bom(pieces$string[has_token])
  parts <- as.list(pieces$string)
  parts[has_token] <- Map(
    function(between, tokens) c(rbind(between, c(tokens, ""))),
    stringi::stri_split_regex(strings, pattern), stringi::stri_extract_all_regex(strings, pattern)
  )
  pieces <- lapply(pieces, rep, lengths(parts))
  string <- unlist(parts)
  at <- which(sequence(lengths(parts)) %% 2 == 0 & nzchar(string))
  token <- which(chosen)[match(string[at], added$content[chosen])]
  pieces$id[at] <- added$id[token]
  string[at] <- ""
  left <- at[added$lstrip[token]] - 1
  right <- at[added$rstrip[token]] + 1
  string[left] <- remove_matches(string[left], "(?<!\\p{White_Space})\\p{White_Space}+\\z")
  string[right] <- remove_matches(string[right], "\\A\\p{White_Space}+")
  pieces$string <- string
  pieces
}

remove_matches <- function(x, pattern) {
  stringi::stri_replace_all_regex(x, pattern, "")
}

# stringi drops a byte order mark from the start of a string that it cuts up, but to BPE that is a
# character like any other. So it is given a second one to drop.
protect_bom <- function(x) {
  has_mark <- startsWith(x, "\ufeff")
  x[has_mark] <- paste0("\ufeff", x[has_mark])
  x
}

# The sets of characters that BERT's tokeniser tells apart. `tokenizers` has the categories of
# Unicode 8, so later characters are left out, and those that have changed category are listed.
# ASCII's symbols count as punctuation.
bert_characters <- list(
  control = "[[[\\p{Cc}\\p{Cf}\\p{Co}\\ufffd]&&\\p{Age=8.0}]--[\\t\\n\\r]]",
  accent = "[[[\\p{Mn}\\u1734\\U0001171e]&&\\p{Age=8.0}]--[\\u1885\\u1886\\ua9bd\\U000111c9]]",
  punctuation = "[[\\p{P}\\u166d\\U000111c9[\\p{S}&&\\p{ASCII}]]&&\\p{Age=8.0}]",
  chinese = paste0(
    "[\\u3400-\\u4dbf\\u4e00-\\u9fff\\uf900-\\ufaff\\U00020000-\\U0002a6df",
    "\\U0002a700-\\U0002b81f\\U0002b920-\\U0002ceaf\\U0002f800-\\U0002fa1f]"
  )
)

normalize_text <- function(x, normalizer) {
  if (normalizer$clean) {
    x <- remove_matches(x, bert_characters$control)
    x <- stringi::stri_replace_all_regex(x, "[\\p{White_Space}--[\\u0020]]", " ")
  }
  if (normalizer$chinese) x <- stringi::stri_replace_all_regex(x, bert_characters$chinese, " $0 ")
  if (normalizer$strip_accents) {
    # Decomposing sorts each run of accents in quadratic time, so the loose ones go first.
    x <- stringi::stri_trans_nfd(remove_matches(x, bert_characters$accent))
    x <- remove_matches(x, bert_characters$accent)
  }
  if (normalizer$lowercase) {
    # Each letter is lowered alone, so a sigma gets no final form, and in no language's own way.
    x <- stringi::stri_replace_all_regex(x, "\\u03a3", "\u03c3")
    x <- stringi::stri_trans_tolower(protect_bom(x), locale = "en")
  }
  x
}

# A vector of words for each string.
split_words <- function(x, tokenizer) {
  if (tokenizer$add_prefix_space) {
    lacks_space <- nzchar(x) & !startsWith(x, " ")
    x[lacks_space] <- paste0(" ", x[lacks_space])
  }
  pattern <- if (tokenizer$model$type == "BPE") {
    # A word takes one space before it along, so a run of spaces leaves its last to the next word.
    paste0(
      "'(?:[stmd]|re|ve|ll)| ?\\p{L}+| ?\\p{N}+| ?[^\\p{White_Space}\\p{L}\\p{N}]+",
      "|\\p{White_Space}+(?!\\P{White_Space})|\\p{White_Space}"
    )
  } else {
    sprintf("[^%1$s\\p{White_Space}]+|%1$s", bert_characters$punctuation)
  }
  stringi::stri_extract_all_regex(protect_bom(x), pattern, omit_no_match = TRUE)
}
