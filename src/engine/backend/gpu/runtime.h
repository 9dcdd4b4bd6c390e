#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/function_ref.h"
#include "runtime/device.h"
#include "runtime/device_group.h"
#include "runtime/primitives.h"

namespace mx::gpu {

/// Threads in every work-group (CUDA's block). Grids have one dimension.
constexpr int kGroupSize = 256;

/// No kernel takes more buffers, so a launch can gather its arguments on the stack.
constexpr size_t kMaxBuffers = 384;

/// In bytes: of all a kernel's arguments together, and of one buffer among them.
struct ArgumentLimits {
  size_t all;
  size_t buffer;
};
constexpr ArgumentLimits kOpenClArguments{1024, 16};
constexpr ArgumentLimits kCudaArguments{4096, 8};

/// A loaded kernel. Like the runtime, it lives until the process ends.
class Function {
 public:
  virtual ~Function() = default;

  /// Queues the kernel without allocating. Its arguments are the buffers, each as the prelude's
  /// BUFFER declares it, and then one struct by value, whose bytes are `parameters`.
  virtual void launch(uint32_t groups, const Address* buffers, size_t buffer_count,
                      const void* parameters, size_t parameter_bytes) = 0;
};

struct Compiled {
  std::unique_ptr<Function> function;
  /// What to keep for later processes. Empty if the driver gives nothing.
  std::string binary;
};

/// c = op(a) op(b) for each of `batch` row-major matrices: op(a) is [m, k] and op(b) is
/// [k, n]. A transposed operand is stored as [k, m] or [n, k].
struct Gemm {
  /// In elements: from one stored row to the next, and from one matrix to the next. The matrices
  /// of a batch may interleave, as the groups of a convolution's channels do.
  struct Strides {
    int64_t row = 0;
    int64_t matrix = 0;
  };
  int64_t batch = 1;
  int64_t m = 1;
  int64_t n = 1;
  int64_t k = 1;
  bool transpose_a = false;
  bool transpose_b = false;
  Strides a;
  Strides b;
  Strides c;
  /// Whether the product is added to c. Otherwise c is never read, and may hold NaN.
  bool accumulates = false;
  /// Float32, float64 or bfloat16, whose products are summed in float32.
  DType dtype = DType::kFloat32;
  /// Whether c is float32, though the others are bfloat16.
  bool widens = false;
};

/// One card and one in-order queue on it: all that differs between CUDA and OpenCL.
///
/// Failures are thrown as ErrorKind::kDevice, or as kMemory if memory ran out. A runtime is used by
/// one thread at a time, and never after a fork. It is never destroyed, since at exit the driver
/// may be gone before it.
class Runtime {
 public:
  virtual ~Runtime() = default;

  /// Makes the card current on this thread. It comes before every other call, so it must be cheap.
  virtual void activate() = 0;

  /// The card's, for messages.
  virtual std::string name() const = 0;

  /// OpenCL leaves it optional, and Apple's cards and many of Intel's have none.
  virtual bool has_float64() const = 0;

  /// Who multiplies in bfloat16.
  enum class Bfloat16 { kNobody, kByOwnKernel, kByLibraries };
  virtual Bfloat16 bfloat16() const { return Bfloat16::kByOwnKernel; }

  /// Whether a kernel may use CUDA's fences and atomics to read what its other work-groups wrote.
  /// OpenCL 1.2 promises nothing of the kind.
  virtual bool orders_groups() const { return false; }

  virtual ArgumentLimits argument_limits() const { return kOpenClArguments; }

  /// Multiprocessors, by which launches are sized.
  virtual int compute_units() const = 0;

  virtual MemoryRules memory_rules() const { return {}; }

  /// These mean what they do in Device. In particular allocate() gives null when memory has run
  /// out, and upload() lets the source be reused at once without waiting for the queue.
  virtual void* allocate(size_t bytes) = 0;
  virtual void release(void* buffer) noexcept = 0;
  virtual void upload(Address to, const void* from, size_t bytes) = 0;
  virtual void download(void* to, Address from, size_t bytes) = 0;
  virtual void copy(Address to, Address from, size_t bytes) = 0;
  virtual void zero(Address to, size_t bytes) = 0;
  virtual void wait() = 0;

  /// Starts the queued work, where a driver may hold it back until the host waits.
  virtual void flush() {}

  /// One of the texts in kernels/prelude.h. Sources given to compile() already start with it.
  virtual const char* prelude() const = 0;

  /// All that a binary depends on besides its source: compiler version, options and architecture.
  virtual std::string compiler_identity() const = 0;

  /// The kernel `name` of a source. A failure's message includes the compiler's log.
  virtual Compiled compile(const std::string& source, const std::string& name) = 0;

  /// Finds the kernel `name` in a binary that compile() gave in another process.
  virtual std::unique_ptr<Function> load(const std::string& binary, const std::string& name) = 0;

  /// The kernel's inputs are a and b, and its output is c. Each is aligned to an element only.
  virtual std::unique_ptr<Kernel> prepare_gemm(const Gemm& gemm) = 0;

  /// A vendor library's kernel for a Convolution, whose weights (or their gradient) are here
  /// channels-last like the images. Null if there is none, and matrix products then do the work.
  virtual std::unique_ptr<Kernel> prepare_convolution(const Convolution& /*convolution*/,
                                                      DType /*dtype*/) {
    return nullptr;
  }

  /// A vendor library's kernel for any pass of a recurrent layer, and the floats that it reserves.
  /// Null and 0 for all passes if there is none, and matrix products then do the work.
  virtual std::unique_ptr<Kernel> prepare_recurrent(const Recurrent& /*layer*/) { return nullptr; }
  virtual int64_t recurrent_reserve(const Recurrent& /*layer*/) { return 0; }

  /// Whether group() can join this card to others. `cards` are runtimes of the same kind.
  virtual bool can_group() { return false; }
  virtual std::unique_ptr<DeviceGroup> group(const std::vector<Runtime*>& /*cards*/,
                                             const DeviceGroup::Membership& /*membership*/) {
    return nullptr;
  }

  /// As Device::record(). `launches` may run kernels, copy() and zero(), and may throw.
  virtual std::unique_ptr<Recording> record(FunctionRef<void()> /*launches*/) { return nullptr; }
};

}  // namespace mx::gpu
