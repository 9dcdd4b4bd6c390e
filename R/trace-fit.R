# predict() of a fit or of a pretrained model within a transformed function. The encoding of the
# predictors joins the trace, so gradients are by the user's own numbers.

has_traced_input <- function(x) {
  is_tracing() && (is_traced(x) || is.list(x) && any_of(x, has_traced_input))
}

is_traced_prediction <- function(model, x) {
  has_traced_input(x) || is_tracing() && has_traced(model$arg.params)
}

predict_fit_traced <- function(fit, newdata, type) {
  encoding <- fit$encoding
  outcome <- encoding$outcome
  if (has_traced(fit$arg.params)) {
    refuse_trace("predict() of a fit cannot be traced by its parameters. Use `mx.fit(start =)`.")
  }
  if (is_streamed(encoding) || has_embedding(fit$design$body)) {
    refuse_trace(paste(
      "predict() of a fit to image files, texts or tokens cannot be traced. For gradients by its",
      "network's own input, use predict() of `structure(fit, class = \"MXFeedForwardModel\")`."
    ))
  }
  if (length(encoding$offsets) > 0) refuse_trace("A fit with an offset cannot be traced.")
  encode <- if (is.null(encoding$dim)) traced_table else traced_array
  inputs <- encode(newdata, encoding)
  outputs <- predict_traced(predicting_model(fit), inputs, "colmajor")[[1]]
  traced_predictions(reshaped(outputs, c(-1, last(extents_of(inputs)))), outcome, type)
}

# As standardise().
traced_scaling <- function(x, scaling) {
  x <- (x - scaling$center) / scaling$scale
  limit <- pmin(scaling$limit, 1e30)
  choose_elements(abs(x) > limit, sign(x) * (limit + asinh(2 * (abs(x) - limit)) / 2), x)
}

traced_array <- function(x, encoding) {
  if (!is_traced(x)) refuse_trace("predict() of a fit to an array needs an array as `newdata`.")
  # Its positions go through the usual checks, and come back in the order of training.
  traced_scaling(elements_at(x, unname(new_samples(positions_in(x), encoding)$x)), encoding)
}

# As network_inputs(), for a traced matrix, or a data frame with traced columns.
traced_table <- function(newdata, encoding) {
  columns <- as.list(newdata_columns(newdata))
  is_column_traced <- vapply(columns, is_traced, NA)
  count <- NROW(columns[[1]])
  as_table <- function(columns) structure(columns, class = "data.frame", row.names = seq_len(count))
  # Missing values stand in for the traced ones, so the other columns get their usual treatment.
  blanks <- replace(columns, is_column_traced, list(rep(NA_real_, count)))
  is_unnamed <- is.null(colnames(newdata))
  check_traced_terms(encoding, names(columns)[is_column_traced])
  values <- as.list(new_predictors(as_table(columns), is_unnamed, encoding, "newdata"))
  plain <- new_predictors(as_table(blanks), is_unnamed, encoding, "newdata")
  check_predictors(plain, seq_len(count), encoding)
  inputs <- network_inputs(plain, seq_len(count), encoding)
  counts <- vapply(encoding$kinds, input_count, 0)
  rows <- lapply(seq_len(nrow(inputs)), function(i) inputs[i, ])
  for (i in which(vapply(values, is_traced, NA) & counts > 0)) {
    x <- traced_predictor(values[[i]], encoding$kinds[[i]], names(counts)[[i]], count)
    at <- sum(counts[seq_len(i)])
    scaled <- function(scaling, j, place) {
      value <- traced_scaling(x, lapply(scaling[names(no_scaling)], recycled_at, j))
      choose_elements(is_missing(x), c(encoding$fill[place], NA_real_)[[1]], value)
    }
    rows[[at]] <- scaled(encoding, at, at)
    for (j in which(encoding$undamped$rows == at)) {
      rows[[sum(counts) + j]] <- scaled(encoding$undamped, j, sum(counts) + j)
    }
  }
  if (!any_of(rows, is_traced)) refuse_trace("No traced column is a predictor of the fit.")
  apply_operator("_r_bind", rows, by_row = TRUE)
}

newdata_columns <- function(newdata) {
  if (is.data.frame(newdata)) {
    return(newdata)
  }
  if (!is_traced(newdata) || length(extents_of(newdata)) > 2) {
    refuse_trace("A traced `newdata` must be a matrix with a sample in each row, or a data frame.")
  }
  x <- as_matrix(newdata)
  names <- if (is.null(colnames(x))) paste0("V", seq_len(ncol(x))) else colnames(x)
  stats::setNames(lapply(seq_len(ncol(x)), function(i) flattened(x[, i])), names)
}

check_traced_terms <- function(encoding, traced) {
  known <- c("log", "log1p", "log2", "log10", "sqrt", "exp", "+", "-", "*", "/", "(")
  for (name in names(encoding$variables)) {
    code <- encoding$variables[[name]]
    if (any(all.vars(code) %in% traced) && !all(callees_in(code) %in% known)) {
      refuse_trace(sprintf(
        "The fit's term `%s` cannot be traced. Make it a column of the data, and fit again.", name
      ))
    }
  }
}

traced_predictor <- function(x, kind, name, count) {
  if (!identical(kind$unit, "numeric") || kind$width != 1 || length(x) != count) {
    refuse_trace(sprintf(
      "`%s` was not one number for each row in training, so it cannot be traced. %s", name,
      "Give a data frame in which only numeric columns are traced."
    ))
  }
  x <- flattened(x)
  if (is.null(kind$plausible)) {
    return(x)
  }
  checked(x, is_implausible(x, kind) & !is_missing(x), sprintf(
    "`%s` is so far outside its training range that the fit takes it as missing.", name
  ))
}

# As as_predictions().
traced_predictions <- function(outputs, outcome, type) {
  types <- c("response", "numeric", "link", if (outcome$loss == "quantile") "quantile")
  if (predicts_classes(outcome)) types <- "prob"
  if (!type %in% types) {
    refuse_trace(sprintf(
      "predict() of this fit cannot be traced with `type = \"%s\"`. Use \"%s\".", type, types[[1]]
    ))
  }
  if (type != "prob") {
    return(traced_numbers(outputs, outcome, type))
  }
  chances <- if (nrow(outputs) == 1) rbind(1 - outputs, outputs) else outputs
  `colnames<-`(t(chances), outcome$levels)
}

traced_numbers <- function(outputs, outcome, type) {
  if (outcome$loss == "quantile") outputs <- mx.nd.sort(outputs, axis = 1)
  link <- t(outputs * outcome$scale + outcome$center)
  if (outcome$loss == "weibull") {
    spread <- outcome$scale * exp(weibull_log_spread(outputs[2, ]))
    return(if (type == "link") link[, 1] else exp(link[, 1] + spread * log(log(2))))
  }
  if (has_r_loss(outcome)) link <- linked(link, outcome)
  if (outcome$loss == "poisson" && type != "link") link <- exp(link)
  # An ordinary prediction tells the dim and the names.
  form <- as_predictions(array(0, extents_of(outputs)), NULL, outcome, type)
  reshaped(link, extents_of(form), labels_of(form))
}

# As pretrained_outputs().
pretrained_outputs_traced <- function(model, x, arg, prepared, output) {
  if (has_traced_input(x) && !inherits(model$preprocessing, "mx_image_preprocessing")) {
    refuse_trace(sprintf("`%s` cannot be traced, since tokens have no gradient.", arg))
  }
  if (!prepared) {
    refuse_trace(sprintf(
      paste(
        "Reading and resizing `%s` cannot be traced. Give what the network takes, with the dim of",
        "`model$input.shape`, and `prepared = TRUE`."
      ),
      arg
    ))
  }
  network <- check_model(model)
  network$symbol <- internal_output(network$symbol, output)
  values <- predict_traced(network, x, "colmajor")[[1]]
  t(reshaped(values, c(-1, last(extents_of(values)))))
}
