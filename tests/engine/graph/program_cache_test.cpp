#include "graph/program_cache.h"

#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/thread_pool.h"
#include "scoped_setting.h"

namespace mx {
namespace {

using program_cache::kMaxBytes;
using program_cache::kMaxPrograms;

class Claiming final : public CachedProgram {
 public:
  explicit Claiming(size_t bytes) : bytes_(bytes) {}
  size_t held_bytes() const override { return bytes_; }
  void release_packed_weights() override { bytes_ = 1; }

 private:
  size_t bytes_;
};

ProgramKey key(size_t number) { return ProgramKey("test").add(static_cast<int64_t>(number)); }

void put(size_t number, size_t bytes = 0) {
  program_cache::put(key(number), std::make_unique<Claiming>(bytes));
}

/// Counts as a use.
bool has(size_t number) {
  std::unique_ptr<CachedProgram> program = program_cache::take(key(number));
  if (!program) return false;
  program_cache::put(key(number), std::move(program));
  return true;
}

class ProgramCache : public testing::Test {
 protected:
  void SetUp() override { program_cache::clear(); }
  void TearDown() override { program_cache::clear(); }
};

TEST_F(ProgramCache, DropsTheLeastRecentlyUsed) {
  for (size_t i = 0; i < kMaxPrograms; ++i) put(i);
  EXPECT_TRUE(has(0));
  put(kMaxPrograms);
  EXPECT_FALSE(has(1));
  EXPECT_TRUE(has(0));
  EXPECT_TRUE(has(2));
}

TEST_F(ProgramCache, LetsFewProgramsOfOneOwnerKeepPackedWeights) {
  constexpr size_t kBytes = 2 << 20;
  const auto model = std::make_shared<CacheOwner>();
  const auto other = std::make_shared<CacheOwner>();
  program_cache::put(key(0).add(other), std::make_unique<Claiming>(kBytes));
  for (size_t i = 0; i <= program_cache::kMaxPackedCopies; ++i) {
    program_cache::put(key(i).add(model), std::make_unique<Claiming>(kBytes));
  }
  EXPECT_EQ(program_cache::take(key(0).add(model))->held_bytes(), 1U);
  EXPECT_EQ(program_cache::take(key(1).add(model))->held_bytes(), kBytes);
  EXPECT_EQ(program_cache::take(key(0).add(other))->held_bytes(), kBytes);
}

TEST_F(ProgramCache, BoundsTheMemoryThatProgramsHold) {
  put(0);
  for (size_t i = 1; i <= 3; ++i) put(i, kMaxBytes / 5 * 2);
  EXPECT_FALSE(has(1));
  EXPECT_TRUE(has(2));
  put(4, 2 * kMaxBytes);
  EXPECT_TRUE(has(0));
  EXPECT_FALSE(has(2) || has(3));
  EXPECT_TRUE(has(4));
  program_cache::free_memory();
  EXPECT_FALSE(has(4));
  EXPECT_TRUE(has(0));
}

TEST_F(ProgramCache, AProgramLeavesWithItsOwner) {
  auto owner = std::make_shared<CacheOwner>();
  const ProgramKey owned = key(0).add(owner);
  program_cache::put(owned, std::make_unique<Claiming>(0));
  std::unique_ptr<CachedProgram> running = program_cache::take(owned);
  ASSERT_NE(running, nullptr);
  program_cache::put(owned, std::make_unique<Claiming>(0));
  owner.reset();
  EXPECT_EQ(program_cache::take(owned), nullptr);
  program_cache::put(owned, std::move(running));
  EXPECT_EQ(program_cache::take(owned), nullptr);
}

TEST_F(ProgramCache, ServesNothingThatWasCompiledOtherwise) {
  put(0);
  {
    const ScopedSetting plain("MXNET_DISABLE_REWRITES", "fusion");
    EXPECT_FALSE(has(0));
  }
  const int threads = thread_count();
  set_thread_count(threads + 1);
  EXPECT_FALSE(has(0));
  set_thread_count(1);
  put(0);
  const pid_t child = fork();
  if (child == 0) _exit(has(0) ? 1 : 0);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_TRUE(has(0));
  set_thread_count(threads);
}

}  // namespace
}  // namespace mx
