#' Record a metric during training
#'
#' `mx.metric.logger$new()` makes a reference object with the numeric vectors `train` and `eval`,
#' which [mx.callback.log.train.metric()] appends to.
#'
#' @param ... First values for `train` and `eval`.
#' @return A logger.
#' @examples
#' logger <- mx.metric.logger$new()
#' callback <- mx.callback.log.train.metric(1, logger)
#' logger$train
#' @aliases mx.metric.logger-class
#' @usage mx.metric.logger(...)
#' @export mx.metric.logger
#' @exportClass mx.metric.logger
mx.metric.logger <- setRefClass(
  "mx.metric.logger",
  fields = list(train = "numeric", eval = "numeric")
)

#' Callbacks for training
#'
#' Pass these to [mx.model.FeedForward.create()] as `epoch.end.callback` or `batch.end.callback`.
#'
#' A callback is a `function(iteration, nbatch, env, verbose)`. After a batch it is called without
#' `verbose`. After an epoch `nbatch` is 0, and returning `FALSE` stops the training. `env` is one
#' environment for the whole run, with `model`, `metric`, and that metric's states `train.metric`
#' and `eval.metric`.
#'
#' `mx.callback.early.stop()` stops when any of its conditions holds. An epoch is bad unless its
#' score is strictly the best so far, so a plateau is bad, and so is `NaN`. The score is that of the
#' validation data, or without any that of the training data.
#'
#' @param period How often to act: in batches for logging, in epochs for checkpoints. As an epoch
#'   callback, logging acts after every epoch.
#' @param logger An [mx.metric.logger] to append to, or `NULL`.
#' @param batch.size The number of samples in a batch.
#' @param frequency The number of batches between reports.
#' @param prefix The start of the files' names: see [mx.model.save()].
#' @param save.state Whether to write `<prefix>-0010.state` too, with the optimizer's state, the
#'   random states and the order of the data, for the `resume` of [mx.model.FeedForward.create()].
#'   It removes the `.state` files that an earlier run left for later epochs.
#' @param train.metric,eval.metric Stop once the training or validation score is better than this.
#' @param bad.steps Stop after this many bad epochs in a row.
#' @param maximize Whether higher scores are better.
#' @param verbose Whether to say why the training stopped.
#' @return A callback.
#' @examples
#' logger <- mx.metric.logger$new()
#' model <- mx.mlp(as.matrix(iris[1:4]), as.integer(iris$Species) - 1,
#'   hidden_node = 8, out_node = 3, array.layout = "rowmajor", num.round = 3,
#'   eval.metric = mx.metric.accuracy, epoch.end.callback = mx.callback.log.train.metric(1, logger)
#' )
#' logger$train
#' @export
mx.callback.log.train.metric <- function(period, logger = NULL) {
  check_number(period, min = 1)
  if (!is.null(logger) && !is.environment(logger)) {
    abort_argument(logger, "logger", "made by mx.metric.logger$new()")
  }
  function(iteration, nbatch, env, verbose = TRUE) {
    if (nbatch %% period == 0) {
      train <- current_score(env, "train.metric")
      if (nbatch > 0 && verbose && !is.null(train)) {
        message("Batch [", nbatch, "] Train-", train$name, "=", train$value)
      }
      if (!is.null(logger)) {
        logger$train <- c(logger$train, as.numeric(train$value))
        logger$eval <- c(logger$eval, as.numeric(current_score(env, "eval.metric")$value))
      }
    }
    TRUE
  }
}

#' @rdname mx.callback.log.train.metric
#' @export
mx.callback.log.speedometer <- function(batch.size, frequency = 50) {
  check_count(batch.size, min = 1)
  check_count(frequency, min = 1)
  mark <- NULL
  previous <- Inf
  function(iteration, nbatch, env, verbose = TRUE) {
    if (nbatch <= previous) {
      mark <<- list(nbatch = nbatch, time = Sys.time())
    } else if (nbatch %% frequency == 0) {
      seconds <- as.numeric(Sys.time() - mark$time, units = "secs")
      speed <- round((nbatch - mark$nbatch) * batch.size / seconds, 1)
      train <- current_score(env, "train.metric")
      score <- if (!is.null(train)) paste0("\tTrain-", train$name, "=", train$value)
      if (verbose) message("Batch [", nbatch, "]\tSpeed: ", speed, " samples/sec", score)
      mark <<- list(nbatch = nbatch, time = Sys.time())
    }
    previous <<- nbatch
    TRUE
  }
}

#' @rdname mx.callback.log.train.metric
#' @export
mx.callback.save.checkpoint <- function(prefix, period = 1, save.state = FALSE) {
  check_string(prefix)
  check_count(period, min = 1)
  save.state <- check_flag(save.state)
  function(iteration, nbatch, env, verbose = TRUE) {
    if (save.state && nbatch > 0) {
      mx_abort("A state is saved between epochs. Pass this as `epoch.end.callback`.")
    }
    if (iteration %% period == 0 && is_first_rank(env[[".job"]])) {
      if (save.state) remove_states_from(prefix, iteration)
      mx.model.save(env$model, prefix, iteration)
      if (save.state) env$.state_prefixes <- c(env[[".state_prefixes"]], prefix)
      if (verbose) message("Model checkpoint saved to ", params_path(prefix, iteration))
    }
    TRUE
  }
}

#' @rdname mx.callback.log.train.metric
#' @export
mx.callback.early.stop <- function(train.metric = NULL, eval.metric = NULL, bad.steps = NULL,
                                   maximize = FALSE, verbose = FALSE) {
  if (!is.null(train.metric)) check_number(train.metric)
  if (!is.null(eval.metric)) check_number(eval.metric)
  if (!is.null(bad.steps)) check_count(bad.steps, min = 1)
  direction <- if (check_flag(maximize)) 1 else -1
  explains <- check_flag(verbose)
  is_better <- function(score, other) isTRUE(direction * score > direction * other)
  # The state lives in the run's environment, so that a second run starts afresh. Its name is the
  # same in every process, so that a resumed run finds it.
  key <- toString(list(".early_stop", train.metric, eval.metric, bad.steps, direction))

  function(iteration, nbatch, env, verbose = TRUE) {
    train <- current_score(env, "train.metric")$value
    validation <- current_score(env, "eval.metric")$value
    score <- if (is.null(validation)) train else validation
    if (is.null(env[[key]])) {
      warn_if_unscored(if (is.null(eval.metric)) score else validation)
      env[[key]] <- list(best = -direction * Inf, bad = 0)
    }
    state <- list(best = env[[key]]$best, bad = env[[key]]$bad + length(score))
    if (is_better(score, state$best)) state <- list(best = score, bad = 0)
    env[[key]] <- state

    stops <- any(
      is_better(train, train.metric), is_better(validation, eval.metric), state$bad >= bad.steps
    )
    if (stops && explains) {
      message("Stopping after epoch ", iteration, ". The best score was ", state$best, ".")
    }
    if (stops) env$.stops_early <- TRUE
    !stops
  }
}

check_callback <- function(x, arg = deparse(substitute(x))) {
  if (!is.null(x)) check_signature(x, c("iteration", "nbatch", "env"), arg)
}

warn_if_unscored <- function(score) {
  if (is.null(score)) {
    mx_warn(class = "early_stop", paste(
      "Early stopping has no score to watch.",
      "Train with an `eval.metric`, and with `eval.data` for a validation score."
    ))
  }
}

# The metric's name and value for one of its states, or NULL if the run has no such state.
current_score <- function(env, state) {
  if (!is.null(env[["metric"]]) && !is.null(env[[state]])) env$metric$get(env[[state]])
}
