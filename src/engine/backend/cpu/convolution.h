#pragma once

#include <memory>

#include "backend/cpu/padded_images.h"
#include "runtime/device.h"
#include "runtime/primitives.h"

// Each pass of a convolution is a product for each group, in which one operand is the matrix of
// windows by taps, read in place through two tables of offsets.

namespace mx::cpu {

/// The weights as [groups, outputs, inputs, taps]. A depthwise convolution counts as one group with
/// one input, since its channels are multiplied side by side in the lanes of a vector.
struct Filters {
  explicit Filters(const Convolution& op)
      : depthwise(op.groups > 1 && op.groups == op.in_channels && op.groups == op.out_channels),
        groups(depthwise ? 1 : op.groups),
        outputs(op.out_channels / groups),
        inputs(op.in_channels / op.groups),
        taps(volume(op.window.kernel)) {}

  int64_t filter_floats() const { return inputs * taps; }
  int64_t group_floats() const { return outputs * filter_floats(); }

  bool depthwise;
  int64_t groups;
  int64_t outputs;
  int64_t inputs;
  int64_t taps;
};

/// The forward pass. If `backward`, the taps are taken in reverse, and the weights are
/// [groups, inputs, taps, outputs], which is how a data gradient sees them (but if depthwise, as
/// they always are).
std::unique_ptr<Kernel> make_forward_convolution(const Convolution& op, bool backward = false);
std::unique_ptr<Kernel> make_data_gradient(const Convolution& op);
std::unique_ptr<Kernel> make_weight_gradient(const Convolution& op);
/// Whichever of those three the pass needs.
std::unique_ptr<Kernel> make_direct_convolution(const Convolution& op);

/// Whether Winograd's method can do a pass, and whether it would be faster.
bool admits_winograd(const Convolution& op);
bool suits_winograd(const Convolution& op);
std::unique_ptr<Kernel> make_winograd_convolution(const Convolution& op);

}  // namespace mx::cpu
