for (package in c("dials", "parsnip", "rsample", "tune", "workflows")) {
  skip_if_not_installed(package)
}

workflow_for <- function(formula, mode, ...) {
  spec <- parsnip::set_engine(parsnip::mlp(mode = mode, ...), "mxnet", members = 2)
  workflows::workflow(formula, spec)
}

expect_all_scored <- function(results, count) {
  expect_identical(tune::collect_notes(results)$note, character())
  scores <- tune::collect_metrics(results)
  expect_length(unique(scores$.config), count)
  expect_true(all(is.finite(scores$mean)))
}

test_that("tuning over the engine's ranges finds a good model, with case weights", {
  set.seed(1)
  air <- airquality[!is.na(airquality$Ozone), 1:4]
  air$w <- parsnip::importance_weights(rep_len(1:2, nrow(air)))
  flow <- workflow_for(
    Ozone ~ Solar.R + Wind + Temp, "regression",
    hidden_units = tune::tune(), penalty = tune::tune(), learn_rate = tune::tune(), epochs = 15
  ) |>
    workflows::add_case_weights(w)
  ranges <- parsnip::extract_parameter_set_dials(flow)
  rate <- ranges$object[[match("learn_rate", ranges$id)]]
  expect_equal(unlist(dials::range_get(rate), use.names = FALSE), 10^c(-3.5, -1.5))
  results <- tune::tune_grid(flow, rsample::vfold_cv(air, 2), grid = 3)
  expect_all_scored(results, 3)
  best <- tune::show_best(results, metric = "rmse", n = 1)
  expect_lt(best$mean, 0.8 * sd(air$Ozone))
  final <- parsnip::fit(tune::finalize_workflow(flow, best), air)
  engine <- parsnip::extract_fit_engine(final)
  expect_equal(weights(engine), as.double(air$w))
  expect_equal(predict(final, air)$.pred, fitted(engine), tolerance = 1e-5)
  expect_identical(generics::glance(final)$nobs, nrow(air))
  expect_identical(generics::tidy(final)$term, c("Solar.R", "Wind", "Temp"))
  expect_error(mx.importance(final, air), "extract_fit_engine")
  expect_setequal(mx.importance(engine, air, air$Ozone)$variable, c("Solar.R", "Wind", "Temp"))
})

test_that("every activation of dials, and both ends of its ranges, give a score", {
  set.seed(1)
  count <- length(dials::values_activation)
  ends <- function(parameter, each) rep_len(rep(dials::value_seq(parameter, 2), each = each), count)
  grid <- data.frame(
    activation = dials::values_activation, learn_rate = ends(dials::learn_rate(), 1),
    dropout = ends(dials::dropout(), 2), hidden_units = ends(dials::hidden_units(), 4)
  )
  flow <- workflow_for(
    Species ~ ., "classification",
    activation = tune::tune(), learn_rate = tune::tune(), dropout = tune::tune(),
    hidden_units = tune::tune(), epochs = 2
  )
  splits <- rsample::mc_cv(iris, times = 1, strata = Species)
  expect_all_scored(tune::tune_grid(flow, splits, grid = grid), count)
})
