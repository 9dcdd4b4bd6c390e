# A reference for stacks of matrices, from `f` for one. Each input holds them in its first `rank`
# dimensions. `f` gives an array or a list of them, and a single number has no dimension of its own.
each_matrix <- function(f, rank = 2) {
  function(...) {
    inputs <- list(...)
    stack <- dim_of(inputs[[1]])[-seq_len(rank)]
    results <- lapply(seq_len(prod(stack)), function(i) {
      call_reference(f, lapply(inputs, function(x) {
        dim <- dim_of(x)[seq_len(rank)]
        array(x[(i - 1) * prod(dim) + seq_len(prod(dim))], dim)
      }))
    })
    lapply(seq_along(results[[1]]), function(output) {
      dim <- c(dim(results[[1]][[output]]), stack)
      array(unlist(lapply(results, `[[`, output)), if (length(dim) > 0) dim else 1)
    })
  }
}

# Draws matrices of `rows` by `columns` that are far from singular, and so are their triangles.
draw_regular <- function(rows, columns = rows) {
  diagonal <- 1.5 * sqrt(rows) * c(diag(1, rows, columns))
  function(n) stats::runif(n, -1, 1) + diagonal
}

# Draws symmetric matrices with positive eigenvalues, well apart.
draw_positive_definite <- function(side) {
  one <- function() {
    vectors <- qr.Q(qr(matrix(stats::rnorm(side^2), side)))
    crossprod(t(vectors) * sqrt(seq_len(side) + stats::runif(side, 0, 0.3)))
  }
  function(n) c(replicate(n / side^2, one()))
}
