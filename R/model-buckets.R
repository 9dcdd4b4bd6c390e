#' Train on sequences of several lengths
#'
#' Trains as [mx.model.FeedForward.create()] does, on batches whose dims may differ. The network is
#' compiled once for each shape of batch. All of them share the weights, the optimizer's state and
#' the memory for intermediate values.
#'
#' @inheritParams mx.model.FeedForward.create
#' @inheritSection mx.model.FeedForward.create Several devices
#' @param symbol The network, or a list of networks named by bucket. These must have the same
#'   parameters, so give their layers names.
#' @param train.data,eval.data Iterators, such as [mx.io.bucket.iter()] gives. With a list of
#'   networks, `names(iter$bucketID)` must give the bucket of each batch.
#' @param metric A metric, such as [mx.metric.Perplexity].
#' @param fixed.params As `fixed.param` of [mx.model.FeedForward.create()].
#' @param optimizer An optimizer from [mx.opt.create()], or its name. A name stands for its
#'   defaults, with `rescale.grad` one over the batch size.
#' @return An `MXFeedForwardModel`, for [mx.infer.rnn()]. From a list of networks, its `symbol` is
#'   the longest bucket's, and it keeps the list as `bucket.symbols`, which [mx.model.save()] does
#'   not write.
#' @examples
#' # Which of the words 1 and 2 does a sequence end with?
#' buckets <- lapply(c(`3` = 3, `5` = 5), function(steps) {
#'   data <- matrix(sample(2, steps * 64, replace = TRUE), steps)
#'   list(data = data, label = data[steps, ] - 1)
#' })
#' batches <- mx.io.bucket.iter(buckets, batch.size = 16)
#' net <- rnn.graph(
#'   num_rnn_layer = 1, input_size = 3, num_embed = 4, num_hidden = 8, num_decode = 2,
#'   loss_output = "softmax", config = "seq-to-one", cell_type = "gru"
#' )
#' model <- mx.model.buckets(net, batches,
#'   metric = mx.metric.accuracy, num.round = 3, optimizer = mx.opt.create("adam", 0.02)
#' )
#' table(max.col(t(mx.infer.rnn(batches, model))) - 1, mx.io.extract(batches, "label"))
#' @export
mx.model.buckets <- function(symbol, train.data, eval.data = NULL, metric = NULL, arg.params = NULL,
                             aux.params = NULL, fixed.params = NULL, num.round = 1, begin.round = 1,
                             initializer = mx.init.uniform(0.01), optimizer = "sgd", ctx = NULL,
                             batch.end.callback = NULL, epoch.end.callback = NULL,
                             kvstore = "local", verbose = TRUE, metric_cpu = TRUE, resume = NULL,
                             precision = "float32") {
  longest <- longest_symbol(symbol)
  check_metric(metric)
  settings <- training_settings(
    begin.round, num.round, initializer, metric, epoch.end.callback, batch.end.callback, ctx,
    kvstore, verbose, resume, fixed.params, precision
  )
  fail_together(settings$job)
  # Arguments that draw random numbers themselves do so before the seed is drawn.
  list(train.data, eval.data, arg.params, aux.params)
  draw_seed()

  sources <- list(
    train = bucket_source(train.data, "train.data"),
    eval = if (!is.null(eval.data)) bucket_source(eval.data, "eval.data")
  )
  sources <- share_sources(sources, settings$job)
  optimizer <- resolve_optimizer(optimizer, list(), step_rows(sources$train))
  given <- given_params(longest, arg.params, aux.params, allow_extra = TRUE)
  warn_of_extras(given, longest)
  architecture <- bucket_architecture(symbol, longest, sources$train)
  train_model(architecture, sources, given, optimizer, settings)
}

# For train_model(). The model gets the `longest` of a list of symbols.
bucket_architecture <- function(symbol, longest, source) {
  list(
    design = function(bucket) {
      chosen <- check_mask_is_fed(bucket_symbol(symbol, bucket), source$shapes)
      list(symbol = chosen, roles = variable_roles(chosen, source, NULL, NULL))
    },
    as_model = function(params) {
      model <- new_model(longest, params$arg.params, params$aux.params)
      if (!is.mx.symbol(symbol)) model$bucket.symbols <- symbol
      model
    }
  )
}

warn_of_extras <- function(given, symbol) {
  extra <- setdiff(
    c(names(given$arg.params), names(given$aux.params)),
    c(arguments(symbol), symbol$auxiliary.states)
  )
  if (length(extra) > 0) {
    mx_warn(class = "unused", sprintf(
      "The network does not use these parameters: %s.", quote_names(extra)
    ))
  }
}

# Also checks that the networks of a list can share their parameters.
longest_symbol <- function(symbol) {
  if (is.mx.symbol(symbol)) {
    return(symbol)
  }
  if (!is_named_list(symbol) || length(symbol) == 0 || !all(vapply(symbol, is.mx.symbol, NA))) {
    abort_argument(symbol, "symbol", "a symbol, or a list of symbols named by bucket")
  }
  weights <- lapply(symbol, function(each) {
    c(variables_of(each, "parameter"), each$auxiliary.states)
  })
  unshared <- setdiff(unlist(weights), Reduce(intersect, weights))
  if (length(unshared) > 0) {
    mx_abort(sprintf(
      "Only some buckets' networks have %s. Give the same layer the same `name` in each.",
      quote_names(unshared)
    ))
  }
  symbol[[order(suppressWarnings(as.numeric(names(symbol))), decreasing = TRUE)[[1]]]]
}

bucket_symbol <- function(symbol, bucket) {
  if (is.mx.symbol(symbol)) {
    return(symbol)
  }
  if (is.null(bucket)) {
    mx_abort("A list of networks needs an iterator that has buckets: see mx.io.bucket.iter().")
  }
  if (!bucket %in% names(symbol)) {
    mx_abort(sprintf(
      "There is no network for the bucket \"%s\", only for %s.", bucket, quote_names(names(symbol))
    ))
  }
  symbol[[bucket]]
}

check_mask_is_fed <- function(symbol, fields) {
  if ("seq.mask" %in% setdiff(arguments(symbol), names(fields))) {
    mx_abort(paste(
      "The network needs `seq.mask`, the length of each sequence, but the data has none.",
      "Use mx.io.bucket.iter(), or build the network with `masking = FALSE`."
    ))
  }
  symbol
}

# Scripts carry their own copies of a class "BucketIter", which inherits from nothing.
bucket_source <- function(iter, arg) {
  if (!is.mx.dataiter(iter) && !inherits(iter, "BucketIter")) {
    abort_argument(iter, arg, "an iterator, such as mx.io.bucket.iter() gives")
  }
  source <- iterator_source(iter, arg)
  source$varies <- is.null(source$handle)
  source$bucket <- bucket_of(iter)
  source
}

bucket_of <- function(iter) {
  id <- member(iter, "bucketID")
  if (is_string(names(id))) names(id)
}
