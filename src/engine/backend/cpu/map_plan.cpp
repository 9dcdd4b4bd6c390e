#include "backend/cpu/map_plan.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "runtime/loop_nest.h"

namespace mx::cpu {
namespace {

/// Longer tiles make fewer calls, and shorter ones overlap arithmetic with the prefetcher better.
constexpr int64_t kMaxTile = 512;
constexpr int64_t kStreamedTile = 128;

/// How often a value changes. A step changes as often as its fastest argument.
enum class Pace : uint8_t { kScalar, kPeriodic, kTile };

/// A rough guide for sharing work: the length of a formula says little, but what it calls does.
int64_t cost_of(Fn fn) {
  const char* formula = describe(fn).formula;
  if (fn == Fn::erf || fn == Fn::gelu || fn == Fn::gelu_gradient) return 12;
  for (const char* call : {"exp", "log", "tanh(", "sqrt", "/"}) {
    if (std::strstr(formula, call) != nullptr) return 6;
  }
  for (const char* call : {"sin", "cos", "tan", "pow", "erf", "gamma", "cbrt", "fmod", "hypot"}) {
    if (std::strstr(formula, call) != nullptr) return 100;
  }
  return 1;
}

class Planner {
 public:
  Planner(const Map& map, const KernelSpec& spec, bool streams)
      : map_(map),
        first_step_(static_cast<int>(spec.inputs.size() + map.constants.size())),
        paces_(first_step_ + map.steps.size(), Pace::kScalar),
        last_reader_(paces_.size(), -1) {
    ensure(paces_.size() <= MapPlan::kMaxRegisters && map.results.size() <= Map::kMaxOutputs,
           "a Map is within its limits");
    plan_.size = element_count(spec.outputs[0].shape);
    plan_.streams = streams;
    plan_.first_constant = static_cast<int>(spec.inputs.size());
    plan_.cost = static_cast<int64_t>(map.results.size());
    for (const double constant : map.constants) {
      plan_.constants.insert(plan_.constants.end(), kMaxLanes, static_cast<float>(constant));
    }
    sort_inputs(spec);
    sort_steps();
    list_outputs();
    lay_out_scratch();
  }

  MapPlan take() { return std::move(plan_); }

 private:
  bool is_result(int reg) const {
    return std::find(map_.results.begin(), map_.results.end(), reg) != map_.results.end();
  }

  void sort_inputs(const KernelSpec& spec) {
    const LoopNest nest = map_loops(spec);
    // Were every register periodic, the periods would still leave half the scratch memory.
    const int64_t max_period =
        std::min(kMaxTile, MapPlan::kScratchFloats / 2 / static_cast<int64_t>(paces_.size()));
    for (int input = 0; input < plan_.first_constant; ++input) {
      const int64_t size = element_count(spec.inputs[input].shape);
      if (size == plan_.size) {
        paces_[input] = Pace::kTile;
        plan_.dense_inputs.push_back(input);
        ++plan_.cost;
      } else if (size == 1) {
        plan_.scalar_inputs.push_back(input);
      } else if (const Broadcast broadcast(nest.extents, nest.strides[input]);
                 broadcast.period() <= max_period) {
        paces_[input] = Pace::kPeriodic;
        // Periods are products of the last extents, so the longest is a multiple of the others.
        plan_.period = std::max(plan_.period, broadcast.period());
        plan_.periodic_inputs.push_back({input, broadcast});
        plan_.periodic_registers.push_back(input);
      } else {
        paces_[input] = Pace::kTile;
        plan_.other_inputs.push_back({input, broadcast});
        plan_.cost += 2;
      }
    }
  }

  void sort_steps() {
    int reg = first_step_;
    for (const Map::Step& step : map_.steps) {
      MapPlan::Instruction instruction = {routines().map(step.fn), reg, {}, 0};
      Pace pace = is_result(reg) ? Pace::kTile : Pace::kScalar;
      for (int i = 0; i < 3; ++i) {
        const int arg = step.args[i < describe(step.fn).arity ? i : 0];
        instruction.args[i] = arg;
        if (paces_[arg] == Pace::kScalar) instruction.repeated |= 1U << i;
        pace = std::max(pace, paces_[arg]);
        last_reader_[arg] = reg;
      }
      if (pace == Pace::kScalar) {
        plan_.scalar_steps.push_back(instruction);
      } else if (pace == Pace::kPeriodic) {
        plan_.periodic_steps.push_back(instruction);
        plan_.periodic_registers.push_back(reg);
      } else {
        plan_.tile_steps.push_back(instruction);
        plan_.cost += cost_of(step.fn);
      }
      paces_[reg++] = pace;
    }
  }

  void list_outputs() {
    for (const int result : map_.results) {
      MapPlan::Output output = {result, {}};
      for (const int input : plan_.dense_inputs) {
        if (last_reader_[input] > result) output.later_inputs.push_back(input);
      }
      plan_.outputs.push_back(std::move(output));
    }
  }

  /// Numbers the tile-sized buffers, which steps take over from values that are no longer needed.
  int64_t assign_buffers(std::vector<int64_t>& buffers) const {
    int64_t count = 0;
    for (const MapPlan::Stretched& stretched : plan_.other_inputs)
      buffers[stretched.input] = count++;
    for (const MapPlan::Output& output : plan_.outputs) {
      if (!output.later_inputs.empty()) buffers[output.result] = count++;
    }
    std::vector<int64_t> unused;
    for (const MapPlan::Instruction& step : plan_.tile_steps) {
      for (int reg = first_step_; reg < step.result; ++reg) {
        if (last_reader_[reg] == step.result && buffers[reg] >= 0 && !is_result(reg))
          unused.push_back(buffers[reg]);
      }
      if (is_result(step.result)) continue;
      if (unused.empty()) unused.push_back(count++);
      buffers[step.result] = unused.back();
      unused.pop_back();
    }
    return count;
  }

  void lay_out_scratch() {
    std::vector<int64_t> buffers(paces_.size(), -1);
    const int64_t buffer_count = assign_buffers(buffers);
    const int64_t lead = plan_.periodic_registers.empty() ? 0 : round_up(plan_.period, kMaxLanes);
    const auto periodic_count = static_cast<int64_t>(plan_.periodic_registers.size());
    const int64_t scalar_count = std::count(paces_.begin(), paces_.end(), Pace::kScalar);

    plan_.tile = plan_.size;
    if (buffer_count + periodic_count > 0 || plan_.tile_steps.size() > 1) {
      const int64_t room =
          MapPlan::kScratchFloats - scalar_count * kMaxLanes - periodic_count * lead;
      const int64_t share = room / std::max<int64_t>(1, buffer_count + periodic_count) - kMaxLanes;
      plan_.tile = std::min({plan_.streams ? kStreamedTile : kMaxTile,
                             share / kMaxLanes * kMaxLanes, round_up(plan_.size, kMaxLanes)});
      ensure(plan_.tile > 0, "a Map's registers fit in scratch memory");
    }

    // The extra vector takes overruns, and keeps buffers from falling in the same cache sets.
    const int64_t pitch = plan_.tile + kMaxLanes;
    int64_t used = buffer_count * pitch;
    for (size_t reg = 0; reg < paces_.size(); ++reg) {
      if (paces_[reg] == Pace::kTile) {
        plan_.offsets.push_back(std::max<int64_t>(0, buffers[reg]) * pitch);
      } else {
        plan_.offsets.push_back(used);
        used += paces_[reg] == Pace::kScalar ? kMaxLanes : lead + pitch;
      }
    }
  }

  const Map& map_;
  int first_step_;
  std::vector<Pace> paces_;
  std::vector<int> last_reader_;
  MapPlan plan_;
};

}  // namespace

MapPlan plan_map(const Map& map, const KernelSpec& spec, bool streams) {
  return Planner(map, spec, streams).take();
}

}  // namespace mx::cpu
