# What print() and summary() say of a fit.

#' @rdname summary.MXFeedForwardModel
#' @export
print.MXFit <- function(x, ...) {
  if (is.null(tryCatch(check_model(x), mxnet_error = function(error) NULL))) {
    return(NextMethod())
  }
  fit <- upgrade_fit(x)
  cat(sprintf(
    "<MXNet fit: %s, %s>\n", describe_network(fit), count_of(parameter_count(fit), "parameter")
  ))
  print_encoding(fit$encoding)
  if (has_training_record(fit)) print_names("Rows", describe_rows(fit))
  history <- mx.model.history(fit)
  if (identical(kept_epoch(fit), 0L)) {
    cat(sprintf("The base is unchanged, since none of %d epochs improved on it\n", nrow(history)))
  } else if (nrow(history) > 0) {
    cat(sprintf("Weights from epoch %d of %d\n", kept_epoch(fit), last(history$epoch)))
  }
  writeLines(describe_held_out(held_out_score(fit)))
  invisible(x)
}

#' @rdname summary.MXFeedForwardModel
#' @export
summary.MXFit <- function(object, shape = NULL, ...) {
  fit <- upgrade_fit(object)
  if (!is_perceptron(fit)) {
    return(NextMethod())
  }
  design <- fit$design
  if (is.null(shape)) shape <- attr(fit, "training")$inputs
  batch <- last(native$checked_dim(if (is.list(shape)) shape[[1]] else shape))
  names <- layer_names(design)
  units <- c(design$hidden, design$outputs)
  sizes <- learned_sizes(fit)
  counts <- vapply(names, function(name) sum(sizes[startsWith(names(sizes), paste0(name, "_"))]), 0)
  # Embeddings and gates act on the first layer's inputs, and count with it.
  counts[[1]] <- sum(sizes) - sum(counts[-1])
  dropout <- if (design$dropout > 0) paste("dropout", signif(design$dropout, 3))
  after <- toString(c(design$activation, dropout))
  structure(class = c("MXLayerTable", "data.frame"), data.frame(
    layer = c(names, "ensemble"), operator = c(rep("FullyConnected", length(names)), "mean"),
    settings = c(
      sprintf("num_hidden %.0f, %s", design$hidden, after), paste("num_hidden", design$outputs),
      count_of(design$members, "member")
    ),
    output = c(
      vapply(units, function(count) format_dim(c(count, design$members, batch)), ""),
      format_dim(c(design$outputs, batch))
    ),
    parameters = c(unname(counts), 0)
  ))
}

# Users cut a model's symbol short, to take features from it. Its design then describes it no more.
is_perceptron <- function(fit) {
  is.null(fit$design$body) && "ensemble" %in% native$symbol_columns(check_model(fit)$symbol)$name
}

learned_sizes <- function(fit) {
  sizes <- parameter_sizes(check_model(fit))
  if (is.null(fit$design$body)) sizes[!names(sizes) %in% constant_names(sizes)] else sizes
}

parameter_count <- function(fit) {
  sum(learned_sizes(fit))
}

describe_network <- function(fit) {
  design <- fit$design
  if (!is.null(design$base)) {
    name <- encodeString(design$base$name)
    if (design$base$is_frozen) paste("a head on", name) else paste0(name, ", fine-tuned")
  } else if (!is_perceptron(fit)) {
    count_of(sum(native$symbol_columns(check_model(fit)$symbol)$op != "null"), "layer")
  } else if (length(design$hidden) == 0) {
    count_of(design$members, "linear model")
  } else {
    sprintf(
      "%s of %s %s units", count_of(design$members, "perceptron"),
      paste(sprintf("%.0f", design$hidden), collapse = " + "), design$activation
    )
  }
}

print_encoding <- function(encoding) {
  print_names("Target", encoding$target)
  if (is.null(encoding[["dim"]])) {
    left_out <- left_out_predictors(encoding)
    print_names("Predictors", setdiff(names(encoding$kinds), left_out))
    if (length(left_out) > 0) print_names("Left out", left_out)
  } else {
    print_names("Samples", format_dim(encoding$dim))
  }
  if (is_for_images(encoding[["preprocessing"]])) {
    print_names("Images", format_dim(image_dim(encoding$preprocessing)))
  }
  if (!is.null(encoding$outcome$levels)) print_names("Classes", encoding$outcome$levels)
}

describe_rows <- function(fit) {
  used <- nobs.MXFit(fit)
  dropped <- length(fit[["na.action"]])
  c(
    paste(format_count(used), if (is.null(fit[["weights"]])) "used" else "used with weights"),
    if (used < length(fit$rows)) paste(format_count(length(fit$rows) - used), "of weight 0"),
    if (dropped > 0) paste(format_count(dropped), "dropped for missing values")
  )
}

kept_epoch <- function(fit) {
  as.integer(c(fit[["best.epoch"]], rev(mx.model.history(fit)$epoch), NA)[[1]])
}

# As the field `held.out`, which a fit of release 0.1.0 has only in its history. NULL if no row was
# held out.
held_out_score <- function(fit) {
  if (has_training_record(fit) || length(fit[["validation.rows"]]) == 0) {
    return(fit[["held.out"]])
  }
  history <- mx.model.history(fit)
  row <- history[match(kept_epoch(fit), history$epoch), ]
  list(
    metric = row$metric, value = row$validation, count = length(fit$validation.rows),
    is_cross_validated = FALSE
  )
}

describe_held_out <- function(score) {
  if (is.null(score)) {
    return("No rows were held out, so there is no score")
  }
  sprintf(
    "Held-out %s: %s on %s%s", score$metric, format(score$value, digits = 4),
    count_of(score$count, "row"), if (score$is_cross_validated) ", each member on its fold" else ""
  )
}
