#pragma once

#include <cublas_v2.h>
#include <cuda.h>
#include <nvrtc.h>

#include <functional>
#include <optional>

#include "backend/gpu/cuda/nccl_api.h"
#include "build_config.h"
#if MXNET_USE_CUDNN
#include <cudnn_adv.h>
#include <cudnn_graph.h>
#endif

// The NVIDIA functions in use, as tables of pointers with the headers' own types. The headers
// rename some with macros (cuMemAlloc is cuMemAlloc_v2), and the members and the symbols looked up
// follow those. Every one has the same binary interface in CUDA 12 and 13.

// CUDA 13's header renames this one to a version that drivers before 570 lack.
#undef cuEventElapsedTime
extern "C" CUresult CUDAAPI cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end);

// clang-format off
#define MX_DRIVER_FUNCTIONS(F) \
  F(cuInit) F(cuDriverGetVersion) F(cuGetErrorName) F(cuGetErrorString) \
  F(cuDeviceGetCount) F(cuDeviceGet) F(cuDeviceGetName) F(cuDeviceGetAttribute) \
  F(cuDeviceTotalMem) F(cuDevicePrimaryCtxRetain) F(cuCtxSetCurrent) \
  F(cuMemAlloc) F(cuMemFree) F(cuMemHostAlloc) F(cuMemFreeHost) \
  F(cuMemcpyHtoDAsync) F(cuMemcpyDtoHAsync) F(cuMemcpyDtoDAsync) F(cuMemsetD8Async) \
  F(cuStreamCreate) F(cuStreamSynchronize) F(cuStreamWaitEvent) \
  F(cuEventCreate) F(cuEventRecord) F(cuEventSynchronize) F(cuEventElapsedTime) \
  F(cuModuleLoadData) F(cuModuleGetFunction) F(cuLaunchKernel) \
  F(cuStreamBeginCapture) F(cuStreamEndCapture) F(cuGraphInstantiateWithFlags) \
  F(cuGraphLaunch) F(cuGraphDestroy) F(cuGraphExecDestroy)

#define MX_NVRTC_FUNCTIONS(F) \
  F(nvrtcVersion) F(nvrtcGetErrorString) F(nvrtcGetNumSupportedArchs) F(nvrtcGetSupportedArchs) \
  F(nvrtcCreateProgram) F(nvrtcDestroyProgram) F(nvrtcCompileProgram) \
  F(nvrtcGetProgramLogSize) F(nvrtcGetProgramLog) \
  F(nvrtcGetCUBINSize) F(nvrtcGetCUBIN) F(nvrtcGetPTXSize) F(nvrtcGetPTX)

#define MX_CUBLAS_FUNCTIONS(F) \
  F(cublasGetProperty) F(cublasGetStatusName) F(cublasCreate) F(cublasSetStream) \
  F(cublasSetWorkspace) F(cublasSetMathMode) F(cublasSgemm) F(cublasSgemmStridedBatched) \
  F(cublasDgemmStridedBatched) F(cublasGemmStridedBatchedEx_64)

#define MX_CUDNN_FUNCTIONS(F) \
  F(cudnnGetVersion) F(cudnnGetCudartVersion) F(cudnnGetErrorString) F(cudnnGetLastErrorString) \
  F(cudnnCreate) F(cudnnSetStream) F(cudnnBackendCreateDescriptor) \
  F(cudnnBackendDestroyDescriptor) F(cudnnBackendSetAttribute) F(cudnnBackendGetAttribute) \
  F(cudnnBackendFinalize) F(cudnnBackendExecute)

#define MX_CUDNN_OPS_FUNCTIONS(F) \
  F(cudnnCreateTensorDescriptor) F(cudnnSetTensorNdDescriptor) F(cudnnDestroyTensorDescriptor) \
  F(cudnnCreateDropoutDescriptor) F(cudnnSetDropoutDescriptor) F(cudnnDestroyDropoutDescriptor)

#define MX_CUDNN_ADV_FUNCTIONS(F) \
  F(cudnnCreateRNNDescriptor) F(cudnnSetRNNDescriptor_v8) F(cudnnDestroyRNNDescriptor) \
  F(cudnnCreateRNNDataDescriptor) F(cudnnSetRNNDataDescriptor) F(cudnnDestroyRNNDataDescriptor) \
  F(cudnnGetRNNWeightSpaceSize) F(cudnnGetRNNTempSpaceSizes) \
  F(cudnnRNNForward) F(cudnnRNNBackwardData_v8) F(cudnnRNNBackwardWeights_v8)
// clang-format on

namespace mx::gpu::cuda {

// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a name.
#define MX_POINTER(name) decltype(&::name) name = nullptr;

// Each check() throws for a failure of `call`: kMemory if memory ran out, and otherwise kDevice.

struct Driver {
  MX_DRIVER_FUNCTIONS(MX_POINTER)
  void check(CUresult result, const char* call) const;
};

struct Nvrtc {
  MX_NVRTC_FUNCTIONS(MX_POINTER)
  void check(nvrtcResult result, const char* call) const;
};

struct Cublas {
  MX_CUBLAS_FUNCTIONS(MX_POINTER)
  void check(cublasStatus_t status, const char* call) const;
};

struct Cudnn {
#if MXNET_USE_CUDNN
  /// The parts of cuDNN that recurrent layers need, each a library of its own.
  struct Ops {
    MX_CUDNN_OPS_FUNCTIONS(MX_POINTER)
  } ops;
  struct Adv {
    MX_CUDNN_ADV_FUNCTIONS(MX_POINTER)
  } adv;

  MX_CUDNN_FUNCTIONS(MX_POINTER)
  void check(cudnnStatus_t status, const char* call) const;
  /// A new handle, whose work goes to `stream`.
  cudnnHandle_t start(CUstream stream) const;
#endif
};

#undef MX_POINTER

struct Api {
  Driver driver;
  Nvrtc nvrtc;
  Cublas cublas;
  Cudnn cudnn;
  /// NCCL is large and seldom needed, so it is opened only when asked for.
  std::function<std::optional<Nccl>()> open_nccl;
};

}  // namespace mx::gpu::cuda
