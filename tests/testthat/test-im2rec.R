pack <- function(folder, ...) {
  im2rec(file.path(folder, "all.lst"), folder, file.path(folder, "all.rec"), ...)
}

test_that("images come back as they were packed, by the index too", {
  images <- lapply(1:11, function(i) ramps(16, 8, 5, blue = 20 * i))
  folder <- local_image_folder(images)
  expected <- simplify2array(images)
  expect_lte(max(abs(read_images(pack(folder), c(16, 8, 3)) - expected)), 8)
  expect_equal(read_images(pack(folder, encoding = ".png"), c(16, 8, 3)), expected)
  file <- pack(folder, unchanged = 1)
  expect_length(grepRaw(png_bytes(images[[2]]), read_bytes(file), fixed = TRUE), 1)
  labels <- read_labels(file, c(16, 8, 3), path.imgidx = file.path(folder, "all.idx"))
  expect_equal(as.vector(labels), 10:20)
})

test_that("images are cropped, scaled and converted", {
  image <- array(c(ramps(8, 4, 20), rep(9, 32)), c(8, 4, 4))
  folder <- local_image_folder(list(image))
  packed <- function(shape, ...) drop(read_images(pack(folder, encoding = ".png", ...), shape))
  expect_equal(packed(c(4, 2, 3), new_size = 2)[, 1, 1], c(10, 50, 90, 130))
  expect_equal(packed(c(8, 8, 3), center_crop = 1)[c(1, 8), 1, 1], c(40, 100))
  expect_equal(packed(c(8, 4, 4), color_mode = -1), image)
  expect_equal(packed(c(8, 4, 4), color_mode = 0)[1, 1, ], c(11, 11, 11, 255))
  expect_lte(max(abs(read_images(pack(folder, color_mode = -1), c(8, 4, 3))[, , 3, ] - 100)), 20)
  expect_lt(file.size(pack(folder, quality = 5)), file.size(pack(folder, quality = 100)))
})

test_that("labels are packed on request, and parts get their own files", {
  folder <- local_image_folder(rep(list(ramps(2, 2)), 3))
  list <- file.path(folder, "all.lst")
  writeLines(paste(0:2, 1:3, 4:6, "0.png"), list)
  labels <- function(file, ...) read_labels(file, c(2, 2, 3), label.width = 2, ...)
  expect_equal(labels(pack(folder, 2, pack_label = 1)), rbind(1:3, 4:6))
  expect_equal(labels(pack(folder, -1)), rbind(1:3, 4:6))
  expect_equal(labels(pack(folder, 2), path.imglist = list), rbind(1:3, 4:6))
  expect_error(labels(pack(folder, 2)), "pack_label = 1")
  part <- pack(folder, -1, nsplit = 2, partid = 1)
  expect_equal(basename(part), "all.rec.part001")
  expect_equal(labels(part, path.imgidx = paste0(part, ".idx")), rbind(2:3, 5:6))
})

test_that("a list gives the same records however it was saved", {
  folder <- local_image_folder(list(ramps(2, 2), ramps(3, 2)))
  file.rename(file.path(folder, "1.png"), file.path(folder, "my cat, 1.png"))
  table <- data.frame(index = c(1, 1e5), label = c(0.5, 2), path = c("0.png", "my cat, 1.png"))
  list <- file.path(folder, "all.lst")
  records <- function(...) {
    utils::write.table(table, list, row.names = FALSE, ...)
    read_bytes(pack(folder))
  }
  clean <- records(sep = "\t", quote = FALSE, col.names = FALSE)
  expect_identical(records(), clean)
  expect_identical(records(quote = FALSE), clean)
  expect_identical(records(sep = ",", eol = "\r\n"), clean)
  expect_identical(records(sep = "; ", quote = FALSE, eol = ";\n\n"), clean)
  expect_identical(records(sep = ";", dec = ","), clean)
  expect_error(records(sep = "\t", dec = ","), "line 2: .*point for decimals, not \"0,5\"")
  utils::write.table(table, list, sep = "\t")
  expect_error(pack(folder), "line 2: .*Row names", class = "mxnet_error_file")
})

test_that("a bad line or image is named, and the earlier files stay", {
  folder <- local_image_folder(list(ramps(2, 2)))
  list <- file.path(folder, "all.lst")
  before <- read_bytes(pack(folder))
  refuses <- function(line, message) {
    writeLines(c("0\t1\t0.png", line), list)
    expect_error(pack(folder), message, class = "mxnet_error_file")
  }
  refuses("1\t1\tabsent.png", "Line 2 of .*absent.png")
  refuses("1\t1\tall.lst", "Line 2 of .*neither a JPEG nor a PNG")
  refuses("1\tcat\t0.png", "line 2: The label must be a finite number")
  refuses("1\tNaN\t0.png", "line 2: The label must be a finite number")
  refuses("-1\t1\t0.png", "line 2: The index must be a whole number")
  refuses("1\t0.png", "line 2: It must hold an index")
  refuses("1\t1\t\"0.png", "line 2: A quote is not closed")
  expect_identical(read_bytes(file.path(folder, "all.rec")), before)
  expect_setequal(list.files(folder), c("0.png", "all.lst", "all.rec", "all.idx"))

  expect_error(im2rec(list, folder, list), "would replace the list")
  for (bad in list(list(encoding = ".gif"), list(partid = 1), list(quality = NULL))) {
    expect_error(do.call(pack, c(folder, bad)), names(bad), class = "mxnet_error_argument")
  }
})

test_that("a list may have a title, decimal commas, gzip or UTF-16", {
  folder <- local_image_folder(list(ramps(2, 2), ramps(2, 2)))
  records <- file.path(folder, "all.rec")
  labels <- function(text, ...) {
    read_labels(im2rec(local_text(text), folder, records, ...), c(2, 2, 3))
  }
  rows <- c("0;1,5;0.png", "1;2;1.png")
  # data.frame() names a column after its expression.
  expect_equal(c(labels(c('"index";"class";"paste0.i....png.."', rows))), c(1.5, 2))
  expect_equal(labels(c("sep=;", "Photos of 2024", "", "index;label;path", rows)), c(1.5, 2))
  expect_equal(labels(gzipped(rows)), c(1.5, 2))
  wide <- utf16("0\t3\t0.png\r\n1\t4\t1.png\r\n")
  expect_error(labels(wide), "fileEncoding", class = "mxnet_error_file")
  expect_equal(labels(wide, fileEncoding = "UTF-16"), 3:4)
  other <- local_text(utf16("0\t5\t0.png\n1\t6\t1.png"))
  expect_equal(read_labels(records, c(2, 2, 3), path.imglist = other, fileEncoding = "UTF-16"), 5:6)
  expect_error(labels(c("x;1;0.png", rows)), "line 1.*index", class = "mxnet_error_file")
  expect_error(labels(c("label;index;path", "1;0;0.png")), "first column", class = "mxnet_error")
})
