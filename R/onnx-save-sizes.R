# Free dims in an exported graph. The engine knows only fixed shapes, so a network is lowered at
# several *probes*: sizes of the batch, and of the length if that is free too. A *size* is then one
# number, or a vector with its value at each probe, and a *shape* is a list of sizes in ONNX's
# order.
#
# The work must have the same structure at every probe. A size that the file has to compute must be
# a polynomial in the free dims, with more probes to confirm it than it has terms.

# The probes are small and large, odd and even, and include the sizes `beyond`.
probe_sizes <- function(beyond, steps = NULL) {
  if (is.null(steps)) {
    return(list(batch = c(2, 3, 5, 8, 13, 257, beyond, 1)))
  }
  steps <- max(steps, 16)
  few <- rep(2, length(beyond))
  list(
    batch = c(2, 3, 5, 7, 4, 257, 6, 8, 9, 2, 11, 3, beyond, few, 13, 1, 2),
    length = c(3, 2, 7, 4, 11, 5, steps + c(0, -1, 1, 6, steps + 3, 300), few + 1, beyond,
      steps + c(2, 0), 1
    )
  )
}

# A slice is cut short only where an extent passes its limits, and strides may have shrunk that
# extent on its way there. So these sizes are past the greatest limit, and far past it.
sizes_beyond_limits <- function(symbol) {
  attributes <- jsonlite::fromJSON(symbol_json(symbol))$nodes$attrs
  limits <- as.character(c(
    unlist(attributes[names(attributes) %in% c("begin", "end", "k")]),
    # A loaded ONNX model's slices, whose limits are formulas.
    grep("(begin|end)=", attributes[["params"]], value = TRUE)
  ))
  limits <- as.numeric(unlist(regmatches(limits, gregexpr("[0-9]+", limits))))
  # A larger one is a way of saying "to the end".
  limit <- max(limits[limits < 2^20], 0)
  sizes <- c(limit + 3, 64 * limit + 3)
  sizes[sizes > 257]
}

# The powers of the batch and of the length in each term.
size_terms <- function(sizes) {
  if (is.null(sizes$length)) cbind(batch = 0:2) else cbind(batch = 0:1, length = rep(0:2, each = 2))
}

term_values <- function(sizes) {
  apply(size_terms(sizes), 1, function(powers) Reduce(`*`, Map(`^`, sizes[names(powers)], powers)))
}

has_enough_probes <- function(sizes) {
  count <- nrow(size_terms(sizes))
  length(sizes$batch) >= count + 2 && qr(term_values(sizes))$rank == count
}

# The whole factor of each term, or NULL if there are no such factors.
size_polynomial <- function(size, sizes) {
  if (!all(is.finite(size))) {
    return(NULL)
  }
  terms <- term_values(sizes)
  factors <- round(qr.solve(terms, size))
  if (all(terms %*% factors == size)) factors
}

result_shapes <- function(lowered) lapply(lowered$nodes, function(node) node$types[[1]]$shape)

# The engine skips some work on an extent of 1, so a probe at which a free one is 1 stays out.
has_unit_extents <- function(lowered) {
  counts <- vapply(lowered, function(each) sum(unlist(result_shapes(each)) == 1), 0)
  counts != counts[which.max(tabulate(match(counts, counts)))]
}

# Such a probe still has a say. These layers' results are not as large there as the others imply,
# or have another rank.
irregular_layers <- function(lowered, sizes, is_unit) {
  counts <- do.call(cbind, lapply(lowered, function(each) vapply(result_shapes(each), prod, 0)))
  others <- lapply(sizes, `[`, !is_unit)
  keys <- apply(counts, 1, toString)
  is_irregular <- vapply(which(!duplicated(keys)), function(layer) {
    is.null(size_polynomial(counts[layer, ], sizes)) &&
      !is.null(size_polynomial(counts[layer, !is_unit], others))
  }, NA)
  ranks <- do.call(cbind, lapply(lowered, function(each) lengths(result_shapes(each))))
  which(keys %in% unique(keys)[is_irregular] | rowSums(ranks != ranks[, 1]) > 0)
}

refuse_size <- function() refuse_export("the work changes with the size of the input")

# Joins what native$lowered_layers() gave at each probe. Vectors of doubles become lists of sizes.
across_probes <- function(parts) {
  first <- parts[[1]]
  if (any(lengths(parts) != length(first))) refuse_size()
  if (is.double(first)) {
    values <- matrix(unlist(parts), length(first))
    return(lapply(seq_along(first), function(i) {
      if (is_fixed_size(values[i, ])) first[[i]] else values[i, ]
    }))
  }
  if (length(unique(parts)) == 1) {
    fixed <- function(x) if (is.double(x)) as.list(x) else x
    return(if (is.list(first)) rapply(first, fixed, how = "replace") else first)
  }
  if (!is.list(first) || length(unique(lapply(parts, names))) > 1) refuse_size()
  first[] <- lapply(seq_along(first), function(i) across_probes(lapply(parts, `[[`, i)))
  first
}

is_fixed_size <- function(size) length(unique(size)) == 1

is_same_size <- function(a, b) all(a == b)

is_same_shape <- function(a, b) {
  length(a) == length(b) && all(vapply(seq_along(a), function(i) all(a[[i]] == b[[i]]), NA))
}

shape_size <- function(shape) Reduce(`*`, shape, 1)

shape_strides <- function(shape) lapply(seq_along(shape), function(i) shape_size(shape[-(1:i)]))

# As plain numbers, for where ONNX needs them to be fixed.
fixed_sizes <- function(sizes) {
  if (!all(vapply(sizes, is_fixed_size, NA))) refuse_size()
  vapply(sizes, `[[`, 0, 1)
}

fixed_integers <- function(sizes) I(as.integer(fixed_sizes(sizes)))

# A scalar, which the file computes from the shapes of its inputs.
emit_size <- function(graph, size, dtype = "int64") {
  if (is_fixed_size(size)) {
    return(emit_constant(graph, size[[1]], dtype))
  }
  emit_once(graph, paste("size", dtype, toString(size)), function() {
    factors <- size_polynomial(size, graph$sizes)
    if (is.null(factors)) refuse_size()
    powers <- size_terms(graph$sizes)
    terms <- lapply(which(factors != 0), function(i) {
      dims <- lapply(rep(colnames(powers), powers[i, ]), emit_free_dim, graph)
      Reduce(`*`, c(dims, if (factors[[i]] != 1 || length(dims) == 0) factors[[i]]))
    })
    emit_cast(Reduce(`+`, terms), dtype)
  })
}

emit_free_dim <- function(name, graph) {
  emit_once(graph, name, function() {
    for (input in graph$inputs) {
      axis <- Position(function(size) is_same_size(size, graph$sizes[[name]]), input$value$shape)
      if (!is.na(axis)) {
        return(emit("Gather", emit("Shape", input$value, dtype = "int64"), axis - 1))
      }
    }
  })
}

# A vector of int64.
emit_sizes <- function(graph, sizes) {
  if (all(vapply(sizes, is_fixed_size, NA))) {
    return(emit_constant(graph, fixed_sizes(sizes), "int64", length(sizes)))
  }
  emit_concat(axis = 0, lapply(sizes, function(size) {
    if (is_fixed_size(size)) {
      return(emit_sizes(graph, list(size)))
    }
    value <- emit_size(graph, size)
    emit("Unsqueeze", value, emit_integers(value, 0))
  }))
}

# Free extents are copied (0) or inferred (-1) where they can be, so most shapes are constants.
emit_reshape <- function(x, shape) {
  has_shape <- function(x) !is.null(x$shape) && is_same_shape(x$shape, shape)
  if (!has_shape(x) && !is.null(x$unshaped)) x <- x$unshaped
  if (has_shape(x)) {
    return(x)
  }
  codes <- shape
  for (i in which(!vapply(shape, is_fixed_size, NA))) {
    if (i <= length(x$shape) && is_same_size(x$shape[[i]], shape[[i]])) {
      codes[[i]] <- 0
    } else if (!-1 %in% unlist(codes)) {
      codes[[i]] <- -1
    }
  }
  result <- with_shape(emit("Reshape", x, emit_sizes(x$graph, codes)), shape)
  result$unshaped <- x
  result
}

emit_expand <- function(x, shape) with_shape(emit("Expand", x, emit_sizes(x$graph, shape)), shape)

emit_filled <- function(graph, value, dtype, shape) {
  emit_expand(emit_constant(graph, value, dtype), shape)
}

# 0, 1, ..., count - 1.
emit_iota <- function(graph, count, dtype = "int64") {
  emit_once(graph, paste("iota", dtype, toString(count)), function() {
    emit_cast(with_shape(emit("Range", 0, emit_size(graph, count), 1), list(count)), dtype)
  })
}

# As a file declares it: a number, a formula of the free dims, or NA.
size_label <- function(size, sizes) {
  if (is_fixed_size(size)) {
    return(size[[1]])
  }
  factors <- size_polynomial(size, sizes)
  if (is.null(factors)) {
    return(NA)
  }
  powers <- size_terms(sizes)
  terms <- vapply(rev(which(factors != 0)), function(i) {
    dims <- rep(colnames(powers), powers[i, ])
    factor <- if (factors[[i]] != 1 || length(dims) == 0) sprintf("%.0f", factors[[i]])
    paste(c(factor, dims), collapse = "*")
  }, "")
  gsub("+-", "-", paste(terms, collapse = "+"), fixed = TRUE)
}
