#' Compile an R function
#'
#' The result does what `f` does, as one program: elementwise work is fused, and no memory is taken
#' for what lies between its steps. `f` is traced as for [mx.grad()], in its first argument and in
#' any `MXNDArray` among the others. It may use the functions of [mx.generics], take gradients, and
#' call an updater from [mx.opt.get.updater()], which makes a whole training step one program.
#'
#' A later call skips the R code of `f` if nothing that it depends on has changed: the dims and
#' types of what is traced, the values of its other arguments, and every variable that it read.
#' Arrays are read anew on each call, and [mx.rnorm()] and dropout draw anew. Give data that changes
#' from call to call as arrays, since R's numbers outside the first argument make the R code run
#' again.
#'
#' A function that may have effects, such as one that prints, assigns with `<<-`, calls `rnorm()` or
#' reads from an environment, is run on every call. It is then slower, but is still compiled only
#' once. Printing the compiled function tells whether that is so, and why.
#'
#' @param f A function. Its first argument is numbers, an `MXNDArray`, or a nested list of those.
#'   Given symbols, it gives symbols.
#' @return A function with the same arguments. It gives R's numbers if its first argument is R's
#'   numbers, and otherwise arrays, even for a `sum()`.
#' @seealso `vignette("gradients")`.
#' @examples
#' x <- mx.rnorm(c(100, 3))
#' y <- x %*% c(1, -2, 3)
#' loss <- function(p, x, y) mean((x %*% p$w - y)^2)
#' p <- list(w = mx.nd.zeros(3))
#' updater <- mx.opt.get.updater(mx.opt.create("sgd", learning.rate = 0.1), p)
#' step <- mx.compile(function(p, x, y) updater(p, mx.grad(loss)(p, x, y)))
#' for (i in 1:100) p <- step(p, x, y)
#' p$w
#' step
#' @export
mx.compile <- function(f) {
  new_transformed(f, "mx.compile", function(state, arguments, first) {
    if (!is.null(tracing$current)) {
      return(call_user(f, arguments))
    }
    replayed <- .Call(native$recording_replay, state$recordings, arguments, first, NULL)
    if (!is.null(replayed)) {
      return(replayed[[1]])
    }
    run_anew(state, arguments, first, function(traced) call_user(f, traced))
  })
}

# As record(), and then runs the recording. It is kept for recording_replay, which also compares the
# values in `untraced`.
run_anew <- function(state, arguments, first, body, untraced = NULL) {
  parts <- native$take_leaves(arguments, first)
  key <- list(outline = parts$outline, untraced = untraced)
  context <- mx.ctx.default()
  is_other <- function(recording) !identical(recording$key, key, num.eq = FALSE)
  state$recordings <- Filter(is_other, state$recordings)
  recording <- record(state, arguments, first, body)
  result <- run_new_recording(state, recording, parts$leaves)
  keep_recording(state, c(recording, list(key = key, context = context)))
  result
}

# Each holds on to the data that it read, so there are few.
most_recordings <- 4

keep_recording <- function(state, recording) {
  state$rerun <- recording$rerun
  if (is.null(recording$rerun)) {
    state$recordings <- utils::head(c(list(recording), state$recordings), most_recordings)
  }
}
