#pragma once

#include <memory>

#include "runtime/device.h"
#include "runtime/primitives.h"

namespace mx::cpu {

/// A float32 ScatterAdd of whole rows, whose output is only one strip of its result. It packs the
/// indices. A third input is the number of the strip, as an int64.
std::unique_ptr<Kernel> make_scatter_strip(const KernelSpec& spec);

}  // namespace mx::cpu
