#include <gtest/gtest.h>

#include <algorithm>

#include "base/random.h"
#include "fuzz/targets.h"

namespace mx::fuzz {
namespace {

constexpr size_t kMutantsPerTarget = 1500;

/// One of: a byte changed, a stretch removed or doubled, and a number replaced by an awkward one.
void mutate(std::string& bytes, const std::array<uint32_t, 4>& bits) {
  if (bytes.empty()) return;
  const size_t at = bits[1] % bytes.size();
  const size_t length = 1 + bits[2] % 8;
  const size_t number = bytes.find_first_of("0123456789", at);
  if (bits[0] % 2 == 0 && number != std::string::npos) {
    const size_t digits = bytes.find_first_not_of("0123456789.", number) - number;
    bytes.replace(number, digits, dictionary()[bits[3] % dictionary().size()]);
  } else if (bits[3] % 4 == 0) {
    bytes.erase(at, length);
  } else if (bits[3] % 4 == 1) {
    bytes.insert(at, bytes.substr(at, length));
  } else {
    bytes[at] = static_cast<char>(bits[2]);
  }
}

bool run(const Target& target, const std::string& bytes) {
  try {
    return target.run(bytes);
  } catch (const std::exception& error) {
    ADD_FAILURE() << error.what() << "\nInput: " << testing::PrintToString(bytes);
    return false;
  }
}

/// From the seed's own bytes, so that a new operator leaves the others' cases as they were.
RandomKey key_of(const std::string& seed) {
  uint32_t hash = 0;
  for (const unsigned char byte : seed) hash = hash * 31 + byte;
  return {hash, 0, 0, 0};
}

class Parser : public testing::TestWithParam<size_t> {
 protected:
  const Target target = all_targets()[GetParam()];
  const std::vector<std::string> seeds = target.seeds();
};

TEST_P(Parser, AcceptsMostOfItsSeeds) {
  const auto is_accepted = [&](const std::string& seed) { return run(target, seed); };
  const size_t accepted = std::count_if(seeds.begin(), seeds.end(), is_accepted);
  EXPECT_GT(2 * accepted, seeds.size());
}

TEST_P(Parser, GivesAValueOrAnErrorForDamagedInput) {
  const size_t trials = std::max<size_t>(kMutantsPerTarget / seeds.size(), 2);
  size_t accepted = 0;
  for (const std::string& seed : seeds) {
    for (uint32_t trial = 0; trial < trials; ++trial) {
      std::string bytes = seed;
      for (uint32_t i = 0; i <= trial % 3; ++i) mutate(bytes, philox(key_of(seed), trial, i));
      accepted += run(target, bytes);
    }
  }
  EXPECT_GT(accepted, 0u);
  EXPECT_LT(accepted, trials * seeds.size());
}

INSTANTIATE_TEST_SUITE_P(Fuzz, Parser, testing::Range<size_t>(0, all_targets().size()),
                         [](const auto& each) { return all_targets()[each.param].name; });

}  // namespace
}  // namespace mx::fuzz
