#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <random>
#include <thread>

#include "backend/gpu/compiler.h"
#include "base/text.h"
#include "gpu/echo_runtime.h"

namespace mx::gpu {
namespace {

namespace fs = std::filesystem;

class KernelCache : public testing::Test {
 protected:
  void TearDown() override { fs::remove_all(path); }

  /// As a new process would.
  void request(const std::string& source) {
    Compiler compiler(runtime, DiskCache(folder));
    const Function* first = &compiler.function(source, "name");
    EXPECT_EQ(first, &compiler.function(source, "name"));
  }

  std::string folder = text(testing::TempDir(), "caché ", std::random_device()());
  fs::path path = fs::u8path(folder);
  EchoRuntime runtime;
};

TEST_F(KernelCache, CompilesOnceForEachSourceAndCompiler) {
  request("a");
  request("a");
  EXPECT_EQ(runtime.sources.size(), 1U);
  request("b");
  runtime.identity = "sm_75";
  request("a");
  EXPECT_EQ(runtime.sources.size(), 3U);
}

TEST_F(KernelCache, ReplacesDamagedAndRefusedEntries) {
  request("a");
  const fs::path entry = fs::directory_iterator(path)->path();
  std::fstream(entry, std::ios::in | std::ios::out).seekp(-1, std::ios::end).put('?');
  request("a");
  fs::resize_file(entry, 5);
  request("a");
  runtime.driver = "new";
  request("a");
  request("a");
  EXPECT_EQ(runtime.sources.size(), 4U);
}

TEST_F(KernelCache, ADriverThatRefusesItsOwnBinariesCompilesEachTime) {
  runtime.takes_binaries = false;
  request("a");
  request("a");
  EXPECT_EQ(runtime.sources.size(), 2U);
}

TEST_F(KernelCache, WorksWithoutAFolderToWriteIn) {
  std::ofstream(path) << "a file";
  request("a");
  folder.clear();
  request("a");
  EXPECT_EQ(runtime.sources.size(), 2U);
}

TEST_F(KernelCache, DropsTheLeastRecentlyUsedAndNothingElse) {
  DiskCache cache(folder, 3500);
  const std::string value(1000, 'x');
  for (const char* key : {"a", "b", "c"}) cache.write(key, value);
  std::ofstream(path / "notes.txt") << value;
  for (const auto& entry : fs::directory_iterator(path)) {
    fs::last_write_time(entry, entry.last_write_time() - std::chrono::hours(1));
  }
  EXPECT_EQ(cache.read("a"), value);
  EXPECT_EQ(cache.read("c"), value);
  cache.write("d", value);
  EXPECT_EQ(cache.read("b"), std::nullopt);
  for (const char* key : {"a", "c", "d"}) EXPECT_EQ(cache.read(key), value);
  EXPECT_TRUE(fs::exists(path / "notes.txt"));
}

TEST_F(KernelCache, ReadersSeeWholeEntriesWhileOthersWrite) {
  const std::string value(20000, 'x');
  DiskCache(folder).write("key", value);
  const auto churn = [&] {
    DiskCache cache(folder);
    for (int i = 0; i < 50; ++i) {
      cache.write("key", value);
      const std::optional<std::string> found = cache.read("key");
#ifdef _WIN32
      // Windows cannot open a file at the moment of its replacement, which makes a miss.
      if (!found) continue;
#endif
      EXPECT_TRUE(found == value);
    }
  };
  std::thread other(churn);
  churn();
  other.join();
  EXPECT_TRUE(DiskCache(folder).read("key") == value);
}

}  // namespace
}  // namespace mx::gpu
