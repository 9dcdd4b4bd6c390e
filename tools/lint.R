# Runs lintr on the files given, from the repository's root, with the package installed.

# lintr sees one file and the package. These files are sourced before those of a folder.
helpers <- dir("tests/testthat", "^helper-", full.names = TRUE)
companions <- list(
  "tests/testthat" = helpers,
  "tools/bench" = "tools/bench/networks.R",
  "tools/onnx" = c(helpers, "tools/bench/networks.R"),
  "tools/oracle" = c(helpers, "tools/bench/networks.R"),
  "tools/oracle/sweeps" = c(helpers, "tools/oracle/export.R")
)

defined_in <- function(file) {
  assignments <- Filter(\(x) is.call(x) && identical(x[[1]], quote(`<-`)), as.list(parse(file)))
  vapply(assignments, \(x) deparse1(x[[2]]), "")
}

lint <- function(file) {
  scope <- attach(NULL, name = "companions")
  on.exit(detach("companions"))
  names <- unlist(lapply(companions[[dirname(file)]], defined_in))
  if (dirname(file) == "tests/testthat") names <- c(names, getNamespaceExports("testthat"))
  for (name in names) scope[[name]] <- function(...) NULL
  found <- as.data.frame(lintr::lint(file))
  unique(sprintf("%s:%d: [%s] %s", file, found$line_number, found$linter, found$message))
}

library(mxnet)
lints <- unlist(parallel::mclapply(commandArgs(TRUE), lint))
# Of two definitions in the package, the later file's silently wins.
defined <- unlist(lapply(dir("R", full.names = TRUE), defined_in))
lints <- c(lints, sprintf("R: `%s` is defined twice.", unique(defined[duplicated(defined)])))
writeLines(lints)
quit(status = length(lints) > 0)
