# The terms of onnx-save-terms.R that come with constants: those that model.frame() learnt from the
# training data, or the breaks of cut(). Each has the arguments of R's function.

check_term_constants <- function(x, ...) {
  if (!is_graph_value(x) || any(vapply(list(...), is_graph_value, NA))) {
    refuse_export("only its first argument may use a column")
  }
  term_operand(x)
}

term_scale <- function(x, center = TRUE, scale = TRUE) {
  check_term_constants(x, center, scale)
  if (isTRUE(center) || isTRUE(scale)) refuse_export("it depends on the other rows")
  if (!isFALSE(center)) x <- x - center
  with_unit(if (isFALSE(scale)) x else x / scale, "numeric")
}

term_cut <- function(x, breaks, labels = NULL, include.lowest = FALSE, right = TRUE, dig.lab = 3,
                     ordered_result = FALSE) {
  check_term_constants(x, breaks, labels)
  if (length(breaks) < 2) refuse_export("its breaks depend on the other rows")
  breaks <- sort(as.double(breaks))
  passed <- emit_cast(if (right) x > breaks else x >= breaks, "float64")
  bin <- emit_reduce("ReduceSum", passed, 1)
  count <- length(breaks) - 1
  if (include.lowest && right) bin <- emit_where(x == breaks[[1]], 1, bin)
  if (include.lowest && !right) bin <- emit_where(x == last(breaks), count, bin)
  bin <- emit_where(bin < 1 | bin > count, NaN, bin)
  if (isFALSE(labels)) {
    return(with_unit(bin, "numeric"))
  }
  if (anyDuplicated(labels)) refuse_export("it has the same label twice")
  bin$labels <- levels(cut(double(), breaks, labels, include.lowest, right, dig.lab))
  bin$source_unit <- "cut"
  with_unit(bin, "factor")
}

# Orthogonal polynomials follow a recurrence of three terms.
term_poly <- function(x, degree = 1, coefs = NULL, raw = FALSE, simple = FALSE) {
  check_term_constants(x, degree, coefs, raw, simple)
  if (raw) {
    return(with_unit(x^seq_len(degree), "numeric"))
  }
  if (is.null(coefs)) refuse_export("it depends on the other rows")
  columns <- list(1, x - coefs$alpha[[1]])
  for (i in seq_len(degree)[-1]) {
    columns[[i + 1]] <- (x - coefs$alpha[[i]]) * columns[[i]] -
      coefs$norm2[[i + 1]] / coefs$norm2[[i]] * columns[[i - 1]]
  }
  with_unit(emit_concat(columns[-1], 1) / sqrt(coefs$norm2[-(1:2)]), "numeric")
}

term_ns <- function(x, knots, Boundary.knots, intercept = FALSE) {
  if (missing(knots) || missing(Boundary.knots)) refuse_export("it depends on the other rows")
  check_term_constants(x, knots, Boundary.knots)
  emit_spline(x, c(knots, Boundary.knots), 3, 1, function(at) {
    splines::ns(at, knots = knots, Boundary.knots = Boundary.knots, intercept = intercept)
  })
}

term_bs <- function(x, degree = 3, knots, Boundary.knots, intercept = FALSE) {
  if (missing(knots) || missing(Boundary.knots)) refuse_export("it depends on the other rows")
  check_term_constants(x, knots, Boundary.knots)
  emit_spline(x, c(knots, Boundary.knots), degree, degree, function(at) {
    suppressWarnings(splines::bs(at,
      degree = degree, knots = knots, Boundary.knots = Boundary.knots, intercept = intercept
    ))
  })
}

# A spline's `basis` is a polynomial between each two knots, and one of `outer_degree` beyond them.
# A few of its values in each piece give that polynomial.
emit_spline <- function(x, knots, degree, outer_degree, basis) {
  knots <- unname(sort(knots))
  # A repeated knot may make the basis jump, and then its value at the knot is of neither piece.
  if (anyDuplicated(knots)) refuse_export("it has the same knot twice")
  span <- diff(range(knots))
  starts <- c(knots[[1]] - span, knots)
  widths <- c(diff(starts), span)
  degrees <- c(outer_degree, rep(degree, length(knots) - 1), outer_degree)
  factors <- Map(function(start, width, own) {
    shares <- (0:own + 0.5) / (own + 1)
    solved <- solve(outer(shares, 0:own, `^`), unclass(basis(start + width * shares)))
    rbind(solved, matrix(0, degree - own, ncol(solved)))
  }, starts, widths, degrees)
  passed <- emit_reduce("ReduceSum", emit_cast(x >= knots, "int64"), 1)
  piece <- emit_reshape(passed, list(x$graph$sizes$batch))
  by_piece <- function(rows) {
    emit("Gather", emit_constant(x$graph, c(t(rows)), "float64", dim(rows)), piece)
  }
  share <- (x - by_piece(matrix(starts))) / by_piece(matrix(widths))
  terms <- lapply(degree:0 + 1, function(power) {
    by_piece(do.call(rbind, lapply(factors, function(x) x[power, ])))
  })
  with_unit(Reduce(function(sum, term) sum * share + term, terms), "numeric")
}
