#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "base/function_ref.h"
#include "runtime/context.h"
#include "runtime/memory_pool.h"
#include "runtime/precision.h"

namespace mx {

struct KernelSpec;
struct Recurrent;

/// A place in device memory. Only the device can interpret `buffer`: an OpenCL buffer is no
/// pointer, so the offset (in bytes) is kept apart.
struct Address {
  void* buffer = nullptr;
  size_t offset = 0;

  Address operator+(size_t bytes) const { return {buffer, offset + bytes}; }
  bool operator==(const Address& other) const {
    return buffer == other.buffer && offset == other.offset;
  }
};

/// Where one run of a kernel finds its operands, in the order of its KernelSpec.
struct KernelArgs {
  const Address* inputs = nullptr;
  const Address* outputs = nullptr;
  Address workspace;
  /// What Kernel::pack() wrote.
  Address packed = {};
};

/// One primitive, prepared for fixed shapes.
class Kernel {
 public:
  virtual ~Kernel() = default;

  /// Scratch memory for run(): 64-byte aligned, with no contents kept between runs.
  virtual size_t workspace_bytes() const { return 0; }

  /// If the weights rarely change, a kernel may ask for memory to keep them in a layout of its own.
  /// pack() queues the work of filling it, before the first run and after each change to the
  /// weights.
  virtual size_t packed_bytes() const { return 0; }
  virtual void pack(Address /*weights*/, Address /*packed*/) {}
  /// Kernels that give the same name, unless it is empty, pack the same weights alike. They may
  /// then share one copy.
  virtual std::string packed_layout() const { return {}; }

  /// Queues the work. It must not allocate, look anything up or wait for the device. Addresses may
  /// differ between runs, and operands are aligned to their element size only.
  virtual void run(const KernelArgs& args) = 0;
};

/// Kernel runs that a device has recorded and can queue again as one unit.
class Recording {
 public:
  virtual ~Recording() = default;
  virtual void replay() = 0;
};

/// Memory and one in-order queue. Work may finish after the call that queued it, and a failure may
/// surface at the next call that waits. Devices live until the process ends.
class Device {
 public:
  explicit Device(const MemoryRules& rules = {}) : pool_(*this, rules) {}
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  /// Whether all work is finished when the call that queued it returns.
  virtual bool is_synchronous() const = 0;

  /// The host pointer behind an address, or null if the host cannot reach this device's memory.
  virtual void* host_pointer(Address /*address*/) const { return nullptr; }

  /// For the pool alone. Null means that memory ran out. Queued work may still use a released
  /// buffer.
  virtual void* allocate(size_t bytes) = 0;
  virtual void release(void* buffer) noexcept = 0;

  /// The host memory may be reused as soon as this returns.
  virtual void upload(Address to, const void* from, size_t bytes) = 0;
  /// Waits for the queue.
  virtual void download(void* to, Address from, size_t bytes) = 0;
  virtual void copy(Address to, Address from, size_t bytes) = 0;
  virtual void zero(Address to, size_t bytes) = 0;
  virtual void wait() = 0;

  /// Whether prepare() takes these types of operands: at least where is_required_kernel(). A card
  /// without float64 says so in prepare(), since no other type can stand in for it.
  virtual bool has_kernel(const KernelSpec& spec) const = 0;
  virtual std::unique_ptr<Kernel> prepare(const KernelSpec& spec) = 0;

  /// Calls `launches`, which runs kernels, with this thread set up for them.
  virtual void execute(FunctionRef<void()> launches) = 0;

  /// Like execute(), but records the kernels and runs nothing. Null if the device does not record,
  /// and the caller then uses execute().
  virtual std::unique_ptr<Recording> record(FunctionRef<void()> /*launches*/) { return nullptr; }

  /// Whether matrix products and convolutions may be given an Epilogue.
  virtual bool fuses_epilogues() const { return false; }

  /// Whether programs for this device may have this precision.
  virtual bool has_precision(Precision precision) const { return precision == Precision::kFloat32; }

  /// Whether starting a kernel costs enough that programs should use the Merged primitive.
  virtual bool merges_launches() const { return false; }

  /// Whether a Merged may run its parts on one strip of rows after another, to stay in the cache.
  virtual bool runs_strips() const { return false; }

  /// The size of what a recurrent layer keeps for its gradient, whose layout is the device's own.
  virtual int64_t reserve_floats(const Recurrent& layer) = 0;

  MemoryPool& pool() { return pool_; }

 private:
  MemoryPool pool_;
};

/// Opens the device on first use, or says why it cannot. Defined in backend/backends.cpp, the one
/// file that names the backends.
Device& device_for(Context context);

}  // namespace mx
