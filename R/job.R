# The ranks of an MPI job, as R sees them. A job is a list of this process's `rank` and their
# `size`, or NULL for a process that works alone. Every rank makes the same calls in the same order.

job_of <- function(store) {
  if (isTRUE(store$num.workers > 1)) list(rank = store$rank, size = store$num.workers)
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

job_agrees <- function(job, value) {
  length(unique(job_gather(job, value))) == 1
}

# Evaluates `code`, with the messages of every rank but the first left out.
logging_once <- function(job, code) {
  if (is_first_rank(job)) code else suppressMessages(code)
}

# The engine's random state for a rank, from another's. With one state, all would drop the same units.
rank_random_state <- function(state, rank, from = 0) {
  replace(state, 2, (state[[2]] + rank - from) %% 2^32)
}
