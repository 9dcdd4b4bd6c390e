# Attention in plain R, one head of one sequence at a time.
plain_attention <- function(query, key, value, lengths = NULL, heads = 1, causal = FALSE) {
  y <- array(0, c(nrow(value), dim(query)[2:3]))
  if (is.null(lengths)) lengths <- rep(ncol(key), dim(key)[[3]])
  for (i in which(lengths > 0)) {
    for (head in seq_len(heads)) {
      rows <- function(x) (head - 1) * nrow(x) / heads + seq_len(nrow(x) / heads)
      part <- function(x, steps) matrix(x[rows(x), seq_len(steps), i], ncol = steps)
      scores <- crossprod(part(key, lengths[[i]]), part(query, ncol(query)))
      scores <- scores / sqrt(nrow(key) / heads)
      if (causal) scores[row(scores) > col(scores)] <- -Inf
      powers <- exp(sweep(scores, 2, apply(scores, 2, max)))
      y[rows(value), , i] <- part(value, lengths[[i]]) %*% sweep(powers, 2, colSums(powers), "/")
    }
  }
  y
}
