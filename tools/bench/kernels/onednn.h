#pragma once

#include "runtime/primitives.h"

namespace mx::bench {

/// oneDNN's time for the same work. It chooses every layout of a convolution, and is not charged
/// for converting to them.
double onednn_seconds(const Convolution& op);
double onednn_seconds(const MatMul& op);

}  // namespace mx::bench
