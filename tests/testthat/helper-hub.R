# Starts mock-hub.R, and gives its `folder`, `process` and `url`. It stops when `envir` ends.
local_hub_server <- function(envir = parent.frame()) {
  for (package in c("callr", "curl", "httpuv")) skip_if_not_installed(package)
  folder <- withr::local_tempdir(.local_envir = envir)
  process <- callr::rscript_process$new(callr::rscript_process_options(
    script = test_path("mock-hub.R"), cmdargs = folder, stdout = "|", extra = list(supervise = TRUE)
  ))
  withr::defer(process$kill(), envir)
  port <- character()
  while (length(port) == 0 && process$is_alive()) {
    process$poll_io(1000)
    port <- process$read_output_lines()
  }
  stopifnot(length(port) == 1)
  list(folder = folder, process = process, url = paste0("http://127.0.0.1:", port))
}

first_commit <- strrep("a1", 20)
second_commit <- strrep("b2", 20)

# Points the package at `server`, with an empty cache. Its model "acme/tiny" has the files of
# `folder`. The result's `set(...)` changes the server's state, and `requests()` gives those that
# are new.
local_hub <- function(server, folder = tiny_path("resnet"), envir = parent.frame()) {
  home <- file.path(withr::local_tempdir(.local_envir = envir), "home [1]")
  withr::local_envvar(
    HF_HOME = home, HF_ENDPOINT = server$url, HF_HUB_CACHE = NA, HF_TOKEN = NA, HF_TOKEN_PATH = NA,
    HF_HUB_OFFLINE = NA, HF_HUB_DOWNLOAD_TIMEOUT = 20, no_proxy = "127.0.0.1", .local_envir = envir
  )
  state <- list(commits = list(), refs = list(main = first_commit))
  state$commits[[first_commit]] <- folder
  set <- function(...) {
    state <<- utils::modifyList(state, list(...))
    saveRDS(state, file.path(server$folder, "state.rds"))
  }
  log <- file.path(server$folder, "requests.tsv")
  requests <- function() {
    on.exit(file.create(log))
    names <- c("server", "method", "path", "token")
    utils::read.delim(log, header = FALSE, col.names = names, colClasses = "character")
  }
  set()
  file.create(log)
  cache <- file.path(home, "hub", "models--acme--tiny")
  list(set = set, requests = requests, home = home, cache = cache)
}

files_under <- function(folder, ...) {
  sort(list.files(folder, recursive = TRUE, all.files = TRUE, ...), method = "radix")
}
