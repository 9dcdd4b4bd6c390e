# Texts as a model's input. A batch has "data", the token ids as steps by texts, and "lengths".
# Texts of about the same length share a batch, so that little of it is padding.

# `limit` is the most tokens that the model reads of a text, which users may change, up to the
# network's `positions`. `pad` is the id that fills a batch. The `prompt` goes before each text.
text_preprocessing <- function(tokenizer, limit, pad, prompt = "", positions = limit) {
  structure(
    list(tokenizer = tokenizer, limit = limit, pad = pad, prompt = prompt, positions = positions),
    class = "mx_text_preprocessing"
  )
}

#' @export
format.mx_text_preprocessing <- function(x, ...) {
  sprintf(
    "texts, cut into at most %d tokens by %s, with a vocabulary of %s",
    x$limit, x$tokenizer$model$type, format(length(x$tokenizer$model$ids), big.mark = ",")
  )
}

#' @export
print.mx_text_preprocessing <- function(x, ...) {
  cat("<Preprocessing: ", format(x), ">\n", sep = "")
  invisible(x)
}

#' Cut texts into a model's tokens
#'
#' Shows what a pretrained text model reads. [mx.embed()], `predict()` and [mx.fit()] do this
#' themselves, so give those the texts.
#'
#' A text that has more tokens than the model's limit, `model$preprocessing$limit`, loses its end,
#' with a warning of class `mxnet_warning_truncated`. You may set another limit, up to
#' `model$preprocessing$positions`. A special token that is spelled out in a text, such as `[SEP]`,
#' counts as that token.
#'
#' @param model A text model from [mx.pretrained()].
#' @param x A character vector or a factor, without `NA`. Strings that R has not marked with an
#'   encoding are taken to be in the locale's, which in the C locale means UTF-8.
#' @return A list with an integer vector for each text. It has the ids, which count from 0, and is
#'   named by the tokens.
#' @examples
#' \dontrun{
#' model <- mx.pretrained("sentence-transformers/all-MiniLM-L6-v2")
#' mx.tokenize(model, "Tokenisers split rare words.")
#' }
#' @export
mx.tokenize <- function(model, x) {
  preprocessing <- if (is.list(model)) model[["preprocessing"]]
  if (!inherits(preprocessing, "mx_text_preprocessing")) {
    abort_argument(model, "model", "a text model from mx.pretrained()")
  }
  x <- check_inputs(preprocessing, x, "x")
  ids <- text_tokens(preprocessing, x)
  tokenizer <- preprocessing$tokenizer
  spellings <- character()
  spellings[tokenizer$model$ids + 1] <- tokenizer$model$tokens
  is_new <- is.na(spellings[tokenizer$added$id + 1])
  spellings[tokenizer$added$id[is_new] + 1] <- tokenizer$added$content[is_new]
  stats::setNames(lapply(ids, function(id) stats::setNames(id, spellings[id + 1])), names(x))
}

#' @export
check_inputs.mx_text_preprocessing <- function(preprocessing, x, arg) {
  if (!(is.character(x) || is.factor(x)) || sum(dim(x) > 1) > 1) {
    abort_argument(x, arg, "a character vector of texts")
  }
  texts <- stats::setNames(as.character(x), names(x))
  if (anyNA(texts)) {
    mx_abort(sprintf(
      "`%s` is NA at position %.0f. Leave missing texts out, or replace them with \"\".",
      arg, which(is.na(texts))[[1]]
    ))
  }
  # The C locale has no letters beyond ASCII, so enc2utf8() would spell their bytes as "<c3><a9>".
  is_utf8_native <- l10n_info()[["UTF-8"]] || Sys.getlocale("LC_CTYPE") %in% c("C", "POSIX")
  needs_recoding <- Encoding(texts) %in% c("latin1", if (!is_utf8_native) "unknown")
  texts[needs_recoding] <- enc2utf8(texts[needs_recoding])
  if (!all(validUTF8(texts))) {
    mx_abort(sprintf(
      paste(
        "`%s` is not valid UTF-8 at position %.0f. Give the encoding when you read the texts,",
        "or convert them, as with `iconv(x, \"windows-1252\", \"UTF-8\")`."
      ),
      arg, which(!validUTF8(texts))[[1]]
    ))
  }
  if (length(texts) > 0) Encoding(texts) <- "UTF-8"
  texts
}

# The ids of each of the `texts`, which are from check_inputs().
text_tokens <- function(preprocessing, texts) {
  need_package("stringi", "Tokenising text")
  if (nzchar(preprocessing$prompt)) texts <- sprintf("%s%s", preprocessing$prompt, texts)
  tokenizer <- preprocessing$tokenizer
  fewest <- length(c(tokenizer$before, tokenizer$after)) + 1
  check_count(preprocessing$limit, min = fewest, max = preprocessing$positions)
  ids <- tokenize(tokenizer, texts, preprocessing$limit)
  cut <- sum(attr(ids, "is_cut"))
  if (cut > 0) {
    mx_warn(class = "truncated", sprintf(
      "The model reads only the first %d tokens of a text, and %s more.", preprocessing$limit,
      if (cut == 1) "1 text has" else sprintf("%d texts have", cut)
    ))
  }
  `attr<-`(ids, "is_cut", NULL)
}

#' @export
input_source.mx_text_preprocessing <- function(preprocessing, x, batch_size, label = NULL,
                                               shuffle = FALSE) {
  ids <- text_tokens(preprocessing, x)
  sizes <- lengths(ids)
  plan <- if (!shuffle) sorted_batches(sizes, batch_size, is_fixed = !is.null(label))
  order <- unlist(lapply(plan, `[[`, "texts"))
  at <- 0
  iter <- list(
    reset = function() {
      if (shuffle) plan <<- shuffled_batches(sizes, batch_size)
      at <<- 0
    },
    iter.next = function() (at <<- at + 1) <= length(plan),
    value = function() {
      rows <- rep_len(plan[[at]]$texts, plan[[at]]$size)
      steps <- padded_length(max(sizes[rows]), preprocessing$limit)
      data <- matrix(preprocessing$pad, steps, length(rows))
      data[row(data) <= rep(sizes[rows], each = steps)] <- unlist(ids[rows])
      c(
        list(data = data, lengths = sizes[rows]),
        if (!is.null(label)) list(label = label[, rows, drop = FALSE])
      )
    },
    num.pad = function() plan[[at]]$size - length(plan[[at]]$texts)
  )
  c(iterator_source(iter, "x"), list(varies = TRUE, order = order))
}

# A program is compiled for each shape of batch, so there are few lengths: every fourth up to 32,
# and then four to each doubling.
padded_length <- function(size, limit) {
  step <- pmax(4, 2^(ceiling(log2(size)) - 3))
  pmin(ceiling(size / step) * step, limit)
}

# A plan is a list of batches. Each has the positions of its `texts`, and a `size` to which they are
# repeated.

# Longest first, for prediction. A size that `is_fixed` is always `batch_size`.
sorted_batches <- function(sizes, batch_size, is_fixed) {
  order <- order(sizes, decreasing = TRUE)
  plan <- list()
  done <- 0
  while (done < length(order)) {
    texts <- order[(done + 1):min(done + batch_size, length(order))]
    size <- if (is_fixed) batch_size else fitting_size(padded_length(sizes[texts], Inf), batch_size)
    texts <- utils::head(texts, size)
    plan[[length(plan) + 1]] <- list(texts = texts, size = size)
    done <- done + length(texts)
  }
  plan
}

# The size of a batch of the first texts, whose padded lengths are `steps`. It stops near the first
# that is less than half as long, at a power of two, so that there are few sizes. It has at most 32
# tokens for each of `batch_size`, or 1,024 if that is more: a CPU is fastest at about that many,
# which stay in its caches, and a GPU at more.
fitting_size <- function(steps, batch_size) {
  alike <- sum(steps >= steps[[1]] / 2)
  min(2^ceiling(log2(alike)), batch_size, max(1, max(1024, 32 * batch_size) %/% steps[[1]]))
}

# For an epoch of training. Texts are sorted within random pools of a few batches. Sorting all of
# them would give the same batches in every epoch.
shuffled_batches <- function(sizes, batch_size, pooled = 8) {
  random_order <- function(count) order(as.array(mx.runif(count, ctx = mx.cpu())))
  texts <- random_order(length(sizes))
  batch <- (seq_along(texts) - 1) %/% batch_size
  texts <- texts[order(batch %/% pooled, -sizes[texts])]
  plan <- lapply(unname(split(texts, batch)), function(x) list(texts = x, size = batch_size))
  plan[random_order(length(plan))]
}
