# Compares mx.fit()'s defaults with nnet in 5-fold cross-validation. Needs mlbench and nnet.
# Usage: Rscript tools/bench/accuracy.R [REPEATS [DATA SET...]]
# It fails if mx.fit() is behind on Sonar, BostonHousing or Vehicle.

library(mxnet)

targets <- c(
  Sonar = "Class", BostonHousing = "medv", Vehicle = "Class",
  Glass = "Type", Ionosphere = "Class", PimaIndiansDiabetes = "diabetes", Servo = "Class"
)
required <- names(targets)[1:3]

# nnet gets the same scaling, of the target too, and iterations enough to converge.
nnet_predictions <- function(formula, train, test) {
  design <- function(data) stats::model.matrix(formula, data)[, -1]
  x <- design(train)
  x <- scale(x[, apply(x, 2, stats::sd) > 0])
  new <- scale(design(test)[, colnames(x)], attr(x, "scaled:center"), attr(x, "scaled:scale"))
  y <- train[[all.vars(formula)[[1]]]]
  fit <- function(y, ...) {
    nnet::nnet(x, y, size = 10, decay = 0.01, maxit = 1000, MaxNWts = 1e4, trace = FALSE, ...)
  }
  if (is.factor(y)) {
    levels(y)[max.col(predict(fit(nnet::class.ind(y), softmax = TRUE), new), "first")]
  } else {
    c(predict(fit(scale(y), linout = TRUE), new)) * stats::sd(y) + mean(y)
  }
}

mxnet_predictions <- function(formula, train, test) {
  as.vector(predict(mx.fit(formula, train), test))
}

# The share of wrong classes, or the root mean squared error, for each method on the same folds.
cross_validate <- function(data, target, seed) {
  set.seed(seed)
  y <- data[[target]]
  fold <- integer(length(y))
  dealt <- replicate(ceiling(length(y) / 5), sample(5))[seq_along(y)]
  fold[order(y, stats::runif(length(y)))] <- dealt
  formula <- stats::reformulate(".", target)
  vapply(list(mxnet = mxnet_predictions, nnet = nnet_predictions), function(method) {
    predict_fold <- function(k) method(formula, data[fold != k, ], data[fold == k, ])
    guesses <- unsplit(lapply(1:5, predict_fold), fold)
    if (is.factor(y)) mean(guesses != y) else sqrt(mean((guesses - y)^2))
  }, 0)
}

compare <- function(name, repeats) {
  data <- get(utils::data(list = name, package = "mlbench", envir = environment()))
  data <- Filter(function(column) length(unique(column)) > 1, data)
  errors <- vapply(seq_len(repeats), function(i) cross_validate(data, targets[[name]], i), c(0, 0))
  data.frame(
    data = name, measure = if (is.factor(data[[targets[[name]]]])) "error rate" else "RMSE",
    mx.fit = mean(errors[1, ]), nnet = mean(errors[2, ]),
    ahead.in = sprintf("%d of %d", sum(errors[1, ] <= errors[2, ]), repeats)
  )
}

arguments <- commandArgs(TRUE)
repeats <- as.integer(c(arguments, 5)[[1]])
chosen <- if (length(arguments) > 1) arguments[-1] else names(targets)
results <- do.call(rbind, lapply(chosen, compare, repeats))
print(results, digits = 3, row.names = FALSE)
quit(status = any(results$data %in% required & results$mx.fit > results$nnet))
