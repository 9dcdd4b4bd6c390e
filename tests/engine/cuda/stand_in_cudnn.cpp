#include <algorithm>
#include <cstring>

#include "cuda/stand_in.h"

#if MXNET_USE_CUDNN
namespace mx::gpu::cuda {
namespace {

/// A descriptor: its attributes, each as 64-bit words.
struct Object {
  cudnnBackendDescriptorType_t type{};
  std::map<cudnnBackendAttributeName_t, Shape> words;
  std::map<cudnnBackendAttributeName_t, const Object*> parts;
  bool is_final = false;
  /// For a configuration or an engine.
  int engine = -1;
  const Object* graph = nullptr;
};

Object& object(cudnnBackendDescriptor_t handle) { return *static_cast<Object*>(handle); }

struct View {
  Shape dims;
  Shape strides;
  float* data = nullptr;
};

/// Walks every product of a convolution as cuDNN defines it, from the descriptors alone. The view
/// numbered `written` (of x, w, y) accumulates the product of the other two.
void convolve(const Object& window, const std::array<View, 3>& views, size_t written) {
  const auto& [x, w, y] = views;
  std::fill_n(views[written].data, element_count(views[written].dims), 0.0f);
  const int64_t filters_per_group = w.dims[0] / (x.dims[1] / w.dims[1]);
  const int rank = static_cast<int>(y.dims.size());
  const int64_t taps = element_count(w.dims, 1, rank);
  for (int64_t term = 0; term < element_count(y.dims) * taps; ++term) {
    int64_t out = term / taps;
    int64_t tap = term % taps;
    std::array<int64_t, 3> at{};
    bool is_inside = true;
    for (int axis = rank - 1; axis >= 2; out /= y.dims[axis], tap /= w.dims[axis], --axis) {
      const auto setting = [&](cudnnBackendAttributeName_t name) {
        return window.words.at(name).at(axis - 2);
      };
      const int64_t position = out % y.dims[axis] * setting(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES) +
                               tap % w.dims[axis] * setting(CUDNN_ATTR_CONVOLUTION_DILATIONS) -
                               setting(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS);
      is_inside = is_inside && position >= 0 && position < x.dims[axis];
      at[0] += position * x.strides[axis];
      at[1] += tap % w.dims[axis] * w.strides[axis];
      at[2] += out % y.dims[axis] * y.strides[axis];
    }
    if (!is_inside) continue;
    const int64_t image = out / y.dims[1];
    const int64_t filter = out % y.dims[1];
    at[0] += image * x.strides[0] + (filter / filters_per_group * w.dims[1] + tap) * x.strides[1];
    at[1] += filter * w.strides[0] + tap * w.strides[1];
    at[2] += image * y.strides[0] + filter * y.strides[1];
    const auto value = [&](size_t view) -> float& { return views[view % 3].data[at[view % 3]]; };
    value(written) += value(written + 1) * value(written + 2);
  }
}

cudnnStatus_t execute(cudnnHandle_t /*handle*/, cudnnBackendDescriptor_t plan,
                      cudnnBackendDescriptor_t pack) {
  struct Names {
    std::array<cudnnBackendAttributeName_t, 3> views;
    cudnnBackendAttributeName_t window;
    size_t written;
  };
  static const std::map<cudnnBackendDescriptorType_t, Names> passes = {
      {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
       {{CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
         CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y},
        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
        2}},
      {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
       {{CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY},
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
        0}},
      {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
       {{CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY},
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
        1}}};
  StandIn& machine = StandIn::get();
  const Object& configuration = *object(plan).parts.at(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG);
  const Object& operation = *configuration.graph->parts.at(CUDNN_ATTR_OPERATIONGRAPH_OPS);
  const Names& names = passes.at(operation.type);
  const auto& given = object(pack).words;
  machine.last_engine = configuration.engine;
  if (machine.engines[configuration.engine].workspace_bytes > 0 &&
      given.at(CUDNN_ATTR_VARIANT_PACK_WORKSPACE)[0] == 0) {
    return CUDNN_STATUS_BAD_PARAM_NULL_POINTER;
  }
  std::array<View, 3> views;
  for (size_t i = 0; i < views.size(); ++i) {
    const auto& tensor = operation.parts.at(names.views[i])->words;
    const Shape& ids = given.at(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
    const auto id = std::find(ids.begin(), ids.end(), tensor.at(CUDNN_ATTR_TENSOR_UNIQUE_ID)[0]);
    const int64_t address = given.at(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS).at(id - ids.begin());
    if (address % tensor.at(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT)[0] != 0) {
      return CUDNN_STATUS_BAD_PARAM_MISALIGNED_POINTER;
    }
    views[i] = {tensor.at(CUDNN_ATTR_TENSOR_DIMENSIONS), tensor.at(CUDNN_ATTR_TENSOR_STRIDES),
                reinterpret_cast<float*>(address)};  // NOLINT(performance-no-int-to-ptr)
  }
  machine.enqueue(machine.cudnn_stream, [window = *operation.parts.at(names.window), views, names] {
    convolve(window, views, names.written);
  });
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t set_attribute(cudnnBackendDescriptor_t handle, cudnnBackendAttributeName_t name,
                            cudnnBackendAttributeType_t type, int64_t count, const void* values) {
  Object& target = object(handle);
  if (target.is_final) return CUDNN_STATUS_BAD_PARAM;
  if (type == CUDNN_TYPE_BACKEND_DESCRIPTOR) {
    target.parts[name] = &object(*static_cast<const cudnnBackendDescriptor_t*>(values));
    if (!target.parts[name]->is_final) return CUDNN_STATUS_BAD_PARAM_NOT_FINALIZED;
  } else if (type == CUDNN_TYPE_INT64 || type == CUDNN_TYPE_VOID_PTR) {
    target.words[name].resize(count);
    std::memcpy(target.words[name].data(), values, count * sizeof(int64_t));
  }
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t get_attribute(cudnnBackendDescriptor_t handle, cudnnBackendAttributeName_t name,
                            cudnnBackendAttributeType_t /*type*/, int64_t capacity, int64_t* count,
                            void* values) {
  const Object& source = object(handle);
  if (!source.is_final) return CUDNN_STATUS_BAD_PARAM_NOT_FINALIZED;
  const std::vector<StandIn::Engine>& engines = StandIn::get().engines;
  const auto fill = [&](int position, int engine, const Object* graph) {
    Object& filled = object(static_cast<cudnnBackendDescriptor_t*>(values)[position]);
    filled = {filled.type, {}, {}, true, engine, graph};
  };
  *count = 1;
  if (name == CUDNN_ATTR_ENGINEHEUR_RESULTS) {
    *count = static_cast<int64_t>(engines.size());
    for (int i = 0; i < std::min(capacity, *count); ++i) {
      fill(i, i, source.parts.at(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH));
    }
  } else if (name == CUDNN_ATTR_ENGINECFG_ENGINE) {
    fill(0, source.engine, source.graph);
  } else if (name == CUDNN_ATTR_ENGINE_NUMERICAL_NOTE) {
    const std::vector<int>& notes = engines[source.engine].notes;
    *count = static_cast<int64_t>(notes.size());
    std::copy(notes.begin(), notes.end(), static_cast<int*>(values));
  } else {
    const int engine = source.parts.at(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG)->engine;
    *static_cast<int64_t*>(values) = engines[engine].workspace_bytes;
  }
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t finalize(cudnnBackendDescriptor_t handle) {
  Object& target = object(handle);
  if (target.type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR) {
    const int engine = target.parts.at(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG)->engine;
    if (!StandIn::get().engines[engine].is_supported) return CUDNN_STATUS_NOT_SUPPORTED;
    ++StandIn::get().plans_built;
  }
  target.is_final = true;
  return CUDNN_STATUS_SUCCESS;
}

}  // namespace

Cudnn stand_in_cudnn() {
  Cudnn cudnn;
  cudnn.cudnnGetVersion = [] { return StandIn::get().cudnn_version; };
  cudnn.cudnnGetCudartVersion = [] { return StandIn::get().cudnn_cuda_version; };
  cudnn.cudnnGetErrorString = [](cudnnStatus_t) { return "CUDNN_STATUS_NAME"; };
  cudnn.cudnnGetLastErrorString = [](char* message, size_t) { message[0] = '\0'; };
  cudnn.cudnnCreate = [](cudnnHandle_t* handle) {
    *handle = reinterpret_cast<cudnnHandle_t>(&StandIn::get());
    return StandIn::get().does_cudnn_start ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_NOT_INITIALIZED;
  };
  cudnn.cudnnSetStream = [](cudnnHandle_t, cudaStream_t stream) {
    StandIn::get().cudnn_stream = stream;
    return CUDNN_STATUS_SUCCESS;
  };
  cudnn.cudnnBackendCreateDescriptor = [](cudnnBackendDescriptorType_t type,
                                          cudnnBackendDescriptor_t* handle) {
    *handle = new Object;
    object(*handle).type = type;
    return CUDNN_STATUS_SUCCESS;
  };
  cudnn.cudnnBackendDestroyDescriptor = [](cudnnBackendDescriptor_t handle) {
    delete &object(handle);
    return CUDNN_STATUS_SUCCESS;
  };
  cudnn.cudnnBackendSetAttribute = set_attribute;
  cudnn.cudnnBackendGetAttribute = get_attribute;
  cudnn.cudnnBackendFinalize = finalize;
  cudnn.cudnnBackendExecute = execute;
  return cudnn;
}

}  // namespace mx::gpu::cuda
#endif
