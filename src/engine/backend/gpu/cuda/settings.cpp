#include "backend/gpu/cuda/settings.h"

#include "base/environment.h"

namespace mx::gpu::cuda {

Settings Settings::from_environment() {
  Settings settings;
  settings.uses_cudnn = flag_setting("MXNET_CUDA_CUDNN", settings.uses_cudnn);
  settings.uses_graphs = flag_setting("MXNET_CUDA_GRAPHS", settings.uses_graphs);
  settings.uses_nccl = flag_setting("MXNET_CUDA_NCCL", settings.uses_nccl);
  settings.pins_input = flag_setting("MXNET_CUDA_PINNED_INPUT", settings.pins_input);
  settings.is_deterministic = flag_setting("MXNET_ENFORCE_DETERMINISM", settings.is_deterministic);
  settings.tf32_layers = flag_setting("MXNET_CUDA_ALLOW_TF32", settings.tf32_layers);
  settings.tf32_products = flag_setting("MXNET_CUDA_ALLOW_TF32", settings.tf32_products);
  return settings;
}

}  // namespace mx::gpu::cuda
