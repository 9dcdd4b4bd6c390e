# Compares token ids with those that tokens.py wrote into the folder that is the argument.

internal <- asNamespace("mxnet")
answers <- jsonlite::read_json(file.path(commandArgs(TRUE)[[1]], "tokens.json"))
strings <- unlist(answers$strings)

differing <- vapply(names(answers$ids), function(name) {
  # The tokeniser alone, which saves downloading the weights.
  files <- internal$model_files(name, NULL, verbose = FALSE)
  config <- internal$model_json(files, "config.json")
  usual <- if (config$model_type == "roberta") "RobertaTokenizer" else "BertTokenizer"
  tokenizer <- internal$model_tokenizer(files, config, usual)$tokenizer
  seconds <- system.time(ids <- internal$tokenize(tokenizer, strings, answers$limit))[["elapsed"]]
  differs <- !mapply(identical, ids, lapply(answers$ids[[name]], unlist))
  cat(sprintf(
    "%-45s %d of %d strings differ (%.2f s)\n", name, sum(differs), length(strings), seconds
  ))
  writeLines(strtrim(stringi::stri_escape_unicode(utils::head(strings[differs])), 200))
  sum(differs)
}, 0)

quit(status = as.integer(any(differing > 0)))
