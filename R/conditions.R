# `class = "shape"` gives the classes "mxnet_error_shape" and "mxnet_error". The engine's kinds are
# argument, shape, memory, device, file, unsupported and internal.
mx_abort <- function(message, class = "argument") {
  classes <- c(paste0("mxnet_error_", class), "mxnet_error")
  stop(errorCondition(message, class = classes, call = user_call()))
}

mx_warn <- function(message, class = NULL) {
  classes <- c(sprintf("mxnet_warning_%s", class), "mxnet_warning")
  warning(warningCondition(message, class = classes, call = user_call()))
}

# The function of this package that the user called, without its arguments: after do.call() those
# are whole data sets. Following parents, and not the stack, passes over calls whose arguments are
# still being evaluated.
user_call <- function() {
  namespace <- topenv()
  parents <- sys.parents()
  name <- NULL
  frame <- sys.parent() - 1
  while (frame > 0) {
    if (identical(environment(sys.function(frame)), namespace)) name <- sys.call(frame)[[1]]
    frame <- min(parents[[frame]], frame - 1)
  }
  # In a transformed function, ours stand in for R's under R's names.
  traced_call <- if (is_tracing()) last_foreign_call()$call
  if (!is.null(traced_call)) name <- traced_call[[1]]
  if (is.language(name)) as.call(list(name))
}

# Completes "`x` must be a string, not ...".
describe_value <- function(x) {
  if (is_traced(x)) refuse_numbers()
  if (is.null(x)) {
    "NULL"
  } else if (is.object(x)) {
    sprintf("an object of class %s", class(x)[[1]])
  } else if (is.atomic(x) && length(x) %in% 1:6 && is.null(dim(x))) {
    toString(deparse(unname(x), width.cutoff = 500L, control = NULL)[[1]], width = 60)
  } else if (is.atomic(x)) {
    sprintf("%s of length %.0f", with_article(paste(mode(x), "vector")), length(x))
  } else {
    with_article(mode(x))
  }
}

with_article <- function(noun) {
  paste(if (grepl("^[aeiou]", noun)) "an" else "a", noun)
}

abort_argument <- function(x, arg, expected) {
  mx_abort(sprintf("`%s` must be %s, not %s.", arg, expected, describe_value(x)))
}

is_string <- function(x) {
  is.character(x) && length(x) == 1 && !is.na(x)
}

is_number <- function(x) {
  is.numeric(x) && length(x) == 1 && !is.na(x)
}

# Each checker returns its argument, invisibly.

check_string <- function(x, arg = deparse(substitute(x))) {
  if (!is_string(x)) abort_argument(x, arg, "a string")
  invisible(x)
}

# Old scripts pass 0 and 1, so the result is `x` as a logical.
check_flag <- function(x, arg = deparse(substitute(x))) {
  if (!(isTRUE(x) || isFALSE(x) || is_number(x))) abort_argument(x, arg, "TRUE or FALSE")
  invisible(as.logical(x))
}

check_number <- function(x, arg = deparse(substitute(x)), min = -Inf, max = Inf) {
  if (!is_number(x) || !is.finite(x) || x < min || x > max) {
    abort_argument(x, arg, paste0("a number", describe_range(min, max)))
  }
  invisible(x)
}

check_count <- function(x, arg = deparse(substitute(x)), min = 0, max = Inf) {
  is_whole <- is_number(x) && abs(x) <= .Machine$integer.max && x == round(x)
  if (!is_whole || x < min || x > max) {
    abort_argument(x, arg, paste0("a whole number", describe_range(min, max)))
  }
  invisible(x)
}

# Scripts compute sizes such as `nrow(x) / 10`, and R drops the fraction of a size.
check_size <- function(x, arg = deparse(substitute(x)), min = 0) {
  check_count(if (is_number(x) && x >= min) floor(x) else x, arg, min)
}

describe_range <- function(min, max) {
  if (is.finite(min) && is.finite(max)) {
    sprintf(" from %s to %s", min, max)
  } else if (is.finite(min)) {
    sprintf(" of at least %s", min)
  } else if (is.finite(max)) {
    sprintf(" of at most %s", max)
  }
}

check_choice <- function(x, choices, arg = deparse(substitute(x))) {
  if (!is_string(x) || !x %in% choices) {
    abort_argument(x, arg, paste("one of", toString(dQuote(choices, FALSE))))
  }
  invisible(x)
}

check_function <- function(x, arg = deparse(substitute(x))) {
  if (!is.function(x)) abort_argument(x, arg, "a function")
  invisible(x)
}

# Catches, before any work is done, a maker such as mx.init.Xavier that was passed uncalled.
check_signature <- function(x, takes, arg = deparse(substitute(x)), by_name = NULL) {
  formals <- if (is.function(x)) names(formals(x))
  if (!"..." %in% formals && (length(formals) < length(takes) || !all(by_name %in% formals))) {
    expected <- sprintf("a `function(%s)`", toString(takes))
    if (!is.function(x)) abort_argument(x, arg, expected)
    mx_abort(sprintf(
      "`%s` must be %s, not a `function(%s)`. If that makes such a function, call it first.",
      arg, expected, toString(formals)
    ))
  }
  invisible(x)
}

check_list <- function(x, arg = deparse(substitute(x))) {
  if (!is.list(x)) abort_argument(x, arg, "a list")
  invisible(x)
}

check_symbol <- function(x, arg = deparse(substitute(x))) {
  if (!is.mx.symbol(x)) abort_argument(x, arg, "a symbol")
  invisible(x)
}

# NULL stands for the default context, which is then the result.
check_context <- function(x, arg = deparse(substitute(x))) {
  if (!is.null(x) && !is.mx.context(x)) abort_argument(x, arg, "a context such as mx.cpu()")
  invisible(if (is.null(x)) mx.ctx.default() else x)
}
