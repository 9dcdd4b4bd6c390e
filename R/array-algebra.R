#' Matrix algebra and rearranging, as in R
#'
#' `%*%`, [solve()], [chol()], [determinant()], [det()], [t()], [aperm()], `dim<-`, [sort()],
#' [rev()] and [diff()] have R's meaning for an `MXNDArray`, and work on its device. All but
#' `det()`, `rev()` and `diff()` also work on symbols. From R 4.4, so do [crossprod()] and
#' [tcrossprod()]. Many more of R's functions work in a [transformed function][mx.generics].
#'
#' @param x,a An `MXNDArray` or a symbol.
#' @param b The right-hand side, as an array or as R's numbers.
#' @param logarithm,perm,resize,value,decreasing,na.last,lag,differences As in R.
#' @param ... Not used.
#' @return An array or a symbol. `determinant()` gives a list of two, `modulus` and `sign`, which
#'   for an array are R's numbers.
#' @examples
#' x <- mx.nd.array(matrix(c(2, 1, 1, 3), 2), dtype = "float64")
#' solve(x) %*% c(1, 2)
#' det(chol(x))
#' @name mx.matrices
#' @aliases %*%,MXNDArray,ANY-method %*%,ANY,MXNDArray-method %*%,MXNDArray,MXNDArray-method
#'   %*%,Rcpp_MXSymbol,ANY-method %*%,ANY,Rcpp_MXSymbol-method
#'   %*%,Rcpp_MXSymbol,Rcpp_MXSymbol-method
#' @export
solve.MXNDArray <- function(a, b, ...) {
  if (is_engine_value(a)) {
    inverse <- labelled(apply_operator("_linalg_inverse", list(as_matrix(a))), rev(labels_of(a)))
  } else {
    inverse <- solve(a)
  }
  if (missing(b)) inverse else shaped_as_solution(matrix_product(inverse, b), b)
}

#' @rdname mx.matrices
#' @export
solve.Rcpp_MXSymbol <- solve.MXNDArray

shaped_as_solution <- function(solution, b) {
  if (is.mx.symbol(b)) {
    apply_operator("reshape_like", list(solution, b))
  } else if (length(extents_of(b)) == 1) {
    reshaped(solution, -1, labels_of(solution)[[1]])
  } else {
    solution
  }
}

#' @rdname mx.matrices
#' @export
chol.MXNDArray <- function(x, ...) {
  if (isTRUE(c(...)[1] == TRUE)) mx_abort("chol() of an array does not pivot.", "unsupported")
  # Only the upper triangle is read, so only that may get a gradient.
  symmetric <- apply_operator("_r_form", list(x), fn = "mirrored")
  labelled_like(apply_operator("_linalg_potrf", list(symmetric)), list(x))
}

#' @rdname mx.matrices
#' @export
chol.Rcpp_MXSymbol <- chol.MXNDArray

#' @rdname mx.matrices
#' @export
determinant.MXNDArray <- function(x, logarithm = TRUE, ...) {
  parts <- apply_operator("_linalg_slogdet", list(as_matrix(x)))
  modulus <- if (logarithm) parts[[2]] else exp(parts[[2]])
  # R gives a singular matrix the sign 1.
  result <- list(modulus = modulus, sign = parts[[1]] + (parts[[1]] == 0))
  if (is_deferred(x)) {
    return(result)
  }
  modulus <- structure(as.array(modulus), logarithm = logarithm)
  structure(list(modulus = modulus, sign = as.integer(result$sign)), class = "det")
}

#' @rdname mx.matrices
#' @export
determinant.Rcpp_MXSymbol <- determinant.MXNDArray

# `%*%`, crossprod() and tcrossprod().
matrix_product <- function(x, y = NULL, transpose_x = FALSE, transpose_y = FALSE) {
  if (is.null(y) && (transpose_x || transpose_y)) y <- x
  result <- apply_operator("_r_product", list(x, y),
    transpose_x = transpose_x, transpose_y = transpose_y
  )
  side <- function(x, dimension) if (is.list(labels_of(x))) labels_of(x)[[dimension]]
  labelled(result, list(side(x, 1 + transpose_x), side(y, 2 - transpose_y)))
}

# backsolve(). The engine sees the transposes, so its sides and its triangles are the other ones.
solve_triangle <- function(r, x, k = NULL, upper.tri = TRUE, transpose = FALSE) {
  if (!is.null(k)) {
    r <- as_matrix(r)[seq_len(k), seq_len(k), drop = FALSE]
    x <- if (length(extents_of(x)) == 1) x[seq_len(k)] else x[seq_len(k), , drop = FALSE]
  }
  shaped_as_solution(b = x, apply_operator("_linalg_trsm", list(as_matrix(r), as_matrix(x)),
    transpose = transpose, rightside = TRUE, lower = upper.tri
  ))
}

# S3 methods for R's products, which are generic from R 4.3 and 4.4.
register_product_methods <- function() {
  methods <- list(
    "%*%" = function(x, y) matrix_product(x, y),
    crossprod = function(x, y = NULL, ...) matrix_product(x, y, transpose_x = TRUE),
    tcrossprod = function(x, y = NULL, ...) matrix_product(x, y, transpose_y = TRUE)
  )
  for (generic in names(methods)) {
    for (class in c("MXNDArray", "Rcpp_MXSymbol")) {
      registerS3method(generic, class, methods[[generic]], baseenv())
    }
  }
}

# Earlier versions of R know only S4 methods for `%*%`. There arrays and symbols are S4 objects,
# which print with show(), and which any version may load from a file.
#' @importFrom methods setMethod setOldClass show
local(for (class in c("MXNDArray", "Rcpp_MXSymbol")) {
  setOldClass(class, where = topenv())
  setMethod("show", class, function(object) print(object), where = topenv())
  for (signature in list(c(class, "ANY"), c("ANY", class), c(class, class))) {
    setMethod("%*%", signature, function(x, y) matrix_product(x, y), where = topenv())
  }
})
