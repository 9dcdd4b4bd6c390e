local_folder <- function(contents, env = parent.frame()) {
  folder <- withr::local_tempdir(.local_envir = env)
  for (name in names(contents)) {
    file <- paste0(folder, "/", name)
    dir.create(dirname(file), showWarnings = FALSE, recursive = TRUE)
    writeBin(contents[[name]], file)
  }
  folder
}

all_images <- function(names) {
  stats::setNames(rep(list(png_bytes(ramps(2, 2))), length(names)), names)
}

test_that("images are listed by their contents, with the first folder as their class", {
  images <- c("Zebra/A.JPG", "cat/2020/b.png", "cat/no extension", "loose.png")
  skipped <- c("cat/._b.png", ".thumbnails/a.png", "cat/@eaDir/b.png/thumb.png")
  clutter <- list(`cat/Thumbs.db` = as.raw(1:9), .DS_Store = raw(9), `dog/notes.txt` = raw())
  folder <- local_folder(c(all_images(c(images, skipped)), clutter))
  expect_silent(photos <- mx.image.folder(paste0(folder, "/")))
  expect_identical(photos, data.frame(
    file = file.path(folder, images),
    class = factor(c("Zebra", "cat", "cat", NA), c("Zebra", "cat"))
  ))
})

test_that("names may have any characters", {
  skip_without_images()
  skip_if_not(l10n_info()$`UTF-8`)
  names <- c("caf\u00e9/\u732b 1.png", "\u72ac/a[1]%s.png")
  # Only Linux takes a name that is in another encoding.
  is_linux <- Sys.info()[["sysname"]] == "Linux"
  folder <- local_folder(all_images(names))
  if (is_linux) writeBin(png_bytes(ramps(2, 2)), paste0(folder, rawToChar(as.raw(c(47, 255)))))
  photos <- mx.image.folder(folder)
  expect_identical(levels(photos$class)[[2]], "\u72ac")
  expect_identical(nrow(mx.embed(tiny_base(), photos)), 2L + is_linux)
})

test_that("images that cannot be read are named, and a folder of the wrong kind is refused", {
  others <- list(`a/2.HEIC` = raw(20), `a/3.jpg` = charToRaw("RIFF1234WEBP"), `a/4.jpg` = raw())
  folder <- local_folder(c(all_images("a/1.png"), others))
  expect_warning(photos <- mx.image.folder(folder), "3 files .*2.HEIC.*3.jpg.*4.jpg")
  expect_identical(basename(photos$file), "1.png")

  parts <- local_folder(all_images(c("training_set/a/1.png", "seg_test/a/1.png")))
  expect_error(mx.image.folder(parts), "parts of a data set")
  folder <- local_folder(all_images(c("train/a/1.png", "train/b/1.png", "test/a/1.png")))
  expect_error(mx.image.folder(folder), "parts of a data set.*/train\"")
  vehicles <- local_folder(all_images(c("train/steam/1.png", "car/1.png")))
  expect_identical(levels(mx.image.folder(vehicles)$class), c("car", "train"))
  expect_error(mx.image.folder(local_folder(list())), "no JPEG or PNG", class = "mxnet_error_file")
  expect_error(mx.image.folder(file.path(folder, "none")), "no folder", class = "mxnet_error_file")
})
