# Gives the value of `task(...)` in a new R process, which must exit cleanly.
in_new_process <- function(task, ...) {
  files <- c(job = withr::local_tempfile(), result = withr::local_tempfile())
  environment(task) <- globalenv()
  saveRDS(list(task = task, arguments = list(...)), files[["job"]])
  script <- withr::local_tempfile(lines = c(
    "files <- commandArgs(TRUE)",
    "job <- readRDS(files[1])",
    "saveRDS(do.call(job$task, job$arguments), files[2])"
  ))
  withr::local_envvar(R_LIBS = paste(.libPaths(), collapse = .Platform$path.sep), R_TESTS = "")
  log <- system2(
    file.path(R.home("bin"), "Rscript"), shQuote(c("--vanilla", script, files)),
    stdout = TRUE, stderr = TRUE, timeout = 120
  )
  if (!is.null(attr(log, "status"))) stop(paste(log, collapse = "\n"))
  readRDS(files[["result"]])
}

# What is left of a handle that could not be saved.
dead_handle <- function(x) {
  unserialize(serialize(x, NULL, version = 2))
}
