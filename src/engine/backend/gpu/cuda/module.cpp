#include "backend/gpu/cuda/module.h"

#include <array>

#include "base/error.h"

namespace mx::gpu::cuda {
namespace {

/// As on the CPU.
constexpr const char* kFlushDenormals = "--ftz=true";

std::string architecture_option(Target target) {
  return text("--gpu-architecture=", target.is_ptx ? "compute_" : "sm_", target.architecture);
}

class Compilation {
 public:
  Compilation(const Nvrtc& nvrtc, const std::string& source) : nvrtc_(nvrtc) {
    nvrtc_.check(
        nvrtc_.nvrtcCreateProgram(&program_, source.c_str(), "mxnet.cu", 0, nullptr, nullptr),
        "nvrtcCreateProgram");
  }
  Compilation(const Compilation&) = delete;
  Compilation& operator=(const Compilation&) = delete;
  ~Compilation() { nvrtc_.nvrtcDestroyProgram(&program_); }

  std::string run(Target target) const {
    const std::string architecture = architecture_option(target);
    const std::array<const char*, 2> options = {architecture.c_str(), kFlushDenormals};
    const nvrtcResult result =
        nvrtc_.nvrtcCompileProgram(program_, static_cast<int>(options.size()), options.data());
    if (result != NVRTC_SUCCESS) {
      const std::string log = fetch(nvrtc_.nvrtcGetProgramLogSize, nvrtc_.nvrtcGetProgramLog);
      fail(ErrorKind::kDevice, "NVRTC could not compile a kernel (",
           nvrtc_.nvrtcGetErrorString(result), "):\n", log.substr(0, log.find('\0')));
    }
    return target.is_ptx ? fetch(nvrtc_.nvrtcGetPTXSize, nvrtc_.nvrtcGetPTX)
                         : fetch(nvrtc_.nvrtcGetCUBINSize, nvrtc_.nvrtcGetCUBIN);
  }

 private:
  std::string fetch(decltype(Nvrtc::nvrtcGetPTXSize) get_size,
                    decltype(Nvrtc::nvrtcGetPTX) get) const {
    size_t size = 0;
    nvrtc_.check(get_size(program_, &size), "Reading NVRTC's output");
    std::string bytes(size, '\0');
    nvrtc_.check(get(program_, bytes.data()), "Reading NVRTC's output");
    return bytes;
  }

  const Nvrtc& nvrtc_;
  nvrtcProgram program_ = nullptr;
};

class CudaFunction final : public Function {
 public:
  CudaFunction(const Queue& queue, CUfunction function) : queue_(queue), function_(function) {}

  void launch(uint32_t groups, const Address* buffers, size_t buffer_count, const void* parameters,
              size_t /*parameter_bytes*/) override {
    std::array<CUdeviceptr, kMaxBuffers> pointers{};
    std::array<void*, kMaxBuffers + 1> arguments{};
    for (size_t i = 0; i < buffer_count; ++i) {
      pointers[i] = device_pointer(buffers[i]);
      arguments[i] = &pointers[i];
    }
    // The driver only reads it, and knows its size from the binary.
    arguments[buffer_count] = const_cast<void*>(parameters);
    const Driver& driver = queue_.driver();
    driver.check(driver.cuLaunchKernel(function_, groups, 1, 1, kGroupSize, 1, 1, 0,
                                       queue_.stream(), arguments.data(), nullptr),
                 "cuLaunchKernel");
  }

 private:
  const Queue& queue_;
  CUfunction function_;
};

}  // namespace

std::string compiler_identity(const Nvrtc& nvrtc, Target target) {
  int major = 0;
  int minor = 0;
  nvrtc.check(nvrtc.nvrtcVersion(&major, &minor), "nvrtcVersion");
  return text("NVRTC ", major, ".", minor, " ", architecture_option(target), " ", kFlushDenormals);
}

std::string compile(const Nvrtc& nvrtc, Target target, const std::string& source) {
  return Compilation(nvrtc, source).run(target);
}

std::unique_ptr<Function> load(const Queue& queue, const std::string& binary,
                               const std::string& name) {
  const Driver& driver = queue.driver();
  CUmodule module = nullptr;
  driver.check(driver.cuModuleLoadData(&module, binary.data()), "cuModuleLoadData");
  CUfunction function = nullptr;
  driver.check(driver.cuModuleGetFunction(&function, module, name.c_str()), "cuModuleGetFunction");
  return std::make_unique<CudaFunction>(queue, function);
}

}  // namespace mx::gpu::cuda
