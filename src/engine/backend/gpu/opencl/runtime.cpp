#include "backend/gpu/runtime.h"

#include <algorithm>
#include <atomic>
#include <deque>

#include "backend/gpu/kernels/prelude.h"
#include "backend/gpu/opencl/api.h"
#include "backend/gpu/opencl/gemm.h"
#include "backend/gpu/opencl/program.h"

namespace mx::gpu {
namespace opencl {
namespace {

/// Uploads that may be waiting in the queue. The limits also keep the host from running so far
/// ahead of the device that an interrupt would take long to act.
constexpr size_t kMaxStagedUploads = 256;
constexpr size_t kMaxStagedBytes = size_t{256} << 20;

cl_mem memory(Address address) { return static_cast<cl_mem>(address.buffer); }

cl_context make_context(cl_device_id device) {
  cl_int status = CL_SUCCESS;
  cl_context context = api().clCreateContext(nullptr, 1, &device, nullptr, nullptr, &status);
  check(status, "open the device");
  return context;
}

cl_command_queue make_queue(cl_context context, cl_device_id device) {
  cl_int status = CL_SUCCESS;
  cl_command_queue queue = api().clCreateCommandQueue(context, device, 0, &status);
  check(status, "open the device");
  return queue;
}

class OpenClRuntime final : public Runtime {
 public:
  explicit OpenClRuntime(cl_device_id device)
      : name_(device_text(device, CL_DEVICE_NAME)),
        has_float64_(supports_float64(device)),
        compute_units_(
            static_cast<int>(device_value<cl_uint>(device, CL_DEVICE_MAX_COMPUTE_UNITS))),
        largest_buffer_(device_value<cl_ulong>(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE)),
        free_bytes_(device_value<cl_ulong>(device, CL_DEVICE_GLOBAL_MEM_SIZE)),
        context_(make_context(device)),
        queue_(make_queue(context_, device)),
        programs_(device, context_, queue_),
        products_(*this, queue_) {}

  void activate() override {}
  std::string name() const override { return name_; }
  bool has_float64() const override { return has_float64_; }
  int compute_units() const override { return compute_units_; }

  MemoryRules memory_rules() const override {
    return {largest_buffer_, std::min(largest_buffer_, Products::kReachableBytes)};
  }

  // Drivers promise memory that they lack, and fail at its first use, when no collection can help.
  // So the memory is counted here, and moved to the device at once.
  void* allocate(size_t bytes) override {
    if (bytes > largest_buffer_ || bytes > free_bytes_) return nullptr;
    cl_int status = CL_SUCCESS;
    cl_mem buffer = api().clCreateBuffer(context_, CL_MEM_READ_WRITE, bytes, nullptr, &status);
    if (status == CL_SUCCESS) {
      status = api().clEnqueueMigrateMemObjects(
          queue_, 1, &buffer, CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 0, nullptr, nullptr);
      if (status != CL_SUCCESS) api().clReleaseMemObject(buffer);
    }
    if (is_out_of_memory(status) || status == CL_OUT_OF_RESOURCES) return nullptr;
    check(status, "allocate memory");
    free_bytes_ -= bytes;
    return buffer;
  }

  void release(void* buffer) noexcept override {
    size_t bytes = 0;
    api().clGetMemObjectInfo(memory({buffer}), CL_MEM_SIZE, sizeof bytes, &bytes, nullptr);
    api().clReleaseMemObject(memory({buffer}));
    free_bytes_ += bytes;
  }

  void upload(Address to, const void* from, size_t bytes) override {
    retire_uploads();
    const auto* first = static_cast<const char*>(from);
    Upload& staged = uploads_.emplace_back(Upload{{first, first + bytes}, nullptr});
    const cl_int status = api().clEnqueueWriteBuffer(queue_, memory(to), CL_FALSE, to.offset, bytes,
                                                     staged.bytes.data(), 0, nullptr, &staged.done);
    if (status != CL_SUCCESS) uploads_.pop_back();
    check(status, "copy to the device");
    staged_bytes_ += bytes;
    check(api().clFlush(queue_), "copy to the device");
  }

  void download(void* to, Address from, size_t bytes) override {
    check(api().clEnqueueReadBuffer(queue_, memory(from), CL_TRUE, from.offset, bytes, to, 0,
                                    nullptr, nullptr),
          "copy from the device");
    retire_uploads();
  }

  void copy(Address to, Address from, size_t bytes) override {
    check(api().clEnqueueCopyBuffer(queue_, memory(from), memory(to), from.offset, to.offset, bytes,
                                    0, nullptr, nullptr),
          "copy an array");
  }

  void zero(Address to, size_t bytes) override {
    const cl_uint pattern = 0;
    const size_t width = (to.offset | bytes) % sizeof pattern == 0 ? sizeof pattern : 1;
    check(api().clEnqueueFillBuffer(queue_, memory(to), &pattern, width, to.offset, bytes, 0,
                                    nullptr, nullptr),
          "clear an array");
  }

  void wait() override {
    check(api().clFinish(queue_), "finish its work");
    retire_uploads();
  }

  void flush() override { check(api().clFlush(queue_), "start its work"); }

  const char* prelude() const override { return kernels::kOpenClPrelude; }
  std::string compiler_identity() const override { return programs_.identity(); }

  Compiled compile(const std::string& source, const std::string& name) override {
    return programs_.compile(source, name);
  }

  std::unique_ptr<Function> load(const std::string& binary, const std::string& name) override {
    return programs_.load(binary, name);
  }

  std::unique_ptr<Kernel> prepare_gemm(const Gemm& gemm) override {
    return products_.prepare(gemm);
  }

 private:
  /// A copy of the source, kept until the device has read it.
  struct Upload {
    std::vector<char> bytes;
    cl_event done;
  };

  void retire_uploads() {
    for (; !uploads_.empty(); uploads_.pop_front()) {
      const Upload& oldest = uploads_.front();
      if (uploads_.size() >= kMaxStagedUploads || staged_bytes_ > kMaxStagedBytes) {
        api().clWaitForEvents(1, &oldest.done);
      }
      cl_int state = CL_QUEUED;
      check(api().clGetEventInfo(oldest.done, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state,
                                 &state, nullptr),
            "copy to the device");
      if (state > CL_COMPLETE) return;
      api().clReleaseEvent(oldest.done);
      staged_bytes_ -= oldest.bytes.size();
    }
  }

  std::string name_;
  bool has_float64_;
  int compute_units_;
  size_t largest_buffer_;
  std::atomic<uint64_t> free_bytes_;
  cl_context context_;
  cl_command_queue queue_;
  Programs programs_;
  Products products_;
  std::deque<Upload> uploads_;
  size_t staged_bytes_ = 0;
};

}  // namespace
}  // namespace opencl

std::unique_ptr<Runtime> open_opencl(int index) {
  return std::make_unique<opencl::OpenClRuntime>(
      opencl::api().devices.at(static_cast<size_t>(index)));
}

}  // namespace mx::gpu
