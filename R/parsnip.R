#' The parsnip engine
#'
#' Once this package is loaded, `parsnip::mlp()` has the engine `"mxnet"`, for classification and
#' regression. It calls [mx.fit()], so factors are encoded and numbers scaled without a recipe.
#'
#' | parsnip | [mx.fit()] | Range for `tune()` |
#' |---|---|---|
#' | `hidden_units` | `hidden`, which may list several layers | 8 to 128 |
#' | `penalty` | `weight.decay` | 0.001 to 1 |
#' | `learn_rate` | `learning.rate` | 0.0003 to 0.03 |
#' | `dropout` | the same | 0 to 0.5 |
#' | `epochs` | the same | 10 to 200 |
#' | `activation` | the same | all of `dials::values_activation` |
#' | case weights | `weights` | |
#'
#' The wider ranges of dials work too, but spend most of a grid on rates that are too low to learn
#' anything. parsnip refuses `penalty` together with `dropout`, so tune one at a time.
#'
#' `set_engine()` takes the other arguments of [mx.fit()], such as `members`, `loss` and `ctx`.
#' `extract_fit_engine()` gives the fit, for [mx.importance()] and its kin. After a recipe, those
#' need the baked data.
#'
#' @examplesIf requireNamespace("parsnip", quietly = TRUE)
#' library(parsnip)
#' model <- mlp(hidden_units = 16, epochs = 50) |>
#'   set_engine("mxnet") |>
#'   set_mode("classification") |>
#'   fit(Species ~ ., data = iris)
#' predict(model, iris[c(1, 51, 101), ], type = "prob")
#' @name mx.parsnip
NULL

# Loading parsnip takes seconds, so the engine waits for whoever wants it.
offer_parsnip_engine <- function() {
  if (isNamespaceLoaded("parsnip")) register_parsnip_engine()
  setHook(packageEvent("parsnip", "onLoad"), register_parsnip_engine)
}

withdraw_parsnip_hook <- function() {
  event <- packageEvent("parsnip", "onLoad")
  others <- Filter(function(hook) !identical(hook, register_parsnip_engine), getHook(event))
  setHook(event, others, "replace")
}

register_parsnip_engine <- function(...) {
  # parsnip keeps an engine when this package is unloaded.
  if ("mxnet" %in% parsnip::get_from_env("mlp")$engine) {
    return(invisible())
  }
  register_parsnip_mode("classification", c("class", "prob"))
  register_parsnip_mode("regression", "numeric")
  for (name in names(parsnip_arguments)) {
    argument <- parsnip_arguments[[name]]
    parsnip::set_model_arg(
      "mlp", "mxnet",
      parsnip = name, original = argument$original, has_submodel = FALSE,
      func = mx.util.filter.null(list(pkg = "dials", fun = name, range = argument$range))
    )
  }
}

# dials takes the ranges of the penalty and the rate as powers of 10.
parsnip_arguments <- list(
  hidden_units = list(original = "hidden", range = c(8L, 128L)),
  penalty = list(original = "weight.decay", range = c(-3, 0)),
  learn_rate = list(original = "learning.rate", range = c(-3.5, -1.5)),
  dropout = list(original = "dropout", range = c(0, 0.5)),
  epochs = list(original = "epochs", range = c(10L, 200L)),
  activation = list(original = "activation")
)

register_parsnip_mode <- function(mode, types) {
  parsnip::set_model_engine("mlp", mode, "mxnet")
  parsnip::set_dependency("mlp", "mxnet", "mxnet", mode = mode)
  parsnip::set_fit("mlp", mode, "mxnet", list(
    interface = "data.frame", protect = c("x", "y", "weights"),
    func = c(pkg = "mxnet", fun = "mx.fit"), defaults = list(verbose = FALSE)
  ))
  parsnip::set_encoding("mlp", mode, "mxnet", list(
    predictor_indicators = "none", compute_intercept = FALSE, remove_intercept = FALSE,
    allow_sparse_x = FALSE
  ))
  as_columns <- function(result, object) if (is.matrix(result)) as.data.frame(result) else result
  for (type in c(types, "raw")) {
    parsnip::set_pred("mlp", mode, "mxnet", type, list(
      pre = NULL, post = if (type != "raw") as_columns, func = c(fun = "predict"),
      args = c(
        list(object = quote(object$fit), newdata = quote(new_data)),
        if (type != "raw") list(type = type)
      )
    ))
  }
}
