# The settings of mx.fit(): their checks, and the defaults that follow from the data.

# `settings` has the arguments by name. Those that are NULL stay so until complete_settings().
check_settings <- function(settings) {
  checks <- list(
    epochs = function(x, arg) check_count(x, arg, min = 1),
    batch.size = function(x, arg) check_size(x, arg, min = 1),
    learning.rate = function(x, arg) check_number(x, arg, min = 0),
    weight.decay = function(x, arg) check_number(x, arg, min = 0),
    validation = function(x, arg) check_number(x, arg, min = 0, max = 0.9),
    patience = function(x, arg) if (identical(x, Inf)) x else check_count(x, arg, min = 1)
  )
  for (name in intersect(names(checks), names(mx.util.filter.null(settings)))) {
    settings[[name]] <- checks[[name]](settings[[name]], name)
  }
  settings$scale <- check_flag(settings$scale, "scale")
  settings$verbose <- check_flag(settings$verbose, "verbose")
  settings$ctx <- check_contexts(settings$ctx)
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

# `rows` is the number of rows to train on. The perceptron's defaults were chosen on the tuning half
# of tools/bench/accuracy.R.
complete_settings <- function(settings, design, rows) {
  defaults <- if (is.null(design$body)) {
    rate <- min(max(0.002 * (rows / 1000)^0.4, 0.002), 0.01)
    # AdamW shrinks by the rate times the decay, and a higher rate is not meant to shrink more.
    decay <- 0.3 * scarcity(rows) * rate / max(rate, settings$learning.rate)
    list(
      epochs = round(min(max(30 * (40000 / rows)^0.3, 8), 128)),
      batch.size = min(max(2^round(log2(2 * sqrt(rows))), 32), 256), learning.rate = rate,
      weight.decay = if (design$is_linear) min(decay, 0.01) else decay, patience = 40
    )
  } else {
    list(epochs = 500, batch.size = 32, learning.rate = 0.002, weight.decay = 0.01, patience = 50)
  }
  settings <- utils::modifyList(defaults, mx.util.filter.null(settings))
  settings$batch.size <- min(settings$batch.size, rows)
  settings$optimizer <- list(learning.rate = settings$learning.rate, wd = settings$weight.decay)
  if (is.null(design$body)) {
    steps <- settings$epochs * ceiling(rows / settings$batch.size)
    settings$optimizer$beta2 <- 0.95
    settings$optimizer$lr_scheduler <- mx.lr_scheduler.CosineScheduler(
      steps,
      warmup_steps = floor(0.05 * steps), warmup_begin_lr = settings$learning.rate / 20
    )
  }
  settings
}
