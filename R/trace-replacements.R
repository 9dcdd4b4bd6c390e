#' R's functions in a transformed function
#'
#' Inside a function that [mx.grad()] or [mx.compile()] has transformed, and inside your own
#' functions that it calls, these work on traced values, arrays and symbols, with R's meaning. That
#' holds even for those that R does not dispatch. Attaching the package masks none of them.
#'
#' * **Elements:** [arithmetic and comparisons][mx.arithmetic], [exp() and its kin][mx.math],
#'   `ifelse`, `pmin`, `pmax`, `xor`, `is.na`, `is.finite`, `lbeta`, `beta`, `lchoose`.
#' * **Summaries:** `sum`, `prod`, `min`, `max`, `range`, `any`, `all`, `mean`, `median`, `var`,
#'   `sd`, `cov`, `cor`, `scale`, `rowSums`, `colSums`, `rowMeans`, `colMeans`, `which.min`,
#'   `which.max`.
#' * **Sequences:** `cumsum`, `cumprod`, `cummin`, `cummax`, `diff`, `rev`, `sort`, `order`, `seq`.
#' * **Parts:** [subscripts and assignment to them][mx.indexing], `head`, `tail`, `replace`,
#'   `diag<-`.
#' * **Shapes:** `c`, `unlist`, `append`, `cbind`, `rbind`, `rep`, `rep_len`, `matrix`, `array`,
#'   `dim<-`, `drop`, `t`, `aperm`, `diag`, the names and dimnames, and `as.vector`, `as.numeric`,
#'   `as.integer`, `as.logical`, `as.matrix`, `as.array` and `as.list`.
#' * **Matrices:** `%*%`, `crossprod`, `tcrossprod`, `outer`, `%o%`, `sweep`, `solve`, `chol`,
#'   `chol2inv`, `backsolve`, `forwardsolve`, `determinant`, `det`, `mahalanobis`, `cov2cor`,
#'   `toeplitz`.
#' * **Loops:** `apply`, `sapply`, `vapply`, `mapply`, `lapply`, `Map`, `Reduce`, `tapply`,
#'   `replicate`. They are unrolled, as `for` is, so vectorised code compiles much sooner.
#' * **Distributions:** `dnorm`, `dlnorm`, `dlogis`, `dcauchy`, `dt`, `dexp`, `dgamma`, `dweibull`,
#'   `dbeta`, `dpois`, `dbinom`, `dnbinom`, `pnorm`, `plogis`, `qlogis`, and a family's `linkinv`.
#' * Every `mx.nd.*` operator, with MXNet's meaning, and [predict()][predict.MXFeedForwardModel].
#'
#' Any other function works on values that are not traced, such as your data.
#'
#' @section Where it differs from R:
#' * `NA` is `NaN`. Arithmetic also stretches extents of 1, and a vector must recycle a whole number
#'   of times.
#' * No dim can depend on traced numbers. So `x[x > 0]` and `which(x > 0)` are errors, though
#'   `x[x < 0] <- 0` works. Other traced subscripts are positions, which must lie within the array.
#'   `sort()` and `median()` refuse missing values.
#' * `c()` joins arrays, so give `mx.nd.concat()` a `list()`.
#' * A distribution gives `NaN` for a scale or a shape that is 0 or infinite. The logarithm of a
#'   count's probability is good to about 1e-15 times the count.
#' * A matrix that `chol()` or `solve()` refuses is found when the work runs, after the function has
#'   returned. So put `tryCatch()` around the call of the transformed function, and not inside it.
#'
#' @section Gradients:
#' Elements that `ifelse()`, `pmin()`, `pmax()`, a subscript or `na.rm` leave out add nothing to a
#' gradient, even if they are infinite or missing. Missing values in a factor of `%*%` do give
#' `NaN`. At a tie, `min()` and `max()` share the gradient, and `pmin()` and `pmax()` give it to
#' their first argument. `abs()` has the slope 0 at 0.
#'
#' @section Symbols:
#' `mx.compile(f)(symbol)` gives a symbol, so a layer or a loss can be written in R. It is saved and
#' trained like any other. A symbol has no dim until it is bound, so what needs one is an error:
#' `length()`, `dim()`, negative subscripts and `[<-`, among others. `[[` takes one of a symbol's
#' outputs. R's vectors of up to 1,024 numbers become constants. Apache MXNet does not know the
#' operators that some of these functions use.
#'
#' @examples
#' huber <- function(r) ifelse(abs(r) < 1, r^2 / 2, abs(r) - 1 / 2)
#' mx.grad(function(r) sum(huber(r)))(c(-3, 0.5))
#'
#' gated <- mx.compile(function(x, w) x * plogis(w %*% x))
#' w <- mx.symbol.Variable("gate", dim = c(4, 4), init = mx.init.normal(0.1))
#' arguments(gated(mx.symbol.Variable("data"), w))
#' @name mx.generics
NULL

# Each takes the place of R's function of that name if an argument is an engine value.
array_functions <- function() {
  of_margin <- function(fn, margin) {
    function(x, na.rm = FALSE, dims = 1) summarise(x, fn, margin, na.rm, dims)
  }
  c(distribution_functions, list(
    pmin = function(..., na.rm = FALSE) parallel_extreme("pmin", list(...), na.rm),
    pmax = function(..., na.rm = FALSE) parallel_extreme("pmax", list(...), na.rm),
    rowSums = of_margin("sum", "rows"), colSums = of_margin("sum", "columns"),
    rowMeans = of_margin("mean", "rows"), colMeans = of_margin("mean", "columns"),
    var = covariance,
    cov = function(x, y = NULL) covariance(x, y),
    sd = function(x, na.rm = FALSE) sqrt(covariance(flattened(x), na.rm = na.rm)),
    cor = correlation,
    scale = function(x, ...) if (is_engine_value(x)) standardized(x, ...) else refuse_numbers(),
    lchoose = function(n, k) elementwise(log_choose, list(n, k)),
    which.min = function(x) best_position(x, "argmin"),
    which.max = function(x) best_position(x, "argmax"),
    order = function(x, ..., decreasing = FALSE) {
      if (...length() > 0) refuse_trace("order() can be traced only with one key.")
      sorting_positions(x, decreasing)
    },
    c = join_vectors,
    append = function(x, values, after = length(x)) {
      if (is.list(x) || is.list(values)) {
        return(append(x, values, after))
      }
      join_vectors(x[seq_along(x) <= after], values, x[seq_along(x) > after])
    },
    replace = function(x, list, values) assign_part(x, base::list(list), values),
    "diag<-" = function(x, value) {
      replace_part(x, list(diag(positions_in(x, "`diag<-`"), names = FALSE)), value)
    },
    rep_len = function(x, length.out) flattened(rep(x, length.out = length.out)),
    matrix = function(data, ...) filled_with(matrix, data, ...),
    array = function(data, ...) filled_with(array, data, ...),
    drop = drop_extents,
    diag = diagonal,
    "%*%" = function(x, y) matrix_product(x, y),
    crossprod = function(x, y = NULL) matrix_product(x, y, transpose_x = TRUE),
    tcrossprod = function(x, y = NULL) matrix_product(x, y, transpose_y = TRUE),
    "%o%" = function(X, Y) outer_product(X, Y, `*`),
    solve = solve.MXNDArray,
    chol2inv = function(x) apply_operator("_linalg_potri", list(as_matrix(x))),
    backsolve = solve_triangle,
    forwardsolve = function(l, x, k = NULL, upper.tri = FALSE, transpose = FALSE) {
      solve_triangle(l, x, k, upper.tri, transpose)
    },
    det = function(x) if (is.mx.symbol(x)) apply_operator("_linalg_det", list(x)) else det(x)
  ))
}

# The same, if an argument is a traced value or a symbol. For arrays, R finds the methods.
deferred_functions <- function() {
  refused <- function(...) refuse_branch(sys.call(-1))
  if_single <- function(x) length(x) == 1 && refuse_branch(sys.call(-1))
  dims <- c("length", "dim", "nrow", "ncol", "NROW", "NCOL", "seq_along", "is.matrix", "is.array")
  types <- c(
    "is.vector", "is.atomic", "is.double", "is.logical", "class", "inherits", "mode", "typeof",
    "storage.mode", "attributes", "is.object"
  )
  own <- list(
    isTRUE = if_single, isFALSE = if_single, identical = refused,
    structure = function(.Data, ...) {
      given <- list(...)
      for (name in names(given)) .Data <- with_attribute(.Data, name, given[[name]])
      .Data
    },
    "class<-" = function(x, value) with_attribute(x, "class", value),
    is.numeric = function(x) !is_traced_logical(x),
    as.vector = function(x, ...) if (is_traced(x)) as.vector(x, ...) else flattened(x),
    as.numeric = function(x) if (is_traced(x)) as.double(x) else flattened(x),
    as.matrix = as_matrix,
    log = function(x, base = NULL) if (is.null(base)) log(x) else log(x) / log(base),
    seq = spaced_sequence,
    attr = function(x, which, ...) {
      if (which %in% shape_attributes) get(which, baseenv())(x) else attr(x, which, ...)
    },
    "attr<-" = with_attribute
  )
  c(own, Map(unless_symbol, dims, mget(dims, baseenv())), Map(on_stand_in, mget(types, baseenv())))
}

shape_attributes <- c("dim", "dimnames", "names")

with_attribute <- function(x, which, value) {
  if (!is_deferred(x)) {
    # The traced value is the attribute.
    `attr<-`(x, which, value)
  } else if (which %in% shape_attributes) {
    get(paste0(which, "<-"), baseenv())(x, value)
  } else if (which == "class" || is.mx.symbol(x)) {
    refuse_trace(sprintf("The attribute \"%s\" cannot be traced. Put the value in a list.", which))
  } else {
    # A copy, since R does not make one of a pointer.
    `attr<-`(standing_for(x[], x), which, value)
  }
}

unless_symbol <- function(name, original) {
  function(x) {
    if (is_in_loss(x)) {
      return(dims_in_loss(name, x))
    }
    if (is.mx.symbol(x)) refuse_dims(paste0(name, "()")) else original(x)
  }
}

# For a function that would answer for the pointer, and not for what it stands for.
on_stand_in <- function(original) {
  function(x, ...) {
    if (!is_traced(x) || !tracing$current$is_plain) {
      return(original(x, ...))
    }
    original(if (is_traced_logical(x)) positions_in(x) > 0 else positions_in(x) + 0, ...)
  }
}

spaced_sequence <- function(from = NULL, to = NULL, by = NULL, length.out = NULL, along.with) {
  if (nargs() == 1 && length(from) != 1) {
    return(seq_len(length(if (is.null(from)) along.with else from)))
  }
  is_spaced <- all(nargs() == 3, !is.null(from), is.numeric(length.out), !is.object(length.out))
  if (!is_spaced) {
    refuse_trace("seq() can be traced only with `from`, a plain `length.out`, and `to` or `by`.")
  }
  from + (seq_len(length.out) - 1) * if (is.null(by)) (to - from) / max(length.out - 1, 1) else by
}

# The same, if an argument is such a value or a list with one. Where R would have simplified that
# list to a vector, it may be there only because traced values are pointers.
summary_functions <- function() {
  summary <- function(generic) {
    function(..., na.rm = FALSE) summarise_all(generic, without_lists(list(...)), na.rm)
  }
  summaries <- c("sum", "prod", "min", "max", "range", "any", "all")
  c(sapply(summaries, summary, simplify = FALSE), list(
    mean = function(x, ...) deferred_mean(without_lists(list(x))[[1]], ...),
    is.na = function(x) is_missing(without_lists(list(x))[[1]]),
    anyNA = function(x, ...) any(is_missing(without_lists(list(x))[[1]]))
  ))
}

holds_deferred <- function(x) is_deferred(x) || typeof(x) == "list" && any_of(x, is_deferred)

without_lists <- function(operands) {
  if (any_of(operands, is.list)) {
    refuse_trace("A list of traced values cannot be summarised. Join them with unlist() first.")
  }
  operands
}

# By name, the function that R's is replaced `by`, and the `test` of an argument that calls for
# it, if there is one.
replacements <- function() {
  if (is.null(tracing$replacements)) {
    entries <- function(functions, test) lapply(functions, function(f) list(by = f, test = test))
    tracing$replacements <- c(
      entries(array_functions(), is_engine_value), entries(deferred_functions(), is_deferred),
      entries(summary_functions(), holds_deferred),
      entries(c(control_functions(), operator_functions()), NULL)
    )
  }
  tracing$replacements
}

replacement_for <- function(name, original) {
  entry <- replacements()[[name]]
  if (is.null(entry$test)) {
    return(structure(entry$by, replaces = name))
  }
  # The original keeps its name, for the sake of its errors.
  scope <- list2env(stats::setNames(list(original), name), parent = topenv())
  scope$entry <- entry
  scope$original <- original
  code <- bquote(function(...) {
    switch(kind_of_arguments(entry$test, ...),
      ours = entry$by(...),
      classed = called_from(parent.frame(), original)(...),
      .(as.name(name))(...)
    )
  })
  structure(eval(code, scope), replaces = name)
}

# R looks for methods from where a generic is called, which must be the user's code and not ours.
called_from <- function(frame, f) {
  eval(call("function", formals(function(...) NULL), as.call(list(f, quote(...)))), frame)
}

kind_of_arguments <- function(test, ...) {
  code <- substitute(list(...))
  kind <- "plain"
  for (i in seq_len(...length())) {
    if (is.name(code[[i + 1]]) && !nzchar(code[[i + 1]])) next
    value <- ...elt(i)
    if (test(value)) {
      return("ours")
    }
    if (is.object(value)) kind <- "classed"
  }
  kind
}
