#' Pack images into a RecordIO file
#'
#' Writes JPEG and PNG images and their labels to one file, for [mx.io.ImageRecordIter()] and for
#' Apache MXNet. An index is written beside it, with `.idx` for `.rec`. A bad line or image is an
#' error that names it, and earlier files of these names then stay as they were.
#'
#' @param image_lst A text file with a line for each image: a whole number as its index, its labels,
#'   and its path. Tabs, spaces, commas or semicolons separate them. Quotes, a title, a header
#'   and blank lines are passed over, and the file may be gzipped.
#' @param root The folder that the paths start from, or `""`.
#' @param output_rec The file to write.
#' @param label_width The number of labels on each line. With -1 it may vary, as it does for
#'   [detection][mx.io.ImageDetRecordIter], and all are packed.
#' @param pack_label Whether to store all of an image's labels. Otherwise only the first is stored,
#'   and the iterator takes them from the list, as `path.imglist`.
#' @param new_size The length to scale the shorter side to, or -1.
#' @param nsplit,partid Pack only one of `nsplit` equal parts, counted from 0. The file's name then
#'   gets an ending such as `.part000`.
#' @param center_crop Whether to keep only the central square.
#' @param quality For JPEG, from 0 to 100. For PNG, a level of compression from 0 to 9, and 3 if it
#'   is larger.
#' @param color_mode 1 for colour, 0 for grey, or -1 for each image's own channels.
#' @param unchanged Whether to store each file as it is, without cropping, scaling or encoding.
#' @param inter_method How to scale: see `inter.method` in [mx.io.ImageRecordIter()].
#' @param encoding `".jpg"` or `".png"`. A 16-bit PNG stays one, since a JPEG has only 8 bits.
#' @param fileEncoding The list's encoding, if it is not UTF-8, such as `"UTF-16"` for Excel's
#'   Unicode Text.
#' @return The path of the file of records, invisibly.
#' @examples
#' logo <- file.path(R.home("doc"), "html", "logo.jpg")
#' if (file.exists(logo) && "jpeg" %in% mx.info()$image.formats) {
#'   list <- tempfile(fileext = ".lst")
#'   records <- tempfile(fileext = ".rec")
#'   write.table(data.frame(index = 1:3, label = c(0, 1, 0), path = logo), list, row.names = FALSE)
#'   im2rec(list, "", records, new_size = 40)
#'   iter <- mx.io.ImageRecordIter(
#'     path.imgrec = records, data.shape = c(32, 32, 3), batch.size = 2, rand.crop = TRUE
#'   )
#'   dim(mx.io.extract(iter, "data"))
#' }
#' @export
im2rec <- function(image_lst, root, output_rec, label_width = 1L, pack_label = 0L, new_size = -1L,
                   nsplit = 1L, partid = 0L, center_crop = 0L, quality = 95L, color_mode = 1L,
                   unchanged = 0L, inter_method = 1L, encoding = ".jpg", fileEncoding = "") {
  check_string(image_lst)
  if (dir.exists(check_string(root))) root <- sub("/*$", "/", root)
  if (!nzchar(check_string(output_rec))) abort_argument(output_rec, "output_rec", "a file's path")
  if (check_count(nsplit, min = 1) > 1) {
    output_rec <- sprintf("%s.part%03d", output_rec, check_count(partid))
  }
  output_idx <- paste0(sub("\\.rec$", "", output_rec), ".idx")
  files <- normalizePath(c(image_lst, output_rec, output_idx), mustWork = FALSE)
  if (files[[1]] %in% files[-1]) {
    mx_abort(sprintf("The output would replace the list, \"%s\".", image_lst))
  }
  native$images_pack(mget(c(names(formals()), "output_idx")))
  invisible(output_rec)
}
