photo <- tiny_path("photo.png")
tiny <- function(name, ...) mx.pretrained(tiny_path(name), ...)
peer_rows <- function(x) t(as.array(x))

for (name in c("resnet", "seresnext", "vit", "dinov2", "dinov2-head")) {
  test_that(paste(name, "gives its peer's answers, from the same tensor and from the same file"), {
    model <- tiny(name)
    peer <- tiny_answers(name)
    features <- peer_rows(peer$features)
    expect_equal(mx.embed(model, peer$pixels, prepared = TRUE), features, tolerance = 1e-5)
    expect_equal(unname(mx.embed(model, photo)), features, tolerance = 2e-3)
    if (name != "dinov2") {
      scores <- predict(model, as.array(peer$pixels), "link", prepared = TRUE)
      expect_equal(unname(scores), peer_rows(peer$scores), tolerance = 1e-5)
    }
  })
}

test_that("a head gives named classes, or the probabilities that suit it", {
  scores <- peer_rows(tiny_answers("resnet")$scores)
  model <- tiny("resnet")
  classes <- c("cat", "dog", "\u00e9meu")
  expect_identical(unname(predict(model, photo)), factor(classes[which.max(scores)], classes))
  chances <- predict(model, c(photo, photo, photo), "prob", batch.size = 2)
  expect_identical(colnames(chances), classes)
  expect_equal(unname(chances), (exp(scores) / sum(exp(scores)))[c(1, 1, 1), ], tolerance = 2e-3)
  expect_error(predict(model, photo, "numeric"), "`type` must be one of")
  expect_identical(tiny("vit")$levels, c("cat", "dog", "cat.1"))

  scores <- peer_rows(tiny_answers("dinov2-head")$scores)
  expect_equal(unname(predict(tiny("dinov2-head"), photo)), plogis(scores), tolerance = 2e-3)
  numbers <- mx.pretrained(local_tiny_copy("dinov2-head", problem_type = "regression"))
  expect_equal(unname(predict(numbers, photo)), scores, tolerance = 2e-3)
  expect_error(predict(tiny("dinov2"), photo), "has no head")
})

test_that("no samples give no rows", {
  model <- tiny("resnet")
  expect_identical(dim(mx.embed(model, character())), c(0L, 16L))
  expect_identical(dim(predict(model, character(), "prob")), c(0L, 3L))
  expect_identical(unname(predict(model, character())), factor(character(), model$levels))
})

test_that("an R image gives the answer of its file, and a stack of them is an error", {
  skip_if_not_installed("png")
  model <- tiny("resnet")
  image <- png::readPNG(photo)
  expected <- peer_rows(tiny_answers("resnet")$features)
  expect_equal(unname(mx.embed(model, image)), expected, tolerance = 2e-3)
  expect_equal(unname(mx.embed(model, list(image, image))), expected[c(1, 1), ], tolerance = 2e-3)

  # It has exactly the dims that the network takes, but is transposed and on another scale.
  stack <- array(image[1:37, 1:37, ], c(37, 37, 3, 1))
  for (x in list(stack, mx.nd.array(stack), mx.io.arrayiter(stack, 0, 1))) {
    expect_error(predict(model, x), "prepared = TRUE", class = "mxnet_error_argument")
    expect_error(mx.embed(model, x), "prepared = TRUE", class = "mxnet_error_argument")
  }
  expect_error(predict(model, list(data = stack)), class = "mxnet_error")
})

test_that("prepared data may come from an iterator", {
  peer <- tiny_answers("vit")
  iter <- mx.io.arrayiter(array(as.array(peer$pixels), c(16, 16, 3, 3)), 1:3, 2)
  features <- mx.embed(tiny("vit"), iter, prepared = TRUE)
  expect_equal(features, peer_rows(peer$features)[c(1, 1, 1), ], tolerance = 1e-5)
})

test_that("timm's ImageNet models get the names of its classes, and no others do", {
  classes_of <- function(tag, count) {
    folder <- local_tiny_copy(
      "resnet",
      num_classes = count, label_names = NULL, pretrained_cfg = list(tag = tag)
    )
    head <- list(fc.weight = mx.nd.zeros(c(16, count)), fc.bias = mx.nd.zeros(count))
    mx.pretrained(change_tensors(folder, function(x) replace(x, names(head), head)))$levels
  }
  imagenet <- classes_of("a1_in1k", 1000)
  expect_identical(imagenet[c(1, 282, 1000)], c(
    "tench, Tinca tinca", "tabby, tabby cat", "toilet tissue, toilet paper, bathroom tissue"
  ))
  expect_identical(classes_of("a1_in1k", 2), c("LABEL_0", "LABEL_1"))
  expect_identical(classes_of("birds", 1000)[[1000]], "LABEL_999")
})

test_that("another image size gives what a model published at that size does", {
  published <- local_tiny_copy("resnet", pretrained_cfg = list(input_size = c(3, 24, 24)))
  expected <- mx.embed(mx.pretrained(published), photo)
  expect_identical(mx.embed(tiny("resnet", image.size = 24), photo), expected)
  published <- local_tiny_copy(
    "dinov2",
    size = list(shortest_edge = 30), crop_size = 24, file = "preprocessor_config.json"
  )
  expected <- mx.embed(mx.pretrained(published), photo)
  expect_identical(mx.embed(tiny("dinov2", image.size = 24), photo), expected)
  expect_identical(dim(mx.embed(tiny("vit", image.size = 4), photo)), c(1L, 16L))
  expect_error(tiny("vit", image.size = 18), "a multiple of the patch size, 4")
  expect_error(tiny("resnet", image.size = 5000), "`image.size` must be")
})

test_that("a processor's own scale is kept", {
  embed <- function(...) {
    mx.embed(mx.pretrained(local_tiny_copy("vit", ..., file = "preprocessor_config.json")), photo)
  }
  usual <- embed()
  expect_equal(embed(do_rescale = FALSE, image_mean = 127.5, image_std = 127.5), usual)
  expect_equal(embed(rescale_factor = 2 / 255, image_mean = 1, image_std = 1), usual)
  expect_identical(embed(do_normalize = FALSE), embed(image_mean = 0, image_std = 1))
  expect_identical(embed(size = 16, image_processor_type = NULL, resample = NULL), usual)
})

test_that("it is an ordinary model, which prints and works in another process", {
  model <- tiny("vit")
  expect_s3_class(model, "MXFeedForwardModel")
  expect_identical(capture.output(model), c(
    "<Pretrained ViT: vit, 5,075 parameters>", "Input: colour images, seen at 16 x 16",
    "Features: 16", "Classes: \"cat\", \"dog\", \"cat.1\""
  ))
  layers <- summary(model)
  expect_equal(sum(layers$parameters), sum(vapply(model$arg.params, length, 0)))
  expect_identical(last(layers$output), "3 x 1")

  expected <- predict(model, photo, "prob")
  path <- withr::local_tempfile()
  saveRDS(model, path)
  task <- function(path, photo) {
    library(mxnet)
    predict(readRDS(path), photo, "prob")
  }
  expect_identical(in_new_process(task, path, photo), expected)
  expect_identical(predict(mx.serialize(model), photo, "prob"), expected)
  expect_identical(mx.embed(mx.serialize(model), photo), mx.embed(model, photo))
  expect_warning(mx.model.save(model, path, 0), class = "mxnet_warning_unsaved")
  unlink(paste0(path, c("-symbol.json", "-0000.params")))

  model$arg.params$classifier_bias <- mx.nd.array(c(0, 100, 0))
  expect_identical(as.character(predict(model, photo)), "dog")
})

test_that("training reaches every parameter", {
  for (name in c("seresnext", "dinov2-head")) {
    model <- tiny(name)
    mx.set.seed(1)
    shape <- replace(model$input.shape$data, 4, 6)
    trained <- mx.model.FeedForward.create(
      mx.symbol.SoftmaxOutput(model$symbol), mx.rnorm(shape, 0, 1), rep(0:2, 2),
      arg.params = model$arg.params, aux.params = model$aux.params, array.batch.size = 6,
      num.round = 1, learning.rate = 0.1, verbose = FALSE
    )
    is_same <- function(name) {
      identical(as.array(trained$arg.params[[name]]), as.array(model$arg.params[[name]]))
    }
    # A key's bias shifts all of a query's scores alike, which the softmax cancels.
    names <- grep("key_bias", names(model$arg.params), invert = TRUE, value = TRUE)
    expect_identical(Filter(is_same, names), character())
  }
})

test_that("a GPU gives the processor's answers", {
  skip_without_gpu()
  for (model in list(tiny("resnet"), tiny("dinov2-head"))) {
    expect_equal(mx.embed(model, photo, mx.gpu()), mx.embed(model, photo), tolerance = 1e-4)
  }
})

test_that("a family or a setting that is not implemented is refused by name", {
  refuses <- function(text, name, ...) {
    folder <- local_tiny_copy(name, ...)
    expect_error(mx.pretrained(folder), text, fixed = TRUE, class = "mxnet_error_unsupported")
  }
  refuses("\"swin\"", "vit", model_type = "swin")
  refuses("\"hidden_act\" to \"silu\"", "vit", hidden_act = "silu")
  refuses("\"ViTForMaskedImageModeling\"", "vit", architectures = "ViTForMaskedImageModeling")
  refuses("\"quantization_config\"", "vit", quantization_config = list(bits = 4))
  refuses("\"use_swiglu_ffn\"", "dinov2", use_swiglu_ffn = TRUE)
  refuses("\"num_register_tokens\"", "dinov2", num_register_tokens = 4)
  for (architecture in c("resnet50_gn", "resnetv2_50", "resnetblur50", "resnet19", "vit_tiny")) {
    refuses(architecture, "resnet", architecture = architecture)
  }
  refuses("\"global_pool\"", "resnet", global_pool = "max")
  refuses("\"output_stride\"", "resnet", model_args = list(output_stride = 8))
  refuses("\"crop_mode\"", "resnet", pretrained_cfg = list(crop_mode = "border"))
  refuses("\"input_size\"", "resnet", pretrained_cfg = list(input_size = c(3, 32, 64)))
  processor <- function(text, name, ...) refuses(text, name, ..., file = "preprocessor_config.json")
  processor("\"CLIPImageProcessor\"", "vit", image_processor_type = "CLIPImageProcessor")
  processor("\"do_center_crop\"", "vit", do_center_crop = TRUE)
  processor("\"do_resize\"", "vit", do_resize = FALSE)
  processor("\"resample\"", "vit", resample = 5)
  processor("\"size\"", "dinov2", size = list(longest_edge = 20))
  processor("\"crop_size\"", "dinov2", crop_size = 16)
})

test_that("files that are damaged, or that disagree, are an error", {
  fails <- function(folder, text) expect_error(mx.pretrained(folder), text, class = "mxnet_error")
  fails(withr::local_tempdir(), "has no file \"config.json\"")
  fails(local_tiny_copy("vit", hidden_size = "16"), "\"hidden_size\" must be a whole number")
  fails(local_tiny_copy("vit", num_hidden_layers = 3), "lack \"encoder.layer.2")
  fails(local_tiny_copy("vit", num_hidden_layers = 1), "have \"encoder.layer.1")
  fails(local_tiny_copy("vit", intermediate_size = 32), "has dim 16 x 24, but .* 16 x 32")
  fails(local_tiny_copy("vit", image_size = 32), "position_embeddings.* has dim 16 x 17 x 1")
  fails(local_tiny_copy("vit", id2label = list("2" = NULL, "7" = "x")), "a name for each class")
  fails(local_tiny_copy("resnet", label_names = c("a", "b")), "a name for each class")
  fails(local_tiny_copy("resnet", pretrained_cfg = list(std = 0)), "\"std\" must be positive")
  map <- list(classifier.bias = NULL)
  fails(local_tiny_copy("vit", weight_map = map, file = "model.safetensors.index.json"), "other")
  quantise <- function(x) replace(x, "fc.weight", list(mx.nd.Cast(x$fc.weight, "int8")))
  fails(change_tensors(local_tiny_copy("resnet"), quantise), "\"fc.weight\" is int8")

  folder <- local_tiny_copy("resnet")
  path <- file.path(folder, "config.json")
  lines <- readLines(path)
  for (text in list("", "3", "[]", "<html>", lines[-1], c("{\"num_classes\": 2,", lines[-1]))) {
    writeLines(text, path)
    expect_error(mx.pretrained(folder), "config.json", class = "mxnet_error_file")
  }
  writeBin(c(as.raw(c(0xef, 0xbb, 0xbf)), charToRaw(paste(lines, collapse = "\r\n"))), path)
  expect_identical(mx.embed(mx.pretrained(folder), photo), mx.embed(tiny("resnet"), photo))
  expect_error(mx.pretrained(folder, "main"), "is a folder")
})
