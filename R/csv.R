# Turns CSV text into numbers for src/bindings/table_module.cpp, which cuts files into chunks. Each
# line of a chunk ends in a newline, and none is blank. Only read_rows() accepts numbers: the rest
# says why it did not.

largest_float <- 3.4028235e38

# The chunk's numbers, row after row. `numbers` are its lines' numbers in the file.
csv_values <- function(text, numbers, layout) {
  if (is.null(layout$dec)) layout$dec <- decimal_mark(text, numbers, layout)
  values <- read_rows(text, length(numbers), layout)
  if (is.null(values)) {
    lines <- csv_lines(text)
    bad <- first_refused(length(lines), function(at) {
      read_rows(paste0(lines[at], "\n", collapse = ""), length(at), layout)
    })
    abort_line(layout, numbers[[bad]], explain_line(lines[[bad]], numbers[[bad]], layout))
  }
  values
}

# NULL unless every line is a row of finite numbers: fread() passes over lines that do not fit.
read_rows <- function(text, rows, layout) {
  sep <- layout$sep
  dec <- c(layout$dec, ".")[[1]]
  if (sep == dec) {
    text <- replace_all(text, "\"[^\"]*\"(*SKIP)(*FAIL)|,", ";")
    sep <- ";"
  }
  if (layout$has_groups) text <- without_groups(text, sep, dec)
  # Left to choose, fread() makes integer64 of a column in which it meets a large number late.
  columns <- tryCatch(
    suppressWarnings(data.table::fread(
      text = text, sep = sep, dec = dec, header = FALSE, skip = 0,
      colClasses = c(if (layout$row_names) "character", rep("double", layout$width)),
      data.table = FALSE, nThread = 1, showProgress = FALSE, verbose = FALSE
    )),
    error = function(error) data.frame()
  )
  if (nrow(columns) != rows || length(columns) != layout$width + layout$row_names) {
    return(NULL)
  }
  columns <- unclass(columns)[seq_len(layout$width) + layout$row_names]
  is_text <- !vapply(columns, function(x) is.double(x) && !is.object(x), NA)
  columns[is_text] <- lapply(columns[is_text], numbers_from_text, dec)
  values <- unlist(columns, use.names = FALSE)
  if (isTRUE(max(values, -min(values)) <= largest_float)) t(matrix(values, rows))
}

# fread() leaves a column as text for spaces within quotes, as from format(), for a whole number of
# over 18 digits, and for an extreme exponent.
numbers_from_text <- function(column, dec) {
  digits <- trimws(column)
  values <- if (all(looks_like_number(digits))) utils::type.convert(digits, as.is = TRUE, dec = dec)
  if (is.numeric(values)) as.double(values) else NA
}

# By bytes, since the names of rows may be in any encoding.
replace_all <- function(text, pattern, replacement) {
  gsub(pattern, replacement, text, perl = TRUE, useBytes = TRUE)
}

# Where the text has a whole field that matches `pattern`, or -1. Between commas, a field that holds
# a comma is quoted.
find_field <- function(text, pattern, sep, has_comma = FALSE) {
  quote <- if (has_comma && sep == ",") "\"" else "\"?"
  whole <- sprintf("(?<![^%s\n]) *%s[+-]?%s%s *(?![^%1$s\n])", sep, quote, pattern, quote)
  regexpr(whole, text, perl = TRUE, useBytes = TRUE)[[1]]
}

# Drops the marks between thousands, from numbers that have them in the right places.
without_groups <- function(text, sep, dec) {
  mark <- if (dec == ",") "[.]" else ","
  opening <- if (mark == sep) "\"" else sprintf("(?<![^%s\n \"])", sep)
  start <- sprintf("%s[+-]?[1-9][0-9]{0,2}(?=(?:%s[0-9]{3})+(?![0-9]|%2$s))", opening, mark)
  replace_all(text, sprintf("(?:%s|\\G(?!^)[0-9]{3})\\K%s", start, mark), "")
}

# NULL while the file has shown none. In 1.250 and 1,250 the mark could be either kind, so those
# count only where no other number decides.
decimal_mark <- function(text, numbers, layout) {
  sep <- layout$sep
  holds <- function(letter) grepl(letter, text, fixed = TRUE, useBytes = TRUE)
  if (!holds(".") && !holds(if (sep == ",") "\"" else ",")) {
    return(NULL)
  }
  if (layout$row_names) {
    text <- replace_all(text, sprintf("(?m)^ *(\"(\\\\.|\"\"|[^\"\n])*+\")?[^%s\n]*", sep), "")
  }
  decimal <- paste0("(?!", grouped_number, "(?![0-9eE]))[0-9]*[%1$s][0-9]+([eE][+-]?[0-9]+)?")
  proofs <- find_marks(text, decimal, sep)
  if (length(proofs) > 0) names(which.min(proofs)) else unproven_mark(text, numbers, layout)
}

grouped_number <- "[1-9][0-9]{0,2}[%1$s][0-9]{3}"

# For each mark that fits into `pattern` somewhere, the first such place.
find_marks <- function(text, pattern, sep) {
  find <- function(mark) find_field(text, sprintf(pattern, mark), sep, has_comma = mark == ",")
  places <- vapply(c(".", ","), find, 0)
  places[places > 0]
}

# Semicolons go with decimal commas, and other separators with points. One column of labels beside
# semicolons may have either.
unproven_mark <- function(text, numbers, layout) {
  places <- find_marks(text, grouped_number, layout$sep)
  if (length(places) == 0) {
    return(NULL)
  }
  has_commas <- layout$has_semicolons || layout$is_beside_semicolons && "," %in% names(places)
  usual <- if (has_commas) "," else "."
  is_padded <- usual == "." && layout$sep != "," && has_padded_thousands(text, layout)
  doubtful <- places[names(places) != usual | is_padded]
  if (length(doubtful) > 0) abort_ambiguous_mark(text, min(doubtful), numbers, layout)
  usual
}

# A writer that keeps the zero of 1.250 as a decimal would not write 980 without any.
has_padded_thousands <- function(text, layout) {
  if (find_field(text, "[0-9]+[.][0-9]{2}0", layout$sep) < 0) {
    return(FALSE)
  }
  columns <- suppressWarnings(data.table::fread(
    text = text, sep = layout$sep, header = FALSE, colClasses = "character", fill = TRUE,
    nThread = 1, showProgress = FALSE, verbose = FALSE
  ))
  any(vapply(columns, function(x) any(grepl("[.]..0$", x)) && any(grepl("^[0-9-]+$", x)), NA))
}

abort_ambiguous_mark <- function(text, position, numbers, layout) {
  bytes <- charToRaw(text)
  line <- sum(bytes[seq_len(position)] == charToRaw("\n")) + 1
  rest <- rawToChar(bytes[position:min(position + 40, length(bytes))])
  number <- regmatches(rest, regexpr("[0-9]+[.,][0-9]{3}", rest, useBytes = TRUE))
  abort_line(layout, numbers[[line]], c(
    sprintf("the mark in %s could come before decimals, or group thousands.", number),
    "Say which is the decimal mark, with `dec = \".\"` or `dec = \",\"`.", advise_on_pair(layout)
  ))
}

# The first of `count` things that is to blame when `read()` of their positions gives NULL.
first_refused <- function(count, read) {
  at <- seq_len(count)
  while (length(at) > 1) {
    half <- at[seq_len(length(at) %/% 2)]
    at <- if (is.null(read(half))) half else at[-seq_along(half)]
  }
  at
}

explain_line <- function(line, number, layout) {
  fields <- csv_fields(line, layout$sep)
  values <- fields[seq_along(fields) > layout$row_names]
  if (length(values) != layout$width) {
    return(c(describe_width(length(values), layout), advise_on_line(fields, number, layout)))
  }
  column <- list(width = 1, sep = "\t", dec = layout$dec, has_groups = layout$has_groups)
  column$row_names <- FALSE
  read <- function(at) read_rows(paste0(values[at], "\n", collapse = ""), length(at), column)
  bad <- if (any(grepl("\"", values, fixed = TRUE))) {
    grep("\"", values, fixed = TRUE)[[1]]
  } else if (is.null(read(seq_along(values)))) {
    first_refused(length(values), read)
  }
  if (is.null(bad)) {
    return("its quotes or spaces are out of place.")
  }
  advice <- advise_on_field(values[[bad]], layout)
  if (is.null(advice)) advice <- advise_on_line(fields, number, layout)
  c(describe_field(values[[bad]], bad + layout$row_names), advice)
}

describe_width <- function(count, layout) {
  could_be_decimals <- layout$sep == "," && layout$width == 1 && count == 2
  paste0(
    sprintf("it has %d field%s, ", count, if (count == 1) "" else "s"),
    sprintf("but the shape needs %.0f.", layout$width),
    if (could_be_decimals) " For decimal commas, give `dec = \",\"`."
  )
}

describe_field <- function(field, position) {
  if (!nzchar(field)) {
    return(sprintf("field %d is empty. Every value must be a finite number.", position))
  }
  sprintf("field %d, %s, is not a finite number in single precision.", position, quote_field(field))
}

quote_field <- function(field) {
  encodeString(substr(field, 1, 40), quote = "\"")
}

# These give NULL if there is no likely cause to name.

advise_on_pair <- function(layout) {
  if (layout$is_paired) "Give two values: the data's, then the labels'."
}

advise_on_field <- function(field, layout) {
  on_dec <- function(sentence) c(sentence, advise_on_pair(layout))
  if (grepl("^[+-]?[0-9]{1,3}([.][0-9]{3})+(,[0-9]*)?$", field)) {
    on_dec("Give `dec = \",\"` if points group thousands, or `dec = \".\"` if decimals follow.")
  } else if (grepl("^[+-]?[0-9]{1,3}(,[0-9]{3})+([.][0-9]*)?$", field)) {
    on_dec("Give `dec = \".\"` if commas group thousands, or `dec = \",\"` if decimals follow.")
  } else if (grepl("^[+-]?[0-9]*[.,][0-9]+$", field)) {
    marks <- if (identical(layout$dec, ",")) "commas" else "points"
    on_dec(sprintf("This file is read with decimal %s: see `dec =`.", marks))
  } else if (grepl("[0-9]", field) && !looks_like_number(field) && !grepl("^[A-Za-z]", field)) {
    "Write it with plain digits and a leading minus, without units or spaces."
  }
}

advise_on_line <- function(fields, number, layout) {
  is_first <- number == layout$first_row
  if (looks_like_names(fields) && layout$skip > 0 && (layout$width > 1 || is_first)) {
    "Text belongs above the rows, and only one line may be a header. Mark a title with #."
  } else if (layout$skip == 0 && is_first && !all(looks_like_number(fields))) {
    "If this line is a header, give `header = TRUE`."
  }
}

abort_line <- function(layout, number, sentences) {
  reason <- paste(sentences, collapse = " ")
  mx_abort(sprintf("Cannot read \"%s\", line %.0f: %s", layout$path, number, reason), "file")
}
