# Loaded by generate.R: the lines of INDEX, which `library(help = mxnet)` shows. R's own would list
# the pages alphabetically, with the few that a newcomer needs lost among the operators.

read_pages <- function() {
  lapply(list.files("man", "[.]Rd$", full.names = TRUE), function(file) {
    rd <- tools::parse_Rd(file, encoding = "UTF-8")
    field <- function(tag) {
      parts <- Filter(function(part) attr(part, "Rd_tag") == tag, rd)
      vapply(parts, function(part) gsub("\\s+", " ", paste(unlist(part), collapse = "")), "")
    }
    list(
      name = field("\\name"), title = field("\\title"), aliases = field("\\alias"),
      is_operator = startsWith(basename(file), "op-")
    )
  })
}

# The table on the package's own page, as the topics of each task.
read_tasks <- function() {
  rows <- grep("^#' [|].*\\[", readLines("R/mxnet-package.R"), value = TRUE)
  topics <- regmatches(rows, gregexpr("(?<=\\[)[^](]+", rows, perl = TRUE))
  tasks <- trimws(vapply(strsplit(rows, "|", fixed = TRUE), `[[`, "", 2))
  split(unlist(topics), factor(rep(tasks, lengths(topics)), unique(tasks)))
}

index_section <- function(heading, topics, pages) {
  titles <- vapply(topics, function(topic) {
    page <- Find(function(page) topic %in% page$aliases, pages)
    if (is.null(page)) stop("No help page has the topic ", topic, ".")
    page$title
  }, "")
  c(paste0(heading, ":"), "", formatDL(topics, titles, width = 80, indent = 32), "")
}

# `layers` are the topics of the layers.
index_lines <- function(layers) {
  pages <- read_pages()
  tasks <- read_tasks()
  rest <- Filter(function(page) !any(page$aliases %in% c(unlist(tasks), layers)), pages)
  names <- vapply(rest, `[[`, "", "name")
  is_operator <- vapply(rest, `[[`, NA, "is_operator")
  sorted <- function(topics) topics[order(tolower(topics), topics, method = "radix")]
  sections <- c(stats::setNames(tasks, paste("To", names(tasks))), list(
    "Layers" = sorted(layers),
    "Other topics" = sorted(names[!is_operator]),
    "Other operators, on arrays and on symbols" = sorted(names[is_operator])
  ))
  utils::head(unlist(Map(index_section, names(sections), sections, list(pages))), -1)
}
