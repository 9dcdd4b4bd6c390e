#include "runtime/primitives.h"

#include <iterator>

namespace mx {

const char* family_name(const Primitive& primitive) {
  static constexpr const char* kNames[] = {
      "Map",     "Rearrange",   "Cast", "Iota",         "Reduce",     "Moments",   "CenteredSums",
      "Softmax", "Sort",        "Scan", "Gather",       "ScatterAdd", "Random",    "Sample",
      "MatMul",  "Convolution", "Pool", "PoolGradient", "BoxArgMax",  "Recurrent", "Factorize"};
  static_assert(std::size(kNames) == std::variant_size_v<Primitive>);
  return kNames[primitive.index()];
}

}  // namespace mx
