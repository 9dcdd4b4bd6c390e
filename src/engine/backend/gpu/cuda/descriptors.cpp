#include "backend/gpu/cuda/descriptors.h"

#include <algorithm>
#include <limits>

#if MXNET_USE_CUDNN
namespace mx::gpu::cuda {
namespace {

/// cuDNN's names for the parts of one pass, with the tensors in the order of kTensorIds.
struct PassNames {
  cudnnBackendDescriptorType_t operation;
  std::array<cudnnBackendAttributeName_t, 3> tensors;
  cudnnBackendAttributeName_t convolution;
  cudnnBackendAttributeName_t alpha;
  cudnnBackendAttributeName_t beta;
  /// Which of x, the weights and y each tensor is shaped like.
  std::array<size_t, 3> roles;
};

constexpr std::array<PassNames, 3> kPasses = {{
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
     {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
      CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y},
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA,
     {0, 1, 2}},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
     {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX},
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA,
     {2, 1, 0}},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
     {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW},
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA,
     {2, 0, 1}},
}};

constexpr cudnnDataType_t kFloat = CUDNN_DATA_FLOAT;

/// The dims of x, the weights and y, channels-first as cuDNN lists them whatever the strides. It
/// infers the groups from the two counts of input channels.
std::array<Shape, 3> tensor_dims(const Convolution& convolution) {
  const Window& window = convolution.window;
  const auto dims = [&](int64_t count, int64_t channels, const Window::Extents& extents) {
    Shape shape = spatial(window, extents);
    shape.insert(shape.begin(), {count, channels});
    return shape;
  };
  return {
      dims(window.batch, convolution.in_channels, window.input),
      dims(convolution.out_channels, convolution.in_channels / convolution.groups, window.kernel),
      dims(window.batch, convolution.out_channels, window.output)};
}

Descriptor describe_tensor(const Cudnn& cudnn, int64_t id, const Shape& dims, DType dtype) {
  const cudnnDataType_t type = dtype == DType::kBfloat16 ? CUDNN_DATA_BFLOAT16 : kFloat;
  Shape channels_last = dims;
  std::rotate(channels_last.begin() + 1, channels_last.begin() + 2, channels_last.end());
  Shape strides = dense_strides(channels_last);
  std::rotate(strides.begin() + 1, strides.end() - 1, strides.end());
  return Descriptor(cudnn, CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, &type)
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, dims)
      .set(CUDNN_ATTR_TENSOR_STRIDES, strides)
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, Shape{id})
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, Shape{kCudnnAlignment})
      .finalize();
}

Descriptor describe_window(const Cudnn& cudnn, const Window& window) {
  const cudnnConvolutionMode_t mode = CUDNN_CROSS_CORRELATION;
  const Shape pad = spatial(window, window.pad);
  return Descriptor(cudnn, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
      .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, &kFloat)
      .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, &mode)
      .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, Shape{static_cast<int64_t>(pad.size())})
      .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, pad)
      .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, pad)
      .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, spatial(window, window.dilate))
      .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, spatial(window, window.stride))
      .finalize();
}

}  // namespace

Descriptor::Shared::~Shared() {
  if (handle != nullptr) cudnn.cudnnBackendDestroyDescriptor(handle);
}

Descriptor::Descriptor(const Cudnn& cudnn, cudnnBackendDescriptorType_t type)
    : shared_(std::make_shared<Shared>(cudnn)) {
  cudnn.check(cudnn.cudnnBackendCreateDescriptor(type, &shared_->handle),
              "cudnnBackendCreateDescriptor");
}

Descriptor& Descriptor::set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                            const void* values, size_t count) {
  const Cudnn& cudnn = shared_->cudnn;
  cudnn.check(
      cudnn.cudnnBackendSetAttribute(get(), name, type, static_cast<int64_t>(count), values),
      "cudnnBackendSetAttribute");
  return *this;
}

Descriptor& Descriptor::set(cudnnBackendAttributeName_t name, const Shape& values) {
  return set(name, CUDNN_TYPE_INT64, values.data(), values.size());
}

Descriptor& Descriptor::set(cudnnBackendAttributeName_t name, const Descriptor& part) {
  return keep(part).set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, &part.shared_->handle);
}

Descriptor& Descriptor::keep(const Descriptor& part) {
  shared_->parts.push_back(part.shared_);
  return *this;
}

Descriptor& Descriptor::finalize() {
  shared_->cudnn.check(shared_->cudnn.cudnnBackendFinalize(get()), "cudnnBackendFinalize");
  return *this;
}

bool Descriptor::try_finalize() {
  return shared_->cudnn.cudnnBackendFinalize(get()) == CUDNN_STATUS_SUCCESS;
}

size_t Descriptor::read(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                        void* values, size_t capacity) const {
  const Cudnn& cudnn = shared_->cudnn;
  int64_t count = 0;
  cudnn.check(cudnn.cudnnBackendGetAttribute(get(), name, type, static_cast<int64_t>(capacity),
                                             &count, values),
              "cudnnBackendGetAttribute");
  return static_cast<size_t>(count);
}

// cuDNN has two or three spatial axes, and far better kernels for two.
Shape spatial(const Window& window, const Window::Extents& extents) {
  const bool is_flat = window.input[0] == 1 && window.kernel[0] == 1 && window.pad[0] == 0;
  return {extents.begin() + (is_flat ? 1 : 0), extents.end()};
}

std::array<size_t, 3> operand_bytes(const Convolution& convolution, DType dtype) {
  const std::array<Shape, 3> dims = tensor_dims(convolution);
  const auto bytes = [&](size_t tensor) {
    const size_t role = kPasses[static_cast<size_t>(convolution.pass)].roles[tensor];
    return size_of(dtype) * static_cast<size_t>(element_count(dims[role]));
  };
  return {bytes(0), bytes(1), bytes(2)};
}

bool is_describable(const Convolution& convolution) {
  const Window& w = convolution.window;
  for (size_t axis = 0; axis < w.input.size(); ++axis) {
    const int64_t room =
        w.input[axis] + 2 * w.pad[axis] - (w.kernel[axis] - 1) * w.dilate[axis] - 1;
    if (room < 0 || w.output[axis] != room / w.stride[axis] + 1) return false;
  }
  const std::array<Shape, 3> dims = tensor_dims(convolution);
  return std::all_of(dims.begin(), dims.end(), [](const Shape& shape) {
    return element_count(shape) <= std::numeric_limits<int32_t>::max();
  });
}

Descriptor describe_convolution(const Cudnn& cudnn, const Convolution& convolution, DType dtype) {
  const PassNames& names = kPasses[static_cast<size_t>(convolution.pass)];
  const std::array<Shape, 3> dims = tensor_dims(convolution);
  Descriptor operation(cudnn, names.operation);
  for (size_t i = 0; i < kTensorIds.size(); ++i) {
    operation.set(names.tensors[i],
                  describe_tensor(cudnn, kTensorIds[i], dims[names.roles[i]], dtype));
  }
  const float alpha = 1;
  const float beta = 0;
  return operation.set(names.convolution, describe_window(cudnn, convolution.window))
      .set(names.alpha, CUDNN_TYPE_FLOAT, &alpha)
      .set(names.beta, CUDNN_TYPE_FLOAT, &beta)
      .finalize();
}

}  // namespace mx::gpu::cuda
#endif
