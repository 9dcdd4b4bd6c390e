# Run through tools/generate.sh. The one argument is the package's directory.

width <- 100
header <- new.env()
sys.source("tools/generate-header.R", header)
index <- new.env()
sys.source("tools/generate-index.R", index)

# Opens the library alone: the installed namespace does not load while NAMESPACE is out of date.
read_registry <- function() {
  loadNamespace("Rcpp")
  library.dynam("mxnet", "mxnet", .libPaths())
  modules <- lapply(.Call("mxnet_boot_modules", PACKAGE = "mxnet"), Rcpp::Module, PACKAGE = "mxnet")
  registry <- Find(function(module) as.environment(module)$moduleName == "registry", modules)
  operators <- registry$operator_table()
  operators[order(tolower(names(operators)), names(operators), method = "radix")]
}

# A function that is written by hand, such as mx.nd.slice(), takes the place of a generated one.
handwritten_names <- function() {
  files <- grep("^R/generated-", list.files("R", full.names = TRUE), invert = TRUE, value = TRUE)
  code <- unlist(lapply(files, function(file) as.list(parse(file, encoding = "UTF-8"))))
  assignments <- Filter(function(x) is.call(x) && identical(x[[1]], quote(`<-`)), code)
  vapply(assignments, function(x) deparse(x[[2]]), "")
}

# Code ----------------------------------------------------------------------------------------

is_internal <- function(name) startsWith(name, "_")
public_part <- function(name) sub("^_", "internal.", name)
array_name <- function(name) sprintf("mx.nd.%s", chartr("_", ".", public_part(name)))
symbol_name <- function(name) sprintf("mx.symbol.%s", name)

define <- function(name, formals, body) {
  head <- sprintf("%s <- function(%s) {", name, toString(formals))
  if (nchar(head) > width) {
    words <- paste0(formals, c(rep(",", length(formals) - 1), ") {"))
    head <- c(paste(name, "<- function("), paste0("    ", wrap_words(words, width - 4)))
  }
  c(head, paste0("  ", body), "}")
}

wrap_words <- function(words, limit) {
  lines <- words[[1]]
  for (word in words[-1]) {
    longer <- paste(lines[[length(lines)]], word)
    lines <- if (nchar(longer) > limit) c(lines, word) else c(lines[-length(lines)], longer)
  }
  lines
}

# NULL leaves a parameter to the engine, which alone knows the defaults. The bindings read the
# arguments from a symbol wrapper's environment. Array wrappers pass them in order, which is faster.
quoted <- function(names) sub("^repeat$", "`repeat`", names)
optional <- function(names) sprintf("%s = NULL", quoted(names))

array_call <- function(op) {
  values <- c(quoted(c(names(op$inputs), names(op$params))), "out", "...")
  start <- sprintf(".Call(native$nd_call, \"%s\", list(", op$name)
  line <- paste0(start, toString(values), "))")
  if (nchar(line) <= width - 2) {
    return(line)
  }
  words <- paste0(values, c(rep(",", length(values) - 1), ""))
  c(start, paste0("  ", wrap_words(words, width - 4)), "))")
}

array_wrapper <- function(op, name) {
  # With a variadic operator, one input too many must not be taken for `out`.
  last <- if (op$is_variadic) c("...", optional("out")) else c(optional("out"), "...")
  body <- c(if (op$is_random) "draw_seed()", array_call(op))
  define(name, c(optional(c(names(op$inputs), names(op$params))), last), body)
}

symbol_wrapper <- function(op, called_as) {
  formals <- c(optional(names(op$inputs)), "...", optional(c(names(op$params), "name")))
  body <- sprintf("native$symbol_create(\"%s\", environment())", called_as)
  define(symbol_name(called_as), formals, body)
}

list_wrapper <- function(called_as) {
  name <- paste0("mx.varg.symbol.", public_part(called_as))
  body <- sprintf("native$symbol_create(\"%s\", alist)", called_as)
  line <- sprintf("%s <- function(alist) %s", name, body)
  if (nchar(line) <= width) line else define(name, "alist", body)
}

# Help ----------------------------------------------------------------------------------------

# Outside code spans, brackets would become links.
escape <- function(text) {
  text <- gsub("`[^`]*`(*SKIP)(*FAIL)|([][])", "\\\\\\1", text, perl = TRUE)
  gsub("@", "@@", text, fixed = TRUE)
}

# A line that began with an operator, as in the middle of a formula, would become a list's item.
roxygen <- function(text, exdent = 0) {
  lines <- strwrap(gsub(" (?=[-+*>] )", "\001", text, perl = TRUE), width - 2, exdent = exdent)
  trimws(paste("#'", chartr("\001", " ", lines)), "right")
}

# The items of a list keep their own lines.
paragraph <- function(text) c(roxygen(strsplit(text, "\n(?=[*-] )", perl = TRUE)[[1]]), "#'")

tag <- function(name, ...) roxygen(paste(c(paste0("@", name), ...), collapse = " "), exdent = 2)

# A default as it is written in R, where integer vectors are reversed.
r_default <- function(param) {
  value <- param$default
  entries <- strsplit(gsub("[][() ]", "", value), ",")[[1]]
  entries[entries == "None"] <- "NA"
  if (param$kind == "integers") entries <- rev(entries)
  if (value == "None" || length(entries) == 0) {
    return(NULL)
  }
  switch(param$kind,
    bool = toupper(value),
    text = deparse(value),
    if (length(entries) == 1) entries else sprintf("c(%s)", toString(entries))
  )
}

param_help <- function(param) {
  if (param$is_ignored) {
    return("Accepted, with no effect.")
  }
  c(
    escape(param$help),
    if (length(param$choices) > 0) {
      sprintf("One of %s.", toString(sprintf("`\"%s\"`", param$choices)))
    },
    if (param$is_required) "Required." else sprintf("The default is `%s`.", r_default(param))
  )
}

input_help <- function(input) if (nzchar(input$help)) escape(input$help) else "An input."

# Only an operator without parameters or positions is sure to accept this matrix, which can be
# factorised.
example <- function(op, name) {
  takes_positions <- any(names(op$inputs) %in% c("indices", "label", "mhs"))
  if (length(op$params) == 0 && length(op$inputs) > 0 && !op$is_variadic && !takes_positions) {
    call <- sprintf("%s(%s)", name, toString(rep("x", length(op$inputs))))
    paste("#'", c("@examples", "x <- mx.nd.array(matrix(c(0.8, 0.1, 0.2, 0.4), 2))", call))
  }
}

title_of <- function(op) sub("(?s)[.](\\s.*)?$", "", escape(op$help), perl = TRUE)

help_block <- function(op, topic, shown, others) {
  paragraphs <- escape(strsplit(op$help, "\n\n", fixed = TRUE)[[1]])
  if (length(others) > 0) {
    paragraphs <- c(paragraphs, sprintf("Other names: %s.", toString(sprintf("`%s`", others))))
  }
  has <- function(prefix) any(startsWith(shown, prefix))
  c(
    roxygen(title_of(op)), "#'", "#' @description",
    unlist(lapply(paragraphs, paragraph)),
    unlist(Map(function(x, name) tag("param", name, input_help(x)), op$inputs, names(op$inputs))),
    unlist(Map(function(x, name) tag("param", name, param_help(x)), op$params, names(op$params))),
    if (has("mx.nd.")) tag("param out An array to write the result to."),
    if (has("mx.symbol.")) tag("param name The node's name."),
    tag("param ... Parameters spelt with dots.", if (op$is_variadic) "Or more inputs."),
    tag("return An array or a symbol: see [mx.operators] for the conventions."),
    if (has("mx.nd.")) example(op, shown[startsWith(shown, "mx.nd.")]),
    tag("rdname", topic),
    if (length(others) > 0) tag("aliases", others),
    paste("#' @export", wrap_words(c(shown, others), width - 11))
  )
}

# Files ---------------------------------------------------------------------------------------

# Help files may not differ by case alone, as those of Softmax and softmax would.
topic_names <- function(names) {
  make.unique(paste0("op-", tolower(sub("^_", "", names))), sep = "-")
}

public_code <- function(op, topic, taken) {
  spellings <- Filter(Negate(is_internal), c(op$name, op$aliases))
  arrays <- setdiff(array_name(spellings), taken)
  symbols <- spellings[!symbol_name(spellings) %in% taken]
  if (length(arrays) + length(symbols) == 0) {
    return(NULL)
  }
  shown <- c(utils::head(arrays, 1), symbol_name(utils::head(symbols, 1)))
  others <- c(arrays[-1], sprintf("mx.symbol.%s", symbols[-1]))
  code <- list(
    if (length(arrays) > 0) {
      c(array_wrapper(op, arrays[[1]]), sprintf("%s <- %s", arrays[-1], arrays[1]))
    },
    unlist(lapply(symbols, symbol_wrapper, op = op))
  )
  # A page is named after its first function.
  code <- Filter(length, if (is_layer(op$name)) rev(code) else code)
  c(
    help_block(op, topic, shown, others), code[[1]],
    if (length(code) > 1) c(tag("rdname", topic), code[[2]]), ""
  )
}

# MXNet writes the names of layers with a capital. These are R functions around them.
is_layer <- function(name) grepl("^[[:upper:]]", name)
composed_layers <- c(mx.symbol.transformer = "A transformer layer")

# The title of each layer, by its topic.
layer_titles <- function(operators) {
  layers <- operators[is_layer(names(operators))]
  titles <- c(vapply(layers, title_of, "", USE.NAMES = FALSE), composed_layers)
  names(titles)[seq_along(layers)] <- symbol_name(names(layers))
  titles[order(tolower(names(titles)), method = "radix")]
}

layers_page <- function(titles) {
  items <- lapply(sprintf("* [%s()]: %s.", names(titles), titles), roxygen, exdent = 2)
  c(
    "#' The layers of a network", "#'", "#' @description",
    paragraph("Each takes symbols and gives a symbol. [mx.operators] has the conventions."),
    unlist(items), "#' @name mx.layers", "NULL", ""
  )
}

internal_code <- function(op, taken) {
  spellings <- c(op$name, op$aliases)
  arrays <- setdiff(array_name(spellings)[is_internal(spellings)], taken)
  c(
    if (length(arrays) > 0) array_wrapper(op, arrays[[1]]),
    sprintf("%s <- %s", arrays[-1], arrays[1]),
    unlist(lapply(spellings, list_wrapper))
  )
}

write_generated <- function(path, lines) {
  header <- "# Generated by tools/generate.sh from the operator registry: do not edit."
  writeLines(c(header, "", lines[seq_len(max(which(nzchar(lines))))]), path, useBytes = TRUE)
}

# roxygen2's own source loader names a package that does not exist, which setRefClass() then loads.
load_sources <- function(path) {
  env <- new.env(parent = globalenv())
  methods::setPackageName(".GlobalEnv", env)
  for (file in dir(file.path(path, "R"), "[.]R$", full.names = TRUE)) {
    sys.source(file, env, keep.source = FALSE)
  }
  env
}

main <- function(directory) {
  operators <- read_registry()
  setwd(directory)
  taken <- handwritten_names()
  public <- Map(public_code, operators, topic_names(names(operators)), list(taken))
  layers <- layer_titles(operators)
  write_generated("R/generated-operators.R", c(layers_page(layers), unlist(public)))
  write_generated("R/generated-internal.R", unlist(lapply(operators, internal_code, taken)))
  cpp <- header$header_lines(operators[!is_internal(names(operators))])
  writeLines(cpp, "inst/include/mxnet/op.h", useBytes = TRUE)
  suppressPackageStartupMessages(roxygen2::roxygenise(load_code = load_sources))
  writeLines(index$index_lines(names(layers)), "INDEX", useBytes = TRUE)
}

main(commandArgs(trailingOnly = TRUE))
