# What a network itself says about its parameters' first values. A variable's `__init__` attribute
# names one of the initializers of MXNet's Python package, alone or as JSON with its settings:
# `zeros`, or `["constant", {"value": 2}]`.

# A variable's own rule comes first, and then `initializer`. Where that does not know the name, it
# is asked about the variable's use: "w" as a layer's weight is filled as "w_weight" would be.
network_initializer <- function(symbol, initializer) {
  check_initializer(initializer)
  rules <- variable_attribute(symbol, "__init__")
  inputs <- native$layer_inputs(symbol)
  inputs <- list2DF(inputs)[inputs$role %in% names(parameter_roles), ]
  function(name, shape, ctx, allow.unknown = FALSE) {
    if (name %in% names(rules) && !rules[[name]] %in% c("", "None")) {
      return(initialize_by_rule(rules[[name]], name, shape, ctx, initializer))
    }
    role <- inputs$role[match(name, inputs$variable)]
    value <- initializer(name, shape, ctx, allow.unknown = allow.unknown || !is.na(role))
    if (!is.null(value) || is.na(role)) {
      return(value)
    }
    usual_name <- paste0(name, "_", parameter_roles[[role]])
    initializer(usual_name, shape, ctx, allow.unknown = allow.unknown)
  }
}

# The attribute for mx.symbol.Variable()'s `init`.
rule_for_initializer <- function(init, dim) {
  if (is.mx.ndarray(init)) init <- as.array(init)
  if (is.numeric(init) && all(is.finite(init)) && length(init) %in% c(1, prod(dim))) {
    # As text, since jsonlite rounds numbers to 15 digits.
    return(sprintf('["constant", {"value": [%s]}]', toString(sprintf("%.17g", as.double(init)))))
  }
  if (!is.function(attr(init, "rule"))) {
    abort_argument(init, "init", paste(
      "mx.init.normal(), mx.init.uniform() or mx.init.Xavier(), one finite number, or one for each",
      "element"
    ))
  }
  as.character(jsonlite::toJSON(attr(init, "rule")(dim), auto_unbox = TRUE, digits = NA))
}

# `default` is the initializer for what the rule leaves open.
initialize_by_rule <- function(text, name, shape, ctx, default) {
  refuse <- function(why) {
    shown <- toString(text, width = 80)
    mx_abort(sprintf("Cannot use the `__init__` of \"%s\", `%s`. %s", name, shown, why))
  }
  rule <- if (jsonlite::validate(text)) jsonlite::parse_json(text) else text
  kind <- if (length(rule) > 0 && is_string(rule[[1]])) tolower(rule[[1]]) else ""
  if (!kind %in% names(init_rules)) {
    refuse(sprintf("The rules are %s.", quote_names(names(init_rules))))
  }
  settings <- if (length(rule) > 1) mx.util.filter.null(as.list(rule[[2]]))
  known <- setdiff(names(formals(init_rules[[kind]])), c("shape", "ctx", "fill"))
  if (sum(names(settings) %in% known) < length(settings)) {
    refuse(sprintf("Its settings are: %s.", if (length(known) > 0) toString(known) else "none"))
  }
  arguments <- c(list(shape = shape, ctx = ctx), settings)
  if (kind == "fusedrnn") {
    arguments$fill <- function(init, dim) {
      if (is.null(init)) {
        return(default(paste0(name, "_weight"), dim, mx.cpu(), allow.unknown = FALSE))
      }
      initialize_by_rule(check_string(init), name, dim, mx.cpu(), default)
    }
  }
  tryCatch(
    do.call(init_rules[[kind]], arguments),
    mxnet_error_argument = function(error) refuse(conditionMessage(error))
  )
}

# Nested lists are in the engine's order, which has the same memory as R's.
init_constant <- function(shape, ctx, value = NULL) {
  value <- unlist(value)
  if (!is.numeric(value) || !length(value) %in% cumprod(c(1, shape))) {
    abort_argument(value, "value", "one number, or one for each element")
  }
  mx.nd.array(array(value, shape), ctx)
}

# Unlike R's, Python's fan-out includes the size of a kernel.
init_xavier <- function(shape, ctx, rnd_type = "uniform", factor_type = "avg", magnitude = 3) {
  check_number(magnitude, min = 0)
  kernel <- prod(utils::head(shape, -2))
  fans <- c(`in` = prod(utils::head(shape, -1)), out = last(shape) * kernel)
  draw_by_fans(shape, ctx, fans, rnd_type, factor_type, magnitude)
}

init_orthogonal <- function(shape, ctx, scale = 1.414, rand_type = "uniform") {
  dims <- c(prod(shape) / last(shape), last(shape))
  is_uniform <- check_choice(rand_type, c("uniform", "normal")) == "uniform"
  draws <- if (is_uniform) mx.runif(dims, -1, 1, mx.cpu()) else mx.rnorm(dims, ctx = mx.cpu())
  factors <- svd(as.array(draws))
  mx.nd.array(array(check_number(scale) * tcrossprod(factors$u, factors$v), shape), ctx)
}

init_bilinear <- function(shape, ctx) {
  if (length(shape) != 4 || shape[[1]] != shape[[2]]) mx_abort("It needs square filters.")
  bilinear_filters(shape, ctx)
}

# The forget gate is the second of four.
init_lstm_bias <- function(shape, ctx, forget_bias = 1) {
  if (prod(shape) %% 4 != 0) mx_abort("It needs biases for four gates.")
  values <- rep(c(0, check_number(forget_bias), 0, 0), each = prod(shape) / 4)
  mx.nd.array(array(values, shape), ctx)
}

# The RNN operator's one vector has the matrix of each gate of each layer, and then all the biases.
# `fill(init, dim)` gives one matrix.
init_fused_rnn <- function(shape, ctx, init = NULL, num_hidden = NULL, num_layers = 1, mode = NULL,
                           bidirectional = FALSE, forget_bias = 1, fill) {
  gates <- c(lstm = 4, gru = 3, rnn_tanh = 1, rnn_relu = 1)
  gates <- gates[[check_choice(mode, names(gates))]]
  units <- check_count(num_hidden, min = 1)
  directions <- 1 + check_flag(bidirectional)
  cells <- check_count(num_layers, min = 1) * directions
  # Each cell has weights on its input and on its state. Only the first layer's input is unknown.
  widths <- rbind(rep(c(0, directions * units), c(directions, cells - directions)), units)
  unknown <- (prod(shape) / (gates * units) - sum(widths) - 2 * cells) / directions
  if (unknown < 1 || unknown %% 1 != 0) mx_abort("It does not fit the size of the parameter.")
  widths[1, seq_len(directions)] <- unknown
  weights <- lapply(rep(widths, each = gates), \(width) as.array(fill(init, c(width, units))))
  bias <- numeric(gates * units)
  if (mode == "lstm") bias <- as.array(init_lstm_bias(length(bias), mx.cpu(), forget_bias))
  mx.nd.array(array(c(unlist(weights), rep(bias, 2 * cells)), shape), ctx)
}

init_rules <- list(
  zero = function(shape, ctx) mx.nd.zeros(shape, ctx),
  zeros = function(shape, ctx) mx.nd.zeros(shape, ctx),
  one = function(shape, ctx) mx.nd.ones(shape, ctx),
  ones = function(shape, ctx) mx.nd.ones(shape, ctx),
  constant = init_constant,
  uniform = function(shape, ctx, scale = 0.07) mx.runif(shape, -check_number(scale), scale, ctx),
  normal = function(shape, ctx, sigma = 0.01) mx.rnorm(shape, 0, check_number(sigma), ctx),
  xavier = init_xavier,
  msraprelu = function(shape, ctx, factor_type = "avg", slope = 0.25) {
    init_xavier(shape, ctx, "gaussian", factor_type, 2 / (1 + check_number(slope)^2))
  },
  orthogonal = init_orthogonal,
  bilinear = init_bilinear,
  lstmbias = init_lstm_bias,
  fusedrnn = init_fused_rnn
)
