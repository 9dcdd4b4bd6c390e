# Tells from a CSV file's first lines where its rows begin and what separates their fields. fread()
# would guess that too, but it passes over a damaged row near the top as if it were a title.

csv_separators <- c(";", "\t", "|", ",", " ")
csv_missing <- "^([+-]?(na|nan|inf|infinity)|#?n/a|#[a-z/0]+[!?]|null|none|[?.-]|)$"

# What the user has said about the files of the data and of the labels. Each is an environment,
# which also remembers what its files must agree on.
csv_settings <- function(sep, dec, header, has_labels) {
  settings <- Map(
    function(sep, dec, header) {
      if (!is.null(sep)) check_choice(sep, csv_separators)
      if (!is.null(dec)) check_choice(dec, c(".", ","))
      if (!is.null(header)) header <- check_flag(header)
      list2env(list(sep = sep, dec = dec, header = header), parent = emptyenv())
    },
    for_data_and_label(sep, "sep"), for_data_and_label(dec, "dec"),
    for_data_and_label(header, "header")
  )
  for (file in settings) {
    file$is_paired <- has_labels
    # A `dec` that was meant for one file must not turn the other's decimals into thousands.
    file$has_groups <- length(dec) > has_labels
  }
  settings$label$beside <- settings$data
  settings
}

# `text` holds the first lines that are not blank, and `numbers` their numbers in the file. The
# result is an environment, since R/csv.R settles `dec` when it first sees a decimal mark.
csv_layout <- function(text, numbers, path, width, settings) {
  layout <- list2env(list(path = path, width = width), parent = emptyenv())
  lines <- csv_lines(text)
  # Excel's way to name the separator.
  named_sep <- sub("^\"?sep=(.).*", "\\1", lines[[1]], ignore.case = TRUE)
  has_sep_line <- named_sep %in% csv_separators && length(lines) > 1
  layout$skip <- if (has_sep_line) numbers[[1]] else 0
  has_comma <- grepl(",", lines, fixed = TRUE)
  lines <- sub("(?<![ \t,;])[ \t,;]++$", "", lines, perl = TRUE)
  # Python writes an empty row of one column as an empty string.
  is_kept <- numbers > layout$skip & (lines != "\"\"" | numbers == max(numbers))
  lines <- lines[is_kept]
  numbers <- numbers[is_kept]

  known_sep <- c(settings$sep, if (has_sep_line) named_sep)
  layout$sep <- c(known_sep, usual_separator(lines, width, settings$dec))[[1]]
  layout$dec <- settings$dec
  layout$has_groups <- settings$has_groups
  layout$is_paired <- settings$is_paired
  at <- header_position(lines, numbers, layout, settings$header)
  names <- if (at > 0) csv_fields(lines[[at]], layout$sep)
  layout$skip <- max(layout$skip, numbers[at])
  rows <- lines[seq_along(lines) > at]
  layout$first_row <- numbers[at + 1]
  # Empty rows below a mere title are not yet part of the table.
  if (length(names) %in% seq_len(width - 1) && length(rows) > 0) layout$skip <- layout$first_row - 1
  if (length(names) < width) check_not_numbered(rows, layout, settings)

  settings$has_semicolons <- layout$has_semicolons <- layout$sep == ";"
  layout$is_beside_semicolons <- isTRUE(settings$beside$has_semicolons) && width == 1
  if (length(known_sep) == 0 && has_one_column(names, rows, layout)) {
    if (all(utils::tail(has_comma[is_kept], length(rows)))) check_not_pairs(lines[at], rows, layout)
    layout$sep <- ";"
  }
  layout$row_names <- has_row_names(names, rows, layout)
  if (length(names) >= width) check_same_names(utils::tail(names, width), layout, settings)
  layout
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

# The one that most lines with digits use. In a tie the later lines win, since titles come first.
usual_separator <- function(lines, width, dec) {
  choices <- if (identical(dec, ",")) setdiff(csv_separators, ",") else csv_separators
  unquoted <- trimws(gsub("\"[^\"]*\"", "x", lines, perl = TRUE))
  used <- rep(",", length(lines))
  for (choice in rev(choices)) used[grepl(choice, unquoted, fixed = TRUE)] <- choice
  has_digits <- grepl("[0-9]", lines)
  votes <- rev(if (any(has_digits)) used[has_digits] else used)
  votes[[which.max(tabulate(match(votes, votes)))]]
}

# A row of damaged or missing numbers must be reported, and not taken for a header.
looks_like_names <- function(fields) {
  !any(grepl("^[^[:alnum:]]*[0-9]", fields)) && !all(grepl(csv_missing, tolower(fields)))
}

looks_like_number <- function(fields) {
  grepl("^[+-]?[.,]?[0-9][0-9.,]*([eE][+-]?[0-9]+)?$", fields)
}

# write.csv() and pandas leave the cell above the row names empty.
has_corner <- function(names, width) {
  length(names) == width + 1 && names[[1]] == ""
}

# The header's place among the lines, or 0. A title that stands alone counts as one.
header_position <- function(lines, numbers, layout, header) {
  if (isFALSE(header)) {
    return(0)
  }
  width <- layout$width
  fields <- lines_above_numbers(lines, layout)
  counts <- lengths(fields)
  is_names <- vapply(fields, function(x) has_corner(x, width) || looks_like_names(x), NA)
  last <- length(fields)
  is_names[[last]] <- is_names[[last]] || is_quoted_alone(lines[[last]], lines[-seq_len(last)])
  # With one column, only its greater number of words tells a title from a header.
  words <- if (width == 1) lengths(strsplit(lines, " +")) else numeric(last)
  # A line with the header's number of fields may be a row of text, unless it is set apart.
  is_below_titles <- function(at) {
    above <- seq_len(at - 1)
    all(
      counts[above] < width | counts[above] != counts[[at]] & counts[[at]] >= width |
        numbers[[at]] - numbers[above] > at - above | startsWith(lines[above], "#") |
        words[above] > words[[at]]
    )
  }
  at <- max(0, Filter(is_below_titles, which(is_names)))
  if (isTRUE(header) && (at == 0 || counts[[at]] < width)) {
    at <- c(which(counts >= width & seq_along(counts) > at), max(at, 1))[[1]]
  }
  at
}

# write.csv() quotes names such as "400", and no numbers. Spreadsheets quote numbers with commas.
is_quoted_alone <- function(line, rows) {
  unquoted <- gsub("\"[^\",]+\"", "", line, perl = TRUE)
  !grepl("[^,;|\t ]", unquoted) && length(rows) > 0 && !any(endsWith(rows, "\""))
}

# Their fields, up to and with the first line that starts as a row of numbers does.
lines_above_numbers <- function(lines, layout) {
  above <- list()
  for (line in lines) {
    fields <- csv_fields(line, layout$sep)
    above <- c(above, list(fields))
    is_number <- looks_like_number(fields)
    if (is_number[[1]] || length(fields) == layout$width + 1 && all(is_number[-1])) break
  }
  above
}

# pandas calls unnamed columns 0, 1, 2 and so on. Labels need no such check, since their rows are
# counted against the data's.
check_not_numbered <- function(rows, layout, settings) {
  is_open <- is.null(settings$header) && is.null(settings$beside)
  first <- if (is_open && length(rows) > 1) csv_fields(rows[[1]], layout$sep)
  is_numbered <- identical(first, as.character(seq_len(layout$width) - 1L))
  if (is_numbered && (layout$width > 1 || has_stray_zero(rows))) {
    abort_line(layout, layout$first_row, c(
      "it counts up from 0, so it could be a sample or the header that pandas writes.",
      "Give `header = TRUE` or `header = FALSE`."
    ))
  }
}

# A lone 0 is a sample, unless the others all have the point or exponent that pandas gives every
# real number. Even then it may start equal steps, if its writer does not put 1.0 for 1.
has_stray_zero <- function(rows) {
  steps <- diff(suppressWarnings(as.numeric(rows)))
  is_sequence <- length(steps) > 2 && isTRUE(all.equal(min(steps), max(steps)))
  all(grepl("[.e]", rows[-1])) && (!is_sequence || any(endsWith(rows, ".0")))
}

# Whether commas in a file of one value may be decimal marks, as from write.csv2().
has_one_column <- function(names, rows, layout) {
  is_ruled_out <- c(
    layout$width > 1, layout$sep != ",", identical(layout$dec, "."), length(names) > 1,
    grepl("^\".*\",", rows), !looks_like_number(sub(",.*", "", rows[1])) && length(names) == 1
  )
  is_expected <- identical(layout$dec, ",") || layout$is_beside_semicolons || length(names) == 1
  is_expected && !any(is_ruled_out)
}

# Rows that all have a comma could be two columns, though whole numbers are not written 05 or -0.
# The header of write.csv2(), or a `dec` for both files, decides unless a row ends as in 1,0.
check_not_pairs <- function(header, rows, layout) {
  has_dec <- identical(layout$dec, ",")
  is_decimal <- has_dec && layout$has_groups || any(grepl("^-0,|,0[0-9]", rows)) ||
    any(has_dec, startsWith(header, "\"")) && !any(endsWith(rows, ",0"))
  if (!is_decimal && any(grepl("^[^\"]*,", rows))) {
    abort_line(layout, layout$first_row, c(
      "the comma could be a decimal mark, or separate two fields, where the shape needs 1.",
      "Give `dec = \",\"` for decimals, or `sep = \",\"` for row names below a header.",
      advise_on_pair(layout)
    ))
  }
}

# write.table() leaves out the cell above the row names. A number such as 1 250 looks the same, and
# so does one more column below a title, unless its numbers repeat.
has_row_names <- function(names, rows, layout) {
  width <- layout$width
  has_spare_field <- length(rows) > 0 && length(csv_fields(rows[[1]], layout$sep)) == width + 1
  is_grouped <- grepl("^[+-]?[0-9]{1,3}( [0-9]{3})*([.,][0-9]+)?$", rows)
  first <- sub(sprintf("[%s].*", layout$sep), "", trimws(rows, "left"))
  is_short <- length(names) == width && !startsWith(names[[1]], "#") &&
    !anyDuplicated(first[looks_like_number(first)])
  has_spare_field && (has_corner(names, width) || is_short) &&
    !all(width == 1, layout$sep == " ", is_grouped)
}

# Columns count by position, so the files of a folder must agree on them.
check_same_names <- function(names, layout, settings) {
  if (is.null(settings$names) || settings$named_in == layout$path) {
    settings$names <- names
    settings$named_in <- layout$path
  }
  odd <- match(FALSE, tolower(names) == tolower(settings$names))
  if (!is.na(odd)) {
    abort_line(layout, layout$skip, sprintf(
      "column %d is %s, but in \"%s\" it is %s. Every file must have the same columns, in order.",
      odd, quote_field(names[[odd]]), settings$named_in, quote_field(settings$names[[odd]])
    ))
  }
}
