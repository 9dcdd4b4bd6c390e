# R's functions on the terms of onnx-save-terms.R, with R's rules for NA.

# A part as an operand of arithmetic: a value of one of the `units`, or one of R's numbers.
term_operand <- function(x, units = c("numeric", "logical")) {
  if (!term_unit(x) %in% units) {
    refuse_export(sprintf("it computes with %s", switch(term_unit(x),
      text = , factor = "text or a factor", other = "what is no number", "dates or times"
    )))
  }
  if (!is_graph_value(x) && length(x) != 1) refuse_export("it recycles a vector over the rows")
  if (is_graph_value(x)) x else as.double(x)
}

term_unit <- function(x) if (is_graph_value(x)) x$unit else column_class(x)$unit

# The same, always as a value.
term_values_of <- function(parts, graph, ...) {
  lapply(lapply(unname(parts), term_operand, ...), function(x) {
    if (is_graph_value(x)) x else emit_constant(graph, x, "float64")
  })
}

# 0 or 1, and NaN where any of the `operands` is.
emit_logical <- function(truth, operands) {
  is_missing <- Reduce(`|`, lapply(operands, emit_is_nan))
  with_unit(emit_where(is_missing, NaN, emit_cast(truth, "float64")), "logical")
}

term_functions <- c(
  abs = "abs", sqrt = "sqrt", exp = "exp", expm1 = "expm1", log2 = "log2", log10 = "log10",
  log1p = "log1p", sin = "sin", cos = "cos", tanh = "tanh", floor = "floor", ceiling = "ceil",
  trunc = "trunc"
)

# A function with the arguments of R's that can be exported, or NULL.
term_rule <- function(name, scope) {
  numbers <- function(...) term_values_of(list(...), scope$graph)
  numeric <- function(x) with_unit(x, "numeric")
  if (name %in% names(term_functions)) {
    return(function(x) numeric(elementwise_formula(term_functions[[name]])(term_operand(x))))
  }
  switch(name,
    `(` = , I = , offset = function(x) x,
    `+` = , `-` = , `*` = , `/` = , `^` = function(...) term_arithmetic(name, list(...), scope),
    `==` = , `!=` = , `<` = , `<=` = , `>` = , `>=` = function(a, b) {
      term_comparison(name, a, b, scope)
    },
    `!` = function(x) emit_logical(term_operand(x) == 0, list(x)),
    `&` = , `|` = function(a, b) {
      parts <- numbers(a, b)
      # One FALSE settles `&`, and one TRUE settles `|`, even beside NA.
      settles <- lapply(parts, function(x) if (name == "&") x == 0 else emit_abs(x) > 0)
      is_settled <- settles[[1]] | settles[[2]]
      otherwise <- emit_logical(if (name == "&") !is_settled else is_settled, parts)
      with_unit(emit_where(is_settled, as.double(name == "|"), otherwise), "logical")
    },
    `%in%` = function(x, table) term_membership(x, table, scope),
    is.na = function(x) {
      if (x$unit == "text") {
        return(term_membership(x, NA_character_, scope))
      }
      x <- term_operand(x, c(names(column_docs), "days"))
      with_unit(emit_cast(emit_is_nan(x), "float64"), "logical")
    },
    ifelse = function(test, yes, no) {
      if (!is_graph_value(test)) refuse_export("it recycles a vector over the rows")
      parts <- numbers(test, yes, no)
      chosen <- emit_where(emit_is_nan(test), NaN, emit_where(test == 0, parts[[3]], parts[[2]]))
      with_unit(chosen, if (term_unit(yes) == term_unit(no)) term_unit(yes) else "numeric")
    },
    pmin = , pmax = function(...) {
      better <- match.fun(if (name == "pmin") "<" else ">")
      numeric(Reduce(function(a, b) emit_where(better(a, b) | emit_is_nan(a), a, b), numbers(...)))
    },
    sign = function(x) numeric(emit_where(emit_is_nan(term_operand(x)), NaN, emit_sign(x))),
    log = function(x, base = exp(1)) {
      logs <- lapply(numbers(x, base), function(x) emit("Log", x))
      numeric(if (missing(base)) logs[[1]] else logs[[1]] / logs[[2]])
    },
    as.numeric = , as.double = function(x) {
      numeric(term_operand(x, c("numeric", "logical", "Date", "POSIXct", "days")))
    },
    factor = , as.factor = , ordered = , as.ordered = , as.character = term_factor,
    relevel = function(x, ref) term_factor(x),
    cut = term_cut, scale = term_scale, poly = term_poly, ns = term_ns, bs = term_bs
  )
}

term_arithmetic <- function(name, parts, scope) {
  are_dates <- name == "-" && identical(unname(vapply(parts, term_unit, "")), c("Date", "Date"))
  operands <- term_values_of(parts, scope$graph, if (are_dates) "Date" else c("numeric", "logical"))
  with_unit(do.call(name, operands), if (are_dates) "days" else "numeric")
}

term_comparison <- function(name, a, b, scope) {
  if (name %in% c("==", "!=") && is_graph_value(a) && a$unit == "text" && is_string(b)) {
    positions <- emit_lookup(a, b, c(b, NA), scope)
    truth <- emit_cast(positions == as.double(name == "=="), "float64")
    return(with_unit(emit_where(positions == 2, NaN, truth), "logical"))
  }
  are_dates <- term_unit(a) == "Date" && term_unit(b) == "Date"
  units <- if (are_dates) "Date" else c("numeric", "logical")
  operands <- term_values_of(list(a, b), scope$graph, units)
  emit_logical(do.call(name, operands), operands)
}

term_membership <- function(x, table, scope) {
  if (!is_graph_value(x) || is_graph_value(table) || length(table) == 0) {
    refuse_export("`%in%` needs a column, and then constants")
  }
  truth <- if (x$unit == "text" && is.character(table)) {
    emit_lookup(x, table, table, scope) > 0
  } else {
    is_listed <- emit_any(term_operand(x) == vapply(table, term_operand, 0), 1)
    if (anyNA(table)) is_listed | emit_is_nan(x) else is_listed
  }
  with_unit(emit_cast(truth, "float64"), "logical")
}

# It stays what it was, until emit_level_term() finds it among the levels.
term_factor <- function(x) {
  if (x$unit %in% c("text", "factor")) {
    return(x)
  }
  x$source_unit <- x$unit
  with_unit(x, "factor")
}
