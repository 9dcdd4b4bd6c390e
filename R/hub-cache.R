# A model of the Hugging Face hub, in the cache that Python's huggingface_hub shares:
#   models--OWNER--NAME/
#     blobs/ETAG              the contents of a file,
#     snapshots/COMMIT/FILE   a link to its blob,
#     .no_exist/COMMIT/FILE   an empty file, which says that the commit has no such file,
#     refs/REVISION           the commit that a branch or a tag last stood for.

# The model's `name`, `revision` and `commit`, and its folder in the `cache`.
hub_repository <- function(name, revision, verbose) {
  check_hub_name(name)
  if (!is_inner_path(revision)) abort_argument(revision, "revision", "a branch, a tag or a commit")
  repository <- list(
    name = name, revision = revision, verbose = verbose,
    cache = file.path(hub_cache(), paste0("models--", sub("/", "--", name, fixed = TRUE)))
  )
  repository$commit <- if (is_commit(revision)) revision else current_commit(repository)
  repository
}

check_hub_name <- function(name) {
  # "--" stands for the slash in the cache, so a name that has it could pass for another.
  if (!is_inner_path(name) || grepl("/.*/|--|[.][.]", name) || file.exists(name)) {
    mx_abort(sprintf(
      "%s is neither a folder nor the name of a model on the hub, such as \"%s\".",
      quote_text(name), "timm/resnet18.a1_in1k"
    ))
  }
}

is_commit <- function(x) {
  is_string(x) && grepl("^[0-9a-f]{40}$", x, useBytes = TRUE)
}

# The value of an environment variable, where an empty one counts as unset.
environment_or <- function(variable, default) {
  value <- Sys.getenv(variable)
  if (nzchar(value)) value else default
}

hub_home <- function() {
  # On Windows R's "~" is the Documents folder, and Python's is the profile.
  home <- if (.Platform$OS.type == "windows") Sys.getenv("USERPROFILE") else "~"
  caches <- environment_or("XDG_CACHE_HOME", file.path(home, ".cache"))
  path.expand(environment_or("HF_HOME", file.path(caches, "huggingface")))
}

hub_cache <- function() {
  path.expand(environment_or("HF_HUB_CACHE", file.path(hub_home(), "hub")))
}

is_hub_offline <- function() {
  toupper(Sys.getenv("HF_HUB_OFFLINE")) %in% c("1", "ON", "YES", "TRUE")
}

# What the hub says that the revision stands for, or else what it stood for last time.
current_commit <- function(repository) {
  cached <- cached_commit(repository)
  if (is_hub_offline()) {
    if (is.null(cached)) abort_offline(repository)
    return(cached)
  }
  if (is.null(cached)) {
    return(hub_commit(repository))
  }
  tryCatch(hub_commit(repository), mxnet_error = function(error) {
    message(conditionMessage(error), " Using the copy in the cache.")
    cached
  })
}

cached_commit <- function(repository) {
  path <- file.path(repository$cache, "refs", repository$revision)
  commit <- if (utils::file_test("-f", path)) readLines(path, 1, warn = FALSE)
  if (is_commit(commit)) commit
}

# Called once the whole model has loaded. Until then the revision keeps its earlier commit, which is
# the one that works offline.
remember_revision <- function(repository) {
  if (!is_commit(repository$revision) && !identical(cached_commit(repository), repository$commit)) {
    write_note(repository$commit, file.path(repository$cache, "refs", repository$revision))
  }
}

# A note only saves a later request, so a cache that is read-only does without.
write_note <- function(text, path) {
  dir.create(dirname(path), showWarnings = FALSE, recursive = TRUE)
  tryCatch(native$write_text_file(text, path), mxnet_error_file = function(error) NULL)
}

abort_offline <- function(repository, file = NULL) {
  what <- sprintf("\"%s\" at the revision \"%s\"", repository$name, repository$revision)
  advice <- "Load the model once with HF_HUB_OFFLINE unset"
  snapshot <- file.path(repository$cache, "snapshots", repository$commit)
  if (!is.null(file)) what <- sprintf("\"%s\" of %s", file, what)
  if (!is.null(file) && file.exists(file.path(snapshot, "config.json"))) {
    advice <- sprintf("%s. If it has no such file, you can also load \"%s\"", advice, snapshot)
  }
  mx_abort(class = "download", sprintf(
    "HF_HUB_OFFLINE is set, and %s is not in the cache \"%s\". %s.", what, hub_cache(), advice
  ))
}

# The file's path in the cache, or NULL if the commit has no such file. One that is merely not in
# the cache never counts as absent, since a model would then load without some of its settings.
hub_file <- function(repository, file) {
  place <- function(folder) file.path(repository$cache, folder, repository$commit, file)
  path <- place("snapshots")
  if (file.exists(path)) {
    return(path)
  }
  if (file.exists(place(".no_exist"))) {
    return(NULL)
  }
  if (is_hub_offline()) abort_offline(repository, file)
  remote <- hub_metadata(repository, repository$commit, file)
  if (is.null(remote)) {
    # Without a snapshot, it may be the model or the commit that the hub lacks.
    has_snapshot <- dir.exists(file.path(repository$cache, "snapshots", repository$commit))
    if (!has_snapshot) abort_not_on_hub(repository)
    write_note("", place(".no_exist"))
    return(NULL)
  }
  blob <- file.path(repository$cache, "blobs", remote$etag)
  if (!file.exists(blob)) store_blob(repository, remote, blob)
  link_blob(blob, path, file)
  path
}

# The blob gets its name only when it is whole and checked.
store_blob <- function(repository, remote, blob) {
  folder <- dirname(blob)
  partial <- tempfile("mxnet-", folder, ".incomplete")
  on.exit({
    unlink(partial, expand = FALSE)
    remove_if_empty(c(folder, repository$cache))
  })
  dir.create(folder, showWarnings = FALSE, recursive = TRUE)
  if (!file.create(partial, showWarnings = FALSE)) abort_unwritable(folder)
  remove_abandoned(folder)
  hub_download(repository, remote, partial)
  if (!file.rename(partial, blob)) abort_unwritable(folder)
}

remove_if_empty <- function(folders) {
  for (folder in folders) {
    is_empty <- length(list.files(folder, all.files = TRUE, no.. = TRUE)) == 0
    if (is_empty) unlink(folder, recursive = TRUE, expand = FALSE)
  }
}

# What a killed process left. A download that is under way has been written to within the hour.
remove_abandoned <- function(folder) {
  partials <- list.files(folder, "^mxnet-.*[.]incomplete$", full.names = TRUE)
  unlink(partials[which(file.mtime(partials) < Sys.time() - 3600)], expand = FALSE)
}

link_blob <- function(blob, path, file) {
  dir.create(dirname(path), showWarnings = FALSE, recursive = TRUE)
  depth <- 1 + lengths(strsplit(file, "/", fixed = TRUE))
  target <- paste0(strrep("../", depth), "blobs/", basename(blob))
  # A link whose blob was deleted may be in the way.
  if (!file.exists(path)) unlink(path, expand = FALSE)
  if (.Platform$OS.type == "unix") suppressWarnings(file.symlink(target, path))
  # Where there are no links, the snapshot holds the file itself, as it does for Python.
  if (!file.exists(path) && !suppressWarnings(file.rename(blob, path))) abort_unwritable(path)
}

abort_unwritable <- function(path) {
  mx_abort(sprintf("Cannot write to \"%s\". Set HF_HOME to a folder of yours.", path), "file")
}
