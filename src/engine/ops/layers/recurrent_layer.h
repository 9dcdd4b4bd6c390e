#pragma once

#include <optional>

#include "ir/tensor.h"

namespace mx {

/// One direction of one layer of the operator RNN.
struct RecurrentLayer {
  /// Limits on an LSTM's cell state.
  struct Clipping {
    double min = 0;
    double max = 0;
    /// Whether NaN becomes `min`.
    bool catches_nan = false;
  };

  /// The cell and the sizes. Its pass is not read.
  Recurrent sizes;
  /// The length that an LSTM's state is projected to, or 0.
  int64_t projection = 0;
  std::optional<Clipping> clipping;
  bool runs_backward = false;
  bool gives_last_states = true;

  int64_t state_length() const { return projection > 0 ? projection : sizes.hidden; }
  /// The parameters are the weights (input, state, and projection if any) and then two biases.
  int64_t weight_count() const;
  int64_t bias_count() const { return 2 * sizes.gates() * sizes.hidden; }
};

/// Whether any of the layer is spelt out step by step, for want of a kernel that does all it asks.
bool is_unrolled(const RecurrentLayer& layer, Tensor x, bool has_lengths);

/// From (x [steps, batch, inputs], parameters, state, [cell]) to (y, last state, [last cell]).
/// States are [batch, length], and mean nothing unless `gives_last_states`. `lengths` may be
/// undefined.
Tensors run_layer(const RecurrentLayer& layer, const Tensors& inputs, Tensor lengths);

}  // namespace mx
