#' Deep learning for R: where to start for each task
#'
#' An independent implementation of the R interface of Apache MXNet, over its own engine for
#' processors and GPUs. `vignette("mxnet")` is the way in.
#'
#' | To | See |
#' |---|---|
#' | fit a data frame | [mx.fit()], [mx.parsnip] |
#' | look into a fit | [mx.fit.methods], [mx.importance()], [mx.partial.dependence()] |
#' | work with photos or text | [mx.pretrained()], [mx.embed()], [mx.fit.base] |
#' | list photos by class | [mx.image.folder()] |
#' | see a text's tokens | [mx.tokenize()] |
#' | build a network | [mx.symbol.Variable()], [mx.layers], [mx.operators] |
#' | build one for sequences | [mx.symbol.transformer()], [rnn.graph()] |
#' | train it and predict | [mx.model.FeedForward.create()], [mx.model.buckets()] |
#' | look at the result | [mx.model.history()], [summary.MXFeedForwardModel()], [graph.viz()] |
#' | save and load | [mx.model.save()] |
#' | use a model from another library | [mx.onnx.load()] |
#' | run a model without R | [mx.onnx.save()] |
#' | compute with arrays | [mx.nd.array()], [mx.arithmetic], [mx.indexing], [mx.matrices] |
#' | differentiate and compile R functions | [mx.grad()], [mx.compile()], [mx.generics] |
#' | stream data from files | [mx.io.CSVIter()], [mx.io.ImageRecordIter()] |
#' | write a training loop | [mx.simple.bind()], [mx.opt.get.updater()] |
#' | use a GPU | [mx.info()], [mx.selftest()], [mx.gpu()] |
#'
#' @examples
#' fit <- mx.fit(Species ~ ., data = iris)
#' predict(fit, iris[c(1, 51, 101), ])
"_PACKAGE"
