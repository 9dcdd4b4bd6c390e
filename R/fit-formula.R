# Reads the formula of mx.fit(), and keeps what is needed to compute its terms for new data.

# The start of the list that fit-data.R describes.
formula_data <- function(formula, data) {
  if (length(formula) != 3) mx_abort("`formula` needs a target, as in `y ~ .`.")
  check_plain_terms(formula[[3]])
  frame <- as_mx_error(stats::model.frame(formula, plain_integers(data), na.action = NULL))
  terms <- attr(frame, "terms")
  if (length(attr(terms, "factors")) == 0) mx_abort("`formula` has no predictors.")
  used <- setdiff(which(rowSums(attr(terms, "factors")) > 0), 1)
  env <- if (is.null(environment(formula))) globalenv() else environment(formula)
  has_rows <- function(name) NROW(get0(name, env)) == nrow(frame)
  is_column <- function(name) name %in% names(data) || has_rows(name) && !is.list(get0(name, env))
  code <- with_constants(attr(terms, "predvars"), is_column, nrow(frame), env)
  columns <- Filter(function(name) is_column(name) || has_rows(name), variables_in(code))
  attr(terms, "predvars") <- code
  environment(terms) <- small_environment(code, columns, env)
  expressions <- stats::setNames(as.list(code)[-1], names(frame))
  frame <- plain_integers(frame)
  list(
    x = frame[used], y = frame[[1]], target = names(frame)[[1]], terms = terms, data = data,
    offset = as_mx_error(stats::model.offset(frame)),
    encoding = list(
      variables = expressions[used], offsets = expressions[attr(terms, "offset")],
      env = environment(terms), columns = columns,
      classes = lapply(stats::setNames(nm = columns), function(name) {
        column_class(eval(as.name(name), plain_integers(data), env))
      })
    )
  )
}

# What a column is before any term is made of it, for mx.onnx.save().
column_class <- function(values) {
  unit <- if (is.factor(values) || is.character(values)) {
    "text"
  } else if (is.logical(values)) {
    "logical"
  } else if (is.numeric(unclass(values))) {
    unit_of(values)
  } else {
    "other"
  }
  list(unit = unit, width = NCOL(values))
}

# Other models give these a meaning. Here they would pass for ordinary predictors.
check_plain_terms <- function(code) {
  if (!is.call(code)) {
    return()
  }
  callee <- sub(".*::", "", deparse1(code[[1]]))
  if (callee %in% c("|", "||", "strata", "cluster", "frailty", "tt", "Error")) {
    mx_abort(class = "unsupported", sprintf(
      paste(
        "mx.fit() has no random effects, strata or clusters, so it cannot use `%s`. Give the group",
        "as a factor, or hold whole groups out with `validation.rows`."
      ),
      deparse1(code)
    ))
  }
  if (callee %in% c("+", "-", "*", ":", "/", "^", "(", "%in%")) lapply(code[-1], check_plain_terms)
}

# As all.vars(), but without the names of fields.
variables_in <- function(code) {
  if (!is.call(code)) {
    return(all.vars(code))
  }
  parts <- as.list(code)[-1]
  if (deparse1(code[[1]]) %in% c("$", "@")) parts <- parts[1]
  if (deparse1(code[[1]]) %in% c("::", ":::")) parts <- list()
  as.character(unique(unlist(lapply(parts, variables_in))))
}

# Replaces each call that uses no column, such as `mean(all$x)`, by its value. The fit then needs no
# copy of `all`. A value with one element for each of the `rows` is no constant, and stays as it is.
with_constants <- function(code, is_column, rows, env) {
  if (deparse1(code[[1]]) %in% c("function", "~", "quote", "$", "@")) {
    return(code)
  }
  for (i in which(vapply(code, is.call, NA))) {
    names <- variables_in(code[[i]])
    is_constant <- i > 1 && length(names) > 0 && !any(vapply(names, is_column, NA))
    # A part of a call need not make sense alone, as the second argument of with() does not.
    value <- if (is_constant) tryCatch(eval(code[[i]], env), error = function(error) NULL)
    is_value <- !is.null(value) && is.atomic(value) && NROW(value) != rows
    code[[i]] <- if (is_value) value else with_constants(code[[i]], is_column, rows, env)
  }
  code
}

# `env` may hold whole data sets, which saving the fit would write. The result has only what `code`
# names besides those that are `bound`, and so does the environment of each local function in it.
small_environment <- function(code, bound, env, made = new.env()) {
  top <- topenv(env)
  key <- format.default(env)
  if (is.null(made[[key]])) made[[key]] <- new.env(parent = top)
  kept <- made[[key]]
  variables <- variables_in(code)
  for (name in setdiff(c(variables, callees_in(code)), c(bound, "..."))) {
    mode <- if (name %in% variables) "any" else "function"
    value <- get0(name, env, mode)
    is_shared <- is.null(value) || is.function(value) && identical(value, get0(name, top, mode))
    if (!is_shared && !exists(name, kept, inherits = FALSE)) {
      # First as it is, which ends the search if a function calls itself.
      kept[[name]] <- value
      if (typeof(value) == "closure") kept[[name]] <- small_function(value, made)
    }
  }
  kept
}

small_function <- function(fun, made) {
  fun <- utils::removeSource(fun)
  if (!identical(environment(fun), topenv(environment(fun)))) {
    code <- as.call(c(quote(list), formals(fun), body(fun)))
    environment(fun) <- small_environment(code, names(formals(fun)), environment(fun), made)
  }
  fun
}

callees_in <- function(code) {
  setdiff(all.names(code), all.vars(code))
}

# The value of an argument such as `weights`, whose `code` may name columns of the data.
value_in_data <- function(code, value, data, formula) {
  if (any(all.vars(code) %in% names(data))) {
    as_mx_error(eval(code, plain_integers(data), environment(formula)))
  } else {
    as_mx_error(value)
  }
}
