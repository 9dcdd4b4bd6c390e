#pragma once

namespace mx::gpu::cuda {

/// The switches of the speed-ups, read from the environment when a card is opened.
struct Settings {
  bool uses_cudnn = true;        ///< MXNET_CUDA_CUDNN
  bool uses_graphs = true;       ///< MXNET_CUDA_GRAPHS
  bool uses_nccl = true;         ///< MXNET_CUDA_NCCL
  bool pins_input = true;        ///< MXNET_CUDA_PINNED_INPUT
  bool is_deterministic = true;  ///< MXNET_ENFORCE_DETERMINISM
  /// MXNET_CUDA_ALLOW_TF32 sets both. TF32 keeps three digits of each factor: enough for
  /// convolutions and recurrent layers, but a surprise in a plain matrix product.
  bool tf32_layers = true;
  bool tf32_products = false;

  static Settings from_environment();
};

}  // namespace mx::gpu::cuda
