skip_if_not_installed("parsnip")

engine <- function(mode, ...) {
  parsnip::set_mode(parsnip::set_engine(parsnip::mlp(...), "mxnet", validation = 0), mode)
}

test_that("the engine classifies", {
  mx.set.seed(1)
  spec <- engine("classification", hidden_units = 7, epochs = 60, learn_rate = 0.02, dropout = 0.1)
  model <- parsnip::fit(spec, Species ~ ., iris)
  expect_gt(mean(predict(model, iris)$.pred_class == iris$Species), 0.9)
  expect_named(predict(model, iris[1, ], type = "prob"), paste0(".pred_", levels(iris$Species)))
  expect_match(summary(model$fit)$settings[[1]], "^num_hidden 7, .*, dropout 0.1$")
  expect_identical(nrow(mx.model.history(model$fit)), 60L)
})

test_that("the engine regresses, on factors and for several targets too", {
  mx.set.seed(1)
  spec <- engine("regression", epochs = 30, penalty = 0.1, activation = "elu")
  model <- parsnip::fit(spec, Sepal.Length ~ ., iris)
  expect_gt(cor(predict(model, iris)$.pred, iris$Sepal.Length), 0.9)
  expect_identical(nrow(predict(parsnip::fit_xy(spec, mtcars[-1], mtcars$mpg), mtcars[1, -1])), 1L)
  pair <- parsnip::fit(spec, cbind(mpg, hp) ~ ., mtcars)
  expect_named(predict(pair, mtcars), c(".pred_mpg", ".pred_hp"))
})

test_that("case weights decide the fit", {
  table <- data.frame(x = 1:2, y = rep(c(0, 10), each = 20))
  spec <- engine("regression", epochs = 5, hidden_units = 2)
  shares <- rep(c(9L, 1L), each = 20)
  for (weights in list(parsnip::importance_weights(shares), parsnip::frequency_weights(shares))) {
    model <- parsnip::fit(spec, y ~ x, table, case_weights = weights)
    expect_equal(weights(model$fit), shares)
    expect_lt(abs(mean(predict(model, table)$.pred) - 1), 1)
  }
})

test_that("the packages load in either order, and this one twice", {
  modes <- function(packages) {
    for (package in packages) loadNamespace(package)
    unloadNamespace("mxnet")
    loadNamespace("mxnet")
    engines <- parsnip::show_engines("mlp")
    sort(engines$mode[engines$engine == "mxnet"])
  }
  expect_identical(in_new_process(modes, c("mxnet", "parsnip")), c("classification", "regression"))
  expect_identical(in_new_process(modes, c("parsnip", "mxnet")), c("classification", "regression"))
})
