# Training as one rank of a job: its share of the data, and keeping in step with the others.

# Where every rank has the same batches, each takes its own rows of them. Otherwise each takes the
# whole of its own. The sources gain `is_split`, and `job_rows`, the rows of all the ranks' batches.
share_sources <- function(sources, job) {
  if (is.null(job)) {
    return(sources)
  }
  if (!job_agrees(job, sources$levels)) {
    mx_abort("The ranks' labels have different classes. Make `y` a factor with the same levels.")
  }
  if (!job_agrees(job, is.null(sources$eval))) mx_abort("Only some ranks have `eval.data`.")
  sources$train <- share_source(sources$train, job)
  if (!sources$train$is_split) check_own_data_is_meant()
  if (!is.null(sources$eval)) {
    # Scoring a row on every rank does not change its mean.
    may_split <- !native$job_any(batch_size_of(sources$eval) < job$size)
    sources$eval <- share_source(sources$eval, job, may_split)
  }
  sources
}

# Different data is usually a mistake: each rank has sampled its own split, and so trains on rows
# that the others test on.
check_own_data_is_meant <- function() {
  if (!native$job_any(rank_use$was_read)) {
    mx_abort(paste(
      "The ranks have different training data. If the script samples or shuffles its rows, call",
      "set.seed() before it does, or each rank trains on what another holds out. To give each",
      "rank its own part, choose that by `mx.kv.create(\"dist_sync\")$rank`."
    ))
  }
}

share_source <- function(source, job, may_split = TRUE) {
  own <- source_position(source)
  position <- job_broadcast(job, own)
  random <- common_random(job)
  source$is_split <- may_split && has_common_batches(source, job, position, random)
  seek_source(source, if (source$is_split) position else own)
  if (source$is_split) source <- own_rows(source, job, random)
  source$job_rows <- sum(unlist(job_gather(job, batch_size_of(source))))
  source
}

# Ranks seldom have the same seed, so they are compared in rank 0's order. An iterator of the user's
# is not reset again without need, since it may count its epochs.
has_common_batches <- function(source, job, position, random) {
  seen <- job_gather(job, lapply(source$first_batch, fingerprint))
  if (length(unique(seen)) == 1 && length(seen[[1]]) > 0) {
    return(TRUE)
  }
  seek_source(source, position)
  job_agrees(job, random$use(batch_fingerprints(source)))
}

# Two splits may begin alike, so arrays in memory are compared whole. Files take too long for that.
batch_fingerprints <- function(source) {
  is_in_memory <- !is.null(source$handle) && inherits(source$iter, "Rcpp_MXArrayDataIter")
  fingerprints <- list()
  source$iter$reset()
  while ((is_in_memory || length(fingerprints) == 0) && has_next_batch(source$iter)) {
    fingerprints[[length(fingerprints) + 1]] <- lapply(source$iter$value(), fingerprint)
  }
  fingerprints
}

fingerprint <- function(x) {
  if (is_array(x)) c(dim_of(x), native$array_checksum(x))
}

is_array <- function(x) {
  is.mx.ndarray(x) || is.numeric(x) || is.logical(x)
}

# The first of a rank's rows and the one after its last, counting from 0.
row_range <- function(size, job) {
  if (size < job$size) {
    mx_abort(sprintf("A batch of %.0f cannot be split among %d ranks.", size, job$size))
  }
  ends <- job$rank + 0:1
  ends * (size %/% job$size) + pmin(ends, size %% job$size)
}

own_rows <- function(source, job, random) {
  size <- batch_size_of(source)
  rows <- row_range(size, job)
  if (is.null(source$handle)) {
    source$iter <- row_share(source$iter, job, random)
  } else {
    source$handle <- native$iterator_over_rows(source$handle, rows[[1]], rows[[2]])
  }
  source$shapes <- lapply(source$shapes, function(dim) {
    if (last(dim) == size) replace(dim, length(dim), diff(rows)) else dim
  })
  source
}

# As the engine's make_row_share(), for an iterator that is written in R. It draws from `random`,
# or the ranks would cut their rows from different shuffles.
row_share <- function(whole, job, random) {
  list(whole, random)
  size <- NULL
  iter <- list2env(list(reset = function() random$use(whole$reset())))
  iter$.bookmark <- list(
    get = function() list(source_position(list(iter = whole)), random$states),
    set = function(position) {
      seek_source(list(iter = whole), position[[1]])
      if (is.list(position)) random$states <- position[[2]]
    }
  )
  iter$iter.next <- function() {
    has_batch <- random$use(whole$iter.next())
    iter$bucketID <- member(whole, "bucketID")
    has_batch
  }
  iter$value <- function() {
    batch <- mx.util.filter.null(check_list(random$use(whole$value()), "value()"))
    size <<- sample_count(batch[[1]])
    rows <- row_range(size, job)
    lapply(batch, function(x) {
      if (!is_array(x) || sample_count(x) != size) {
        return(x)
      }
      mx.nd.slice(if (is.mx.ndarray(x)) x else mx.nd.array(x, mx.cpu()), rows[[1]], rows[[2]])
    })
  }
  iter$num.pad <- function() {
    rows <- row_range(size, job)
    min(max(batch_padding(whole) - (size - rows[[2]]), 0), diff(rows))
  }
  iter
}

# The rows that one update sums over.
step_rows <- function(source) {
  if (is.null(source$job_rows)) batch_size_of(source) else source$job_rows
}

# The parameters that all ranks share. Recurrent states are left out, since their dim follows the
# rank's share of the batch.
common_params <- function(weights) {
  params <- weights$params
  unname(c(params$arg.params[!names(params$arg.params) %in% weights$states], params$aux.params))
}

# Gives every rank the parameters of rank 0, and random numbers of its own.
synchronize_ranks <- function(job, epochs, weights, optimizer) {
  is_trained <- names(weights$params$arg.params) %in% weights$trained
  plan <- list(epochs, native_optimizer(optimizer)$settings, is_trained)
  if (!job_agrees(job, rapply(plan, as.character, how = "list"))) {
    mx_abort(paste(
      "The ranks differ in their network, rounds, fixed parameters or optimizer's settings.",
      "If the script draws those at random, call set.seed() first."
    ))
  }
  for (array in common_params(weights)) native$job_broadcast_array(array)
  native$random_resume(rank_random_state(native$random_state(), job$rank))
}

# After training, ranks that share a seed draw alike again.
share_random_numbers <- function(job) {
  if (!is.null(job)) native$random_resume(rank_random_state(native$random_state(), 0, job$rank))
}

reconcile_ranks <- function(job, weights) {
  arrays <- common_params(weights)
  if (job_agrees(job, lapply(arrays, native$array_checksum))) {
    return()
  }
  for (array in arrays) native$job_broadcast_array(array)
  mx_warn(class = "ranks", paste(
    "The ranks' weights drifted apart, so all return those of rank 0. Every rank needs the same",
    "optimizer and schedule, and the same kind of device."
  ))
}

# The labels and outputs of the last step on all ranks, as the batches that the data had.
scored_batches <- function(loop) {
  own <- if (!loop$is_idle) native$loop_last_batch(loop$handle)
  batches <- Filter(function(batch) length(batch$pred) > 0, job_gather(loop$job, own))
  if (length(batches) > 1 && loop$source$is_split) {
    batches <- list(lapply(c(label = "label", pred = "pred"), function(field) {
      join_samples(lapply(batches, `[[`, field))
    }))
  }
  batches
}

join_samples <- function(parts) {
  values <- unlist(parts)
  leading <- utils::head(dim(parts[[1]]), -1)
  if (length(leading) > 0) dim(values) <- c(leading, length(values) / prod(leading))
  values
}
