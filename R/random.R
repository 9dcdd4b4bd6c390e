# While `is_explicit`, mx.set.seed() rules. It was called in the process `pid`, and `r_state` is R's
# random state as last seen.
seeding <- new.env(parent = emptyenv())
seeding$is_explicit <- FALSE

#' Seed the random numbers
#'
#' The seed fixes initialisation, dropout, shuffling and sampling, on every device and at any number
#' of threads.
#'
#' [set.seed()] does the same: each call that trains, samples or makes a shuffled iterator draws one
#' value from R's stream. After `mx.set.seed()`, calls leave R's stream alone, until either:
#'
#' * One of them follows a later `set.seed()`, with nothing drawn from R's stream in between. That
#'   is noticed for R's default generator and for `"L'Ecuyer-CMRG"`.
#' * The process forks, as in `parallel::mclapply()`. Each worker then follows its own R stream, or
#'   its own call of `mx.set.seed()`.
#'
#' @param seed A whole number.
#' @return `NULL`, invisibly.
#' @examples
#' mx.set.seed(1)
#' mx.runif(3)
#' @export
mx.set.seed <- function(seed) {
  native$random_seed(seed)
  seeding$is_explicit <- TRUE
  seeding$pid <- Sys.getpid()
  seeding$r_state <- note_r_state()
  invisible()
}

# Every function that trains, samples or makes an iterator calls this first. It marks its caller's
# frame, so that the functions which that one calls in turn draw nothing more from R's stream.
draw_seed <- function() {
  # A trace draws its seed each time that it runs.
  if (is_tracing() && is.null(tracing$current$rerun)) {
    return(invisible())
  }
  pid <- Sys.getpid()
  if (seeding$is_explicit && seeding$pid == pid && !has_new_r_seed()) {
    return(invisible())
  }
  seeding$is_explicit <- FALSE
  if (!has_drawn_seed(pid)) seed_call(stats::runif(1) * 2^53, parent.frame())
  invisible()
}

has_drawn_seed <- function(pid) {
  for (frame in sys.frames()) {
    if (identical(frame$.has_drawn_seed, pid)) {
      return(TRUE)
    }
  }
  FALSE
}

# Seeds the engine for as long as the call of this `frame` lasts, and starts no rule.
seed_call <- function(seed, frame = parent.frame()) {
  assign(".has_drawn_seed", Sys.getpid(), envir = frame)
  native$random_seed(seed)
}

r_random_state <- function() {
  globalenv()[[".Random.seed"]]
}

has_new_r_seed <- function() {
  state <- r_random_state()
  if (identical(state, seeding$r_state)) {
    return(FALSE)
  }
  seeding$r_state <- state
  is_newly_seeded(state)
}

is_mersenne_twister <- function(state) {
  state[[1]] %% 100 == 3
}

# R has no hook on set.seed(), but it fills the state from the sequence x -> 69069 x + 1, which the
# first draw breaks. The Mersenne Twister's words follow its position.
is_newly_seeded <- function(state) {
  if (length(state) < 7) {
    return(FALSE)
  }
  words <- state[if (is_mersenne_twister(state)) 3:8 else 2:7] %% 2^32
  isTRUE(all((69069 * words[-6] + 1) %% 2^32 == words[-1]))
}

# Gives R's state, which from now on differs from the one that set.seed() would leave. Scripts often
# repeat one seed, and the stream stays the same: the Twister ignores its first word's low bits.
note_r_state <- function() {
  # Otherwise any package that touches the generator would seed it, which looks like set.seed().
  if (is.null(r_random_state())) set.seed(NULL)
  state <- r_random_state()
  if (is_newly_seeded(state) && is_mersenne_twister(state)) {
    state[[3]] <- bitwXor(state[[3]], 2L)
    assign(".Random.seed", state, envir = globalenv())
  }
  state
}

#' Random arrays
#'
#' `mx.runif()` samples uniformly between `min` and `max`, and `mx.rnorm()` from a normal
#' distribution. Rounding to single precision can give `max` itself, though never from 0 to 1.
#'
#' @inheritParams mx.nd.array
#' @param min,max The limits.
#' @param mean,sd The mean and the standard deviation.
#' @return An `MXNDArray`.
#' @seealso [mx.set.seed()]
#' @examples
#' mx.runif(c(2, 3), -1, 1)
#' mx.rnorm(4, sd = 0.1)
#' @export
mx.runif <- function(shape, min = 0, max = 1, ctx = NULL) {
  check_number(min)
  check_number(max, min = min)
  sample_array("_random_uniform", shape, ctx, low = min, high = max)
}

#' @rdname mx.runif
#' @export
mx.rnorm <- function(shape, mean = 0, sd = 1, ctx = NULL) {
  check_number(mean)
  check_number(sd, min = 0)
  sample_array("_random_normal", shape, ctx, loc = mean, scale = sd)
}

sample_array <- function(operator, shape, ctx, ...) {
  arguments <- list(shape = native$checked_dim(shape), ctx = check_context(ctx), ...)
  if (isTRUE(tracing$current$is_plain)) arguments$dtype <- "float64"
  draw_seed()
  native$nd_invoke(operator, arguments)
}
