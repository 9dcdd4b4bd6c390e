# The *values* of an ONNX graph while it is imported. A value is an environment with
#   dims       its extents, in ONNX's order: see onnx-load-extents.R,
#   type       its ONNX type,
#   name       what its node or variable is to be called,
#   sources    the names of the inputs that it depends on,
#   counts_samples, rounds, step  how it relates to the batch: see onnx-load-samples.R,
#   items      its elements, as extents, if they are few and need no computing,
#   array      its elements, if the file stores them, and `is_weight` if they are to be trained,
#   layer      otherwise the `op` that computes it, with its `inputs` and `params`.
# Shape arithmetic is done on items and leaves nothing in the network. A value gets its symbol only
# when a layer needs it. A scalar's symbol has dim 1.

# The state of the import in progress: see start_import().
importing <- new.env(parent = emptyenv())

most_items <- 1024

new_value <- function(dims, type, ...) {
  dims <- simplest(dims)
  known <- known_extents(dims[!is_free(dims)])
  if (length(dims) > 32 || !isTRUE(all(known >= 0 & known == floor(known)) && prod(known) < 2^48)) {
    abort_malformed(sprintf("No array has dim %s.", toString(format_dims(dims), width = 100)))
  }
  holding_type(type)
  value <- list2env(list(dims = dims, type = type, ...), parent = emptyenv())
  if (is.null(value$name)) value$name <- importing$stem
  class(value) <- "mx_onnx_value"
  value
}

is_value <- function(x) inherits(x, "mx_onnx_value")

rank_of <- function(x) length(x$dims)

# NA if a dimension is free.
size_of <- function(x) prod(known_extents(x$dims))

is_empty <- function(x) any(known_extents(x$dims) %in% 0)

has_items <- function(...) all(vapply(list(...), function(x) !is.null(x$items), NA))

is_real_type <- function(type) type %in% c("float32", "float64", "float16", "bfloat16")

# The engine's type for a value. The 16-bit reals are rounded only where the graph casts to them.
holding_type <- function(type) {
  dtype <- onnx_types$dtype[match(type, rownames(onnx_types))]
  if (is.na(dtype)) refuse_import(sprintf("Tensors of the type %s are left out.", type))
  if (dtype %in% c("float16", "bfloat16")) "float32" else dtype
}

known_value <- function(items, dims = length(items), type = "int64") {
  items <- simplest(if (is.logical(items)) as.double(items) else as.vector(items))
  leaves <- if (is.character(items)) leaf_values(leaves_in(items))
  counts_samples <- is.character(items) && has_batch(items)
  sources <- sources_of(leaves)
  new_value(dims, type, items = items, sources = sources, counts_samples = counts_samples)
}

# An extent becomes a scalar of this type.
as_value <- function(x, type) if (is_value(x)) x else known_value(x, numeric(), type)

stored_value <- function(array, dims, type, name, is_weight = FALSE) {
  value <- new_value(dims, type, array = array, name = name, is_weight = is_weight)
  if (!is_weight && size_of(value) <= most_items) value$items <- array_items(array)
  value
}

# int64 is rounded beyond 2^53, which does no harm to the end of a slice. See are_exact().
array_items <- function(array) {
  if (mx.dtype(array) == "int64") as.numeric(native$nd_integer_text(array)) else as.double(array)
}

are_exact <- function(items, type) {
  is_real_type(type) || all(abs(known_extents(items)) < 2^53, na.rm = TRUE)
}

sources_of <- function(values) unique(unlist(lapply(values, function(x) x$sources)))

# Leaves.

new_leaf <- function(value, axis, is_batch) {
  leaf <- paste0("#", length(importing$leaves) + 1)
  importing$leaves[[leaf]] <- list(value = value, axis = axis, is_batch = is_batch)
  as_formula(leaf)
}

leaf_values <- function(leaves) lapply(leaves, function(leaf) importing$leaves[[leaf]]$value)

has_batch <- function(extents) {
  any(vapply(leaves_in(as.character(extents)), \(leaf) importing$leaves[[leaf]]$is_batch, NA))
}

# A dimension with a longer formula than a product becomes a leaf, so formulas stay short.
with_own_leaves <- function(value) {
  for (i in which(is_free(value$dims))) {
    extent <- value$dims[[i]]
    if (is.null(monomial_of(extent))) value$dims[[i]] <- new_leaf(value, i - 1, has_batch(extent))
  }
  value
}

# Layers.

spell_tuple <- function(extents) {
  paste0("(", toString(replace(spell_extents(extents), is.na(extents), "None")), ",)")
}

# A scalar's symbol has one dimension.
spell_shape <- function(dims) spell_tuple(if (length(dims) == 0) 1 else dims)

spell_param <- function(x) {
  if (grepl("^-?[0-9]", x)) x <- as.numeric(x)
  if (is.logical(x)) c("False", "True")[[x + 1]] else if (is.numeric(x)) spell_extents(x) else x
}

# `...` are the operator's parameters: flags, words, extents, or tuples of them. The operator must
# give the holding type of `type`.
add_layer <- function(.op, .inputs, .dims, .type = .inputs[[1]]$type, ...) {
  if (any(known_extents(.dims) %in% 0)) {
    return(known_value(numeric(), replace(.dims, is_free(.dims), 1), .type))
  }
  params <- vapply(mx.util.filter.null(list(...)), spell_param, "")
  leaves <- leaves_in(params)
  value <- if (length(leaves) > 0) {
    deferred_layer(.op, .inputs, .dims, .type, params, leaves)
  } else {
    layer_value(.op, .inputs, .dims, .type, params)
  }
  follow_samples(value, .op, .inputs)
  with_own_leaves(value)
}

layer_value <- function(op, inputs, dims, type, params) {
  layer <- list(op = op, inputs = inputs, params = params, symbols = lapply(inputs, value_symbol))
  value <- new_value(dims, type, layer = layer, sources = sources_of(inputs))
  size <- prod(known_extents(value$dims), na.rm = TRUE)
  value$work <- size + sum(unlist(lapply(inputs, function(x) x$work)))
  importing$work <- importing$work + size
  value
}

deferred_layer <- function(op, inputs, dims, type, params, leaves) {
  operands <- length(inputs)
  text <- paste0(names(params), "=", params, collapse = ";")
  for (leaf in leaves) {
    place <- importing$leaves[[leaf]]
    at <- Position(function(x) identical(x, place$value), inputs, nomatch = length(inputs) + 1)
    inputs[[at]] <- place$value
    text <- gsub(paste0(leaf, "\\b"), sprintf("%d:%d", at - 1, place$axis), text, perl = TRUE)
  }
  params <- c(op_name = op, num_operands = spell_param(operands), params = text)
  layer_value("_deferred", inputs, dims, type, params)
}

# For an operator that may give integers another type.
add_typed_layer <- function(.op, .inputs, .dims, .type = .inputs[[1]]$type, ...) {
  value <- add_layer(.op, .inputs, .dims, .type, ...)
  if (is_real_type(.type)) value else convert_value(value, .type)
}

# Symbols.

value_symbol <- function(x) {
  if (is.null(x$symbol)) x$symbol <- make_symbol(x)
  x$symbol
}

make_symbol <- function(x) {
  if (is_empty(x)) refuse_import("Arrays without elements are left out.")
  if (isTRUE(x$is_weight)) {
    # The trainers know a parameter by its layer or by its name.
    return(stored_variable(x, if (is_weight_name(x$name)) "" else "_weight"))
  }
  if (is.null(x$layer)) x$layer <- constant_layer(x)
  arguments <- c(x$layer$symbols, as.list(x$layer$params), name = unused_name(x$name))
  native$symbol_create(x$layer$op, arguments)
}

constant_layer <- function(x) {
  items <- x$items
  if (length(unique(items)) == 1 && are_exact(items, x$type)) {
    return(fill_layer(items[[1]], x$dims, x$type)$layer)
  }
  if (is.character(items)) {
    parts <- lapply(items, fill_layer, 1, x$type)
    joined <- add_layer("Concat", parts, length(items), dim = 0)
    return(add_layer("Reshape", list(joined), x$dims, shape = spell_shape(x$dims))$layer)
  }
  params <- c(shape = spell_shape(x$dims), dtype = holding_type(x$type))
  list(op = "_declared_constant", params = params, symbols = list(stored_variable(x, "_value")))
}

fill_layer <- function(item, dims, type) {
  add_layer("_full", list(), dims, type,
    shape = spell_shape(dims), value = item, dtype = holding_type(type)
  )
}

# A new variable that holds the elements of `x`.
stored_variable <- function(x, ending) {
  name <- unused_name(x$name, ending)
  importing$arrays[[as_key(name)]] <- value_array(x)
  mx.symbol.Variable(name, dim = r_dim(x$dims))
}

unused_name <- function(stem, ending = "") {
  stem <- substr(as_utf8(stem), 1, 200)
  name <- paste0(stem, ending)
  first <- as_key(name)
  while (!is.null(importing$names[[as_key(name)]])) {
    importing$names[[first]] <- importing$names[[first]] + 1
    name <- sprintf("%s.%.0f%s", stem, importing$names[[first]], ending)
  }
  importing$names[[as_key(name)]] <- 1
  name
}

# Elements.

r_dim <- function(dims) if (length(dims) == 0) 1 else rev(dims)

# For a value without sources.
value_array <- function(x) {
  if (!is.null(x$array)) {
    return(x$array)
  }
  spend_bytes(8 * size_of(x))
  if (has_items(x)) {
    if (!are_exact(x$items[abs(x$items) < 2^63], x$type)) {
      refuse_import("Arithmetic on constants beyond 2^53 is left out.")
    }
    dtype <- holding_type(x$type)
    return(native$nd_from_bytes(element_bytes(x$items, dtype), r_dim(x$dims), dtype))
  }
  if (x$work > 2^30) refuse_import("A constant takes too much work to compute.")
  run_imported(imported_model(value_symbol(x)))[[1]]
}

# The elements of a value that decides a shape, an axis or the like. NULL stays as it is.
value_items <- function(x) {
  if (is.null(x) || has_items(x)) {
    return(x$items)
  }
  if (length(x$sources) > 0) {
    refuse_import(sprintf(
      paste(
        "It needs the elements of %s before any data is seen, but they depend on the input %s.",
        "If that is always the same, give it in `constants`."
      ),
      quote_name(x$name), quote_text(x$sources)
    ))
  }
  if (size_of(x) > most_items) abort_malformed("A tensor of settings has too many elements.")
  array_items(value_array(x))
}

# The same, where they may not depend on free dims either.
value_numbers <- function(x) fixed_extents(value_items(x))

fixed_extents <- function(extents) {
  if (any(is_free(extents))) {
    refuse_import("It needs a number that depends on a free dim. Fix that with `input.shape`.")
  }
  simplest(extents)
}

# The one element of `x` if it is known, and otherwise NULL.
lone_number <- function(x) if (is.numeric(x$items) && length(x$items) == 1) x$items
