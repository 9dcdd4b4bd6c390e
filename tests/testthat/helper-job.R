# The launchers of Open MPI and of MPICH, as Debian names them, or else the system's own.
mpi_launchers <- function() {
  found <- Sys.which(c("mpirun.openmpi", "mpirun.mpich"))
  if (!any(nzchar(found))) found <- Sys.which("mpirun")
  found[nzchar(found)]
}

skip_without_mpi <- function() {
  testthat::skip_on_cran()
  testthat::skip_if(length(mpi_launchers()) == 0, "There is no mpirun.")
}

# Runs `task(rank, ...)` on each rank, where it sees the helpers. Gives the launcher's `status`, its
# `log`, and the `results` of the ranks that finished.
in_job <- function(task, ..., ranks = 2, launcher = mpi_launchers()[[1]]) {
  folder <- withr::local_tempdir()
  environment(task) <- globalenv()
  helpers <- normalizePath(dir(testthat::test_path(), "^helper-", full.names = TRUE))
  saveRDS(list(task = task, arguments = list(...), helpers = helpers), file.path(folder, "job"))
  script <- withr::local_tempfile(lines = c(
    "folder <- commandArgs(TRUE)",
    "job <- readRDS(file.path(folder, 'job'))",
    "scope <- new.env(parent = asNamespace('mxnet'))",
    "for (file in job$helpers) sys.source(file, scope)",
    "environment(job$task) <- scope",
    "rank <- mxnet::mx.kv.create('dist_sync')$rank",
    "saveRDS(do.call(job$task, c(rank, job$arguments)), file.path(folder, rank))"
  ))
  withr::local_envvar(
    R_LIBS = paste(.libPaths(), collapse = .Platform$path.sep), R_TESTS = "",
    OMPI_ALLOW_RUN_AS_ROOT = 1, OMPI_ALLOW_RUN_AS_ROOT_CONFIRM = 1,
    OMPI_MCA_rmaps_base_oversubscribe = 1, OMPI_MCA_hwloc_base_binding_policy = "none",
    OMPI_MCA_pml = "ob1", OMPI_MCA_btl = "self,tcp", OMPI_MCA_btl_tcp_if_include = "lo"
  )
  arguments <- c("-np", ranks, file.path(R.home("bin"), "Rscript"), script, folder)
  log <- suppressWarnings(
    system2(launcher, shQuote(arguments), stdout = TRUE, stderr = TRUE, timeout = 180)
  )
  files <- file.path(folder, seq_len(ranks) - 1)
  list(
    status = c(attr(log, "status"), 0)[[1]], log = paste(log, collapse = "\n"),
    results = lapply(files[file.exists(files)], readRDS)
  )
}

# The results of a job that must succeed.
job_results <- function(...) {
  job <- in_job(...)
  if (job$status != 0) stop("The job ended with status ", job$status, ":\n", job$log)
  job$results
}

# Neither a success nor the time limit.
expect_job_failed <- function(job) {
  testthat::expect_false(job$status %in% c(0, 124), info = job$log)
}

own_optimizer <- list(
  create.state = function(index, weight) 0,
  update = function(index, weight, grad, state) {
    state <- grad * 0.01 + state * 0.5
    list(weight = weight - state, state = state)
  }
)

# Dropout, BatchNorm, shuffling and a falling rate: all that a checkpoint's state has to carry.
fit_resumably <- function(prefix, ..., optimizer = NULL, then = function(...) TRUE, rounds = 5) {
  hidden <- mx.symbol.Dropout(mx.symbol.BatchNorm(dense(8), name = "bn"), p = 0.3)
  if (is.null(optimizer)) {
    schedule <- mx.lr_scheduler.FactorScheduler(7, 0.8, verbose = FALSE)
    optimizer <- mx.opt.create("adamw", 0.02, wd = 0.01, lr_scheduler = schedule)
  }
  save <- mx.callback.save.checkpoint(prefix, save.state = TRUE)
  mx.model.FeedForward.create(
    mx.symbol.SoftmaxOutput(dense(3, "top", hidden), name = "softmax"), ...,
    num.round = rounds, optimizer = optimizer, array.batch.size = 17, verbose = FALSE,
    resume = prefix, epoch.end.callback = function(iteration, nbatch, env, verbose) {
      save(iteration, nbatch, env, verbose)
      then(iteration, nbatch, env, verbose)
    }
  )
}

params_of <- function(model) {
  lapply(c(model$arg.params, model$aux.params), as.array)
}
