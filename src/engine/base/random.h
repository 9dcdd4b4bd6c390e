#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace mx {

/// Names one draw from the generator: {seed low, seed high, draw number low, draw number high}.
using RandomKey = std::array<uint32_t, 4>;

/// Restarts the process's sequence of keys. Without a call the seed comes from the system.
void seed_random(uint64_t seed);

/// A key that has not been handed out since the last seeding.
RandomKey next_random_key();

/// The key that comes next, without handing it out, and a way to go on from there.
RandomKey peek_random_key();
void resume_random(const RandomKey& next);

/// When it ends, the sequence of keys goes on from where it was when it began.
class RandomDetour {
 public:
  RandomDetour();
  RandomDetour(const RandomDetour&) = delete;
  RandomDetour& operator=(const RandomDetour&) = delete;
  ~RandomDetour();

 private:
  RandomKey next_;
};

constexpr uint32_t kPhiloxMultiplier0 = 0xD2511F53;
constexpr uint32_t kPhiloxMultiplier1 = 0xCD9E8D57;
constexpr uint32_t kPhiloxWeyl0 = 0x9E3779B9;
constexpr uint32_t kPhiloxWeyl1 = 0xBB67AE85;

/// Philox4x32-10 (Salmon et al., 2011) of the counter {block, stream, key[2], key[3]} under the key
/// {key[0], key[1]}. Every device computes these same bits.
inline std::array<uint32_t, 4> philox(const RandomKey& key, uint32_t stream, uint32_t block) {
  std::array<uint32_t, 4> c = {block, stream, key[2], key[3]};
  for (uint32_t round = 0; round < 10; ++round) {
    const uint64_t p0 = uint64_t{kPhiloxMultiplier0} * c[0];
    const uint64_t p1 = uint64_t{kPhiloxMultiplier1} * c[2];
    c = {static_cast<uint32_t>(p1 >> 32) ^ c[1] ^ (key[0] + round * kPhiloxWeyl0),
         static_cast<uint32_t>(p1),
         static_cast<uint32_t>(p0 >> 32) ^ c[3] ^ (key[1] + round * kPhiloxWeyl1),
         static_cast<uint32_t>(p0)};
  }
  return c;
}

/// Permutes in place, alike on every platform (std::shuffle is not).
void shuffle(std::vector<int32_t>& values, const RandomKey& key);

}  // namespace mx
