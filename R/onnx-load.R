#' Load an ONNX model
#'
#' Reads a network that PyTorch, TensorFlow or another library has exported, with opsets up to 27.
#' It needs the RProtoBuf package.
#'
#' Dims are reversed over the same memory, so ONNX's `[N, 3, 224, 224]` is an array of dim
#' `c(224, 224, 3, N)`. The dims that the file leaves free stay free. Nothing is done to the data:
#' resize, normalise or tokenise it as the model's authors did.
#'
#' Operators that are left out are listed in one error. Among them are loops, strings, and those
#' whose result has a size that depends on the data, such as `NonZero`. External data must lie
#' within the model's folder.
#'
#' @section Batches:
#' A file that fixes the batch size, as PyTorch's do by default, is given a free one if a trial
#' shows that the answers stay the same. Otherwise [predict()] feeds a file with a batch size of 1
#' one sample at a time.
#'
#' Data is cut into batches only where the graph shows that its samples are independent. If it does
#' not, as when the inputs' last dimension has the steps of a recurrent network, `predict()` runs
#' all of the data at once, whatever `array.batch.size` says. The same goes for any symbol that is
#' made from the model's. Such a network is trained only from an iterator that you write, and on one
#' device. Inputs that differ in their number of samples are also run at once.
#'
#' @section Types:
#' `predict()` does not round arrays for float64 inputs, nor integers below 2^53. Iterators and
#' trainers hold float32, so they refuse float64 inputs, and integers from 2^24. `predict()` takes
#' `NA` and infinities in an input if the graph looks for either there, as with `IsNaN`.
#'
#' @section Fine-tuning:
#' The file's weights are in `arg.params`, with `_weight` added to a name that does not end like a
#' parameter's. Masks and other constants are in `aux.params` or in the symbol, and are never
#' trained. Add a loss to the symbol, and give all three to [mx.model.FeedForward.create()].
#'
#' @param file The path of the `.onnx` file.
#' @param outputs The names of the tensors to compute, by default the file's outputs. They may be
#'   inner ones, and operators that only come after them need not be implemented.
#' @param input.shape A list with the dim of some inputs, by name, in place of what the file
#'   declares. `NA` leaves a dimension free.
#' @param constants A list with the value of some inputs, by name, which then are inputs no longer.
#'   An input that decides a shape, an axis or a branch must be given here.
#' @return An `MXFeedForwardModel`, whose inputs have the file's names. The output `y` is called
#'   `y_output`, and [internals()] names inner tensors likewise. `input.shape` has each input's dim,
#'   with `NA` where it is free.
#' @examples
#' \dontrun{
#' model <- mx.onnx.load("resnet50.onnx")
#' model$input.shape
#' scores <- predict(model, array(rnorm(224 * 224 * 3 * 8), c(224, 224, 3, 8)))
#'
#' encoder <- mx.onnx.load("all-MiniLM-L6-v2/onnx/model.onnx")
#' ids <- cbind(c(101, 7592, 2088, 102))
#' tokens <- list(input_ids = ids, attention_mask = ids * 0 + 1, token_type_ids = ids * 0)
#' predict(encoder, tokens, array.layout = "colmajor")
#' }
#' @export
mx.onnx.load <- function(file, outputs = NULL, input.shape = NULL, constants = NULL) {
  check_string(file)
  if (!is.null(outputs) && (!is.character(outputs) || length(outputs) == 0 || anyNA(outputs))) {
    abort_argument(outputs, "outputs", "the names of some tensors")
  }
  check_by_input(input.shape)
  check_by_input(constants)
  need_onnx("mx.onnx.load()")
  with_import(file, {
    graph <- read_onnx_graph(importing$file)
    if (!is.null(outputs)) graph$outputs <- as_key(enc2utf8(outputs))
    graph <- with_given_inputs(graph, input.shape, constants)
    graph$nodes <- needed_nodes(graph)
    check_operators(graph)
    importing$uses <- tensor_uses(graph)
    with_any_batch(graph, import_graph(graph))
  })
}

check_by_input <- function(x, arg = deparse(substitute(x))) {
  if (!is.null(x) && !is_named_list(x)) abort_argument(x, arg, "a list named by input")
}

# Evaluates `code` with a fresh state, and says in its errors where they arose. R's own errors and
# warnings in a node may come from one that breaks its operator's rules, or from a fault here.
with_import <- function(file, code) {
  settings <- options(OutDec = ".", RProtoBuf.int64AsString = FALSE)
  on.exit({
    options(settings)
    rm(list = ls(importing), envir = importing)
  })
  list2env(envir = importing, list(
    file = path.expand(file), fields = 0, bytes = 0, stem = "", tensors = new.env()
  ))
  explain <- function(condition) {
    node <- importing$node
    kind <- sub("^mxnet_error_", "", grep("^mxnet_error_", class(condition), value = TRUE))
    reason <- conditionMessage(condition)
    if (length(kind) == 0 && !is.null(node)) {
      kind <- "import"
      reason <- paste("If other programs run this file, the fault is in mxnet. R says:", reason)
    }
    # What the engine refuses in a node is the file's fault, and not an argument's.
    if (length(kind) == 0 || !is.null(node) && kind %in% c("argument", "shape")) kind <- "file"
    place <- if (is.null(node)) "" else sprintf(
      " at the %s that makes %s", node$op, quote_text(as_utf8(node$outputs[nzchar(node$outputs)]))
    )
    mx_abort(sprintf("Cannot load %s%s. %s", quote_text(file), place, reason), kind)
  }
  result <- tryCatch(code, error = identity, warning = identity)
  if (inherits(result, "condition")) explain(result) else result
}

# An input with an initializer is a weight or a constant, unless the user gives it another value.
with_given_inputs <- function(graph, shapes, constants) {
  place <- function(given, arg, known) {
    at <- match(names(given), as_utf8(known))
    if (anyNA(at)) {
      mx_abort(sprintf(
        "`%s` names %s, but the inputs are %s.",
        arg, quote_text(names(given)[is.na(at)]), quote_name(known)
      ))
    }
    known[at]
  }
  names <- place(constants, "constants", names(graph$inputs))
  graph$constants <- Map(constant_input, graph$inputs[names], constants, names(constants))
  graph$inputs <- graph$inputs[!names(graph$inputs) %in% c(names, names(graph$initializers))]
  names <- place(shapes, "input.shape", names(graph$inputs))
  graph$inputs[names] <- Map(reshaped_input, graph$inputs[names], shapes, names(shapes))
  graph
}

constant_input <- function(input, x, name) {
  arg <- paste0("constants$", name)
  if (!is.numeric(x) && !is.logical(x) && !is.mx.ndarray(x)) abort_argument(x, arg, "an array")
  dims <- rev(dim_of(x))
  if (!is.null(input$dims) && isTRUE(prod(input$dims) == length(x)) && length(dims) == 1) {
    dims <- input$dims
  }
  check_input_dims(dims, input$dims, arg)
  dtype <- holding_type(input$type)
  array <- if (length(x) > 0) mx.nd.reshape(mx.nd.array(x, mx.cpu(), dtype), r_dim(dims))
  list(dims = dims, type = input$type, array = array)
}

reshaped_input <- function(input, dim, name) {
  arg <- paste0("input.shape$", name)
  if (!is.numeric(dim) && !all(is.na(dim)) || any(dim < 1 | dim %% 1 != 0, na.rm = TRUE)) {
    abort_argument(dim, arg, "a dim, with NA where it is free")
  }
  # Where the file fixes a dimension, its constants may rest on that.
  check_input_dims(rev(dim), input$dims, arg)
  input$dims <- as.double(rev(dim))
  input
}

check_input_dims <- function(dims, declared, arg) {
  if (is.null(declared)) {
    return()
  }
  if (length(dims) != length(declared) || !isTRUE(all((dims == declared)[!is.na(declared)]))) {
    spelt <- function(dims) format_dims(replace(dims, is.na(dims), "{}"))
    mx_abort(class = "shape", sprintf(
      "`%s` gives dim %s, but the file declares dim %s.", arg, spelt(dims), spelt(declared)
    ))
  }
}

# The model, with what with_any_batch() needs to know of it. `example` is for that function's trial.
import_graph <- function(graph, example = NULL) {
  list2env(envir = importing, list(
    node = NULL, leaves = list(), batches = list(), names = new.env(), arrays = new.env(),
    derived = list(), work = 0, is_mixed = FALSE, gaps = character(), example = example
  ))
  scope <- graph_scope(graph, emptyenv())
  for (name in names(graph$constants)) {
    scope[[name]] <- tensor_value(graph$constants[[name]], name, FALSE)
  }
  used <- c(unlist(lapply(graph$nodes, names_used)), graph$outputs)
  inputs <- graph$inputs[names(graph$inputs) %in% used]
  # Variables take their names first.
  variables <- vapply(names(inputs), input_variable, "")
  heads <- vapply(graph$outputs, function(name) unused_name(output_name(name, inputs)), "")
  for (name in names(inputs)) scope[[name]] <- input_value(inputs[[name]], variables[[name]])
  results <- run_graph(graph, scope)
  importing$node <- NULL
  if (length(results) == 0) abort_malformed("It has no outputs.")
  model <- imported_model(mx.symbol.Group(unname(Map(output_symbol, results, heads))))
  is_read <- variables %in% arguments(model$symbol)
  inputs <- inputs[is_read]
  for (input in mget(names(inputs), scope)) mark_input(input)
  model$input.shape <- stats::setNames(lapply(inputs, \(x) r_dim(x$dims)), variables[is_read])
  list(
    model = model, inputs = inputs, scope = scope, work = importing$work,
    has_samples = has_samples(mget(names(inputs), scope), results)
  )
}

# predict() leaves a variable blank if its name says that it is a label.
input_variable <- function(name) unused_name(name, if (is_label_name(name)) "_input" else "")

output_name <- function(name, inputs) if (name %in% names(inputs)) paste0(name, "_copy") else name

input_value <- function(input, name) {
  dtype <- holding_type(input$type)
  dims <- input$dims
  if (is.null(dims)) {
    refuse_import(sprintf("The input %s has no dims: use `input.shape`.", quote_text(name)))
  }
  if (any(dims %in% 0)) {
    return(known_value(numeric(), replace(dims, is.na(dims), 1), input$type))
  }
  # Inputs whose samples have one name share a leaf, and the later ones are checked against it.
  shared <- if (nzchar(input$batch) && is.na(dims[1])) importing$batches[[input$batch]]
  checked <- c(shared, utils::tail(replace(dims, is.na(dims), 0), length(dims) - length(shared)))
  dims <- replace(checked, same_extents(checked, 0), unknown_extent(character()))
  variable <- new_value(1, input$type, symbol = mx.symbol.Variable(name), sources = name)
  importing$stem <- paste0(name, "_checked")
  value <- add_layer("_declared", list(variable), dims, shape = spell_shape(checked), dtype = dtype)
  value$sources <- name
  if (isTRUE(is_free(value$dims)[1])) {
    importing$leaves[[leaves_in(value$dims[[1]])]]$is_batch <- TRUE
    if (nzchar(input$batch)) importing$batches[[input$batch]] <- value$dims[[1]]
  }
  value
}

# For model-imported.R.
mark_input <- function(input) {
  native$symbol_set_attributes(input$layer$symbols[[1]], mx.util.filter.null(list(
    `__input_type__` = holding_type(input$type),
    `__has_gaps__` = if (input$sources %in% importing$gaps) "True"
  )))
}

# For a value in which the graph looks for NaN or infinities itself.
note_gaps <- function(x) importing$gaps <- union(importing$gaps, x$sources)

# The dims that were worked out here are checked too, since shapes were folded on their word.
output_symbol <- function(value, name) {
  if (!is_value(value)) refuse_import("Outputs that are sequences are left out.")
  dims <- replace(known_extents(value$dims), is_free(value$dims), 0)
  native$symbol_create("_declared", list(
    value_symbol(value),
    shape = spell_shape(dims), dtype = onnx_types[value$type, "dtype"], name = name
  ))
}

imported_model <- function(symbol) {
  stored <- function(names) {
    arrays <- mget(as_key(names), importing$arrays, ifnotfound = list(NULL))
    mx.util.filter.null(stats::setNames(arrays, names))
  }
  structure(class = "MXFeedForwardModel", list(
    symbol = symbol,
    arg.params = stored(arguments(symbol)), aux.params = stored(symbol$auxiliary.states)
  ))
}

# The outputs for a list of arrays, which keep their types.
run_imported <- function(model, inputs = list()) {
  arguments <- c(inputs, model$arg.params)[arguments(model$symbol)]
  exec <- native$exec_bind(model$symbol, mx.cpu(), arguments, model$aux.params, "null")
  mx.exec.forward(exec, is.train = FALSE)
  exec$outputs
}
