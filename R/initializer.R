#' Initializers
#'
#' An initializer is a `function(name, shape, ctx, allow.unknown = FALSE)` that gives a parameter
#' its first value. These go by the ending of the name: `weight` is random; `bias`, `beta`,
#' `moving_mean` and `moving_avg` are 0; `gamma` and `moving_var` are 1. Gluon's `running_mean`
#' and `running_var` count as moving ones. Any other name gives `NULL` if `allow.unknown` is `TRUE`,
#' and is otherwise an error.
#'
#' A weight of dim `c(k, k, 1, channels)` whose name begins with `upsampling` is not random: it
#' makes [mx.symbol.UpSampling()] interpolate bilinearly.
#'
#' Xavier's scale is `sqrt(magnitude / factor)`. The fan-out is a weight's last dimension, and the
#' fan-in is the product of the others.
#'
#' @section What a network says itself:
#' In training and in [mx.model.init.params()], a layer's parameter whose name has no rule goes by
#' its use, so that a variable `w` which is given as a `weight` is random.
#'
#' A variable's `__init__` attribute comes before the initializer. It names one of the rules of
#' MXNet's Python package, alone or as JSON with its settings: `"ones"`, or
#' `'["constant", {"value": 2}]'`. The rules are `zeros`, `ones`, `constant`, `uniform`, `normal`,
#' `xavier`, `msraprelu`, `orthogonal`, `bilinear`, `lstmbias` and `fusedrnn`.
#'
#' @param scale Weights are uniform between `-scale` and `scale`.
#' @param sd Weights are normal with this standard deviation.
#' @param rnd_type `"uniform"` or `"gaussian"`.
#' @param factor_type The factor: `"in"` for the fan-in, `"out"` for the fan-out, or `"avg"`.
#' @param magnitude The numerator of the squared scale.
#' @param initializer An initializer.
#' @param shape.array A named list of dims.
#' @param ctx The context of the arrays. `NULL` means [mx.ctx.default()].
#' @param skip.unknown Whether to leave out the names that the initializer has no rule for.
#' @return An initializer, or from `mx.init.create()` a named list of `MXNDArray`s.
#' @examples
#' mx.init.create(mx.init.Xavier(), list(data = c(3, 8), fc_weight = c(3, 2), fc_bias = 2))
#' @export
mx.init.uniform <- function(scale) {
  check_number(scale, min = 0)
  new_initializer(
    function(shape, ctx) mx.runif(shape, -scale, scale, ctx),
    function(dim) list("uniform", list(scale = scale))
  )
}

#' @rdname mx.init.uniform
#' @export
mx.init.normal <- function(sd) {
  check_number(sd, min = 0)
  new_initializer(
    function(shape, ctx) mx.rnorm(shape, 0, sd, ctx), function(dim) list("normal", list(sigma = sd))
  )
}

#' @rdname mx.init.uniform
#' @export
mx.init.Xavier <- function(rnd_type = "uniform", factor_type = "avg", magnitude = 3) {
  check_choice(rnd_type, c("uniform", "gaussian"))
  check_choice(factor_type, c("avg", "in", "out"))
  check_number(magnitude, min = 0)
  fans_of <- function(shape) c(`in` = prod(shape[-length(shape)]), out = shape[[length(shape)]])
  new_initializer(
    function(shape, ctx) draw_by_fans(shape, ctx, fans_of(shape), rnd_type, factor_type, magnitude),
    function(dim) {
      # The rule "xavier" is Python's, which counts the fans of filters in another way.
      if (is.null(dim)) mx_abort("`init = mx.init.Xavier()` needs `dim` too.")
      scale <- scale_by_fans(fans_of(dim), factor_type, magnitude)
      attr(if (rnd_type == "uniform") mx.init.uniform(scale) else mx.init.normal(scale), "rule")()
    }
  )
}

scale_by_fans <- function(fans, factor_type, magnitude) {
  factors <- c(avg = mean(fans), fans)
  sqrt(magnitude / factors[[check_choice(factor_type, names(factors))]])
}

draw_by_fans <- function(shape, ctx, fans, rnd_type, factor_type, magnitude) {
  scale <- scale_by_fans(fans, factor_type, magnitude)
  switch(check_choice(rnd_type, c("uniform", "gaussian")),
    uniform = mx.runif(shape, -scale, scale, ctx),
    gaussian = mx.rnorm(shape, 0, scale, ctx)
  )
}

#' @rdname mx.init.uniform
#' @export
mx.init.create <- function(initializer, shape.array, ctx = NULL, skip.unknown = TRUE) {
  check_initializer(initializer)
  skip.unknown <- check_flag(skip.unknown)
  ctx <- check_context(ctx)
  if (length(shape.array) == 0) {
    return(list())
  }
  if (!is.list(shape.array) || is.null(names(shape.array))) {
    abort_argument(shape.array, "shape.array", "a named list of dims")
  }
  draw_seed()
  mx.util.filter.null(Map(
    function(name, shape) initializer(name, shape, ctx, allow.unknown = skip.unknown),
    names(shape.array), shape.array
  ))
}

check_initializer <- function(initializer) {
  takes <- c("name", "shape", "ctx", "allow.unknown")
  check_signature(initializer, takes, by_name = "allow.unknown")
}

# `rule(dim)` says the same as `sample_weight(shape, ctx)`, in the terms of a variable's `__init__`.
new_initializer <- function(sample_weight, rule) {
  initializer <- function(name, shape, ctx = NULL, allow.unknown = FALSE) {
    if (!endsWith(check_string(name), "weight")) {
      return(mx.init.internal.default(name, shape, ctx, allow.unknown))
    }
    shape <- native$checked_dim(shape)
    if (interpolates(name, shape)) bilinear_filters(shape, ctx) else sample_weight(shape, ctx)
  }
  structure(initializer, rule = rule)
}

interpolates <- function(name, shape) {
  startsWith(name, "upsampling") && length(shape) == 4 && all(shape[2:3] == c(shape[[1]], 1))
}

bilinear_filters <- function(shape, ctx) {
  side <- shape[[1]]
  tent <- 1 - abs(seq_len(side) - (side + 1) / 2) / ceiling(side / 2)
  mx.nd.array(array(outer(tent, tent), shape), ctx)
}

mx.init.internal.default <- function(name, shape, ctx, allow.unknown = FALSE) {
  check_string(name)
  if (any(endsWith(name, c("bias", "beta", "moving_mean", "moving_avg", "running_mean")))) {
    mx.nd.zeros(shape, ctx)
  } else if (any(endsWith(name, c("gamma", "moving_var", "running_var")))) {
    mx.nd.ones(shape, ctx)
  } else if (!check_flag(allow.unknown)) {
    mx_abort(paste0(
      "There is no rule to initialise \"", name, "\". A parameter's name must end in weight, ",
      "bias, gamma, beta, moving_mean, moving_avg, moving_var, running_mean or running_var."
    ))
  }
}
