#' The parsnip engine
#'
#' Once this package is loaded, `parsnip::mlp()` has the engine `"mxnet"`, for classification and
#' regression. It calls [mx.fit()], so factors are encoded and numbers scaled without a recipe.
#'
#' | parsnip | [mx.fit()] |
#' |---|---|
#' | `hidden_units` | `hidden`, which may list several layers |
#' | `penalty` | `weight.decay` |
#' | `learn_rate` | `learning.rate` |
#' | `dropout`, `epochs`, `activation` | the same |
#'
#' `set_engine()` takes the other arguments of [mx.fit()], such as `validation` and `ctx`.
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
  names <- c(
    hidden_units = "hidden", penalty = "weight.decay", dropout = "dropout", epochs = "epochs",
    activation = "activation", learn_rate = "learning.rate"
  )
  for (name in names(names)) {
    parsnip::set_model_arg(
      "mlp", "mxnet",
      parsnip = name, original = names[[name]], func = list(pkg = "dials", fun = name),
      has_submodel = FALSE
    )
  }
}

register_parsnip_mode <- function(mode, types) {
  parsnip::set_model_engine("mlp", mode, "mxnet")
  parsnip::set_dependency("mlp", "mxnet", "mxnet", mode = mode)
  parsnip::set_fit("mlp", mode, "mxnet", list(
    interface = "data.frame", protect = c("x", "y"), func = c(pkg = "mxnet", fun = "mx.fit"),
    defaults = list(verbose = FALSE)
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
