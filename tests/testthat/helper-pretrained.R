# The tiny models in pretrained/ have random weights. tools/pretrained/vision_fixtures.py wrote
# them, and what timm and transformers answer for photo.png.

tiny_path <- function(...) normalizePath(test_path("pretrained", ...))

tiny_answers <- function(name) mx.nd.load(tiny_path(paste0(name, "-answers.safetensors")))

# A copy of the model's folder, in which `file` has these settings changed.
local_tiny_copy <- function(name, ..., file = "config.json", envir = parent.frame()) {
  folder <- withr::local_tempdir(.local_envir = envir)
  file.copy(dir(tiny_path(name), full.names = TRUE), folder, copy.mode = FALSE)
  if (...length() > 0) {
    path <- file.path(folder, file)
    settings <- utils::modifyList(jsonlite::read_json(path), list(...))
    jsonlite::write_json(settings, path, auto_unbox = TRUE, digits = NA, null = "null")
  }
  folder
}

change_tensors <- function(folder, change) {
  path <- file.path(folder, "model.safetensors")
  mx.nd.save(change(mx.nd.load(path)), path)
  folder
}

# For tests that download published models. The probe does not use the code that they test.
skip_without_hub <- function() {
  skip_on_cran()
  skip_if_not_installed("curl")
  skip_if(is_hub_offline(), "HF_HUB_OFFLINE is set")
  url <- paste0(hub_endpoint(), "/timm/resnet18.a1_in1k/resolve/main/config.json")
  handle <- curl::new_handle(nobody = TRUE, timeout = 30)
  status <- tryCatch(curl::curl_fetch_memory(url, handle)$status_code, error = function(error) 0)
  skip_if(status != 200, "the hub cannot be reached")
}
