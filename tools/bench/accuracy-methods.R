# The methods of accuracy.R, each with its default settings and one thread. A method takes a data
# set, and gives for each fold its `predictions` and the processor's `seconds` to fit and predict.

in_r <- function(fit_and_predict, prepare = identity) {
  function(data) {
    x <- prepare(data$x)
    lapply(data$folds, function(test) {
      set.seed(1)
      time <- system.time(predictions <- fit_and_predict(x[-test, ], data$y[-test], x[test, ]))
      list(predictions = predictions, seconds = time[["user.self"]] + time[["sys.self"]])
    })
  }
}

# Trees do best with an ordered factor as its ranks, and with a level for missing values.
for_trees <- function(x) {
  list2DF(lapply(x, function(values) {
    if (is.numeric(values) || is.ordered(values)) {
      return(as.numeric(values))
    }
    factor(ifelse(is.na(values), "missing", as.character(values)))
  }))
}

in_python <- function(method) {
  function(data) {
    x <- for_trees(data$x)
    files <- tempfile(c("task", "result"))
    on.exit(unlink(files))
    jsonlite::write_json(path = files[[1]], digits = NA, na = "null", list(
      x = as.list(x), factors = names(Filter(is.factor, x)),
      y = as.numeric(data$y) - is.factor(data$y), folds = lapply(data$folds, `-`, 1),
      is_classifier = jsonlite::unbox(is.factor(data$y))
    ))
    python <- Sys.getenv("MXNET_BENCH_PYTHON", "python3")
    if (system2(python, shQuote(c("tools/bench/accuracy.py", method, files))) != 0) {
      stop(method, " failed.")
    }
    jsonlite::fromJSON(files[[2]], simplifyDataFrame = FALSE)
  }
}

methods <- list(
  mx.fit = in_r(function(x, y, new) {
    predict(mxnet::mx.fit(x, y), new, if (is.factor(y)) "prob" else "numeric")
  }),
  CatBoost = in_python("catboost"),
  XGBoost = in_python("xgboost"),
  # ranger refuses missing numbers, so they get the training median.
  ranger = in_r(prepare = for_trees, function(x, y, new) {
    for (name in names(Filter(is.numeric, x))) {
      middle <- stats::median(x[[name]], na.rm = TRUE)
      x[[name]][is.na(x[[name]])] <- middle
      new[[name]][is.na(new[[name]])] <- middle
    }
    forest <- ranger::ranger(
      x = x, y = y, probability = is.factor(y), respect.unordered.factors = "order",
      num.threads = 1, verbose = FALSE
    )
    predict(forest, new, num.threads = 1)$predictions
  })
)

# The log loss or the root mean squared error over all test rows, and the seconds for one fold.
score <- function(results, data) {
  y <- data$y[unlist(data$folds)]
  predictions <- do.call(rbind, lapply(results, function(fold) as.matrix(fold$predictions)))
  loss <- if (is.factor(y)) {
    # A forest can give a probability of 0.
    -mean(log(pmax(predictions[cbind(seq_along(y), y)], 1e-6)))
  } else {
    sqrt(mean((predictions - y)^2))
  }
  c(loss = loss, seconds = mean(vapply(results, `[[`, 0, "seconds")))
}
