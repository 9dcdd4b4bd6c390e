#include "runtime/primitives.h"

#include <iterator>

namespace mx {

const char* family_name(const Primitive& primitive) {
  static constexpr const char* kNames[] = {"Map",         "Rearrange",  "Cast",         "Iota",
                                           "Reduce",      "Moments",    "CenteredSums", "Softmax",
                                           "Gather",      "ScatterAdd", "Random",       "MatMul",
                                           "Convolution", "Pool",       "PoolGradient"};
  static_assert(std::size(kNames) == std::variant_size_v<Primitive>);
  return kNames[primitive.index()];
}

}  // namespace mx
