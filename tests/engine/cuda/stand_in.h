#pragma once

#include <memory>
#include <set>
#include <string>

#include "backend/gpu/cuda/system.h"
#include "cuda/stand_in/machine.h"
#include "scoped_setting.h"

namespace mx::gpu::cuda {

/// NVIDIA's libraries as installed here. The driver's table is empty.
const Api& real_api();

/// The machine, with the files that a test installs on it, for the runtime to find.
class StandIn : public Machine {
 public:
  void install_toolkit(const std::string& folder, int major);
  void install_cudnn(const std::string& folder);
  const System& examine();
  /// The runtime of the first card, which keeps cuDNN's plans in this folder.
  std::unique_ptr<Runtime> open(const std::string& cache_folder = "");

  std::set<std::string> files = {"libcuda.so.1"};
  std::string missing_function;

 private:
  System system_;
};

/// The reasons of the fallbacks that `work` causes, each after its kind and a colon.
std::vector<std::string> fallbacks_of(FunctionRef<void()> work);

}  // namespace mx::gpu::cuda
