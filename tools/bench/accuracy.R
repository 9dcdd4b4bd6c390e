# Compares the defaults of mx.fit() with those of CatBoost, XGBoost and ranger, on the same splits.
# Usage, from the repository's root: Rscript tools/bench/accuracy.R [tuning | unseen | DATA SET...]
# tools/bench/accuracy.sh installs what it needs first. It fails if, in the geometric mean, the loss
# of mx.fit() is above 0.97 of CatBoost's, or its time above twice CatBoost's.

source("tools/bench/accuracy-data.R")
source("tools/bench/accuracy-methods.R")
mxnet::mx.set.num.threads(1)

halves <- vapply(data_sets, `[[`, "", "half")
wanted <- commandArgs(TRUE)
unknown <- setdiff(wanted, c(halves, names(halves)))
if (length(unknown) > 0) stop("There is no data set or half called ", toString(unknown), ".")
chosen <- names(halves)[length(wanted) == 0 | halves %in% wanted | names(halves) %in% wanted]

table_row <- function(...) cat("|", paste(c(...), collapse = " | "), "|\n")
ratio_text <- function(ratios) sprintf("%.2f", ratios)

# Losses and times are shown as ratios to CatBoost's, beside its own.
others <- setdiff(names(methods), "CatBoost")
table_row("Data", "Half", "Rows", "CatBoost's loss", others, "CatBoost's seconds", others)
ratios <- sapply(chosen, simplify = "array", function(name) {
  data <- load_data_set(name)
  scores <- vapply(methods, function(method) score(method(data), data), c(loss = 0, seconds = 0))
  ratios <- scores[, others] / scores[, "CatBoost"]
  table_row(
    name, halves[[name]], length(data$y),
    signif(scores[["loss", "CatBoost"]], 3), ratio_text(ratios["loss", ]),
    signif(scores[["seconds", "CatBoost"]], 2), ratio_text(ratios["seconds", ])
  )
  ratios
})

geometric_mean <- function(names) exp(apply(log(ratios[, , names, drop = FALSE]), 1:2, mean))
is_classes <- vapply(chosen, function(name) is.factor(load_data_set(name)$y), NA)
groups <- c(
  split(chosen, halves[chosen]), split(chosen, ifelse(is_classes, "log loss", "RMSE")),
  list(all = chosen)
)
cat("\n")
table_row("Geometric mean", "Sets", "mx.fit ahead in", paste(others, "loss"), paste(others, "time"))
for (name in names(groups)) {
  sets <- groups[[name]]
  means <- geometric_mean(sets)
  table_row(
    name, length(sets), sum(ratios["loss", "mx.fit", sets] < 1),
    sprintf("%.3f", means["loss", ]), ratio_text(means["seconds", ])
  )
}
quit(status = any(geometric_mean(chosen)[, "mx.fit"] > c(0.97, 2)))
