#' Learning-rate schedulers
#'
#' Pass one to an optimizer as `lr_scheduler`. `FactorScheduler` multiplies the rate by `factor_val`
#' each time the number of updates passes a multiple of `step`, and `MultiFactorScheduler` each time
#' it passes one of the numbers in `step`. An update is one batch.
#'
#' A scheduler is a function of an environment, in which it sets `lr`. The environment also holds
#' `num_update`, the number of updates made so far, and `count`, which starts at 0 and is the
#' scheduler's own.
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

# `count` is the last milestone passed. All state is in the optimizer's environment, so a scheduler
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
