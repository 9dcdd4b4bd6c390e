# Finds the columns and values of mx.fit()'s table that are not what they seem: IDs, numbers or
# dates that were read as text, and typos.

is_left_out <- function(values, name, is_text) {
  is_identifier(values, name, is_text) || is_text && is_content(values, name)
}

# Nothing that is learned about a value which occurs once applies to another row. Distinct whole
# numbers may well be measurements, so those also need a name that says what they are.
is_identifier <- function(values, name, is_text) {
  if (!is_text && (is.object(values) || !is_identifier_name(name))) {
    return(FALSE)
  }
  known <- unclass(values)[!is.na(values) & !values %in% ""]
  is_repeated <- duplicated(known) | duplicated(known, fromLast = TRUE)
  length(known) >= 20 && mean(is_repeated) < 0.2 && (is_text || all(known == round(known)))
}

content_advice <- paste(
  "To learn from images or texts, give mx.fit() a `base` from mx.pretrained(), or for images a",
  "`symbol` and an `image.size`."
)

names_image_files <- function(values) {
  known <- as.character(values[!is.na(values)])
  length(known) > 0 && mean(has_image_extension(known)) >= 0.8
}

# Whether a column of text holds the names of images, or sentences, of which most occur once. That
# makes them no levels even in a small table, or in a bootstrap sample. The options of a survey may
# be sentences too, so many of them get a message and stay.
is_content <- function(values, name) {
  values <- values[!is.na(values) & !values %in% ""]
  counts <- tabulate(match(values, unique(values)))
  distinct <- as.character(utils::head(unique(values), 1000))
  is_prose <- mean(grepl("^\\s*(\\S+\\s+){3}\\S", distinct, perl = TRUE, useBytes = TRUE)) >= 0.5
  if (length(counts) < 5 || !is_prose && !names_image_files(distinct)) {
    return(FALSE)
  }
  is_single <- sum(counts == 1) >= max(length(counts) / 2, length(values) / 4)
  if (!is_single && length(counts) >= 20) {
    message(sprintf(
      "`%s` is taken as a factor of %s, whatever they say or show. %s",
      name, count_of(length(counts), "level"), content_advice
    ))
  }
  is_single
}

is_identifier_name <- function(name) {
  things <- "u?subj|subject|pat|patient|user|cust|customer|person|case|record|row|sample|obs|serial"
  pattern <- sprintf("(^|[._ ])(id|no|nr)[.]?$|^(%s)[._ ]?(id|no|nr|num|number)?$", things)
  grepl(pattern, name, ignore.case = TRUE) || grepl("[a-z](Id|ID)$", name)
}

# Readers give these names to the row names that write.csv() or pandas put first in a file. The rows
# may since have been shuffled or sampled.
starts_with_row_numbers <- function(table, rows) {
  is_made_up <- grepl("^(X|X[.]?1|V1|[.]{3}1|Unnamed.{1,2}0|)$", names(table)[[1]])
  values <- rows_at(table[[1]], rows)
  if (!is_made_up || length(table) == 1 || any(c("X2", "V2") %in% names(table))) {
    return(FALSE)
  }
  is.numeric(values) && is_identifier(values, "id", FALSE) &&
    all(values >= 0 & values <= 10 * nrow(table), na.rm = TRUE)
}

# One "n/a" makes a reader give text for a whole column. It is only a warning, since postcodes with
# an "unknown" among them look the same.
warn_if_misread <- function(values, name) {
  distinct <- setdiff(utils::head(trimws(unique(as.character(values))), 5000), c(NA, ""))
  distinct <- distinct[validEnc(distinct)]
  is_number <- grepl("^[-+]?[$]?[0-9]*([.,][0-9]+)*([eE][-+]?[0-9]+)?%?$", distinct) &
    grepl("[0-9]", distinct)
  is_date <- grepl("^[0-9]{1,4}([-/.])[0-9]{1,2}\\1[0-9]{2,4}([ T]|$)", distinct, perl = TRUE)
  is_most <- function(is_such) sum(is_such) >= 10 && mean(is_such) >= 0.8
  advice <- if (is_most(is_date)) {
    "dates as text. Convert it with as.Date() or as.POSIXct()"
  } else if (is_most(is_number) && !all(is_number)) {
    sprintf(
      "numbers as text, because of %s. Give that in `na.strings`, or use as.numeric()",
      quote_names(utils::head(distinct[!is_number], 3))
    )
  } else if (is_most(is_number) && any(grepl("[.,$%]", distinct))) {
    "numbers as text. Convert it to numbers"
  }
  if (!is.null(advice)) {
    mx_warn(class = "text", sprintf(
      "`%s` seems to hold %s. As it is, its values have no order or size.", name, advice
    ))
  }
}

# The range outside which a later value is more likely a typo or a code than real, or NULL. A long
# tail may go on, and so may a column that rises or falls with the rows, as time does.
plausible_range <- function(values) {
  values <- values[is.finite(values)]
  if (length(values) < 20 || !is.unsorted(values) || !is.unsorted(-values)) {
    return(NULL)
  }
  center <- mean(values)
  reach <- abs(range(values) - center)
  factor <- ifelse(reach > 2 * rev(reach), 30, 3)
  center + c(-1, 1) * pmax(factor * reach, 10 * stats::sd(values))
}

is_implausible <- function(values, kind) {
  range <- kind$plausible
  if (is.null(range)) FALSE else values < range[[1]] | values > range[[2]]
}

warn_implausible <- function(table, rows, kinds) {
  found <- unlist(Map(function(values, kind, name) {
    at <- which(is_implausible(rows_at(unclass(values), rows), kind))
    if (length(at) > 0) {
      row <- rows[[at[[1]]]]
      more <- if (length(at) > 1) paste(" and in", count_of(length(at) - 1, "other")) else ""
      sprintf("`%s` in row %s (%s)%s", name, row.names(table)[[row]], format(values[[row]]), more)
    }
  }, table, kinds, names(kinds)))
  if (length(found) > 0) {
    mx_warn(class = "outliers", sprintf(
      "Taken as missing, since far outside the range of the training data: %s.",
      paste(found, collapse = "; ")
    ))
  }
}
