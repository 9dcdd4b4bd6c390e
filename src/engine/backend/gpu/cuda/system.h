#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backend/gpu/cuda/libraries.h"
#include "backend/gpu/disk_cache.h"
#include "backend/gpu/runtime.h"

namespace mx::gpu::cuda {

/// What NVRTC compiles for.
struct Target {
  /// 90 for sm_90.
  int architecture = 0;
  /// Only for a card newer than the toolkit, whose driver then finishes the compilation.
  bool is_ptx = false;
};

struct Card {
  CUdevice device = 0;
  DeviceInfo info;
  /// 90 for compute capability 9.0.
  int capability = 0;
  int multiprocessors = 0;
  Target target;
  /// 91100 for 9.11.0, and 0 if this card has no cuDNN to use.
  int cudnn_version = 0;
};

/// The libraries, and the cards that they can serve, in the order of `discovery.devices`.
struct System {
  Api api;
  std::vector<Card> cards;
  Discovery discovery;
};

System examine_system(const Opener& open);

/// `api` must outlive the runtime. `cache` keeps the choices of cuDNN's plans.
std::unique_ptr<Runtime> open_runtime(const Api& api, const Card& card, const DiskCache& cache);

}  // namespace mx::gpu::cuda
