# The linalg operators, on stacks of any depth.

random_stack <- function() pick(1:3, pick(0:2))

sweep_gemm <- function() {
  sides <- pick(1:6, 3)
  stack <- random_stack()
  before <- pick(0:length(stack))
  params <- list(transpose_a = flip(), transpose_b = flip(), alpha = rnorm(1), axis = -2 - before)
  dim <- function(matrix, transpose) {
    if (transpose) matrix <- rev(matrix)
    c(matrix[[1]], append(stack, matrix[[2]], before))
  }
  dims <- list(dim(sides[2:1], params$transpose_a), dim(sides[3:2], params$transpose_b))
  if (flip()) {
    list("_linalg_gemm2", list(dims), params)
  } else {
    list("_linalg_gemm", list(dims), c(params, beta = rnorm(1)))
  }
}

sweep_syrk <- function() {
  dim <- c(pick(1:6, 2), random_stack())
  list("_linalg_syrk", list(dim), list(transpose = flip(), alpha = rnorm(1)))
}

sweep_triangular <- function() {
  sides <- pick(1:6, 2)
  stack <- random_stack()
  params <- list(transpose = flip(), rightside = flip(), lower = flip(), alpha = rnorm(1))
  dims <- list(c(sides[c(1, 1)], stack), c(if (params$rightside) sides else rev(sides), stack))
  list(pick(c("_linalg_trmm", "_linalg_trsm")), list(dims), params,
    values = list(draw_regular(sides[[1]]), NULL)
  )
}

sweep_part <- function() {
  side <- pick(1:6)
  params <- list(offset = pick((1 - side):(side - 1)))
  length <- side - abs(params$offset)
  part <- pick(c("diag", "trian"))
  if (part == "trian") {
    params$lower <- flip()
    length <- choose(length + 1, 2)
  }
  if (flip()) {
    list(paste0("_linalg_extract", part), list(c(side, side, random_stack())), params)
  } else {
    list(paste0("_linalg_make", part), list(c(length, random_stack())), params)
  }
}

sweep_factorization <- function() {
  side <- pick(1:6)
  name <- pick(c("potrf", "potri", "inverse", "det", "slogdet", "sumlogdiag", "gelqf", "syevd"))
  rows <- side + if (name == "gelqf") pick(0:3) else 0
  values <- switch(name,
    potrf = ,
    syevd = draw_positive_definite(side),
    det = draw_between(-1, 1),
    sumlogdiag = draw_between(0.5, 2),
    function(n) draw_regular(rows, side)(n) * pick(c(-1, 1), n)
  )
  list(paste0("_linalg_", name), list(c(rows, side, random_stack())), values = values)
}

sweep_cases <- function() {
  sweeps <- c(sweep_gemm, sweep_syrk, sweep_triangular, sweep_part, sweep_factorization)
  lapply(rep(sweeps, c(50, 15, 60, 70, 120)), function(sweep) sweep())
}
