# What cannot be traced is an error that names it.

# The trace remembers it, since a function that catches it would go on to a wrong result.
refuse_trace <- function(message) {
  withCallingHandlers(mx_abort(message, "unsupported"), error = function(error) {
    trace <- tracing$current
    if (!is.null(trace) && is.null(trace$refusal)) trace$refusal <- error
  })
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
  withCallingHandlers(code, error = explain_error)
}

# R's own functions fail on a traced value with words about pointers and types.
explain_error <- function(error) {
  if (inherits(error, "mxnet_error") || !is_tracing()) {
    return()
  }
  call <- conditionCall(error)
  culprit <- last_foreign_call()
  is_undecided <- gettext("argument is not interpretable as logical", domain = "R")
  if (callee_of(call) %in% c("if", "while") && conditionMessage(error) == is_undecided) {
    if (isTRUE(culprit$is_running)) refuse_numbers(culprit$call) else refuse_branch(call)
  }
  if (nzchar(callee_of(call)) && is.primitive(get0(callee_of(call), baseenv())) &&
    !isTRUE(culprit$is_running)) {
    culprit$call <- call
  }
  if (callee_of(culprit$call) %in% c("stop", "stopifnot", "if", "while") ||
    !mentions_traced(culprit$call, culprit$frame)) {
    return()
  }
  if (callee_of(culprit$call) %in% c("&&", "||", "switch")) refuse_branch(culprit$call)
  refuse_trace(sprintf(
    "%s cannot be traced. See ?mx.generics for the functions that can.\nR says: %s",
    quote_call(culprit$call), conditionMessage(error)
  ))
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
  list(frame = frames[[user]], call = sys.call(callee - (is_method && !is_ours)), is_running = !is_ours)
}

mentions_traced <- function(call, frame) {
  !is.null(call) && !is.null(frame) && any_of(all.vars(call), function(name) {
    tryCatch(has_traced(get0(name, frame)), error = function(error) FALSE)
  })
}
