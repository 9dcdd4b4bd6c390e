# A stand-in for the Hugging Face hub, on the loopback interface. Like the real one, it redirects a
# small file to another path of its own, and weights to a storage server, here on another port.
#
# Usage: mock-hub.R FOLDER. It prints the hub's port. At each request it reads `state.rds` in the
# folder, and adds a line to `requests.tsv`.

folder <- commandArgs(TRUE)[[1]]
servers <- new.env()

restart <- function(name) {
  if (!is.null(servers[[name]])) servers[[name]]$stop()
  app <- list(call = function(request) respond(request, name))
  servers[[name]] <- httpuv::startServer("127.0.0.1", httpuv::randomPort(host = "127.0.0.1"), app)
}

answer <- function(status, headers = list(), body = raw()) {
  list(status = as.integer(status), headers = headers, body = body)
}

not_found <- function(code, commit = NULL) {
  answer(404, c(list("X-Error-Code" = code), "X-Repo-Commit" = commit))
}

respond <- function(request, server) {
  state <- readRDS(file.path(folder, "state.rds"))
  token <- c(request$HTTP_AUTHORIZATION, "")[[1]]
  line <- paste(server, request$REQUEST_METHOD, request$PATH_INFO, token, sep = "\t")
  cat(line, "\n", sep = "", file = file.path(folder, "requests.tsv"), append = TRUE)
  if (!is.null(state$status)) {
    answer(state$status)
  } else if (!is.null(state$token) && server == "hub" && token != paste("Bearer", state$token)) {
    answer(401)
  } else if (startsWith(request$PATH_INFO, "/old-name/")) {
    answer(307, list(Location = sub("old-name", "acme/tiny", request$PATH_INFO)))
  } else if (startsWith(request$PATH_INFO, "/api/models/acme/tiny/")) {
    files <- data.frame(rfilename = list.files(state$commits[[1]], recursive = TRUE))
    answer(200, body = as.character(jsonlite::toJSON(list(siblings = files))))
  } else if (basename(request$PATH_INFO) %in% state$unexplained) {
    answer(404)
  } else if (startsWith(request$PATH_INFO, "/acme/tiny/")) {
    respond_for_model(request, state)
  } else {
    not_found("RepoNotFound")
  }
}

respond_for_model <- function(request, state) {
  parts <- strsplit(request$PATH_INFO, "/")[[1]][-(1:3)]
  revision <- utils::URLdecode(parts[2])
  file <- paste(parts[-(1:2)], collapse = "/")
  commit <- c(state$refs[[revision]], revision)[[1]]
  path <- file.path(state$commits[[commit]], file)
  if (length(path) == 0) {
    not_found("RevisionNotFound")
  } else if (!file.exists(path)) {
    not_found("EntryNotFound", commit)
  } else if (parts[[1]] == "stored") {
    send(request, path, c(state$faults[[file]], "none")[[1]])
  } else {
    redirect(path, commit, sprintf("/acme/tiny/stored/%s/%s", commit, file), state$headers)
  }
}

is_large <- function(path) endsWith(path, ".safetensors")

etag_of <- function(path) {
  size <- file.size(path)
  blob <- c(charToRaw(paste("blob", size)), as.raw(0), readBin(path, "raw", size))
  sprintf("\"%s\"", if (is_large(path)) cli::hash_file_sha256(path) else cli::hash_raw_sha1(blob))
}

redirect <- function(path, commit, location, changes) {
  headers <- list("X-Repo-Commit" = commit, "X-Linked-ETag" = etag_of(path), Location = location)
  if (is_large(path)) {
    headers$Location <- sprintf("http://127.0.0.1:%d%s", servers$storage$getPort(), location)
    headers[["X-Linked-Size"]] <- as.character(file.size(path))
  }
  answer(if (is_large(path)) 302 else 307, utils::modifyList(headers, as.list(changes)))
}

send <- function(request, path, fault) {
  bytes <- readBin(path, "raw", file.size(path))
  headers <- list(ETag = etag_of(path), "Content-Length" = as.character(length(bytes)))
  if (request$REQUEST_METHOD == "HEAD") {
    return(answer(200, headers, NULL))
  }
  if (fault == "cut") later::later(function() restart("storage"), 0.1)
  switch(fault,
    cut = ,
    stall = answer(200, headers, utils::head(bytes, -100)),
    short = answer(200, body = utils::head(bytes, -100)),
    long = answer(200, body = c(bytes, raw(2^23))),
    flipped = answer(200, body = replace(bytes, length(bytes) - 1, !bytes[[length(bytes) - 1]])),
    failing = answer(500, body = "Sorry"),
    none = answer(200, body = bytes)
  )
}

restart("hub")
restart("storage")
cat(servers$hub$getPort(), "\n", sep = "")
repeat httpuv::service()
