# Gives the value of `task(...)` in a new R process, which must exit cleanly.
# `setup` is a POSIX shell command to run first, such as one that sets a limit.
in_new_process <- function(task, ..., setup = NULL, time_limit = 120) {
  files <- c(job = withr::local_tempfile(), result = withr::local_tempfile())
  environment(task) <- globalenv()
  saveRDS(list(task = task, arguments = list(...)), files[["job"]])
  script <- withr::local_tempfile(lines = c(
    "files <- commandArgs(TRUE)",
    "job <- readRDS(files[1])",
    "saveRDS(do.call(job$task, job$arguments), files[2])"
  ))
  # Not --vanilla, since a relocated R may have an Rscript that takes no options.
  withr::local_envvar(
    R_LIBS = paste(.libPaths(), collapse = .Platform$path.sep), R_TESTS = "",
    R_PROFILE_USER = nullfile(), R_ENVIRON_USER = nullfile()
  )
  command <- c(file.path(R.home("bin"), "Rscript"), script, files)
  if (!is.null(setup)) command <- c("sh", "-c", paste(setup, '; exec "$@"'), "sh", command)
  log <- suppressWarnings(system2(
    command[[1]], shQuote(command[-1]),
    stdout = TRUE, stderr = TRUE, timeout = time_limit
  ))
  if (!is.null(attr(log, "status"))) {
    stop(paste(c(paste("R ended with status", attr(log, "status")), log), collapse = "\n"))
  }
  readRDS(files[["result"]])
}

can_limit_memory <- function() nzchar(Sys.which("prlimit"))

# Lets this process map only `bytes` more than it has, as `ulimit -v` would.
limit_memory <- function(bytes) {
  size <- grep("^VmSize", readLines("/proc/self/status"), value = TRUE)
  limit <- 1024 * as.numeric(gsub("\\D", "", size)) + bytes
  stopifnot(system2("prlimit", sprintf("--pid=%d --as=%.0f", Sys.getpid(), limit)) == 0)
}

# What is left of a handle that could not be saved, or whose saved state was damaged.
dead_handle <- function(x) {
  bytes <- serialize(x, NULL, version = 2)
  header <- pack_state(NULL)[1:14]
  bytes[grepRaw(header, bytes, offset = 2, fixed = TRUE, all = TRUE)] <- as.raw(0)
  unserialize(bytes)
}
