# The terms of a fit's formula in an exported graph. A term's value is a matrix of float64 or of
# strings, with a row for each sample and NaN for NA. Its `unit` is one of column_class(), "days"
# for a difference of dates, or "factor". A part that uses no column stays one of R's own values.

term_scope <- function(graph, encoding, na.string) {
  list2env(parent = emptyenv(), list(
    graph = graph, variables = encoding$variables, env = encoding$env, columns = encoding$columns,
    classes = as.list(encoding[["classes"]]), na.string = na.string
  ))
}

column_docs <- c(
  numeric = "NaN if missing", logical = "0 or 1, and NaN if missing",
  Date = "days since 1970, and NaN if missing", difftime = "seconds, and NaN if missing",
  POSIXct = "seconds since 1970 in UTC, and NaN if missing"
)

with_unit <- function(x, unit) {
  x$unit <- unit
  x
}

# For a fit without a formula, or from before fits had `classes`.
note_column_class <- function(name, unit, width, scope) {
  if (is.null(scope$classes[[name]])) scope$classes[[name]] <- list(unit = unit, width = width)
}

emit_raw_column <- function(name, scope) {
  graph <- scope$graph
  class <- scope$classes[[name]]
  if (is.null(class)) refuse_export("the fit is too old to know its columns' classes. Fit it again")
  if (class$unit == "other") refuse_export(sprintf("`%s` is neither numbers nor text", name))
  emit_once(graph, paste("column", name), function() {
    is_text <- class$unit == "text"
    if (is_text) graph$metadata$na_string <- scope$na.string
    doc <- c(column_docs, text = paste(quote_text(scope$na.string), "if missing"))[[class$unit]]
    shape <- c(list(graph$sizes$batch), class$width[class$width > 1])
    input <- emit_input(graph, name, if (is_text) "string" else "float64", shape, doc)
    with_unit(emit_reshape(input, list(shape[[1]], class$width)), class$unit)
  })
}

# In the unit that encode_predictor() gives it.
emit_number_term <- function(code, name, scope) {
  or_refusal(graph = scope$graph, inputs = list(), dtypes = "float64", kind = "term", name = name, {
    x <- emit_column_term(code, scope)
    if (x$unit %in% c("text", "factor")) refuse_export("it makes numbers of text")
    list(if (x$unit == "days") x * 86400 else x)
  })[[1]]
}

# As level_positions(), with 0 for an unknown level.
emit_level_term <- function(code, name, levels, scope) {
  or_refusal(graph = scope$graph, inputs = list(), dtypes = "int64", kind = "term", name = name, {
    x <- emit_column_term(code, scope)
    list(switch(c(x$source_unit, x$unit)[[1]],
      text = emit_lookup(x, spellings_of(levels), levels, scope),
      logical = emit_matches(x, as.double(as.logical(levels)), levels),
      numeric = emit_matches(x, suppressWarnings(as.double(levels)), levels),
      cut = emit_matches(x, as.double(match(levels, x$labels)), levels),
      refuse_export("it makes a factor of dates or times")
    ))
  })[[1]]
}

emit_column_term <- function(code, scope) {
  x <- emit_term(code, scope)
  if (!is_graph_value(x)) refuse_export("it uses no column")
  x
}

# The texts that level_positions() takes for one of these levels.
spellings_of <- function(levels) {
  levels <- levels[!is.na(levels)]
  whole <- as.numeric(grep("^-?[1-9][0-9]*$", in_full(levels), value = TRUE, useBytes = TRUE))
  unique(c(levels, in_full(levels), vapply(whole, format, "", scientific = TRUE, digits = 15)))
}

# The position among `levels` of each of the strings `x` that is one of the `keys`, and otherwise 0.
emit_lookup <- function(x, keys, levels, scope) {
  if (scope$na.string %in% keys) refuse_export("it looks for the text of `na.string`")
  keys <- setdiff(keys, NA)
  positions <- level_positions(c(keys, NA), levels)
  emit("LabelEncoder", x, domain = "ai.onnx.ml", dtype = "int64", with = list(
    keys_strings = I(export_text(c(keys, scope$na.string), "levels")), default_int64 = 0L,
    values_int64s = I(replace(positions, is.na(positions), 0L))
  ))
}

# The same for numbers. A factor's levels have 15 digits of the `numbers` that they came from.
emit_matches <- function(x, numbers, levels) {
  if (!all(is.finite(numbers) | is.na(levels))) refuse_export("its levels are not finite numbers")
  is_level <- emit_abs(x - numbers) <= 0.5 * 10^(floor(log10(abs(numbers))) - 14)
  found <- emit_reduce("ReduceMax", emit_cast(is_level, "float64") * seq_along(levels), 1)
  emit_cast(emit_where(emit_is_nan(x), match(NA, levels, 0), found), "int64")
}

# Functions that give the same constant whenever they are called.
steady_functions <- c(
  "(", "c", "list", ":", "seq", "rep", "+", "-", "*", "/", "^", "sqrt", "exp", "log", "as.Date", "I"
)

emit_term <- function(code, scope) {
  if (is.name(code) && (is.null(scope$variables) || as.character(code) %in% scope$columns)) {
    return(emit_raw_column(as.character(code), scope))
  }
  if (!is.call(code)) {
    return(as_mx_error(eval(code, scope$env)))
  }
  name <- sub("^(base|stats|splines)::", "", deparse1(code[[1]]))
  rule <- term_rule(name, scope)
  is_known <- !is.null(rule) || name %in% steady_functions
  if (!is_known || !is_standard_function(code[[1]], name, scope$env)) {
    refuse_export(sprintf("`%s` is not among the functions that can be exported", name))
  }
  note_numeric_argument(name, code, scope)
  arguments <- lapply(as.list(code)[-1], emit_term, scope)
  if (!any(vapply(arguments, is_graph_value, NA))) {
    return(as_mx_error(eval(code, scope$env)))
  }
  widths <- unlist(lapply(scope$classes[variables_in(code)], `[[`, "width"))
  check_term_call(name, rule, arguments, any(widths > 1))
  do.call(rule, arguments)
}

# These take only numbers, which tells the class of a column to a fit that does not know it.
note_numeric_argument <- function(name, code, scope) {
  if (name %in% c("log", "log2", "log10", "log1p", "sqrt", "exp", "poly") && is.name(code[[2]])) {
    note_column_class(as.character(code[[2]]), "numeric", 1, scope)
  }
}

check_term_call <- function(name, rule, arguments, has_matrix) {
  if (has_matrix && !name %in% c(steady_functions, names(term_functions), "scale")) {
    refuse_export(sprintf("`%s` cannot be exported for a matrix", name))
  }
  call <- as.call(c(name, arguments))
  fits <- !is.null(rule) && !is.null(tryCatch(match.call(rule, call), error = function(error) NULL))
  if (!fits || "..." %in% names(formals(rule)) && any(nzchar(names(arguments)))) {
    refuse_export(sprintf("`%s` cannot be exported with these arguments", name))
  }
}

# The user may have a function of the same name.
is_standard_function <- function(callee, name, env) {
  home <- switch(name, poly = , offset = , relevel = "stats", ns = , bs = "splines", "base")
  is.call(callee) || identical(get0(name, env, "function"), getExportedValue(home, name))
}
