#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <random>
#include <thread>

#include "backend/gpu/compiler.h"
#include "base/error.h"

namespace mx::gpu {
namespace {

namespace fs = std::filesystem;

/// Compiles a source to itself, and counts.
class EchoRuntime final : public Runtime {
 public:
  void activate() override {}
  int compute_units() const override { return 1; }
  void* allocate(size_t /*bytes*/) override { return nullptr; }
  void release(void* /*buffer*/) noexcept override {}
  void upload(Address /*to*/, const void* /*from*/, size_t /*bytes*/) override {}
  void download(void* /*to*/, Address /*from*/, size_t /*bytes*/) override {}
  void copy(Address /*to*/, Address /*from*/, size_t /*bytes*/) override {}
  void zero(Address /*to*/, size_t /*bytes*/) override {}
  void wait() override {}
  std::unique_ptr<Kernel> prepare_gemm(const Gemm& /*gemm*/) override { return nullptr; }
  const char* prelude() const override { return "prelude"; }
  std::string compiler_identity() const override { return identity; }

  struct Idle final : Function {
    void launch(uint32_t /*groups*/, const Address* /*buffers*/, size_t /*count*/,
                const void* /*parameters*/, size_t /*bytes*/) override {}
  };

  Compiled compile(const std::string& source, const std::string& /*name*/) override {
    ++compilations;
    return {std::make_unique<Idle>(), driver + source};
  }

  std::unique_ptr<Function> load(const std::string& binary, const std::string& /*name*/) override {
    if (!takes_binaries || binary.rfind(driver, 0) != 0) fail(ErrorKind::kDevice, "It is refused.");
    return std::make_unique<Idle>();
  }

  std::string identity = "sm_90";
  std::string driver = "old";
  bool takes_binaries = true;
  int compilations = 0;
};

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
  EXPECT_EQ(runtime.compilations, 1);
  request("b");
  runtime.identity = "sm_75";
  request("a");
  EXPECT_EQ(runtime.compilations, 3);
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
  EXPECT_EQ(runtime.compilations, 4);
}

TEST_F(KernelCache, ADriverThatRefusesItsOwnBinariesCompilesEachTime) {
  runtime.takes_binaries = false;
  request("a");
  request("a");
  EXPECT_EQ(runtime.compilations, 2);
}

TEST_F(KernelCache, WorksWithoutAFolderToWriteIn) {
  std::ofstream(path) << "a file";
  request("a");
  folder.clear();
  request("a");
  EXPECT_EQ(runtime.compilations, 2);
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
