# From images of ramps(): how far the source moves for each pixel along an axis of the result.
slope <- function(images, axis, channel = axis) {
  n <- dim(images)[[axis]]
  far <- if (axis == 1) images[n, 1, channel, ] else images[1, n, channel, ]
  (far - images[1, 1, channel, ]) / (n - 1)
}

expect_spans <- function(x, low, high, within = (high - low) / 10) {
  testthat::expect_lte(max(abs(range(x) - c(low, high))), within)
}

test_that("the crop is central, and mirroring, padding and turning move whole pixels", {
  image <- ramps(9, 6, 20)
  expect_equal(augmented(image, c(4, 3, 3)), image[3:6, 2:4, ])
  expect_equal(augmented(image, c(9, 6, 3), mirror = TRUE), image[9:1, , ])
  framed <- array(7, c(11, 8, 3))
  framed[2:10, 2:7, ] <- image
  expect_equal(augmented(image, c(11, 8, 3), pad = 1, fill.value = 7), framed)
  square <- ramps(6, 6, 20)
  turned <- augmented(square, c(6, 6, 3), rotate = 90, fill.value = 7)
  expect_equal(turned[, 2:6, ], aperm(square, c(2, 1, 3))[, 6:2, ])
  expect_true(all(turned[, 1, ] == 7))
})

test_that("each filter samples where OpenCV's does", {
  row <- array(c(0, 40, 200, 80, 120, 240, 20, 60), c(8, 8, 1))
  halved <- function(method) augmented(row, c(4, 4, 1), resize = 4, inter.method = method)[, 1]
  expect_equal(halved(0), c(0, 200, 120, 20))
  expect_equal(halved(1), c(20, 140, 180, 40))
  expect_equal(halved(2), c(5, 151, 204, 19))
  quartered <- augmented(row, c(2, 2, 1), resize = 2, inter.method = 3)
  expect_equal(quartered[, 1], c(80, 110))
  expect_equal(augmented(row, c(2, 2, 1), resize = 2, inter.method = 9), quartered)
  expect_equal(augmented(row, c(16, 1, 1))[1:5], c(0, 10, 30, 80, 160))
  lanczos <- augmented(ramps(20, 20, 12), c(8, 8, 3), resize = 10, inter.method = 4)
  expect_equal(lanczos[, 1, 1], 30 + 24 * 0:7)
})

test_that("random crops and mirrors take every place", {
  images <- augmented(ramps(6, 5), c(4, 4, 3), rand.crop = TRUE, rand.mirror = TRUE, count = 100)
  expect_equal(nrow(unique(t(images[1, 1, 1:2, ]))), 12)
  expect_setequal(slope(images, 1), c(-1, 1))
})

test_that("random geometry spans its ranges", {
  draw <- function(...) augmented(ramps(64, 64, 4), c(16, 16, 3), ..., count = 150) / 4
  expect_spans(slope(draw(min.random.scale = 0.5), 1), 1, 2)
  expect_spans(slope(draw(max.shear.ratio = 0.5), 2, channel = 1), -0.5, 0.5)
  expect_spans(slope(draw(max.rotate.angle = 30), 1, channel = 2), -0.5, 0.5)
  expect_spans(slope(draw(min.crop.size = 16, max.crop.size = 48), 1), 1, 3)
  stretched <- draw(max.aspect.ratio = 0.5)
  expect_spans(slope(stretched, 1) / slope(stretched, 2), 0.5, 1.5)
  crops <- draw(random.resized.crop = TRUE, min.random.area = 0.25, max.random.area = 0.5)
  expect_spans(slope(crops, 1) * slope(crops, 2) / 16, 0.25, 0.5)
  expect_equal(dim(draw(min.crop.size = 99, max.crop.size = 99)), c(16, 16, 3, 150))
})

test_that("random colour spans its ranges, and leaves alpha alone", {
  draw <- function(..., count = 200) {
    pixels <- augmented(array(c(150, 100, 50, 9), c(1, 1, 4)), c(1, 1, 4), ..., count = count)
    expect_true(all(pixels[4, ] == 9))
    pixels
  }
  expect_spans(draw(brightness = 0.2)[1, ], 120, 180)
  expect_spans(draw(contrast = 0.5)[1, ], 130, 170)
  expect_spans(draw(saturation = 0.5)[3, ], 20, 80)
  expect_spans(draw(random.h = 10)[2, ], 67, 133)
  expect_spans(draw(random.l = 20)[2, ], 80, 120)
  expect_spans(draw(random.s = 51)[1, ], 130, 170)
  expect_equal(stats::sd(draw(pca.noise = 0.1, count = 2000)[2, ]), 3.2, tolerance = 0.05)
  grey <- function(...) augmented(array(150, c(1, 1, 1)), c(1, 1, 1), mean.r = 50, ..., count = 200)
  expect_spans(grey(max.random.contrast = 0.2), 80, 120)
  expect_spans(grey(max.random.illumination = 10, scale = 2), 180, 220)
  expect_spans(grey(random.l = 20, random.h = 9, saturation = 1), 80, 120)
})

detect <- function(file, shape, batch = 1, ...) {
  iter <- mx.io.ImageDetRecordIter(
    path.imgrec = file, data.shape = shape, batch.size = batch, seed = 1, ...
  )
  iter$iter.next()
  lapply(iter$value(), as.array)
}

test_that("labels for detection are padded to the longest, after the image's size", {
  one <- c(2, 5, 1, 0.125, 0.25, 0.5, 0.75)
  two <- c(one, 3, 0, 0, 1, 1)
  file <- local_records(rep(list(ramps(8, 4, 20)), 3), list(one, two, c(2, 5)))
  expect_equal(detect(file, c(6, 6, 3), 3)$label, cbind(
    c(3, 6, 6, 7, one, rep(-1, 5)), c(3, 6, 6, 12, two), c(3, 6, 6, 2, 2, 5, rep(-1, 10))
  ))
  mirrored <- detect(file, c(8, 4, 3), rand.mirror.prob = 1, label.pad.width = 8)
  expect_equal(drop(mirrored$label), c(3, 4, 8, 7, 2, 5, 1, 0.5, 0.25, 0.875, 0.75, -1))
  expect_equal(drop(mirrored$data), ramps(8, 4, 20)[8:1, , ])
  expect_equal(detect(file, c(16, 16, 3), resize.mode = "fit")$label[2:3], c(8, 16))
  shrunk <- detect(file, c(16, 16, 3), resize.mode = "shrink")$data
  expect_equal(c(shrunk[1:8, 1:4, , 1], sum(shrunk)), c(ramps(8, 4, 20), sum(ramps(8, 4, 20))))

  expect_error(detect(file, c(6, 6, 3), 2, label.pad.width = 8), "record 2: It has 12 labels")
  expect_error(detect(file, c(6, 6, 3), min.crop.scales = 1:2 / 4), "one value")
  for (bad in list(3, c(2, 5, 1), c(9, 5), c(2, 0), c(NaN, 5))) {
    expect_error(detect(local_records(list(ramps(2, 2)), list(bad)), c(2, 2, 3)), "not for detect")
  }
})

test_that("boxes follow their objects through mirroring, padding and cropping", {
  image <- array(0, c(40, 40, 1))
  image[11:20, 21:35, ] <- 255
  file <- local_records(rep(list(image), 60), rep(list(c(2, 5, 1, c(10, 20, 20, 35) / 40)), 60))
  batch <- detect(
    file, c(50, 50, 1), 60, rand.mirror.prob = 0.5, rand.pad.prob = 0.5, max.pad.scale = 2,
    fill.value = 0, rand.crop.prob = 1, num.crop.sampler = 2, min.crop.scales = c(0.3, 0.6),
    min.crop.aspect.ratios = 0.5, max.crop.aspect.ratios = 2, min.crop.object.coverages = 0.5
  )
  found <- apply(batch$data > 127, 4, function(lit) {
    places <- which(lit[, , 1], arr.ind = TRUE)
    c(apply(places, 2, min) - 1, apply(places, 2, max)) / 50
  })
  expect_lte(max(abs(found - batch$label[8:11, ])), 1 / 50)
  expect_gt(nrow(unique(t(found))), 50)
})

test_that("a crop drops the objects that it leaves out, but never all", {
  corners <- c(2, 5, 1, 0, 0, 0.3, 0.3, 2, 0.7, 0.7, 1, 1)
  file <- local_records(rep(list(ramps(40, 40)), 40), rep(list(corners), 40))
  for (mode in c("center", "overlap")) {
    batch <- detect(
      file, c(20, 20, 3), 40,
      rand.crop.prob = 1, min.crop.scales = 0.5, max.crop.scales = 0.5, crop.emit.mode = mode
    )
    is_cropped <- slope(batch$data, 1) == 1
    expect_gt(mean(is_cropped), 0.8)
    expect_equal(batch$label[4, ], ifelse(is_cropped, 7, 12))
    expect_equal(batch$label[7, ], ifelse(batch$data[1, 1, 1, ] < 10, 1, 2))
  }
})
