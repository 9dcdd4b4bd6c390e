#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "backend/gpu/cuda/api.h"
#include "backend/gpu/discovery.h"

// Finding NVIDIA's libraries and filling the function tables. Each function records in a Component
// every path tried, and what it found or what is wrong. None throws.

namespace mx::gpu::cuda {

struct Library {
  std::string path;
  /// Null if there is no such symbol.
  std::function<void*(const char*)> find;
};

/// Opens a path or a bare file name, and adds the attempt to `tried`.
using Opener =
    std::function<std::optional<Library>(const std::string& file, std::vector<std::string>& tried)>;

std::optional<Library> open_system_library(const std::string& file,
                                           std::vector<std::string>& tried);

bool load_driver(const Opener& open, Driver& driver, Component& report);

/// NVRTC and cuBLAS, both from one folder and of one major version: the first of `majors` that is
/// installed. Folders come from CUDA_HOME, CUDA_PATH, the toolkit seen at installation,
/// /usr/local/cuda, and then the system's own search. Returns that version, or 0.
int load_toolkit(const Opener& open, const std::vector<int>& majors, Api& api, Component& nvrtc,
                 Component& cublas);

/// cuDNN 9 for this major version of CUDA, from CUDNN_HOME, the one seen at installation, or else
/// the toolkit's folders. Returns its version as 91100 for 9.11.0, or 0.
int load_cudnn(const Opener& open, int cuda_major, Cudnn& cudnn, Component& report);

/// The rest of the cuDNN that load_cudnn() has reported. Some of it cannot load without a driver.
bool load_cudnn_engines(const Opener& open, Component& report);

/// NCCL 2, from NCCL_HOME or else the toolkit's folders.
std::optional<Nccl> load_nccl(const Opener& open, Component& report);

}  // namespace mx::gpu::cuda
