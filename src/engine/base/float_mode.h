#pragma once

#include <cstdint>

namespace mx {

/// Makes this thread flush denormals to zero, and returns the mode to restore. Trained weights
/// reach denormals, on which some processors are a hundred times slower.
uint64_t flush_denormals();
void restore_float_mode(uint64_t mode);

}  // namespace mx
