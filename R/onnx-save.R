#' Save a model as an ONNX file
#'
#' Writes a file that ONNX Runtime and other engines run without R, at any size of batch. It needs
#' the RProtoBuf package. The file's inputs and outputs are described in a message, and in its own
#' description. A save that fails leaves an earlier file as it was.
#'
#' | `model` | Inputs | Outputs |
#' |---|---|---|
#' | a network | its own, in float32, with their dims reversed | its own |
#' | [mx.fit()] on a table | each column by its name | one for each `type` of [predict.MXFit()] |
#' | [mx.fit()] on an array | `data`, in float64, with its dims reversed | the same |
#' | [mx.fit()] on photos | `image`: bytes, as batch by height by width by channels | the same |
#' | [mx.fit()] on texts | `input_ids` and `attention_mask`, padded on the right | the same |
#' | [mx.pretrained()] | as for photos or texts | each `type`, and `features` as by [mx.embed()] |
#'
#' ONNX cannot decode a JPEG file or tokenise a text, so whoever runs the file does that, and
#' resizes the photos. The key `preprocessing` of the file's metadata says how. The rest is in the
#' graph.
#'
#' @section A fit's columns:
#' Factors and text are strings, and `na.string` stands for a missing one. All other columns are
#' float64, with `NaN` for a missing value: logical values are 0 and 1, dates are days since 1970,
#' and times and durations are seconds. A matrix without names is one input, `data`.
#'
#' Missing values, new levels and outliers are treated as `predict()` treats them, but without its
#' warnings. A row for which `predict()` gives `NA`, or refuses an infinite value, gets `NaN` and
#' the class `na.string`.
#'
#' A formula's terms and offsets may use arithmetic, comparisons, `&`, `|`, `!`, `%in%`, `ifelse`,
#' `is.na`, `pmin`, `pmax`, `abs`, `sign`, `sqrt`, `exp`, `expm1`, the logarithms, `sin`, `cos`,
#' `tanh`, `floor`, `ceiling`, `trunc`, `as.numeric`, `factor`, `cut` with given breaks, `scale`,
#' `poly` of one variable, and the splines `ns` and `bs`.
#'
#' @section What is refused:
#' One error names all that ONNX cannot express, such as other terms, layers that draw random
#' numbers when they predict, and matrix factorisations. A file holds at most 2 GB.
#'
#' A network that works at only one size of batch is saved with that size, and a warning.
#'
#' @param model A fit from [mx.fit()], a model from [mx.pretrained()], or any that
#'   [predict.MXFeedForwardModel()] takes.
#' @param file The file's path.
#' @param input.shape For a network, the dim of a batch of data, batch size last, or a named list
#'   with that of each input. A trained model knows its own. An `NA` before the last place marks a
#'   free length, which all inputs share. A recurrent network or a transformer with one input of
#'   sequences gets that without asking, if it takes any length.
#' @param ... Must be empty.
#' @param na.string The string for a missing text or class. It must not be one of the fit's levels.
#' @param quantiles,times For a fit to a censored time, as in [predict.MXFit()]. The output
#'   `survival` needs `times`.
#' @param verbose Whether to describe the file's inputs and outputs in a message.
#' @return `file`, invisibly.
#' @examplesIf requireNamespace("RProtoBuf", quietly = TRUE)
#' fit <- mx.fit(Ozone ~ log(Wind) + Solar.R + factor(Month), airquality, epochs = 10)
#' mx.onnx.save(fit, tempfile(fileext = ".onnx"))
#' @export
mx.onnx.save <- function(model, file, input.shape = NULL, ..., na.string = "NA", quantiles = NULL,
                         times = NULL, verbose = TRUE) {
  check_no_dots(...)
  check_string(file)
  check_string(na.string)
  verbose <- check_flag(verbose)
  check_model(model)
  need_onnx("mx.onnx.save()")
  if (inherits(model, c("MXFit", "MXPretrained")) && !is.null(input.shape)) {
    mx_abort("`input.shape` is for a network. A fit or a pretrained model knows its inputs.")
  }
  is_censored <- inherits(model, "MXFit") && identical(model$encoding$outcome$loss, "weibull")
  if (!is_censored && length(c(quantiles, times)) > 0) {
    mx_abort("`quantiles` and `times` are for a fit to a censored time.")
  }
  graph <- exported_graph(if (inherits(model, "MXFit")) {
    fit_export(upgrade_fit(model), na.string, quantiles, times)
  } else if (inherits(model, "MXPretrained")) {
    pretrained_export(model, na.string)
  } else {
    network_export(model, input.shape)
  })
  contents <- export_message(graph)
  native$write_binary_file(onnx_bytes(contents), file)
  if (verbose) message("Saved ", dQuote(file, FALSE), ".\n", describe_export(graph))
  if (!is.null(graph$fixed_because)) {
    mx_warn(class = "fixed_batch", sprintf(
      "The file takes only batches of %.0f. %s", graph$sizes$batch, graph$fixed_because
    ))
  }
  invisible(file)
}

# Each kind of model gives an *export*, which is a list of
#   model   the network, from check_model(),
#   dims(batch, steps)  the dim of each field that it takes,
#   batch, steps  the sizes that it came with. Without `steps`, it has no length to free,
#   needs_length  whether the length must be free,
#   write(graph, run)  adds the inputs and outputs. `run(fields)` gives the network's outputs.

# With as many free dims as the model allows.
exported_graph <- function(export) {
  with_length <- function(sizes) c(sizes, if (!is.null(export$steps)) list(steps = export$steps))
  beyond <- sizes_beyond_limits(export$model$symbol)
  attempts <- c(
    if (!is.null(export$steps)) list(probe_sizes(beyond, export$steps)),
    if (!isTRUE(export$needs_length)) {
      lapply(list(probe_sizes(beyond), list(batch = export$batch)), with_length)
    }
  )
  obstacle <- NULL
  for (sizes in attempts) {
    graph <- attempt_export(export, sizes)
    refusals <- if (is.environment(graph)) export_refusals(graph)
    if (is.environment(graph) && length(refusals) == 0) {
      if (length(sizes$batch) == 1) graph$fixed_because <- obstacle
      return(graph)
    }
    obstacle <- if (is.environment(graph)) {
      paste(c("Other sizes cannot be exported:", refusal_lines(refusals)), collapse = "\n")
    } else {
      paste("At other sizes, the network fails.", conditionMessage(graph))
    }
  }
  if (!is.environment(graph)) stop(graph)
  mx_abort(class = "unsupported", paste(
    c("The model cannot be saved as ONNX:", refusal_lines(refusals)),
    collapse = "\n"
  ))
}

# The graph, or the network's error if it takes too few of these `sizes`. Their `steps` is a length
# that stays fixed.
attempt_export <- function(export, sizes) {
  steps <- c(sizes$length, rep(sizes$steps, length(sizes$batch)))
  sizes$steps <- NULL
  lowered <- vector("list", length(sizes$batch))
  for (i in seq_along(lowered)) {
    dims <- export$dims(sizes$batch[[i]], steps[i])
    lowered[[i]] <- tryCatch(lower_model(export$model, dims), mxnet_error = identity)
  }
  works <- !vapply(lowered, inherits, NA, "error")
  failure <- lowered[!works]
  lowered <- lowered[works]
  sizes <- lapply(sizes, `[`, works)
  is_unit <- has_unit_extents(lowered)
  graph <- new_export(lapply(sizes, `[`, !is_unit))
  if (if (length(works) == 1) !works else !has_enough_probes(graph$sizes)) {
    return(c(failure, list(too_few_sizes))[[1]])
  }
  graph$steps <- if (is.null(sizes$length)) export$steps else graph$sizes$length
  irregular <- if (any(is_unit)) irregular_layers(lowered, sizes, is_unit)
  export$write(graph, function(fields) {
    emit_model(graph, export$model, lowered[!is_unit], fields, irregular)
  })
  graph
}

too_few_sizes <- errorCondition(
  "The network's dims do not follow that of its input in a way that can be exported.",
  class = c("mxnet_error_unsupported", "mxnet_error")
)

# One for each kind of culprit and reason.
refusal_lines <- function(refusals) {
  field <- function(name) vapply(refusals, `[[`, "", name)
  groups <- split(seq_along(refusals), paste(field("kind"), field("reason")))
  vapply(unname(groups), function(at) {
    sprintf(
      "* The %s%s %s: %s.", field("kind")[[at[[1]]]], if (length(at) > 1) "s" else "",
      toString(dQuote(field("culprit")[at], FALSE), width = 500), field("reason")[[at[[1]]]]
    )
  }, "")
}
