# What the files compute is in test-onnx-save-answers.R.

skip_if_not_installed("RProtoBuf")

saved_message <- function(model, ...) {
  file <- withr::local_tempfile()
  mx.onnx.save(model, file, ..., verbose = FALSE)
  read_onnx_message("Model", read_bytes(file))
}

# By name, each as in "float32 batch 3".
port_types <- function(ports) {
  types <- vapply(ports, function(port) {
    type <- port$type$tensor_type
    dims <- lapply(type$shape$dim, function(x) if (x$has("dim_value")) x$dim_value else x$dim_param)
    paste(c(onnx_type_name(type$elem_type), unlist(dims)), collapse = " ")
  }, "")
  stats::setNames(types, vapply(ports, function(port) port$name, ""))
}

operators_of <- function(message) vapply(message$graph$node, function(node) node$op_type, "")

metadata_of <- function(message, key) {
  jsonlite::fromJSON(Find(function(entry) entry$key == key, message$metadata_props)$value)
}

data <- mx.symbol.Variable("data")

bare_model <- function(symbol, dim) random_model(symbol, list(data = dim))

test_that("a network keeps its layers and its weights' names, and takes any batch", {
  case <- network_cases$`a trained convolutional network`()
  message <- saved_message(case$model)
  expect_identical(port_types(message$graph$input), c(data = "float32 batch 2 10 7"))
  expect_identical(unname(port_types(message$graph$output)), "float32 batch 3")
  expect_identical(setdiff(operators_of(message), c("Reshape", "Pad", "Identity")), c(
    "Conv", "BatchNormalization", "PRelu", "AveragePool", "ConvTranspose", "Gemm", "Softmax"
  ))
  stored <- vapply(message$graph$initializer, function(tensor) tensor$name, "")
  weights <- grep("_weight$", names(case$model$arg.params), value = TRUE)
  expect_identical(intersect(weights, stored), weights)
})

test_that("a recurrent network takes any length, unless it is unrolled", {
  settings <- list(
    num_rnn_layer = 1, input_size = 5, num_embed = 3, num_hidden = 4, num_decode = 5,
    loss_output = "softmax", config = "one-to-one", cell_type = "lstm"
  )
  fused <- saved_message(bare_model(do.call(rnn.graph, settings), c(3, 2)), c(3, 2))
  expect_identical(port_types(fused$graph$input), c(data = "float32 batch length"))
  expect_identical(port_types(fused$graph$output), c(loss_output = "float32 batch*length 5"))
  expect_true("LSTM" %in% operators_of(fused))

  unrolled <- bare_model(do.call(rnn.graph.unroll, c(settings, seq_len = 3)), c(3, 2))
  expect_identical(port_types(saved_message(unrolled, c(3, 2))$graph$input)[[1]], "float32 batch 3")
  expect_error(saved_message(unrolled, c(NA, 2)), class = "mxnet_error")
})

test_that("a model with a network for each bucket gives the one of the length asked for", {
  steps <- c(`2` = 2, `3` = 3)
  networks <- lapply(steps, function(steps) {
    rnn.graph.unroll(
      num_rnn_layer = 1, seq_len = steps, input_size = 3, num_embed = 2, num_hidden = 2,
      num_decode = 2, loss_output = "softmax", config = "seq-to-one", cell_type = "gru"
    )
  })
  buckets <- lapply(steps, function(steps) list(data = random_words(3, steps, 2), label = 0:1))
  model <- mx.model.buckets(networks, mx.io.bucket.iter(buckets, 2), num.round = 1, verbose = FALSE)
  for (count in steps) {
    input <- saved_message(model, c(count, 1))$graph$input
    expect_identical(port_types(input), c(data = paste("float32 batch", count)))
  }
})

test_that("a batch that is really fixed stays so, with a warning that says why", {
  expect_fixed <- function(symbol, dim, reason) {
    expect_warning(
      message <- saved_message(bare_model(symbol, dim), dim),
      paste0("only batches of 4.*", reason),
      class = "mxnet_warning_fixed_batch"
    )
    expect_identical(port_types(message$graph$input), c(data = "float32 4 3"))
  }
  expect_fixed(mx.symbol.Reshape(data, shape = c(6, 2), name = "pairs"), c(3, 4), "pairs")
  expect_fixed(mx.symbol.diag(data, name = "diagonal"), c(3, 4), "diagonal")
  # Only a batch of 1 shows that this slice is cut short.
  first_two <- mx.symbol.slice(data, begin = c(0, 0), end = c(3, 2), name = "two")
  expect_fixed(first_two, c(3, 4), "two")
  # And only a very large batch shows it of this one.
  first_many <- mx.symbol.slice(data, begin = c(0, 0), end = c(3, 5000), name = "many")
  expect_fixed(first_many, c(3, 4), "many")
  expect_fixed(mx.symbol.squeeze(data, name = "squeezed"), c(3, 4), "squeezed")
})

test_that("a length is not freed past a slice that would cut it short", {
  cut <- mx.symbol.slice(data, begin = "(None, 0)", end = "(None, 512)", name = "cut")
  model <- bare_model(mx.symbol.sum(cut, axis = 1), c(8, 2))
  expect_error(saved_message(model, c(NA, 2)), "cut", class = "mxnet_error_unsupported")
})

test_that("all that cannot be exported is named at once, and an earlier file stays", {
  file <- withr::local_tempfile(lines = "earlier")
  symbol <- mx.symbol.gammaln(data, name = "a") |>
    mx.symbol.Dropout(mode = "always", name = "b") |>
    mx.symbol.linalg_potrf(name = "c") |>
    mx.symbol.gammaln(name = "d")
  error <- expect_error(
    mx.onnx.save(list(symbol = symbol), file, c(2, 2, 1)),
    class = "mxnet_error_unsupported"
  )
  for (part in c("\"a\", \"d\": ONNX has no function", "\"b\": it draws", "\"c\": ONNX cannot")) {
    expect_match(conditionMessage(error), part, fixed = TRUE)
  }
  expect_identical(readLines(file), "earlier")
})

test_that("a loss beside the prediction is left out, whatever it is made of", {
  loss <- mx.symbol.MakeLoss(mx.symbol.gammaln(data) * mx.symbol.Variable("label"))
  symbol <- mx.symbol.Group(mx.symbol.relu(data, name = "y"), loss)
  message <- saved_message(list(symbol = symbol), c(3, 1))
  expect_named(port_types(message$graph$output), "y_output")
})

test_that("a fit takes its raw columns by name, and describes them", {
  table <- untidy_table(60)
  fit <- tiny_fit(kind ~ log(dose) + class + smokes + day + pair, table)
  file <- withr::local_tempfile()
  expect_message(mx.onnx.save(fit, file), "day: float64 \\[batch\\], days since 1970")
  message <- read_onnx_message("Model", read_bytes(file))
  expect_identical(port_types(message$graph$input), c(
    dose = "float64 batch", class = "string batch", smokes = "float64 batch",
    day = "float64 batch", pair = "float64 batch 2"
  ))
  expect_identical(
    port_types(message$graph$output), c(class_1 = "string batch", prob = "float64 batch 3")
  )
  expect_identical(metadata_of(message, "columns")$prob, levels(table$kind))
  expect_match(message$doc_string, "class: string [batch], \"NA\" if missing", fixed = TRUE)
})

test_that("a term that the file would not compute as predict() does is refused", {
  table <- untidy_table(60)
  sqrt <- function(x) x^2
  terms <- c(
    "I(dose - mean(dose))", "sqrt(dose)", "as.numeric(size)", "cut(dose, 3)", "round(dose)",
    "I(as.numeric(Sys.Date() - day))", "I(dose * 1:2)", "poly(dose, count, degree = 1)",
    "I(size > \"S\")", "as.numeric(wait)", "pmin(dose, age, na.rm = TRUE)", "I(scale(dose))",
    "factor(count, labels = \"n\")"
  )
  fit <- tiny_fit(stats::reformulate(c("log(dose)", terms), "y", env = environment()), table)
  text <- conditionMessage(expect_error(saved_message(fit), class = "mxnet_error_unsupported"))
  for (term in terms) expect_match(text, term, fixed = TRUE)
  expect_no_match(text, "log(dose)", fixed = TRUE)
})

test_that("the string for a missing value must not be a level", {
  table <- data.frame(country = rep(c("NA", "ZA"), 10), y = 1:20)
  fit <- tiny_fit(y ~ country, table)
  expect_error(saved_message(fit), "\"NA\" is a level of \"country\".*`na.string`")
  expect_identical(metadata_of(saved_message(fit, na.string = ""), "na_string"), "")
  expect_error(saved_message(tiny_fit(y ~ I(country == "NA"), table)), "`na.string`")
})

test_that("what a file cannot do to photos and texts is in its metadata", {
  expect_message(
    mx.onnx.save(tiny_base(), file <- withr::local_tempfile()),
    "does not read photos.*shorter side to 7"
  )
  recipe <- metadata_of(read_onnx_message("Model", read_bytes(file)), "preprocessing")
  expect_identical(recipe$resize, list(shorter_side = 7L))
  expect_identical(recipe$crop, list(width = 6L, height = 6L))

  folder <- local_text_folder()
  message <- saved_message(mx.pretrained(folder))
  expect_identical(unique(port_types(message$graph$input)), "int64 batch length")
  recipe <- metadata_of(message, "preprocessing")
  expect_identical(recipe$tokenizer, basename(folder))
  expect_identical(recipe$max_length, 40L)
})

test_that("weights past protobuf's limit are refused before they are copied", {
  # R makes no memory for a sequence.
  weight <- seq_len(2^29)
  symbol <- mx.symbol.take(shaped_variable("table_weight", 2^29), data)
  model <- list(symbol = symbol, arg.params = list(table_weight = weight))
  expect_error(saved_message(model, 1), "2.00 GiB", class = "mxnet_error_unsupported")
})

test_that("bad arguments are refused", {
  model <- bare_model(mx.symbol.FullyConnected(data, num.hidden = 2, name = "fc"), c(3, 1))
  expect_error(saved_message(model), "Give `input.shape`")
  expect_error(saved_message(model, c(4, 1)), "fc_weight", class = "mxnet_error_shape")
  expect_error(saved_message(model, list(x = c(3, 1))), "names \"x\"")
  for (shape in list("3", c(NA, NA, 1), c(0, 1), list(c(3, 1)), list())) {
    expect_error(saved_message(model, shape), "`input.shape` must be")
  }
  expect_error(saved_message(model, c(3, 1), times = 1), "censored")
  expect_error(saved_message(data), "must be a model")
  expect_error(saved_message(tiny_base(), c(6, 6, 3, 1)), "knows its inputs")
  nowhere <- file.path(withr::local_tempdir(), "absent", "model.onnx")
  expect_error(mx.onnx.save(model, nowhere, c(3, 1)), class = "mxnet_error_file")
  model$arg.params$fc_bias <- NULL
  expect_error(saved_message(model, c(3, 1)), "\"fc_bias\": it has no value")
})
