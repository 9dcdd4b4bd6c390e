# Small text models in folders, with the files and the names that transformers gives them.

wordpiece_tokens <- c(
  "[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", "cat", "dog", "good", "bad", "un", "unab",
  "##able", "##a", "##s", "cafe", "caf\u00e9", "The", "a", ",", ".", "$", "[", "]", "\u6771",
  "\u03bf\u03c3", "sep", "NA", "i"
)

bpe_merges <- c("a a", "b c", "a b", "\u0120 c", "a t", "\u0120c at", "aa aa", "' s", "1 2")

bpe_tokens <- function() {
  c("<s>", "<pad>", "</s>", "<unk>", byte_characters(), gsub(" ", "", bpe_merges), "<mask>")
}

as_vocab <- function(tokens) stats::setNames(as.list(seq_along(tokens) - 1), tokens)

added_token <- function(content, id, ...) {
  utils::modifyList(list(id = id, content = content, special = TRUE, normalized = FALSE), list(...))
}

# `...` replaces parts of the description.
wordpiece_json <- function(...) {
  special <- function(id) list(SpecialToken = list(id = id, type_id = 0))
  json <- list(
    added_tokens = unname(Map(added_token, wordpiece_tokens[1:5], 0:4)),
    normalizer = list(type = "BertNormalizer", lowercase = TRUE),
    pre_tokenizer = list(type = "BertPreTokenizer"),
    post_processor = list(
      type = "TemplateProcessing",
      single = list(
        special("[CLS]"), list(Sequence = list(id = "A", type_id = 0)), special("[SEP]")
      ),
      special_tokens = list(`[CLS]` = list(ids = list(2)), `[SEP]` = list(ids = list(3)))
    ),
    model = list(type = "WordPiece", unk_token = "[UNK]", vocab = as_vocab(wordpiece_tokens))
  )
  structure(replace(json, ...names(), list(...)), file = "\"tokenizer.json\"")
}

bpe_json <- function(...) {
  tokens <- bpe_tokens()
  json <- list(
    added_tokens = c(
      unname(Map(added_token, tokens[1:4], 0:3)),
      list(added_token("<mask>", length(tokens) - 1, lstrip = TRUE))
    ),
    pre_tokenizer = list(type = "ByteLevel", add_prefix_space = FALSE),
    post_processor = list(type = "RobertaProcessing", cls = list("<s>", 0), sep = list("</s>", 2)),
    model = list(type = "BPE", vocab = as_vocab(tokens), merges = as.list(bpe_merges))
  )
  structure(replace(json, ...names(), list(...)), file = "\"tokenizer.json\"")
}

write_model_json <- function(value, folder, file) {
  path <- file.path(folder, file)
  dir.create(dirname(path), showWarnings = FALSE)
  jsonlite::write_json(value, path, auto_unbox = TRUE, digits = NA)
}

text_layer_modules <- list(
  bert = paste0("encoder.layer.%d.", c(
    paste0("attention.self.", c("query", "key", "value")), "attention.output.dense",
    "attention.output.LayerNorm", "intermediate.dense", "output.dense", "output.LayerNorm"
  )),
  distilbert = paste0("transformer.layer.%d.", c(
    paste0("attention.", c("q", "k", "v", "out"), "_lin"), "sa_layer_norm", "ffn.lin1", "ffn.lin2",
    "output_layer_norm"
  ))
)
text_layer_modules$roberta <- text_layer_modules$bert

text_head_modules <- list(
  bert = c("pooler.dense", "classifier"), distilbert = c("pre_classifier", "classifier"),
  roberta = c("classifier.dense", "classifier.out_proj")
)

# Two layers of width 8 with two heads, 40 positions, and three classes if it `has_head`.
text_weights <- function(family, vocabulary, has_head) {
  draw <- function(...) array(stats::rnorm(prod(...), sd = 0.4), c(...))
  module <- function(name, dim) {
    weight <- if (length(dim) == 1) 1 + draw(dim) else draw(dim)
    stats::setNames(list(weight, draw(dim[[length(dim)]])), paste0(name, c(".weight", ".bias")))
  }
  dims <- c(rep(list(c(8, 8)), 4), list(8, c(8, 12), c(12, 8), 8))
  modules <- c(
    Map(module, sprintf(text_layer_modules[[family]], rep(0:1, each = 8)), dims),
    list(module("embeddings.LayerNorm", 8)),
    if (has_head) Map(module, text_head_modules[[family]], list(c(8, 8), c(8, 3)))
  )
  counts <- c(word = vocabulary, position = 40, token_type = if (family != "distilbert") 2)
  tables <- lapply(counts, function(count) draw(8, count))
  names(tables) <- sprintf("embeddings.%s_embeddings.weight", names(counts))
  c(tables, do.call(c, unname(modules)))
}

# Gives the folder, with the `weights` as an attribute. `config` adds to config.json.
local_text_folder <- function(family = "bert", has_head = FALSE, config = list(),
                              envir = parent.frame()) {
  skip_if_not_installed("stringi")
  folder <- withr::local_tempdir(.local_envir = envir)
  tokenizer <- if (family == "roberta") bpe_json() else wordpiece_json()
  stem <- c(bert = "Bert", distilbert = "DistilBert", roberta = "Roberta")[[family]]
  sizes <- list(8, 12, 2, 2)
  names(sizes) <- if (family == "distilbert") {
    c("dim", "hidden_dim", "n_layers", "n_heads")
  } else {
    c("hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads")
  }
  usual <- c(sizes, list(
    model_type = family, vocab_size = length(tokenizer$model$vocab), max_position_embeddings = 40,
    architectures = list(paste0(stem, if (has_head) "ForSequenceClassification" else "Model")),
    id2label = list(`0` = "no", `1` = "maybe", `2` = "yes")
  ))
  write_model_json(replace(usual, names(config), config), folder, "config.json")
  write_model_json(tokenizer, folder, "tokenizer.json")
  weights <- withr::with_seed(1, text_weights(family, usual$vocab_size, has_head))
  tensors <- lapply(weights, mx.nd.array)
  is_inner <- has_head & !grepl("classifier", names(tensors))
  names(tensors)[is_inner] <- paste0(family, ".", names(tensors)[is_inner])
  mx.nd.save(tensors, file.path(folder, "model.safetensors"))
  structure(folder, weights = weights)
}

# Makes the folder a model of sentence-transformers. `steps` are the classes after the pooling.
add_sentence_modules <- function(folder, pooling, steps = character()) {
  types <- c("Transformer", "Pooling", steps)
  paths <- c("", paste0(seq_along(types[-1]), "_", types[-1]))
  modules <- Map(list, path = paths, type = paste0("sentence_transformers.models.", types))
  write_model_json(unname(modules), folder, "modules.json")
  write_model_json(pooling, folder, "1_Pooling/config.json")
}

reference_dense <- function(x, weights, name) {
  crossprod(weights[[paste0(name, ".weight")]], x) + c(weights[[paste0(name, ".bias")]])
}

# The encoder in plain R, for one text: a matrix of features by tokens.
reference_tokens <- function(ids, weights, family) {
  dense <- function(x, name) reference_dense(x, weights, name)
  normalize <- function(x, name) {
    x <- apply(x, 2, function(v) (v - mean(v)) / sqrt(mean((v - mean(v))^2) + 1e-12))
    x * c(weights[[paste0(name, ".weight")]]) + c(weights[[paste0(name, ".bias")]])
  }
  embed <- function(name, at) weights[[sprintf("embeddings.%s_embeddings.weight", name)]][, at + 1]
  positions <- seq_along(ids) - 1
  if (family == "roberta") positions <- ifelse(ids == 1, 1, cumsum(ids != 1) + 1)
  x <- embed("word", ids) + embed("position", positions)
  if (family != "distilbert") x <- x + embed("token_type", 0)
  x <- normalize(x, "embeddings.LayerNorm")
  for (layer in 0:1) {
    name <- sprintf(text_layer_modules[[family]], layer)
    attended <- do.call(rbind, lapply(list(1:4, 5:8), function(head) {
      odds <- exp(crossprod(dense(x, name[[2]])[head, ], dense(x, name[[1]])[head, ]) / 2)
      dense(x, name[[3]])[head, ] %*% proportions(odds, 2)
    }))
    x <- normalize(x + dense(attended, name[[4]]), name[[5]])
    inner <- dense(x, name[[6]])
    x <- normalize(x + dense(inner * stats::pnorm(inner), name[[7]]), name[[8]])
  }
  x
}

# A row for each text: what `pool` makes of its tokens' vectors.
reference_rows <- function(model, folder, family, texts, pool) {
  rows <- lapply(mx.tokenize(model, texts), function(ids) {
    c(pool(reference_tokens(unname(ids), attr(folder, "weights"), family)))
  })
  do.call(rbind, rows)
}
