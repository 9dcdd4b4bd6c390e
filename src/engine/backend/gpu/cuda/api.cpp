#include "backend/gpu/cuda/api.h"

#include <array>

#include "base/error.h"

namespace mx::gpu::cuda {
namespace {

[[noreturn]] void fail_out_of_memory(const char* call) {
  fail(ErrorKind::kMemory, "The GPU ran out of memory in ", call,
       ". Use a smaller batch, or free other arrays.");
}

const char* advice_for(CUresult result) {
  switch (result) {
    case CUDA_ERROR_NO_DEVICE:
      return " No NVIDIA card is visible: check nvidia-smi and CUDA_VISIBLE_DEVICES.";
    case CUDA_ERROR_STUB_LIBRARY:
      return " This is the toolkit's stub, not a driver: take `stubs` off the library path.";
    case CUDA_ERROR_SYSTEM_DRIVER_MISMATCH:
      return " The driver was updated while running: restart the computer.";
    case CUDA_ERROR_DEVICE_UNAVAILABLE:
      return " Another process has the card to itself.";
    case CUDA_ERROR_NO_BINARY_FOR_GPU:
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
      return " The driver is too old for this CUDA toolkit: update the driver.";
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_LAUNCH_FAILED:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_ECC_UNCORRECTABLE:
      return " This process cannot use the GPU again: restart it. With the environment variable"
             " MXNET_ENGINE_TYPE=NaiveEngine the error names the layer at fault.";
    default:
      return "";
  }
}

}  // namespace

void Driver::check(CUresult result, const char* call) const {
  if (result == CUDA_SUCCESS) return;
  if (result == CUDA_ERROR_OUT_OF_MEMORY) fail_out_of_memory(call);
  const char* name = nullptr;
  const char* meaning = nullptr;
  cuGetErrorName(result, &name);
  cuGetErrorString(result, &meaning);
  fail(ErrorKind::kDevice, call, " failed with ",
       name && meaning ? text(name, " (", meaning, ")") : text("error ", static_cast<int>(result)),
       ".", advice_for(result));
}

void Nvrtc::check(nvrtcResult result, const char* call) const {
  if (result == NVRTC_SUCCESS) return;
  fail(result == NVRTC_ERROR_OUT_OF_MEMORY ? ErrorKind::kMemory : ErrorKind::kDevice, call,
       " failed with ", nvrtcGetErrorString(result), ".");
}

void Cublas::check(cublasStatus_t status, const char* call) const {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  if (status == CUBLAS_STATUS_ALLOC_FAILED) fail_out_of_memory(call);
  fail(ErrorKind::kDevice, call, " failed with ", cublasGetStatusName(status), ".");
}

#if MXNET_USE_CUDNN
void Cudnn::check(cudnnStatus_t status, const char* call) const {
  if (status == CUDNN_STATUS_SUCCESS) return;
  if (status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED) fail_out_of_memory(call);
  std::array<char, 512> detail{};
  cudnnGetLastErrorString(detail.data(), detail.size() - 1);
  fail(ErrorKind::kDevice, call, " failed with ", cudnnGetErrorString(status),
       detail[0] == '\0' ? "" : text(" (", detail.data(), ")"), ".");
}

cudnnHandle_t Cudnn::start(CUstream stream) const {
  cudnnHandle_t handle = nullptr;
  check(cudnnCreate(&handle), "cudnnCreate");
  check(cudnnSetStream(handle, stream), "cudnnSetStream");
  return handle;
}
#endif

}  // namespace mx::gpu::cuda
