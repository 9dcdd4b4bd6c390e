skip_without_images <- function() {
  has_both <- all(c("jpeg", "png") %in% native$image_formats())
  testthat::skip_if_not(has_both, "libjpeg or libpng is missing.")
}

big_endian <- function(x, size = 4) {
  writeBin(as.integer(x), raw(), size = size, endian = "big")
}

read_bytes <- function(file) {
  readBin(file, "raw", file.size(file))
}

# R has no function for it, but a gzip file ends with the checksum and the size.
crc32 <- function(bytes) {
  file <- withr::local_tempfile()
  connection <- gzfile(file, "wb")
  writeBin(bytes, connection)
  close(connection)
  rev(utils::tail(read_bytes(file), 8)[1:4])
}

png_chunk <- function(type, body) {
  named <- c(charToRaw(type), body)
  c(big_endian(length(body)), named, crc32(named))
}

# `pixels` has dim c(width, height, channels). The header may claim another size. `before` and
# `after` are chunks to put around the pixels.
png_bytes <- function(pixels, size = dim(pixels)[1:2], bits = 8, before = NULL, after = NULL) {
  levels <- c(aperm(pixels, c(3, 1, 2)))
  if (bits == 16) levels <- rbind(levels %/% 256, levels %% 256)
  rows <- rbind(0, matrix(levels, ncol = dim(pixels)[[2]]))
  type <- c(0, 4, 2, 6)[[dim(pixels)[[3]]]]
  c(
    as.raw(c(137, 80, 78, 71, 13, 10, 26, 10)),
    png_chunk("IHDR", c(big_endian(size), as.raw(c(bits, type, 0, 0, 0)))), before,
    png_chunk("IDAT", memCompress(as.raw(rows), "gzip")), after, png_chunk("IEND", raw())
  )
}

# Red is `step` times the column and green the row, so a pixel tells where it came from.
ramps <- function(width, height, step = 1, blue = 100) {
  plane <- matrix(0, width, height)
  array(c(step * (row(plane) - 1), step * (col(plane) - 1), plane + blue), c(width, height, 3))
}

# Writes pixels or a file's bytes to a record each, without im2rec().
local_records <- function(images, labels = seq_along(images) - 1, env = parent.frame()) {
  skip_without_images()
  little <- function(x) writeBin(x, raw(), size = 4, endian = "little")
  distinct <- unique(images)
  encoded <- lapply(distinct, function(image) if (is.raw(image)) image else png_bytes(image))
  records <- Map(function(image, label, id) {
    packed <- if (length(label) > 1) as.numeric(label) else numeric()
    body <- c(
      little(length(packed)), little(as.numeric(label[[1]])), little(c(id, 0L, 0L, 0L)),
      little(packed), encoded[[Position(function(x) identical(x, image), distinct)]]
    )
    c(as.raw(c(0x0A, 0x23, 0xD7, 0xCE)), little(length(body)), body, raw(-length(body) %% 4))
  }, images, labels, seq_along(images) - 1L)
  file <- withr::local_tempfile(fileext = ".rec", .local_envir = env)
  writeBin(unlist(records), file)
  file
}

# A folder with "0.png", "1.png" and so on, and "all.lst", whose labels count from 10.
local_image_folder <- function(images, env = parent.frame()) {
  skip_without_images()
  folder <- withr::local_tempdir(.local_envir = env)
  index <- seq_along(images) - 1
  names <- paste0(index, ".png")
  Map(writeBin, lapply(images, png_bytes), file.path(folder, names))
  writeLines(paste(index, index + 10, names, sep = "\t"), file.path(folder, "all.lst"))
  folder
}

jpeg_bytes <- function(pixels) {
  folder <- local_image_folder(list(pixels))
  record <- read_bytes(im2rec(file.path(folder, "all.lst"), folder, file.path(folder, "all.rec")))
  record[33:(8 + readBin(record[5:8], "integer", endian = "little"))]
}

image_iter <- function(file, shape, batch = 1, ...) {
  mx.io.ImageRecordIter(path.imgrec = file, data.shape = shape, batch.size = batch, ...)
}

read_images <- function(...) mx.io.extract(image_iter(...), "data")
read_labels <- function(...) mx.io.extract(image_iter(...), "label")

# `count` augmented copies of one image.
augmented <- function(image, shape, ..., count = 1) {
  drop(read_images(local_records(rep(list(image), count)), shape, count, seed = 1, ...))
}

local_image_file <- function(bytes, env = parent.frame()) {
  skip_without_images()
  file <- withr::local_tempfile(.local_envir = env)
  writeBin(bytes, file)
  file
}

# A folder of noisy 8 x 8 images, whose class is their strongest colour. They brighten with their
# number, which the table has as `light`.
local_photos <- function(each = 20, env = parent.frame()) {
  skip_without_images()
  testthat::skip_if_not_installed("png")
  folder <- withr::local_tempdir(.local_envir = env)
  withr::local_seed(1)
  for (channel in 1:3) {
    class <- file.path(folder, c("red", "green", "blue")[[channel]])
    dir.create(class)
    for (i in seq_len(each)) {
      levels <- stats::runif(192, 0, 0.3) + 0.3 * rep(1:3 == channel, each = 64) + 0.4 * i / each
      png::writePNG(array(levels, c(8, 8, 3)), file.path(class, sprintf("%03d.png", i)))
    }
  }
  cbind(mx.image.folder(folder), light = seq_len(each) / each)
}

# Stands for a pretrained model of images, with random weights and 6 features.
tiny_base <- function() {
  symbol <- mx.symbol.Variable("data") |>
    mx.symbol.Convolution(kernel = c(3, 3), num.filter = 6, name = "conv") |>
    mx.symbol.BatchNorm(fix.gamma = FALSE, name = "norm") |>
    mx.symbol.tanh() |>
    mx.symbol.mean(axis = c(2, 3), name = "output") |>
    mx.symbol.FullyConnected(num.hidden = 2, name = "head")
  shape <- list(data = c(6, 6, 3, 1))
  mx.set.seed(1)
  params <- mx.model.init.params(symbol, shape, NULL, mx.init.Xavier(), mx.cpu())
  parts <- list(
    symbol = symbol, params = c(params$arg.params, params$aux.params), features = "output_output",
    preprocessing = image_preprocessing(c(6, 6), 7, mean = 0.3, std = 0.5), input.shape = shape
  )
  new_pretrained(parts, "Tiny", list(name = "tests/tiny"))
}
