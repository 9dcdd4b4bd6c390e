test_that("that a number is missing can tell something, and otherwise counts as the average", {
  table <- data.frame(u = sin(1:300), v = cos(1:300 * 7), empty = NA)
  table$y <- table$u + table$v
  table$y[1:60] <- table$v[1:60] + 5
  table$u[1:60] <- NA
  model <- seeded_fit(y ~ ., table)
  new <- data.frame(u = c(NA, 0.5, 0.5), v = c(0.5, 0.5, NA), empty = c(NA, 1, 2))
  expect_lt(max(abs(predict(model, new) - c(5.5, 1, 0.5))), 0.3)
  expect_identical(predict(model, transform(new, empty = NA)), predict(model, new))
  expect_identical(predict(unserialize(serialize(model, NULL)), new), predict(model, new))
})

test_that("a symbol gets the mean for a missing number, unless it looks words up", {
  table <- data.frame(u = c(NA, 2:40), y = 1:40)
  for (scale in c(TRUE, FALSE)) {
    model <- seeded_fit(y ~ u, table, symbol = dense(2), epochs = 2, scale = scale)
    expect_equal(predict(model, data.frame(u = NA)), predict(model, data.frame(u = 21)))
  }
  words <- mx.symbol.Embedding(mx.symbol.Variable("data"), input_dim = 41, output_dim = 2)
  expect_error(mx.fit(y ~ u, table, symbol = words), "`u` is NA in row 1")
  model <- seeded_fit(y ~ u, table[-1, ], symbol = words, epochs = 1)
  expect_identical(is.na(predict(model, table[1:2, ])), c(TRUE, FALSE))
})

test_that("new levels predict as an average one does, with one warning for the call", {
  table <- data.frame(town = c("a", "b", "c", NA), size = rep(c("s", "l"), each = 100))
  table$y <- c(0, 3, 6, 11) + 2 * (table$size == "l")
  new <- data.frame(town = c("x", "y", NA, "a"), size = c("s", "l", "s", "huge"))
  for (symbol in list(NULL, dense(2))) {
    model <- seeded_fit(y ~ ., table, symbol = symbol, hidden = 0, epochs = 100, validation = 0)
    warnings <- capture_warnings(guesses <- predict(model, new))
    expect_length(warnings, 1)
    expect_match(warnings, "`town` has the new levels \"x\", \"y\"; `size` has the new level")
    expect_lt(max(abs(guesses - c(5, 7, 11, 1))), 0.2)
  }
})

test_that("a factor of many levels gets an embedding, where a new level is a rare one", {
  effects <- withr::with_seed(1, rnorm(200))
  table <- data.frame(shop = as.character(c(rep(1:200, 10), 201:600)), x = sin(1:2400))
  table$y <- table$x + c(rep(effects, 10), rep(3, 400))
  model <- seeded_fit(y ~ ., table, epochs = 15)
  expect_lt(sum(lengths(model$arg.params)), 20000)
  expect_gt(cor(predict(model, data.frame(shop = 1:200, x = 0)), effects), 0.95)
  expect_warning(
    guesses <- predict(model, data.frame(shop = c("201", "new"), x = 0)),
    class = "mxnet_warning_new_levels"
  )
  expect_identical(guesses[[1]], guesses[[2]])
  expect_equal(guesses[[2]], 3, tolerance = 0.1)
  expect_gt(cor(predict(seeded_fit(y ~ shop, table, epochs = 8)), table$y), 0.8)
})

test_that("IDs and free text are left out by name, and later data need not have them", {
  table <- data.frame(
    note = paste("visit", 1:60), patient_id = 1000 + 1:60, day = 1:60, paid = 1:60, y = sin(1:60)
  )
  expect_message(model <- seeded_fit(y ~ ., table, epochs = 2), "\"note\", \"patient_id\"\\.")
  expected <- predict(seeded_fit(y ~ day + paid, table, epochs = 2), table)
  expect_identical(predict(model, table[3:4]), expected)
  expect_output(print(model), "Predictors: day, paid\nLeft out: note, patient_id")
  model <- suppressMessages(seeded_fit(table[1:4], table$y, epochs = 2))
  expect_identical(expect_no_warning(predict(model, transform(table, note = "new"))), expected)
  expect_identical(predict(model, table[4:3]), expected)
  expect_error(mx.fit(y ~ note, table), "no predictor but IDs")
})

test_that("a skewed column is followed along its length", {
  table <- data.frame(income = qlnorm(ppoints(500), 10, 2.5))
  model <- seeded_fit(log(income) ~ ., cbind(table, copy = table$income))
  new <- data.frame(copy = exp(6:13))
  expect_lt(max(abs(predict(model, new) - 6:13)), 0.4)
})

test_that("a typo in new data counts as missing, with a warning", {
  stones <- withr::with_seed(1, {
    size <- runif(1500, 4, 9)
    data.frame(x = size, y = size + rnorm(1500, sd = 0.05), z = 0.6 * size, price = 20 * size^3)
  })
  mx.set.seed(1)
  model <- mx.fit(price ~ ., stones, epochs = 15)
  new <- data.frame(x = c(8, 5), y = c(58.9, 50), z = c(4.8, 3))
  expect_warning(guesses <- predict(model, new), "`y` in row 1 \\(58.9\\) and in 1 other")
  expect_identical(guesses, predict(model, transform(new, y = NA)))
  expect_lt(max(abs(log(guesses / (20 * new$x^3)))), log(1.6))
})

test_that("time and a long tail may leave the training range", {
  mixed <- (1:100 * 37) %% 101
  table <- data.frame(t = 1:100, day = as.Date("2020-01-01") + mixed, size = qlnorm(mixed / 101))
  model <- seeded_fit(table, table$t, epochs = 1)
  expect_no_warning(predict(model, data.frame(t = 900, day = as.Date("2030-01-01"), size = 60)))
})

test_that("a file's row numbers and other numbered cases are left out", {
  file <- withr::local_tempfile()
  write.csv(cbind(iris, patient.no = 150:1, subjid = 1:150 * 7), file)
  table <- read.csv(file)[seq(149, 1, by = -2), ]
  expect_message(seeded_fit(Species ~ ., table, epochs = 1), "\"X\", \"patient.no\", \"subjid\"")
  expect_no_message(seeded_fit(Species ~ I(X) + Petal.Width, table, epochs = 1))
  expect_no_message(seeded_fit(cbind(1:30, 30:1), 1:30, epochs = 1))
  expect_no_message(seeded_fit(data.frame(cbind(1:30, 30:1)), 1:30, epochs = 1))
})

test_that("numbers and dates that were read as text are named", {
  fit_with <- function(text) {
    suppressMessages(seeded_fit(data.frame(text, z = sin(1:60)), 1:60, epochs = 1))
  }
  expect_warning(fit_with(replace(1:60 / 7, 3, "n/a")), "`text` .* numbers .* because of \"n/a\"")
  expect_warning(fit_with(factor(c("?", 1:19))), "because of \"\\?\"")
  expect_warning(fit_with(paste0(1:60, ",5")), "numbers as text")
  expect_warning(fit_with(format(as.Date("2020-01-01") + 1:20)), "dates as text")
  expect_no_warning(fit_with(factor(2001:2020)))
})

test_that("a level is found whether its number is an integer or a double", {
  for (convert in list(c(as.integer, as.double), c(as.double, as.integer))) {
    table <- data.frame(k = factor(convert[[1]](c(1e5, 2e5))), y = rep(1:2, 10))
    model <- seeded_fit(y ~ k, table, epochs = 1)
    for (k in list(convert[[2]](c(1e5, 2e5)), factor(convert[[2]](c(1e5, 2e5))))) {
      expect_identical(predict(model, data.frame(k)), predict(model, table[1:2, ]))
    }
  }
})

test_that("the order of an ordered factor helps with its rare levels", {
  table <- data.frame(grade = ordered(rep(1:9, c(40, 40, 40, 40, 40, 40, 40, 2, 40))))
  model <- seeded_fit(table, as.numeric(table$grade))
  expect_equal(predict(model, data.frame(grade = "8")), 8, tolerance = 0.05)
})
