# The copies of the weights on several devices, and the networks that are bound to them.

# A replica is a `ctx`, its `params`, and the `arena` that all its networks share. Contexts on one
# device share their weights, but not the states that a step writes.
replicate_params <- function(params, contexts) {
  devices <- vapply(contexts, function(ctx) if (ctx$device == "cpu") -1 else ctx$device_id, 0)
  weights <- list(params$arg.params)
  lapply(seq_along(contexts), function(i) {
    ctx <- contexts[[i]]
    owner <- match(devices[[i]], devices)
    if (owner > length(weights)) weights[[owner]] <<- copy_params(params$arg.params, ctx)
    aux <- if (i == 1) params$aux.params else copy_params(params$aux.params, ctx)
    list(
      ctx = ctx, params = list(arg.params = weights[[owner]], aux.params = aux),
      arena = native$arena_create()
    )
  })
}

# Moving averages are linear, so doing this once an epoch gives what doing it after each step would.
average_states <- function(replicas, job) {
  names <- names(replicas[[1]]$params$aux.params)
  if (length(replicas) == 1 && is.null(job)) {
    return()
  }
  own <- lapply(replicas, function(replica) lapply(replica$params$aux.params, as.array))
  all <- unlist(job_gather(job, own), recursive = FALSE)
  # By position, since ranks may have numbered their layers differently.
  for (i in seq_along(names)) {
    average <- Reduce(`+`, lapply(all, `[[`, i)) / length(all)
    for (replica in replicas) {
      native$overwrite_array(replica$params$aux.params[[i]], average, names[[i]])
    }
  }
}

# The source as each of up to `count` devices sees it. The first ones take the rows left over.
split_source <- function(source, roles, count) {
  if (count == 1) {
    return(list(source))
  }
  fed <- source$shapes[role_feeds(roles, source)]
  size <- last(fed[[1]])
  odd <- which(vapply(fed, last, 0) != size)
  if (length(odd) > 0) {
    mx_abort(class = "shape", sprintf(
      "To split batches across devices, `%s` needs the %.0f samples last, but it has dim %s.",
      names(fed)[[odd[[1]]]], size, format_dim(fed[[odd[[1]]]])
    ))
  }
  lapply(seq_len(min(count, size)), function(i) {
    rows <- size %/% count + (i <= size %% count)
    source$shapes <- lapply(source$shapes, function(dim) replace(dim, length(dim), rows))
    source
  })
}

# With several replicas or ranks, the network only takes whole batches in, for its `parts` to share.
# `share` is a rank's part of the job's rows, and NULL without a job.
bind_replicas <- function(design, source, replicas, metric, share, precision) {
  sources <- split_source(source, design$roles, length(replicas))
  parts <- Map(
    function(source, replica) {
      c(bind_replica(design, source, replica, metric), list(precision = precision))
    },
    sources, replicas[seq_along(sources)]
  )
  first <- parts[[1]]
  if (length(replicas) == 1 && is.null(share)) {
    return(first)
  }
  fed <- lapply(source$shapes[first$fields], mx.nd.zeros, ctx = mx.cpu())
  list(parts = parts, fields = first$fields, fed = fed, share = if (is.null(share)) 1 else share)
}

# It uses the replica's own parameters, and zeros for the states that do not fit this batch size.
bind_replica <- function(design, source, replica, metric) {
  feeds <- role_feeds(design$roles, source)
  params <- replica$params
  plan <- param_plan(design$symbol, feeds, source$shapes, params)
  states <- setdiff(names(plan$arg_shapes), names(plan$given$arg.params))
  params$arg.params[states] <- lapply(plan$arg_shapes[states], mx.nd.zeros, ctx = replica$ctx)
  params$aux.params <- params$aux.params[names(plan$aux_shapes)]
  has_label <- length(design$roles$labels) > 0
  network <- bind_network(design$symbol, replica$ctx, source, feeds, params, metric, has_label)
  c(network, list(arena = replica$arena, checks_labels = TRUE, own = params$arg.params[states]))
}
