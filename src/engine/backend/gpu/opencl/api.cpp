#include "backend/gpu/opencl/api.h"

#include <algorithm>

#include "backend/gpu/runtime.h"
#include "base/error.h"
#include "base/shared_library.h"
#include "build_config.h"

namespace mx::gpu {
namespace opencl {
namespace {

#if defined(_WIN32)
constexpr const char* kLoaderFiles[] = {"OpenCL.dll"};
constexpr const char* kClblastFiles[] = {"clblast.dll", "libclblast.dll"};
#elif defined(__APPLE__)
constexpr const char* kLoaderFiles[] = {"/System/Library/Frameworks/OpenCL.framework/OpenCL"};
constexpr const char* kClblastFiles[] = {"libclblast.dylib", "/opt/homebrew/lib/libclblast.dylib",
                                         "/usr/local/lib/libclblast.dylib"};
#else
constexpr const char* kLoaderFiles[] = {"libOpenCL.so.1", "libOpenCL.so"};
constexpr const char* kClblastFiles[] = {"libclblast.so.1", "libclblast.so"};
#endif

/// The folder that the build was given comes before the system's own search.
template <size_t kCount>
std::vector<std::string> candidates(const char* const (&files)[kCount]) {
  std::vector<std::string> paths;
#ifdef MXNET_OPENCL_HOME
  for (const char* folder : {"/lib/", "/lib64/", "/bin/"}) {
    for (const char* file : files) {
      if (file[0] != '/') paths.push_back(text(MXNET_OPENCL_HOME, folder, file));
    }
  }
#endif
  paths.insert(paths.end(), std::begin(files), std::end(files));
  return paths;
}

/// Never destroyed, since arrays may be freed while the process exits.
Api& mutable_api() {
  static Api& functions = *new Api;
  return functions;
}

#define MX_BIND(name) library.bind(mutable_api().name, #name);
void bind_loader(const SharedLibrary& library) { MX_OPENCL_FUNCTIONS(MX_BIND) }
void bind_clblast(const SharedLibrary& library){MX_CLBLAST_FUNCTIONS(MX_BIND)}
#undef MX_BIND

Component load(const char* name, const std::vector<std::string>& files,
               void (*bind)(const SharedLibrary&), const char* advice) {
  Component component;
  component.name = name;
  const SharedLibrary library = SharedLibrary::open(files, component.tried);
  component.path = library.path();
  try {
    if (!library) fail(ErrorKind::kDevice, "The library was not found. ", advice);
    bind(library);
  } catch (const Error& error) {
    component.problem = error.what();
  }
  return component;
}

/// A platform that fails is one without devices: drivers outlive the cards that they came with.
std::vector<cl_device_id> all_devices() {
  cl_uint count = 0;
  if (api().clGetPlatformIDs(0, nullptr, &count) != CL_SUCCESS || count == 0) return {};
  std::vector<cl_platform_id> platforms(count);
  check(api().clGetPlatformIDs(count, platforms.data(), nullptr), "list the drivers");
  std::vector<cl_device_id> devices;
  for (cl_platform_id platform : platforms) {
    if (api().clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count) != CL_SUCCESS)
      continue;
    devices.resize(devices.size() + count);
    check(api().clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count,
                               devices.data() + devices.size() - count, nullptr),
          "list the devices");
  }
  return devices;
}

bool is_gpu(cl_device_id device) {
  return (device_value<cl_device_type>(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0;
}

/// Empty if the device can be used.
std::string objection(cl_device_id device, bool admits_any_device) {
  if (device_text(device, CL_DEVICE_VERSION) < "OpenCL 1.2") return "it lacks OpenCL 1.2";
  if (device_value<size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE) < size_t{kGroupSize}) {
    return text("it cannot run ", kGroupSize, " threads as a group");
  }
  if (!admits_any_device && !is_gpu(device)) {
    return "it is not a GPU; MXNET_GPU_BACKEND=opencl admits it";
  }
  return "";
}

Component choose_devices(bool admits_any_device, std::vector<DeviceInfo>& infos) {
  Component driver;
  driver.name = "OpenCL driver";
  try {
    std::vector<cl_device_id> devices = all_devices();
    std::stable_partition(devices.begin(), devices.end(), is_gpu);
    for (cl_device_id device : devices) {
      const std::string name = device_text(device, CL_DEVICE_NAME);
      const std::string reason = objection(device, admits_any_device);
      driver.tried.push_back(reason.empty() ? name : text(name, " (", reason, ")"));
      if (!reason.empty()) continue;
      if (infos.empty()) driver.version = device_text(device, CL_DRIVER_VERSION);
      infos.push_back({name, device_text(device, CL_DEVICE_VERSION),
                       device_value<cl_ulong>(device, CL_DEVICE_GLOBAL_MEM_SIZE),
                       supports_float64(device)});
      mutable_api().devices.push_back(device);
    }
    if (infos.empty()) {
      driver.problem = "OpenCL found no usable GPU. Install the OpenCL driver of the card's maker.";
    }
  } catch (const Error& error) {
    driver.problem = error.what();
  }
  return driver;
}

}  // namespace

const Api& api() { return mutable_api(); }

bool is_out_of_memory(cl_int status) {
  return status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY;
}

void check(cl_int status, const char* action) {
  if (status == CL_SUCCESS) return;
  if (is_out_of_memory(status)) {
    fail(ErrorKind::kMemory, "The GPU has too little memory to ", action,
         ". Use a smaller batch, or remove arrays that are no longer needed.");
  }
  fail(ErrorKind::kDevice, "OpenCL failed to ", action, " (error ", status, ").");
}

std::string device_text(cl_device_id device, cl_device_info what) {
  size_t bytes = 0;
  check(api().clGetDeviceInfo(device, what, 0, nullptr, &bytes), "describe a device");
  std::vector<char> value(bytes + 1);
  check(api().clGetDeviceInfo(device, what, bytes, value.data(), nullptr), "describe a device");
  return value.data();
}

bool supports_float64(cl_device_id device) {
  return device_text(device, CL_DEVICE_EXTENSIONS).find("cl_khr_fp64") != std::string::npos;
}

}  // namespace opencl

Discovery discover_opencl(bool admits_any_device) {
  using namespace opencl;
  Discovery found;
  found.components.push_back(
      load("OpenCL loader", candidates(kLoaderFiles), bind_loader,
           "Install the card's driver, and on Debian or Ubuntu ocl-icd-libopencl1."));
  if (found.components[0].problem.empty()) {
    found.components.push_back(choose_devices(admits_any_device, found.devices));
  }
  found.components.push_back(
      load("CLBlast", candidates(kClblastFiles), bind_clblast,
           "Install it (libclblast1 on Debian or Ubuntu, clblast in Homebrew)."));
  for (const Component& component : found.components) {
    if (!component.problem.empty()) found.devices.clear();
  }
  return found;
}

}  // namespace mx::gpu
