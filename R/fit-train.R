# Training for mx.fit(). What differs between networks is in a plan, a list of
#   symbol, params, fixed  what to train, any first values, and the names of those that stay,
#   metric     a metric for the training scores, or NULL for the loss,
#   name, report(score)    the scores' name, and a training score in the target's units,
#   score(model)  NULL, or a function that gives the held-out `value` and `count` of rows,
#   finish(model, score)   the model to keep, from the best epoch's.

# `samples` has the `data` and the `label` to `train` on, any that are `held` out, and any `folds`.
headed_plan <- function(design, outcome, samples, start, settings) {
  label_rows <- nrow(samples$train$label) - 3
  design$multipliers <- step_multipliers(settings, sample_count(samples$train$data))
  network <- headed_network(design, outcome, label_rows, !is.null(samples$folds))
  params <- if (!is.null(start)) {
    start[c("arg.params", "aux.params")]
  } else if (is.null(design$body)) {
    list(arg.params = perceptron_params(design, outcome$bias))
  } else {
    list(arg.params = stats::setNames(
      list(mx.nd.array(outcome$bias, mx.cpu())), paste0(network$output, "_bias")
    ))
  }
  size <- if (is.null(design$body)) 256 else settings$batch.size
  list(
    symbol = network$training, params = params,
    fixed = if (is.null(design$body)) constant_names(params$arg.params),
    name = metric_name(outcome),
    report = function(mean) loss_of(outcome)$score(mean, outcome),
    score = if (!is.null(samples$folds) || !is.null(samples$held)) {
      held_out_scorer(network, design, outcome, samples, size, settings$ctx[[1]])
    },
    finish = function(model, score) {
      model$symbol <- network$symbol
      if (!is.null(score$calibration)) {
        model$arg.params <- calibrated(model$arg.params, network$output, score$calibration)
      }
      model
    }
  )
}

# Adam's steps are bounded, so a rate that is far too high gives huge weights sooner than infinite
# ones. With scaled data, a row's loss is about 1 before any training.
most_loss <- 1e4

# The model of the best epoch, with its history, its `best.epoch` and its `held.out` score.
train_fit <- function(plan, train, start, settings) {
  earlier <- attr(start, "training")$history
  done <- if (is.null(earlier)) 0L else last(earlier$epoch)
  keeper <- best_keeper(plan$score, settings$patience, if (settings$scale) most_loss else Inf)
  # Going on never makes a fit worse.
  if (!is.null(start)) keeper$consider(plan$params, c(start$best.epoch, done)[[1]], since = done)
  has_diverged <- FALSE
  model <- withCallingHandlers(
    run_epochs(plan, train, done, settings, function(iteration, nbatch, env) {
      goes_on <- keeper$consider(env$model, iteration)
      has_diverged <<- has_diverged || keeper$has_diverged()
      goes_on && !has_diverged
    }),
    mxnet_warning_diverged = function(warning) {
      has_diverged <<- TRUE
      invokeRestart("muffleWarning")
    }
  )
  history <- attr(model, "training")$history
  best <- keeper$best()
  # Weights that stay were calibrated when they were trained, and must not be again.
  is_unchanged <- identical(best$params$arg.params, plan$params$arg.params)
  if (is_unchanged && !is.null(best$score$uncalibrated)) {
    best$score <- list(value = best$score$uncalibrated(), count = best$score$count)
  }
  if (has_diverged) report_divergence(last(history$epoch), best$epoch, settings)
  history$metric[] <- plan$name
  history$train <- plan$report(history$train)
  if (!is.null(best)) {
    history$validation <- utils::tail(keeper$values(), length(history$epoch))
    model[c("arg.params", "aux.params")] <- best$params
    model$best.epoch <- best$epoch
    model$held.out <- list(metric = plan$name, value = best$score$value, count = best$score$count)
  }
  attr(model, "training")$history <- if (is.null(earlier)) history else Map(c, earlier, history)
  plan$finish(model, best$score)
}

# A small table gives few steps, and the defaults expect it to be noisy. If the held-out score was
# still improving at the end, the table has more to tell, so it gets as many bolder epochs again.
# `asked` has the settings as the user gave them.
with_second_round <- function(model, design, outcome, samples, asked) {
  rows <- sample_count(samples$train$data)
  is_open <- is.null(design$body) && is.null(asked$epochs) && is.null(asked$learning.rate)
  if (!is_open || rows > 5000 ||
    !isTRUE(model$best.epoch > 0.6 * perceptron_defaults(design, asked, rows)$epochs)) {
    return(model)
  }
  asked$learning.rate <- 0.02
  if (is.null(asked$dropout)) design$dropout <- design$dropout / 5
  settings <- complete_settings(asked, rows, perceptron_defaults(design, asked, rows))
  # The score first gets worse, and gains only once the rate has fallen.
  if (is.null(asked$patience)) settings$patience <- Inf
  train_fit(headed_plan(design, outcome, samples, model, settings), samples$train, model, settings)
}

run_epochs <- function(plan, train, done, settings, callback) {
  sources <- if (is_unread(train$data)) {
    if (length(settings$augment) > 0) train$data$preprocessing$augment <- settings$augment
    list(train = unread_source(train$data, settings$batch.size, train$label, shuffle = TRUE))
  } else {
    training_sources(train$data, train$label, NULL, settings$batch.size, "colmajor")
  }
  on.exit(release_source(sources$train))
  optimizer <- resolve_optimizer("adamw", settings$optimizer, step_rows(sources$train))
  run <- training_settings(
    done + 1, done + settings$epochs, mx.init.Xavier(), plan$metric, callback, NULL, settings$ctx,
    "local", FALSE, NULL, plan$fixed, settings$precision
  )
  run$shows_progress <- settings$verbose
  given <- given_params(plan$symbol, plan$params$arg.params, plan$params$aux.params, FALSE)
  train_model(fixed_architecture(plan$symbol, sources, plan$metric), sources, given, optimizer, run)
}

# `consider(model, epoch)` scores a model, and tells whether to go on. `best()` has the `params`,
# the `epoch` and the `score` of the best so far, and `values()` all the scores.
best_keeper <- function(score_of, patience, most_loss) {
  best <- NULL
  values <- double()
  improved <- 0
  has_diverged <- FALSE
  list(
    consider = function(model, epoch, since = epoch) {
      if (is.null(score_of)) {
        return(TRUE)
      }
      score <- score_of(model)
      values <<- c(values, score$value)
      has_diverged <<- !is.finite(score$value) || isTRUE(score$typical > most_loss)
      if (!has_diverged && score$value < min(best$score$value, Inf)) {
        best <<- list(params = model[c("arg.params", "aux.params")], epoch = epoch, score = score)
        improved <<- since
      }
      since - improved < patience
    },
    has_diverged = function() has_diverged,
    best = function() best, values = function() values
  )
}

report_divergence <- function(epoch, best_epoch, settings) {
  advice <- c(
    sprintf("Try a `learning.rate` below %s", format(settings$optimizer$learning.rate)),
    if (settings$optimizer$learning.rate * settings$optimizer$wd > 1) "a smaller `weight.decay`",
    if (!settings$scale) "`scale = TRUE`",
    if (settings$has_own_loss || is.function(settings$loss)) {
      "a loss that is finite for every prediction and target"
    }
  )
  text <- sprintf(
    "Training diverged in epoch %d: the loss or the weights grew without bound. %s.",
    epoch, paste(advice, collapse = ", or ")
  )
  if (is.null(best_epoch)) mx_abort(text, "diverged")
  mx_warn(sprintf("%s The fit has the weights of epoch %d.", text, best_epoch), "diverged")
}
