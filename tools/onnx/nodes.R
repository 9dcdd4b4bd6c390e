# Runs ONNX's node tests on mx.onnx.load(), and fails if one gives a wrong answer or fewer than
# 1,000 pass. Usage: Rscript nodes.R FOLDER [REGEX]. With a REGEX it also prints each refusal.
#
# A test runs as its file declares it, and then again with every dimension of its inputs free. An
# input is given in `constants` only if the refusal asks for that.

library(mxnet)
arguments <- commandArgs(TRUE)
internal <- asNamespace("mxnet")
internal$need_onnx("This script")

read_message <- function(type, file) {
  internal$read_onnx_message(type, readBin(file, "raw", file.size(file)))
}

read_tensors <- function(folder, kind, names) {
  tensors <- lapply(sprintf("%s/%s_%d.pb", folder, kind, seq_along(names) - 1), function(file) {
    internal$with_import(file, internal$read_tensor(read_message("Tensor", file)))
  })
  stats::setNames(tensors, names)
}

names_of <- function(messages) vapply(messages, function(x) x$name, "")

as_constant <- function(tensor) {
  if (is.null(tensor$array)) array(0, internal$r_dim(tensor$dims)) else tensor$array
}

# The model, and the names of the inputs that it needed as constants.
load_with_constants <- function(file, inputs, constants = character()) {
  model <- tryCatch(
    mx.onnx.load(file, constants = lapply(inputs()[constants], as_constant)),
    mxnet_error_unsupported = function(error) {
      asked <- regmatches(error$message, regexec("depend on the input (.*)[.] If", error$message))
      if (length(asked[[1]]) == 0) stop(error)
      scan(text = asked[[1]][[2]], what = "", sep = ",", strip.white = TRUE, quiet = TRUE)
    }
  )
  if (is.character(model)) {
    load_with_constants(file, inputs, c(constants, model))
  } else {
    list(model = model, constants = constants)
  }
}

with_free_dims <- function(message, constants) {
  graph <- message$graph
  graph$input <- lapply(graph$input, function(input) {
    type <- input$type$tensor_type
    dims <- vapply(type$shape$dim, function(x) x$dim_value, 0)
    if (input$name %in% constants || any(dims == 0)) {
      return(input)
    }
    internal$onnx_value_info(input$name, internal$onnx_type_name(type$elem_type), dims * NA)
  })
  message$graph <- graph
  file <- file.path(tempdir(), "free.onnx")
  writeBin(internal$onnx_bytes(message), file)
  file
}

# By the tolerances of ONNX's own runner, which allows bfloat16 two units in the last place.
agrees <- function(actual, expected) {
  if (is.null(expected$array) || !identical(dim(actual), dim(expected$array))) {
    return(FALSE)
  }
  if (mx.dtype(actual) != internal$onnx_types[expected$type, "dtype"]) {
    return(FALSE)
  }
  x <- as.double(actual)
  y <- as.double(expected$array)
  relative <- if (expected$type == "bfloat16") 2^-6 else 1e-3
  if (!internal$is_real_type(expected$type)) relative <- 0
  is_close <- is.finite(y) & abs(x - y) <= 1e-7 + relative * abs(y)
  isTRUE(all(is_close | x == y | is.nan(x) & is.nan(y)))
}

judge <- function(model, inputs, outputs) {
  arrays <- lapply(inputs, `[[`, "array")
  names(arrays) <- sub("label$", "label_input", names(arrays))
  results <- internal$run_imported(model, arrays)
  if (all(mapply(agrees, results, outputs))) "passed" else "wrong"
}

# Only the package's own errors count as refusals.
attempt <- function(code) {
  tryCatch(code, mxnet_error = function(error) {
    structure("refused", reason = sub("^Cannot load \"[^\"]*\"", "", conditionMessage(error)))
  })
}

run_test <- function(folder) {
  file <- file.path(folder, "model.onnx")
  message <- read_message("Model", file)
  data <- file.path(folder, "test_data_set_0")
  is_tensor <- vapply(message$graph$input, function(input) input$type$has("tensor_type"), NA)
  delayedAssign("inputs", if (all(is_tensor)) {
    read_tensors(data, "input", names_of(message$graph$input))
  })
  delayedAssign("outputs", read_tensors(data, "output", names_of(message$graph$output)))
  constants <- character()
  declared <- attempt({
    loaded <- load_with_constants(file, function() inputs)
    constants <- loaded$constants
    judge(loaded$model, inputs, outputs)
  })
  free <- if (declared != "passed") "not run" else attempt({
    given <- lapply(inputs[constants], as_constant)
    judge(mx.onnx.load(with_free_dims(message, constants), constants = given), inputs, outputs)
  })
  reason <- c(attr(declared, "reason"), attr(free, "reason"))
  if ("wrong" %in% c(declared, free) || length(arguments) > 1 && !is.null(reason)) {
    cat(basename(folder), ": ", declared, ", ", free, " with free dims", reason, "\n", sep = "")
  }
  data.frame(declared = c(declared), free = c(free), has_constants = length(constants) > 0)
}

folders <- list.files(arguments[[1]], c(arguments[-1], ".")[[1]], full.names = TRUE)
results <- do.call(rbind, lapply(folders, run_test))
is_wrong <- results$declared == "wrong" | results$free == "wrong"
passed <- results$declared == "passed"
cat(sprintf(
  "Of %d tests, %d pass (%d without `constants`), %d are refused, and %d are wrong.\n",
  nrow(results), sum(passed), sum(passed & !results$has_constants),
  sum(results$declared == "refused"), sum(results$declared == "wrong")
))
cat(sprintf(
  "With every dimension free, %d of those pass, %d are refused, and %d wrong.\n",
  sum(results$free == "passed"), sum(results$free == "refused"), sum(results$free == "wrong")
))
if (any(is_wrong) || length(arguments) == 1 && sum(passed) < 1000) quit(status = 1)
