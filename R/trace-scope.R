# While it is traced, a user's function runs as a copy whose environment is a *mirror* of its own.
# A mirror has an active binding for each variable, which reads the real one. That serves two ends:
#
# * R's functions that do not dispatch, such as ifelse(), are replaced as they are looked up, and
#   the user's other functions are copied in turn. Nothing on the search path is masked.
# * mx.compile() learns of every variable that the function read, and can tell when one has changed.
#
# A *scope* is an environment with
#   source   the environment that it mirrors, and `mirror`,
#   names    those of the source's variables, and the `outer` scope. A *library* scope has neither,
#            and holds on to the functions that it has `replaced`,
#   read     the values that the current trace has read, and `adopted`, what it got for them.

# `value` as traced code may use it. `name` is for the report on why a function must be run again.
adopt <- function(value, name = NULL) {
  if (is.function(value)) {
    return(adopt_function(value, name))
  }
  if (typeof(value) == "list") {
    return(adopt_list(value, name))
  }
  if (!is.atomic(value) && !is.null(value) && !is.language(value) && !is_engine_value(value)) {
    note_rerun(sprintf("%s can change in place", described(name, "an object that it uses")))
  }
  value
}

described <- function(name, otherwise) if (is.null(name)) otherwise else sprintf("`%s`", name)

adopt_list <- function(value, name) {
  if (inherits(value, "data.table")) {
    note_rerun(sprintf("%s can change in place", described(name, "a data.table")))
  }
  elements <- unclass(value)
  for (i in which(!vapply(elements, is.atomic, NA))) {
    element <- adopt(elements[[i]], name)
    if (!is.null(element)) elements[[i]] <- element
  }
  if (identical(elements, unclass(value))) value else `oldClass<-`(elements, oldClass(value))
}

adopt_function <- function(f, name) {
  if (!is.null(attr(f, "replaces")) || isTRUE(attr(f, "is_traceable"))) {
    return(f)
  }
  if (is_users_function(f)) {
    return(mirrored_function(f))
  }
  known <- known_name(f, name)
  if (is.null(known)) {
    note_rerun(sprintf("it calls %s", described(name, "a function that may have effects")))
  }
  if (isTRUE(known %in% names(replacements()))) replacement_for(known, f) else f
}

# Those of another package stay as they are, unless that package asked for the transformation.
is_users_function <- function(f) {
  if (is.primitive(f) || isS4(f)) {
    return(FALSE)
  }
  top <- topenv(environment(f))
  is_home <- identical(top, tracing$current$home) && !identical(top, topenv())
  !isNamespace(top) || is_home && !getNamespaceName(top) %in% c("base", "stats", "utils")
}

mirrored_function <- function(f) {
  scope <- scope_of(environment(f))
  defaults <- as.call(c(quote(list), formals(f)))
  bind_library(scope$library, c(all.names(body(f)), all.names(defaults)))
  environment(f) <- scope$mirror
  f
}

is_within_scope <- function(frame) {
  while (!identical(frame, emptyenv()) && !identical(frame, globalenv()) && !isNamespace(frame)) {
    if (!is.null(attr(frame, "scope"))) {
      return(TRUE)
    }
    frame <- parent.env(frame)
  }
  FALSE
}

scope_of <- function(env) {
  if (!is.null(attr(env, "scope"))) env <- attr(env, "scope")$source
  if (isNamespace(env) || identical(env, baseenv()) || identical(env, emptyenv())) {
    return(library_scope_of(env))
  }
  outer <- if (identical(env, globalenv())) library_scope_of(env) else scope_of(parent.env(env))
  scope <- known_scope(env, outer)
  if (is.null(scope) || !identical(scope$names, names(env))) {
    scope <- new_scope(env, outer$mirror)
    scope$outer <- outer
    scope$library <- outer$library
    scope$names <- names(env)
    for (name in scope$names) bind_variable(name, scope)
  }
  joined_to_trace(scope)
}

known_scope <- function(source, outer) {
  for (scope in c(tracing$current$scopes, tracing$top_scopes)) {
    if (identical(scope$source, source) && identical(scope$outer, outer)) {
      return(scope)
    }
  }
}

new_scope <- function(source, parent) {
  scope <- new.env(parent = emptyenv())
  scope$source <- source
  scope$mirror <- structure(new.env(parent = parent), scope = scope)
  scope
}

# For a namespace, or for what lies beyond the global environment. It binds names as functions come
# to use them.
library_scope_of <- function(source) {
  scope <- known_scope(source, NULL)
  if (is.null(scope)) {
    scope <- new_scope(source, source)
    scope$library <- scope
    scope$replaced <- new.env(parent = emptyenv())
    bind_library(scope, names(replacements()))
  }
  joined_to_trace(scope)
}

bind_library <- function(scope, names) {
  names <- unique(names[!names %in% scope$considered])
  scope$considered <- c(scope$considered, names)
  is_plain <- names %in% pure_functions() & !names %in% names(replacements())
  for (name in names[!is_plain]) {
    if (nzchar(name) && !startsWith(name, "..") && exists(name, start_of_search(scope))) {
      bind_variable(name, scope)
    }
  }
}

start_of_search <- function(scope) {
  is_search_path <- is.null(scope$outer) && identical(scope$source, globalenv())
  if (is_search_path) parent.env(globalenv()) else scope$source
}

joined_to_trace <- function(scope) {
  trace <- tracing$current
  if (!any_of(trace$scopes, function(other) identical(other, scope))) {
    scope$read <- new.env(parent = emptyenv())
    scope$adopted <- new.env(parent = emptyenv())
    trace$scopes <- c(scope, trace$scopes)
  }
  scope
}

bind_variable <- function(name, scope) {
  force(name)
  makeActiveBinding(name, env = scope$mirror, fun = function(value) {
    if (missing(value)) {
      return(read_variable(name, scope))
    }
    note_rerun(sprintf("it assigns to `%s`", name))
    eval(call("<<-", as.name(name), call("quote", value)), new.env(parent = scope$source))
  })
}

read_variable <- function(name, scope) {
  if (name == "...") {
    note_rerun("it uses the `...` of another function")
    return(mget(name, scope$source)[[1]])
  }
  value <- get(name, start_of_search(scope))
  if (!is_tracing()) {
    return(value)
  }
  replaced <- scope$replaced[[name]]
  if (!is.null(replaced) && identical(replaced$original, value)) {
    return(replaced$by)
  }
  adopt_variable(name, value, joined_to_trace(scope))
}

adopt_variable <- function(name, value, scope) {
  is_known <- exists(name, scope$read, inherits = FALSE)
  if (is_known && identical(scope$read[[name]], value, num.eq = FALSE)) {
    return(scope$adopted[[name]])
  }
  if (is_known) note_rerun(sprintf("`%s` changes while it runs", name))
  adopted <- adopt(value, name)
  if (!is.null(scope$replaced) && is.function(value) && !is.null(attr(adopted, "replaces"))) {
    scope$replaced[[name]] <- list(original = value, by = adopted)
  } else {
    scope$read[[name]] <- value
    scope$adopted[[name]] <- adopted
  }
  adopted
}

# What the last trace read from these scopes. They then let go of it.
take_guards <- function(scopes) {
  # Those of the top level are large, and would keep nothing alive that was not so already.
  is_top <- function(scope) is.null(scope$outer) || identical(scope$source, globalenv())
  tracing$top_scopes <- utils::head(unique(c(Filter(is_top, scopes), tracing$top_scopes)), 8)
  mx.util.filter.null(lapply(scopes, function(scope) {
    values <- as.list(scope$read, all.names = TRUE)
    scope$read <- scope$adopted <- NULL
    # A new variable may hide one that was read further out.
    names <- if (!is.null(scope$names)) names(scope$source)
    if (length(values) > 0 || !is.null(names)) {
      read <- as.character(names(values))
      list(source = scope$source, names = names, read = read, values = unname(values))
    }
  }))
}

guards_hold <- function(guards) {
  for (guard in guards) {
    if (!is.null(guard$names) && !identical(names(guard$source), guard$names)) {
      return(FALSE)
    }
    now <- mget(guard$read, guard$source, ifnotfound = list(NULL), inherits = TRUE)
    names(now) <- NULL
    if (!identical(now, guard$values, num.eq = FALSE)) {
      return(FALSE)
    }
  }
  TRUE
}
