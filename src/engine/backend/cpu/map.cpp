#include <algorithm>
#include <cstring>

#include "backend/cpu/kernels.h"
#include "backend/cpu/map_plan.h"
#include "backend/cpu/sharing.h"
#include "backend/cpu/typed/kernels.h"

namespace mx::cpu {
namespace {

/// How many elements ahead streamed operands are fetched.
constexpr int64_t kLead = 512;
/// Operands stream if each thread has more of them than this.
constexpr double kCachedBytes = 4 << 20;

/// One thread's part of a run. It lives on the stack, which stays in that thread's cache from one
/// kernel to the next, as a workspace would not.
class MapTask {
 public:
  MapTask(const MapPlan& plan, const KernelArgs& args) : plan_(plan), args_(args) {}

  void run(int64_t begin, int64_t end) {
    for (size_t reg = 0; reg < plan_.offsets.size(); ++reg) registers_[reg] = room_of(reg);
    compute_scalars();
    if (!plan_.periodic_inputs.empty()) compute_periodic(begin, end);
    const unsigned delayed = find_delayed_outputs();
    for (int64_t at = begin; at < end; at += plan_.tile) {
      const int64_t count = std::min(plan_.tile, end - at);
      if (plan_.streams && at + kLead + plan_.tile <= end) prefetch(at + kLead);
      seek_inputs(at, at - begin, count);
      seek_outputs(at, delayed);
      execute(plan_.tile_steps, count);
      if (delayed != 0) write_outputs(at, count, delayed);
    }
  }

 private:
  float* room_of(size_t reg) { return scratch_.data() + plan_.offsets[reg]; }
  const float* input(int index) const { return pointer(args_.inputs[index]); }

  void execute(const std::vector<MapPlan::Instruction>& steps, int64_t count) {
    for (const MapPlan::Instruction& step : steps) {
      // A step's register is always scratch memory or an output.
      step.loop(const_cast<float*>(registers_[step.result]), registers_[step.args[0]],
                registers_[step.args[1]], registers_[step.args[2]], count, step.repeated);
    }
  }

  void prefetch(int64_t at) const {
    const auto fetch_tile = [&](Address operand) {
      const float* tile = pointer(operand) + at;
      for (int64_t i = 0; i < plan_.tile; i += kMaxLanes) __builtin_prefetch(tile + i);
    };
    for (const int index : plan_.dense_inputs) fetch_tile(args_.inputs[index]);
    for (size_t i = 0; i < plan_.outputs.size(); ++i) fetch_tile(args_.outputs[i]);
  }

  void compute_scalars() {
    for (size_t i = 0; i < plan_.constants.size() / kMaxLanes; ++i) {
      registers_[plan_.first_constant + i] = &plan_.constants[i * kMaxLanes];
    }
    for (const int index : plan_.scalar_inputs)
      plan_.fill_rows(room_of(index), input(index), 1, kMaxLanes, 0);
    execute(plan_.scalar_steps, kMaxLanes);
  }

  void compute_periodic(int64_t begin, int64_t end) {
    const int64_t count = std::min(plan_.tile + plan_.period, end - begin);
    for (const auto& [index, broadcast] : plan_.periodic_inputs) {
      broadcast.expand(room_of(index), input(index), begin, count);
    }
    execute(plan_.periodic_steps, count);
  }

  /// One bit for each output that must wait in scratch memory.
  unsigned find_delayed_outputs() const {
    unsigned delayed = 0;
    for (size_t i = 0; i < plan_.outputs.size(); ++i) {
      for (const int index : plan_.outputs[i].later_inputs) {
        if (input(index) == pointer(args_.outputs[i])) delayed |= 1U << i;
      }
    }
    return delayed;
  }

  void seek_inputs(int64_t at, int64_t done, int64_t count) {
    for (const int index : plan_.dense_inputs) registers_[index] = input(index) + at;
    for (const auto& [index, broadcast] : plan_.other_inputs) {
      registers_[index] = broadcast.read(room_of(index), input(index), at, count);
    }
    if (plan_.periodic_registers.empty()) return;
    const int64_t phase = done % plan_.period;
    for (const int reg : plan_.periodic_registers) registers_[reg] = room_of(reg) + phase;
  }

  void seek_outputs(int64_t at, unsigned delayed) {
    for (size_t i = 0; i < plan_.outputs.size(); ++i) {
      if ((delayed >> i & 1U) == 0)
        registers_[plan_.outputs[i].result] = pointer(args_.outputs[i]) + at;
    }
  }

  void write_outputs(int64_t at, int64_t count, unsigned delayed) {
    for (size_t i = 0; i < plan_.outputs.size(); ++i) {
      if ((delayed >> i & 1U) == 0) continue;
      std::memcpy(pointer(args_.outputs[i]) + at, registers_[plan_.outputs[i].result],
                  count * sizeof(float));
    }
  }

  // Left uninitialised: clearing them would cost more than a small kernel does.
  alignas(64) std::array<float, MapPlan::kScratchFloats> scratch_;
  std::array<const float*, MapPlan::kMaxRegisters> registers_;
  const MapPlan& plan_;
  const KernelArgs& args_;
};

class MapKernel final : public Kernel {
 public:
  explicit MapKernel(MapPlan plan)
      : plan_(std::move(plan)), lines_(ceil_div(plan_.size, kMaxLanes), plan_.cost * kMaxLanes) {}

  void run(const KernelArgs& args) override {
    lines_.run([&](int64_t begin, int64_t end) {
      MapTask(plan_, args).run(begin * kMaxLanes, std::min(end * kMaxLanes, plan_.size));
    });
  }

 private:
  MapPlan plan_;
  /// Threads share whole cache lines.
  SharedRange lines_;
};

}  // namespace

std::unique_ptr<Kernel> make_kernel(const Map& op, const KernelSpec& spec) {
  const auto is_float32 = [](const Map::Step& step) { return step.dtype == DType::kFloat32; };
  if (!is_all_float32(spec) || !std::all_of(op.steps.begin(), op.steps.end(), is_float32)) {
    return make_typed_kernel(op, spec);
  }
  const bool streams = effort_of(spec).bytes > kCachedBytes * thread_count();
  return std::make_unique<MapKernel>(plan_map(op, spec, streams));
}

std::unique_ptr<Kernel> make_streaming_map(const KernelSpec& spec) {
  return std::make_unique<MapKernel>(plan_map(std::get<Map>(spec.primitive), spec, true));
}

}  // namespace mx::cpu
