small_body <- function() {
  mx.symbol.Variable("data") |>
    mx.symbol.Convolution(kernel = c(3, 3), num.filter = 4) |>
    mx.symbol.relu()
}

file_fit <- function(..., symbol = small_body(), image.size = c(6, 5)) {
  mx.set.seed(1)
  mx.fit(..., symbol = symbol, image.size = image.size, epochs = 15, learning.rate = 0.02)
}

test_that("a network of the user's trains from a folder, and predicts from a file", {
  photos <- local_photos()
  scores <- mx.symbol.FullyConnected(small_body(), num.hidden = 3)
  for (symbol in list(small_body(), mx.symbol.SoftmaxOutput(scores))) {
    fit <- file_fit(class ~ file, photos, symbol = symbol)
    expect_identical(fitted(fit), photos$class)
    expect_identical(predict(fit, png::readPNG(photos$file[[30]])), photos$class[[30]])
    expect_identical(predict(fit, photos$file[[1]]), photos$class[[1]])
  }
  expect_output(print(fit), "Images: 6 x 5 x 3")
  expect_equal(fit$encoding$preprocessing$mean, rep(0.46, 3), tolerance = 0.02)
  expect_error(mx.fit(class ~ file, photos, start = fit, image.size = 6), "`image.size` differs")
  expect_identical(fitted(mx.fit(class ~ file, photos, start = fit, epochs = 1)), photos$class)
})

test_that("a loss of the user's is scored on held-out files", {
  photos <- local_photos()
  guess <- mx.symbol.FullyConnected(small_body(), num.hidden = 1)
  error <- mx.symbol.Reshape(guess, shape = -1) - mx.symbol.Variable("label")
  symbol <- mx.symbol.Group(mx.symbol.BlockGrad(guess), mx.symbol.MakeLoss(error^2))
  fit <- file_fit(light ~ file, photos, symbol = symbol, image.size = c(6, 6, 1))
  expect_equal(fit$held.out$value, mean(residuals(fit)[fit$validation.rows]^2), tolerance = 1e-3)
  expect_gt(cor(fitted(fit), photos$light), 0.8)
})

test_that("only training is augmented, and by default no mirror changes a class", {
  folder <- local_image_folder(list(ramps(8, 8, 30), ramps(8, 8, 30)[8:1, , ]))
  arrows <- data.frame(file = file.path(folder, c("0.png", "1.png")), class = rep(c("r", "l"), 16))
  training_loss <- function(...) last(mx.model.history(file_fit(class ~ file, arrows, ...))$train)
  expect_lt(training_loss(), 0.1)
  expect_gt(training_loss(augment = "mirror"), 0.5)
  fit <- file_fit(class ~ file, arrows, augment = TRUE)
  expect_identical(nrow(unique(fitted(fit, "prob"))), 2L)
})

test_that("`image.size` is checked", {
  photos <- local_photos(2)
  for (size in list(0, 2.5, "8", c(8, 8, 2), 1e6, NA)) {
    expect_error(file_fit(class ~ file, photos, image.size = size), "`image.size` must be")
  }
  expect_error(file_fit(class ~ file, photos, symbol = NULL), "Images need a network")
})

test_that("without a base, names of images and sentences never pass for a factor", {
  files <- sprintf("cats/%d.JPG", 1:30)
  texts <- paste("The parcel came after", 1:30, "days.")
  for (values in list(files, texts)) {
    # Whole, too few to look like IDs, and as a bootstrap sample.
    for (rows in list(1:30, 1:8, c(1:20, 1:10))) {
      data <- data.frame(y = seq_along(rows), x = values[rows], z = sin(seq_along(rows)))
      expect_error(tiny_fit(y ~ x, data), "give mx.fit() a `base`", fixed = TRUE)
      expect_message(tiny_fit(y ~ x + z, data), "Left out as IDs or free text")
    }
    expect_message(tiny_fit(rep(values, 2), 1:60), "taken as a factor of 30 levels")
  }
  expect_silent(tiny_fit(rep(texts[1:5], 6), 1:30))
  expect_silent(tiny_fit(texts[c(rep(1:3, 9), 4:6)], 1:30))
})
