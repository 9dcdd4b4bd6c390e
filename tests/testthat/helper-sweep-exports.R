# Subjects for a sweep: every exported function, and the functions that those return.

export_subjects <- function(directory) {
  exports <- mget(sort(getNamespaceExports("mxnet")), asNamespace("mxnet"))
  exports <- Filter(function(f) is.function(f) && !isS4(f), exports)
  good <- c(good_arguments(), recurrent_arguments())
  functions <- c(exports, returned_functions(good))
  special <- c(special_arguments(good), reader_arguments(), sequence_arguments(good))
  special <- c(special, pretrained_arguments(file.path(directory, "pretrained")))
  bad <- wrong_values(good)
  names <- names(functions)
  subjects <- Map(export_subject, functions, names, special[names], list(good), list(bad))
  # Another name for the same function needs no second visit.
  subjects[duplicated(functions)] <- list(list())
  subjects
}

export_subject <- function(f, name, special, good, bad) {
  formals <- formals(f)[names(formals(f)) != "..."]
  # Operators' wrappers share one conversion of arguments, and have a sweep of their own.
  if (grepl("^mx[.](nd|symbol)[.]", name) && "environment" %in% all.names(body(f))) {
    input <- if (startsWith(name, "mx.nd.")) good$nd else good$symbol
    good <- list(data = input, lhs = input, rhs = input)
    bad <- bad[c("NA", "list(NULL)", "dead_handle(good$nd)", "dead_handle(good$symbol)")]
  }
  arguments <- good[intersect(names(good), names(formals))]
  arguments[names(special)] <- special
  # A required argument with no good value is NULL, so that it is not missing.
  arguments[setdiff(names(formals)[as.character(formals) == ""], names(arguments))] <- list(NULL)
  varied <- union(names(formals), names(special))
  list(f = f, good = arguments, bad = sapply(varied, function(arg) bad, simplify = FALSE))
}

wrong_values <- function(good) {
  named_by_code(
    NULL, NA, NA_character_, Inf, 0, -1, 0.5, 2^62, c(1, 2), "text", "", factor("a"),
    matrix(0, 0, 4), iris, list(), list(NULL), list(data = "a", label = NULL), sum, globalenv(),
    mx.gpu(99), good$nd, good$symbol, dead_handle(good$nd), dead_handle(good$symbol),
    dead_handle(good$exec), dead_handle(good$iter), dead_handle(good$model)
  )
}

# By the name of the formal that they are for.
good_arguments <- function() {
  symbol <- classifier()
  x <- t(iris_x[1:6, ])
  y <- iris_y[1:6]
  nd <- mx.nd.ones(c(2, 2))
  model <- fit(X = x, y = y)
  exec <- mx.simple.bind(symbol, mx.cpu(), "write", data = dim(x))
  mx.exec.forward(exec)
  mx.model.save(model, "good", 1)
  list(
    symbol = symbol, x = symbol, e1 = symbol, e2 = symbol, json.str = symbol$as.json(),
    nd = nd, src = nd, src.array = nd, ndarray = nd, weights = list(nd), shape = c(2, 2),
    X = x, data = x, y = y, label = y, iter = mx.io.arrayiter(x, y, 3), field = "label",
    model = model, exec = exec, arg.arrays = exec$arg.arrays, ctx = mx.cpu(),
    prefix = "good", iteration = 1, file.name = "good-symbol.json", filename = "written",
    initializer = mx.init.uniform(1), input.shape = list(data = dim(x)),
    shape.array = list(fc_weight = 2), optimizer = mx.opt.create("sgd"), name = "sgd",
    feval = function(label, pred) 0, num.round = 1, out_node = 3, batch.size = 3, period = 1,
    scale = 1, sd = 1, step = 1, factor_val = 1, seed = 1, n = 1, begin = 0, end = 1,
    max_update = 5
  )
}

recurrent_arguments <- function() {
  sizes <- c(
    "num_rnn_layer", "input_size", "num_embed", "num_hidden", "num_decode", "seq_len", "seq.len",
    "num.lstm.layer", "num.gru.layer", "num.rnn.layer", "num.hidden", "num.embed", "num.label",
    "input.size"
  )
  text <- list(data = matrix(0:1, 2, 3), label = matrix(1:0, 2, 3))
  c(
    sapply(sizes, function(name) 2, simplify = FALSE),
    list(config = "one-to-one", cell_type = "gru", loss_output = "softmax"),
    list(train.data = text, buckets = list("2" = text), input.data = 1)
  )
}

sequence_arguments <- function(good) {
  call <- function(f, ...) {
    do.call(f, replace(good[intersect(names(good), formalArgs(f))], ...names(), list(...)))
  }
  iter <- call(mx.io.bucket.iter)
  one <- mx.nd.ones(c(1, 1))
  fit <- function(symbol) mx.model.buckets(symbol, iter, verbose = FALSE)
  step <- function(graph, ...) {
    model <- fit(call(graph))
    list(
      arg.params = model$arg.params, aux.params = list(),
      symbol = call(graph, output_last_state = TRUE, ...)
    )
  }
  arguments <- list(
    mx.model.buckets = list(symbol = call(rnn.graph), train.data = iter),
    mx.infer.rnn = list(infer.data = iter, model = fit(call(rnn.graph))),
    mx.infer.rnn.one = c(step(rnn.graph), infer.data = iter),
    mx.infer.rnn.one.unroll = c(step(rnn.graph.unroll, seq_len = 1), infer.data = one)
  )
  for (name in c("mx.lstm", "mx.gru", "mx.rnn")) {
    weights <- suppressMessages(call(get(name)))$arg.params
    model <- call(get(paste0(name, ".inference")), arg.params = weights, batch.size = 1)
    arguments[[paste0(name, ".inference")]] <- list(arg.params = weights)
    arguments[[paste0(name, ".forward")]] <- list(model = model)
  }
  arguments
}

# For the functions that want something else under one of those names, or that take it in `...`.
special_arguments <- function(good) {
  flowers <- iris[c(1:2, 51:52), ]
  fit <- mx.fit(Species ~ Petal.Width, flowers, epochs = 1, hidden = 2, members = 1)
  steps <- mx.nd.ones(c(2, 3, 1))
  list(
    mx.importance = list(fit = fit, data = flowers, y = NULL, weights = NULL, repeats = 1),
    mx.partial.dependence = list(
      fit = fit, data = flowers, variables = "Petal.Width", weights = NULL, size = 1
    ),
    mx.hidden.values = list(fit = fit, newdata = flowers),
    mx.nd.slice = list(x = good$nd),
    mx.nd.Attention = list(query = steps, key = steps, value = steps, num.heads = 2),
    mx.symbol.Attention = list(query = good$symbol, key = good$symbol, num.heads = 2),
    mx.symbol.transformer = list(data = good$symbol, num.features = 4, num.heads = 2),
    mx.nd.load = list(filename = "good-0001.params"),
    mx.onnx.save = list(file = "written.onnx"),
    mx.simple.bind = list(data = c(4, 2)),
    mx.symbol.infer.shape = list(data = c(4, 2)),
    mx.symbol.Group = list(first = good$symbol),
    mx.apply = list(data = good$symbol, name = "top"),
    mx.exec.backward = list(head = mx.nd.ones(c(3, 6))),
    mx.exec.update.aux.arrays = list(arg.arrays = list()),
    mx.exec.update.grad.arrays = list(arg.arrays = good$exec$grad.arrays),
    mx.opt.create = list(learning.rate = 1, clip_gradient = 1, lr_scheduler = NULL),
    mx.model.FeedForward.create = list(eval.metric = mx.metric.accuracy, eval.data = good$iter),
    mx.fit = list(x = iris[1:4], y = iris$Species, epochs = 1),
    "fit from x" = list(x = iris[1:4], y = iris$Species, epochs = 1, hidden = 2, symbol = NULL),
    "fit from a formula" = list(data = iris, na.action = na.omit),
    "predict a fit" = list(newdata = iris),
    "symbol$get.output" = list(i = 1),
    predict = list(object = good$model),
    "store$init" = list(keys = 2, arrays = list(good$nd)),
    "store$push" = list(keys = 1, per.device.lists = list(list(good$nd))),
    "store$pull" = list(keys = 1, per.device.lists = list(list(good$nd))),
    "initializer" = list(name = "fc_weight"),
    "updater" = list(weight = list(good$nd), grad = list(good$nd)),
    "metric$update" = list(pred = good$y, state = c(0, 0)),
    "custom$update" = list(pred = good$y, state = c(0, 0))
  )
}

pretrained_arguments <- function(folder) {
  name <- file.path(folder, "dinov2")
  list(
    mx.pretrained = list(name = name), mx.image.folder = list(path = folder),
    mx.embed = list(model = mx.pretrained(name), x = file.path(folder, "photo.png"))
  )
}

# Readers take all their parameters in `...`. Those that are NULL here have a default.
reader_arguments <- function() {
  writeLines(c("1,2", "3,4"), "good.csv")
  writeLines(c("1 0:2", "0 1:4"), "good.libsvm")
  writeBin(as.raw(c(0, 0, 8, 3, 0, 0, 0, 2, 0, 0, 0, 1, 0, 0, 0, 1, 5, 6)), "images.idx")
  writeBin(as.raw(c(0, 0, 8, 1, 0, 0, 0, 2, 0, 1)), "labels.idx")
  among <- function(names, ...) {
    replace(sapply(names, function(name) NULL, simplify = FALSE), ...names(), list(...))
  }
  table <- native$table_parameter_names()
  list(
    mx.io.MNISTIter =
      among(native$mnist_parameter_names(), image = "images.idx", label = "labels.idx"),
    mx.io.CSVIter = among(
      c(table, "label_csv", names(formals(csv_settings))),
      data_csv = "good.csv", data_shape = 2, batch_size = 1
    ),
    mx.io.LibSVMIter =
      among(c(table, "label_libsvm"), data_libsvm = "good.libsvm", data_shape = 2, batch_size = 1)
  )
}

returned_functions <- function(good) {
  fit <- mx.fit(Species ~ ., iris, epochs = 1, hidden = 2)
  store <- mx.kv.create()
  store$init(1, list(good$nd))
  # Where the other operand has arithmetic of its own, R calls neither method.
  operand <- function(x) if (is.factor(x) || is.data.frame(x)) unclass(x) else x
  members <- function(object, label, names) {
    functions <- lapply(names, function(name) do.call(`$`, list(object, name)))
    stats::setNames(functions, paste0(label, names))
  }
  c(
    members(good$symbol, "symbol$", c("get.output", "infer.shape", "apply", "save")),
    members(store, "store$", c("init", "push", "pull", "set.optimizer")),
    "packer$push" = mx.nd.arraypacker()$push,
    "metric$update" = mx.metric.mse$update,
    "custom$update" = mx.metric.custom("own", good$feval)$update,
    initializer = mx.init.Xavier(),
    updater = mx.opt.get.updater(good$optimizer, good$weights),
    predict = function(object, X, ctx = NULL, array.batch.size = 2, array.layout = "auto") {
      mxnet:::predict.MXFeedForwardModel(object, X, ctx, array.batch.size, array.layout)
    },
    "fit from x" = mxnet:::mx.fit.default,
    "fit from a formula" = function(data, na.action) {
      mx.fit(Species ~ ., data, epochs = 1, hidden = 2, na.action = na.action)
    },
    "predict a fit" = function(newdata, type = "prob", ctx = NULL) predict(fit, newdata, type, ctx),
    "summary of a model" = function(dim = NULL) summary(good$model, dim),
    "summary of a symbol" = function(dim = NULL) summary(good$symbol, dim),
    "array[" = function(i = 1, drop = TRUE) list(good$nd[i, , drop = drop], good$nd[i]),
    "array[<-" = function(i = 1, value = 1) `[<-`(good$nd, i, value = value),
    "array + " = function(right) good$nd + operand(right),
    "%/% array" = function(left) operand(left) %/% good$nd,
    "symbol + " = function(right) good$symbol + operand(right),
    "symbol$attributes<-" = function(value) {
      symbol <- mx.symbol.Variable("x")
      symbol$attributes <- value
    }
  )
}
