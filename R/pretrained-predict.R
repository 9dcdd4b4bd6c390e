#' Predict with a pretrained model
#'
#' `predict()` gives the answers of the model's own head, and `mx.embed()` gives the features that
#' the head sees: a vector for each image or text, for search, clustering or another model. Both
#' first prepare the inputs as the model's authors did.
#'
#' An array of images that are already prepared, with the dim (width, height, channels, samples) and
#' the scale of `model$preprocessing`, goes to the network as it is.
#'
#' @param object,model A model from [mx.pretrained()].
#' @param newdata,x For a text model, a character vector. For an image model, the paths of JPEG or
#'   PNG files, an image as `jpeg::readJPEG()` or `png::readPNG()` gives it, or a list of such images.
#' @param type What to give: see below. `"response"` is the first that suits the model.
#' @param ctx The device.
#' @param batch.size The most samples that the network takes at once.
#' @param ... Must be empty.
#' @return One result for each sample, in the order given. `mx.embed()` gives a matrix with a row
#'   for each. `predict()` gives:
#'
#' | Head | `type` | Result |
#' |---|---|---|
#' | one class of several | `"class"` | a factor |
#' | | `"prob"` | a matrix, with a column of probabilities for each class |
#' | any number of labels | `"prob"` | a matrix, with each label's own probability |
#' | numbers | `"numeric"` | a vector, or a matrix for several |
#' | any | `"link"` | a matrix of the raw scores, or logits |
#' @inherit mx.pretrained examples
#' @export
predict.MXPretrained <- function(object, newdata, type = "response", ctx = NULL, batch.size = 32,
                                 ...) {
  check_no_dots(...)
  if (missing(newdata)) mx_abort("`newdata`, the images or texts to predict from, is missing.")
  link <- object[["link"]]
  if (is.null(link)) {
    mx_abort(sprintf(
      "\"%s\" has no head to predict with. Use mx.embed(), or train one with mx.fit(base =).",
      object$name
    ))
  }
  types <- switch(link, softmax = c("class", "prob"), sigmoid = "prob", identity = "numeric")
  if (check_choice(type, c("response", types, "link")) == "response") type <- types[[1]]
  scores <- pretrained_outputs(object, newdata, "newdata", ctx, batch.size)
  colnames(scores) <- object$levels
  switch(type,
    class = stats::setNames(
      factor(object$levels[max.col(scores, "first")], object$levels), rownames(scores)
    ),
    prob = if (link == "softmax") row_softmax(scores) else stats::plogis(scores),
    numeric = if (ncol(scores) == 1) stats::setNames(scores[, 1], rownames(scores)) else scores,
    link = scores
  )
}

#' @rdname predict.MXPretrained
#' @export
mx.embed <- function(model, x, ctx = NULL, batch.size = 32) {
  check_pretrained(model)
  pretrained_outputs(model, x, "x", ctx, batch.size, model$features)
}

row_softmax <- function(scores) {
  odds <- exp(scores - scores[cbind(seq_len(nrow(scores)), max.col(scores, "first"))])
  odds / rowSums(odds)
}

# A matrix with a row for each sample. `output` is as for predict_batches().
pretrained_outputs <- function(model, x, arg, ctx, batch.size, output = NULL) {
  ctx <- first_context(ctx)
  check_count(batch.size, min = 1)
  network <- check_model(model)
  x <- check_inputs(model$preprocessing, x, arg)
  values <- predict_inputs(network, model$preprocessing, x, ctx, batch.size, arg, output)
  `rownames<-`(t(values), names(x))
}

#' @rdname summary.MXFeedForwardModel
#' @export
summary.MXPretrained <- function(object, shape = NULL, ...) {
  if (is.null(shape)) shape <- object$input.shape
  summary.MXFeedForwardModel(object, shape)
}

#' @rdname summary.MXFeedForwardModel
#' @export
print.MXPretrained <- function(x, ...) {
  model <- check_model(x)
  cat(sprintf(
    "<Pretrained %s: %s, %s>\n",
    x$family, encodeString(x$name), count_of(sum(parameter_sizes(model)), "parameter")
  ))
  if (!is.null(x[["commit"]])) print_names("Commit", x$commit)
  print_names("Features", format_count(output_width(x, x$features)))
  if (!is.null(x[["levels"]])) print_names("Classes", encodeString(x$levels), limit = 5)
  invisible(x)
}

output_width <- function(model, output) {
  network <- check_model(model)
  symbol <- internal_output(network$symbol, output)
  infer_network(symbol, model$input.shape, lapply(network$arg.params, dim_of))$outputs[[1]][[1]]
}
