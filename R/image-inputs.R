# Image files and R's own images as a network's inputs: the methods of inputs.R for them.

# An image is resized as Pillow does it, cut to `size` around its middle, and normalised. `size` is
# c(width, height). `resize` is the same, or the length of the shorter side. `mean` and `std` are
# for levels from 0 to 1. Where the cut leaves an odd margin, torchvision rounds its half to the
# even number, and transformers rounds it down. `augment` applies only in training.
image_preprocessing <- function(size, resize = size, filter = "bilinear", mean = 0, std = 1,
                                channels = 3, centering = "round") {
  check_choice(filter, c("nearest", "bilinear", "bicubic", "box", "lanczos"))
  check_choice(centering, c("round", "floor"))
  if (any(resize < size)) {
    mx_abort(class = "unsupported", sprintf(
      "Images that are resized to %s cannot be cut to %s.", format_dim(resize), format_dim(size)
    ))
  }
  structure(class = "mx_image_preprocessing", list(
    size = as.double(size), resize = as.double(resize), filter = filter,
    mean = rep_len(as.double(mean), channels), std = rep_len(as.double(std), channels),
    channels = channels, centering = centering, augment = character()
  ))
}

#' @export
check_inputs.mx_image_preprocessing <- function(preprocessing, x, arg) {
  x <- as_file_names(x)
  if (is_r_image(x)) {
    return(list(checked_image(x, arg)))
  }
  if (is.character(x)) {
    return(checked_files(x, arg))
  }
  if (!is_array_list(x)) abort_argument(x, arg, "file names, an image or a list of images")
  x[] <- Map(checked_image, x, sprintf("%s[[%d]]", arg, seq_along(x)))
  x
}

# Anything that holds no names stays as it is.
as_file_names <- function(x) {
  if (is.data.frame(x) && "file" %in% names(x)) x <- x[["file"]]
  if (is.factor(x)) x <- as.character(x)
  if (is_array_list(x) && length(x) > 0 && all(vapply(x, is_string, NA))) unlist(x) else x
}

#' @export
input_source.mx_image_preprocessing <- function(preprocessing, x, batch_size, label = NULL,
                                                shuffle = FALSE) {
  if (shuffle) draw_seed()
  augment <- if (shuffle) preprocessing$augment
  settings <- c(unclass(preprocessing), list(
    batch_size = batch_size, shuffle = shuffle, crops_at_random = "crop" %in% augment,
    mirrors_at_random = "mirror" %in% augment
  ))
  handle_source(native$iterator_over_photos(x, label, settings))
}

# A missing file is found now, and not after all that come before it have been read.
checked_files <- function(files, arg) {
  if (anyNA(files)) mx_abort(sprintf("`%s[%d]` is NA.", arg, which.max(is.na(files))))
  missing <- unique(files[!file.exists(files)])
  if (length(missing) > 0) {
    mx_abort(class = "file", sprintf(
      "`%s` names %s that %s not exist: %s.", arg, count_of(length(missing), "file"),
      if (length(missing) == 1) "does" else "do", quote_files(missing)
    ))
  }
  stats::setNames(as.vector(files), if (is.null(names(files))) files else names(files))
}

# The first few, whole. A name need not be valid in the session's encoding.
quote_files <- function(files) {
  shown <- toString(encodeString(utils::head(files, 5), quote = "\""))
  if (length(files) > 5) paste(shown, "and", format_count(length(files) - 5), "more") else shown
}

is_r_image <- function(x) {
  inherits(x, c("raster", "nativeRaster")) || is.numeric(x) && length(dim(x)) >= 2
}

# As an array of height by width by channels, with levels from 0 to 1. The channels are grey or RGB,
# and then any alpha.
checked_image <- function(x, arg) {
  if (inherits(x, c("raster", "nativeRaster"))) x <- raster_levels(x)
  check_image_dim(x, arg)
  if (anyNA(x) || min(x) < -1e-6 || max(x) > 1 + 1e-6) {
    mx_abort(sprintf(
      "The levels of the image `%s` must be from 0 to 1, but they are from %s to %s.",
      arg, format(min(x)), format(max(x))
    ))
  }
  if (identical(attr(x, "color.space"), "CMYK")) {
    # JPEG files store each ink inverted, so a colour is its level times that of the black ink.
    x <- round(255 * x[, , 1:3, drop = FALSE] * as.vector(x[, , 4])) / 255
  }
  if (!is.double(x)) storage.mode(x) <- "double"
  x
}

check_image_dim <- function(x, arg) {
  is_numbers <- is.numeric(x) && is.array(x) && !is.object(x)
  if (!is_numbers || !length(dim(x)) %in% 2:3 || length(x) == 0 || c(dim(x), 1)[[3]] > 4) {
    mx_abort(sprintf(
      "`%s` must be an image as jpeg::readJPEG() gives it, of height x width x channels, not %s.",
      arg, if (is_numbers) paste("dim", format_dim(dim(x))) else describe_value(x)
    ))
  }
}

# Both kinds of raster keep their pixels row by row.
raster_levels <- function(x) {
  pixels <- as.vector(unclass(x))
  levels <- if (is.character(pixels)) {
    as_mx_error(grDevices::col2rgb(pixels, alpha = TRUE))
  } else {
    as.integer(writeBin(pixels, raw(), endian = "little"))
  }
  aperm(array(levels / 255, c(4, rev(dim(x)))))
}
