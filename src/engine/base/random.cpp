#include "base/random.h"

#include <atomic>
#include <random>
#include <utility>

namespace mx {
namespace {

std::atomic<uint64_t>& current_seed() {
  static std::atomic<uint64_t> seed = [] {
    std::random_device entropy;
    return uint64_t{entropy()} << 32 | entropy();
  }();
  return seed;
}

std::atomic<uint64_t> draws{0};

}  // namespace

void seed_random(uint64_t seed) {
  current_seed() = seed;
  draws = 0;
}

RandomKey next_random_key() {
  const uint64_t seed = current_seed();
  const uint64_t draw = draws++;
  return {static_cast<uint32_t>(seed), static_cast<uint32_t>(seed >> 32),
          static_cast<uint32_t>(draw), static_cast<uint32_t>(draw >> 32)};
}

RandomDetour::RandomDetour() : seed_(current_seed()), draws_(draws) {}

RandomDetour::~RandomDetour() {
  current_seed() = seed_;
  draws = draws_;
}

void shuffle(std::vector<int32_t>& values, const RandomKey& key) {
  std::array<uint32_t, 4> words{};
  for (size_t i = 0; i < values.size(); ++i) {
    if (i % 4 == 0) words = philox(key, 0, static_cast<uint32_t>(i / 4));
    std::swap(values[i], values[(uint64_t{words[i % 4]} * (i + 1)) >> 32]);
  }
}

}  // namespace mx
