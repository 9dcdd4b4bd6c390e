#' Bind a symbol to arrays
#'
#' An executor is a symbol compiled for fixed shapes on one device, for a training loop of your own.
#' `mx.simple.bind()` fills its arrays with zeros, and `mx.symbol.bind()` with copies of yours.
#'
#' @section Fields:
#' `$ref.arg.arrays`, `$ref.grad.arrays`, `$ref.aux.arrays` and `$ref.outputs` are named lists of
#' the executor's own arrays, which change as it runs. A gradient that was not asked for is `NULL`.
#' `$arg.arrays`, `$grad.arrays`, `$aux.arrays` and `$outputs` are copies.
#'
#' An executor cannot be saved. Save its symbol and its arrays.
#'
#' @param symbol A symbol.
#' @param ctx A context, or `NULL` for [mx.ctx.default()].
#' @param grad.req,grad.reqs What to do with gradients: `"null"` computes none, `"write"` replaces
#'   the last ones and `"add"` adds to them. Give one for all the arguments, one for each, or
#'   some by name, which leaves the others `"null"`.
#' @param fixed.param The names of arguments that get no gradient. Nor do those whose names end in
#'   `data` or `label`, unless they are a layer's weights. A BatchNorm still gathers statistics,
#'   unless it has `use_global_stats = TRUE`.
#' @param ... The dimensions of the inputs, by name.
#' @param arg.arrays,aux.arrays Lists of arrays for the symbol's `$arguments` and
#'   `$auxiliary.states`. They are matched by name if their names are those, and otherwise by
#'   position. Surplus states are skipped, and with `aux.arrays = NULL` they start as zeros.
#' @return An executor.
#' @seealso [mx.exec.forward()]
#' @aliases Rcpp_MXExecutor
#' @examples
#' net <- mx.symbol.FullyConnected(mx.symbol.Variable("data"), num_hidden = 2, name = "fc")
#' exec <- mx.simple.bind(net, mx.cpu(), grad.req = "write", data = c(3, 5))
#' lapply(exec$ref.grad.arrays, dim)
#' @export
mx.simple.bind <- function(symbol, ctx = NULL, grad.req = "null", fixed.param = NULL, ...) {
  seeded(native$exec_simple_bind(symbol, ctx, grad.req, fixed.param, dots_or_list(...)))
}

#' @rdname mx.simple.bind
#' @export
mx.symbol.bind <- function(symbol, ctx, arg.arrays, aux.arrays = NULL, grad.reqs = "null") {
  seeded(native$exec_bind(symbol, ctx, arg.arrays, aux.arrays, grad.reqs))
}

# Lets set.seed() fix the dropout of a loop that samples nothing else.
seeded <- function(exec) {
  if (native$exec_is_random(exec)) draw_seed()
  exec
}

#' Run an executor
#'
#' `mx.exec.forward()` computes the outputs, and `mx.exec.backward()` the gradients of that pass.
#' The others copy arrays into the executor, and copy none unless all of them fit.
#'
#' @param exec An executor, from [mx.simple.bind()] or [mx.symbol.bind()].
#' @param is.train Whether layers such as Dropout and BatchNorm act as in training.
#' @param ... The gradients of the outputs, in order or by the outputs' names. Loss layers need
#'   none.
#' @param arg.arrays A list of arrays.
#' @param match.name Whether the list holds only some of the arrays, by name. Otherwise it holds
#'   all, and is matched as in [mx.symbol.bind()].
#' @param skip.null Whether a `NULL` in the list leaves its array as it is.
#' @return `NULL`, invisibly.
#' @examples
#' x <- mx.symbol.Variable("x")
#' exec <- mx.simple.bind(x * x, mx.cpu(), grad.req = "write", x = 3)
#' mx.exec.update.arg.arrays(exec, list(x = mx.nd.array(1:3)), match.name = TRUE)
#' mx.exec.forward(exec)
#' mx.exec.backward(exec, mx.nd.ones(3))
#' exec$grad.arrays$x
#' @export
mx.exec.forward <- function(exec, is.train = TRUE) {
  native$exec_forward(exec, is.train)
}

#' @rdname mx.exec.forward
#' @export
mx.exec.backward <- function(exec, ...) {
  native$exec_backward(exec, dots_or_list(...))
}

#' @rdname mx.exec.forward
#' @export
mx.exec.update.arg.arrays <- function(exec, arg.arrays, match.name = FALSE, skip.null = FALSE) {
  native$exec_update(exec, "arg.arrays", arg.arrays, match.name, skip.null)
}

#' @rdname mx.exec.forward
#' @export
mx.exec.update.aux.arrays <- function(exec, arg.arrays, match.name = FALSE, skip.null = FALSE) {
  native$exec_update(exec, "aux.arrays", arg.arrays, match.name, skip.null)
}

#' @rdname mx.exec.forward
#' @export
mx.exec.update.grad.arrays <- function(exec, arg.arrays, match.name = FALSE, skip.null = FALSE) {
  native$exec_update(exec, "grad.arrays", arg.arrays, match.name, skip.null)
}

#' @export
`$.Rcpp_MXExecutor` <- function(x, name) {
  native$exec_field(x, name)
}

#' @export
`[[.Rcpp_MXExecutor` <- function(x, i) {
  native$exec_field(x, i)
}

#' @export
`$<-.Rcpp_MXExecutor` <- function(x, name, value) {
  mx_abort("An executor's fields cannot be assigned to. Use mx.exec.update.arg.arrays().")
}

#' @method .DollarNames Rcpp_MXExecutor
#' @export
.DollarNames.Rcpp_MXExecutor <- function(x, pattern = "") {
  grep(pattern, native$exec_field_names(), value = TRUE)
}

#' @export
print.Rcpp_MXExecutor <- function(x, ...) {
  cat("<MXNet executor>\n")
  print_names("Arguments", names(x$ref.arg.arrays))
  print_names("Outputs", names(x$ref.outputs))
  invisible(x)
}
