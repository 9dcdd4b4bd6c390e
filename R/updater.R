#' Apply an optimizer in a training loop of your own
#'
#' @param optimizer From [mx.opt.create()], or an optimizer of your own as described there.
#' @param weights A list of the weights, such as an executor's `ref.arg.arrays`. Without
#'   `symbol`, it may be nested.
#' @param ctx Not used: the optimizer's state is kept on the weights' device.
#' @param symbol The network, whose `lr_mult` and `wd_mult` then apply to `weights` by name. It is
#'   not needed with an executor's gradients or weights, or copies of them, which bring their own.
#' @return A `function(weight, grad)` of two lists as long as `weights`. It returns the list of new
#'   weights, with `NULL` where the gradient is `NULL`, and does not change its arguments. It can
#'   be part of a step for [mx.compile()].
#' @examples
#' weights <- list(w = mx.nd.ones(3))
#' updater <- mx.opt.get.updater(mx.opt.create("sgd", learning.rate = 0.1), weights)
#' updater(weights, list(mx.nd.array(1:3)))
#' @export
mx.opt.get.updater <- function(optimizer, weights, ctx = NULL, symbol = NULL) {
  if (any_of(check_list(weights), is.list) && is.null(symbol)) {
    return(nested_updater(optimizer, weights))
  }
  updater_with <- function(multipliers) {
    new_updater(optimizer_for_run(optimizer, multipliers$lr_mult, multipliers$wd_mult), weights)
  }
  if (!is.null(symbol)) {
    if (!is_named_list(weights)) abort_argument(weights, "weights", "named, to go with `symbol`")
    return(updater_with(weight_multipliers(check_symbol(symbol), names(weights))))
  }
  updater <- updater_with(list(lr_mult = 1, wd_mult = 1))
  is_settled <- FALSE
  update <- function(weight, grad) {
    if (!is_settled && all(lengths(list(weight, grad)) == length(weights))) {
      multipliers <- carried_multipliers(weights, check_list(weight), check_list(grad))
      if (any(unlist(multipliers) != 1)) updater <<- updater_with(multipliers)
      is_settled <<- TRUE
    }
    updater(weight, grad)
  }
  structure(update, is_traceable = !is.null(native_optimizer(optimizer)))
}

# For weights in nested lists, as mx.grad() takes them.
nested_updater <- function(optimizer, weights) {
  parts_of <- function(x) native$take_leaves(list(check_list(x)), 1)
  nesting_of <- function(x) if (is.list(x)) lapply(x, nesting_of) else is.null(x)
  nesting <- nesting_of(weights)
  updater <- mx.opt.get.updater(optimizer, parts_of(weights)$leaves)
  structure(is_traceable = attr(updater, "is_traceable"), function(weight, grad) {
    if (!identical(nesting_of(weight), nesting) || !identical(nesting_of(grad), nesting)) {
      mx_abort("`weight` and `grad` must be nested and named as the updater's `weights` were.")
    }
    parts <- parts_of(weight)
    native$put_leaves(parts$outline, updater(parts$leaves, parts_of(grad)$leaves))[[1]]
  })
}

# As weight_multipliers(), from what an executor has put on its arrays. The gradient counts most,
# since weights may have come from another network.
carried_multipliers <- function(weights, weight, grad) {
  texts <- vapply(seq_along(weights), function(i) {
    carried <- lapply(list(grad[[i]], weight[[i]], weights[[i]]), attr, "multipliers")
    c(unlist(carried), "1", "1")[1:2]
  }, character(2))
  colnames(texts) <- if (is.null(names(weights))) seq_along(weights) else names(weights)
  list(
    lr_mult = parse_multipliers(texts[1, ], "lr_mult", colnames(texts)),
    wd_mult = parse_multipliers(texts[2, ], "wd_mult", colnames(texts))
  )
}

# `optimizer` is from optimizer_for_run().
new_updater <- function(optimizer, weights) {
  built_in <- native_optimizer(optimizer)
  if (is.null(built_in)) user_updater(optimizer, weights) else native_updater(built_in)
}

native_updater <- function(built_in) {
  updater <- native$updater_create(built_in$settings)
  next_rate <- start_schedule(built_in)
  set_rate <- function() .Call(native$updater_set_rate, updater, next_rate())
  function(weight, grad) {
    if (!is_tracing()) {
      return(native$updater_update(updater, weight, grad, next_rate()))
    }
    add_update_hook("before", set_rate, updater)
    native$updater_trace(updater, weight, grad)
  }
}

user_updater <- function(optimizer, weights) {
  states <- lapply(seq_along(weights), function(i) {
    if (!is.null(weights[[i]])) optimizer$create.state(i, weights[[i]])
  })
  update_one <- function(i, weight, grad) {
    result <- optimizer$update(i, weight, grad, states[[i]])
    if (!is_tracing()) states[i] <<- list(result$state)
    result
  }
  function(weight, grad) {
    if (any(lengths(list(check_list(weight), check_list(grad))) != length(states))) {
      mx_abort(sprintf("`weight` and `grad` must each have %d elements.", length(states)))
    }
    results <- lapply(seq_along(weight), function(i) {
      if (is.null(grad[[i]])) list(state = states[[i]]) else update_one(i, weight[[i]], grad[[i]])
    })
    if (is_tracing()) {
      kept <- arrays_for_traced(lapply(results, `[[`, "state"))
      add_update_hook("after", function() states <<- kept, update_one)
    }
    stats::setNames(lapply(results, `[[`, "weight"), names(weight))
  }
}

# The user's optimizer, of either style, as `create.state` and an `update` with a checked result.
in_state_style <- function(optimizer) {
  if (takes_executor(optimizer)) {
    return(from_executor_style(optimizer))
  }
  list(create.state = optimizer$create.state, update = function(index, weight, grad, state) {
    result <- optimizer$update(index, weight, grad, state)
    if (!is.list(result) || is.null(result$weight)) {
      mx_abort("The optimizer's `update` must return `list(weight =, state =)`.")
    }
    list(weight = result$weight, state = result$state)
  })
}

# A built-in optimizer serves both styles, so an `update` that replaces its own tells which it is.
takes_executor <- function(optimizer) {
  is.function(optimizer$create_exec) && (
    !is.function(optimizer$create.state) || any(grepl("^exec", names(formals(optimizer$update))))
  )
}

from_executor_style <- function(optimizer) {
  list(
    create.state = function(index, weight) optimizer$create_exec(index, dim(weight), ctx(weight)),
    update = function(index, weight, grad, state) {
      result <- optimizer$update(index, state, weight, grad)
      if (!is_array(result)) mx_abort("The optimizer's `update` must return the new weight.")
      # It is usually the executor's own output, which the next step overwrites.
      list(weight = native$parameter_copy(result, ctx(weight), "update()"), state = state)
    }
  )
}

# The rate of the user's optimizer is out of reach, but the step that it takes is not.
with_scaled_steps <- function(optimizer, lr_mult) {
  if (all(lr_mult == 1)) {
    return(optimizer)
  }
  list(create.state = optimizer$create.state, update = function(index, weight, grad, state) {
    if (lr_mult[[index]] == 1) {
      return(optimizer$update(index, weight, grad, state))
    }
    # A copy, since `update` may write into the weight.
    result <- optimizer$update(index, mx.nd.copyto(weight, ctx(weight)), grad, state)
    result$weight <- weight + (result$weight - weight) * lr_mult[[index]]
    result
  })
}
