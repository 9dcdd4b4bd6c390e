#' List the images in a folder, by class
#'
#' Each folder in `path` is a class, and holds that class's JPEG and PNG files, at any depth. The
#' result is what [mx.fit()] takes with a `base` or an `image.size`. Only the first bytes of each
#' file are read.
#'
#' A file counts by its contents, whatever its name ends in. Hidden files and folders are skipped,
#' as are other files such as `Thumbs.db`. A warning names those that are left out though they are
#' named as images, such as empty files and those in HEIC or WebP.
#'
#' @param path The folder.
#' @return A data frame, in the same order in every locale. `file` has the paths, which start with
#'   `path`. `class` is a factor, and is `NA` for a file that lies in `path` itself.
#' @examplesIf "png" %in% mx.info()$image.formats && requireNamespace("png", quietly = TRUE)
#' folder <- tempfile()
#' for (class in c("dark", "light")) {
#'   dir.create(file.path(folder, class), recursive = TRUE)
#'   for (i in 1:20) {
#'     levels <- runif(100, 0, 0.6) + 0.4 * (class == "light")
#'     png::writePNG(matrix(levels, 10), file.path(folder, class, paste0(i, ".png")))
#'   }
#' }
#' photos <- mx.image.folder(folder)
#' table(photos$class)
#'
#' net <- mx.symbol.Variable("data") |>
#'   mx.symbol.Convolution(kernel = c(3, 3), num.filter = 4) |>
#'   mx.symbol.relu()
#' fit <- mx.fit(class ~ file, photos, symbol = net, image.size = 8, epochs = 5)
#' predict(fit, photos$file[c(1, 40)])
#' @export
mx.image.folder <- function(path) {
  check_string(path)
  if (!dir.exists(path)) mx_abort(sprintf("There is no folder %s.", quote_files(path)), "file")
  names <- list.files(path, recursive = TRUE)
  # Synology's servers keep thumbnails in these.
  names <- names[!grepl("(^|/)@eaDir/", names, useBytes = TRUE)]
  names <- names[order(`Encoding<-`(names, "bytes"), method = "radix")]
  # file.path() refuses a name that is not valid in the session's encoding.
  files <- paste0(sub("/*$", "/", path), names, recycle0 = TRUE)
  is_image <- vapply(files, native$file_is_photo, NA, USE.NAMES = FALSE)
  warn_of_unreadable(files[!is_image])
  if (!any(is_image)) {
    mx_abort(sprintf("There is no JPEG or PNG file in %s.", quote_files(path)), "file")
  }
  data.frame(file = files[is_image], class = folder_classes(names[is_image], path))
}

has_image_extension <- function(files) {
  endings <- "jpe?g|jpe|jfif|png|gif|bmp|tiff?|webp|hei[cf]|avif|jxl|jp2|p[gp]m|dng|cr[23]|nef|arw"
  grepl(sprintf("[.](%s)$", endings), files, ignore.case = TRUE, useBytes = TRUE)
}

warn_of_unreadable <- function(files) {
  files <- files[has_image_extension(files)]
  if (length(files) > 0) {
    mx_warn(class = "file", sprintf(
      "Left out %s that cannot be read as JPEG or PNG: %s.",
      count_of(length(files), "file"), quote_files(files)
    ))
  }
}

# `names` are relative to `path`, and sorted.
folder_classes <- function(names, path) {
  has <- function(pattern) grepl(pattern, names, ignore.case = TRUE, useBytes = TRUE)
  classes <- `Encoding<-`(sub("/.*", "", names, useBytes = TRUE), "unknown")
  classes[!has("/")] <- NA
  part <- function(words) sprintf("^([^/]*[-_. ])?(%s)(set|data|[-_. 0-9][^/]*)?/", words)
  is_in_part <- has(paste0(part("train(ing)?"), "[^/]+/"))
  parts <- part("train(ing)?|test(ing)?|val(id(ation)?)?|dev|eval|pred|holdout")
  if (any(is_in_part) && all(has(parts) | !has("/"))) {
    mx_abort(sprintf(
      "The folders in %s are parts of a data set, and not its classes. Give one, such as %s.",
      quote_files(path), quote_files(paste0(sub("/*$", "/", path), classes[is_in_part][[1]]))
    ))
  }
  levels <- unique(classes[!is.na(classes)])
  factor(classes, levels[order(`Encoding<-`(levels, "bytes"), method = "radix")])
}
