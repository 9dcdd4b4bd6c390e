#' Predict with a pretrained model
#'
#' `predict()` gives the answers of the model's own head, and `mx.embed()` gives the features that
#' the head sees: a vector for each image or text, for search, clustering or another model. Both
#' first prepare the inputs as the model's authors did.
#'
#' @param object,model A model from [mx.pretrained()].
#' @param newdata,x For a text model, a character vector. For an image model, the paths of JPEG or
#'   PNG files, an image as `jpeg::readJPEG()` or `png::readPNG()` gives it, or a list of those.
#' @param type What to give: see below. `"response"` is the first that suits the model.
#' @param ctx The device.
#' @param batch.size The most samples that the network takes at once.
#' @param prepared Whether the data is already what the network takes, so that it skips the
#'   preprocessing: an array or an iterator, or a named list of arrays, with dims like
#'   `model$input.shape`. For images that is (width, height, channels, samples), normalised by the
#'   `mean` and `std` of `model$preprocessing`. Otherwise such data is an error, since a stack of
#'   R's images has the same dims, and would give wrong answers. Within [mx.grad()], prepared
#'   images may be traced.
#' @param ... Must be empty.
#' @inheritParams predict.MXFeedForwardModel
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
                                 prepared = FALSE, ..., precision = "float32") {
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
  scores <- pretrained_outputs(object, newdata, "newdata", ctx, batch.size, prepared, precision)
  if (is_traced(scores) && type == "class") {
    refuse_trace("predict() cannot be traced with `type = \"class\"`. Use \"prob\" or \"link\".")
  }
  colnames(scores) <- object$levels
  switch(type,
    class = stats::setNames(
      factor(object$levels[max.col(scores, "first")], object$levels), rownames(scores)
    ),
    prob = if (link == "softmax") row_softmax(scores) else 1 / (1 + exp(-scores)),
    numeric = if (ncol(scores) == 1) stats::setNames(scores[, 1], rownames(scores)) else scores,
    link = scores
  )
}

#' @rdname predict.MXPretrained
#' @export
mx.embed <- function(model, x, ctx = NULL, batch.size = 32, prepared = FALSE,
                     precision = "float32") {
  check_pretrained(model)
  pretrained_outputs(model, x, "x", ctx, batch.size, prepared, precision, model$features)
}

row_softmax <- function(scores) {
  if (is_traced(scores)) {
    return(labelled(mx.nd.softmax(scores, axis = 0), labels_of(scores)))
  }
  odds <- exp(scores - scores[cbind(seq_len(nrow(scores)), max.col(scores, "first"))])
  odds / rowSums(odds)
}

# A matrix with a row for each sample. `output` is as for predict_batches().
pretrained_outputs <- function(model, x, arg, ctx, batch.size, prepared, precision, output = NULL) {
  precision <- check_precision(precision)
  ctx <- first_context(ctx)
  check_count(batch.size, min = 1)
  if (is_traced_prediction(model, x)) {
    return(pretrained_outputs_traced(model, x, arg, check_flag(prepared), output))
  }
  network <- check_model(model)
  if (check_flag(prepared)) {
    return(t(prepared_outputs(network, x, arg, ctx, batch.size, output, precision)))
  }
  is_batch <- is.mx.dataiter(x) || is.mx.ndarray(x) || length(dim(x)) == 4
  if (is_batch && inherits(model$preprocessing, "mx_image_preprocessing")) {
    mx_abort(sprintf(
      paste(
        "`%s` must be the paths of image files, or a list of images as jpeg::readJPEG() gives",
        "them. For data that is already resized, transposed and normalised, set `prepared = TRUE`."
      ),
      arg
    ))
  }
  x <- check_inputs(model$preprocessing, x, arg)
  if (length(x) == 0) {
    return(matrix(0, 0, output_width(model, output)))
  }
  values <- predict_inputs(network, model$preprocessing, x, ctx, batch.size, arg, output, precision)
  `rownames<-`(t(values), names(x))
}

prepared_outputs <- function(network, x, arg, ctx, batch_size, output, precision) {
  outputs_of <- function(source) source_outputs(network, source, ctx, arg, output, precision)
  if (!is.mx.dataiter(x)) {
    return(outputs_of(prediction_source(x, network, batch_size, "colmajor")))
  }
  on.exit(x$reset())
  with_fixed_order(x, outputs_of(iterator_source(x, arg)))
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
  print_names("Input", format(x$preprocessing))
  print_names("Features", format_count(output_width(x, x$features)))
  if (!is.null(x[["levels"]])) {
    print_names("Classes", encodeString(x$levels, quote = "\""), limit = 3)
  }
  invisible(x)
}

output_width <- function(model, output) {
  network <- check_model(model)
  symbol <- internal_output(network$symbol, output)
  infer_network(symbol, model$input.shape, lapply(network$arg.params, dim_of))$outputs[[1]][[1]]
}
