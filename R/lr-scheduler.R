#' Learning-rate schedulers
#'
#' Pass one to an optimizer as `lr_scheduler`. `FactorScheduler` multiplies the rate by `factor_val`
#' each time the number of updates passes a multiple of `step`, and `MultiFactorScheduler` each time
#' it passes one of the numbers in `step`. An update is one batch.
#'
#' A scheduler is a function of an environment, in which it sets `lr`. The environment also holds
#' `num_update`, the number of updates made so far, and `count`, which starts at 0 and is the
#' scheduler's own. Each run of training has a new environment.
#'
#' @param step A number of updates, or for `MultiFactorScheduler` an increasing vector of them.
#' @param factor_val The factor, from 0 to 1.
#' @param stop_factor_lr The rate is not lowered below this.
#' @param verbose Whether to report each change.
#' @return A scheduler.
#' @examples
#' scheduler <- mx.lr_scheduler.FactorScheduler(step = 100, factor_val = 0.5)
#' state <- list2env(list(num_update = 101, count = 0, lr = 0.1))
#' scheduler(state)
#' state$lr
#' @export
mx.lr_scheduler.FactorScheduler <- function(step, factor_val, stop_factor_lr = 1e-8,
                                            verbose = TRUE) {
  check_number(step, min = 1)
  new_scheduler(function(count) count + step, factor_val, stop_factor_lr, verbose)
}

#' @rdname mx.lr_scheduler.FactorScheduler
#' @export
mx.lr_scheduler.MultiFactorScheduler <- function(step, factor_val, stop_factor_lr = 1e-8,
                                                 verbose = TRUE) {
  if (!is.numeric(step) || length(step) == 0 || anyNA(step) || !all(diff(c(0, step)) > 0)) {
    abort_argument(step, "step", "increasing positive numbers")
  }
  new_scheduler(function(count) min(step[step > count], Inf), factor_val, stop_factor_lr, verbose)
}

# `count` is the last milestone passed. All state is in the run's environment, so a scheduler
# can serve several runs.
new_scheduler <- function(milestone_after, factor_val, stop_factor_lr, verbose) {
  check_number(factor_val, min = 0, max = 1)
  check_number(stop_factor_lr, min = 0)
  verbose <- check_flag(verbose)
  function(optimizerEnv) {
    while (optimizerEnv$num_update > milestone_after(optimizerEnv$count)) {
      optimizerEnv$count <- milestone_after(optimizerEnv$count)
      lowered <- max(optimizerEnv$lr * factor_val, stop_factor_lr)
      if (lowered < optimizerEnv$lr) {
        optimizerEnv$lr <- lowered
        if (verbose) {
          message("Update[", optimizerEnv$num_update, "]: learning rate is changed to ", lowered)
        }
      }
    }
  }
}

first_rate <- function(built_in) {
  if (built_in$settings$rule == "adadelta") 1 else built_in$settings$learning.rate
}

# The `schedule` is the scheduler's argument. `calls$last` is the last step that it was called for.
with_new_schedule <- function(built_in) {
  start <- list(num_update = 0, count = 0, lr = first_rate(built_in))
  built_in$schedule <- list2env(start, parent = emptyenv())
  built_in$calls <- list2env(list(last = -1), parent = emptyenv())
  built_in
}

# Gives a function that returns the rate of the next step. Several updaters may share a schedule,
# one for each weight, so each counts its own steps and the first to reach one calls the scheduler.
start_schedule <- function(built_in) {
  schedule <- built_in$schedule
  if (is.null(built_in$scheduler)) {
    return(function() schedule$lr)
  }
  step <- schedule$num_update
  first <- first_rate(built_in)
  function() {
    if (step > built_in$calls$last) {
      schedule$num_update <- step
      result <- withVisible(built_in$scheduler(schedule))
      check_number(schedule$lr, "lr", min = 0)
      if (result$visible && schedule$lr == first) check_no_returned_rate(result$value, first)
      assign("last", step, built_in$calls)
    }
    step <<- step + 1
    schedule$lr
  }
}

# It is not used as the rate, since a scheduler that does set `lr` may return any other number.
check_no_returned_rate <- function(value, rate) {
  if (is_number(value) && value != rate) {
    mx_abort(sprintf(
      paste(
        "`lr_scheduler` returned %s, but left the rate at %s. It must set the rate in its",
        "argument, as in `function(env) env$lr <- 0.1 * 0.99^env$num_update`."
      ),
      format(value), format(rate)
    ))
  }
}
