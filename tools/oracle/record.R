# Keeps MXNet's answer to one small case of each operator, for test-mxnet-answers.R.
library(mxnet)

exchange <- commandArgs(TRUE)[[1]]
pattern <- commandArgs(TRUE)[[2]]
target <- "tests/testthat/mxnet-answers.rds"

read_arrays <- function(file) lapply(mx.nd.load(file), as.array)

untagged <- function(arrays, tag) {
  arrays <- arrays[startsWith(names(arrays), tag)]
  stats::setNames(arrays, substring(names(arrays), nchar(tag) + 1))
}

read_case <- function(prefix, title) {
  ours <- read_arrays(paste0(prefix, ".params"))
  answers <- read_arrays(paste0(prefix, ".answers"))
  list(
    title = title, symbol = readLines(paste0(prefix, ".json")), inputs = untagged(ours, "input:"),
    heads = if ("trained:0" %in% names(answers)) untagged(ours, "head:"), answers = answers
  )
}

# A case with gradients if there is one, of a size that shows mistakes and takes little room.
best_case <- function(cases) {
  wanted_values <- 60
  lacks_gradients <- vapply(cases, function(case) length(case$heads) == 0, TRUE)
  values <- vapply(cases, function(case) sum(lengths(case$answers)), 0)
  cases[[order(lacks_gradients, abs(log(values / wanted_values)))[[1]]]]
}

titles <- unlist(jsonlite::read_json(file.path(exchange, "cases.json")))
prefixes <- file.path(exchange, paste0("case", seq_along(titles) - 1))
was_compared <- file.exists(paste0(prefixes, ".answers"))
cases <- Map(read_case, prefixes[was_compared], titles[was_compared])
fresh <- lapply(split(cases, sub("[(].*", "", titles[was_compared])), best_case)

records <- if (nzchar(pattern) && file.exists(target)) readRDS(target) else list()
records[names(fresh)] <- fresh
saveRDS(records[sort(names(records), method = "radix")], target, compress = "xz")
cat(sprintf("Recorded %d operators, of %d in %s\n", length(fresh), length(records), target))
