#include "backend/gpu/cuda/system.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "base/error.h"

namespace mx::gpu::cuda {
namespace {

/// CUDA 13, and cuDNN from 9.11, dropped the cards before Turing.
constexpr int kTuring = 75;
constexpr int kCudnnNeedingTuring = 91100;

std::string capability_text(int capability) { return text(capability / 10, ".", capability % 10); }

std::vector<Card> list_cards(const Driver& driver) {
  driver.check(driver.cuInit(0), "cuInit");
  int count = 0;
  driver.check(driver.cuDeviceGetCount(&count), "cuDeviceGetCount");
  if (count == 0) driver.check(CUDA_ERROR_NO_DEVICE, "cuDeviceGetCount");
  std::vector<Card> cards(count);
  for (int i = 0; i < count; ++i) {
    Card& card = cards[i];
    driver.check(driver.cuDeviceGet(&card.device, i), "cuDeviceGet");
    const auto attribute = [&](CUdevice_attribute which) {
      int value = 0;
      driver.check(driver.cuDeviceGetAttribute(&value, which, card.device), "cuDeviceGetAttribute");
      return value;
    };
    card.capability = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                      attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    card.multiprocessors = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    std::array<char, 256> name{};
    driver.check(
        driver.cuDeviceGetName(name.data(), static_cast<int>(name.size()) - 1, card.device),
        "cuDeviceGetName");
    card.info = {name.data(), "compute capability " + capability_text(card.capability)};
    driver.check(driver.cuDeviceTotalMem(&card.info.memory_bytes, card.device), "cuDeviceTotalMem");
  }
  return cards;
}

/// In ascending order.
std::vector<int> supported_architectures(const Nvrtc& nvrtc) {
  int count = 0;
  nvrtc.check(nvrtc.nvrtcGetNumSupportedArchs(&count), "nvrtcGetNumSupportedArchs");
  std::vector<int> architectures(count);
  nvrtc.check(nvrtc.nvrtcGetSupportedArchs(architectures.data()), "nvrtcGetSupportedArchs");
  std::sort(architectures.begin(), architectures.end());
  return architectures;
}

/// A CUBIN runs on later cards of its own major version, and PTX on all later ones.
std::optional<Target> target_for(int capability, const std::vector<int>& architectures) {
  const auto later = std::upper_bound(architectures.begin(), architectures.end(), capability);
  if (later == architectures.begin()) return std::nullopt;
  const int nearest = *std::prev(later);
  return Target{nearest, nearest / 10 != capability / 10};
}

class Examination {
 public:
  Examination(const Opener& open, System& system) : open_(open), system_(system) {
    driver_.name = "NVIDIA driver";
    nvrtc_.name = "NVRTC";
    cublas_.name = "cuBLAS";
    cudnn_.name = "cuDNN";
    cudnn_.is_optional = true;
  }

  void run() {
    Api& api = system_.api;
    std::vector<Card> cards = start_driver();
    // The rest is sought even without a card, so that the report tells everything at once.
    const int major = find_toolkit(cards);
    int cudnn_version = major == 0 ? 0 : load_cudnn(open_, major, api.cudnn, cudnn_);
    if (cudnn_version != 0 && !cards.empty() && !load_cudnn_engines(open_, cudnn_))
      cudnn_version = 0;
    if (major != 0) {
      for (Card& card : cards) admit(card, major, cudnn_version);
    }
    std::vector<Component>& components = system_.discovery.components;
    for (Component& refusal : components) refusal.is_optional = !system_.cards.empty();
    if (major != 0) components.insert(components.begin(), cudnn_);
    components.insert(components.begin(), {driver_, nvrtc_, cublas_});
  }

 private:
  std::vector<Card> start_driver() {
    Driver& driver = system_.api.driver;
    if (!load_driver(open_, driver, driver_)) return {};
    int version = 0;
    driver.cuDriverGetVersion(&version);
    driver_major_ = version / 1000;
    driver_.version = text("for CUDA ", driver_major_, ".", version % 1000 / 10);
    try {
      return list_cards(driver);
    } catch (const Error& error) {
      driver_.problem = error.what();
      return {};
    }
  }

  /// Prefers a toolkit that suits the driver and the cards. An unsuitable one is still loaded if
  /// there is no other, so that the error can name it.
  int find_toolkit(const std::vector<Card>& cards) {
    const bool needs_12 = std::any_of(cards.begin(), cards.end(), [&](const Card& card) {
      return driver_major_ < 13 || card.capability < kTuring;
    });
    const auto find = [&](const std::vector<int>& majors) {
      return load_toolkit(open_, majors, system_.api, nvrtc_, cublas_);
    };
    if (!needs_12) return find({13, 12});
    const int major = find({12});
    return major != 0 ? major : find({13});
  }

  void admit(Card& card, int cuda_major, int cudnn_version) {
    const std::string subject = text("The card ", card.info.name, " (", card.info.details,
                                     ", with the driver ", driver_.version, ")");
    Component refusal;
    refusal.name = card.info.name;
    try {
      card.target = choose_target(card, cuda_major, subject);
    } catch (const Error& error) {
      refusal.problem = error.what();
      system_.discovery.components.push_back(std::move(refusal));
      return;
    }
    card.cudnn_version = cudnn_version;
    if (cudnn_version >= kCudnnNeedingTuring && card.capability < kTuring) {
      card.cudnn_version = 0;
      cudnn_.problem = text(subject, " is too old for cuDNN ", cudnn_.version,
                            ", so its convolutions are slower. Install cuDNN 9.10 or earlier.");
    }
    system_.cards.push_back(card);
    system_.discovery.devices.push_back(card.info);
  }

  Target choose_target(const Card& card, int cuda_major, const std::string& subject) const {
    const std::string library = text("CUDA ", nvrtc_.version, " (", nvrtc_.path, ")");
    const std::optional<Target> target =
        target_for(card.capability, supported_architectures(system_.api.nvrtc));
    if (!target) {
      fail(ErrorKind::kDevice, subject, " is too old for ", library,
           ". CUDA 12 serves compute capability 5.0 and up, and CUDA 13 serves 7.5 and up.");
    }
    if (driver_major_ < cuda_major) {
      fail(ErrorKind::kDevice, subject, " cannot use ", library,
           ": the driver is too old. Update it to version ", cuda_major == 12 ? 525 : 580,
           " or later.");
    }
    return *target;
  }

  const Opener& open_;
  System& system_;
  Component driver_;
  Component nvrtc_;
  Component cublas_;
  Component cudnn_;
  int driver_major_ = 0;
};

/// Never destroyed, like the runtimes that refer to it.
const System& this_system() {
  static const System& system = *new System(examine_system(open_system_library));
  return system;
}

}  // namespace

System examine_system(const Opener& open) {
  System system;
  Examination(open, system).run();
  system.api.open_nccl = [open] {
    Component report;
    return load_nccl(open, report);
  };
  return system;
}

}  // namespace mx::gpu::cuda

namespace mx::gpu {

Discovery discover_cuda() { return cuda::this_system().discovery; }

std::unique_ptr<Runtime> open_cuda(int index) {
  return cuda::open_runtime(cuda::this_system().api, cuda::this_system().cards.at(index),
                            DiskCache(kernel_cache_folder()));
}

}  // namespace mx::gpu
