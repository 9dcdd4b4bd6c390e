# Resizing ----------------------------------------------------------------------------------------

enlarge <- function(x, scale) {
  x[rep(seq_len(nrow(x)), each = scale), rep(seq_len(ncol(x)), each = scale), , , drop = FALSE]
}

nearest <- function(...) list(sample_type = "nearest", ...)
op_case("UpSampling", list(c(3, 2, 4, 2)), nearest(scale = 3, num_args = 1), \(x) enlarge(x, 3))
op_case(
  "UpSampling", list(list(c(2, 4, 3, 1), c(1, 2, 2, 1))), nearest(scale = 2, num_args = 2),
  \(a, b) array(c(enlarge(a, 2), enlarge(b, 4)), c(4, 8, 5, 1))
)
op_case(
  "UpSampling", list(list(c(2, 3, 3, 2), c(4, 6, 3, 2))),
  nearest(scale = 2, num_args = 2, multi_input_mode = "sum"), \(a, b) enlarge(a, 2) + b
)

test_that("bilinear UpSampling makes its own weight, which starts as interpolation", {
  for (scale in 2:3) {
    symbol <- mx.symbol.UpSampling(mx.symbol.Variable("data"),
      scale = scale, sample_type = "bilinear", num_filter = 2, num_args = 1, name = "upsampling"
    )
    symbol <- mx.symbol.load.json(symbol$as.json())
    expect_equal(symbol$attributes$num_filter, "2")
    expect_equal(symbol$arguments, c("data", "upsampling_weight"))
    ramp <- array(outer(1:5, 10 * 1:5, `+`), c(5, 5, 2, 1))
    shapes <- symbol$infer.shape(list(data = dim(ramp)))$arg.shapes
    weight <- mx.init.create(mx.init.Xavier(), shapes)$upsampling_weight
    y <- mx.nd.UpSampling(c(mx.nd.array(ramp), weight), scale = scale, sample_type = "bilinear")
    inside <- (scale + 1):(4 * scale)
    at <- (inside - 0.5) / scale + 0.5
    expect_equal(as.array(y)[inside, inside, 2, 1], outer(at, 10 * at, `+`), tolerance = 1e-6)
  }
})

op_case(
  "Crop", list(c(6, 5, 2, 2)), list(num_args = 1, h_w = c(3, 2), offset = c(1, 3)),
  \(x) x[2:4, 4:5, , ]
)
op_case(
  "Crop", list(list(c(6, 5, 2, 2), c(3, 3, 1, 2))), list(num_args = 2, center_crop = TRUE),
  \(x, like) x[2:4, 2:4, , ]
)

pad_case <- function(mode, rows, columns, constant_value = 0) {
  widths <- c(2, 1, 0, 2, 0, 0, 0, 0)
  params <- list(mode = mode, pad_width = widths, constant_value = constant_value)
  op_case("Pad", list(c(4, 3, 2, 2)), params, function(x) {
    y <- x[rows, columns, , ]
    replace(y, is.na(y), constant_value)
  })
}
pad_case("constant", c(NA, 1:4, NA, NA), c(NA, NA, 1:3))
pad_case("constant", c(NA, 1:4, NA, NA), c(NA, NA, 1:3), 1.5)
pad_case("edge", c(1, 1:4, 4, 4), c(1, 1, 1:3))
pad_case("reflect", c(2, 1:4, 3, 2), c(3, 2, 1:3))

# Patches -----------------------------------------------------------------------------------------

patch_case <- function(image, positions, kernel, stride, dilate, pad) {
  taps <- t(window_taps(image, kernel, stride, dilate, pad, positions))
  unfold <- outer(c(taps), seq_len(prod(image)), `==`)
  params <- list(kernel = kernel, stride = stride, dilate = dilate, pad = pad)
  columns <- c(nrow(taps), 3 * ncol(taps), 2)
  op_case("im2col", list(c(image, 3, 2)), params, function(x) {
    array(unfold %*% matrix(x, ncol = 6), columns)
  })
  op_case("col2im", list(columns), c(list(output_size = image), params), function(x) {
    array(crossprod(unfold, matrix(x, ncol = 6)), c(image, 3, 2))
  })
}
patch_case(6, 4, kernel = 3, stride = 1, dilate = 1, pad = 0)
patch_case(c(5, 4), c(3, 2), kernel = c(3, 2), stride = c(2, 1), dilate = 1:2, pad = c(1, 0))

plain_correlation <- function(a, b, kernel_size = 1, max_displacement = 1, stride1 = 1, stride2 = 1,
                              pad_size = 0, is_multiply = TRUE) {
  size <- dim(a)[1:2] + 2 * pad_size
  padded <- lapply(list(a, b), function(x) {
    y <- array(0, c(size, dim(x)[3:4]))
    y[pad_size + seq_len(nrow(x)), pad_size + seq_len(ncol(x)), , ] <- x
    y
  })
  steps <- max_displacement %/% stride2
  places <- c(
    lapply(size - max_displacement - kernel_size, seq, from = max_displacement, by = stride1),
    rep(list(stride2 * -steps:steps), 2), list(seq_len(dim(a)[4]))
  )
  taps <- seq_len(kernel_size)
  y <- apply(grid_of(places), 1, function(at) {
    first <- padded[[1]][at[1] + taps, at[2] + taps, , at[5]]
    second <- padded[[2]][at[1] + at[3] + taps, at[2] + at[4] + taps, , at[5]]
    mean(if (is_multiply) first * second else abs(first - second))
  })
  array(y, c(lengths(places)[1:2], (2 * steps + 1)^2, dim(a)[4]))
}

correlation_case <- function(dim, ...) {
  op_case("Correlation", list(dim), list(...), \(a, b) plain_correlation(a, b, ...))
}
correlation_case(c(4, 3, 3, 2), pad_size = 1)
correlation_case(c(9, 8, 2, 1),
  kernel_size = 3, max_displacement = 3, stride1 = 2, stride2 = 2, pad_size = 1, is_multiply = FALSE
)

# Warping -----------------------------------------------------------------------------------------

affine_grid <- function(maps, size) {
  points <- cbind(grid_of(lapply(size, \(n) seq(-1, 1, length.out = n))), 1)
  array(points %*% matrix(maps, 3), c(size, 2, ncol(maps)))
}

plain_sampler <- function(x, grid) {
  tents <- function(at, n) pmax(1 - abs(outer((c(at) + 1) * (n - 1) / 2, seq_len(n) - 1, `-`)), 0)
  y <- sapply(seq_len(dim(x)[4]), function(i) {
    across <- tents(grid[, , 1, i], nrow(x))
    down <- tents(grid[, , 2, i], ncol(x))
    apply(x[, , , i, drop = FALSE], 3, \(image) rowSums(across %*% image[, , 1] * down))
  })
  array(y, c(dim(grid)[1:2], dim(x)[3:4]))
}

op_case(
  "GridGenerator", list(c(6, 3)), list(transform_type = "affine", target_shape = c(4, 3)),
  \(maps) affine_grid(maps, c(4, 3))
)
op_case("GridGenerator", list(c(5, 3, 2, 2)), list(transform_type = "warp"), function(flow) {
  affine_grid(matrix(c(1, 0, 0, 0, 1, 0), 6, 2), c(5, 3)) + flow / rep(c(2, 1), each = 15)
})
op_case("BilinearSampler", list(list(c(5, 4, 3, 2), c(3, 6, 2, 2))), reference = plain_sampler)
op_case(
  "SpatialTransformer", list(c(5, 4, 3, 2)),
  list(target_shape = c(4, 3), transform_type = "affine", sampler_type = "bilinear"),
  \(x, maps) plain_sampler(x, affine_grid(maps, c(4, 3))),
  values = draw_between(-1, 1)
)

plain_roi_pooling <- function(x, rois, size = c(4, 2), scale = 0.5) {
  bin <- function(edges, i, count, limit) {
    step <- max(diff(edges) + 1, 1) / count
    intersect(edges[1] + (floor((i - 1) * step) + 1):ceiling(i * step), seq_len(limit))
  }
  shape <- c(size, dim(x)[3], ncol(rois))
  array(apply(grid_of(lapply(shape, seq_len)), 1, function(at) {
    edges <- round(rois[-1, at[4]] * scale)
    rows <- bin(edges[c(1, 3)], at[1], size[1], nrow(x))
    columns <- bin(edges[c(2, 4)], at[2], size[2], ncol(x))
    values <- x[rows, columns, at[3], floor(rois[1, at[4]]) + 1]
    if (length(values) == 0) 0 else max(values)
  }), shape)
}

# The whole image, a region smaller than its bins, one that overhangs, and one back to front.
regions <- c(0, 0, 0, 12, 10, 1, 4, 2, 6, 2, 1, -4, 6, 20, 18, 0, 8, 8, 2, 2) + 0.3
op_case(
  "ROIPooling", list(list(c(7, 6, 3, 2), c(5, 4))),
  list(pooled_size = c(4, 2), spatial_scale = 0.5), plain_roi_pooling,
  values = list(NULL, \(n) regions)
)

test_that("places that are not in any image give zeros", {
  wild <- c(NaN, Inf, -Inf, 1e30, -1e30)
  rois <- cbind(rbind(c(wild, -1, 1), 0, 0, 2, 2), rbind(0, wild, wild, wild, wild))
  for (ctx in test_contexts()) {
    x <- mx.nd.ones(c(3, 3, 2, 1), ctx)
    grid <- mx.nd.array(array(wild, c(5, 1, 2, 1)), ctx)
    expect_equal(as.array(mx.nd.BilinearSampler(x, grid)), array(0, c(5, 1, 2, 1)))
    pooled <- mx.nd.ROIPooling(x, mx.nd.array(rois, ctx), c(2, 2), 1)
    expect_equal(as.array(pooled), array(0, c(2, 2, 2, 12)))
  }
})

# Together ----------------------------------------------------------------------------------------

test_that("the layers give the same results on channels-last images as on plain ones", {
  data <- mx.symbol.Variable("data")
  x <- mx.symbol.InstanceNorm(mx.symbol.Convolution(data, kernel = c(2, 2), num_filter = 3))
  x <- mx.symbol.Pad(x, mode = "reflect", pad_width = c(1, 2, 0, 1, 0, 0, 0, 0))
  x <- mx.symbol.Pad(x, mode = "constant", pad_width = c(0, 1, 2, 0, 1, 0, 0, 0))
  x <- mx.symbol.UpSampling(x, scale = 2, sample_type = "nearest")
  x <- mx.symbol.LRN(x, nsize = 3, alpha = 1)
  x <- mx.symbol.Crop(x, data, offset = c(3, 4))
  set.seed(1)
  inputs <- draw_inputs(x, c(5, 4, 2, 2), draw_between(-1, 1))
  head <- draw_like(array(0, c(5, 4, 4, 2)))
  run <- function(disabled, ctx) {
    withr::local_envvar(MXNET_DISABLE_REWRITES = disabled)
    exec <- bind_inputs(x, inputs, ctx, "write")
    c(run_training(exec, list(head)), lapply(exec$outputs, as.array))
  }
  for (ctx in test_contexts()) expect_close(run("", ctx), run("layout", ctx), ctx$device)
})

test_that("image operators refuse what cannot work, in R's dims", {
  images <- c(6, 5, 2, 1)
  refuses <- function(message, ...) expect_error(infer_op(...), message, class = "mxnet_error")
  refuses("6 x 5, too small for a crop of 4 x 5 at `offset` = c\\(0, 1", "Crop", images,
    num_args = 1, h_w = 4:5, offset = 0:1
  )
  refuses("Give `h_w`", "Crop", images, num_args = 1)
  refuses("needs 8", "Pad", images, mode = "edge", pad_width = c(1, 1))
  refuses("dimension 2 .* at most 4", "Pad", images, mode = "reflect", pad_width = 5 * (1:8 == 3))
  refuses("too large", "Pad", images, mode = "constant", pad_width = rep(2e9, 8))
  refuses_to_enlarge <- function(message, dims, scale = 2) {
    refuses(message, "UpSampling", dims,
      scale = scale, sample_type = "nearest", num_args = length(dims)
    )
  }
  refuses_to_enlarge("width x height x channels", list(c(6, 5)))
  refuses_to_enlarge("no whole scale", list(images, c(4, 5, 2, 1)))
  refuses_to_enlarge("too large", list(images), 2e9)
  refuses("has 4 windows", "col2im", c(5, 6, 1), output_size = 6, kernel = 3)
  refuses("sides of 7", "Correlation", images, max_displacement = 3)
  refuses("width x height x 2", "BilinearSampler", list(images, c(3, 3, 3, 1)))
  refuses("`target_shape`", "GridGenerator", c(6, 2), transform_type = "affine")
  refuses("5 x regions", "ROIPooling", list(images, c(4, 2)), pooled_size = 1:2, spatial_scale = 1)
})
