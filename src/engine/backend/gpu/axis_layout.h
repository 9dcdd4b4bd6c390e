#pragma once

#include "backend/gpu/plan.h"

namespace mx::gpu {

/// How work-groups cover an axis, as kernels::kAxisFunctions describes.
class AxisLayout {
 public:
  explicit AxisLayout(const Axis& axis);

  /// Into how many parts to cut the axis, given the work-groups that would fill the card.
  int64_t best_parts(int64_t groups_to_fill) const;

  /// The work-groups of one part.
  int64_t tiles() const;

  void launch(Plan& plan, KernelText kernel, int64_t parts) const;

 private:
  int64_t inner_tiles() const;

  Axis axis_;
  int inner_shift_ = 0;
  int length_shift_ = 0;
};

}  // namespace mx::gpu
