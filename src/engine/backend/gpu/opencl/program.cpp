#include "backend/gpu/opencl/program.h"

#include <type_traits>

#include "base/error.h"

namespace mx::gpu::opencl {
namespace {

struct Releaser {
  void operator()(cl_program program) const { api().clReleaseProgram(program); }
  void operator()(cl_kernel kernel) const { api().clReleaseKernel(kernel); }
};

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Releaser>;

class OpenClFunction final : public Function {
 public:
  OpenClFunction(Owned<cl_kernel> kernel, cl_command_queue queue)
      : kernel_(std::move(kernel)), queue_(queue) {}

  void launch(uint32_t groups, const Address* buffers, size_t buffer_count, const void* parameters,
              size_t parameter_bytes) override {
    cl_uint position = 0;
    const auto pass = [&](const void* value, size_t bytes) {
      check(api().clSetKernelArg(kernel_.get(), position++, bytes, value), "pass an argument");
    };
    for (size_t i = 0; i < buffer_count; ++i) {
      const cl_ulong offset = buffers[i].offset;
      pass(static_cast<const void*>(&buffers[i].buffer), sizeof(void*));
      pass(&offset, sizeof offset);
    }
    pass(parameters, parameter_bytes);
    const size_t local = kGroupSize;
    const size_t global = local * groups;
    check(api().clEnqueueNDRangeKernel(queue_, kernel_.get(), 1, nullptr, &global, &local, 0,
                                       nullptr, nullptr),
          "launch a kernel");
  }

 private:
  Owned<cl_kernel> kernel_;
  cl_command_queue queue_;
};

std::string build_options(cl_device_id device) {
  // Some drivers print warnings to the console. And by default a quotient may be off by 2.5 units
  // in the last place, which floor(a / b) would show.
  const bool can_round = (device_value<cl_device_fp_config>(device, CL_DEVICE_SINGLE_FP_CONFIG) &
                          CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
  return text("-cl-std=CL1.2 -w", can_round ? " -cl-fp32-correctly-rounded-divide-sqrt" : "");
}

/// Empty if the driver gives none.
std::string binary_of(cl_program program) {
  size_t bytes = 0;
  api().clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof bytes, &bytes, nullptr);
  if (bytes == 0) return "";
  std::string binary(bytes, '\0');
  char* target = binary.data();
  const cl_int status = api().clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof target,
                                               static_cast<void*>(&target), nullptr);
  return status == CL_SUCCESS ? binary : "";
}

}  // namespace

Programs::Programs(cl_device_id device, cl_context context, cl_command_queue queue)
    : device_(device),
      context_(context),
      queue_(queue),
      options_(build_options(device)),
      identity_(text(device_text(device, CL_DEVICE_NAME), "; ",
                     device_text(device, CL_DEVICE_VERSION), "; ",
                     device_text(device, CL_DRIVER_VERSION), "; ", options_)) {}

void Programs::build(cl_program program) const {
  const cl_int status =
      api().clBuildProgram(program, 1, &device_, options_.c_str(), nullptr, nullptr);
  if (status == CL_BUILD_PROGRAM_FAILURE) {
    size_t bytes = 0;
    api().clGetProgramBuildInfo(program, device_, CL_PROGRAM_BUILD_LOG, 0, nullptr, &bytes);
    std::vector<char> log(bytes + 1);
    api().clGetProgramBuildInfo(program, device_, CL_PROGRAM_BUILD_LOG, bytes, log.data(), nullptr);
    fail(ErrorKind::kDevice, "The OpenCL driver could not compile a kernel:\n", log.data());
  }
  check(status, "compile a kernel");
}

// The kernel comes from the source's own program, since some drivers refuse their binaries.
Compiled Programs::compile(const std::string& source, const std::string& name) const {
  const char* characters = source.c_str();
  cl_int status = CL_SUCCESS;
  const Owned<cl_program> program(
      api().clCreateProgramWithSource(context_, 1, &characters, nullptr, &status));
  check(status, "read a kernel");
  build(program.get());
  return {find(program.get(), name), binary_of(program.get())};
}

std::unique_ptr<Function> Programs::load(const std::string& binary, const std::string& name) const {
  const size_t bytes = binary.size();
  const auto* data = reinterpret_cast<const unsigned char*>(binary.data());
  cl_int status = CL_SUCCESS;
  const Owned<cl_program> program(
      api().clCreateProgramWithBinary(context_, 1, &device_, &bytes, &data, nullptr, &status));
  check(status, "load a kernel");
  build(program.get());
  return find(program.get(), name);
}

std::unique_ptr<Function> Programs::find(cl_program program, const std::string& name) const {
  cl_int status = CL_SUCCESS;
  Owned<cl_kernel> kernel(api().clCreateKernel(program, name.c_str(), &status));
  check(status, "load a kernel");
  return std::make_unique<OpenClFunction>(std::move(kernel), queue_);
}

}  // namespace mx::gpu::opencl
