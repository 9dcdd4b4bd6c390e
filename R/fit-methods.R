#' The usual methods of a fit
#'
#' A fit from [mx.fit()] answers these as one from [glm()] does, and [weights()] too. With
#' `na.action = na.exclude`, `fitted()` and `residuals()` have `NA` for the rows that were dropped.
#'
#' Both are for rows that the fit has trained on, so they flatter it. For an honest error, see the
#' held-out score that `print()` gives.
#'
#' Fits that release 0.1.0 saved did not keep their rows or their call, so these methods give an
#' error for them.
#'
#' @section Residuals:
#' The first `type` that suits the fit is the default.
#'
#' | Target | `type` | Residual |
#' |---|---|---|
#' | numbers | `"response"` | the target less the prediction, or less each quantile |
#' | two classes | `"response"` | 1 for the second class and 0 for the first, less its probability |
#' | more classes | `"response"` | a matrix of the same for each class |
#' | a censored time | `"martingale"` | the status less the hazard over the time at risk |
#' | counts, two classes | `"pearson"` | the response residual in standard deviations |
#' | counts, classes, a time | `"deviance"` | the root of the row's deviance |
#'
#' The last two include the root of the row's weight. A deviance residual has the sign of the
#' default one, and is positive for more than two classes.
#'
#' @param object,x A fit from [mx.fit()].
#' @param type For `fitted()`, as in [predict.MXFit()]. For `residuals()`, see below.
#' @param formula. Changes to the formula, such as `. ~ . - age`: see [update.formula()].
#' @param ... For `fitted()`, other arguments of [predict.MXFit()]. For `update()`, arguments of
#'   [mx.fit()] to add or change, or with `NULL` to remove.
#' @param evaluate Whether to fit, or to give the call.
#' @return `fitted()` gives what `predict()` does without `newdata`. `nobs()` counts the rows of the
#'   fit, with those held out and without those of weight 0.
#'
#'   `update()` repeats the call where it is itself called, so the data must be there under its old
#'   name. It trains from scratch, unless you add `start = object`.
#' @seealso [mx.tidiers], [mx.importance()], [mx.partial.dependence()], [mx.hidden.values()]
#' @examples
#' fit <- mx.fit(Ozone ~ ., airquality, na.action = na.exclude, epochs = 20)
#' nobs(fit)
#' plot(fitted(fit), residuals(fit))
#' update(fit, . ~ . - Day, members = 2)
#' @importFrom stats fitted formula na.action nobs residuals update
#' @name mx.fit.methods
NULL

#' @rdname mx.fit.methods
#' @export
fitted.MXFit <- function(object, type = "response", ...) {
  predict.MXFit(with_training_record(object), type = type, ...)
}

#' @rdname mx.fit.methods
#' @export
residuals.MXFit <- function(object, type = NULL, ...) {
  check_no_dots(...)
  fit <- with_training_record(object)
  types <- residual_types(fit$encoding$outcome)
  type <- if (is.null(type)) types[[1]] else check_choice(type, types)
  values <- fit_residuals(fit[["y"]], fit$outputs, fit[["offset"]], fit$encoding, type)
  if (type %in% c("pearson", "deviance") && !is.null(fit[["weights"]])) {
    values <- values * sqrt(fit$weights)
  }
  stats::naresid(fit[["na.action"]], values)
}

#' @rdname mx.fit.methods
#' @export
nobs.MXFit <- function(object, ...) {
  fit <- with_training_record(object)
  if (is.null(fit[["weights"]])) length(fit$rows) else sum(fit$weights > 0)
}

#' @rdname mx.fit.methods
#' @export
na.action.MXFit <- function(object, ...) {
  with_training_record(object)[["na.action"]]
}

#' @rdname mx.fit.methods
#' @export
formula.MXFit <- function(x, ...) {
  terms <- with_training_record(x)[["terms"]]
  if (is.null(terms)) mx_abort("The fit was made from `x` and `y`, so it has no formula.")
  stats::formula(terms)
}

#' @rdname mx.fit.methods
#' @export
update.MXFit <- function(object, formula., ..., evaluate = TRUE) {
  call <- as.list(with_training_record(object)$call)
  # A bare call takes the caller's environment, where the fit's formula has only its constants.
  as_call <- function(formula) as.call(as.list(unclass(formula)))
  if (!missing(formula.)) {
    call$formula <- as_call(as_mx_error(stats::update.formula(formula.MXFit(object), formula.)))
  } else if (!is.null(object[["terms"]]) && !identical(as.list(call$formula)[[1]], quote(`~`))) {
    # The variable that held the formula may be gone, or hold another by now.
    call$formula <- as_call(formula.MXFit(object))
  }
  changes <- as.list(substitute(list(...)))[-1]
  if (sum(nzchar(names(changes))) < length(changes)) {
    mx_abort("Name the arguments to change, as in `update(fit, data = other)`.")
  }
  for (name in names(changes)) call[[name]] <- changes[[name]]
  check_arguments_are_kept(call[-1][!names(call)[-1] %in% names(changes)])
  if (!check_flag(evaluate)) {
    return(as.call(call))
  }
  eval(as.call(c(quote(mxnet::mx.fit), call[-1])), parent.frame())
}

has_training_record <- function(fit) {
  !is.null(fit[["rows"]])
}

with_training_record <- function(fit) {
  if (!has_training_record(fit)) {
    mx_abort(paste(
      "This fit was saved by release 0.1.0, which kept neither its rows nor its call.",
      "Use predict() with `newdata`, or fit again."
    ))
  }
  upgrade_fit(fit)
}

# light_call() leaves a name such as `<data>` for a large value, and match.call() one such as `..1`
# for an argument that another function passed on.
check_arguments_are_kept <- function(arguments) {
  is_lost <- function(code) is.name(code) && grepl("^(<.*>|[.][.][0-9]+)$", as.character(code))
  lost <- names(Filter(is_lost, arguments))
  if (length(lost) > 0) {
    mx_abort(sprintf(
      "The fit was made through another function, so its call lacks %s. Give update() that too.",
      quote_names(lost)
    ))
  }
}
