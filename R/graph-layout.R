# A layered drawing of a graph, after Sugiyama. `sizes` has each node's extent along the flow and
# across it, `gap` is the room between ranks, and `page` the room for all. It gives the nodes'
# centres, the straight `links` that make up the edges, and the `scale` at which they fit.
layout_graph <- function(tables, sizes, gap, page) {
  count <- nrow(tables$nodes)
  from <- match(tables$edges$from, tables$nodes$id)
  to <- match(tables$edges$to, tables$nodes$id)
  graph <- with_waypoints(node_ranks(count, from, to), from, to)
  rank <- graph$rank
  links <- graph$links
  sizes <- rbind(sizes, matrix(0, length(rank) - count, 2))
  across <- place_across(rank, links, sizes[, 2] + 0.3)
  across <- across - mean(range(across - sizes[, 2] / 2, across + sizes[, 2] / 2))

  depth <- c(tapply(sizes[, 1], rank, max))
  strips <- fold_ranks(depth + gap, gap, max(2 * abs(across) + sizes[, 2]) + 0.5, page)
  along <- strips$along[rank]
  # A waypoint is a straight piece as long as its rank is deep.
  waypoints <- seq_along(rank)[-seq_len(count)]
  reach <- replace(sizes[, 1], waypoints, depth[rank[waypoints]]) / 2
  pieces <- data.frame(
    along0 = along[links$from] + reach[links$from], across0 = across[links$from],
    along1 = along[links$to] - reach[links$to], across1 = across[links$to],
    is_last = links$to <= count,
    label = replace(tables$edges$label[links$edge], links$from > count, "")
  )
  # Edges that leave one node with the same dim need it written only once.
  pieces$label[duplicated(paste(links$from, pieces$label))] <- ""
  shift <- strips$across[rank]
  straight <- data.frame(
    along0 = along - reach, across0 = across + shift, along1 = along + reach,
    across1 = across + shift, is_last = FALSE, label = ""
  )[waypoints, ]
  list(
    along = along[seq_len(count)], across = (across + shift)[seq_len(count)], scale = strips$scale,
    links = rbind(cut_at_folds(pieces, shift[links$from], shift[links$to], gap), straight)
  )
}

# Nodes come after their inputs. Each gets the rank just before that of its first user.
node_ranks <- function(count, from, to) {
  rank <- rep(1L, count)
  for (edge in order(to)) rank[[to[[edge]]]] <- max(rank[[to[[edge]]]], rank[[from[[edge]]]] + 1L)
  users <- split(to, factor(from, seq_len(count)))
  for (node in rev(which(lengths(users) > 0))) rank[[node]] <- min(rank[users[[node]]]) - 1L
  rank
}

# An edge gets a waypoint in each rank that it passes, so that it goes round the nodes there.
with_waypoints <- function(rank, from, to) {
  spans <- rank[to] - rank[from]
  edge <- rep(seq_along(from), spans)
  step <- sequence(spans)
  is_last <- step == spans[edge]
  ends <- replace(to[edge], !is_last, length(rank) + seq_len(sum(!is_last)))
  starts <- ifelse(step == 1, from[edge], c(NA, ends)[seq_along(ends)])
  list(
    rank = c(rank, (rank[from[edge]] + step)[!is_last]),
    links = data.frame(from = as.integer(starts), to = ends, edge = edge)
  )
}

# Rank by rank, nodes move as near to the mean of their neighbours as their widths allow.
place_across <- function(rank, links, widths) {
  members <- split(seq_along(rank), rank)
  across <- numeric(length(rank))
  sweep <- function(ranks, moved, fixed) {
    by_rank <- split(seq_along(moved), factor(rank[moved], seq_along(members)))
    for (r in ranks) {
      nodes <- members[[r]]
      used <- by_rank[[r]]
      wanted <- c(tapply(across[fixed[used]], factor(moved[used], nodes), mean))
      wanted[is.na(wanted)] <- across[nodes][is.na(wanted)]
      nodes <- nodes[order(wanted)]
      packed <- cumsum(widths[nodes]) - widths[nodes] / 2
      across[nodes] <<- stats::isoreg(sort(wanted) - packed)$yf + packed
    }
  }
  for (pass in 1:2) {
    sweep(seq_along(members), links$to, links$from)
    sweep(rev(seq_along(members)), links$from, links$to)
  }
  across
}

# A deep network is folded into strips side by side, like columns of text, if that makes it larger.
fold_ranks <- function(depths, gap, width, page) {
  counts <- seq_along(depths)
  lengths <- sum(depths) / counts + (counts > 1) * (max(depths) + gap)
  scales <- pmin(page[[1]] / lengths, page[[2]] / (width * counts))
  count <- if (scales[[1]] >= 0.5) 1 else which.max(scales)
  middle <- cumsum(depths) - depths / 2
  strip <- floor(middle / sum(depths) * count)
  along <- stats::ave(depths, strip, FUN = cumsum) - depths / 2
  length <- max(along + depths / 2)
  list(
    along = along - length / 2, across = (strip - (count - 1) / 2) * width,
    scale = min(1, page[[1]] / (length + (count > 1) * gap), page[[2]] / (width * count))
  )
}

# A link that crosses a fold leaves one strip as a stub, and enters the next as another.
cut_at_folds <- function(links, shift0, shift1, gap) {
  is_cut <- shift0 != shift1
  middle <- (links$across0 + links$across1) / 2
  links$across0 <- links$across0 + shift0
  links$across1 <- links$across1 + shift1
  leaving <- entering <- links[is_cut, ]
  leaving[c("along1", "across1")] <- list(leaving$along0 + gap, (middle + shift0)[is_cut])
  entering[c("along0", "across0")] <- list(entering$along1 - gap, (middle + shift1)[is_cut])
  leaving$is_last[] <- FALSE
  entering$label[] <- ""
  rbind(links[!is_cut, ], leaving, entering)
}
