# The ranks of an MPI job, as R sees them. A job is a list of this process's `rank` and their
# `size`, or NULL for a process that works alone. Every rank makes the same calls in the same order.

job_of <- function(store) {
  if (isTRUE(store$num.workers > 1)) list(rank = unclass(store)$rank, size = store$num.workers)
}

is_first_rank <- function(job) {
  is.null(job) || job$rank == 0
}

# A list with the value of each rank.
job_gather <- function(job, value) {
  if (is.null(job)) list(value) else lapply(native$job_gather(serialize(value, NULL)), unserialize)
}

# Only rank 0 evaluates `value`.
job_broadcast <- function(job, value) {
  if (is.null(job)) {
    return(value)
  }
  unserialize(native$job_broadcast(if (job$rank == 0) serialize(value, NULL) else raw()))
}

on_any_rank <- function(job, flag) {
  if (is.null(job)) flag else native$job_any(flag)
}

job_agrees <- function(job, value) {
  length(unique(job_gather(job, value))) == 1
}

# For a function that works with the other ranks. If it ends with no value, their work fails too.
fail_together <- function(job, frame = parent.frame()) {
  if (is.null(job)) {
    return()
  }
  # One exchange with all ranks clears the notice of any earlier failure.
  native$job_any(FALSE)
  cleanup <- quote(if (is.null(returnValue())) native$job_abandon())
  do.call(on.exit, list(cleanup, add = TRUE), envir = frame)
}

random_states <- function() {
  list(r = r_random_state(), engine = native$random_state())
}

set_random_states <- function(states) {
  if (!is.null(states$r)) assign(".Random.seed", states$r, envir = globalenv())
  native$random_resume(states$engine)
}

# Random `states` that start as rank 0's, and that only the code given to `use()` draws from.
common_random <- function(job) {
  if (is.null(random_states()$r)) set.seed(NULL)
  common <- list2env(list(states = job_broadcast(job, random_states())))
  common$use <- function(code) {
    own <- random_states()
    set_random_states(common$states)
    on.exit({
      common$states <- random_states()
      set_random_states(own)
    })
    code
  }
  common
}

# Evaluates `code`, with the messages of every rank but the first left out.
logging_once <- function(job, code) {
  if (is_first_rank(job)) code else suppressMessages(code)
}

# The engine's random state for a rank, from another's. With one state, all would drop alike.
rank_random_state <- function(state, rank, from = 0) {
  replace(state, 2, (state[[2]] + rank - from) %% 2^32)
}
