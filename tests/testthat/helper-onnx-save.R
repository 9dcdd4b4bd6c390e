# Models to export, for test-onnx-save.R and for tools/onnx/save.R, which runs them in ONNX Runtime.
# A *case* has a `model`, any `arguments` for mx.onnx.save(), and `runs`. A run has the file's
# `inputs` and the `outputs` that it must give, as R's arrays with their samples last.

onnx_case <- function(model, runs, ...) list(model = model, runs = runs, arguments = list(...))

as_fed <- function(x, na.string = "NA") {
  if (is.factor(x) || is.character(x)) {
    return(replace(as.character(x), is.na(x), na.string))
  }
  if (inherits(x, "difftime")) units(x) <- "secs"
  if (is.matrix(x)) t(unname(x)) + 0 else as.double(x)
}

predictions_of <- function(fit, newdata, types, quantiles = NULL, times = NULL, na.string = "NA") {
  lapply(stats::setNames(nm = types), function(type) {
    more <- switch(type, survival = list(times = times), quantile = list(quantiles = quantiles))
    as_fed(suppressWarnings(do.call(predict, c(list(fit, newdata, type), more))), na.string)
  })
}

# All of `newdata`, and then its first row alone.
table_case <- function(fit, newdata, types, ..., na.string = "NA") {
  runs <- lapply(list(newdata, newdata[1, , drop = FALSE]), function(rows) {
    list(
      inputs = lapply(rows, as_fed, na.string),
      outputs = predictions_of(fit, rows, types, ..., na.string = na.string)
    )
  })
  onnx_case(fit, runs, ..., na.string = na.string)
}

# `batches` has a list of inputs for each run.
network_case <- function(model, batches, ...) {
  onnx_case(model, ..., runs = lapply(batches, function(inputs) {
    outputs <- predict(model, inputs, NULL, 1e4, "colmajor", all.outputs = TRUE)
    list(inputs = inputs, outputs = outputs)
  }))
}

# With random weights and statistics, of a size that keeps the activations near 1.
random_model <- function(symbol, shapes) {
  plan <- mxnet:::prediction_plan(list(symbol = symbol), shapes)
  draw <- function(name, dim) {
    count <- prod(dim)
    mx.nd.array(array(dim = dim, if (grepl("(gamma|var)$", name)) {
      stats::runif(count, 0.5, 1)
    } else {
      stats::runif(count, -1.5, 1.5) / sqrt(if (length(dim) > 1) count / dim[[length(dim)]] else 50)
    }))
  }
  blanks <- mxnet:::variables_of(symbol, c("label", "state"))
  weights <- plan$arg_shapes[!names(plan$arg_shapes) %in% blanks]
  structure(class = "MXFeedForwardModel", list(
    symbol = symbol, arg.params = Map(draw, names(weights), weights),
    aux.params = Map(draw, names(plan$aux_shapes), plan$aux_shapes)
  ))
}

random_array <- function(...) array(stats::runif(prod(...), -1, 1), c(...))

random_words <- function(count, ...) array(sample.int(count, prod(...), TRUE) - 1, c(...))

# Tables -------------------------------------------------------------------------------------------

# A column of every kind, with gaps and outliers. Later rows have new levels and wild values too.
untidy_table <- function(n, is_later = FALSE) {
  gappy <- function(x) replace(x, sample.int(n, n %/% 8), NA)
  table <- data.frame(
    check.names = FALSE,
    age = gappy(round(stats::rnorm(n, 40, 10))), dose = stats::rexp(n) + 0.1,
    income = replace(stats::rnorm(n, 3e4, 5e3), 2:3, 9e9), constant = 7, count = stats::rpois(n, 2),
    `home town` = gappy(sample(c("K\u00f6ln", "", "a, \"b\"", "100000"), n, TRUE)),
    class = factor(sample(c("first", "second"), n, TRUE)),
    size = ordered(sample(c("S", "M", "L"), n, TRUE), c("S", "M", "L")),
    shop = gappy(sprintf("shop %d", sample.int(90, n, TRUE))),
    smokes = gappy(stats::runif(n) > 0.5),
    day = gappy(as.Date("2020-01-01") + sample.int(900, n, TRUE)),
    moment = as.POSIXct("2024-05-01", tz = "UTC") + stats::runif(n, 0, 100),
    wait = as.difftime(stats::runif(n, 1, 50), units = "mins")
  )
  table$pair <- matrix(stats::rnorm(2 * n), n)
  signal <- table$dose + (table$class == "first") + table$pair[, 1] + stats::rnorm(n, sd = 0.3)
  table$y <- 1000 + 50 * signal
  table$kind <- cut(signal, c(-Inf, 1, 2, Inf), c("low", "m\u00e9dium", "high"))
  if (is_later) {
    table$`home town`[1:2] <- c("Oslo", "1e+05")
    table$shop[[3]] <- "new shop"
    table$class[[4]] <- table$size[[5]] <- table$dose[[6]] <- table$count[[7]] <- NA
    table[8:10, c("age", "income", "constant")] <- c(1e4, -300, 75, 1e12, -5e5, 2e5, 1, 8, NA)
    table$dose[11:12] <- c(60, 1e-3)
    table$count[[13]] <- 40
  }
  table
}

untidy_case <- function(formula, types, ..., arguments = list()) {
  fit <- suppressMessages(mx.fit(formula, untidy_table(300), epochs = 3, verbose = FALSE, ...))
  do.call(table_case, c(list(fit, untidy_table(40, is_later = TRUE), types), arguments))
}

tanh_body <- function() tanh(mx.symbol.FullyConnected(mx.symbol.Variable("data"), num.hidden = 5))

table_cases <- list(
  `classes from every kind of column` = function() untidy_case(kind ~ . - y, c("class", "prob")),
  `a symbol on every kind of column` = function() {
    untidy_case(y ~ . - kind, "numeric", symbol = tanh_body())
  },
  `a linear fit to two targets` = function() {
    untidy_case(cbind(y, dose) ~ age + income + size, "numeric", hidden = 0)
  },
  `numeric terms` = function() {
    untidy_case(
      y ~ log(dose) + log(income, 3) + I(age^2 / (1 + count)) + sqrt(abs(age - 40)) + scale(count) +
        pmin(age, 50, 10 * dose) + log1p(count) + sign(age - 40) + exp(-pair) + floor(dose) +
        as.numeric(moment) + I(day - as.Date("2021-01-01")) + offset(2 * count),
      "numeric"
    )
  },
  `logical terms and factors` = function() {
    untidy_case(
      y ~ I(age > 40 & smokes) + I(age <= 30 | !smokes) + is.na(shop) + is.na(day) +
        ifelse(smokes, dose, -1) + I(`home town` != "") + I(size %in% c("S", "L")) +
        I(count %in% c(1, 3, NA)) + factor(count) + factor(smokes) + factor(count / 10) +
        cut(age, c(20, 30, 40, 60), include.lowest = TRUE) + relevel(class, "second") +
        cut(count, 0:3, right = FALSE, labels = FALSE) + I(day >= as.Date("2021-01-01")),
      "numeric"
    )
  },
  `polynomials and splines` = function() {
    untidy_case(
      y ~ poly(dose, 3) + poly(count, 2, raw = TRUE) + splines::ns(age, 4) +
        splines::bs(dose, df = 5),
      "numeric",
      hidden = 0
    )
  },
  `counts with an exposure` = function() {
    untidy_case(count ~ age + shop + offset(log(dose)), c("numeric", "link"), loss = "poisson")
  },
  `two classes with an offset` = function() {
    untidy_case(class ~ age + size + offset(dose / 9), c("class", "prob"),
      arguments = list(na.string = "?")
    )
  },
  quantiles = function() {
    untidy_case(y ~ dose + class + offset(count), c("numeric", "quantile"), loss = "quantile")
  },
  `a censored time` = function() {
    testthat::skip_if_not_installed("survival")
    untidy_case(
      survival::Surv(dose, count > 0) ~ age + size + offset(count / 9),
      c("numeric", "link", "quantile", "survival"),
      arguments = list(quantiles = c(0.1, 0.6), times = c(0, 0.5, 2))
    )
  },
  `a function as the loss of numbers` = function() {
    untidy_case(y ~ age + class + offset(count), "numeric", outputs = c("mean", "sd"),
      loss = function(y, p) mean(log(p[, 2]) + ((y - p[, 1]) / p[, 2])^2 / 2)
    )
  },
  `a function as the loss of classes` = function() {
    untidy_case(class ~ age + y, c("numeric", "class", "prob"),
      loss = function(y, p) -mean(y * log(p) + (1 - y) * log(1 - p))
    )
  },
  `a matrix without names` = function() {
    x <- unname(as.matrix(datasets::iris[1:4]))
    fit <- mx.fit(x, datasets::iris$Species, epochs = 3, verbose = FALSE)
    x[2, 3] <- NA
    run <- list(inputs = list(data = t(x)), outputs = predictions_of(fit, x, c("class", "prob")))
    onnx_case(fit, list(run))
  },
  `an array` = function() {
    x <- 1e6 + random_array(5, 4, 2, 60) * rep(c(1, 100), each = 20)
    body <- mx.symbol.Convolution(mx.symbol.Variable("data"), kernel = c(2, 2), num.filter = 3)
    fit <- mx.fit(x, x[1, 1, 1, ] > 1e6, symbol = tanh(body), epochs = 3, verbose = FALSE)
    x[1, 1, 1, 2:3] <- c(NA, 2e6)
    run <- list(inputs = list(data = x), outputs = predictions_of(fit, x, c("class", "prob")))
    onnx_case(fit, list(run))
  }
)

# Photos and texts ---------------------------------------------------------------------------------

# As the file's user would prepare them, here with our own reader.
image_feeds <- function(preprocessing, files) {
  preprocessing[c("mean", "std")] <- lapply(c(0, 1 / 255), rep, preprocessing$channels)
  source <- mxnet:::input_source(preprocessing, files, length(files))
  list(image = round(aperm(mx.io.extract(source$iter, "data"), c(3, 1, 2, 4))))
}

text_feeds <- function(preprocessing, texts) {
  ids <- mx.tokenize(list(preprocessing = preprocessing), texts)
  mask <- outer(seq_len(max(lengths(ids))), lengths(ids), `<=`)
  padded <- replace(preprocessing$pad + 0 * mask, mask, unlist(ids))
  list(input_ids = padded, attention_mask = mask + 0)
}

# `model` is a fit or a pretrained model. The second run has one sample.
reading_case <- function(model, values, types) {
  is_fit <- inherits(model, "MXFit")
  preprocessing <- if (is_fit) model$encoding$preprocessing else model$preprocessing
  feeds <- if (inherits(preprocessing, "mx_image_preprocessing")) image_feeds else text_feeds
  onnx_case(model, lapply(list(values, values[1]), function(values) {
    list(inputs = feeds(preprocessing, values), outputs = c(
      predictions_of(model, values, types),
      if (!is_fit) list(features = as_fed(mx.embed(model, values)))
    ))
  }))
}

short_texts <- c("The cat", "", "a good dog, a bad cat. unable", "caf\u00e9s")

reading_cases <- list(
  `fine-tuned on photos` = function() {
    photos <- local_photos(6)
    fit <- mx.fit(class ~ file, photos, base = tiny_base(), freeze = FALSE, epochs = 2)
    reading_case(fit, photos$file[c(1, 8, 15)], c("class", "prob"))
  },
  `a pretrained ViT` = function() {
    skip_without_images()
    model <- mx.pretrained(tiny_path("vit"))
    reading_case(model, rep(tiny_path("photo.png"), 2), c("class", "prob", "link"))
  },
  `fine-tuned on texts` = function() {
    base <- mx.pretrained(local_text_folder())
    texts <- data.frame(text = paste(short_texts, rep(c("a", "i", "dog"), each = 4)), y = 1:12)
    fit <- mx.fit(y ~ text, texts, base = base, freeze = FALSE, epochs = 1, verbose = FALSE)
    reading_case(fit, short_texts, "numeric")
  },
  `a pretrained RoBERTa` = function() {
    model <- mx.pretrained(local_text_folder("roberta", has_head = TRUE))
    reading_case(model, short_texts, c("class", "prob", "link"))
  }
)

# Networks -----------------------------------------------------------------------------------------

recurrent_case <- function(cell_type, ...) {
  symbol <- rnn.graph(
    num_rnn_layer = 2, input_size = 9, num_embed = 4, num_hidden = 5, num_decode = 3,
    loss_output = "softmax", cell_type = cell_type, masking = TRUE, ...
  )
  shapes <- list(data = c(6, 4), seq.mask = 4)
  network_case(random_model(symbol, shapes), input.shape = shapes, list(
    list(data = random_words(9, 11, 3), seq.mask = c(11, 1, 4)),
    list(data = random_words(9, 1, 1), seq.mask = 1)
  ))
}

network_cases <- list(
  `a trained convolutional network` = function() {
    symbol <- mx.symbol.Variable("data") |>
      mx.symbol.Convolution(kernel = c(3, 2), stride = c(1, 2), pad = c(1, 0), num.filter = 4) |>
      mx.symbol.BatchNorm() |>
      mx.symbol.LeakyReLU(act.type = "prelu") |>
      mx.symbol.Pooling(
        kernel = c(2, 2), stride = c(2, 2), pool.type = "avg", pooling.convention = "full"
      ) |>
      mx.symbol.Deconvolution(kernel = c(3, 3), stride = c(2, 2), adj = c(1, 0), num.filter = 2) |>
      mx.symbol.Dropout() |>
      mx.symbol.FullyConnected(num.hidden = 3) |>
      mx.symbol.SoftmaxOutput()
    model <- mx.model.FeedForward.create(symbol, random_array(7, 10, 2, 12), rep(0:2, 4),
      num.round = 2, array.batch.size = 4, initializer = mx.init.Xavier(), verbose = FALSE
    )
    network_case(model, lapply(c(1, 9), function(n) list(data = random_array(7, 10, 2, n))))
  },
  `an LSTM in both directions` = function() {
    recurrent_case("lstm", config = "seq-to-one", bidirectional = TRUE)
  },
  `a GRU with an output for each step` = function() recurrent_case("gru", config = "one-to-one"),
  `a causal transformer` = function() {
    symbol <- mx.symbol.Variable("data") |>
      mx.symbol.transformer(4, 2, causal = TRUE, lengths = mx.symbol.Variable("lengths")) |>
      mx.symbol.mean(axis = 1)
    shapes <- list(data = c(4, 5, 2), lengths = 2)
    network_case(random_model(symbol, shapes), input.shape = shapes, list(
      list(data = random_array(4, 9, 3), lengths = c(9, 0, 2)),
      list(data = random_array(4, 1, 1), lengths = 1)
    ))
  },
  `work that counts the batch and the length` = function() {
    x <- mx.symbol.Variable("data")
    centered <- mx.symbol.broadcast_sub(x, mx.symbol.mean(x, axis = c(0, 1), keepdims = TRUE))
    symbol <- mx.symbol.Group(
      mx.symbol.reverse(mx.symbol.slice_axis(centered, axis = 1, begin = 1, end = -1), axis = 1),
      mx.symbol.sort(mx.symbol.tile(x, reps = c(2, 1)), axis = 1)
    )
    batches <- list(list(data = random_array(3, 1)), list(data = random_array(600, 21)))
    network_case(random_model(symbol, list(data = c(3, 2))), batches, input.shape = c(NA, 1))
  }
)
