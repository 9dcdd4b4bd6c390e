# A later call skips a function's R code only if that calls nothing but functions that are known to
# have no effects, and to depend on their arguments alone. Any other is only slower, and never
# wrong.

pure_base_functions <- c(
  "{", "(", "<-", "<<-", "=", "if", "for", "while", "repeat", "break", "next", "function", "return",
  "switch", "&&", "||", "!", "&", "|", "+", "-", "*", "/", "^", "%%", "%/%", "==", "!=", "<", ">",
  "<=", ">=", ":", "$<-", "%in%", "xor", "missing", "force", "invisible", "identity", "with",
  "stop", "match.arg", "do.call", "lapply", "Map", "Filter", "list", "abs", "sign", "sqrt", "floor",
  "ceiling", "trunc", "round", "signif", "exp", "expm1", "log", "log1p", "log2", "log10", "cos",
  "sin", "tan", "acos", "asin", "atan", "atan2", "cosh", "sinh", "tanh", "acosh", "asinh", "atanh",
  "cospi", "sinpi", "gamma", "lgamma", "digamma", "trigamma", "factorial", "lfactorial", "choose",
  "lchoose", "cumsum", "cumprod", "cummin", "cummax", "median", "rev", "diff", "sort", "which",
  "match", "unique", "split", "scale", "t", "aperm", "chol", "determinant", "lower.tri",
  "upper.tri", "row", "col", "head", "tail", "rep", "seq_len", "numeric", "double", "integer",
  "logical", "vector", "lengths", "names", "names<-", "setNames", "unname", "dim<-", "dimnames",
  "dimnames<-", "rownames", "rownames<-", "colnames", "colnames<-", "levels", "nlevels", "paste",
  "paste0", "is.null", "is.list", "is.numeric", "is.matrix", "is.array", "is.function", "is.finite",
  "is.infinite", "is.nan", "anyNA", "as.integer", "as.logical", "as.array", "as.list", "modifyList",
  "predict"
)

class_makers <- c("structure", "class<-", "attr<-")

# These have effects, but call nothing of the user's.
self_contained <- c(
  "rnorm", "runif", "rbinom", "rpois", "rexp", "rgamma", "sample", "sample.int", "set.seed", "cat",
  "message", "warning"
)

# R's own code for these works on traced values, if it runs in a mirror as the user's does.
traced_through <- c(
  "Reduce", "replicate", "tapply", "Vectorize", "mahalanobis", "cov2cor", "toeplitz", "proportions",
  "prop.table", "marginSums"
)

inert_classes <- c(
  "factor", "ordered", "data.frame", "tbl_df", "tbl", "table", "ts", "mts", "matrix", "array",
  "Date", "AsIs", "MXContext", "MXFeedForwardModel", "MXPretrainedModel"
)

# Whether all that R does with it follows from its contents. Another class may have methods that
# read variables unseen.
is_inert <- function(x) {
  typeof(x) %in% c("NULL", "logical", "integer", "double", "character", "list", "raw") &&
    all(oldClass(x) %in% inert_classes)
}

# The pure functions that traced code calls as they are, and the methods that it may reach by them.
untouched_functions <- function() {
  generics <- c(pure_functions(), "Ops", "Math", "Summary")
  classes <- c(inert_classes, "default", "numeric", "MXNDArray", "MXTracer", "Rcpp_MXSymbol")
  c(
    setdiff(pure_functions(), c(names(replacements()), traced_through)),
    outer(generics, classes, paste, sep = ".")
  )
}

# What traced code gets for the pure function `f`, which R knows as `name`.
known_function <- function(name, f) {
  if (name %in% class_makers) {
    note_rerun(sprintf("it calls `%s`, which may make an object that has methods", name))
  }
  if (name %in% names(replacements())) {
    replacement_for(name, f)
  } else if (name %in% traced_through && !isS4(f)) {
    mirrored_function(f)
  } else {
    f
  }
}

pure_functions <- function() {
  if (is.null(tracing$pure)) {
    operators <- grep("^mx[.]nd[.]", getNamespaceExports(topenv()), value = TRUE)
    tracing$pure <- unique(c(
      pure_base_functions, traced_through, names(replacements()),
      setdiff(operators, c("mx.nd.save", "mx.nd.load", "mx.nd.arraypacker")),
      "mx.rnorm", "mx.runif", "ctx", "mx.cpu", "mx.gpu", "mx.dtype", "is.mx.ndarray", "mx.grad",
      "mx.value.and.grad", "mx.hessian", "mx.compile"
    ))
  }
  tracing$pure
}

# The name under which `f` is among the pure functions, or NULL. It was found as `name`.
known_name <- function(f, name, is_from_library) {
  if (is.null(tracing$originals)) {
    homes <- lapply(c("base", "stats", "utils", "mxnet"), asNamespace)
    tracing$originals <- lapply(stats::setNames(nm = pure_functions()), function(name) {
      Find(function(home) exists(name, home, inherits = FALSE), homes)[[name]]
    })
  }
  # A package such as Matrix makes S4 generics of R's functions, with the same meaning.
  if (isTRUE(name %in% pure_functions()) && (isS4(f) || identical(f, tracing$originals[[name]]))) {
    return(name)
  }
  if (is_from_library) {
    return(NULL)
  }
  # The logit link of binomial() is written in C.
  if (identical(f, stats::make.link("logit")$linkinv)) {
    return("plogis")
  }
  Find(function(name) identical(f, tracing$originals[[name]]), pure_functions())
}
