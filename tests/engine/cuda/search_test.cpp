// Where NVIDIA's libraries are sought. Unlike its neighbours this needs none of them, so it also
// runs for Windows.

#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <random>

#include "backend/gpu/cuda/libraries.h"
#include "base/text.h"
#include "scoped_setting.h"

namespace mx::gpu::cuda {
namespace {

namespace fs = std::filesystem;
using testing::Contains;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

#ifdef _WIN32
constexpr const char* kFolder = "/bin/";
constexpr const char* kNvrtc = "/bin/x64/nvrtc64_130_0.dll";
constexpr const char* kCudnn = "cudnn_graph64_9.dll";
#else
constexpr const char* kFolder = "/lib/";
constexpr const char* kNvrtc = "/lib64/libnvrtc.so.13";
constexpr const char* kCudnn = "libcudnn_graph.so.9";
#endif

class CudaSearch : public testing::Test {
 protected:
  void TearDown() override { fs::remove_all(fs::u8path(home_)); }

  static std::optional<Library> find_nothing(const std::string& file,
                                             std::vector<std::string>& tried) {
    tried.push_back(file);
    return std::nullopt;
  }

  const std::string home_ = text(testing::TempDir(), "José 数据 ", std::random_device()());
  Component report_;
};

TEST_F(CudaSearch, StartsInCudaHomeWhateverItsLetters) {
  const ScopedSetting setting("CUDA_HOME", home_);
  Api api;
  EXPECT_EQ(load_toolkit(find_nothing, {13}, api, report_, report_), 0);
  EXPECT_EQ(report_.tried.at(0), home_ + kNvrtc);
}

TEST_F(CudaSearch, TellsAFileThatIsNoLibraryFromOneThatIsMissing) {
  const std::string file = home_ + kNvrtc;
  EXPECT_FALSE(open_system_library(file, report_.tried));
  fs::create_directories(fs::u8path(file).parent_path());
  std::ofstream(fs::u8path(file)) << "not a library";
  EXPECT_FALSE(open_system_library(file, report_.tried));
  EXPECT_THAT(report_.tried, testing::Each(StartsWith(file)));
  EXPECT_NE(report_.tried.at(0), report_.tried.at(1));
}

#if MXNET_USE_CUDNN
TEST_F(CudaSearch, LooksForCudnnInTheFolderForThisCuda) {
  const ScopedSetting setting("CUDNN_HOME", home_);
  fs::create_directories(fs::u8path(text(home_, kFolder, "12.9")));
  fs::create_directories(fs::u8path(text(home_, kFolder, "13.0")));
  Cudnn cudnn;
  EXPECT_EQ(load_cudnn(find_nothing, 13, cudnn, report_), 0);
  EXPECT_THAT(report_.tried, Contains(text(home_, kFolder, "13.0/", kCudnn)));
  EXPECT_THAT(report_.tried, Contains(text(home_, kFolder, "13.0/x64/", kCudnn)));
  EXPECT_THAT(report_.tried, Not(Contains(HasSubstr("12.9/"))));
}
#endif

}  // namespace
}  // namespace mx::gpu::cuda
