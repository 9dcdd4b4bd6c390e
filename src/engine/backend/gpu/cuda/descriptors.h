#pragma once

#include <array>
#include <memory>
#include <vector>

#include "backend/gpu/cuda/api.h"
#include "runtime/primitives.h"

#if MXNET_USE_CUDNN
namespace mx::gpu::cuda {

/// An object of cuDNN's graph API. Copies share it.
class Descriptor {
 public:
  Descriptor(const Cudnn& cudnn, cudnnBackendDescriptorType_t type);

  cudnnBackendDescriptor_t get() const { return shared_->handle; }

  Descriptor& set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                  const void* values, size_t count = 1);
  Descriptor& set(cudnnBackendAttributeName_t name, const Shape& values);
  Descriptor& set(cudnnBackendAttributeName_t name, const Descriptor& part);
  /// Keeps alive a descriptor that cuDNN may refer to. set() does so for its part.
  Descriptor& keep(const Descriptor& part);

  Descriptor& finalize();
  /// False if cuDNN refuses, as it does for what it does not support.
  bool try_finalize();

  /// Reads at most `capacity` values, and returns how many there are.
  size_t read(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, void* values,
              size_t capacity) const;

 private:
  struct Shared {
    explicit Shared(const Cudnn& library) : cudnn(library) {}
    Shared(const Shared&) = delete;
    Shared& operator=(const Shared&) = delete;
    ~Shared();

    const Cudnn& cudnn;
    cudnnBackendDescriptor_t handle = nullptr;
    std::vector<std::shared_ptr<Shared>> parts;
  };

  std::shared_ptr<Shared> shared_;
};

/// Tensor cores need this much, in bytes.
constexpr int64_t kCudnnAlignment = 16;

/// The ids of a convolution's tensors: its two inputs, then its output.
constexpr std::array<int64_t, 3> kTensorIds = {1, 2, 3};

/// The sizes of those tensors.
std::array<size_t, 3> operand_bytes(const Convolution& convolution, DType dtype);

/// Extents of a window along the two or three spatial axes that cuDNN is told of.
Shape spatial(const Window& window, const Window::Extents& extents);

/// Whether cuDNN's conventions cover this convolution.
bool is_describable(const Convolution& convolution);

/// The finalised operation, over channels-last images and filters. Sums are float32. It needs no
/// card.
Descriptor describe_convolution(const Cudnn& cudnn, const Convolution& convolution, DType dtype);

}  // namespace mx::gpu::cuda
#endif
