server <- local_hub_server()
# Whatever a test does with its own settings, no request may go to the real hub.
withr::local_envvar(HF_ENDPOINT = server$url)

weights_of <- function(model) lapply(model$arg.params, as.array)
expect_same_weights <- function(model, name) {
  expect_identical(weights_of(model), weights_of(mx.pretrained(tiny_path(name))))
}
expect_refusal <- function(code, pattern) {
  expect_error(code, pattern, class = "mxnet_error_download")
}

test_that("a model is downloaded once, into the layout of the hub's cache", {
  hub <- local_hub(server)
  model <- mx.pretrained("acme/tiny")
  expect_same_weights(model, "resnet")
  expect_identical(model[c("name", "commit")], list(name = "acme/tiny", commit = first_commit))

  hash <- cli::hash_file_sha256(tiny_path("resnet", "model.safetensors"))
  snapshot <- file.path("snapshots", first_commit, c("config.json", "model.safetensors"))
  files <- files_under(hub$cache)
  expect_identical(files[!startsWith(files, "blobs/")], c("refs/main", snapshot))
  expect_identical(readChar(file.path(hub$cache, "refs", "main"), 100), first_commit)
  hub$requests()
  expect_same_weights(mx.pretrained("acme/tiny"), "resnet")
  expect_identical(unique(hub$requests()$method), "HEAD")

  skip_on_os("windows")
  expect_identical(Sys.readlink(file.path(hub$cache, snapshot[[2]])), paste0("../../blobs/", hash))
  unlink(file.path(hub$cache, "blobs", hash), expand = FALSE)
  expect_same_weights(mx.pretrained("acme/tiny"), "resnet")
})

test_that("a 404 without the hub's reason counts only for a file that the model does not list", {
  hub <- local_hub(server)
  hub$set(unexplained = c("model.safetensors", "modules.json"))
  expect_error(mx.pretrained("acme/tiny"), "does not confirm", class = "mxnet_error_download")
  expect_false(any(startsWith(files_under(hub$cache), ".no_exist")))
  expect_null(hub_metadata(list(name = "acme/tiny"), first_commit, "modules.json"))
  hub$set(unexplained = "")
  expect_same_weights(mx.pretrained("acme/tiny"), "resnet")
})

test_that("a model holds nothing of the cache", {
  hub <- local_hub(server)
  bytes <- serialize(mx.pretrained("acme/tiny"), NULL)
  expect_length(grepRaw("models--acme", bytes, fixed = TRUE), 0)
  unlink(hub$home, recursive = TRUE, expand = FALSE)
  expect_same_weights(unserialize(bytes), "resnet")
})

test_that("the cache is where Python's variables say", {
  local_hub(server)
  folder <- withr::local_tempdir()
  withr::with_envvar(c(HF_HUB_CACHE = folder), mx.pretrained("acme/tiny"))
  expect_identical(dir(folder), "models--acme--tiny")
  withr::with_envvar(c(HF_HOME = "", XDG_CACHE_HOME = folder), mx.pretrained("acme/tiny"))
  expect_identical(dir(file.path(folder, "huggingface", "hub")), "models--acme--tiny")
  withr::local_envvar(HF_HOME = tiny_path("photo.png"))
  expect_error(mx.pretrained("acme/tiny"), "Cannot write to", class = "mxnet_error_file")
})

test_that("a large download says what it is, unless asked not to", {
  folder <- change_tensors(local_tiny_copy("resnet"), function(tensors) {
    replace(tensors, "bn1.num_batches_tracked", list(mx.nd.zeros(2^19)))
  })
  local_hub(server, folder)
  expect_message(mx.pretrained("acme/tiny"), "\"model.safetensors\" of \"acme/tiny\" [(]2.2 MB[)]")
  local_hub(server, folder)
  expect_silent(mx.pretrained("acme/tiny", verbose = FALSE))
})

test_that("a model works offline afterwards, its shards and absent files included", {
  hub <- local_hub(server, tiny_path("vit"))
  withr::with_envvar(c(HF_HUB_OFFLINE = "1"), {
    expect_refusal(mx.pretrained("acme/tiny"), "HF_HUB_OFFLINE is set, and \"acme/tiny\"")
  })
  expect_identical(nrow(hub$requests()), 0L)
  expect_same_weights(mx.pretrained("acme/tiny"), "vit")
  expect_identical(sum(hub$requests()$server == "storage"), 3L)

  for (value in c("1", "true", "YES")) {
    model <- withr::with_envvar(c(HF_HUB_OFFLINE = value), mx.pretrained("acme/tiny"))
    expect_same_weights(model, "vit")
  }
  expect_same_weights(mx.pretrained("acme/tiny", first_commit), "vit")
  expect_identical(nrow(hub$requests()), 0L)

  hub$set(status = 503)
  expect_message(model <- mx.pretrained("acme/tiny"), "HTTP 503. Using the copy in the cache")
  expect_same_weights(model, "vit")
})

test_that("a hub that is gone leaves the cached copy usable", {
  mortal <- local_hub_server()
  local_hub(mortal)
  mx.pretrained("acme/tiny")
  mortal$process$kill()
  expect_message(model <- mx.pretrained("acme/tiny"), "Using the copy in the cache")
  expect_same_weights(model, "resnet")
  expect_refusal(mx.pretrained("acme/other"), "Cannot download \"config.json\" of \"acme/other\"")
})

test_that("offline, a file that was never fetched does not pass for absent", {
  hub <- local_hub(server, tiny_path("vit"))
  mx.pretrained("acme/tiny")
  unlink(file.path(hub$cache, ".no_exist"), recursive = TRUE, expand = FALSE)
  withr::local_envvar(HF_HUB_OFFLINE = "1")
  expect_refusal(mx.pretrained("acme/tiny"), "\"model.safetensors\" of .* you can also load")
  expect_same_weights(mx.pretrained(file.path(hub$cache, "snapshots", first_commit)), "vit")
})

test_that("a revision is a branch, a tag or a commit, and a branch may move", {
  hub <- local_hub(server)
  hub$set(
    commits = stats::setNames(list(tiny_path("seresnext")), second_commit),
    refs = list(v1.0 = first_commit, "refs/pr/7" = second_commit)
  )
  expect_identical(mx.pretrained("acme/tiny")$commit, first_commit)
  expect_same_weights(mx.pretrained("acme/tiny", "refs/pr/7"), "seresnext")
  hub$set(refs = list(main = second_commit))
  expect_same_weights(mx.pretrained("acme/tiny"), "seresnext")
  expect_same_weights(mx.pretrained("acme/tiny", "v1.0"), "resnet")
  expect_refusal(mx.pretrained("acme/tiny", "v2"), "no such model .* revision \"v2\"")
  expect_refusal(mx.pretrained("acme/tiny", strrep("c", 40)), "no such model")
  expect_identical(files_under(file.path(hub$cache, "refs")), c("main", "refs/pr/7", "v1.0"))

  withr::local_envvar(HF_HUB_OFFLINE = "1")
  expect_identical(mx.pretrained("acme/tiny")$commit, second_commit)
  expect_identical(mx.pretrained("acme/tiny", "v1.0")$commit, first_commit)
})

test_that("a name that has moved is followed, and one that is unknown leaves nothing", {
  hub <- local_hub(server)
  expect_refusal(mx.pretrained("acme/tinny"), "not a folder, and the hub has no such model")
  expect_false(dir.exists(hub$home))
  expect_same_weights(mx.pretrained("old-name"), "resnet")
})

test_that("a broken download leaves nothing behind, and the next one works", {
  hub <- local_hub(server)
  withr::local_envvar(HF_HUB_DOWNLOAD_TIMEOUT = 1)
  for (fault in c("flipped", "short", "failing")) {
    hub$set(faults = list(config.json = fault))
    expect_refusal(mx.pretrained("acme/tiny"), "Cannot download \"config.json\" of \"acme/tiny\"")
    expect_identical(files_under(file.path(hub$home, "hub"), include.dirs = TRUE), character())
  }
  reasons <- c(
    cut = "remaining|missing|reset", stall = "too slow", short = "not the file",
    long = "longer than", flipped = "not the file", failing = "HTTP 500"
  )
  for (fault in names(reasons)) {
    hub$set(faults = list(config.json = NULL, model.safetensors = fault))
    expect_refusal(mx.pretrained("acme/tiny"), paste0("\"model.safetensors\".*", reasons[[fault]]))
    # config.json is whole: its blob and its link.
    expect_length(files_under(hub$home), 2)
  }
  hub$set(faults = NULL)
  expect_same_weights(mx.pretrained("acme/tiny"), "resnet")
})

test_that("a broken update keeps the commit that works", {
  hub <- local_hub(server)
  mx.pretrained("acme/tiny")
  hub$set(
    commits = stats::setNames(list(tiny_path("seresnext")), second_commit),
    refs = list(main = second_commit), faults = list(model.safetensors = "short")
  )
  expect_refusal(mx.pretrained("acme/tiny"), "Try again")
  withr::local_envvar(HF_HUB_OFFLINE = "1")
  expect_same_weights(mx.pretrained("acme/tiny"), "resnet")
})

test_that("what a killed download left goes, and what others are downloading stays", {
  hub <- local_hub(server)
  dir.create(blobs <- file.path(hub$cache, "blobs"), recursive = TRUE)
  partials <- file.path(blobs, paste0(c("mxnet-old", "mxnet-new", "pythons"), ".incomplete"))
  file.create(partials)
  Sys.setFileTime(partials[-2], Sys.time() - 7200)
  mx.pretrained("acme/tiny")
  expect_identical(file.exists(partials), c(FALSE, TRUE, TRUE))
})

test_that("the token goes to the hub, and not to another port of its host", {
  hub <- local_hub(server)
  hub$set(token = "hf_made_up")
  expect_refusal(mx.pretrained("acme/tiny"), "HTTP 401.*HF_TOKEN")
  hub$requests()
  withr::local_envvar(HF_TOKEN = " hf_made_up\n")
  model <- mx.pretrained("acme/tiny")
  requests <- hub$requests()
  expect_identical(
    lapply(split(requests$token, requests$server), unique),
    list(hub = "Bearer hf_made_up", storage = "")
  )
  expect_length(grepRaw("hf_made_up", serialize(model, NULL), fixed = TRUE), 0)
})

test_that("the token of a login is used, and a malformed one is neither sent nor shown", {
  hub <- local_hub(server)
  hub$set(token = "hf_made_up")
  dir.create(hub$home)
  writeBin(charToRaw("hf_made_up\r\n"), file.path(hub$home, "token"))
  expect_same_weights(mx.pretrained("acme/tiny"), "resnet")
  hub$requests()
  withr::local_envvar(HF_TOKEN = "hf_made\r\nX-Other: up")
  error <- expect_error(mx.pretrained("acme/tiny", "v1"), "Check HF_TOKEN")
  expect_false(grepl("hf_made", conditionMessage(error)))
  expect_identical(nrow(hub$requests()), 0L)
})

test_that("redirects are resolved, and never leave the web or drop its encryption", {
  from <- "https://hub.example/a/b?c=/d"
  expect_identical(redirect_target(from, "/x"), "https://hub.example/x")
  expect_identical(redirect_target(from, "x"), "https://hub.example/a/x")
  expect_identical(redirect_target(from, "//cdn.example/x"), "https://cdn.example/x")
  expect_identical(redirect_target(from, "https://cdn.example"), "https://cdn.example")
  expect_refusal(redirect_target(from, "http://hub.example/x", "it"), "not https")
  others <- paste0("https://hub.example", c(".example/", "@other.example/", ":1/"))
  expect_false(any(url_origin(others) == url_origin(from)))

  hub <- local_hub(server)
  hub$set(headers = list(Location = paste0("file://", tiny_path("resnet", "config.json"))))
  expect_refusal(mx.pretrained("acme/tiny"), "not https")
  hub$set(headers = list(Location = "config.json"))
  expect_refusal(mx.pretrained("acme/tiny"), "redirected more than 9 times")
  withr::local_envvar(HF_ENDPOINT = "hub.example")
  expect_error(mx.pretrained("acme/tiny"), "HF_ENDPOINT must be an address")
})

test_that("no name from the user, the server or a file leaves the cache", {
  hub <- local_hub(server)
  for (name in c("../absent", "a/b/c", "/absent", "a--b", "a\\b", "a/b?c", "", server$url)) {
    expect_error(mx.pretrained(name), "neither a folder nor", class = "mxnet_error_argument")
  }
  for (revision in c("../../x", "/x", "a/../b", "", "main\n")) {
    expect_error(mx.pretrained("acme/tiny", revision), "`revision` must be")
  }
  expect_identical(nrow(hub$requests()), 0L)

  for (header in c("X-Repo-Commit", "X-Linked-ETag")) {
    hub$set(headers = NULL)
    hub$set(headers = stats::setNames(list("../../../out"), header))
    expect_refusal(mx.pretrained("acme/tiny"), "no valid commit and etag")
  }
  expect_identical(files_under(dirname(hub$home)), character())

  for (shard in paste0(c("../../../../", "a/../../", "..\\", "C:", paste0(hub$home, "/")), "out")) {
    map <- list(classifier.bias = shard)
    folder <- local_tiny_copy("vit", weight_map = map, file = "model.safetensors.index.json")
    hub <- local_hub(server, folder)
    for (name in c("acme/tiny", folder)) {
      expect_error(mx.pretrained(name), "not a plain name of a file", class = "mxnet_error_file")
    }
    expect_false(any(grepl("out", hub$requests()$path)))
  }
})

test_that("a pickle is not fetched, nor the weights of a model that is refused", {
  folder <- local_tiny_copy("resnet")
  file.rename(file.path(folder, "model.safetensors"), file.path(folder, "pytorch_model.bin"))
  hub <- local_hub(server, folder)
  expect_error(mx.pretrained("acme/tiny"), "a pickle", class = "mxnet_error_unsupported")
  expect_false(any(grepl("pytorch_model", hub$requests()$path)))

  hub <- local_hub(server, local_tiny_copy("dinov2", auto_map = list(AutoModel = "code.Model")))
  expect_error(mx.pretrained("acme/tiny"), "\"auto_map\"", class = "mxnet_error_unsupported")
  expect_identical(unique(basename(hub$requests()$path)), "config.json")
})

test_that("Python's huggingface_hub and this package read each other's cache", {
  python <- Sys.getenv("MXNET_TEST_PYTHON")
  skip_if(!nzchar(python), "MXNET_TEST_PYTHON does not name a Python with huggingface_hub")
  run <- function(...) {
    code <- paste("import huggingface_hub as h", ..., sep = "\n")
    system2(python, c("-c", shQuote(code)), stdout = TRUE)
  }
  fetch <- "for f in ['config.json', 'model.safetensors']: p = h.hf_hub_download('acme/tiny', f)"
  withr::local_envvar(HF_HUB_DISABLE_TELEMETRY = 1, HF_HUB_DISABLE_PROGRESS_BARS = 1)
  # R's own path could give Python another version's libpython.
  withr::local_envvar(LD_LIBRARY_PATH = NA)
  hub <- local_hub(server)
  run(fetch)
  theirs <- files_under(hub$cache)
  model <- withr::with_envvar(c(HF_HUB_OFFLINE = 1), mx.pretrained("acme/tiny"))
  expect_same_weights(model, "resnet")

  hub <- local_hub(server)
  mx.pretrained("acme/tiny")
  expect_identical(files_under(hub$cache), theirs)
  withr::local_envvar(HF_HUB_OFFLINE = 1)
  seen <- run(
    fetch, "c = h.scan_cache_dir()",
    "print(len(open(p, 'rb').read()), c.warnings, *[r.refs.keys() for r in c.repos])"
  )
  size <- file.size(tiny_path("resnet", "model.safetensors"))
  expect_identical(seen, paste(size, "[] dict_keys(['main'])"))
})
