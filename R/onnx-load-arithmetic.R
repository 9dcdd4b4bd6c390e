# Elementwise work and reductions on the values of onnx-load-values.R. Each is done on items where
# it can be, and otherwise adds layers.

binary_layers <- c(
  `+` = "add", `-` = "sub", `*` = "mul", `/` = "div", `%%` = "mod", `^` = "power",
  pmin = "minimum", pmax = "maximum", `==` = "equal", `<` = "lesser", `<=` = "lesser_equal",
  `>` = "greater", `>=` = "greater_equal", `&` = "logical_and", `|` = "logical_or"
)

scalar_layers <- c(
  `+` = "_plus_scalar", `-` = "_minus_scalar", `*` = "_mul_scalar", `/` = "_div_scalar",
  `^` = "_power_scalar"
)

# ONNX's meaning, with broadcasting. An operand that is an extent takes the other's type.
#' @export
Ops.mx_onnx_value <- function(e1, e2) {
  if (.Generic == "!") { # nolint: object_usage_linter.
    e1 == 0
  } else if (missing(e2)) {
    unary_value("negative", e1, function(x) reckon(0 - x))
  } else {
    binary_value(.Generic, e1, e2) # nolint: object_usage_linter.
  }
}

binary_value <- function(fn, a, b) {
  a <- as_value(a, b$type)
  b <- as_value(b, a$type)
  dims <- broadcast_dims(a$dims, b$dims)
  is_test <- fn %in% c("==", "<", "<=", ">", ">=", "&", "|")
  type <- if (is_test) "bool" else a$type
  if (fn == "==" && identical(a, b)) note_gaps(a)
  folded <- fold_items(list(a, b), dims, type, function(x, y) binary_items(fn, x, y, type))
  if (!is.null(folded)) {
    return(folded)
  }
  has_scalar <- is_real_type(type) && !is.null(lone_number(b)) && length(dims) == rank_of(a)
  if (has_scalar && fn %in% names(scalar_layers)) {
    return(add_layer(scalar_layers[[fn]], list(a), dims, scalar = lone_number(b)))
  }
  add_typed_layer(paste0("broadcast_", binary_layers[[fn]]), list(a, b), dims, type)
}

binary_items <- function(fn, x, y, type) {
  fn <- switch(fn, `&` = "pmin", `|` = "pmax", fn)
  items <- extent_functions[[fn]](x, y)
  if (fn %in% c("/", "^") && !is_real_type(type)) reckon(trunc(items)) else items
}

# A value with `compute()` of the operands' items, or NULL if only the engine would get that right.
fold_items <- function(operands, dims, type, compute) {
  is_foldable <- function(x) {
    has_items(x) && are_exact(x$items, x$type) && !anyNA(suppressWarnings(x$items == x$items))
  }
  if (!all(vapply(operands, is_foldable, NA)) || prod(dims) > most_items) {
    return(NULL)
  }
  items <- do.call(compute, lapply(operands, function(x) expand_value(x, dims)$items))
  if (holding_type(type) == "float32") items <- reckon(as_float32(items))
  limit <- c(float32 = Inf, float64 = Inf, int64 = 2^53, int32 = 2^31, bool = 2)[type]
  if (!is.na(limit) && isTRUE(all(abs(known_extents(items[!is_free(items)])) < limit))) {
    known_value(items, dims, type)
  }
}

# `compute` is the same for items, if shape arithmetic has a use for it.
unary_value <- function(op, x, compute = NULL, ...) {
  folded <- if (!is.null(compute)) fold_items(list(x), x$dims, x$type, compute)
  if (is.null(folded)) add_typed_layer(op, list(x), x$dims, ...) else folded
}

sqrt_value <- function(x) unary_value("sqrt", x, function(x) reckon(x^0.5))

floor_value <- function(x) unary_value("floor", x, extent_functions$floor)

ceiling_value <- function(x) unary_value("ceil", x, extent_functions$ceiling)

abs_value <- function(x) unary_value("abs", x, function(x) reckon(pmax(x, 0 - x)))

# Halves go to the even neighbour.
round_value <- function(x) unary_value("_r_unary", x, fn = "round")

clamp_value <- function(x, low, high) binary_value("pmin", binary_value("pmax", x, low), high)

choose_value <- function(test, yes, no) {
  yes <- as_value(yes, no$type)
  no <- as_value(no, yes$type)
  operands <- list(test, yes, no)
  dims <- Reduce(broadcast_dims, lapply(operands, function(x) x$dims))
  folded <- fold_items(operands, dims, yes$type, extent_functions$ifelse)
  if (!is.null(folded)) {
    return(folded)
  }
  add_layer("where", lapply(operands, expand_value, dims), dims, yes$type)
}

cast_value <- function(x, type) {
  if (x$type == type) {
    return(x)
  }
  folded <- fold_items(list(x), x$dims, type, function(items) {
    if (type == "bool") {
      reckon(1 - (items == 0))
    } else if (is_real_type(x$type) && !is_real_type(type)) {
      reckon(trunc(items))
    } else {
      items
    }
  })
  if (is.null(folded)) convert_value(x, type) else folded
}

# From whatever type the engine holds `x` in.
convert_value <- function(x, type) {
  cast <- function(x, dtype) add_layer("Cast", list(x), x$dims, type, dtype = dtype)
  step <- function(x, op, number) add_layer(op, list(x), x$dims, scalar = number)
  wrap <- function(range, least = 0) {
    step(step(step(cast(x, "int64"), "_minus_scalar", least), "_mod_scalar", range),
      "_plus_scalar", least
    )
  }
  cast(dtype = holding_type(type), switch(type,
    float16 = ,
    bfloat16 = cast(x, type),
    int16 = wrap(2^16, -2^15),
    uint16 = wrap(2^16),
    uint32 = wrap(2^32),
    uint64 = checked_value(x, x < 0, "A uint64 is beyond 2^63."),
    x
  ))
}

# `x`, or an error when the network runs if any element of `is_wrong` holds.
checked_value <- function(x, is_wrong, message) {
  if (!is.numeric(is_wrong$items)) {
    return(add_layer("_r_check", list(x, is_wrong), x$dims, message = message))
  }
  if (any(is_wrong$items != 0)) refuse_import(message)
  x
}

# `op` is one of the engine's reductions.
reduce_value <- function(op, x, axes, keepdims = TRUE) {
  if (length(axes) == 0) {
    return(x)
  }
  note_mixing(x, axes)
  dims <- if (keepdims) replace(x$dims, axes + 1, 1) else x$dims[-(axes + 1)]
  if (is_empty(x)) {
    neutral <- c(sum = 0, prod = 1, max = -Inf, min = Inf, mean = NaN)[[op]]
    return(full_value(if (x$type == "bool") as.double(neutral > 0) else neutral, dims, x$type))
  }
  fn <- c(sum = "+", prod = "*", max = "pmax", min = "pmin")[op]
  is_shape <- all(has_items(x), rank_of(x) == 1, x$type == "int64", length(x$items) <= 32)
  if (is_shape && !is.na(fn)) {
    terms <- lapply(x$items, as_value, x$type)
    return(reshape_value(Reduce(function(a, b) binary_value(fn, a, b), terms), dims))
  }
  add_typed_layer(op, list(x), dims, axis = spell_tuple(axes), keepdims = as.logical(keepdims))
}

# Axes of an array of this rank, counted from 0.
resolve_axes <- function(axes, rank) {
  resolved <- axes + rank * (axes < 0)
  if (!all(resolved %in% (seq_len(rank) - 1)) || anyDuplicated(resolved)) {
    abort_malformed(sprintf(
      "%s are not distinct axes of an array with %d.", toString(axes, width = 60), rank
    ))
  }
  resolved
}

all_axes <- function(x) seq_len(rank_of(x)) - 1

# Products of stacks of matrices, which broadcast.
multiply_values <- function(a, b, transpose_b = FALSE) {
  note_mixing(a, rank_of(a) - 1)
  stacks <- broadcast_dims(utils::head(a$dims, -2), utils::head(b$dims, -2))
  stacked <- function(x) expand_value(x, c(stacks, utils::tail(x$dims, 2)))
  dims <- c(stacks, a$dims[[rank_of(a) - 1]], b$dims[[rank_of(b) - transpose_b]])
  op <- if (length(stacks) > 0) "batch_dot" else "dot"
  add_typed_layer(op, list(stacked(a), stacked(b)), dims, transpose_b = transpose_b)
}
