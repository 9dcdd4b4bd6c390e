#include "base/random.h"

#include <atomic>
#include <random>
#include <utility>

#ifndef _WIN32
#include <pthread.h>
#include <unistd.h>
#endif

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

#ifndef _WIN32
/// Forked workers would otherwise all draw the same numbers, such as the masks of dropout.
[[maybe_unused]] const int kForkHandler = pthread_atfork(nullptr, nullptr, [] {
  current_seed() ^= static_cast<uint64_t>(getpid()) * 0x9E3779B97F4A7C15;
});
#endif

RandomKey key_of(uint64_t draw) {
  const uint64_t seed = current_seed();
  return {static_cast<uint32_t>(seed), static_cast<uint32_t>(seed >> 32),
          static_cast<uint32_t>(draw), static_cast<uint32_t>(draw >> 32)};
}

}  // namespace

void seed_random(uint64_t seed) {
  current_seed() = seed;
  draws = 0;
}

RandomKey next_random_key() { return key_of(draws++); }

RandomKey peek_random_key() { return key_of(draws); }

void resume_random(const RandomKey& next) {
  current_seed() = uint64_t{next[1]} << 32 | next[0];
  draws = uint64_t{next[3]} << 32 | next[2];
}

RandomDetour::RandomDetour() : next_(peek_random_key()) {}

RandomDetour::~RandomDetour() { resume_random(next_); }

void shuffle(std::vector<int32_t>& values, const RandomKey& key) {
  std::array<uint32_t, 4> words{};
  for (size_t i = 0; i < values.size(); ++i) {
    if (i % 4 == 0) words = philox(key, 0, static_cast<uint32_t>(i / 4));
    std::swap(values[i], values[(uint64_t{words[i % 4]} * (i + 1)) >> 32]);
  }
}

}  // namespace mx
