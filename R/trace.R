# Runs a user's function on traced values, which records its work in the engine, and then runs that
# work as one program. Transformations within the function add to the same trace.

# `current` is the trace in progress, an environment of
#   is_plain  whether the first argument was R's own numbers, so that the results are too,
#   dtype     the type that R's numbers get,
#   scopes    the scopes of trace-scope.R that it has read from,
#   home      the top environment of the function, whose other functions count as the user's,
#   rerun     NULL, or why calling the function again might do something else,
#   has_fallback  NULL, or TRUE once attach_replacements() has been called,
#   refusal   NULL, or an error that the function may have caught, and that makes its result wrong,
#   before, after  functions to call around each run, and `updaters`, who asked for them.
tracing <- new.env(parent = emptyenv())

is_tracing <- function() !is.null(tracing$current)

# `may_escape` is whether the cause may also lead to code of the user's that has no mirror.
note_rerun <- function(why, may_escape = TRUE) {
  trace <- tracing$current
  if (is.null(trace)) {
    return()
  }
  if (is.null(trace$rerun)) trace$rerun <- why
  native$trace_rerun()
  if (may_escape && is.null(trace$has_fallback)) {
    trace$has_fallback <- TRUE
    attach_replacements()
  }
}

add_update_hook <- function(when, hook, updater) {
  trace <- tracing$current
  if (any_of(trace$updaters, function(other) identical(other, updater))) {
    refuse_trace("An updater can take only one step in each call of a transformed function.")
  }
  trace$updaters <- c(trace$updaters, list(updater))
  trace[[when]] <- c(trace[[when]], hook)
}

# Records `body(traced)`, where `traced` is the list `arguments` with traced values in place of its
# leaves. The first argument is at `first`. `state` belongs to the transformed function.
record <- function(state, arguments, first, body) {
  parts <- native$take_leaves(arguments, first)
  arrays <- Filter(is.mx.ndarray, parts$leaves)
  leading <- native$take_leaves(arguments[first], 0)$leaves
  is_plain <- length(leading) == 0 && length(parts$leaves) > length(arrays)
  types <- vapply(leading, mx.dtype, "")
  trace <- list2env(parent = emptyenv(), list(
    is_plain = is_plain, dtype = if (is_plain || "float64" %in% types) "float64" else "float32",
    home = state$home
  ))
  handle <- native$trace_begin(if (length(arrays) > 0) ctx(c(leading, arrays)[[1]]), is_plain)
  tracing$current <- trace
  # Each trace runs new copies of the user's functions, so compiling those would never pay.
  jit <- compiler::enableJIT(0)
  on.exit({
    native$trace_end()
    tracing$current <- NULL
    compiler::enableJIT(jit)
    if (!is.null(trace$has_fallback)) detach_replacements()
    close_scopes(trace$scopes)
  })

  traced <- Map(standing_for, native$trace_arguments(parts$leaves, trace$dtype), parts$leaves)
  result <- explaining_errors(body(native$put_leaves(parts$outline, traced)))
  if (!is.null(trace$refusal)) stop(trace$refusal)
  outputs <- native$take_leaves(list(result), 0)
  facts <- native$trace_finish(outputs$leaves)

  rerun <- c(trace$rerun, if (!facts$is_repeatable) "it reads an array that it was not given")
  list(
    handle = handle, outline = outputs$outline,
    conversions = mx.util.filter.null(Map(
      conversion_for, outputs$leaves, seq_along(outputs$leaves), is_plain
    )),
    before = c(if (facts$is_random) seed_run, trace$before), after = trace$after,
    rerun = rerun[1], guards = guards_of(trace$scopes)
  )
}

# draw_seed() needs a caller in R.
seed_run <- function() draw_seed()

# A new traced `value` with the labels of `leaf`, and with any other attributes of R's numbers.
standing_for <- function(value, leaf) {
  own <- c(shape_attributes, "class", "labels", "pointer", "is_logical")
  for (name in setdiff(names(attributes(leaf)), own)) attr(value, name) <- attr(leaf, name)
  labelled(value, labels_of(leaf))
}

# NULL for a result that stays an array.
conversion_for <- function(leaf, position, is_plain) {
  if (is_traced(leaf) && (is_plain || isTRUE(attr(leaf, "is_plain")))) {
    list(position = position, labels = labels_of(leaf), is_logical = is_traced_logical(leaf))
  }
}

# For src/bindings/replay_module.cpp: the `results` of a run, with R's numbers for some of them.
converted <- function(results, conversions) {
  for (conversion in conversions) {
    values <- native$nd_values(results[[conversion$position]])
    if (conversion$is_logical) values <- values != 0
    results[[conversion$position]] <- with_labels(values, conversion$labels)
  }
  results
}

# The first run of a recording, which is when it may have to be compiled.
run_new_recording <- function(state, recording, leaves) {
  result <- native$recording_run(recording, leaves)[[1]]
  state$traces <- state$traces + 1
  if (native$trace_compilations(recording$handle) > 0) {
    state$compilations <- state$compilations + 1
    if (state$compilations == 20) warn_of_compilations()
  }
  result
}

warn_of_compilations <- function() {
  mx_warn(class = "recompiled", paste(
    "This function has been compiled 20 times, which is slow. It is compiled for each dim of its",
    "data, for each path through its code, and for each value of an operator's parameter."
  ))
}

# A function that calls `call(state, arguments, first)`. Its formals are the dots alone, so that no
# name of an argument of `f` is taken.
new_transformed <- function(f, kind, call) {
  check_function(f)
  state <- list2env(list(kind = kind, traces = 0, compilations = 0), parent = emptyenv())
  state$home <- home_of(f)
  first_name <- first_formal(f)
  transformed <- function(...) {
    arguments <- list(...)
    first <- if (is.null(names(arguments))) 1 else first_position(names(arguments), first_name)
    call(state, arguments, if (length(arguments) > 0) first else 0)
  }
  structure(transformed, class = c("MXTransformedFunction", "function"), is_traceable = TRUE)
}

home_of <- function(f) {
  if (inherits(f, "MXTransformedFunction")) environment(f)$state$home else topenv(environment(f))
}

first_formal <- function(f) {
  if (inherits(f, "MXTransformedFunction")) environment(f)$first_name else names(formals(f))[1]
}

first_position <- function(names, formal) {
  is_named <- !is.null(formal) & nzchar(names) & startsWith(c(formal, "")[[1]], names)
  c(which(names %in% formal), which(is_named), which(!nzchar(names)), 1)[[1]]
}

# By name and without the values, which an error would print.
call_user <- function(f, arguments) {
  f <- adopt(f)
  arguments <- adopt(arguments)
  references <- lapply(seq_along(arguments), function(i) call("[[", quote(arguments), i))
  eval(as.call(c(quote(f), stats::setNames(references, names(arguments)))))
}

#' @export
print.MXTransformedFunction <- function(x, ...) {
  state <- environment(x)$state
  writeLines(strwrap(exdent = 2, c(
    sprintf(
      "A function from %s(), traced %s and compiled %s.", state$kind,
      count_of(state$traces, "time"), count_of(state$compilations, "time")
    ),
    if (!is.null(state$rerun)) sprintf("Its R code runs on every call, since %s.", state$rerun)
  )))
  invisible(x)
}
