# This package's half of images.py: it packs the images, and reads each case's batch.
# Usage: Rscript tools/oracle/images.R FOLDER
library(mxnet)
setwd(commandArgs(TRUE)[[1]])

im2rec("all.lst", "", "ours-jpeg.rec")
im2rec("all.lst", "", "ours-grey.rec", color_mode = 0, new_size = 24)
im2rec("all.lst", "", "ours-png.rec", encoding = ".png", color_mode = -1, center_crop = 1)
im2rec("all.lst", "", "ours-unchanged.rec", unchanged = 1)
im2rec("boxes.lst", "", "ours-boxes.rec", label_width = -1, unchanged = 1)

cases <- jsonlite::read_json("cases.json", simplifyVector = TRUE, simplifyDataFrame = FALSE)
for (i in seq_along(cases)) {
  params <- cases[[i]]$params
  params$data_shape <- rev(params$data_shape)
  iter <- do.call(paste0("mx.io.", cases[[i]]$iterator), c(params, verbose = FALSE))
  stopifnot(iter$iter.next())
  mx.nd.save(iter$value(), sprintf("%d.batch", i))
}

defaults <- lapply(
  c(ImageRecordIter = FALSE, ImageDetRecordIter = TRUE), mxnet:::native$image_parameters
)
jsonlite::write_json(defaults, "defaults.json", auto_unbox = TRUE)
