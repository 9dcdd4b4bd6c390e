mx.util.filter.null <- function(lst) {
  lst[!vapply(lst, is.null, logical(1))]
}

mx.util.str.endswith <- function(name, suffix) {
  endsWith(name, suffix)
}

# The registry, by operator name.
operator_table <- function() {
  native$operator_table()
}

# For functions that take their values one by one, or as one list.
dots_or_list <- function(...) {
  if (...length() == 1 && is.list(..1)) ..1 else list(...)
}

print_names <- function(label, names, limit = 12) {
  if (length(names) > limit) {
    names <- c(names[seq_len(limit)], sprintf("and %d more", length(names) - limit))
  }
  writeLines(strwrap(paste0(label, ": ", toString(names)), exdent = 2))
}

need_package <- function(package, task) {
  if (!requireNamespace(package, quietly = TRUE)) {
    mx_abort(class = "unsupported", sprintf(
      "%1$s needs the %2$s package: run install.packages(\"%2$s\").", task, package
    ))
  }
}
