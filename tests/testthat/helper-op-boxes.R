# Boxes in plain R: columns of left, top, right and bottom.

# Within the unit square, and large enough that many overlap.
random_boxes <- function(count) matrix(stats::runif(4 * count, 0, 0.45), 4) + c(0, 0, 0.55, 0.55)

draw_boxes <- function(n) random_boxes(n / 4)

# Columns of class, score and box.
draw_detections <- function(n) {
  rbind(sample(-1:1, n / 6, replace = TRUE), stats::runif(n / 6), random_boxes(n / 6))
}

as_corners <- function(boxes) {
  boxes <- matrix(boxes, 4)
  boxes[c(1, 2, 1, 2), , drop = FALSE] + boxes[c(3, 4, 3, 4), ] * c(-1, -1, 1, 1) / 2
}

as_centers <- function(boxes) {
  rbind(cbind(diag(2), diag(2)) / 2, cbind(-diag(2), diag(2))) %*% matrix(boxes, 4)
}

# A row for each of `a`, and a column for each of `b`.
plain_iou <- function(a, b) {
  a <- matrix(a, 4)
  b <- matrix(b, 4)
  side <- function(i) pmax(outer(a[i + 2, ], b[i + 2, ], pmin) - outer(a[i, ], b[i, ], pmax), 0)
  area <- function(x) (x[3, ] - x[1, ]) * (x[4, ] - x[2, ])
  side(1) * side(2) / (outer(area(a), area(b), `+`) - side(1) * side(2))
}

# Whether each box is kept, when they come in order of rank.
plain_suppression <- function(boxes, classes, threshold) {
  is_kept <- rep(TRUE, length(classes))
  for (i in seq_along(classes)) {
    if (!is_kept[i]) next
    rivals <- which(is_kept & classes == classes[i] & seq_along(classes) > i)
    is_kept[rivals] <- plain_iou(boxes[, i], boxes[, rivals]) <= threshold
  }
  is_kept
}

# Both give the anchors as centres.
plain_decoding <- function(offsets, anchors, limit = Inf) {
  sizes <- anchors[3:4, ]
  growth <- exp(pmin(offsets[3:4, ], limit))
  as_corners(rbind(offsets[1:2, ] * sizes + anchors[1:2, ], growth * sizes))
}

plain_encoding <- function(boxes, anchors) {
  boxes <- as_centers(boxes)
  rbind((boxes[1:2, ] - anchors[1:2, ]) / anchors[3:4, ], log(boxes[3:4, ] / anchors[3:4, ]))
}
