#include <gmock/gmock.h>

#include "cuda/stand_in.h"

namespace mx::gpu::cuda {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;

constexpr char kCard[] = "Stand-in 0, not a card";

class CudaSystem : public testing::Test {
 protected:
  Component report_on(const std::string& name) {
    for (const Component& component : machine_.examine().discovery.components) {
      if (component.name == name) return component;
    }
    return {};
  }
  size_t card_count() { return machine_.examine().discovery.devices.size(); }

  StandIn machine_;
  ScopedSetting home_{"CUDA_HOME", "/first"};
  ScopedSetting path_{"CUDA_PATH", "/second"};
  ScopedSetting cudnn_home_{"CUDNN_HOME", "/wheel/nvidia/cudnn"};
};

TEST_F(CudaSystem, WithoutADriverSaysWhatWasTried) {
  machine_.files.clear();
  EXPECT_EQ(card_count(), 0U);
  EXPECT_THAT(report_on("NVIDIA driver").problem, HasSubstr("install a driver"));
  EXPECT_THAT(report_on("NVIDIA driver").tried, Contains("libcuda.so.1"));
}

TEST_F(CudaSystem, NamesAFunctionThatAnAncientDriverLacks) {
  machine_.missing_function = "cuMemAlloc_v2";
  EXPECT_THAT(report_on("NVIDIA driver").tried, Contains(HasSubstr("lacks cuMemAlloc_v2")));
}

TEST_F(CudaSystem, ExplainsADriverThatDoesNotStart) {
  machine_.init_result = CUDA_ERROR_SYSTEM_DRIVER_MISMATCH;
  EXPECT_THAT(report_on("NVIDIA driver").problem, HasSubstr("restart the computer"));
  machine_.init_result = CUDA_SUCCESS;
  machine_.capabilities.clear();
  EXPECT_THAT(report_on("NVIDIA driver").problem, HasSubstr("CUDA_VISIBLE_DEVICES"));
}

TEST_F(CudaSystem, WithoutAToolkitListsEveryPath) {
  EXPECT_EQ(card_count(), 0U);
  EXPECT_THAT(report_on("NVRTC").problem, HasSubstr("CUDA_HOME"));
  EXPECT_THAT(report_on("NVRTC").tried,
              testing::IsSupersetOf(
                  {"/first/lib64/libnvrtc.so.13", "/second/lib/libnvrtc.so.12", "libnvrtc.so.13"}));
}

TEST_F(CudaSystem, TakesBothLibrariesFromTheFirstWholeToolkit) {
  machine_.install_toolkit("/first/lib64/", 13);
  machine_.install_toolkit("/second/lib64/", 12);
  machine_.install_toolkit("", 13);
  EXPECT_EQ(report_on("NVRTC").path, "/first/lib64/libnvrtc.so.13");
  machine_.files.erase("/first/lib64/libcublas.so.13");
  EXPECT_EQ(report_on("NVRTC").path, "/second/lib64/libnvrtc.so.12");
  EXPECT_EQ(report_on("cuBLAS").path, "/second/lib64/libcublas.so.12");
}

TEST_F(CudaSystem, TakesBothHalvesOfCublasFromOneFolder) {
  machine_.install_toolkit("/first/lib64/", 13);
  EXPECT_THAT(report_on("cuBLAS").tried, testing::ElementsAre("/first/lib64/libcublasLt.so.13",
                                                              "/first/lib64/libcublas.so.13"));
}

TEST_F(CudaSystem, AnOldCardIsRefusedByNameUnlessCuda12IsThere) {
  machine_.capabilities = {61};
  machine_.install_toolkit("/first/lib64/", 13);
  EXPECT_EQ(card_count(), 0U);
  EXPECT_FALSE(report_on(kCard).is_optional);
  EXPECT_THAT(report_on(kCard).problem,
              AllOf(HasSubstr("not a card (compute capability 6.1, with the driver for CUDA 13.0)"),
                    HasSubstr("too old for CUDA 13.0 (/first/lib64/libnvrtc.so.13)")));
  machine_.install_toolkit("/second/lib64/", 12);
  EXPECT_EQ(card_count(), 1U);
}

TEST_F(CudaSystem, AnOldCardDoesNotHideANewOne) {
  machine_.capabilities = {35, 86};
  machine_.install_toolkit("", 13);
  ASSERT_EQ(card_count(), 1U);
  EXPECT_EQ(machine_.examine().cards[0].device, 1);
}

TEST_F(CudaSystem, AnOldDriverIsNamedWithTheVersionToInstall) {
  machine_.driver_version = 12040;
  machine_.install_toolkit("", 13);
  EXPECT_EQ(card_count(), 0U);
  EXPECT_THAT(report_on(kCard).problem, AllOf(HasSubstr("driver for CUDA 12.4"),
                                              HasSubstr("libnvrtc.so.13"), HasSubstr("580")));
}

TEST_F(CudaSystem, CompilesToPtxOnlyForACardNewerThanTheToolkit) {
  machine_.capabilities = {89, 120};
  machine_.install_toolkit("", 12);
  const std::vector<Card>& cards = machine_.examine().cards;
  EXPECT_THAT(cards.at(0).target, testing::FieldsAre(80, false));
  EXPECT_THAT(cards.at(1).target, testing::FieldsAre(90, true));
}

#if MXNET_USE_CUDNN
TEST_F(CudaSystem, FindsCudnnInAWheelAndDoesWithoutAnUnusableOne) {
  const auto has_cudnn = [&] { return machine_.examine().cards.at(0).cudnn_version != 0; };
  machine_.install_toolkit("", 13);
  EXPECT_FALSE(has_cudnn());
  machine_.install_cudnn("/wheel/nvidia/cudnn/lib/");
  EXPECT_TRUE(has_cudnn());
  EXPECT_EQ(report_on("cuDNN").version, "9.19.0");

  machine_.files.erase("/wheel/nvidia/cudnn/lib/libcudnn_heuristic.so.9");
  EXPECT_FALSE(has_cudnn());
  EXPECT_THAT(report_on("cuDNN").problem, HasSubstr("A part of cuDNN is missing"));
  machine_.cudnn_cuda_version = 12090;
  EXPECT_THAT(report_on("cuDNN").problem, HasSubstr("is for CUDA 12, but CUDA 13"));
}

TEST_F(CudaSystem, WithoutADriverDoesNotBlameCudnnForThePartThatNeedsOne) {
  machine_.install_toolkit("", 13);
  machine_.install_cudnn("");
  machine_.files.erase("libcuda.so.1");
  machine_.files.erase("libcudnn_engines_runtime_compiled.so.9");
  EXPECT_EQ(report_on("cuDNN").problem, "");
  EXPECT_EQ(report_on("cuDNN").version, "9.19.0");
}

TEST_F(CudaSystem, LoadsTheEnginesOfLaterCudnnsFromTheSameFolder) {
  machine_.install_toolkit("", 13);
  machine_.install_cudnn("/wheel/nvidia/cudnn/lib/");
  EXPECT_THAT(report_on("cuDNN").tried,
              Contains("/wheel/nvidia/cudnn/lib/libcudnn_engines_tensor_ir.so.9"));
}

TEST_F(CudaSystem, ACardTooOldForCudnnStillWorks) {
  machine_.capabilities = {70};
  machine_.cudnn_cuda_version = 12090;
  machine_.install_toolkit("", 12);
  machine_.install_cudnn("");
  EXPECT_FALSE(machine_.examine().cards.at(0).cudnn_version != 0);
  EXPECT_THAT(report_on("cuDNN").problem, AllOf(HasSubstr(kCard), HasSubstr("cuDNN 9.19.0")));
  machine_.cudnn_version = 91002;
  EXPECT_TRUE(machine_.examine().cards.at(0).cudnn_version != 0);
}
#endif

}  // namespace
}  // namespace mx::gpu::cuda
