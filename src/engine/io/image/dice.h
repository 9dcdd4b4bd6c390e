#pragma once

#include "base/random.h"

namespace mx::image {

/// The random choices for one image. They follow from the key and the image's number alone, so it
/// does not matter which thread makes them, or when.
class Dice {
 public:
  Dice(const RandomKey& key, int64_t image) : key_(key), stream_(static_cast<uint32_t>(image)) {}

  double uniform(double low, double high) { return low + (high - low) * (next() * 0x1p-32); }
  /// Uniform within `reach` of 0.
  double around_zero(double reach) { return uniform(-reach, reach); }
  bool chance(double probability) { return uniform(0, 1) < probability; }

  /// Both ends are included, and less than 2^32 apart.
  int64_t integer(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(next() * static_cast<uint64_t>(high - low + 1) >> 32);
  }

  /// 0 to `count - 1`, shuffled.
  std::vector<int32_t> order(int32_t count) {
    std::vector<int32_t> values(count);
    for (int32_t i = 0; i < count; ++i) values[i] = i;
    shuffle(values, philox(key_, stream_, draws_++));
    return values;
  }

 private:
  uint32_t next() { return philox(key_, stream_, draws_++)[0]; }

  RandomKey key_;
  uint32_t stream_;
  uint32_t draws_ = 0;
};

}  // namespace mx::image
