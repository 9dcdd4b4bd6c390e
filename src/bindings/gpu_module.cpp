#include "backend/backends.h"
#include "bindings/module.h"
#include "bindings/values.h"
#include "build_config.h"

namespace mx::r {
namespace {

SEXP component_to_r(const gpu::Component& component) {
  return Record()
      .add("name", to_r(component.name))
      .add("optional", to_r(component.is_optional))
      .add("path", to_r(component.path))
      .add("version", to_r(component.version))
      .add("tried", to_r(component.tried))
      .add("problem", to_r(component.problem))
      .finish();
}

SEXP backend_to_r(const gpu::Backend& backend) {
  const std::vector<gpu::Component>& components = backend.found.components;
  return Record()
      .add("name", to_r(backend.name))
      .add("built", to_r(backend.is_built))
      .add("searched", to_r(backend.was_searched))
      .add("components",
           make_list(components.size(), [&](size_t i) { return component_to_r(components[i]); }))
      .finish();
}

SEXP device_to_r(const gpu::DeviceInfo& device) {
  return Record()
      .add("name", to_r(device.name))
      .add("details", to_r(device.details))
      .add("memory", to_r(static_cast<double>(device.memory_bytes)))
      .add("float64", to_r(device.has_float64))
      .finish();
}

SEXP gpu_survey() {
  const gpu::Survey& found = survey();
  return Record()
      .add("gpu.backend", to_r(found.chosen))
      .add("gpus",
           make_list(found.devices.size(), [&](size_t i) { return device_to_r(found.devices[i]); }))
      .add("backends", make_list(found.backends.size(),
                                 [&](size_t i) { return backend_to_r(found.backends[i]); }))
      .add("kernel.cache", to_r(kernel_cache_folder()))
      .finish();
}

SEXP gpu_fallbacks() {
  std::vector<std::string> kinds;
  std::vector<std::string> reasons;
  std::vector<double> counts;
  for (const gpu::Fallback& fallback : fallbacks()) {
    kinds.push_back(fallback.kind);
    reasons.push_back(fallback.reason);
    counts.push_back(static_cast<double>(fallback.count));
  }
  return Record()
      .add("kind", to_r(kinds))
      .add("count", to_r(counts))
      .add("reason", to_r(reasons))
      .finish();
}

void kernel_cache_set(SEXP folder) { set_kernel_cache_folder(as_path(folder, "folder")); }

SEXP blas_name() { return to_r(MXNET_BLAS_NAME); }

const Module kModule("gpu", {MX_FUNCTION(gpu_survey), MX_FUNCTION(gpu_fallbacks),
                             MX_FUNCTION(kernel_cache_set), MX_FUNCTION(blas_name)});

}  // namespace
}  // namespace mx::r
