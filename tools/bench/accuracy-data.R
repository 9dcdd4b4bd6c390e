# The data sets of accuracy.R, and their splits. Within each task they are in order of size, and go
# in turn to the half that chose the defaults of mx.fit() and to the half that did not.

data_set <- function(half, package, target, without = NULL, classes = FALSE) {
  list(half = half, package = package, target = target, without = without, classes = classes)
}

# What is left out is an ID, or gives the target away.
data_sets <- list(
  iris = data_set("tuning", "datasets", "Species"),
  birthwt = data_set("unseen", "MASS", "low", "bwt", classes = TRUE),
  Sonar = data_set("tuning", "mlbench", "Class"),
  Glass = data_set("unseen", "mlbench", "Type"),
  Ionosphere = data_set("tuning", "mlbench", "Class"),
  HouseVotes84 = data_set("unseen", "mlbench", "Class"),
  BreastCancer = data_set("tuning", "mlbench", "Class", "Id"),
  PimaIndiansDiabetes2 = data_set("unseen", "mlbench", "diabetes"),
  Vehicle = data_set("tuning", "mlbench", "Class"),
  Vowel = data_set("unseen", "mlbench", "Class"),
  DNA = data_set("tuning", "mlbench", "Class"),
  Satellite = data_set("unseen", "mlbench", "classes"),
  flchain = data_set("tuning", "survival", "death", c("futime", "chapter"), classes = TRUE),
  LetterRecognition = data_set("unseen", "mlbench", "lettr"),
  airquality = data_set("unseen", "datasets", "Ozone"),
  Servo = data_set("tuning", "mlbench", "Class"),
  mpg = data_set("unseen", "ggplot2", "hwy", "cty"),
  Ozone = data_set("tuning", "mlbench", "V4"),
  BostonHousing = data_set("unseen", "mlbench", "medv"),
  quakes = data_set("tuning", "datasets", "mag"),
  txhousing = data_set("unseen", "ggplot2", "median", "volume"),
  diamonds = data_set("tuning", "ggplot2", "price")
)

# The predictors `x`, the target `y`, and the test rows of each of the `folds`. Five are dealt out
# evenly over the target, and as many are used as it takes to score 1,000 rows.
load_data_set <- function(name) {
  about <- data_sets[[name]]
  data <- if (about$package == "mlbench") {
    get(utils::data(list = name, package = "mlbench", envir = environment()))
  } else {
    as.data.frame(getExportedValue(about$package, name))
  }
  set.seed(1)
  data <- data[!is.na(data[[about$target]]), ]
  if (nrow(data) > 50000) data <- data[sort(sample(nrow(data), 50000)), ]
  y <- if (about$classes) factor(data[[about$target]]) else data[[about$target]]
  fold <- integer(length(y))
  fold[order(y, stats::runif(length(y)))] <- replicate(length(y) / 5 + 1, sample(5))[seq_along(y)]
  list(
    x = data[!names(data) %in% c(about$target, about$without)], y = y,
    folds = utils::head(unname(split(seq_along(y), fold)), ceiling(5000 / length(y)))
  )
}
