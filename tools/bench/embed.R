# Times mx.embed() beside sentence-transformers, from texts to embeddings, each with its defaults.
# Usage: Rscript tools/bench/embed.R PYTHON, where that Python has sentence-transformers.

library(mxnet)
name <- "sentence-transformers/all-MiniLM-L6-v2"
titles <- utils::hsearch_db(c("base", "stats", "utils", "graphics", "grDevices"))$Base$Title
set.seed(1)
passage <- function(count) paste(sample(titles, count), collapse = ". ")
workloads <- list(
  "1 title" = titles[[1]], "1,000 titles" = titles[1:1000],
  "200 passages" = vapply(sample(25, 200, replace = TRUE), passage, "")
)

best_seconds <- function(f, repeats) {
  min(replicate(repeats, {
    start <- Sys.time()
    f()
    as.numeric(Sys.time() - start, units = "secs")
  }))
}

model <- mx.pretrained(name, verbose = FALSE)
results <- do.call(rbind, lapply(workloads, function(texts) {
  embed <- function() mx.embed(model, texts)
  repeats <- if (length(texts) > 1) 3 else 20
  data.frame(
    tokens = sum(lengths(mx.tokenize(model, texts))), first_call = best_seconds(embed, 1),
    mxnet = best_seconds(embed, repeats),
    tokenising = best_seconds(function() mxnet:::text_tokens(model$preprocessing, texts), repeats)
  )
}))

file <- tempfile()
jsonlite::write_json(workloads, file)
arguments <- c("-B", "tools/bench/embed.py", name, mxnet:::native$threads_get(), file)
# R's own search path for libraries can give Python the libpython of another installation.
Sys.unsetenv("LD_LIBRARY_PATH")
results$peer <- as.numeric(system2(commandArgs(TRUE)[[1]], shQuote(arguments), stdout = TRUE))
results$speedup <- results$peer / results$mxnet
print(results, digits = 3)
