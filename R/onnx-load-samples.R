# Whether an imported network has independent samples along its inputs' first ONNX dimension, as
# predict() and the trainers suppose. The batch is followed through every layer, and whatever is not
# known to keep the samples apart sets `importing$is_mixed`. A value has
#   rounds  how often its batch axis runs through the samples: [5, N] reshaped to [5 N] does so five
#           times, and [N, 5] once. NULL fits any number, as for a constant that was broadcast,
#   counts_samples  whether its elements come from the size of the batch, or from places in it,
#   step    for indices, if each is `step` times its sample's place, plus a rest that is the same
#           for all samples and not negative. `first_step` is that of the first along the last axis.

has_samples <- function(inputs, outputs) {
  leads_with_batch <- function(x) {
    identical(batch_axes(x), 1L) && is_one_round(x) && !isTRUE(x$counts_samples)
  }
  !importing$is_mixed && all(vapply(c(inputs, outputs), leads_with_batch, NA))
}

# They count from 1.
batch_axes <- function(x) {
  free <- which(is_free(x$dims))
  free[vapply(x$dims[free], has_batch, NA, USE.NAMES = FALSE)]
}

rounds_of <- function(x) c(x$rounds, 1)[[1]]

is_one_round <- function(x) same_extents(rounds_of(x), 1)

# What each sample has of an extent, or NULL unless that is a whole multiple of the batch size.
sample_share <- function(extent) {
  # Inputs are cut only if they have equally many samples, so the larger of two batches is either.
  words <- formula_words(extent)
  if (all(words == "pmax" | vapply(words, has_batch, NA))) {
    return(1)
  }
  monomial <- monomial_of(extent)
  is_batch <- vapply(monomial$leaves, has_batch, NA)
  if (sum(is_batch) == 1) simplest(spell_monomial(monomial$leaves[!is_batch], monomial$factor))
}

# For work in which the elements along `axes` affect each other. If the inputs' samples are among
# them, they are not samples at all, and predict() must not cut them into batches.
note_mixing <- function(x, axes) {
  if (has_batch(x$dims[axes + 1])) importing$is_mixed <- TRUE
}

# For each new layer.
follow_samples <- function(value, op, inputs) {
  if (importing$is_mixed || length(value$sources) == 0) {
    return()
  }
  batched <- Filter(function(x) length(batch_axes(x)) > 0, inputs)
  # take_value() has seen to it that each sample looks its own elements up.
  is_lookup <- op == "take" && length(batched) == 2
  counted <- if (is_lookup) inputs[1] else inputs
  value$counts_samples <- any(unlist(lapply(counted, function(x) x$counts_samples)))
  if (value$type %in% c("int32", "int64")) value$step <- layer_step(op, inputs)
  is_apart <- follow_rounds(value, op, if (is_lookup) batched[2] else batched)
  # Once such numbers are reals, they are part of an answer.
  if (!is_apart || value$counts_samples && is_real_type(value$type)) importing$is_mixed <- TRUE
}

# Gives whether each element of `value` still belongs to one sample.
follow_rounds <- function(value, op, batched) {
  at <- batch_axes(value)
  if (length(at) != 1) {
    return(length(at) == 0 && length(batched) == 0)
  }
  share <- sample_share(value$dims[[at]])
  rounds <- unique(unlist(lapply(batched, function(x) x$rounds)))
  if (is.null(share) || length(rounds) > 1) {
    return(FALSE)
  }
  if (op == "Reshape" && length(batched) == 1) {
    rounds <- reshaped_rounds(batched[[1]], value, share)
    if (is.null(rounds)) {
      return(FALSE)
    }
  }
  value$rounds <- if (!is.null(rounds)) spell_extents(rounds)
  TRUE
}

# Memory runs through the samples as often as before. NULL if another axis now cuts across them.
reshaped_rounds <- function(x, value, share) {
  before <- function(x) reckon(prod(x$dims[seq_len(batch_axes(x) - 1)]))
  rounds <- reckon(rounds_of(x) * before(x) / before(value))
  if (is_whole_extent(rounds) && is_whole_extent(reckon(share / rounds))) rounds
}

is_whole_extent <- function(extent) !is.null(monomial_of(spell_extents(extent)))

# Lookups along the batch.

step_of <- function(x) {
  if (!has_items(x)) x$step else if (isTRUE(all(known_extents(x$items) >= 0))) 0
}

layer_step <- function(op, inputs) {
  steps <- lapply(inputs, step_of)
  if (op %in% c("Reshape", "transpose", "broadcast_to", "Cast")) {
    steps[[1]]
  } else if (op == "broadcast_add" && all(lengths(steps) == 1)) {
    reckon(steps[[1]] + steps[[2]])
  } else if (op == "broadcast_mul") {
    c(scaled_step(steps[[1]], inputs[[2]]$items), scaled_step(steps[[2]], inputs[[1]]$items))[1]
  }
}

scaled_step <- function(step, factor) {
  if (length(step) == 1 && length(factor) == 1 && is_whole_extent(factor) && !has_batch(factor)) {
    reckon(step * factor)
  }
}

# Whether indices of this `step` stay within their own sample's part of an axis. A rest that left it
# would put the last sample's index out of range, which is an error.
steps_by_sample <- function(x, axis, step) {
  share <- if (identical(batch_axes(x), as.integer(axis + 1))) sample_share(x$dims[[axis + 1]])
  !is.null(step) && !is.null(share) && is_one_round(x) && same_extents(step, share)
}

# Whether each place along the batch axis belongs to the same sample in both.
are_aligned <- function(a, b) {
  layout <- function(x) {
    at <- batch_axes(x)
    list(at, lapply(x$dims[at], sample_share), spell_extents(rounds_of(x)))
  }
  identical(layout(a), layout(b))
}
