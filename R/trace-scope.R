# While it is traced, a user's function runs as a copy whose environment is a *mirror* of its own.
# A mirror has an active binding for each variable, which reads the real one. That serves two ends:
#
# * R's functions that do not dispatch, such as ifelse(), are replaced as they are looked up, and
#   the user's other functions are copied in turn. Nothing on the search path is masked.
# * The trace learns of every variable that the function read, and can tell when one has changed.
#
# A *scope* is an environment with
#   source   the environment that it mirrors, and `mirror`,
#   names    those of the source's variables, and the `outer` scope. A *library* scope has neither,
#            and holds on to the functions that it has `replaced`,
#   read     the values that the current trace has read, and `adopted`, what it got for them.

# `value` as traced code may use it. `name` is for the report on why a function must be run again.
adopt <- function(value, name = NULL, is_from_library = FALSE) {
  if (is.function(value)) {
    return(adopt_function(value, name, is_from_library))
  }
  if (is_engine_value(value)) {
    return(value)
  }
  if (!is_inert(value)) {
    note_rerun(sprintf("%s has methods or can change in place", described(name, "an object")))
  }
  if (typeof(value) == "list") adopt_list(value, name) else value
}

described <- function(name, otherwise) if (is.null(name)) otherwise else sprintf("`%s`", name)

adopt_list <- function(value, name) {
  elements <- unclass(value)
  for (i in which(!vapply(elements, function(x) is.atomic(x) && !is.object(x), NA))) {
    element <- adopt(elements[[i]], name)
    if (is.function(element) || is.list(element)) elements[[i]] <- element
  }
  if (identical(elements, unclass(value))) value else `oldClass<-`(elements, oldClass(value))
}

adopt_function <- function(f, name, is_from_library) {
  if (!is.null(attr(f, "replaces")) || isTRUE(attr(f, "is_traceable"))) {
    return(f)
  }
  if (is_users_function(f)) {
    return(mirrored_function(f))
  }
  known <- known_name(f, name, is_from_library)
  if (!is.null(known)) {
    return(known_function(known, f))
  }
  # R makes some functions for the user, such as a family's link, and those of Vectorize().
  if (!is_from_library && is_rs_own(f)) {
    return(mirrored_function(f))
  }
  why <- sprintf("it calls %s", described(name, "a function that may have effects"))
  note_rerun(why, may_escape = !isTRUE(name %in% self_contained))
  f
}

is_rs_own <- function(f) {
  !is.primitive(f) && environmentName(topenv(environment(f))) %in% c("base", "stats")
}

# Those of another package stay as they are, unless that package asked for the transformation.
is_users_function <- function(f) {
  if (is.primitive(f) || isS4(f) && inherits(f, "genericFunction")) {
    return(FALSE)
  }
  top <- topenv(environment(f))
  is_home <- identical(top, tracing$current$home) && !identical(top, topenv())
  !isNamespace(top) || is_home && !getNamespaceName(top) %in% c("base", "stats", "utils")
}

mirrored_function <- function(f) {
  environment(f) <- scope_of(environment(f))$mirror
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

# For a namespace, or for what lies beyond the global environment. Making one takes some
# milliseconds, so it is kept until a package is attached or detached.
library_scope_of <- function(source) {
  scope <- known_scope(source, NULL)
  if (!is.null(scope$read)) {
    return(scope)
  }
  layers <- layers_beyond(source)
  if (!identical(scope$layers, layers)) scope <- new_library_scope(source, layers)
  # A package's code sees the global variables too, which come and go.
  for (name in if (isNamespace(source)) names(globalenv())) {
    if (!exists(name, scope$mirror, inherits = FALSE)) bind_variable(name, scope)
  }
  joined_to_trace(scope)
}

new_library_scope <- function(source, layers) {
  scope <- new_scope(source, source)
  scope$layers <- layers
  scope$replaced <- new.env(parent = emptyenv())
  names <- setdiff(unlist(lapply(layers, names)), c(untouched_functions(), "...", ".Last.value"))
  for (name in names[!startsWith(names, ".__")]) bind_variable(name, scope)
  scope
}

# The environments in which a library scope finds its variables.
layers_beyond <- function(env) {
  layers <- list()
  while (!identical(env, emptyenv())) {
    is_own <- identical(env, globalenv()) || identical(attr(env, "name"), fallback_name)
    if (!is_own) layers <- c(layers, env)
    env <- parent.env(env)
  }
  layers
}

start_of_search <- function(scope) {
  is_search_path <- is.null(scope$outer) && identical(scope$source, globalenv())
  if (is_search_path) parent.env(globalenv()) else scope$source
}

joined_to_trace <- function(scope) {
  if (is.null(scope$read)) {
    trace <- tracing$current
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
    note_rerun(sprintf("it assigns to `%s`", name), may_escape = FALSE)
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
  if (any_of(replaced, function(known) identical(known, value))) {
    return(replaced$by)
  }
  adopt_variable(name, value, joined_to_trace(scope))
}

adopt_variable <- function(name, value, scope) {
  is_known <- exists(name, scope$read, inherits = FALSE)
  if (is_known && identical(scope$read[[name]], value, num.eq = FALSE)) {
    return(scope$adopted[[name]])
  }
  if (is_known) note_rerun(sprintf("`%s` changes while it runs", name), FALSE)
  adopted <- adopt(value, name, is_from_library = is.null(scope$outer))
  if (!is.null(scope$replaced) && isTRUE(!attr(adopted, "replaces") %in% class_makers)) {
    scope$replaced[[name]] <- list(original = value, by = adopted)
  } else {
    scope$read[[name]] <- value
    scope$adopted[[name]] <- adopted
  }
  adopted
}

# At the end of a trace, they let go of what it has read.
close_scopes <- function(scopes) {
  for (scope in scopes) scope$read <- scope$adopted <- NULL
  # Those of the top level are large, and would keep nothing alive that was not so already.
  is_top <- function(scope) is.null(scope$outer) || identical(scope$source, globalenv())
  tops <- c(Filter(is_top, scopes), tracing$top_scopes)
  is_outdated <- duplicated(lapply(tops, function(scope) list(scope$source, is.null(scope$outer))))
  tracing$top_scopes <- utils::head(tops[!is_outdated], 8)
}

# What the trace has read from these scopes. A guard holds while its `code`, evaluated in its
# `source`, gives its `value`. The code has functions in place of their names, which may be hidden.
guards_of <- function(scopes) {
  unlist(recursive = FALSE, lapply(scopes, function(scope) {
    guard <- function(value, ...) list(code = as.call(c(...)), source = scope$source, value = value)
    values <- as.list(scope$read, all.names = TRUE)
    if (!is.null(scope$names)) {
      # A new variable may hide one that was read further out. This guard comes first, so that the
      # other finds all its variables.
      list(
        guard(names(scope$source), names, scope$source),
        guard(unname(values), list, lapply(names(values), as.name))
      )
    } else if (length(values) > 0) {
      arguments <- list(names(values), scope$source, ifnotfound = list(NULL), inherits = TRUE)
      list(guard(values, mget, arguments))
    }
  }))
}

# Some of the user's code escapes the mirrors, such as an S4 method, or an S3 method that another
# package calls. It is reached only in ways that make a function run on every call, and for such a
# trace the replacements are also on the search path.
fallback_name <- "mxnet:tracing"

attach_replacements <- function() {
  scope <- library_scope_of(globalenv())
  if (is.null(scope$fallback)) {
    functions <- mget(names(replacements()), scope$mirror, inherits = TRUE)
    scope$fallback <- Filter(function(f) !is.null(attr(f, "replaces")), functions)
  }
  attach(scope$fallback, name = fallback_name, warn.conflicts = FALSE)
}

detach_replacements <- function() {
  if (fallback_name %in% search()) detach(fallback_name, character.only = TRUE)
}
