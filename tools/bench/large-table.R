# The time and the memory that mx.fit() takes for a table of 50 columns, with a tenth of them
# factors and a tenth with gaps. Linux only.
# Usage: Rscript tools/bench/large-table.R [ROWS [EPOCHS]]

library(mxnet)

arguments <- as.numeric(commandArgs(TRUE))
rows <- c(arguments, 1e6)[[1]]
set.seed(1)
table <- list2DF(stats::setNames(lapply(1:50, function(i) stats::rnorm(rows)), paste0("x", 1:50)))
table$y <- with(table, sin(2 * x1) + x2 * x3 + abs(x41) + (x46 > 0) + stats::rnorm(rows, sd = 0.5))
for (i in 41:45) table[[i]][sample(rows, rows / 20)] <- NA
for (i in 46:50) table[[i]] <- cut(table[[i]], c(-Inf, -2:2, Inf))

time <- system.time(fit <- mx.fit(y ~ ., table, epochs = if (length(arguments) > 1) arguments[[2]]))
peak <- grep("^VmHWM", readLines("/proc/self/status"), value = TRUE)
cat(sprintf(
  "%.0f rows, %d epochs: %.1f CPU seconds, %.2f GB at most (the table has %.2f), RMSE %.3f\n",
  rows, nrow(mx.model.history(fit)), time[["user.self"]] + time[["sys.self"]],
  as.numeric(gsub("\\D", "", peak)) * 1024 / 1e9, utils::object.size(table) / 1e9,
  fit$held.out$value
))
