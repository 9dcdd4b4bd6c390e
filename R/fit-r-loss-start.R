# What mx.fit() finds out about a loss that is written in R, by trying it: where it is defined, the
# best constant prediction, and how far a step must go to matter. A *sample* has the matrix `y` with
# a sample in each row, `weights` that add up to 1, and the `offset` of each row.

# Completes the outcome: see fit-r-loss.R. `y` is from target_matrix().
learn_r_loss <- function(f, y, weights, offset, outcome) {
  all <- list(
    y = t(r_loss$label(y, outcome)), weights = weights / sum(weights),
    offset = rep_len(offset, ncol(y))
  )
  sample <- small_sample(all, min(max(8000 / outcome$outputs, 100), 1000))
  probe <- sample_at(sample, round(seq(1, nrow(sample$y), length.out = nominal_rows)))
  plain_loss(f, probe$y, matrix(0.5, nominal_rows, outcome$outputs), outcome)
  outcome[c("formula", "count")] <- list(trace_loss(f, outcome, ncol(y)), ncol(y))
  outcome$links <- rep("identity", outcome$outputs)
  start <- first_guess(sample, outcome)
  spread <- 1 + 0.1 * matrix(sin(seq_len(nominal_rows * outcome$outputs)), nominal_rows)
  nearby <- spread * rep(replace(start, start == 0, 0.1), each = nominal_rows)
  check_traced_loss(f, probe$y, nearby, outcome)
  twice <- rep(seq_len(nominal_rows), 2)
  is_total <- is_close(
    plain_loss(f, probe$y[twice, , drop = FALSE], nearby[twice, , drop = FALSE], outcome),
    2 * plain_loss(f, probe$y, nearby, outcome)
  )

  outcome$shares <- term_shares(term_means(start, sample, outcome), outcome)
  outcome$links <- choose_links(start, sample, outcome)
  start[outcome$links == "log"] <- log(pmax(start[outcome$links == "log"], 1e-3))
  start[outcome$links == "logit"] <- 0
  outcome <- c(outcome, best_constant(start, sample, outcome), list(is_total = is_total))
  outcome$bias <- double(outcome$outputs)
  outcome$means <- checked_means(all, outcome)
  check_shares_are_fixed(sample, outcome)
  outcome$is_direct <- is_least_at_target(sample, outcome)
  if (!is.null(outcome$levels)) outcome$classes <- class_rule(outcome)
  outcome
}

sample_at <- function(sample, rows) lapply(sample, rows_at, as.double(rows))

# About `size` rows that stand for all. Equal rows are merged first, so rare values keep a place.
small_sample <- function(all, size) {
  keys <- c(all$y %*% sqrt(1 + seq_len(ncol(all$y)))) + pi * all$offset
  distinct <- sort(unique(keys))
  weights <- c(rowsum(all$weights, match(keys, distinct)))
  chances <- pmin(size / 2 * (weights + 1 / length(distinct)), 1)
  if (length(distinct) <= size) chances[] <- 1
  taken <- which(diff(floor(c(0, cumsum(chances)) + 0.5)) > 0)
  # A lone row would lose a dimension in the function's subscripts.
  if (length(taken) == 1) taken <- c(taken, taken)
  weights <- weights[taken] / chances[taken]
  replace(sample_at(all, match(distinct[taken], keys)), "weights", list(weights / sum(weights)))
}

# The terms of all the sample's rows at each row of `centers`, which are on the scale of the links.
terms_at <- function(centers, sample, outcome) {
  rows <- seq_len(nrow(sample$y))
  link <- centers[rep(seq_len(nrow(centers)), each = length(rows)), , drop = FALSE]
  link[, 1] <- link[, 1] + sample$offset
  loss_terms(sample$y[rep(rows, nrow(centers)), , drop = FALSE], linked(link, outcome), outcome)
}

term_means <- function(center, sample, outcome) {
  c(sample$weights %*% terms_at(matrix(center, 1), sample, outcome))
}

# Rows by centers.
losses_at <- function(centers, sample, outcome) {
  matrix(terms_at(centers, sample, outcome) %*% outcome$shares, ncol = nrow(centers))
}

# The best of a few constants that suit most losses.
first_guess <- function(sample, outcome) {
  count <- outcome$outputs
  middle <- apply(sample$y - sample$offset, 2, weighted_quantile, sample$weights, 0.5)
  guesses <- list(
    0, 0.5, 1, seq_len(count), middle, c(middle[[1]], rep(1, count)), -1, 2 * max(sample$y)
  )
  guesses <- lapply(guesses, function(guess) as.double(rep_len(guess, count)))
  means <- lapply(guesses, term_means, sample, outcome)
  values <- vapply(means, overall_loss, 0, outcome)
  # At a perfect fit, the root of a mean has no slope to tell which way is better.
  is_usable <- is.finite(values) & vapply(means, function(x) !anyNA(term_shares(x, outcome)), NA)
  if (!any(is_usable)) abort_undefined_loss(sample, guesses[[3]], outcome)
  guesses[is_usable][[which.min(values[is_usable])]]
}

abort_undefined_loss <- function(sample, center, outcome) {
  row <- which.min(is.finite(rowSums(terms_at(matrix(center, 1), sample, outcome))))
  mx_abort(sprintf(
    paste(
      "`loss` is not finite at any constant prediction that was tried, as where `y` is %s and",
      "`prediction` is %s. Look for an overflow, the logarithm of 0, or a division by it."
    ),
    toString(signif(sample$y[row, ], 4), 60),
    toString(signif(linked(matrix(center, 1), outcome), 4), 60)
  ))
}

checked_means <- function(all, outcome) {
  means <- term_means(outcome$center, all, outcome)
  if (!all(is.finite(means))) abort_undefined_loss(all, outcome$center, outcome)
  means
}

# The slope of the function's result by each term that training can change.
term_shares <- function(means, outcome) {
  slopes <- mx.grad(overall_function(outcome))(means)
  slopes[!reads_prediction(lapply(seq_along(means), outcome$formula$terms$get.output))] <- 0
  slopes / max(abs(slopes))
}

# Only then does the least sum of the rows' losses give the least result.
check_shares_are_fixed <- function(sample, outcome) {
  for (step in c(0, -0.5, 0.3)) {
    center <- outcome$center + step * outcome$scale * cos(seq_len(outcome$outputs))
    shares <- term_shares(term_means(center, sample, outcome), outcome)
    if (!anyNA(shares) && !is_close(shares, outcome$shares)) {
      mx_abort(class = "unsupported", paste(
        "`loss` combines its sum() or mean() of the rows in a way that no loss for each row",
        "matches, as a ratio or a product of two does. It may add them up, and take a rising",
        "function of that."
      ))
    }
  }
}

# Nothing would keep a network's output within the range where the loss is defined.
choose_links <- function(start, sample, outcome) {
  has_offset <- !is.null(outcome[["offset"]])
  sample$offset <- 0
  # log1p() is defined a little below 0, which a target that is never negative has no need of.
  tried <- c(-0.01, if (all(sample$y >= 0)) -2 else -0.01, 0.5, 1.01, 2)
  links <- vapply(seq_along(start), function(i) {
    centers <- matrix(start, length(tried), length(start), byrow = TRUE)
    centers[, i] <- tried
    is_defined <- !is.na(colSums(losses_at(centers, sample, outcome)))
    if (all(is_defined[1:2]) || start[[i]] < 0 || !is_defined[[3]]) {
      "identity"
    } else if (any(is_defined[4:5])) {
      "log"
    } else {
      "logit"
    }
  }, "")
  if (has_offset && links[[1]] != "identity") {
    mx_abort(paste(
      "An offset is added to `prediction`, so `loss` must be defined for any. Write it for the",
      "logarithm or the logit, as in `exp(prediction) - y * prediction`."
    ))
  }
  links
}

# The `center`, the `scale` and the `unit`, by searching along one output at a time. That needs no
# gradient, which a kink or an overflow would mislead, and the same trials tell the scale.
best_constant <- function(center, sample, outcome) {
  steps <- 2^(min(floor(log2(max(abs(sample$y), 1e-15))) - 20, -30):50)
  scale <- gains <- double(length(center))
  for (round in seq_len(max(60 %/% length(center), 2))) {
    before <- center
    for (i in seq_along(center)) {
      centers <- matrix(center, 2 * length(steps) + 1, length(center), byrow = TRUE)
      centers[, i] <- centers[, i] + c(0, steps, -steps)
      losses <- losses_at(centers, sample, outcome)
      found <- search_line(losses, sample$weights, steps, max(gains[-i], 0))
      center[[i]] <- center[[i]] + found$move
      if (abs(center[[i]]) >= last(steps)) abort_bottomless()
      if (found$gain > 0) scale[[i]] <- found$scale
      gains[[i]] <- found$gain
    }
    if (identical(center, before)) break
  }
  # A logarithm or a logit has units of its own.
  scale <- ifelse(outcome$links == "identity", scale, pmin(scale, 2))
  check_scales(center, scale)
  list(center = center, scale = scale, unit = if (max(gains) > 0) max(gains) else 1)
}

# `losses` has a column for the center, one for each of `steps` up, and one for each down. The
# `gain` is what the rows would gain if each took a step in its own direction, and the `scale` is
# the step that brings most of that. For squared errors it is about their standard deviation.
search_line <- function(losses, weights, steps, other_gain) {
  changes <- losses[, -1, drop = FALSE] - losses[, 1]
  changes[!is.finite(changes)] <- Inf
  changes[abs(changes) <= 1e-11 * abs(losses[, 1])] <- 0
  up <- seq_along(steps)
  gains <- c(weights %*% pmax(-pmin(changes[, up], changes[, -up]), 0))
  gains <- gains[seq_len(first_peak(gains))]
  gain <- last(gains)
  falls <- -c(weights %*% changes)
  sides <- list(falls[up], falls[-up])
  peaks <- vapply(sides, first_peak, 0)
  side <- which.max(c(sides[[1]][[peaks[[1]]]], sides[[2]][[peaks[[2]]]]))
  falls <- sides[[side]][peaks[[side]] + 0:1]
  # The shortest move that is nearly the best. A loss may level off and never rise again, as the
  # negative binomial's does in its size, and then what the other outputs gain tells what is near.
  levels_off <- isTRUE(falls[[2]] > 0.98 * falls[[1]])
  enough <- falls[[1]] - if (levels_off) 0.02 * max(gain, other_gain) else 1e-3 * gain
  list(
    move = if (enough > 0) c(1, -1)[[side]] * steps[[which.max(sides[[side]] >= enough)]] else 0,
    gain = gain, scale = steps[[which.max(gains >= 0.8 * gain)]]
  )
}

# Where positive `values` first stop growing. Those further out may be rounding errors.
first_peak <- function(values) {
  which.max(c(values[-length(values)] > 0 & values[-1] < 1.1 * values[-length(values)], TRUE))
}

abort_bottomless <- function() {
  mx_abort(paste(
    "`loss` has no least value: it keeps falling as `prediction` moves away. A log-likelihood",
    "needs a minus sign, and the probabilities of classes must be made to add up to 1."
  ))
}

check_scales <- function(center, scale) {
  if (any(scale == 0)) {
    mx_abort(if (length(scale) > 1) {
      sprintf(
        "No row's `loss` gains from a change in column %d of `prediction`. %s",
        which.min(scale), "Does it need fewer `outputs`?"
      )
    } else {
      "No row's `loss` gains from a change in `prediction`, so there is nothing to learn."
    })
  }
  if (any(abs(center) > 1e5 * scale)) {
    mx_abort(sprintf(
      "Predictions near %s would differ too little for single precision. %s",
      format(center[[which.max(abs(center) / scale)]]), "Subtract that from the target."
    ))
  }
}

is_least_at_target <- function(sample, outcome) {
  if (!is.null(outcome$levels) || outcome$is_censored || outcome$width != outcome$outputs) {
    return(FALSE)
  }
  y <- sample$y
  loss_at <- function(shift) loss_terms(y, y + shift, outcome) %*% outcome$shares
  step <- 0.01 * (abs(y) + rep(colMeans(abs(y)), each = nrow(y)))
  own <- loss_at(0)
  is_least <- own <= pmin(loss_at(step), loss_at(-step)) + 1e-9 * abs(own)
  any(is_least & is.finite(own), na.rm = TRUE) && all(is_least, na.rm = TRUE)
}

# For a negative log-likelihood, the `sharpness` that makes exp(-sharpness * loss) the probability
# of each class. For scores that favour their class, the `threshold` of a lone one. Otherwise NULL.
class_rule <- function(outcome) {
  count <- outcome$outputs
  link <- matrix(sin(seq_len(8 * count)^2), count) * outcome$scale + outcome$center
  losses <- class_losses(linked(t(link), outcome), outcome)
  if (isTRUE(all(losses > 0 & losses < Inf))) {
    excess <- function(log_sharpness) rowSums(exp(-exp(log_sharpness) * losses)) - 1
    first <- function(x) excess(x)[[1]]
    root <- stats::uniroot(first, c(-1, 1), extendInt = "downX", tol = 1e-10)$root
    if (all(abs(excess(root)) < 1e-6)) {
      return(list(sharpness = exp(root)))
    }
  }
  if (count == 1 && length(outcome$levels) == 2) {
    return(score_threshold(outcome))
  }
  if (count == length(outcome$levels)) {
    raised <- class_losses(linked(0.5 * diag(count), outcome), outcome)
    if (identical(max.col(-t(raised), "first"), seq_len(count))) list(threshold = 0)
  }
}

score_threshold <- function(outcome) {
  points <- c(-0.5, 0, 0.25, 0.75, 1, 1.5)
  losses <- class_losses(matrix(points), outcome)
  rises <- function(class, from, to) {
    isTRUE(losses[points == from, class] < losses[points == to, class])
  }
  if (!rises(1, 0.25, 0.75) || !rises(2, 0.75, 0.25)) {
    return(NULL)
  }
  if (rises(1, -0.5, 0)) list(threshold = 0) else if (!rises(2, 1.5, 1)) list(threshold = 0.5)
}
