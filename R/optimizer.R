#' Create an optimizer
#'
#' @details
#' Below, `g` is the gradient times `rescale.grad`, and `lr` is the learning rate.
#'
#' * `"sgd"` takes `learning.rate = 0.01, momentum = 0`: gradient descent with momentum.
#' * `"nag"` takes the same. With momentum it keeps `v = momentum * v + g + wd * weight`, and its
#'   step is Nesterov's, `lr * (momentum * v + g)`.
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
#' * `clip_global_norm = -1`: a bound on the norm of every weight's `g` together, after they are
#'   summed over devices and ranks. If the norm is larger, all are scaled down alike, before weight
#'   decay and `clip_gradient`. `NULL` or a negative number means none. It is an error where weights
#'   are updated one by one: in a key-value store's `set.optimizer()`, or through `create.state`.
#' * `lr_scheduler = NULL` (not `"adadelta"`): a function of an environment that holds `num_update`
#'   (the steps taken so far), `count` and `lr`. It is called before each step and may set `lr`.
#'   Each run of training, and each [updater][mx.opt.get.updater], starts the schedule afresh.
#'   See [mx.lr_scheduler.CosineScheduler()] and [mx.lr_scheduler.FactorScheduler()].
#'
#' A weight's attributes `lr_mult` and `wd_mult` multiply its step and its `wd`.
#'
#' @section An optimizer of your own:
#' It is a list of two functions, in either of MXNet's styles:
#'
#' * `create.state(index, weight)` gives the first state of one weight, and
#'   `update(index, weight, grad, state)` gives `list(weight =, state =)`.
#' * `create_exec(index, weight_dim, ctx)` gives an object for one weight, usually an executor, and
#'   `update(index, exec_w, weight, grad)` gets it back and gives the new weight.
#'
#' Its steps are multiplied by `lr_mult`. It does any weight decay itself, without `wd_mult`.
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
  # `clip` would match two settings, and scripts for MXNet mean the one that it had.
  given[grepl("^cl(i|ip|ip[._]g?)?$", given)] <- "clip_gradient"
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
                       clip_gradient = -1, lr_scheduler = NULL, clip_global_norm = -1) {
  new_optimizer("sgd", as.list(environment()))
}

mx.opt.nag <- function(learning.rate = 0.01, momentum = 0, wd = 0, rescale.grad = 1,
                       clip_gradient = -1, lr_scheduler = NULL, clip_global_norm = -1) {
  new_optimizer("nag", as.list(environment()))
}

mx.opt.rmsprop <- function(learning.rate = 0.002, centered = TRUE, gamma1 = 0.95, gamma2 = 0.9,
                           epsilon = 1e-4, wd = 0, rescale.grad = 1, clip_gradient = -1,
                           lr_scheduler = NULL, clip_global_norm = -1) {
  new_optimizer("rmsprop", as.list(environment()))
}

mx.opt.adam <- function(learning.rate = 0.001, beta1 = 0.9, beta2 = 0.999, epsilon = 1e-8, wd = 0,
                        rescale.grad = 1, clip_gradient = -1, lr_scheduler = NULL,
                        clip_global_norm = -1) {
  new_optimizer("adam", as.list(environment()))
}

mx.opt.adamw <- function(learning.rate = 0.001, beta1 = 0.9, beta2 = 0.999, epsilon = 1e-8, wd = 0,
                         rescale.grad = 1, clip_gradient = -1, lr_scheduler = NULL,
                         clip_global_norm = -1) {
  new_optimizer("adamw", as.list(environment()))
}

mx.opt.adagrad <- function(learning.rate = 0.05, epsilon = 1e-8, wd = 0, rescale.grad = 1,
                           clip_gradient = -1, lr_scheduler = NULL, clip_global_norm = -1) {
  new_optimizer("adagrad", as.list(environment()))
}

mx.opt.adadelta <- function(rho = 0.9, epsilon = 1e-5, wd = 0, rescale.grad = 1,
                            clip_gradient = -1, clip_global_norm = -1) {
  new_optimizer("adadelta", as.list(environment()))
}

new_optimizer <- function(rule, arguments) {
  scheduler <- arguments[["lr_scheduler"]]
  if (!is.null(scheduler)) check_function(scheduler, "lr_scheduler")
  arguments[["lr_scheduler"]] <- NULL
  for (name in setdiff(names(arguments), c("centered", "clip_gradient", "clip_global_norm"))) {
    check_number(arguments[[name]], name, min = if (name == "rescale.grad") -Inf else 0)
  }
  settings <- c(list(rule = rule), arguments)
  native$optimizer_check(settings)
  built_in_optimizer(with_new_schedule(list(settings = settings, scheduler = scheduler)))
}

# `built_in` has the `settings`, the `scheduler` or NULL, and what with_new_schedule() adds.
built_in_optimizer <- function(built_in) {
  force(built_in)
  create_state <- function(index, weight) {
    refuse_global_norm(built_in)
    # The weights of one run share a schedule. A state that is made after a step begins another run.
    if (built_in$calls$last >= 0) built_in <<- with_new_schedule(built_in)
    native_updater(built_in)
  }
  update <- function(index, weight, grad, state) {
    # In the order of MXNet 1.3, the arguments are the state, the weight and the gradient.
    if (is.function(weight)) {
      return(weight(list(grad), list(state))[[1]])
    }
    list(weight = check_function(state)(list(weight), list(grad))[[1]], state = state)
  }
  # On the function, so that an optimizer whose update() the user replaces counts as the user's.
  attr(update, "native") <- built_in
  list(
    create.state = create_state, update = update,
    create_exec = function(index, weight_dim, ctx) create_state(index, NULL)
  )
}

# For whoever updates each weight alone, and would clip it by its own norm.
refuse_global_norm <- function(built_in) {
  if (isTRUE(as.numeric(built_in$settings[["clip_global_norm"]]) > 0)) {
    mx_abort(class = "unsupported", paste(
      "`clip_global_norm` needs all the gradients at once, but here each weight is updated alone.",
      "Give the optimizer as it is to a training function or to mx.opt.get.updater()."
    ))
  }
}

# NULL for an optimizer that the user wrote.
native_optimizer <- function(optimizer) {
  attr(optimizer$update, "native")
}

# With `$`, as MXNet read them, so that longer names match.
check_optimizer <- function(optimizer) {
  is_valid <- (is.list(optimizer) || is.environment(optimizer)) && is.function(optimizer$update) &&
    (is.function(optimizer$create.state) || is.function(optimizer$create_exec))
  if (!is_valid) {
    abort_argument(
      optimizer, "optimizer",
      "from mx.opt.create(), or a list of `update` and either `create.state` or `create_exec`"
    )
  }
  optimizer
}

# A copy for one run, whose schedule starts afresh. The multipliers are in the weights' order.
optimizer_for_run <- function(optimizer, lr_mult = 1, wd_mult = 1) {
  built_in <- native_optimizer(check_optimizer(optimizer))
  if (is.null(built_in)) {
    return(with_scaled_steps(in_state_style(optimizer), lr_mult))
  }
  if (any(lr_mult != 1)) built_in$settings$lr_mult <- unname(lr_mult)
  if (any(wd_mult != 1)) built_in$settings$wd_mult <- unname(wd_mult)
  built_in_optimizer(with_new_schedule(built_in))
}
