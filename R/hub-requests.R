# Requests to the Hugging Face hub. A `repository` is from hub_repository().

hub_endpoint <- function() {
  endpoint <- sub("/+$", "", environment_or("HF_ENDPOINT", "https://huggingface.co"))
  if (!is_web_address(endpoint)) {
    mx_abort("HF_ENDPOINT must be an address that starts with \"https://\" or \"http://\".")
  }
  endpoint
}

is_web_address <- function(url) {
  grepl("^https?://[^/]", url, useBytes = TRUE)
}

# The scheme, the host and the port.
url_origin <- function(url) {
  sub("^(https?://[^/?#]*).*", "\\1", url, useBytes = TRUE)
}

hub_token <- function() {
  saved <- environment_or("HF_TOKEN_PATH", file.path(hub_home(), "token"))
  token <- environment_or("HF_TOKEN", if (file.exists(saved)) readLines(saved, 1, warn = FALSE))
  token <- trimws(paste(token, collapse = ""))
  if (grepl("[^!-~]", token, useBytes = TRUE)) {
    mx_abort("The token for the hub has a character that no token has. Check HF_TOKEN.")
  }
  if (nzchar(token)) token
}

stall_seconds <- function() {
  seconds <- suppressWarnings(as.numeric(environment_or("HF_HUB_DOWNLOAD_TIMEOUT", "60")))
  ceiling(check_number(seconds, "HF_HUB_DOWNLOAD_TIMEOUT", min = 1, max = 1e6))
}

# Gives the responses to `fetch(url, handle)`, from `url` to the end of its redirects or to the
# first that `is_enough`. They are followed here, since libcurl before 7.83 sends the token on to
# another port of the same host.
follow_redirects <- function(url, fetch, what, is_enough = function(response) FALSE) {
  need_package("curl", "Downloading a model")
  responses <- list()
  for (i in 1:10) {
    handle <- hub_handle(url)
    response <- tryCatch(fetch(url, handle), error = function(error) {
      # curl's message starts a new line, and may end with a full stop.
      abort_download(what, sub("[.]$", "", gsub("\\s+", " ", conditionMessage(error))))
    })
    response <- c(list(status = response$status_code), curl::parse_headers_list(response$headers))
    responses[[i]] <- response
    if (!response[["status"]] %in% c(301:303, 307:308) || is_enough(response)) {
      return(responses)
    }
    url <- redirect_target(url, response[["location"]], what)
  }
  abort_download(what, "it is redirected more than 9 times")
}

hub_handle <- function(url) {
  handle <- curl::new_handle(
    followlocation = FALSE, accept_encoding = "identity", connecttimeout = 10,
    low_speed_limit = 1, low_speed_time = stall_seconds()
  )
  token <- if (url_origin(url) == url_origin(hub_endpoint())) hub_token()
  if (!is.null(token)) curl::handle_setheaders(handle, Authorization = paste("Bearer", token))
  handle
}

redirect_target <- function(url, location, what) {
  if (!is_string(location)) abort_download(what, "it is redirected to no address")
  base <- if (startsWith(location, "//")) {
    sub("//.*", "", url)
  } else if (startsWith(location, "/")) {
    url_origin(url)
  } else if (!grepl("^[A-Za-z][A-Za-z0-9+.-]*:", location, useBytes = TRUE)) {
    sub("[^/]*([?].*)?$", "", url)
  }
  target <- paste0(base, location)
  if (!is_web_address(target) || (startsWith(url, "https:") && !startsWith(target, "https:"))) {
    abort_download(what, "it is redirected to an address that is not https")
  }
  target
}

abort_download <- function(what, reason) {
  mx_abort(sprintf("Cannot download %s: %s.", what, reason), "download")
}

abort_not_on_hub <- function(repository) {
  abort_download(sprintf("\"%s\"", repository$name), sprintf(
    "it is not a folder, and the hub has no such model with a config.json at the revision \"%s\"",
    repository$revision
  ))
}

check_status <- function(response, what) {
  status <- response[["status"]]
  # To a stranger, the hub answers alike for a model that is private and for one that is missing.
  if (status %in% c(401, 403)) {
    abort_download(what, sprintf(
      paste(
        "the hub refuses it (HTTP %d). Check the name. A private or gated model needs a token that",
        "has access to it, in HF_TOKEN"
      ),
      status
    ))
  }
  if (status >= 400) abort_download(what, sprintf("the hub answers with HTTP %d", status))
}

hub_commit <- function(repository) {
  remote <- hub_metadata(repository, repository$revision, "config.json")
  if (is.null(remote)) abort_not_on_hub(repository)
  remote$commit
}

# The file's `url`, `commit`, `etag` and `size`, and `what` messages call it. NULL if there is none.
hub_metadata <- function(repository, revision, file) {
  what <- sprintf("\"%s\" of \"%s\"", file, repository$name)
  revision <- utils::URLencode(revision, reserved = TRUE)
  url <- paste(hub_endpoint(), repository$name, "resolve", revision, file, sep = "/")
  ask <- function(url, handle) curl::curl_fetch_memory(url, curl::handle_setopt(handle, nobody = 1))
  # The hub describes a large file as it redirects to the server that stores it.
  linked <- c("x-repo-commit", "x-linked-etag", "x-linked-size")
  responses <- follow_redirects(url, ask, what, function(response) all(linked %in% names(response)))
  final <- last(responses)
  if (final[["status"]] == 404) {
    if (is.null(final[["x-error-code"]])) {
      check_not_listed(repository, revision, file, what)
    } else if (final[["x-error-code"]] != "EntryNotFound") {
      abort_not_on_hub(repository)
    }
    return(NULL)
  }
  check_status(final, what)
  headers <- do.call(c, responses)
  remote <- list(
    url = url, what = what, commit = headers[["x-repo-commit"]],
    etag = gsub("^W/|\"", "", c(headers[["x-linked-etag"]], final[["etag"]])[1], useBytes = TRUE),
    size = c(headers[["x-linked-size"]], final[["content-length"]], NA)[[1]]
  )
  # The commit and the etag become names in the cache.
  if (!is_commit(remote$commit) || !isTRUE(grepl("^[0-9A-Za-z_-]{1,128}$", remote$etag))) {
    abort_download(what, "the server's answer has no valid commit and etag, as a hub's would")
  }
  remote$size <- suppressWarnings(as.numeric(remote$size))
  remote
}

# A mirror or a proxy may give a 404 without the hub's reason, and for a file that exists. A model
# would then load without some of its settings, so the list of its files has to agree.
check_not_listed <- function(repository, revision, file, what) {
  url <- paste(hub_endpoint(), "api/models", repository$name, "revision", revision, sep = "/")
  body <- NULL
  responses <- follow_redirects(url, what = what, function(url, handle) {
    response <- curl::curl_fetch_memory(url, handle)
    body <<- response$content
    response
  })
  if (last(responses)[["status"]] == 404 && file == "config.json") abort_not_on_hub(repository)
  check_status(last(responses), what)
  listed <- tryCatch(
    vapply(jsonlite::parse_json(rawToChar(body))$siblings, `[[`, "", "rfilename"),
    error = function(error) NULL
  )
  if (length(listed) == 0 || file %in% listed) {
    abort_download(what, "the server answers with HTTP 404, but does not confirm that it is absent")
  }
}

hub_download <- function(repository, remote, path) {
  is_shown <- repository$verbose && isTRUE(remote$size >= 2^20)
  if (is_shown) {
    message(sprintf("Downloading %s (%.1f MB)", remote$what, remote$size / 1e6))
    bar <- cli::cli_progress_bar(type = "download", total = remote$size)
  }
  is_too_long <- FALSE
  # Returning FALSE stops a transfer that would never end. The margin is for a redirect's own page.
  on_progress <- function(down, up) {
    if (is_shown && down[[2]] < remote$size) cli::cli_progress_update(set = down[[2]], id = bar)
    is_too_long <<- isTRUE(down[[2]] > remote$size + 2^20)
    !is_too_long
  }
  # curl reports that stop as an error or as an interrupt, depending on its version.
  on_stop <- function(condition) if (is_too_long) stop("it is longer than the hub says")
  fetch <- function(url, handle) {
    curl::handle_setopt(handle, noprogress = FALSE, xferinfofunction = on_progress)
    withCallingHandlers(
      curl::curl_fetch_disk(url, path, handle),
      error = on_stop, interrupt = on_stop
    )
  }
  check_status(last(follow_redirects(remote$url, fetch, remote$what)), remote$what)
  if (isTRUE(file.size(path) != remote$size) || !has_checksum(path, remote$etag)) {
    abort_download(remote$what, "what arrived is not the file that the hub describes. Try again")
  }
}

# The hub's etag is the SHA-256 of a large file, and git's hash of a small one.
has_checksum <- function(path, etag) {
  if (grepl("^[0-9a-f]{64}$", etag)) {
    return(cli::hash_file_sha256(path) == etag)
  }
  size <- file.size(path)
  header <- c(charToRaw(sprintf("blob %.0f", size)), as.raw(0))
  !is_commit(etag) || cli::hash_raw_sha1(c(header, readBin(path, "raw", size))) == etag
}
