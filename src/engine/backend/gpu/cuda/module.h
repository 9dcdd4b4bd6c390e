#pragma once

#include <memory>
#include <string>

#include "backend/gpu/cuda/queue.h"
#include "backend/gpu/cuda/system.h"

// Source to binary by NVRTC, and binary to kernel by the driver.

namespace mx::gpu::cuda {

std::string compiler_identity(const Nvrtc& nvrtc, Target target);
std::string compile(const Nvrtc& nvrtc, Target target, const std::string& source);
std::unique_ptr<Function> load(const Queue& queue, const std::string& binary,
                               const std::string& name);

}  // namespace mx::gpu::cuda
