# Matches the named columns of new data with those that a model was trained on. An array's `columns`
# are its dimnames without the samples', in the network's order, or NULL if it has none.

column_names <- function(x, by_row = FALSE) {
  if (is.data.frame(x) && by_row) {
    return(list(names(x)))
  }
  names <- if (is.data.frame(x)) dimnames(as.matrix(x[0])) else if (is.array(x)) dimnames(x)
  if (!is.null(names)) without_samples(if (by_row && length(names) == 2) names[2:1] else names)
}

without_samples <- function(dimnames) {
  columns <- dimnames[-length(dimnames)]
  if (any(lengths(columns) > 0)) `names<-`(lapply(columns, as.character), NULL)
}

# By variable, for the `feeds` that have any.
fed_columns <- function(source, feeds) {
  columns <- lapply(feeds, function(field) source$columns[[names(source$shapes)[[field]]]])
  columns <- lapply(mx.util.filter.null(columns), lapply, spell_columns)
  if (length(columns) > 0) columns
}

# As a checkpoint gives them back.
spell_columns <- function(names) {
  enc2utf8(paste0(names))
}

# An attribute, since scripts take a model's fields to be its symbol and its parameters. Scripts
# also build new models from those fields, so the first weight has it too.
with_columns <- function(model, columns) {
  if (length(columns) == 0) columns <- NULL
  if (length(model$arg.params) > 0 && is.mx.ndarray(model$arg.params[[1]])) {
    attr(model$arg.params[[1]], "columns") <- columns
  }
  structure(model, columns = columns)
}

model_columns <- function(model) {
  holders <- c(list(model), if (is.list(model)) model[["arg.params"]])
  for (holder in holders) {
    if (!is.null(attr(holder, "columns"))) {
      return(attr(holder, "columns"))
    }
  }
}

# Weights that go on training on the same columns keep their order of them. Other columns are
# another task, to which the weights are being transferred.
in_order_of_weights <- function(columns, earlier) {
  spelled <- function(dimensions) lapply(dimensions, function(names) sort(bare_names(names)))
  for (name in intersect(names(columns), names(earlier))) {
    are_same <- identical(spelled(columns[[name]]), spelled(earlier[[name]]))
    if (are_same) columns[name] <- earlier[name]
  }
  columns
}

# The source gains `orders`: for each variable, how to reorder each dimension of its batches.
match_columns <- function(source, feeds, trained, arg) {
  # The usual cases are told quickly, since a small prediction takes less time than the rest.
  given <- source$columns[names(source$shapes)[feeds]]
  if (is.null(trained) || !any(lengths(given) > 0) ||
    identical(`names<-`(given, names(feeds)), trained)) {
    return(source)
  }
  own <- fed_columns(source, feeds)
  for (name in intersect(names(own), names(trained))) {
    if (length(own[[name]]) != length(trained[[name]])) next
    orders <- Map(column_order, own[[name]], trained[[name]], arg)
    if (any(lengths(orders) > 0)) source$orders[[name]] <- orders
  }
  source
}

# NULL to take the columns as they come.
column_order <- function(names, trained, arg) {
  if (length(names) != length(trained) || are_same_names(names, trained)) {
    return(NULL)
  }
  for (spell in list(identity, make.names, bare_names)) {
    order <- match(spell(trained), spell(names))
    if (identical(sort(order), seq_along(names))) {
      return(if (is.unsorted(order)) order)
    }
  }
  check_none_moved(names, trained, arg)
  NULL
}

# data.frame() numbers repeated names, so only their places tell them apart.
are_same_names <- function(a, b) {
  identical(a, b) || identical(make.names(a, unique = TRUE), make.names(b, unique = TRUE))
}

# What is left of names after data.frame(), read.csv() or a change of case.
bare_names <- function(names) {
  tolower(gsub("[._]", "", make.names(names)))
}

# Names that are mostly the training ones, but not in their places, cannot go by position.
check_none_moved <- function(names, trained, arg) {
  order <- match(make.names(trained), make.names(names))
  is_shared <- !is.na(order) & nzchar(trained)
  moved <- which(is_shared & make.names(names) != make.names(trained))
  # V2 to V5 after V1 to V4, or a later window of years.
  is_renumbered <- identical(gsub("[0-9]+", "", names), gsub("[0-9]+", "", trained)) &&
    !is.unsorted(order[is_shared], strictly = TRUE)
  if (length(moved) == 0 || mean(is_shared) < 0.5 || is_renumbered) {
    return()
  }
  both <- sprintf(
    "`%s` has the columns %s, but the model was trained on %s.",
    arg, quote_names(names), quote_names(trained)
  )
  # A recursive forecast drops the oldest columns, and adds new ones at the end.
  if (!identical(order, c(rep(NA, sum(is.na(order))), seq_len(sum(!is.na(order)))))) {
    mx_abort(sprintf(
      paste(
        "%s \"%s\" has moved, and the names do not match one to one. Give the training columns,",
        "or use unname() to go by position."
      ),
      both, trained[[moved[[1]]]]
    ))
  }
  # Unless they are numbered like lags, they may also be the wrong columns of a table.
  if (length(unique(gsub("[0-9]+", "", trained))) > 1) {
    mx_warn(class = "shifted", paste(
      both, "They go by position, as a later window of a series. If that is meant, use unname()."
    ))
  }
}

# Within the arrays that a batch has just filled.
reorder_columns <- function(arrays, orders) {
  for (name in names(orders)) {
    fed <- arrays[[name]]
    for (dimension in which(lengths(orders[[name]]) > 0)) {
      order <- mx.nd.array(orders[[name]][[dimension]] - 1, ctx(fed))
      native$overwrite_array(fed, mx.nd.take(fed, order, axis = length(dim(fed)) - dimension), name)
    }
  }
}
