# Writes what this package declares and computes into a folder, for the Python scripts to compare.
library(mxnet)
for (file in list.files("tests/testthat", "^helper-op-", full.names = TRUE)) source(file)
source("tools/bench/networks.R")

exchange <- commandArgs(TRUE)[[1]]
in_exchange <- function(...) file.path(exchange, paste0(...))
pattern <- commandArgs(TRUE)[[2]]

operators <- mxnet:::operator_table()
# MXNet has no attention, and none of the operators behind R's generics.
additions <- grep("^(Attention$|_r_)", names(operators), value = TRUE)
jsonlite::write_json(operators[!names(operators) %in% additions], in_exchange("declarations.json"))

# Operators: the suite's cases, and then a sweep ---------------------------------------------------

titles <- character()
export_case <- function(name, dims, params = list(), reference, values = draw_between(-2, 2),
                        training = TRUE, gradient) {
  if (!grepl(pattern, name) || name %in% additions) {
    return()
  }
  symbol <- op_symbol(name, params)
  for (given in dims) {
    inputs <- draw_inputs(symbol, given, values)
    out_dims <- symbol$infer.shape(lapply(inputs, dim))$out.shapes
    heads <- if (!is.null(training)) lapply(unname(out_dims), \(dim) draw_like(array(0, dim)))
    arrays <- c(
      tagged("input", inputs), tagged("head", heads), answer(symbol, inputs, heads, mx.cpu())
    )
    mx.symbol.save(symbol, in_exchange("case", length(titles), ".json"))
    mx.nd.save(arrays, in_exchange("case", length(titles), ".params"))
    titles <<- c(titles, paste(describe_op(name, params), "on", deparse1(given)))
  }
}

pick <- function(choices, n = 1) choices[sample.int(length(choices), n, replace = TRUE)]
flip <- function() pick(c(TRUE, FALSE))

set.seed(1)
visit_op_cases("tests/testthat", export_case, function(...) NULL)
# Each file defines sweep_cases(), which gives lists of random arguments for export_case().
for (file in list.files("tools/oracle/sweeps", full.names = TRUE)) {
  set.seed(1)
  sweeps <- new.env()
  sys.source(file, sweeps)
  for (case in sweeps$sweep_cases()) do.call(export_case, case)
}
jsonlite::write_json(titles, in_exchange("cases.json"))

# Checkpoints --------------------------------------------------------------------------------------

export_checkpoint <- function(name, network, dim) {
  x <- array(runif(prod(dim)), dim)
  symbol <- mx.symbol.SoftmaxOutput(network(mx.symbol.Variable("data")), name = "softmax")
  model <- mx.model.FeedForward.create(symbol, x, sample(0:9, dim[4], replace = TRUE),
    num.round = 10, array.batch.size = 8, initializer = mx.init.Xavier(), learning.rate = 0.02,
    verbose = FALSE
  )
  mx.model.save(model, in_exchange("ours-", name), 0)
  sample <- lapply(list(data = x, prediction = predict(model, x)), mx.nd.array)
  mx.nd.save(sample, in_exchange("ours-", name, ".sample"))
}

if (nzchar(pattern)) quit()
export_checkpoint("lenet", networks$lenet, c(28, 28, 1, 32))
export_checkpoint("resnet20", networks$resnet20, c(32, 32, 3, 32))
