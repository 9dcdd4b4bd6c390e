#' Metrics
#'
#' A metric sees a network's first output and its last label. The built-in ones are computed on the
#' device, over all rows and never over padding, so they do not depend on the batch size.
#'
#' * `mx.metric.accuracy`: the share of rows whose best class is the label. A lone output is
#'   thresholded at 0.5. Labels in the output's shape stand for their best class.
#' * `mx.metric.top_k_accuracy`: the share whose label is among the five best classes.
#' * `mx.metric.logistic_acc`: the share of outputs that equal their label when thresholded at 0.5.
#' * `mx.metric.mse`, `mx.metric.rmse`, `mx.metric.mae`: mean squared error, its root, and mean
#'   absolute error. `mx.metric.rmsle` is the root mean squared error of `log(1 + x)`.
#' * `mx.metric.logloss`: binary cross entropy, or with one label for several outputs, categorical.
#' * `mx.metric.Perplexity`: the exponential of the cross entropy. Labels of -1 are skipped.
#'
#' A metric is a list of class `mx.metric`, which you may also build yourself. `init()` gives a
#' state, `update(label, pred, state)` gives the state after one more batch, and `get(state)` gives
#' `list(name =, value =)`.
#'
#' @param name The name in the log.
#' @param feval A `function(label, pred)` that gives one number for a batch. It may treat its
#'   arguments as R arrays or as MXNDArrays. The metric is the mean over batches.
#' @return `mx.metric.custom()` gives a metric.
#' @examples
#' metric <- mx.metric.custom("worst", function(label, pred) max(abs(label - pred)))
#' metric$get(metric$update(c(1, 2), c(1.5, 2), metric$init()))
#' @rdname mx.metric
#' @export
mx.metric.custom <- function(name, feval) {
  check_string(name)
  if (!is.primitive(feval)) check_signature(feval, c("label", "pred"))
  mean_metric(name, function(label, pred, state) {
    value <- feval(as_metric_array(label), as_metric_array(pred))
    if (is.mx.ndarray(value)) value <- as.array(value)
    if (!(is.numeric(value) || is.logical(value)) || length(value) != 1) {
      mx_abort(sprintf(
        "The metric \"%s\" must give one number, not %s.", name, describe_value(unclass(value))
      ))
    }
    check_totals(state) + c(1, as.numeric(value))
  })
}

# The state is a count and a sum.
mean_metric <- function(name, update, finish = identity) {
  structure(class = "mx.metric", list(
    init = function() c(0, 0),
    update = update,
    get = function(state) {
      check_totals(state)
      list(name = name, value = finish(state[[2]] / state[[1]]))
    }
  ))
}

check_totals <- function(state) {
  if (!is.numeric(state) || length(state) != 2) {
    abort_argument(state, "state", "the result of the metric's init() or update()")
  }
  state
}

# `score` is the engine's name for what is averaged. It is kept on the function, so that a metric
# whose update() the user replaces counts as the user's.
built_in_metric <- function(name, score, finish = identity) {
  update <- function(label, pred, state) {
    check_totals(state) + native$metric_totals(score, label, pred)
  }
  mean_metric(name, structure(update, score = score), finish)
}

# NULL for a metric that R computes.
native_score <- function(metric) {
  attr(metric[["update"]], "score")
}

check_metric <- function(metric, arg = deparse(substitute(metric))) {
  has <- function(name) is.function(metric[[name, exact = FALSE]])
  if (!is.null(metric) && !(is.list(metric) && has("init") && has("update") && has("get"))) {
    abort_argument(metric, arg, "a metric such as mx.metric.accuracy")
  }
}

# An R array that also serves code written for MXNDArrays: `mx.nd.*` functions take any R array, and
# the class makes as.array() give a plain vector for one dimension, as it does for an MXNDArray.
as_metric_array <- function(x) {
  if (is.mx.ndarray(x)) x <- as.array(x)
  if (is.numeric(x) && is.object(x) && !inherits(x, "mx_metric_array")) x <- plain_numbers(x)
  if (is.numeric(x) && !is.object(x)) class(x) <- c("mx_metric_array", class(x))
  x
}

#' @export
as.array.mx_metric_array <- function(x, ...) {
  unclass(x)
}

#' @rdname mx.metric
#' @format NULL
#' @export
mx.metric.accuracy <- built_in_metric("accuracy", "accuracy")

#' @rdname mx.metric
#' @format NULL
#' @export
mx.metric.top_k_accuracy <- built_in_metric("top_k_accuracy", "top_five")

#' @rdname mx.metric
#' @format NULL
#' @export
mx.metric.logistic_acc <- built_in_metric("accuracy", "binary_accuracy")

#' @rdname mx.metric
#' @format NULL
#' @export
mx.metric.mse <- built_in_metric("mse", "squared_error")

#' @rdname mx.metric
#' @format NULL
#' @export
mx.metric.rmse <- built_in_metric("rmse", "squared_error", sqrt)

#' @rdname mx.metric
#' @format NULL
#' @export
mx.metric.mae <- built_in_metric("mae", "absolute_error")

#' @rdname mx.metric
#' @format NULL
#' @export
mx.metric.rmsle <- built_in_metric("rmsle", "squared_log_error", sqrt)

#' @rdname mx.metric
#' @format NULL
#' @export
mx.metric.logloss <- built_in_metric("logloss", "log_loss")

#' @rdname mx.metric
#' @format NULL
#' @export
mx.metric.Perplexity <- built_in_metric("Perplexity", "cross_entropy", exp)
