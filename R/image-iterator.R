#' Iterate over a RecordIO file of images
#'
#' Reads the JPEG and PNG images of a file from [im2rec()] or from Apache MXNet. Threads decode and
#' augment them a few batches ahead, so the file may be larger than memory. A batch has dim
#' `c(width, height, channels, batch.size)`, with the channels red, green, blue and alpha.
#'
#' Every epoch has its own order and augmentation. The seed fixes both, at any number of threads.
#' `predict()` and [mx.io.extract()] keep to the first epoch's order. The last batch is padded with
#' the epoch's first images. A damaged image makes `$iter.next()` an error that names the record,
#' and the next call goes on to the following batch.
#'
#' @param ... Parameters, by their whole names, with dots or underscores. An unknown one is a
#'   warning. `path.imgrec`, `data.shape` and `batch.size` are required.
#' @section Reading:
#' * `path.imgrec`: the `.rec` file.
#' * `path.imgidx`: its `.idx` file, which saves a pass over the records' headers.
#' * `path.imglist`: a [list file][im2rec] whose labels replace the records' own, and
#'   `fileEncoding`, its encoding.
#' * `data.shape`: `c(width, height, channels)`, with 1, 3 or 4 channels.
#' * `batch.size`, `label.width`: the images in a batch, and the labels of an image.
#' * `shuffle`: whether to shuffle for each epoch, by default `FALSE`.
#' * `seed`: fixes order and augmentation. Without it, [set.seed()] or [mx.set.seed()] does.
#'   `seed.aug` is a separate one for the augmentation.
#' * `num.parts`, `part.index`: read only one of several equal parts, counted from 0.
#' * `preprocess.threads`: by default 4, and never more than [mx.set.num.threads()] allows.
#' * `prefetch.buffer`: how many batches to prepare ahead, by default 4.
#' * `resize`: first of all, scale the shorter side to this many pixels.
#' * `inter.method`: 0 nearest, 1 linear (the default), 2 cubic, 3 area, 4 Lanczos, 9 cubic to
#'   enlarge and area to shrink, 10 one of the first five at random.
#' * `verbose`: whether to announce the computing of a mean image.
#' * `round.batch`, `shuffle.chunk.size`, `shuffle.chunk.seed`, `aug.seq`, `ctx`, `device.id`:
#'   accepted, with no effect.
#' @section Normalising:
#' A pixel, from 0 to 255, becomes `(pixel - mean) * scale / std`. Those of a 16-bit PNG have the
#' same range, in steps of 1/257, so `scale = 257` gives the stored values.
#' * `mean.r`, `mean.g`, `mean.b`, `mean.a` and `std.r`, `std.g`, `std.b`, `std.a`: by channel. Grey
#'   uses the first of each.
#' * `mean.img`: a file with one array of dim `data.shape`, to use as the mean instead. If it does
#'   not exist, it is computed from all the images and written.
#' * `scale`: by default 1.
#' * `dtype`: `"uint8"` leaves the pixels as they are. Batches are always float32.
#' @section Augmenting:
#' The steps come in this order. By default there is only a central crop, for which an image that
#' is too small is enlarged.
#' 1. Distortion. `rotate` turns anticlockwise by so many degrees, and `max.rotate.angle` by up to
#'    so many either way. `max.shear.ratio` shears. `min.random.scale` and `max.random.scale` zoom,
#'    onto a canvas with sides from `min.img.size` to `max.img.size`. `max.aspect.ratio` stretches
#'    by a ratio within that distance of 1, or, given `min.aspect.ratio`, by one between the two.
#' 2. `pad` adds so many pixels on each side. They, and whatever a distortion uncovers, have the
#'    `fill.value`, by default 255.
#' 3. Cropping, at a random place with `rand.crop`. `min.crop.size` and `max.crop.size` take a
#'    square and resize it. `random.resized.crop` instead takes a share of the area from
#'    `min.random.area` to `max.random.area`, and uses the aspect ratios here and not to stretch.
#' 4. Colour. `brightness`, `contrast` and `saturation` scale by a factor within that distance of 1.
#'    `random.h` shifts the hue by up to so many of 180 steps, and `random.s` and `random.l` the
#'    saturation and lightness by up to so many of 255. `pca.noise` is the standard deviation of
#'    lighting noise along the principal axes of natural colours.
#' 5. Once the mean is subtracted, `max.random.contrast` multiplies by a factor within that distance
#'    of 1, and `max.random.illumination` adds up to that much either way. `mirror` flips every
#'    image left to right, and `rand.mirror` half of them.
#' @return An [iterator][is.mx.dataiter] with the fields `data` and `label`.
#' @seealso [mx.io.ImageDetRecordIter()]
#' @inherit im2rec examples
#' @export
mx.io.ImageRecordIter <- function(...) {
  image_iterator(list(...), for_detection = FALSE)
}

#' Iterate over images for object detection
#'
#' Works as [mx.io.ImageRecordIter()] does, but each image has boxes, which follow it through the
#' augmentation.
#'
#' A record's labels are a header and then the objects. The header starts with its own width (at
#' least 2) and an object's width (at least 5). An object starts with its class and its left, top,
#' right and bottom edges, as fractions of the image. In a batch, a column of `label` holds the
#' image's channels, height and width, the number of its labels, those labels, and then padding.
#'
#' @inheritParams mx.io.ImageRecordIter
#' @inheritSection mx.io.ImageRecordIter Reading
#' @inheritSection mx.io.ImageRecordIter Normalising
#' @section Labels:
#' * `label.width`: by default -1, for any number.
#' * `label.pad.width`: the room for labels. By default the whole file is read once to find the
#'   most that an image has.
#' * `label.pad.value`: by default -1.
#' @section Augmenting:
#' The steps come in this order. Each `prob` is the chance of its step, by default 0.
#' 1. Colour. `max.random.hue`, `max.random.saturation` and `max.random.illumination` bound shifts
#'    in hue (of 180), saturation and lightness (of 255). `max.random.contrast` multiplies by a
#'    factor within that distance of 1. The chances are `random.hue.prob`, `random.saturation.prob`,
#'    `random.illumination.prob` and `random.contrast.prob`.
#' 2. `rand.mirror.prob`: flip left to right.
#' 3. `rand.pad.prob`: place on a canvas up to `max.pad.scale` times as wide and high, which has
#'    the `fill.value`, by default 127.
#' 4. `rand.crop.prob`: crop. In random order, `num.crop.sampler` samplers each try up to
#'    `max.crop.trials` crops (25), and the first that suits an object is taken. These have one
#'    value, or one for each sampler, and a `max.` partner:
#'    * `min.crop.scales`: the root of the crop's share of the area.
#'    * `min.crop.aspect.ratios`: its width over its height.
#'    * `min.crop.overlaps`, `min.crop.sample.coverages`, `min.crop.object.coverages`: the area that
#'      crop and object share, over that of their union, of the crop and of the object.
#'
#'    An object stays if the crop holds its centre, or with `crop.emit.mode = "overlap"`, more than
#'    `emit.overlap.thresh` (0.3) of its area.
#' 5. `resize.mode`: `"force"`, the default, stretches to `data.shape`. `"fit"` keeps the
#'    proportions and leaves the right or the bottom black. `"shrink"` does too, but never enlarges.
#' @return An [iterator][is.mx.dataiter] with the fields `data` and `label`.
#' @examples
#' logo <- file.path(R.home("doc"), "html", "logo.jpg")
#' if (file.exists(logo) && "jpeg" %in% mx.info()$image.formats) {
#'   list <- tempfile(fileext = ".lst")
#'   records <- tempfile(fileext = ".rec")
#'   writeLines(paste(c(0, 2, 5, 7, 0.1, 0.2, 0.5, 0.9, logo), collapse = "\t"), list)
#'   im2rec(list, "", records, label_width = -1)
#'   iter <- mx.io.ImageDetRecordIter(
#'     path.imgrec = records, data.shape = c(32, 32, 3), batch.size = 1, rand.mirror.prob = 1
#'   )
#'   mx.io.extract(iter, "label")
#' }
#' @export
mx.io.ImageDetRecordIter <- function(...) {
  image_iterator(list(...), for_detection = TRUE)
}

image_iterator <- function(options, for_detection) {
  known <- names(native$image_parameters(for_detection))
  options <- known_options(options, c(known, "fileEncoding"))
  if (is.null(options[["seed"]])) draw_seed()
  make <- if (for_detection) native$iterator_over_detections else native$iterator_over_images
  handle <- make(options[names(options) != "fileEncoding"], options[["fileEncoding"]])
  wrap_iterator(handle, "Rcpp_MXNativeDataIter")
}
