# Compares losses written in R with mx.fit()'s own, on ggplot2's diamonds and with default settings.
# Usage: Rscript tools/bench/r-loss.R
library(mxnet)

set.seed(1)
diamonds <- as.data.frame(ggplot2::diamonds)[sample(53940, 20000), ]
train <- diamonds[1:10000, ]
test <- diamonds[-(1:10000), ]

rmse <- function(y, prediction) sqrt(mean((y - prediction)^2))
pinball <- function(y, prediction) mean(pmax(0.9 * (y - prediction), 0.1 * (prediction - y)))
poisson <- function(y, prediction) mean(2 * (y * (log(y) - prediction) - y + exp(prediction)))
logistic <- function(y, prediction) mean(log1p(exp(prediction)) - y * prediction)

# `predict_own` gives the built-in fit's predictions on the scale that the `written` loss takes.
compare <- function(name, formula, written, predict_own, ...) {
  y <- as.double(eval(formula[[2]], test))
  measure <- function(predictor, ...) {
    set.seed(1)
    time <- system.time(fit <- mx.fit(formula, train, ...))
    c(written(y, suppressWarnings(predictor(fit, test))), sum(time[1:2]))
  }
  built_in <- measure(predict_own, ...)
  in_r <- measure(predict, loss = written)
  data.frame(name, built.in = built_in[[1]], in.r = in_r[[1]], time = in_r[[2]] / built_in[[2]])
}

link <- function(fit, data) predict(fit, data, "link")
logit <- function(fit, data) stats::qlogis(pmin(predict(fit, data, "prob")[, 2], 1 - 1e-7))
invisible(mx.fit(mpg ~ ., mtcars, loss = rmse, epochs = 1))
print(digits = 3, rbind(
  compare("squared", price ~ ., rmse, predict),
  compare("quantile", price ~ ., pinball, predict, quantiles = 0.9),
  compare("poisson", price ~ ., poisson, link, loss = "poisson"),
  compare("log", I(cut == "Ideal") ~ ., logistic, logit)
))
