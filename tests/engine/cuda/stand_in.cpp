#include "cuda/stand_in.h"

#include <map>

#include "backend/gpu/fallbacks.h"
#include "base/error.h"

namespace mx::gpu::cuda {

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
        return Library{file, [this](const char* name) {
                         return missing_function == name ? nullptr : stand_in_function(name);
                       }};
      });
  return system_;
}

std::unique_ptr<Runtime> StandIn::open(const std::string& cache_folder) {
  install_toolkit("", 13);
  install_cudnn("");
  examine();
  return open_runtime(system_.api, system_.cards.at(0), DiskCache(cache_folder));
}

std::vector<std::string> fallbacks_of(FunctionRef<void()> work) {
  std::map<std::string, int64_t> before;
  for (const Fallback& old : fallbacks()) before[text(old.kind, ": ", old.reason)] = old.count;
  work();
  std::vector<std::string> added;
  for (const Fallback& fallback : fallbacks()) {
    const std::string line = text(fallback.kind, ": ", fallback.reason);
    added.insert(added.end(), fallback.count - before[line], line);
  }
  return added;
}

}  // namespace mx::gpu::cuda
