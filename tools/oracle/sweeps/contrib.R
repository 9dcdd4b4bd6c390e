# The contributed operators: resampling, boxes, and GluonNLP's products.

contributed <- function(name, dims, ...) list(paste0("_contrib_", name), list(dims), ...)

random_images <- function(channels = pick(c(1:3, 17))) c(pick(2:12, 2), channels, pick(1:3))

sweep_resize <- function() {
  dim <- random_images()
  mode <- pick(c(
    "size", "size", "size", "like", "odd_scale",
    "to_even_down", "to_even_up", "to_odd_down", "to_odd_up"
  ))
  size <- if (mode == "odd_scale" || flip()) {
    list(scale_height = pick(c(0.5, 0.7, 1.3, 2)), scale_width = pick(c(0.5, 0.9, 1.1, 3)))
  } else {
    list(height = pick(1:15), width = pick(1:15))
  }
  dims <- c(list(dim), if (mode == "like") list(c(pick(1:15, 2), dim[3:4])))
  contributed("BilinearResize2D", dims, c(size, mode = mode, align_corners = flip()))
}

sweep_adaptive <- function() {
  params <- if (runif(1) < 0.9) list(output_size = pick(1:7, pick(1:2))) else list()
  contributed("AdaptiveAvgPooling2D", random_images(), params)
}

sweep_roi_align <- function() {
  params <- list(
    pooled_size = pick(1:4, 2), spatial_scale = pick(c(1, 0.5, 0.3)),
    sample_ratio = pick(c(-1, -1, 0:3)), position_sensitive = flip(), aligned = flip()
  )
  dim <- random_images(prod(params$pooled_size) * pick(1:2))
  # For a sample of -1, MXNet leaves its result unwritten.
  regions <- function(n) {
    first <- matrix(runif(n * 0.4, -8, 15), 2)
    rbind(pick(seq_len(dim[4]) - 1, n / 5), first, first + exp(runif(n * 0.4, -2, 3.5)))
  }
  contributed("ROIAlign", list(dim, c(5, 10)), params, values = list(NULL, regions))
}

sweep_sync_batch_norm <- function() {
  params <- list(
    momentum = runif(1), fix_gamma = flip(), use_global_stats = flip(), key = format(runif(1))
  )
  contributed("SyncBatchNorm", random_images(), params, values = draw_between(0.5, 2))
}

sweep_box_nms <- function() {
  formats <- pick(c("corner", "corner", "center"), 2)
  params <- list(
    overlap_thresh = runif(1), valid_thresh = pick(c(0, 0.3)), topk = pick(c(-1, -1, 1, 9, 99)),
    id_index = pick(-1:0), background_id = pick(-1:0), force_suppress = flip(),
    in_format = formats[1], out_format = formats[2]
  )
  # Rounded scores have ties.
  values <- function(n) `[<-`(draw_detections(n), 2, , round(runif(n / 6), 1))
  contributed("box_nms", c(6, pick(1:60), pick(1:3, pick(0:2))), params, values = values)
}

sweep_geometry <- function() {
  format <- list(format = pick(c("corner", "center")))
  scales <- list(std0 = runif(1), std1 = runif(1), std2 = runif(1), std3 = runif(1))
  dims <- lapply(pick(1:2, 2), \(n) c(4, pick(1:5, n)))
  pick(list(
    contributed("box_iou", dims, format, values = draw_between(-1, 2)),
    contributed("box_decode", c(4, pick(1:5, 2)), c(format, scales, clip = pick(c(-1, 0.5))))
  ))[[1]]
}

sweep_prior <- function() {
  params <- list(
    sizes = runif(pick(1:3)), ratios = runif(pick(1:3), 0.3, 3), clip = flip(),
    steps = if (flip()) runif(2) else c(-1, -1), offsets = runif(2)
  )
  contributed("MultiBoxPrior", random_images(), params)
}

sweep_target <- function() {
  params <- list(
    overlap_threshold = pick(c(0, 0.7, 0.8)), ignore_label = pick(c(-1, -2)),
    negative_mining_ratio = pick(c(-1, 0.5, 1.5)), negative_mining_thresh = 0.6,
    variances = runif(4, 0.1, 1)
  )
  # Few anchors are near an object: MXNet reads past its list if it has too few negatives.
  anchors <- function(n) random_boxes(n / 4) * rep(pick(c(1, 0.4, 0.4), n / 4), each = 4)
  objects <- function(n) c(rbind(pick(0:2, n), random_boxes(n)), rep(-1, 30 - 5 * n))
  labels <- function(n) unlist(lapply(pick(0:6, n / 30), objects))
  dims <- list(c(4, 60, 1), c(5, 6, 3), c(60, 4, 3))
  contributed("MultiBoxTarget", dims, params, values = list(anchors, labels, NULL))
}

sweep_detection <- function() {
  params <- list(
    clip = flip(), threshold = runif(1), nms_threshold = pick(c(0, 0.3, 0.5, 0.7, 2)),
    force_suppress = flip(), variances = runif(4, 0, 0.3), nms_topk = pick(c(-1, 0, 5, 99))
  )
  values <- list(draw_from(0:10 / 10), NULL, draw_boxes)
  contributed("MultiBoxDetection", c(pick(1:40), pick(2:4), pick(1:3)), params, values = values)
}

sweep_transformer <- function() {
  heads <- list(heads = pick(1:3))
  batch <- pick(1:3)
  steps <- pick(1:6, 2)
  width <- heads$heads * pick(1:5)
  sequence <- function(parts, steps) c(parts * width, batch, steps)
  weights <- function(queries) c(steps[1], queries, heads$heads * batch)
  product <- function(name, ...) contributed(paste0("interleaved_matmul_", name), list(...), heads)
  range <- list(start = runif(1), step = runif(1), `repeat` = pick(1:3))
  range$axis <- if (flip()) pick(-2:1)
  pick(list(
    product("selfatt_qk", sequence(3, steps[1])),
    product("selfatt_valatt", sequence(3, steps[1]), weights(steps[1])),
    product("encdec_qk", sequence(1, steps[2]), sequence(2, steps[1])),
    product("encdec_valatt", sequence(2, steps[1]), weights(steps[2])),
    contributed("arange_like", sequence(1, steps[1]), range),
    contributed("div_sqrt_dim", sequence(1, steps[1]))
  ))[[1]]
}

sweep_cases <- function() {
  few <- c(sweep_adaptive, sweep_sync_batch_norm, sweep_geometry, sweep_prior)
  many <- c(
    sweep_resize, sweep_roi_align, sweep_box_nms, sweep_target, sweep_detection, sweep_transformer
  )
  lapply(c(rep(few, each = 20), rep(many, each = 50)), function(sweep) sweep())
}
