// cuDNN's RNN API, computed by the CPU's kernels from the descriptors alone.

#include <algorithm>
#include <cstring>
#include <utility>

#include "cuda/stand_in.h"
#include "runtime/recurrent_layout.h"

#if MXNET_USE_CUDNN
struct cudnnTensorStruct {
  mx::Shape dims;
};
struct cudnnDropoutStruct {
  bool is_set = false;
};
struct cudnnRNNStruct {
  mx::Recurrent layer;
};
struct cudnnRNNDataStruct {
  mx::Shape dims;
};

namespace mx::gpu::cuda {
namespace {

using Pass = Recurrent::Pass;
using Pointers = std::vector<const void*>;

constexpr size_t kWorkBytes = 100;

RecurrentLayout layer_of(cudnnRNNDescriptor_t rnn, cudnnRNNDataDescriptor_t x, Pass pass) {
  Recurrent layer = rnn->layer;
  layer.pass = pass;
  layer.steps = x->dims[0];
  layer.batch = x->dims[1];
  return RecurrentLayout(layer);
}

size_t weight_bytes(const RecurrentLayout& layer) {
  return layer.parameter_count() * sizeof(float);
}

/// More than the CPU's, so that a caller must ask for it.
size_t reserve_bytes(const RecurrentLayout& layer) {
  if (layer.pass == Pass::kInference) return 0;
  return layer.reserve_floats() * sizeof(float) + 64;
}

struct Call {
  RecurrentLayout layer;
  cudnnRNNDataDescriptor_t x;
  cudnnRNNDataDescriptor_t y;
  cudnnTensorDescriptor_t state;
  /// The weights, the workspace and the reserve.
  std::array<std::pair<size_t, const void*>, 3> spaces;

  /// Queues the work, if the arguments agree with each other. It also scribbles on the workspace.
  cudnnStatus_t enqueue(const StandIn::Work& work) const {
    const std::array<size_t, 3> needed = {weight_bytes(layer), kWorkBytes, reserve_bytes(layer)};
    for (size_t i = 0; i < spaces.size(); ++i) {
      if (spaces[i].first != needed[i]) return CUDNN_STATUS_BAD_PARAM;
      if (reinterpret_cast<uintptr_t>(spaces[i].second) % 16 != 0) {
        return CUDNN_STATUS_BAD_PARAM_MISALIGNED_POINTER;
      }
    }
    if (x->dims[2] != layer.inputs || y->dims != Shape{layer.steps, layer.batch, layer.hidden} ||
        state->dims != Shape{1, layer.batch, layer.hidden}) {
      return CUDNN_STATUS_BAD_PARAM;
    }
    StandIn::get().enqueue(StandIn::get().cudnn_stream, [work, scratch = spaces[1].second] {
      std::memset(const_cast<void*>(scratch), 0xFF, kWorkBytes);
      work();
    });
    return CUDNN_STATUS_SUCCESS;
  }
};

/// Null operands are left out.
void run_on_cpu(const Recurrent& layer, const Pointers& inputs, const Pointers& outputs) {
  const auto addresses = [](const Pointers& pointers) {
    std::vector<Address> present;
    for (const void* pointer : pointers) {
      if (pointer != nullptr) present.push_back({const_cast<void*>(pointer)});
    }
    return present;
  };
  const std::unique_ptr<Kernel> kernel = device_for({}).prepare({layer, {}, {}});
  const NDArray scratch = NDArray::empty({static_cast<int64_t>(kernel->workspace_bytes())});
  kernel->run({addresses(inputs).data(), addresses(outputs).data(), scratch.address()});
}

cudnnStatus_t forward(cudnnHandle_t /*handle*/, cudnnRNNDescriptor_t rnn, cudnnForwardMode_t mode,
                      const int32_t* /*lengths*/, cudnnRNNDataDescriptor_t x_type, const void* x,
                      cudnnRNNDataDescriptor_t y_type, void* y, cudnnTensorDescriptor_t state,
                      const void* hx, void* hy, cudnnTensorDescriptor_t /*cell*/, const void* cx,
                      void* cy, size_t weights_size, const void* weights, size_t work_size,
                      void* work, size_t reserve_size, void* reserve) {
  const RecurrentLayout layer =
      layer_of(rnn, x_type, mode == CUDNN_FWD_MODE_TRAINING ? Pass::kTraining : Pass::kInference);
  const Call call{layer,
                  x_type,
                  y_type,
                  state,
                  {{{weights_size, weights}, {work_size, work}, {reserve_size, reserve}}}};
  return call.enqueue([=] { run_on_cpu(layer, {x, weights, hx, cx}, {y, hy, cy, reserve}); });
}

/// Spoils the reserve, as cuDNN does. The CPU's kernel needs x, so backward_weights() runs it.
cudnnStatus_t backward_data(cudnnHandle_t /*handle*/, cudnnRNNDescriptor_t rnn,
                            const int32_t* /*lengths*/, cudnnRNNDataDescriptor_t y_type,
                            const void* y, const void* dy, cudnnRNNDataDescriptor_t x_type,
                            void* dx, cudnnTensorDescriptor_t state, const void* hx,
                            const void* dhy, void* dhx, cudnnTensorDescriptor_t /*cell*/,
                            const void* cx, const void* dcy, void* dcx, size_t weights_size,
                            const void* weights, size_t work_size, void* work, size_t reserve_size,
                            void* reserve) {
  const RecurrentLayout layer = layer_of(rnn, x_type, Pass::kGradient);
  const Call call{layer,
                  x_type,
                  y_type,
                  state,
                  {{{weights_size, weights}, {work_size, work}, {reserve_size, reserve}}}};
  return call.enqueue([=] {
    const auto* floats = static_cast<const float*>(reserve);
    const std::vector<float> kept(floats, floats + layer.reserve_floats());
    std::memset(reserve, 0xFF, reserve_size);
    StandIn::get().rnn_backward = [=](const void* x, void* to_weights) {
      run_on_cpu(layer, {x, weights, hx, cx, y, kept.data(), dy, dhy, dcy},
                 {dx, to_weights, dhx, dcx});
    };
  });
}

cudnnStatus_t backward_weights(cudnnHandle_t /*handle*/, cudnnRNNDescriptor_t rnn,
                               cudnnWgradMode_t mode, const int32_t* /*lengths*/,
                               cudnnRNNDataDescriptor_t x_type, const void* x,
                               cudnnTensorDescriptor_t state, const void* /*hx*/,
                               cudnnRNNDataDescriptor_t y_type, const void* /*y*/,
                               size_t weights_size, void* to_weights, size_t work_size, void* work,
                               size_t reserve_size, void* reserve) {
  if (mode != CUDNN_WGRAD_MODE_ADD) return CUDNN_STATUS_NOT_SUPPORTED;
  const RecurrentLayout layer = layer_of(rnn, x_type, Pass::kGradient);
  const Call call{layer,
                  x_type,
                  y_type,
                  state,
                  {{{weights_size, to_weights}, {work_size, work}, {reserve_size, reserve}}}};
  return call.enqueue([=] {
    std::vector<float> gradient(layer.parameter_count());
    std::exchange(StandIn::get().rnn_backward, nullptr)(x, gradient.data());
    auto* sums = static_cast<float*>(to_weights);
    std::transform(gradient.begin(), gradient.end(), sums, sums, std::plus<>());
  });
}

cudnnStatus_t set_rnn(cudnnRNNDescriptor_t rnn, cudnnRNNAlgo_t /*algorithm*/, cudnnRNNMode_t mode,
                      cudnnRNNBiasMode_t biases, cudnnDirectionMode_t direction,
                      cudnnRNNInputMode_t input_mode, cudnnDataType_t /*type*/,
                      cudnnDataType_t /*precision*/, cudnnMathType_t math, int32_t inputs,
                      int32_t hidden, int32_t projection, int32_t layers,
                      cudnnDropoutDescriptor_t dropout, uint32_t /*flags*/) {
  static const std::map<cudnnRNNMode_t, Recurrent::Cell> cells = {
      {CUDNN_RNN_RELU, Recurrent::Cell::kRelu},
      {CUDNN_RNN_TANH, Recurrent::Cell::kTanh},
      {CUDNN_LSTM, Recurrent::Cell::kLstm},
      {CUDNN_GRU, Recurrent::Cell::kGru}};
  if (biases != CUDNN_RNN_DOUBLE_BIAS || direction != CUDNN_UNIDIRECTIONAL ||
      input_mode != CUDNN_LINEAR_INPUT || projection != hidden || layers != 1 || !dropout->is_set ||
      !StandIn::get().supports_rnn) {
    return CUDNN_STATUS_NOT_SUPPORTED;
  }
  StandIn::get().rnn_allows_tf32 = math != CUDNN_FMA_MATH;
  rnn->layer = {cells.at(mode), Pass::kInference, 1, 1, inputs, hidden};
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
    *bytes = weight_bytes(RecurrentLayout(rnn->layer)) + StandIn::get().rnn_weight_padding;
    return CUDNN_STATUS_SUCCESS;
  };
  adv.cudnnGetRNNTempSpaceSizes = [](cudnnHandle_t, cudnnRNNDescriptor_t rnn,
                                     cudnnForwardMode_t mode, cudnnRNNDataDescriptor_t x,
                                     size_t* work, size_t* reserve) {
    *work = kWorkBytes;
    *reserve = reserve_bytes(
        layer_of(rnn, x, mode == CUDNN_FWD_MODE_TRAINING ? Pass::kTraining : Pass::kInference));
    return CUDNN_STATUS_SUCCESS;
  };
  adv.cudnnRNNForward = forward;
  adv.cudnnRNNBackwardData_v8 = backward_data;
  adv.cudnnRNNBackwardWeights_v8 = backward_weights;
  return adv;
}

}  // namespace mx::gpu::cuda
#endif
