#' R's functions in a transformed function
#'
#' Inside a function that [mx.grad()] or [mx.compile()] has transformed, and inside your own
#' functions that it calls, these work on traced values, arrays and symbols, with R's meaning. That
#' holds even for those that R does not dispatch. Attaching the package masks none of them.
#'
#' * **Elements:** [arithmetic and comparisons][mx.arithmetic], [exp() and its kin][mx.math],
#'   `ifelse`, `pmin`, `pmax`, `xor`, `is.na`, `is.finite`, `lbeta`, `beta`.
#' * **Summaries:** `sum`, `prod`, `min`, `max`, `range`, `any`, `all`, `mean`, `median`, `var`,
#'   `sd`, `cov`, `rowSums`, `colSums`, `rowMeans`, `colMeans`, `which.min`, `which.max`.
#' * **Sequences:** `cumsum`, `cumprod`, `cummin`, `cummax`, `diff`, `rev`, `sort`, `order`.
#' * **Parts:** [subscripts and assignment to them][mx.indexing], `head`, `tail`, `replace`,
#'   `diag<-`.
#' * **Shapes:** `c`, `unlist`, `append`, `cbind`, `rbind`, `rep`, `rep_len`, `matrix`, `array`,
#'   `dim<-`, `drop`, `t`, `aperm`, `diag`, the names and dimnames, and `as.vector`, `as.numeric`,
#'   `as.integer`, `as.logical`, `as.matrix`, `as.array` and `as.list`.
#' * **Matrices:** `%*%`, `crossprod`, `tcrossprod`, `outer`, `%o%`, `sweep`, `solve`, `chol`,
#'   `chol2inv`, `backsolve`, `forwardsolve`, `determinant`, `det`.
#' * **Loops:** `apply`, `sapply`, `vapply`, `mapply`, `lapply`, `Map`, `Reduce`. They are unrolled,
#'   as `for` is, so vectorised code compiles much sooner.
#' * **Distributions:** `dnorm`, `dlnorm`, `dlogis`, `dcauchy`, `dt`, `dexp`, `dgamma`, `dweibull`,
#'   `dbeta`, `dpois`, `dbinom`, `dnbinom`, `pnorm`, `plogis`, `qlogis`.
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
#' * A scale or a shape of exactly 0 in a distribution gives `NaN`.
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
  summary <- function(generic) {
    function(..., na.rm = FALSE) summarise_all(generic, list(...), na.rm)
  }
  of_symbols <- function(name, otherwise) {
    function(x) if (is.mx.symbol(x)) refuse_dims(paste0(name, "()")) else otherwise(x)
  }
  # These would answer for the pointer, and not for what it stands for.
  of_stand_in <- function(original) {
    function(x, ...) {
      if (!is_traced(x) || !tracing$current$is_plain) {
        return(original(x, ...))
      }
      original(if (is_traced_logical(x)) positions_in(x) > 0 else positions_in(x) + 0, ...)
    }
  }
  refused <- function(...) refuse_branch(sys.call(-1))
  summaries <- c("sum", "prod", "min", "max", "range", "any", "all")
  dims <- c("length", "dim", "nrow", "ncol", "NROW", "NCOL", "seq_along", "rev")
  types <- c(
    "is.vector", "is.atomic", "is.double", "is.logical", "class", "inherits", "mode", "typeof"
  )
  c(
    sapply(summaries, summary, simplify = FALSE),
    Map(of_symbols, dims, mget(dims, baseenv())),
    lapply(mget(types, baseenv()), of_stand_in),
    list(
      mean = deferred_mean, is.na = is_missing, isTRUE = refused, isFALSE = refused,
      identical = refused,
      as.vector = function(x, ...) if (is_traced(x)) as.vector(x, ...) else flattened(x),
      as.numeric = function(x) if (is_traced(x)) as.double(x) else flattened(x),
      as.matrix = as_matrix
    )
  )
}

# By name, the function that R's is replaced `by`, and the `test` of an argument that calls for
# it, if there is one.
replacements <- function() {
  if (is.null(tracing$replacements)) {
    entries <- function(functions, test) lapply(functions, function(f) list(by = f, test = test))
    tracing$replacements <- c(
      entries(array_functions(), is_engine_value), entries(deferred_functions(), is_deferred),
      entries(control_functions(), NULL)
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
  code <- bquote(function(...) {
    if (any_argument(entry$test, ...)) entry$by(...) else .(as.name(name))(...)
  })
  structure(eval(code, scope), replaces = name)
}

any_argument <- function(test, ...) {
  code <- substitute(list(...))
  for (i in seq_len(...length())) {
    is_empty <- is.name(code[[i + 1]]) && !nzchar(code[[i + 1]])
    if (!is_empty && test(...elt(i))) {
      return(TRUE)
    }
  }
  FALSE
}
