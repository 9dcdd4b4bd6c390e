# Joins a loss of fit-loss.R to the perceptron, or to a symbol of the user's that has no loss layer.
# The label has the loss's own rows, then each sample's weight, its offset and its fold.

# The `symbol` that predicts, the `training` one, and the name of the `output` layer.
headed_network <- function(design, outcome, label_rows, has_folds) {
  if (is.null(design$body)) {
    output <- "output"
    outputs <- perceptron_outputs(design)
    pooled <- mx.symbol.mean(outputs, axis = 0, name = "ensemble")
    link <- mx.symbol.transpose(pooled, name = "link")
  } else {
    taken <- native$symbol_columns(design$body)$name
    output <- last(make.unique(c(taken, "output"), sep = ""))
    link <- mx.symbol.FullyConnected(design$body, num_hidden = design$outputs, name = output)
    outputs <- mx.symbol.expand_dims(mx.symbol.transpose(link, name = "units"), axis = 0)
  }
  list(
    output = output, link = link,
    training = training_loss(outputs, design$members, outcome, label_rows, has_folds),
    symbol = switch(outcome$loss,
      log = mx.symbol.SoftmaxOutput(link, name = paste0(output, "_loss")),
      squared = mx.symbol.LinearRegressionOutput(link, name = paste0(output, "_loss")),
      link
    )
  )
}

# Each member has its own loss. One on their average would let them make up for each other.
training_loss <- function(outputs, members, outcome, label_rows, has_folds) {
  label <- in_groups("label", label_rows + 3, 1)
  label <- mx.symbol.broadcast_axis(label, axis = 0, size = members, name = "labels")
  if (!is.null(outcome[["offset"]])) {
    shares <- lapply(offset_shares(outcome), `*`, row_of(label, label_rows + 2))
    outputs <- outputs + mx.symbol.concat(shares, length(shares), dim = 1, name = "offsets")
  }
  y <- mx.symbol.slice_axis(label, axis = 1, begin = 0, end = label_rows, name = "target")
  weights <- row_of(label, label_rows + 1) / (members - has_folds)
  if (has_folds) {
    fold <- row_of(label, label_rows + 3)
    weights <- weights * mx.symbol.broadcast_not_equal(fold, member_numbers(members) + 1)
  }
  values <- loss_of(outcome)$value(outputs, y, outcome) * weights
  mx.symbol.MakeLoss(mx.symbol.sum(values, axis = 0, name = "total"), name = "loss")
}

# Scoring more rows than this in every epoch would add time, and hardly any certainty.
most_scored <- 10000

# A function of a model, which gives its `value` on the held-out rows and a `calibration` that
# suits them, with the `typical` loss of a row in the network's own units. With `folds`, each
# member predicts its own, and otherwise the ensemble predicts all.
held_out_scorer <- function(network, design, outcome, split, size, ctx) {
  folds <- split$folds
  samples <- if (is.null(folds)) split$held else split$train
  if (is.null(folds)) {
    rows <- seq_len(ncol(samples$label))
    predict <- predictions_on(network$link, samples$data, size, ctx)
  } else {
    shares <- lapply(seq_len(design$members), function(member) {
      own <- which(folds == member)
      own[seq(1, length(own), length.out = min(length(own), most_scored %/% design$members))]
    })
    rows <- unlist(shares)
    longest <- max(lengths(shares))
    places <- unlist(lapply(shares, function(own) own[seq_len(longest)]))
    apart <- perceptron_outputs(design, groups = design$members)
    run <- outputs_on(apart, samples$data, matrix(replace(places, is.na(places), 1)), ctx)
    predict <- function(model) {
      matrix(aperm(run(model)[[1]], c(2, 1, 3)), design$outputs)[, !is.na(places), drop = FALSE]
    }
  }
  label <- samples$label[, rows, drop = FALSE]
  y <- label[seq_len(nrow(label) - 3), , drop = FALSE]
  weights <- label[nrow(y) + 1, ] / mean(label[nrow(y) + 1, ])
  offset <- if (!is.null(outcome[["offset"]])) outer(offset_shares(outcome), label[nrow(y) + 2, ])
  loss <- loss_of(outcome)
  # The user's own rows may differ from the rest, as a later period does. A calibration to them
  # would spoil the predictions for all others.
  calibrate <- if (split$is_random) loss$calibrate
  function(model) {
    eta <- predict(model) + if (is.null(offset)) 0 else offset
    if (!all(is.finite(eta))) {
      return(list(value = NaN))
    }
    calibration <- list(scale = 1, shift = 0)
    if (!is.null(calibrate)) calibration <- calibrate(eta, y, weights, outcome)
    # Without the shift, which would hide that a network has not yet found the target's level.
    values <- loss$value(eta * calibration$scale, y, outcome)
    list(
      value = score_of_values(values, weights, outcome), calibration = calibration,
      count = length(rows), typical = stats::median(values) / calibration$scale,
      uncalibrated = function() score_of_values(loss$value(eta, y, outcome), weights, outcome)
    )
  }
}

# A function of a model, which gives outputs by samples. The last batch is filled up, since a symbol
# may have the batch size built in.
predictions_on <- function(symbol, data, size, ctx) {
  if (is_unread(data)) {
    return(predictions_on_unread(symbol, data, size, ctx))
  }
  rows <- seq_len(sample_count(data))
  places <- rep_len(rows, ceiling(length(rows) / size) * size)
  run <- outputs_on(symbol, data, matrix(places, size), ctx)
  function(model) matrix(unlist(run(model)), ncol = length(places))[, rows, drop = FALSE]
}

# A function of a model, which gives the output of `symbol` for each column of `batches`.
outputs_on <- function(symbol, data, batches, ctx) {
  input <- lone_input(variable_kinds(symbol))
  batches <- lapply(seq_len(ncol(batches)), function(i) {
    stats::setNames(list(mx.nd.array(samples_at(data, batches[, i]), ctx)), input)
  })
  exec <- do.call(mx.simple.bind, c(list(symbol, ctx), lapply(batches[[1]], dim)))
  function(model) {
    load_arrays(exec, c(model$arg.params, model$aux.params))
    lapply(batches, function(batch) {
      mx.exec.update.arg.arrays(exec, batch, match.name = TRUE)
      mx.exec.forward(exec, is.train = FALSE)
      as.array(exec$ref.outputs[[1]])
    })
  }
}

# Puts a calibration into the `output` layer, so that the network alone gives the final results.
calibrated <- function(params, output, calibration) {
  is_own <- grepl(sprintf("^%s(_embedding[0-9]+)?_(weight|bias)$", output), names(params))
  params[is_own] <- lapply(params[is_own], `*`, calibration$scale)
  bias <- paste0(output, "_bias")
  params[[bias]] <- mx.nd.array(as.array(params[[bias]]) + calibration$shift, mx.cpu())
  params
}
