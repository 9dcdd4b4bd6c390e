#pragma once

#include "training/device_step.h"

namespace mx {

/// The symbol for a network that sees only a `share` of each batch's rows, such that the parts'
/// gradients add up to that of the whole batch.
///
/// A loss with a value for each row needs no change. Any other stands for the whole batch's: its
/// sums over rows are scaled up to the whole batch, and its gradient counts by the part's share.
/// That is exact for any weighted total of sums, means and penalties on the weights.
Symbol weigh_losses(const Network& network, double share);

}  // namespace mx
