#include "backend/gpu/cuda/settings.h"

#include <cstdlib>
#include <string_view>

#include "base/error.h"

namespace mx::gpu::cuda {
namespace {

void read_switch(const char* name, bool& value) {
  const char* found = std::getenv(name);
  const std::string_view setting = found == nullptr ? "" : found;
  if (setting.empty()) return;
  if (setting != "0" && setting != "1") {
    fail(ErrorKind::kArgument, name, " must be 0 or 1, not \"", setting, "\".");
  }
  value = setting == "1";
}

}  // namespace

Settings Settings::from_environment() {
  Settings settings;
  read_switch("MXNET_CUDA_CUDNN", settings.uses_cudnn);
  read_switch("MXNET_CUDA_GRAPHS", settings.uses_graphs);
  read_switch("MXNET_CUDA_NCCL", settings.uses_nccl);
  read_switch("MXNET_CUDA_PINNED_INPUT", settings.pins_input);
  read_switch("MXNET_ENFORCE_DETERMINISM", settings.is_deterministic);
  read_switch("MXNET_CUDA_ALLOW_TF32", settings.tf32_layers);
  read_switch("MXNET_CUDA_ALLOW_TF32", settings.tf32_products);
  return settings;
}

}  // namespace mx::gpu::cuda
