# Fits pretrained models with mx.fit()'s defaults, frozen and whole, and scores each saved fit in a
# new process. For images, PyTorch follows the same recipe. Run it through fine-tuning.sh.
# Usage: fine-tuning.sh [images | text] [SEED] [IMAGE_SIZE], by default both, 1 and 64.
library(mxnet)

arguments <- replace(c("both", "1", "64"), seq_along(commandArgs(TRUE)), commandArgs(TRUE))
seed <- as.integer(arguments[[2]])
image_size <- as.integer(arguments[[3]])

write_fashion <- function(part, count) {
  data <- Sys.getenv("FASHION_MNIST", "/usr/share/datasets/fashion-mnist")
  batches <- mx.io.MNISTIter(
    image = file.path(data, paste0(part, "-images-idx3-ubyte.gz")),
    label = file.path(data, paste0(part, "-labels-idx1-ubyte.gz")),
    batch.size = count, shuffle = FALSE, silent = TRUE
  )
  batches$iter.next()
  batch <- lapply(batches$value(), as.array)
  folder <- tempfile(part)
  for (class in 0:9) dir.create(file.path(folder, class), recursive = TRUE)
  for (i in seq_len(count)) {
    file <- file.path(folder, batch$label[[i]], sprintf("%05d.jpg", i))
    jpeg::writeJPEG(t(batch$data[, , 1, i]) * 256 / 255, file, quality = 0.95)
  }
  folder
}

accuracy_in_new_process <- function(fit, test) {
  file <- tempfile()
  saveRDS(list(fit = fit, test = test), file, compress = FALSE)
  code <- "with(readRDS(commandArgs(TRUE)), cat(mean(predict(fit, test) == test$class)))"
  options <- shQuote(c("-e", "library(mxnet)", "-e", code, file))
  as.numeric(system2(file.path(R.home("bin"), "Rscript"), options, stdout = TRUE))
}

report <- function(what, accuracy, seconds) {
  cat(sprintf("%-28s %5.1f%% right, fitted in %3.0f s\n", what, 100 * accuracy, seconds), sep = "")
}

fit_both_ways <- function(what, formula, train, test, base) {
  for (freeze in c(TRUE, FALSE)) {
    set.seed(seed)
    held <- seq(10, nrow(train), by = 10)
    time <- system.time({
      fit <- mx.fit(formula, train, base = base, freeze = freeze, validation.rows = held)
    })
    kind <- if (freeze) "frozen" else "fine-tuned"
    report(paste(what, kind), accuracy_in_new_process(fit, test), time[["elapsed"]])
  }
}

compare_images <- function() {
  name <- "timm/resnet18.a1_in1k"
  folders <- c(write_fashion("train", 2000), write_fashion("t10k", 5000))
  base <- mx.pretrained(name, image.size = image_size)
  tables <- lapply(folders, mx.image.folder)
  fit_both_ways("images, mxnet,", class ~ file, tables[[1]], tables[[2]], base)
  peer <- c("-B", "tools/bench/fine_tuning.py", name, folders, image_size, seed)
  # R's library path can give one Python the shared library of another.
  python <- Sys.getenv("MXNET_BENCH_PYTHON")
  lines <- system2(python, shQuote(peer), stdout = TRUE, env = "LD_LIBRARY_PATH=")
  found <- utils::read.table(text = lines, col.names = c("kind", "accuracy", "seconds"))
  report(paste("images, PyTorch,", found$kind), found$accuracy, found$seconds)
}

# Which of R's own packages does a help page belong to, by its title?
classify_titles <- function() {
  packages <- c("base", "stats", "utils", "graphics", "grid", "methods")
  pages <- utils::hsearch_db(package = packages)$Base
  titles <- data.frame(title = pages$Title, class = factor(pages$Package))
  is_test <- seq_len(nrow(titles)) %% 3 == 0
  cat(sprintf(
    "text: %d titles to fit and %d to test, %.0f%% of them in the largest class\n",
    sum(!is_test), sum(is_test), 100 * max(proportions(table(titles$class[is_test])))
  ))
  base <- mx.pretrained("sentence-transformers/all-MiniLM-L6-v2")
  fit_both_ways("text, mxnet,", class ~ title, titles[!is_test, ], titles[is_test, ], base)
}

if (arguments[[1]] != "text") compare_images()
if (arguments[[1]] != "images") classify_titles()
