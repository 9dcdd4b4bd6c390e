# The part of op_case() that runs a case in the types other than float32.

# These give float32, as in MXNet, unless their `dtype` says otherwise.
float32_operators <- c("argmax", "argmin", "argmax_channel", "all_finite")

operator_params <- local({
  table <- NULL
  function(name) {
    if (is.null(table)) table <<- mxnet:::operator_table()
    entry <- Find(function(entry) name %in% c(entry$name, entry$aliases), table)
    names(entry$params)
  }
})

# A case that leaves the type of its result open is asked for `dtype`.
with_dtype <- function(name, params, dtype) {
  chooses_type <- "dtype" %in% operator_params(name) && name != "Embedding"
  if (chooses_type && is.null(params[["dtype"]])) params$dtype <- dtype
  params
}

expect_float64 <- function(name, params, inputs, predicted, trained, ctx) {
  named_type <- c(params[["dtype"]], params[["out_dtype"]])
  params <- with_dtype(name, params, "float64")
  label <- paste("In float64 on", ctx$device)
  placed <- c(params, if (length(inputs) == 0) list(ctx = ctx))
  results <- op_arrays(name, inputs, placed, ctx, "float64")
  wanted <- if (name %in% float32_operators) "float32" else "float64"
  if (name %in% c("shape_array", "size_array")) wanted <- "int64"
  testthat::expect_length(setdiff(vapply(results, mx.dtype, ""), c(named_type, wanted)), 0)
  is_rounded <- any(named_type %in% c("float32", "float16", "bfloat16"))
  expect_close(results, predicted, label, if (is_rounded) 2e-5 else 1e-12)
  if (is.null(trained) || length(inputs) == 0 || is_rounded) {
    return(invisible())
  }
  exec <- bind_inputs(op_symbol(name, params), inputs, ctx, "write", "float64")
  gradients <- run_training(exec, trained$heads)
  expect_close(exec$outputs, trained$outputs, paste(label, "in training"), 1e-12)
  if (is.null(trained$stated)) {
    # Central differences are themselves good to about 1e-7.
    expect_slopes(gradients, trained$slopes, label, 1e-6)
  } else {
    expect_close(gradients, trained$stated, paste(label, "the gradient"), 1e-12)
  }
}

# How far a result may be from that of float64, as a share of the largest.
type_tolerances <- c(float16 = 1e-3, bfloat16 = 8e-3, float32 = 2e-5, float64 = 1e-12)

# The inputs are rounded to each type. float64 holds them all and has been compared with R, so its
# results are the reference, and what it refuses must be refused.
expect_other_types <- function(name, params, inputs) {
  if (length(inputs) == 0) {
    return(invisible())
  }
  attempt <- function(inputs, dtype, ctx) {
    run <- function() {
      results <- op_arrays(name, inputs, params, ctx, dtype)
      list(values = lapply(results, as.double), types = vapply(results, mx.dtype, ""))
    }
    tryCatch(suppressWarnings(run()), mxnet_error = conditionMessage)
  }
  for (dtype in c("float16", "bfloat16", "int64", "int32", "int8", "uint8", "bool")) {
    rounded <- lapply(inputs, round_to_type, dtype)
    expected <- attempt(rounded, "float64", mx.cpu())
    results <- list(cpu = attempt(rounded, dtype, mx.cpu()))
    # A GPU has kernels of its own for work that stays in integers.
    stays_whole <- is.list(results$cpu) && all(grepl("int", results$cpu$types))
    if (dtype == "int32" && stays_whole && has_gpu()) {
      results$gpu <- attempt(rounded, dtype, mx.gpu())
    }
    for (device in names(results)) {
      problem <- type_problem(name, results[[device]], expected, dtype)
      testthat::expect(is.null(problem), paste0("In ", dtype, " on ", device, ": ", problem))
    }
  }
}

round_to_type <- function(x, dtype) {
  if (!grepl("float", dtype)) x[is.na(x)] <- 0
  x[] <- switch(dtype,
    float16 = ,
    bfloat16 = as.double(mx.nd.array(x, dtype = dtype)),
    bool = x > 0.5,
    uint8 = pmin(abs(round(x)), 255),
    int8 = pmax(pmin(round(x), 127), -128),
    round(x)
  )
  x
}

type_problem <- function(name, actual, expected, dtype) {
  if (is.character(expected)) {
    return(if (!is.character(actual)) paste("no error, where float64 has:", expected))
  }
  if (is.character(actual)) {
    return(if (!is_fair_refusal(actual, unlist(expected$values), dtype)) actual)
  }
  unlist(Map(function(values, wanted, type) {
    tolerance <- type_tolerances[type]
    if (is.na(tolerance)) {
      # The quotients and the negative powers of integers are truncated.
      if (grepl("div|power", name, ignore.case = TRUE)) {
        wanted <- ifelse(is.finite(wanted), trunc(wanted), 0)
      }
      tolerance <- 0
    }
    # Past the type's largest number it has infinity.
    if (type == "float16") wanted <- ifelse(abs(wanted) >= 65520, wanted * Inf, wanted)
    scale <- 1 + max(0, abs(wanted[is.finite(wanted)]))
    agrees <- values == wanted | abs(values - wanted) <= tolerance * scale
    wrong <- which(!(agrees %in% TRUE | is.na(values) & is.na(wanted)))[1]
    if (!is.na(wrong)) paste("element", wrong, "is", values[wrong], "and not", wanted[wrong])
  }, actual$values, expected$values, actual$types))[1]
}

is_fair_refusal <- function(message, expected, dtype) {
  if (grepl("divided by zero", message)) {
    return(!all(is.finite(expected)))
  }
  if (grepl("beyond the range", message) && !all(is.finite(expected))) {
    return(TRUE)
  }
  range <- list(uint8 = c(0, 255), int8 = c(-128, 127), bool = c(0, 1))[[dtype]]
  grepl("beyond the range|cannot hold the number", message) &&
    any(expected != round(expected), expected < range[[1]], expected > range[[2]])
}
