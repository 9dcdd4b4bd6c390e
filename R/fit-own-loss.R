# A symbol that the user gives mx.fit() with a loss layer. That layer decides whether the target is
# scaled, and what picks the epoch.

# Their best prediction for a scaled target is the scaled best prediction.
scaled_losses <- c("LinearRegressionOutput", "MAERegressionOutput")

is_loss_operator <- function(operators) {
  grepl("Output$|^Softmax$", operators) | is_make_loss(operators)
}

is_make_loss <- function(operators) {
  operators %in% c("MakeLoss", "make_loss")
}

learn_own_outcome <- function(outcome, y, symbol) {
  check_prediction_layer(symbol, outcome)
  kind <- loss_kind(symbol)
  if (kind %in% scaled_losses) {
    c(outcome, target_spread(y, is_robust = kind == "MAERegressionOutput"))
  } else {
    c(outcome, list(center = rep(0, nrow(y)), scale = 1))
  }
}

own_label <- function(y, outcome) {
  label <- scaled_label(y, outcome)
  if (nrow(label) == 1) drop(label) else label
}

# As headed_plan().
own_loss_plan <- function(design, outcome, samples, start, settings) {
  kind <- loss_kind(design$body)
  trained <- in_target_units(design$body, outcome, samples$train$label, kind)
  shapes <- lapply(samples$train, function(x) c(utils::head(dim_of(x), -1), settings$batch.size))
  kinds <- variable_kinds(design$body)
  labels <- fed_labels(of_kind(kinds, "label"), names(shapes))
  inputs <- fed_inputs(kinds[!names(kinds) %in% labels], names(shapes))
  feeds <- c(input_feeds(inputs, names(shapes)), label_feeds(labels, names(shapes)))
  check_output_size(design$body, feeds, shapes, outcome)
  metric <- fit_metric(kind, outcome)
  score <- if (!is.null(samples$held)) {
    value_of <- if (is.null(metric)) {
      loss_on(samples$held, trained$symbol, feeds, settings$batch.size, settings$ctx[[1]])
    } else {
      metric_on(samples$held, trained$symbol[[1]], metric, settings$batch.size, settings$ctx[[1]])
    }
    function(model) list(value = value_of(model), count = sample_count(samples$held$label))
  }
  list(
    symbol = trained$symbol, params = if (!is.null(start)) trained$enter(start), metric = metric,
    name = if (is.null(metric)) "loss" else metric$get(c(1, 0))$name, report = identity,
    score = score, finish = function(model, score) trained$restore(model)
  )
}

# The operator of the first output, or "own" if that layer does not tell what the loss is.
loss_kind <- function(symbol) {
  nodes <- network_nodes(symbol)
  head <- parse_links(native$symbol_columns(symbol)$heads)$node[[1]]
  operator <- nodes$op[[head]]
  labels <- variables_of(symbol, "label")
  reads_label <- function(node) any(arguments(nodes$output_of(node)) %in% labels)
  if (!is_loss_operator(operator) || any(vapply(which(is_make_loss(nodes$op)), reads_label, NA))) {
    return("own")
  }
  if (!operator %in% scaled_losses) {
    return(operator)
  }
  inputs <- nodes$inputs_of(head)
  passing <- c(rearrangements, "slice\\w*", "split")
  is_unbounded <- length(origins(nodes, inputs[[1]], affine_layers, c(passing, arithmetic))) > 0
  if (is_unbounded && length(origins(nodes, inputs[[2]], "null", passing)) > 0) operator else "own"
}

affine_layers <- c(
  "FullyConnected", "Convolution", "Deconvolution", "Embedding", "BatchNorm", "dot"
)

# Patterns for matches_operator().
rearrangements <- c(
  "reshape", "flatten", "transpose", "swapaxe?i?s", "squeeze", "expand_dims", "identity", "copy",
  "concat", "tile", "repeat", "broadcast_(to|axis|axes|like)"
)
arithmetic <- c(
  "((elemwise|broadcast)_)?r?(add|plus|sub|minus|mul|div)(_?scalar)?", "add_n", "elementwisesum",
  "negative", "sum", "mean", "batch_dot", "dropout", "pooling", "sequencelast"
)

# NULL for the user's own loss, since a run without a metric reports its loss.
fit_metric <- function(loss, target) {
  if (loss == "own") {
    return(NULL)
  }
  if (!is.null(target$levels)) {
    return(mx.metric.logloss)
  }
  is_single <- length(target$scale) == 1
  unit <- if (is_single) target$scale else 1
  named <- function(name) if (is_single) name else paste("scaled", name)
  if (loss == "MAERegressionOutput") {
    built_in_metric(named("mae"), "absolute_error", function(mean) mean * unit)
  } else {
    built_in_metric(named("rmse"), "squared_error", function(mean) sqrt(mean) * unit)
  }
}

metric_on <- function(samples, symbol, metric, size, ctx) {
  predict <- predictions_on(symbol, samples$data, size, ctx)
  function(model) metric$get(metric$update(samples$label, predict(model), metric$init()))$value
}

# Gives a function of a model: its loss on `samples`, a list of `data` and `label`. That is the sum
# of the loss layers' means, weighted by `grad_scale`. The batches are about `size` long and are
# not padded, since a loss may couple the samples of a batch.
loss_on <- function(samples, symbol, feeds, size, ctx) {
  layers <- loss_layers(symbol)
  outputs <- mx.symbol.Group(unlist(lapply(layers, `[[`, "outputs"), recursive = FALSE))
  count <- sample_count(samples$label)
  rows <- split(seq_len(count), seq_len(count) %% ceiling(count / size))
  batch_at <- function(at) lapply(stats::setNames(samples[feeds], names(feeds)), samples_at, at)
  sizes <- lengths(rows)
  executors <- lapply(lapply(rows[!duplicated(sizes)], batch_at), function(batch) {
    shapes <- lapply(batch[names(batch) %in% arguments(outputs)], dim_of)
    do.call(mx.simple.bind, c(list(outputs, ctx), shapes))
  })
  weights <- vapply(layers, `[[`, 0, "weight")
  function(model) {
    for (exec in executors) load_arrays(exec, c(model$arg.params, model$aux.params))
    losses <- Map(function(at, exec) {
      load_arrays(exec, batch_at(at))
      mx.exec.forward(exec, is.train = FALSE)
      layer_means(layers, exec$ref.outputs)
    }, rows, executors[match(sizes, unique(sizes))])
    sum(weights * Reduce(`+`, Map(`*`, losses, sizes))) / count / max(abs(weights))
  }
}

# States have the dim of the training batch, and are zeros at any other size too.
load_arrays <- function(exec, arrays) {
  fitting <- function(own) {
    Filter(length, Map(
      function(array, place) if (length(array) == length(place)) array,
      arrays[names(arrays) %in% names(own)], own[intersect(names(arrays), names(own))]
    ))
  }
  mx.exec.update.arg.arrays(exec, fitting(exec$ref.arg.arrays), match.name = TRUE)
  mx.exec.update.aux.arrays(exec, fitting(exec$ref.aux.arrays), match.name = TRUE)
}

# Each has a `weight`, and `outputs`: the loss itself, or a prediction and a label to `score`.
loss_layers <- function(symbol) {
  nodes <- network_nodes(symbol)
  lapply(which(is_loss_operator(nodes$op)), function(node) {
    layer <- nodes$output_of(node)
    score <- if (!is_make_loss(nodes$op[[node]])) layer_score(nodes$op[[node]])
    is_scale <- nodes$attribute_node == node & nodes$attribute_key == "grad_scale"
    list(
      weight = as.numeric(c(nodes$attribute_value[is_scale], 1)[[1]]), score = score,
      outputs = c(list(layer), if (!is.null(score)) list(children(layer)[[2]]))
    )
  })
}

layer_score <- function(operator) {
  switch(operator,
    LinearRegressionOutput = "squared_error",
    MAERegressionOutput = "absolute_error",
    LogisticRegressionOutput = "log_loss",
    SoftmaxOutput = ,
    Softmax = "cross_entropy",
    mx_abort(sprintf("A %s cannot pick the best epoch. Use `validation = 0`.", operator))
  )
}

layer_means <- function(layers, outputs) {
  first <- cumsum(c(1, lengths(lapply(layers, `[[`, "outputs"))))
  vapply(seq_along(layers), function(i) {
    output <- outputs[[first[[i]]]]
    if (is.null(layers[[i]]$score)) {
      return(mean(as.array(output)))
    }
    totals <- native$metric_totals(layers[[i]]$score, outputs[[first[[i]] + 1]], output)
    totals[[2]] / totals[[1]]
  }, 0)
}
