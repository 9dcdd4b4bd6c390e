#' Create an optimizer
#'
#' @details
#' Below, `g` is the gradient times `rescale.grad`, and `lr` is the learning rate.
#'
#' * `"sgd"` and `"nag"` take `learning.rate = 0.01, momentum = 0`: gradient descent with plain
#'   momentum, or with Nesterov's.
#' * `"rmsprop"` takes `learning.rate = 0.002, centered = TRUE, gamma1 = 0.95, gamma2 = 0.9`, and
#'   `epsilon = 1e-4`. It divides `g` by its running deviation, with momentum `gamma2`, or if not
#'   `centered`, by its running root mean square.
#' * `"adam"` takes `learning.rate = 0.001, beta1 = 0.9, beta2 = 0.999, epsilon = 1e-8`. As in
#'   MXNet's R package it has **no bias correction**, so its early steps are several times as long
#'   as standard Adam's.
#' * `"adamw"` takes the same, and is standard Adam with decoupled decay: `lr * wd * weight`.
#' * `"adagrad"` takes `learning.rate = 0.05, epsilon = 1e-8`. Its step is
#'   `lr * (g / sqrt(sum(g^2) + epsilon) + wd * weight)`.
#' * `"adadelta"` takes `rho = 0.9, epsilon = 1e-5`. It adds `wd * weight` to Adadelta's step.
#'
#' After these, each takes:
#'
#' * `wd = 0`: weight decay, which applies to every parameter, biases included.
#' * `rescale.grad = 1`: usually one over the batch size, since gradients are sums over the batch.
#' * `clip_gradient = -1`: a bound on each element of `g`. `NULL` or a negative number means none.
#'   `"rmsprop"` and `"adam"` add the weight decay before clipping, and the others after.
#' * `lr_scheduler = NULL` (not `"adadelta"`): a function of an environment that holds `num_update`
#'   (the steps taken so far), `count` and `lr`. It is called before each step and may set `lr`. The
#'   environment belongs to the optimizer, so a second run with it carries on the schedule.
#'
#' An optimizer of your own is a list of two functions. `create.state(index, weight)` gives the
#' first state of one weight, and `update(index, weight, grad, state)` gives
#' `list(weight =, state =)`.
#'
#' @param name The update rule.
#' @param ... Its settings.
#' @return An optimizer, for [mx.model.FeedForward.create()] or [mx.opt.get.updater()].
#' @examples
#' optimizer <- mx.opt.create("sgd", learning.rate = 0.1, momentum = 0.9, rescale.grad = 1 / 32)
#' @export
mx.opt.create <- function(name, ...) {
  create_optimizer(name, list(...), "name")
}

# `defaults` serve for the arguments that `settings` leaves out, under any spelling.
create_optimizer <- function(name, settings, arg, defaults = list()) {
  makers <- list(
    sgd = mx.opt.sgd, nag = mx.opt.nag, rmsprop = mx.opt.rmsprop, adam = mx.opt.adam,
    adamw = mx.opt.adamw, adagrad = mx.opt.adagrad, adadelta = mx.opt.adadelta
  )
  check_choice(name, names(makers), arg)
  settings <- match_settings(settings, names(formals(makers[[name]])), name)
  do.call(makers[[name]], c(settings, defaults[!names(defaults) %in% names(settings)]))
}

# As R matches arguments, but with dots and underscores alike, and with a classed error.
match_settings <- function(settings, known, name) {
  given <- if (is.null(names(settings))) character(length(settings)) else names(settings)
  position <- pmatch(chartr("_", ".", given), chartr("_", ".", known))
  unnamed <- given == ""
  position[unnamed] <- setdiff(seq_along(known), position)[seq_len(sum(unnamed))]
  if (anyNA(position)) {
    stray <- given[is.na(position)][[1]]
    mx_abort(sprintf(
      "The optimizer \"%s\" cannot use %s. It takes, once each: %s.",
      name, if (stray == "") "so many settings" else sprintf("`%s`", stray), toString(known)
    ))
  }
  stats::setNames(settings, known[position])
}

mx.opt.sgd <- function(learning.rate = 0.01, momentum = 0, wd = 0, rescale.grad = 1,
                       clip_gradient = -1, lr_scheduler = NULL) {
  new_optimizer("sgd", as.list(environment()))
}

mx.opt.nag <- function(learning.rate = 0.01, momentum = 0, wd = 0, rescale.grad = 1,
                       clip_gradient = -1, lr_scheduler = NULL) {
  new_optimizer("nag", as.list(environment()))
}

mx.opt.rmsprop <- function(learning.rate = 0.002, centered = TRUE, gamma1 = 0.95, gamma2 = 0.9,
                           epsilon = 1e-4, wd = 0, rescale.grad = 1, clip_gradient = -1,
                           lr_scheduler = NULL) {
  new_optimizer("rmsprop", as.list(environment()))
}

mx.opt.adam <- function(learning.rate = 0.001, beta1 = 0.9, beta2 = 0.999, epsilon = 1e-8, wd = 0,
                        rescale.grad = 1, clip_gradient = -1, lr_scheduler = NULL) {
  new_optimizer("adam", as.list(environment()))
}

mx.opt.adamw <- function(learning.rate = 0.001, beta1 = 0.9, beta2 = 0.999, epsilon = 1e-8, wd = 0,
                         rescale.grad = 1, clip_gradient = -1, lr_scheduler = NULL) {
  new_optimizer("adamw", as.list(environment()))
}

mx.opt.adagrad <- function(learning.rate = 0.05, epsilon = 1e-8, wd = 0, rescale.grad = 1,
                           clip_gradient = -1, lr_scheduler = NULL) {
  new_optimizer("adagrad", as.list(environment()))
}

mx.opt.adadelta <- function(rho = 0.9, epsilon = 1e-5, wd = 0, rescale.grad = 1,
                            clip_gradient = -1) {
  new_optimizer("adadelta", as.list(environment()))
}

new_optimizer <- function(rule, arguments) {
  scheduler <- arguments[["lr_scheduler"]]
  if (!is.null(scheduler)) check_function(scheduler, "lr_scheduler")
  arguments[["lr_scheduler"]] <- NULL
  for (name in setdiff(names(arguments), c("centered", "clip_gradient"))) {
    check_number(arguments[[name]], name, min = if (name == "rescale.grad") -Inf else 0)
  }
  settings <- c(list(rule = rule), arguments)
  native$optimizer_check(settings)
  rate <- if (rule == "adadelta") 1 else arguments[["learning.rate"]]
  schedule <- list2env(list(num_update = 0, count = 0, lr = rate), parent = emptyenv())
  built_in <- list(settings = settings, scheduler = scheduler, schedule = schedule)

  update <- function(index, weight, grad, state) {
    list(weight = check_function(state)(list(weight), list(grad))[[1]], state = state)
  }
  # On the function, so that an optimizer whose update() the user replaces counts as the user's.
  attr(update, "native") <- built_in
  list(create.state = function(index, weight) native_updater(built_in), update = update)
}

# Gives a function that returns the rate of the next step. Each updater counts its own steps, so
# that several which share an optimizer, one for each weight, do not hurry its schedule.
start_schedule <- function(built_in) {
  schedule <- built_in$schedule
  if (is.null(built_in$scheduler)) {
    return(function() schedule$lr)
  }
  steps <- schedule$num_update
  function() {
    schedule$num_update <- max(schedule$num_update, steps)
    built_in$scheduler(schedule)
    steps <<- steps + 1
    check_number(schedule$lr, "lr", min = 0)
  }
}

check_optimizer <- function(optimizer) {
  has <- function(name) is.function(optimizer[[name]])
  if (!(is.list(optimizer) && has("create.state") && has("update"))) {
    abort_argument(
      optimizer, "optimizer", "from mx.opt.create(), or a list of `create.state` and `update`"
    )
  }
  optimizer
}

# NULL for an optimizer that the user wrote.
native_optimizer <- function(optimizer) {
  attr(optimizer[["update"]], "native")
}

#' Apply an optimizer in a training loop of your own
#'
#' @param optimizer From [mx.opt.create()], or an optimizer of your own as described there.
#' @param weights A list of the weights, such as an executor's `ref.arg.arrays`.
#' @param ctx Not used: the optimizer's state is kept on the weights' device.
#' @return A `function(weight, grad)` of two lists as long as `weights`. It returns the list of new
#'   weights, with `NULL` where the gradient is `NULL`, and does not change its arguments.
#' @examples
#' weights <- list(w = mx.nd.ones(3))
#' updater <- mx.opt.get.updater(mx.opt.create("sgd", learning.rate = 0.1), weights)
#' updater(weights, list(mx.nd.array(1:3)))
#' @export
mx.opt.get.updater <- function(optimizer, weights, ctx = NULL) {
  built_in <- native_optimizer(check_optimizer(optimizer))
  check_list(weights)
  if (is.null(built_in)) user_updater(optimizer, weights) else native_updater(built_in)
}

native_updater <- function(built_in) {
  updater <- native$updater_create(built_in$settings)
  next_rate <- start_schedule(built_in)
  function(weight, grad) native$updater_update(updater, weight, grad, next_rate())
}

user_updater <- function(optimizer, weights) {
  states <- lapply(seq_along(weights), function(i) {
    if (!is.null(weights[[i]])) optimizer$create.state(i, weights[[i]])
  })
  function(weight, grad) {
    if (any(lengths(list(check_list(weight), check_list(grad))) != length(states))) {
      mx_abort(sprintf("`weight` and `grad` must each have %d elements.", length(states)))
    }
    updated <- lapply(seq_along(weight), function(i) {
      if (is.null(grad[[i]])) {
        return(NULL)
      }
      result <- optimizer$update(i, weight[[i]], grad[[i]], states[[i]])
      if (!is.list(result) || is.null(result[["weight"]])) {
        mx_abort("The optimizer's `update` must return `list(weight =, state =)`.")
      }
      states[i] <<- list(result[["state"]])
      result[["weight"]]
    })
    stats::setNames(updated, names(weight))
  }
}
