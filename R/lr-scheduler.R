#' Learning-rate schedulers
#'
#' Pass one to an optimizer as `lr_scheduler`. `FactorScheduler` multiplies the rate by `factor_val`
#' each time the number of updates passes a multiple of `step`, and `MultiFactorScheduler` each time
#' it passes one of the numbers in `step`. An update is one batch.
#'
#' A scheduler is a function of an environment, in which it sets `lr`. The environment also holds
#' `num_update`, the number of updates made so far, and `count`, which starts at 0 and is the
#' scheduler's own. Each run of training has a new environment. A function that returns a rate in
#' place of setting it is an error.
#'
#' @param step A number of updates, or for `MultiFactorScheduler` an increasing vector of them.
#' @param factor_val The factor, from 0 to 1.
#' @param stop_factor_lr The rate is not lowered below this.
#' @param verbose Whether to report each change.
#' @return A scheduler.
#' @seealso [mx.lr_scheduler.CosineScheduler()]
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
  delayedAssign("returns_rate", may_return_rate(built_in$scheduler))
  function() {
    if (step > built_in$calls$last) {
      schedule$num_update <- step
      result <- built_in$scheduler(schedule)
      check_number(schedule$lr, "lr", min = 0)
      if (schedule$lr == first && is_number(result) && result != first && returns_rate) {
        refuse_returned_rate(result, first)
      }
      assign("last", step, built_in$calls)
    }
    step <<- step + 1
    schedule$lr
  }
}

# It is not used as the rate, since a scheduler that does set `lr` may return any other number.
refuse_returned_rate <- function(value, rate) {
  mx_abort(sprintf(
    paste(
      "`lr_scheduler` returned %s, but left the rate at %s. It must set the rate in its",
      "argument, as in `function(env) env$lr <- 0.1 * 0.99^env$num_update`."
    ),
    format(value), format(rate)
  ))
}

# One that has not set the rate yet may still do so, which only its code can tell.
may_return_rate <- function(scheduler) {
  !ends_in_store(body(scheduler)) && !sets_rate(scheduler)
}

# As in `env$count <- env$count + 1`, whose value is not meant as a result.
ends_in_store <- function(code) {
  switch(callee_of(code),
    `{` = ends_in_store(code[[length(code)]]),
    `if` = any(vapply(as.list(code)[-(1:2)], ends_in_store, NA)),
    `<-` = ,
    `=` = is.call(code[[2]]),
    `<<-` = ,
    assign = TRUE,
    FALSE
  )
}

# Whether the function has an assignment to a field `lr`, or calls one of the user's that has.
sets_rate <- function(fun, callers = list()) {
  if (typeof(fun) != "closure" || isNamespace(environment(fun)) ||
    any(vapply(callers, identical, NA, fun))) {
    return(FALSE)
  }
  calls <- calls_in(body(fun))
  callees <- setdiff(vapply(calls, callee_of, ""), "")
  any(vapply(calls, is_rate_assignment, NA)) || any(vapply(callees, function(name) {
    sets_rate(get0(name, environment(fun), "function"), c(callers, fun))
  }, NA))
}

is_rate_assignment <- function(code) {
  switch(callee_of(code),
    `<-` = ,
    `=` = ,
    `<<-` = callee_of(code[[2]]) %in% c("$", "[[") && identical(as.character(code[[2]][[3]]), "lr"),
    assign = "lr" %in% Filter(is.character, as.list(code)),
    FALSE
  )
}

calls_in <- function(code) {
  if (is.call(code)) c(list(code), unlist(lapply(Filter(is.call, as.list(code)), calls_in)))
}

callee_of <- function(code) {
  if (is.call(code) && is.name(code[[1]])) as.character(code[[1]]) else ""
}
