# A column of image files or of texts as the one predictor of mx.fit(). The fit's encoding then has
# a `preprocessing` (see inputs.R), and the samples are read a batch at a time.

is_streamed <- function(encoding) {
  !is.null(encoding[["preprocessing"]])
}

is_for_images <- function(preprocessing) {
  inherits(preprocessing, "mx_image_preprocessing")
}

# From the arguments of mx.fit(). NULL for a table or an array.
asked_preprocessing <- function(base, image.size, design, start) {
  if (!is.null(base) && !is.null(image.size)) {
    mx_abort("The `base` sets the size of its images. Give `image.size` to mx.pretrained().")
  }
  own <- if (!is.null(image.size)) own_preprocessing(image.size)
  if (!is.null(start)) {
    return(kept_preprocessing(start, base, own))
  }
  if (!is.null(own) && is.null(design$body)) {
    mx_abort("Images need a network: a pretrained `base`, or a `symbol` to go with `image.size`.")
  }
  if (is.null(base)) own else base$preprocessing
}

kept_preprocessing <- function(start, base, own) {
  kept <- start$encoding[["preprocessing"]]
  if (!is.null(own) && !identical(image_dim(own), image_dim(kept))) {
    mx_abort("`image.size` differs from that of `start`, whose network is trained on.")
  }
  if (!is.null(base) && !identical(base$preprocessing, kept)) {
    mx_abort("`base` differs from that of `start`, whose network is trained on.")
  }
  kept
}

own_preprocessing <- function(size) {
  is_valid <- is.numeric(size) && length(size) %in% 1:3 &&
    all(size %in% seq_len(largest_image_side)) && c(size, 3, 3)[[3]] %in% c(1, 3)
  if (!is_valid) {
    abort_argument(size, "image.size", sprintf(
      "a side of up to %d pixels, c(width, height), or c(width, height, 1) for grey",
      largest_image_side
    ))
  }
  image_preprocessing(rep_len(size, 2), channels = c(size, 3, 3)[[3]])
}

image_dim <- function(preprocessing) {
  as.double(c(preprocessing[["size"]], preprocessing[["channels"]]))
}

# As learn_encoding(). The levels of the user's own images are scaled if `scale` is set.
learn_input_encoding <- function(x, rows, encoding, scale, design) {
  if (!is.data.frame(x) || length(x) != 1) {
    mx_abort(sprintf(
      "With `%s` there must be one predictor, a column of files or texts, but there %s.",
      if (is.null(design$base)) "image.size" else "base",
      if (is.data.frame(x)) paste("are", quote_names(names(x))) else "is an array"
    ))
  }
  unit <- if (is_for_images(encoding$preprocessing)) "image" else "text"
  encoding$kinds <- stats::setNames(list(list(width = 1, unit = unit)), names(x))
  check_input_column(x, rows, encoding)
  if (scale && is.null(design$base)) {
    spread <- rows[unique(round(seq(1, length(rows), length.out = 128)))]
    levels <- image_levels(network_inputs(x, spread, encoding))
    encoding$preprocessing[names(levels)] <- levels
  }
  leave_out_identifiers(encoding)
}

check_input_column <- function(x, rows, encoding) {
  takes_images <- is_for_images(encoding$preprocessing)
  if (!is.factor(x[[1]]) && !is.character(x[[1]]) || !is.null(dim(x[[1]]))) {
    abort_argument(x[[1]], names(x), if (takes_images) "the names of files" else "texts")
  }
  # A file's name often holds its class, so such a fit would even score well.
  if (!takes_images && names_image_files(x[[1]][rows])) {
    mx_abort(sprintf("`%s` holds the names of images, but the `base` reads text.", names(x)))
  }
  if (!takes_images) check_text_column(x[[1]], rows, encoding$preprocessing, names(x))
  # Making a source of all rows finds missing files, and warns once of texts that are too long.
  unread_source(network_inputs(x, rows, encoding), 1)
  invisible()
}

# The other rows are blanked and not dropped, so that an error gives the position in the column.
check_text_column <- function(texts, rows, preprocessing, name) {
  used <- check_inputs(preprocessing, replace(as.character(texts), -rows, ""), name)[rows]
  first <- utils::head(used, 20)
  may_be_path <- grepl("[/.]", first) & nchar(first, "bytes") < 1000
  if (all(may_be_path) && all(utils::file_test("-f", first))) {
    mx_abort(sprintf(
      "`%s` holds the names of files, but the `base` takes the texts themselves. Read them first.",
      name
    ))
  }
}

# The `mean` and the `std` of each channel.
image_levels <- function(inputs) {
  rows <- seq_len(sample_count(inputs))
  sums <- Reduce(`+`, lapply(split(rows, rows %/% 16), function(rows) {
    images <- samples_at(inputs, rows)
    cbind(rowSums(colMeans(images, dims = 2)), rowSums(colMeans(images^2, dims = 2)))
  })) / length(rows)
  list(mean = sums[, 1], std = sqrt(pmax(sums[, 2] - sums[, 1]^2, 1e-4)))
}

# What network_inputs() gives in place of an array: these `rows` of the `values`, still unread.
unread_inputs <- function(preprocessing, values, rows, name) {
  structure(
    list(preprocessing = preprocessing, values = values, rows = rows, name = name),
    class = "mx_unread_inputs"
  )
}

is_unread <- function(x) {
  inherits(x, "mx_unread_inputs")
}

# That of the array which they stand for. Texts have only their number.
#' @export
dim.mx_unread_inputs <- function(x) {
  c(if (is_for_images(x$preprocessing)) image_dim(x$preprocessing), length(x$rows))
}

# The other arguments are those of input_source().
unread_source <- function(inputs, batch_size, ...) {
  values <- check_inputs(inputs$preprocessing, inputs$values[inputs$rows], inputs$name)
  input_source(inputs$preprocessing, values, batch_size, ...)
}

read_images_at <- function(inputs, rows) {
  inputs$rows <- inputs$rows[rows]
  mx.io.extract(unread_source(inputs, length(rows))$iter, "data")
}

# As predictions_on().
predictions_on_unread <- function(symbol, inputs, size, ctx) {
  source <- unread_source(inputs, size)
  function(model) {
    model <- check_model(c(list(symbol = symbol), model[c("arg.params", "aux.params")]))
    matrix(source_outputs(model, source, ctx, inputs$name), ncol = sample_count(inputs))
  }
}

# As survey_rows(). A key stands for a text or for a file's contents, whatever its path.
survey_unread <- function(inputs) {
  values <- as.character(inputs$values[inputs$rows])
  hashes <- if (is_for_images(inputs$preprocessing)) {
    tools::md5sum(values)
  } else {
    cli::hash_md5(check_inputs(inputs$preprocessing, values, inputs$name))
  }
  keys <- as.numeric(paste0("0x", substr(hashes, 1, 12))) / 2^48
  list(keys = keys, is_wild = logical(length(keys)), is_continuous = function(at) TRUE)
}

# `newdata` may be the files, images or texts alone, and then stands for the formula's one column.
as_input_table <- function(newdata, encoding, arg) {
  if (is_r_image(newdata) || is.mx.ndarray(newdata) || is.mx.dataiter(newdata)) {
    newdata <- check_inputs(encoding$preprocessing, newdata, arg)
  }
  if (is.null(newdata) || !is.null(dim(newdata))) {
    return(newdata)
  }
  list2DF(stats::setNames(list(newdata), c(encoding$columns, names(encoding$kinds))[[1]]))
}

# As fit_outputs().
streamed_outputs <- function(fit, x, rows, ctx, precision) {
  model <- predicting_model(fit)
  values <- x[[1]][rows]
  known <- which(!is.na(values))
  if (length(known) == 0) {
    inputs <- attr(fit, "training")$inputs
    inputs <- inputs[names(inputs) %in% arguments(model$symbol)]
    dim <- native$network_shapes(model$symbol, inputs)$outputs[[1]]
    return(matrix(NA_real_, prod(dim) / last(inputs[[1]]), length(rows)))
  }
  if (!is_for_images(fit$encoding$preprocessing) && is.character(values)) {
    check_inputs(fit$encoding$preprocessing, replace(values, -known, ""), names(x))
  }
  size <- reading_batch_size(fit$design, fit$settings)
  outputs <- predict_inputs(model, fit$encoding$preprocessing, values[known], ctx, size, names(x),
    precision = precision
  )
  matrix(outputs, ncol = length(known))[, match(seq_along(rows), known), drop = FALSE]
}

# A head on frozen features may train on larger batches than its base has memory for.
reading_batch_size <- function(design, settings) {
  if (is.null(design$base)) settings$batch.size else min(settings$batch.size, 32)
}

# The kinds of augmentation to train with. A crop may cut off what a number measures, and a mirror
# turns a "b" into a "d", so the default has the first only for classes and never the second.
choose_augmentation <- function(augment, encoding, is_frozen) {
  is_possible <- is_for_images(encoding[["preprocessing"]]) && !is_frozen
  if (is.null(augment)) {
    return(if (is_possible && !is.null(encoding$outcome$levels)) "crop" else character())
  }
  if (length(augment) > 0 && !is_possible) {
    mx_abort("`augment` is for image files, with `freeze = FALSE` or a `symbol` of your own.")
  }
  augment
}

check_augment <- function(augment) {
  kinds <- c("crop", "mirror")
  if (isTRUE(augment) || isFALSE(augment)) {
    return(kinds[augment])
  }
  if (!is.character(augment) || !all(augment %in% kinds)) {
    abort_argument(augment, "augment", "TRUE, FALSE, \"crop\" or \"mirror\"")
  }
  augment
}
