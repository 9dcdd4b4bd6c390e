#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "backend/cpu/broadcast.h"
#include "backend/cpu/simd/routines.h"
#include "runtime/device.h"
#include "runtime/primitives.h"

namespace mx::cpu {

/// A Map, arranged to run one step at a time over tiles that stay in the first-level cache.
///
/// Values that vary slowly are computed once for each thread: a scalar as one vector, and a
/// periodic value, such as a vector of channels, as a tile and one period more, so that any tile
/// finds its values by starting at the right phase.
struct MapPlan {
  static constexpr int kMaxRegisters = Map::kMaxInputs + Map::kMaxConstants + Map::kMaxSteps;
  /// Each thread's scratch memory.
  static constexpr int64_t kScratchFloats = 8192;

  struct Instruction {
    MapLoop loop;
    int result;
    std::array<int, 3> args;
    unsigned repeated;
  };
  struct Stretched {
    int input;
    Broadcast broadcast;
  };
  struct Output {
    int result;
    /// Inputs that are read after the result is made. If it shares memory with one of them, it
    /// waits in scratch memory until the tile is done.
    std::vector<int> later_inputs;
  };

  int64_t size = 0;
  int64_t tile = 0;
  int64_t period = 1;
  /// Whether the dense operands come from memory, and so are fetched ahead. The steps visit them
  /// one at a time, which leaves the processor's own prefetcher with little to do at once.
  bool streams = false;
  /// Of one element, in the units of kTaskCost.
  int64_t cost = 0;

  std::vector<int> scalar_inputs;
  std::vector<int> dense_inputs;
  std::vector<Stretched> periodic_inputs;
  std::vector<Stretched> other_inputs;

  /// kMaxLanes copies of each.
  std::vector<float> constants;
  int first_constant = 0;
  ExpandLoop fill_rows = routines().fill_rows;

  std::vector<Instruction> scalar_steps;
  std::vector<Instruction> periodic_steps;
  std::vector<Instruction> tile_steps;
  std::vector<int> periodic_registers;
  std::vector<Output> outputs;

  /// Where each register has room in scratch memory, if it needs any.
  std::vector<int64_t> offsets;
};

MapPlan plan_map(const Map& map, const KernelSpec& spec, bool streams);

/// For a float32 Map whose operands are not in the cache, however small they are.
std::unique_ptr<Kernel> make_streaming_map(const KernelSpec& spec);

}  // namespace mx::cpu
