#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "base/shape.h"
#include "cuda/stand_in.h"

namespace mx::gpu::cuda {
namespace {

using Stream = StandIn::Stream;
using Event = std::pair<Stream*, size_t>;
using Graph = std::vector<StandIn::Work>;

StandIn& machine() { return StandIn::get(); }

void* memory(CUdeviceptr pointer) {
  return reinterpret_cast<void*>(pointer);  // NOLINT(performance-no-int-to-ptr)
}

size_t end_of(const Stream& stream) { return stream.finished + stream.pending.size(); }

/// Whether a call that CUDA forbids during a capture has just spoilt one.
bool breaks_capture() {
  if (machine().capture) machine().is_capture_broken = true;
  return machine().capture != nullptr;
}

CUresult queue_copy(void* to, const void* from, size_t bytes, CUstream stream) {
  machine().enqueue(stream, [=] { std::memcpy(to, from, bytes); });
  return CUDA_SUCCESS;
}

template <class Out, class Value>
CUresult give(Out* out, Value value) {
  *out = value;
  return CUDA_SUCCESS;
}

void add_cards(Driver& d) {
  d.cuInit = [](unsigned) { return machine().init_result; };
  d.cuDriverGetVersion = [](int* version) { return give(version, machine().driver_version); };
  d.cuGetErrorName = [](CUresult, const char** name) { return give(name, "CUDA_ERROR_NAME"); };
  d.cuGetErrorString = [](CUresult, const char** meaning) { return give(meaning, "its meaning"); };
  d.cuDeviceGetCount = [](int* count) {
    return give(count, static_cast<int>(machine().capabilities.size()));
  };
  d.cuDeviceGet = [](CUdevice* device, int index) { return give(device, index); };
  d.cuDeviceGetName = [](char* name, int length, CUdevice device) {
    std::snprintf(name, length, "Card %d", device);
    return CUDA_SUCCESS;
  };
  d.cuDeviceGetAttribute = [](int* value, CUdevice_attribute which, CUdevice device) {
    const int capability = machine().capabilities.at(device);
    if (which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) return give(value, capability / 10);
    if (which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR) return give(value, capability % 10);
    return give(value, 132);
  };
  d.cuDeviceTotalMem = [](size_t* bytes, CUdevice) { return give(bytes, machine().free_bytes); };
  d.cuDevicePrimaryCtxRetain = [](CUcontext* context, CUdevice) {
    return give(context, reinterpret_cast<CUcontext>(&machine()));
  };
  d.cuCtxSetCurrent = [](CUcontext) { return CUDA_SUCCESS; };
}

void add_memory(Driver& d) {
  d.cuMemAlloc = [](CUdeviceptr* pointer, size_t bytes) {
    if (breaks_capture()) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    if (bytes > machine().free_bytes) return CUDA_ERROR_OUT_OF_MEMORY;
    void* buffer = std::aligned_alloc(256, round_up(static_cast<int64_t>(bytes), 256));
    machine().free_bytes -= machine().buffers[buffer] = bytes;
    return give(pointer, reinterpret_cast<CUdeviceptr>(buffer));
  };
  d.cuMemFree = [](CUdeviceptr pointer) {
    if (breaks_capture()) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    machine().free_bytes += machine().buffers.extract(memory(pointer)).mapped();
    std::free(memory(pointer));
    return CUDA_SUCCESS;
  };
  d.cuMemHostAlloc = [](void** buffer, size_t bytes, unsigned) {
    return give(buffer, *machine().pinned.insert(std::malloc(bytes)).first);
  };
  d.cuMemFreeHost = [](void* buffer) {
    machine().pinned.erase(buffer);
    std::free(buffer);
    return CUDA_SUCCESS;
  };
  d.cuMemcpyHtoDAsync = [](CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
    return queue_copy(memory(to), from, bytes, stream);
  };
  d.cuMemcpyDtoHAsync = [](void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
    return queue_copy(to, memory(from), bytes, stream);
  };
  d.cuMemcpyDtoDAsync = [](CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
    return queue_copy(memory(to), memory(from), bytes, stream);
  };
  d.cuMemsetD8Async = [](CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream) {
    machine().enqueue(stream, [=] { std::memset(memory(to), value, bytes); });
    return CUDA_SUCCESS;
  };
}

void add_streams(Driver& d) {
  d.cuStreamCreate = [](CUstream* stream, unsigned) {
    return give(stream, reinterpret_cast<CUstream>(&machine().streams.emplace_back()));
  };
  d.cuStreamSynchronize = [](CUstream handle) {
    if (breaks_capture()) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    ++machine().stream_waits;
    Stream& stream = *reinterpret_cast<Stream*>(handle);
    stream.run_to(end_of(stream));
    return std::exchange(machine().queued_failure, CUDA_SUCCESS);
  };
  d.cuEventCreate = [](CUevent* event, unsigned) {
    return give(event, reinterpret_cast<CUevent>(&machine().events.emplace_back()));
  };
  d.cuEventRecord = [](CUevent event, CUstream handle) {
    auto* stream = reinterpret_cast<Stream*>(handle);
    return give(reinterpret_cast<Event*>(event), Event{stream, end_of(*stream)});
  };
  d.cuEventSynchronize = [](CUevent handle) {
    if (breaks_capture()) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    const Event event = *reinterpret_cast<Event*>(handle);
    if (event.first != nullptr) event.first->run_to(event.second);
    return CUDA_SUCCESS;
  };
  d.cuStreamWaitEvent = [](CUstream stream, CUevent handle, unsigned) {
    const Event event = *reinterpret_cast<Event*>(handle);
    machine().enqueue(stream, [event] { event.first->run_to(event.second); });
    return CUDA_SUCCESS;
  };
}

void add_kernels(Driver& d) {
  d.cuModuleLoadData = [](CUmodule* module, const void* image) {
    machine().loaded_binaries.emplace_back(static_cast<const char*>(image), 4);
    return give(module, reinterpret_cast<CUmodule>(&machine()));
  };
  d.cuModuleGetFunction = [](CUfunction* function, CUmodule, const char*) {
    return give(function, reinterpret_cast<CUfunction>(&machine()));
  };
  d.cuLaunchKernel = [](CUfunction, unsigned groups, unsigned, unsigned, unsigned threads, unsigned,
                        unsigned, unsigned, CUstream stream, void** arguments, void**) {
    machine().enqueue(stream, [] {});
    const bool is_valid = groups > 0 && threads <= 1024 && arguments[0] != nullptr;
    return is_valid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
  };
}

CUresult destroy_graph(void* graph) {
  --machine().live_graphs;
  delete static_cast<Graph*>(graph);
  return CUDA_SUCCESS;
}

void add_graphs(Driver& d) {
  d.cuStreamBeginCapture = [](CUstream, CUstreamCaptureMode) {
    if (breaks_capture()) return CUDA_ERROR_ILLEGAL_STATE;
    machine().capture = std::make_unique<Graph>();
    return CUDA_SUCCESS;
  };
  d.cuStreamEndCapture = [](CUstream, CUgraph* graph) {
    std::unique_ptr<Graph> captured = std::move(machine().capture);
    *graph = nullptr;
    if (std::exchange(machine().is_capture_broken, false))
      return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    ++machine().live_graphs;
    return give(graph, reinterpret_cast<CUgraph>(captured.release()));
  };
  d.cuGraphInstantiateWithFlags = [](CUgraphExec* executable, CUgraph graph, unsigned long long) {
    ++machine().live_graphs;
    return give(executable,
                reinterpret_cast<CUgraphExec>(new Graph(*reinterpret_cast<Graph*>(graph))));
  };
  d.cuGraphLaunch = [](CUgraphExec graph, CUstream stream) {
    ++machine().graph_launches;
    for (const StandIn::Work& work : *reinterpret_cast<Graph*>(graph))
      machine().enqueue(stream, work);
    return CUDA_SUCCESS;
  };
  d.cuGraphDestroy = [](CUgraph graph) { return destroy_graph(graph); };
  d.cuGraphExecDestroy = [](CUgraphExec graph) { return destroy_graph(graph); };
}

}  // namespace

Driver stand_in_driver() {
  Driver driver;
  for (const auto add : {add_cards, add_memory, add_streams, add_kernels, add_graphs}) add(driver);
  return driver;
}

}  // namespace mx::gpu::cuda
