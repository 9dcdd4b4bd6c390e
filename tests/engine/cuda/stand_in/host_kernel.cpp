#include "cuda/stand_in/host_kernel.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "base/environment.h"
#include "base/shared_library.h"
#include "base/text.h"
#include "cuda/stand_in/cuda_on_host.h"
#include "cuda/stand_in/machine.h"

namespace mx::gpu::cuda {
namespace {

namespace fs = std::filesystem;

constexpr char kSignature[] = "A module of the stand-in";

fs::path cache_folder() {
  const std::string home = path_setting("XDG_CACHE_HOME");
  return fs::path(home.empty() ? path_setting("HOME") + "/.cache" : home) /
         "mxnet-dev/host-kernels";
}

bool succeeds(std::vector<std::string> command) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  pid_t child = 0;
  int status = 0;
  return posix_spawnp(&child, words[0], nullptr, nullptr, words.data(), environ) == 0 &&
         waitpid(child, &status, 0) == child && status == 0;
}

/// The shared library of a source. Processes share the folder, so a file appears only when whole.
fs::path compiled(const std::string& source) {
  const fs::path stem = cache_folder() / std::to_string(std::hash<std::string>()(source));
  fs::path library = text(stem.string(), ".so");
  if (fs::exists(library)) return library;
  fs::create_directories(cache_folder());
  const std::string draft = text(stem.string(), "-", getpid());
  std::ofstream(draft + ".cpp") << source;
  if (!succeeds({"c++", "-std=c++17", "-O1", "-w", "-fpic", "-shared", "-fvisibility=hidden",
                 "-fno-strict-aliasing", "-fcf-protection=none", draft + ".cpp", "-o", draft})) {
    throw CUDA_ERROR_ILLEGAL_INSTRUCTION;
  }
  fs::remove(draft + ".cpp");
  fs::rename(draft, library);
  return library;
}

/// From a line such as ".param .u64 name," or ".param .align 4 .b8 name[24]".
size_t parameter_bytes(const std::string& line) {
  const size_t bracket = line.find('[');
  if (bracket != std::string::npos) return std::stoul(line.substr(bracket + 1));
  return std::stoul(line.substr(line.find_first_of("0123456789"))) / 8;
}

}  // namespace

std::string ModuleImage::bytes() const {
  std::string all;
  for (const std::string& part : {std::string(kSignature), source, ptx, magic}) all += part + '\0';
  return all;
}

std::optional<ModuleImage> ModuleImage::read(const char* bytes) {
  const auto next = [&] {
    std::string part = bytes;
    bytes += part.size() + 1;
    return part;
  };
  if (next() != kSignature) return std::nullopt;
  return ModuleImage{next(), next(), next()};
}

bool HostKernel::select(const std::string& name) {
  const size_t entry = image_.ptx.find(text(".entry ", name, "("));
  if (entry == std::string::npos) return false;
  name_ = name;
  std::istringstream lines(image_.ptx.substr(entry, image_.ptx.find(')', entry) - entry));
  for (std::string line; std::getline(lines, line);) {
    if (line.find(".param") != std::string::npos) sizes_.push_back(parameter_bytes(line));
  }
  return true;
}

HostKernel::Arguments HostKernel::capture(void* const* arguments) const {
  Arguments copies;
  for (const size_t size : sizes_) {
    copies.emplace_back(static_cast<const char*>(arguments[copies.size()]), size);
  }
  return copies;
}

void HostKernel::load() {
  const std::string source = text(kCudaOnHost, image_.source, "\nEXPORT_KERNEL(", name_, ")\n");
  std::vector<std::string> tried;
  const SharedLibrary library = SharedLibrary::open({compiled(source).string()}, tried);
  if (!library) throw CUDA_ERROR_SHARED_OBJECT_INIT_FAILED;
  library.bind(launch_, "launch_kernel");
  host_sizes_ = *static_cast<const int* const*>(library.find("argument_sizes"));
}

void HostKernel::execute(unsigned blocks, unsigned threads, const Arguments& arguments) {
  if (launch_ == nullptr) load();
  std::vector<const void*> values;
  for (const std::string& argument : arguments) {
    const int size = host_sizes_[values.size()];
    if (static_cast<size_t>(std::abs(size)) != argument.size()) throw CUDA_ERROR_INVALID_IMAGE;
    values.push_back(argument.data());
    if (size > 0) continue;
    const void* pointer = nullptr;
    std::memcpy(static_cast<void*>(&pointer), argument.data(), sizeof pointer);
    // A kernel is given null for a buffer that this launch has no use for.
    if (pointer != nullptr) Machine::get().require_memory(pointer, 0);
  }
  if (!launch_(blocks, threads, values.data())) throw CUDA_ERROR_LAUNCH_FAILED;
}

}  // namespace mx::gpu::cuda
