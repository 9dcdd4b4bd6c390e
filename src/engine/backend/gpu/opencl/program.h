#pragma once

#include <memory>
#include <string>

#include "backend/gpu/opencl/api.h"
#include "backend/gpu/runtime.h"

namespace mx::gpu::opencl {

/// Compiles and loads kernels for one queue, as Runtime describes.
class Programs {
 public:
  Programs(cl_device_id device, cl_context context, cl_command_queue queue);

  const std::string& identity() const { return identity_; }
  Compiled compile(const std::string& source, const std::string& name) const;
  std::unique_ptr<Function> load(const std::string& binary, const std::string& name) const;

 private:
  void build(cl_program program) const;
  std::unique_ptr<Function> find(cl_program program, const std::string& name) const;

  cl_device_id device_;
  cl_context context_;
  cl_command_queue queue_;
  std::string options_;
  std::string identity_;
};

}  // namespace mx::gpu::opencl
