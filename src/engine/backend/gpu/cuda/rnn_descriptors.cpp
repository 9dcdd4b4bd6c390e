#include "backend/gpu/cuda/rnn_descriptors.h"

#include <algorithm>
#include <limits>
#include <vector>

#include "runtime/recurrent_layout.h"

#if MXNET_USE_CUDNN
namespace mx::gpu::cuda {
namespace {

/// In the order of Recurrent::Cell.
constexpr cudnnRNNMode_t kModes[] = {CUDNN_RNN_RELU, CUDNN_RNN_TANH, CUDNN_LSTM, CUDNN_GRU};

int narrow(int64_t value) { return static_cast<int>(value); }

template <class Struct>
std::shared_ptr<Struct> make(const Cudnn& cudnn, cudnnStatus_t (*create)(Struct**),
                             cudnnStatus_t (*destroy)(Struct*)) {
  Struct* descriptor = nullptr;
  cudnn.check(create(&descriptor), "Making a cuDNN descriptor");
  return {descriptor, destroy};
}

/// Sequences of full length are packed as they are.
std::shared_ptr<cudnnRNNDataStruct> describe_sequences(const Cudnn& cudnn, const Recurrent& layer,
                                                       int64_t features) {
  auto data =
      make(cudnn, cudnn.adv.cudnnCreateRNNDataDescriptor, cudnn.adv.cudnnDestroyRNNDataDescriptor);
  const std::vector<int> lengths(layer.batch, narrow(layer.steps));
  cudnn.check(cudnn.adv.cudnnSetRNNDataDescriptor(data.get(), CUDNN_DATA_FLOAT,
                                                  CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED,
                                                  narrow(layer.steps), narrow(layer.batch),
                                                  narrow(features), lengths.data(), nullptr),
              "cudnnSetRNNDataDescriptor");
  return data;
}

std::shared_ptr<cudnnTensorStruct> describe_state(const Cudnn& cudnn, const Recurrent& layer) {
  auto state =
      make(cudnn, cudnn.ops.cudnnCreateTensorDescriptor, cudnn.ops.cudnnDestroyTensorDescriptor);
  const int dims[] = {1, narrow(layer.batch), narrow(layer.hidden)};
  const int strides[] = {dims[1] * dims[2], dims[2], 1};
  cudnn.check(cudnn.ops.cudnnSetTensorNdDescriptor(state.get(), CUDNN_DATA_FLOAT, 3, dims, strides),
              "cudnnSetTensorNdDescriptor");
  return state;
}

}  // namespace

RnnDescriptors::RnnDescriptors(const Cudnn& cudnn, cudnnHandle_t handle, const Recurrent& layer,
                               bool uses_tf32)
    : dropout(make(cudnn, cudnn.ops.cudnnCreateDropoutDescriptor,
                   cudnn.ops.cudnnDestroyDropoutDescriptor)),
      rnn(make(cudnn, cudnn.adv.cudnnCreateRNNDescriptor, cudnn.adv.cudnnDestroyRNNDescriptor)),
      x(describe_sequences(cudnn, layer, layer.inputs)),
      y(describe_sequences(cudnn, layer, layer.hidden)),
      state(describe_state(cudnn, layer)) {
  if (handle != nullptr) {
    cudnn.check(cudnn.ops.cudnnSetDropoutDescriptor(dropout.get(), handle, 0, nullptr, 0, 0),
                "cudnnSetDropoutDescriptor");
  }
  // The default math is TF32 on the cards that have it.
  cudnn.check(cudnn.adv.cudnnSetRNNDescriptor_v8(
                  rnn.get(), CUDNN_RNN_ALGO_STANDARD, kModes[static_cast<int>(layer.cell)],
                  CUDNN_RNN_DOUBLE_BIAS, CUDNN_UNIDIRECTIONAL, CUDNN_LINEAR_INPUT, CUDNN_DATA_FLOAT,
                  CUDNN_DATA_FLOAT, uses_tf32 ? CUDNN_DEFAULT_MATH : CUDNN_FMA_MATH,
                  narrow(layer.inputs), narrow(layer.hidden), narrow(layer.hidden), 1,
                  dropout.get(), CUDNN_RNN_PADDED_IO_DISABLED),
              "cudnnSetRNNDescriptor_v8");
}

bool is_describable(const Recurrent& layer) {
  const RecurrentLayout layout(layer);
  return std::max({layout.reserve_floats(), layout.rows() * layer.inputs,
                   layout.parameter_count()}) <= std::numeric_limits<int>::max();
}

}  // namespace mx::gpu::cuda
#endif
