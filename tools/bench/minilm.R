# Our side of minilm.py. It prints the workloads' texts, and then answers each line of its input,
# which names a workload and a precision. All are lines of JSON.

library(mxnet)
mx.set.num.threads(as.numeric(commandArgs(TRUE)[[1]]))
model <- mx.pretrained("sentence-transformers/all-MiniLM-L6-v2", verbose = FALSE)

# Real texts that come with R: the titles and descriptions of help pages, and licences' paragraphs.
section <- function(page, tag) {
  paste(unlist(page[vapply(page, attr, "", "Rd_tag") == tag]), collapse = "")
}
pages <- c(tools::Rd_db("datasets"), tools::Rd_db("graphics"), tools::Rd_db("stats"))
licences <- lapply(file.path(R.home("share"), "licenses", c("GPL-3", "LGPL-2.1")), readLines)
sources <- list(
  vapply(pages, section, "", "\\title"), vapply(pages, section, "", "\\description"),
  strsplit(paste(unlist(licences), collapse = "\n"), "\n\\s*\n")[[1]]
)
set.seed(1)
mixed <- unlist(use.names = FALSE, lapply(sources, function(texts) {
  texts <- unique(trimws(gsub("\\s+", " ", texts)))
  sample(texts[nchar(texts) %in% 1:600], 100)
}))

# Each of these words is one token, and the model adds two.
words <- unlist(lapply(mx.tokenize(model, mixed[-(1:100)]), names))
words <- matrix(words[grepl("^[a-z,.]+$", words)][seq_len(126 * 32)], 126)
workloads <- list(
  "32 of 128 tokens" = apply(words, 2, paste, collapse = " "),
  "300 of mixed lengths" = sample(mixed)
)
stopifnot(lengths(mx.tokenize(model, workloads[[1]])) == 128)

say <- function(value) {
  writeLines(jsonlite::toJSON(value, auto_unbox = TRUE, digits = 7))
  flush(stdout())
}

say(workloads)
input <- file("stdin", "r")
while (length(line <- readLines(input, 1)) > 0) {
  job <- jsonlite::fromJSON(line)
  start <- Sys.time()
  embeddings <- mx.embed(model, workloads[[job$workload]], precision = job$precision)
  say(list(seconds = as.numeric(Sys.time() - start, units = "secs"), embeddings = embeddings))
}
