#' Symbols
#'
#' A symbol describes a computation without running it. Start from variables and apply the
#' `mx.symbol.*` operators or [arithmetic][mx.arithmetic]. Symbols survive [saveRDS()], [save()] and
#' the trip to a cluster worker.
#'
#' A node without a `name` is called after its operator, with a counter: `fullyconnected0`. An input
#' that is left out becomes a variable, such as `fullyconnected0_weight`. The counter passes over a
#' name whose variables the node's inputs already have, as when a loaded network is extended.
#'
#' Within a network, one name is one variable, so layers with the same `name` share their weights.
#' Training refuses to share moving statistics in that way. To share those, give both layers the
#' same variables.
#'
#' @section Training hints:
#' The attributes `lr_mult` and `wd_mult` multiply a weight's learning rate and weight decay, and
#' `__init__` names its initializer, as in `'["constant", {"value": 2}]'`. Give them to a variable,
#' or to a layer for all of its weights: `mx.symbol.FullyConnected(x, num_hidden = 8, lr_mult = 0)`.
#' A variable's own value comes first, and then that of the first layer that uses it. They are kept
#' as `__lr_mult__`, `__wd_mult__` and `__init__`, and saved on the variables, where MXNet reads
#' them.
#'
#' @section Fields and methods:
#' * `$arguments`, `$outputs`, `$auxiliary.states`: names.
#' * `$attributes`: the last node's parameters and notes, as a named list of strings. Assigning a
#'   list adds to them.
#' * `$get.output(i)`, or `[[i]]`: one output, by name or counting from 1.
#' * `$get.internals()`, `$get.children()`: as [internals()] and [children()].
#' * `$infer.shape(list)`, `$apply(list)`: as [mx.symbol.infer.shape()] and [mx.apply()].
#' * `$as.json()`, `$save(file)`: the graph as JSON text, or in a file.
#' * `$debug.str()`: a description of every node.
#'
#' @param name The variable's name.
#' @param lr_mult,wd_mult Training hints, or `NULL`.
#' @param dim The variable's dim, for a parameter whose layer does not settle it.
#' @param init The first values of a parameter: [mx.init.normal()], [mx.init.uniform()] or
#'   [mx.init.Xavier()], one number, or a number for each element. A variable that has them is
#'   trained, whatever its name.
#' @param ... Symbols, or one list of them.
#' @param x Any object.
#' @return A symbol. That of `mx.symbol.Group()` has the outputs of all its arguments.
#'   `is.mx.symbol()` gives `TRUE` or `FALSE`.
#' @aliases Rcpp_MXSymbol
#' @examples
#' data <- mx.symbol.Variable("data")
#' layer <- mx.symbol.FullyConnected(data, num_hidden = 10, name = "fc")
#' layer$arguments
#' mx.symbol.Group(data, layer)[[2]]
#' @export
mx.symbol.Variable <- function(name, lr_mult = NULL, wd_mult = NULL, dim = NULL, init = NULL) {
  variable <- native$symbol_variable(name)
  hints <- mx.util.filter.null(list(lr_mult = lr_mult, wd_mult = wd_mult))
  native$symbol_set_attributes(variable, Map(check_number, hints, names(hints)))
  if (!is.null(dim)) dim <- native$checked_dim(dim)
  if (is.null(dim) && is.numeric(init) && length(init) > 1) dim <- extents_of(init)
  native$symbol_set_attributes(variable, mx.util.filter.null(list(
    `__shape__` = if (!is.null(dim)) sprintf("(%s)", toString(sprintf("%.0f", rev(dim)))),
    `__init__` = if (!is.null(init)) rule_for_initializer(init, dim)
  )))
  variable
}

#' @rdname mx.symbol.Variable
#' @export
mx.symbol.Group <- function(...) {
  native$symbol_group(dots_or_list(...))
}

#' @rdname mx.symbol.Variable
#' @export
is.mx.symbol <- function(x) {
  inherits(x, "Rcpp_MXSymbol")
}

is.MXSymbol <- is.mx.symbol

#' Join symbols along an axis
#'
#' @param data A list of symbols.
#' @param num.args Their number, which may be left out.
#' @param dim The axis, counting from 0 at the last R dimension. `NULL` means 1.
#' @param name The node's name.
#' @param ... More symbols, or `num_args`.
#' @return A symbol.
#' @examples
#' parts <- lapply(c("a", "b"), mx.symbol.Variable)
#' mx.symbol.infer.shape(mx.symbol.concat(parts), a = c(2, 8), b = c(3, 8))$out.shapes
#' @export
mx.symbol.concat <- function(data, num.args = NULL, dim = NULL, name = NULL, ...) {
  arguments <- list(data, num.args = num.args, dim = dim, name = name, ...)
  # Symbols given by position land in these formals.
  names(arguments)[vapply(arguments, is.mx.symbol, logical(1))] <- ""
  native$symbol_create("Concat", arguments)
}

#' @rdname mx.symbol.concat
#' @export
mx.symbol.Concat <- mx.symbol.concat

#' The smaller of two symbols, element by element
#'
#' For the least element along an axis, see [mx.symbol.min_axis()].
#'
#' @param e1,e2 Symbols. One of them may be a number.
#' @return A symbol.
#' @examples
#' mx.symbol.min(mx.symbol.Variable("x"), 6)
#' @export
mx.symbol.min <- function(e1, e2) {
  if (missing(e2)) mx_abort("`e2` is missing. To reduce one symbol, use mx.symbol.min_axis().")
  operate("min", e1, e2, apply_to_symbols)
}

#' Replace a symbol's variables
#'
#' @param x A symbol, which is left as it is.
#' @param ... Symbols, named by the variables that they replace, and optionally a `name` for the
#'   last node.
#' @return A new symbol.
#' @examples
#' layer <- mx.symbol.relu(mx.symbol.Variable("x"))
#' arguments(mx.apply(layer, x = mx.symbol.Variable("image"), name = "first"))
#' @export
mx.apply <- function(x, ...) {
  # R gives a replacement for a variable called "x" to the first formal.
  if ("x" %in% names(sys.call()) && ...length() > 0 && !nzchar(c(names(list(...)), "")[[1]])) {
    return(native$symbol_substitute(..1, c(list(x = x), list(...)[-1])))
  }
  native$symbol_substitute(x, list(...))
}

#' Look inside a symbol
#'
#' @param x A symbol.
#' @return `arguments()` and `outputs()` give names. `internals()` gives a symbol with every output
#'   of every node, and `children()` one with the inputs of the last node, or `NULL` for a variable.
#' @examples
#' net <- mx.symbol.FullyConnected(mx.symbol.Variable("data"), num_hidden = 4, name = "fc")
#' net <- mx.symbol.SoftmaxOutput(net, name = "softmax")
#' arguments(net)
#' outputs(internals(net))
#' internals(net)[["fc_output"]]
#' @export
arguments <- function(x) {
  native$symbol_arguments(x)
}

#' @rdname arguments
#' @export
outputs <- function(x) {
  native$symbol_outputs(x)
}

#' @rdname arguments
#' @export
internals <- function(x) {
  native$symbol_internals(x)
}

#' @rdname arguments
#' @export
children <- function(x) {
  native$symbol_children(x)
}

#' Work out a symbol's shapes
#'
#' @param symbol A symbol.
#' @param ... The dimensions of some variables, by name.
#' @return A list of the named lists `arg.shapes`, `out.shapes` and `aux.shapes`, or `NULL` if the
#'   shapes given are too few.
#' @examples
#' net <- mx.symbol.FullyConnected(mx.symbol.Variable("data"), num_hidden = 4, name = "fc")
#' mx.symbol.infer.shape(net, data = c(10, 32))
#' @export
mx.symbol.infer.shape <- function(symbol, ...) {
  native$symbol_infer_shapes(symbol, dots_or_list(...))
}

# The values of one attribute, named by the variables that have it. A layer's `__lr_mult__`,
# `__wd_mult__` and `__init__` count as its weights'.
variable_attribute <- function(symbol, key) {
  graph <- native$symbol_columns(symbol)
  found <- graph$attribute_key == key & graph$op[graph$attribute_node] == "null"
  stats::setNames(graph$attribute_value[found], graph$name[graph$attribute_node[found]])
}

symbol_members <- list(
  arguments = function(x) arguments(x),
  outputs = function(x) outputs(x),
  auxiliary.states = function(x) native$symbol_states(x),
  attributes = function(x) native$symbol_attributes(x),
  get.internals = function(x) function() internals(x),
  get.children = function(x) function() children(x),
  get.output = function(x) function(i) native$symbol_output(x, i),
  infer.shape = function(x) function(shapes) native$symbol_infer_shapes(x, check_list(shapes)),
  apply = function(x) function(symbols) native$symbol_substitute(x, symbols),
  as.json = function(x) function() symbol_json(x),
  save = function(x) function(file) mx.symbol.save(x, file),
  debug.str = function(x) function() native$symbol_debug(x)
)

#' @export
`$.Rcpp_MXSymbol` <- function(x, name) {
  symbol_members[[check_choice(name, names(symbol_members))]](x)
}

#' @export
`$<-.Rcpp_MXSymbol` <- function(x, name, value) {
  if (name != "attributes") mx_abort("Only a symbol's `attributes` can be assigned to.")
  native$symbol_set_attributes(x, value)
  x
}

#' @export
`[[.Rcpp_MXSymbol` <- function(x, i) {
  native$symbol_output(x, i)
}

#' @importFrom utils .DollarNames
#' @method .DollarNames Rcpp_MXSymbol
#' @export
.DollarNames.Rcpp_MXSymbol <- function(x, pattern = "") {
  grep(pattern, names(symbol_members), value = TRUE)
}

#' @method all.equal Rcpp_MXSymbol
#' @export
all.equal.Rcpp_MXSymbol <- function(target, current, ...) {
  if (!is.mx.symbol(current)) {
    return(sprintf("target is a symbol, current is %s", describe_value(current)))
  }
  if (identical(symbol_json(target), symbol_json(current))) TRUE else "The graphs differ"
}
