#include <gtest/gtest.h>

#include <algorithm>

#include "base/random.h"
#include "fuzz/mutate.h"
#include "fuzz/targets.h"

namespace mx::fuzz {
namespace {

constexpr size_t kMutantsPerTarget = 1500;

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
