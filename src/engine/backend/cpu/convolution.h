#pragma once

#include <memory>

#include "backend/cpu/padded_images.h"
#include "runtime/device.h"
#include "runtime/primitives.h"

// Each pass of a convolution is a product for each group, in which one operand is the matrix of
// windows by taps, read in place through two tables of offsets.

namespace mx::cpu {

/// The weights as [groups, outputs, inputs, taps].
struct Filters {
  explicit Filters(const Convolution& op)
      : groups(op.groups),
        outputs(op.out_channels / groups),
        inputs(op.in_channels / op.groups),
        taps(volume(op.window.kernel)) {}

  int64_t filter_floats() const { return inputs * taps; }
  int64_t group_floats() const { return outputs * filter_floats(); }

  int64_t groups;
  int64_t outputs;
  int64_t inputs;
  int64_t taps;
};

/// How a forward pass is given its weights.
enum class Weights {
  kPlain,
  kPacked,
  /// With the taps in reverse, as [groups, inputs, taps, outputs]: how a data gradient sees them.
  kBackward
};

std::unique_ptr<Kernel> make_forward_convolution(const Convolution& op, Weights weights);
std::unique_ptr<Kernel> make_data_gradient(const Convolution& op);
std::unique_ptr<Kernel> make_weight_gradient(const Convolution& op);

/// Whether each channel has one filter of its own, and a kernel for any pass of that.
bool is_depthwise(const Convolution& op);
std::unique_ptr<Kernel> make_depthwise_convolution(const Convolution& op);

/// Whichever of those four the pass needs.
std::unique_ptr<Kernel> make_direct_convolution(const Convolution& op,
                                                bool may_pack_weights = false);

/// The time to transform a vector of a Winograd tile, in vector multiplications.
constexpr double kTileCost = 250;

/// Whether Winograd's method can do a pass.
bool admits_winograd(const Convolution& op);
std::unique_ptr<Kernel> make_winograd_convolution(const Convolution& op,
                                                  bool may_pack_weights = false);
/// Applies the activation, unless collecting the tiles has done so.
void activate_winograd_result(const Convolution& op, float* result);

/// Its form for few tiles, which needs packed weights. The duration is in vector multiplications.
bool admits_few_tiles(const Convolution& op);
double few_tiles_duration(const Convolution& op);
std::unique_ptr<Kernel> make_few_tiles_convolution(const Convolution& op);

/// The faster form, or null if a direct convolution would be as fast.
std::unique_ptr<Kernel> make_winograd_if_faster(const Convolution& op, bool may_pack_weights);

}  // namespace mx::cpu
