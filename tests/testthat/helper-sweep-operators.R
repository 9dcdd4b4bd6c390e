# Subjects for a sweep: each operator, with the inputs and parameters of its first and last cases.

operator_subjects <- function(directory) {
  cases <- list()
  add <- function(name, dims, params = list(), reference, values = draw_between(-2, 2), ...) {
    cases[[length(cases) + 1]] <<- list(name = name, dims = dims, params = params, values = values)
  }
  add_sampler <- function(name, params, cdf, inputs = list()) {
    if (!endsWith(name, "_like")) params$shape <- c(2, 3)
    values <- lapply(inputs, function(input) function(n) input)
    add(name, if (length(inputs) > 0) list(lapply(inputs, dim_of)), params, values = values)
  }
  visit_op_cases(directory, add, add_sampler)
  names(cases) <- vapply(cases, `[[`, "", "name")
  is_inner <- duplicated(names(cases)) & duplicated(names(cases), fromLast = TRUE)
  operators <- mxnet:::operator_table()
  set.seed(1)
  lapply(cases[!is_inner], function(case) operator_subject(case, operators[[case$name]]))
}

operator_subject <- function(case, op) {
  symbol <- op_symbol(case$name, case$params)
  inputs <- if (length(case$dims) > 0) draw_inputs(symbol, case$dims[[1]], case$values)
  params <- Filter(function(param) !param$is_ignored, op$params)
  rank <- if (length(inputs) > 0) length(dim(inputs[[1]])) else 2
  run <- function(...) {
    arguments <- list(...)
    is_input <- names(arguments) %in% names(inputs)
    run_operator(case$name, arguments[is_input], arguments[!is_input])
  }
  list(f = run, good = c(inputs, case$params), bad = c(
    lapply(inputs, wrong_inputs),
    Map(wrong_params, params, case$params[names(params)], list(rank))
  ))
}

# As an array function, and if that works, as a symbol with its gradient.
run_operator <- function(name, inputs, params) {
  op_arrays(name, inputs, params, mx.cpu())
  inputs <- unname(inputs)
  # The helper makes this many variables.
  if (!is.null(params[["num_args"]])) params$num_args <- length(inputs)
  symbol <- op_symbol(name, params)
  is_argument <- seq_along(inputs) <= length(symbol$arguments)
  exec <- mx.symbol.bind(symbol, mx.cpu(), inputs[is_argument], inputs[!is_argument], "write")
  mx.exec.forward(exec)
  mx.exec.backward(exec, exec$outputs)
}

wrong_inputs <- function(x) {
  named_by_code(
    1, matrix(1, 7, 2), array(1, rep(2, 6)), x * NaN, -abs(x) - 1, x * 0 + 1e30, x * 0 - Inf,
    mx.nd.cast(x, dtype = "uint8")
  )
}

wrong_params <- function(param, good, rank) {
  whole <- c(0, -1, -9, 9, if (can_limit_memory()) 2^31 - 1, 2^62, -2^62)
  real <- c(0, -1, 1e-30, 1e30, Inf)
  vectors <- function(numbers) {
    size <- if (is.null(good)) rank else length(good)
    c(lapply(c(numbers, NA), rep, size), list(numeric(), rep(1, size + 1), rep(1, 40)))
  }
  values <- switch(param$kind,
    integer = as.list(whole),
    real = c(as.list(real), "nan"),
    integers = vectors(whole),
    reals = vectors(real),
    bool = list(TRUE, FALSE),
    text = as.list(param$choices)
  )
  stats::setNames(values, vapply(values, deparse1, ""))
}
