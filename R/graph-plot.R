#' @param x A symbol.
#' @param main A title.
#' @param ... Passed to [title()].
#' @rdname graph.viz
#' @export
plot.Rcpp_MXSymbol <- function(x, shape = NULL, direction = "TD", main = NULL, ...) {
  plot_graph(graph_tables(x, shape), check_direction(direction), main, ...)
  invisible(x)
}

# Lengths are in inches at full size, `along` the flow of data and `across` it.
plot_graph <- function(tables, direction, main = NULL, ...) {
  old <- graphics::par(mar = c(0.5, 0.5, if (is.null(main)) 0.5 else 3, 0.5), xpd = NA)
  on.exit(graphics::par(old))
  graphics::plot.new()
  is_upright <- direction %in% c("TB", "BT")
  extents <- function(labels, margin) {
    sizes <- cbind(graphics::strheight(labels, "inches"), graphics::strwidth(labels, "inches"))
    (1.1 * sizes + margin)[, if (is_upright) 1:2 else 2:1, drop = FALSE]
  }
  sizes <- extents(tables$nodes$label, 0.2) * ifelse(tables$nodes$shape == "ellipse", 1.2, 1)
  gap <- 0.35 + max(0, 0.8 * extents(tables$edges$label[nzchar(tables$edges$label)], 0)[, 1])
  page <- graphics::par("pin")
  layout <- layout_graph(tables, sizes, gap, if (is_upright) rev(page) else page)

  span <- c(-1, 1) / 2 / layout$scale
  graphics::plot.window(span * page[[1]], span * page[[2]], xaxs = "i", yaxs = "i")
  to_page <- function(along, across) {
    along <- if (direction %in% c("TB", "RL")) -along else along
    if (is_upright) list(x = across, y = along) else list(x = along, y = -across)
  }
  draw_links(layout$links, to_page, layout$scale)
  half <- lapply(to_page(sizes[, 1] / 2, sizes[, 2] / 2), abs)
  draw_nodes(tables$nodes, to_page(layout$along, layout$across), half, layout$scale)
  graphics::title(main = main, ...)
}

draw_links <- function(links, to_page, scale) {
  if (nrow(links) == 0) {
    return()
  }
  from <- to_page(links$along0, links$across0)
  to <- to_page(links$along1, links$across1)
  width <- max(scale, 0.4)
  graphics::segments(from$x, from$y, to$x, to$y, col = "gray45", lwd = width)
  # arrows() refuses the short lines of a large graph, so the heads are triangles.
  angle <- atan2(to$y - from$y, to$x - from$x)[links$is_last]
  head <- function(tip, project) {
    c(rbind(tip, tip - 0.11 * project(angle - 0.35), tip - 0.11 * project(angle + 0.35), NA))
  }
  graphics::polygon(
    head(to$x[links$is_last], cos), head(to$y[links$is_last], sin),
    col = "gray45", border = NA
  )
  is_shown <- nzchar(links$label)
  if (any(is_shown)) {
    middle <- Map(function(from, to) (from + to)[is_shown] / 2, from, to)
    draw_dims(middle, links$label[is_shown], 0.8 * scale)
  }
}

# On a patch of the background, which hides the line.
draw_dims <- function(at, labels, cex) {
  width <- graphics::strwidth(labels, cex = cex) / 2
  height <- graphics::strheight(labels, cex = cex) * 0.75
  graphics::rect(
    at$x - width, at$y - height, at$x + width, at$y + height,
    col = sub("^transparent$", "white", graphics::par("bg")), border = NA
  )
  graphics::text(at, labels = labels, cex = cex, col = "gray25")
}

draw_nodes <- function(nodes, centre, half, scale) {
  turn <- seq(0, 2 * pi, length.out = 40)
  outlines <- list(
    x = list(box = c(-1, 1, 1, -1, NA), ellipse = c(cos(turn), NA)),
    y = list(box = c(-1, -1, 1, 1, NA), ellipse = c(sin(turn), NA))
  )
  points <- Map(function(outline, centre, half) {
    unlist(Map(function(unit, at, size) at + unit * size, outline[nodes$shape], centre, half))
  }, outlines, centre, half)
  graphics::polygon(points, col = nodes$color, border = "gray30", lwd = max(scale, 0.4))
  # Devices round the sizes of small fonts, so the text is measured again.
  room <- 1.9 * half$x / graphics::strwidth(nodes$label, cex = scale)
  graphics::text(centre, labels = nodes$label, cex = scale * min(1, room))
}
