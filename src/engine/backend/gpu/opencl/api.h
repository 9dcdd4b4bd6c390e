#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#define CL_SILENCE_DEPRECATION
#include <clblast_c.h>

#include <string>
#include <vector>

#include "backend/gpu/discovery.h"

namespace mx::gpu::opencl {

// clang-format off
#define MX_OPENCL_FUNCTIONS(F) \
  F(clBuildProgram) F(clCreateBuffer) F(clCreateCommandQueue) F(clCreateContext) F(clCreateKernel) \
  F(clCreateProgramWithBinary) F(clCreateProgramWithSource) F(clEnqueueCopyBuffer) \
  F(clEnqueueFillBuffer) F(clEnqueueMigrateMemObjects) F(clEnqueueNDRangeKernel) \
  F(clEnqueueReadBuffer) F(clEnqueueWriteBuffer) F(clFinish) F(clFlush) F(clGetDeviceIDs) \
  F(clGetDeviceInfo) F(clGetEventInfo) F(clGetMemObjectInfo) F(clGetPlatformIDs) \
  F(clGetProgramBuildInfo) F(clGetProgramInfo) F(clReleaseEvent) F(clReleaseKernel) \
  F(clReleaseMemObject) F(clReleaseProgram) F(clSetKernelArg) F(clWaitForEvents)
#define MX_CLBLAST_FUNCTIONS(F) \
  F(CLBlastSGemmTempBufferSize) F(CLBlastSgemmStridedBatched) F(CLBlastSgemmWithTempBuffer) \
  F(CLBlastDgemmStridedBatched)
// clang-format on

/// What discovery found: the libraries' functions, and the devices in the order that it lists them.
struct Api {
#define MX_POINTER(name) decltype(&::name) name = nullptr;  // NOLINT(bugprone-macro-parentheses)
  MX_OPENCL_FUNCTIONS(MX_POINTER)
  MX_CLBLAST_FUNCTIONS(MX_POINTER)
#undef MX_POINTER
  std::vector<cl_device_id> devices;
};

const Api& api();

/// Throws unless the status, OpenCL's or CLBlast's, is success. `action` completes "failed to".
void check(cl_int status, const char* action);

bool is_out_of_memory(cl_int status);

std::string device_text(cl_device_id device, cl_device_info what);

bool supports_float64(cl_device_id device);

template <class T>
T device_value(cl_device_id device, cl_device_info what) {
  T value{};
  check(api().clGetDeviceInfo(device, what, sizeof value, &value, nullptr), "describe a device");
  return value;
}

}  // namespace mx::gpu::opencl
