#' Cosine and one-cycle schedules
#'
#' Pass one to an optimizer as `lr_scheduler`. The optimizer's `learning.rate` is the peak. An
#' update is one batch, so a run has `num.round * ceiling(samples / batch size)` of them. From
#' update `max_update` on, counting from 0, the rate stays at its last value.
#'
#' * `CosineScheduler` rises in a straight line for `warmup_steps` updates, and then falls along
#'   half a cosine to `final_lr`.
#' * `OneCycleScheduler` rises along half a cosine from `learning.rate / div_factor`, for the share
#'   `pct_start` of the updates. It then falls along another to that first rate over
#'   `final_div_factor`. The momentum does not change.
#'
#' Their rates are computed ahead, so training does not return to R for each batch. They are also
#' functions of an environment like [any other scheduler][mx.lr_scheduler.FactorScheduler], and keep
#' the peak there as `base_lr`.
#'
#' @param max_update The number of updates that the schedule spans, warm-up included.
#' @param final_lr The last rate.
#' @param warmup_steps The number of updates before the peak.
#' @param warmup_begin_lr The first rate of the warm-up.
#' @param pct_start The share of the updates before the peak, from 0 to below 1.
#' @param div_factor,final_div_factor The peak over the first rate, and the first over the last.
#' @return A scheduler.
#' @examples
#' model <- mx.mlp(scale(iris[1:4]), iris$Species,
#'   hidden_node = 8, out_node = 3, num.round = 10, array.batch.size = 15, verbose = FALSE,
#'   optimizer = "adamw", learning.rate = 0.05, clip_global_norm = 1,
#'   lr_scheduler = mx.lr_scheduler.CosineScheduler(max_update = 100, warmup_steps = 10)
#' )
#' plot(model)
#' @export
mx.lr_scheduler.CosineScheduler <- function(max_update, final_lr = 0, warmup_steps = 0,
                                            warmup_begin_lr = 0) {
  check_number(max_update, min = 1)
  check_number(final_lr, min = 0)
  check_number(warmup_steps, min = 0)
  check_number(warmup_begin_lr, min = 0)
  if (warmup_steps >= max_update) abort_argument(warmup_steps, "warmup_steps", "below `max_update`")
  curve_scheduler(function(update, peak) {
    ifelse(
      update < warmup_steps,
      warmup_begin_lr + (peak - warmup_begin_lr) * update / warmup_steps,
      half_cosine(peak, final_lr, (update - warmup_steps) / (max_update - warmup_steps))
    )
  })
}

#' @rdname mx.lr_scheduler.CosineScheduler
#' @export
mx.lr_scheduler.OneCycleScheduler <- function(max_update, pct_start = 0.3, div_factor = 25,
                                              final_div_factor = 1e4) {
  check_number(max_update, min = 1)
  check_number(pct_start, min = 0, max = 1)
  check_number(div_factor, min = 1)
  check_number(final_div_factor, min = 1)
  if (pct_start == 1) abort_argument(pct_start, "pct_start", "below 1")
  rise <- pct_start * max_update
  curve_scheduler(function(update, peak) {
    first <- peak / div_factor
    ifelse(
      update < rise,
      half_cosine(first, peak, update / rise),
      half_cosine(peak, first / final_div_factor, (update - rise) / (max_update - rise))
    )
  })
}

half_cosine <- function(from, to, share) {
  to + (from - to) * (1 + cospi(pmin(share, 1))) / 2
}

# `curve(update, peak)` gives the rates of a vector of updates, which count from 0.
curve_scheduler <- function(curve) {
  structure(curve = curve, function(optimizerEnv) {
    optimizerEnv$base_lr <- peak_rate(optimizerEnv)
    optimizerEnv$lr <- curve(optimizerEnv$num_update, optimizerEnv$base_lr)
  })
}

peak_rate <- function(schedule) {
  if (is.null(schedule[["base_lr"]])) schedule$lr else schedule$base_lr
}

# The rates of a training run, or NULL if they do not change. `upcoming()` gives those of the next
# steps, as far as they can be known, and `advance(count)` says how many of them were taken.
step_rates <- function(built_in) {
  if (is.null(built_in$scheduler)) {
    return(NULL)
  }
  curve <- attr(built_in$scheduler, "curve")
  if (is.null(curve)) {
    return(list(upcoming = start_schedule(built_in), advance = function(count) NULL))
  }
  schedule <- built_in$schedule
  step <- schedule$num_update
  rates <- double()
  list(
    upcoming = function() {
      if (length(rates) == 0) rates <<- curve(step + 0:255, peak_rate(schedule))
      rates
    },
    advance = function(count) {
      # As a call of the scheduler for the last of these steps would leave it, for a checkpoint.
      schedule$base_lr <- peak_rate(schedule)
      schedule$lr <- rates[[count]]
      schedule$num_update <- step + count - 1
      step <<- step + count
      rates <<- rates[-seq_len(count)]
    }
  )
}
