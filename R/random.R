seeding <- new.env(parent = emptyenv())
seeding$is_explicit <- FALSE

#' Seed the random numbers
#'
#' The seed fixes initialisation, dropout, shuffling and sampling, on every device and at any number
#' of threads.
#'
#' Until `mx.set.seed()` is called, [set.seed()] does the same: each call that trains, samples or
#' makes a shuffled iterator then draws one value from R's stream. Afterwards that is left alone.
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
  invisible()
}

# Every function that trains, samples or makes an iterator calls this first. It marks its caller's
# frame, so that the functions which that one calls in turn draw nothing more from R's stream.
draw_seed <- function() {
  if (seeding$is_explicit) {
    return(invisible())
  }
  for (frame in sys.frames()) {
    if (!is.null(frame$.has_drawn_seed)) {
      return(invisible())
    }
  }
  assign(".has_drawn_seed", TRUE, envir = parent.frame())
  native$random_seed(stats::runif(1) * 2^53)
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
  draw_seed()
  native$nd_invoke(operator, arguments)
}
