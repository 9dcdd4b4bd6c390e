default_profile <- list(
  filename = "profile.json", profile_all = FALSE, profile_symbolic = TRUE,
  profile_imperative = TRUE, profile_memory = TRUE
)
ignored_profile_settings <- c(
  "profile_api", "profile_process", "aggregate_stats", "continuous_dump", "dump_period"
)

profiling <- new.env(parent = emptyenv())
profiling$settings <- default_profile
profiling$is_running <- FALSE
profiling$is_unsaved <- FALSE

#' Profile layers and operators
#'
#' While the profiler runs, it times every kernel. Stopping it, or ending R, writes a Chrome trace,
#' which Perfetto and `chrome://tracing` display. A stopped profiler costs nothing.
#'
#' A kernel is named after its layer, whose gradient counts as its work too, or after the operator
#' that was called on arrays. Work that is fused into one kernel appears under one of its layers. A
#' GPU waits after each kernel while it is profiled, so the whole takes longer than usual.
#'
#' Each event gives the `bytes` of the kernel's operands and the `flops` of its products, counted as
#' for the direct method even where a faster one multiplies less.
#'
#' Starting again continues the trace, and `mx.profiler.config()` after a stop begins a new one. A
#' trace holds at most 500,000 events. Later ones are dropped, with a warning.
#'
#' @param params A named list. What it leaves out goes back to its default.
#'   * `filename`: where to write the trace, by default `"profile.json"`.
#'   * `profile_symbolic`, `profile_imperative`, `profile_memory`: whether to record the work of
#'     models and executors, that of `mx.nd.*` calls, and the memory in use. All are on by default.
#'   * `profile_all`: switches all three on.
#'   * `profile_api`, `profile_process`, `aggregate_stats`, `continuous_dump`, `dump_period`:
#'     accepted, with no effect.
#' @param state `MX.PROF.STATE$RUN` or `MX.PROF.STATE$STOP`.
#' @return `NULL`, invisibly.
#' @examples
#' file <- tempfile(fileext = ".json")
#' mx.profiler.config(list(filename = file))
#' mx.profiler.state(MX.PROF.STATE$RUN)
#' x <- mx.nd.dot(mx.nd.ones(c(50, 50)), mx.nd.ones(c(50, 50)))
#' mx.profiler.state(MX.PROF.STATE$STOP)
#' jsonlite::fromJSON(file)$traceEvents
#' @export
mx.profiler.config <- function(params) {
  profiling$settings <- profile_settings(params)
  if (profiling$is_running) start_profiler()
  if (!profiling$is_unsaved) native$profiler_clear()
  invisible()
}

#' @rdname mx.profiler.config
#' @export
mx.profiler.state <- function(state = MX.PROF.STATE$STOP) {
  if (!is_number(state) || !state %in% MX.PROF.STATE) {
    abort_argument(state, "state", "MX.PROF.STATE$RUN or MX.PROF.STATE$STOP")
  }
  if (state == MX.PROF.STATE$RUN) start_profiler() else stop_profiler()
  invisible()
}

#' @rdname mx.profiler.config
#' @format NULL
#' @export
MX.PROF.STATE <- list(STOP = 0L, RUN = 1L)

profile_settings <- function(params) {
  params <- mx.util.filter.null(check_list(params))
  keys <- chartr(".", "_", if (is.null(names(params))) character(length(params)) else names(params))
  settings <- default_profile
  for (i in seq_along(params)) {
    key <- keys[[i]]
    check_choice(key, c(names(default_profile), ignored_profile_settings), "names(params)")
    if (key == "filename") {
      settings$filename <- trace_path(params[[i]])
    } else if (key %in% names(settings)) {
      settings[[key]] <- profile_switch(params[[i]], key)
    }
  }
  settings
}

# MXNet passed each setting on as text, so scripts write "1" and "True" too.
profile_switch <- function(x, arg) {
  if (is_string(x) && tolower(x) %in% c("0", "1", "false", "true")) {
    x <- tolower(x) %in% c("1", "true")
  }
  check_flag(x, arg)
}

# Checked before the work that is profiled, and absolute in case that work calls setwd().
trace_path <- function(filename) {
  folder <- dirname(check_string(filename))
  if (!dir.exists(folder)) {
    mx_abort(sprintf("Cannot write \"%s\": its folder does not exist.", filename), "file")
  }
  file.path(normalizePath(folder), basename(filename))
}

start_profiler <- function() {
  is_on <- function(kind) profiling$settings$profile_all || profiling$settings[[kind]]
  native$profiler_start(
    is_on("profile_symbolic"), is_on("profile_imperative"), is_on("profile_memory")
  )
  profiling$is_running <- TRUE
  profiling$is_unsaved <- TRUE
}

# If the file cannot be written, the trace stays for another attempt.
stop_profiler <- function() {
  if (!profiling$is_unsaved) {
    return()
  }
  native$profiler_stop()
  profiling$is_running <- FALSE
  trace <- native$profiler_trace()
  native$write_text_file(format_trace(trace), profiling$settings$filename)
  profiling$is_unsaved <- FALSE
  if (trace$dropped > 0) {
    mx_warn(sprintf(
      "The trace holds the first %d events, and lacks the last %.0f. Profile a shorter run.",
      length(trace$name), trace$dropped
    ), "profiler")
  }
}

# Each device is a process to the viewer.
format_trace <- function(trace) {
  devices <- unique(trace$device)
  titles <- sprintf(
    "{\"name\": \"process_name\", \"ph\": \"M\", \"pid\": %d, \"args\": {\"name\": \"%s\"}}",
    seq_along(devices), devices
  )
  details <- ifelse(trace$kind == "memory",
    sprintf("\"ph\": \"C\", \"args\": {\"bytes\": %.0f}", trace$amount),
    sprintf(
      '"ph": "X", "dur": %.3f, "args": {"kernel": "%s", "flops": %.0f, "bytes": %.0f}',
      trace$amount, trace$family, trace$flops, trace$bytes
    )
  )
  names <- unique(trace$name)
  events <- sprintf(
    "{\"name\": %s, \"cat\": \"%s\", \"pid\": %d, \"tid\": 0, \"ts\": %.3f, %s}",
    jsonlite::toJSON(names, collapse = FALSE)[match(trace$name, names)], trace$kind,
    match(trace$device, devices), trace$start, details
  )
  paste0("{\"traceEvents\": [\n", paste(c(titles, events), collapse = ",\n"), "\n]}\n")
}
