# ONNX's products and attention.

# `weight` has a row for each unit.
dense_value <- function(x, weight, bias = NULL) {
  note_mixing(x, rank_of(x) - 1)
  units <- weight$dims[[1]]
  add_layer("FullyConnected", c(x, weight, bias), replace(x$dims, rank_of(x), units),
    num_hidden = units, no_bias = is.null(bias), flatten = FALSE
  )
}

# The dense layer that made `x`, with this bias. NULL if they are not such a pair.
with_bias <- function(x, bias) {
  is_dense <- identical(x$layer$op, "FullyConnected") && length(x$layer$inputs) == 2
  if (is_dense && is.null(x$symbol) && isTRUE(bias$is_weight) && has_dims(bias, last(x$dims))) {
    dense_value(x$layer$inputs[[1]], x$layer$inputs[[2]], bias)
  }
}

# `b` is a matrix, and the node's second input.
times_matrix <- function(a, b) {
  is_unshared <- isTRUE(b$is_weight) && importing$uses$count[[importing$node$inputs[[2]]]] == 1
  if (is_unshared) {
    spend_bytes(4 * size_of(b))
    weight <- stored_value(mx.nd.transpose(b$array), rev(b$dims), b$type, b$name, is_weight = TRUE)
    return(dense_value(a, weight))
  }
  if (identical(b$layer$op, "transpose") && is_real_type(b$type)) {
    return(dense_value(a, b$layer$inputs[[1]]))
  }
  note_mixing(a, rank_of(a) - 1)
  add_typed_layer("dot", list(a, b), replace(a$dims, rank_of(a), b$dims[[2]]))
}

import_MatMul <- function(A, B) {
  if (min(rank_of(A), rank_of(B)) == 0) abort_malformed("A factor is a scalar.")
  if (rank_of(B) == 1) {
    product <- import_MatMul(A, insert_axes(B, 1))
    drop_axes(product, rank_of(product) - 1)
  } else if (rank_of(B) == 2) {
    times_matrix(A, B)
  } else if (rank_of(A) == 1) {
    drop_axes(multiply_values(insert_axes(A, 0), B), rank_of(B) - 2)
  } else {
    multiply_values(A, B)
  }
}

import_Gemm <- function(A, B, C = NULL, alpha = 1, beta = 1, transA = 0, transB = 0) {
  if (rank_of(A) != 2 || rank_of(B) != 2) abort_malformed("The factors must be matrices.")
  if (transA) A <- permute_value(A, 1:0)
  product <- times_matrix(A, if (transB) permute_value(B, 1:0) else B)
  if (alpha != 1) product <- product * alpha
  if (is.null(C) || beta == 0) product else import_Add(product, if (beta == 1) C else C * beta)
}

# float64 holds the sums exactly, and has a fast product.
import_MatMulInteger <- function(A, B, A_ZERO = NULL, B_ZERO = NULL) {
  centered <- function(x, zero) {
    cast_value(x, "float64") - if (is.null(zero)) 0 else cast_value(zero, "float64")
  }
  if (!is.null(A_ZERO) && rank_of(A_ZERO) == 1) A_ZERO <- insert_axes(A_ZERO, 1)
  cast_value(import_MatMul(centered(A, A_ZERO), centered(B, B_ZERO)), "int32")
}

import_Det <- function(X) {
  note_mixing(X, rank_of(X) - 1:2)
  add_layer("_linalg_det", list(X), utils::head(X$dims, -2))
}

# Einsum. A term is a `value` with the `labels` of its axes.

import_Einsum <- function(..., equation) {
  sides <- strsplit(paste0(gsub(" ", "", equation), " "), "->", fixed = TRUE)[[1]]
  patterns <- trimws(strsplit(paste0(sides[[1]], " "), ",", fixed = TRUE)[[1]])
  if (length(patterns) != ...length()) abort_malformed("The equation needs a term for each input.")
  terms <- Map(function(value, pattern) {
    list(value = value, labels = einsum_labels(pattern, rank_of(value)))
  }, list(...), patterns)
  labels <- unlist(lapply(terms, `[[`, "labels"))
  dots <- sort(unique(labels[startsWith(labels, ".")]), decreasing = TRUE, method = "radix")
  wanted <- if (length(sides) == 2) {
    einsum_labels(trimws(sides[[2]]), dots = length(dots))
  } else {
    c(dots, sort(setdiff(labels, c(dots, labels[duplicated(labels)])), method = "radix"))
  }
  result <- terms[[1]]
  for (i in seq_along(terms)[-1]) {
    later <- unlist(lapply(terms[-seq_len(i)], `[[`, "labels"))
    result <- contracted(result, terms[[i]], c(wanted, later))
  }
  arranged(result, wanted)
}

# The axes of an ellipsis are numbered from its end.
einsum_labels <- function(pattern, rank = NULL, dots = rank - nchar(pattern) + 3) {
  if (!grepl("^[A-Za-z]*([.]{3})?[A-Za-z]*$", pattern)) abort_malformed("A term is not valid.")
  labels <- unlist(lapply(strsplit(sub("...", ".", pattern, fixed = TRUE), "")[[1]], function(x) {
    if (x == ".") sprintf(".%02d", rev(seq_len(dots))) else x
  }))
  if (anyDuplicated(labels)) refuse_import("An equation that takes a diagonal is left out.")
  if (!is.null(rank) && length(labels) != rank) abort_malformed("A term does not fit its input.")
  as.character(labels)
}

# The term's value with these axes in this order. The others are summed.
arranged <- function(term, labels) {
  is_kept <- term$labels %in% labels
  total <- reduce_value("sum", term$value, which(!is_kept) - 1, keepdims = FALSE)
  permute_value(total, resolve_axes(match(labels, term$labels[is_kept]) - 1, rank_of(total)))
}

contracted <- function(a, b, needed) {
  shared <- intersect(a$labels, b$labels)
  stacks <- intersect(shared, needed)
  summed <- setdiff(shared, needed)
  dims_of <- function(term, labels) term$value$dims[match(labels, term$labels)]
  as_matrices <- function(term, own) {
    sizes <- c(reckon(prod(dims_of(term, own))), reckon(prod(dims_of(term, summed))))
    reshape_value(arranged(term, c(stacks, own, summed)), c(dims_of(term, stacks), sizes))
  }
  rows <- intersect(setdiff(a$labels, shared), needed)
  columns <- intersect(setdiff(b$labels, shared), needed)
  product <- multiply_values(as_matrices(a, rows), as_matrices(b, columns), transpose_b = TRUE)
  dims <- c(utils::head(product$dims, -2), dims_of(a, rows), dims_of(b, columns))
  list(value = reshape_value(product, dims), labels = c(stacks, rows, columns))
}

# Attention. Sequences are [batch, steps, features], or [batch, heads, steps, width].

with_heads <- function(x, heads) {
  if (rank_of(x) == 4) {
    return(x)
  }
  permute_value(reshape_value(x, c(x$dims[1:2], heads, -1)), c(0, 2, 1, 3))
}

without_heads <- function(x) {
  reshape_value(permute_value(x, c(0, 2, 1, 3)), c(x$dims[c(1, 3)], reckon(prod(x$dims[c(2, 4)]))))
}

# Each head of the keys or values serves a run of the queries' heads.
with_query_heads <- function(x, heads) {
  if (same_extents(x$dims[[2]], heads)) {
    return(x)
  }
  copies <- expand_value(insert_axes(x, 2), c(reckon(heads / x$dims[[2]]), 1, 1))
  reshape_value(copies, replace(x$dims, 2, heads))
}

import_Attention <- function(Q, K, V, MASK = NULL, PAST_K = NULL, PAST_V = NULL, LENGTHS = NULL,
                             is_causal = 0, kv_num_heads = NULL, q_num_heads = NULL, scale = NULL,
                             qk_matmul_output_mode = 0, softcap = 0, softmax_precision = NULL) {
  queries <- with_heads(Q, q_num_heads)
  present <- list(
    concat_values(c(PAST_K, with_heads(K, kv_num_heads)), 2),
    concat_values(c(PAST_V, with_heads(V, kv_num_heads)), 2)
  )
  keys <- with_query_heads(present[[1]], queries$dims[[2]])
  values <- with_query_heads(present[[2]], queries$dims[[2]])
  is_square <- is.null(PAST_K) && same_extents(queries$dims[[3]], keys$dims[[3]])
  is_plain <- all(
    is.null(c(MASK, LENGTHS)), softcap == 0, !wants_output(4), !is_free(queries$dims[[2]]),
    !is_causal | is_square
  )
  stages <- NULL
  if (is_plain) {
    result <- fused_attention(queries, keys, values, scale, is_causal)
  } else {
    if (is.null(scale)) scale <- reckon(1 / queries$dims[[4]]^0.5)
    scores <- multiply_values(queries * scale, keys, transpose_b = TRUE)
    capped <- if (softcap == 0) scores else unary_value("tanh", scores / softcap) * softcap
    past <- if (is_causal) c(PAST_K$dims[3], 0)[[1]]
    masked <- masked_scores(capped, MASK, LENGTHS, past)
    stages <- list(scores, capped, masked, softmax_value(masked, 3))
    result <- multiply_values(stages[[4]], values)
  }
  if (rank_of(Q) == 3) result <- without_heads(result)
  c(result, present, stages[attribute_choice(qk_matmul_output_mode, 0:3) + 1])
}

fused_attention <- function(queries, keys, values, scale, is_causal) {
  note_mixing(keys, 2)
  heads <- simplest(queries$dims[[2]])
  if (!is.null(scale)) queries <- queries * reckon(scale * queries$dims[[4]]^0.5)
  sequences <- lapply(list(queries, keys, values), without_heads)
  dims <- c(sequences[[1]]$dims[1:2], sequences[[3]]$dims[[3]])
  result <- add_layer("Attention", sequences, dims, num_heads = heads, causal = is_causal != 0)
  with_heads(result, heads)
}

# With causal attention, `past` is the number of keys that come before the first query.
masked_scores <- function(scores, mask, lengths, past) {
  keys <- axis_positions(scores, 3)
  if (!is.null(mask)) {
    if (mask$type == "bool") mask <- choose_value(mask, as_value(0, scores$type), -Inf)
    # A mask may stop short of the keys that only pad the sequences.
    none <- rep(0, rank_of(mask))
    missing <- reckon(scores$dims[[4]] - last(mask$dims))
    scores <- scores + pad_value(mask, none, replace(none, rank_of(mask), missing), value = -Inf)
  }
  if (!is.null(past)) scores <- choose_value(keys <= axis_positions(scores, 2) + past, scores, -Inf)
  if (!is.null(lengths)) scores <- choose_value(keys < along_axis(lengths, scores, 0), scores, -Inf)
  scores
}

import_RotaryEmbedding <- function(X, COS, SIN, POSITIONS = NULL, interleaved = 0, num_heads = NULL,
                                   rotary_embedding_dim = 0) {
  x <- with_heads(X, num_heads)
  turned <- if (rotary_embedding_dim == 0) x$dims[[4]] else rotary_embedding_dim
  half <- reckon(turned / 2)
  angles <- lapply(list(COS, SIN), function(table) {
    if (!is.null(POSITIONS)) table <- import_Gather(table, POSITIONS)
    insert_axes(part_value(table, 2, 0, half), c(1, 3 + (interleaved != 0)))
  })
  # The two members of each pair lie along this axis.
  axis <- 3 + (interleaved != 0)
  pairs <- reshape_value(part_value(x, 3, 0, turned), append(c(x$dims[1:3], half), 2, axis))
  a <- part_value(pairs, axis, 0, 1)
  b <- part_value(pairs, axis, 1, 1)
  pairs <- list(a * angles[[1]] - b * angles[[2]], a * angles[[2]] + b * angles[[1]])
  result <- reshape_value(concat_values(pairs, axis), c(x$dims[1:3], turned))
  rest <- part_value(x, 3, turned, reckon(x$dims[[4]] - turned))
  result <- concat_values(list(result, rest), 3)
  if (rank_of(X) == 3) without_heads(result) else result
}
