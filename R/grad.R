#' Derivatives of R functions
#'
#' These turn a function into another that takes the same arguments, and gives derivatives by the
#' first of them. They are exact to rounding, and a gradient costs about as much as the function.
#' They can be nested, and [mx.compile()] joins them with other work, such as an optimizer's update.
#'
#' `f` is ordinary R. It is called with *traced values* in place of its first argument, which note
#' what is done with them, and that work then runs as one compiled program. [mx.generics] lists the
#' functions that take traced values. Such a value has a dim and names but no numbers, so `if`
#' cannot test it: use `ifelse()`. What cannot be traced is an error that names it.
#'
#' `f` may read any variable, branch on any other value, and draw random numbers. As with
#' [mx.compile()], a later call skips its R code only if that has no effects and nothing that it
#' read has changed. It is compiled again only if it asks for other work, or for other dims.
#'
#' @section Types and devices:
#' R's numbers are computed in float64 on [mx.ctx.default()], and give R's numbers. Arrays stay on
#' their device, in their type, and give arrays.
#'
#' @section Models:
#' `predict(model, x)` can be differentiated by `x`, or by `model$arg.params`. It works as it does
#' anywhere: without dropout, and in the type of the model's weights. A loss layer passes on the
#' gradient of its output, and starts none of its own.
#'
#' @param f A function that gives one number, or a list that starts with one. Its first argument is
#'   numbers, an `MXNDArray`, or a nested list of those.
#' @param training Whether `mx.nd.Dropout()`, `mx.nd.BatchNorm()` and the like work as in training.
#' @return A function. That of `mx.grad()` gives the gradient, in the form of the first argument.
#'   That of `mx.value.and.grad()` gives a list of the `value` of `f` and the `gradient`. That of
#'   `mx.hessian()` gives the matrix of second derivatives, in the order of `unlist()`, for up to
#'   1,000 numbers.
#' @seealso `vignette("gradients")`.
#' @examples
#' X <- model.matrix(~ wt + hp, mtcars)
#' nll <- function(b) {
#'   eta <- X %*% b
#'   sum(log1p(exp(eta)) - mtcars$am * eta)
#' }
#' best <- nlminb(numeric(3), nll, mx.grad(nll), mx.hessian(nll))
#' cbind(estimate = best$par, se = sqrt(diag(solve(mx.hessian(nll)(best$par)))))
#'
#' mx.value.and.grad(function(p) sum(p$a * p$b^2))(list(a = c(1, 2), b = 3))
#' @export
mx.grad <- function(f, training = TRUE) {
  differentiated(f, "mx.grad", training, function(point) gradient_at(point))
}

#' @rdname mx.grad
#' @export
mx.value.and.grad <- function(f, training = TRUE) {
  differentiated(f, "mx.value.and.grad", training, function(point) {
    list(value = point$value, gradient = gradient_at(point))
  })
}

#' @rdname mx.grad
#' @export
mx.hessian <- function(f, training = TRUE) {
  differentiated(f, "mx.hessian", training, function(point) {
    names <- joined_names(native$put_leaves(point$outline, point$variables)[[1]])
    hessian <- native$trace_derivatives(c(list(point$objective), point$variables), TRUE)
    labelled(hessian, list(names, names))
  })
}

# `result(point)` gives the derivatives, at what evaluate_at() gives.
differentiated <- function(f, kind, training, result) {
  training <- check_flag(training)
  new_transformed(f, kind, function(state, arguments, first) {
    if (first == 0) mx_abort("There is no argument to differentiate by.")
    derive <- function(x, given = x) {
      result(evaluate_at(f, replace(arguments, first, x), first, given, training))
    }
    if (is_tracing()) {
      return(derive(arguments[first]))
    }
    # The other arguments stay as they are, so `f` can do anything with them.
    untraced <- list(first, replace(arguments, first, list(NULL)))
    replayed <- .Call(native$recording_replay, state$recordings, arguments[first], 1, untraced)
    if (!is.null(replayed)) {
      return(replayed[[1]])
    }
    run_anew(state, arguments[first], 1, function(x) derive(x, arguments[first]), untraced)
  })
}

# Calls `f` with `variables` in its first argument, which was `given` to the transformed function.
evaluate_at <- function(f, arguments, first, given, training) {
  parts <- native$take_leaves(arguments[first], 1)
  check_differentiable(parts$outline)
  if (length(parts$leaves) == 0) abort_argument(given[[1]], "the first argument", "numbers")
  variables <- native$trace_variables(parts$leaves, tracing$current$dtype)
  variables <- Map(standing_for, variables, parts$leaves)
  arguments[first] <- native$put_leaves(parts$outline, variables)
  was_training <- native$trace_training(training)
  on.exit(native$trace_training(was_training))
  value <- call_user(f, arguments)
  objective <- if (is.list(value) && length(value) > 0) value[[1]] else value
  check_objective(objective)
  list(
    value = value, objective = objective, variables = variables, outline = parts$outline,
    is_plain = !vapply(native$take_leaves(given, 1)$leaves, is.mx.ndarray, NA)
  )
}

check_objective <- function(x) {
  if (!is_traced(x) && is_array(x) && anyNA(x)) {
    mx_abort("`f` gives NA, by work that was not traced. Its gradient would be 0, and wrong.")
  }
  if (!is_array(x) || length(x) != 1) {
    mx_abort(class = "shape", sprintf(
      "`f` must give one number, as from sum() or mean(), not %s.",
      if (is_array(x)) paste("dim", format_dim(extents_of(x))) else describe_value(x)
    ))
  }
}

check_differentiable <- function(outline) {
  if (is.list(outline)) {
    for (part in outline) check_differentiable(part)
  } else if (!inherits(outline, "mx_leaf") && length(outline) > 0) {
    mx_abort(sprintf(
      "The first argument must be plain numbers, arrays or lists of those, but has %s. %s",
      describe_value(outline), "Give the rest in other arguments."
    ))
  }
}

gradient_at <- function(point) {
  gradients <- native$trace_derivatives(c(list(point$objective), point$variables), FALSE)
  native$put_leaves(point$outline, Map(
    function(gradient, variable, is_plain) {
      structure(labelled(gradient, labels_of(variable)), is_plain = is_plain)
    },
    gradients, point$variables, point$is_plain
  ))[[1]]
}
