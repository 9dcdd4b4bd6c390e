# The replacements that always take the place of R's functions in traced code, since they need their
# caller, or their arguments unevaluated.

control_functions <- function() {
  list(
    "[" = traced_subset, "[<-" = traced_assignment, "[[<-" = traced_element_assignment,
    "$" = traced_member, "::" = traced_export, ifelse = choose_elements, unlist = join_leaves,
    cbind = traced_binding(FALSE), rbind = traced_binding(TRUE), outer = traced_outer,
    sweep = traced_sweep, sapply = traced_sapply, vapply = traced_vapply, mapply = traced_mapply,
    apply = traced_apply, stopifnot = traced_stopifnot,
    # A handler of the user's would otherwise see R's complaint first, and might swallow it.
    tryCatch = function(expr, ...) tryCatch(explaining_errors(expr), ...),
    try = function(expr, ...) try(explaining_errors(expr), ...)
  )
}

is_plain_vector <- function(x) is.null(x) || !is.object(x) && (is.numeric(x) || is.logical(x))

traced_subset <- function(x, ...) {
  if (inherits(x, "data.table")) {
    # Its subscripts are code, which must be evaluated where it was written.
    call <- sys.call()
    call[[1]] <- `[`
    if (!is.name(call[[2]])) call[[2]] <- x
    return(eval(call, parent.frame()))
  }
  if (is_plain_vector(x) && any_of(dots_with_blanks(environment()), is_deferred)) {
    return(`[.MXNDArray`(x, ...))
  }
  x[...]
}

traced_assignment <- function(x, ..., value) {
  if (is_plain_vector(x)) {
    subscripts <- dots_with_blanks(environment())
    if (any_of(c(subscripts, list(value)), is_deferred)) {
      return(assign_part(x, subscripts, value))
    }
  }
  `[<-`(x, ..., value = value)
}

assign_part <- function(x, subscripts, value) {
  if (is.list(x)) {
    return(do.call(`[<-`, c(list(x), subscripts, list(value = value))))
  }
  replace_part(if (is.null(x)) numeric() else x, subscripts, value)
}

traced_element_assignment <- function(x, ..., value) {
  if (is_traced(value) && is_plain_vector(x) && !is.null(x)) {
    return(`[[<-.MXNDArray`(x, ..., value = value))
  }
  `[[<-`(x, ..., value = value)
}

# The methods of an object such as R6's are the user's functions too.
traced_member <- function(x, name) {
  value <- eval(call("$", quote(x), as.character(substitute(name))))
  if (is.environment(x) && is.function(value)) adopt(value) else value
}

traced_export <- function(pkg, name) {
  name <- as.character(substitute(name))
  adopt(getExportedValue(as.character(substitute(pkg)), name), name)
}

traced_binding <- function(by_row) {
  function(..., deparse.level = 1) {
    if (any_of(list(...), is_deferred)) {
      return(bind_arrays(by_row, list(...), substitute(list(...)), deparse.level))
    }
    (if (by_row) rbind else cbind)(..., deparse.level = deparse.level)
  }
}

traced_outer <- function(X, Y, FUN = "*", ...) {
  FUN <- match.fun(FUN)
  # R's own outer() also serves a `FUN` that alone brings in traced values.
  combine <- if (any_of(list(X, Y), is_engine_value)) outer_product else outer
  combine(X, Y, FUN, ...)
}

traced_sweep <- function(x, MARGIN, STATS, FUN = "-", check.margin = TRUE, ...) {
  FUN <- match.fun(FUN)
  if (any_of(list(x, STATS), is_engine_value)) {
    return(sweep_out(x, MARGIN, STATS, FUN, ...))
  }
  sweep(x, MARGIN, STATS, FUN, check.margin, ...)
}

traced_apply <- function(X, MARGIN, FUN, ...) {
  FUN <- match.fun(FUN)
  apply_to_slices(X, MARGIN, FUN, ...)
}

traced_sapply <- function(X, FUN, ..., simplify = TRUE, USE.NAMES = TRUE) {
  FUN <- match.fun(FUN)
  simplified_as(sapply(X, FUN, ..., simplify = FALSE, USE.NAMES = USE.NAMES), simplify)
}

traced_vapply <- function(X, FUN, FUN.VALUE, ..., USE.NAMES = TRUE) {
  FUN <- match.fun(FUN)
  results <- sapply(X, FUN, ..., simplify = FALSE, USE.NAMES = USE.NAMES)
  if (!any_of(results, is_traced)) {
    return(vapply(results, identity, FUN.VALUE, USE.NAMES = USE.NAMES))
  }
  simplified(if (USE.NAMES) results else unname(results), higher = TRUE)
}

traced_mapply <- function(FUN, ..., SIMPLIFY = TRUE) {
  FUN <- match.fun(FUN)
  simplified_as(mapply(FUN, ..., SIMPLIFY = FALSE), SIMPLIFY)
}

traced_stopifnot <- function(...) {
  for (i in seq_len(...length())) {
    if (is_deferred(...elt(i))) refuse_branch(sys.call())
    if (!isTRUE(all(...elt(i)))) break
  }
  stopifnot(...)
}
