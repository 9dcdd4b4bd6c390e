#pragma once

#include <initializer_list>
#include <vector>

#include "backend/cpu/multiplier.h"

namespace mx::cpu {

/// The product that a recurrent layer repeats at every step: a [batch, depth] times each of `count`
/// matrices [depth, hidden], with the results side by side. The matrices are packed once.
///
/// A task owns the same sequences and units in every result. So it can go on to their gates without
/// waiting for another, and reads the same weights at every step.
class StateProduct {
 public:
  StateProduct(int64_t batch, int64_t hidden, int64_t depth, int64_t count);

  int64_t packed_floats() const { return count_ * pitch_ * depth_; }
  /// `weights` is [depth, count * hidden].
  void pack(const DenseMatrix& weights, float* packed) const;

  /// Calls task(step, sequences, units) for each step and part. A step starts when the one before
  /// it is done for all the units of its sequences.
  void run_steps(int64_t steps, FunctionRef<void(int64_t, Span, Span)> task) const;

  /// Computes one part. `c` is for the whole result, and its `rows` are not read.
  /// Meanwhile it fetches the `upcoming` blocks, which the gates would otherwise wait for.
  void multiply(const float* a, const float* packed, const Destination& c, Span sequences,
                Span units, std::initializer_list<Block> upcoming) const;

 private:
  /// Calls visit(first column of the result, width, offset in the packed matrices).
  template <class Visit>
  void for_each_panel(Span units, const Visit& visit) const;

  const ProductRoutines& routines_;
  int64_t batch_;
  int64_t hidden_;
  int64_t depth_;
  int64_t count_;
  /// `hidden`, in whole vectors.
  int64_t pitch_;
  TaskGrid grid_;
  std::vector<int64_t> a_rows_;
  std::vector<int64_t> a_columns_;
  std::vector<int64_t> c_rows_;
};

}  // namespace mx::cpu
