# Reads the settings in a model's JSON files. Each is implemented, known to be harmless, or refused
# by name, so that a model never runs as another network than the one that was trained.

# What transformers writes into any config.json, and has no bearing on what an encoder computes.
transformers_settings <- c(
  "_name_or_path", "_commit_hash", "_num_labels", "_attn_implementation_autoset", "model_type",
  "transformers_version", "torch_dtype", "dtype", "initializer_range", "label2id",
  "gradient_checkpointing", "use_cache", "return_dict", "output_attentions", "output_hidden_states",
  "output_past", "torchscript", "use_bfloat16", "finetuning_task", "task_specific_params",
  "chunk_size_feed_forward", "tie_word_embeddings", "tokenizer_class", "transformers.js_config"
)

# `read` are the settings that the caller implements, and `fixed` has the only value that each of
# the others may have. A null counts as left out.
check_settings <- function(config, read, harmless = character(), fixed = list()) {
  for (key in setdiff(names(mx.util.filter.null(config)), c(read, harmless))) {
    if (!key %in% names(fixed) || !is_same_setting(config[[key]], fixed[[key]])) {
      refuse_setting(config, key)
    }
  }
}

is_same_setting <- function(value, expected) {
  if (length(value) == 0 && length(expected) == 0) {
    return(TRUE)
  }
  isTRUE(all.equal(value, expected, tolerance = 1e-9))
}

refuse_setting <- function(config, key) {
  mx_abort(class = "unsupported", sprintf(
    "%s sets %s to %s, which is not implemented.",
    attr(config, "file"), quote_text(key), format_setting(config[[key]])
  ))
}

format_setting <- function(value) {
  if (is.null(value)) {
    return("null")
  }
  toString(jsonlite::toJSON(value, auto_unbox = TRUE, digits = NA, null = "null"), width = 80)
}

abort_config <- function(config, reason) {
  mx_abort(sprintf("Cannot use %s: %s.", attr(config, "file"), reason), "file")
}

# Without a `default`, the setting must be there.
config_value <- function(config, key, default, is_valid, expected) {
  value <- config[[key]]
  if (is.null(value) && !is.null(default)) {
    return(default)
  }
  if (!is_valid(value)) {
    abort_config(config, sprintf("\"%s\" must be %s, not %s", key, expected, format_setting(value)))
  }
  value
}

config_number <- function(config, key, default = NULL, min = 0, max = Inf) {
  is_valid <- function(x) is_number(x) && is.finite(x) && x >= min && x <= max
  config_value(config, key, default, is_valid, paste0("a number", describe_range(min, max)))
}

config_count <- function(config, key, default = NULL, min = 1, max = 2^24) {
  is_valid <- function(x) is_number(x) && x >= min && x <= max && x == round(x)
  config_value(config, key, default, is_valid, paste0("a whole number", describe_range(min, max)))
}

config_flag <- function(config, key, default = NULL) {
  config_value(config, key, default, function(x) isTRUE(x) || isFALSE(x), "true or false")
}

config_choice <- function(config, key, choices, default = NULL) {
  value <- config_value(config, key, default, is_string, "a string")
  if (!value %in% choices) refuse_setting(config, key)
  value
}

# An array of `count` numbers. One number stands for all of them.
config_numbers <- function(config, key, count, default = NULL) {
  is_valid <- function(x) {
    length(x) %in% c(1, count) && is.null(names(x)) && all(vapply(x, is_number, NA)) &&
      all(is.finite(unlist(x)))
  }
  numbers <- config_value(config, key, default, is_valid, count_of(count, "number"))
  rep_len(as.numeric(unlist(numbers)), count)
}

config_counts <- function(config, key, count, default = NULL, max = 2^24) {
  counts <- config_numbers(config, key, count, default)
  if (any(counts < 1 | counts > max | counts != round(counts))) refuse_setting(config, key)
  counts
}

# An object inside `config`, for the functions above.
config_part <- function(config, key, default = NULL) {
  part <- config_value(config, key, default, is_named_list, "an object")
  structure(part, file = attr(config, "file"))
}

most_classes <- 2^20

head_settings <- c("id2label", "num_labels", "problem_type")

# The `levels` and the `link` of a classification head in transformers.
config_head <- function(config) {
  labels <- config_part(config, "id2label", list())
  count <- if (length(labels) > 0) length(labels) else 2
  count <- config_count(config, "num_labels", count, max = most_classes)
  levels <- numbered_classes(count)
  if (length(labels) > 0) levels <- class_names(config, "id2label", count)
  links <- c(
    single_label_classification = "softmax", multi_label_classification = "sigmoid",
    regression = "identity"
  )
  usual <- if (count == 1) "regression" else "single_label_classification"
  list(levels = levels, link = links[[config_choice(config, "problem_type", names(links), usual)]])
}

# From an array, or an object whose keys count from 0. They become the levels of a factor, so a name
# that is repeated gains a number.
class_names <- function(config, key, count) {
  labels <- config[[key]]
  is_whole <- is.list(labels) && length(labels) == count
  if (is_whole && !is.null(names(labels))) labels <- labels[as.character(seq_len(count) - 1L)]
  if (!is_whole || !all(vapply(labels, function(x) is_string(x) || is_number(x), NA))) {
    abort_config(config, sprintf("\"%s\" does not have a name for each class", key))
  }
  make.unique(vapply(unname(labels), as.character, ""))
}

numbered_classes <- function(count) {
  paste0("LABEL_", seq_len(count) - 1L)
}
