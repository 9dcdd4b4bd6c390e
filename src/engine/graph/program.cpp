#include "graph/program.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/environment.h"
#include "base/error.h"
#include "base/host.h"
#include "base/random.h"
#include "graph/memory_plan.h"
#include "graph/packed_weights.h"
#include "graph/profiler.h"
#include "graph/rewrites.h"
#include "runtime/host_work.h"
#include "runtime/merged.h"

namespace mx {
namespace {

bool waits_after_each_kernel() {
  // MXNet's other two engines both stand for the usual way.
  return choice_setting("MXNET_ENGINE_TYPE", {"NaiveEngine", "ThreadedEngine",
                                              "ThreadedEnginePerDevice"}) == "NaiveEngine";
}

void require_precision(Context context, Precision precision) {
  if (device_for(context).has_precision(precision)) return;
  fail(ErrorKind::kUnsupported, "`precision = \"", name_of(precision), "\"` is not available on ",
       context.name(), ". It needs ",
       precision == Precision::kInt8 ? "the CPU." : "a GPU that has that type.");
}

/// A slot, or with slot -1, a place in the arena.
struct Place {
  int slot = -1;
  MemoryPlan::Place in_arena;
};

struct Launch {
  std::unique_ptr<Kernel> kernel;
  /// Where its inputs, outputs and workspace are in the list of places.
  size_t inputs = 0;
  size_t outputs = 0;
  size_t workspace = 0;
  int label = 0;
  const char* family = nullptr;
  Effort effort;
  Address packed = {};
};

/// A launch whose kernel keeps the weights of a slot.
struct Packing {
  size_t launch = 0;
  int slot = 0;
  PackedWeights weights;
  /// If it is a part of the kernel that keeps them.
  MergedKernel::KeptWeights of_part = {};
};

struct Phase {
  std::vector<Launch> launches;
  std::vector<Packing> packings;
  std::vector<int> written_slots;
  std::unique_ptr<Recording> recording;
  int runs_since_binding = 0;
  /// A kernel that waits for the device cannot be recorded.
  bool works_on_host = false;
};

}  // namespace

struct Program::State {
  explicit State(Context where) : context(where), device(device_for(where)) {}

  void prepare_kernels(const Computation& computation, const Rewrites& rewrites) {
    std::vector<std::unique_ptr<Kernel>> kernels;
    std::vector<size_t> workspace_bytes;
    for (const Computation::Instruction& instruction : computation.instructions) {
      host::check_interrupt_at(kernels.size());
      KernelSpec spec = computation.spec_of(instruction);
      spec.may_pack_weights = rewrites.packing && has_steady_weights(computation, instruction);
      kernels.push_back(with_label([&] { return computation.labels[instruction.label]; },
                                   [&] { return device.prepare(spec); }));
      workspace_bytes.push_back(kernels.back()->workspace_bytes());
    }
    const MemoryPlan plan = plan_memory(computation, workspace_bytes, rewrites,
                                        device.pool().rules().largest_arena_buffer);
    buffer_bytes = plan.buffer_bytes;
    const auto add_places = [&](const std::vector<int>& values) {
      const size_t first = places.size();
      for (const int value : values) {
        const int root = computation.root(value);
        places.push_back({computation.values[root].slot, plan.values[root]});
        if (places.back().slot >= 0) is_used[places.back().slot] = true;
      }
      return first;
    };
    for (size_t i = 0; i < kernels.size(); ++i) {
      host::check_interrupt_at(i);
      const Computation::Instruction& instruction = computation.instructions[i];
      const size_t inputs = add_places(instruction.inputs);
      const size_t outputs = add_places(instruction.outputs);
      Phase& phase = phases[instruction.phase];
      for (size_t place = outputs; place < places.size(); ++place) {
        if (places[place].slot >= 0) phase.written_slots.push_back(places[place].slot);
      }
      if (kernels[i]->packed_bytes() > 0) {
        phase.packings.push_back({phase.launches.size(), places[inputs + 1].slot, {}});
      }
      if (auto* whole = dynamic_cast<MergedKernel*>(kernels[i].get())) {
        for (const MergedKernel::KeptWeights& kept : whole->kept_weights()) {
          phase.packings.push_back(
              {phase.launches.size(), places[inputs + kept.input].slot, {}, kept});
        }
      }
      phase.launches.push_back({std::move(kernels[i]), inputs, outputs, places.size(),
                                instruction.label, family_name(instruction.primitive),
                                effort_of(computation.spec_of(instruction))});
      places.push_back({-1, plan.workspaces[i]});
      if (works_on_host(instruction.primitive)) phase.works_on_host = true;
    }
    addresses.resize(places.size());
  }

  /// Allocates the arrays that are the program's own, and turns places into addresses.
  void resolve() {
    grow_arena();
    if (random_key_slot >= 0 && !slots[random_key_slot].array) {
      slots[random_key_slot].array = NDArray::empty({4}, context, DType::kInt32);
    }
    for (size_t i = checks.size(); i < warnings.size(); ++i) {
      const NDArray& flag = slots[warnings[i].slot].array = NDArray::zeros({1}, context);
      checks.push_back(std::make_shared<DeferredCheck>(
          DeferredCheck{flag, warnings[i].message, warnings[i].is_error}));
    }
    for (size_t i = 0; i < places.size(); ++i) {
      const Place& place = places[i];
      const auto [buffer, offset] = place.in_arena;
      if (place.slot >= 0) {
        addresses[i] = slots[place.slot].array.address_to_read();
      } else if (buffer >= 0) {
        addresses[i] = bases[buffer] + offset;
      }
    }
    is_resolved = true;
  }

  bool has_buffer(size_t i) const {
    return i < arena->memory.size() && arena->memory[i].bytes() >= buffer_bytes[i];
  }

  void grow_arena() {
    bases.clear();
    if (arena->memory.size() < buffer_bytes.size()) arena->memory.resize(buffer_bytes.size());
    for (size_t i = 0; i < buffer_bytes.size(); ++i) {
      NDArray& buffer = arena->memory[i];
      if (!has_buffer(i)) {
        buffer = {};
        buffer = NDArray::empty({static_cast<int64_t>(buffer_bytes[i])}, context, DType::kUint8);
      }
      bases.push_back(buffer.address_to_read());
    }
  }

  /// Another program that shares the arena may have replaced a buffer, even with a smaller one at
  /// the same address.
  bool has_arena_moved() const {
    for (size_t i = 0; i < bases.size(); ++i) {
      if (!has_buffer(i) || !(arena->memory[i].address_to_read() == bases[i])) return true;
    }
    return false;
  }

  void unresolve() {
    is_resolved = false;
    for (Phase& phase : phases) {
      phase.recording.reset();
      phase.runs_since_binding = 0;
    }
  }

  Phase& begin(int phase) {
    if (is_resolved && has_arena_moved()) unresolve();
    if (!is_resolved) resolve();
    if (phase == 0 && random_key_slot >= 0) {
      const RandomKey key = next_random_key();
      device.upload(slots[random_key_slot].array.address(), key.data(), sizeof key);
    }
    for (const std::shared_ptr<DeferredCheck>& check : checks) schedule(check);
    Phase& work = phases.at(phase);
    for (Packing& packing : work.packings) {
      Launch& launch = work.launches[packing.launch];
      const auto [part, input, packed] = packing.of_part;
      (part ? *packed : launch.packed) =
          packing.weights.update(part ? *part : *launch.kernel, slots[packing.slot].array);
    }
    for (const int slot : work.written_slots) slots[slot].array.note_write();
    return work;
  }

  bool touches(const Launch& launch, const std::vector<NDArray>& arrays) const {
    for (size_t i = launch.inputs; i < launch.workspace; ++i) {
      if (places[i].slot < 0 || !slots[places[i].slot].array) continue;
      const Address address = slots[places[i].slot].array.address_to_read();
      const auto is_there = [&](const NDArray& array) {
        return array.address_to_read() == address;
      };
      if (std::any_of(arrays.begin(), arrays.end(), is_there)) return true;
    }
    return false;
  }

  void forget_packed(int slot) {
    for (Phase& phase : phases) {
      for (Packing& packing : phase.packings) {
        if (packing.slot == slot) packing.weights = {};
      }
    }
  }

  void run(const Launch& launch, bool waits) {
    with_label([&] { return labels[launch.label]; },
               [&] {
                 launch.kernel->run({&addresses[launch.inputs], &addresses[launch.outputs],
                                     addresses[launch.workspace], launch.packed});
                 if (waits) device.wait();
               });
  }

  /// Runs each kernel alone, to time it.
  void run_profiled(const Phase& work) {
    device.wait();
    device.execute([&] {
      for (const Launch& launch : work.launches) {
        const profiler::Clock::time_point start = profiler::Clock::now();
        run(launch, true);
        profiler::add_kernel(context, labels[launch.label], launch.family, launch.effort, start);
      }
    });
    profiler::add_memory(context, device.pool().stats().live);
  }

  Context context;
  Device& device;
  bool is_naive = waits_after_each_kernel();
  std::vector<std::string> labels;
  std::vector<Computation::Slot> slots;
  std::vector<bool> is_used;
  std::vector<Computation::Warning> warnings;
  std::vector<std::shared_ptr<DeferredCheck>> checks;
  int random_key_slot = -1;
  std::vector<size_t> buffer_bytes;
  std::shared_ptr<Arena> arena;
  /// Where the arena's buffers were when `addresses` were worked out.
  std::vector<Address> bases;
  std::vector<Place> places;
  std::vector<Address> addresses;
  bool is_resolved = false;
  std::vector<Phase> phases;
};

Program::Program(Builder& builder, Context context, std::shared_ptr<Arena> shared_arena)
    : state_(std::make_unique<State>(context)) {
  require_precision(context, builder.computation().precision);
  State& state = *state_;
  state.arena = shared_arena ? std::move(shared_arena) : std::make_shared<Arena>();
  const Rewrites& rewrites = builder.rewrites();
  Computation computation = rewritten(builder, state.device);

  state.phases.resize(computation.phases);
  state.is_used.resize(computation.slots.size());
  state.prepare_kernels(computation, rewrites);
  state.labels = std::move(computation.labels);
  state.warnings = std::move(computation.warnings);
  state.slots = std::move(computation.slots);
  if (computation.random_key_slot >= 0 && uses(computation.random_key_slot)) {
    state.random_key_slot = computation.random_key_slot;
  }
  for (int slot = 0; slot < static_cast<int>(state.slots.size()); ++slot) {
    const NDArray array = std::exchange(state.slots[slot].array, {});
    if (array && uses(slot)) bind(slot, array);
  }
}

Program::~Program() = default;

bool Program::uses(int slot) const { return state_->is_used.at(slot); }

void Program::bind(int slot, const NDArray& array) {
  Computation::Slot& target = state_->slots.at(slot);
  if (&array.device() != &state_->device) {
    fail(ErrorKind::kDevice, "An array on ", array.context().name(), " cannot be used on ",
         state_->context.name(), ". Copy it there first.");
  }
  ensure(array.dtype() == target.type.dtype && array.size() == element_count(target.type.shape),
         "a bound array must fit its slot");
  if (!target.array || !(target.array.address_to_read() == array.address_to_read())) {
    state_->unresolve();
    state_->forget_packed(slot);
  }
  target.array = array;
}

void Program::run(int phase) {
  stage(phase);
  launch(phase);
}

void Program::stage(int phase) { state_->begin(phase); }

void Program::launch(int phase) {
  State& state = *state_;
  Phase& work = state.phases.at(phase);
  if (profiler::is_running()) return state.run_profiled(work);
  const auto launch_all = [&] {
    for (const Launch& launch : work.launches) state.run(launch, state.is_naive);
  };
  // Recording pays only for what repeats, and the first run lets libraries set themselves up.
  if (work.runs_since_binding < 2 && ++work.runs_since_binding == 2 && !state.is_naive &&
      !work.launches.empty() && !work.works_on_host) {
    work.recording = state.device.record(launch_all);
  }
  if (work.recording) {
    work.recording->replay();
  } else {
    state.device.execute(launch_all);
  }
}

void Program::split_after(const std::vector<std::vector<NDArray>>& groups) {
  State& state = *state_;
  ensure(state.phases.size() == 1 && state.phases[0].packings.empty(), "one plain phase is split");
  state.unresolve();
  std::vector<Launch> launches = std::exchange(state.phases[0].launches, {});
  state.phases.resize(groups.size());
  // Going backwards, each launch joins the earliest phase that it or a later one must be in.
  std::vector<size_t> phase_of(launches.size());
  size_t phase = groups.size() - 1;
  for (size_t i = launches.size(); i-- > 0;) {
    for (size_t group = 0; group < phase; ++group) {
      if (state.touches(launches[i], groups[group])) phase = group;
    }
    phase_of[i] = phase;
  }
  for (size_t i = 0; i < launches.size(); ++i) {
    state.phases[phase_of[i]].launches.push_back(std::move(launches[i]));
  }
  for (Phase& each : state.phases) each.works_on_host = state.phases[0].works_on_host;
}

void Program::release_arena() {
  state_->unresolve();
  state_->arena->memory.clear();
}

void Program::renew_warnings() {
  for (const std::shared_ptr<DeferredCheck>& check : state_->checks) {
    if (std::exchange(check->was_reported, false)) check->flag.fill_zero();
  }
}

void Program::release() {
  release_arena();
  state_->checks.clear();
  for (Computation::Slot& slot : state_->slots) slot.array = {};
  release_packed_weights();
}

void Program::release_packed_weights() {
  for (Phase& phase : state_->phases) {
    for (Packing& packing : phase.packings) packing.weights = {};
  }
}

size_t Program::arena_bytes() const {
  return std::accumulate(state_->buffer_bytes.begin(), state_->buffer_bytes.end(), size_t{0});
}

size_t Program::packed_bytes() const {
  size_t bytes = 0;
  for (const Phase& phase : state_->phases) {
    for (const Packing& packing : phase.packings) bytes += packing.weights.bytes();
  }
  return bytes;
}

}  // namespace mx
