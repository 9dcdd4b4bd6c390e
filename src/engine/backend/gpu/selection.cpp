#include "backend/gpu/selection.h"

#include <exception>
#include <map>
#include <mutex>
#include <optional>

#include "backend/gpu/device.h"
#include "base/environment.h"
#include "base/error.h"
#include "build_config.h"

namespace mx::gpu {
namespace {

/// The functions are null if the backend was not built.
struct Entry {
  const char* name;
  Discovery (*discover)(bool is_forced);
  std::unique_ptr<Runtime> (*open)(int index);
};

constexpr Entry kEntries[] = {
#ifdef MXNET_USE_CUDA
    {"cuda", [](bool /*is_forced*/) { return discover_cuda(); }, open_cuda},
#else
    {"cuda", nullptr, nullptr},
#endif
#ifdef MXNET_USE_OPENCL
    {"opencl", discover_opencl, open_opencl},
#else
    {"opencl", nullptr, nullptr},
#endif
};

struct State {
  std::mutex mutex;
  std::optional<Survey> survey;
  /// The process that made the survey, which is what starts the drivers.
  OwningProcess process;
  const Entry* chosen = nullptr;
  std::map<int, std::unique_ptr<GpuDevice>> devices;
};

/// Never destroyed: at exit the drivers may be gone first, and arrays may be freed later.
State& state() {
  static State& instance = *new State;
  return instance;
}

std::string forced_backend() { return choice_setting("MXNET_GPU_BACKEND", {"cuda", "opencl"}); }

void make_survey(State& s) {
  const std::string forced = forced_backend();
  Survey result;
  for (const Entry& entry : kEntries) {
    Backend& backend = result.backends.emplace_back();
    backend.name = entry.name;
    backend.is_built = entry.discover != nullptr;
    backend.was_searched = s.chosen == nullptr && (forced.empty() || forced == entry.name);
    if (entry.discover == nullptr || !backend.was_searched) continue;
    backend.found = entry.discover(!forced.empty());
    if (backend.found.devices.empty()) continue;
    s.chosen = &entry;
    result.chosen = entry.name;
    result.devices = backend.found.devices;
  }
  s.process = OwningProcess();
  s.survey = std::move(result);
}

std::string describe_problems(const Backend& backend) {
  if (!backend.was_searched) return text("\n* ", backend.name, ": MXNET_GPU_BACKEND rules it out.");
  if (!backend.is_built) {
    return text(
        "\n* ", backend.name,
        ": The package was built without it. Install its headers, and then the package again.");
  }
  std::string lines;
  for (const Component& component : backend.found.components) {
    if (component.problem.empty() || component.is_optional) continue;
    lines += text("\n* ", component.name, ": ", component.problem);
    for (const std::string& attempt : component.tried) lines += text("\n    tried ", attempt);
  }
  return lines;
}

void require_device(const Survey& found, int index) {
  const std::string name = Context{DeviceType::kGpu, index}.name();
  const auto count = static_cast<int>(found.devices.size());
  if (count == 0) {
    std::string problems;
    for (const Backend& backend : found.backends) problems += describe_problems(backend);
    fail(ErrorKind::kDevice, "Cannot use ", name, ": no GPU is available.", problems);
  }
  if (index < 0 || index >= count) {
    fail(ErrorKind::kDevice, "Cannot use ", name, ": this machine has ", count,
         count == 1 ? " GPU" : " GPUs", ", and they are numbered from 0.");
  }
}

}  // namespace

const Survey& survey() {
  State& s = state();
  const std::lock_guard lock(s.mutex);
  if (!s.survey) make_survey(s);
  return s.survey.value();
}

Device& device(int index) {
  const Survey& found = survey();
  State& s = state();
  const std::lock_guard lock(s.mutex);
  if (const auto open = s.devices.find(index); open != s.devices.end()) return *open->second;
  require_device(found, index);
  s.process.require();
  auto opened =
      std::make_unique<GpuDevice>(s.chosen->open(index), DiskCache(kernel_cache_folder()));
  return *(s.devices[index] = std::move(opened));
}

void finish_work() noexcept {
  State& s = state();
  const std::lock_guard lock(s.mutex);
  for (const auto& [index, open] : s.devices) {
    try {
      open->wait();
    } catch (const std::exception&) {
      continue;
    }
  }
}

}  // namespace mx::gpu
