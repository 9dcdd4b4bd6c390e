#pragma once

#include <map>
#include <memory>
#include <string>

#include "backend/gpu/disk_cache.h"
#include "backend/gpu/runtime.h"

namespace mx::gpu {

/// Turns sources into loaded kernels, compiling only those that are in neither of its caches.
class Compiler {
 public:
  Compiler(Runtime& runtime, DiskCache disk) : runtime_(runtime), disk_(std::move(disk)) {}

  /// The kernel `name` of a source that does not yet have the prelude.
  Function& function(const std::string& source, const std::string& name);

 private:
  std::unique_ptr<Function> build(const std::string& source, const std::string& name);

  Runtime& runtime_;
  DiskCache disk_;
  std::map<std::string, std::unique_ptr<Function>> loaded_;
};

}  // namespace mx::gpu
