# Which rows mx.fit() trains on, and which pick the epoch.

# The `data` and the `label` to `train` on and of any rows that are `held` out, the `folds` of the
# former if the members hold those out, the user's `validation.rows`, and a `record` of all that.
split_samples <- function(given, used, target, encoding, members, settings, start) {
  if (is.null(settings[["validation"]]) && members == 1) settings$validation <- 0.1
  survey <- survey_rows(given$x, used, encoding)
  keys <- survey$keys + colSums(target$y * sqrt(1 + seq_len(nrow(target$y))))
  split <- if (is.null(given$validation.rows)) {
    is_classifier <- !is.null(encoding$outcome$levels)
    draw_split(target$y[1, ], is_classifier, survey, settings[["validation"]], members)
  } else {
    own_split(used %in% given$validation.rows)
  }
  if (!is.null(start$split)) {
    split <- continue_split(split, keys, start$split, !is.null(given$validation.rows))
  }
  record <- split_record(split, keys)
  is_free <- is.null(given$validation.rows) && !any(keys %in% start$split$keys)
  if (is_free && is_frequency_table(survey$keys, keys, target$y, given$weights[used])) {
    split <- split_counts(given$weights[used], settings[["validation"]], members)
    record$fold[] <- 0L
  }
  part <- function(at, weights, folds = NULL) {
    label <- samples_at(target$label, at)
    if (!is.null(weights)) label[nrow(label) - 2, ] <- weights / mean(weights)
    if (!is.null(folds)) label[nrow(label), ] <- folds
    list(data = network_inputs(given$x, used[at], encoding), label = label)
  }
  list(
    train = part(split$train, split$train_counts, split$folds),
    held = if (length(split$held) > 0) part(split$held, split$held_counts),
    folds = split$folds, is_random = is.null(given$validation.rows), record = record,
    validation.rows = used[setdiff(split$held, split$train)]
  )
}

# Whether the rows are the cells of a table of counts, as as.data.frame(Titanic) is: the same
# predictors come with each class, once or a few times, and the weights say how often.
is_frequency_table <- function(predictor_keys, keys, y, weights) {
  if (length(unique(weights)) < 2 || nrow(y) > 1 || length(keys) > 8 * length(unique(keys))) {
    return(FALSE)
  }
  cells <- predictor_keys[!duplicated(keys)]
  has_other_class <- duplicated(cells) | duplicated(cells, fromLast = TRUE)
  mean(has_other_class) >= 0.5 && length(unique(c(y))) <= max(length(cells) / 4, 20)
}

# Holding out a row of such a table would score a member on just the class that it never saw. So the
# cases that each row counts are dealt out instead, as if each had a row.
# Rows then repeat in the split.
split_counts <- function(weights, share, members) {
  left <- if (all(weights == round(weights))) weights else round(weights / min(weights))
  left <- pmin(left, .Machine$integer.max)
  take <- function(share) {
    taken <- stats::qbinom(pmin(uniform_draws(length(left)), 1 - 1e-7), left, share)
    left <<- left - taken
    taken
  }
  if (!is.null(share)) {
    held <- take(share)
    return(list(
      train = which(left > 0), train_counts = left[left > 0],
      held = which(held > 0), held_counts = held[held > 0]
    ))
  }
  counts <- vapply(1 / (members:2), take, weights)
  counts <- cbind(counts, left)
  has_cases <- counts > 0
  list(
    train = row(counts)[has_cases], train_counts = counts[has_cases], held = integer(),
    folds = col(counts)[has_cases]
  )
}

# A split has positions among the used rows: those to `train` on and those that are `held` out from
# all members. With none of the latter, each member may hold out one of the `folds` of the former.
own_split <- function(is_held) {
  if (!any(is_held)) mx_abort("None of the `validation.rows` is among the rows that are used.")
  if (all(is_held)) mx_abort("`validation.rows` leaves no row to train on.")
  list(train = which(!is_held), held = which(is_held))
}

# The error on one row with a typo could outweigh all the others, and pick the first epoch. So the
# few rows with a wild predictor are never held out.
draw_split <- function(strata, is_classifier, survey, share, members) {
  rows <- seq_along(strata)
  usual <- if (mean(survey$is_wild) > 0.05) rows else rows[!survey$is_wild]
  original <- original_rows(survey, strata)
  dealt <- usual[original[usual] == usual]
  if (is.null(share)) {
    folds <- replace(integer(length(rows)), dealt, deal_folds(strata[dealt], members))[original]
    return(list(train = rows, held = integer(), folds = folds))
  }
  held <- which(original %in% dealt[validation_rows(strata[dealt], share, is_classifier)])
  list(train = setdiff(rows, held), held = held)
}

# For each row, the first of its copies. Copies, as in a bootstrap sample, are held out together, or
# learning them by heart would score well. Where most rows are copies, the predictors usually just
# take few values, unless one is continuous and the target is repeated with it.
original_rows <- function(survey, strata) {
  original <- match(survey$keys, survey$keys)
  is_first <- original == seq_along(original)
  are_copies <- mean(is_first) >= 0.4 || sum(is_first) >= 20 &&
    mean(strata == strata[original]) > 0.95 && survey$is_continuous(which(is_first))
  if (are_copies) original else seq_along(original)
}

uniform_draws <- function(count) {
  as.vector(as.array(mx.runif(count, ctx = mx.cpu())))
}

# Evenly spaced in the order of `values`, from a random start. Each class keeps a row to train on.
validation_rows <- function(values, share, is_classifier) {
  count <- min(round(length(values) * share), length(values) - 1)
  if (count == 0) {
    return(integer())
  }
  draws <- uniform_draws(length(values) + 1)
  sorted <- order(values, draws[-1])
  rows <- sorted[floor((seq_len(count) - 1 + draws[[1]]) * length(values) / count) + 1]
  if (is_classifier) {
    is_lost <- !values[rows] %in% values[-rows] & !duplicated(values[rows])
    rows <- rows[!is_lost]
  }
  sort(rows)
}

# Each run of `count` rows, in the order of `values`, has one in every fold.
deal_folds <- function(values, count) {
  places <- seq_along(values) - 1L
  shuffled <- order(places %/% count, uniform_draws(length(values)))
  folds <- integer(length(values))
  folds[order(values, uniform_draws(length(values)))[shuffled]] <- places %% as.integer(count) + 1L
  folds
}

# For each row, whether a predictor `is_wild`, and one of the `keys` that tell its predictors from
# those of other rows, wherever it stands in a table. `is_continuous(at)` is whether one predictor
# alone tells most of those rows apart.
survey_rows <- function(x, rows, encoding) {
  if (is_streamed(encoding)) {
    return(survey_unread(network_inputs(x, rows, encoding)))
  }
  survey <- by_chunks(rows, function(rows) {
    inputs <- matrix(network_inputs(x, rows, encoding), ncol = length(rows))
    inputs[inputs == missing_mark] <- 0
    is_wild <- abs(inputs) > c(encoding$limit, encoding$undamped$limit)
    rbind(colSums(inputs * cos(seq_len(nrow(inputs)))), colSums(is_wild))
  })
  list(keys = survey[1, ], is_wild = survey[2, ] > 0, is_continuous = function(at) {
    at <- utils::head(at, 200)
    inputs <- matrix(network_inputs(x, rows[at], encoding), ncol = length(at))
    any(apply(inputs, 1, function(values) mean(!duplicated(values))) > 0.8)
  })
}

# The position of each key among the `earlier` ones, where equal keys are paired in their order.
match_keys <- function(keys, earlier) {
  numbered <- function(keys) {
    sorted <- order(keys)
    turn <- integer(length(keys))
    turn[sorted] <- seq_along(keys) - match(keys[sorted], keys[sorted])
    complex(real = keys, imaginary = turn)
  }
  match(numbered(keys), numbered(earlier))
}

# The `split` for going on from an `earlier` one, so that no member is scored on a row that it has
# trained on. `fold` has, for each used row, the member that held it out, 0 for none, or -1 for all.
continue_split <- function(split, keys, earlier, is_own) {
  holds_out <- function(split) length(split$held) > 0 || any(split$folds > 0)
  asked <- split
  before <- earlier$fold[match_keys(keys, earlier$keys)]
  is_known <- !is.na(before)
  if (!is.null(split$folds)) {
    is_bound <- is_known & before >= 0
    split$folds[is_bound] <- before[is_bound]
  } else if (length(split$held) > 0 && !is_own) {
    split$held <- sort(c(which(before == -1), split$held[!is_known[split$held]]))
    split$train <- setdiff(seq_along(keys), split$held)
  }
  if (holds_out(asked) && !holds_out(split)) {
    split$folds <- NULL
    mx_warn(class = "validation", "`start` was trained on all these rows, so none is held out.")
  }
  split
}

# What continue_split() needs of a fit.
split_record <- function(split, keys) {
  fold <- if (is.null(split$folds)) integer(length(keys)) else split$folds
  list(keys = keys, fold = replace(fold, split$held, -1L))
}
