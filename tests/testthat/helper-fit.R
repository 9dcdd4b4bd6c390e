seeded_fit <- function(..., epochs = 40, hidden = 16) {
  mx.set.seed(1)
  mx.fit(..., epochs = epochs, hidden = hidden, learning.rate = 0.02)
}

# For tests of what is done with a fit, however good it is.
tiny_fit <- function(...) seeded_fit(..., epochs = 3, hidden = 4, members = 2)
