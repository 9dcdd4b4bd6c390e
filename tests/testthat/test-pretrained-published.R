test_that("the published ResNet-18 gives the answers that timm gave", {
  skip_without_hub()
  skip_if_not_installed("jpeg")
  model <- mx.pretrained("timm/resnet18.a1_in1k", verbose = FALSE)
  logo <- system.file("img", "Rlogo.jpg", package = "jpeg")
  # From timm 1.0.32, by answers_of() in tools/pretrained/vision.py.
  classes <- c(507, 844, 632, 550, 0, 250, 500, 750) + 1
  scores <- c(-1.78390, -1.86292, -2.29691, -3.07965, -11.32137, -10.37983, -10.21173, -10.45532)
  for (image in list(logo, jpeg::readJPEG(logo))) {
    expect_equal(unname(predict(model, image, "link")[1, classes]), scores, tolerance = 1e-3)
    expect_identical(as.character(predict(model, image)), "combination lock")
    expect_equal(sum(mx.embed(model, image)), 96.28777, tolerance = 1e-3)
  }
  withr::local_envvar(HF_HUB_OFFLINE = 1)
  expect_identical(mx.pretrained("timm/resnet18.a1_in1k")$commit, model$commit)
})
