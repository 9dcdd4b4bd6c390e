# The progress bar of a run. It is a list of functions, or NULL where nobody is watching.

# Seconds between redraws.
progress_period <- 0.2

wants_progress <- function() {
  isTRUE(getOption("mxnet.progress", interactive()))
}

start_progress <- function(settings, epochs, source) {
  if (!wants_progress() || !settings$shows_progress || !is_first_rank(settings$job)) {
    return(NULL)
  }
  pace <- list(
    rounds = epochs, rows = step_rows(source), epochs = 0, earlier = 0,
    # If it is NA, the first epoch's number of batches takes its place.
    per_epoch = if (is.null(source$handle)) NA else native$batches_count(source$handle)
  )
  began <- elapsed_seconds()
  due <- began + getOption("cli.progress_show_after", 1)
  bar <- NULL
  list(
    advance = function(batches) {
      if (elapsed_seconds() >= due) {
        bar <<- draw_progress(bar, progress_status(pace, batches, elapsed_seconds() - began))
        due <<- elapsed_seconds() + progress_period
      }
    },
    end_epoch = function(batches) {
      pace[c("epochs", "earlier", "per_epoch")] <<-
        list(pace$epochs + 1, pace$earlier + batches, batches)
    },
    hide = function() {
      shown <- bar
      bar <<- NULL
      if (!is.null(shown)) cli::cli_progress_done(shown)
    }
  )
}

# The bar makes way for each message, and comes back below it.
with_progress <- function(progress, code) {
  if (is.null(progress)) {
    return(code)
  }
  on.exit(progress$hide())
  withCallingHandlers(code, message = function(condition) {
    if (!inherits(condition, "cliMessage")) progress$hide()
  })
}

elapsed_seconds <- function() {
  proc.time()[["elapsed"]]
}

# The `share` of the run that is done, and the `text` beside the bar, `batches` into an epoch.
progress_status <- function(pace, batches, seconds) {
  seconds <- max(seconds, 0.001)
  share <- (pace$epochs + min(batches / pace$per_epoch, 1)) / length(pace$rounds)
  speed <- signif((pace$earlier + batches) * pace$rows / seconds, 3)
  parts <- c(
    sprintf("epoch %d/%d", pace$rounds[[pace$epochs + 1]], last(pace$rounds)),
    paste(format(speed, big.mark = ",", decimal.mark = ".", scientific = FALSE), "samples/s"),
    if (isTRUE(share > 0)) paste(format_duration(seconds * (1 - share) / share), "left")
  )
  list(share = if (is.na(share)) 0 else share, text = paste(parts, collapse = " | "))
}

format_duration <- function(seconds) {
  seconds <- ceiling(seconds)
  if (seconds < 60) {
    sprintf("%.0fs", seconds)
  } else if (seconds < 3600) {
    sprintf("%.0fm %.0fs", seconds %/% 60, seconds %% 60)
  } else {
    sprintf("%.0fh %.0fm", seconds %/% 3600, seconds %% 3600 %/% 60)
  }
}

# Gives the bar's id. cli would close a bar that is full.
draw_progress <- function(bar, status) {
  steps <- 1000
  if (is.null(bar)) {
    bar <- cli::cli_progress_bar(
      "Training",
      total = steps, format = "{cli::pb_bar} {cli::pb_status}", clear = TRUE, current = FALSE,
      auto_terminate = FALSE, .auto_close = FALSE, .envir = baseenv()
    )
  }
  cli::cli_progress_update(
    set = min(round(status$share * steps), steps), status = status$text, id = bar, force = TRUE,
    .envir = baseenv()
  )
  bar
}
