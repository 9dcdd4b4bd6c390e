# One column of mx.fit()'s table. Its kind is a list of either
#   width, unit  how many numbers it has in a row, which is 0 if it is left out, and of what,
#                with any `plausible` range, outside which a value counts as missing, or
#   levels       those of a factor. Each gets an input, unless the kind has `codes`. Then there is
#                one input, with the level's code, and the perceptron expands it.

# A factor with more levels than this gets an embedding.
most_indicators <- 64

# What the perceptron gets for a missing value or an unknown level. No scaled number comes near it.
missing_mark <- -2^100

input_count <- function(kind) {
  if (is.null(kind$levels)) kind$width else if (is.null(kind$codes)) length(kind$levels) else 1
}

# Its `kind`, and for each of its inputs a scaling, the scaled `mean`, and an `undamped_` scaling,
# which is NA unless the perceptron is to get the input twice.
learn_predictor <- function(values, name, scale, is_perceptron, levels_off) {
  kind <- predictor_kind(values, name, is_perceptron)
  if (input_count(kind) == 0) {
    return(list(kind = kind))
  }
  encoded <- encode_predictor(values, kind, name)
  if (levels_off && identical(kind$unit, "numeric") && kind$width == 1) {
    kind$plausible <- plausible_range(encoded)
  }
  inputs <- lapply(seq_len(nrow(encoded)), function(i) {
    learn_input(encoded[i, is.finite(encoded[i, ])], kind, scale, is_perceptron)
  })
  c(list(kind = kind), as.data.frame(do.call(rbind, inputs)))
}

learn_input <- function(known, kind, scale, is_perceptron) {
  if (length(known) == 0) known <- 0
  spread <- no_scaling
  undamped <- lapply(no_scaling, function(value) NA)
  if (scale && is.null(kind$levels)) {
    spread <- as.list(robust_spread(known))
    # Far values may be real, as an elephant's weight is.
    if (is_perceptron && any(is_damped(range(known), spread))) undamped <- plain_spread(known)
  } else if (scale && is.null(kind$codes)) {
    # Dividing by the deviation would make a rare level a huge input.
    spread$center <- mean(known)
  }
  names(undamped) <- paste0("undamped_", names(undamped))
  unlist(c(spread, mean = if (scale) 0 else mean(known), undamped))
}

predictor_kind <- function(values, name, is_perceptron) {
  is_text <- is.factor(values) || is.character(values) && is.null(dim(values))
  if (!is_text && !is.numeric(unclass(values)) && !is.logical(values)) {
    abort_argument(values, name, "numeric, logical, a factor, text or dates")
  }
  if (is_text) warn_if_misread(values, name)
  if (is_left_out(values, name, is_text)) {
    return(list(width = 0))
  }
  if (!is_text) {
    return(list(width = NCOL(values), unit = unit_of(values)))
  }
  values <- factor(values, exclude = NULL)
  kind <- list(levels = levels(values))
  if (is_perceptron) {
    kind$is_ordered <- is.ordered(values)
    kind$is_embedded <- nlevels(values) > most_indicators
    # In an embedding, the levels of a single row share the code 0, which new levels get too.
    has_own <- !kind$is_embedded | tabulate(values, nlevels(values)) > 1
    kind$codes <- cumsum(has_own) * has_own
  }
  kind
}

unit_of <- function(values) {
  c(intersect(c("Date", "POSIXct", "difftime"), class(values)), "numeric")[[1]]
}

# Inputs by samples. A missing number or an unknown level gives NA.
encode_predictor <- function(values, kind, name) {
  if (!is.null(kind$levels)) {
    return(encode_levels(level_positions(values, kind$levels), kind))
  }
  if (inherits(values, "difftime")) units(values) <- "secs"
  if (is.object(values) && !is.factor(values)) values <- plain_numbers(values, name)
  values <- as.double(values)
  values[which(is_implausible(values, kind))] <- NA
  t(matrix(values, ncol = kind$width))
}

level_positions <- function(values, levels) {
  if (is.factor(values)) {
    positions <- level_positions(levels(values), levels)
    return(replace(positions[values], is.na(values), match(NA, levels)))
  }
  text <- as.character(values)
  positions <- match(text, levels)
  if (anyNA(positions)) {
    unknown <- which(is.na(positions))
    positions[unknown] <- match(in_full(text[unknown]), in_full(levels))
  }
  positions
}

# R writes the double 100000 as "1e+05", and the integer as "100000".
in_full <- function(text) {
  is_short <- grepl("^-?[1-9]([.][0-9]+)?e[+][0-9]{2}$", text, useBytes = TRUE)
  replace(text, is_short, sprintf("%.0f", as.numeric(text[is_short])))
}

encode_levels <- function(positions, kind) {
  if (!is.null(kind$codes)) {
    codes <- kind$codes[positions]
    return(matrix(if (kind$is_embedded) replace(codes, is.na(codes), 0) else codes, 1))
  }
  indicators <- matrix(0, length(kind$levels), length(positions))
  known <- which(!is.na(positions))
  indicators[cbind(positions[known], known)] <- 1
  indicators[, is.na(positions)] <- NA
  indicators
}

# Checks these `rows` of later data against the kinds, and warns once of all their new levels.
check_predictors <- function(table, rows, encoding) {
  is_used <- vapply(encoding$kinds, input_count, 0) > 0
  new <- unlist(Map(function(values, kind, name) {
    if (is.null(kind$levels)) {
      check_numbers_kind(values, kind, name)
    } else {
      describe_new_levels(rows_at(values, rows), kind$levels, name)
    }
  }, table[is_used], encoding$kinds[is_used], names(encoding$kinds)[is_used]))
  check_values(table[is_used], is.infinite, rows = rows)
  warn_implausible(table, rows, encoding$kinds)
  if (length(new) > 0 && is.null(encoding$fill)) mx_abort(paste0(new[[1]], "."))
  if (length(new) > 0) {
    mx_warn(class = "new_levels", paste0(
      paste(new, collapse = "; "), ". A new level is taken as a rare one."
    ))
  }
}

check_numbers_kind <- function(values, kind, name) {
  is_numeric <- !is.factor(values) && (is.numeric(unclass(values)) || is.logical(values))
  fits <- is_numeric && unit_of(values) == kind$unit || is.atomic(values) && all(is.na(values))
  if (!fits || NCOL(values) != kind$width) {
    expected <- if (kind$width > 1) sprintf("a matrix of %d columns", kind$width) else kind$unit
    abort_argument(values, name, paste(expected, "as in training"))
  }
  NULL
}

describe_new_levels <- function(values, levels, name) {
  if (!is.atomic(values) || NCOL(values) > 1) abort_argument(values, name, "a factor or text")
  new <- unique(as.character(values[is.na(level_positions(values, levels)) & !is.na(values)]))
  if (length(new) > 0) {
    sprintf("`%s` has the new level%s %s", name, if (length(new) > 1) "s" else "", quote_names(new))
  }
}
