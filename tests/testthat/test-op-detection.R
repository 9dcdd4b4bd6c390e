# The contributed operators on bounding boxes.

no_gradient <- function(x, ...) x * 0
box_nms <- function(...) as.array(mx.nd.internal.contrib.box.nms(...))

# Suppression -------------------------------------------------------------------------------------

plain_nms <- function(threshold, by_class, least = 0, topk = Inf) {
  function(x) {
    array(apply(x, 3, function(boxes) {
      ranked <- order(-boxes[2, ])
      ranked <- ranked[boxes[2, ranked] > least & (!by_class | boxes[1, ranked] != -1)]
      best <- boxes[, utils::head(ranked, topk), drop = FALSE]
      classes <- trunc(best[1, ]) * by_class
      kept <- best[, plain_suppression(best[3:6, , drop = FALSE], classes, threshold)]
      c(kept, rep(-1, length(boxes) - length(kept)))
    }), dim(x))
  }
}

op_case("_contrib_box_nms", list(c(6, 12, 2)), list(), plain_nms(0.5, FALSE), draw_detections)
# A class drops its fraction, so these stay the same when the gradient is checked.
op_case(
  "_contrib_box_nms", list(c(6, 12, 2)),
  list(overlap_thresh = 0.3, valid_thresh = 0.2, topk = 6, id_index = 0),
  plain_nms(0.3, TRUE, 0.2, 6), \(n) draw_detections(n) + c(0.5, 0, 0, 0, 0, 0)
)

test_that("box_nms is exact on as many boxes as a detector has", {
  set.seed(1)
  x <- array(draw_detections(6 * 25000), c(6, 25000, 1))
  # Whole numbers, which float32 holds, and scores with ties.
  x[-1, , ] <- round(x[-1, , ] * 1000)
  expected <- plain_nms(0.625, TRUE)(x)
  expect_gt(sum(expected[2, , ] > 0), 100)
  expect_identical(box_nms(x, 0.625, id_index = 0), expected)
})

test_that("a box that is suppressed suppresses no other", {
  chain <- rbind(0, 9:1, 1:9, 0, 1:9 + 4, 1)
  expect_equal(box_nms(chain)[2, ], c(9, 7, 5, 3, 1, -1, -1, -1, -1))
  # Neighbours overlap by exactly this much.
  expect_equal(box_nms(chain, 0.6), chain)
})

test_that("box_nms converts every box that it keeps, wherever it lies", {
  corners <- cbind(c(0, 2, -2, 0, 4, 2), c(0, 1, 5, 5, 6, 7))
  centers <- rbind(corners[1:2, ], as_centers(corners[3:6, ]))
  expect_equal(box_nms(corners, out_format = "center"), centers)
  expect_equal(box_nms(centers, in_format = "center"), corners)
})

test_that("box_nms drops a box without a score, and lets one without a place drop no other", {
  x <- cbind(c(0, NaN, 0, 0, 1, 1), c(0, 3, NaN, 0, 1, 1), c(0, 2, 0, 0, 1, 1))
  expect_equal(box_nms(x), cbind(x[, 2:3], -1))
})

# Geometry ----------------------------------------------------------------------------------------

op_case(
  "_contrib_box_iou", list(list(c(4, 3, 2), c(4, 5))), list(),
  \(lhs, rhs) array(plain_iou(rhs, lhs), c(5, 3, 2)), draw_boxes,
  gradient = no_gradient
)

op_case(
  "_contrib_box_decode", list(c(4, 5, 2)),
  list(std0 = 0.1, std1 = 0.2, std2 = 0.3, std3 = 0.4, clip = 0.25, format = "corner"),
  function(x, anchors) {
    array(apply(x * 1:4 / 10, 3, plain_decoding, as_centers(anchors), 0.25), dim(x))
  },
  list(NULL, draw_boxes),
  gradient = no_gradient
)

# Single-shot detectors ---------------------------------------------------------------------------

op_case(
  "_contrib_MultiBoxPrior", list(c(3, 2, 1, 2)),
  list(sizes = c(0.5, 0.2), ratios = c(2, 0.5), offsets = c(0.25, 0.5), clip = TRUE),
  function(x) {
    at <- grid_of(list(anchor = 1:3, x = (1:3 - 0.5) / 3, y = (1:2 - 0.75) / 2))
    sides <- c(0.5, 0.2, 0.5)[at[, "anchor"]]
    stretch <- sqrt(c(2, 2, 0.5))[at[, "anchor"]]
    corners <- as_corners(rbind(at[, "x"], at[, "y"], sides * stretch * 2 / 3, sides / stretch))
    array(pmin(pmax(corners, 0), 1), c(4, 18, 1))
  },
  gradient = no_gradient
)

variances <- c(0.1, 0.1, 0.2, 0.2)

# For each anchor, its object or NA.
plain_matching <- function(overlaps, threshold) {
  objects <- ifelse(apply(overlaps, 1, max) > threshold, max.col(overlaps, "first"), NA)
  while (max(overlaps) > 0) {
    best <- which(overlaps == max(overlaps), arr.ind = TRUE)[1, ]
    objects[best[1]] <- best[2]
    overlaps[best[1], ] <- overlaps[, best[2]] <- 0
  }
  objects
}

plain_targets <- function(anchors, label, logits, ratio) {
  label <- label[, label[1, ] >= 0]
  overlaps <- plain_iou(anchors, label[-1, ])
  objects <- plain_matching(overlaps, 0.7)
  is_positive <- !is.na(objects)
  classes <- ifelse(is_positive, label[1, objects] + 1, if (ratio > 0) -1 else 0)
  hardest <- order(apply(logits, 1, plain_softmax)[1, ])
  hardest <- hardest[!is_positive[hardest] & apply(overlaps, 1, max)[hardest] < 0.65]
  classes[utils::head(hardest, max(floor(ratio * sum(is_positive)), 0))] <- 0
  offsets <- plain_encoding(label[-1, objects], as_centers(anchors)) / variances
  list(replace(c(offsets), is.na(offsets), 0), rep(is_positive + 0, each = 4), classes)
}

target_case <- function(ratio) {
  op_case(
    "_contrib_MultiBoxTarget", list(list(c(4, 16, 1), c(5, 4, 2), c(16, 3, 2))),
    list(overlap_threshold = 0.7, negative_mining_ratio = ratio, negative_mining_thresh = 0.65),
    function(anchors, label, logits) {
      each <- lapply(1:2, \(i) plain_targets(anchors, label[, , i], logits[, , i], ratio))
      Map(cbind, each[[1]], each[[2]], deparse.level = 0)
    },
    list(draw_boxes, \(n) cbind(rbind(rep_len(0:1, 7), random_boxes(7)), -1), NULL),
    gradient = no_gradient
  )
}

target_case(-1)
target_case(0.5)

test_that("MultiBoxTarget finds objects after padding, and keeps the least number of negatives", {
  anchors <- array(rbind(0:3, 0, 1:4, 1), c(4, 4, 1))
  label <- array(c(rep(-1, 5), 2, 1, 0, 2, 1, rep(-1, 10)), c(5, 2, 2))
  logits <- array(c(3, 0, 1, 2, rep(0, 4)), c(4, 2, 2))
  classes <- function(...) {
    as.array(mx.nd.internal.contrib.MultiBoxTarget(anchors, label, logits, ...)[[3]])
  }
  expect_equal(classes(), cbind(c(0, 3, 0, 0), -1))
  expect_equal(classes(negative_mining_ratio = 1), cbind(c(-1, 3, 0, -1), -1))
  expect_equal(
    classes(negative_mining_ratio = 1, minimum_negative_samples = 2), cbind(c(-1, 3, 0, 0), -1)
  )
})

test_that("a network that was saved with MultiBoxTarget predicts without labels", {
  data <- mx.symbol.Variable("data")
  anchors <- mx.varg.symbol.internal.contrib_MultiBoxPrior(list(data))
  logits <- mx.symbol.reshape(data, shape = c(-1, 0, 0))
  label <- mx.symbol.Variable("label")
  targets <- mx.varg.symbol.internal.contrib_MultiBoxTarget(list(anchors, label, logits))
  model <- list(symbol = mx.symbol.SoftmaxOutput(logits, targets[[3]], multi_output = TRUE))
  x <- array(seq_len(60) %% 7, c(2, 2, 3, 5))
  expect_equal(
    predict.MXFeedForwardModel(model, x), along(array(x, c(4, 3, 5)), 2, plain_softmax),
    tolerance = 1e-6
  )
})

plain_detections <- function(probabilities, offsets, anchors, topk) {
  boxes <- plain_decoding(matrix(offsets, 4) * variances, as_centers(anchors))
  scores <- apply(probabilities[, -1], 1, max)
  found <- rbind(max.col(probabilities[, -1], "first") - 1, scores, pmin(pmax(boxes, 0), 1))
  found <- found[, scores >= 0.4]
  best <- found[, utils::head(order(-found[2, ]), topk)]
  best[1, !plain_suppression(best[3:6, ], best[1, ], 0.45)] <- -1
  found[1, ] <- -1
  found[, seq_len(ncol(best))] <- best
  c(found, rep(-1, 6 * sum(scores < 0.4)))
}

op_case(
  "_contrib_MultiBoxDetection", list(c(12, 3, 2)),
  list(threshold = 0.4, nms_threshold = 0.45, nms_topk = 7),
  function(probabilities, offsets, anchors) {
    each <- lapply(1:2, \(i) plain_detections(probabilities[, , i], offsets[, i], anchors, 7))
    array(unlist(each), c(6, 12, 2))
  },
  list(draw_between(0, 1), NULL, draw_boxes),
  gradient = no_gradient
)

test_that("MultiBoxDetection suppresses at its threshold, and not at all for a threshold of 0", {
  anchors <- array(c(0, 0, 1, 1, 0, 0, 1, 0.5), c(4, 2, 1))
  probabilities <- array(c(0.5, 0.25, 0.5, 0.75), c(2, 2, 1))
  detect <- function(...) {
    found <- mx.nd.internal.contrib.MultiBoxDetection(probabilities, matrix(0, 8), anchors, ...)
    as.array(found)[1:2, , 1]
  }
  expect_equal(detect(), cbind(c(0, 0.75), c(-1, 0.5)))
  expect_equal(detect(nms_threshold = 0), cbind(c(0, 0.5), c(0, 0.75)))
})

test_that("the operators on boxes refuse what cannot work, in R's dims", {
  refuses <- function(message, name, ...) {
    expect_error(infer_op(paste0("_contrib_", name), ...), message, class = "mxnet_error")
  }
  refuses("5 numbers for each box, but `coord_start` = 2 needs 6", "box_nms", c(5, 9))
  refuses("`id_index` = 6", "box_nms", c(6, 9), id_index = 6)
  refuses("`rhs` has dim 3 x 4", "box_iou", list(c(4, 3), c(3, 4)))
  refuses("needs dim 4 x 3 x 1", "box_decode", list(c(4, 3, 2), c(4, 3, 2)))
  refuses("both `steps`", "MultiBoxPrior", c(3, 3, 1, 1), steps = c(0.1, -1))
  refuses("needs 5 x objects x 2", "MultiBoxTarget", list(c(4, 9, 1), c(4, 3, 2), c(9, 3, 2)))
  refuses("9 anchors and 2 samples", "MultiBoxDetection", list(c(9, 3, 2), c(9, 2)))
  refuses("`variances` must have length 4", "MultiBoxDetection", c(9, 3, 2), variances = 1)
  refuses("background_id", "MultiBoxDetection", c(9, 3, 2), background_id = 1)
})
