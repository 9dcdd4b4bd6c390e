# Exports models into a folder, each with what it predicts here, for save.py to run.
# Usage: Rscript tools/onnx/save.R FOLDER PATTERN GROUP...
library(mxnet)
library(testthat)
helpers <- new.env(parent = asNamespace("mxnet"))
invisible(source_test_helpers("tests/testthat", helpers))
attach(helpers, warn.conflicts = FALSE)
source("tools/bench/networks.R")

sample_count <- mxnet:::sample_count
samples_at <- mxnet:::samples_at

exchange <- commandArgs(TRUE)[[1]]
pattern <- commandArgs(TRUE)[[2]]
mxnet:::need_onnx("This script")

# A graph without nodes serves as a file of named tensors.
write_tensors <- function(arrays, path) {
  tensors <- Map(function(x, name) {
    mxnet:::onnx_tensor(x, name, if (is.character(x)) "string" else "float64")
  }, arrays, names(arrays))
  writeBin(mxnet:::onnx_bytes(mxnet:::onnx_message("Graph", initializer = unname(tensors))), path)
}

# `make()` gives a case of helper-onnx-save.R. It may add the `sources` of its inputs.
export_case <- function(group, title, make) {
  if (!grepl(pattern, title)) {
    return()
  }
  set.seed(1)
  case <- make()
  folder <- file.path(exchange, sprintf("%05d", length(dir(exchange))))
  dir.create(folder)
  record <- list(group = group, title = title, runs = length(case$runs))
  record$sources <- as.list(case$sources)
  file <- file.path(folder, "model.onnx")
  record$refusal <- tryCatch(mxnet_error_unsupported = conditionMessage, {
    suppressWarnings(
      do.call(mx.onnx.save, c(list(case$model, file, verbose = FALSE), case$arguments)),
      classes = "mxnet_warning_fixed_batch"
    )
    NULL
  })
  for (i in seq_along(case$runs)) {
    write_tensors(case$runs[[i]]$inputs, file.path(folder, sprintf("inputs%d.pb", i)))
    write_tensors(case$runs[[i]]$outputs, file.path(folder, sprintf("outputs%d.pb", i)))
  }
  jsonlite::write_json(record, file.path(folder, "case.json"), auto_unbox = TRUE)
}

export_cases <- function(group, cases) {
  for (title in names(cases)) export_case(group, title, cases[[title]])
}

# `draw(dim)` gives a batch. The weights suit a batch of 2, which no run has.
random_case <- function(model, dim, draw = random_array) {
  if (is.mx.symbol(model)) model <- random_model(model, list(data = c(dim, 2)))
  batches <- lapply(c(1, 3), function(n) list(data = draw(dim, n)))
  network_case(model, batches, input.shape = c(dim, 2))
}

export_benchmarks <- function() {
  samples <- list(
    tabular = 60, mlp = 784, lenet = c(28, 28, 1), resnet20 = c(32, 32, 3), lstm = 32,
    resnet18_predict = c(224, 224, 3), resnet50 = c(224, 224, 3), odd = c(29, 27, 3),
    depthwise = c(32, 32, 3), deconv = c(4, 4, 256), wide = 1024, embedding = 20, gpt = 256
  )
  vocabularies <- list(lstm = 65, embedding = 200000, gpt = 256)
  export_cases("benchmarks", Map(function(network, name) {
    words <- function(...) random_words(vocabularies[[name]], ...)
    draw <- if (name %in% names(vocabularies)) words else random_array
    function() random_case(network(mx.symbol.Variable("data")), samples[[name]], draw)
  }, networks, names(networks)))
}

export_artefacts <- function() {
  path <- function(name) file.path(Sys.getenv("MXNET_TEST_ARTEFACTS"), name)
  if (!dir.exists(Sys.getenv("MXNET_TEST_ARTEFACTS"))) {
    return(message("MXNET_TEST_ARTEFACTS is not set, so MXNet's own files are skipped."))
  }
  trained <- function(name, dim) function() random_case(mx.model.load(path(name), 0), dim)
  bare <- function(name, dim) function() random_case(mx.symbol.load(path(name)), dim)
  export_cases("artefacts", list(
    cifar_resnet20_v1 = trained("cifar_resnet20_v1", c(32, 32, 3)),
    MobileFace = trained("MobileFace_Identification_V3", c(112, 112, 3)),
    Inception_BN = bare("Inception_BN-symbol.json", c(224, 224, 3)),
    save_000800 = bare("save_000800.json", 200)
  ))
}

# For these, save.py prepares the photos and the texts itself, as the file's metadata says.
export_hub <- function() {
  photo <- png::readPNG("tests/testthat/pretrained/photo.png")
  photos <- data.frame(file = file.path(tempdir(), paste0(1:12, ".png")), dim = c(FALSE, TRUE))
  for (i in 1:12) png::writePNG(photo[-seq_len(i), , ] / (1 + photos$dim[[i]]), photos$file[[i]])
  verdicts <- c(good = "was a joy", bad = "bored us all, sadly")
  parts <- expand.grid(c("The film", "Ce caf\u00e9", "It"), verdicts, c(".", "!!"))
  texts <- data.frame(text = do.call(paste, parts), mood = names(verdicts)[parts[[2]]])
  with_sources <- function(model, values, types) {
    case <- reading_case(model, values, types)
    if (!file.exists(values[[1]])) {
      return(c(case, list(sources = values)))
    }
    c(case, list(sources = lapply(values, function(file) jsonlite::base64_enc(read_bytes(file)))))
  }
  hub <- function(name) mx.pretrained(name, verbose = FALSE)
  tuned <- function(formula, data, name) {
    mx.fit(formula, data, base = hub(name), freeze = FALSE, epochs = 1, batch.size = 4)
  }
  minilm <- "sentence-transformers/all-MiniLM-L6-v2"
  export_cases("hub", list(
    `ResNet-18, fine-tuned` = function() {
      fit <- tuned(dim ~ file, photos, "timm/resnet18.a1_in1k")
      with_sources(fit, photos$file[1:3], c("class", "prob"))
    },
    DINOv2 = function() with_sources(hub("facebook/dinov2-small"), photos$file[1:2], character()),
    MiniLM = function() with_sources(hub(minilm), texts$text, character()),
    `MiniLM, fine-tuned` = function() {
      with_sources(tuned(mood ~ text, texts, minilm), texts$text, c("class", "prob"))
    }
  ))
}

# ONNX leaves it to the runtime what these make of NaN and of infinities.
finite_only <- c("Cast", "cumsum", "LRN", "Pooling", "Pooling_v1", "RNN")

# Each case of the test suite is one layer. It runs at its own size, and at others if it takes them.
export_operator <- function(name, dims, params = list(), reference,
                            values = draw_between(-2, 2), ...) {
  symbol <- op_symbol(name, params)
  if (length(arguments(symbol)) == 0) {
    return()
  }
  for (given in dims) {
    export_case("operators", paste(describe_op(name, params), "on", deparse1(given)), function() {
      operator_case(symbol, given, values, !name %in% finite_only)
    })
  }
}

operator_case <- function(symbol, given, values, takes_any_number) {
  drawn <- lapply(draw_inputs(symbol, given, values), function(x) as.array(mx.nd.array(x)))
  batch <- sample_count(drawn[[1]])
  is_fed <- stats::setNames(names(drawn) %in% arguments(symbol), names(drawn)) &
    !names(drawn) %in% mxnet:::variables_of(symbol, c("parameter", "state"))
  # predict() takes no weight of another dim than inference gives it, such as a single slope.
  inferred <- symbol$infer.shape(lapply(drawn[is_fed | seq_along(drawn) == 1], dim_of))$arg.shapes
  is_fed[names(inferred)] <- is_fed[names(inferred)] | names(inferred) == names(drawn)[[1]] |
    lengths(drawn[names(inferred)]) != vapply(inferred, prod, 0)
  arrays <- lapply(drawn[!is_fed], mx.nd.array)
  is_state <- names(arrays) %in% symbol$auxiliary.states
  model <- list(symbol = symbol, arg.params = arrays[!is_state], aux.params = arrays[is_state])
  many <- rep_len(rev(seq_len(batch)), 2 * batch + 15)
  batches <- lapply(list(seq_len(batch), 1, many), function(rows) {
    lapply(drawn[is_fed], function(x) if (sample_count(x) == batch) samples_at(x, rows) else x)
  })
  if (takes_any_number) {
    awkward <- c(NaN, Inf, -Inf, 0, 1, -1, 0.5, -2.5, 1e-9, 100, -100)
    batches[[4]] <- batches[[3]]
    batches[[4]][[1]][seq_along(awkward)] <- awkward
  }
  runs <- lapply(batches, function(inputs) {
    tryCatch(mxnet_error = function(error) NULL, {
      exec <- bind_inputs(symbol, c(inputs, drawn[!is_fed]), mx.cpu(), "null")
      suppressWarnings(mx.exec.forward(exec, is.train = FALSE))
      list(inputs = inputs, outputs = lapply(exec$outputs, function(x) as.array(x) + 0))
    })
  })
  # squeeze() drops a batch of 1, which a file keeps.
  ranks <- function(run) lengths(lapply(run$outputs, dim_of))
  runs <- Filter(function(run) identical(ranks(run), ranks(runs[[1]])), runs)
  onnx_case(model, runs, input.shape = lapply(drawn[is_fed], dim_of))
}

for (group in commandArgs(TRUE)[-(1:2)]) {
  switch(group,
    tables = export_cases(group, table_cases),
    networks = export_cases(group, c(network_cases, reading_cases)),
    benchmarks = export_benchmarks(),
    artefacts = export_artefacts(),
    hub = export_hub(),
    operators = visit_op_cases("tests/testthat", export_operator, function(...) NULL),
    stop("There is no group \"", group, "\".")
  )
}
