# Arithmetic on *extents*: numbers that may depend on the free dims of a model's inputs.
#
# A vector of extents is numeric if all are known, and otherwise character. A free one is a formula
# in postfix form, such as "{#1 2 *}", which the operator `_deferred` works out at binding. "#1" is
# a *leaf*: one dimension of one value of the graph, and so at least 1. As they are plain vectors,
# R's own functions join and subscript them. Only their arithmetic needs reckon().

is_free <- function(x) if (is.character(x)) !is.na(x) & startsWith(x, "{") else logical(length(x))

# Numeric, if it can be.
simplest <- function(x) if (is.character(x) && !any(is_free(x))) as.numeric(x) else x

# With NA for the free ones.
known_extents <- function(x) as.numeric(replace(x, is_free(x), NA))

spell_extents <- function(x) {
  spelt <- sprintf("%.17g", known_extents(x) + 0)
  replace(spelt, is_free(x), x[is_free(x)])
}

same_extents <- function(a, b) spell_extents(a) == spell_extents(b)

formula_words <- function(x) unlist(strsplit(gsub("[{}]", "", x), " ", fixed = TRUE))

leaves_in <- function(x) unique(unlist(regmatches(x, gregexpr("#[0-9]+", x))))

as_formula <- function(words) {
  formula <- paste(words, collapse = " ")
  if (nchar(formula) > 1e4) refuse_import("A formula in the free dims is too long.")
  paste0("{", formula, "}")
}

# For a dimension that follows from `extents` in a way that the engine alone need know.
unknown_extent <- function(extents) as_formula(c(leaves_in(extents), "?"))

# For a product of leaves and positive whole numbers, its `leaves` and its `factor`. Otherwise NULL.
monomial_of <- function(x) {
  words <- formula_words(x)
  words <- words[words != "*"]
  is_leaf <- startsWith(words, "#")
  if (all(is_leaf | grepl("^[1-9][0-9]*$", words))) {
    list(leaves = words[is_leaf], factor = prod(as.numeric(words[!is_leaf])))
  }
}

spell_monomial <- function(leaves, factor) {
  if (length(leaves) == 0) {
    return(spell_extents(factor))
  }
  words <- c(sort(leaves, method = "radix"), if (factor != 1) spell_extents(factor))
  as_formula(c(words, rep("*", length(words) - 1)))
}

# Each shortcut takes spelt extents, of which one is free, and gives a simpler result or NULL. They
# keep the batch recognisable through reshapes, and decide the tests that exporters make on shapes.

product_shortcut <- function(a, b) {
  x <- monomial_of(a)
  y <- monomial_of(b)
  if (a == "0" || b == "1") {
    a
  } else if (b == "0" || a == "1") {
    b
  } else if (!is.null(x) && !is.null(y)) {
    spell_monomial(c(x$leaves, y$leaves), x$factor * y$factor)
  }
}

quotient_shortcut <- function(a, b) {
  x <- monomial_of(a)
  y <- monomial_of(b)
  if (is.null(x) || is.null(y) || x$factor %% y$factor != 0) {
    return(if (b == "1") a)
  }
  # Each leaf of the divisor cancels one of its kind.
  at <- match(make.unique(y$leaves), make.unique(x$leaves))
  if (!anyNA(at)) spell_monomial(x$leaves[!seq_along(x$leaves) %in% at], x$factor / y$factor)
}

# The least that a spelt extent can be, and the most.
extent_bounds <- function(x) {
  if (!is_free(x)) {
    return(rep(as.numeric(x), 2))
  }
  if (is.null(monomial_of(x))) c(-Inf, Inf) else c(1, 2^53)
}

is_below <- function(a, b) isTRUE(extent_bounds(a)[[2]] < extent_bounds(b)[[1]])

is_at_most <- function(a, b) a == b || isTRUE(extent_bounds(a)[[2]] <= extent_bounds(b)[[1]])

if_whole <- function(a) if (!is.null(monomial_of(a))) a

sum_shortcut <- function(a, b) if (a == "0") b else if (b == "0") a

difference_shortcut <- function(a, b) if (b == "0") a else if (a == b) "0"

equal_shortcut <- function(a, b) if (a == b) "1" else if (is_below(a, b) || is_below(b, a)) "0"

extent_shortcuts <- list(
  `+` = sum_shortcut,
  `-` = difference_shortcut,
  `*` = product_shortcut,
  `/` = quotient_shortcut,
  `^` = function(a, b) NULL,
  `==` = equal_shortcut,
  `<` = function(a, b) if (is_below(a, b)) "1" else if (is_at_most(b, a)) "0",
  pmin = function(a, b) if (is_at_most(a, b)) a else if (is_at_most(b, a)) b,
  pmax = function(a, b) if (is_at_most(a, b)) b else if (is_at_most(b, a)) a,
  floor = if_whole,
  ceiling = if_whole,
  trunc = if_whole,
  as_float32 = function(a) NULL,
  ifelse = function(test, yes, no) if (test == "0") no else if (!is_free(test) || yes == no) yes
)

as_float32 <- function(x) {
  readBin(writeBin(as.double(x), raw(), size = 4), "double", length(x), size = 4)
}

# R's function `name`, element by element.
apply_to_extents <- function(name, ...) {
  operands <- lapply(list(...), simplest)
  if (min(lengths(operands)) == 0) {
    return(numeric())
  }
  operands <- lapply(operands, rep_len, max(lengths(operands)))
  if (!any(vapply(operands, is.character, NA))) {
    return(as.double(do.call(name, operands)))
  }
  one <- function(...) {
    if (!any(is_free(c(...)))) {
      return(spell_extents(apply_to_extents(name, ...)))
    }
    short <- extent_shortcuts[[name]](...)
    if (is.null(short)) as_formula(c(formula_words(c(...)), name)) else short
  }
  simplest(do.call(mapply, c(list(one, USE.NAMES = FALSE), lapply(operands, spell_extents))))
}

extent_functions <- local({
  basic <- lapply(stats::setNames(nm = names(extent_shortcuts)), function(name) {
    function(...) apply_to_extents(name, ...)
  })
  derived <- with(basic, list(
    `>` = function(a, b) b < a,
    `<=` = function(a, b) 1 - (b < a),
    `>=` = function(a, b) 1 - (a < b),
    `%/%` = function(a, b) floor(a / b),
    `%%` = function(a, b) a - b * floor(a / b),
    prod = function(x) Reduce(`*`, x, 1),
    sum = function(x) Reduce(`+`, x, 0)
  ))
  c(basic, derived)
})

# Evaluates R's arithmetic on extents. Comparisons give 1 and 0, and there is no unary minus.
reckon <- function(expression) {
  eval(substitute(expression), extent_functions, parent.frame())
}

# The dims that both broadcast to.
broadcast_dims <- function(a, b) {
  rank <- max(length(a), length(b))
  a <- c(rep(1, rank - length(a)), a)
  b <- c(rep(1, rank - length(b)), b)
  x <- known_extents(a)
  y <- known_extents(b)
  if (any(x != y & x != 1 & y != 1, na.rm = TRUE)) {
    abort_malformed(sprintf("Dims %s and %s do not broadcast.", format_dims(a), format_dims(b)))
  }
  dims <- replace(a, x %in% 1 | !y %in% c(1, NA), b[x %in% 1 | !y %in% c(1, NA)])
  both <- is.na(x) & is.na(y)
  simplest(replace(dims, both, reckon(pmax(a[both], b[both]))))
}

# For messages, in R's order.
format_dims <- function(dims) {
  extents <- replace(spell_extents(dims), is_free(dims), "any")
  if (length(dims) == 0) "1" else paste(rev(extents), collapse = " x ")
}
