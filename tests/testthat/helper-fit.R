seeded_fit <- function(..., epochs = 40, hidden = 16) {
  mx.set.seed(1)
  mx.fit(..., epochs = epochs, hidden = hidden, learning.rate = 0.02)
}
