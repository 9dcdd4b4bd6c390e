# The parameters that a run starts from, and which of them it trains.

given_params <- function(symbol, arg.params, aux.params, allow_extra) {
  given <- list(
    arg.params = check_params(arg.params, "arg.params"),
    aux.params = check_params(aux.params, "aux.params")
  )
  if (!allow_extra) {
    check_no_extras(given$arg.params, arguments(symbol), "arg.params")
    # A surplus state does harm only if it was meant for one that is missing.
    states <- symbol$auxiliary.states
    if (!all(states %in% names(given$aux.params))) {
      check_no_extras(given$aux.params, states, "aux.params")
    }
  }
  given
}

# `arg.params` or `aux.params` as the user gave it, without NULLs.
check_params <- function(params, arg) {
  if (!is.null(params) && !is_named_list(params)) {
    abort_argument(params, arg, "a named list of arrays")
  }
  if (length(params) == 0) list() else mx.util.filter.null(as.list(params))
}

check_no_extras <- function(params, variables, arg) {
  extra <- setdiff(names(params), variables)
  if (length(extra) > 0) {
    mx_abort(sprintf(
      "`%s` has %s, which the network does not use. Set `allow.extra.params = TRUE` to skip them.",
      arg, quote_names(extra)
    ))
  }
}

check_param_dims <- function(params, shapes, arg) {
  for (name in intersect(names(params), names(shapes))) {
    value <- params[[name]]
    if (!is.mx.ndarray(value) && !is.numeric(value)) {
      abort_argument(value, paste0(arg, "$", name), "an MXNDArray or a numeric array")
    }
    if (!identical(as.numeric(dim_of(value)), as.numeric(shapes[[name]]))) {
      mx_abort(class = "shape", sprintf(
        "`%s$%s` has dim %s, but with this data the network needs dim %s.",
        arg, name, format_dim(dim_of(value)), format_dim(shapes[[name]])
      ))
    }
  }
}

# The dims of the variables that `feeds` leaves, checked against the `given` parameters. A state's
# dim follows the batch size, so one that does not fit is dropped from `given`.
param_plan <- function(symbol, feeds, batch_shapes, given, hints = list(),
                       kinds = variable_kinds(symbol)) {
  hints <- c(lapply(given$arg.params, dim_of), hints)
  known <- fed_shapes(feeds, batch_shapes)
  shapes <- infer_network(symbol, known, hints)
  # A layer may take another dim than the one that it would choose, as PReLU takes a single slope.
  stated <- hints[intersect(names(given$arg.params), of_kind(kinds, "parameter"))]
  if (!identical(lapply(stated, as.numeric), lapply(shapes$arguments[names(stated)], as.numeric))) {
    stated <- stated[!names(stated) %in% names(known)]
    shapes <- tryCatch(infer_network(symbol, c(known, stated), hints), mxnet_error = \(e) shapes)
  }
  arg_shapes <- shapes$arguments[!names(shapes$arguments) %in% names(feeds)]
  for (name in intersect(of_kind(kinds, "state"), names(arg_shapes))) {
    if (length(given$arg.params[[name]]) != prod(arg_shapes[[name]])) {
      given$arg.params[[name]] <- NULL
    }
  }
  check_param_dims(given$arg.params, arg_shapes, "arg.params")
  check_param_dims(given$aux.params, shapes$aux, "aux.params")
  list(arg_shapes = arg_shapes, aux_shapes = shapes$aux, given = given, kinds = kinds)
}

# Private copies on `ctx` of the given parameters, and `fill(name, shape)` for the others. Where
# that is NULL, zeros. `fills_anew` says that nothing else has the arrays that `fill` gives.
place_plan <- function(plan, ctx, fill, fills_anew = FALSE) {
  place <- function(shapes, given) {
    values <- Map(
      function(name, shape) if (is.null(given[[name]])) fill(name, shape) else given[[name]],
      names(shapes), shapes
    )
    is_blank <- vapply(values, is.null, logical(1))
    warn_of_blanks(setdiff(names(shapes)[is_blank], of_kind(plan$kinds, "state")))
    values[is_blank] <- lapply(shapes[is_blank], mx.nd.zeros, ctx = ctx)
    check_param_dims(values, shapes, "initializer")
    is_own <- fills_anew & !names(values) %in% names(given)
    values[!is_own] <- copy_params(values[!is_own], ctx)
    move_params(values, ctx)
  }
  list(
    arg.params = place(plan$arg_shapes, plan$given$arg.params),
    aux.params = place(plan$aux_shapes, plan$given$aux.params)
  )
}

warn_of_blanks <- function(names) {
  if (length(names) > 0) {
    mx_warn(class = "unfilled", sprintf(
      "Zeros stand in for %s: no data, parameter or initializer gives a value.", quote_names(names)
    ))
  }
}

copy_params <- function(params, ctx) {
  Map(function(value, name) native$parameter_copy(value, ctx, name), params, names(params))
}

# As copy_params(), for arrays that their owner gives up. Those that suit `ctx` are not copied.
move_params <- function(params, ctx) {
  suits <- function(x) is.mx.ndarray(x) && mx.dtype(x) == "float32" && identical(ctx(x), ctx)
  needs_copy <- !vapply(params, suits, NA)
  params[needs_copy] <- copy_params(params[needs_copy], ctx)
  params
}

starting_params <- function(symbol, source, roles, given, initializer, ctx) {
  feeds <- role_feeds(roles, source)
  kinds <- variable_kinds(symbol)
  fields <- names(source$shapes)
  unfed <- setdiff(of_kind(kinds, c("label", "data")), c(names(feeds), names(given$arg.params)))
  if (length(unfed) > 0) abort_unfed(unfed, fields)
  has_spare_label <- !label_field(fields) %in% c(NA, feeds)
  is_built_in <- !is.null(attr(initializer, "rule"))
  initializer <- network_initializer(symbol, initializer)
  plan <- param_plan(symbol, feeds, source$shapes, given, kinds = kinds)
  place_plan(plan, ctx, fills_anew = is_built_in, function(name, shape) {
    value <- mx.init.create(initializer, stats::setNames(list(shape), name), ctx)[[name]]
    if (is.null(value) && has_spare_label && name %in% of_kind(kinds, "other")) {
      mx_abort(sprintf(
        paste(
          "No variable takes the labels, and nothing gives \"%1$s\" a value. If it is the label,",
          "set `output.names = \"%1$s\"`. If it is a parameter, give it in `arg.params`."
        ),
        name
      ))
    }
    value
  })
}

check_fixed <- function(fixed.param) {
  fixed.param <- unlist(fixed.param)
  if (!is.null(fixed.param) && !is.character(fixed.param)) {
    abort_argument(fixed.param, "fixed.param", "a character vector")
  }
  fixed.param
}

trained_names <- function(symbol, names, fixed.param) {
  unknown <- setdiff(fixed.param, names)
  if (length(unknown) > 0) {
    mx_warn(class = "unused", sprintf(
      "`fixed.param` names %s, but the network's parameters are %s.",
      quote_names(unknown), quote_names(names)
    ))
  }
  is_still <- weight_multipliers(symbol, names)$lr_mult == 0
  names[!is_still & !names %in% c(fixed.param, variables_of(symbol, "state"))]
}

# `lr_mult` and `wd_mult`, each with a number for each of `names`.
weight_multipliers <- function(symbol, names) {
  lapply(c(lr_mult = "lr_mult", wd_mult = "wd_mult"), function(key) {
    parse_multipliers(variable_attribute(symbol, paste0("__", key, "__"))[names], key, names)
  })
}

parse_multipliers <- function(text, key, names) {
  values <- suppressWarnings(as.numeric(replace(text, is.na(text), "1")))
  for (i in which(!is.finite(values))) {
    mx_abort(sprintf(
      "The `%s` of \"%s\" must be a number, not \"%s\".", key, names[[i]], text[[i]]
    ))
  }
  values
}

# Those of `fixed.param` that may freeze a BatchNorm's statistics. A layer that was given none, or
# only an initializer's, has none to keep and must gather them.
freezing_names <- function(symbol, fixed.param, given) {
  if (length(fixed.param) == 0) {
    return(NULL)
  }
  inputs <- native$layer_inputs(symbol)
  is_lacking <- inputs$role == "moving_var"
  is_lacking[is_lacking] <- vapply(inputs$variable[is_lacking], function(name) {
    variance <- given$aux.params[[name]]
    !is_array(variance) || all(as.array(variance) %in% 0:1)
  }, NA)
  betas <- inputs$variable[inputs$role == "beta" & inputs$layer %in% inputs$layer[is_lacking]]
  setdiff(fixed.param, betas)
}
