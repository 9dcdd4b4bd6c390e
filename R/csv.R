# Turns CSV text into numbers for src/bindings/table_module.cpp, which cuts files into chunks. Each
# line of a chunk ends in a newline, and none is blank.

csv_number <- "^[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9]+)?$"
csv_missing <- "^([+-]?(na|nan|inf|infinity)|#?n/a|null|none|[?.-]|)$"
largest_float <- 3.4028235e38

# What the user has said about the format. An environment, because the data file's separator tells
# how to read a label file of one column.
csv_settings <- function(sep = NULL, dec = NULL, header = NULL) {
  if (!is.null(sep)) check_choice(sep, c(",", ";", "\t", "|", " "))
  if (!is.null(dec)) check_choice(dec, c(".", ","))
  if (!is.null(header)) header <- check_flag(header)
  if (identical(sep, ",") && identical(dec, ",")) mx_abort("`sep` and `dec` must differ.")
  list2env(list(sep = sep, dec = dec, header = header), parent = emptyenv())
}

# How one file is written, from its first two lines.
csv_dialect <- function(text, path, width, settings) {
  lines <- csv_lines(text)
  sep <- settings$sep
  if (is.null(sep)) sep <- csv_separator(lines[[length(lines)]], width, settings)
  settings$last_sep <- sep
  first <- csv_fields(lines[[1]], sep)
  # write.csv() leaves the header's cell above the row names empty, and write.table() leaves it out.
  has_corner <- length(first) == width + 1 && first[[1]] == ""
  header <- settings$header
  if (is.null(header)) header <- has_corner || looks_like_names(first)
  row_names <- header && length(lines) == 2 && (has_corner || length(first) == width) &&
    length(csv_fields(lines[[2]], sep)) == width + 1
  list2env(parent = emptyenv(), list(
    path = path, width = width, sep = sep, dec = settings$dec, header = header,
    row_names = row_names
  ))
}

csv_separator <- function(line, width, settings) {
  has_decimal_comma <- identical(settings$dec, ",") ||
    (width == 1 && identical(settings$last_sep, ";"))
  choices <- c(";", "\t", "|", if (!has_decimal_comma) ",", " ")
  unquoted <- trimws(gsub("\"[^\"]*\"", "x", line), whitespace = " ")
  is_used <- vapply(choices, grepl, TRUE, unquoted, fixed = TRUE)
  c(choices[is_used], if (has_decimal_comma) ";" else ",")[[1]]
}

# A first row of damaged or missing numbers must be reported, and not taken for a header.
looks_like_names <- function(fields) {
  !any(grepl("^[^[:alnum:]]*[0-9]", fields)) && !all(grepl(csv_missing, tolower(fields)))
}

csv_lines <- function(text) {
  strsplit(iconv(text, "UTF-8", "UTF-8", sub = "byte"), "\n", fixed = TRUE)[[1]]
}

csv_fields <- function(line, sep) {
  # The warning is for a quote that is never closed, which must then stay in its field.
  split <- function(quote) {
    scan(
      text = line, what = "", sep = trimws(sep, whitespace = " "), quote = quote,
      na.strings = character(), quiet = TRUE, blank.lines.skip = FALSE
    )
  }
  trimws(tryCatch(split("\""), warning = function(warning) split("")))
}

# The chunk's numbers, row after row. `numbers` are its lines' numbers in the file.
csv_values <- function(text, numbers, dialect) {
  # Only semicolons imply decimal commas: between tabs, 1,234 could as well be a whole number.
  if (is.null(dialect$dec) && dialect$sep == ";" && has_decimal_commas(text)) dialect$dec <- ","
  values <- read_chunk(text, length(numbers), dialect)
  if (!is.null(values)) {
    return(values)
  }
  unlist(Map(read_line, csv_lines(text), numbers, list(dialect)), use.names = FALSE)
}

has_decimal_commas <- function(text) {
  grepl("(?m)(^|;)[ \"]*[+-]?[0-9.]*,[0-9]", text, perl = TRUE, useBytes = TRUE)
}

# NULL unless every line is a row of finite numbers: fread() passes over lines that do not fit.
read_chunk <- function(text, rows, dialect) {
  columns <- tryCatch(
    suppressWarnings(data.table::fread(
      text = text, sep = dialect$sep, dec = c(dialect$dec, ".")[[1]], header = FALSE, skip = 0,
      integer64 = "double", logical01 = FALSE, keepLeadingZeros = FALSE, data.table = FALSE,
      nThread = 1, showProgress = FALSE, verbose = FALSE
    )),
    error = function(error) data.frame()
  )
  if (nrow(columns) != rows || length(columns) != dialect$width + dialect$row_names) {
    return(NULL)
  }
  columns <- unclass(columns)[seq_len(dialect$width) + dialect$row_names]
  if (!all(vapply(columns, is.numeric, TRUE))) {
    return(NULL)
  }
  values <- as.double(unlist(columns, use.names = FALSE))
  if (isTRUE(max(values, -min(values)) <= largest_float)) t(matrix(values, rows))
}

# Slow, but it can say what is wrong.
read_line <- function(line, number, dialect) {
  fields <- csv_fields(line, dialect$sep)
  digits <- if (identical(dialect$dec, ",")) chartr(",.", ".,", fields) else fields
  values <- as.double(ifelse(grepl(csv_number, digits), digits, NA))
  is_value <- seq_along(fields) > dialect$row_names
  if (sum(is_value) != dialect$width) {
    abort_line(dialect, number, describe_width(sum(is_value), dialect))
  }
  bad <- match(TRUE, is_value & (is.na(values) | abs(values) > largest_float))
  if (!is.na(bad)) {
    advice <- advise_on_field(fields[[bad]], fields, number, dialect)
    abort_line(dialect, number, c(describe_field(fields[[bad]], bad), advice))
  }
  values[is_value]
}

describe_width <- function(count, dialect) {
  could_be_decimals <- dialect$sep == "," && dialect$width == 1 && count == 2
  paste0(
    sprintf("it has %d field%s, ", count, if (count == 1) "" else "s"),
    sprintf("but the shape needs %.0f.", dialect$width),
    if (could_be_decimals) " For decimal commas, give `dec = \",\"`."
  )
}

describe_field <- function(field, position) {
  if (!nzchar(field)) {
    return(sprintf("field %d is empty. Every value must be a finite number.", position))
  }
  shown <- encodeString(substr(field, 1, 40), quote = "\"")
  sprintf("field %d, %s, is not a finite number in single precision.", position, shown)
}

# NULL if there is no likely cause to name.
advise_on_field <- function(field, fields, number, dialect) {
  if (identical(dialect$dec, ",") && grepl("^[+-]?[0-9]*[.][0-9,]+$", field)) {
    "This file has decimal commas, so a point has no place in a number."
  } else if (grepl("^[+-]?[0-9]*,[0-9]+$", field)) {
    "For decimal commas, give `dec = \",\"` and a separator other than commas."
  } else if (number == 1) {
    "If this line is a header, give `header = TRUE`."
  } else if (dialect$width > 1 && looks_like_names(fields)) {
    "Only the first line may be a header."
  }
}

abort_line <- function(dialect, number, sentences) {
  reason <- paste(sentences, collapse = " ")
  mx_abort(sprintf("Cannot read \"%s\", line %.0f: %s", dialect$path, number, reason), "file")
}
