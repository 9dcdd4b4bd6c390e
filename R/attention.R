#' Multi-head attention
#'
#' Scaled dot-product attention, on sequences of dim `c(features, steps, batch)`. Each head takes an
#' equal run of the features, and computes `value %*% softmax(t(key) %*% query / sqrt(n))`, where
#' `n` is its number of features in `query` and the softmax runs down each column.
#'
#' It has no weights of its own: [mx.symbol.transformer()] adds the projections around it. Memory
#' grows linearly with the steps, in training too. In float64 it grows with their square.
#'
#' @section Padding:
#' The steps of `key` and `value` past `lengths` have no effect, even if they are `NaN`, and get a
#' gradient of zero. Every step of `query` gets a result, so leave the padded ones out of the loss
#' or of a mean, as [mx.symbol.SequenceMask()] does with `axis = 1`. A `NaN` in such a step then
#' reaches no gradient.
#'
#' @param query,key Sequences with the same features. Their numbers of steps may differ.
#' @param value Sequences with the steps of `key`, and any number of features.
#' @param num.heads The number of heads, which must divide the features.
#' @param causal Whether each step sees only itself and earlier steps. `query` and `key` then need
#'   the same number of steps.
#' @param lengths How many steps of each sequence of `key` and `value` are real, or `NULL` for all.
#'   A length of 0 gives zeros. One beyond the steps is an error.
#' @param dropout The probability of dropping each weight of the softmax, in training.
#' @param name The node's name.
#' @param out An array to write the result to.
#' @param ... Parameters spelt with underscores.
#' @return A symbol or an array, with the features of `value` and the steps of `query`.
#' @examples
#' x <- mx.nd.array(array(rnorm(8 * 5 * 2), c(8, 5, 2)))
#' dim(mx.nd.Attention(x, x, x, num.heads = 2, causal = TRUE))
#' dim(mx.nd.Attention(x, x, x, num.heads = 2, lengths = c(5, 3)))
#' @export
mx.symbol.Attention <- function(query = NULL, key = NULL, value = NULL, num.heads = NULL,
                                causal = FALSE, lengths = NULL, dropout = 0, name = NULL, ...) {
  native$symbol_create("Attention", list(
    query = query, key = key, value = value, lengths = lengths, num_heads = num.heads,
    causal = causal, dropout = dropout, name = name, ...
  ))
}

#' @rdname mx.symbol.Attention
#' @export
mx.nd.Attention <- function(query = NULL, key = NULL, value = NULL, num.heads = NULL,
                            causal = FALSE, lengths = NULL, dropout = 0, out = NULL, ...) {
  if (!identical(dropout, 0)) draw_seed()
  # In the order of the operator's inputs and parameters.
  .Call(native$nd_call, "Attention", list(
    query, key, value, lengths, num.heads, causal, dropout, NULL, out, ...
  ))
}

#' A transformer layer
#'
#' [Self-attention][mx.symbol.Attention] and then a dense network on each step. Each of the two is
#' added to its own input, and has a layer normalisation.
#'
#' The layer knows nothing of the order of the steps, beyond `causal`, so add a position embedding
#' before the first layer. With `norm.first`, add a [mx.symbol.LayerNorm()] after the last.
#'
#' @section Names:
#' The parameters of a layer named `"a"` are the `_weight` and `_bias` of `a_query`, `a_key`,
#' `a_value`, `a_projection`, `a_hidden` and `a_dense`, and the `_gamma` and `_beta` of `a_norm1`
#' and `a_norm2`. Its result is `a_output` among the [internals()].
#'
#' @param data A symbol of dim `c(num.features, steps, batch)`.
#' @param num.features The number of features of `data`, and of the result.
#' @param num.heads The number of heads, which must divide `num.features`.
#' @param num.hidden The number of units in the dense network.
#' @param causal Whether each step sees only itself and earlier steps, as in a language model.
#' @param lengths A symbol with the number of real steps in each sequence, or `NULL` for all. The
#'   rest have no effect, even if they are `NaN`, and their results mean nothing.
#' @param dropout The rate of dropout on the attention's weights, and before each of the two sums.
#' @param act.type The dense network's activation: `"gelu"` or `"relu"`.
#' @param norm.first Whether each half normalises its input, as in GPT and ViT, which is the easier
#'   to train. With `FALSE` it normalises its sum, as in BERT.
#' @param eps Added to the variance in the normalisations.
#' @param name The layer's name. By default the layers are numbered.
#' @return A symbol of the dim of `data`.
#' @examples
#' # Whether a sequence of 6 digits starts and ends alike.
#' digits <- matrix(sample(0:2, 6 * 600, replace = TRUE), 6)
#' alike <- as.numeric(digits[1, ] == digits[6, ])
#'
#' net <- mx.symbol.Embedding(mx.symbol.Variable("data"), input_dim = 3, output_dim = 16)
#' positions <- mx.symbol.Embedding(
#'   mx.symbol.cumsum(mx.symbol.ones_like(mx.symbol.Variable("data")), axis = -1) - 1,
#'   input_dim = 6, output_dim = 16
#' )
#' net <- mx.symbol.transformer(net + positions, num.features = 16, num.heads = 2)
#' net <- mx.symbol.mean(mx.symbol.LayerNorm(net), axis = 1)
#' net <- mx.symbol.SoftmaxOutput(mx.symbol.FullyConnected(net, num_hidden = 2))
#' model <- mx.model.FeedForward.create(net, digits, alike,
#'   num.round = 20, array.batch.size = 50, array.layout = "colmajor", optimizer = "adam",
#'   learning.rate = 0.01, initializer = mx.init.Xavier(), verbose = FALSE
#' )
#' mean(max.col(t(predict(model, digits, array.layout = "colmajor"))) - 1 == alike)
#' @export
mx.symbol.transformer <- function(data, num.features, num.heads, num.hidden = 4 * num.features,
                                  causal = FALSE, lengths = NULL, dropout = 0, act.type = "gelu",
                                  norm.first = TRUE, eps = 1e-5, name = NULL) {
  check_symbol(data)
  check_heads(num.features, num.heads)
  check_count(num.hidden, min = 1)
  check_number(dropout, min = 0, max = 1)
  check_choice(act.type, c("gelu", "relu"))
  check_number(eps, min = 0)
  causal <- check_flag(causal)
  norm.first <- check_flag(norm.first)
  if (!is.null(lengths)) check_symbol(lengths)
  name <- if (is.null(name)) native$symbol_next_name("transformer") else check_string(name)
  named <- function(part) paste0(name, "_", part)

  dense <- function(x, part, units = num.features) {
    mx.symbol.FullyConnected(x, num_hidden = units, flatten = FALSE, name = named(part))
  }
  attend <- function(x) {
    heads <- mx.symbol.Attention(
      dense(x, "query"), dense(x, "key"), dense(x, "value"), num.heads, causal, lengths, dropout,
      name = named("attention")
    )
    dense(heads, "projection")
  }
  feed_forward <- function(x) {
    activation <- if (act.type == "gelu") mx.symbol.LeakyReLU else mx.symbol.Activation
    hidden <- dense(x, "hidden", num.hidden)
    dense(activation(hidden, act_type = act.type, name = named(act.type)), "dense")
  }
  residual <- function(x, branch, half) {
    normalize <- function(x) mx.symbol.LayerNorm(x, eps = eps, name = named(paste0("norm", half)))
    change <- branch(if (norm.first) normalize(x) else x)
    if (dropout > 0) {
      change <- mx.symbol.Dropout(change, p = dropout, name = named(paste0("dropout", half)))
    }
    total <- mx.symbol.elemwise_add(x, change, name = named(paste0("sum", half)))
    if (norm.first) total else normalize(total)
  }

  # A NaN in the padding would otherwise reach the gradients of the dense layers' weights.
  if (!is.null(lengths)) {
    data <- mx.symbol.SequenceMask(data, lengths,
      use_sequence_length = TRUE, axis = 1, name = named("mask")
    )
  }
  mx.symbol.identity(residual(residual(data, attend, 1), feed_forward, 2), name = name)
}

check_heads <- function(num.features, num.heads) {
  if (check_count(num.features, min = 1) %% check_count(num.heads, min = 1) != 0) {
    mx_abort(paste0(
      "`num.features` (", num.features, ") must be a multiple of `num.heads` (", num.heads, ")."
    ))
  }
}
