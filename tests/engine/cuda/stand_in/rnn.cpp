// cuDNN's RNN API, which checks its arguments against the descriptors.

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/shape.h"
#include "cuda/stand_in/machine.h"
#include "cuda/stand_in/rnn_math.h"

#if MXNET_USE_CUDNN
struct cudnnTensorStruct {
  mx::Shape dims;
};
struct cudnnDropoutStruct {
  bool is_set = false;
};
struct cudnnRNNStruct {
  mx::gpu::cuda::RnnMath layer;
};
struct cudnnRNNDataStruct {
  mx::Shape dims;
};

namespace mx::gpu::cuda {
namespace {

constexpr size_t kWorkBytes = 100;

RnnMath layer_of(cudnnRNNDescriptor_t rnn, cudnnRNNDataDescriptor_t x) {
  RnnMath layer = rnn->layer;
  layer.steps = x->dims[0];
  layer.batch = x->dims[1];
  return layer;
}

size_t weight_bytes(const RnnMath& layer) { return layer.weight_count() * sizeof(float); }

/// More than the engine's own kernels need, so that a caller must ask for it.
size_t reserve_bytes(const RnnMath& layer, cudnnForwardMode_t mode) {
  return mode == CUDNN_FWD_MODE_INFERENCE ? 0 : layer.reserve_count() * sizeof(float) + 64;
}

/// An operand of queued work, with the size that its descriptor gives.
template <class Descriptor>
float* operand(const void* start, const Descriptor& type) {
  if (start != nullptr) {
    Machine::get().require_memory(start, element_count(type.dims) * sizeof(float));
  }
  return static_cast<float*>(const_cast<void*>(start));
}

struct Call {
  RnnMath layer;
  cudnnForwardMode_t mode;
  cudnnRNNDataStruct x;
  cudnnRNNDataStruct y;
  cudnnTensorStruct state;
  /// The weights, the workspace and the reserve.
  std::array<std::pair<size_t, const void*>, 3> spaces;

  float* space(size_t which) const {
    return static_cast<float*>(const_cast<void*>(spaces[which].second));
  }

  /// Queues the work, if the arguments agree with each other. It also scribbles on the workspace.
  cudnnStatus_t enqueue(const std::function<void(const Call&)>& work) const {
    const std::array<size_t, 3> needed = {weight_bytes(layer), kWorkBytes,
                                          reserve_bytes(layer, mode)};
    for (size_t i = 0; i < spaces.size(); ++i) {
      if (spaces[i].first != needed[i]) return CUDNN_STATUS_BAD_PARAM;
      if (reinterpret_cast<uintptr_t>(spaces[i].second) % 16 != 0) {
        return CUDNN_STATUS_BAD_PARAM_MISALIGNED_POINTER;
      }
    }
    if (x.dims[2] != layer.inputs || y.dims != Shape{layer.steps, layer.batch, layer.hidden} ||
        state.dims != Shape{1, layer.batch, layer.hidden}) {
      return CUDNN_STATUS_BAD_PARAM;
    }
    ++Machine::get().recurrences;
    Machine::get().enqueue(Machine::get().cudnn_stream, [work, call = *this] {
      for (const auto& [bytes, start] : call.spaces) {
        if (bytes > 0) Machine::get().require_memory(start, bytes);
      }
      std::memset(call.space(1), 0xFF, kWorkBytes);
      work(call);
    });
    return CUDNN_STATUS_SUCCESS;
  }
};

cudnnStatus_t forward(cudnnHandle_t /*handle*/, cudnnRNNDescriptor_t rnn, cudnnForwardMode_t mode,
                      const int32_t* /*lengths*/, cudnnRNNDataDescriptor_t x_type, const void* x,
                      cudnnRNNDataDescriptor_t y_type, void* y, cudnnTensorDescriptor_t state,
                      const void* hx, void* hy, cudnnTensorDescriptor_t /*cell*/, const void* cx,
                      void* cy, size_t weights_size, const void* weights, size_t work_size,
                      void* work, size_t reserve_size, void* reserve) {
  const Call call{layer_of(rnn, x_type),
                  mode,
                  *x_type,
                  *y_type,
                  *state,
                  {{{weights_size, weights}, {work_size, work}, {reserve_size, reserve}}}};
  return call.enqueue([=](const Call& c) {
    std::vector<float> spare(c.layer.reserve_count());
    c.layer.forward(c.space(0), operand(x, c.x), {operand(hx, c.state), operand(cx, c.state)},
                    operand(y, c.y), {operand(hy, c.state), operand(cy, c.state)},
                    mode == CUDNN_FWD_MODE_TRAINING ? c.space(2) : spare.data());
  });
}

cudnnStatus_t backward_data(cudnnHandle_t /*handle*/, cudnnRNNDescriptor_t rnn,
                            const int32_t* /*lengths*/, cudnnRNNDataDescriptor_t y_type,
                            const void* y, const void* dy, cudnnRNNDataDescriptor_t x_type,
                            void* dx, cudnnTensorDescriptor_t state, const void* hx,
                            const void* dhy, void* dhx, cudnnTensorDescriptor_t /*cell*/,
                            const void* cx, const void* dcy, void* dcx, size_t weights_size,
                            const void* weights, size_t work_size, void* work, size_t reserve_size,
                            void* reserve) {
  const Call call{layer_of(rnn, x_type),
                  CUDNN_FWD_MODE_TRAINING,
                  *x_type,
                  *y_type,
                  *state,
                  {{{weights_size, weights}, {work_size, work}, {reserve_size, reserve}}}};
  return call.enqueue([=](const Call& c) {
    c.layer.backward_data(c.space(0), {operand(hx, c.state), operand(cx, c.state)}, operand(y, c.y),
                          operand(dy, c.y), {operand(dhy, c.state), operand(dcy, c.state)},
                          operand(dx, c.x), {operand(dhx, c.state), operand(dcx, c.state)},
                          c.space(2));
  });
}

cudnnStatus_t backward_weights(cudnnHandle_t /*handle*/, cudnnRNNDescriptor_t rnn,
                               cudnnWgradMode_t mode, const int32_t* /*lengths*/,
                               cudnnRNNDataDescriptor_t x_type, const void* x,
                               cudnnTensorDescriptor_t state, const void* hx,
                               cudnnRNNDataDescriptor_t y_type, const void* y, size_t weights_size,
                               void* to_weights, size_t work_size, void* work, size_t reserve_size,
                               void* reserve) {
  if (mode != CUDNN_WGRAD_MODE_ADD) return CUDNN_STATUS_NOT_SUPPORTED;
  const Call call{layer_of(rnn, x_type),
                  CUDNN_FWD_MODE_TRAINING,
                  *x_type,
                  *y_type,
                  *state,
                  {{{weights_size, to_weights}, {work_size, work}, {reserve_size, reserve}}}};
  return call.enqueue([=](const Call& c) {
    c.layer.backward_weights(operand(x, c.x), operand(hx, c.state), operand(y, c.y), c.space(2),
                             c.space(0));
  });
}

cudnnStatus_t set_rnn(cudnnRNNDescriptor_t rnn, cudnnRNNAlgo_t /*algorithm*/, cudnnRNNMode_t mode,
                      cudnnRNNBiasMode_t biases, cudnnDirectionMode_t direction,
                      cudnnRNNInputMode_t input_mode, cudnnDataType_t /*type*/,
                      cudnnDataType_t /*precision*/, cudnnMathType_t math, int32_t inputs,
                      int32_t hidden, int32_t projection, int32_t layers,
                      cudnnDropoutDescriptor_t dropout, uint32_t /*flags*/) {
  if (biases != CUDNN_RNN_DOUBLE_BIAS || direction != CUDNN_UNIDIRECTIONAL ||
      input_mode != CUDNN_LINEAR_INPUT || projection != hidden || layers != 1 || !dropout->is_set ||
      !Machine::get().supports_rnn) {
    return CUDNN_STATUS_NOT_SUPPORTED;
  }
  Machine::get().rnn_allows_tf32 = math != CUDNN_FMA_MATH;
  rnn->layer = {mode, math != CUDNN_FMA_MATH, inputs, hidden};
  return CUDNN_STATUS_SUCCESS;
}

template <class Struct>
void add_lifetime(cudnnStatus_t (*&create)(Struct**), cudnnStatus_t (*&destroy)(Struct*)) {
  create = [](Struct** made) {
    *made = new Struct;
    return CUDNN_STATUS_SUCCESS;
  };
  destroy = [](Struct* made) {
    delete made;
    return CUDNN_STATUS_SUCCESS;
  };
}

}  // namespace

Cudnn::Ops stand_in_cudnn_ops() {
  Cudnn::Ops ops;
  add_lifetime(ops.cudnnCreateTensorDescriptor, ops.cudnnDestroyTensorDescriptor);
  add_lifetime(ops.cudnnCreateDropoutDescriptor, ops.cudnnDestroyDropoutDescriptor);
  ops.cudnnSetTensorNdDescriptor = [](cudnnTensorDescriptor_t tensor, cudnnDataType_t, int rank,
                                      const int* dims, const int* strides) {
    tensor->dims.assign(dims, dims + rank);
    for (int i = 0; i < rank; ++i) {
      if (strides[i] != element_count(tensor->dims, i + 1, rank)) return CUDNN_STATUS_BAD_PARAM;
    }
    return CUDNN_STATUS_SUCCESS;
  };
  ops.cudnnSetDropoutDescriptor = [](cudnnDropoutDescriptor_t dropout, cudnnHandle_t, float rate,
                                     void*, size_t, unsigned long long) {
    dropout->is_set = rate == 0;
    return CUDNN_STATUS_SUCCESS;
  };
  return ops;
}

Cudnn::Adv stand_in_cudnn_adv() {
  Cudnn::Adv adv;
  add_lifetime(adv.cudnnCreateRNNDescriptor, adv.cudnnDestroyRNNDescriptor);
  add_lifetime(adv.cudnnCreateRNNDataDescriptor, adv.cudnnDestroyRNNDataDescriptor);
  adv.cudnnSetRNNDescriptor_v8 = set_rnn;
  adv.cudnnSetRNNDataDescriptor = [](cudnnRNNDataDescriptor_t data, cudnnDataType_t,
                                     cudnnRNNDataLayout_t layout, int steps, int batch,
                                     int features, const int* lengths, void*) {
    data->dims = {steps, batch, features};
    const bool is_dense = layout == CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED &&
                          std::count(lengths, lengths + batch, steps) == batch;
    return is_dense ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_NOT_SUPPORTED;
  };
  adv.cudnnGetRNNWeightSpaceSize = [](cudnnHandle_t, cudnnRNNDescriptor_t rnn, size_t* bytes) {
    *bytes = weight_bytes(rnn->layer) + Machine::get().rnn_weight_padding;
    return CUDNN_STATUS_SUCCESS;
  };
  adv.cudnnGetRNNTempSpaceSizes = [](cudnnHandle_t, cudnnRNNDescriptor_t rnn,
                                     cudnnForwardMode_t mode, cudnnRNNDataDescriptor_t x,
                                     size_t* work, size_t* reserve) {
    *work = kWorkBytes;
    *reserve = reserve_bytes(layer_of(rnn, x), mode);
    return CUDNN_STATUS_SUCCESS;
  };
  adv.cudnnRNNForward = forward;
  adv.cudnnRNNBackwardData_v8 = backward_data;
  adv.cudnnRNNBackwardWeights_v8 = backward_weights;
  return adv;
}

}  // namespace mx::gpu::cuda
#endif
