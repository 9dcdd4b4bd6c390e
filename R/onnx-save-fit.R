# The export (see onnx-save.R) of a fit. It repeats network_inputs() in the graph, in float64 as R
# does it. Each value here is a matrix with a row for each sample.

fit_export <- function(fit, na.string, quantiles, times) {
  encoding <- fit$encoding
  model <- predicting_model(fit)
  check_na_string(na.string, encoding)
  if (!is.null(times)) check_survival_arguments("survival", encoding$outcome, NULL, times)
  export <- if (is_streamed(encoding)) {
    preprocessed_export(model, encoding$preprocessing)
  } else {
    counts <- c(vapply(encoding$kinds, input_count, 0), length(encoding$undamped$rows))
    dim <- if (is.null(encoding$dim)) sum(counts) else encoding$dim
    list(model = model, dims = function(batch, steps) list(data = c(dim, batch)))
  }
  export$batch <- last(c(1, attr(fit, "training")$inputs[[1]]))
  export$write <- function(graph, run) {
    scope <- term_scope(graph, encoding, na.string)
    fields <- if (is_streamed(encoding)) {
      emit_streamed_input(graph, fit)
    } else if (is.null(encoding$dim)) {
      list(data = emit_table_inputs(scope, encoding))
    } else {
      list(data = emit_array_input(graph, encoding))
    }
    outputs <- emit_rows(run(fields)[[1]])
    outputs <- without_invalid_rows(emit_cast(outputs, "float64"))
    offsets <- Map(emit_number_term, encoding$offsets, names(encoding$offsets), list(scope))
    offset <- if (length(offsets) > 0) Reduce(`+`, offsets) - encoding$outcome$offset
    add_predictions(fit, outputs, offset, na.string, quantiles, times)
    graph$inputs <- graph$inputs[order(match(names(graph$inputs), encoding$columns, 0))]
  }
  export
}

check_na_string <- function(na.string, encoding) {
  levels <- c(lapply(encoding$kinds, `[[`, "levels"), list(encoding$outcome$levels))
  clashes <- vapply(levels, function(levels) na.string %in% levels, NA)
  if (any(clashes)) {
    mx_abort(sprintf(
      "%s is a level of %s, so it cannot stand for a missing value. Choose another `na.string`.",
      quote_text(na.string), quote_names(c(names(encoding$kinds), encoding$target)[clashes])
    ))
  }
}

emit_rows <- function(x) {
  batch <- x$graph$sizes$batch
  width <- shape_size(x$shape) / batch
  refused <- or_refusal(
    list(emit_reshape(x, list(batch, fixed_sizes(list(width))))),
    x$graph, list(x), x$dtype, "output of", "symbol"
  )
  with_shape(refused[[1]], list(batch, width[[1]]))
}

emit_streamed_input <- function(graph, fit) {
  fields <- emit_preprocessing(graph, fit$encoding$preprocessing, fit$design$base)
  code <- fit$encoding$variables[[1]]
  if (is.call(code)) {
    graph$metadata$preprocessing$term <- deparse1(code)
    graph$notes <- c(graph$notes, sprintf("The fit reads `%s`.", deparse1(code)))
  }
  fields
}

emit_array_input <- function(graph, encoding) {
  shape <- c(list(graph$sizes$batch), rev(encoding$dim))
  x <- emit_input(graph, "data", "float64", shape)
  x <- emit_reshape(x, list(shape[[1]], prod(encoding$dim)))
  if (length(unlist(encoding[["dimnames"]])) > 0) {
    graph$metadata$columns$data <- rapply(rev(encoding$dimnames), I, how = "replace")
  }
  mark_invalid(emit_is_nan(x) | emit_abs(x) == Inf)
  scaled <- emit_standardised(x, encoding, seq_len(prod(encoding$dim)))
  emit_reshape(emit_cast(scaled, "float32"), shape)
}

emit_table_inputs <- function(scope, encoding) {
  graph <- scope$graph
  counts <- vapply(encoding$kinds, input_count, 0)
  used <- which(counts > 0)
  is_positional <- is.null(encoding$variables) && is.null(encoding$columns)
  is_number <- vapply(encoding$kinds, function(kind) isTRUE(kind$width == 1), NA)
  x <- if (is_positional && all(is_number)) {
    emit_input(graph, "data", "float64", list(graph$sizes$batch, length(counts)), "NaN if missing")
  } else {
    names <- if (is_positional) paste0("V", used) else names(used)
    emit_concat(Map(emit_predictor, encoding$kinds[used], names, list(scope)), 1)
  }
  mark_invalid(emit_abs(x) == Inf)
  range_of <- function(kind) c(kind$plausible, -Inf, Inf)[1:2]
  ranges <- vapply(rep(encoding$kinds, counts), range_of, double(2))
  if (any(is.finite(ranges))) x <- emit_where(x < ranges[1, ] | x > ranges[2, ], NaN, x)
  scaled <- emit_standardised(x, encoding, seq_len(sum(counts)))
  rows <- encoding$undamped$rows
  if (length(rows) > 0) {
    again <- emit("Gather", x, emit_integers(x, rows - 1), with = list(axis = 1L))
    again <- emit_standardised(again, encoding$undamped, seq_along(rows))
    scaled <- emit_concat(list(scaled, again), 1)
  }
  if (is.null(encoding$fill)) mark_invalid(emit_is_nan(scaled))
  filled <- without_nan(scaled, if (is.null(encoding$fill)) 0 else encoding$fill)
  with_shape(emit_cast(filled, "float32"), list(graph$sizes$batch, sum(counts) + length(rows)))
}

# As standardise(). Runtimes lack asinh in float64.
emit_standardised <- function(x, scaling, at) {
  scaling <- lapply(scaling[names(no_scaling)], function(values) {
    if (length(values) == 1) values else recycled_at(values, at)
  })
  x <- (x - scaling$center) / scaling$scale
  if (!any(is.finite(scaling$limit))) {
    return(x)
  }
  excess <- 2 * (emit_abs(x) - scaling$limit)
  root <- emit_where(excess > 1e100, excess, emit("Sqrt", excess * excess + 1))
  emit_where(excess > 0, emit_sign(x) * (emit("Log", excess + root) / 2 + scaling$limit), x)
}

# As encode_predictor().
emit_predictor <- function(kind, name, scope) {
  code <- if (is.null(scope$variables)) as.name(name) else scope$variables[[name]]
  if (is.name(code)) {
    note_column_class(as.character(code), c(kind$unit, "text")[[1]], c(kind$width, 1)[[1]], scope)
  }
  if (is.null(kind$levels)) {
    return(emit_number_term(code, name, scope))
  }
  positions <- emit_level_term(code, name, kind$levels, scope)
  if (is.null(kind$codes)) {
    indicators <- emit_cast(positions == seq_along(kind$levels), "float64")
    return(emit_where(positions == 0, NaN, indicators))
  }
  codes <- c(encode_levels(c(NA, seq_along(kind$levels)), kind))
  emit("Gather", emit_constant(scope$graph, as.double(codes), "float64"), positions)
}
