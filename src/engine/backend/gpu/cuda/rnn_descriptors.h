#pragma once

#include <memory>

#include "backend/gpu/cuda/api.h"
#include "runtime/primitives.h"

#if MXNET_USE_CUDNN
namespace mx::gpu::cuda {

/// One layer in cuDNN's terms, which are the same for every pass. Copies share the descriptors.
struct RnnDescriptors {
  /// `handle` is only needed to say that there is no dropout. With null, none is described.
  RnnDescriptors(const Cudnn& cudnn, cudnnHandle_t handle, const Recurrent& layer, bool uses_tf32);

  std::shared_ptr<cudnnDropoutStruct> dropout;
  std::shared_ptr<cudnnRNNStruct> rnn;
  std::shared_ptr<cudnnRNNDataStruct> x;
  std::shared_ptr<cudnnRNNDataStruct> y;
  /// Of the cell too.
  std::shared_ptr<cudnnTensorStruct> state;
};

/// Whether the layer's arrays are within cuDNN's 32-bit sizes.
bool is_describable(const Recurrent& layer);

}  // namespace mx::gpu::cuda
#endif
