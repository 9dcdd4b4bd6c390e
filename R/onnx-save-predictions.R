# The outputs of an exported fit or pretrained model: what as_predictions() makes of the network's.
# Each value here is a matrix with a row for each sample.

# Rows in which any of `condition` holds get no prediction.
mark_invalid <- function(condition) {
  graph <- condition$graph
  graph$invalid <- c(graph$invalid, list(emit_any(condition, 1)))
}

without_invalid_rows <- function(x) {
  invalid <- x$graph$invalid
  if (is.null(invalid)) x else with_shape(emit_where(Reduce(`|`, invalid), NaN, x), x$shape)
}

# The names of its `columns` go into the metadata.
add_table_output <- function(name, x, columns, is_vector = FALSE) {
  if (is_vector || length(columns) == 0) {
    return(add_output(name, if (is_vector) emit_reshape(x, x$shape[1]) else x))
  }
  graph <- x$graph
  columns <- export_text(as.character(replace(columns, is.na(columns), "NA")), "levels")
  graph$metadata$columns[[name]] <- I(columns)
  add_output(name, x, paste("for", toString(encodeString(columns, quote = "\""), width = 50)))
}

add_class_output <- function(scores, levels, na.string) {
  labels <- export_text(c(replace(levels, is.na(levels), na.string), na.string), "levels")
  best <- emit_where(emit_any(emit_is_nan(scores), 1), length(levels), emit_best(scores, 1))
  best <- emit_reshape(best, scores$shape[1])
  chosen <- emit("Gather", emit_constant(scores$graph, labels, "string"), best)
  add_output("class", with_shape(chosen, best$shape))
}

# One output for each type of prediction. predict() itself shows which there are, and their columns.
add_predictions <- function(fit, outputs, offset, na.string, quantiles, times) {
  outcome <- fit$encoding$outcome
  known <- if (is.null(fit[["outputs"]])) matrix(0.5, outputs$shape[[2]], 2) else fit$outputs
  types <- setdiff(prediction_types(outcome), c("response", if (is.null(times)) "survival"))
  # A symbol of the user's may score classes by something other than probabilities.
  if (!has_r_loss(outcome) && any(known < -1e-6 | known > 1 + 1e-6, na.rm = TRUE)) {
    types <- setdiff(types, "prob")
  }
  for (type in types) {
    example <- as_predictions(utils::head(known, c(NA, 2)), NULL, outcome, type, quantiles, times)
    width <- if (type == "class") length(outcome$levels) else NCOL(example)
    values <- if (has_r_loss(outcome)) {
      emit_r_loss_predictions(outputs, offset, outcome, type)
    } else if (!is.null(outcome$levels)) {
      emit_chances(outputs, offset)
    } else {
      emit_numeric_predictions(outputs, offset, outcome, type, quantiles, times)
    }
    values <- with_shape(values, list(outputs$shape[[1]], width))
    if (type == "class") {
      add_class_output(values, outcome$levels, na.string)
    } else {
      add_table_output(type, values, colnames(example), is.null(dim(example)))
    }
  }
}

emit_column <- function(x, i) emit_range_of(x, 1, i - 1, i)

emit_plogis <- function(x) 1 / (1 + emit("Exp", -x))

# As class_predictions().
emit_chances <- function(chances, offset) {
  if (chances$shape[[2]] == 1) chances <- emit_concat(list(1 - chances, chances), 1)
  if (is.null(offset)) {
    return(chances)
  }
  logs <- emit("Log", chances)
  emit_plogis((emit_column(logs, 2) - emit_column(logs, 1) + offset) * c(-1, 1))
}

# As numeric_predictions() and weibull_predictions().
emit_numeric_predictions <- function(outputs, offset, outcome, type, quantiles, times) {
  width <- outputs$shape[[2]]
  link <- outputs * rep_len(outcome$scale, width) + rep_len(outcome$center, width)
  if (!is.null(offset)) link <- link + offset
  if (outcome$loss == "poisson" && type != "link") link <- emit("Exp", link)
  if (outcome$loss == "quantile") {
    order <- emit_order(with_shape(link, outputs$shape), 1L)
    link <- emit("GatherElements", link, order, with = list(axis = 1L))
  }
  if (outcome$loss != "weibull") {
    return(link)
  }
  location <- emit_column(link, 1)
  spread <- outcome$scale * emit("Exp", 3 * emit("Tanh", emit_column(outputs, 2) / 3))
  shares <- if (type == "quantile") check_quantiles(quantiles) else 0.5
  switch(type,
    link = location,
    survival = emit("Exp", -emit("Exp", (log(times) - location) / spread)),
    emit("Exp", location + spread * log(-log1p(-shares)))
  )
}

# As r_loss_predictions(). For classes, it gives the scores.
emit_r_loss_predictions <- function(outputs, offset, outcome, type) {
  width <- outcome$outputs
  link <- outputs * rep_len(outcome$scale, width) + rep_len(outcome$center, width)
  prediction <- emit_concat(axis = 1, lapply(seq_len(width), function(i) {
    x <- emit_column(link, i)
    if (i == 1 && !is.null(offset)) x <- x + offset
    switch(outcome$links[[i]],
      identity = x, log = emit("Exp", x),
      logit = emit_plogis(emit_where(x > 15, 15, emit_where(x < -15, -15, x)))
    )
  }))
  rule <- outcome$classes
  if (type == "numeric") {
    prediction
  } else if (!is.null(rule$sharpness)) {
    emit("Exp", -rule$sharpness * emit_class_losses(with_shape(prediction, outputs$shape), outcome))
  } else if (width == 1) {
    threshold <- emit_filled(link$graph, rule$threshold, "float64", outputs$shape)
    emit_concat(list(threshold, prediction), 1)
  } else {
    prediction
  }
}

# As class_losses(). The loss's own symbols take R's matrices, whose shapes are (columns, samples).
emit_class_losses <- function(prediction, outcome) {
  graph <- prediction$graph
  batch <- graph$sizes$batch
  shape_for <- function(width) c(if (width > 1) list(width), list(batch))
  terms <- outcome$formula$terms
  lowered <- lapply(batch, function(batch) {
    dims <- lapply(list(y = outcome$width, prediction = outcome$outputs), function(width) {
      c(batch, width[width > 1])
    })
    native$lowered_layers(terms, dims[arguments(terms)], lapply(dims, function(dim) "float64"))
  })
  columns <- emit_reshape(emit_transpose(prediction, 1:0), shape_for(outcome$outputs))
  emit_concat(axis = 1, lapply(seq_along(outcome$levels) - 1, function(code) {
    label <- c(r_loss$label(matrix(code), outcome))
    y <- emit_constant(graph, label, "float64", if (outcome$width > 1) c(outcome$width, 1))
    fields <- list(y = emit_expand(y, shape_for(outcome$width)), prediction = columns)
    values <- emit_layers(graph, lowered, function(name, type) fields[[name]])
    counted <- which(outcome$shares != 0)
    losses <- Map(`*`, lapply(values[counted], emit_cast, "float64"), outcome$shares[counted])
    emit_reshape(Reduce(`+`, losses), list(batch, 1))
  }))
}
