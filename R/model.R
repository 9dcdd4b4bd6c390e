#' Train a network
#'
#' @details
#' The data goes to the variable whose name ends in `data`. The label goes to each whose name ends
#' in `label`, or else to the loss's label, whatever its name. For several inputs or labels, give
#' `X` or `y` as a list named by variable, or use an iterator whose fields have those names. Named
#' columns of `eval.data`, and later of the data for `predict()`, are matched with those of `X`.
#'
#' Labels that the loss cannot represent are an error, within the first epoch that has them:
#'
#' | Loss | Takes |
#' |---|---|
#' | `SoftmaxOutput` | whole numbers from 0, or probabilities in the output's dim that sum to 1 |
#' | the same with `use_ignore = TRUE` | `ignore_label` too |
#' | `SVMOutput` | whole numbers from 0 |
#' | your own, by `pick` or `one_hot` | whole numbers from 0, or any if the network has a mask |
#' | `LogisticRegressionOutput` | numbers from 0 to 1, give or take 0.3 of noise, or two classes |
#' | other regressions | numbers, but no text or factor |
#'
#' A parameter's `lr_mult` and `wd_mult` attributes multiply its learning rate and its weight decay,
#' and its `__init__` [gives its first value][mx.init.uniform]. The first states of recurrent layers
#' are not trained.
#'
#' Arrays are reshuffled in every epoch, and validation data never is. The last batch is filled up
#' with other rows, which are trained on but not scored. The same is done where an iterator pads it
#' with labels that the loss does not take. [set.seed()] or [mx.set.seed()] makes a run repeatable.
#'
#' A callback is a `function(iteration, nbatch, env, verbose)`; batch callbacks are called without
#' `verbose`. `env` is the same environment throughout. It holds `metric`, the states `train.metric`
#' and `eval.metric`, and `model` as of the last finished epoch.
#'
#' An epoch runs without returning to R unless it has a batch callback, or a metric, optimizer or
#' iterator that is written in R. Of the schedulers, only the
#' [cosine and one-cycle ones][mx.lr_scheduler.CosineScheduler] need no R between batches.
#'
#' @section Several devices:
#' Each batch is split as evenly as its size allows, the devices work on their parts at the same
#' time, and their gradients are summed. The weights are those that one device would reach, up to
#' rounding, with these exceptions:
#'
#' * BatchNorm normalises each part alone, and its moving statistics are averaged after each epoch.
#' * Dropout draws other units.
#' * A loss with `normalization = "valid"` counts the labels of each part alone.
#' * A loss that is not a weighted total of sums and means over samples, such as the root of a mean,
#'   is estimated from each part alone.
#'
#' | `kvstore` | Sums on | Updates on |
#' |---|---|---|
#' | `"local"`, `"local_update_cpu"` | the CPU | the CPU |
#' | `"device"` | the first device | the first device |
#' | `"local_allreduce_cpu"` | the CPU | each device |
#' | `"local_allreduce_device"`, `"nccl"` | the first device | each device |
#'
#' Where NCCL is installed, the types that would sum on the first device sum on all the CUDA cards
#' instead, during the backward pass. An optimizer that is written in R runs once, beside the sum.
#' CPU contexts share the same threads, so several are seldom faster than one.
#'
#' @section Several processes:
#' With `kvstore = "dist_sync"`, start the script with `mpirun -np 4 Rscript train.R` or `srun`.
#' `"dist_device_sync"` also uses NCCL between the cards of all ranks.
#'
#' * Ranks with the same data split each batch, so the batch size stays that of the whole job.
#' * Different data is an error, unless the script has read `kv$rank` to choose it. Each rank then
#'   trains on its own batches, which may differ in number. To sample the same rows on every rank,
#'   call [set.seed()] first.
#' * All ranks start from rank 0's parameters, and return the same model.
#' * Metrics cover all ranks. Within an epoch, a built-in one covers the rank's own rows.
#' * Callbacks run on every rank, and any of them may stop the run. Only rank 0 gives messages and
#'   saves checkpoints.
#'
#' @param symbol The network, ending in a loss layer.
#' @param X A numeric array with samples last, a matrix or data frame (see `array.layout`), a named
#'   list of those, or an iterator.
#' @param y The labels, unless `X` is an iterator. Classes count from 0. A factor, character or
#'   logical vector is numbered in the order of its levels.
#' @param ctx The device, or a list of several that share each batch.
#' @param begin.round,num.round The numbers of the first and the last epoch.
#' @param optimizer A name that [mx.opt.create()] knows, or an optimizer, which is used as it is.
#' @param initializer Fills the parameters that `arg.params` and `aux.params` leave out.
#' @param eval.data Validation data: an iterator, or `list(data =, label =)` laid out like `X`.
#' @param eval.metric A metric, such as [mx.metric.accuracy].
#' @param epoch.end.callback Called after each epoch, with `nbatch = 0`. `FALSE` stops training.
#' @param batch.end.callback Called after each batch.
#' @param array.batch.size The batch size for arrays, capped at the number of samples.
#' @param array.layout `"rowmajor"` if each row of a matrix is a sample, and `"colmajor"` if each
#'   column is. `"auto"` tells from the sizes, and takes a data frame by row.
#' @param kvstore Where several devices' gradients meet: see below.
#' @param verbose Whether to log with [message()], and to show a progress bar in an interactive
#'   session. `options(mxnet.progress = FALSE)` hides the bar alone, and `TRUE` shows it in scripts.
#' @param arg.params,aux.params Named lists of starting values, which are copied.
#' @param input.names,output.names The variables that take the data and the labels.
#' @param fixed.param The names of parameters that are not to be trained. A BatchNorm with both its
#'   `gamma` and its `beta` among them uses and keeps the moving statistics that `aux.params` has
#'   for it. If there are none, or only an initializer's, it gathers them.
#' @param allow.extra.params Whether to skip given parameters that the network does not have.
#' @param metric_cpu Not used: built-in metrics run on the device, and others get R arrays.
#' @param ... Settings for an `optimizer` given by name, such as `learning.rate`. `rescale.grad`
#'   defaults to one over the batch size.
#' @param resume The `prefix` of checkpoints from [mx.callback.save.checkpoint()] with
#'   `save.state = TRUE`. Training goes on from the last of them exactly as if it had not stopped.
#'   If there is none yet, it starts afresh.
#' @param precision `"float32"`, or `"bfloat16"` on a GPU that has it. Dense layers and convolutions
#'   then multiply numbers of about three digits, and their activations take half the memory.
#'   Weights, statistics, the loss and checkpoints stay float32.
#' @return A list of class `MXFeedForwardModel`, with `symbol`, `arg.params` and `aux.params` (on
#'   the CPU), and `levels` if `y` was not numeric. It can be kept with [saveRDS()].
#' @seealso [predict.MXFeedForwardModel()], [mx.model.history()], [summary.MXFeedForwardModel()],
#'   and [mx.fit()] for data frames.
#' @examples
#' net <- mx.symbol.Variable("data") |>
#'   mx.symbol.FullyConnected(num.hidden = 3) |>
#'   mx.symbol.SoftmaxOutput()
#' model <- mx.model.FeedForward.create(
#'   net, iris[1:4], iris$Species,
#'   num.round = 5, array.batch.size = 15, learning.rate = 0.1, eval.metric = mx.metric.accuracy
#' )
#' table(model$levels[max.col(t(predict(model, iris[1:4])))], iris$Species)
#' @export
mx.model.FeedForward.create <- function(symbol, X, y = NULL, ctx = NULL, begin.round = 1,
                                        num.round = 10, optimizer = "sgd",
                                        initializer = mx.init.uniform(0.01), eval.data = NULL,
                                        eval.metric = NULL, epoch.end.callback = NULL,
                                        batch.end.callback = NULL, array.batch.size = 128,
                                        array.layout = "auto", kvstore = "local", verbose = TRUE,
                                        arg.params = NULL, aux.params = NULL, input.names = NULL,
                                        output.names = NULL, fixed.param = NULL,
                                        allow.extra.params = FALSE, metric_cpu = TRUE, ...,
                                        resume = NULL, precision = "float32") {
  check_symbol(symbol)
  array.batch.size <- check_size(array.batch.size, min = 1)
  check_metric(eval.metric)
  settings <- training_settings(
    begin.round, num.round, initializer, eval.metric, epoch.end.callback, batch.end.callback, ctx,
    kvstore, verbose, resume, fixed.param, precision
  )
  fail_together(settings$job)
  # Arguments that draw random numbers themselves do so before the seed is drawn.
  list(X, y, eval.data, arg.params, aux.params)
  draw_seed()

  sources <- training_sources(X, y, eval.data, array.batch.size, check_layout(array.layout))
  own <- sources[c("train", "eval")]
  on.exit(lapply(own, release_source), add = TRUE)
  sources <- share_sources(sources, settings$job)
  optimizer <- resolve_optimizer(optimizer, list(...), step_rows(sources$train))
  architecture <- fixed_architecture(symbol, sources, eval.metric, input.names, output.names)
  given <- given_params(symbol, arg.params, aux.params, check_flag(allow.extra.params))
  withCallingHandlers(
    train_model(architecture, sources, given, optimizer, settings),
    mxnet_error_argument = function(error) explain_levels(error, sources$levels)
  )
}

#' @rdname mx.model.FeedForward.create
#' @export
mx.model.FeedForward <- mx.model.FeedForward.create

# For train_model(), of a network that is the same for every batch.
fixed_architecture <- function(symbol, sources, metric, input.names = NULL, output.names = NULL) {
  roles <- variable_roles(symbol, sources$train, input.names, output.names)
  check_y_is_used(symbol, sources, roles, metric)
  check_takes_classes(symbol, roles$labels, sources$levels)
  list(
    design = function(bucket) list(symbol = symbol, roles = roles),
    as_model = function(params) {
      new_model(symbol, params$arg.params, params$aux.params, sources$levels)
    }
  )
}

resolve_optimizer <- function(optimizer, settings, batch_size) {
  if (is.character(optimizer)) {
    return(create_optimizer(optimizer, settings, "optimizer", list(rescale.grad = 1 / batch_size)))
  }
  check_optimizer(optimizer)
  if (length(settings) > 0) {
    mx_warn(class = "unused", sprintf(
      "An optimizer object is used as it is, so these arguments have no effect: %s.",
      quote_names(names(settings))
    ))
  }
  optimizer
}

# The caller gives up the arrays.
new_model <- function(symbol, arg.params, aux.params, levels = NULL) {
  model <- list(
    symbol = symbol,
    arg.params = move_params(arg.params, mx.cpu()),
    aux.params = move_params(aux.params, mx.cpu())
  )
  model$levels <- levels
  structure(model, class = "MXFeedForwardModel")
}

#' Initialise a network's parameters
#'
#' @param symbol The network.
#' @param input.shape,output.shape Named lists of the dims of the inputs and of the labels, batch
#'   size last. A bare vector stands for the data, or for the label. `output.shape` may be `NULL`,
#'   or left out altogether.
#' @param initializer A function such as [mx.init.Xavier()] gives.
#' @param ctx The device.
#' @return A list of `arg.params` and `aux.params`.
#' @examples
#' net <- mx.symbol.FullyConnected(mx.symbol.Variable("data"), num.hidden = 2, name = "fc")
#' mx.model.init.params(net, list(data = c(3, 8)), NULL, mx.init.Xavier(), mx.cpu())
#' @export
mx.model.init.params <- function(symbol, input.shape, output.shape = NULL, initializer,
                                 ctx = NULL) {
  if (is.function(output.shape)) {
    if (!missing(initializer)) ctx <- initializer
    return(mx.model.init.params(symbol, input.shape, NULL, output.shape, ctx))
  }
  kinds <- variable_kinds(check_symbol(symbol))
  initializer <- network_initializer(symbol, if (!missing(initializer)) initializer)
  ctx <- check_context(ctx)
  if (!is.list(input.shape)) {
    input.shape <- stats::setNames(list(input.shape), lone_input(kinds))
  }
  if (!is.list(output.shape)) {
    labels <- of_kind(kinds, "label")
    output.shape <- stats::setNames(rep(list(output.shape), length(labels)), labels)
  }
  shapes <- infer_network(symbol, c(input.shape, output.shape))
  is_param <- !names(kinds) %in% names(c(input.shape, output.shape))
  draw_seed()
  list(
    arg.params = mx.init.create(initializer, shapes$arguments[is_param], ctx),
    aux.params = mx.init.create(initializer, shapes$aux, ctx, skip.unknown = FALSE)
  )
}
