# Deconvolution, resizing, the normalisations of samples, patches, warping and the older layers.

random_images <- function(axes = 2, sides = 3:7) c(pick(sides, axes), pick(c(1:4, 17)), pick(1:3))

sweep_deconvolution <- function() {
  axes <- pick(c(1, 2, 2, 3))
  groups <- pick(c(1, 1, 2, 3))
  dim <- c(pick(3:6, axes), groups * pick(c(1:3, 17)), pick(1:3))
  params <- list(
    kernel = pick(1:4, axes), stride = pick(1:3, axes), dilate = pick(c(1, 1, 2), axes),
    num_filter = groups * pick(c(1:3, 18)), num_group = groups, no_bias = flip()
  )
  # MXNet does not dilate in three dimensions.
  if (axes == 3) params$dilate <- c(1, 1, 1)
  pad <- pick(0:1, axes)
  adj <- vapply(params$stride, function(step) pick(0:(step - 1)), 0)
  covered <- (dim[seq_len(axes)] - 1) * params$stride + params$dilate * (params$kernel - 1) + 1
  target <- covered - 2 * pad + pmin(adj, pad)
  size <- c(list(pad = pad), if (runif(1) < 0.3) list(target_shape = target) else list(adj = adj))
  list("Deconvolution", list(dim), c(params, size), values = draw_between(-1, 1))
}

sweep_named_layout <- function() {
  axes <- pick(1:3)
  params <- list(
    kernel = pick(1:3, axes), num_filter = 3, layout = c("NCW", "NCHW", "NCDHW")[axes]
  )
  list(pick(c("Convolution", "Deconvolution")), list(random_images(axes)), params)
}

sweep_nearest <- function() {
  scale <- pick(1:3)
  dim <- random_images(sides = c(2, 4))
  others <- list(dim / c(2, 2, 1, 1), dim * c(scale, scale, 1, 1))[seq_len(pick(0:2))]
  params <- list(
    scale = scale, sample_type = "nearest", multi_input_mode = pick(c("concat", "sum")),
    num_args = 1 + length(others)
  )
  list("UpSampling", list(c(list(dim), others)), params)
}

sweep_bilinear <- function() {
  dim <- random_images()
  params <- list(scale = pick(1:5), sample_type = "bilinear", num_filter = dim[3], num_args = 1)
  list("UpSampling", list(dim), params)
}

sweep_crop <- function() {
  dims <- list(random_images(sides = 6:8), random_images(sides = 1:4))[seq_len(pick(1:2))]
  params <- list(
    num_args = length(dims), offset = pick(0:2, 2), h_w = pick(1:4, 2), center_crop = flip()
  )
  list("Crop", list(dims), params)
}

sweep_pad <- function() {
  axes <- pick(2:3)
  params <- list(
    mode = pick(c("constant", "edge", "reflect")), pad_width = c(pick(0:2, 2 * axes), 0, 0, 0, 0),
    constant_value = pick(c(0, -1.5))
  )
  list("Pad", list(random_images(axes)), params)
}

sweep_normalization <- function() {
  dim <- c(pick(3:6, pick(1:3)), 6, pick(2:3))
  eps <- pick(c(1e-5, 0.1))
  pick(list(
    list("LayerNorm", list(dim), list(axis = pick(-2:1), eps = eps, output_mean_var = flip())),
    list("GroupNorm", list(dim), list(num_groups = pick(1:3), eps = eps, output_mean_var = flip())),
    list("InstanceNorm", list(dim), list(eps = eps)),
    list("L2Normalization", list(dim), list(mode = pick(c("channel", "instance", "spatial")))),
    list("moments", list(dim), list(axes = sample(0:2, pick(1:2)), keepdims = flip()))
  ))[[1]]
}

sweep_lrn <- function() {
  params <- list(nsize = pick(c(1, 3, 5)), alpha = runif(1), beta = runif(1), knorm = pick(1:2))
  list("LRN", list(random_images()), params)
}

sweep_old_layer <- function() {
  images <- list(random_images(sides = 5:8))
  window <- list(kernel = pick(2:3, 2), stride = pick(1:2, 2), pad = pick(0:1, 2))
  pooling <- list(
    pool_type = pick(c("max", "avg", "sum")), pooling_convention = pick(c("valid", "full")),
    global_pool = runif(1) < 0.2
  )
  filters <- list(dilate = pick(1:2, 2), num_filter = 6, num_group = pick(1:2), no_bias = flip())
  norm <- list(momentum = runif(1), fix_gamma = flip(), use_global_stats = flip())
  pick(list(
    list("Convolution_v1", list(replace(images[[1]], 3, 4)), c(window, filters)),
    list("Pooling_v1", images, c(window, pooling)),
    list("BatchNorm_v1", images, norm, values = draw_between(0.5, 2))
  ))[[1]]
}

sweep_penalty <- function() {
  dim <- list(c(4, pick(1:6)))
  labels <- list(NULL, draw_from(0:3))
  svm <- list(margin = runif(1), regularization_coefficient = runif(1), use_linear = flip())
  sparse <- list(sparseness_target = runif(1), penalty = runif(1), momentum = runif(1))
  pick(list(
    list("SVMOutput", dim, svm, values = labels),
    list("softmax_cross_entropy", dim, values = list(draw_between(-15, 15), labels[[2]])),
    list("IdentityAttachKLSparseReg", dim, sparse, values = draw_between(0.1, 0.9)),
    list("softmin", dim, list(axis = pick(0:1), temperature = pick(c(1, 2))))
  ))[[1]]
}

sweep_patches <- function() {
  image <- pick(5:7, 2)
  window <- list(
    kernel = pick(1:3, 2), stride = pick(1:3, 2), dilate = pick(1:2, 2), pad = pick(0:2, 2)
  )
  room <- image + 2 * window$pad - window$dilate * (window$kernel - 1) - 1
  columns <- c(prod(room %/% window$stride + 1), 3 * prod(window$kernel), 2)
  if (flip()) {
    list("im2col", list(c(image, 3, 2)), window)
  } else {
    list("col2im", list(columns), c(list(output_size = image), window))
  }
}

sweep_correlation <- function() {
  params <- list(
    kernel_size = pick(c(1, 3)), max_displacement = pick(0:3), stride1 = pick(1:2),
    stride2 = pick(1:2), pad_size = pick(0:3), is_multiply = flip()
  )
  list("Correlation", list(random_images(sides = 9:11)), params, values = draw_from(-2:2))
}

sweep_warping <- function() {
  dim <- random_images()
  size <- pick(2:6, 2)
  affine <- list(transform_type = "affine", target_shape = size)
  case <- pick(list(
    list("GridGenerator", list(c(6, dim[4])), affine),
    list("GridGenerator", list(replace(dim, 3, 2)), list(transform_type = "warp")),
    list("BilinearSampler", list(list(dim, c(size, 2, dim[4])))),
    list("SpatialTransformer", list(dim), c(affine, sampler_type = "bilinear"))
  ))[[1]]
  c(case, values = draw_between(-1.3, 1.3))
}

sweep_roi_pooling <- function() {
  dim <- random_images(sides = 6:20)
  regions <- function(n) rbind(pick(seq_len(dim[4]) - 1, n / 5), matrix(pick(-3:30, n * 0.8), 4))
  params <- list(pooled_size = pick(1:7, 2), spatial_scale = pick(c(1, 0.5, 0.3)))
  list("ROIPooling", list(list(dim, c(5, 10))), params, values = list(draw_from(-9:9), regions))
}

sweep_cases <- function() {
  few <- c(sweep_named_layout, sweep_nearest, sweep_bilinear, sweep_crop, sweep_pad, sweep_lrn)
  many <- c(
    sweep_deconvolution, sweep_normalization, sweep_old_layer, sweep_penalty, sweep_patches,
    sweep_correlation, sweep_warping, sweep_roi_pooling
  )
  c(
    lapply(c(rep(few, each = 20), rep(many, each = 50)), function(sweep) sweep()),
    list(list("hard_sigmoid", list(30), list(alpha = 0.5), values = draw_from(-2:2)))
  )
}
