# Beside a checkpoint's files, `<prefix>-0010.state` holds all else that the next epoch depends on.
# It is an RDS file of a list:
#   version    1,
#   checksums  of the parameters that it belongs to,
#   trained    the names of the weights that the optimizer has a state for,
#   has_stopped  whether mx.callback.early.stop() ended the run there,
#   history    the columns of mx.model.history() so far,
#   optimizer  its `rule`, the `arrays` of a built-in one or the `states` of the user's, and the
#              `schedule` of its rate,
#   ranks      for each, its `random` states, the `positions` of its iterators, and the
#              `fields` that callbacks keep in `env`.

state_version <- 1

state_path <- function(prefix, iteration) {
  sub("params$", "state", params_path(prefix, iteration))
}

source_position <- function(source) {
  bookmark <- member(source$iter, ".bookmark")
  if (!is.null(source$handle)) {
    native$iterator_position(source$handle)
  } else if (!is.null(bookmark)) {
    bookmark$get()
  }
}

seek_source <- function(source, position) {
  bookmark <- member(source$iter, ".bookmark")
  if (is.null(position)) {
    return()
  }
  if (!is.null(source$handle)) {
    native$iterator_seek(source$handle, position)
  } else if (!is.null(bookmark)) {
    bookmark$set(position)
  }
}

model_checksums <- function(model) {
  params <- c(tag_params(model, "arg"), tag_params(model, "aux"))
  vapply(params, native$array_checksum, 0)
}

# Every rank calls it, and rank 0 writes a file at each of `paths`.
save_state <- function(trainer, env, history, has_stopped, paths) {
  job <- trainer$training$job
  own_fields <- c("metric", "train.metric", "eval.metric", "model", ".job", ".state_prefixes")
  ranks <- job_gather(job, list(
    random = random_states(),
    positions = lapply(list(trainer$training$source, trainer$validation$source), source_position),
    fields = mget(setdiff(ls(env, all.names = TRUE), own_fields), envir = env)
  ))
  if (!is_first_rank(job)) {
    return()
  }
  bytes <- serialize(connection = NULL, refhook = refuse_updater, list(
    version = state_version, checksums = model_checksums(env$model), trained = trainer$trained,
    has_stopped = has_stopped, history = history,
    optimizer = trainer$optimizer$save(), ranks = ranks
  ))
  for (path in paths) native$write_binary_file(bytes, path)
}

# Refused when it is saved, and not when someone needs to resume from it.
refuse_updater <- function(reference) {
  if (inherits(reference, "Rcpp_MXExecutor")) {
    mx_abort(class = "unsupported", paste(
      "An optimizer or a callback keeps an executor as its state, which cannot be saved.",
      "Keep arrays there, or leave out `save.state`."
    ))
  }
  if (inherits(reference, "MXUpdaterHandle")) {
    mx_abort(class = "unsupported", paste(
      "The state of a built-in optimizer whose `update` was replaced cannot be saved.",
      "Use the optimizer as it is, or give it a `create.state` of your own too."
    ))
  }
}

rounds_with_state <- function(prefix) {
  stem <- paste0(prefix, "-")
  files <- list.files(dirname(stem), "-[0-9]{4,}[.]state$", all.files = TRUE)
  rounds <- as.numeric(sub(".*-([0-9]+)[.]state$", "\\1", files))
  unique(rounds[file.exists(vapply(rounds, state_path, "", prefix = prefix))])
}

# They are of an earlier run, which this one is replacing.
remove_states_from <- function(prefix, iteration) {
  rounds <- rounds_with_state(prefix)
  file.remove(vapply(rounds[rounds >= iteration], state_path, "", prefix = prefix))
}

# The last checkpoint that has a state and leads into these rounds, or ends them, as its `round`,
# `params`, `state` and `columns`. NULL if there is none.
last_checkpoint <- function(prefix, planned) {
  rounds <- intersect(rounds_with_state(prefix), c(planned[[1]] - 1, planned))
  if (length(rounds) == 0) {
    return(NULL)
  }
  round <- max(rounds)
  state <- read_state(state_path(prefix, round))
  model <- mx.model.load(prefix, round)
  if (!identical(model_checksums(model), state$checksums)) {
    mx_abort(class = "file", sprintf(
      "\"%s\" has changed since \"%s\" was saved. Remove the second to resume from earlier.",
      params_path(prefix, round), state_path(prefix, round)
    ))
  }
  params <- model[c("arg.params", "aux.params")]
  list(round = round, params = params, state = state, columns = attr(model, "columns"))
}

read_state <- function(path) {
  refuse <- function(why) mx_abort(sprintf("Cannot resume from \"%s\": %s", path, why), "file")
  state <- tryCatch(readRDS(path), error = function(error) refuse(conditionMessage(error)))
  if (!is.list(state) || !is.numeric(state[["version"]])) refuse("it is not a training state.")
  if (state$version > state_version) refuse("a later version of this package wrote it.")
  state
}

# As last_checkpoint(), with the `path` of its parameters. NULL to start afresh.
find_checkpoint <- function(settings) {
  if (is.null(settings$resume) || is.null(settings$epochs)) {
    return(NULL)
  }
  found <- job_broadcast(settings$job, last_checkpoint(settings$resume, settings$epochs))
  if (is.null(found)) {
    return(NULL)
  }
  found$path <- params_path(settings$resume, found$round)
  ending <- if (found$state$has_stopped) ", where the run stopped early"
  if (settings$verbose) message("Resuming from ", found$path, ending)
  found
}

epochs_left <- function(epochs, checkpoint) {
  if (is.null(checkpoint)) {
    return(epochs)
  }
  epochs[epochs > checkpoint$round & !checkpoint$state$has_stopped]
}

# Parameters that were missing would silently start afresh.
checkpoint_params <- function(checkpoint, design) {
  params <- checkpoint$params
  weights <- setdiff(variables_of(design$symbol, "parameter"), design$roles$inputs)
  lacking <- setdiff(weights, names(params$arg.params))
  if (length(lacking) > 0) {
    mx_abort(sprintf(
      "\"%s\" has no value for %s. Layers need the same names as when it was saved.",
      checkpoint$path, quote_names(lacking)
    ))
  }
  params
}

# Gives the fields for the callbacks' `env`.
restore_state <- function(trainer, checkpoint, job) {
  state <- checkpoint$state
  if (!identical(state$trained, trainer$trained) && is_first_rank(job)) {
    mx_abort(sprintf(
      "The checkpoint's run trained %s, so this one must too. Check `fixed.param`.",
      quote_names(state$trained)
    ))
  }
  trainer$optimizer$restore(state$optimizer)
  rank <- if (is.null(job)) 0 else job$rank
  from <- if (rank < length(state$ranks)) rank else 0
  own <- state$ranks[[from + 1]]
  own$random$engine <- rank_random_state(own$random$engine, rank, from)
  set_random_states(own$random)
  seek_source(trainer$training$source, own$positions[[1]])
  seek_source(trainer$validation$source, own$positions[[2]])
  own$fields
}

# `save()` and `restore()` for the `optimizer` of a state file.
built_in_state <- function(built_in, state) {
  list(
    save = function() {
      list(
        rule = built_in$settings$rule,
        arrays = copy_params(named_by_position(native$optimizer_arrays(state)), mx.cpu()),
        schedule = if (!is.null(built_in$scheduler)) as.list(built_in$schedule, all.names = TRUE)
      )
    },
    restore = function(saved) {
      check_same_rule(saved$rule, built_in$settings$rule)
      native$optimizer_restore(state, saved$arrays)
      if (!is.null(saved$schedule) && !is.null(built_in$scheduler)) {
        list2env(saved$schedule, built_in$schedule)
        # The schedule holds the number of the last step.
        built_in$schedule$num_update <- saved$schedule$num_update + 1
      }
    }
  )
}

named_by_position <- function(x) {
  stats::setNames(x, seq_along(x))
}

user_state <- function(updater) {
  kept <- environment(updater)
  list(
    save = function() list(rule = "custom", states = kept$states),
    restore = function(saved) {
      check_same_rule(saved$rule, "custom")
      kept$states <- saved$states
    }
  )
}

check_same_rule <- function(saved, now) {
  if (!identical(saved, now)) {
    mx_abort(sprintf(
      "The checkpoint was trained with the optimizer \"%s\", and cannot resume with \"%s\". %s",
      saved, now, "To change it, pass the model's parameters as `arg.params`."
    ))
  }
}
