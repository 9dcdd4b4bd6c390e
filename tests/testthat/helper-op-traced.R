# The part of op_case() that runs a case within mx.grad(), once and twice differentiated.

expect_traced <- function(name, params, inputs, trained) {
  params <- with_dtype(name, params, "float64")
  named_types <- c(params[["dtype"]], params[["out_dtype"]])
  if (length(inputs) == 0 || any(named_types != "float64")) {
    return(invisible())
  }
  objective <- function(inputs) {
    # An operator may write to its inputs, which a variable of mx.grad() forbids.
    outputs <- op_arrays(name, lapply(inputs, mx.nd.identity), params, NULL)
    list(Reduce(`+`, Map(function(x, head) sum(c(x) * c(head)), outputs, trained$heads)), outputs)
  }
  result <- mx.value.and.grad(objective)(inputs)
  expect_close(result$value[[2]], trained$outputs, "Traced", 1e-12)
  if (is.null(trained$stated)) expect_slopes(result$gradient, trained$slopes, "a trace", 1e-6)

  # Inputs without a gradient, such as positions, stay where they are.
  direction <- lapply(result$gradient, function(x) draw_like(x) * any(x != 0))
  # These are functions of symmetric matrices only.
  if (grepl("potrf|syevd", name)) {
    direction[[1]] <- each_matrix(function(x) x + t(x))(direction[[1]])[[1]]
  }
  slope <- function(inputs) sum(unlist(mx.grad(objective)(inputs)) * unlist(direction))
  moved <- function(step) slope(Map(function(x, move) x + step * move, inputs, direction))
  curvature <- unlist(mx.grad(slope)(inputs)) * unlist(direction)
  gap <- abs(sum(curvature) - (moved(1e-6) - moved(-1e-6)) / 2e-6)
  testthat::expect_lt(gap / (sum(abs(curvature)) + 0.05), 1e-5, label = "The curvature's error")
}
