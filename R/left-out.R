# MXNet's public operators in the families that are left out. Each has its two functions, so that a
# script which calls one learns why it fails.
left_out_operators <- c(
  "Custom", "amp_cast", "amp_multicast", "mp_lamb_update_phase1", "mp_lamb_update_phase2",
  "mp_nag_mom_update", "mp_sgd_mom_update", "mp_sgd_update", "multi_all_finite", "multi_lars",
  "multi_mp_sgd_mom_update", "multi_mp_sgd_update", "multi_sgd_mom_update", "multi_sgd_update",
  "multi_sum_sq", "preloaded_multi_mp_sgd_mom_update", "preloaded_multi_mp_sgd_update",
  "preloaded_multi_sgd_mom_update", "preloaded_multi_sgd_update"
)

left_out_functions <- stats::setNames(rep(left_out_operators, 2), c(
  paste0("mx.nd.", chartr("_", ".", left_out_operators)), paste0("mx.symbol.", left_out_operators)
))

#' Operators that are left out
#'
#' These families of MXNet's operators are not part of this package. A call or a file that needs one
#' gets an error of class `mxnet_error_unsupported`, which names the operator.
#'
#' * Sparse storage: `_sparse_*`, and `cast_storage` to anything but `"default"`.
#' * Quantisation. To predict in 8 bits, give `precision = "int8"` to
#'   [predict()][predict.MXFeedForwardModel].
#' * The contributed operators, `_contrib_*`, except those that published detectors, segmentation
#'   networks and BERT use: `AdaptiveAvgPooling2D`, `BilinearResize2D`, `ROIAlign`, `SyncBatchNorm`,
#'   `box_decode`, `box_iou`, `box_nms`, `MultiBox*`, `arange_like`, `div_sqrt_dim`,
#'   `interleaved_matmul_*` and `CTCLoss`.
#' * The NumPy interface: `_np*`.
#' * Operators written in Python: `Custom`.
#' * Mixed precision: `mp_*` and `amp_*`.
#' * Work on many weights at once: `multi_*` and `preloaded_*`.
#' * Control flow: `_foreach`, `_while_loop` and `_cond`.
#' * Gluon's image transforms: `_image_*`.
#'
#' @examples
#' try(mx.nd.amp.cast(mx.nd.ones(2), dtype = "float16"))
#' @name mx.operators.left.out
#' @eval paste(c("@aliases", "@export"), paste(names(left_out_functions), collapse = " "))
NULL

list2env(lapply(left_out_functions, function(operator) {
  function(...) native$nd_invoke(operator, list())
}), environment())
