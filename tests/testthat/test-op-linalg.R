flipped <- function(x, flag) if (isTRUE(flag)) t(x) else x
symmetric <- function(a) (a + t(a)) / 2

# Products -----------------------------------------------------------------------------------------

op_case("_linalg_gemm2", list(list(c(3, 2), c(4, 3)), list(c(3, 2, 2, 3), c(4, 3, 2, 3))),
  reference = each_matrix(\(a, b) b %*% a)
)
op_case(
  "_linalg_gemm2", list(list(c(2, 3, 2), c(3, 4, 2))),
  list(transpose_a = TRUE, transpose_b = TRUE, alpha = -0.5),
  each_matrix(\(a, b) -0.5 * t(b) %*% t(a))
)
op_case(
  "_linalg_gemm", list(list(c(3, 2, 2), c(3, 4, 2))), list(transpose_b = TRUE, alpha = 2, beta = 3),
  each_matrix(\(a, b, c) 2 * t(b) %*% a + 3 * c)
)
op_case("_linalg_gemm", list(list(c(3, 5, 2), c(4, 5, 3))), list(axis = 0), function(a, b, c) {
  swap <- function(x) aperm(x, c(1, 3, 2))
  swap(each_matrix(\(a, b) b %*% a)(swap(a), swap(b))[[1]]) + c
})
op_case("_linalg_syrk", list(c(3, 2), c(2, 4, 3)), reference = each_matrix(crossprod))
op_case(
  "_linalg_syrk", list(c(3, 2, 2)), list(transpose = TRUE, alpha = 2),
  each_matrix(\(a) 2 * tcrossprod(a))
)

triangular_case <- function(name, transpose, rightside, lower) {
  force(transpose)
  force(lower)
  reference <- function(a, b) {
    a <- flipped(a * if (lower) upper.tri(a, TRUE) else lower.tri(a, TRUE), transpose)
    if (name == "_linalg_trsm") a <- solve(a)
    2 * if (rightside) a %*% b else b %*% a
  }
  op_case(name, list(list(c(3, 3, 2), if (rightside) c(3, 4, 2) else c(4, 3, 2))),
    list(transpose = transpose, rightside = rightside, lower = lower, alpha = 2),
    each_matrix(reference),
    values = list(draw_regular(3), NULL)
  )
}
for (name in c("_linalg_trmm", "_linalg_trsm")) {
  triangular_case(name, FALSE, FALSE, TRUE)
  triangular_case(name, TRUE, FALSE, TRUE)
  triangular_case(name, FALSE, TRUE, FALSE)
  triangular_case(name, TRUE, TRUE, FALSE)
}

# Diagonals and triangles --------------------------------------------------------------------------

# `positions` gives the places of the packed elements in a 4 x 4 matrix.
packing_case <- function(part, params, positions) {
  at <- positions(matrix(1:16, 4))
  op_case(
    paste0("_linalg_extract", part), list(c(4, 4), c(4, 4, 2)), params,
    each_matrix(\(a) array(a[at]))
  )
  op_case(
    paste0("_linalg_make", part), list(length(at), c(length(at), 2)), params,
    each_matrix(\(x) replace(matrix(0, 4, 4), at, x), rank = 1)
  )
}
packing_case("diag", list(), diag)
packing_case("diag", list(offset = 1), \(a) a[row(a) == col(a) + 1])
packing_case("diag", list(offset = -3), \(a) a[1, 4])
packing_case("trian", list(), \(a) a[upper.tri(a, TRUE)])
packing_case("trian", list(lower = FALSE), \(a) t(a)[upper.tri(a, TRUE)])
packing_case("trian", list(offset = 1), \(a) t(a)[upper.tri(a)])
packing_case("trian", list(offset = -1, lower = FALSE), \(a) a[upper.tri(a)])

op_case("_linalg_sumlogdiag", list(c(3, 3), c(2, 2, 3)),
  reference = each_matrix(\(a) sum(log(diag(a)))), values = draw_between(0.5, 2)
)

# Factorisations -----------------------------------------------------------------------------------

stacks <- list(c(4, 4), c(4, 4, 2, 3))

op_case("_linalg_potrf", stacks,
  reference = each_matrix(\(a) chol(symmetric(a))), values = draw_positive_definite(4)
)
op_case("_linalg_potri", stacks, reference = each_matrix(chol2inv), values = draw_regular(4))
op_case("_linalg_inverse", stacks, reference = each_matrix(solve), values = draw_regular(4))
op_case("_linalg_det", list(c(1, 1), c(3, 3, 4)), reference = each_matrix(det))
op_case("_linalg_slogdet", list(c(3, 3), c(3, 3, 4)),
  reference = each_matrix(\(a) list(sign(det(a)), log(abs(det(a))))),
  values = \(n) draw_regular(3)(n) * rep(c(-1, 1), each = 9, length.out = n)
)
for (rows in c(3, 5)) {
  op_case("_linalg_gelqf", list(c(rows, 3), c(rows, 3, 2)),
    reference = each_matrix(\(a) list(qr.Q(qr(a)), qr.R(qr(a)))), values = draw_regular(rows, 3)
  )
}

ascending_eigen <- function(a) {
  system <- eigen(symmetric(a), symmetric = TRUE)
  vectors <- apply(system$vectors, 2, \(v) v * sign(v[which.max(abs(v))]))
  list(vectors[, rev(seq_len(nrow(a)))], array(rev(system$values)))
}
op_case("_linalg_syevd", stacks,
  reference = each_matrix(ascending_eigen), values = draw_positive_definite(4)
)

eigensystem <- function(a) lapply(mxnet:::mx.nd.internal.linalg.syevd(a), as.array)

test_that("factorisations keep float32's accuracy on large, awkward matrices", {
  set.seed(1)
  a <- matrix(sample(-9:9, 90^2, replace = TRUE), 90)
  expect_equal(as.array(mx.nd.linalg.inverse(a)), solve(a), tolerance = 1e-6)
  expect_equal(as.array(mx.nd.linalg.potrf(crossprod(a))), chol(crossprod(a)), tolerance = 1e-6)
  expect_equal(as.array(mx.nd.linalg.gelqf(a)[[2]]), qr.R(qr(a)), tolerance = 1e-6)
  expect_equal(as.array(mx.nd.linalg.slogdet(a)[[2]]), c(determinant(a)$modulus), tolerance = 1e-6)
  repeated <- list(matrix(0, 5, 5), diag(5), matrix(1, 30, 30), kronecker(diag(3), 1 - diag(2)))
  for (s in c(list(a + t(a), diag(10^(-15:15)), toeplitz(c(0, 1, rep(0, 40)))), repeated)) {
    system <- eigensystem(s)
    expect_equal(crossprod(system[[1]]), diag(nrow(s)), tolerance = 1e-6)
    expect_equal(system[[1]] %*% (system[[2]] * t(system[[1]])), s, tolerance = 1e-6)
    expect_false(is.unsorted(system[[2]]))
  }
})

test_that("a whole determinant is exact, and bad scaling is not singularity", {
  expect_identical(as.array(mx.nd.linalg.det(matrix(c(4, 100, 1, 3), 2))), -88)
  scaled <- matrix(c(2, 1, 1, 1), 2) * c(1e-15, 1e15)
  expect_equal(as.array(mx.nd.linalg.inverse(scaled)) * rep(c(1e-15, 1e15), each = 2),
    matrix(c(1, -1, -1, 2), 2),
    tolerance = 1e-6
  )
})

test_that("a matrix that cannot be factorised is an error that says which", {
  for (ctx in test_contexts()) {
    stack <- mx.nd.array(array(c(diag(3), 1:9), c(3, 3, 2)), ctx)
    expect_error(mx.nd.linalg.inverse(stack), "Matrix 2 of 2 is singular", class = "mxnet_error")
    expect_error(mx.nd.linalg.potrf(stack), "Matrix 2 of 2 is not positive definite")
    expect_equal(lapply(mx.nd.linalg.slogdet(stack), as.array), list(c(1, 0), c(0, -Inf)),
      ignore_attr = TRUE
    )
  }
})

test_that("matrices of several blocks give R's results, at any number of threads", {
  set.seed(2)
  a <- matrix(sample(-9:9, 300^2, replace = TRUE), 300)
  s <- crossprod(a) + diag(1000, 300)
  results <- function(threads) {
    previous <- mx.set.num.threads(threads)
    on.exit(mx.set.num.threads(previous))
    arrays <- list(
      mx.nd.linalg.inverse(a), mx.nd.linalg.potrf(s), mx.nd.linalg.trsm(s, a, rightside = TRUE)
    )
    arrays <- c(arrays, mx.nd.linalg.slogdet(a), mx.nd.linalg.gelqf(a[, 1:270]))
    unname(c(lapply(arrays, as.array), eigensystem(s)))
  }
  expected <- c(
    list(solve(a), chol(s), backsolve(s, a), determinant(a)$sign, determinant(a)$modulus),
    list(qr.Q(qr(a[, 1:270])), qr.R(qr(a[, 1:270]))), ascending_eigen(s)
  )
  alone <- results(1)
  expect_equal(lapply(alone, c), lapply(expected, c), tolerance = 1e-6)
  expect_identical(results(3), alone)
})

test_that("a matrix is singular even when rounding hides it", {
  set.seed(3)
  x <- matrix(rnorm(200), 50)
  collinear <- cbind(x, x[, 1] - 0.3 * x[, 2])
  # Two rows with one entry each, in the same column.
  sparse <- rbind(c(0.3, 0, 0, 0), c(0.7, 0, 0, 0), c(1.1, 0.2, 0.9, 0.4), c(0.9, 0.8, 0.1, 0.6))
  singular <- list(
    matrix(1:9 / 10, 3), tcrossprod(c(0.1, 0.7)), crossprod(collinear), cor(collinear),
    diag(150) - 1 / 150, matrix(rnorm(200 * 199), 200) %*% matrix(rnorm(200 * 199), 199),
    sparse, t(sparse), matrix(1:9 / 10, 3) * c(1e-9, 1, 1e9)
  )
  for (a in singular) {
    expect_error(mx.nd.linalg.inverse(a), "is singular", class = "mxnet_error_argument")
  }
  for (ratio in c(0.3, 0.7, 1.1, 1.3, 1.7, 1.9)) {
    expect_error(mx.nd.linalg.potrf(tcrossprod(c(0.1, ratio))), "not positive definite")
  }
})

test_that("a matrix is inverted if float32 can tell it from a singular one", {
  near <- matrix(c(1, 1, 1, 1 + 2^-18), 2)
  steep <- diag(40) - upper.tri(diag(40))
  for (a in list(near, kronecker(diag(100), near), steep)) {
    expect_equal(as.array(mx.nd.linalg.inverse(a)), solve(a), tolerance = 1e-6)
  }
  expect_equal(as.array(mx.nd.linalg.potrf(near)), chol(near), tolerance = 1e-6)
})

test_that("a triangle with a zero on its diagonal is an error, as for backsolve()", {
  for (ctx in test_contexts()) {
    stack <- mx.nd.array(array(c(diag(2), 1, 0, 2, 0), c(2, 2, 2)), ctx)
    expect_error(mx.nd.linalg.potri(stack), "Matrix 2 of 2 is singular", class = "mxnet_error")
    for (lower in c(TRUE, FALSE)) {
      expect_error(mx.nd.linalg.trsm(stack, stack, lower = lower), "zero on the diagonal")
    }
  }
})

test_that("a determinant has a gradient where there is too little precision for an inverse", {
  inputs <- list(op_A = matrix(1:9 / 10, 3))
  exec <- bind_inputs(op_symbol("_linalg_det", list()), inputs, mx.cpu(), "write")
  cofactors <- -0.03 * tcrossprod(c(1, -2, 1))
  expect_equal(run_training(exec, list(1))[[1]], cofactors, tolerance = 1e-5)
})

test_that("a factorisation under a memory limit works or is an error, and never hangs", {
  skip_if_not(can_limit_memory())
  withr::local_envvar(OPENBLAS_NUM_THREADS = 1)
  environment(limit_memory) <- globalenv()
  inverse_with <- function(bytes) {
    in_new_process(function(limit_memory, bytes) {
      library(mxnet)
      a <- mx.nd.array(diag(2, 300))
      limit_memory(bytes)
      tryCatch(as.array(mx.nd.linalg.inverse(a)), mxnet_error_memory = \(e) "refused")
    }, limit_memory, bytes, time_limit = 60)
  }
  expect_identical(inverse_with(400e6), diag(0.5, 300))
  tight <- inverse_with(30e6)
  expect_true(identical(tight, "refused") || identical(tight, diag(0.5, 300)))
})

test_that("a forked process factorises", {
  skip_on_os("windows")
  a <- diag(300) + 1
  expected <- as.array(mx.nd.linalg.inverse(a))
  inverses <- parallel::mclapply(1:2, \(i) as.array(mx.nd.linalg.inverse(a)), mc.cores = 2)
  expect_identical(inverses, list(expected, expected))
})

test_that("a singular matrix has a determinant of 0 and no gradient", {
  inputs <- list(op_A = array(c(1, 2, 2, 4, 1, 2, 3, 4), c(2, 2, 2)))
  exec <- bind_inputs(op_symbol("_linalg_det", list()), inputs, mx.cpu(), "write")
  gradient <- run_training(exec, list(c(1, 1)))[[1]]
  expect_equal(as.array(exec$outputs[[1]]), c(0, -2))
  expect_equal(c(gradient), c(0, 0, 0, 0, 4, -3, -2, 1), tolerance = 1e-6)
})

test_that("NaN spreads through a factorisation", {
  a <- matrix(c(1, NaN, NaN, 1), 2)
  expect_true(all(is.nan(unlist(eigensystem(a)))))
  expect_true(all(is.nan(as.array(mx.nd.linalg.inverse(a)))))
  expect_true(is.nan(as.array(mx.nd.linalg.det(a))))
  expect_true(is.nan(as.array(mx.nd.linalg.det(matrix(c(0, 0, NaN, 1), 2)))))
  expect_true(all(is.nan(unlist(lapply(mx.nd.linalg.gelqf(a), as.array)))))
  expect_error(mx.nd.linalg.potrf(a), "The matrix is not positive definite")
})

test_that("linalg operators name a wrong shape in R's order", {
  wide <- matrix(1, 2, 3)
  expect_error(mx.nd.linalg.det(wide), "dim 2 x 3, but its first two", class = "mxnet_error_shape")
  expect_error(mx.nd.linalg.potrf(1:4), "at least 2 dimensions")
  expect_error(mx.nd.linalg.gelqf(wide), "at least as long as its second")
  expect_error(mx.nd.linalg.gemm2(wide, wide), "lengths 2 and 3")
  expect_error(mx.nd.linalg.gemm2(wide, array(1, c(3, 2, 2))), "count matrices")
  expect_error(mx.nd.linalg.gemm2(wide, t(wide), axis = -1), "the first dimension")
  expect_error(mx.nd.linalg.gemm(wide, t(wide), wide), "the product has dim 3 x 3")
  expect_error(mx.nd.linalg.trsm(diag(2), wide), "needs dim 3 x 3")
  expect_error(mx.nd.linalg.extractdiag(diag(3), offset = 3), "from -2 to 2")
  expect_error(mx.nd.linalg.maketrian(1:4), "4 elements do not fill a triangle")
  expect_error(mx.nd.linalg.makediag(1, offset = 2^40), class = "mxnet_error")
})
