#pragma once

#include <cuda.h>

#include <optional>
#include <string>
#include <vector>

namespace mx::gpu::cuda {

/// What the stand-in's NVRTC hands to its driver, in place of a binary.
struct ModuleImage {
  std::string source;
  std::string ptx;
  /// The start of the real CUBIN, if one was made.
  std::string magic;

  std::string bytes() const;
  /// Nothing if these are not an image's bytes.
  static std::optional<ModuleImage> read(const char* bytes);
};

/// A kernel's CUDA text, compiled by the host's C++ compiler on its first execution.
class HostKernel {
 public:
  /// The bytes of each argument.
  using Arguments = std::vector<std::string>;

  explicit HostKernel(ModuleImage image) : image_(std::move(image)) {}

  /// Finds the kernel in the PTX, which tells the arguments' sizes as a card would see them.
  bool select(const std::string& name);

  /// Copies the arguments of a launch, as the driver does before it returns.
  Arguments capture(void* const* arguments) const;

  /// Throws the CUresult that a card would report.
  void execute(unsigned blocks, unsigned threads, const Arguments& arguments);

 private:
  void load();

  ModuleImage image_;
  std::string name_;
  std::vector<size_t> sizes_;
  /// The arguments as the host's compiler sees them: the size of each, negated for a pointer.
  const int* host_sizes_ = nullptr;
  bool (*launch_)(unsigned blocks, unsigned threads, const void* const* arguments) = nullptr;
};

}  // namespace mx::gpu::cuda
