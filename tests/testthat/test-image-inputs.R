# What the network gets for these files or images.
prepared <- function(x, size, ..., augment = NULL) {
  preprocessing <- image_preprocessing(size, ...)
  preprocessing$augment <- augment
  x <- check_inputs(preprocessing, x, "x")
  source <- input_source(preprocessing, x, length(x), shuffle = !is.null(augment))
  drop(mx.io.extract(source$iter, "data")) * 255
}

noise <- function(width, height, channels = 3, levels = 256) {
  array(sample(levels, width * height * channels, TRUE) - 1, c(width, height, channels))
}

test_that("pixels reach the network as width by height by RGB, normalised", {
  pixels <- noise(5, 4)
  file <- local_image_file(png_bytes(pixels))
  expect_equal(prepared(file, c(5, 4)), pixels, tolerance = 1e-6)
  expected <- sweep(sweep(pixels / 255, 3, c(0.1, 0.5, 0.9)), 3, c(1, 2, 4), "/")
  found <- prepared(file, c(5, 4), mean = c(0.1, 0.5, 0.9), std = c(1, 2, 4))
  expect_equal(found / 255, expected, tolerance = 1e-5)
})

test_that("resizing gives what Pillow does", {
  # Pillow 13's Image.resize(), of 9 x 7 grey pixels, to 4 x 3 and to 2 x 8.
  file <- local_image_file(png_bytes(array((1:63)^2 %% 251, c(9, 7, 1))))
  answers <- list(
    nearest = c(
      121, 169, 225, 38, 88, 208, 85, 221, 201, 142, 91, 48, 9, 49, 144, 5, 190, 123, 147, 152, 147,
      152, 15, 92, 45, 194, 237, 207
    ),
    bilinear = c(
      83, 112, 95, 82, 111, 137, 99, 134, 122, 139, 134, 126, 12, 49, 122, 91, 147, 126, 125, 130,
      105, 110, 113, 107, 137, 141, 140, 152
    ),
    bicubic = c(
      77, 115, 91, 81, 115, 140, 94, 140, 118, 141, 140, 122, 6, 50, 129, 91, 155, 130, 123, 134,
      101, 107, 114, 101, 140, 143, 137, 153
    ),
    box = c(
      57, 94, 79, 65, 114, 123, 89, 143, 112, 164, 145, 122, 11, 58, 146, 85, 142, 150, 99, 125, 99,
      125, 117, 74, 147, 122, 139, 144
    ),
    lanczos = c(
      75, 120, 88, 82, 120, 141, 96, 142, 113, 139, 141, 118, 4, 51, 126, 90, 162, 133, 117, 138,
      98, 103, 116, 97, 141, 146, 135, 156
    )
  )
  for (filter in names(answers)) {
    resized <- lapply(list(c(4, 3), c(2, 8)), prepared, x = file, filter = filter, channels = 1)
    expect_equal(round(unlist(resized)), answers[[filter]], info = filter)
  }
})

test_that("the shorter side is resized, and the middle is cut out as each library does it", {
  file <- local_image_file(png_bytes(ramps(11, 4)))
  expect_equal(prepared(file, c(4, 4), resize = 4)[, 1, 1], 4:7, tolerance = 1e-6)
  expect_equal(prepared(file, c(4, 4), 4, centering = "floor")[, 1, 1], 3:6, tolerance = 1e-6)
  expect_equal(prepared(file, c(2, 2), resize = 4)[1, , 2], 1:2, tolerance = 1e-6)

  file <- local_image_file(png_bytes(noise(31, 50)))
  whole <- prepared(file, c(12, 19), filter = "bicubic")
  expect_equal(prepared(file, c(10, 10), 12, "bicubic"), whole[2:11, 5:14, ])
  expect_error(image_preprocessing(c(8, 8), 6), "cannot be cut", class = "mxnet_error_unsupported")
})

test_that("a strip or a single pixel is an image too", {
  for (size in list(c(1, 1), c(3000, 1), c(1, 3000))) {
    file <- local_image_file(png_bytes(array(77, c(size, 3))))
    expect_equal(range(prepared(file, c(16, 16), 18, "lanczos")), c(77, 77), tolerance = 1e-6)
  }
})

test_that("grey is repeated, colours become grey, and what is transparent is white", {
  grey <- noise(3, 2, 1)
  found <- prepared(local_image_file(png_bytes(grey)), c(3, 2))
  expect_equal(found, array(grey, c(3, 2, 3)), tolerance = 1e-6)
  green <- local_image_file(png_bytes(array(c(0, 200, 0), c(1, 1, 3))))
  expect_equal(prepared(green, c(1, 1), channels = 1), 0.587 * 200, tolerance = 1e-6)
  drawing <- local_image_file(png_bytes(array(c(0, 0, 0, 0, 51, 255), c(3, 1, 2))))
  expect_equal(prepared(drawing, c(3, 1))[, 2], c(255, 204, 0), tolerance = 1e-6)
})

test_that("a photo is turned upright before it is cut", {
  exif <- as.raw(c(77, 77, 0, 42, 0, 0, 0, 8, 0, 1, 1, 18, 0, 3, 0, 0, 0, 1, 0, 6, 0, 0))
  pixels <- noise(6, 4)
  file <- local_image_file(png_bytes(pixels, before = png_chunk("eXIf", exif)))
  expect_equal(prepared(file, c(4, 6)), aperm(pixels, c(2, 1, 3))[4:1, , ], tolerance = 1e-6)
})

test_that("the arrays and rasters of readPNG() and readJPEG() give the file's answer", {
  skip_if_not_installed("png")
  skip_if_not_installed("jpeg")
  expect_same <- function(image, file) {
    expect_identical(prepared(image, c(6, 6), 7, "bicubic"), prepared(file, c(6, 6), 7, "bicubic"))
  }
  for (channels in 1:4) {
    file <- local_image_file(png_bytes(noise(13, 9, channels)))
    expect_same(png::readPNG(file), file)
    expect_same(png::readPNG(file, native = TRUE), file)
    deep <- local_image_file(png_bytes(noise(13, 9, channels, 65536), bits = 16))
    expect_same(png::readPNG(deep), deep)
  }
  expect_same(as.raster(png::readPNG(file)), file)
  expect_same(list(png::readPNG(file), png::readPNG(deep)), c(file, deep))
  for (space in list(NULL, "CMYK")) {
    photo <- jpeg::writeJPEG(noise(9, 13, 3 + length(space)) / 255, color.space = space)
    file <- local_image_file(photo)
    expect_same(jpeg::readJPEG(file), file)
  }
  file <- local_image_file(jpeg::writeJPEG(noise(9, 13, 1)[, , 1] / 255))
  expect_same(jpeg::readJPEG(file), file)
})

test_that("what is no image is refused, and a bad file is named", {
  expect_error(prepared(noise(4, 4), c(2, 2)), "from 0 to 1, but they are from")
  expect_error(prepared(matrix(NA_real_, 2, 2), c(2, 2)), "from 0 to 1")
  expect_error(prepared(array(0, c(4, 4, 3, 1)), c(2, 2)), "not dim 4 x 4 x 3 x 1")
  expect_error(prepared(array(0, c(3, 8, 8)), c(2, 2)), "height x width x channels")
  expect_error(prepared(list(diag(2), "a"), c(2, 2)), "`x[[2]]` must be an image", fixed = TRUE)
  expect_error(prepared(1:3, c(2, 2)), "file names, an image or a list")

  good <- local_image_file(png_bytes(noise(4, 4)))
  expect_error(prepared(c(good, NA), c(2, 2)), "`x[2]` is NA", fixed = TRUE)
  expect_error(prepared(c(good, "no.jpg"), c(2, 2)), "1 file that does not exist: \"no.jpg\"")
  huge <- png_bytes(noise(1, 1), size = c(20000, 20000))
  for (bytes in list(raw(), charToRaw("text"), jpeg_bytes(noise(32, 32))[1:700], huge)) {
    bad <- local_image_file(bytes)
    expect_error(prepared(c(good, bad), c(2, 2)), basename(bad), class = "mxnet_error_file")
  }
  expect_error(prepared(tempdir(), c(2, 2)), basename(tempdir()), class = "mxnet_error_file")
})

test_that("training shuffles images with their labels, and augments by the seed", {
  folder <- local_image_folder(lapply(1:5, function(i) array(i, c(2, 2, 1))))
  files <- file.path(folder, paste0(0:4, ".png"))
  source <- input_source(image_preprocessing(c(1, 1), channels = 1), files, 2, rbind(1:5, 0), TRUE)
  orders <- replicate(6, {
    source$iter$reset()
    seen <- NULL
    while (source$iter$iter.next()) {
      batch <- lapply(source$iter$value(), as.array)
      expect_equal(c(batch$data) * 255, batch$label[1, ], tolerance = 1e-6)
      seen <- c(seen, batch$label[1, ])
    }
    seen[1:5]
  })
  expect_true(all(apply(orders, 2, sort) == 1:5))
  expect_gt(ncol(unique(orders, MARGIN = 2)), 1)

  copies <- rep(local_image_file(png_bytes(ramps(200, 100))), 100)
  draw <- function(augment) {
    set.seed(1)
    prepared(copies, c(20, 20), 20, augment = augment)
  }
  crops <- draw("crop")
  expect_identical(draw("crop"), crops)
  widths <- (crops[20, 1, 1, ] - crops[1, 1, 1, ]) * 20 / 19
  heights <- (crops[1, 20, 2, ] - crops[1, 1, 2, ]) * 20 / 19
  expect_true(all(widths * heights > 5700 & widths * heights < 10300))
  expect_true(all(abs(log(widths / heights)) < 0.32))
  expect_gt(diff(range(crops[1, 1, 1, ])), 90)
  mirrored <- draw("mirror")
  expect_setequal(round(mirrored[1, 1, 1, ]), c(52, 147))
})
