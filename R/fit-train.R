# Training for mx.fit(): the validation split, and early stopping.

train_fit <- function(symbol, data, settings) {
  draw_seed()
  label <- data$target$label
  is_classifier <- !is.null(data$target$levels)
  strata <- if (is_classifier) label else label[1, ]
  held_out <- validation_rows(strata, settings$validation, is_classifier)
  if (is.matrix(label) && nrow(label) == 1) label <- drop(label)
  part <- function(rows) list(data = take_samples(data$x, rows), label = take_samples(label, rows))
  train <- part(setdiff(seq_len(sample_count(label)), held_out))
  sources <- training_sources(
    train$data, train$label, if (length(held_out) > 0) part(held_out), settings$batch.size,
    "colmajor"
  )
  check_output_size(symbol, sources$train, data$target)

  keeper <- best_keeper(settings$patience)
  run <- new_run(
    1, settings$epochs, mx.init.Xavier(), fit_metric(data$target),
    if (length(held_out) > 0) keeper$callback, NULL, settings$ctx, "local", FALSE, NULL
  )
  run$shows_progress <- settings$verbose
  rates <- settings[c("learning.rate", "wd")]
  optimizer <- resolve_optimizer("adamw", rates, step_rows(sources$train))
  fit <- train_network(with_symbol(run, symbol, sources), sources, list(), optimizer, NULL)
  best <- keeper$best()
  fit[names(best)] <- best
  fit$validation.rows <- held_out
  fit
}

fit_metric <- function(target) {
  if (!is.null(target$levels)) {
    mx.metric.logloss
  } else if (length(target$scale) > 1) {
    built_in_metric("scaled rmse", "squared_error", sqrt)
  } else {
    built_in_metric("rmse", "squared_error", function(mean) sqrt(mean) * target$scale)
  }
}

take_samples <- function(x, rows) {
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

# An epoch `callback` that stops early, and `best()`, the fields of the best epoch's model.
best_keeper <- function(patience) {
  best <- list()
  lowest <- Inf
  list(best = function() best, callback = function(iteration, nbatch, env) {
    score <- current_score(env, "eval.metric")$value
    if (isTRUE(score < lowest)) {
      lowest <<- score
      best <<- c(env$model[c("arg.params", "aux.params")], best.epoch = iteration)
    }
    iteration - max(best$best.epoch, 0) < patience
  })
}
