#' How a model was trained
#'
#' A model keeps one score for each epoch: that of its metric, on the training data and on any
#' validation data. Without a metric it keeps the training loss, which is each loss layer's mean
#' over the batches, summed over those layers and without `grad_scale`. Unlike a metric, it covers
#' the rows that pad a last batch, since the step trains on those too.
#'
#' Training scores are taken while the weights move, and with dropout. The history survives
#' [saveRDS()], [mx.serialize()] and `resume`, but MXNet's files have no place for it, so a model
#' from [mx.model.load()] has none.
#'
#' @param model,x A trained model.
#' @param ... Passed on to [graphics::matplot()], such as `log = "y"` or `main`.
#' @return `mx.model.history()` gives a data frame with `epoch`, `metric` (its name), `train` and
#'   `validation`. `plot()` draws the curves, and gives the same invisibly.
#' @examples
#' fit <- mx.fit(Species ~ ., data = iris, epochs = 30)
#' tail(mx.model.history(fit))
#' plot(fit)
#' @export
mx.model.history <- function(model) {
  if (!is.list(model) || is.data.frame(model)) abort_argument(model, "model", "a model")
  history <- attr(model, "training")$history
  list2DF(if (is.null(history)) empty_history() else history)
}

#' @rdname mx.model.history
#' @export
plot.MXFeedForwardModel <- function(x, ...) {
  history <- mx.model.history(x)
  if (nrow(history) == 0) {
    mx_abort("The model has no history: it was loaded, built by hand or not trained.")
  }
  curves <- Filter(function(scores) any(is.finite(scores)), history[c("train", "validation")])
  if (length(curves) == 0) mx_abort("The model's history has no finite score to draw.")
  style <- utils::modifyList(list(
    type = if (nrow(history) > 25) "l" else "o", lty = 1, lwd = 2, pch = 16,
    col = unname(c(train = "#0072b2", validation = "#d55e00")[names(curves)]),
    xlab = "Epoch", ylab = history$metric[[1]]
  ), list(...))
  draws_axis <- is.null(style$xaxt) && !isFALSE(style$axes)
  if (draws_axis) style$xaxt <- "n"
  do.call(graphics::matplot, c(list(history$epoch, as.matrix(curves)), style), quote = TRUE)
  # Epochs are whole.
  if (draws_axis) graphics::axis(1, at = unique(round(graphics::axTicks(1))))
  label_curves(curves, style, x[["best.epoch"]])
  invisible(history)
}

# The legend goes above the frame, where no curve can be.
label_curves <- function(curves, style, best_epoch) {
  key <- list(
    legend = unname(c(train = "training", validation = "validation")[names(curves)]),
    col = rep_len(style$col, length(curves)), lty = rep_len(style$lty, length(curves))
  )
  if (!is.null(best_epoch)) {
    graphics::abline(v = best_epoch, lty = 3, col = "grey40")
    key <- Map(c, key, list("weights kept", "grey40", if (is.character(key$lty)) "dotted" else 3))
  }
  graphics::legend(
    "bottom",
    legend = key$legend, col = key$col, lty = key$lty, lwd = 2, horiz = TRUE, bty = "n",
    inset = c(0, 1), xpd = TRUE, cex = 0.9
  )
}

empty_history <- function() {
  list(epoch = integer(), metric = character(), train = double(), validation = double())
}

# A metric of the user's may give anything that can be logged.
add_to_history <- function(history, epoch, train, validation) {
  number <- function(score) {
    value <- if (is.list(score)) score[["value"]]
    if (is_array(value) && length(value) == 1) as.double(value) else NA_real_
  }
  name <- if (is.list(train) && is_string(train[["name"]])) train[["name"]] else "metric"
  row <- list(as.integer(epoch), unname(name), number(train), number(validation))
  Map(c, history, row)
}

# A model equals its checkpoint.
#' @method all.equal MXFeedForwardModel
#' @export
all.equal.MXFeedForwardModel <- function(target, current, ...) {
  if (!inherits(current, "MXFeedForwardModel")) {
    return(sprintf("target is a model, current is %s", describe_value(current)))
  }
  fields <- function(model) structure(unclass(model), training = NULL)
  all.equal(fields(target), fields(current), ...)
}
