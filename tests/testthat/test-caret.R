# In a new process, since caret loads fifty packages, which slow every later garbage collection.
test_that("caret's two methods classify irises to 90%, and fit a regression", {
  skip_if_not(nzchar(system.file(package = "caret")), "caret is not installed")
  withr::local_envvar(TZ = "UTC")
  seen <- in_new_process(function() {
    options(warn = 2)
    shared <- list(layer1 = 8, layer2 = c(0, 4), layer3 = 0, dropout = 0.05, activation = "tanh")
    grids <- list(
      mxnet = expand.grid(c(shared, learning.rate = 0.03, momentum = 0.9)),
      mxnetAdam = expand.grid(c(shared, learningrate = 0.01, beta1 = 0.9, beta2 = 0.999))
    )
    x <- as.data.frame(scale(iris[1:4]))
    train <- function(method, x, y, resampling) {
      set.seed(1)
      caret::train(x, y,
        method = method, tuneGrid = grids[[method]][if (resampling == "none") 1 else 1:2, ],
        trControl = caret::trainControl(resampling, number = 2),
        num.round = 30, array.batch.size = 15, verbose = FALSE
      )
    }
    lapply(names(grids), function(method) {
      classes <- train(method, x, iris$Species, "cv")
      widths <- train(method, x[1:3], x[[4]], "none")
      list(
        resampled = classes$results$Accuracy, classes = predict(classes, x),
        probabilities = predict(classes, x[1, ], type = "prob"),
        explained = cor(predict(widths, x[1:3]), x[[4]])^2
      )
    })
  })
  expect_length(seen, 2)
  for (result in seen) {
    expect_gt(min(result$resampled), 0.9)
    expect_gt(mean(result$classes == iris$Species), 0.9)
    expect_gt(result$probabilities$setosa, 0.9)
    expect_gt(result$explained, 0.9)
  }
})
