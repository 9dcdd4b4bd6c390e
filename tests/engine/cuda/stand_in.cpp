#include "cuda/stand_in.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/error.h"

namespace mx::gpu::cuda {
namespace {

StandIn* current = nullptr;

/// The real compiler, which claims the version and the architectures of the toolkit opened last.
Nvrtc stand_in_nvrtc() {
  static const std::map<int, std::vector<int>> architectures = {{12, {50, 61, 70, 75, 80, 90}},
                                                                {13, {75, 80, 90, 100, 120}}};
  Nvrtc nvrtc = real_api().nvrtc;
  nvrtc.nvrtcVersion = [](int* major, int* minor) {
    *major = current->toolkit_major;
    *minor = 0;
    return NVRTC_SUCCESS;
  };
  nvrtc.nvrtcGetNumSupportedArchs = [](int* count) {
    *count = static_cast<int>(architectures.at(current->toolkit_major).size());
    return NVRTC_SUCCESS;
  };
  nvrtc.nvrtcGetSupportedArchs = [](int* out) {
    const std::vector<int>& supported = architectures.at(current->toolkit_major);
    std::copy(supported.begin(), supported.end(), out);
    return NVRTC_SUCCESS;
  };
  return nvrtc;
}

using Exports = std::map<std::string, void*>;

#define MX_QUOTE(name) #name
#define MX_EXPORT(name) exports[MX_QUOTE(name)] = reinterpret_cast<void*>(table.name);
void add(Exports& exports, const Driver& table) { MX_DRIVER_FUNCTIONS(MX_EXPORT) }
void add(Exports& exports, const Nvrtc& table) { MX_NVRTC_FUNCTIONS(MX_EXPORT) }
void add(Exports& exports, const Cublas& table) { MX_CUBLAS_FUNCTIONS(MX_EXPORT) }
#if MXNET_USE_CUDNN
void add(Exports& exports, const Cudnn& table) { MX_CUDNN_FUNCTIONS(MX_EXPORT) }
void add(Exports& exports, const Cudnn::Ops& table) { MX_CUDNN_OPS_FUNCTIONS(MX_EXPORT) }
void add(Exports& exports, const Cudnn::Adv& table) { MX_CUDNN_ADV_FUNCTIONS(MX_EXPORT) }
#endif

void* find_function(const char* wanted) {
  static const Exports exports = [] {
    Exports all;
    add(all, stand_in_driver());
    add(all, stand_in_nvrtc());
    add(all, stand_in_cublas());
#if MXNET_USE_CUDNN
    add(all, stand_in_cudnn());
    add(all, stand_in_cudnn_ops());
    add(all, stand_in_cudnn_adv());
#endif
    return all;
  }();
  return current->missing_function == wanted ? nullptr : exports.at(wanted);
}

}  // namespace

const Api& real_api() {
  static const Api api = [] {
    Api loaded;
    Component report;
    const int major = load_toolkit(open_system_library, {13, 12}, loaded, report, report);
    if (major == 0) fail(ErrorKind::kDevice, "These tests need NVRTC and cuBLAS.");
    load_cudnn(open_system_library, major, loaded.cudnn, report);
    return loaded;
  }();
  return api;
}

void StandIn::Stream::run_to(size_t position) {
  for (; finished < position; ++finished) {
    pending.front()();
    pending.pop_front();
  }
}

StandIn::StandIn() {
  // Before a test changes CUDA_HOME.
  real_api();
  current = this;
}

StandIn::~StandIn() {
  for (const auto& buffer : buffers) std::free(buffer.first);
  for (void* buffer : pinned) std::free(buffer);
  current = nullptr;
}

StandIn& StandIn::get() { return *current; }

void StandIn::install_toolkit(const std::string& folder, int major) {
  files.insert({text(folder, "libnvrtc.so.", major), text(folder, "libcublas.so.", major),
                text(folder, "libnvrtc-builtins.so.", major, ".0")});
}

void StandIn::install_cudnn(const std::string& folder) {
  for (const char* part : {"graph", "ops", "adv", "cnn", "heuristic", "engines_precompiled",
                           "engines_runtime_compiled"}) {
    files.insert(text(folder, "libcudnn_", part, ".so.9"));
  }
}

const System& StandIn::examine() {
  system_ = examine_system(
      [&](const std::string& file, std::vector<std::string>& tried) -> std::optional<Library> {
        tried.push_back(file);
        if (files.count(file) == 0) return std::nullopt;
        if (ends_with(file, "libnvrtc.so.12")) toolkit_major = 12;
        if (ends_with(file, "libnvrtc.so.13")) toolkit_major = 13;
        return Library{file, find_function};
      });
  return system_;
}

std::unique_ptr<Runtime> StandIn::open() {
  install_toolkit("", 13);
  install_cudnn("");
  examine();
  return open_runtime(system_.api, system_.cards.at(0));
}

void StandIn::enqueue(CUstream stream, Work work) {
  ensure(stream != nullptr, "the default stream is never used");
  if (capture) return capture->push_back(std::move(work));
  reinterpret_cast<Stream*>(stream)->pending.push_back(std::move(work));
}

}  // namespace mx::gpu::cuda
