# Compares the text families with what text.py wrote into the folder that is the argument. Each side
# starts from the texts. The peer takes them one at a time, and so has no padding.

library(mxnet)
answers <- jsonlite::read_json(file.path(commandArgs(TRUE)[[1]], "text.json"), TRUE)

errors <- vapply(names(answers$models), function(name) {
  expected <- answers$models[[name]]
  model <- mx.pretrained(name, verbose = FALSE)
  values <- suppressWarnings(classes = "mxnet_warning_truncated", switch(expected$kind,
    features = mx.embed(model, answers$texts),
    scores = predict(model, answers$texts, type = "link")
  ))
  error <- max(abs(values - expected$values))
  cat(sprintf("%-60s %-8s differ by at most %.1e\n", model$name, expected$kind, error))
  error
}, 0)

quit(status = as.integer(!all(errors < 1e-4)))
