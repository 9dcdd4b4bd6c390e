# The frozen features of a fit's samples. They are computed once and kept in a file, since those of
# 100,000 photos would take up to a gigabyte of memory. A *store* has the file's `path`, and the
# `center` and `scale` that standardise them. It serves as a preprocessing (see inputs.R), whose
# values are positions in the file.

# The features are the output of `model` for the unread `inputs`, in batches of `size`.
store_features <- function(model, inputs, path, size, settings) {
  count <- sample_count(inputs)
  has_bar <- settings$verbose && wants_progress()
  if (has_bar) cli::cli_progress_bar("Computing features", total = count)
  file <- file(path, "wb")
  on.exit(close(file), add = TRUE)
  sums <- 0
  for (first in seq(1, count, by = 16 * size)) {
    part <- inputs
    part$rows <- inputs$rows[first:min(first + 16 * size - 1, count)]
    source <- unread_source(part, min(size, count))
    features <- source_outputs(model, source, settings$ctx[[1]], inputs$name)
    if (!all(is.finite(features))) {
      row <- part$rows[[which.min(is.finite(colSums(features)))]]
      mx_abort(sprintf("The `base` gives features that are not finite for row %d.", row))
    }
    sums <- sums + cbind(rowSums(features), rowSums(features^2))
    # R only warns of a full disk.
    tryCatch(writeBin(as.vector(features), file, size = 4), warning = function(warning) {
      mx_abort(sprintf("Cannot write the features to \"%s\". Is its disk full?", path), "file")
    })
    if (has_bar) cli::cli_progress_update(length(part$rows))
  }
  new_store(path, sums[, 1] / count, sums[, 2] / count)
}

# All features share one scale, since one that hardly varies would otherwise be made loud.
new_store <- function(path, means, mean_squares) {
  variance <- max(mean(mean_squares - means^2), 1e-6 * mean(mean_squares))
  structure(
    list(path = path, center = means, scale = if (variance > 0) sqrt(variance) else 1),
    class = "mx_feature_store"
  )
}

#' @export
check_inputs.mx_feature_store <- function(preprocessing, x, arg) {
  x
}

#' @export
input_source.mx_feature_store <- function(preprocessing, x, batch_size, label = NULL,
                                          shuffle = FALSE) {
  if (shuffle) draw_seed()
  settings <- c(unclass(preprocessing), list(batch_size = batch_size, shuffle = shuffle))
  handle_source(native$iterator_over_features(x, label, settings))
}
