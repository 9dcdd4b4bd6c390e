plain_convolution <- function(x, weight, bias = 0, kernel, stride = 1, dilate = 1, pad = 0,
                              num_filter, num_group = 1, ...) {
  image <- dim(x)[seq_along(kernel)]
  positions <- (image + 2 * pad - dilate * (kernel - 1) - 1) %/% stride + 1
  taps <- window_taps(image, kernel, stride, dilate, pad, positions)
  x <- array(x, c(prod(image), tail(dim(x), 2)))
  weight <- matrix(weight, ncol = num_filter)
  width <- dim(x)[2] / num_group
  y <- array(0, c(ncol(taps), num_filter, dim(x)[3]))
  for (sample in seq_len(dim(x)[3])) {
    for (filter in seq_len(num_filter)) {
      channels <- (filter - 1) %/% (num_filter / num_group) * width + seq_len(width)
      patches <- do.call(rbind, lapply(channels, function(channel) {
        array(c(0, x[, channel, sample])[c(taps) + 1], dim(taps))
      }))
      y[, filter, sample] <- crossprod(patches, weight[, filter])
    }
  }
  array(y + rep(bias, each = ncol(taps)), c(positions, dim(y)[-1]))
}

plain_pooling <- function(x, kernel, pool_type = "max", global_pool = FALSE, stride = 1, pad = 0,
                          pooling_convention = "valid", p_value, count_include_pad = TRUE, ...) {
  image <- head(dim(x), -2)
  if (global_pool) kernel <- image
  positions <- switch(pooling_convention,
    valid = floor((image + 2 * pad - kernel) / stride) + 1,
    full = ceiling((image + 2 * pad - kernel) / stride) + 1,
    same = ceiling(image / stride)
  )
  taps <- window_taps(image, kernel, stride, 1, pad, positions)
  summarise <- function(window, pixels) {
    inside <- pixels[window[which(window > 0)]]
    switch(pool_type,
      max = max(inside),
      sum = sum(inside),
      avg = sum(inside) / if (count_include_pad) sum(!is.na(window)) else length(inside),
      lp = sum(inside^p_value)^(1 / p_value)
    )
  }
  y <- apply(matrix(x, prod(image)), 2, function(pixels) apply(taps, 2, summarise, pixels))
  array(y, c(positions, tail(dim(x), 2)))
}

# With `layout`, channels are the first dimension of the images, the filters and the result.
window_case <- function(name, reference, dim, params, ...) {
  order <- seq_along(dim)
  if (!is.null(params$layout)) order <- c(order[-c(1, length(dim))], 1, length(dim))
  op_case(name, list(dim), params, function(...) {
    inputs <- lapply(list(...), \(x) if (length(dim(x)) > 1) aperm(x, order) else c(x))
    aperm(do.call(reference, c(inputs, params)), order(order))
  }, ...)
}

convolution_case <- function(dim, ...) {
  window_case("Convolution", plain_convolution, dim, list(...), values = draw_between(-1, 1))
}

convolution_case(c(9, 2, 2), kernel = 3, num_filter = 4, stride = 2, pad = 1)
convolution_case(c(8, 7, 1, 3), kernel = c(5, 5), num_filter = 20)
convolution_case(c(6, 5, 17, 2), kernel = c(3, 3), num_filter = 3, pad = c(1, 1), no_bias = TRUE)
convolution_case(c(5, 4, 3, 2), kernel = c(1, 1), num_filter = 5)
convolution_case(c(5, 4, 3, 2), kernel = c(1, 1), num_filter = 5, stride = c(2, 9))
convolution_case(c(9, 8, 2, 2),
  kernel = c(3, 2), num_filter = 3, stride = c(1, 2), dilate = c(2, 3), pad = c(0, 4)
)
convolution_case(c(5, 5, 6, 2), kernel = c(3, 3), num_filter = 4, num_group = 2)
convolution_case(c(5, 5, 4, 2), kernel = c(3, 3), num_filter = 4, num_group = 4, pad = c(1, 1))
convolution_case(c(4, 5, 4, 2, 2), kernel = c(2, 3, 2), num_filter = 3, stride = c(1, 2, 2))
convolution_case(c(3, 6, 5, 2), kernel = c(3, 2), num_filter = 4, layout = "NHWC")

op_case("Convolution_v1", list(c(5, 4, 2, 2)), list(kernel = c(3, 2), num_filter = 3), \(...) {
  plain_convolution(..., kernel = c(3, 2), num_filter = 3)
})

# Adds each pixel's filters to the pixels of the result that a convolution would read for it.
plain_deconvolution <- function(x, weight, bias = 0, kernel, stride = 1, dilate = 1, pad = 0,
                                adj = 0, target_shape = NULL, num_filter, num_group = 1, ...) {
  positions <- dim(x)[seq_along(kernel)]
  covered <- (positions - 1) * stride + dilate * (kernel - 1) + 1
  image <- if (is.null(target_shape)) covered - 2 * pad + adj else target_shape
  if (!is.null(target_shape)) pad <- ceiling((covered - image) / 2)
  taps <- window_taps(image, kernel, stride, dilate, pad, positions)
  spread <- outer(seq_len(prod(image)), c(taps), `==`)
  x <- array(x, c(prod(positions), tail(dim(x), 2)))
  weight <- matrix(weight, ncol = dim(x)[2])
  width <- num_filter / num_group
  y <- array(rep(bias, each = prod(image)), c(prod(image), num_filter, dim(x)[3]))
  for (sample in seq_len(dim(x)[3])) {
    for (channel in seq_len(dim(x)[2])) {
      filters <- (channel - 1) %/% (dim(x)[2] / num_group) * width + seq_len(width)
      copies <- kronecker(x[, channel, sample], matrix(weight[, channel], ncol = width))
      y[, filters, sample] <- y[, filters, sample] + c(spread %*% copies)
    }
  }
  array(y, c(image, dim(y)[-1]))
}

deconvolution_case <- function(dim, ...) {
  window_case("Deconvolution", plain_deconvolution, dim, list(...), values = draw_between(-1, 1))
}

deconvolution_case(c(5, 2, 2), kernel = 3, num_filter = 4, stride = 3, pad = 1, adj = 2)
deconvolution_case(c(1, 1, 5, 3), kernel = c(4, 4), num_filter = 17, no_bias = FALSE)
deconvolution_case(c(4, 3, 6, 2),
  kernel = c(4, 2), num_filter = 4, num_group = 2, stride = c(2, 1), dilate = c(1, 2), pad = c(1, 0)
)
deconvolution_case(c(3, 3, 2, 1),
  kernel = c(3, 3), num_filter = 2, stride = c(2, 2), target_shape = c(6, 5)
)
deconvolution_case(c(2, 3, 2, 2, 2), kernel = c(2, 1, 3), num_filter = 3, stride = c(2, 2, 1))
deconvolution_case(c(3, 4, 2, 2), kernel = c(3, 2), num_filter = 4, layout = "NHWC")

op_case(
  "UpSampling", list(list(c(3, 2, 4, 2), c(4, 4, 1, 4))),
  list(scale = 2, sample_type = "bilinear", num_filter = 4, num_args = 2), function(x, weight) {
    plain_deconvolution(x, weight,
      kernel = c(4, 4), stride = 2, pad = 1, num_filter = 4, num_group = 4
    )
  }
)

pooling_case <- function(dim, ..., values = draw_between(-2, 2)) {
  window_case("Pooling", plain_pooling, dim, list(...), values = values)
}

for (type in c("max", "avg", "sum")) {
  pooling_case(c(6, 4, 19, 1), pool_type = type, kernel = c(2, 2), stride = c(2, 2))
  pooling_case(c(7, 3, 2), pool_type = type, kernel = 3, pad = 1)
  pooling_case(c(4, 3, 4, 2, 2), pool_type = type, kernel = c(2, 3, 2), stride = c(2, 1, 1))
  pooling_case(c(5, 4, 3, 2), pool_type = type, global_pool = TRUE)
  pooling_case(c(6, 7, 2, 2),
    pool_type = type, kernel = c(3, 2), stride = c(2, 2), pad = c(1, 0), pooling_convention = "full"
  )
}
pooling_case(c(5, 4, 2, 2),
  pool_type = "avg", kernel = c(3, 3), pad = c(1, 1), count_include_pad = FALSE
)
pooling_case(c(7, 2, 2), kernel = 3, stride = 2, pooling_convention = "same")
pooling_case(c(3, 5, 4, 2), kernel = c(3, 2), layout = "NHWC")
for (p in 1:3) {
  pooling_case(c(5, 4, 2, 2),
    pool_type = "lp", p_value = p, kernel = c(2, 2), values = draw_between(0.1, 2)
  )
}

for (type in c("max", "avg")) {
  params <- list(
    kernel = c(2, 2), stride = c(2, 2), pad = c(1, 0), pool_type = type, pooling_convention = "full"
  )
  op_case("Pooling_v1", list(c(4, 3, 2, 2)), params, function(x) {
    padded <- array(0, c(6, 3, 2, 2))
    padded[2:5, , , ] <- x
    kind <- if (type == "max") "max" else "sum"
    y <- plain_pooling(padded, c(2, 2), kind, stride = 2, pooling_convention = "full")
    if (type == "max") y else y / 4
  })
}

test_that("a deconvolution that cannot work is refused", {
  deconvolve <- function(...) {
    infer_op("Deconvolution", c(4, 3, 2, 1), kernel = c(3, 3), num_filter = 2, ...)
  }
  expect_error(deconvolve(adj = c(1, 0)), "less than `stride`", class = "mxnet_error_argument")
  expect_error(deconvolve(pad = c(3, 0)), "cover only 6 x 5", class = "mxnet_error_shape")
  expect_error(deconvolve(target_shape = c(8, 5)), "cover 6 x 5, .* 8 x 5")
  expect_error(deconvolve(target_shape = c(5, 5)), "both ends")
  expect_error(deconvolve(target_shape = 4), "`target_shape` has length 1")
  expect_error(deconvolve(stride = c(2e9, 2e9)), class = "mxnet_error")
})

test_that("a window that cannot work is refused", {
  shape_of <- function(name, ..., dim = c(8, 6, 4, 2)) {
    op_symbol(name, list(...))$infer.shape(list(op_data = dim))
  }
  convolve <- function(...) shape_of("Convolution", num_filter = 6, ...)
  expect_error(convolve(kernel = c(9, 3)), "covers 9 x 3, .* only 8 x 6", class = "mxnet_error")
  expect_error(
    convolve(kernel = c(3, 3), dim = c(784, 2)), "width x height x channels x samples",
    class = "mxnet_error_shape"
  )
  expect_error(convolve(kernel = c(3, 3), stride = 2), "`stride` has length 1")
  expect_error(convolve(kernel = c(3, 3), stride = c(0, 1)), "stride", class = "mxnet_error")
  expect_error(convolve(kernel = c(3, 3), num_group = 3), "4 channels")
  expect_error(convolve(kernel = c(3, 3), layout = "NCW"), "`layout`")
  expect_error(convolve(kernel = c(3, 3), pad = c(2e9, 2e9)), class = "mxnet_error")
  expect_error(convolve(kernel = c(3, 3), dilate = c(2e9, 2e9)), class = "mxnet_error_shape")
  expect_error(shape_of("Pooling"), "Give `kernel`")
  expect_error(shape_of("Pooling", kernel = c(0, 2)), "at least 1")
  expect_error(shape_of("Pooling", kernel = c(2, 2), pool_type = "lp"), "`p_value`")
})
