#include "backend/gpu/cuda/libraries.h"

#include <algorithm>
#include <filesystem>

#include "base/environment.h"
#include "base/shared_library.h"
#include "base/text.h"

namespace mx::gpu::cuda {
namespace {

#ifdef _WIN32
constexpr const char* kDriverFile = "nvcuda.dll";
constexpr const char* kUsualHome = "";
constexpr const char* kLibraryFolders[] = {"/bin/x64/", "/bin/"};
std::string file_name(const std::string& stem, int major) {
  return text(stem, "64_", major, ".dll");
}
std::string nvrtc_file(int major) { return text("nvrtc64_", major, "0_0.dll"); }
std::string builtins_file(int major, int minor) {
  return text("nvrtc-builtins64_", major, minor, ".dll");
}
#else
constexpr const char* kDriverFile = "libcuda.so.1";
constexpr const char* kUsualHome = "/usr/local/cuda";
constexpr const char* kLibraryFolders[] = {"/lib64/", "/lib/"};
std::string file_name(const std::string& stem, int major) {
  return text("lib", stem, ".so.", major);
}
std::string nvrtc_file(int major) { return file_name("nvrtc", major); }
std::string builtins_file(int major, int minor) {
  return text(file_name("nvrtc-builtins", major), ".", minor);
}
#endif

constexpr int kCudnnMajor = 9;
constexpr const char* kPartIsMissing = "A part of cuDNN is missing. Install cuDNN 9 again.";

std::vector<std::string> toolkit_homes() {
  return {path_setting("CUDA_HOME"), path_setting("CUDA_PATH"), MXNET_CUDA_HOME, kUsualHome};
}

/// Prefixes for a file name. The last is empty, which leaves the search to the system.
std::vector<std::string> folders_under(const std::vector<std::string>& homes) {
  std::vector<std::string> folders;
  for (const std::string& home : homes) {
    if (home.empty()) continue;
    for (const char* below : kLibraryFolders) {
      const std::string folder = text(home, below);
      if (std::count(folders.begin(), folders.end(), folder) == 0) folders.push_back(folder);
    }
  }
  folders.emplace_back();
  return folders;
}

#if MXNET_USE_CUDNN
/// NVIDIA's installer for Windows keeps cuDNN in a folder for each CUDA, such as bin/12.6, or
/// bin/13.0/x64.
std::vector<std::string> with_folders_for(int cuda_major, const std::vector<std::string>& folders) {
  namespace fs = std::filesystem;
  std::vector<std::string> all;
  for (const std::string& folder : folders) {
    all.push_back(folder);
    std::error_code error;
    for (fs::directory_iterator it(fs::u8path(folder), error), end; it != end;
         it.increment(error)) {
      const std::string name = it->path().filename().u8string();
      if (name.rfind(text(cuda_major, "."), 0) != 0) continue;
      all.insert(all.end(), {text(folder, name, "/x64/"), text(folder, name, "/")});
    }
  }
  return all;
}
#endif

std::string folder_of(const std::string& path) {
  return path.substr(0, path.find_last_of("/\\") + 1);
}

/// Fills a table, and notes in the report the first function that the library lacks.
class Binder {
 public:
  Binder(const Library& library, Component& report) : library_(library), report_(report) {}

  template <class F>
  void operator()(F*& function, const char* name) {
    function = reinterpret_cast<F*>(library_.find(name));
    if (function != nullptr || !is_complete_) return;
    is_complete_ = false;
    report_.tried.push_back(text(library_.path, " (too old: it lacks ", name, ")"));
  }

  bool is_complete() const { return is_complete_; }

 private:
  const Library& library_;
  Component& report_;
  bool is_complete_ = true;
};

// Two levels, so that the name is quoted after the headers' macros have renamed it.
#define MX_QUOTE(name) #name
#define MX_BIND(name) bind(table.name, MX_QUOTE(name));

void fill(Driver& table, Binder& bind) { MX_DRIVER_FUNCTIONS(MX_BIND) }
void fill(Nvrtc& table, Binder& bind) { MX_NVRTC_FUNCTIONS(MX_BIND) }
void fill(Cublas& table, Binder& bind) { MX_CUBLAS_FUNCTIONS(MX_BIND) }
void fill(Nccl& table, Binder& bind) { MX_NCCL_FUNCTIONS(MX_BIND) }
#if MXNET_USE_CUDNN
void fill(Cudnn& table, Binder& bind) { MX_CUDNN_FUNCTIONS(MX_BIND) }
void fill(Cudnn::Ops& table, Binder& bind) { MX_CUDNN_OPS_FUNCTIONS(MX_BIND) }
void fill(Cudnn::Adv& table, Binder& bind) { MX_CUDNN_ADV_FUNCTIONS(MX_BIND) }
#endif

template <class Table>
bool bind_all(const Library& library, Table& table, Component& report) {
  Binder bind(library, report);
  fill(table, bind);
  return bind.is_complete();
}

template <class Table>
bool load(const Opener& open, const std::string& file, Table& table, Component& report) {
  const std::optional<Library> library = open(file, report.tried);
  if (!library || !bind_all(*library, table, report)) return false;
  report.path = library->path;
  return true;
}

/// NVRTC and cuDNN open their own parts by bare name, which fails outside the library path unless
/// the part is loaded already.
std::optional<Library> preload(const Opener& open, const std::string& file, Component& report) {
  std::optional<Library> beside = open(folder_of(report.path) + file, report.tried);
  return beside ? beside : open(file, report.tried);
}

bool load_nvrtc(const Opener& open, const std::string& file, Nvrtc& nvrtc, Component& report) {
  if (!load(open, file, nvrtc, report)) return false;
  int major = 0;
  int minor = 0;
  nvrtc.nvrtcVersion(&major, &minor);
  report.version = text(major, ".", minor);
  return preload(open, builtins_file(major, minor), report).has_value();
}

std::string version_of(const Cublas& cublas) {
  int major = 0;
  int minor = 0;
  cublas.cublasGetProperty(MAJOR_VERSION, &major);
  cublas.cublasGetProperty(MINOR_VERSION, &minor);
  return text(major, ".", minor);
}

}  // namespace

std::optional<Library> open_system_library(const std::string& file,
                                           std::vector<std::string>& tried) {
  const SharedLibrary library = SharedLibrary::open({file}, tried);
  if (!library) return std::nullopt;
  return Library{library.path(), [library](const char* name) { return library.find(name); }};
}

bool load_driver(const Opener& open, Driver& driver, Component& report) {
  if (load(open, kDriverFile, driver, report)) return true;
  report.problem =
      "No usable NVIDIA driver was found. If this machine has an NVIDIA card, install a driver of "
      "version 525 or later.";
  return false;
}

int load_toolkit(const Opener& open, const std::vector<int>& majors, Api& api, Component& nvrtc,
                 Component& cublas) {
  for (const std::string& folder : folders_under(toolkit_homes())) {
    for (const int major : majors) {
      if (!load_nvrtc(open, folder + nvrtc_file(major), api.nvrtc, nvrtc)) continue;
      // cuBLAS would take this half of itself from the library path, which may hold another
      // version.
      if (!folder.empty()) open(folder + file_name("cublasLt", major), cublas.tried);
      if (load(open, folder + file_name("cublas", major), api.cublas, cublas)) {
        cublas.version = version_of(api.cublas);
        nvrtc.problem = cublas.problem = "";
        return major;
      }
    }
  }
  Component& missing = cublas.tried.empty() ? nvrtc : cublas;
  missing.problem =
      "It was not found. Install the CUDA toolkit 12 or 13, or set CUDA_HOME to its folder.";
  return 0;
}

std::optional<Nccl> load_nccl(const Opener& open, Component& report) {
  std::vector<std::string> homes = toolkit_homes();
  homes.insert(homes.begin(), path_setting("NCCL_HOME"));
  for (const std::string& folder : folders_under(homes)) {
    if (Nccl nccl; load(open, folder + file_name("nccl", 2), nccl, report)) return nccl;
  }
  return std::nullopt;
}

bool load_cudnn_engines(const Opener& open, Component& report) {
  for (const char* part : {"cudnn_cnn", "cudnn_heuristic", "cudnn_engines_precompiled",
                           "cudnn_engines_runtime_compiled"}) {
    if (preload(open, file_name(part, kCudnnMajor), report)) continue;
    report.problem = kPartIsMissing;
    return false;
  }
  // Only later versions have this one, so none is taken from another folder.
  open(folder_of(report.path) + file_name("cudnn_engines_tensor_ir", kCudnnMajor), report.tried);
  return true;
}

#if MXNET_USE_CUDNN
int load_cudnn(const Opener& open, int cuda_major, Cudnn& cudnn, Component& report) {
  std::vector<std::string> homes = toolkit_homes();
  homes.insert(homes.begin(), {path_setting("CUDNN_HOME"), MXNET_CUDNN_HOME});
  const auto binds_part = [&](const char* part, auto& table) {
    const std::optional<Library> library = preload(open, file_name(part, kCudnnMajor), report);
    return library && bind_all(*library, table, report);
  };
  // The graph library and not libcudnn itself, which ends the process if a part is missing.
  for (const std::string& folder : with_folders_for(cuda_major, folders_under(homes))) {
    if (!load(open, folder + file_name("cudnn_graph", kCudnnMajor), cudnn, report)) continue;
    const auto version = static_cast<int>(cudnn.cudnnGetVersion());
    report.version = text(version / 10000, ".", version / 100 % 100, ".", version % 100);
    // No other copy is tried from here on: its parts would bind by name to this one.
    if (const auto built_for = static_cast<int>(cudnn.cudnnGetCudartVersion() / 1000);
        built_for != cuda_major) {
      report.problem = text("This cuDNN is for CUDA ", built_for, ", but CUDA ", cuda_major,
                            " is in use. Set CUDNN_HOME to a cuDNN 9 for that version.");
      return 0;
    }
    if (binds_part("cudnn_ops", cudnn.ops) && binds_part("cudnn_adv", cudnn.adv)) return version;
    report.problem = kPartIsMissing;
    return 0;
  }
  report.problem =
      "It was not found, so convolutions are slower. Install cuDNN 9, or set CUDNN_HOME to its "
      "folder.";
  return 0;
}
#else
int load_cudnn(const Opener& /*open*/, int /*cuda_major*/, Cudnn& /*cudnn*/, Component& report) {
  report.problem =
      "The package was built without it, so convolutions are slower. Install cuDNN 9 with its "
      "headers, and then the package again.";
  return 0;
}
#endif

}  // namespace mx::gpu::cuda
