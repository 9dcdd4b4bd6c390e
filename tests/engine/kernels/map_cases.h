#pragma once

#include <cmath>

#include "kernels/harness.h"

// What the cases of float32 Maps share with those of other types.

namespace mx::test {

/// The element of an input that an element of the output reads.
inline int64_t broadcast_index(int64_t index, const Shape& output, const Shape& input) {
  if (input == output) return index;
  int64_t offset = 0;
  int64_t stride = 1;
  for (size_t back = 1; back <= input.size(); ++back) {
    const int64_t extent = input[input.size() - back];
    offset += index % extent * stride;
    index /= output[output.size() - back];
    stride *= extent;
  }
  return offset;
}

/// Every combination of the values for the first `arity` arguments.
template <class List>
std::vector<List> combinations(const List& values, int arity) {
  std::vector<List> inputs(arity);
  for (size_t i = 0; i < static_cast<size_t>(std::pow(values.size(), arity)); ++i) {
    size_t rest = i;
    for (List& input : inputs) {
      input.push_back(values[rest % values.size()]);
      rest /= values.size();
    }
  }
  return inputs;
}

}  // namespace mx::test
