#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "cuda/stand_in/machine.h"

namespace mx::gpu::cuda {
namespace {

using Stream = Machine::Stream;
using Event = Machine::Event;
using Graph = std::vector<Machine::Work>;

Machine& machine() { return Machine::get(); }

void* memory(CUdeviceptr pointer) {
  return reinterpret_cast<void*>(pointer);  // NOLINT(performance-no-int-to-ptr)
}

size_t end_of(const Stream& stream) { return stream.finished + stream.pending.size(); }

/// Whether a call that CUDA forbids during a capture has just spoilt one.
bool breaks_capture() {
  if (machine().capture) machine().is_capture_broken = true;
  return machine().capture != nullptr;
}

void* on_card(CUdeviceptr pointer, size_t bytes) {
  machine().require_memory(memory(pointer), bytes);
  return memory(pointer);
}

CUresult queue(CUstream stream, Machine::Work work) {
  machine().enqueue(stream, std::move(work));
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
  d.cuGetErrorName = [](CUresult result, const char** name) {
    if (result == CUDA_ERROR_ILLEGAL_ADDRESS) return give(name, "CUDA_ERROR_ILLEGAL_ADDRESS");
    if (result == CUDA_ERROR_LAUNCH_FAILED) return give(name, "CUDA_ERROR_LAUNCH_FAILED");
    return CUDA_ERROR_INVALID_VALUE;
  };
  d.cuGetErrorString = [](CUresult, const char** meaning) { return give(meaning, "its meaning"); };
  d.cuDeviceGetCount = [](int* count) {
    return give(count, static_cast<int>(machine().capabilities.size()));
  };
  d.cuDeviceGet = [](CUdevice* device, int index) { return give(device, index); };
  d.cuDeviceGetName = [](char* name, int length, CUdevice device) {
    std::snprintf(name, length, "Stand-in %d, not a card", device);
    return CUDA_SUCCESS;
  };
  d.cuDeviceGetAttribute = [](int* value, CUdevice_attribute which, CUdevice device) {
    const int capability = machine().capabilities.at(device);
    if (which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) return give(value, capability / 10);
    if (which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR) return give(value, capability % 10);
    return give(value, 132);
  };
  d.cuDeviceTotalMem = [](size_t* bytes, CUdevice) { return give(bytes, machine().total_bytes); };
  d.cuDevicePrimaryCtxRetain = [](CUcontext* context, CUdevice) {
    return give(context, reinterpret_cast<CUcontext>(&machine()));
  };
  d.cuCtxSetCurrent = [](CUcontext) { return CUDA_SUCCESS; };
}

void add_memory(Driver& d) {
  d.cuMemAlloc = [](CUdeviceptr* pointer, size_t bytes) {
    if (breaks_capture()) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    if (bytes == 0) return CUDA_ERROR_INVALID_VALUE;
    void* buffer = machine().allocate(bytes);
    if (buffer == nullptr) return CUDA_ERROR_OUT_OF_MEMORY;
    return give(pointer, reinterpret_cast<CUdeviceptr>(buffer));
  };
  d.cuMemFree = [](CUdeviceptr pointer) {
    if (breaks_capture()) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    if (machine().buffers.count(memory(pointer)) == 0) return CUDA_ERROR_INVALID_VALUE;
    machine().release(memory(pointer));
    return CUDA_SUCCESS;
  };
  d.cuMemHostAlloc = [](void** buffer, size_t bytes, unsigned) {
    machine().pinned.insert(*buffer = std::malloc(bytes));
    return CUDA_SUCCESS;
  };
  d.cuMemFreeHost = [](void* buffer) {
    machine().pinned.erase(buffer);
    std::free(buffer);
    return CUDA_SUCCESS;
  };
  d.cuMemcpyHtoDAsync = [](CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
    machine().pinned_uploads += static_cast<int>(machine().pinned.count(from));
    return queue(stream, [=] { std::memcpy(on_card(to, bytes), from, bytes); });
  };
  d.cuMemcpyDtoHAsync = [](void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
    return queue(stream, [=] { std::memcpy(to, on_card(from, bytes), bytes); });
  };
  d.cuMemcpyDtoDAsync = [](CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
    return queue(stream, [=] { std::memcpy(on_card(to, bytes), on_card(from, bytes), bytes); });
  };
  d.cuMemsetD8Async = [](CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream) {
    return queue(stream, [=] { std::memset(on_card(to, bytes), value, bytes); });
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
    return machine().failure;
  };
  d.cuEventCreate = [](CUevent* event, unsigned) {
    return give(event, reinterpret_cast<CUevent>(&machine().events.emplace_back()));
  };
  d.cuEventRecord = [](CUevent handle, CUstream stream) {
    auto* event = reinterpret_cast<Event*>(handle);
    queue(stream, [event] { event->milliseconds = machine().milliseconds; });
    event->stream = reinterpret_cast<Stream*>(stream);
    event->position = end_of(*event->stream);
    return CUDA_SUCCESS;
  };
  d.cuEventSynchronize = [](CUevent handle) {
    if (breaks_capture()) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    const Event event = *reinterpret_cast<Event*>(handle);
    if (event.stream != nullptr) event.stream->run_to(event.position);
    return machine().failure;
  };
  d.cuEventElapsedTime = [](float* milliseconds, CUevent first, CUevent last) {
    const Event start = *reinterpret_cast<Event*>(first);
    const Event end = *reinterpret_cast<Event*>(last);
    if (end.stream->finished < end.position) return CUDA_ERROR_NOT_READY;
    return give(milliseconds, end.milliseconds - start.milliseconds);
  };
  d.cuStreamWaitEvent = [](CUstream stream, CUevent handle, unsigned) {
    const Event event = *reinterpret_cast<Event*>(handle);
    return queue(stream, [event] { event.stream->run_to(event.position); });
  };
}

/// Only launches along one axis, with no dynamic shared memory, are stood in for.
CUresult launch(CUfunction function, unsigned blocks, unsigned blocks_y, unsigned blocks_z,
                unsigned threads, unsigned threads_y, unsigned threads_z, unsigned shared_bytes,
                CUstream stream, void** arguments, void** /*extra*/) {
  if (blocks == 0 || threads == 0 || threads > 1024 || shared_bytes != 0 ||
      blocks_y * blocks_z * threads_y * threads_z != 1) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  ++machine().kernel_launches;
  auto* kernel = reinterpret_cast<HostKernel*>(function);
  return queue(stream, [=, copies = kernel->capture(arguments)] {
    kernel->execute(blocks, threads, copies);
  });
}

void add_kernels(Driver& d) {
  d.cuModuleLoadData = [](CUmodule* module, const void* bytes) {
    std::optional<ModuleImage> image = ModuleImage::read(static_cast<const char*>(bytes));
    if (!image) return CUDA_ERROR_INVALID_IMAGE;
    machine().loaded_binaries.push_back(image->magic);
    return give(module,
                reinterpret_cast<CUmodule>(&machine().kernels.emplace_back(std::move(*image))));
  };
  d.cuModuleGetFunction = [](CUfunction* function, CUmodule module, const char* name) {
    if (!reinterpret_cast<HostKernel*>(module)->select(name)) return CUDA_ERROR_NOT_FOUND;
    return give(function, reinterpret_cast<CUfunction>(module));
  };
  d.cuLaunchKernel = launch;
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
    for (const Machine::Work& work : *reinterpret_cast<Graph*>(graph))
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
