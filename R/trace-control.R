# The replacements that always take the place of R's functions in traced code, since they need their
# caller, or their arguments unevaluated.

control_functions <- function() {
  list(
    "[" = traced_subset, "[<-" = traced_assignment, "[[<-" = traced_element_assignment,
    "[[" = traced_element, "for" = traced_for, simplify2array = simplified,
    match.fun = function(FUN, ...) function_for(FUN, parent.frame()),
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
  if (is.object(x)) {
    return(if (is_engine_value(x)) x[...] else called_from(parent.frame(), `[`)(x, ...))
  }
  subscripts <- if (is_plain_vector(x)) dots_with_blanks(environment())
  if (any_of(subscripts, is_deferred)) {
    `[.MXNDArray`(x, ...)
  } else if (any_of(subscripts, is.mx.ndarray)) {
    extents <- if (length(subscripts) > 1) dim(x) else length(x)
    do.call(`[`, c(list(x), Map(as_subscript, subscripts, extents)))
  } else {
    x[...]
  }
}

traced_element <- function(x, ...) {
  if (is_plain_vector(x) && any_of(list(...), is_traced)) {
    return(`[[.MXNDArray`(x, ...))
  }
  value <- if (is.object(x)) called_from(parent.frame(), `[[`)(x, ...) else x[[...]]
  if (is.function(value)) adopt(value) else value
}

# do.call() adds no frame of its own, so `return()` in the body still leaves the user's function.
traced_for <- function(variable, values, body) {
  if (is_traced(values)) values <- as.list(values)
  loop <- list(substitute(variable), as.call(list(quote, values)), substitute(body))
  do.call(`for`, loop, envir = parent.frame())
}

# A function's name is looked up where the user's code is.
function_for <- function(FUN, frame) {
  if (is.character(FUN) || is.name(FUN)) get(as.character(FUN), frame, mode = "function") else FUN
}


traced_assignment <- function(x, ..., value) {
  if (is_plain_vector(x)) {
    subscripts <- dots_with_blanks(environment())
    if (any_of(c(subscripts, list(value)), is_deferred)) {
      return(assign_part(x, subscripts, value))
    }
  }
  (if (is.object(x)) called_from(parent.frame(), `[<-`) else `[<-`)(x, ..., value = value)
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
  (if (is.object(x)) called_from(parent.frame(), `[[<-`) else `[[<-`)(x, ..., value = value)
}

# A function in an object, such as an R6 method or a family's link, is traced too.
traced_member <- function(x, name) {
  value <- eval(as.call(list(`$`, quote(x), substitute(name))), list(x = x), parent.frame())
  if (is.function(value)) adopt(value) else value
}

traced_export <- function(pkg, name) {
  name <- as.character(substitute(name))
  adopt(getExportedValue(as.character(substitute(pkg)), name), name, is_from_library = TRUE)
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

# R's operators, for which a class of the other operand, such as "ts", would compete with ours.
operator_functions <- function() {
  generics <- c("+", "-", "*", "/", "^", "%%", "%/%", "==", "!=", "<", ">", "<=", ">=")
  lapply(stats::setNames(nm = generics), function(generic) {
    original <- get(generic, baseenv())
    function(e1, e2) {
      if (missing(e2)) {
        return(if (is.object(e1)) called_from(parent.frame(), original)(e1) else original(e1))
      }
      if (!is.object(e1) && !is.object(e2)) {
        return(original(e1, e2))
      }
      operate_in_trace(generic, e1, e2, called_from(parent.frame(), original))
    }
  })
}

operate_in_trace <- function(generic, e1, e2, original) {
  if (!is_engine_value(e1) && !is_engine_value(e2)) {
    return(original(e1, e2))
  }
  operands <- lapply(list(e1, e2), bare_operand)
  if (any_of(operands, is.mx.symbol)) {
    return(operate(generic, operands[[1]], operands[[2]], apply_to_symbols))
  }
  operate_on_traced(generic, operands)
}
