# The results that are compared with MXNet's, live by tools/oracle and from its recorded answers.

# Arrays named "tag:name", or "tag:0" and so on if they have no names.
tagged <- function(tag, arrays) {
  names <- if (is.null(names(arrays))) seq_along(arrays) - 1 else names(arrays)
  arrays <- lapply(arrays, function(x) if (is.mx.ndarray(x)) x else mx.nd.array(x))
  stats::setNames(arrays, sprintf("%s:%s", tag, names))
}

# A prediction, and then a step of training if there are `heads`, the gradients of the outputs.
answer <- function(symbol, inputs, heads, ctx) {
  exec <- bind_inputs(symbol, inputs, ctx, "write")
  mx.exec.forward(exec, is.train = FALSE)
  results <- c(tagged("predicted", unname(exec$outputs)), tagged("updated", exec$aux.arrays))
  if (length(heads) == 0) {
    return(results)
  }
  gradients <- run_training(exec, heads)
  c(
    results, tagged("trained", unname(exec$outputs)), tagged("gradient", gradients),
    tagged("moved", exec$aux.arrays)
  )
}
