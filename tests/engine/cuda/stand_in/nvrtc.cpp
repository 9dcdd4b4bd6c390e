// The real compiler, whose output is wrapped in a ModuleImage so that the driver gets the text too.

#include <algorithm>

#include "base/error.h"
#include "base/shared_library.h"
#include "cuda/stand_in/machine.h"

namespace mx::gpu::cuda {
namespace {

/// From the toolkit of the build, since CUDA_HOME may lead to the stand-in itself.
SharedLibrary open_in_toolkit(const std::string& file) {
  std::vector<std::string> tried;
  SharedLibrary library = SharedLibrary::open(
      {text(MXNET_CUDA_HOME, "/lib64/", file), text(MXNET_CUDA_HOME, "/lib/", file), file}, tried);
  if (!library) fail(ErrorKind::kDevice, "The stand-in needs the real ", file, ".");
  return library;
}

const Nvrtc& real() {
  static const Nvrtc nvrtc = [] {
    const SharedLibrary library = open_in_toolkit(text("libnvrtc.so.", CUDA_VERSION / 1000));
    Nvrtc table;
#define MX_BIND(name) library.bind(table.name, #name);
    MX_NVRTC_FUNCTIONS(MX_BIND)
    int major = 0;
    int minor = 0;
    table.nvrtcVersion(&major, &minor);
    open_in_toolkit(text("libnvrtc-builtins.so.", major, ".", minor));
    return table;
  }();
  return nvrtc;
}

std::map<nvrtcProgram, std::string>& sources() {
  static std::map<nvrtcProgram, std::string> all;
  return all;
}

std::string fetch(nvrtcProgram program, decltype(Nvrtc::nvrtcGetPTXSize) get_size,
                  decltype(Nvrtc::nvrtcGetPTX) get) {
  size_t size = 0;
  get_size(program, &size);
  std::string bytes(size, '\0');
  if (size > 0) get(program, bytes.data());
  return bytes;
}

std::string image_of(nvrtcProgram program) {
  const std::string cubin = fetch(program, real().nvrtcGetCUBINSize, real().nvrtcGetCUBIN);
  std::string ptx = fetch(program, real().nvrtcGetPTXSize, real().nvrtcGetPTX);
  ptx.resize(ptx.find('\0'));
  return ModuleImage{sources().at(program), ptx, cubin.substr(0, 4)}.bytes();
}

const std::vector<int>& architectures() {
  static const std::map<int, std::vector<int>> all = {{12, {50, 61, 70, 75, 80, 90}},
                                                      {13, {75, 80, 90, 100, 120}}};
  return all.at(Machine::get().toolkit_major);
}

}  // namespace

Nvrtc stand_in_nvrtc() {
  Nvrtc nvrtc = real();
  nvrtc.nvrtcVersion = [](int* major, int* minor) {
    *major = Machine::get().toolkit_major;
    *minor = 0;
    return NVRTC_SUCCESS;
  };
  nvrtc.nvrtcGetNumSupportedArchs = [](int* count) {
    *count = static_cast<int>(architectures().size());
    return NVRTC_SUCCESS;
  };
  nvrtc.nvrtcGetSupportedArchs = [](int* out) {
    std::copy(architectures().begin(), architectures().end(), out);
    return NVRTC_SUCCESS;
  };
  nvrtc.nvrtcCreateProgram = [](nvrtcProgram* program, const char* source, const char* name,
                                int count, const char* const* headers, const char* const* names) {
    const nvrtcResult result =
        real().nvrtcCreateProgram(program, source, name, count, headers, names);
    sources()[*program] = source;
    return result;
  };
  nvrtc.nvrtcGetCUBINSize = nvrtc.nvrtcGetPTXSize = [](nvrtcProgram program, size_t* size) {
    *size = image_of(program).size();
    return NVRTC_SUCCESS;
  };
  nvrtc.nvrtcGetCUBIN = nvrtc.nvrtcGetPTX = [](nvrtcProgram program, char* bytes) {
    const std::string image = image_of(program);
    std::copy(image.begin(), image.end(), bytes);
    return NVRTC_SUCCESS;
  };
  return nvrtc;
}

}  // namespace mx::gpu::cuda
