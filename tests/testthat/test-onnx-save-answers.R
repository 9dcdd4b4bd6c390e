# Saves each case of helper-onnx-save.R, loads the file, and compares its answers with predict()'s.
# tools/onnx/run.sh gives the same files to ONNX Runtime.

skip_if_not_installed("RProtoBuf")

attribute_of <- function(node, name) Find(function(each) each$name == name, node$attribute)

as_strings <- function(bytes) iconv(bytes, "UTF-8", "UTF-8")

# mx.onnx.load() takes no strings. So each LabelEncoder becomes an input that `feeds()` works out,
# and the class becomes its position among the `labels`.
without_strings <- function(message) {
  graph <- message$graph
  is_encoder <- vapply(graph$node, function(node) node$op_type == "LabelEncoder", NA)
  encoders <- graph$node[is_encoder]
  nodes <- graph$node[!is_encoder]
  as_numbers <- function(port) {
    is_string <- port$type$tensor_type$elem_type == onnx_type_code("string")
    if (is_string) onnx_value_info(port$name, "int64", list("batch")) else port
  }
  labels <- NULL
  graph$initializer <- lapply(graph$initializer, function(tensor) {
    if (tensor$data_type != onnx_type_code("string")) {
      return(tensor)
    }
    labels <<- as_strings(tensor$string_data)
    onnx_tensor(seq_along(labels), tensor$name)
  })
  graph$node <- nodes
  graph$output <- lapply(graph$output, as_numbers)
  graph$input <- c(lapply(graph$input, as_numbers), lapply(encoders, function(node) {
    onnx_value_info(node$output, "int64", list("batch", 1))
  }))
  message$graph <- graph
  feeds <- function(inputs) {
    for (node in encoders) {
      texts <- inputs[[Find(function(each) identical(each$output, node$input), nodes)$input[[1]]]]
      at <- match(texts, as_strings(attribute_of(node, "keys_strings")$strings))
      codes <- attribute_of(node, "values_int64s")$ints[at]
      inputs[[node$output]] <- t(replace(codes, is.na(at), attribute_of(node, "default_int64")$i))
    }
    lapply(inputs, function(x) if (is.character(x)) double(length(x)) else x)
  }
  list(message = message, labels = labels, feeds = feeds)
}

expect_round_trip <- function(case) {
  file <- withr::local_tempfile()
  do.call(mx.onnx.save, c(list(case$model, file, verbose = FALSE), case$arguments))
  plain <- without_strings(read_onnx_message("Model", read_bytes(file)))
  writeBin(onnx_bytes(plain$message), file)
  loaded <- mx.onnx.load(file)
  names <- vapply(plain$message$graph$output, function(port) sub("_1$", "", port$name), "")
  for (run in case$runs) {
    inputs <- plain$feeds(run$inputs)[names(loaded$input.shape)]
    outputs <- run_imported(loaded, lapply(inputs, mx.nd.array, dtype = "float64"))
    outputs <- stats::setNames(lapply(outputs, as.array), names)
    at <- match("class", names)
    if (!is.na(at)) outputs[[at]] <- plain$labels[outputs[[at]]]
    expect_equal(outputs[names(run$outputs)], run$outputs, tolerance = 1e-5)
  }
}

cases <- c(table_cases, reading_cases, network_cases)
for (title in names(cases)) {
  test_that(paste("a file gives our predictions:", title), {
    withr::local_seed(1)
    expect_round_trip(cases[[title]]())
  })
}

test_that("a row that predict() would refuse gets no prediction", {
  fit <- tiny_fit(Species ~ log(Petal.Width), iris)
  expected <- predictions_of(fit, iris[1, ], c("class", "prob"))
  expect_round_trip(onnx_case(fit, list(list(
    inputs = list(Petal.Width = c(iris$Petal.Width[[1]], 0)),
    outputs = list(class = c(expected$class, "NA"), prob = cbind(expected$prob, NaN))
  ))))
})

test_that("a text that is padded on the left gets no prediction", {
  case <- reading_case(mx.pretrained(local_text_folder()), c("the good cat", "dog"), character())
  run <- case$runs[[1]]
  run$inputs$attention_mask[, 2] <- rev(run$inputs$attention_mask[, 2])
  run$outputs$features[, 2] <- NaN
  expect_round_trip(onnx_case(case$model, list(run)))
})

test_that("the fits of release 0.1.0 are exported", {
  for (stored in readRDS(test_path("released", "models.rds"))[c("classes", "numbers")]) {
    types <- if (is.factor(stored$prediction)) c("class", "prob") else "numeric"
    expect_round_trip(table_case(stored$model, stored$input, types))
  }
})
