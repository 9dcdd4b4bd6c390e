# A sweep makes many calls with one wrong argument each, in a child process. A call may succeed, or
# fail with an error of this package's. Anything else is a finding, a crash or a hang included.
#
# A subject is a list of
#   f     a function,
#   good  arguments that it accepts, by name,
#   bad   for each argument, a named list of the values to try in its place.

# The findings for the named list of subjects that the helper function called `maker` gives.
# After a crash, a new child goes on with the next subject.
sweep_subjects <- function(maker, directory = testthat::test_path(), time_limit = 120) {
  directory <- normalizePath(directory)
  withr::local_dir(withr::local_tempdir())
  withr::local_envvar(MXNET_GPU_BACKEND = NA, MXNET_NUM_THREADS = 1, OPENBLAS_NUM_THREADS = 1)
  # A wrong value for a model's name must not become a request to the hub.
  withr::local_envvar(HF_HUB_OFFLINE = 1)
  file.create("findings.log", "calls.log")
  done <- 0
  repeat {
    outcome <- try(
      in_new_process(sweep_child, directory, maker, done, time_limit = time_limit),
      silent = TRUE
    )
    calls <- readLines("calls.log")
    if (!inherits(outcome, "try-error")) break
    reached <- as.numeric(sub(" .*", "", utils::tail(calls, 1)))
    if (!isTRUE(reached > done)) stop(outcome)
    # The limit is for finding hangs: a subject has hung only if it had a child to itself.
    if (grepl("status 124", outcome) && reached > done + 1) {
      done <- reached - 1
      next
    }
    done <- reached
    reason <- gsub("\\s+", " ", substr(attr(outcome, "condition")$message, 1, 200))
    cat(utils::tail(calls, 1), ": ", reason, "\n", sep = "", file = "findings.log", append = TRUE)
  }
  list(findings = readLines("findings.log"), calls = length(calls), subjects = outcome)
}

sweep_child <- function(directory, maker, done) {
  library(mxnet)
  helpers <- new.env(parent = asNamespace("mxnet"))
  for (path in dir(directory, "^helper-", full.names = TRUE)) sys.source(path, helpers)
  # The GPU libraries alone map over a gigabyte, so they are opened before the room is measured.
  utils::capture.output(mx.info())
  # Without a limit, a size that merely fills the machine's memory cannot be tried.
  if (helpers$can_limit_memory()) helpers$limit_memory(1500e6)
  subjects <- helpers[[maker]](directory)
  logs <- lapply(c(calls = "calls.log", findings = "findings.log"), file, "a")
  for (i in setdiff(seq_along(subjects), seq_len(done))) {
    helpers$try_subject(subjects[[i]], paste(i, names(subjects)[[i]]), logs)
    mx.ctx.default(mx.cpu())
  }
  names(subjects)
}

try_subject <- function(subject, label, logs) {
  record <- function(log, ...) {
    cat(..., "\n", sep = "", file = log)
    flush(log)
  }
  for (arg in names(subject$bad)) {
    for (value in names(subject$bad[[arg]])) {
      call <- sprintf("%s(%s = %s)", label, arg, value)
      record(logs$calls, call)
      error <- error_of(subject$f, replace(subject$good, arg, subject$bad[[arg]][value]))
      if (!is.null(error) && !is_for_users(error)) {
        record(logs$findings, call, ": ", gsub("\n", " ", conditionMessage(error)))
      }
    }
  }
}

error_of <- function(f, arguments) {
  quiet <- function(condition) {
    tryInvokeRestart("muffleMessage")
    tryInvokeRestart("muffleWarning")
  }
  tryCatch(error = identity, withCallingHandlers(message = quiet, warning = quiet, {
    result <- do.call(f, arguments)
    # A reader may meet its parameters only in the first batch.
    if (is.mx.dataiter(result) && !is.null(native_iterator(result)) && result$iter.next()) {
      result$value()
    }
    NULL
  }))
}

is_for_users <- function(error) {
  inherits(error, "mxnet_error") && !inherits(error, "mxnet_error_internal") &&
    length(conditionMessage(error)) == 1 &&
    !grepl("std::|SEXP|native\\$", conditionMessage(error))
}

# The values, named by their code.
named_by_code <- function(...) {
  stats::setNames(list(...), vapply(substitute(list(...))[-1], deparse1, ""))
}
