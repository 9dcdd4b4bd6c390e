# op_case() checks one operator, with one set of parameters, in every way that it can be run:
# as an array function and as a symbol, in prediction and in training, with gradients written and
# added, on each context and instruction set, in each type (see helper-op-types.R), and
# traced (see helper-op-traced.R).
#
# dims       A list with an entry for each run: the dim of the first input, or a list of the dims of
#            the first few. Shape inference supplies the rest.
# reference  The operator in plain R: from the inputs, to an array or a list of them.
# values     Draws `n` values for every input. Or a list of such functions, one for each input,
#            with NULL for the default.
# training   The reference in training, where that differs. NULL if training is random.
# gradient   For a loss, from the inputs to the gradient of the first. Other gradients are checked
#            against differences of the reference.
op_case <- function(name, dims, params = list(), reference, values = draw_between(-2, 2),
                    training = reference, gradient = NULL) {
  testthat::test_that(describe_op(name, params), {
    set.seed(1)
    symbol <- op_symbol(name, params)
    for (given in dims) {
      inputs <- draw_inputs(symbol, given, values)
      predicted <- call_reference(reference, inputs)
      trained <- if (!is.null(training)) expected_training(inputs, training, gradient)
      on_each_target(function(ctx, target) {
        label <- paste0("dim ", deparse1(given), " on ", target)
        expect_close(op_arrays(name, inputs, params, ctx), predicted, paste("Arrays of", label))
        exec <- bind_inputs(symbol, inputs, ctx, "write")
        mx.exec.forward(exec, is.train = FALSE)
        expect_close(exec$outputs, predicted, paste("A symbol of", label))
        if (!is.null(trained)) expect_training(symbol, exec, inputs, trained, ctx, label)
      })
      expect_float64(name, params, inputs, predicted, trained, mx.cpu())
    }
    # Each kernel takes a GPU's compiler a while, and gradients use no other kinds of kernel.
    if (has_gpu()) expect_float64(name, params, inputs, predicted, NULL, mx.gpu())
    expect_other_types(name, params, inputs)
    if (!is.null(training)) expect_traced(name, params, inputs, trained)
  })
}

# Checks a sampling operator against `cdf`, its distribution function. `inputs` is a list of arrays
# that describe one distribution, or for a `_like` operator have the dim of the draws.
sampler_case <- function(name, params, cdf, inputs = list()) {
  testthat::test_that(describe_op(name, params), {
    dim <- c(101, 99)
    if (!endsWith(name, "_like")) params$shape <- dim
    symbol <- op_symbol(name, params)
    names(inputs) <- symbol$arguments
    on_each_target(function(ctx, target) {
      mx.set.seed(1)
      exec <- bind_inputs(symbol, inputs, ctx, "null")
      mx.exec.forward(exec, is.train = FALSE)
      from_arrays <- op_arrays(name, inputs, c(params, if (!length(inputs)) list(ctx = ctx)), ctx)
      for (draws in lapply(c(exec$outputs, from_arrays), as.array)) {
        testthat::expect_equal(dim(drop(draws)), dim)
        expect_distribution(draws, cdf, target)
      }
    })
  })
}

# Kolmogorov's test, on both sides of each draw, so that it serves for counts too. One sample in
# 10,000 exceeds the bound.
expect_distribution <- function(draws, cdf, label) {
  x <- sort(draws)
  steps <- seq_along(x) / length(x)
  distance <- max(steps - cdf(x), cdf(x - 1e-6 * abs(x) - 1e-30) - steps + steps[[1]])
  testthat::expect_lt(distance, 2.23 / sqrt(length(x)), label = label)
}

# Runs the files of cases with `op_case()` and `sampler_case()` replaced, and their other tests off.
visit_op_cases <- function(directory, op_case, sampler_case) {
  scope <- list2env(list(
    op_case = op_case, sampler_case = sampler_case, test_that = function(...) NULL
  ))
  for (file in list.files(directory, "^test-op-.*[.]R$", full.names = TRUE)) {
    sys.source(file, new.env(parent = scope))
  }
}

test_contexts <- function() c(list(mx.cpu()), if (has_gpu()) list(mx.gpu()))

# Calls `run(ctx, description)` for each context, and on the CPU for each instruction set.
on_each_target <- function(run) {
  for (ctx in test_contexts()) {
    if (ctx$device == "cpu") on_each_instruction_set(run, ctx) else run(ctx, ctx$device)
  }
}

on_each_instruction_set <- function(run, ctx) {
  sets <- mxnet:::cpu_instruction_sets()
  on.exit(mxnet:::set_cpu_instruction_set(sets[[length(sets)]]))
  for (set in sets) {
    mxnet:::set_cpu_instruction_set(set)
    run(ctx, set)
  }
}

# Inputs ------------------------------------------------------------------------------------------

draw_between <- function(low, high) function(n) stats::runif(n, low, high)

draw_from <- function(choices) function(n) choices[sample.int(length(choices), n, replace = TRUE)]

draw_inputs <- function(symbol, given, values) {
  names <- c(symbol$arguments, symbol$auxiliary.states)
  if (!is.list(given)) given <- list(given)
  shapes <- symbol$infer.shape(stats::setNames(given, names[seq_along(given)]))
  shapes <- c(shapes$arg.shapes, shapes$aux.shapes)
  if (!is.list(values)) values <- rep(list(values), length(shapes))
  Map(function(dim, draw) {
    if (is.null(draw)) draw <- draw_between(-2, 2)
    array(draw(prod(dim)), dim)
  }, shapes, values)
}

# Running operators by name -----------------------------------------------------------------------

describe_op <- function(name, params) {
  settings <- paste(names(params), vapply(params, deparse1, ""), sep = " = ", collapse = ", ")
  paste0(name, "(", settings, ")")
}

op_function <- function(prefix, name) {
  utils::getFromNamespace(paste0(prefix, sub("^_", "internal.", name)), "mxnet")
}

variadic_count <- function(params) max(0, params[["num_args"]], params[["num_arrays"]])

op_symbol <- function(name, params) {
  inputs <- lapply(sprintf("arg%d", seq_len(variadic_count(params))), mx.symbol.Variable)
  op_function("mx.varg.symbol.", name)(c(inputs, params, name = "op"))
}

op_arrays <- function(name, inputs, params, ctx, dtype = NULL) {
  # mx.nd.slice() is not the operator.
  if (name == "slice") name <- "crop"
  arrays <- lapply(unname(inputs), mx.nd.array, ctx = ctx, dtype = dtype)
  if (variadic_count(params) > 0) arrays <- list(arrays)
  # Its lengths come after some parameters.
  if (name == "Attention" && length(arrays) == 4) names(arrays) <- c("", "", "", "lengths")
  result <- do.call(op_function("mx.nd.", gsub("(.)_", "\\1.", name)), c(arrays, params))
  if (is.mx.ndarray(result)) list(result) else result
}

bind_inputs <- function(symbol, inputs, ctx, grad_req, dtype = NULL) {
  arrays <- lapply(inputs, mx.nd.array, ctx = ctx, dtype = dtype)
  mx.symbol.bind(
    symbol, ctx, arrays[symbol$arguments], arrays[symbol$auxiliary.states],
    rep(grad_req, length(symbol$arguments))
  )
}

# One pass forward and back, which gives the gradients as R arrays.
run_training <- function(exec, heads) {
  mx.exec.forward(exec, is.train = TRUE)
  do.call(mx.exec.backward, c(list(exec), unname(heads)))
  lapply(exec$grad.arrays, as.array)
}

# What is expected --------------------------------------------------------------------------------

dim_of <- function(x) if (is.null(dim(x))) length(x) else dim(x)

draw_like <- function(x) array(stats::runif(length(x), -1, 1), dim_of(x))

call_reference <- function(reference, inputs) {
  result <- do.call(reference, unname(inputs))
  if (is.list(result)) result else list(result)
}

expected_training <- function(inputs, reference, gradient) {
  outputs <- call_reference(reference, inputs)
  heads <- lapply(outputs, draw_like)
  if (!is.null(gradient)) {
    stated <- c(call_reference(gradient, inputs), lapply(inputs[-1], `*`, 0))
    return(list(outputs = outputs, heads = heads, stated = stated))
  }
  slopes <- lapply(seq_along(inputs), numeric_slopes, inputs, reference, heads)
  list(outputs = outputs, heads = heads, slopes = slopes)
}

# Central differences, in double precision, along a few random directions in one input. A wrong
# element of a gradient changes its slope along all of them.
numeric_slopes <- function(index, inputs, reference, heads) {
  objective <- function(move) {
    inputs[[index]] <- inputs[[index]] + move
    sum(unlist(call_reference(reference, inputs)) * unlist(heads))
  }
  lapply(1:3, function(i) {
    direction <- draw_like(inputs[[index]])
    slope <- (objective(1e-6 * direction) - objective(-1e-6 * direction)) / 2e-6
    list(direction = direction, slope = slope)
  })
}

expect_training <- function(symbol, exec, inputs, expected, ctx, label) {
  gradients <- run_training(exec, expected$heads)
  expect_close(exec$outputs, expected$outputs, paste("Training with", label))
  if (is.null(expected$stated)) {
    expect_slopes(gradients, expected$slopes, label)
  } else {
    expect_close(gradients, expected$stated, paste("The gradient of", label))
  }
  adding <- bind_inputs(symbol, inputs, ctx, "add")
  run_training(adding, expected$heads)
  expect_close(
    run_training(adding, expected$heads), lapply(gradients, `*`, 2),
    paste("The added gradient of", label)
  )
}

expect_slopes <- function(gradients, slopes, label, tolerance = 2e-5) {
  agrees <- vapply(seq_along(gradients), function(i) {
    all(vapply(slopes[[i]], function(probe) {
      terms <- as.vector(gradients[[i]]) * as.vector(probe$direction)
      isTRUE(abs(sum(terms) - probe$slope) <= tolerance * (sum(abs(terms)) + 0.05))
    }, TRUE))
  }, TRUE)
  testthat::expect(all(agrees), paste0(
    "With ", label, ", the gradient of ", toString(names(gradients)[!agrees]),
    " is not the numeric one."
  ))
}

# Compares lists of arrays: their dims exactly, and each element to within float32's rounding.
expect_close <- function(actual, expected, label, tolerance = 2e-5) {
  problems <- if (length(actual) == length(expected)) {
    unlist(Map(describe_difference, lapply(actual, as.array), expected, tolerance))
  } else {
    paste(length(actual), "arrays, not", length(expected))
  }
  testthat::expect(length(problems) == 0, paste0(label, ": ", problems, ".", collapse = "\n"))
}

describe_difference <- function(actual, expected, tolerance) {
  if (!identical(as.integer(dim_of(actual)), as.integer(dim_of(expected)))) {
    return(paste("dim", toString(dim_of(actual)), "is not", toString(dim_of(expected))))
  }
  close <- abs(as.vector(actual) - as.vector(expected)) <= tolerance * (1 + abs(c(expected)))
  wrong <- which(is.na(close) | !close)[1]
  if (!is.na(wrong)) paste("element", wrong, "is", actual[wrong], "and not", expected[wrong])
}
