# What cannot be traced is an error that names it.

# The trace remembers it, since a function that catches it would go on to a wrong result.
refuse_trace <- function(message) {
  error <- errorCondition(message, class = c("mxnet_error_unsupported", "mxnet_error"))
  trace <- tracing$current
  if (!is.null(trace) && is.null(trace$refusal)) trace$refusal <- error
  stop(error)
}

refuse_numbers <- function(call = last_foreign_call()$call) {
  # A traced value that has outlived its function gets the engine's error.
  if (!is_tracing()) native$trace_training(FALSE)
  refuse_trace(sprintf(
    "%s cannot be traced: it needs the numbers of a traced value, which has none yet. See %s.",
    if (is.null(call)) "This" else quote_call(call), "?mx.generics for the functions that work"
  ))
}

refuse_branch <- function(call) {
  refuse_trace(sprintf(
    "%s branches on a traced value, which has no numbers yet. Use ifelse(), pmin() or pmax().",
    quote_call(call)
  ))
}

quote_call <- function(call) {
  if (callee_of(call) %in% c("if", "while")) {
    return(sprintf("`%s (%s)`", callee_of(call), toString(deparse1(call[[2]]), width = 60)))
  }
  sprintf("`%s`", toString(trimws(deparse(call, 80, nlines = 1)), width = 70))
}

explaining_errors <- function(code) {
  withCallingHandlers(code, error = explain_error, warning = function(warning) {
    # mean() of a list only warns, and its NA would have a gradient of 0.
    is_mean <- callee_of(conditionCall(warning)) == "mean.default"
    if (is_mean && is_tracing()) refuse_numbers(conditionCall(warning))
  })
}

# R's own functions fail on a traced value with words about pointers and types.
explain_error <- function(error) {
  if (inherits(error, "mxnet_error") || !is_tracing()) {
    return()
  }
  culprit <- culprit_of(error)
  name <- callee_of(culprit$call)
  is_undecided <- gettext("argument is not interpretable as logical", domain = "R")
  if (conditionMessage(error) == is_undecided && !is.null(culprit$call)) {
    if (isTRUE(culprit$is_running)) refuse_numbers(culprit$call) else refuse_branch(culprit$call)
  }
  if (name %in% c("stop", "stopifnot", "if", "while") || !mentions_traced(culprit)) {
    return()
  }
  if (name %in% c("&&", "||", "switch")) refuse_branch(culprit$call)
  refuse_trace(sprintf(
    "%s cannot be traced. See ?mx.generics for the functions that can.\nR says: %s",
    quote_call(culprit$call), conditionMessage(error)
  ))
}

# As last_foreign_call(), but a primitive that fails has no frame, and only the error tells of it.
culprit_of <- function(error) {
  culprit <- last_foreign_call()
  name <- callee_of(conditionCall(error))
  if (nzchar(name) && is.primitive(get0(name, baseenv())) && !isTRUE(culprit$is_running)) {
    culprit$call <- conditionCall(error)
  }
  culprit
}

# The innermost `frame` of the user's code, and the `call` that it is making, if that is to a
# closure. It `is_running` unless it is one of ours, which may only be evaluating its arguments.
last_foreign_call <- function() {
  frames <- sys.frames()
  is_users <- vapply(frames, is_within_scope, NA)
  if (!any(is_users)) {
    return(NULL)
  }
  user <- max(which(is_users))
  callees <- which(sys.parents() == user & seq_along(frames) > user)
  callee <- utils::tail(callees, 1)
  if (length(callee) == 0) {
    return(list(frame = frames[[user]]))
  }
  is_ours <- identical(topenv(frames[[callee]]), topenv())
  # A method is known by its generic, which is the frame before it.
  is_method <- (callee - 1) %in% callees && exists(".Generic", frames[[callee]], inherits = FALSE)
  call <- sys.call(if (is_method) callee - 1 else callee)
  list(frame = frames[[user]], call = call, is_running = !is_ours)
}

mentions_traced <- function(culprit) {
  !is.null(culprit$frame) && any_of(all.vars(culprit$call), function(name) {
    tryCatch(error = function(error) FALSE, {
      value <- get0(name, culprit$frame)
      is.mx.symbol(value) || has_traced(value)
    })
  })
}
