#' Calling operators
#'
#' Each operator, say `broadcast_add`, comes as two functions. `mx.nd.broadcast.add()` computes an
#' [MXNDArray] at once, from such arrays or from R arrays. `mx.symbol.broadcast_add()` adds a node
#' to a [symbol][mx.symbol.Variable].
#'
#' @section Arguments:
#' * Inputs may be given by position. So may the parameters of an `mx.nd.*` function.
#' * A parameter's name takes dots or underscores: `num.hidden` or `num_hidden`. `NULL` stands for
#'   its default.
#' * An operator with any number of inputs takes them as a list.
#' * `out` is an array, or a list of them, that an `mx.nd.*` function writes its result to.
#' * Several results come as a list of arrays, or as one symbol with several outputs.
#'
#' @section Dimensions:
#' The engine lists dimensions in the reverse of R's order, over the same memory. An R array of dim
#' `c(width, height, channels, samples)` is `(samples, channels, height, width)` to the engine.
#' * Integer vectors, such as `kernel`, `shape`, `begin` and `axes`, are given in R's order. Only
#'   their order is reversed, not their values. `NA` leaves a bound open.
#' * A single `axis` or `dim` counts from 0 in the engine's order, so 0 is the last R dimension.
#' * Labels and indices in data count from 0.
#'
#' @examples
#' x <- mx.nd.array(matrix(1:6, 2))
#' mx.nd.sum(x, axis = 0)
#' mx.nd.clip(x, 2, 5)
#' mx.nd.reshape(x, shape = c(3, 2))
#' @name mx.operators
NULL
