numbered <- function(count) lapply(seq_len(count), function(i) ramps(8, 6, 20, blue = i))

epoch_of <- function(iter) {
  iter$reset()
  batches <- list()
  while (iter$iter.next()) batches <- c(batches, list(lapply(iter$value(), as.array)))
  batches
}

test_that("batches hold the pixels and labels, and the last is padded with the first", {
  images <- numbered(5)
  iter <- image_iter(local_records(images), c(8, 6, 3), 3)
  expect_s3_class(iter, "Rcpp_MXNativeDataIter")
  expect_error(iter$value(), "not at a batch", class = "mxnet_error_argument")
  expect_equal(mx.io.extract(iter, "data"), simplify2array(images))
  expect_true(iter$iter.next() && iter$num.pad() == 0 && iter$iter.next())
  expect_equal(list(as.array(iter$value()$label), iter$num.pad()), list(c(3, 4, 0), 1))
  expect_false(iter$iter.next() || iter$iter.next())
  expect_equal(epoch_of(image_iter(local_records(images[1:2]), c(8, 6, 3), 5))[[1]]$label, 0:4 %% 2)
})

test_that("any image gives any number of channels", {
  pixel <- function(...) array(c(...), c(1, 1, ...length()))
  file <- local_records(list(pixel(9), pixel(9, 7), pixel(200, 100, 50), pixel(200, 100, 50, 7)))
  expect_equal(drop(read_images(file, c(1, 1, 1))), c(9, 9, 124, 124))
  rgba <- cbind(c(9, 9, 9, 255), c(9, 9, 9, 7), c(200, 100, 50, 255), c(200, 100, 50, 7))
  expect_equal(drop(read_images(file, c(1, 1, 4))), rgba)
  expect_equal(drop(read_images(file, c(1, 1, 3))), rgba[1:3, ])
  file <- local_records(list(jpeg_bytes(pixel(200, 100, 50))))
  expect_lte(max(abs(drop(read_images(file, c(1, 1, 4))) - rgba[, 3])), 1)
  expect_equal(drop(read_images(file, c(1, 1, 1))), 124)
})

test_that("a photo is turned upright by its Exif tag", {
  bytes <- jpeg_bytes(ramps(16, 8, 10))
  tagged <- function(orientation) {
    exif <- c(
      charToRaw("Exif"), raw(2), charToRaw("MM"),
      big_endian(c(42, 0, 8, 1, 0x112, 3, 0, 1, orientation, 0, 0, 0), 2)
    )
    c(bytes[1:2], as.raw(c(0xFF, 0xE1)), big_endian(length(exif) + 2, 2), exif, bytes[-(1:2)])
  }
  stored <- augmented(bytes, c(16, 8, 3))
  expect_equal(augmented(tagged(3), c(16, 8, 3)), stored[16:1, 8:1, ])
  expect_equal(augmented(tagged(6), c(8, 16, 3)), aperm(stored, c(2, 1, 3))[8:1, , ])
})

test_that("labels come from the records or from a list", {
  file <- local_records(numbered(2), list(1:3, 4:6))
  expect_equal(read_labels(file, c(8, 6, 3), label.width = 3), matrix(1:6, 3))
  expect_error(read_labels(file, c(8, 6, 3)), "3 label.* is 1", class = "mxnet_error_shape")
  list <- withr::local_tempfile(lines = c("1\t0.5\tb.png", "0\t7\ta.png"))
  expect_equal(as.vector(read_labels(file, c(8, 6, 3), path.imglist = list)), c(7, 0.5))
  writeLines("0\t7\ta.png", list)
  expect_error(read_labels(file, c(8, 6, 3), path.imglist = list), "index, 1, is not in")
  writeLines(c("0\t7\ta.png", "0\t8\tb.png"), list)
  expect_error(image_iter(file, c(8, 6, 3), path.imglist = list), "line 2.*other labels")
})

test_that("parts are equal, and together hold each image once", {
  file <- local_records(numbered(10))
  parts <- lapply(0:3, function(i) {
    read_labels(file, c(8, 6, 3), 2, num.parts = 4, part.index = i, shuffle = TRUE)
  })
  expect_equal(range(lengths(parts)), 2:3)
  expect_equal(sort(unlist(parts)), 0:9)
  expect_error(image_iter(file, c(8, 6, 3), num.parts = 11), "only 10 images")
  expect_error(image_iter(file, c(8, 6, 3), part.index = 1), "counts from 0")
})

test_that("the seed fixes every epoch, whatever the threads and the buffer", {
  file <- local_records(numbered(23))
  before <- native$threads_get()
  withr::defer(mx.set.num.threads(before))
  epochs <- function(threads, ...) {
    mx.set.num.threads(threads)
    iter <- image_iter(
      file, c(4, 4, 3), 4, shuffle = TRUE, rand.crop = TRUE, rand.mirror = TRUE,
      max.rotate.angle = 20, brightness = 0.3, inter.method = 10, ...
    )
    list(epoch_of(iter), epoch_of(iter))
  }
  labels <- function(epoch) unlist(lapply(epoch, `[[`, "label"))[1:23]
  first <- epochs(1, seed = 1)
  expect_identical(epochs(4, seed = 1), first)
  expect_identical(epochs(2, seed = 1, prefetch.buffer = 0), first)
  expect_setequal(labels(first[[2]]), 0:22)
  expect_false(identical(labels(first[[1]]), labels(first[[2]])))
  expect_false(identical(labels(epochs(1, seed = 2)[[1]]), labels(first[[1]])))
  other <- epochs(1, seed = 1, seed.aug = 5)
  expect_identical(labels(other[[1]]), labels(first[[1]]))
  expect_false(identical(other, first))
})

test_that("a reset in mid-epoch goes back to the first image", {
  iter <- image_iter(local_records(numbered(20)), c(8, 6, 3), 2)
  whole <- epoch_of(iter)
  for (batches in c(1, 3, 10)) {
    iter$reset()
    for (i in seq_len(batches)) iter$iter.next()
    expect_identical(epoch_of(iter), whole)
  }
})

test_that("pixels are normalised by channel", {
  image <- ramps(3, 2, 10)
  expect_equal(
    augmented(image, c(3, 2, 3), mean.r = 1, mean_g = 2, mean.b = 4, std.g = 4, scale = 0.5),
    (image - rep(c(1, 2, 4), each = 6)) / rep(c(2, 8, 2), each = 6)
  )
  expect_equal(augmented(image, c(3, 2, 3), mean.r = 9, scale = 2, dtype = "uint8"), image)
})

test_that("a mean image is computed when absent, from raw pixels of every part", {
  images <- numbered(4)
  file <- local_records(images)
  mean <- withr::local_tempfile()
  expect_message(
    part <- read_images(file, c(8, 6, 3), mean.img = mean, scale = 2, mirror = TRUE, num.parts = 2),
    "mean of 4 images"
  )
  expect_equal(lapply(mx.nd.load(mean), as.array), list(mean_img = Reduce(`+`, images) / 4))
  expect_equal(part[1, 1, , ], cbind(c(0, 0, -3), c(0, 0, -1)))

  mx.nd.save(mx.nd.ones(c(8, 6, 3)), mean)
  expect_silent(shifted <- read_images(file, c(8, 6, 3), mean.img = mean))
  expect_equal(shifted, simplify2array(images) - 1)
  expect_error(
    image_iter(file, c(4, 6, 3), mean.img = mean), "dim 8 x 6 x 3, but `data.shape` is 4 x 6 x 3",
    class = "mxnet_error_shape"
  )
})

test_that("a damaged file is an error that names it", {
  file <- local_records(numbered(3))
  bytes <- read_bytes(file)
  refuses <- function(damaged, message) {
    writeBin(damaged, file)
    error <- expect_error(image_iter(file, c(8, 6, 3)), message, class = "mxnet_error_file")
    expect_match(conditionMessage(error), basename(file), fixed = TRUE)
  }
  refuses(utils::head(bytes, -9), "cut short")
  refuses(replace(bytes, 5:8, as.raw(c(255, 255, 255, 31))), "cut short")
  refuses(bytes[-1], "not a RecordIO file")
  refuses(raw(), "not 0")
  writeBin(bytes, file)
  index <- withr::local_tempfile(lines = c("0\t0", "1\t100000"))
  expect_error(image_iter(file, c(8, 6, 3), path.imgidx = index), "does not fit")
})

test_that("a damaged image is a silent error that names its record, and reading goes on", {
  image <- ramps(40, 40, 5)
  jpeg <- jpeg_bytes(image)
  frame <- grepRaw(as.raw(c(0xFF, 0xC0)), jpeg, fixed = TRUE)
  file <- local_records(list(
    utils::head(jpeg, -60), utils::head(png_bytes(image), -60), charToRaw("GIF89a"),
    png_bytes(image, size = c(1e6, 1e6)), replace(jpeg, frame + 5:8, as.raw(0xF0)),
    utils::head(jpeg, -2), append(jpeg, as.raw(1:3), frame - 1)
  ))
  script <- withr::local_tempfile(lines = c(
    "iter <- mxnet::mx.io.ImageRecordIter(",
    "  path.imgrec = commandArgs(TRUE), data.shape = c(8, 8, 3), batch.size = 1)",
    "for (i in 1:8) cat(tryCatch(iter$iter.next(), mxnet_error_file = conditionMessage), '\\n')"
  ))
  withr::local_envvar(R_LIBS = paste(.libPaths(), collapse = .Platform$path.sep), R_TESTS = "")
  printed <- system2(
    file.path(R.home("bin"), "Rscript"), shQuote(c("--vanilla", script, file)), TRUE, TRUE
  )
  expected <- c(
    "record 1: Bad JPEG", "record 2: Bad PNG", "record 3: It is neither",
    "record 4: .*not 1000000 x 1000000", "record 5: .*not 61680 x 61680", "TRUE", "TRUE", "FALSE"
  )
  expect_length(printed, length(expected))
  Map(expect_match, printed, expected)
})

test_that("bad parameters are errors, and unknown ones warnings", {
  file <- local_records(numbered(1))
  expect_warning(image_iter(file, c(8, 6, 3), rand = TRUE), "Ignoring `rand`")
  expect_error(image_iter(file, c(3, 8, 6)), "not 3 x 8 x 6", class = "mxnet_error_shape")
  expect_error(image_iter(NULL, c(8, 6, 3)), "`path.imgrec`.* is required")
  expect_error(image_iter(file, c(2^20, 2^20, 3), 10), class = "mxnet_error_memory")
  for (bad in list(
    list(batch = 0), list(inter.method = 5), list(min.random.scale = 2), list(max.crop.size = 4),
    list(pad = -1), list(scale = NA), list(mean.img = 1), list(label.width = 0)
  )) {
    arguments <- c(list(file, c(8, 6, 3)), bad)
    expect_error(do.call(image_iter, arguments), class = "mxnet_error_argument")
  }
})

test_that("a network learns from augmented images", {
  stripes <- array(rep(c(0, 0, 255, 255), 25), c(10, 10, 1))
  file <- local_records(rep(list(stripes, aperm(stripes, c(2, 1, 3))), 15), rep(0:1, 15))
  iter <- image_iter(file, c(8, 8, 1), 8, rand.crop = TRUE, mean.r = 128, scale = 1 / 128, seed = 1)
  net <- mx.symbol.Convolution(mx.symbol.Variable("data"), kernel = c(3, 3), num.filter = 8)
  net <- mx.symbol.FullyConnected(mx.symbol.Activation(net, act.type = "relu"), num.hidden = 2)
  mx.set.seed(1)
  model <- mx.model.FeedForward.create(
    mx.symbol.SoftmaxOutput(net), iter,
    num.round = 20, learning.rate = 0.1, initializer = mx.init.Xavier(), verbose = FALSE
  )
  expect_equal(max.col(t(predict(model, iter))) - 1, rep(0:1, 15))
})

test_that("live threads survive a fork, unloading and q(), and set.seed() fixes the order", {
  skip_on_os("windows")
  seen <- in_new_process(file = local_records(numbered(40)), task = function(file) {
    begin <- function() {
      mxnet::mx.set.num.threads(3)
      set.seed(1)
      iter <- mxnet::mx.io.ImageRecordIter(
        path.imgrec = file, data.shape = c(8, 6, 3), batch.size = 2, resize = 300, shuffle = TRUE
      )
      iter$iter.next()
      iter
    }
    rest <- function(...) {
      labels <- NULL
      while (iter$iter.next()) labels <- c(labels, as.array(iter$value()$label))
      labels
    }
    iter <- begin()
    results <- c(parallel::mclapply(1:2, rest, mc.cores = 2), list(rest()))
    iter <- begin()
    dropped <- parallel::mccollect(parallel::mcparallel(iter$reset()))
    results <- c(results, list(rest()))
    iter <- begin()
    unloadNamespace("mxnet")
    assign("alive", begin(), globalenv())
    list(results = results, dropped = length(dropped))
  })
  expect_length(seen$results[[1]], 38)
  expect_identical(seen$results, rep(seen$results[1], 4))
  expect_equal(seen$dropped, 1)
})

test_that("a 16-bit PNG keeps its precision, through im2rec() too", {
  levels <- array(c(0:5, 4097, 65535), c(4, 2, 1))
  file <- local_records(list(png_bytes(levels, bits = 16)))
  expect_equal(c(read_images(file, c(4, 2, 1), scale = 257)), c(levels), tolerance = 1e-6)
  expect_equal(max(read_images(file, c(4, 2, 1))), 255)
  expect_equal(
    c(read_images(file, c(4, 2, 4), scale = 257)), c(rep(levels, 3), rep(65535, 8)),
    tolerance = 1e-6
  )

  folder <- local_image_folder(list(levels %% 256))
  writeBin(png_bytes(levels, bits = 16), file.path(folder, "0.png"))
  packed <- im2rec(file.path(folder, "all.lst"), folder, file.path(folder, "all.rec"), new_size = 4,
    inter_method = 0
  )
  doubled <- levels[rep(1:4, each = 2), rep(1:2, each = 2), ]
  expect_equal(round(c(read_images(packed, c(8, 4, 1), scale = 257))), c(doubled))
})

test_that("augmentation means the same in 16 bits as in 8", {
  pixels <- ramps(12, 10, step = 20)
  deep <- png_bytes(pixels * 257, bits = 16)
  settings <- list(
    list(resize = 7), list(rotate = 30, fill.value = 9), list(pad = 4, rand.crop = TRUE),
    list(mirror = TRUE, random.h = 30, random.s = 40), list(brightness = 0.5), list(contrast = 0.5),
    list(saturation = 0.5), list(pca.noise = 0.5)
  )
  for (setting in settings) {
    read <- function(image) do.call(augmented, c(list(image, c(6, 6, 3)), setting))
    expect_lte(max(abs(read(deep) - read(pixels))), 0.51, label = toString(names(setting)))
  }
})

test_that("a PNG is turned upright by its Exif tag, wherever that is", {
  pixels <- array(1:6, c(3, 2, 1))
  # One entry: the orientation is 6, a quarter turn clockwise.
  exif <- png_chunk("eXIf", c(charToRaw("MM"), big_endian(c(42, 0, 8, 1, 0x112, 3, 0, 1, 6, 0), 2)))
  read <- function(...) c(read_images(local_records(list(png_bytes(...))), c(2, 3, 1)))
  upright <- c(4, 1, 5, 2, 6, 3)
  expect_equal(read(pixels, before = exif), upright)
  expect_equal(read(pixels, after = exif), upright)
  expect_equal(read(pixels * 257, bits = 16, before = exif), upright)
})
