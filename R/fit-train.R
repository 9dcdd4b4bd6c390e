# Training for mx.fit(): the validation split, and early stopping.

train_fit <- function(symbol, data, settings) {
  draw_seed()
  label <- data$target$label
  is_classifier <- !is.null(data$target$levels)
  strata <- if (is_classifier) label else label[1, ]
  held_out <- validation_rows(strata, settings$validation, is_classifier)
  if (is.matrix(label) && nrow(label) == 1) label <- drop(label)
  part <- function(rows) list(data = samples_at(data$x, rows), label = samples_at(label, rows))
  train <- part(setdiff(seq_len(sample_count(label)), held_out))
  metric <- fit_metric(settings$loss, data$target)
  validation <- if (length(held_out) > 0) part(held_out)
  sources <- training_sources(
    train$data, train$label, if (!is.null(metric)) validation, settings$batch.size, "colmajor"
  )
  feeds <- role_feeds(variable_roles(symbol, sources$train, NULL, NULL), sources$train)
  check_output_size(symbol, feeds, sources$train, data$target)

  score <- function(env) current_score(env, "eval.metric")$value
  if (is.null(metric) && !is.null(validation)) {
    size <- batch_size_of(sources$train)
    loss <- loss_on(validation, symbol, feeds, size, check_contexts(settings$ctx)[[1]])
    score <- function(env) loss(env$model)
  }
  keeper <- best_keeper(settings$patience, score)
  run <- training_settings(
    1, settings$epochs, mx.init.Xavier(), metric, if (!is.null(validation)) keeper$callback, NULL,
    settings$ctx, "local", FALSE, NULL, NULL
  )
  run$shows_progress <- settings$verbose
  rates <- settings[c("learning.rate", "wd")]
  optimizer <- resolve_optimizer("adamw", rates, step_rows(sources$train))
  fit <- train_model(fixed_architecture(symbol, sources, metric), sources, list(), optimizer, run)
  best <- keeper$best()
  fit[names(best)] <- best
  if (!is.null(validation)) attr(fit, "training")$history$validation <- keeper$scores()
  fit$validation.rows <- held_out
  fit
}

samples_at <- function(x, rows) {
  leading <- utils::head(dim(x), -1)
  if (length(leading) == 0) {
    return(x[rows])
  }
  array(matrix(x, prod(leading))[, rows], c(leading, length(rows)))
}

# Evenly spaced in the order of `values`, from a random start. Each class keeps a row to train on.
validation_rows <- function(values, share, is_classifier) {
  count <- min(round(length(values) * share), length(values) - 1)
  if (count == 0) {
    return(integer())
  }
  draws <- as.array(mx.runif(length(values) + 1, ctx = mx.cpu()))
  sorted <- order(values, draws[-1])
  rows <- sorted[floor((seq_len(count) - 1 + draws[[1]]) * length(values) / count) + 1]
  if (is_classifier) {
    is_lost <- !values[rows] %in% values[-rows] & !duplicated(values[rows])
    rows <- rows[!is_lost]
  }
  sort(rows)
}

# An epoch `callback` that stops early, `best()`, the fields of the best epoch's model, and the
# `scores()` that `score(env)` gave.
best_keeper <- function(patience, score) {
  best <- list()
  scores <- double()
  callback <- function(iteration, nbatch, env) {
    scores[[iteration]] <<- score(env)
    if (isTRUE(scores[[iteration]] < min(scores[-iteration], Inf, na.rm = TRUE))) {
      best <<- c(env$model[c("arg.params", "aux.params")], best.epoch = iteration)
    }
    iteration - max(best$best.epoch, 0) < patience
  }
  list(callback = callback, best = function() best, scores = function() scores)
}
