#include <algorithm>
#include <cstring>

#include "base/shape.h"
#include "cuda/stand_in/machine.h"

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
  void* data = nullptr;
  bool is_bfloat16 = false;

  float at(size_t i) const {
    return is_bfloat16 ? from_bfloat16(static_cast<uint16_t*>(data)[i])
                       : static_cast<float*>(data)[i];
  }
  void set(size_t i, float value) const {
    if (is_bfloat16) {
      static_cast<uint16_t*>(data)[i] = to_bfloat16(value);
    } else {
      static_cast<float*>(data)[i] = value;
    }
  }
};

/// Calls `visit` with the offsets in x, w and y of each tap that meets a pixel of an image.
template <class Visit>
void for_each_tap(const Object& window, const std::array<View, 3>& views, const Visit& visit) {
  const auto& [x, w, y] = views;
  const Shape& strides = window.words.at(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES);
  const Shape& dilations = window.words.at(CUDNN_ATTR_CONVOLUTION_DILATIONS);
  const Shape& paddings = window.words.at(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS);
  const int rank = static_cast<int>(y.dims.size());
  const int64_t taps = element_count(w.dims, 2, rank);
  for (int64_t term = 0, terms = element_count(y.dims, 2, rank) * taps; term < terms; ++term) {
    int64_t out = term / taps;
    int64_t tap = term % taps;
    std::array<int64_t, 3> at{};
    bool is_inside = true;
    for (int axis = rank - 1; axis >= 2; out /= y.dims[axis], tap /= w.dims[axis], --axis) {
      const int64_t position = out % y.dims[axis] * strides[axis - 2] +
                               tap % w.dims[axis] * dilations[axis - 2] - paddings[axis - 2];
      is_inside = is_inside && position >= 0 && position < x.dims[axis];
      at[0] += position * x.strides[axis];
      at[1] += tap % w.dims[axis] * w.strides[axis];
      at[2] += out % y.dims[axis] * y.strides[axis];
    }
    for (int64_t image = 0; is_inside && image < y.dims[0]; ++image) {
      visit(at[0] + image * x.strides[0], at[1], at[2] + image * y.strides[0]);
    }
  }
}

/// A convolution as cuDNN defines it, from the descriptors alone. The view numbered `written` (of
/// x, w, y) gets the sums of products of the other two.
void convolve(const Object& window, const std::array<View, 3>& views, size_t written,
              bool uses_tf32) {
  std::array<std::vector<double>, 3> values;
  for (size_t i = 0; i < views.size(); ++i) {
    values[i].resize(element_count(views[i].dims));
    Machine::get().require_memory(views[i].data, values[i].size() * (views[i].is_bfloat16 ? 2 : 4));
    for (size_t j = 0; i != written && j < values[i].size(); ++j) {
      values[i][j] = uses_tf32 ? to_tf32(views[i].at(j)) : views[i].at(j);
    }
  }
  const View& w = views[1];
  const int64_t channels = w.dims[1];
  const int64_t filters_per_group = w.dims[0] / (views[0].dims[1] / channels);
  const std::array<int64_t, 3> step = {views[0].strides[1], w.strides[1], 0};
  const size_t left = (written + 1) % 3;
  const size_t right = (written + 2) % 3;
  for_each_tap(window, views, [&](int64_t in_x, int64_t in_w, int64_t in_y) {
    for (int64_t filter = 0; filter < w.dims[0]; ++filter) {
      const std::array<double*, 3> at = {
          &values[0][in_x + filter / filters_per_group * channels * step[0]],
          &values[1][in_w + filter * w.strides[0]],
          &values[2][in_y + filter * views[2].strides[1]]};
      for (int64_t c = 0; c < channels; ++c) {
        at[written][c * step[written]] += at[left][c * step[left]] * at[right][c * step[right]];
      }
    }
  });
  for (size_t j = 0; j < values[written].size(); ++j) {
    views[written].set(j, static_cast<float>(values[written][j]));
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
  Machine& machine = Machine::get();
  const Object& configuration = *object(plan).parts.at(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG);
  const Object& operation = *configuration.graph->parts.at(CUDNN_ATTR_OPERATIONGRAPH_OPS);
  const Names& names = passes.at(operation.type);
  const auto& given = object(pack).words;
  const Machine::Engine& engine = machine.engines[configuration.engine];
  if (!engine.runs) return CUDNN_STATUS_EXECUTION_FAILED;
  machine.last_engine = engine.number;
  ++machine.convolutions;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  auto* workspace = reinterpret_cast<void*>(given.at(CUDNN_ATTR_VARIANT_PACK_WORKSPACE)[0]);
  if (engine.workspace_bytes > 0 && workspace == nullptr)
    return CUDNN_STATUS_BAD_PARAM_NULL_POINTER;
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
                reinterpret_cast<void*>(address),  // NOLINT(performance-no-int-to-ptr)
                tensor.at(CUDNN_ATTR_TENSOR_DATA_TYPE)[0] == CUDNN_DATA_BFLOAT16};
  }
  machine.enqueue(machine.cudnn_stream,
                  [window = *operation.parts.at(names.window), views, names, engine, workspace] {
                    Machine::get().milliseconds += engine.milliseconds;
                    if (engine.workspace_bytes > 0) {
                      Machine::get().require_memory(workspace, engine.workspace_bytes);
                      std::memset(workspace, 0xFF, engine.workspace_bytes);
                    }
                    convolve(window, views, names.written,
                             std::count(engine.notes.begin(), engine.notes.end(),
                                        CUDNN_NUMERICAL_NOTE_TENSOR_CORE) > 0);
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
  } else if (type == CUDNN_TYPE_DATA_TYPE) {
    target.words[name] = {*static_cast<const cudnnDataType_t*>(values)};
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
  const std::vector<Machine::Engine>& engines = Machine::get().engines;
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
  } else if (name == CUDNN_ATTR_ENGINE_GLOBAL_INDEX) {
    *static_cast<int64_t*>(values) = engines[source.engine].number;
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
    if (!Machine::get().engines[engine].is_supported) return CUDNN_STATUS_NOT_SUPPORTED;
    ++Machine::get().plans_built;
  }
  target.is_final = true;
  return CUDNN_STATUS_SUCCESS;
}

}  // namespace

Cudnn stand_in_cudnn() {
  Cudnn cudnn;
  cudnn.cudnnGetVersion = [] { return Machine::get().cudnn_version; };
  cudnn.cudnnGetCudartVersion = [] { return Machine::get().cudnn_cuda_version; };
  cudnn.cudnnGetErrorString = [](cudnnStatus_t) { return "CUDNN_STATUS_NAME"; };
  cudnn.cudnnGetLastErrorString = [](char* message, size_t) { message[0] = '\0'; };
  cudnn.cudnnCreate = [](cudnnHandle_t* handle) {
    *handle = reinterpret_cast<cudnnHandle_t>(&Machine::get());
    return Machine::get().does_cudnn_start ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_NOT_INITIALIZED;
  };
  cudnn.cudnnSetStream = [](cudnnHandle_t, cudaStream_t stream) {
    Machine::get().cudnn_stream = stream;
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
