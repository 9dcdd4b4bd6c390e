#pragma once

#include <memory>
#include <vector>

#include "ir/builder.h"
#include "runtime/deferred_check.h"

namespace mx {

/// The memory for a program's intermediate values. Programs of one phase that run in turn on one
/// device may share it, and it then grows to the largest need.
struct Arena {
  /// One buffer, unless the device limits their size.
  std::vector<NDArray> memory;
};

/// A Computation compiled for a device: rewritten, planned into one arena, its kernels prepared.
/// Running it replays a flat list, and allocates nothing after the first time.
class Program {
 public:
  /// Takes the builder's computation. Only what its stores need is kept.
  Program(Builder& builder, Context context, std::shared_ptr<Arena> shared_arena = nullptr);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program();

  /// Whether any kernel reads or writes the slot. Only those slots need an array.
  bool uses(int slot) const;

  /// Gives a slot an array of its size and dtype, on this device. No other slot's array may overlap
  /// one that is stored to. Changing the array discards the device's recording of the program.
  void bind(int slot, const NDArray& array);

  /// Queues one phase.
  void run(int phase = 0);

  /// The two halves of run(). The first allocates and draws the random key, so programs that are
  /// staged in a fixed order give the same results on whichever threads they are launched.
  void stage(int phase = 0);
  void launch(int phase = 0);

  /// Cuts a program of one phase into one for each group of bound arrays, so that no later phase
  /// touches the arrays of a group. Phase 0 is then staged, and all are launched in order.
  void split_after(const std::vector<std::vector<NDArray>>& groups);

  /// Lets go of the arena until the next run, and so of the device's recording.
  void release_arena();
  /// A warning is given once. After this it may be given once more.
  void renew_warnings();
  /// Lets go of the packed copies of weights, which the next run makes again.
  void release_packed_weights();
  /// Lets go of the arena, the bound arrays and packed weights, and renews the warnings.
  void release();

  /// What running it takes, besides the bound arrays.
  size_t arena_bytes() const;
  size_t packed_bytes() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace mx
