base_fit <- function(..., base = tiny_base()) {
  force(base)
  mx.set.seed(1)
  mx.fit(..., base = base)
}

values_of <- function(params) lapply(params, as.array)

test_that("a head on frozen features learns, and leaves the base as it is", {
  photos <- local_photos()
  base <- tiny_base()
  before <- list.files(tempdir())
  fit <- base_fit(class ~ file, photos, base = base, epochs = 20)
  expect_identical(list.files(tempdir()), before)
  expect_identical(predict(fit, photos), photos$class)
  kept <- setdiff(names(base$arg.params), c("head_weight", "head_bias"))
  expect_identical(values_of(fit$arg.params[kept]), values_of(base$arg.params[kept]))
  expect_identical(values_of(fit$aux.params), values_of(base$aux.params))
  # The former come from the stored features, and the latter from the whole network.
  expect_equal(fitted(fit, "prob"), predict(fit, photos, "prob"), tolerance = 1e-4)
  chances <- fitted(fit, "prob")[cbind(1:60, photos$class)][fit$validation.rows]
  expect_equal(fit$held.out$value, -mean(log(chances)), tolerance = 1e-3)
  expect_equal(mx.hidden.values(fit, photos), mx.embed(base, photos$file), ignore_attr = TRUE)
  expect_output(print(fit), "a head on tests/tiny, 201 parameters.*Images: 6 x 6 x 3")
  expect_identical(last(summary(fit)$output), "3 x 1")
})

test_that("fine-tuning changes the base, is repeatable, and is never worse than the head alone", {
  photos <- local_photos()
  base <- tiny_base()
  weights <- values_of(base$arg.params)
  tune <- function(...) base_fit(light ~ file, photos, base = base, freeze = FALSE, ...)
  fit <- tune(learning.rate = 0.003)
  expect_gt(fit$best.epoch, 0)
  expect_identical(mx.model.history(fit)$epoch, 1:10)
  expect_false(identical(as.array(fit$arg.params$conv_weight), weights$conv_weight))
  expect_identical(values_of(base$arg.params), weights)
  expect_identical(fitted(tune(learning.rate = 0.003)), fitted(fit))
  expect_output(print(fit), "tests/tiny, fine-tuned")

  spoiled <- tune(learning.rate = 3, epochs = 2)
  expect_equal(fitted(spoiled), fitted(base_fit(light ~ file, photos)), tolerance = 1e-4)
  expect_lt(fit$held.out$value, spoiled$held.out$value)
  expect_output(print(spoiled), "The base is unchanged, since none of 2 epochs")
})

test_that("a fit predicts from files, images and tables alike, and in a new process", {
  photos <- local_photos(8)
  fit <- base_fit(class ~ file, photos, freeze = FALSE, epochs = 1)
  expect_identical(fit$settings$augment, "crop")
  files <- photos$file[c(20, 1)]
  expected <- fitted(fit, "prob")[c(20, 1), ]
  images <- lapply(files, png::readPNG)
  for (newdata in list(files, factor(files), data.frame(a = 1, file = files), images)) {
    expect_equal(predict(fit, newdata, "prob"), expected, tolerance = 1e-5)
  }
  expect_equal(predict(fit, images[[1]], "prob")[1, ], expected[1, ], tolerance = 1e-5)
  with_gap <- predict(fit, c(files[[1]], NA, files[[2]]), "prob")
  expect_equal(with_gap, expected[c(1, NA, 2), ], tolerance = 1e-5)
  expect_identical(predict(fit, data.frame(file = NA)), factor(NA, levels(photos$class)))
  expect_identical(dim(predict(fit, photos[0, ], "prob")), c(0L, 3L))
  expect_error(predict(fit, array(0.5, c(6, 6, 3, 1))), "not dim 6 x 6 x 3 x 1")
  expect_error(predict(fit, data.frame(path = files)), "no column \"file\"")
  expect_error(predict(fit, "gone.png"), "gone.png", class = "mxnet_error_file")

  expect_length(grepRaw("001.png", serialize(fit, NULL), fixed = TRUE), 0)
  task <- function(saved, files) {
    library(mxnet)
    predict(unserialize(saved), files, "prob")
  }
  expect_equal(in_new_process(task, serialize(fit, NULL), files), expected, tolerance = 1e-5)
})

test_that("rows, weights, offsets and losses work as they do for a table", {
  photos <- local_photos()
  photos$file[[3]] <- NA
  fit <- base_fit(
    light ~ file, photos,
    loss = "quantile", subset = c(60:2, 5), weights = replace(light, 7, 0), epochs = 30,
    validation.rows = c(10, 30, 50), na.action = na.exclude
  )
  expect_identical(fit$rows, c(60:4, 2L, 5L))
  expect_setequal(fit$validation.rows, c(10, 30, 50))
  expect_equal(fitted(fit), predict(fit, photos[c(60:2, 5), ]), tolerance = 1e-4)
  expect_gt(cor(predict(fit, photos[-3, ])[, "50%"], photos$light[-3]), 0.9)

  photos$shift <- rep(c(0, 100), 30)
  fit <- base_fit(light + shift ~ file + offset(shift), photos, epochs = 30)
  expect_identical(nobs(fit), 59L)
  expect_lt(max(abs(residuals(fit))), 0.3)

  folder <- dirname(dirname(photos$file[[1]]))
  photos$name <- substring(photos$file, nchar(folder) + 2)
  fit <- base_fit(class ~ file.path(folder, name), photos[-3, ], epochs = 10, validation = 0)
  expect_identical(predict(fit, "red/020.png"), photos$class[[60]])
  plain <- base_fit(photos$file[-3], photos$class[-3], epochs = 10, validation = 0)
  expect_identical(predict(plain, photos$file[-3]), fitted(fit))
})

test_that("a fit goes on, frozen or not, and keeps its held-out rows", {
  photos <- local_photos()
  first <- base_fit(light ~ file, photos, epochs = 2)
  still <- mx.fit(light ~ file, photos, start = first, epochs = 1, learning.rate = 0)
  expect_equal(fitted(still), fitted(first), tolerance = 1e-4)
  more <- mx.fit(light ~ file, photos[60:1, ], start = first, base = tiny_base(), epochs = 20)
  expect_lt(more$held.out$value, first$held.out$value)
  expect_setequal(61 - more$validation.rows, first$validation.rows)
  whole <- mx.fit(light ~ file, photos, start = more, freeze = FALSE, epochs = 2)
  expect_identical(mx.model.history(whole)$epoch, 1:24)
  expect_output(print(mx.fit(light ~ file, photos, start = whole, epochs = 1)), "fine-tuned")
  other <- tiny_base()
  other$name <- "tests/other"
  expect_error(mx.fit(light ~ file, photos, start = first, base = other), "`base` differs")
})

test_that("the tidiers and importance take a fit on files", {
  skip_if_not_installed("generics")
  photos <- local_photos(8)
  fit <- base_fit(class ~ file, photos, epochs = 10)
  expect_identical(generics::tidy(fit)$type, "image")
  expect_identical(generics::glance(fit)$nobs, 24L)
  expect_identical(generics::augment(fit, photos)$.fitted, fitted(fit))
  expect_identical(generics::augment(fit, newdata = photos$file)$.fitted, fitted(fit))
  expect_gt(mx.importance(fit, photos, repeats = 1)$importance, 0)
})

test_that("arguments that do not go with a base are refused", {
  photos <- local_photos(3)
  refused <- function(message, ..., formula = class ~ file) {
    expect_error(base_fit(formula, photos, ...), message, fixed = TRUE, class = "mxnet_error")
  }
  refused("one predictor, a column of files or texts, but there are", formula = class ~ .)
  refused("`light` must be the names of files", formula = class ~ light)
  refused("`hidden` does not go with `base`", hidden = 3)
  refused("Give `image.size` to mx.pretrained()", image.size = 3)
  refused("`augment` is for image files, with `freeze = FALSE`", augment = TRUE)
  refused("`augment` must be TRUE, FALSE", augment = "flip", freeze = FALSE)
  refused("a model from mx.pretrained()", base = "timm/resnet18.a1_in1k")
  expect_error(base_fit(array(0.5, c(6, 6, 3, 9)), photos$class), "but there is an array")
  expect_error(mx.fit(mpg ~ wt, mtcars, freeze = FALSE), "goes with a pretrained `base`")

  writeLines("damaged", photos$file[[5]])
  before <- list.files(tempdir())
  refused("green/002.png\". It is neither")
  expect_identical(list.files(tempdir()), before)
})

test_that("a text classifier fine-tunes, and predicts in the user's order in a new process", {
  base <- mx.pretrained(local_text_folder("bert"))
  reviews <- data.frame(
    mood = factor(rep(c("good", "bad"), 30)), filler = strrep("the cat ", rep(0:4, each = 12))
  )
  reviews$text <- paste(reviews$filler, reviews$mood, reviews$mood)
  frozen <- base_fit(mood ~ text, reviews, base = base, epochs = 5)
  expect_equal(fitted(frozen, "prob"), predict(frozen, reviews, "prob"), tolerance = 1e-4)
  fit <- mx.fit(mood ~ text, reviews, start = frozen, freeze = FALSE, learning.rate = 0.01)
  expect_lt(fit$held.out$value, frozen$held.out$value)
  task <- function(saved, texts) {
    library(mxnet)
    predict(unserialize(saved), texts)
  }
  expect_identical(in_new_process(task, serialize(fit, NULL), reviews$text), reviews$mood)
  expect_identical(dim(predict(fit, NA_character_, "prob")), c(1L, 2L))

  reviews$text[c(1, 60)] <- strrep("dog ", 100)
  warnings <- capture_warnings(
    base_fit(mood ~ text, reviews, base = base, freeze = FALSE, epochs = 1)
  )
  expect_length(warnings, 1)
  expect_match(warnings, "2 texts have more")
  expect_error(base_fit(mood ~ filler, reviews, base = base, augment = TRUE), "is for image files")
  expect_error(base_fit(class ~ file, local_photos(2), base = base), "but the `base` reads text")
})

test_that("copies of a photo or of a row are never on both sides of the split", {
  photos <- local_photos()
  copies <- photos[rep(1:60, 4), ]
  copies$file[1:60] <- file.path(dirname(photos$file), ".", basename(photos$file))
  is_held_whole <- function(fit) all(table((fit$validation.rows - 1) %% 60) == 4)
  fit <- base_fit(class ~ file, copies, epochs = 2)
  expect_length(fit$validation.rows, 24)
  expect_true(is_held_whole(fit))
  table <- data.frame(x = stats::rnorm(60), y = stats::rnorm(60))[rep(1:60, 4), ]
  expect_true(is_held_whole(mx.fit(y ~ x, table, validation = 0.2, epochs = 1)))

  first <- base_fit(class ~ file, photos, epochs = 2)
  again <- mx.fit(class ~ file, copies[1:60, ], start = first, epochs = 1)
  expect_identical(again$validation.rows, first$validation.rows)
})

test_that("a continuation that keeps no epoch changes nothing, and another base is refused", {
  photos <- local_photos()
  base <- tiny_base()
  fit <- base_fit(class ~ file, photos, base = base, epochs = 20)
  kept <- mx.fit(class ~ file, photos, start = fit, epochs = 1, learning.rate = 1e-20)
  expect_equal(fitted(kept, "prob"), fitted(fit, "prob"), tolerance = 1e-4)
  expect_equal(kept$held.out$value, fit$held.out$value, tolerance = 1e-3)
  recolored <- reweighted <- base
  recolored$preprocessing$mean <- c(0.1, 0.2, 0.3)
  reweighted$arg.params$conv_weight <- base$arg.params$conv_weight * 2
  for (other in list(recolored, reweighted)) {
    expect_error(mx.fit(class ~ file, photos, start = fit, base = other), "`base` differs")
  }
  expect_identical(predict(fit, as.list(photos$file)), predict(fit, photos$file))
})

test_that("a fit keeps no text, and names a bad one by its row", {
  base <- mx.pretrained(local_text_folder("bert"))
  texts <- paste("secret cat", 1:20)
  labels <- sapply(texts, function(text) if (nchar(text) > 12) "a" else "b")
  labels[3] <- NA
  table <- data.frame(text = texts, y = labels)
  fit <- base_fit(y ~ text, table, base = base, epochs = 1)
  for (each in list(fit, base_fit(texts, labels, base = base, epochs = 1))) {
    expect_length(grepRaw("secret cat", serialize(each, NULL), fixed = TRUE), 0)
  }
  skip_if_not(l10n_info()[["UTF-8"]])
  expect_error(predict(fit, c(NA, NA, "ok", "caf\xe9")), "position 4")
  table$text[9] <- "caf\xe9"
  expect_error(base_fit(y ~ text, table, base = base), "position 9")
  table$text <- withr::local_tempfile(fileext = ".txt", lines = "good")
  expect_error(base_fit(y ~ text, table, base = base), "Read them first")
})

test_that("every family of image models trains down to its first layer", {
  photos <- local_photos(4)
  for (family in c("resnet", "vit", "dinov2")) {
    base <- mx.pretrained(tiny_path(family))
    fit <- base_fit(class ~ file, photos, base = base, freeze = FALSE, epochs = 2, validation = 0)
    first <- setdiff(arguments(fit$symbol), "data")[[1]]
    change <- as.array(fit$arg.params[[first]]) - as.array(base$arg.params[[first]])
    expect_gt(max(abs(change)), 1e-6)
    expect_identical(values_of(fit$aux.params), values_of(base$aux.params)[names(fit$aux.params)])
    expect_equal(predict(fit, photos[12:1, ], "prob"), fitted(fit, "prob")[12:1, ])
  }
})
