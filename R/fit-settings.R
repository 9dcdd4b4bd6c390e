# The settings of mx.fit(): their checks, and the defaults that follow from the data.

# `settings` has the arguments by name. Those that are NULL stay so until complete_settings().
check_fit_settings <- function(settings) {
  checks <- list(
    epochs = function(x, arg) check_count(x, arg, min = 1),
    batch.size = function(x, arg) check_size(x, arg, min = 1),
    learning.rate = function(x, arg) check_number(x, arg, min = 0),
    weight.decay = function(x, arg) check_number(x, arg, min = 0),
    validation = function(x, arg) check_number(x, arg, min = 0, max = 0.9),
    patience = function(x, arg) if (identical(x, Inf)) x else check_count(x, arg, min = 1),
    freeze = check_flag, augment = function(x, arg) check_augment(x)
  )
  for (name in intersect(names(checks), names(mx.util.filter.null(settings)))) {
    settings[[name]] <- checks[[name]](settings[[name]], name)
  }
  if (is.function(settings$loss)) check_signature(settings$loss, c("y", "prediction"), "loss")
  if (!is.null(settings$outputs)) check_outputs(settings$outputs, settings$loss)
  settings$scale <- check_flag(settings$scale, "scale")
  settings$verbose <- check_flag(settings$verbose, "verbose")
  settings$ctx <- check_contexts(settings$ctx)
  settings$precision <- check_training_precision(settings$precision)
  settings
}

# The start of a design: see fit-perceptron.R. For a symbol of the user's, it is only the `body`.
new_design <- function(symbol, hidden, activation, dropout, members, scale) {
  if (!is.null(members)) check_count(members, min = 1, max = 1000)
  if (!is.null(symbol)) {
    if (isTRUE(members > 1)) mx_abort("An ensemble of `members` needs the built-in perceptron.")
    return(list(body = check_symbol(symbol), members = 1))
  }
  if (!is.numeric(hidden) && !is.null(hidden)) abort_argument(hidden, "hidden", "whole numbers")
  for (units in hidden) check_count(units, "hidden")
  check_choice(activation, names(activations))
  if (!is.null(dropout)) dropout <- checked_dropout(dropout)
  hidden <- as.double(hidden[hidden > 0])
  list(
    hidden = hidden, activation = activation, dropout = dropout,
    members = if (is.null(members)) 8 else members,
    is_linear = length(hidden) == 0 || activation == "linear" || !scale
  )
}

# How much of the regularisation for a small table suits this many rows.
scarcity <- function(rows) {
  min(sqrt(1000 / rows), 1)
}

# Tuning grids end just below 1, which float32 would round to dropping everything.
checked_dropout <- function(dropout) {
  if (!is_number(dropout) || dropout < 0 || dropout >= 1) {
    abort_argument(dropout, "dropout", "a number of at least 0 and below 1")
  }
  min(dropout, 0.99)
}

# `rows` is the number of rows to train on. Besides the settings, `defaults` may have more for the
# `optimizer`, and a `warmup`: the share of the steps in which the rate rises, before it falls along
# a cosine. Without one the rate is constant.
complete_settings <- function(settings, rows, defaults) {
  settings <- utils::modifyList(defaults, mx.util.filter.null(settings))
  settings$batch.size <- min(settings$batch.size, rows)
  settings$optimizer <- c(
    list(learning.rate = settings$learning.rate, wd = settings$weight.decay), defaults$optimizer
  )
  if (!is.null(defaults$warmup)) {
    steps <- settings$epochs * ceiling(rows / settings$batch.size)
    settings$optimizer$lr_scheduler <- mx.lr_scheduler.CosineScheduler(
      steps,
      warmup_steps = floor(defaults$warmup * steps), warmup_begin_lr = settings$learning.rate / 20
    )
  }
  settings
}

# For a fit without a base.
network_defaults <- function(design, encoding, settings, rows) {
  if (is.null(design$body)) {
    return(perceptron_defaults(design, settings, rows))
  }
  defaults <- list(batch.size = 32, learning.rate = 0.002, weight.decay = 0.01)
  if (is_streamed(encoding)) {
    c(defaults, epochs = epochs_for(3000, rows / 32, 10, 50), patience = Inf, warmup = 0.05)
  } else {
    c(defaults, epochs = 500, patience = 50)
  }
}

# These were chosen on the tuning half of tools/bench/accuracy.R.
perceptron_defaults <- function(design, settings, rows) {
  rate <- min(max(0.002 * (rows / 1000)^0.4, 0.002), 0.01)
  # AdamW shrinks by the rate times the decay, and a higher rate is not meant to shrink more.
  decay <- 0.3 * scarcity(rows) * rate / max(rate, settings$learning.rate)
  list(
    epochs = round(min(max(30 * (40000 / rows)^0.3, 8), 128)),
    batch.size = min(max(2^round(log2(2 * sqrt(rows))), 32), 256), learning.rate = rate,
    weight.decay = if (design$is_linear) min(decay, 0.01) else decay, patience = 40,
    warmup = 0.05, optimizer = list(beta2 = 0.95)
  )
}

# For a head on `width` standardised features. Adam moves every weight by about the rate, and so an
# output by about the rate times the width.
head_defaults <- function(width, rows) {
  list(
    epochs = epochs_for(1000, rows / 32, 10, 100), batch.size = 32,
    learning.rate = min(1 / width, 0.02), weight.decay = 0.01, patience = Inf, warmup = 0.05
  )
}

# Transformers forget what they know at rates that suit convolutional networks, and need more memory
# for each sample.
fine_tuning_defaults <- function(design, rows) {
  is_transformer <- native$symbol_has_operator(design$body, "Attention")
  size <- if (is_transformer) 16 else 32
  list(
    epochs = epochs_for(250, rows / size, 3, 10), batch.size = size,
    learning.rate = if (is_transformer) 2e-5 else 3e-4, weight.decay = 0.01, patience = Inf,
    warmup = 0.1, optimizer = list(clip_global_norm = 1)
  )
}

# Enough for about this many `steps`.
epochs_for <- function(steps, batches, least, most) {
  min(max(round(steps / ceiling(batches)), least), most)
}
